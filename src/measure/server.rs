//! The inside of a worker process: it maps what it is told to, and runs loops.

use std::ops::Range;
use std::os::fd::AsRawFd;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::machine::{Readings, Run, TimeSource};
use crate::jit::{self, CodeSlot, FloatFlags, Image};
use crate::sys::child::{Channel, Child, Expendable, child_entry};
use crate::sys::counter::{self, Event};
use crate::sys::counter_page::{CounterPage, Snapshot};
use crate::sys::memory::{Memory, PAGE};
use crate::sys::seccomp;
use crate::sys::step::{self, Step};
use crate::sys::topology::PmuType;
use crate::x86::{Block, Fill, Section, layout};

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Open counters on the PMU of this kind of core.
    UsePmu(PmuType),
    Map(Block),
    MapCode(Section),
    ReserveCode(Range<u64>),
    /// Refuse system calls from every loop and section, and from these ranges too.
    Confine(Vec<Range<u64>>),
    Load(CodeSlot, Image),
    Time(TimeSource, #[serde(with = "super::packed")] Vec<Run>),
    /// So many steps of one trip of the subject.
    Watch(TimeSource, usize),
    Read {
        address: u64,
        length: usize,
    },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub readings: Readings,
    /// Empty if the memory is not mapped.
    pub bytes: Vec<u8>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Refusal {
    /// The program asks for something that the system will not give.
    Program(String),
    Other(String),
}

struct OpenCounter {
    event: Event,
    /// With the bits of the hardware's counter. None where it must be read by a system call.
    page: Option<(CounterPage, u32)>,
    counter: perf_event::Counter,
}

impl OpenCounter {
    fn new(event: Event, pmu: Option<PmuType>) -> Result<Self> {
        let counter = counter::open(event, pmu)?;
        let page = CounterPage::map(&counter).and_then(|page| page.width().map(|width| (page, width)));
        Ok(Self { event, page, counter })
    }
}

struct Server<'a> {
    expendable: &'a Expendable,
    memory: Memory,
    images: [Option<Image>; CodeSlot::COUNT],
    counter: Option<OpenCounter>,
    pmu: Option<PmuType>,
}

child_entry!(SERVE, serve);

pub fn spawn() -> Result<Child> {
    Child::spawn(SERVE)
}

fn serve(expendable: &Expendable, mut channel: Channel) {
    let mut server =
        Server { expendable, memory: Memory::new(expendable), images: Default::default(), counter: None, pmu: None };
    let mapped = server.map_frames();
    while let Ok(orders) = channel.receive::<Vec<Order>>(|| true) {
        let answer = match &mapped {
            Ok(()) => orders.into_iter().try_fold(Answer::default(), |_, order| server.execute(order)),
            Err(error) => Err(Refusal::Other(format!("{error:#}"))),
        };
        if channel.send(&answer).is_err() {
            return;
        }
    }
}

fn fill(memory: &mut Memory, address: u64, length: usize, pattern: &[u8]) -> Result<()> {
    let bytes = memory.bytes(address, length).context("the memory to fill is not mapped")?;
    let mut filled = pattern.len().min(length);
    bytes[..filled].copy_from_slice(&pattern[..filled]);
    while 0 < filled && filled < length {
        let more = filled.min(length - filled);
        bytes.copy_within(..more, filled);
        filled += more;
    }
    Ok(())
}

