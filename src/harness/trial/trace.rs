//! What the code was seen to do, one instruction at a time: its path, its branches and its accesses.

use std::collections::HashMap;
use std::ops::Range;

use iced_x86::{ConditionCode, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use tiny_sort::stable::sort_by_key;

use crate::input::Linked;
use crate::sorted::{SortedMap, SortedSet};
use crate::sys::step::Step;
use crate::x86::layout::CACHE_LINE;
use crate::x86::{reads, writes};

/// Three quarters of the smallest first-level cache of a current core, which has 64 sets of 8 lines.
pub const L1_BYTES: u64 = 24 << 10;
const L1_SETS: u64 = 64;
const USABLE_WAYS: usize = 7;
/// The footprint of more passes than this is scaled up from theirs.
const MOST_COUNTED: u64 = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Fixed,
    /// By so many bytes in each pass.
    Stride(i64),
    Irregular,
}

/// One use of memory in a pass.
#[derive(Clone, Debug)]
pub struct Access {
    /// The address of the instruction.
    pub at: u64,
    /// In each pass that was watched and that made it.
    pub addresses: Vec<u64>,
    /// For a `rep` instruction, of all its repetitions.
    pub size: u64,
    pub is_read: bool,
    pub is_write: bool,
    pub motion: Motion,
}

/// How a branch went.
#[derive(Clone, Copy, Debug)]
pub struct BranchStats {
    pub branch: Instruction,
    pub taken: usize,
    pub seen: usize,
    /// How often it went the other way than the time before.
    pub turns: usize,
    was_taken: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The instructions of the last pass that was watched, in the order that they ran, those of
    /// called functions included.
    pub path: Vec<Instruction>,
    /// Every jump, call and return, by address.
    pub branches: Vec<BranchStats>,
    pub accesses: Vec<Access>,
    /// How many passes were watched, and the instructions in them.
    pub passes: usize,
    pub instructions: usize,
    /// False if a pass was too long to be watched to its end.
    pub is_whole: bool,
}

fn is_taken(branch: &Instruction, step: &Step) -> bool {
    use ConditionCode as C;
    let flag = |bit: u32| step.flags >> bit & 1 == 1;
    let (carry, parity, zero, sign, overflow) = (flag(0), flag(2), flag(6), flag(7), flag(11));
    let count = step.general[Register::RCX.number()];
    let holds = match branch.condition_code() {
        C::None => true,
        code @ (C::o | C::no) => overflow == (code == C::o),
        code @ (C::b | C::ae) => carry == (code == C::b),
        code @ (C::e | C::ne) => zero == (code == C::e),
        code @ (C::be | C::a) => (carry || zero) == (code == C::be),
        code @ (C::s | C::ns) => sign == (code == C::s),
        code @ (C::p | C::np) => parity == (code == C::p),
        code @ (C::l | C::ge) => (sign != overflow) == (code == C::l),
        code @ (C::le | C::g) => (zero || sign != overflow) == (code == C::le),
    };
    match branch.mnemonic() {
        Mnemonic::Jrcxz => count == 0,
        Mnemonic::Jecxz => count as u32 == 0,
        Mnemonic::Loop | Mnemonic::Loope | Mnemonic::Loopne => holds && count != 1,
        _ => holds,
    }
}

/// Whether it is a `cmps` or a `scas` that repeats until the data stops it, so that RCX is only a bound.
pub fn is_search(instruction: &Instruction) -> bool {
    is_repeated(instruction) && instruction.rflags_modified() != 0
}

fn is_repeated(instruction: &Instruction) -> bool {
    instruction.is_string_instruction() && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
}

/// How often an instruction uses its operands. `steps` has one step for each repetition that was watched.
fn repetitions(instruction: &Instruction, steps: &[Step]) -> u64 {
    let count = steps[0].general[Register::RCX.number()].min(u32::MAX.into());
    match is_repeated(instruction) {
        true if is_search(instruction) => count.min(steps.len() as u64),
        true => count,
        false => 1,
    }
}

/// The bytes of some ranges of cache lines.
fn bytes_of(lines: &[Range<u64>]) -> u64 {
    lines.iter().map(|range| (range.end - range.start) * CACHE_LINE).sum()
}

