//! Loads a program as a steady loop of a good length, and samples it.

use super::failure::Failure;
use super::limits::round::{LONG_TRIP, LONGEST_TRIP};
use super::machine::Run;
use super::meter::Meter;
use super::sampler::{Contrast, FEWEST_TO_AGREE, Sampler, Subject, Timing};
use crate::jit::{self, CodeSlot, FloatFlags};
use crate::x86::Program;

fn runs<const N: usize>(trips: [u64; N]) -> [Run; N] {
    trips.map(|trips| Run { slot: CodeSlot::Subject, trips })
}

impl Meter<'_> {
    /// A first guess at the time of one trip.
    fn trip_time(&mut self) -> Result<f64, Failure> {
        let [one, one_again, three, three_again] = self.run(runs([1, 1, 3, 3]))?;
        let (one, three) = (one.min(one_again), three.min(three_again));
        Ok(((three - one) / 2.0).min(one).max(self.calibration.tuning().sample / 128.0))
    }

    /// Loads the program, and gives its copies and the time of one trip.
    fn fit(&mut self, program: &Program) -> Result<(usize, f64), Failure> {
        let sample = self.calibration.tuning().sample;
        // A user's pass may take any time at all, so one is tried before hundreds are.
        if program.sandbox.is_some() {
            self.install(program, self.frame(CodeSlot::Subject, 1))?;
            let pass = self.run(runs([1]))?[0].min(self.run(runs([1]))?[0]);
            if pass > LONG_TRIP * sample {
                return Ok((1, pass));
            }
        }
        let mut copies = jit::most_copies(program);
        loop {
            self.install(program, self.frame(CodeSlot::Subject, copies))?;
            let per_trip = self.trip_time()?;
            match ((LONGEST_TRIP * sample * copies as f64 / per_trip).ceil() as usize).max(1) {
                fewer if fewer * 2 <= copies => copies = fewer,
                _ => return Ok((copies, per_trip)),
            }
        }
    }

    /// The program must be generated, or this meter's guest.
    pub(super) fn time_steadily(&mut self, program: &Program) -> Result<(Timing, Subject), Failure> {
        self.time_samples(program, self.calibration.tuning().samples)
    }

    fn time_samples(&mut self, program: &Program, samples: usize) -> Result<(Timing, Subject), Failure> {
        self.float_flags = FloatFlags::default();
        let (copies, per_trip) = self.fit(program)?;
        let least = self.calibration.settings.min_instructions as f64;
        let subject =
            Subject { contrast: Contrast::Trips, passes: copies, trips: 1, operand_bytes: program.widest_operand() };
        let mut sampler = Sampler::new(self, subject);
        sampler.tuning.samples = samples;
        sampler.starts_at_pace = program.sandbox.is_none();
        if least > 0.0 {
            let per_instruction = per_trip / (copies * program.body.instructions().len()) as f64;
            sampler.tuning.sample = sampler.tuning.sample.max(per_instruction * least);
        }
        Ok((sampler.sample(per_trip)?, sampler.subject))
    }

    /// The cycles that one copy of `long` takes beyond one of `short`. It must be this meter's guest.
    pub(super) fn time_difference(&mut self, short: &Program, long: &Program) -> Result<(Timing, Subject), Failure> {
        self.float_flags = FloatFlags::default();
        self.install(short, self.frame(CodeSlot::Twin, 1))?;
        self.install(long, self.frame(CodeSlot::Subject, 1))?;
        let per_trip = self.trip_time()? / 2.0;
        let contrast = Contrast::Loops { short: CodeSlot::Twin, long: CodeSlot::Subject };
        let mut sampler =
            Sampler::new(self, Subject { contrast, passes: 1, trips: 1, operand_bytes: long.widest_operand() });
        Ok((sampler.sample(per_trip)?, sampler.subject))
    }

    /// Generated code, run without a rest.
    pub fn time(&mut self, program: &Program) -> Result<Timing, Failure> {
        Ok(self.time_steadily(program)?.0)
    }

    /// The same from as few samples as can agree.
    pub fn time_briefly(&mut self, program: &Program) -> Result<Timing, Failure> {
        Ok(self.time_samples(program, FEWEST_TO_AGREE)?.0)
    }

    /// Generated code that may fill any cache, queue or predictor, run without a rest. With a sandbox it gets a
    /// worker of its own.
    pub fn time_evicting(&mut self, program: &Program) -> Result<Timing, Failure> {
        let time = |meter: &mut Meter| {
            meter.evicts_references = true;
            let timing = meter.time(program);
            meter.evicts_references = false;
            timing
        };
        if program.sandbox.is_some() { time(&mut Meter::for_guest(self, program)) } else { time(self) }
    }

    /// Generated code, at the core's own rate even if the host throttles it.
    pub fn time_unthrottled(&mut self, program: &Program) -> Result<Timing, Failure> {
        let steady = self.time(program)?;
        self.unthrottled(program, steady)
    }
}
