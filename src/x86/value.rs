//! The contents of registers and memory.

use iced_x86::{Code, MemorySize};

/// What each lane of an operand holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// With its size in bytes.
    Integer(usize),
    BFloat16,
    Half,
    Single,
    Double,
    Extended,
}

impl Element {
    pub fn of_memory(size: MemorySize) -> Self {
        match size.element_type().element_type() {
            MemorySize::BFloat16 => Self::BFloat16,
            MemorySize::Float16 => Self::Half,
            MemorySize::Float32 => Self::Single,
            MemorySize::Float64 => Self::Double,
            MemorySize::Float80 => Self::Extended,
            other => Self::Integer(Some(other.size()).filter(|size| matches!(size, 1 | 2 | 4)).unwrap_or(8)),
        }
    }

    /// The type of the data that an instruction takes in. iced-x86 gives it as the type of the
    /// memory operand, even in the register form; where there is none, the mnemonic tells.
    pub fn of(code: Code) -> Self {
        match code.op_code().memory_size() {
            MemorySize::Unknown => match format!("{:?}", code.mnemonic()) {
                name if name.ends_with("ps") || name.ends_with("ss") => Self::Single,
                name if name.ends_with("pd") || name.ends_with("sd") => Self::Double,
                _ => Self::Integer(8),
            },
            size => Self::of_memory(size),
        }
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::Integer(_))
    }

    pub fn size(self) -> usize {
        match self {
            Self::Integer(size) => size,
            Self::BFloat16 | Self::Half => 2,
            Self::Single => 4,
            Self::Double => 8,
            Self::Extended => 16,
        }
    }

    /// The bits of `number` in this type; for a 16-bit float, zero or a normal number, cut short.
    fn bits(self, number: f64) -> u128 {
        let single = (number as f32).to_bits();
        match self {
            Self::Integer(_) => number as i64 as u128,
            Self::BFloat16 => (single >> 16).into(),
            Self::Half => {
                let magnitude = ((single & 0x7fff_ffff) >> 13).saturating_sub((127 - 15) << 10);
                (single >> 16 & 0x8000 | magnitude).into()
            }
            Self::Single => single.into(),
            Self::Double => number.to_bits().into(),
            Self::Extended => Extended::from(number).0,
        }
    }
}

/// An 80-bit x87 number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extended(pub u128);

impl From<f64> for Extended {
    fn from(number: f64) -> Self {
        let bits = u128::from(number.to_bits());
        let (sign, exponent, fraction) = (bits >> 63 << 79, bits >> 52 & 0x7ff, bits & ((1 << 52) - 1));
        Self(match exponent {
            0 => sign,
            0x7ff => sign | 0x7fff << 64 | 1 << 63 | fraction << 11,
            _ => sign | (exponent + 16383 - 1023) << 64 | 1 << 63 | fraction << 11,
        })
    }
}

/// Up to 64 bytes, lowest first. A narrower register takes as many as it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub [u8; 64]);

impl Value {
    pub const ZERO: Self = Self([0; 64]);
    pub const ONES: Self = Self([0xff; 64]);

    /// Lanes of `size` bytes, each from its own number.
    pub fn lanes(size: usize, bits: impl Fn(usize) -> u128) -> Self {
        let mut bytes = [0; 64];
        for (number, lane) in bytes.chunks_exact_mut(size).enumerate() {
            lane.copy_from_slice(&bits(number).to_le_bytes()[..size]);
        }
        Self(bytes)
    }

    pub fn integer(number: u64) -> Self {
        Self::lanes(8, |_| number.into())
    }

    pub fn splat(element: Element, number: f64) -> Self {
        let bits = element.bits(number);
        Self::lanes(element.size(), |_| bits)
    }

    /// The largest number below 1 in each lane. Its mantissa is all ones, and it is its own rounded
    /// square root.
    pub fn below_one(element: Element) -> Self {
        // The x87 format spells out the leading bit of its mantissa.
        let borrow = if element == Element::Extended { 1 + (1 << 63) } else { 1 };
        Self::lanes(element.size(), |_| element.bits(1.0) - borrow)
    }

    pub fn low(self) -> u64 {
        self.extended().0 as u64
    }

    pub fn extended(self) -> Extended {
        Extended(self.0[..10].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
    }

    /// The first `size` bytes in hex; a vector of equal lanes as `8*0x3f800000`.
    pub fn print(self, size: usize) -> String {
        let bytes = &self.0[..size];
        let repeats = |&lane: &usize| size >= 16 && bytes.chunks(lane).all(|chunk| chunk == &bytes[..lane]);
        let lane = [1, 2, 4, 8, 16].into_iter().find(repeats).unwrap_or(size);
        let digits = hex::encode(bytes[..lane].iter().rev().copied().collect::<Vec<u8>>());
        let digits = Some(digits.trim_start_matches('0')).filter(|rest| !rest.is_empty()).unwrap_or("0");
        if lane == size { format!("0x{digits}") } else { format!("{}*0x{digits}", size / lane) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_has_the_right_bits_in_every_type() {
        let one = |element| Value::splat(element, 1.0).print(16);
        assert_eq!(one(Element::Half), "8*0x3c00");
        assert_eq!(one(Element::BFloat16), "8*0x3f80");
        assert_eq!(one(Element::Single), "4*0x3f800000");
        assert_eq!(one(Element::Double), "2*0x3ff0000000000000");
        assert_eq!(one(Element::Extended), "0x3fff8000000000000000");
        assert_eq!(Value::below_one(Element::Extended).print(10), "0x3ffeffffffffffffffff");
    }

    #[test]
    fn below_one_is_its_own_square_root() {
        let number = f64::from_bits(Value::below_one(Element::Double).low());
        assert!(number < 1.0);
        assert_eq!(number.sqrt(), number);
    }
}
