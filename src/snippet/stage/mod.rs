//! Rehearsals: from a plan to programs that are known to run, and to do the same on every trip.
//!
//! A plan is a guess. The code is run from it on a [`Stage`], first one instruction at a time, and
//! what is seen decides what is mapped, what is set again, and how many passes fit.

mod course;
mod director;
mod harness;
mod looping;
mod passes;

pub use course::{L1_BYTES, Way};
pub use director::{Cue, Material, Mishap, Sighting, Stage, Staged};

use self::director::Director;
use super::excerpt::CodeShape;
use super::plan::Seed;

/// Tries each seed until one works. If none does, the first one's mishap is the one to report.
fn with_some_seed(mut attempt: impl FnMut(Seed) -> Result<Staged, Mishap>) -> Result<Staged, Mishap> {
    let first = match attempt(Seed::ONES) {
        Err(mishap) if mishap.may_pass() => mishap,
        done => return done,
    };
    for &seed in &Seed::IN_ORDER[1..] {
        match attempt(seed) {
            Ok(staged) => return Ok(staged),
            Err(Mishap::Run(error)) => return Err(Mishap::Run(error)),
            Err(_) => {}
        }
    }
    Err(first)
}

/// A short loop that no count ends may go on for longer from other values.
fn lengthened(director: &mut Director, first: Staged) -> Staged {
    const LONG_ENOUGH: u64 = 32;
    if first.passes >= LONG_ENOUGH || !first.is_reseeded {
        return first;
    }
    let others = Seed::IN_ORDER.into_iter().filter_map(|seed| director.stage_loop(seed).ok());
    others
        .filter(|other| !other.has_granted_memory)
        .fold(first, |best, other| if other.passes > best.passes { other } else { best })
}

pub fn rehearse(material: &Material, stage: &mut dyn Stage) -> Result<Staged, Mishap> {
    let mut director = Director::new(material, stage)?;
    if material.excerpt.shape != CodeShape::Loop {
        return with_some_seed(|seed| director.stage_passes(seed, false));
    } else if !material.can_end() {
        return director.stage_endless();
    }
    let or_else = |tried: Result<Staged, Mishap>, next: &mut dyn FnMut() -> Result<Staged, Mishap>| match tried {
        Err(mishap) if mishap.may_pass() => next(),
        done => done,
    };
    let looped = with_some_seed(|seed| director.stage_loop(seed)).map(|first| lengthened(&mut director, first));
    let unrolled = or_else(looped, &mut || with_some_seed(|seed| director.stage_passes(seed, true)));
    or_else(unrolled, &mut || with_some_seed(|seed| director.stage_passes(seed, false)))
}
