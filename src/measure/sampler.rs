//! Turns clock readings into cycles.
//!
//! Ticks are not cycles, and their ratio drifts within milliseconds. So each sample of the subject
//! stands between two of a ruler, whose length in cycles is known, and two of the canary:
//!
//! ```text
//! canary ruler  subject  canary ruler  subject  canary ruler ...
//! ```
//!
//! Each of those is a loop run for N trips and for 2N, and the difference cancels all fixed cost.
//! A round counts if its rulers agree and its canaries are quiet. A plain minimum lost to this,
//! since a shared core can read low as well as high.

use std::time::Duration;

use super::Hooks;
use super::failure::Failure;
use super::gate::Gate;
use super::stats::Sorted;
use super::worker::Run;
use crate::jit::{Bay, FloatFlags};
use crate::record::{Aggregate, Quality, Stop};

/// Runs loops and reads a clock. Tests script one.
pub trait Core {
    fn time(&mut self, runs: Vec<Run>) -> Result<Vec<u64>, Failure>;
    /// The wall time since the subject was loaded.
    fn spent(&self) -> Duration;
}

/// The constants that suit one clock.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The length of a sample, in the clock's units: long enough to dwarf its step and its jitter,
    /// and short enough that few samples meet an interrupt.
    pub sample: f64,
    /// The relative noise of one sample on a quiet core. Rulers must agree within one and a half
    /// times this. Samples have settled at a spread of this, and disagree at three times this.
    pub noise: f64,
    /// The fewest quiet samples that make a result, unless the user says how many.
    pub samples: usize,
    /// The most rounds to try, as a multiple of the samples wanted.
    pub effort: usize,
}

/// A loaded loop, sized so that N trips take one sample's time.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub bay: Bay,
    pub copies: usize,
    pub trips: u64,
}

impl Span {
    pub fn runs(self) -> [Run; 2] {
        [1, 2].map(|times| Run { bay: self.bay, trips: self.trips * times })
    }

    /// The clock's units for one pass, from the readings of [`Span::runs`].
    pub fn per_pass(self, readings: &[u64]) -> f64 {
        (readings[1] as f64 - readings[0] as f64) / (self.trips as f64 * self.copies as f64)
    }

    pub fn sized(bay: Bay, copies: usize, per_trip: f64, tuning: Tuning) -> Self {
        Self { bay, copies, trips: (tuning.sample / per_trip).ceil().max(1.0) as u64 }
    }
}

/// A first guess at the time of one trip.
pub fn trip_time(core: &mut dyn Core, bay: Bay, tuning: Tuning) -> Result<f64, Failure> {
    let counts = core.time([1, 1, 3, 3].map(|trips| Run { bay, trips }).into())?;
    let (one, three) = (counts[0].min(counts[1]) as f64, counts[2].min(counts[3]) as f64);
    Ok(((three - one) / 2.0).min(one).max(tuning.sample / 128.0))
}

#[derive(Clone, Copy, Debug)]
pub struct Ruler {
    pub span: Span,
    /// For one pass.
    pub cycles: f64,
}

/// What the user asked of each measurement.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub repeat: Option<usize>,
    pub aggregate: Aggregate,
    pub min_time: Duration,
    pub time_budget: Duration,
}

pub struct Sampler<'a> {
    pub tuning: Tuning,
    pub demand: Demand,
    /// None for a clock that counts cycles.
    pub ruler: Option<Ruler>,
    /// Loops of known length that differ from the ruler while the core is not as calibrated: its
    /// wide vectors are throttled, or it is a core of another kind.
    pub checks: Vec<Ruler>,
    pub canary: Span,
    pub gate: &'a Gate,
    pub hooks: Option<&'a dyn Hooks>,
}

/// Cycles for one pass.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub cycles: f64,
    pub min: f64,
    pub median: f64,
    pub max: f64,
    pub samples: usize,
    pub stop: Stop,
    pub quality: Quality,
    /// The canary's typical reading meanwhile, by which a tighter gate can judge this again.
    pub canary: f64,
    pub float_flags: FloatFlags,
}

#[derive(Clone, Copy, Debug)]
pub struct Round {
    readings: [u64; 2],
    /// The clock's units in one cycle.
    cycle: f64,
    /// The worse of the two, in cycles for each NOP.
    pub canary: f64,
    /// Nothing says that an interrupt or a change of frequency fell in it.
    pub steady: bool,
    /// A check disagrees with the ruler.
    off_scale: bool,
}

impl Round {
    pub fn is_quiet(&self, limit: f64) -> bool {
        self.steady && self.canary <= limit
    }
}

/// Enough to bound memory, and the time between looks at the budget.
const LARGEST_BATCH: usize = 64;
const LONGEST_THROTTLE: Duration = Duration::from_millis(10);
/// By how much samples that disagree are lengthened, once.
const GROWTH: u64 = 4;