/// A gather is taken to read at its base.
fn accesses(
    instruction: &Instruction,
    step: &Step,
    repeats: u64,
    segments: [u64; 2],
    factory: &mut InstructionInfoFactory,
) -> Vec<Access> {
    let value = |register: Register, _, _| {
        Some(match register {
            Register::FS => segments[0],
            Register::GS => segments[1],
            _ if register.is_gpr() => step.general[register.full_register().number()],
            _ => 0,
        })
    };
    let used = factory.info(instruction).used_memory().iter().filter(|used| used.access() != OpAccess::NoMemAccess);
    let access = |used: &iced_x86::UsedMemory| {
        let size = used.memory_size().size().max(instruction.memory_size().size()) as u64 * repeats;
        let (addresses, is_read, is_write) =
            (vec![used.virtual_address(0, value)?], reads(used.access()), writes(used.access()));
        Some(Access { at: instruction.ip(), addresses, size, is_read, is_write, motion: Motion::Fixed })
    };
    used.filter_map(access).filter(|access| access.size > 0).collect()
}

impl Access {
    /// The first pass may differ from the rest, which start from what it left.
    fn find_motion(&mut self) {
        let steady = if self.addresses.len() > 3 { &self.addresses[1..] } else { &self.addresses };
        let strides: SortedSet<i64> = steady.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) as i64).collect();
        self.motion = match Vec::from_iter(strides)[..] {
            [] | [0] => Motion::Fixed,
            [stride] => Motion::Stride(stride),
            _ => Motion::Irregular,
        };
    }

    fn lines_at(&self, address: u64) -> Range<u64> {
        address / CACHE_LINE..address.saturating_add(self.size).div_ceil(CACHE_LINE)
    }

    /// Its address in each of so many passes, as far as can be told.
    fn over(&self, passes: u64) -> Vec<u64> {
        let first = self.addresses[0];
        let seen: SortedSet<u64> = self.addresses.iter().map(|address| address / CACHE_LINE).collect();
        let stride = match self.motion {
            Motion::Stride(stride) => stride,
            // One that has hardly met a line twice may go on meeting new ones.
            Motion::Irregular if seen.len() * 8 > self.addresses.len() * 7 && self.addresses.len() > 8 => {
                CACHE_LINE as i64
            }
            _ => return self.addresses.clone(),
        };
        (0..passes as i64).map(|pass| first.wrapping_add_signed(stride.wrapping_mul(pass))).collect()
    }
}

impl Trace {
    /// Each pass is its steps, whose addresses are those of the code as it was written.
    pub fn of(linked: &Linked, passes: &[Vec<Step>], segments: [u64; 2], is_whole: bool) -> Self {
        let mut trace = Self { passes: passes.len(), is_whole, ..Self::default() };
        let (mut branches, mut places, mut factory) = (SortedMap::new(), HashMap::new(), InstructionInfoFactory::new());
        for pass in passes {
            trace.path.clear();
            let mut occurrences: HashMap<u64, usize> = HashMap::new();
            for steps in pass
                .chunk_by(|a, b| a.at == b.at && linked.instruction_at(a.at).is_some_and(|found| is_repeated(&found)))
            {
                let step = &steps[0];
                let Some(instruction) = linked.instruction_at(step.at) else { continue };
                trace.path.push(instruction);
                if instruction.flow_control() != FlowControl::Next && instruction.mnemonic() != Mnemonic::Syscall {
                    let was_taken = is_taken(&instruction, step);
                    let first = BranchStats { branch: instruction, taken: 0, seen: 0, turns: 0, was_taken };
                    let stats = branches.entry(step.at).or_insert(first);
                    stats.turns += usize::from(std::mem::replace(&mut stats.was_taken, was_taken) != was_taken);
                    (stats.taken, stats.seen) = (stats.taken + usize::from(was_taken), stats.seen + 1);
                }
                for access in accesses(&instruction, step, repetitions(&instruction, steps), segments, &mut factory) {
                    let occurrence = occurrences.entry(step.at).and_modify(|count| *count += 1).or_default();
                    let place = *places.entry((step.at, *occurrence)).or_insert(trace.accesses.len());
                    match trace.accesses.get_mut(place) {
                        Some(known) => known.addresses.extend(access.addresses),
                        None => trace.accesses.push(access),
                    }
                }
            }
            trace.instructions += trace.path.len();
        }
        trace.accesses.iter_mut().for_each(Access::find_motion);
        Self { branches: branches.into_values().collect(), ..trace }
    }

