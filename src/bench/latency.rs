//! The latency record of a form: each path timed, its partners subtracted, and its figure checked.

use std::collections::HashMap;

use super::domains::{self, DomainMap};
use super::repeats::Method::{Steady, Unthrottled};
use super::repeats::Scrutiny;
use super::timed_chain::TimedChain;
use super::timer::{Timer, describe, generated};
use crate::chain::{Arrangement, Chain, Generator, PathSpec, Reference, Shape, ValueSet};
use crate::measure::{Failure, Timing};
use crate::record::{
    Case, Convention, Cycles, Domains, Experiment, Kind, Latency, NoOneWay, Path, Quality, ReasonKind, Record, Status,
    Strategy, Tolerance, UnmeasuredPath, least,
};
use crate::sorted::SortedSet;
use crate::x86::Operand;

/// A longer chain would not fit the micro-op cache.
const MOST_MULTIPLIES: usize = 40;
/// Copies that share a destination wait for each other if they are this much slower than others.
const FALSE_DEPENDENCY: Tolerance = Tolerance { cycles: 0.45, share: 0.4 };

const BROKEN: &str =
    "the core did not wait on the chain: its loop was quicker than a load, or than its other instructions";

/// The other loops that are tried for a path.
#[derive(Clone, Copy)]
enum Alternative {
    CutApart,
    /// With no cuts that it can do without.
    Lean,
    /// A NOP for each copy.
    Pairs,
    /// A cycle's worth of NOPs for each copy.
    WholeCycles,
    /// About twice as long.
    Lengthened,
}

struct Paths<'t, 'a, 'm> {
    timer: &'t mut Timer<'a, 'm>,
    generator: Generator,
    domains: Domains,
    /// No path is better than this, as all rest on the domains.
    floor: Quality,
    /// Those that the paths so far rest on.
    conventions: SortedSet<Convention>,
    found: Latency,
    throughputs: HashMap<(Option<Case>, ValueSet), f64>,
}

