//! Trial runs: from a plan to programs that are known to run, and to do the same on every trip.
//!
//! A plan is a guess. The code is run from it on an [`Executor`], first one instruction at a time, and
//! what is seen decides what is mapped, what is set again, and how many passes fit.

mod arguments;
mod builder;
mod calls;
mod looping;
mod passes;
mod scaffold;
mod trace;

#[cfg(test)]
mod interpreter;
#[cfg(test)]
mod tests;

pub use builder::{AnalyzedCode, Executor, Harness, RunOutput, RunRequest, TrialFailure};
pub use calls::Waiting;
pub use trace::{BranchStats, L1_BYTES};

use self::builder::HarnessBuilder;
use super::plan::Seed;
use crate::input::CodeShape;

/// Tries each seed until one works without a reset, which would cut a chain. Failing that, the first that works is
/// used. If none does, the first one's failure is the one to report.
fn with_some_seed(mut attempt: impl FnMut(Seed) -> Result<Harness, TrialFailure>) -> Result<Harness, TrialFailure> {
    let mut best = attempt(Seed::ONES);
    for seed in Seed::in_order().skip(1) {
        if best.as_ref().map_or_else(|failure| !failure.depends_on_start(), |harness| !harness.is_reset_for_drift) {
            break;
        }
        match attempt(seed) {
            Ok(harness) if best.is_err() || !harness.is_reset_for_drift => best = Ok(harness),
            Err(TrialFailure::Run(error)) => return Err(TrialFailure::Run(error)),
            Ok(_) | Err(_) => {}
        }
    }
    best
}

/// A short loop that no count ends may go on for longer from other values.
fn lengthened(builder: &mut HarnessBuilder, first: Harness) -> Harness {
    const LONG_ENOUGH: u64 = 32;
    if first.passes >= LONG_ENOUGH || !first.is_reseeded {
        return first;
    }
    let others = Seed::USUAL.into_iter().filter_map(|seed| builder.build_loop(seed).ok());
    others
        .filter(|other| !other.has_extra_memory)
        .fold(first, |best, other| if other.passes > best.passes { other } else { best })
}

pub fn build_harness(analyzed: &AnalyzedCode, executor: &mut dyn Executor) -> Result<Harness, TrialFailure> {
    let mut builder = HarnessBuilder::new(analyzed, executor)?;
    if analyzed.is_called_whole {
        return with_some_seed(|seed| builder.build_calls(seed));
    } else if analyzed.piece.excerpt.shape != CodeShape::Loop {
        return with_some_seed(|seed| builder.build_passes(seed, false));
    } else if !analyzed.can_end() {
        return builder.build_endless();
    }
    let or_else =
        |tried: Result<Harness, TrialFailure>, next: &mut dyn FnMut() -> Result<Harness, TrialFailure>| match tried {
            Err(failure) if failure.depends_on_start() => next(),
            done => done,
        };
    let looped = with_some_seed(|seed| builder.build_loop(seed)).map(|first| lengthened(&mut builder, first));
    let unrolled = or_else(looped, &mut || with_some_seed(|seed| builder.build_passes(seed, true)));
    or_else(unrolled, &mut || with_some_seed(|seed| builder.build_passes(seed, false)))
}
