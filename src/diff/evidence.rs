//! Whether a difference between two records for one form proves anything.
//!
//! - Both figures must be quiet and known to repeat. A path from the address of a store times a predictor, so it
//!   proves nothing. Nor does a figure that noise withheld, or on one CPU a bound on any path into memory.
//! - A slow mode gives a figure that is not round. Round is whole cycles, or twelfths for the throughput of a form
//!   with no memory operand. A slow mode or another choice of loop explains at most a factor of 2.2.
//! - Two bounds from the same loop are compared like any figures. A bound must differ by more than that factor from
//!   another loop's figure, unless it is below an exact figure of another CPU.
//! - If only one side renames memory, or has no one-way latencies, `cycles` is compared in their place.

use super::change::Difference;
use crate::catalog::Form;
use crate::record::{
    Case, Effect, Experiment, Figure, Kind, Mode, Outcome, Path, Ports, Quality, ReasonKind, Record, Stated, Status,
    Tolerance, WarningKind,
};
use crate::sorted::SortedMap;
use crate::x86::Operand;

/// A little more than two quiet runs on one machine differ by.
const THROUGHPUT_NOISE: Tolerance = Tolerance { cycles: 0.15, ..Tolerance::NOTABLE };
const LATENCY_NOISE: Tolerance = Tolerance { cycles: 0.5, ..Tolerance::NOTABLE };
/// How soon a load finds its store depends on a predictor, and on what ran before.
pub const MEMORY_NOISE: Tolerance = Tolerance { cycles: 2.0, ..Tolerance::NOTABLE };

/// A core can spend a whole measurement in a slower mode, with tight samples. The figure is then a
/// blend of two, and not a round one, and between runs it moves by up to this much.
const SLOW_MODE: Tolerance = Tolerance { cycles: 0.9, ..Tolerance::NOTABLE };
const MEMORY_SLOW_MODE: Tolerance = Tolerance { share: 0.2, ..SLOW_MODE };
/// The most that a slow mode or another choice of loop costs: half the rate, and noise on top.
const HALF_RATE: Tolerance = Tolerance { cycles: 0.0, share: 1.0 + 2.0 * Tolerance::NOTABLE.share };

/// Micro-ops that share two, three, four or six ports take so many twelfths of a cycle.
const PORT_STEP: f64 = 1.0 / 12.0;
/// How near to a multiple a round figure is, in steps.
const ROUND: Tolerance = Tolerance { share: 0.0, ..Tolerance::SHARP };
/// Above this a figure is too uncertain to be called whole.
const LARGEST_WHOLE: f64 = 64.0;

fn are_multiples(figures: [f64; 2], step: f64) -> bool {
    figures.iter().all(|&cycles| cycles <= LARGEST_WHOLE && ROUND.whole(cycles / step).is_some())
}

/// How a figure moves between runs on one machine.
struct Variation {
    noise: Tolerance,
    /// Whether it never goes from one whole number to the next.
    keeps_whole: bool,
    /// What a round figure is a multiple of, and how far a slow mode moves any other.
    slow_mode: Option<(f64, Tolerance)>,
}

impl Variation {
    fn of(record: &Record, figure: Figure) -> Self {
        let has_memory = Form::with_id(&record.id).is_some_and(|form| form.memory);
        let slow_mode = |step| Some(if has_memory { (1.0, MEMORY_SLOW_MODE) } else { (step, SLOW_MODE) });
        match record.mode() {
            Mode::Latency => {
                let is_from_memory = matches!(figure.path, Some((Operand::Memory, _)));
                let noise = if is_from_memory { MEMORY_NOISE } else { LATENCY_NOISE };
                Self { noise, keeps_whole: true, slow_mode: slow_mode(1.0) }
            }
            // Microcode that goes through memory can gain or lose a whole cycle by itself.
            Mode::Throughput | Mode::Ports | Mode::Core | Mode::Unknown => {
                Self { noise: THROUGHPUT_NOISE, keeps_whole: !has_memory, slow_mode: slow_mode(PORT_STEP) }
            }
            Mode::Snippet | Mode::Prediction => Self { noise: THROUGHPUT_NOISE, keeps_whole: true, slow_mode: None },
        }
    }

    fn separates(&self, low: f64, high: f64) -> bool {
        let are_other_wholes = self.keeps_whole && are_multiples([low, high], 1.0) && low.round() < high.round();
        are_other_wholes || self.noise.separates(low, high)
    }

    fn may_be_slow_mode(&self, low: f64, high: f64) -> bool {
        self.slow_mode.is_some_and(|(step, reach)| {
            !are_multiples([low, high], step) && !reach.separates(low, high) && !HALF_RATE.separates(low, high)
        })
    }
}

