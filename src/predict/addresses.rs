//! Where a pass loads and stores, without running it.
//!
//! Each register starts as a number of its own, at the start of a cache line, and the arithmetic that
//! compilers use for addresses is done on those numbers. Any other result is a hash of the instruction and
//! its inputs. So two addresses are equal just where they are worked out alike, and two pointers never are.

use std::collections::{BTreeMap, HashMap};

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, UsedMemory};

use super::path::Pass;
use crate::x86::layout::CACHE_LINE;
use crate::x86::{Effects, File, Locations, reads, writes};

/// A load that follows its store by more passes than this is taken to find it in the cache.
const FURTHEST: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// Of its instruction in the pass.
    pub position: usize,
    pub address: u64,
    pub operand: UsedMemory,
    /// The values that its base and its index had.
    pub registers: [u64; 2],
}

impl Access {
    pub fn size(&self) -> u64 {
        self.operand.memory_size().size().max(1) as u64
    }

    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size())
    }

    pub fn line(&self) -> u64 {
        self.address / CACHE_LINE
    }

    pub fn splits_a_line(&self) -> bool {
        self.line() != (self.end() - 1) / CACHE_LINE
    }
}

/// A load, and the latest store to any of its bytes.
#[derive(Clone, Copy, Debug)]
pub struct Reload {
    pub load: Access,
    pub store: Access,
    /// In passes.
    pub distance: usize,
}

#[derive(Debug, Default)]
pub struct Memory {
    /// For each of the passes that were followed but the first, in order.
    pub loads: Vec<Access>,
    pub stores: Vec<Access>,
    pub passes: usize,
    /// Those of the last pass.
    pub reloads: Vec<Reload>,
}

/// A number that stands for an unknown value. It is a line's address, with room for any displacement.
fn unknown(seed: u64, input: u64) -> u64 {
    let mixed = (seed.rotate_left(23) ^ input).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 24 << 6
}

struct Machine {
    general: [u64; 16],
    stored: HashMap<u64, u64>,
}

impl Machine {
    fn register(&self, register: Register) -> u64 {
        match File::of(register) {
            Some(File::General) if register.size() == 8 => self.general[register.full_register().number()],
            Some(File::General) => self.general[register.full_register().number()] & u64::from(u32::MAX),
            _ if matches!(register, Register::FS | Register::GS) => unknown(1, register as u64),
            _ => 0,
        }
    }

    fn load(&self, address: u64) -> u64 {
        self.stored.get(&address).copied().unwrap_or_else(|| unknown(2, address))
    }

    /// What an instruction gives its first operand, if that is plain arithmetic on whole registers.
    fn result(&self, instruction: &Instruction, loaded: u64) -> Option<u64> {
        let operand = |position: u32| match instruction.op_kind(position) {
            OpKind::Register => Some(instruction.op_register(position))
                .filter(|own| own.is_gpr32() || own.is_gpr64())
                .map(|own| self.register(own)),
            OpKind::Memory => Some(loaded),
            _ => instruction.try_immediate(position).ok(),
        };
        let both = || operand(0).zip(operand(1));
        Some(match instruction.mnemonic() {
            Mnemonic::Mov | Mnemonic::Movsxd => operand(1)?,
            Mnemonic::Push => operand(0)?,
            Mnemonic::Pop => loaded,
            Mnemonic::Lea => instruction.virtual_address(1, 0, |register, _, _| Some(self.register(register)))?,
            Mnemonic::Add => both().map(|(a, b)| a.wrapping_add(b))?,
            Mnemonic::Sub => both().map(|(a, b)| a.wrapping_sub(b))?,
            Mnemonic::Inc => operand(0)?.wrapping_add(1),
            Mnemonic::Dec => operand(0)?.wrapping_sub(1),
            Mnemonic::Neg => operand(0)?.wrapping_neg(),
            Mnemonic::Shl => both().map(|(a, b)| a.wrapping_shl(b as u32))?,
            Mnemonic::Imul if instruction.op_count() == 3 => operand(1)?.wrapping_mul(operand(2)?),
            Mnemonic::Xor => both().map(|(a, b)| a ^ b)?,
            // Another mask would leave only the zeros that every unknown ends in.
            Mnemonic::And => both().filter(|&(_, mask)| mask == 0 || mask as i64 >> 12 == -1).map(|(a, b)| a & b)?,
            _ => return None,
        })
    }
}

