//! Register files, and the widths in which an operand can see them.

use iced_x86::Register;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    General,
    Vector,
    Mask,
    Mmx,
    X87,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Class {
    R8,
    R16,
    R32,
    R64,
    Xmm,
    Ymm,
    Zmm,
    K,
    Mm,
    #[strum(serialize = "st(i)")]
    St,
}

impl Class {
    /// `None` for segment, tile and system registers.
    #[inline]
    pub fn of(register: Register) -> Option<Self> {
        Some(match register.base() {
            Register::AL => Self::R8,
            Register::AX => Self::R16,
            Register::EAX => Self::R32,
            Register::RAX => Self::R64,
            Register::XMM0 => Self::Xmm,
            Register::YMM0 => Self::Ymm,
            Register::ZMM0 => Self::Zmm,
            Register::K0 => Self::K,
            Register::MM0 => Self::Mm,
            Register::ST0 => Self::St,
            _ => return None,
        })
    }

    pub fn file(self) -> File {
        match self {
            Self::R8 | Self::R16 | Self::R32 | Self::R64 => File::General,
            Self::Xmm | Self::Ymm | Self::Zmm => File::Vector,
            Self::K => File::Mask,
            Self::Mm => File::Mmx,
            Self::St => File::X87,
        }
    }

    pub fn register(self, number: usize) -> Register {
        let first = match self {
            // AH to BH come between BL and SPL.
            Self::R8 if number >= 4 => Register::AH,
            Self::R8 => Register::AL,
            Self::R16 => Register::AX,
            Self::R32 => Register::EAX,
            Self::R64 => Register::RAX,
            Self::Xmm => Register::XMM0,
            Self::Ymm => Register::YMM0,
            Self::Zmm => Register::ZMM0,
            Self::K => Register::K0,
            Self::Mm => Register::MM0,
            Self::St => Register::ST0,
        };
        first + number as u32
    }

    /// The same register at this width: `R32.view(RAX)` is `EAX`.
    pub fn view(self, register: Register) -> Register {
        self.register(register.full_register().number())
    }
}

impl File {
    #[inline]
    pub fn of(register: Register) -> Option<Self> {
        Class::of(register).map(Class::file)
    }
}

pub fn register_name(register: Register) -> String {
    // iced-x86 calls the low bytes of r8 to r15 R8L to R15L, and assemblers r8b to r15b.
    match format!("{register:?}").to_lowercase() {
        name if register.is_gpr8() && name.starts_with('r') => name.replace('l', "b"),
        name => name,
    }
}

/// Any letter case, with or without AT&T's `%`.
pub fn register_named(name: &str) -> Option<Register> {
    static NAMES: std::sync::LazyLock<Vec<(String, Register)>> = std::sync::LazyLock::new(|| {
        let usable = |register: &Register| Class::of(*register).is_some() || register.is_segment_register();
        Register::values().filter(usable).map(|register| (register_name(register), register)).collect()
    });
    let name = name.strip_prefix('%').unwrap_or(name);
    NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, register)| register)
}