/// What `change` comes to, given whether there is proof of it.
pub fn if_proven(is_proof: bool, change: Difference) -> Difference {
    if is_proof { change } else { Difference::Uncertain }
}

/// Whether it lacks a figure that another run on the same machine might have.
fn is_withheld(record: &Record) -> bool {
    use ReasonKind::{BrokenChain, NoPorts, TooSlow};
    let kind = record.reason.as_ref().map(|reason| reason.kind);
    kind.is_some_and(|kind| kind.is_transient() || matches!(kind, TooSlow | NoPorts | BrokenChain))
}

fn is_quiet(record: &Record) -> bool {
    record.quality.is_none_or(|quality| quality == Quality::Quiet)
}

/// The two records for one form and mode.
#[derive(Clone, Copy)]
pub struct RecordPair<'a> {
    pub old: &'a Record,
    pub new: &'a Record,
    /// The user's, in place of the figure's own variation.
    pub tolerance: Option<Tolerance>,
}

impl RecordPair<'_> {
    fn either(self, test: impl Fn(&Record) -> bool) -> bool {
        test(self.old) || test(self.new)
    }

    pub fn is_one_release(self) -> bool {
        self.old.conditions.release == self.new.conditions.release
    }

    fn is_one_cpu(self) -> bool {
        self.old.conditions.cpu.is_same_model(&self.new.conditions.cpu)
    }

    fn repeats(self) -> bool {
        self.old.repeats() && self.new.repeats()
    }

    /// Whether nothing in either record was disturbed.
    pub fn is_sure(self) -> bool {
        self.repeats() && is_quiet(self.old) && is_quiet(self.new)
    }

    /// Whether a change would have shown. None where no run could show one: the form has no figure, or
    /// none that repeats.
    pub fn is_conclusive(self) -> Option<bool> {
        let has_figure = |record: &Record| record.status == Status::Measured;
        if self.either(|record| !record.standing().was_undisturbed()) {
            Some(false)
        } else {
            (self.either(has_figure) && self.repeats()).then(|| self.is_sure() && !self.either(is_withheld))
        }
    }

    /// What it means that the statuses differ. None if one release just does not measure the form.
    pub fn status_change(self) -> Option<Difference> {
        if self.either(is_withheld) {
            return Some(Difference::Uncertain);
        }
        (self.is_one_release() || self.either(|record| record.status == Status::Failed)).then_some(Difference::Status)
    }

    /// A count can be off by one for a slow form, for a stall, and where the helpers of its loop had to be taken off.
    /// On one CPU, a form that keeps its throughput can seem to spill onto more ports in one run than in another.
    pub fn proves_ports(self) -> bool {
        let is_rough = |record: &Record| {
            let is_stall = record.warns(WarningKind::Microcode) || record.warns(WarningKind::Crossing);
            record.is_slow_for_ports() || is_stall || record.kind == Some(Kind::AtMost)
        };
        let keeps_pace =
            self.old.cycles().zip(self.new.cycles()).is_some_and(|(old, new)| Tolerance::TIE.same(old, new));
        let only_spills =
            self.old.ports().zip(self.new.ports()).is_some_and(|(old, new)| spills(old, new) || spills(new, old));
        self.is_sure()
            && !(is_rough(self.old) && is_rough(self.new))
            && !(self.is_one_cpu() && keeps_pace && only_spills)
    }

    /// Whether the gap may come from the way that each run went about the figure, and not from the core.
    fn may_be_method(self, old: Figure, new: Figure) -> bool {
        let [low, high] = if new.cycles > old.cycles { [old, new] } else { [new, old] };
        let is_other_loop = old.code.zip(new.code).is_some_and(|(old, new)| old.bytes != new.bytes);
        let is_near = !HALF_RATE.separates(low.cycles.get(), high.cycles.get());
        if is_other_loop && self.is_one_cpu() && !self.is_one_release() {
            // A release may find a faster loop, or withdraw one that was not sound.
            return new.cycles < old.cycles || high.kind == Kind::AtMost;
        }
        match (low.kind, high.kind) {
            (Kind::Exact, Kind::Exact) => false,
            // Files of 0.2.0 have such a bound where the core did not wait on the chain.
            (Kind::AtMost, _) if low.cycles.get() == 0.0 => true,
            // The load that closes its loop may go ahead and be replayed in one run, and wait in the next.
            (Kind::AtMost, Kind::AtMost) if self.is_one_cpu() && matches!(new.path, Some((_, Operand::Memory))) => true,
            // A bound is the time of its loop, so it moves only if the core does, unless its chain did not set the pace.
            (Kind::AtMost, Kind::AtMost) => {
                let is_off_chain = self.is_one_cpu() && high.effect == Some(Effect::ThroughputBound);
                (is_other_loop || is_off_chain) && is_near
            }
            // One run found a loop or a limit that the other did not.
            (Kind::AtMost, Kind::Exact) => self.is_one_cpu() && is_near,
            (Kind::Exact, Kind::AtMost) => is_near,
        }
    }

    pub fn judge(self, old: Figure, new: Figure) -> Option<Difference> {
        let (change, [low, high]) =
            if new.cycles > old.cycles { (Difference::Slower, [old, new]) } else { (Difference::Faster, [new, old]) };
        let (low, high, variation) = (low.cycles.get(), high.cycles.get(), Variation::of(self.new, new));
        let (are_apart, may_be_slow_mode) = match self.tolerance {
            Some(given) => (given.separates(low, high), false),
            None => (variation.separates(low, high), variation.may_be_slow_mode(low, high)),
        };
        let is_sound = self.repeats() && old.is_quiet() && new.is_quiet() && !new.is_replay();
        are_apart.then(|| if_proven(is_sound && !may_be_slow_mode && !self.may_be_method(old, new), change))
    }

    /// The one-way latencies of a path, if both sides have one and either rests on a convention. In a file
    /// without them, even an exact figure may hold a bypass delay.
    pub fn one_ways(self, old: Figure, new: Figure) -> Option<[Stated; 2]> {
        let has_them = |record: &Record| record.paths().iter().any(|path| path.one_way.is_some());
        let are_known = old.one_way.is_some() && new.one_way.is_some() && has_them(self.old) && has_them(self.new);
        // A one-way latency does not show whether the core renames memory.
        let [was_renamed, is_renamed] = [old, new].map(|figure| figure.effect == Some(Effect::MemoryRenaming));
        let stated = [old.stated(), new.stated()];
        (are_known && was_renamed == is_renamed && stated.iter().any(|figure| figure.by_convention)).then_some(stated)
    }

    /// On one CPU the figure proves a change only if its own loop moved too, and not just those of its partners.
    pub fn judge_one_way(self, old: Figure, new: Figure, stated: [Stated; 2]) -> Option<Difference> {
        let with = |figure, Stated { cycles, kind, .. }| Figure { cycles, kind, ..figure };
        let change = self.judge(with(old, stated[0]), with(new, stated[1]))?;
        Some(if_proven(!self.is_one_cpu() || self.judge(old, new) == Some(change), change))
    }

    /// Domains come from loops that a record does not keep, so on one CPU a loop that it does keep must have moved.
    pub fn proves_domains(self) -> bool {
        let has_moved = |new: &Path| {
            let old = self.old.paths().iter().find(|old| (old.from, old.to, old.case) == (new.from, new.to, new.case));
            old.and_then(|old| self.judge(old.figure(), new.figure())).is_some_and(|it| it != Difference::Uncertain)
        };
        self.is_sure() && (!self.is_one_cpu() || self.new.paths().iter().any(has_moved))
    }

    /// What it means that only one record has this figure. None if the other's release does not measure it.
    pub fn absence(self, figure: Figure, change: Difference) -> Option<Difference> {
        if figure.path.is_some_and(|(from, to)| self.either(|record| record.withholds(from, to, figure.case))) {
            return Some(Difference::Uncertain);
        }
        // Most paths are always measured, but two are there only if the core showed them.
        let is_proof = match figure.case {
            Some(Case::Experiment(Experiment::FalseDependency)) => self.is_sure() && figure.kind == Kind::Exact,
            // Whether the scheduler stays empty enough is a matter of chance.
            Some(Case::Experiment(Experiment::Spaced)) => false,
            _ => true,
        };
        self.is_one_release().then(|| if_proven(is_proof, change))
    }

    /// Whether a latency record's own figure is more than a copy of a path's.
    pub fn has_own_headline(self) -> bool {
        self.either(|record| {
            let Outcome::Latency(latency) = &record.outcome else { return false };
            match self.is_one_release() {
                true => latency.slowest_path().map(|path| path.cycles) != record.cycles,
                // Releases differ on which path stands for a form.
                false => latency.paths.iter().all(|path| Some(path.cycles) != record.cycles),
            }
        })
    }
}

/// Whether `more` is `fewer` with a micro-op on only some of its ports, or with a delay where it has no micro-op.
fn spills(more: &Ports, fewer: &Ports) -> bool {
    let (own, other) = (more.load(), fewer.load());
    let micro_ops = |load: &SortedMap<_, f64>| load.values().sum::<f64>();
    let narrows = micro_ops(&own) == micro_ops(&other)
        && other.keys().all(|ports| own.keys().any(|narrower| narrower.is_subset(ports)))
        && own.keys().all(|ports| other.keys().any(|wider| ports.is_subset(wider)))
        && own.keys().ne(other.keys());
    let delays = more.exceeds_slots() && other.iter().all(|(ports, count)| own.get(ports) == Some(count));
    more.slots == fewer.slots && (narrows || delays)
}
