//! One batch of rounds: the order of its runs, and what each round's reference loops say.
//!
//! Ticks are not cycles, and their ratio drifts within milliseconds. So each sample of the subject
//! stands between two checkpoints:
//!
//! ```text
//! checkpoint:  window  canary  ruler for one trip  ruler for many  checks
//! batch:       checkpoint  subject short, subject long  checkpoint  subject short, long  checkpoint ...
//! ```
//!
//! The subject's figure is the long run less the short, which cancels all fixed cost. The reference loops
//! run only once each, as the ruler's single trips give their fixed cost for the whole batch.

use super::limits::round::{CANARY_LENGTH, CHECK_LENGTH, CHECK_TOLERANCE, NOPS_A_CYCLE, WINDOW_LENGTH};
use super::machine::{Readings, Run};
use super::references::ReferenceLoop;
use super::stats::Sorted;
use super::window::Window;
use crate::jit::CodeSlot;

/// Two runs, and the passes that the long one has more than the short.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub short: Run,
    pub long: Run,
    pub passes: f64,
}

/// A run's place in a schedule.
#[derive(Clone, Copy)]
struct RunIndex(usize);

struct Checkpoint {
    window: Option<RunIndex>,
    canary: RunIndex,
    ruler: [RunIndex; 2],
    checks: Vec<RunIndex>,
}

/// What a batch is judged by.
#[derive(Clone, Debug)]
pub struct RoundCriteria {
    /// The cycles of a sample, at the present frequency.
    pub sample_cycles: f64,
    /// The cycles of one multiply.
    pub ruler_cycles: f64,
    /// Whether the clock's unit is the cycle.
    pub counts_cycles: bool,
    /// How closely two rulers must agree.
    pub agreement: f64,
    pub window: Option<Window>,
    /// Loops, with their cycles for one pass, that differ from the ruler while the core is not as
    /// calibrated: its wide vectors are throttled, or it is a core of another kind.
    pub checks: Vec<(ReferenceLoop, f64)>,
    /// Each checkpoint is run twice, since cold canaries would pass for a shared core.
    pub evicts_references: bool,
}

pub struct Schedule<'a> {
    criteria: &'a RoundCriteria,
    runs: Vec<Run>,
    checkpoints: Vec<Checkpoint>,
    /// One fewer than the checkpoints.
    samples: Vec<[RunIndex; 2]>,
    wider_window: Option<RunIndex>,
}

#[derive(Clone, Copy, Debug)]
pub struct Round {
    /// The subject's short and long run, in the clock's units.
    pub readings: [f64; 2],
    /// What the frame and the clock add to any run.
    pub fixed: f64,
    /// The clock's units in one cycle.
    pub cycle: f64,
    /// The worse of the two, in cycles for each NOP.
    pub canary: f64,
    /// Both windows say that the whole reorder buffer was ours.
    pub has_window: bool,
    /// Nothing says that an interrupt or a change of frequency fell in it.
    pub is_steady: bool,
    /// A check disagrees with the ruler.
    pub is_off_scale: bool,
}

impl Round {
    pub fn is_quiet(&self, limit: f64) -> bool {
        self.is_steady && self.has_window && self.canary <= limit
    }
}

pub struct Batch {
    pub rounds: Vec<Round>,
    /// The core spanned a gap that the SMT detector takes to be too wide for it.
    pub saw_wider_window: bool,
}

/// A checkpoint's readings. What the counter missed is NaN, which fails every test.
struct Observed {
    cycle: f64,
    canary: f64,
    has_window: bool,
    is_off_scale: bool,
}

impl RoundCriteria {
    fn window_run(&self, slot: CodeSlot, window: Window) -> Run {
        Run { slot, trips: ((WINDOW_LENGTH * self.sample_cycles / window.trip_cycles()) as u64).max(Window::TRIPS) }
    }
}

impl<'a> Schedule<'a> {
    /// `count` rounds. With `lead_in` the subject first runs untimed, since its first run finds the
    /// micro-op cache cold; if that were the short run, the difference would come out too small.
    pub fn new(criteria: &'a RoundCriteria, span: Span, count: usize, lead_in: bool) -> Self {
        let mut schedule =
            Self { criteria, runs: Vec::new(), checkpoints: Vec::new(), samples: Vec::new(), wider_window: None };
        schedule.add_checkpoint();
        let warm_up = schedule.runs.iter().map(|run| Run { trips: run.trips.min(2), ..*run }).collect();
        schedule = Self { runs: warm_up, checkpoints: Vec::new(), ..schedule };
        schedule.add_checkpoint();
        for _ in 0..count {
            let is_twin = span.long.slot != span.short.slot;
            let sample = [(span.short, lead_in), (span.long, lead_in && is_twin)].map(|(run, is_cold)| {
                schedule.runs.extend(is_cold.then_some(Run { trips: 1, ..run }));
                schedule.add(run)
            });
            schedule.samples.push(sample);
            if criteria.evicts_references {
                schedule.add_checkpoint();
                schedule.checkpoints.pop();
            }
            schedule.add_checkpoint();
        }
        let wider = criteria.window.map(|window| criteria.window_run(CodeSlot::WiderWindow, window.wider()));
        schedule.wider_window = wider.map(|run| schedule.add(run));
        schedule
    }

