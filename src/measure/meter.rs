//! One lane's way to the machine: a core with the reference loops loaded, on which rounds are run.

use std::time::Duration;

use anyhow::Result;

use super::Hooks;
use super::calibration::Calibration;
use super::failure::Failure;
use super::machine::{Readings, Run, TimeSource, Worker};
use super::references::{ReferenceLoop, wide_ruler};
use super::round::{Round, RoundCriteria, Schedule, Span};
use super::stats::Sorted;
use super::survey::{Calibrator, Scale};
use super::window::Window;
use crate::jit::{CodeSlot, FloatFlags, Frame, Pace};
use crate::record::Clock;
use crate::sys::step::Step;
use crate::sys::topology::CpuId;
use crate::x86::Program;

/// A batch teaches the SMT detector only if this many of its rounds had their whole window.
const ROUNDS_TO_LEARN_FROM: usize = 4;

/// Generated code shares one core, which is replaced when it dies. A user's code gets a meter of its own.
pub struct Meter<'a> {
    pub calibration: &'a Calibration,
    pub(super) hooks: Option<&'a dyn Hooks>,
    cpu: CpuId,
    guest: Option<&'a Program>,
    worker: Option<Box<dyn Worker>>,
    /// The window and the checks that the core holds.
    window: Option<Window>,
    checks: Vec<ReferenceLoop>,
    /// The clock's units in a cycle, as last seen. The reference loops are sized by it.
    cycle: f64,
    /// Whether most rounds of the last batch were.
    pub was_quiet: bool,
    /// Raised since they were last taken.
    pub(super) float_flags: FloatFlags,
    /// The subject drives the reference loops out of a cache or a predictor.
    pub(super) evicts_references: bool,
}

impl<'a> Meter<'a> {
    pub fn new(calibration: &'a Calibration, cpu: CpuId, hooks: Option<&'a dyn Hooks>) -> Self {
        let (cycle, float_flags) = (calibration.scale.cycle, FloatFlags::default());
        Self {
            calibration,
            hooks,
            cpu,
            guest: None,
            worker: None,
            window: None,
            checks: Vec::new(),
            cycle,
            was_quiet: true,
            float_flags,
            evicts_references: false,
        }
    }

    /// A meter on the same CPU whose core is furnished for a user's program.
    pub(super) fn for_guest(&self, program: &'a Program) -> Self {
        Self { guest: Some(program), cycle: self.cycle, ..Self::new(self.calibration, self.cpu, self.hooks) }
    }

    pub fn cpu(&self) -> CpuId {
        self.cpu
    }

    pub fn move_to(&mut self, cpu: CpuId) -> Result<()> {
        self.cpu = cpu;
        self.worker.iter_mut().try_for_each(|worker| worker.move_to(cpu))
    }

    /// The next loop gets a new worker, and so other physical pages.
    pub fn renew(&mut self) {
        self.worker = None;
    }

    pub(super) fn age(&self) -> Duration {
        self.worker.as_ref().map_or(Duration::ZERO, |worker| worker.age())
    }

    /// Does something on the core, which is made if there is none and dropped if that fails.
    fn on_worker<T>(&mut self, work: impl FnOnce(&mut Calibrator) -> Result<T, Failure>) -> Result<T, Failure> {
        let is_new = self.worker.is_none();
        let mut worker = self.worker.take().map_or_else(|| self.calibration.worker(self.cpu, self.guest), Ok)?;
        let mut calibrator =
            Calibrator { worker: &mut *worker, clock: self.calibration.clock, features: self.calibration.features };
        if is_new {
            (self.window, self.checks) = (None, Vec::new());
            [ReferenceLoop::Ruler, ReferenceLoop::Canary]
                .into_iter()
                .try_for_each(|reference| calibrator.load_reference(reference))?;
        }
        let done = work(&mut calibrator)?;
        self.worker = Some(worker);
        Ok(done)
    }

