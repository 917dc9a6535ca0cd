//! The loops that every sample is judged by.

use iced_x86::{CpuidFeature, Register};

use crate::jit::Bay;
use crate::sys::cpuid::{Identity, Vendor};
use crate::x86::{Element, Features, Program, Start, Value};

/// `imul rax, rbx`, which a busy sibling thread slows far less than it slows a chain of `add`.
const MULTIPLY: &[u8] = &[0x48, 0x0f, 0xaf, 0xc3];
/// `add rax, rbx`, one cycle by definition. With an immediate, some cores would fold it away.
const ADD: &[u8] = &[0x48, 0x01, 0xd8];
const NOP: &[u8] = &[0x90];
/// `vmulps ymm0, ymm1, ymm1`, and the same on `zmm`.
const YMM_WORK: &[u8] = &[0xc5, 0xf4, 0x59, 0xc1];
const ZMM_WORK: &[u8] = &[0x62, 0xf1, 0x74, 0x48, 0x59, 0xc1];

/// The loop that a bay holds.
pub fn program(bay: Bay) -> Program {
    let mut start = Start::default();
    start.set(Register::RAX, Value::integer(1));
    start.set(Register::RBX, Value::integer(1));
    let mut beside_ruler = |work: &[u8], source| {
        start.set(source, Value::splat(Element::Single, 1.0));
        [MULTIPLY, work].concat()
    };
    let body = match bay {
        Bay::Ruler => MULTIPLY.into(),
        Bay::Canary => NOP.into(),
        Bay::YmmRuler => beside_ruler(YMM_WORK, Register::YMM1),
        Bay::ZmmRuler => beside_ruler(ZMM_WORK, Register::ZMM1),
        Bay::Unit | Bay::Subject => ADD.into(),
    };
    Program::new(body, start)
}

/// The ruler that shows whether code with operands of this many bytes is being throttled.
///
/// Whenever an Intel core changes its voltage for wider or narrower vectors, it runs wide code at
/// about a quarter of its speed, for anything from 50 µs to some milliseconds. Code without wide
/// instructions is not slowed, so neither the plain ruler nor the canary sees it, and a whole batch
/// of samples can agree that `vpaddd` takes 4.5 cycles. A fixed warm-up lost to this: the change to
/// a narrower width comes only 0.6 ms after the last wider instruction.
pub fn wide_ruler(operand_bytes: usize, features: Features) -> Option<Bay> {
    match operand_bytes {
        64 if features.has(CpuidFeature::AVX512F) => Some(Bay::ZmmRuler),
        32 if features.has(CpuidFeature::AVX) => Some(Bay::YmmRuler),
        _ => None,
    }
}

/// Whether this model of CPU can have small cores, on which a multiply takes longer. A hypervisor,
/// WSL's among them, hides which kind a virtual CPU is on, and moves it between them.
pub fn may_be_hybrid(cpu: &Identity) -> bool {
    /// Alder, Raptor, Meteor, Lunar, Arrow and Panther Lake.
    const MODELS: [u32; 12] = [0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac, 0xbd, 0xb5, 0xc5, 0xc6, 0xcc];
    cpu.vendor == Vendor::Intel && cpu.family == 6 && MODELS.contains(&cpu.model)
}
