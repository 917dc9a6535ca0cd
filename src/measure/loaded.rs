//! A user's program in a worker of its own: its timing, its dumps and its events.

use anyhow::Result;
use iced_x86::Register;

use super::failure::Failure;
use super::machine::{Gauge, Run};
use super::meter::Meter;
use super::round::Span;
use super::sampler::{Subject, Timing};
use super::stats::Sorted;
use super::yardsticks::Yardstick;
use crate::jit::{self, Bay, Frame, Pace, Stamps};
use crate::sys::counter::Event;
use crate::sys::step::Step;
use crate::x86::Program;

pub struct Loaded<'a> {
    meter: Meter<'a>,
    program: &'a Program,
    /// The same loop for fewer iterations, if the figure is their difference.
    shorter: Option<&'a Program>,
    /// The passes in one body, beyond those of the shorter one.
    passes: usize,
    /// The steady loop, once it has been timed.
    subject: Option<Subject>,
}

impl<'a> Meter<'a> {
    pub fn load<'p>(&self, program: &'p Program) -> Result<Loaded<'p>>
    where
        'a: 'p,
    {
        let meter: &Meter<'p> = self;
        Ok(Loaded { meter: meter.for_guest(program), program, shorter: None, passes: 1, subject: None })
    }
}

impl<'a> Loaded<'a> {
    /// Says that a body makes `passes` passes, or so many more than that of `shorter`.
    pub fn against(self, shorter: Option<&'a Program>, passes: u64) -> Self {
        Self { shorter, passes: passes as usize, ..self }
    }

    pub fn run(&mut self, copies: usize, trips: u64) -> Result<(), Failure> {
        self.meter.install(self.program, self.meter.frame(Bay::Subject, copies))?;
        self.meter.run([Run { bay: Bay::Subject, trips }]).map(drop)
    }

    /// The address of the first copy, and the first steps of one trip.
    pub fn watch(&mut self, copies: usize, steps: usize) -> Result<(u64, Vec<Step>), Failure> {
        self.meter.install(self.program, Frame { pace: Pace::Watched, ..self.meter.frame(Bay::Subject, copies) })?;
        let placed = self.program.sandbox.as_ref().and_then(|sandbox| sandbox.address);
        Ok((placed.unwrap_or(Bay::Subject.code_address()), self.meter.watch(steps)?))
    }

    /// Runs one pass, and gives each of `registers` as 64 bytes.
    pub fn single_pass(&mut self, registers: &[Register]) -> Result<Vec<Vec<u8>>, Failure> {
        self.meter.install(self.program, Frame { dumps: registers, ..self.meter.frame(Bay::Subject, 1) })?;
        self.meter.run([Run { bay: Bay::Subject, trips: 1 }])?;
        (0..registers.len()).map(|number| self.read(jit::dump_address(number), 64)).collect()
    }

    /// Empty if the memory is not mapped.
    pub fn read(&mut self, address: u64, length: usize) -> Result<Vec<u8>, Failure> {
        self.meter.read(address, length)
    }

    fn time_steadily(&mut self) -> Result<(Timing, Subject), Failure> {
        let (timing, subject) = match self.shorter {
            Some(shorter) => self.meter.time_difference(shorter, self.program)?,
            None => self.meter.time_steadily(self.program)?,
        };
        self.subject = Some(subject);
        Ok((timing, subject))
    }

    /// At the core's own rate, even if the host throttles it.
    pub fn time(&mut self) -> Result<Timing, Failure> {
        let (steady, _) = self.time_steadily()?;
        let timing = if self.shorter.is_some() { steady } else { self.meter.unthrottled(self.program, steady)? };
        let each = |cycles: f64| cycles / self.passes as f64;
        let Timing { cycles, min, median, max, .. } = timing;
        Ok(Timing { cycles: each(cycles), min: each(min), median: each(median), max: each(max), ..timing })
    }

    fn per_pass(&mut self, gauge: Gauge, span: Span, rounds: usize) -> Result<f64, Failure> {
        let counts = self.meter.run_in(gauge, [span.short, span.long].repeat(rounds))?.counts;
        let passes = counts.chunks_exact(2).filter_map(|pair| Some((pair[1]? as f64 - pair[0]? as f64) / span.passes));
        Ok(Sorted::new(passes).ok_or_else(Failure::counter_taken)?.median().max(0.0))
    }

    /// How often an event happens in one pass.
    pub fn count(&mut self, event: Event) -> Result<f64, Failure> {
        let subject = self.subject.map_or_else(|| self.time_steadily().map(|(_, sized)| sized), Ok)?;
        for (bay, program) in
            self.shorter.map(|shorter| (Bay::Twin, shorter)).into_iter().chain([(Bay::Subject, self.program)])
        {
            self.meter.install(program, Frame { stamps: Stamps::Counter, ..self.meter.frame(bay, subject.passes) })?;
        }
        Ok(self.per_pass(Gauge::Event(event), subject.span(), if subject.trips == 1 { 3 } else { 31 })?
            / self.passes as f64)
    }

    /// The length of a cycle at the present frequency.
    pub fn nanoseconds_per_cycle(&mut self) -> Result<f64, Failure> {
        let ruler = Yardstick::Ruler;
        let [short, long] = [1000.0, 7000.0].map(|passes| ruler.run(passes));
        let span = Span { short, long, passes: ruler.passes(long) - ruler.passes(short) };
        Ok(self.per_pass(Gauge::Nanoseconds, span, 7)? / self.meter.calibration.scale.ruler_cycles)
    }
}