impl Paths<'_, '_, '_> {
    fn timed(&mut self, spec: PathSpec, values: ValueSet, shape: Shape) -> Result<TimedChain, Failure> {
        TimedChain::new(self.timer, generated(self.generator.chain(spec, values, shape))?, self.domains)
    }

    fn shape(&mut self, alternative: Alternative, timed: &TimedChain) -> Result<Shape, Failure> {
        Ok(match alternative {
            Alternative::CutApart => Shape::CutApart,
            Alternative::Lean => Shape::Lean,
            Alternative::Pairs => Shape::Spaced(2),
            Alternative::WholeCycles => {
                Shape::Spaced((1.0 / self.timer.partner(Reference::Nop)?.max(0.05)).round() as usize)
            }
            Alternative::Lengthened => Shape::Lengthened((timed.timing.cycles as usize / 3 + 1).min(MOST_MULTIPLIES)),
        })
    }

    /// The cycles for each copy when copies do not wait for each other.
    fn throughput(&mut self, case: Option<Case>, values: ValueSet) -> Result<f64, Failure> {
        let case = case.filter(|_| self.generator.cases().contains(&case));
        if let Some(known) = self.throughputs.get(&(case, values)) {
            return Ok(*known);
        }
        let stream = generated(self.generator.stream(case, values, Arrangement::SHARED_CUT))?;
        let each = self.timer.time(Steady, &stream.program)?.cycles / stream.subjects as f64;
        Ok(*self.throughputs.entry((case, values)).or_insert(each))
    }

    /// Whether the loop is no slower than the same loop with its chain cut. That is only tried if
    /// the form and its helpers could not all have run in far less time.
    fn is_throughput_bound(&mut self, timed: &TimedChain, spec: PathSpec, values: ValueSet) -> Result<bool, Failure> {
        let is_through_store =
            [spec.from, spec.to].contains(&Operand::Memory) && (timed.is_exact || timed.chain.forwards_general);
        if timed.chain.repeats_a_register || !timed.is_over_a_cycle() || is_through_store {
            return Ok(false);
        }
        let (subjects, helpers) = (timed.chain.subjects, timed.chain.roles.len() - timed.chain.subjects);
        let unchained = self.throughput(spec.case, values)? * subjects as f64 + helpers as f64;
        if Tolerance::NOTABLE.separates(unchained, timed.timing.cycles) {
            return Ok(false);
        }
        let control =
            self.timer.time(Steady, &generated(self.generator.chain(spec, values, Shape::Control))?.program)?;
        Ok(!Tolerance::TIE.separates(control.cycles, timed.timing.cycles))
    }

    /// Any loop with the chain in it bounds the latency from above, so where the first may be held back by its
    /// cuts, its ports or its alignment, others are tried and the fastest is kept. It may still be a throughput.
    fn fastest(
        &mut self,
        mut timed: TimedChain,
        spec: PathSpec,
        values: ValueSet,
    ) -> Result<(TimedChain, bool), Failure> {
        use Alternative::{CutApart, Lean, Lengthened, Pairs, WholeCycles};
        let mut is_bound = self.is_throughput_bound(&timed, spec, values)?;
        let is_in_registers = spec.from != Operand::Memory && spec.to != Operand::Memory;
        for alternative in [CutApart, Lean, Pairs, WholeCycles, Lengthened] {
            let is_odd = timed.is_odd() && is_in_registers && timed.timing.quality != Quality::Busy;
            let may_help = match alternative {
                CutApart => timed.is_exact && timed.chain.cuts_memory() && timed.may_hide_a_mode(spec.from),
                Lean => {
                    let is_suspect = is_odd || is_bound || timed.may_gain_from_spacing();
                    timed.chain.cuts() > 0 && !timed.chain.repeats_a_register && is_suspect
                }
                Lengthened => timed.chain.can_lengthen && !timed.chain.repeats_a_register && (is_odd || is_bound),
                // There, spacing changes the latency itself, and is a case of its own.
                _ if timed.may_gain_from_spacing() => false,
                // The cuts that hold a divider's inputs can delay its partner by a whole cycle.
                WholeCycles if matches!(spec.case, Some(Case::Values(_))) && timed.chain.cuts() > 0 => true,
                Pairs | WholeCycles => is_odd,
            };
            if !may_help {
                continue;
            }
            let shape = self.shape(alternative, &timed)?;
            let other = self.timed(spec, values, shape)?;
            // A form that held up the first loop is not done by the renamer, so the core did not wait for it here.
            if matches!(alternative, Lengthened) && other.latency() < least::EXECUTION {
                continue;
            }
            let outlasts_throughput = is_bound
                && matches!(alternative, Lengthened)
                && Tolerance::NOTABLE.separates(timed.timing.cycles, other.timing.cycles);
            let is_faster = Tolerance::GAIN.separates(other.latency(), timed.latency());
            if other.timing.float_flags.is_clear() && !other.is_broken() && (is_faster || outlasts_throughput) {
                is_bound &= other.is_over_a_cycle() && !outlasts_throughput;
                timed = other;
            }
        }
        Ok((timed, is_bound))
    }

    /// A loop whose store is renamed, or not forwarded, adds up with nothing. The data of a load then takes
    /// as long as its address, as by convention it does in a plain load. A store is timed where it cannot be renamed.
    fn one_way(
        &mut self,
        timed: &TimedChain,
        spec: PathSpec,
        values: ValueSet,
    ) -> Result<Result<f64, NoOneWay>, Failure> {
        let Chain { has_load, forwards_general, fails_to_forward, .. } = timed.chain;
        let from_base =
            self.found.paths.iter().find(|path| (path.from, path.to, path.case) == (Operand::Base, spec.to, spec.case));
        let one_way = match from_base.filter(|_| spec.from == Operand::Memory && spec.to != Operand::Memory) {
            _ if timed.is_exact => timed.one_way.clone(),
            _ if has_load && spec.to == Operand::Memory => return Ok(Err(NoOneWay::Replay)),
            Some(base) if forwards_general || fails_to_forward => {
                self.conventions.insert(Convention::Memory);
                return Ok(base.no_one_way.map_or_else(|| Ok(base.one_way().unwrap_or_default()), Err));
            }
            _ if fails_to_forward => return Ok(Err(NoOneWay::NoForwarding)),
            _ if forwards_general => self.timed(spec, values, Shape::Plain)?.one_way,
            _ => timed.one_way.clone(),
        };
        self.conventions.extend(one_way.conventions);
        Ok(Ok(one_way.cycles))
    }

    /// None if the core breaks the chain.
    fn path(&mut self, spec: PathSpec) -> Result<Option<Vec<Path>>, Failure> {
        let (first, is_locked) = (self.generator.first_shape(spec), self.generator.form.is_locked());
        let (values, steady) = self
            .timer
            .steady_values(Steady, &self.generator, |generator, values| generator.chain(spec, values, first))?;
        self.timer.take_quality();
        let timed = match steady {
            Some(chain) => TimedChain::new(self.timer, chain, self.domains)?,
            None => self.timed(spec, values, first)?,
        };
        let is_replay = spec.to == Operand::Memory && timed.chain.has_load;
        let (timed, is_bound) = match timed {
            _ if timed.is_broken() => return Ok(None),
            // A locked access waits for everything before it, so the chain under test may not be what it waits for.
            _ if is_locked => (timed, spec.from != Operand::Memory),
            // The other shapes of a rotated loop would bring back the store that it keeps away from its load.
            _ if is_replay || first != Shape::Proven => (timed, false),
            _ => self.fastest(timed, spec, values)?,
        };
        let is_odd = timed.is_odd() && (timed.is_exact || !spec.from.is_secondary());
        if (is_odd || timed.may_hide_a_mode(spec.from)) && !is_replay {
            self.timer.doubt(Steady, &timed.chain.program, Scrutiny::odd_if(is_odd));
        }
        let one_way = self.one_way(&timed, spec, values)?;
        let mut paths = vec![timed.report(spec, self.timer.take_quality().max(self.floor), is_bound, one_way)];
        if timed.may_gain_from_spacing() && spec.case.is_none() {
            let shape = self.shape(Alternative::WholeCycles, &timed)?;
            let spaced = self.timed(spec, values, shape)?;
            if spaced.latency().round() < 2.0 {
                let spec = PathSpec { case: Some(Case::Experiment(Experiment::Spaced)), ..spec };
                paths.push(spaced.report(
                    spec,
                    self.timer.take_quality().max(self.floor),
                    false,
                    Ok(spaced.one_way.cycles),
                ));
            }
        }
        Ok(Some(paths))
    }

    /// A destination that is only written should not chain copies that share it. If it does, they
    /// run slower than copies that each have their own.
    fn false_dependency(&mut self, latency: f64) -> Result<Option<Path>, Failure> {
        if !Tolerance::NOTABLE.separates(1.0, latency) || !self.generator.has_write_only_destination() {
            return Ok(None);
        }
        let case = self.generator.cases()[0];
        let apart = self.throughput(case, ValueSet::Ones)?;
        let threshold = apart + FALSE_DEPENDENCY.at(apart);
        if latency <= threshold {
            return Ok(None);
        }
        let stream = generated(self.generator.stream(case, ValueSet::Ones, Arrangement::SHARED_CUT.unrotated()))?;
        let is_slow = |timing: Timing| timing.cycles > threshold.max(least::EXECUTION);
        if stream.in_series > 0.0 || !is_slow(self.timer.time(Steady, &stream.program)?) {
            return Ok(None);
        }
        let timing = self.timer.time(Unthrottled, &stream.program)?;
        if !is_slow(timing) {
            return Ok(None);
        }
        self.timer.doubt(Unthrottled, &stream.program, Scrutiny::Odd);
        Ok(Some(Path {
            from: Operand::Explicit(0),
            to: Operand::Explicit(0),
            case: Some(Case::Experiment(Experiment::FalseDependency)),
            cycles: Cycles::new(timing.cycles),
            kind: Kind::Exact,
            one_way: Some(Cycles::new(timing.cycles)),
            no_one_way: None,
            strategy: Strategy::Alias,
            quality: timing.quality,
            effect: None,
            partner_cycles: None,
            code: describe(&stream.program, timing),
        }))
    }
}

