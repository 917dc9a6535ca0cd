//! A loop body, and the state that it starts from.

use std::collections::BTreeMap;

use iced_x86::{Instruction, Register};
use serde::{Deserialize, Serialize};

use super::code::decode;
use super::register::{Class, register_name};
use super::value::Value;

/// Machine code that can be copied anywhere once its links are mended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// The address that it was assembled for.
    pub origin: u64,
    pub links: Vec<Link>,
}

/// A 32-bit relative reference to something outside the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    /// The offset of the four bytes.
    pub field: usize,
    /// The offset of the next instruction, from which they count.
    pub next: usize,
    pub target: u64,
}

impl Code {
    pub fn instructions(&self) -> Vec<Instruction> {
        decode(&self.bytes, self.origin)
    }
}

/// Memory that holds one pattern over and over.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fill {
    pub address: u64,
    pub length: usize,
    pub pattern: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Start {
    /// Each register at the width that is loaded. The x87 stack is as deep as its last register.
    registers: BTreeMap<Register, Value>,
    pub flags: u64,
    pub mxcsr: u32,
    /// Written again before every run.
    pub memory: Vec<Fill>,
}

impl Default for Start {
    fn default() -> Self {
        Self { registers: BTreeMap::new(), flags: 0, mxcsr: Self::DEFAULT_MXCSR, memory: Vec::new() }
    }
}

impl Start {
    pub const DEFAULT_MXCSR: u32 = 0x1f80;

    /// Replaces any earlier value of the register. A vector register keeps the widest width given.
    pub fn set(&mut self, register: Register, value: Value) {
        let mut widest = if register.is_gpr() { register.full_register() } else { register };
        self.registers.retain(|&other, _| {
            let same = other.full_register() == register.full_register();
            if same && other.size() > widest.size() {
                widest = other;
            }
            !same
        });
        self.registers.insert(widest, value);
    }

    pub fn get(&self, register: Register) -> Option<Value> {
        let mut entries = self.registers();
        entries.find(|(other, _)| other.full_register() == register.full_register()).map(|(_, value)| value)
    }

    pub fn general(&self, register: Register) -> u64 {
        self.get(Class::R64.view(register)).map_or(0, Value::low)
    }

    pub fn registers(&self) -> impl DoubleEndedIterator<Item = (Register, Value)> {
        self.registers.iter().map(|(&register, &value)| (register, value))
    }

    /// One line, such as `rax=0x1 ymm2=8*0x3f800000 [0x6b480000]=64*0x1`.
    pub fn print(&self) -> String {
        let registers = self
            .registers()
            .map(|(register, value)| format!("{}={}", register_name(register), value.print(register.size())));
        let memory = self.memory.iter().map(|fill| {
            let value = Value::lanes(1, |byte| fill.pattern[byte % fill.pattern.len()].into());
            format!("[{:#x}]={}", fill.address, value.print(64))
        });
        let mut parts: Vec<String> = registers.chain(memory).collect();
        if self.flags != 0 {
            parts.push(format!("flags={:#x}", self.flags));
        }
        if self.mxcsr != Self::DEFAULT_MXCSR {
            parts.push(format!("mxcsr={:#x}", self.mxcsr));
        }
        parts.join(" ")
    }
}

/// A pointer that each pass moves. The loop takes it back after each trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stride {
    pub pointer: Register,
    pub bytes: i32,
}

/// Writable memory that shows at one or more addresses.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Block {
    pub addresses: Vec<u64>,
    pub length: usize,
    pub pattern: Vec<u8>,
}

/// Executable memory outside the loop: the functions that a snippet calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// What a user's code gets beyond generated code: a process of its own, furnished like this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sandbox {
    pub blocks: Vec<Block>,
    pub sections: Vec<Section>,
    /// The bases of FS and GS.
    pub segments: [u64; 2],
    /// Where the first copy of the body must be.
    pub address: Option<u64>,
    pub loop_register: Option<Register>,
    pub allow_syscalls: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    pub body: Code,
    /// Runs before each timed run.
    pub setup: Code,
    pub start: Start,
    pub strides: Vec<Stride>,
    pub sandbox: Option<Sandbox>,
}

impl Program {
    pub fn new(bytes: Vec<u8>, start: Start) -> Self {
        Self { body: Code { bytes, ..Code::default() }, start, ..Self::default() }
    }

    /// The size in bytes of the widest register or memory operand that it may use.
    pub fn widest_operand(&self) -> usize {
        let width = |instruction: &Instruction| {
            let registers = (0..instruction.op_count()).map(|position| instruction.op_register(position).size());
            // A broadcast or a gather is as wide as the operation, whatever it loads and writes.
            let implied = [instruction.op_code().memory_size().size(), instruction.memory_index().size()];
            registers.chain(implied).filter(|size| *size <= 64).max().unwrap_or(0)
        };
        // A function that the body calls is in a section.
        let body = self.body.instructions();
        let sections = self
            .sandbox
            .iter()
            .filter(|_| body.iter().any(Instruction::is_call_near))
            .flat_map(|sandbox| &sandbox.sections);
        let called: Vec<Instruction> = sections.flat_map(|section| decode(&section.bytes, 0)).collect();
        body.iter().chain(&called).map(width).max().unwrap_or(0)
    }
}
