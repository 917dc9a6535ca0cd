//! Takes every record to the judge of its mode, with what the other records show.

use anyhow::Result;
use rayon::prelude::*;

use super::finding::{Aspect, Obstacle, Unjudged};
use super::latency::{LatencyJudge, UsualGaps, telling_loops};
use super::port_map::PortMatch;
use super::ruling::{Exhibit, Ruling};
use super::span::{Ceilings, Spans};
use super::{ports, throughput};
use crate::analysis::Tolerance;
use crate::catalog::Form;
use crate::llvm::{Answers, ResourceUnit, Simulations};
use crate::record::{Kind, Loop, Mode, Path, PortName, Record};
use crate::x86::Operand;

/// Whether the verdict on a record rests on other records too.
pub fn needs_context(record: &Record) -> bool {
    let is_round_trip = |path: &Path| path.kind == Kind::AtMost && ![path.from, path.to].contains(&Operand::Memory);
    record.mode() == Mode::Ports || record.paths().iter().any(is_round_trip)
}

/// A record as far as it can be taken before any loop is simulated.
enum Prepared<'a> {
    Latency(Box<Spans<'a>>),
    BareLatency,
    Throughput(Box<Ruling<'a>>),
    Ports,
}

impl<'a> Prepared<'a> {
    fn new(exhibit: &Exhibit<'a>, ceilings: &Ceilings, tolerance: Option<Tolerance>) -> Result<Self, Obstacle> {
        exhibit.admit()?;
        Ok(match exhibit.record.mode() {
            Mode::Latency if exhibit.stores => return Err(Obstacle::Store),
            Mode::Latency if exhibit.record.paths().is_empty() => Self::BareLatency,
            Mode::Latency => Self::Latency(Spans::of(exhibit, ceilings)?.into()),
            Mode::Throughput => {
                let tolerance = tolerance.unwrap_or(Aspect::Throughput.default_tolerance());
                Self::Throughput(throughput::against_table(exhibit, tolerance)?.into())
            }
            Mode::Ports => Self::Ports,
            Mode::Snippet | Mode::Unknown => return Err(Obstacle::NotAForm),
        })
    }

    fn loops(&self, exhibit: &Exhibit, tolerance: Tolerance) -> Vec<&'a Loop> {
        match self {
            Self::Latency(spans) => telling_loops(exhibit, spans, tolerance),
            Self::Throughput(ruling) => ruling.mismatch.iter().filter_map(|found| found.figure.code).collect(),
            Self::BareLatency | Self::Ports => Vec::new(),
        }
    }
}

fn exhibit<'a>(record: &'a Record, answers: &'a Answers) -> Result<Exhibit<'a>, Obstacle> {
    let form = Form::with_id(&record.id).filter(|_| record.mode() != Mode::Snippet).ok_or(Obstacle::NotAForm)?;
    match answers.forms.get(&form).ok_or(Obstacle::NotAForm)? {
        _ if form.lock => Err(Obstacle::Locked),
        _ if form.has_own_loops() => Err(Obstacle::Flow),
        _ if record.typed.is_some() => Err(Obstacle::Typed),
        Ok(modelled) => Ok(Exhibit::new(record, form, modelled)),
        Err(silence) => Err((*silence).into()),
    }
}

fn aspect_of(record: &Record) -> Option<Aspect> {
    match record.mode() {
        Mode::Latency => Some(Aspect::Latency),
        Mode::Throughput => Some(Aspect::Throughput),
        _ => None,
    }
}

/// The verdict on every figure of some records.
#[derive(Debug, Default)]
pub struct Hearing<'a> {
    pub rulings: Vec<(Exhibit<'a>, Ruling<'a>)>,
    pub unjudged: Vec<Unjudged<'a>>,
    pub simulations: Simulations,
    pub port_map: Vec<(PortName, ResourceUnit)>,
}

impl<'a> Hearing<'a> {
    fn note(&mut self, exhibit: &Exhibit<'a>, aspect: Option<Aspect>, outcome: Result<Ruling<'a>, Obstacle>) {
        match outcome {
            Ok(ruling) => self.rulings.push((*exhibit, ruling)),
            Err(why) => {
                self.unjudged.push(Unjudged::new(exhibit.record, Some(exhibit.modelled.opcode.clone()), aspect, why))
            }
        }
    }

    /// `tolerance` is for latency and throughput, in place of their defaults.
    pub fn of(
        records: &[&'a Record],
        answers: &'a Answers,
        simulate: impl FnOnce(Vec<&'a Loop>) -> Result<Simulations>,
        tolerance: Option<Tolerance>,
    ) -> Result<Self> {
        let (mut hearing, mut exhibits) = (Self::default(), Vec::new());
        for record in records.iter().filter(|record| record.cycles.is_some()) {
            match exhibit(record, answers) {
                Ok(exhibit) => exhibits.push(exhibit),
                Err(why) => hearing.unjudged.push(Unjudged::new(record, None, aspect_of(record), why)),
            }
        }
        let ceilings = Ceilings::of(exhibits.iter().map(|exhibit| (exhibit.form, exhibit.record)));
        let prepared: Vec<_> =
            exhibits.par_iter().map(|exhibit| Prepared::new(exhibit, &ceilings, tolerance)).collect();
        let for_latency = tolerance.unwrap_or(Aspect::Latency.default_tolerance());
        let pending =
            exhibits.iter().zip(&prepared).filter_map(|(exhibit, prepared)| Some((exhibit, prepared.as_ref().ok()?)));
        let simulations =
            simulate(pending.clone().flat_map(|(exhibit, each)| each.loops(exhibit, for_latency)).collect())?;

        let loads = pending.filter_map(|(exhibit, prepared)| match prepared {
            Prepared::Latency(spans) if exhibit.loads => Some(&spans.main),
            _ => None,
        });
        let latency = LatencyJudge {
            tolerance: for_latency,
            simulations: &simulations,
            usual_gaps: &UsualGaps::of(loads, &simulations),
        };
        let port_map = PortMatch::fit(exhibits.iter().filter_map(ports::sighting));
        for (exhibit, prepared) in exhibits.iter().zip(prepared) {
            let outcome = match prepared {
                Err(why) => Err(why),
                Ok(Prepared::Latency(spans)) => latency.judge(exhibit, &spans),
                Ok(Prepared::BareLatency) => latency.judge_bare(exhibit),
                Ok(Prepared::Throughput(ruling)) => throughput::against_loop(exhibit, *ruling, &simulations),
                Ok(Prepared::Ports) => {
                    hearing.note(exhibit, Some(Aspect::MicroOps), ports::micro_ops(exhibit, answers.fuses_loads));
                    hearing.note(exhibit, Some(Aspect::Ports), ports::ports(exhibit, &port_map));
                    continue;
                }
            };
            hearing.note(exhibit, aspect_of(exhibit.record), outcome);
        }
        Ok(Self { simulations, port_map: port_map.pairs(), ..hearing })
    }
}
