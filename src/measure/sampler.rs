//! Turns rounds into one figure.
//!
//! A round counts if its rulers agree and its canaries are quiet. A plain minimum lost to this,
//! since a shared core can read low as well as high.
//!
//! Sampling stops once the middle half of the quiet samples has settled. Samples that disagree are made longer,
//! and then more are taken. A minimum is the difference of the two runs' minima, and not the least difference.

use std::time::Duration;

use super::clock::{Demand, Tuning};
use super::detector::Epoch;
use super::failure::Failure;
use super::limits::round::LONG_TRIP;
use super::machine::Run;
use super::meter::Meter;
use super::round::{Round, Span};
use super::stats::Sorted;
use crate::jit::{CodeSlot, FloatFlags};
use crate::record::{Aggregate, Quality, Stop, Tolerance};

/// Enough to bound memory, and the time between looks at the budget.
const LARGEST_BATCH: usize = 64;
/// However few samples the figure is to be made of, this many are taken to see whether they agree.
pub const FEWEST_TO_AGREE: usize = 3;
const LONGEST_THROTTLE: Duration = Duration::from_millis(10);
/// By how much samples that disagree are lengthened, once.
const GROWTH: u64 = 4;

/// Loaded loops, and how many trips make a sample of them.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub contrast: Contrast,
    /// That each trip adds to the difference.
    pub passes: usize,
    pub trips: u64,
    /// Of its widest operand.
    pub operand_bytes: usize,
}

/// What a sample is the difference of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contrast {
    /// One loop, for few trips and for many.
    Trips,
    /// Two loops, for the same number of trips.
    Loops { short: CodeSlot, long: CodeSlot },
}

impl Subject {
    pub fn span(self) -> Span {
        // The short run need only be long enough to reach the steady state.
        let few = self.trips.div_ceil(4);
        let [short, long] = match self.contrast {
            Contrast::Trips => [few, few + self.trips].map(|trips| Run { slot: CodeSlot::Subject, trips }),
            Contrast::Loops { short, long } => [short, long].map(|slot| Run { slot, trips: self.trips }),
        };
        Span { short, long, passes: self.trips as f64 * self.passes as f64 }
    }

    /// With as many trips as make `sample` units, if one adds `per_trip` of them.
    pub fn sized(self, per_trip: f64, sample: f64) -> Self {
        Self { trips: (sample / per_trip).ceil().max(1.0) as u64, ..self }
    }
}

/// What bursts showed about a loop that ran without a rest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Throttle {
    None,
    /// The figure is from bursts, and this slower one from the steady loop.
    Sustained(f64),
    /// Short bursts were faster and longer ones were not, which a slow front end would explain too.
    Possible,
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
    /// It is void once the SMT detector has left this epoch.
    pub epoch: Epoch,
    pub throttle: Throttle,
    pub float_flags: FloatFlags,
}

pub struct Sampler<'m, 'a> {
    meter: &'m mut Meter<'a>,
    pub tuning: Tuning,
    pub demand: Demand,
    pub subject: Subject,
    /// Whether the first trips of a run should go at the pace of the rest, as those of generated code do.
    pub starts_at_pace: bool,
    is_long: bool,
    started: Duration,
    epoch: Epoch,
}

/// The samples of some rounds, and the figure that they make.
struct Estimate {
    samples: Sorted,
    cycles: f64,
    /// The short run was in a slower mode than the long one, so their difference reads low. The figure is then
    /// the pace of the whole long run.
    is_skewed: bool,
}

impl<'m, 'a> Sampler<'m, 'a> {
    pub fn new(meter: &'m mut Meter<'a>, subject: Subject) -> Self {
        let calibration = meter.calibration;
        let (tuning, demand, epoch) = (calibration.tuning(), calibration.demand(), calibration.detector.epoch());
        Self { started: meter.age(), meter, tuning, demand, subject, starts_at_pace: false, is_long: false, epoch }
    }

    fn spent(&self) -> Duration {
        self.meter.age().saturating_sub(self.started)
    }

    fn wanted(&self) -> usize {
        self.demand.repeat.map_or(self.tuning.samples, |repeat| repeat.max(FEWEST_TO_AGREE))
    }

