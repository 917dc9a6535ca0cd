//! The legs of a chain: each instruction on it, as a path of its own form.

use anyhow::{Context, Result};
use iced_x86::{Code, Instruction};

use super::Generator;
use super::draft::Role;
use super::latency::{Chain, PathSpec};
use super::partners::Charge;
use super::reference::Reference;
use crate::catalog::Form;
use crate::record::Convention;
use crate::x86::{Features, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leg {
    Subject,
    /// A partner that can be timed on its own.
    Measured(Reference),
    /// A partner whose one-way latency is that of its form's [`Generator::partner_path`].
    Partner(Form),
}

/// How a convention sets the latency of the way out of a register file. All other legs follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// Half of what it takes together with the way back in, which is the last leg of its loop.
    HalfTrip,
    /// What is left of a loop through the first form's load, if that is as long as the second's.
    AfterLoad(Code, Code),
    /// What is left of a loop whose way back in is in VEX, so that both encodings of a file have one constant.
    AmongVex,
}

#[rustfmt::skip]
const ANCHORS: &[(Code, Convention, Anchor)] = &[
    (Code::Movq_rm64_xmm, Convention::Vector, Anchor::AmongVex),
    (Code::Movq_rm64_xmm, Convention::Vector, Anchor::HalfTrip),
    (Code::VEX_Vmovq_rm64_xmm, Convention::Vector, Anchor::HalfTrip),
    (Code::Movq_rm64_mm, Convention::Mmx, Anchor::HalfTrip),
    (Code::VEX_Kmovw_r32_kr, Convention::Mask, Anchor::HalfTrip),
    (Code::Fnstsw_AX, Convention::Fpsw, Anchor::HalfTrip),
    (Code::Fucomi_st0_sti, Convention::X87, Anchor::AfterLoad(Code::Fld_m64fp, Code::Movdqu_xmm_xmmm128)),
];

/// The first row that the CPU can run.
pub fn anchor(form: Form, features: Features) -> Option<(Convention, Anchor)> {
    let runs = |anchor: &Anchor| *anchor != Anchor::AmongVex || features.runs(Code::VEX_Vmovq_xmm_rm64);
    ANCHORS
        .iter()
        .find(|(code, _, anchor)| *code == form.code && !form.memory && runs(anchor))
        .map(|&(_, convention, anchor)| (convention, anchor))
}

impl Chain {
    /// In the order of the loop, in which each waits for the one before.
    pub fn legs(&self) -> Result<Vec<Leg>> {
        let leg = |(instruction, role): (&Instruction, &Role)| match *role {
            Role::Subject { .. } => Some(Some(Leg::Subject)),
            Role::Partner(Charge::Measured(reference)) => Some(Some(Leg::Measured(reference))),
            Role::Partner(Charge::AtLeast(_)) => Some(Form::of_instruction(instruction).map(Leg::Partner)),
            Role::Cut | Role::Padding => None,
        };
        let legs: Option<_> = self.program.body.instructions().iter().zip(&self.roles).filter_map(leg).collect();
        legs.context("a partner is not in the catalog")
    }
}

impl Generator {
    /// The path by which this form, as a partner, carries a chain.
    pub fn partner_path(&self) -> Result<PathSpec> {
        use Operand::{Explicit, Flags, Mask, Memory, X87Status};
        let rank = |path: &PathSpec| {
            let input = [Mask, Memory, Flags, X87Status, Explicit(1)].iter().position(|input| *input == path.from);
            (input.unwrap_or(usize::MAX), path.to == X87Status)
        };
        self.paths().into_iter().filter(|path| path.case.is_none()).min_by_key(rank).context("a partner has no path")
    }
}