pub fn measure(timer: &mut Timer, generator: Generator, blank: Record) -> Result<Record, Failure> {
    let domains = domains::of_subject(timer, generator.form)?;
    // Samples that scatter cast no doubt on a domain that they fit.
    let floor = Some(timer.take_quality()).filter(|quality| *quality == Quality::Busy).unwrap_or(Quality::Quiet);
    let (conventions, found, throughputs) = Default::default();
    let mut paths = Paths { timer, generator, domains, floor, conventions, found, throughputs };
    for spec in generator.paths() {
        // A result that does not wait for the address of a load does not wait for its data.
        let skips_load =
            |other: &UnmeasuredPath| other.from.is_address() && other.to == spec.to && spec.to != Operand::Memory;
        let is_broken = spec.from == Operand::Memory && paths.found.unmeasured.iter().any(skips_load);
        match if is_broken { None } else { paths.path(spec)? } {
            Some(measured) => paths.found.paths.extend(measured),
            None => paths.found.unmeasured.push(UnmeasuredPath {
                from: spec.from,
                to: spec.to,
                case: spec.case,
                reason: BROKEN.into(),
                reason_kind: ReasonKind::BrokenChain,
            }),
        }
    }
    let slowest = paths.found.slowest_path().map_or(0.0, Path::cycles);
    let false_dependency = paths.false_dependency(slowest)?;
    paths.found.paths.extend(false_dependency);

    let bypass = if domains.is_empty() { Default::default() } else { DomainMap::of(paths.timer)?.bypass.clone() };
    let conventions = paths.conventions.into_iter().map(|convention| (convention, convention.rule().into())).collect();
    let record = blank.with_latency(Latency { domains, bypass, conventions, ..paths.found });
    Ok(if record.cycles.is_some() {
        record
    } else {
        record.without_figure(Status::NoPath, ReasonKind::BrokenChain.saying(BROKEN))
    })
}
