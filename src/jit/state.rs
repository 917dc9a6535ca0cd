//! Registers to and from memory.
//!
//! Every starting value comes from a plain load. How a register was written can change the timing
//! of what reads it, and a load is what real code does.

use anyhow::{Context, Result};
use dynasmrt::{DynasmApi, dynasm};
use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::Assembler;
use super::frame::Variables;
use crate::x86::{Class, Features, Start, encode, register_name};

/// The load and the store for a register, and the width at which they see it.
fn moves(register: Register, features: Features) -> Result<(Register, Code, Code)> {
    let class = Class::of(register).context("not a data register")?;
    let is_high = register.is_vector_register() && register.number() >= 16;
    let candidates: &[(Class, Code, Code)] = match class {
        Class::R8 | Class::R16 | Class::R32 | Class::R64 => &[(Class::R64, Code::Mov_r64_rm64, Code::Mov_rm64_r64)],
        Class::Xmm if is_high => &[(class, Code::EVEX_Vmovdqu64_xmm_k1z_xmmm128, Code::EVEX_Vmovdqu64_xmmm128_k1z_xmm)],
        Class::Ymm if is_high => &[(class, Code::EVEX_Vmovdqu64_ymm_k1z_ymmm256, Code::EVEX_Vmovdqu64_ymmm256_k1z_ymm)],
        Class::Xmm => &[
            (class, Code::VEX_Vmovdqu_xmm_xmmm128, Code::VEX_Vmovdqu_xmmm128_xmm),
            (class, Code::Movdqu_xmm_xmmm128, Code::Movdqu_xmmm128_xmm),
        ],
        Class::Ymm => &[(class, Code::VEX_Vmovdqu_ymm_ymmm256, Code::VEX_Vmovdqu_ymmm256_ymm)],
        Class::Zmm => &[(class, Code::EVEX_Vmovdqu64_zmm_k1z_zmmm512, Code::EVEX_Vmovdqu64_zmmm512_k1z_zmm)],
        Class::K => &[
            (class, Code::VEX_Kmovq_kr_km64, Code::VEX_Kmovq_m64_kr),
            (class, Code::VEX_Kmovw_kr_km16, Code::VEX_Kmovw_m16_kr),
        ],
        Class::Mm => &[(class, Code::Movq_mm_mmm64, Code::Movq_mmm64_mm)],
        Class::St => &[(class, Code::Fld_m80fp, Code::Fstp_m80fp)],
    };
    let legal = candidates.iter().find(|(_, load, _)| features.runs(*load));
    let &(class, load, store) = legal.with_context(|| format!("this CPU has no {}", register_name(register)))?;
    Ok((class.view(register), load, store))
}

pub fn load(
    assembler: &mut Assembler,
    start: &Start,
    features: Features,
    variables: Variables,
    data: &mut Vec<u8>,
) -> Result<()> {
    // The flags go first, since loading them takes the stack, and nothing after changes them.
    dynasm!(assembler; .arch x64; push DWORD start.flags as i32; popfq);
    let mut loads = Vec::new();
    // Backwards, so that the deepest x87 register is pushed first.
    for (register, value) in start.registers().rev() {
        let place = MemoryOperand::with_displ(variables.address() + data.len() as u64, 8);
        data.extend(value.0);
        let (register, code, _) = moves(register, features)?;
        loads.push(if register.is_st() {
            Instruction::with1(code, place)
        } else {
            Instruction::with2(code, register, place)
        }?);
    }
    assembler.extend(encode(&loads)?);
    Ok(())
}

pub fn store(
    assembler: &mut Assembler,
    registers: &[Register],
    features: Features,
    variables: Variables,
) -> Result<()> {
    for (number, &register) in registers.iter().enumerate() {
        let (register, _, code) = moves(register, features)?;
        assembler.extend(encode([&Instruction::with2(
            code,
            MemoryOperand::with_displ(variables.dump(number), 8),
            register,
        )?])?);
    }
    Ok(())
}