fn general_numbers(set: Locations) -> impl Iterator<Item = usize> {
    set.iter().filter(|location| location.file() == Some(File::General)).map(|location| location.index())
}

/// `effects` are those of the pass's instructions.
pub fn follow(pass: &Pass, effects: &[Effects]) -> Memory {
    let mut factory = InstructionInfoFactory::new();
    let mut used = |instruction| {
        let all = factory.info(instruction).used_memory().iter().copied();
        Vec::from_iter(all.filter(|used| used.access() != OpAccess::NoMemAccess))
    };
    let operands = Vec::from_iter(pass.instructions.iter().map(&mut used));
    if operands.iter().all(Vec::is_empty) {
        return Memory::default();
    }
    let start: [u64; 16] = std::array::from_fn(|number| unknown(0, number as u64));
    let (mut machine, mut latest) = (Machine { general: start, stored: HashMap::new() }, BTreeMap::new());
    let (mut memory, mut order) = (Memory { passes: FURTHEST, ..Memory::default() }, 0u64);
    for turn in 0..=FURTHEST {
        general_numbers(pass.reset).for_each(|number| machine.general[number] = start[number]);
        for (position, ((instruction, effects), operands)) in
            pass.instructions.iter().zip(effects).zip(&operands).enumerate()
        {
            order += 1;
            let access = |operand: &UsedMemory| {
                let value = |register: Register, _, _| {
                    Some(if register.is_vector_register() { unknown(3, order) } else { machine.register(register) })
                };
                let registers = [operand.base(), operand.index()].map(|register| machine.register(register));
                Access {
                    position,
                    address: operand.virtual_address(0, value).unwrap_or_default(),
                    operand: *operand,
                    registers,
                }
            };
            let mut loaded = 0;
            for load in operands.iter().filter(|operand| reads(operand.access())).map(access) {
                loaded = machine.load(load.address);
                memory.loads.extend((turn > 0).then_some(load));
                let near = latest
                    .range(load.address.saturating_sub(CACHE_LINE)..load.end())
                    .map(|(_, stored): (_, &(u64, usize, Access))| stored);
                let last = near
                    .filter(|(.., store)| turn == FURTHEST && store.end() > load.address)
                    .max_by_key(|(order, ..)| *order);
                memory.reloads.extend(last.map(|&(_, stored_in, store)| Reload {
                    load,
                    store,
                    distance: turn - stored_in,
                }));
            }
            // A value from another file is not followed, so it may be new each time.
            let is_followed = effects.reads.iter().all(|input| input.file().is_none_or(|file| file == File::General));
            let inputs = general_numbers(effects.reads).map(|number| machine.general[number]);
            let hash = inputs.chain([loaded, if is_followed { 0 } else { order }]).fold(position as u64, unknown);
            let result = machine.result(instruction, loaded);
            for store in Vec::from_iter(operands.iter().filter(|operand| writes(operand.access())).map(access)) {
                machine.stored.insert(store.address, result.unwrap_or(hash));
                memory.stores.extend((turn > 0).then_some(store));
                latest.insert(store.address, (order, turn, store));
            }
            for number in general_numbers(effects.writes) {
                let first = instruction.op0_register();
                let step = if number == Register::RSP.number() {
                    instruction.stack_pointer_increment().into()
                } else {
                    instruction.memory_size().size() as i64
                };
                machine.general[number] = match result {
                    _ if general_numbers(effects.stepped).any(|stepped| stepped == number) => {
                        machine.general[number].wrapping_add_signed(step)
                    }
                    Some(value) if first.is_gpr64() && first.number() == number => value,
                    Some(value) if first.is_gpr32() && first.number() == number => value & u64::from(u32::MAX),
                    _ => unknown(hash, number as u64),
                };
            }
        }
    }
    memory
}
