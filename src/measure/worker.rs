//! The process in which code runs. It holds a few loops, and times them when told to.
//!
//! It decides nothing: which loop to run, and for how many trips, is the sampler's business, in the
//! parent. Both are pinned to one CPU and take turns, so neither disturbs the other.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Fault};
use crate::jit::{self, Bay, FloatFlags, Image};
use crate::sys::child::{Channel, Child, Expendable};
use crate::sys::counter::{self, CounterError, Event, Laps};
use crate::sys::memory::{Memory, PAGE};
use crate::sys::seccomp;
use crate::sys::topology::{self, CpuId, PmuType};
use crate::x86::{Block, Fill, Section, layout};

/// What a run is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gauge {
    /// Ticks of the time-stamp counter, which the loop reads itself.
    Stamps,
    /// A perf event that must move.
    Clock(Event),
    Event(Event),
    Nanoseconds,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Run {
    pub bay: Bay,
    pub trips: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Map(Block),
    MapCode(Section),
    ReserveCode(Range<u64>),
    /// Refuse system calls from every loop and section, and from this range too.
    Confine(Range<u64>),
    Load(Bay, Image),
    Time(Gauge, Vec<Run>),
    Read {
        address: u64,
        length: usize,
    },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub counts: Vec<u64>,
    /// Those that the subject raised.
    pub float_flags: FloatFlags,
    /// Empty if the memory is not mapped.
    pub bytes: Vec<u8>,
}

#[derive(Debug, Serialize, Deserialize)]
enum Refusal {
    Counter(CounterError),
    /// The program asks for something that the system will not give.
    Program(String),
    Other(String),
}

pub struct Worker {
    child: Child,
    /// Sent with the next order that has an answer, to save a round trip.
    queued: Vec<Order>,
    timeout: Duration,
}

impl Worker {
    pub fn spawn(cpu: CpuId, pmu: Option<PmuType>, timeout: Duration) -> Result<Self> {
        let child = Child::spawn(|expendable, channel| serve(expendable, channel, pmu))?;
        let worker = Self { child, queued: Vec::new(), timeout };
        worker.move_to(cpu)?;
        Ok(worker)
    }

    pub fn move_to(&self, cpu: CpuId) -> Result<()> {
        topology::pin(Some(self.child.pid()), cpu)
    }

    pub fn queue(&mut self, order: Order) {
        self.queued.push(order);
    }

    pub fn ask(&mut self, order: Order) -> Result<Answer, Failure> {
        self.queue(order);
        match self.child.ask(&std::mem::take(&mut self.queued), self.timeout) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(Refusal::Counter(error))) => Err(Failure::Run(error.into())),
            Ok(Err(Refusal::Program(what))) => Err(Failure::Code(Fault { what, at: None })),
            Ok(Err(Refusal::Other(message))) => Err(Failure::Run(anyhow!(message))),
            Err(death) => Err(Failure::Code(Fault::of(death, self.timeout))),
        }
    }
}

struct Server {
    memory: Memory,
    images: [Option<Image>; Bay::COUNT],
    counter: Option<(Event, perf_event::Counter)>,
    pmu: Option<PmuType>,
}

fn serve(expendable: &Expendable, mut channel: Channel, pmu: Option<PmuType>) {
    let mut server = Server { memory: Memory::new(expendable), images: Default::default(), counter: None, pmu };
    let furnished = server.furnish();
    while let Ok(orders) = channel.receive::<Vec<Order>>(|| true) {
        let answer = match &furnished {
            Ok(()) => orders.into_iter().try_fold(Answer::default(), |_, order| server.obey(order)),
            Err(error) => Err(Refusal::Other(format!("{error:#}"))),
        };
        if channel.send(&answer).is_err() {
            return;
        }
    }
}

