//! What one instruction does to the values that are followed.

use std::collections::{BTreeMap, HashMap};

use iced_x86::{
    ConditionCode, EncodingKind, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, UsedMemory,
};

use super::numbers::arithmetic;
use super::sum::{Comparison, Sum, Unknown};
use super::{Flow, MemoryReference, Provenance};
use crate::sorted::SortedMap;
use crate::x86::{Element, reads, writes};

/// A sum of more unknowns than this is no address and no count.
const MOST_TERMS: usize = 8;

/// The values at one point of the code. What is not here has not changed.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub registers: SortedMap<Register, Sum>,
    pub stored: BTreeMap<Sum, Sum>,
    pub flags: Comparison,
    /// How many calls deep this is.
    pub depth: usize,
}

#[derive(Default)]
pub struct Evaluator {
    pub flow: Flow,
    pub inputs: SortedMap<Register, Unknown>,
    /// By address.
    pub cells: BTreeMap<Sum, Unknown>,
    /// By instruction and operand: the reference, and the cell that it loaded.
    seen: HashMap<(u64, usize), (usize, Option<Unknown>)>,
    results: HashMap<(u64, Vec<Sum>), Unknown>,
}

fn alignment(instruction: &Instruction, size: usize) -> u64 {
    use Mnemonic::{Fxrstor, Fxrstor64, Fxsave, Fxsave64, Lddqu, Maskmovdqu, Movdqu, Movupd, Movups};
    if size < 16 {
        return 1;
    }
    let name = format!("{:?}", instruction.mnemonic());
    match (instruction.encoding(), instruction.mnemonic()) {
        (_, Fxsave | Fxsave64 | Fxrstor | Fxrstor64) => 16,
        (_, Movups | Movupd | Movdqu | Lddqu | Maskmovdqu) => 1,
        (EncodingKind::Legacy, _) if size == 16 && !name.contains("str") => 16,
        _ if ["Vmovap", "Vmovdqa", "Vmovnt"].iter().any(|start| name.starts_with(start)) => size as u64,
        _ => 1,
    }
}

impl Evaluator {
    fn fresh(&mut self, provenance: Provenance) -> Unknown {
        self.flow.provenances.push(provenance);
        Unknown(self.flow.provenances.len() - 1)
    }

    pub fn read(&mut self, values: &Contents, register: Register) -> Sum {
        let whole = register.full_register();
        if register == Register::None || register.is_segment_register() && !matches!(whole, Register::FS | Register::GS)
        {
            return Sum::default();
        } else if let Some(value) = values.registers.get(&whole) {
            return value.clone();
        }
        let unknown = self.inputs.get(&whole).copied().unwrap_or_else(|| self.fresh(Provenance::Register(whole)));
        self.inputs.insert(whole, unknown);
        unknown.into()
    }

    /// The same inputs at the same place give the same unknown, so that what is invariant looks it.
    fn result(&mut self, place: u64, inputs: Vec<Sum>, keeps_pointer: bool) -> Sum {
        let (from, key) = (inputs.iter().flat_map(Sum::unknowns).collect(), (place, inputs));
        let unknown =
            self.results.get(&key).copied().unwrap_or_else(|| self.fresh(Provenance::Computed { from, keeps_pointer }));
        self.results.insert(key, unknown);
        unknown.into()
    }

    pub fn computed(&mut self, instruction: &Instruction, inputs: Vec<Sum>) -> Sum {
        use Mnemonic::{Adc, And, Btr, Bts, Movq, Or, Pextrq, Sbb, Vmovq, Vpextrq, Xor};
        let is_choice = instruction.condition_code() != ConditionCode::None && instruction.op_count() == 2;
        let is_near =
            matches!(instruction.mnemonic(), Or | Xor | And | Adc | Sbb | Bts | Btr | Movq | Vmovq | Pextrq | Vpextrq);
        let is_masked =
            instruction.mnemonic() == And && instruction.try_immediate(1).is_ok_and(|mask| mask as i32 >= 0);
        self.result(instruction.ip(), inputs, is_choice || is_near && !is_masked)
    }

    fn address(&mut self, values: &Contents, base: Register, index: Register, scale: u32, displacement: u64) -> Sum {
        let mut offset = self.read(values, index) * scale.into();
        if index.is_vector_register() {
            self.flow.zeros.push(std::mem::take(&mut offset));
        }
        self.read(values, base) + &offset + displacement as i64
    }