    fn add(&mut self, run: Run) -> RunIndex {
        self.runs.push(run);
        RunIndex(self.runs.len() - 1)
    }

    fn add_checkpoint(&mut self) {
        let criteria = self.criteria;
        let sample = criteria.sample_cycles;
        let checkpoint = Checkpoint {
            window: criteria.window.map(|window| self.add(criteria.window_run(CodeSlot::Window, window))),
            canary: self.add(ReferenceLoop::Canary.run(CANARY_LENGTH * sample * NOPS_A_CYCLE)),
            ruler: [1.0, sample / criteria.ruler_cycles].map(|passes| self.add(ReferenceLoop::Ruler.run(passes))),
            checks: Vec::from_iter(
                criteria.checks.iter().map(|(check, cycles)| self.add(check.run(CHECK_LENGTH * sample / cycles))),
            ),
        };
        self.checkpoints.push(checkpoint);
    }

    pub fn runs(&self) -> Vec<Run> {
        self.runs.clone()
    }

    pub fn read(&self, readings: &Readings) -> Batch {
        let criteria = self.criteria;
        let count = |index: RunIndex| readings.counts[index.0].map_or(f64::NAN, |count| count as f64);
        let passes = |reference: ReferenceLoop, index: RunIndex| reference.passes(self.runs[index.0]);
        let typical = |values: Vec<f64>| Sorted::new(values).map_or(f64::NAN, |sorted| sorted.middle_mean());
        let one_trip = typical(self.checkpoints.iter().map(|point| count(point.ruler[0])).collect());
        let trip_cycles = ReferenceLoop::Ruler.copies() as f64 * criteria.ruler_cycles;
        let cycle_at = |point: &Checkpoint| {
            let long = point.ruler[1];
            (count(long) - one_trip) / (passes(ReferenceLoop::Ruler, long) * criteria.ruler_cycles - trip_cycles)
        };
        let typical_cycle = typical(self.checkpoints.iter().map(cycle_at).collect());
        let fixed = one_trip - trip_cycles * typical_cycle;
        let net = |index| count(index) - fixed;
        let overlaps = |window: Window, index: RunIndex, cycle: f64| {
            window.overlaps(net(index) / cycle / self.runs[index.0].trips as f64)
        };
        let observe = |point: &Checkpoint| {
            let cycle = cycle_at(point);
            let is_off = |(&(check, cycles), &index): (&(ReferenceLoop, f64), &RunIndex)| {
                (net(index) / cycle / (passes(check, index) * cycles) - 1.0).abs() > CHECK_TOLERANCE
            };
            Observed {
                cycle,
                canary: net(point.canary) / cycle / passes(ReferenceLoop::Canary, point.canary),
                has_window: criteria.window.zip(point.window).is_none_or(|(window, run)| overlaps(window, run, cycle)),
                is_off_scale: criteria.checks.iter().zip(&point.checks).any(is_off),
            }
        };
        let observed: Vec<Observed> = self.checkpoints.iter().map(observe).collect();
        let rounds =
            observed.windows(2).zip(&self.samples).map(|(ends, sample)| self.round(ends, sample.map(count), fixed));
        let wider = criteria.window.zip(self.wider_window);
        Batch {
            rounds: rounds.collect(),
            saw_wider_window: wider.is_some_and(|(window, run)| overlaps(window.wider(), run, typical_cycle)),
        }
    }

    fn round(&self, ends: &[Observed], readings: [f64; 2], fixed: f64) -> Round {
        let (before, after, criteria) = (&ends[0], &ends[1], self.criteria);
        let agree = |a: f64, b: f64| a > 0.0 && b > 0.0 && (a / b - 1.0).abs() < criteria.agreement;
        let (measured, is_off_scale) = ((before.cycle + after.cycle) / 2.0, before.is_off_scale || after.is_off_scale);
        let cycle = if criteria.counts_cycles { 1.0 } else { measured.abs().max(f64::MIN_POSITIVE) };
        let is_whole = readings[1] > readings[0] && before.canary > 0.0 && after.canary > 0.0;
        Round {
            readings,
            fixed,
            cycle,
            canary: before.canary.max(after.canary),
            has_window: before.has_window && after.has_window,
            is_steady: agree(before.cycle, after.cycle) && agree(measured, cycle) && is_whole && !is_off_scale,
            is_off_scale,
        }
    }
}
