//! What an instruction reads and writes, including the inputs that iced-x86 leaves out.

use std::cell::RefCell;

use iced_x86::{
    Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, RflagsBits, UsedMemory,
};

use super::location::{Location, Locations};
use super::program::Start;
use super::register::Class;

#[derive(Clone, Copy, Debug, Default)]
pub struct Effects {
    pub reads: Locations,
    pub writes: Locations,
    /// Pointers that move by a constant, and so depend on nothing but themselves.
    pub stepped: Locations,
    /// Outputs that depend on every input but themselves, as in `xchg`.
    pub exchanged: Locations,
    /// Inputs that are read only so that part of them can be kept, and feed no other output.
    pub merged: Locations,
}

impl Effects {
    /// The inputs that one output waits for.
    pub fn sources(&self, output: Location) -> Locations {
        let output = Locations::from(output);
        if self.stepped.meets(output) {
            output
        } else if self.exchanged.meets(output) {
            self.reads - output
        } else {
            self.reads - (self.merged - if Locations::FLAGS.meets(output) { Locations::FLAGS } else { output })
        }
    }
}

/// Follows straight-line code, keeping track of the x87 stack and of which addresses are the same.
/// Addresses are those of the starting state.
pub struct Tracer<'a> {
    start: &'a Start,
    top: i32,
    cells: Vec<u64>,
}

