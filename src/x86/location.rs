//! The places through which one instruction can depend on another. Aliasing is set arithmetic.

use std::ops::BitOrAssign;

use iced_x86::{Register, RflagsBits};

use super::bit_set_operators;
use super::register::{Class, File, register_name};

/// One whole register, one status flag, the x87 status word, or one cell of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location(u8);

const VECTOR: u8 = 16;
const MASK: u8 = 48;
const MMX: u8 = 56;
const X87: u8 = 64;
const FLAGS: u8 = 72;
const STATUS: u8 = 78;
const MEMORY: u8 = 79;

/// OF, SF, ZF, AF, CF and PF, which are the low bits of [`RflagsBits`].
const FLAG_BITS: u32 =
    RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::CF | RflagsBits::PF;

impl Location {
    pub const COUNT: usize = 128;

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// None for the flags, the x87 status word and memory.
    pub fn file(self) -> Option<File> {
        match self.0 {
            ..VECTOR => Some(File::General),
            VECTOR..MASK => Some(File::Vector),
            MASK..MMX => Some(File::Mask),
            MMX..X87 => Some(File::Mmx),
            X87..FLAGS => Some(File::X87),
            FLAGS.. => None,
        }
    }

    pub fn name(self) -> String {
        let register = |class: Class, first: u8| register_name(class.register((self.0 - first).into()));
        match self.0 {
            ..VECTOR => register(Class::R64, 0),
            VECTOR..MASK => register(Class::Xmm, VECTOR),
            MASK..MMX => register(Class::K, MASK),
            MMX..X87 => register(Class::Mm, MMX),
            X87..FLAGS => "x87 stack".into(),
            FLAGS..STATUS => "flags".into(),
            STATUS => "fpsw".into(),
            MEMORY.. => "memory".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Locations(u128);

impl Locations {
    pub const NONE: Self = Self(0);
    pub const FLAGS: Self = Self::flags(FLAG_BITS);
    pub const X87_STATUS: Self = Self(1 << STATUS);
    pub const MEMORY: Self = Self(u128::MAX << MEMORY);

    /// For an x87 register, its number counts from the top of the stack at the start of the loop.
    #[inline]
    pub fn register(register: Register) -> Self {
        let first = match File::of(register) {
            Some(File::General) => 0,
            Some(File::Vector) => VECTOR,
            Some(File::Mask) => MASK,
            Some(File::Mmx) => MMX,
            Some(File::X87) => X87,
            None => return Self::NONE,
        };
        Self(1 << (usize::from(first) + register.full_register().number()))
    }

    pub const fn flags(rflags: u32) -> Self {
        Self(((rflags & FLAG_BITS) as u128) << FLAGS)
    }

    /// Cells past the last share its location, which can only overstate a dependency.
    pub fn memory(cell: usize) -> Self {
        Self(1 << (usize::from(MEMORY) + cell).min(Location::COUNT - 1))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Location> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| Location(rest.trailing_zeros() as u8))?;
            rest &= rest - 1;
            Some(lowest)
        })
    }
}

impl From<Location> for Locations {
    fn from(location: Location) -> Self {
        Self(1 << location.0)
    }
}

bit_set_operators!(Locations);

impl BitOrAssign for Locations {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