    /// How a loop is framed for this run's clock.
    pub(super) fn frame(&self, slot: CodeSlot, copies: usize) -> Frame<'static> {
        let (features, stamps) = (self.calibration.features, self.calibration.clock.source().stamps());
        Frame { slot, features, stamps, copies, pace: Pace::Steady, dumps: &[] }
    }

    pub(super) fn install(&mut self, program: &Program, frame: Frame) -> Result<(), Failure> {
        self.on_worker(|calibrator| calibrator.worker.load(program, frame))
    }

    pub(super) fn read(&mut self, address: u64, length: usize) -> Result<Vec<u8>, Failure> {
        self.on_worker(|calibrator| calibrator.worker.read(address, length))
    }

    pub(super) fn watch(&mut self, steps: usize) -> Result<Vec<Step>, Failure> {
        let source = self.calibration.clock.source();
        self.on_worker(|calibrator| calibrator.worker.watch(source, steps))
    }

    pub(super) fn run_in(&mut self, source: TimeSource, runs: Vec<Run>) -> Result<Readings, Failure> {
        let readings = self.on_worker(|calibrator| calibrator.worker.time(source, runs))?;
        self.float_flags = self.float_flags.with(readings.float_flags);
        Ok(readings)
    }

    /// In the clock's units. What the counter missed is NaN.
    pub(super) fn run<const N: usize>(&mut self, runs: [Run; N]) -> Result<[f64; N], Failure> {
        let counts = self.run_in(self.calibration.clock.source(), runs.into())?.counts;
        Ok(std::array::from_fn(|number| counts[number].map_or(f64::NAN, |count| count as f64)))
    }

    /// For a subject whose widest operand has this many bytes.
    fn criteria(&mut self, operand_bytes: usize) -> Result<RoundCriteria, Failure> {
        let calibration = self.calibration;
        let Scale { tuning, ruler_cycles, .. } = calibration.scale;
        let wide = wide_ruler(operand_bytes, calibration.features).map(|reference| (reference, ruler_cycles));
        let checks =
            Vec::from_iter(wide.into_iter().chain(calibration.may_change_core.then_some((ReferenceLoop::Unit, 1.0))));
        self.on_worker(|_| Ok(()))?;
        for &(check, _) in &checks {
            if !self.checks.contains(&check) {
                self.on_worker(|calibrator| calibrator.load_reference(check))?;
                self.checks.push(check);
            }
        }
        let window = calibration.detector.window();
        if let Some(window) = window.filter(|_| window != self.window) {
            self.install(&window.program(), self.frame(CodeSlot::Window, 1))?;
            self.install(&window.wider().program(), self.frame(CodeSlot::WiderWindow, 1))?;
        }
        self.window = window;
        let (counts_cycles, agreement) = (calibration.clock == Clock::Perf, 1.5 * tuning.noise);
        Ok(RoundCriteria {
            sample_cycles: tuning.sample / self.cycle,
            ruler_cycles,
            counts_cycles,
            agreement,
            window,
            checks,
            evicts_references: self.evicts_references,
        })
    }

    /// Runs `count` rounds in one go, and lets the SMT detector learn from them.
    pub(super) fn rounds(
        &mut self,
        span: Span,
        operand_bytes: usize,
        count: usize,
        lead_in: bool,
    ) -> Result<Vec<Round>, Failure> {
        let (criteria, detector) = (self.criteria(operand_bytes)?, &self.calibration.detector);
        let schedule = Schedule::new(&criteria, span, count, lead_in);
        let batch = schedule.read(&self.run_in(self.calibration.clock.source(), schedule.runs())?);
        let steady = || batch.rounds.iter().filter(|round| round.is_steady);
        self.cycle = Sorted::new(steady().map(|round| round.cycle)).map_or(self.cycle, |cycles| cycles.median());
        let canaries = Sorted::new(steady().filter(|round| round.has_window).map(|round| round.canary));
        if let Some(canaries) = canaries.filter(|seen| seen.count() >= ROUNDS_TO_LEARN_FROM) {
            detector.observe(canaries.median());
        }
        if let Some(window) = criteria.window.filter(|_| batch.saw_wider_window) {
            let scale = Scale { cycle: self.cycle, ..self.calibration.scale };
            self.on_worker(|calibrator| calibrator.climb(window, scale))?
                .into_iter()
                .for_each(|wider| detector.widen(wider));
            self.window = None;
        }
        let limit = detector.limit();
        self.was_quiet = 2 * batch.rounds.iter().filter(|round| round.is_quiet(limit)).count() > count;
        Ok(batch.rounds)
    }

    /// Whether it is worth timing something now.
    pub fn is_quiet(&mut self) -> Result<bool> {
        Ok(self.quiet_share(6)? >= 0.6)
    }

    /// The share of a few rounds in which the core is quiet, right now.
    pub fn quiet_share(&mut self, count: usize) -> Result<f64> {
        let [short, long] = [1, 8].map(|trips| Run { slot: CodeSlot::Ruler, trips });
        let rounds = self.rounds(Span { short, long, passes: 1.0 }, 0, count, false).map_err(Failure::fatal)?;
        let limit = self.calibration.detector.limit();
        Ok(rounds.iter().filter(|round| round.is_quiet(limit)).count() as f64 / count as f64)
    }
}
