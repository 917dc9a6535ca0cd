//! The upper lanes of vectors that a renamer knows to be zero. A scalar instruction need not wait to merge those.

use std::collections::HashMap;

use iced_x86::Mnemonic::{self, *};
use iced_x86::{EncodingKind, Instruction, OpKind, Register};

use super::step::Step;
use crate::x86::Locations;

/// What a scalar instruction does with the source that gives it its upper lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LowLane {
    Replaced,
    Read,
}

/// With the bytes of the lane that they write.
#[rustfmt::skip]
const SCALARS: &[(LowLane, usize, &[Mnemonic])] = &[
    (LowLane::Replaced, 4, &[Movss, Vmovss, Roundss, Vroundss, Sqrtss, Vsqrtss, Rcpss, Vrcpss, Rsqrtss, Vrsqrtss,
                             Cvtsd2ss, Vcvtsd2ss, Cvtsi2ss, Vcvtsi2ss]),
    (LowLane::Replaced, 8, &[Movsd, Vmovsd, Movlps, Vmovlps, Movlpd, Vmovlpd, Roundsd, Vroundsd, Sqrtsd, Vsqrtsd,
                             Cvtss2sd, Vcvtss2sd, Cvtsi2sd, Vcvtsi2sd]),
    (LowLane::Read, 4, &[Addss, Vaddss, Subss, Vsubss, Mulss, Vmulss, Divss, Vdivss, Minss, Vminss, Maxss, Vmaxss]),
    (LowLane::Read, 8, &[Addsd, Vaddsd, Subsd, Vsubsd, Mulsd, Vmulsd, Divsd, Vdivsd, Minsd, Vminsd, Maxsd, Vmaxsd]),
];

/// The bytes of a move that is seen to clear the rest of its register. A legacy one from a general register is not.
fn cleared_above(instruction: &Instruction) -> Option<usize> {
    match (instruction.mnemonic(), instruction.op1_kind()) {
        (Movd | Vmovd | Movq | Vmovq | Movss | Vmovss | Movsd | Vmovsd, OpKind::Memory) => {
            Some(instruction.memory_size().size())
        }
        (Vmovd | Vmovq, _) if instruction.op1_register().is_gpr() => Some(size_of::<u64>()),
        _ => None,
    }
}

/// For each step, the source that it need not wait for. Nothing is known of what comes from before the loop.
pub fn needless_merges(steps: &[Step]) -> Vec<Locations> {
    // The low bytes of each register, above which it is zero.
    let (mut used, mut needless) = (HashMap::<Register, usize>::new(), vec![Locations::NONE; steps.len()]);
    for (position, step) in steps.iter().enumerate().cycle().take(2 * steps.len()) {
        let (instruction, target) = (step.instruction, step.instruction.op0_register());
        if !target.is_vector_register() {
            continue;
        }
        let of = |register: Register| used.get(&register.full_register()).copied();
        let upper = instruction.op_register((instruction.encoding() != EncodingKind::Legacy).into());
        let scalar = SCALARS.iter().find(|(.., mnemonics)| mnemonics.contains(&instruction.mnemonic()));
        let bytes = match (cleared_above(instruction), scalar) {
            _ if instruction.has_op_mask() => None,
            (Some(bytes), _) => Some(bytes),
            (None, Some(&(lane, bytes, _))) => {
                let is_data =
                    (1..instruction.op_count()).filter(|&operand| instruction.op_register(operand) == upper).count()
                        > usize::from(instruction.encoding() != EncodingKind::Legacy);
                if lane == LowLane::Replaced && !is_data && of(upper).is_some_and(|own| own <= bytes) {
                    needless[position] = Locations::register(upper);
                }
                of(upper).map(|own| own.max(bytes))
            }
            // A move that the renamer does.
            _ if step.latency == Some(0.0) && !step.is_idiom => of(instruction.op1_register()),
            _ => None,
        };
        used.remove(&target.full_register());
        used.extend(bytes.map(|bytes| (target.full_register(), bytes)));
    }
    needless
}