    fn quiet(&self, rounds: &[Round]) -> Vec<Round> {
        let limit = self.meter.calibration.detector.limit();
        rounds.iter().copied().filter(|round| round.is_quiet(limit)).collect()
    }

    /// The throttling of wide vectors passes by itself, so it is waited out rather than called busy.
    fn calibrated_rounds(&mut self, count: usize) -> Result<Vec<Round>, Failure> {
        let (mut rounds, started) = (Vec::new(), self.spent());
        while rounds.len() < count {
            let (span, bytes) = (self.subject.span(), self.subject.operand_bytes);
            let mut more = self.meter.rounds(span, bytes, count - rounds.len(), !self.is_long)?;
            more.retain(|round| !round.is_off_scale || !round.has_window || self.spent() - started > LONGEST_THROTTLE);
            rounds.extend(more);
        }
        Ok(rounds)
    }

    fn batch(&mut self, count: usize) -> Result<Vec<Round>, Failure> {
        let count = count.min(if self.is_long { 1 } else { LARGEST_BATCH });
        let Some(hooks) = self.meter.hooks else { return self.calibrated_rounds(count) };
        let mut rounds = Vec::new();
        for _ in 0..count {
            hooks.before_sample()?;
            rounds.extend(self.calibrated_rounds(1)?);
            hooks.after_sample()?;
        }
        Ok(rounds)
    }

    /// The first rounds, taken again with another number of trips if the guess was far off.
    fn first_rounds(&mut self) -> Result<Vec<Round>, Failure> {
        let (count, sample) = (self.wanted() + self.wanted() / 8, self.tuning.sample);
        for _ in 0..3 {
            let rounds = self.batch(count)?;
            let lengths = Sorted::new(rounds.iter().map(|round| round.readings[1] - round.readings[0]));
            let length = lengths.map_or(sample, |lengths| lengths.median()).max(sample / 32.0);
            let is_sized = length >= 0.6 * sample && (length <= 4.0 * sample || self.subject.trips == 1);
            // Two loops can take the same time, however many trips they make.
            if is_sized || self.subject.contrast != Contrast::Trips {
                return Ok(rounds);
            }
            self.subject = self.subject.sized(length / self.subject.trips as f64, sample);
        }
        self.batch(count)
    }

    fn estimate(&self, rounds: &[Round]) -> Option<Estimate> {
        let passes = self.subject.span().passes;
        let per_pass = |short: f64, long: f64| ((long - short) / passes).clamp(0.0, f64::INFINITY);
        let runs = rounds.iter().map(|round| round.readings.map(|reading| reading / round.cycle));
        let samples = Sorted::new(runs.clone().map(|[short, long]| per_pass(short, long)))?;
        // The least difference would be that of the most disturbed short run.
        let least = |end: usize| runs.clone().map(|run| run[end]).fold(f64::INFINITY, f64::min);
        let cycles = match self.demand.aggregate {
            Aggregate::Min => per_pass(least(0), least(1)),
            other => samples.aggregate(other),
        };
        let long_passes = self.subject.span().long.trips as f64 * self.subject.passes as f64;
        let paces = rounds.iter().map(|round| (round.readings[1] - round.fixed) / round.cycle / long_passes);
        let pace = self.starts_at_pace.then_some(paces).and_then(Sorted::new).map(|paces| paces.median());
        let skewed = pace.filter(|&pace| Tolerance::NOTABLE.separates(cycles, pace));
        Some(Estimate { samples, cycles: skewed.unwrap_or(cycles), is_skewed: skewed.is_some() })
    }

    /// A minimum far from the rest may be one run in a faster mode than any other.
    fn disagree(&self, estimate: &Estimate, noises: f64) -> bool {
        let (within, median) = (noises * self.tuning.noise, estimate.samples.median());
        let strays = self.demand.aggregate == Aggregate::Min && (estimate.cycles - median).abs() > within * median;
        estimate.samples.spread() > within || strays || estimate.is_skewed
    }

