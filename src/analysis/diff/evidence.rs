//! Whether a difference between two records for one form proves anything.

use super::change::Difference;
use crate::analysis::tolerance::Tolerance;
use crate::record::{Case, Experiment, Figure, Kind, Mode, Outcome, Quality, Record};
use crate::x86::Operand;

/// A little more than two quiet runs on one machine differ by.
const THROUGHPUT_NOISE: Tolerance = Tolerance { cycles: 0.15, share: 0.1 };
const LATENCY_NOISE: Tolerance = Tolerance { cycles: 0.5, share: 0.1 };
/// How soon a load finds its store depends on a predictor, and on what ran before.
const MEMORY_NOISE: Tolerance = Tolerance { cycles: 2.0, share: 0.1 };

/// The two records for one form and mode.
#[derive(Clone, Copy)]
pub struct Match<'a> {
    pub old: &'a Record,
    pub new: &'a Record,
    /// The user's, in place of the noise.
    pub tolerance: Option<Tolerance>,
}

/// What `change` comes to, given whether there is proof of it.
pub fn if_proven(is_proof: bool, change: Difference) -> Difference {
    if is_proof { change } else { Difference::Uncertain }
}

impl Match<'_> {
    fn are_apart(self, a: Figure, b: Figure) -> bool {
        let noise = match (self.new.mode(), b.path) {
            (_, Some((Operand::Memory, _))) => MEMORY_NOISE,
            (Mode::Latency, _) => LATENCY_NOISE,
            _ => THROUGHPUT_NOISE,
        };
        let (a, b) = (a.cycles.get(), b.cycles.get());
        self.tolerance.unwrap_or(noise).separates(a.min(b), a.max(b))
    }

    fn repeats(self) -> bool {
        self.old.repeats() && self.new.repeats()
    }

    /// Whether nothing in either record was disturbed.
    pub fn is_sure(self) -> bool {
        let is_quiet = |record: &Record| record.quality.is_none_or(|quality| quality == Quality::Quiet);
        self.repeats() && is_quiet(self.old) && is_quiet(self.new)
    }

    pub fn judge(self, old: Figure, new: Figure) -> Option<Difference> {
        let (change, high) =
            if new.cycles > old.cycles { (Difference::Slower, new) } else { (Difference::Faster, old) };
        // The higher figure proves a change only if the truth cannot be lower than it.
        let is_proof = self.repeats() && old.is_quiet() && new.is_quiet() && high.kind != Kind::AtMost;
        self.are_apart(old, new).then_some(if_proven(is_proof, change))
    }

    /// Whether it is more than noise that `other` lacks this figure. Most paths are always measured,
    /// but two are there only if the core showed them.
    pub fn proves_absence(self, figure: Figure, other: &Record) -> bool {
        match figure.case {
            Some(Case::Experiment(Experiment::FalseDependency)) => self.is_sure() && figure.kind == Kind::Exact,
            // Spacing gains nothing where the loop without it is as fast.
            Some(Case::Experiment(Experiment::Spaced)) => {
                let is_plain = |plain: &Figure| plain.path == figure.path && plain.case.is_none();
                let plain = other.figures().into_iter().find(is_plain);
                self.is_sure() && plain.is_some_and(|plain| self.are_apart(plain, figure))
            }
            _ => true,
        }
    }

    /// Whether both records' own figures are copies of paths', and so say nothing more than those.
    pub fn paths_tell_all(self) -> bool {
        let is_same_release = self.old.conditions.release == self.new.conditions.release;
        [self.old, self.new].into_iter().all(|record| match &record.outcome {
            Outcome::Latency(latency) if is_same_release => {
                latency.slowest_path().map(|path| path.cycles) == record.cycles
            }
            // Releases differ on which path stands for a form.
            _ => record.paths().iter().any(|path| Some(path.cycles) == record.cycles),
        })
    }
}
