//! A simulated machine for tests: a core with known latencies, ports and width, and the states of a
//! shared host. It stands where the worker does, so the sampler and all above it are the real ones.

mod chip;
mod pipeline;
mod renamed;
mod structure;
mod values;

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use self::chip::Analysed;
pub use self::chip::{Behaviour, Chip, ports};
pub use self::structure::Structure;
use super::failure::Failure;
use super::machine::{Host, Machine, Readings, Run, TimeSource, Worker};
use crate::jit::{CodeSlot, Frame};
use crate::sys::counter::{CounterError, Event};
use crate::sys::cpuid::{Identity, Vendor};
use crate::sys::topology::{self, Cores, CpuId};
use crate::x86::{Features, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sibling {
    Idle,
    /// It takes half the reorder buffer and the store queue.
    Stalled,
    /// And half the front end.
    Running,
}

/// What the machine does during one run.
#[derive(Clone, Copy, Debug)]
pub struct HostState {
    pub sibling: Sibling,
    /// By how much dense code with loads is slowed, once it has run for a while.
    pub power_throttle: f64,
    /// By how much code with wide vectors is.
    pub wide_throttle: f64,
    /// By how much the subject is, for no reason that shows.
    pub slow_mode: f64,
    /// A run of more cycles than this escapes that.
    pub longest_slow_run: f64,
    /// A multiply takes five cycles.
    pub is_small_core: bool,
    pub ticks_per_cycle: f64,
    /// Cycles added to the run.
    pub interrupt: f64,
    pub is_counter_taken: bool,
}

impl HostState {
    pub const CALM: Self = Self {
        sibling: Sibling::Idle,
        power_throttle: 1.0,
        wide_throttle: 1.0,
        slow_mode: 1.0,
        longest_slow_run: f64::INFINITY,
        is_small_core: false,
        ticks_per_cycle: 0.8,
        interrupt: 0.0,
        is_counter_taken: false,
    };
}

/// When and where a run happens. Runs and subjects count from the making of the machine.
#[derive(Clone, Copy, Debug)]
pub struct RunContext {
    pub run: u64,
    /// How many loops have been loaded as the subject.
    pub subject: u64,
    /// The first subject of this worker.
    pub born: u64,
    pub cpu: CpuId,
}

#[derive(Clone, Copy, Debug)]
pub struct CycleCounter {
    /// What it counts for one cycle.
    pub scale: f64,
    /// The standard deviation of each reading, in cycles.
    pub jitter: f64,
}

#[derive(Clone)]
pub struct Simulated {
    pub host: Host,
    pub chip: Chip,
    /// With one, loops run through its pipeline, and the chip has no say.
    structure: Option<Structure>,
    /// The cycles that a trip takes there, by the hash of the loop.
    trips: Arc<Mutex<HashMap<(u64, Sibling), f64>>>,
    pub counter: Option<CycleCounter>,
    /// In ticks.
    pub clock_step: f64,
    state: Arc<dyn Fn(RunContext) -> HostState + Send + Sync>,
    /// Runs and subjects.
    past: Arc<[AtomicU64; 2]>,
}

impl Simulated {
    /// A calm machine of a model that no table knows, with no cycle counter.
    pub fn new(chip: Chip) -> Self {
        let identity = Identity {
            vendor: Vendor::Other,
            name: "Simulated".into(),
            family: 1,
            model: 1,
            hypervisor: None,
            is_hybrid: false,
        };
        // Lanes pin themselves, so the CPU must be a real one.
        let cpus = topology::Cores::detect(None, false).expect("this process has a CPU").cpus[..1].to_vec();
        let host =
            Host { identity, features: Features::avx2(), cores: Cores { cpus, kind: None, pmu: None, usable: 1 } };
        Self {
            host,
            chip,
            structure: None,
            trips: Arc::default(),
            counter: None,
            clock_step: 1.0,
            state: Arc::new(|_| HostState::CALM),
            past: Arc::default(),
        }
    }

    pub fn structured(structure: Structure) -> Self {
        Self { structure: Some(structure), ..Self::new(Chip::plain()) }
    }

    /// The same machine, on which nothing has run.
    pub fn anew(&self) -> Self {
        Self { past: Arc::default(), ..self.clone() }
    }

    fn trip(&self, loaded: &LoadedLoop, state: HostState) -> f64 {
        match loaded {
            LoadedLoop::Bounded(analysed) => analysed.trip(&self.chip, state),
            LoadedLoop::Piped { structure, program, copies, hash } => {
                let mut trips = self.trips.lock().expect("no holder panics");
                *trips
                    .entry((*hash, state.sibling))
                    .or_insert_with(|| pipeline::trip(structure, state.sibling, program, *copies))
            }
        }
    }

    pub fn with_state(self, state: impl Fn(RunContext) -> HostState + Send + Sync + 'static) -> Self {
        Self { state: Arc::new(state), ..self }
    }
}

impl Machine for Simulated {
    fn host(&self) -> &Host {
        &self.host
    }

    fn offers(&self, source: TimeSource) -> Result<()> {
        if source == TimeSource::Event(Event::CYCLES) && self.counter.is_none() {
            Err(CounterError::NoPmu.into())
        } else {
            Ok(())
        }
    }

    fn worker(&self, cpu: CpuId, _: Duration, _: Option<&Program>) -> Result<Box<dyn Worker>> {
        let random = ChaCha8Rng::seed_from_u64(self.past[0].load(Relaxed));
        let born = self.past[1].load(Relaxed);
        Ok(Box::new(SimulatedWorker {
            machine: self.clone(),
            born,
            cpu,
            loops: Default::default(),
            random,
            ticks: 0.0,
        }))
    }
}

enum LoadedLoop {
    Bounded(Box<Analysed>),
    Piped { structure: Box<Structure>, program: Box<Program>, copies: usize, hash: u64 },
}

struct SimulatedWorker {
    machine: Simulated,
    born: u64,
    cpu: CpuId,
    loops: [Option<LoadedLoop>; CodeSlot::COUNT],
    random: ChaCha8Rng,
    ticks: f64,
}

impl SimulatedWorker {
    fn run(&mut self, source: TimeSource, run: Run) -> Option<u64> {
        const FRAME_CYCLES: f64 = 90.0;
        let Simulated { past, state, clock_step, counter, .. } = &self.machine;
        let state = state(RunContext {
            run: past[0].fetch_add(1, Relaxed),
            subject: past[1].load(Relaxed),
            born: self.born,
            cpu: self.cpu,
        });
        let trip = self.machine.trip(self.loops[run.slot as usize].as_ref().expect("a loop is loaded"), state);
        let is_slowed =
            matches!(run.slot, CodeSlot::Subject | CodeSlot::Twin) && trip * run.trips as f64 <= state.longest_slow_run;
        let slowed = if is_slowed { state.slow_mode } else { 1.0 };
        let cycles = FRAME_CYCLES + slowed * trip * run.trips as f64 + state.interrupt;
        let started = self.ticks + self.random.random_range(0.0..100.0);
        self.ticks = started + cycles * state.ticks_per_cycle;
        match counter.filter(|_| source == TimeSource::Event(Event::CYCLES)) {
            Some(CycleCounter { scale, jitter }) => {
                let normal: f64 = (0..12).map(|_| self.random.random_range(-0.5..0.5)).sum();
                (!state.is_counter_taken).then_some(((cycles + 6.0 * jitter + normal * jitter) * scale) as u64)
            }
            None => Some((((self.ticks / clock_step).floor() - (started / clock_step).floor()) * clock_step) as u64),
        }
    }
}

impl Worker for SimulatedWorker {
    fn load(&mut self, program: &Program, frame: Frame) -> Result<(), Failure> {
        self.machine.past[1].fetch_add((frame.slot == CodeSlot::Subject).into(), Relaxed);
        self.loops[frame.slot as usize] = Some(match self.machine.structure {
            None => LoadedLoop::Bounded(Analysed::new(&self.machine.chip, program, frame).into()),
            Some(structure) => LoadedLoop::Piped {
                structure: structure.into(),
                program: program.clone().into(),
                copies: frame.copies,
                hash: BuildHasherDefault::<DefaultHasher>::new().hash_one((program, frame.copies)),
            },
        });
        Ok(())
    }

    fn time(&mut self, source: TimeSource, runs: Vec<Run>) -> Result<Readings, Failure> {
        Ok(Readings { counts: runs.into_iter().map(|run| self.run(source, run)).collect(), ..Readings::default() })
    }

    fn watch(&mut self, _: TimeSource, _: usize) -> Result<Vec<crate::sys::step::Step>, Failure> {
        Ok(Vec::new())
    }

    fn read(&mut self, _: u64, _: usize) -> Result<Vec<u8>, Failure> {
        Ok(Vec::new())
    }

    fn move_to(&mut self, cpu: CpuId) -> Result<()> {
        self.cpu = cpu;
        Ok(())
    }

    fn age(&self) -> Duration {
        Duration::from_nanos((self.ticks / 2.5) as u64)
    }
}