    /// Samples until the estimate settles or a budget ends. One trip takes about `per_trip` units.
    pub fn sample(&mut self, per_trip: f64) -> Result<Timing, Failure> {
        self.is_long = per_trip > LONG_TRIP * self.meter.calibration.tuning().sample;
        self.subject = self.subject.sized(per_trip, self.tuning.sample);
        let (wanted, mut rounds) = (self.wanted(), self.first_rounds()?);
        let mut may_grow = !self.is_long && self.demand.min_time.is_zero();
        let stop = loop {
            let quiet = self.quiet(&rounds);
            let has_run_long_enough = self.spent() >= self.demand.min_time;
            if let Some(estimate) = self.estimate(&quiet).filter(|_| quiet.len() >= wanted && has_run_long_enough) {
                // The median of more samples is surer, so more spread can be allowed.
                let is_settled = !self.disagree(&estimate, (quiet.len() as f64 / wanted as f64).sqrt().min(3.0));
                if !is_settled && self.disagree(&estimate, 2.0) && std::mem::take(&mut may_grow) {
                    // Some loops, such as a store and its reload, vary from pass to pass, and some
                    // counters jitter. More samples would show the same spread, but longer ones average it out.
                    self.subject.trips *= GROWTH;
                    rounds = self.batch(wanted + 1)?;
                    continue;
                } else if self.demand.repeat.is_some() {
                    break Stop::RepeatCount;
                } else if is_settled {
                    break Stop::Settled;
                }
            }
            if self.spent() >= self.demand.time_budget.max(self.demand.min_time) {
                break Stop::TimeBudget;
            } else if has_run_long_enough && rounds.len() >= wanted && quiet.len() * self.tuning.effort < rounds.len() {
                break Stop::Busy;
            } else if has_run_long_enough && rounds.len() >= wanted * self.tuning.effort {
                break if quiet.len() >= wanted { Stop::SampleBudget } else { Stop::Busy };
            }
            rounds.extend(self.batch(match wanted.saturating_sub(quiet.len()) {
                _ if !has_run_long_enough => LARGEST_BATCH,
                0 => wanted,
                missing => 2 * missing + 1,
            })?);
        };
        self.conclude(rounds, stop)
    }

    fn conclude(&mut self, mut rounds: Vec<Round>, stop: Stop) -> Result<Timing, Failure> {
        let (wanted, quiet) = (self.wanted(), self.quiet(&rounds));
        // Out of time, a few samples may be all there are, through no fault of the core.
        let enough = if stop == Stop::TimeBudget { wanted.min(rounds.len().div_ceil(2)) } else { wanted };
        let is_quiet = quiet.len() >= enough && self.epoch == self.meter.calibration.detector.epoch();
        if is_quiet {
            rounds = quiet;
        } else {
            // The best estimate comes from the rounds that were least disturbed.
            let flaws = |round: &Round| (!round.is_steady, !round.has_window);
            rounds.retain(|round| round.readings.iter().all(|reading| reading.is_finite()));
            rounds.sort_by(|a, b| flaws(a).cmp(&flaws(b)).then(a.canary.total_cmp(&b.canary)));
            rounds.truncate(self.demand.repeat.unwrap_or(quiet.len().max(wanted.div_ceil(2))));
        }
        let counted = self.demand.repeat.filter(|_| self.demand.min_time.is_zero()).unwrap_or(usize::MAX);
        let of_first =
            |count: usize| self.estimate(&rounds[..count.min(rounds.len())]).ok_or_else(Failure::counter_taken);
        let (Estimate { samples, cycles, .. }, judged) = (of_first(counted)?, of_first(counted.max(FEWEST_TO_AGREE))?);
        let agree = judged.samples.count() >= FEWEST_TO_AGREE && !self.disagree(&judged, 3.0);
        let is_min = self.demand.aggregate == Aggregate::Min;
        Ok(Timing {
            cycles,
            min: if is_min { cycles } else { samples.aggregate(Aggregate::Min) },
            median: samples.median(),
            max: samples.aggregate(Aggregate::Max),
            samples: samples.count(),
            stop,
            quality: match (is_quiet, agree) {
                (false, _) => Quality::Busy,
                (true, false) => Quality::Unstable,
                (true, true) => Quality::Quiet,
            },
            epoch: self.epoch,
            throttle: Throttle::None,
            float_flags: self.meter.float_flags,
        })
    }
}
