//! How the loop counts its trips without touching anything that the body uses.
//!
//! `dec; jnz` is cheapest, but writes the flags. Where they carry something from one pass to the
//! next, the loop counts with `lea` and branches with `jrcxz`.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, dynasm};
use iced_x86::{FlowControl, Register};

use super::Assembler;
use super::frame::Variables;
use crate::x86::{Class, Locations, Program, trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Countdown {
    InRegister(Register),
    InMemory,
    InRcx,
    /// In memory, by way of RCX, which is saved and restored.
    ThroughRcx,
}

impl Countdown {
    pub fn choose(program: &Program) -> Self {
        let body = program.body.instructions();
        let (mut used, mut flags_set, mut needs_flags) = (Locations::NONE, Locations::NONE, false);
        let mut may_have_branched = false;
        for (instruction, effects) in body.iter().zip(trace(body, &program.start)) {
            // There is no telling what a called function, the kernel or an unknown instruction uses.
            if instruction.is_invalid()
                || matches!(
                    instruction.flow_control(),
                    FlowControl::Call | FlowControl::IndirectCall | FlowControl::Interrupt
                )
            {
                return Self::ThroughRcx;
            }
            used |= effects.reads | effects.writes;
            needs_flags |= (effects.reads - flags_set).meets(Locations::FLAGS);
            if !may_have_branched {
                flags_set |= effects.writes;
            }
            may_have_branched |= instruction.flow_control() != FlowControl::Next;
        }
        let is_free = |register: &Register| !used.meets(Locations::register(*register));
        let wished = program.sandbox.as_ref().and_then(|sandbox| sandbox.loop_register);
        let others =
            (0..16).rev().map(|number| Class::R64.register(number)).filter(|&register| register != Register::RSP);
        match (needs_flags, wished.into_iter().chain(others).find(is_free)) {
            (true, _) if is_free(&Register::RCX) => Self::InRcx,
            (true, _) => Self::ThroughRcx,
            (false, Some(register)) => Self::InRegister(register),
            (false, None) => Self::InMemory,
        }
    }

    pub fn load(self, assembler: &mut Assembler, variables: Variables) {
        let register = match self {
            Self::InRegister(register) => register,
            Self::InRcx => Register::RCX,
            Self::InMemory | Self::ThroughRcx => return,
        };
        dynasm!(assembler; .arch x64; mov Rq(register.number() as u8), [variables.trips()]);
    }

    pub fn emit(self, assembler: &mut Assembler, variables: Variables, top: DynamicLabel) {
        let (trips, saved) = (variables.trips(), variables.spill(1));
        match self {
            Self::InRegister(register) => dynasm!(assembler; .arch x64; dec Rq(register.number() as u8); jnz =>top),
            Self::InMemory => dynasm!(assembler; .arch x64; dec QWORD [trips]; jnz =>top),
            Self::InRcx => dynasm!(assembler; .arch x64; lea rcx, [rcx - 1]; jrcxz >done; jmp =>top; done:),
            Self::ThroughRcx => dynasm!(assembler; .arch x64
                ; mov [saved], rcx
                ; mov rcx, [trips]
                ; lea rcx, [rcx - 1]
                ; mov [trips], rcx
                ; jrcxz >done
                ; mov rcx, [saved]
                ; jmp =>top
                ; done:
            ),
        }
    }
}