    /// Notes a use of memory. Gives its address, and what it loads if it does.
    fn refer(
        &mut self,
        values: &Contents,
        instruction: &Instruction,
        number: usize,
        used: &UsedMemory,
    ) -> (Sum, Option<Sum>) {
        let address = self.address(values, used.base(), used.index(), used.scale(), used.displacement())
            + &self.read(values, used.segment());
        let key = (instruction.ip(), number);
        let (reference, mut cell) = self.seen.get(&key).copied().unwrap_or((self.flow.references.len(), None));
        if let Some(first) = self.flow.references.get_mut(reference) {
            first.stride = address.clone() - &first.address;
        } else {
            let sizes = [used.memory_size().size(), instruction.memory_size().size()];
            let size = sizes.into_iter().find(|&size| size > 0).unwrap_or(1);
            let is_scalar =
                !(0..instruction.op_count()).any(|position| instruction.op_register(position).is_vector_register());
            let element =
                if is_scalar { Some(Element::of_memory(used.memory_size())) } else { arithmetic(instruction) };
            let base = self.read(values, used.base());
            self.flow.references.push(MemoryReference {
                at: instruction.ip(),
                address: address.clone(),
                stride: Sum::default(),
                base,
                size,
                alignment: alignment(instruction, size),
                is_write: writes(used.access()),
                element,
            });
        }
        let loaded = reads(used.access()).then(|| {
            values.stored.get(&address).cloned().unwrap_or_else(|| {
                // What a load meets in later passes is taken to be like what it met in the first.
                let known = self.cells.get(&address).copied().or(cell);
                let unknown = known.unwrap_or_else(|| self.fresh(Provenance::Cell(reference)));
                self.cells.insert(address.clone(), *cell.insert(unknown));
                unknown.into()
            })
        });
        self.seen.insert(key, (reference, cell));
        (address, loaded)
    }

    fn operand(&mut self, values: &Contents, instruction: &Instruction, position: u32, loaded: Option<&Sum>) -> Sum {
        match instruction.op_kind(position) {
            _ if position >= instruction.op_count() => Sum::default(),
            OpKind::Register => self.read(values, instruction.op_register(position)),
            OpKind::Immediate32 => Sum::constant((instruction.immediate32() as i32).into()),
            _ => instruction
                .try_immediate(position)
                .map_or_else(|_| loaded.cloned().unwrap_or_default(), |value| Sum::constant(value as i64)),
        }
    }

    /// The result, if it is a sum of the inputs.
    fn linear(&mut self, values: &Contents, instruction: &Instruction, loaded: Option<&Sum>) -> Option<Sum> {
        use Mnemonic as M;
        let is_same =
            instruction.op1_kind() == OpKind::Register && instruction.op0_register() == instruction.op1_register();
        let mut operand = |position| self.operand(values, instruction, position, loaded);
        Some(match instruction.mnemonic() {
            M::Xor | M::Sub if is_same => Sum::default(),
            M::Mov | M::Movsxd => operand(1),
            M::Movzx | M::Movsx | M::Pop => loaded?.clone(),
            M::Push => operand(0),
            M::Call => Sum::constant(instruction.next_ip() as i64),
            M::Add => operand(0) + &operand(1),
            M::Sub => operand(0) - &operand(1),
            M::Inc => operand(0) + 1,
            M::Dec => operand(0) + -1,
            M::Neg => operand(0) * -1,
            M::Not => operand(0) * -1 + -1,
            M::Shl | M::Sal => operand(0) * (1 << operand(1).as_constant().filter(|count| (0..32).contains(count))?),
            M::Imul if instruction.op_count() == 3 => operand(1) * operand(2).constant,
            // Aligning a pointer hardly moves it.
            M::And if operand(1).as_constant().is_some_and(|mask| (-4096..0).contains(&mask)) => operand(0),
            M::Cdqe => self.read(values, Register::RAX),
            M::Lea if instruction.is_ip_rel_memory_operand() => {
                Sum::constant(instruction.ip_rel_memory_address() as i64)
            }
            M::Lea => {
                let (base, index) = (instruction.memory_base(), instruction.memory_index());
                self.address(values, base, index, instruction.memory_index_scale(), instruction.memory_displacement64())
            }
            _ => return None,
        })
        .filter(|sum| sum.terms.len() <= MOST_TERMS)
    }

    fn compare(
        &mut self,
        values: &Contents,
        instruction: &Instruction,
        loaded: Option<&Sum>,
        result: &Sum,
    ) -> Comparison {
        let size = if instruction.op0_kind() == OpKind::Register {
            instruction.op0_register().size()
        } else {
            instruction.memory_size().size()
        };
        let registers = [instruction.op0_register(), instruction.op1_register()];
        let is_same = registers[0] == registers[1] && registers[0] != Register::None;
        let mut operand = |position| self.operand(values, instruction, position, loaded);
        let (left, right, other) = match instruction.mnemonic() {
            Mnemonic::Cmp | Mnemonic::Sub if !is_same => (operand(0), operand(1), registers[1]),
            Mnemonic::Test | Mnemonic::Or | Mnemonic::And if is_same => (operand(0), Sum::default(), Register::None),
            _ => (result.clone(), Sum::default(), Register::None),
        };
        let is_addition = instruction.mnemonic() == Mnemonic::Add;
        Comparison { left, right, size, registers: [registers[0], other].map(Register::full_register), is_addition }
    }

