//! What measuring needs of a machine: programs go in, and readings of a clock come out.
//!
//! The worker process is the real thing, and tests have a simulated core.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::failure::Failure;
use crate::jit::{CodeSlot, FloatFlags, Frame, Stamps};
use crate::sys::counter::Event;
use crate::sys::cpuid::Identity;
use crate::sys::step::Step;
use crate::sys::topology::{Cores, CpuId};
use crate::x86::{Features, Program};

/// What a run is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeSource {
    /// Of the time-stamp counter.
    Ticks,
    Event(Event),
    /// For the whole call, whatever the loop reads.
    Nanoseconds,
}

impl TimeSource {
    pub fn stamps(self) -> Stamps {
        if let Self::Event(_) = self { Stamps::Counter } else { Stamps::Ticks }
    }
}

/// One call of the loop in a code slot.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub slot: CodeSlot,
    pub trips: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Readings {
    /// One for each run. None if the counter was taken away meanwhile.
    #[serde(with = "super::packed")]
    pub counts: Vec<Option<u64>>,
    /// Those that the subject raised.
    pub float_flags: FloatFlags,
}

/// Holds a few loops on one CPU, and times them when told to. It decides nothing. After a
/// [`Failure::Code`] it is of no further use.
pub trait Worker {
    fn load(&mut self, program: &Program, frame: Frame) -> Result<(), Failure>;
    fn time(&mut self, source: TimeSource, runs: Vec<Run>) -> Result<Readings, Failure>;
    /// The first steps of one trip of the subject, which must be loaded to be watched.
    fn watch(&mut self, source: TimeSource, steps: usize) -> Result<Vec<Step>, Failure>;
    /// Empty if the memory is not mapped.
    fn read(&mut self, address: u64, length: usize) -> Result<Vec<u8>, Failure>;
    fn move_to(&mut self, cpu: CpuId) -> Result<()>;
    /// The wall time since it was made.
    fn age(&self) -> Duration;
}

/// What a machine says about itself.
#[derive(Clone, Debug)]
pub struct Host {
    pub identity: Identity,
    pub features: Features,
    pub cores: Cores,
}

pub trait Machine: Sync {
    fn host(&self) -> &Host;
    /// Fails if no core could read this gauge.
    fn offers(&self, source: TimeSource) -> Result<()>;
    /// `guest` is a user's program, whose sandbox the core is to be furnished with.
    fn worker(&self, cpu: CpuId, timeout: Duration, guest: Option<&Program>) -> Result<Box<dyn Worker>>;
}
