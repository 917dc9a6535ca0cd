//! What a simulated core with a [`Structure`] takes for a loop. Each instruction, in the order in which they run,
//! is given the cycles at which it is fetched, renamed, started and retired.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

use iced_x86::{FlowControl, Mnemonic};

use super::Sibling;
use super::renamed::{FLAGS, Renamed, memory_renaming, renamed};
use super::structure::{Cache, Structure};
use super::values::{RSP, Values};
use crate::record::Fact;
use crate::sys::memory::PAGE;
use crate::x86::layout::CACHE_LINE;
use crate::x86::{Program, decode};

const L3_LATENCY: f64 = 60.0;
const TLB_MISS: f64 = 7.0;
const RETIRE_WIDTH: f64 = 8.0;
/// The fewest instructions that run before a loop is timed, and while it is.
const INSTRUCTIONS: usize = 2000;

/// Entries that are freed in the order in which they were taken, each at some cycle.
struct Queue {
    size: usize,
    freed: VecDeque<f64>,
}

impl Queue {
    /// The cycle at which an entry is free.
    fn take(&mut self) -> f64 {
        if self.freed.len() < self.size { 0.0 } else { self.freed.pop_front().unwrap_or(0.0) }
    }
}

/// Sets that each drop what was used least recently.
struct Sets {
    ways: usize,
    sets: Vec<Vec<u64>>,
}

impl Sets {
    fn of(cache: Cache) -> Self {
        Self { ways: cache.ways, sets: vec![Vec::new(); cache.kib * 1024 / CACHE_LINE as usize / cache.ways] }
    }

    fn hits(&mut self, tag: u64) -> bool {
        let count = self.sets.len();
        let set = &mut self.sets[tag as usize % count];
        let found = set.iter().position(|held| *held == tag).map(|place| set.remove(place));
        set.insert(0, tag);
        set.truncate(self.ways);
        found.is_some()
    }
}

#[derive(Clone, Copy)]
struct Store<'a> {
    by: &'a Renamed,
    address: u64,
    data_ready: f64,
}

/// The cycle that each stage has reached, and at which each kind of unit is free.
#[derive(Default)]
struct Clocks {
    fetch: f64,
    taken_branch: f64,
    rename: f64,
    vector_rename: f64,
    vector_access: f64,
    retire: f64,
    integer: f64,
    vector: f64,
    load: f64,
    store: f64,
}

/// Takes the next turn of units that start so many in a cycle.
fn turn(free: &mut f64, earliest: f64, rate: f64) -> f64 {
    let start = free.max(earliest);
    *free = start + 1.0 / rate;
    start
}

struct Pipeline<'a> {
    core: Structure,
    is_decoded: bool,
    clocks: Clocks,
    ready: [f64; FLAGS + 1],
    /// The reorder buffer, the two register files, the load queue and the store queue.
    queues: [Queue; 5],
    /// The bits of the cycles at which the micro-ops in the scheduler start.
    waiting: BinaryHeap<Reverse<u64>>,
    /// The latest to each 16 bytes.
    stores: HashMap<u64, Store<'a>>,
    l1d: Sets,
    l2: Sets,
    tlb: Sets,
    open_lines: Sets,
    returns: VecDeque<u64>,
    /// For each branch, a counter of two bits.
    counters: HashMap<u64, u8>,
    has_stack_offset: bool,
}

impl<'a> Pipeline<'a> {
    fn new(mut core: Structure, sibling: Sibling, instructions: usize) -> Self {
        let buffers = if sibling == Sibling::Idle { core.buffers } else { core.buffers.halved() };
        core.buffers = buffers;
        core.width /= if sibling == Sibling::Running { 2.0 } else { 1.0 };
        let sizes = [
            buffers.reorder_buffer,
            buffers.integer_registers,
            buffers.vector_registers,
            buffers.load_queue,
            buffers.store_queue,
        ];
        Self {
            core,
            is_decoded: instructions > buffers.micro_op_cache,
            clocks: Clocks::default(),
            ready: [0.0; FLAGS + 1],
            queues: sizes.map(|size| Queue { size, freed: VecDeque::new() }),
            waiting: BinaryHeap::new(),
            stores: HashMap::new(),
            l1d: Sets::of(core.l1d),
            l2: Sets::of(core.l2),
            tlb: Sets { ways: core.l1_dtlb, sets: vec![Vec::new()] },
            open_lines: Sets { ways: core.store_lines, sets: vec![Vec::new()] },
            returns: VecDeque::new(),
            counters: HashMap::new(),
            has_stack_offset: false,
        }
    }

