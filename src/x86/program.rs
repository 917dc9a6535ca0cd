//! A loop body, and the state that it starts from.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use iced_x86::{Instruction, Register};
use serde::{Deserialize, Serialize};

use super::code::{decode, widest_operand};
use super::register::{Class, register_name};
use super::value::Value;
use crate::sorted::SortedMap;

/// Machine code that can be copied anywhere once its links are mended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// The address that it was assembled for.
    pub origin: u64,
    pub links: Vec<Link>,
    decoded: Decoded,
}

/// The instructions of some bytes, which all copies share. They say nothing that the bytes do not.
#[derive(Clone, Debug, Default)]
struct Decoded(Arc<OnceLock<Vec<Instruction>>>);

impl PartialEq for Decoded {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Decoded {}

impl Hash for Decoded {
    fn hash<H: Hasher>(&self, _: &mut H) {}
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
    pub fn new(bytes: Vec<u8>, origin: u64, links: Vec<Link>) -> Self {
        Self { bytes, origin, links, decoded: Decoded::default() }
    }

    /// They are decoded once.
    pub fn instructions(&self) -> &[Instruction] {
        self.decoded.0.get_or_init(|| decode(&self.bytes, self.origin))
    }
}

/// Memory that holds one pattern over and over.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fill {
    pub address: u64,
    pub length: usize,
    #[serde(with = "serde_bytes")]
    pub pattern: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Start {
    /// Each register at the width that is loaded. The x87 stack is as deep as its last register.
    registers: SortedMap<Register, Value>,
    pub flags: u64,
    pub mxcsr: u32,
    /// Written again before every run.
    pub memory: Vec<Fill>,
}

impl Default for Start {
    fn default() -> Self {
        Self { registers: SortedMap::new(), flags: 0, mxcsr: Self::DEFAULT_MXCSR, memory: Vec::new() }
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
    #[serde(with = "serde_bytes")]
    pub pattern: Vec<u8>,
    /// The offsets that hold the pattern. The rest holds zeros, which cost nothing until they are used.
    pub filled: Range<usize>,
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
    /// How many copies of the body a trip is known to bear.
    pub copies: Option<usize>,
    /// In bytes, of the body and of the functions that it calls.
    pub widest_operand: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    pub body: Code,
    /// Runs before each timed run.
    pub setup: Code,
    pub start: Start,
    pub strides: Vec<Stride>,
    /// Runs after each trip. It uses only registers that the body does.
    pub rewind: Code,
    pub sandbox: Option<Sandbox>,
}

impl Program {
    /// The copies of a body in one trip take about this many bytes, which hide the loop's own cost and fit every
    /// micro-op cache.
    pub const TRIP_BYTES: usize = 600;

    pub fn new(bytes: Vec<u8>, start: Start) -> Self {
        Self { body: Code::new(bytes, 0, Vec::new()), start, ..Self::default() }
    }

    /// The size in bytes of the widest register or memory operand that it may use.
    pub fn widest_operand(&self) -> usize {
        self.sandbox.as_ref().map_or_else(|| widest_operand(self.body.instructions()), |sandbox| sandbox.widest_operand)
    }

    /// For a user's program.
    pub fn limit_copies(&mut self, copies: usize) {
        self.sandbox.iter_mut().for_each(|sandbox| sandbox.copies = Some(copies));
    }
}

impl AsRef<Program> for Program {
    fn as_ref(&self) -> &Self {
        self
    }
}