    /// The cache lines that some accesses touch, as ranges that do not meet. One access may span gigabytes.
    fn lines(&self, passes: u64, is_counted: impl Fn(&Access) -> bool) -> Vec<Range<u64>> {
        let counted = self.accesses.iter().filter(|access| is_counted(access));
        let mut ranges: Vec<Range<u64>> = counted
            .flat_map(|access| access.over(passes).into_iter().map(|address| access.lines_at(address)))
            .collect();
        sort_by_key(&mut ranges, |range| range.start);
        ranges.dedup_by(|next, kept| {
            let meets = next.start <= kept.end;
            if meets {
                kept.end = kept.end.max(next.end);
            }
            meets
        });
        ranges
    }

    pub fn stores(&self) -> bool {
        self.accesses.iter().any(|access| access.is_write)
    }

    pub fn moves(&self) -> bool {
        self.accesses.iter().any(|access| access.motion != Motion::Fixed)
    }

    /// The most bytes by which an access that every pass makes moves in each.
    pub fn stride(&self) -> Option<u64> {
        let regular = self.accesses.iter().filter(|access| access.addresses.len() == self.passes);
        regular
            .filter_map(
                |access| if let Motion::Stride(bytes) = access.motion { Some(bytes.unsigned_abs()) } else { None },
            )
            .max()
    }

    /// The bytes of the cache lines that so many passes touch.
    pub fn footprint(&self, passes: u64) -> u64 {
        let bytes = |passes| bytes_of(&self.lines(passes, |_| true));
        let counted = bytes(passes.min(MOST_COUNTED));
        match passes.checked_sub(MOST_COUNTED) {
            Some(more) => counted + (counted - bytes(MOST_COUNTED / 2)).saturating_mul(more) / (MOST_COUNTED / 2),
            None => counted,
        }
    }

    /// How many passes touch so many bytes. None if the code keeps to the same ones.
    pub fn passes_for(&self, bytes: u64) -> Option<u64> {
        // Arrays that were placed for a short run would run into each other in a long one.
        let stride =
            |access: &Access| if let Motion::Stride(stride) = access.motion { stride.unsigned_abs() } else { 1 };
        let passes = (L1_BYTES / 2 / self.accesses.iter().map(stride).max()?).clamp(1, MOST_COUNTED / 2);
        (bytes * passes).checked_div(self.footprint(2 * passes) - self.footprint(passes))
    }

    /// Whether what moves stays in the first-level cache, and in the user's buffers, for so many passes.
    fn fits(&self, passes: u64, buffers: &[Range<u64>]) -> bool {
        let is_strided = |access: &Access| matches!(access.motion, Motion::Stride(_));
        let overruns = |access: &Access| {
            let (first, last) = (access.addresses[0], access.over(passes).pop().unwrap_or_default());
            let holds = |buffer: &Range<u64>, address: u64| {
                buffer.start <= address && address.saturating_add(access.size) <= buffer.end
            };
            is_strided(access) && buffers.iter().any(|buffer| holds(buffer, first) && !holds(buffer, last))
        };
        let has_ways_enough = || {
            let mut sets = [0; L1_SETS as usize];
            self.lines(passes, is_strided).into_iter().flatten().for_each(|line| sets[(line % L1_SETS) as usize] += 1);
            sets.iter().all(|&lines| lines <= USABLE_WAYS)
        };
        let fixed = bytes_of(&self.lines(1, |access| access.motion == Motion::Fixed)).min(L1_BYTES / 2);
        bytes_of(&self.lines(passes, |access| access.motion != Motion::Fixed)) + fixed <= L1_BYTES
            && has_ways_enough()
            && !self.accesses.iter().any(overruns)
    }

    /// The most passes that fit, up to `most`. It is 0 if not even one does.
    pub fn most_passes(&self, most: u64, buffers: &[Range<u64>]) -> u64 {
        if self.fits(most, buffers) {
            most
        } else {
            Vec::from_iter(1..most).partition_point(|&passes| self.fits(passes, buffers)) as u64
        }
    }
}