    /// The registers that change in their own way, whatever the result is.
    fn side_effects(
        &mut self,
        values: &Contents,
        instruction: &Instruction,
        loaded: Option<&Sum>,
    ) -> Vec<(Register, Sum)> {
        let mut changed = Vec::new();
        if instruction.is_string_instruction() {
            let is_repeated = instruction.has_rep_prefix() || instruction.has_repne_prefix();
            let pointers = instruction.op_kinds().filter_map(|kind| match kind {
                OpKind::MemorySegRSI => Some(Register::RSI),
                OpKind::MemoryESRDI => Some(Register::RDI),
                _ => None,
            });
            for register in pointers.chain(is_repeated.then_some(Register::RCX)) {
                let value = self.read(values, register);
                self.flow.repeats.extend(is_repeated.then(|| value.clone()));
                let step = instruction.memory_size().size() as i64;
                changed.push((register, if register == Register::RCX { Sum::default() } else { value + step }));
            }
        }
        match (instruction.mnemonic(), instruction.stack_pointer_increment()) {
            (Mnemonic::Leave, _) => changed.extend([
                (Register::RSP, self.read(values, Register::RBP) + 8),
                (Register::RBP, loaded.cloned().unwrap_or_default()),
            ]),
            (Mnemonic::Loop, _) => changed.push((Register::RCX, self.read(values, Register::RCX) + -1)),
            (Mnemonic::Xchg, _) => {
                for (to, from) in
                    [(0, 1), (1, 0)].into_iter().filter(|(to, _)| instruction.op_kind(*to) == OpKind::Register)
                {
                    changed.push((
                        instruction.op_register(to).full_register(),
                        self.operand(values, instruction, from, loaded),
                    ));
                }
            }
            (Mnemonic::Div | Mnemonic::Idiv, _) => {
                let (upper, divisor) = (self.read(values, Register::RDX), self.operand(values, instruction, 0, loaded));
                let is_input = |&sole: &Unknown| upper != divisor && !self.flow.is_computed(sole);
                let zero = upper.sole().filter(is_input);
                self.flow.zeros.extend(zero.map(Sum::from));
                self.flow.divisors.push(divisor);
            }
            (_, 0) => {}
            (_, moved) => changed.push((Register::RSP, self.read(values, Register::RSP) + i64::from(moved))),
        }
        changed
    }

    /// Gives what the instruction loaded.
    pub fn step(&mut self, values: &mut Contents, instruction: &Instruction) -> Option<Sum> {
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(instruction);
        let (mut loaded, mut stores) = (None, Vec::new());
        for (number, used) in
            info.used_memory().iter().enumerate().filter(|(_, used)| used.access() != OpAccess::NoMemAccess)
        {
            let (address, value) = self.refer(values, instruction, number, used);
            stores.extend(writes(used.access()).then_some(address));
            loaded = loaded.or(value);
        }
        let result = self.linear(values, instruction, loaded.as_ref()).unwrap_or_else(|| {
            let is_data = |register: &Register| {
                let is_operand =
                    (0..instruction.op_count()).any(|position| instruction.op_register(position) == *register);
                is_operand
                    || ![instruction.memory_base(), instruction.memory_index(), instruction.memory_segment()]
                        .contains(register)
            };
            let is_input = |access| reads(access) || access == OpAccess::CondWrite;
            let read = info.used_registers().iter().filter(|used| is_input(used.access())).map(|used| used.register());
            let mut inputs: Vec<Sum> =
                read.filter(is_data).map(|register| self.read(values, register)).chain(loaded.clone()).collect();
            if instruction.rflags_read() != 0 {
                // The flags choose a value, and are never the value.
                inputs.push(self.result(instruction.next_ip() - 1, vec![values.flags.difference()], false));
            }
            self.computed(instruction, inputs)
        });
        let side_effects = self.side_effects(values, instruction, loaded.as_ref());
        if instruction.rflags_modified() != 0 {
            values.flags = self.compare(values, instruction, loaded.as_ref(), &result);
        }
        let written = info
            .used_registers()
            .iter()
            .filter(|used| writes(used.access()) && instruction.mnemonic() != Mnemonic::Vzeroupper);
        values
            .registers
            .extend(written.map(|used| (used.register().full_register(), result.clone())).chain(side_effects));
        values.stored.extend(stores.into_iter().map(|address| (address, result.clone())));
        loaded
    }
}
