//! The values of all that nothing constrains.

use iced_x86::Register;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum General {
    Each(i64),
    /// The two registers that a loop compares are the ends of a range.
    Range,
    /// Large and unlike each other, for a loop that uses up the bits or the digits of a number.
    Large,
}

impl General {
    pub fn value(self, register: Register) -> i64 {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        match self {
            Self::Each(value) => value,
            Self::Range => 1,
            Self::Large => {
                let mixed = GOLDEN_RATIO.wrapping_pow(register.number() as u32 + 1);
                // Positive in 32 bits as well as in 64.
                (mixed & 0x3fff_ffff_3fff_ffff | 0x2000_0000_2000_0000) as i64
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// In each element.
    Each(u8),
    /// Each cell holds its own address, for a chase that goes through arithmetic.
    Links,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed {
    pub general: General,
    pub memory: Contents,
    pub vector: u8,
    /// The bytes by which a moving pointer starts past a cache line, for a loop that runs until it is aligned.
    pub misalignment: u8,
}

impl Seed {
    pub const ONES: Self = Self { general: General::Each(1), memory: Contents::Each(1), vector: 1, misalignment: 0 };

    /// Those that suit most code.
    pub const USUAL: [Self; 9] = [
        Self::ONES,
        Self { vector: 0, ..Self::ONES },
        Self { general: General::Range, ..Self::ONES },
        Self { general: General::Large, ..Self::ONES },
        Self { memory: Contents::Each(0), ..Self::ONES },
        Self { memory: Contents::Each(2), ..Self::ONES },
        Self { general: General::Each(2), vector: 2, ..Self::ONES },
        Self { general: General::Each(0), memory: Contents::Each(0), vector: 0, ..Self::ONES },
        Self { misalignment: 1, ..Self::ONES },
    ];

    /// The usual ones, and then each value that some operation leaves as it is, in registers and in memory.
    pub fn in_order() -> impl Iterator<Item = Self> {
        let with = |memory| [1, 0, -1].map(|value| Self { general: General::Each(value), memory, ..Self::ONES });
        let others = [Contents::Links, Contents::Each(1), Contents::Each(0)].into_iter().flat_map(with);
        Self::USUAL.into_iter().chain(others.filter(|seed| !Self::USUAL.contains(seed)))
    }
}