    fn latest(&self, registers: &[usize]) -> f64 {
        registers.iter().map(|&register| self.ready[register]).fold(0.0, f64::max)
    }

    /// The cycle at which the data of a load that starts at `start` are there.
    fn load(&mut self, load: &Renamed, address: u64, start: f64) -> f64 {
        let latency = match self.l1d.hits(address / CACHE_LINE) {
            true => self.core.l1d.latency,
            false if self.l2.hits(address / CACHE_LINE) => self.core.l2.latency,
            false => L3_LATENCY,
        };
        let is_complex = load.address_inputs.len() > 1 && load.instruction.memory_displacement64() != 0;
        let latency = latency + f64::from(is_complex && self.core.has(Fact::ComplexAddress));
        let cached = start + latency + if self.tlb.hits(address / PAGE) { 0.0 } else { TLB_MISS };
        let Some(store) = self.stores.get(&(address / 16)) else { return cached };
        let is_within = store.address <= address && address + load.bytes <= store.address + store.by.bytes;
        if memory_renaming(store.by, load).is_some_and(|fact| store.address == address && self.core.has(fact)) {
            store.data_ready.max(start)
        } else if is_within && (store.address == address || self.core.has(Fact::ForwardsInner)) {
            cached.max(store.data_ready + self.core.store_forward)
        } else {
            cached.max(store.data_ready + self.core.failed_forward)
        }
    }

    fn is_predicted(&mut self, branch: &Renamed, target: Option<u64>) -> bool {
        match branch.instruction.flow_control() {
            FlowControl::Call => {
                self.returns.push_front(branch.instruction.next_ip());
                self.returns.truncate(self.core.return_stack);
                true
            }
            FlowControl::Return => self.returns.pop_front() == target,
            FlowControl::ConditionalBranch => {
                let counter = self.counters.entry(branch.instruction.ip()).or_insert(1);
                let is_right = (*counter >= 2) == target.is_some();
                *counter = if target.is_some() { (*counter + 1).min(3) } else { counter.saturating_sub(1) };
                is_right
            }
            _ => true,
        }
    }

    /// The cycle at which it is renamed, and which queues it takes an entry of.
    fn rename(&mut self, op: &Renamed) -> (f64, [bool; 5]) {
        let Structure { width, decode_width, decoded_bytes, buffers, .. } = self.core;
        if self.is_decoded {
            self.clocks.fetch += (1.0 / decode_width).max(op.instruction.len() as f64 / decoded_bytes);
        }
        let sync = if op.loads || op.stores { Fact::StackSyncAddress } else { Fact::StackSync };
        let syncs = op.names_rsp && self.core.has(sync) && std::mem::take(&mut self.has_stack_offset);
        self.has_stack_offset |= op.instruction.is_stack_instruction();
        self.ready[RSP] += f64::from(syncs);
        let is_zeroed = op.instruction.mnemonic() == Mnemonic::Xorps && self.core.zeroing_takes_register;
        let writes = |file: std::ops::Range<usize>| {
            (op.latency.is_some() || op.loads || is_zeroed) && op.outputs.iter().any(|output| file.contains(output))
        };
        let takes = [op.slots > 0, writes(0..16), writes(16..FLAGS), op.loads, op.stores];
        let queues = self.queues.iter_mut().zip(takes).filter(|(_, takes)| *takes);
        let mut free = queues.map(|(queue, _)| queue.take()).fold(self.clocks.fetch, f64::max);
        if (op.latency.is_some() || op.loads) && self.waiting.len() == buffers.scheduler {
            free = free.max(self.waiting.pop().map_or(0.0, |Reverse(bits)| f64::from_bits(bits)));
        }
        if op.names_vectors() {
            free = turn(&mut self.clocks.vector_rename, free.max(self.clocks.rename - 1.0), self.core.vector_width);
        }
        self.clocks.rename = self.clocks.rename.max(free) + (op.slots + usize::from(syncs)) as f64 / width;
        (self.clocks.rename, takes)
    }

