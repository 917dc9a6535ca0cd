//! One lane's way to the machine: a core with the yardsticks loaded, on which rounds are run.

use std::time::Duration;

use anyhow::Result;

use super::Hooks;
use super::calibration::Calibration;
use super::failure::Failure;
use super::machine::{Core, Gauge, Readings, Run};
use super::round::{Judges, Round, Schedule, Span};
use super::stats::Sorted;
use super::survey::{Scale, Survey};
use super::window::Window;
use super::yardsticks::{Yardstick, wide_ruler};
use crate::jit::{Bay, FloatFlags, Frame, Pace};
use crate::record::Clock;
use crate::sys::step::Step;
use crate::sys::topology::CpuId;
use crate::x86::Program;

/// A batch teaches the gate only if this many of its rounds had their whole window.
const ROUNDS_TO_LEARN_FROM: usize = 4;

/// Generated code shares one core, which is replaced when it dies. A user's code gets a meter of its own.
pub struct Meter<'a> {
    pub calibration: &'a Calibration,
    pub(super) hooks: Option<&'a dyn Hooks>,
    cpu: CpuId,
    guest: Option<&'a Program>,
    core: Option<Box<dyn Core>>,
    /// The window and the checks that the core holds.
    window: Option<Window>,
    checks: Vec<Yardstick>,
    /// The clock's units in a cycle, as last seen. The yardsticks are sized by it.
    cycle: f64,
    /// Raised since they were last taken.
    pub(super) float_flags: FloatFlags,
}

impl<'a> Meter<'a> {
    pub fn new(calibration: &'a Calibration, cpu: CpuId, hooks: Option<&'a dyn Hooks>) -> Self {
        let (cycle, float_flags) = (calibration.scale.cycle, FloatFlags::default());
        Self { calibration, hooks, cpu, guest: None, core: None, window: None, checks: Vec::new(), cycle, float_flags }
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
        self.core.iter_mut().try_for_each(|core| core.move_to(cpu))
    }

    /// The next loop gets a new worker, and so other physical pages.
    pub fn renew(&mut self) {
        self.core = None;
    }

    pub(super) fn age(&self) -> Duration {
        self.core.as_ref().map_or(Duration::ZERO, |core| core.age())
    }

    /// Does something on the core, which is made if there is none and dropped if that fails.
    fn on_core<T>(&mut self, work: impl FnOnce(&mut Survey) -> Result<T, Failure>) -> Result<T, Failure> {
        let is_new = self.core.is_none();
        let mut core = self.core.take().map_or_else(|| self.calibration.core(self.cpu, self.guest), Ok)?;
        let mut survey =
            Survey { core: &mut *core, clock: self.calibration.clock, features: self.calibration.features };
        if is_new {
            (self.window, self.checks) = (None, Vec::new());
            [Yardstick::Ruler, Yardstick::Canary]
                .into_iter()
                .try_for_each(|yardstick| survey.load_yardstick(yardstick))?;
        }
        let done = work(&mut survey)?;
        self.core = Some(core);
        Ok(done)
    }

