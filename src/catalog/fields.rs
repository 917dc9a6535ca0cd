//! The operand fields of an encoding: what each can hold.

use iced_x86::{OpCodeOperandKind as K, OpKind, Register};

use crate::x86::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// A base, and any index and displacement.
    General,
    /// A base and a vector of indices, each `lane` bytes wide.
    Vector { index: Class, lane: usize },
    /// An address in the instruction.
    Absolute,
    /// RSI or RDI, as in the string instructions.
    Pointer(OpKind),
    /// `[rbx + al]`.
    Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Any register of the class.
    Free(Class),
    Fixed(Register),
    /// A register of a kind that chains do not run through, with its printed name.
    Special(&'static str, Register),
    Memory(Addressing),
    Immediate(&'static str, OpKind),
    /// Of a branch.
    Target(&'static str),
}

pub fn field(kind: K, memory: bool) -> Field {
    let either = |class| if memory { Field::Memory(Addressing::General) } else { Field::Free(class) };
    let gather = |index, lane| Field::Memory(Addressing::Vector { index, lane });
    match kind {
        K::r8_or_mem => either(Class::R8),
        K::r16_or_mem => either(Class::R16),
        K::r32_or_mem => either(Class::R32),
        K::r64_or_mem => either(Class::R64),
        K::mm_or_mem => either(Class::Mm),
        K::xmm_or_mem => either(Class::Xmm),
        K::ymm_or_mem => either(Class::Ymm),
        K::zmm_or_mem => either(Class::Zmm),
        K::k_or_mem => either(Class::K),
        K::r8_reg | K::r8_opcode => Field::Free(Class::R8),
        K::r16_reg | K::r16_reg_mem | K::r16_rm | K::r16_opcode => Field::Free(Class::R16),
        K::r32_reg | K::r32_reg_mem | K::r32_rm | K::r32_opcode | K::r32_vvvv => Field::Free(Class::R32),
        K::r64_reg | K::r64_reg_mem | K::r64_rm | K::r64_opcode | K::r64_vvvv => Field::Free(Class::R64),
        K::k_reg | K::kp1_reg | K::k_rm | K::k_vvvv => Field::Free(Class::K),
        K::mm_reg | K::mm_rm => Field::Free(Class::Mm),
        K::xmm_reg | K::xmm_rm | K::xmm_vvvv | K::xmmp3_vvvv | K::xmm_is4 | K::xmm_is5 => Field::Free(Class::Xmm),
        K::ymm_reg | K::ymm_rm | K::ymm_vvvv | K::ymm_is4 | K::ymm_is5 => Field::Free(Class::Ymm),
        K::zmm_reg | K::zmm_rm | K::zmm_vvvv | K::zmmp3_vvvv => Field::Free(Class::Zmm),
        K::sti_opcode => Field::Free(Class::St),
        K::al => Field::Fixed(Register::AL),
        K::cl => Field::Fixed(Register::CL),
        K::ax => Field::Fixed(Register::AX),
        K::eax => Field::Fixed(Register::EAX),
        K::rax => Field::Fixed(Register::RAX),
        K::st0 => Field::Fixed(Register::ST0),
        K::fs => Field::Special("fs", Register::FS),
        K::gs => Field::Special("gs", Register::GS),
        K::seg_reg => Field::Special("sreg", Register::DS),
        K::tmm_reg => Field::Special("tmm", Register::TMM0),
        K::tmm_rm => Field::Special("tmm", Register::TMM1),
        K::tmm_vvvv => Field::Special("tmm", Register::TMM2),
        K::mem | K::sibmem => Field::Memory(Addressing::General),
        K::mem_offs => Field::Memory(Addressing::Absolute),
        K::mem_vsib32x => gather(Class::Xmm, 4),
        K::mem_vsib64x => gather(Class::Xmm, 8),
        K::mem_vsib32y => gather(Class::Ymm, 4),
        K::mem_vsib64y => gather(Class::Ymm, 8),
        K::mem_vsib32z => gather(Class::Zmm, 4),
        K::mem_vsib64z => gather(Class::Zmm, 8),
        K::seg_rSI => Field::Memory(Addressing::Pointer(OpKind::MemorySegRSI)),
        K::seg_rDI => Field::Memory(Addressing::Pointer(OpKind::MemorySegRDI)),
        K::es_rDI => Field::Memory(Addressing::Pointer(OpKind::MemoryESRDI)),
        K::seg_rBX_al => Field::Memory(Addressing::Table),
        K::imm8_const_1 => Field::Immediate("1", OpKind::Immediate8),
        K::imm4_m2z => Field::Immediate("imm4", OpKind::Immediate8),
        K::imm8 => Field::Immediate("imm8", OpKind::Immediate8),
        K::imm8sex16 => Field::Immediate("imm8", OpKind::Immediate8to16),
        K::imm8sex32 => Field::Immediate("imm8", OpKind::Immediate8to32),
        K::imm8sex64 => Field::Immediate("imm8", OpKind::Immediate8to64),
        K::imm16 => Field::Immediate("imm16", OpKind::Immediate16),
        K::imm32 => Field::Immediate("imm32", OpKind::Immediate32),
        K::imm32sex64 => Field::Immediate("imm32", OpKind::Immediate32to64),
        K::imm64 => Field::Immediate("imm64", OpKind::Immediate64),
        K::br64_1 => Field::Target("rel8"),
        K::br64_4 => Field::Target("rel32"),
        other => unreachable!("{other:?} belongs to a far branch, a port or a system instruction"),
    }
}