    /// Runs code to its last instruction, and says how many ran.
    fn run(&mut self, ops: &'a [Renamed], values: &mut Values) -> usize {
        let (mut place, mut count) = (0, 0);
        while let Some(op) = ops.get(place) {
            let address = values.address(&op.instruction);
            let target = values.execute(&op.instruction, address);
            self.step(op, address, target);
            let target = target.filter(|_| place + 1 < ops.len());
            place = target.map_or(place + 1, |target| ops.partition_point(|op| op.instruction.ip() < target));
            count += 1;
        }
        count
    }

    fn step(&mut self, op: &'a Renamed, address: u64, target: Option<u64>) {
        let ((renamed, takes), units) = (self.rename(op), self.core.units);
        let (mut started, mut done) = (renamed, renamed.max(self.latest(&op.inputs)));
        if op.loads {
            started = self.latest(&op.address_inputs).max(turn(&mut self.clocks.load, renamed, units.loads));
            done = done.max(self.load(op, address, started));
        }
        if let Some(latency) = op.latency {
            let Clocks { integer, vector, .. } = &mut self.clocks;
            let (free, rate) = if op.is_vector { (vector, units.vector) } else { (integer, units.integer) };
            started = done.max(turn(free, renamed, rate));
            done = started + latency;
        }
        if op.latency.is_some() || op.loads {
            self.waiting.push(Reverse(started.to_bits()));
        }
        if op.stores {
            self.stores.insert(address / 16, Store { by: op, address, data_ready: done });
            let rate = if self.open_lines.hits(address / CACHE_LINE) { units.stores } else { 1.0 };
            done = done.max(turn(&mut self.clocks.store, renamed, rate));
        }
        if (op.loads || op.stores) && op.names_vectors() {
            done = done.max(turn(&mut self.clocks.vector_access, renamed, units.vector_accesses));
        }
        if op.takes_store_turn {
            done = done.max(turn(&mut self.clocks.store, renamed, units.stores));
        }
        op.outputs.iter().for_each(|&output| self.ready[output] = done);
        if !self.is_predicted(op, target) {
            self.clocks.fetch = done + self.core.mispredict_penalty;
        }
        if target.is_some() {
            self.clocks.fetch = turn(&mut self.clocks.taken_branch, self.clocks.fetch, units.taken_branches);
        }
        self.clocks.retire = done.max(self.clocks.retire + op.slots as f64 / RETIRE_WIDTH);
        for (queue, _) in self.queues.iter_mut().zip(takes).filter(|(_, takes)| *takes) {
            queue.freed.push_back(self.clocks.retire);
        }
    }
}

/// The cycles of one trip in the steady state.
pub fn trip(core: &Structure, sibling: Sibling, program: &Program, copies: usize) -> f64 {
    /// `dec r15`, and the opcode of `jnz`.
    const CLOSING: [u8; 5] = [0x49, 0xff, 0xcf, 0x0f, 0x85];
    let body = program.body.bytes.repeat(copies);
    let back = -((body.len() + CLOSING.len() + 4) as i32);
    let ops = renamed(core, &decode(&[&body[..], &CLOSING, &back.to_le_bytes()].concat(), 0));
    let setup = renamed(core, &decode(&program.setup.bytes, 0));
    let (mut pipeline, mut values) = (Pipeline::new(*core, sibling, ops.len() - 2), Values::new(program));
    pipeline.run(&setup, &mut values);
    let mut timed = || {
        let (before, mut trips, mut count) = (pipeline.clocks.retire, 0.0, 0);
        while count < INSTRUCTIONS {
            (count, trips) = (count + pipeline.run(&ops, &mut values), trips + 1.0);
        }
        (pipeline.clocks.retire - before) / trips
    };
    timed();
    timed()
}
