//! Times the loops of one job, and remembers what need not be timed again.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::Result;

use crate::chain::{Generator, Reference, ValueSet};
use crate::measure::{Failure, Fault, Meter, Timing};
use crate::record::{Cycles, Loop, Quality, Warning, WarningKind};
use crate::x86::{Program, print};

/// The timings of one job. Those that are quiet last from one attempt at it to the next.
#[derive(Default)]
pub struct Memo(HashMap<Program, (Timing, Trust)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trust {
    Accepted,
    /// The next attempt is to time it again.
    Doubted,
    /// Doubted in the last attempt, and not yet timed in this one.
    Due,
    /// Two attempts agree.
    Confirmed,
}

impl Memo {
    pub fn has_doubts(&self) -> bool {
        self.0.values().any(|(_, trust)| *trust == Trust::Doubted)
    }
}

/// The least trustworthy of several timings.
#[derive(Clone, Copy, Debug)]
pub struct Worst {
    pub quality: Quality,
    pub canary: f64,
}

impl Worst {
    pub const NONE: Self = Self { quality: Quality::Quiet, canary: 0.0 };

    pub fn add(&mut self, other: impl Into<Self>) {
        let other = other.into();
        *self = Self { quality: self.quality.max(other.quality), canary: self.canary.max(other.canary) };
    }

    pub fn is_quiet(self, limit: f64) -> bool {
        self.quality == Quality::Quiet && self.canary <= limit
    }
}

impl From<Timing> for Worst {
    fn from(timing: Timing) -> Self {
        Self { quality: timing.quality, canary: timing.canary }
    }
}

#[derive(Clone, Copy)]
struct Latency {
    cycles: f64,
    worst: Worst,
    /// A figure from a busy core serves this many more paths before it is taken again.
    uses_left: u32,
}

/// The latencies of partners, shared by all the workers of a run.
#[derive(Default)]
pub struct Partners(Mutex<HashMap<Reference, Latency>>);

pub struct Timer<'a, 'm> {
    pub meter: &'a mut Meter<'m>,
    partners: &'a Partners,
    memo: &'a mut Memo,
    /// Of everything timed so far.
    pub worst: Worst,
    /// A second timing was thrown away because the core was busy.
    pub met_busy: bool,
    pub warnings: Vec<Warning>,
}

/// A loop that the generator cannot make is the form's failure, not the run's.
pub fn generated<T>(made: Result<T>) -> Result<T, Failure> {
    made.map_err(|error| Failure::Code(Fault { what: format!("no loop could be made: {error:#}"), at: None }))
}

pub fn describe(program: &Program, timing: Timing) -> Loop {
    Loop {
        asm: program.body.instructions().iter().map(print).collect(),
        bytes: program.body.bytes.clone(),
        start: program.start.print(),
        cycles: Cycles::new(timing.cycles),
        min: Cycles::new(timing.min),
        median: Some(Cycles::new(timing.median)),
        max: Cycles::new(timing.max),
        samples: timing.samples,
        stop: Some(timing.stop),
    }
}

impl<'a, 'm> Timer<'a, 'm> {
    pub fn new(meter: &'a mut Meter<'m>, partners: &'a Partners, memo: &'a mut Memo) -> Self {
        let limit = meter.calibration.gate.limit();
        memo.0.retain(|_, (timing, trust)| {
            if *trust == Trust::Doubted {
                *trust = Trust::Due;
            }
            Worst::from(*timing).is_quiet(limit)
        });
        Self { meter, partners, memo, worst: Worst::NONE, met_busy: false, warnings: Vec::new() }
    }

    pub fn time(&mut self, program: &Program) -> Result<Timing, Failure> {
        let known = self.memo.0.get(program).copied();
        let (timing, trust) = match known {
            None => (self.meter.time(program)?, Trust::Accepted),
            Some((earlier, Trust::Due)) => match self.meter.time(program)? {
                later if later.quality != Quality::Quiet => {
                    self.met_busy |= later.quality == Quality::Busy;
                    (earlier, Trust::Accepted)
                }
                later if later.cycles < 0.98 * earlier.cycles => (later, Trust::Accepted),
                _ => (earlier, Trust::Confirmed),
            },
            Some(known) => known,
        };
        if known.is_none_or(|(_, trust)| trust == Trust::Due) {
            self.memo.0.insert(program.clone(), (timing, trust));
        }
        self.worst.add(timing);
        Ok(timing)
    }

    /// Asks for a loop to be timed again later, if there is patience, and the faster timing kept.
    /// A core can spend milliseconds in a slow mode that no yardstick shows, such as a poor choice of
    /// ports. That only ever raises a figure.
    /// If the figure `is_odd`, even two timings that agree do not end the doubt.
    pub fn doubt(&mut self, program: &Program, is_odd: bool) {
        match self.memo.0.get_mut(program) {
            Some((_, trust)) if is_odd || *trust == Trust::Accepted => *trust = Trust::Doubted,
            _ => {}
        }
    }

    /// The first set of values on which a loop raises no floating-point exception. Failing that,
    /// the first without subnormals, since only those are slow.
    pub fn steady_values(
        &mut self,
        generator: &Generator,
        make: impl Fn(&Generator, ValueSet) -> Result<Program>,
    ) -> Result<ValueSet, Failure> {
        let mut tolerable = None;
        for values in ValueSet::IN_ORDER {
            let flags = self.time(&generated(make(&generator.signalling(), values))?)?.float_flags;
            if flags.is_clear() {
                return Ok(values);
            }
            tolerable = tolerable.or(Some(values).filter(|_| !flags.has_subnormals()));
        }
        let warning = "no operand values that were tried stay steady; floating-point exceptions arose in a loop";
        if self.warnings.is_empty() {
            self.warnings.push(WarningKind::UnsteadyValues.saying(warning));
        }
        Ok(tolerable.unwrap_or(ValueSet::Ones))
    }

    /// The latency of a partner. So much depends on it that it is the median of three timings.
    pub fn partner(&mut self, reference: Reference) -> Result<(f64, Worst), Failure> {
        let limit = self.meter.calibration.gate.limit();
        let known = self.partners.0.lock().expect("no holder panics").get_mut(&reference).and_then(|known| {
            known.uses_left = if known.worst.is_quiet(limit) { 0 } else { known.uses_left.checked_sub(1)? };
            Some(*known)
        });
        let latency = known.map_or_else(|| self.time_partner(reference), Ok)?;
        self.worst.add(latency.worst);
        Ok((latency.cycles, latency.worst))
    }

    fn time_partner(&mut self, reference: Reference) -> Result<Latency, Failure> {
        let mut latency = Latency { cycles: 0.0, worst: Worst::NONE, uses_left: 8 };
        for (weight, program) in generated(reference.loops())? {
            let mut timings = [self.meter.time(&program)?, self.meter.time(&program)?, self.meter.time(&program)?];
            timings.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
            latency.cycles += weight * timings[1].cycles;
            latency.worst.add(timings[1]);
        }
        self.partners.0.lock().expect("no holder panics").insert(reference, latency);
        Ok(latency)
    }
}
