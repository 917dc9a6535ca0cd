//! Measures programs on one CPU.

use anyhow::Result;
use iced_x86::Register;

use super::Hooks;
use super::clock::{Calibration, Station};
use super::failure::{Failure, Fault};
use super::sampler::{Core, Span, Timing, trip_time};
use super::stats::Sorted;
use super::worker::{Gauge, Order, Run};
use crate::jit::{self, Bay, Frame, Image};
use crate::sys::counter::Event;
use crate::sys::topology::CpuId;
use crate::x86::{Program, Sandbox};

/// Generated code shares one worker, which is replaced when it dies. A user's code gets its own.
pub struct Meter<'a> {
    pub calibration: &'a Calibration,
    cpu: CpuId,
    hooks: Option<&'a dyn Hooks>,
    shared: Option<Station>,
}

/// A program loaded in a worker.
pub struct Loaded<'a> {
    calibration: &'a Calibration,
    hooks: Option<&'a dyn Hooks>,
    program: &'a Program,
    station: Station,
    image: Option<Image>,
    span: Span,
}

fn furnish(station: &mut Station, program: &Program, sandbox: &Sandbox) {
    let blocks = sandbox.blocks.iter().cloned().map(Order::Map);
    let sections = sandbox.sections.iter().cloned().map(Order::MapCode);
    let start = sandbox.address.unwrap_or(Bay::Subject.code_address());
    let code = start..start + jit::largest_image(program);
    let rest = [
        sandbox.address.map(|_| Order::ReserveCode(code.clone())),
        (!sandbox.allow_syscalls).then_some(Order::Confine(code)),
    ];
    blocks.chain(sections).chain(rest.into_iter().flatten()).for_each(|order| station.worker.queue(order));
}

impl<'a> Meter<'a> {
    pub fn new(calibration: &'a Calibration, cpu: CpuId, hooks: Option<&'a dyn Hooks>) -> Self {
        Self { calibration, cpu, hooks, shared: None }
    }

    pub fn cpu(&self) -> CpuId {
        self.cpu
    }

    pub fn move_to(&mut self, cpu: CpuId) -> Result<()> {
        self.cpu = cpu;
        self.shared.iter().try_for_each(|station| station.worker.move_to(cpu))
    }

    fn shared_station(&mut self) -> Result<Station> {
        self.shared.take().map_or_else(|| self.calibration.station(self.cpu), Ok)
    }

    /// Readies a worker for `program`.
    pub fn load<'p>(&mut self, program: &'p Program) -> Result<Loaded<'p>>
    where
        'a: 'p,
    {
        let mut station = match &program.sandbox {
            Some(_) => self.calibration.station(self.cpu)?,
            None => self.shared_station()?,
        };
        program.sandbox.iter().for_each(|sandbox| furnish(&mut station, program, sandbox));
        let span = Span { bay: Bay::Subject, copies: 1, trips: 1 };
        Ok(Loaded { calibration: self.calibration, hooks: self.hooks, program, station, image: None, span })
    }

    pub fn time(&mut self, program: &Program) -> Result<Timing, Failure> {
        let mut loaded = self.load(program)?;
        let timing = loaded.time()?;
        if program.sandbox.is_none() {
            self.shared = Some(loaded.station);
        }
        Ok(timing)
    }

    /// The share of a few rounds in which the core is quiet, right now.
    pub fn quiet_share(&mut self, rounds: usize) -> Result<f64> {
        let mut station = self.shared_station()?;
        let seen = self
            .calibration
            .sampler(None, 0)
            .rounds(&mut station, self.calibration.ruler.span, rounds, false)
            .map_err(Failure::fatal)?;
        self.shared = Some(station);
        let limit = self.calibration.gate.limit();
        Ok(seen.iter().filter(|round| round.is_quiet(limit)).count() as f64 / rounds as f64)
    }
}

