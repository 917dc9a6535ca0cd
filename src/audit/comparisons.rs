//! Takes every record to the judge of its mode, with what the other records show.

use std::collections::HashSet;

use anyhow::Result;

use super::comparison::{AuditInput, Comparison};
use super::finding::{Aspect, SkipReason, Unjudged, proven};
use super::latency::{LatencyJudge, UsualGaps, fit_split, telling_loops};
use super::port_map::PortMatch;
use super::span::Spans;
use super::split::{Split, file_of};
use super::{ports, throughput};
use crate::catalog::Form;
use crate::llvm::{Answers, ResourceUnit, Simulations};
use crate::model::{Basis, FormCost, Model};
use crate::parallel;
use crate::record::Tolerance;
use crate::record::{Key, Kind, Loop, Mode, Path, PortName, Record};
use crate::sorted::SortedMap;
use crate::x86::Operand;

/// Whether the verdict on a record rests on other records too.
pub fn needs_context(record: &Record) -> bool {
    let is_round_trip = |path: &Path| path.kind == Kind::AtMost && ![path.from, path.to].contains(&Operand::Memory);
    record.ports().is_some() || record.paths().iter().any(is_round_trip)
}

/// A record as far as it can be taken before any loop is simulated.
enum Prepared<'a> {
    Latency(Box<Spans<'a>>),
    BareLatency,
    Throughput(Box<Comparison<'a>>),
    Ports,
}

impl<'a> Prepared<'a> {
    fn new(input: &AuditInput<'a>, tolerance: Option<Tolerance>, split: &Split) -> Result<Self, SkipReason> {
        Ok(match input.record.mode() {
            Mode::Latency if let Err(why) = proven(&input.measured.paths) => return Err(why),
            Mode::Latency if input.stores => return Err(SkipReason::Store),
            Mode::Latency if input.record.paths().is_empty() => Self::BareLatency,
            Mode::Latency => Self::Latency(Spans::of(input, split)?.into()),
            Mode::Throughput => {
                let tolerance = tolerance.unwrap_or(Aspect::Throughput.default_tolerance());
                Self::Throughput(throughput::against_table(input, tolerance)?.into())
            }
            Mode::Ports => Self::Ports,
            Mode::Snippet | Mode::Prediction | Mode::Core | Mode::Unknown => return Err(SkipReason::NotAForm),
        })
    }

    fn loops(&self, input: &AuditInput, tolerance: Tolerance) -> Vec<&'a Loop> {
        match self {
            Self::Latency(spans) => telling_loops(input, spans, tolerance),
            Self::Throughput(comparison) => comparison.mismatch.iter().filter_map(|found| found.figure.code).collect(),
            Self::BareLatency | Self::Ports => Vec::new(),
        }
    }
}

fn input<'a>(record: &'a Record, measured: &'a Model, answers: &'a Answers) -> Result<AuditInput<'a>, SkipReason> {
    let form = record.mode().quantity().and_then(|_| Form::with_id(&record.id)).ok_or(SkipReason::NotAForm)?;
    match answers.forms.get(&form).ok_or(SkipReason::NotAForm)? {
        _ if form.lock => Err(SkipReason::Locked),
        _ if form.has_own_loops() => Err(SkipReason::Flow),
        _ if record.typed.is_some() => Err(SkipReason::Typed),
        Ok(modelled) => Ok(AuditInput::new(record, form, measured.form(Some(form)), modelled)),
        Err(gap) => Err((*gap).into()),
    }
}

fn aspect_of(record: &Record) -> Option<Aspect> {
    match record.mode() {
        Mode::Latency => Some(Aspect::Latency),
        Mode::Throughput => Some(Aspect::Throughput),
        Mode::Ports | Mode::Snippet | Mode::Prediction | Mode::Core | Mode::Unknown => None,
    }
}

type Preparations<'a> = Vec<Result<Prepared<'a>, SkipReason>>;

fn spans<'s, 'a>(
    inputs: &'s [AuditInput<'a>],
    prepared: &'s Preparations<'a>,
) -> impl Iterator<Item = (&'s AuditInput<'a>, &'s Spans<'a>)> {
    inputs.iter().zip(prepared).filter_map(|(input, prepared)| match prepared {
        Ok(Prepared::Latency(spans)) => Some((input, &**spans)),
        _ => None,
    })
}

/// The verdict on every figure of some records.
#[derive(Debug, Default)]
pub struct Comparisons<'a> {
    pub judged: Vec<(AuditInput<'a>, Comparison<'a>)>,
    pub unjudged: Vec<Unjudged<'a>>,
    pub simulations: Simulations,
    pub port_map: Vec<(PortName, ResourceUnit)>,
    /// Forms whose round trip is right only because a partner is wrong the other way. They are no findings, but a
    /// patch that mends the partner has to mend them too.
    pub compensated: Vec<AuditInput<'a>>,
    split: Split,
}

