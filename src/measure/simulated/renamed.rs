//! What the renamer of a simulated core makes of each instruction of a loop.

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic as M, OpKind, Register};

use super::structure::Structure;
use super::values::{REGISTERS, number};
use crate::record::Fact::{self, *};
use crate::x86::{reads, writes};

/// The flags come after the registers.
pub const FLAGS: usize = REGISTERS;

pub struct Renamed {
    pub instruction: Instruction,
    /// But for one that synchronises the stack pointer.
    pub slots: usize,
    pub inputs: Vec<usize>,
    pub address_inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub loads: bool,
    pub stores: bool,
    pub bytes: u64,
    pub is_vector: bool,
    pub names_rsp: bool,
    /// It reads a vector through a port that stores need.
    pub takes_store_turn: bool,
    /// None if it needs no unit beyond those of its load and its store.
    pub latency: Option<f64>,
}

fn registers(instruction: &Instruction) -> impl Iterator<Item = Register> {
    (0..instruction.op_count()).map(|position| instruction.op_register(position))
}

/// The trait of a core that gives the second no slot of its own.
fn fusion(first: &Instruction, second: &Instruction) -> Option<Fact> {
    let is_plain = registers(first).all(Register::is_gpr);
    Some(match (first.mnemonic(), second.mnemonic()) {
        (M::Nop, M::Nop) => FusesNops,
        (M::Mov, M::Add) if is_plain && first.op0_register() == second.op0_register() => FusesMovAlu,
        _ if second.flow_control() != FlowControl::ConditionalBranch => return None,
        (M::Cmp, _) if is_plain => FusesCmpJcc,
        (M::Cmp, _) if registers(first).any(Register::is_gpr) => FusesCmpMemoryJcc,
        (M::Cmp, _) => FusesCmpMemoryImmediateJcc,
        (M::Test, _) => FusesTestJcc,
        (M::Add, _) => FusesAddJcc,
        (M::Sub, _) => FusesSubJcc,
        (M::And, _) => FusesAndJcc,
        (M::Inc | M::Dec, _) => FusesIncJcc,
        (M::Or, _) => FusesOrJcc,
        _ => return None,
    })
}

/// The trait of a core whose renamer does all the work.
fn elimination(instruction: &Instruction) -> Option<Fact> {
    let (to, from) = (instruction.op0_register(), instruction.op1_register());
    Some(match instruction.mnemonic() {
        M::Add if instruction.op1_kind() == OpKind::Immediate8to64 => FoldsAddImmediate,
        _ if from == Register::None => return None,
        M::Mov if to == from => EliminatesSameMov,
        M::Mov if to.is_gpr64() => EliminatesMov,
        M::Mov => EliminatesMov32,
        M::Movzx => EliminatesMovzx,
        M::Movaps | M::Movapd => EliminatesVectorMov,
        _ => return None,
    })
}

fn alone(core: &Structure, instruction: Instruction, factory: &mut InstructionInfoFactory) -> Renamed {
    let (mnemonic, info) = (instruction.mnemonic(), factory.info(&instruction));
    let accesses = |test: fn(_) -> bool| info.used_memory().iter().any(|used| test(used.access()));
    let (loads, stores) = (accesses(reads), accesses(writes));
    let address = [instruction.memory_base(), instruction.memory_index()];
    // The stack engine moves the stack pointer.
    let is_data = |register: Register| !(instruction.is_stack_instruction() && register == Register::RSP);
    let used = |test: fn(_) -> bool, flags: u32| -> Vec<usize> {
        let used = info.used_registers().iter().filter(|used| test(used.access()) && is_data(used.register()));
        used.filter_map(|used| number(used.register())).chain((flags != 0).then_some(FLAGS)).collect()
    };
    let address_inputs = Vec::from_iter(address.into_iter().filter(|_| loads || stores).filter_map(number));
    let mut inputs = used(reads, instruction.rflags_read());
    inputs.retain(|input| !address_inputs.contains(input));
    let is_zeroing = matches!(mnemonic, M::Xor | M::Xorps) && instruction.op0_register() == instruction.op1_register();
    let latency = match mnemonic {
        _ if is_zeroing || instruction.is_stack_instruction() => None,
        M::Nop | M::Jmp => None,
        M::Mov | M::Movzx | M::Movaps | M::Vmovaps | M::Movups | M::Movdqu if loads || stores => None,
        _ if elimination(&instruction).is_some_and(|fact| core.has(fact)) => None,
        M::Sqrtsd => Some(18.0),
        M::Mulpd | M::Vmulps => Some(4.0),
        M::Imul | M::Movq => Some(3.0),
        _ => Some(1.0),
    };
    let is_split = loads && instruction.op_count() == 3 && address[1] != Register::None && core.has(UnlaminatesIndexed);
    let is_vector = registers(&instruction).any(Register::is_vector_register);
    let is_complex = mnemonic == M::Lea && address[1] != Register::None && instruction.memory_displ_size() != 0;
    Renamed {
        instruction,
        slots: 1 + usize::from(is_split || is_complex && core.has(SplitsComplexLea)),
        takes_store_turn: is_vector
            && (inputs.len() == 3 || instruction.op0_register().is_gpr())
            && core.has(SharesThirdSource),
        inputs,
        address_inputs,
        outputs: used(writes, instruction.rflags_modified()),
        loads,
        stores,
        bytes: info.used_memory().first().map_or(0, |used| used.memory_size().size() as u64),
        is_vector,
        names_rsp: registers(&instruction).chain(address).any(|register| register == Register::RSP),
        latency,
    }
}

pub fn renamed(core: &Structure, body: &[Instruction]) -> Vec<Renamed> {
    let mut factory = InstructionInfoFactory::new();
    let mut all = Vec::from_iter(body.iter().map(|&instruction| alone(core, instruction, &mut factory)));
    for second in 1..all.len() {
        if all[second - 1].slots > 0 && fusion(&body[second - 1], &body[second]).is_some_and(|fact| core.has(fact)) {
            all[second].slots = 0;
        }
    }
    all
}

/// The trait of a core that hands this store's data to this load, at the same address, in the renamer.
pub fn memory_renaming(store: &Renamed, load: &Renamed) -> Option<Fact> {
    let (from, to) = (&store.instruction, &load.instruction);
    Some(match to.memory_base() {
        _ if store.address_inputs != load.address_inputs || store.bytes != load.bytes => return None,
        _ if load.names_rsp && to.memory_index() != Register::None => RenamesStackIndexed,
        _ if to.is_stack_instruction() || load.names_rsp => RenamesStack,
        _ if load.is_vector => RenamesVector,
        _ if to.mnemonic() == M::Movzx => RenamesWidening,
        _ if load.bytes < 4 => RenamesNarrow,
        _ if from.memory_displacement64() != to.memory_displacement64() => RenamesAcrossAdd,
        _ if to.memory_index() != Register::None => RenamesIndexed,
        Register::None => RenamesAbsolute,
        _ => RenamesBase,
    })
}

impl Renamed {
    pub fn names_vectors(&self) -> bool {
        (0..self.instruction.op_count()).any(|operand| self.instruction.op_register(operand).is_vector_register())
    }
}