impl Loaded<'_> {
    fn compile(&mut self, copies: usize, dumps: &[Register]) -> Result<(), Failure> {
        let image = jit::compile(self.program, Frame { dumps, ..self.calibration.frame(Bay::Subject, copies) });
        let image = image.map_err(|error| Failure::Code(Fault { what: format!("{error:#}"), at: None }))?;
        self.station.worker.queue(Order::Load(Bay::Subject, image.clone()));
        (self.image, self.span.copies) = (Some(image), copies);
        Ok(())
    }

    /// Points a fault at the program's own code, rather than at a copy of it.
    fn located<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        result.map_err(|failure| match (failure, &self.image) {
            (Failure::Code(fault), Some(image)) => {
                Failure::Code(Fault { at: fault.at.map(|at| image.origin_of(self.program, at)), ..fault })
            }
            (failure, _) => failure,
        })
    }

    /// Runs one pass, and gives each of `registers` as 64 bytes.
    pub fn single_pass(&mut self, registers: &[Register]) -> Result<Vec<Vec<u8>>, Failure> {
        self.compile(1, registers)?;
        let ran = self.station.time(vec![Run { bay: Bay::Subject, trips: 1 }]);
        self.located(ran)?;
        (0..registers.len()).map(|number| self.read(jit::dump_address(number), 64)).collect()
    }

    /// Empty if the memory is not mapped.
    pub fn read(&mut self, address: u64, length: usize) -> Result<Vec<u8>, Failure> {
        Ok(self.station.worker.ask(Order::Read { address, length })?.bytes)
    }

    pub fn time(&mut self) -> Result<Timing, Failure> {
        self.station.begin_subject();
        let timing = self.size_and_sample();
        Ok(Timing { float_flags: self.station.float_flags, ..self.located(timing)? })
    }

    fn size_and_sample(&mut self) -> Result<Timing, Failure> {
        let tuning = self.calibration.tuning();
        let most = jit::most_copies(self.program);
        let fitting = |per_pass: f64| ((4.0 * tuning.sample / per_pass).ceil() as usize).clamp(1, most);
        let (mut copies, mut per_trip) = (most, None);
        // A user's pass may take any time at all, so one is tried before hundreds are.
        if self.program.sandbox.is_some() {
            self.compile(1, &[])?;
            let mut run =
                |trips| self.station.time(vec![Run { bay: Bay::Subject, trips }]).map(|counts| counts[0] as f64);
            let mut pass = run(1)?.min(run(1)?);
            if pass > 100.0 * tuning.sample && !self.program.setup.bytes.is_empty() {
                // A perf event counts the set-up section too, until a difference cancels it.
                let second = run(2)?.min(run(2)?) - pass;
                pass = if second > pass / 10.0 { second } else { 0.0 };
            }
            if pass > 100.0 * tuning.sample {
                (copies, per_trip) = (1, Some(pass));
            }
        }
        let per_trip = loop {
            self.compile(copies, &[])?;
            let per_trip = per_trip.map_or_else(|| trip_time(&mut self.station, Bay::Subject, tuning), Ok)?;
            match fitting(per_trip / copies as f64) {
                fewer if fewer * 2 <= copies => copies = fewer,
                _ => break per_trip,
            }
        };
        let mut sampler = self.calibration.sampler(self.hooks, self.program.widest_operand());
        if let instructions @ 1.. = self.calibration.settings.min_instructions {
            let per_instruction = per_trip / (copies * self.program.body.instructions().len()) as f64;
            sampler.tuning.sample = tuning.sample.max(per_instruction * instructions as f64);
        }
        self.span = Span::sized(Bay::Subject, copies, per_trip, sampler.tuning);
        sampler.sample(&mut self.station, &mut self.span, per_trip)
    }

    fn per_pass(&mut self, gauge: Gauge, span: Span, rounds: usize) -> Result<f64, Failure> {
        let answer = self.station.worker.ask(Order::Time(gauge, (0..rounds).flat_map(|_| span.runs()).collect()));
        let counts = self.located(answer)?.counts;
        Ok(Sorted::new(counts.chunks_exact(2).map(|pair| span.per_pass(pair)))
            .map_or(0.0, |passes| passes.median().max(0.0)))
    }

    /// How often an event happens in one pass. The program must have been timed.
    pub fn count(&mut self, event: Event) -> Result<f64, Failure> {
        self.per_pass(Gauge::Event(event), self.span, if self.span.trips == 1 { 3 } else { 31 })
    }

    /// The length of a cycle at the present frequency.
    pub fn nanoseconds_per_cycle(&mut self) -> Result<f64, Failure> {
        let ruler = self.calibration.ruler;
        Ok(self.per_pass(Gauge::Nanoseconds, Span { trips: ruler.span.trips * 4, ..ruler.span }, 7)? / ruler.cycles)
    }
}