impl<'a> Comparisons<'a> {
    /// The form's figures, with its one-way latencies in the model's split.
    pub fn cost_of(&self, input: &AuditInput) -> FormCost {
        let mut cost = FormCost::of(input.measured);
        for (path, cycles) in cost.paths.iter_mut().flat_map(SortedMap::iter_mut) {
            *cycles += self.split.shift([path.from, path.to].map(|operand| file_of(input.form, operand)));
        }
        cost
    }

    /// The `chosen` records, and all others of their instructions: in any mode, with a load or without.
    pub fn with_relatives(&self, chosen: &HashSet<Key>) -> HashSet<Key> {
        let inputs = || self.judged.iter().map(|(input, _)| input).chain(&self.compensated);
        let asked = inputs().filter(|input| chosen.contains(&input.record.key()));
        let codes: HashSet<_> = asked.map(|input| input.form.code).collect();
        inputs().filter(|input| codes.contains(&input.form.code)).map(|input| input.record.key()).collect()
    }

    fn note(&mut self, input: &AuditInput<'a>, aspect: Option<Aspect>, outcome: Result<Comparison<'a>, SkipReason>) {
        match outcome {
            Ok(comparison) => self.judged.push((*input, comparison)),
            Err(why) => {
                self.unjudged.push(Unjudged::new(input.record, Some(input.modelled.opcode.clone()), aspect, why))
            }
        }
    }

    /// `tolerance` is for latency and throughput, in place of their defaults.
    pub fn of(
        records: &[&'a Record],
        measured: &'a Model,
        answers: &'a Answers,
        simulate: impl Fn(Vec<&'a Loop>) -> Result<Simulations>,
        tolerance: Option<Tolerance>,
    ) -> Result<Self> {
        let (mut comparisons, mut inputs) = (Self::default(), Vec::new());
        for record in records.iter().filter(|record| record.cycles.is_some()) {
            match input(record, measured, answers) {
                Ok(input) => inputs.push(input),
                Err(why) => comparisons.unjudged.push(Unjudged::new(record, None, aspect_of(record), why)),
            }
        }
        let for_latency = tolerance.unwrap_or(Aspect::Latency.default_tolerance());
        let prepare = |split: &Split, simulations: &mut Simulations| -> Result<Preparations<'a>> {
            let prepared: Vec<_> = parallel::map(&inputs, |input| Prepared::new(input, tolerance, split)).collect();
            let pending = inputs.iter().zip(&prepared).filter_map(|(input, each)| Some((input, each.as_ref().ok()?)));
            let loops = pending.flat_map(|(input, each)| each.loops(input, for_latency));
            let more = simulate(loops.filter(|code| simulations.of(code).is_none()).collect())?;
            simulations.0.extend(more.0);
            Ok(prepared)
        };
        // The model's split shows in the simulations, and may then make another path of a form its slowest.
        let mut simulations = Simulations::default();
        let by_convention = prepare(&Split::default(), &mut simulations)?;
        let split = fit_split(spans(&inputs, &by_convention), &simulations, for_latency);
        let prepared = prepare(&split, &mut simulations)?;

        let loads = spans(&inputs, &prepared).filter(|(input, _)| input.loads).map(|(_, spans)| &spans.main);
        let latency = LatencyJudge {
            tolerance: for_latency,
            simulations: &simulations,
            usual_gaps: &UsualGaps::of(loads, &simulations),
        };
        let port_map = PortMatch::fit(inputs.iter().filter_map(ports::port_use));
        for (input, prepared) in inputs.iter().zip(prepared) {
            let outcome = match prepared {
                Err(why) => Err(why),
                Ok(Prepared::Latency(spans)) => latency.judge(input, &spans).inspect_err(|_| {
                    let is_round_trip =
                        matches!(spans.main.quickest.basis, Basis::OneWay(partners) if !partners.is_empty());
                    comparisons.compensated.extend(is_round_trip.then_some(*input));
                }),
                Ok(Prepared::BareLatency) => latency.judge_bare(input),
                Ok(Prepared::Throughput(comparison)) => throughput::against_loop(input, *comparison, &simulations),
                Ok(Prepared::Ports) => {
                    comparisons.note(input, Some(Aspect::MicroOps), ports::micro_ops(input, answers.fuses_loads));
                    comparisons.note(input, Some(Aspect::Ports), ports::ports(input, &port_map));
                    continue;
                }
            };
            comparisons.note(input, aspect_of(input.record), outcome);
        }
        Ok(Self { simulations, split, port_map: port_map.pairs(), ..comparisons })
    }
}
