//! What a real instruction has beyond its form, and that can change its timing.

use std::fmt::{self, Display};

use iced_x86::{Instruction, OpKind, Register};

use crate::text::joined;

/// The shape of an address. One relative to RIP counts as a displacement alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypedAddress {
    pub has_base: bool,
    /// None without an index.
    pub scale: Option<u8>,
    pub displacement: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Typed {
    /// In their order. Each is None where it is the catalog's own.
    pub immediates: [Option<u64>; 2],
    /// None for a base alone.
    pub address: Option<TypedAddress>,
    /// For each operand, the first one that is the same register, if that is another.
    pub same_as: [Option<u8>; 5],
}

impl Typed {
    /// How `typed` differs from `example`, which has the same opcode. `is_free` tells the operands
    /// whose register is ours to choose.
    pub fn of(typed: &Instruction, example: &Instruction, is_free: impl Fn(u32) -> bool) -> Self {
        let mut found = Self::default();
        let immediates =
            (0..typed.op_count()).filter_map(|at| typed.try_immediate(at).ok().zip(example.try_immediate(at).ok()));
        for (kept, (own, usual)) in found.immediates.iter_mut().zip(immediates) {
            *kept = (own != usual).then_some(own);
        }
        for position in (0..typed.op_count()).filter(|&position| is_free(position)) {
            let is_same =
                |earlier: &u32| is_free(*earlier) && typed.op_register(*earlier) == typed.op_register(position);
            found.same_as[position as usize] = (0..position).find(is_same).map(|earlier| earlier as u8);
        }
        let has_plain_address = example.op_kinds().any(|kind| kind == OpKind::Memory)
            && example.memory_base().is_gpr()
            && example.memory_index() == Register::None;
        let has_base = typed.memory_base().is_gpr();
        let address = TypedAddress {
            has_base,
            scale: (typed.memory_index() != Register::None).then(|| typed.memory_index_scale() as u8),
            displacement: if has_base { typed.memory_displacement32() as i32 } else { 0 },
        };
        let base_alone = TypedAddress { has_base: true, scale: None, displacement: 0 };
        found.address = Some(address).filter(|address| has_plain_address && *address != base_alone);
        found
    }

    pub fn is_plain(self) -> bool {
        self == Self::default()
    }

    pub fn repeats_a_register(self) -> bool {
        self.same_as.iter().any(Option::is_some)
    }

    /// Whether the operands at two positions are one register.
    pub fn ties(self, one: u8, other: u8) -> bool {
        let first = |position: u8| self.same_as[usize::from(position)].unwrap_or(position);
        first(one) == first(other)
    }
}

impl Display for TypedAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = if self.has_base { "base" } else { "address" };
        let index = self.scale.map(|scale| format!("+index*{scale}")).unwrap_or_default();
        let displacement =
            Some(self.displacement).filter(|by| *by != 0).map(|by| format!("{by:+}")).unwrap_or_default();
        write!(f, "[{start}{index}{displacement}]")
    }
}

/// Such as `op1=op0 imm=7 [base+index*8]`.
impl Display for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let same = (0..).zip(self.same_as).filter_map(|(position, first)| Some(format!("op{position}=op{}", first?)));
        let immediates = ["imm", "imm2"]
            .iter()
            .zip(self.immediates)
            .filter_map(|(name, value)| Some(format!("{name}={}", value? as i64)));
        f.write_str(&joined(same.chain(immediates).chain(self.address.map(|address| address.to_string())), " "))
    }
}