impl Sampler<'_> {
    /// Runs `count` rounds in one go.
    pub fn rounds(&self, core: &mut dyn Core, subject: Span, count: usize, warm: bool) -> Result<Vec<Round>, Failure> {
        let rulers = self.ruler.iter().chain(&self.checks).map(|ruler| ruler.span);
        let references: Vec<Run> = [self.canary].into_iter().chain(rulers).flat_map(Span::runs).collect();
        // The first run of a loop finds the micro-op cache cold. If that were the short run, the
        // difference would come out too small.
        let lead_in = warm.then_some(Run { bay: subject.bay, trips: subject.trips.min(2) });
        let turn: Vec<Run> = lead_in.into_iter().chain(subject.runs()).chain(references.iter().copied()).collect();
        let mut runs: Vec<Run> = references.iter().step_by(2).copied().collect();
        let warm_up = runs.len();
        runs.extend(references.iter().chain(&turn.repeat(count)));
        let readings = core.time(runs)?;

        let reference = |readings: &[u64]| {
            let length = |ruler: Ruler, readings| ruler.span.per_pass(readings) / ruler.cycles;
            let cycle = self.ruler.map_or(1.0, |ruler| length(ruler, &readings[2..]));
            let mut checked = self.checks.iter().zip(readings[references.len() - 2 * self.checks.len()..].chunks(2));
            let off_scale = checked.any(|(check, readings)| (length(*check, readings) / cycle - 1.0).abs() > 0.2);
            (self.canary.per_pass(readings), cycle, off_scale)
        };
        let round = |window: &[u64]| {
            let ((nop_before, before, was_off), (nop_after, after, is_off)) =
                (reference(window), reference(&window[turn.len()..]));
            let (readings, off_scale) = ([window[turn.len() - 2], window[turn.len() - 1]], was_off || is_off);
            let agree = |a: f64, b: f64, within: f64| a > 0.0 && b > 0.0 && (a / b - 1.0).abs() < within;
            let steady = agree(before, after, 1.5 * self.tuning.noise)
                && agree(nop_before, nop_after, 6.0 * self.tuning.noise)
                && readings[1] > readings[0]
                && !off_scale;
            let cycle = ((before + after) / 2.0).abs().max(f64::MIN_POSITIVE);
            Round { readings, cycle, canary: nop_before.max(nop_after).abs() / cycle, steady, off_scale }
        };
        let rounds: Vec<Round> =
            readings[warm_up..].windows(turn.len() + references.len()).step_by(turn.len()).map(round).collect();
        let canaries = Sorted::new(rounds.iter().filter(|round| round.steady).map(|round| round.canary));
        if let Some(canaries) = canaries.filter(|seen| seen.count() >= 5 && seen.spread() < 2.0 * self.tuning.noise) {
            self.gate.observe(canaries.median());
        }
        Ok(rounds)
    }

    fn cycles(&self, subject: Span, rounds: &[Round]) -> Option<Sorted> {
        // A cycle counter does not drift, so every long run can be set against the cleanest short
        // one. Pair by pair, a disturbed short run would give a minimum that is too low.
        let cleanest = rounds.iter().map(|round| round.readings[0]).min()?;
        let counts_cycles = self.ruler.is_none() && self.demand.aggregate == Aggregate::Min;
        Sorted::new(rounds.iter().map(|&Round { readings: [short, long], cycle, .. }| {
            (subject.per_pass(&[if counts_cycles { cleanest } else { short }, long]) / cycle).max(0.0)
        }))
    }

    /// The first rounds, taken again with another number of trips if the guess was far off.
    fn first_rounds(
        &self,
        core: &mut dyn Core,
        subject: &mut Span,
        count: usize,
        warm: bool,
    ) -> Result<Vec<Round>, Failure> {
        for _ in 0..3 {
            let rounds = self.batch(core, *subject, count, warm)?;
            let lengths = Sorted::new(rounds.iter().map(|round| round.readings[1] as f64 - round.readings[0] as f64));
            let length = lengths.map_or(0.0, |lengths| lengths.median()).max(self.tuning.sample / 32.0);
            if length >= 0.6 * self.tuning.sample && (length <= 4.0 * self.tuning.sample || subject.trips == 1) {
                return Ok(rounds);
            }
            *subject = Span::sized(subject.bay, subject.copies, length / subject.trips as f64, self.tuning);
        }
        self.batch(core, *subject, count, warm)
    }

    /// Throttling passes by itself, so it is waited out rather than reported as a busy core.
    fn calibrated_rounds(
        &self,
        core: &mut dyn Core,
        subject: Span,
        count: usize,
        warm: bool,
    ) -> Result<Vec<Round>, Failure> {
        let (mut rounds, started) = (Vec::new(), core.spent());
        while rounds.len() < count {
            let mut more = self.rounds(core, subject, count - rounds.len(), warm)?;
            more.retain(|round| !round.off_scale || core.spent() - started > LONGEST_THROTTLE);
            rounds.extend(more);
        }
        Ok(rounds)
    }

    fn batch(&self, core: &mut dyn Core, subject: Span, count: usize, warm: bool) -> Result<Vec<Round>, Failure> {
        let Some(hooks) = self.hooks else { return self.calibrated_rounds(core, subject, count, warm) };
        let mut rounds = Vec::new();
        for _ in 0..count {
            hooks.before_sample()?;
            rounds.extend(self.calibrated_rounds(core, subject, 1, warm)?);
            hooks.after_sample()?;
        }
        Ok(rounds)
    }

    /// Samples until the estimate settles or a budget ends. `subject` is resized if need be.
    pub fn sample(&self, core: &mut dyn Core, subject: &mut Span, per_trip: f64) -> Result<Timing, Failure> {
        let wanted = self.demand.repeat.unwrap_or(self.tuning.samples);
        let is_long = per_trip > 100.0 * self.tuning.sample;
        let largest = if is_long { 1 } else { LARGEST_BATCH };
        let mut rounds = self.first_rounds(core, subject, (wanted + wanted / 8).min(largest), !is_long)?;
        let mut may_grow = !is_long && self.demand.min_time.is_zero();
        let stop = loop {
            let limit = self.gate.limit();
            let quiet = rounds.iter().filter(|round| round.is_quiet(limit)).count();
            let has_run_long_enough = core.spent() >= self.demand.min_time;
            if quiet >= wanted && has_run_long_enough {
                if self.demand.repeat.is_some() {
                    break Stop::RepeatCount;
                }
                let quiet: Vec<Round> = rounds.iter().copied().filter(|round| round.is_quiet(limit)).collect();
                // The median of more samples is surer, so more spread can be allowed.
                let allowed = self.tuning.noise * (quiet.len() as f64 / wanted as f64).sqrt().min(3.0);
                let spread = self.cycles(*subject, &quiet).map_or(0.0, |cycles| cycles.spread());
                if spread <= allowed {
                    break Stop::Settled;
                } else if spread > 2.0 * self.tuning.noise && std::mem::take(&mut may_grow) {
                    // Some loops, such as a store and its reload, vary from pass to pass. More
                    // samples would show the same spread, but longer ones average it out.
                    subject.trips *= GROWTH;
                    rounds = self.batch(core, *subject, (wanted + 1).min(largest), true)?;
                    continue;
                }
            }
            if core.spent() >= self.demand.time_budget.max(self.demand.min_time) {
                break Stop::TimeBudget;
            } else if has_run_long_enough && rounds.len() >= wanted && quiet * self.tuning.effort < rounds.len() {
                break Stop::Busy;
            } else if has_run_long_enough && rounds.len() >= wanted * self.tuning.effort {
                break if quiet >= wanted { Stop::SampleBudget } else { Stop::Busy };
            }
            let more = match wanted.saturating_sub(quiet) {
                _ if !has_run_long_enough => LARGEST_BATCH,
                0 => wanted,
                missing => 2 * missing + 1,
            };
            rounds.extend(self.batch(core, *subject, more.min(largest), !is_long)?);
        };
        Ok(self.conclude(*subject, rounds, wanted, stop))
    }

    fn conclude(&self, subject: Span, mut rounds: Vec<Round>, wanted: usize, stop: Stop) -> Timing {
        let limit = self.gate.limit();
        let quiet = rounds.iter().filter(|round| round.is_quiet(limit)).count();
        // Out of time, a few samples may be all there are, through no fault of the core.
        let enough = if stop == Stop::TimeBudget { wanted.min(rounds.len().div_ceil(2)) } else { wanted };
        if quiet >= enough {
            rounds.retain(|round| round.is_quiet(limit));
        } else {
            // The best estimate comes from the rounds that were least disturbed.
            rounds.sort_by(|a, b| b.steady.cmp(&a.steady).then(a.canary.total_cmp(&b.canary)));
            rounds.truncate(self.demand.repeat.unwrap_or(quiet.max(wanted.div_ceil(2))));
        }
        if self.demand.repeat.is_some() && self.demand.min_time.is_zero() {
            rounds.truncate(wanted);
        }
        let cycles = self.cycles(subject, &rounds).expect("there is a first round");
        // A minimum far below the rest may be one long run in a faster mode than any short one.
        let has_stray_minimum = self.demand.aggregate == Aggregate::Min
            && cycles.quantile(0.0) < cycles.median() * (1.0 - 3.0 * self.tuning.noise);
        let agree = cycles.count() >= 3 && cycles.spread() <= 3.0 * self.tuning.noise && !has_stray_minimum;
        Timing {
            cycles: cycles.aggregate(self.demand.aggregate),
            min: cycles.aggregate(Aggregate::Min),
            median: cycles.median(),
            max: cycles.aggregate(Aggregate::Max),
            samples: cycles.count(),
            stop,
            quality: match (quiet >= enough, agree) {
                (false, _) => Quality::Busy,
                (true, false) => Quality::Unstable,
                (true, true) => Quality::Quiet,
            },
            canary: Sorted::new(rounds.iter().map(|round| round.canary)).map_or(f64::MAX, |canaries| canaries.median()),
            float_flags: FloatFlags::default(),
        }
    }
}

#[cfg(test)]
#[path = "sampler_tests.rs"]
mod tests;
