//! Chooses a clock, and calibrates it once for the whole run.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use super::failure::Failure;
use super::gate::{Gate, known_width};
use super::sampler::{Core, Demand, Ruler, Sampler, Span, Tuning, trip_time};
use super::stats::Sorted;
use super::worker::{Gauge, Order, Run, Worker};
use super::{Hooks, yardsticks};
use crate::jit::{self, Bay, FloatFlags, Frame};
use crate::record::{Aggregate, Clock};
use crate::sys::counter::{self, CounterError, Event};
use crate::sys::cpuid::Identity;
use crate::sys::topology::{Cores, CpuId, PmuType};
use crate::x86::Features;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// None takes the best that opens.
    pub clock: Option<Clock>,
    pub repeat: Option<usize>,
    pub aggregate: Option<Aggregate>,
    pub min_time: Duration,
    pub timeout: Duration,
    /// The fewest instructions that a sample runs.
    pub min_instructions: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            clock: None,
            repeat: None,
            aggregate: None,
            min_time: Duration::ZERO,
            timeout: Duration::from_secs(5),
            min_instructions: 0,
        }
    }
}

impl Clock {
    fn gauge(self) -> Gauge {
        match self {
            Self::Perf => Gauge::Clock(Event::CYCLES),
            Self::Tsc => Gauge::Stamps,
            Self::TaskClock => Gauge::Clock(Event::TASK_CLOCK),
        }
    }

    fn tuning(self) -> Tuning {
        let sharp = Tuning { sample: 4000.0, noise: 0.01, samples: 9, effort: 5 };
        match self {
            // A cycle counter has no step to dwarf, only a mispredicted branch at the end of a run.
            Self::Perf => Tuning { sample: 2500.0, ..sharp },
            Self::Tsc => sharp,
            // Nanoseconds, read through a system call whose own time varies by hundreds of them.
            Self::TaskClock => Tuning { sample: 20_000.0, noise: 0.015, ..sharp },
        }
    }

    fn demand(self, settings: Settings) -> Demand {
        let (repeat, aggregate) =
            if self == Self::Perf { (Some(30), Aggregate::Min) } else { (None, Aggregate::Median) };
        Demand {
            repeat: settings.repeat.or(repeat),
            aggregate: settings.aggregate.unwrap_or(aggregate),
            min_time: settings.min_time,
            time_budget: settings.timeout / 2,
        }
    }
}

fn unsized_span(bay: Bay) -> Span {
    Span { bay, copies: jit::most_copies(&yardsticks::program(bay)), trips: 1 }
}

/// A worker with the clock that its loops are timed by.
pub struct Station {
    pub worker: Worker,
    gauge: Gauge,
    since: Instant,
    pub float_flags: FloatFlags,
}

impl Core for Station {
    fn time(&mut self, runs: Vec<Run>) -> Result<Vec<u64>, Failure> {
        let expected = runs.len();
        let answer = self.worker.ask(Order::Time(self.gauge, runs))?;
        self.float_flags = self.float_flags.with(answer.float_flags);
        (answer.counts.len() == expected)
            .then_some(answer.counts)
            .ok_or_else(|| anyhow!("the worker's answer is garbled").into())
    }

    fn spent(&self) -> Duration {
        self.since.elapsed()
    }
}

impl Station {
    pub fn begin_subject(&mut self) {
        (self.since, self.float_flags) = (Instant::now(), FloatFlags::default());
    }
}

/// A calibrated clock. All the threads of a run share one.
#[derive(Debug)]
pub struct Calibration {
    pub clock: Clock,
    /// Why the cycle counter is not the clock, if it was tried.
    pub no_perf: Option<String>,
    /// Why no figure from this clock means anything.
    pub distrust: Option<String>,
    pub features: Features,
    pub gate: Gate,
    pub(super) ruler: Ruler,
    canary: Span,
    pub(super) settings: Settings,
    pmu: Option<PmuType>,
    /// The kind of core is hidden from us, and can change.
    may_change_core: bool,
}