    /// How a loop is framed for this run's clock.
    pub(super) fn frame(&self, bay: Bay, copies: usize) -> Frame<'static> {
        let (features, stamps) = (self.calibration.features, self.calibration.clock.gauge().stamps());
        Frame { bay, features, stamps, copies, pace: Pace::Steady, dumps: &[] }
    }

    pub(super) fn install(&mut self, program: &Program, frame: Frame) -> Result<(), Failure> {
        self.on_core(|survey| survey.core.load(program, frame))
    }

    pub(super) fn read(&mut self, address: u64, length: usize) -> Result<Vec<u8>, Failure> {
        self.on_core(|survey| survey.core.read(address, length))
    }

    pub(super) fn watch(&mut self, steps: usize) -> Result<Vec<Step>, Failure> {
        let gauge = self.calibration.clock.gauge();
        self.on_core(|survey| survey.core.watch(gauge, steps))
    }

    pub(super) fn run_in(&mut self, gauge: Gauge, runs: Vec<Run>) -> Result<Readings, Failure> {
        let readings = self.on_core(|survey| survey.core.time(gauge, runs))?;
        self.float_flags = self.float_flags.with(readings.float_flags);
        Ok(readings)
    }

    /// In the clock's units. What the counter missed is NaN.
    pub(super) fn run<const N: usize>(&mut self, runs: [Run; N]) -> Result<[f64; N], Failure> {
        let counts = self.run_in(self.calibration.clock.gauge(), runs.into())?.counts;
        Ok(std::array::from_fn(|number| counts[number].map_or(f64::NAN, |count| count as f64)))
    }

    /// For a subject whose widest operand has this many bytes.
    fn judges(&mut self, operand_bytes: usize) -> Result<Judges, Failure> {
        let calibration = self.calibration;
        let Scale { tuning, ruler_cycles, .. } = calibration.scale;
        let wide = wide_ruler(operand_bytes, calibration.features).map(|yardstick| (yardstick, ruler_cycles));
        let checks =
            Vec::from_iter(wide.into_iter().chain(calibration.may_change_core.then_some((Yardstick::Unit, 1.0))));
        self.on_core(|_| Ok(()))?;
        for &(check, _) in &checks {
            if !self.checks.contains(&check) {
                self.on_core(|survey| survey.load_yardstick(check))?;
                self.checks.push(check);
            }
        }
        let window = calibration.gate.window();
        if let Some(window) = window.filter(|_| window != self.window) {
            self.install(&window.program(), self.frame(Bay::Window, 1))?;
            self.install(&window.wider().program(), self.frame(Bay::WiderWindow, 1))?;
        }
        self.window = window;
        let (counts_cycles, agreement) = (calibration.clock == Clock::Perf, 1.5 * tuning.noise);
        Ok(Judges { sample_cycles: tuning.sample / self.cycle, ruler_cycles, counts_cycles, agreement, window, checks })
    }

    /// Runs `count` rounds in one go, and lets the gate learn from them.
    pub(super) fn rounds(
        &mut self,
        span: Span,
        operand_bytes: usize,
        count: usize,
        lead_in: bool,
    ) -> Result<Vec<Round>, Failure> {
        let (judges, gate) = (self.judges(operand_bytes)?, &self.calibration.gate);
        let schedule = Schedule::new(&judges, span, count, lead_in);
        let batch = schedule.read(&self.run_in(self.calibration.clock.gauge(), schedule.runs())?);
        let steady = || batch.rounds.iter().filter(|round| round.is_steady);
        self.cycle = Sorted::new(steady().map(|round| round.cycle)).map_or(self.cycle, |cycles| cycles.median());
        let canaries = Sorted::new(steady().filter(|round| round.has_window).map(|round| round.canary));
        if let Some(canaries) = canaries.filter(|seen| seen.count() >= ROUNDS_TO_LEARN_FROM) {
            gate.observe(canaries.median());
        }
        if let Some(window) = judges.window.filter(|_| batch.saw_wider_window) {
            let scale = Scale { cycle: self.cycle, ..self.calibration.scale };
            self.on_core(|survey| survey.climb(window, scale))?.into_iter().for_each(|wider| gate.widen(wider));
            self.window = None;
        }
        Ok(batch.rounds)
    }

    /// The share of a few rounds in which the core is quiet, right now.
    pub fn quiet_share(&mut self, count: usize) -> Result<f64> {
        let [short, long] = [1, 8].map(|trips| Run { bay: Bay::Ruler, trips });
        let rounds = self.rounds(Span { short, long, passes: 1.0 }, 0, count, false).map_err(Failure::fatal)?;
        let limit = self.calibration.gate.limit();
        Ok(rounds.iter().filter(|round| round.is_quiet(limit)).count() as f64 / count as f64)
    }
}