fn fill(memory: &mut Memory, address: u64, length: usize, pattern: &[u8]) -> Result<()> {
    let bytes = memory.bytes(address, length).context("the memory to fill is not mapped")?;
    for chunk in bytes.chunks_mut(pattern.len()) {
        chunk.copy_from_slice(&pattern[..chunk.len()]);
    }
    Ok(())
}

impl Server {
    fn furnish(&mut self) -> Result<()> {
        self.memory.map(&[layout::FRAMES], jit::FRAME_BYTES)?;
        self.memory.map(&[layout::DATA], PAGE)?;
        self.memory.reserve_code(layout::CODE, Bay::CODE_BYTES)
    }

    fn obey(&mut self, order: Order) -> Result<Answer, Refusal> {
        let program = |error: anyhow::Error| Refusal::Program(format!("{error:#}"));
        let other = |error: anyhow::Error| Refusal::Other(format!("{error:#}"));
        let memory = &mut self.memory;
        let mut answer = Answer::default();
        match order {
            Order::Map(Block { addresses, length, pattern }) => {
                memory.map(&addresses, length as u64).map_err(program)?;
                if !pattern.is_empty() {
                    fill(memory, addresses[0], length, &pattern).map_err(other)?;
                }
            }
            Order::MapCode(Section { address, bytes }) => {
                memory.reserve_code(address, bytes.len() as u64).map_err(program)?;
                memory.load_code(address, &bytes).map_err(other)?;
            }
            Order::ReserveCode(range) => memory.reserve_code(range.start, range.end - range.start).map_err(program)?,
            Order::Confine(range) => seccomp::refuse_calls_from(&[range, layout::RESERVED]).map_err(other)?,
            Order::Load(bay, image) => {
                memory.load_code(image.address, &image.code).map_err(other)?;
                fill(memory, image.data_address, image.data.len(), &image.data).map_err(other)?;
                self.images[bay as usize] = Some(image);
            }
            Order::Time(gauge, runs) => answer = self.time(gauge, &runs)?,
            Order::Read { address, length } => {
                answer.bytes = memory.bytes(address, length).map_or_else(Vec::new, |bytes| bytes.to_vec())
            }
        }
        Ok(answer)
    }

    fn time(&mut self, gauge: Gauge, runs: &[Run]) -> Result<Answer, Refusal> {
        let mut laps = None;
        if let Gauge::Clock(event) | Gauge::Event(event) = gauge {
            // One counter at a time, so that it never has to share the PMU with another of ours.
            let kept = self.counter.take().filter(|(open, _)| *open == event);
            let opened = kept.map_or_else(|| counter::open(event, self.pmu).map(|new| (event, new)), Ok);
            let (_, counter) = self.counter.insert(opened.map_err(Refusal::Counter)?);
            laps = Some(Laps::start(counter).map_err(Refusal::Counter)?);
        }
        // What this loop does between readings is the same for a short run as for a long one.
        let mut answer = Answer { counts: Vec::with_capacity(runs.len()), ..Answer::default() };
        for run in runs {
            let image =
                self.images[run.bay as usize].as_ref().ok_or_else(|| Refusal::Other("no loop is loaded".into()))?;
            for Fill { address, length, pattern } in &image.refresh {
                fill(&mut self.memory, *address, *length, pattern)
                    .map_err(|error| Refusal::Other(error.to_string()))?;
            }
            let started = (gauge == Gauge::Nanoseconds).then(Instant::now);
            let ticks = self.memory.call(image.entry, run.trips, image.segments);
            let count = match (&mut laps, gauge) {
                (Some(laps), Gauge::Clock(_)) => laps.elapsed(),
                (Some(laps), _) => laps.count(),
                (None, _) => Ok(started.map_or(ticks, |started| started.elapsed().as_nanos() as u64)),
            };
            answer.counts.push(count.map_err(Refusal::Counter)?);
            if let Some(stored) = self.memory.bytes(jit::float_flags_address(run.bay), 8) {
                answer.float_flags = answer.float_flags.with(FloatFlags::from_bytes(stored));
            }
        }
        Ok(answer)
    }
}