impl Calibration {
    pub fn new(settings: Settings, cpu: &Identity, features: Features, cores: &Cores) -> Result<Self> {
        let open = |clock| Self::calibrated(clock, settings, cpu, features, cores);
        match settings.clock {
            Some(Clock::Perf) => open(Clock::Perf)
                .map_err(|error| anyhow!("cannot use the cycle counter: {error:#}. `--clock tsc` needs no counter")),
            Some(Clock::TaskClock) => open(Clock::TaskClock)
                .map_err(|error| anyhow!("cannot use task-clock: {error:#}. `--clock tsc` needs no perf event")),
            Some(Clock::Tsc) if !counter::tsc_is_readable() => {
                bail!("RDTSC is disabled in this process; use `--clock task-clock`")
            }
            Some(Clock::Tsc) => open(Clock::Tsc),
            None => open(Clock::Perf).or_else(|error| {
                let calibration = open(if counter::tsc_is_readable() { Clock::Tsc } else { Clock::TaskClock })?;
                Ok(Self { no_perf: Some(format!("{error:#}")), ..calibration })
            }),
        }
    }

    fn calibrated(clock: Clock, settings: Settings, cpu: &Identity, features: Features, cores: &Cores) -> Result<Self> {
        let (core_type, pmu) = cores.hybrid.unzip();
        // Held through the calibration, so that the kernel sets up its counting only once.
        let _counter = match clock.gauge() {
            Gauge::Clock(event) => Some(counter::open(event, pmu)?),
            _ => None,
        };

        let mut calibration = Self {
            clock,
            no_perf: None,
            distrust: None,
            features,
            gate: Gate::new(known_width(cpu, features, core_type)),
            ruler: Ruler { span: unsized_span(Bay::Ruler), cycles: 1.0 },
            canary: unsized_span(Bay::Canary),
            // The user's limit is for the user's code.
            settings: Settings { timeout: Duration::from_secs(30), ..settings },
            pmu,
            may_change_core: cores.hybrid.is_none() && yardsticks::may_be_hybrid(cpu),
        };
        let mut station = calibration.station(*cores.cpus.first().context("no CPU is available")?)?;
        calibration.distrust =
            Some("the CPU is emulated by QEMU".into()).filter(|_| cpu.hypervisor.as_deref() == Some("TCGTCGTCGTCG"));
        // A burst of noise can spoil one calibration. An emulator spoils them all.
        let attempts = 0..if calibration.distrust.is_some() { 0 } else { 30 };
        for attempt in attempts {
            std::thread::sleep(Duration::from_millis(attempt));
            calibration.distrust = calibration.calibrate(&mut station).map_err(Failure::fatal)?;
            if calibration.distrust.is_none() {
                break;
            }
        }
        match (clock, &calibration.distrust) {
            (Clock::Perf, Some(why)) => {
                Err(CounterError::Other(format!("the counter does not count cycles: {why}")).into())
            }
            _ => Ok(Self { settings, ..calibration }),
        }
    }

