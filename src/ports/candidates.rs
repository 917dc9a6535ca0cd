//! The forms that are tried as blockers. These are questions, not answers: each is dropped unless it
//! proves to be one micro-op on this core, and its ports are found by timing.

use iced_x86::Code;

use crate::catalog::Form;
use crate::x86::Features;

/// The kind of work, which gives a port the letter of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Domain {
    Integer,
    Vector,
    /// Vector work that on some cores takes a second pipe for a moment. It is placed after the plain.
    Lanes,
    Load,
    Store,
}

impl Domain {
    pub fn is_like(self, other: Self) -> bool {
        self == other || self.is_vector() && other.is_vector()
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Vector | Self::Lanes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub form: Form,
    pub domain: Domain,
    /// What a port that runs it is said to do.
    pub work: &'static str,
}

use Domain::{Integer, Lanes, Load, Store, Vector};

/// Moves between register files pass for one micro-op, and yet disturb both, so none is here.
///
/// The first code that the CPU has is used. Of those that prove to share their ports, the earliest
/// serves, so the plainest come first: a latency of one, no input that it overwrites, no flags.
#[rustfmt::skip]
const TABLE: &[(Domain, &str, &[Code])] = &[
    // Behind a slow form, copies that write the flags run out of registers for them.
    (Integer, "integer arithmetic", &[Code::Movsx_r64_rm16]),
    (Integer, "integer arithmetic", &[Code::Cmp_r64_rm64]),
    (Integer, "integer shifts", &[Code::VEX_Rorx_r64_rm64_imm8, Code::Shl_rm64_imm8]),
    (Integer, "conditional moves", &[Code::Cmove_r64_rm64]),
    (Integer, "integer multiplies", &[Code::Imul_r64_rm64_imm8]),
    (Integer, "bit manipulation", &[Code::VEX_Andn_r64_r64_rm64]),
    (Integer, "byte swaps", &[Code::Bswap_r32]),
    (Integer, "bit counts", &[Code::Popcnt_r64_rm64]),
    (Integer, "bit deposits", &[Code::VEX_Pdep_r64_r64_rm64]),
    (Integer, "bit tests", &[Code::Bt_rm64_imm8]),

    (Vector, "vector logic", &[Code::VEX_Vpor_xmm_xmm_xmmm128, Code::Por_xmm_xmmm128]),
    (Vector, "vector adds", &[Code::VEX_Vpaddd_xmm_xmm_xmmm128, Code::Paddd_xmm_xmmm128]),
    (Vector, "saturating adds", &[Code::VEX_Vpaddsw_xmm_xmm_xmmm128, Code::Paddsw_xmm_xmmm128]),
    (Vector, "shuffles", &[Code::VEX_Vpshufd_xmm_xmmm128_imm8, Code::Pshufd_xmm_xmmm128_imm8]),
    (Vector, "vector shifts", &[Code::VEX_Vpsrld_xmm_xmm_imm8, Code::Psrld_xmm_imm8]),
    (Vector, "float multiplies", &[Code::VEX_Vmulps_xmm_xmm_xmmm128, Code::Mulps_xmm_xmmm128]),
    (Vector, "float adds", &[Code::VEX_Vaddps_xmm_xmm_xmmm128, Code::Addps_xmm_xmmm128]),
    (Vector, "vector multiplies", &[Code::VEX_Vpmullw_xmm_xmm_xmmm128, Code::Pmullw_xmm_xmmm128]),
    (Vector, "byte alignment", &[Code::VEX_Vpalignr_xmm_xmm_xmmm128_imm8, Code::Palignr_xmm_xmmm128_imm8]),
    (Vector, "packs", &[Code::VEX_Vpackssdw_xmm_xmm_xmmm128, Code::Packssdw_xmm_xmmm128]),
    (Vector, "conversions", &[Code::VEX_Vcvttps2dq_xmm_xmmm128, Code::Cvttps2dq_xmm_xmmm128]),
    (Vector, "sums of differences", &[Code::VEX_Vpsadbw_xmm_xmm_xmmm128, Code::Psadbw_xmm_xmmm128]),
    (Vector, "reciprocals", &[Code::VEX_Vrcpps_xmm_xmmm128, Code::Rcpps_xmm_xmmm128]),
    (Vector, "AES", &[Code::VEX_Vaesenc_xmm_xmm_xmmm128, Code::Aesenc_xmm_xmmm128]),
    (Lanes, "moves between lanes", &[Code::VEX_Vperm2f128_ymm_ymm_ymmm256_imm8]),
    (Lanes, "lane inserts", &[Code::VEX_Vinsertf128_ymm_ymm_xmmm128_imm8]),
    (Vector, "mask logic", &[Code::VEX_Kandw_kr_kr_kr]),
    (Vector, "mask shifts", &[Code::VEX_Kshiftlw_kr_kr_imm8]),
    (Vector, "compares into masks", &[Code::EVEX_Vpcmpeqd_kr_k1_xmm_xmmm128b32]),
    (Vector, "MMX", &[Code::Pabsw_mm_mmm64]),
    (Vector, "MMX", &[Code::Paddw_mm_mmm64]),

    (Load, "loads", &[Code::Mov_r64_rm64]),
    (Load, "vector loads", &[Code::VEX_Vmovups_xmm_xmmm128, Code::Movups_xmm_xmmm128]),
    // Timing cannot tell store-address ports from as many store-data ports, so they are one resource.
    (Store, "stores", &[Code::Mov_rm64_r64]),
    (Store, "vector stores", &[Code::VEX_Vmovups_xmmm128_xmm, Code::Movups_xmmm128_xmm]),
];

/// Light work that makes a core run as it does for all 512-bit code.
pub const WIDEST_WORK: Code = Code::EVEX_Vpord_zmm_k1z_zmm_zmmm512b32;

pub fn plain_form(code: Code, memory: bool) -> Option<Form> {
    Form::of_code(code).iter().copied().find(|form| form.memory == memory)
}

pub fn candidates(features: Features) -> Vec<Candidate> {
    let candidate = |&(domain, work, codes): &(Domain, &'static str, &[Code])| {
        let code = codes.iter().copied().find(|code| features.runs(*code))?;
        Some(Candidate { form: plain_form(code, matches!(domain, Load | Store))?, domain, work })
    };
    TABLE.iter().filter_map(candidate).collect()
}