pub fn reads(access: OpAccess) -> bool {
    use OpAccess::{CondRead, Read, ReadCondWrite, ReadWrite};
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

pub fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

pub fn writes_memory(instruction: &Instruction) -> bool {
    InstructionInfoFactory::new().info(instruction).used_memory().iter().any(|used| writes(used.access()))
}

/// A write that may leave some of the old value in place has to wait for it.
fn merges(register: Register, access: OpAccess) -> bool {
    access == OpAccess::CondWrite || writes(access) && (register.is_gpr8() || register.is_gpr16())
}

fn shifts_by_cl(instruction: &Instruction) -> bool {
    use Mnemonic::{Rcl, Rcr, Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd};
    matches!(instruction.mnemonic(), Rcl | Rcr | Rol | Ror | Sal | Sar | Shl | Shld | Shr | Shrd)
        && instruction.op_kind(instruction.op_count() - 1) == OpKind::Register
}

impl<'a> Tracer<'a> {
    pub fn new(start: &'a Start) -> Self {
        Self { start, top: 0, cells: Vec::new() }
    }

    /// Where a register is now: for `st(i)` that changes with each push and pop.
    pub fn locate(&self, register: Register) -> Locations {
        if register.is_st() {
            let slot = (register.number() as i32 + self.top).rem_euclid(8);
            return Locations::register(Class::St.register(slot as usize));
        }
        Locations::register(register)
    }

    pub fn cell(&mut self, address: u64) -> Locations {
        let known = self.cells.iter().position(|&cell| cell == address);
        Locations::memory(known.unwrap_or_else(|| {
            self.cells.push(address);
            self.cells.len() - 1
        }))
    }

    /// Whether the x87 stack is as deep as at the start.
    pub fn is_balanced(&self) -> bool {
        self.top == 0
    }

    fn address(&self, memory: &UsedMemory) -> u64 {
        let value = |register: Register, _, _| Some(if register.is_gpr() { self.start.general(register) } else { 0 });
        memory.virtual_address(0, value).unwrap_or_default()
    }

    pub fn step(&mut self, instruction: &Instruction) -> Effects {
        thread_local! {
            static FACTORY: RefCell<InstructionInfoFactory> = RefCell::new(InstructionInfoFactory::new());
        }
        let mut effects = FACTORY.with_borrow_mut(|factory| self.listed(factory.info(instruction)));
        self.add_hidden(instruction, &mut effects);
        self.top += instruction.fpu_stack_increment_info().increment();
        if instruction.fpu_stack_increment_info().increment() < 0 {
            effects.writes |= self.locate(Register::ST0);
        }
        effects
    }

    fn listed(&mut self, info: &InstructionInfo) -> Effects {
        let mut effects = Effects::default();
        for used in info.used_registers() {
            let place = self.locate(used.register());
            if reads(used.access()) {
                effects.reads |= place;
            } else if merges(used.register(), used.access()) {
                effects.merged |= place;
            }
            if writes(used.access()) {
                effects.writes |= place;
            }
        }
        for used in info.used_memory() {
            let cell = self.cell(self.address(used));
            if reads(used.access()) {
                effects.reads |= cell;
            }
            if writes(used.access()) {
                effects.writes |= cell;
            }
        }
        effects
    }

    fn add_hidden(&self, instruction: &Instruction, effects: &mut Effects) {
        effects.reads |= Locations::flags(instruction.rflags_read());
        effects.writes |= Locations::flags(instruction.rflags_modified());
        if instruction.rflags_written() & RflagsBits::C3 != 0 {
            effects.writes |= Locations::X87_STATUS;
        }
        if shifts_by_cl(instruction) {
            // A count of zero leaves the flags as they were.
            effects.merged |= Locations::flags(instruction.rflags_modified());
        }
        if instruction.is_string_instruction() {
            effects.stepped = effects.writes & (self.locate(Register::RSI) | self.locate(Register::RDI));
        } else if instruction.stack_pointer_increment() != 0 {
            effects.stepped = self.locate(Register::RSP);
        }
        match instruction.mnemonic() {
            // A source of zero leaves the destination as it was.
            Mnemonic::Bsf | Mnemonic::Bsr => effects.merged |= self.locate(instruction.op0_register()),
            // Nothing waits for the halves that it leaves alone.
            Mnemonic::Vzeroupper => *effects = Effects::default(),
            Mnemonic::Fnstsw => effects.reads |= Locations::X87_STATUS,
            Mnemonic::Xchg | Mnemonic::Fxch if instruction.op0_register() != instruction.op1_register() => {
                effects.exchanged = effects.writes;
            }
            Mnemonic::Xadd if instruction.op0_register() != instruction.op1_register() => {
                effects.exchanged = self.locate(instruction.op1_register());
            }
            _ => {}
        }
        (effects.merged, effects.reads) = (effects.merged - effects.reads, effects.reads | effects.merged);
        // Even an exchange keeps the upper part of an 8- or 16-bit register.
        if instruction.op1_register().size() <= 2 {
            effects.exchanged = effects.exchanged & Locations::MEMORY;
        }
    }
}

pub fn trace(instructions: &[Instruction], start: &Start) -> Vec<Effects> {
    let mut tracer = Tracer::new(start);
    instructions.iter().map(|instruction| tracer.step(instruction)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::x86::decode;

    fn effects(bytes: &[u8]) -> Effects {
        trace(&decode(bytes, 0), &Start::default())[0]
    }

    #[test]
    fn hidden_inputs_are_listed() {
        let rax = Locations::register(Register::RAX);
        for (bytes, what) in [
            (&[0x48, 0x0f, 0x42, 0xc3][..], "cmovb rax, rbx"),
            (&[0x48, 0x0f, 0xbc, 0xc3], "bsf rax, rbx"),
            (&[0x88, 0xd8], "mov al, bl"),
            (&[0x66, 0x89, 0xd8], "mov ax, bx"),
        ] {
            assert!(effects(bytes).reads.meets(rax), "{what}");
        }
        assert!(!effects(&[0x89, 0xd8]).reads.meets(rax), "mov eax, ebx");
        assert!(effects(&[0x48, 0xd3, 0xe0]).reads.meets(Locations::FLAGS), "shl rax, cl");
    }

    #[test]
    fn a_push_onto_the_x87_stack_writes_the_new_top() {
        let fld_st1 = effects(&[0xd9, 0xc1]);
        assert_eq!(fld_st1.reads, Locations::register(Register::ST1));
        assert_eq!(fld_st1.writes, Locations::register(Register::ST7));
    }
}