    /// Sizes the ruler and the canary, and finds the ruler's length. Says why, if they make no sense.
    fn calibrate(&mut self, station: &mut Station) -> Result<Option<String>, Failure> {
        let tuning = self.tuning();
        let mut spans = [unsized_span(Bay::Unit), self.ruler.span, self.canary];
        for span in &mut spans {
            *span = Span::sized(span.bay, span.copies, trip_time(station, span.bay, tuning)?, tuning);
        }
        let mut passes = [Vec::new(), Vec::new(), Vec::new()];
        for rounds in [3, 15] {
            let readings = station.time((0..rounds).flat_map(|_| spans).flat_map(Span::runs).collect())?;
            for (number, span) in spans.iter_mut().enumerate() {
                passes[number] = readings.chunks(2).skip(number).step_by(3).map(|pair| span.per_pass(pair)).collect();
                let pass = Sorted::new(passes[number].iter().copied()).map_or(0.0, |sorted| sorted.median());
                *span =
                    Span::sized(span.bay, span.copies, (pass * span.copies as f64).max(tuning.sample / 4096.0), tuning);
            }
        }
        let in_adds = |number: usize| {
            Sorted::new(passes[number].iter().zip(&passes[0]).map(|(pass, add)| pass / add)).expect("there were rounds")
        };
        let (ratio, nop) = (in_adds(1), in_adds(2).median());
        // A multiply takes a whole number of cycles, and sharing the core can only make it look
        // shorter, since that slows the adds more.
        let cycles = (ratio.median() - 0.1).ceil();
        (self.ruler, self.canary) = (Ruler { span: spans[1], cycles }, spans[2]);
        let add = Sorted::new(passes[0].iter().copied()).map_or(0.0, |sorted| sorted.median());
        Ok(if !(3.0..=16.0).contains(&cycles) || cycles - ratio.median() > 0.45 || ratio.spread() > 0.2 {
            Some(format!("a multiply takes as long as {:.2} adds, as on no real core", ratio.median()))
        } else if !(0.04..=2.0).contains(&nop) {
            Some(format!("a NOP takes as long as {nop:.2} adds, as on no real core"))
        } else if self.clock == Clock::Perf && !(0.97..=1.3).contains(&add) {
            Some(format!("an add reads {add:.2}"))
        } else {
            None
        })
    }

    pub(super) fn tuning(&self) -> Tuning {
        self.clock.tuning()
    }

    pub fn aggregate(&self) -> Aggregate {
        self.clock.demand(self.settings).aggregate
    }

    pub(super) fn frame(&self, bay: Bay, copies: usize) -> Frame<'static> {
        Frame { bay, features: self.features, stamps: self.clock == Clock::Tsc, copies, dumps: &[] }
    }

    fn load(&self, worker: &mut Worker, bay: Bay) -> Result<()> {
        let frame = self.frame(bay, unsized_span(bay).copies);
        worker.queue(Order::Load(bay, jit::compile(&yardsticks::program(bay), frame)?));
        Ok(())
    }

    /// A new worker, with the yardsticks loaded.
    pub(super) fn station(&self, cpu: CpuId) -> Result<Station> {
        let mut worker = Worker::spawn(cpu, self.pmu, self.settings.timeout)?;
        let wide = [32, 64].into_iter().filter_map(|bytes| yardsticks::wide_ruler(bytes, self.features));
        [Bay::Ruler, Bay::Canary, Bay::Unit].into_iter().chain(wide).try_for_each(|bay| self.load(&mut worker, bay))?;
        Ok(Station { worker, gauge: self.clock.gauge(), since: Instant::now(), float_flags: FloatFlags::default() })
    }

    /// For a subject whose widest operand has this many bytes.
    pub(super) fn sampler<'a>(&'a self, hooks: Option<&'a dyn Hooks>, operand_bytes: usize) -> Sampler<'a> {
        // What the checks look for is no subtle effect, so half a sample shows it.
        let check = |(bay, cycles): (Bay, f64)| {
            let (ruler, span) = (self.ruler.span, unsized_span(bay));
            let passes = (ruler.trips * ruler.copies as u64) as f64 * self.ruler.cycles / cycles / 2.0;
            Ruler { span: Span { trips: (passes / span.copies as f64).ceil() as u64, ..span }, cycles }
        };
        let wide = yardsticks::wide_ruler(operand_bytes, self.features).map(|bay| (bay, self.ruler.cycles));
        Sampler {
            tuning: self.tuning(),
            demand: self.clock.demand(self.settings),
            ruler: (self.clock != Clock::Perf).then_some(self.ruler),
            checks: wide.into_iter().chain(self.may_change_core.then_some((Bay::Unit, 1.0))).map(check).collect(),
            canary: self.canary,
            gate: &self.gate,
            hooks,
        }
    }
}
