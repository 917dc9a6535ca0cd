//! The one way to repeat a timing until it agrees.
//!
//! A core can spend milliseconds in a slow mode that no reference loop shows, such as a poor choice of
//! ports. That only ever raises a figure. So the fastest timing that another confirms is believed, and
//! it is quiet only while most timings agree with it.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;

use crate::measure::{Epoch, Throttle, Timing};
use crate::record::{Quality, Tolerance};

/// How a loop was timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Steady,
    /// From few samples, which tell whole cycles apart.
    Brief,
    Unthrottled,
}

/// How many quiet timings of a loop are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scrutiny {
    #[default]
    Once = 1,
    /// A slow mode could pass for the figure.
    Confirm = 2,
    /// The core was shared a moment ago, and may only pass for quiet.
    AfterSharing = 3,
    /// The figure is not what a core would usually give.
    Odd = 5,
}

impl Scrutiny {
    pub fn odd_if(is_odd: bool) -> Self {
        if is_odd { Self::Odd } else { Self::Confirm }
    }
}

/// The timings of one loop.
#[derive(Default)]
pub struct Repeats {
    /// Of this attempt, if it was not quiet.
    passing: Option<Timing>,
    /// Fastest first.
    quiet: Vec<Timing>,
    pub scrutiny: Scrutiny,
    is_timed_in_this_attempt: bool,
}

impl Repeats {
    fn agreeing(&self) -> &[Timing] {
        let is_coarse = self.quiet.iter().any(|timing| timing.throttle != Throttle::None);
        let tolerance = if is_coarse { Tolerance::BURST } else { Tolerance::REPEAT };
        let from = |first: usize| {
            let rest = &self.quiet[first..];
            &rest[..rest.partition_point(|timing| tolerance.same(rest[0].cycles, timing.cycles))]
        };
        (0..self.quiet.len()).map(from).find(|group| group.len() > 1).unwrap_or_else(|| from(0))
    }

    pub fn disagree(&self) -> bool {
        let agreeing = self.agreeing();
        self.quiet.len() > 1 && (2 * agreeing.len() <= self.quiet.len() || agreeing[0].cycles > self.quiet[0].cycles)
    }

    pub fn is_open(&self) -> bool {
        self.quiet.len() < self.scrutiny as usize || self.disagree()
    }

    pub fn is_due(&self) -> bool {
        !self.is_timed_in_this_attempt && self.is_open()
    }

    pub fn add(&mut self, timing: Timing) {
        self.is_timed_in_this_attempt = true;
        if timing.quality == Quality::Quiet {
            self.quiet.insert(self.quiet.partition_point(|other| other.cycles <= timing.cycles), timing);
        } else if self.passing.is_none_or(|earlier| (timing.quality, timing.cycles) < (earlier.quality, earlier.cycles))
        {
            self.passing = Some(timing);
        }
    }

    /// The middle of those that agree, since the fastest of many reads low.
    pub fn timing(&self) -> Option<Timing> {
        let agreeing = self.agreeing();
        let quality = if self.disagree() { Quality::Unstable } else { Quality::Quiet };
        let middle = agreeing.get(agreeing.len().saturating_sub(1) / 2);
        middle.map(|timing| Timing { quality, ..*timing }).or(self.passing)
    }

    /// Times a loop that the whole run rests on, again and again, until it is confirmed.
    pub fn settle<E>(mut time: impl FnMut() -> Result<Timing, E>) -> Result<Timing, E> {
        const MOST_BUSY: usize = 8;
        let (mut repeats, mut taken, mut busy) = (Self { scrutiny: Scrutiny::Confirm, ..Self::default() }, 0, 0);
        while repeats.is_open() && taken - busy < Scrutiny::Odd as usize {
            let timing = time()?;
            repeats.add(timing);
            taken += 1;
            if timing.quality == Quality::Busy {
                (busy, repeats.scrutiny) = (busy + 1, Scrutiny::AfterSharing);
                if busy == MOST_BUSY {
                    return Ok(timing);
                }
            }
        }
        Ok(repeats.timing().expect("it has been timed"))
    }
}

/// The hash of a loop, or of all that it is made from. A sweep has too many loops to keep whole.
#[derive(PartialEq, Eq, Hash)]
struct Digest(u64);

/// The timings of one job. Those that are quiet last from one attempt at it to the next.
#[derive(Default)]
pub struct TimingCache(HashMap<(Method, Digest), Repeats, RandomState>);

impl TimingCache {
    /// Whether some loop should be timed again. One whose samples always scatter does not ask for that.
    pub fn has_doubts(&self) -> bool {
        self.0.values().any(|repeats| repeats.is_open() && (repeats.scrutiny != Scrutiny::Once || repeats.disagree()))
    }

    /// The loops that have a quiet timing.
    pub fn progress(&self) -> usize {
        self.0.values().filter(|repeats| !repeats.quiet.is_empty()).count()
    }

    pub fn begin_attempt(&mut self, epoch: Epoch) {
        for repeats in self.0.values_mut() {
            repeats.quiet.retain(|timing| timing.epoch == epoch);
            (repeats.passing, repeats.is_timed_in_this_attempt) = (None, false);
        }
    }

    /// Forgets the doubts about loops that this attempt had no use for.
    pub fn end_attempt(&mut self) {
        self.0.retain(|_, repeats| repeats.is_timed_in_this_attempt || !repeats.is_open());
    }

    pub fn of(&mut self, method: Method, identity: &impl Hash) -> &mut Repeats {
        let digest = Digest(self.0.hasher().hash_one(identity));
        self.0.entry((method, digest)).or_default()
    }
}