impl Server<'_> {
    fn map_frames(&mut self) -> Result<()> {
        self.memory.map(&[layout::FRAMES], jit::FRAME_BYTES)?;
        self.memory.map(&[layout::DATA], 3 * PAGE)?;
        let (address, code) = jit::SYSTEM_CALL;
        self.memory.reserve_code(address, PAGE)?;
        self.memory.load_code(address, code)?;
        self.memory.reserve_code(layout::CODE, CodeSlot::CODE_BYTES)
    }

    fn execute(&mut self, order: Order) -> Result<Answer, Refusal> {
        let program = |error: anyhow::Error| Refusal::Program(format!("{error:#}"));
        let other = |error: anyhow::Error| Refusal::Other(format!("{error:#}"));
        let memory = &mut self.memory;
        let mut answer = Answer::default();
        match order {
            Order::UsePmu(pmu) => self.pmu = Some(pmu),
            Order::Map(Block { addresses, length, pattern, filled }) => {
                memory.map(&addresses, length as u64).map_err(program)?;
                if !pattern.is_empty() {
                    fill(memory, addresses[0] + filled.start as u64, filled.len(), &pattern).map_err(other)?;
                }
            }
            Order::MapCode(Section { address, bytes }) => {
                memory.reserve_code(address, bytes.len() as u64).map_err(program)?;
                memory.load_code(address, &bytes).map_err(other)?;
            }
            Order::ReserveCode(range) => memory.reserve_code(range.start, range.end - range.start).map_err(program)?,
            Order::Confine(ranges) => seccomp::refuse_calls_from(&Vec::from_iter(
                ranges.into_iter().chain(Some(layout::CODE..layout::RESERVED.end)),
            ))
            .map_err(other)?,
            Order::Load(slot, image) => {
                memory.load_code(image.address, &image.code).map_err(other)?;
                fill(memory, image.data_address, image.data.len(), &image.data).map_err(other)?;
                let mut fills = image.refresh.iter();
                fills.try_for_each(|to| fill(memory, to.address, to.length, &to.pattern)).map_err(program)?;
                self.images[slot as usize] = Some(image);
            }
            Order::Time(source, runs) => answer.readings = self.time(source, &runs).map_err(other)?,
            Order::Watch(source, steps) => answer.steps = self.watch(source, steps).map_err(other)?,
            Order::Read { address, length } => {
                answer.bytes = memory.bytes(address, length).map_or_else(Vec::new, |bytes| bytes.to_vec())
            }
        }
        Ok(answer)
    }

    /// Tells a slot's loop which counter to read. Only one is open at a time, so that it never has
    /// to share the PMU with another of ours.
    fn attach_counter(&mut self, event: Event, slot: CodeSlot) -> Result<()> {
        let kept = self.counter.take().filter(|open| open.event == event);
        let open = self.counter.insert(kept.map_or_else(|| OpenCounter::new(event, self.pmu), Ok)?);
        let (descriptor, page) = (open.counter.as_raw_fd(), open.page.as_ref().map_or(0, |(page, _)| page.address()));
        let variables = jit::counter_variables(slot);
        fill(&mut self.memory, variables.descriptor, size_of_val(&descriptor), &descriptor.to_le_bytes())?;
        fill(&mut self.memory, variables.page, size_of_val(&page), &page.to_le_bytes())?;
        variables.snapshots.into_iter().try_for_each(|at| fill(&mut self.memory, at, Snapshot::BYTES, &[0; 8]))
    }

    fn counted(&mut self, slot: CodeSlot) -> Option<u64> {
        let width = self.counter.as_ref()?.page.as_ref().map_or(u64::BITS, |(_, width)| *width);
        let [before, after] = jit::counter_variables(slot)
            .snapshots
            .map(|address| Snapshot::reading(self.memory.bytes(address, Snapshot::BYTES)?, width));
        let count = after.zip(before).and_then(|(after, before)| after.since(before));
        // A pinned counter that has lost its place stays off until it is opened again.
        self.counter.take_if(|_| count.is_none());
        count
    }

    fn watch(&mut self, source: TimeSource, steps: usize) -> Result<Vec<Step>> {
        let launch = self.images[CodeSlot::Subject as usize].as_ref().context("no loop is loaded")?.launch;
        step::watch(self.expendable, launch, steps, || {
            self.time(source, &[Run { slot: CodeSlot::Subject, trips: 1 }]).map(drop)
        })
    }

    fn time(&mut self, source: TimeSource, runs: &[Run]) -> Result<Readings> {
        let mut readings = Readings { counts: Vec::with_capacity(runs.len()), ..Readings::default() };
        for run in runs {
            if let TimeSource::Event(event) = source {
                self.attach_counter(event, run.slot)?;
            }
            let image = self.images[run.slot as usize].as_ref().context("no loop is loaded")?;
            for Fill { address, length, pattern } in &image.refresh {
                fill(&mut self.memory, *address, *length, pattern)?;
            }
            let started = (source == TimeSource::Nanoseconds).then(Instant::now);
            let ticks = self.memory.call(image.entry, run.trips, image.segments);
            readings.counts.push(match source {
                TimeSource::Ticks => Some(ticks),
                TimeSource::Event(_) => self.counted(run.slot),
                TimeSource::Nanoseconds => started.map(|started| started.elapsed().as_nanos() as u64),
            });
            if let Some(stored) = self.memory.bytes(jit::float_flags_address(run.slot), 8) {
                readings.float_flags = readings.float_flags.with(FloatFlags::from_bytes(stored));
            }
        }
        Ok(readings)
    }
}
