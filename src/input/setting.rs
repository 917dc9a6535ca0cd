//! What `--set` takes: the words of an `OPCYCLES-SET`, or an array that is too large to write out.
//!
//! ```text
//! rdi:u8 @FILE        rdi+3:f32[size/4] random -1..1        rdx:u64 size
//! ```

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use iced_x86::Register;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::annotation::{self, Annotation};
use super::limits::parse_working_set;
use super::view::{Scalar, View, integer};
use crate::text::{MiB, counted, read_bytes};
use crate::x86::layout::CACHE_LINE;
use crate::x86::register_name;

/// Every trial run and every timing sends the data to a fresh process.
const LARGEST_ARRAY: MiB = MiB(16);

/// One of the sizes that `--size` lists, in bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    match parse_working_set(text) {
        Ok(bytes) if bytes <= LARGEST_ARRAY.bytes() => Ok(bytes),
        _ => Err(format!("write a number of bytes from 1 to the limit of {LARGEST_ARRAY}, such as 100 or 4K")),
    }
}

/// A number, or one that follows the size.
#[derive(Clone, Copy, Debug)]
enum Count {
    Fixed(u64),
    SizeOver(u64),
}

impl Count {
    fn parse(text: &str) -> Option<Self> {
        let positive = |digits: &str| digits.trim().parse().ok().filter(|&number| number > 0);
        match text.trim().to_lowercase().strip_prefix("size") {
            None => positive(text).map(Self::Fixed),
            Some("") => Some(Self::SizeOver(1)),
            Some(rest) => positive(rest.trim_start().strip_prefix('/')?).map(Self::SizeOver),
        }
    }

    fn at(self, size: Option<u64>) -> Result<u64, String> {
        match self {
            Self::Fixed(count) => Ok(count),
            Self::SizeOver(divisor) => {
                Ok(size.ok_or("there is no size; give --size, a file, or a length as in rdi:u8[4096]")? / divisor)
            }
        }
    }
}

#[derive(Clone, Debug)]
enum Contents {
    File(Arc<[u8]>),
    /// Both kinds lie between two ends, and may be either.
    RandomIntegers(i128, i128),
    RandomFloats(f64, f64),
    /// They repeat.
    Values(Vec<u8>),
}

impl Contents {
    fn file(name: &str, scalar: Scalar) -> Result<Self, String> {
        let (name, bytes) = read_bytes(Path::new(name), LARGEST_ARRAY).map_err(|why| format!("{why:#}"))?;
        if bytes.is_empty() {
            return Err(format!("{name} is empty; give a file with data in it"));
        } else if bytes.len() % scalar.size() != 0 {
            let length = counted(bytes.len(), "byte");
            return Err(format!("{name} has {length}, which is no whole number of {scalar}; it is read as raw bytes"));
        }
        Ok(Self::File(bytes.into()))
    }

    fn random(range: &str, scalar: Scalar) -> Result<Self, String> {
        let bad_range = || format!("`{range}` is not a range from low to high, such as 1..255");
        let is_float = matches!(scalar, Scalar::F32 | Scalar::F64);
        let Some((low, high)) = range.split_once("..").map(|(low, high)| (low.trim(), high.trim())) else {
            let whole = Self::RandomIntegers(0, (1 << (8 * scalar.size())) - 1);
            return range
                .is_empty()
                .then_some(if is_float { Self::RandomFloats(0.0, 1.0) } else { whole })
                .ok_or_else(bad_range);
        };
        scalar.write(low).and(scalar.write(high))?;
        let contents = if is_float {
            let most = if scalar == Scalar::F32 { f32::MAX.into() } else { f64::MAX / 2.0 };
            let ends = low.parse::<f64>().ok().zip(high.parse().ok());
            ends.filter(|&(low, high)| -most <= low && low <= high && high <= most)
                .map(|(low, high)| Self::RandomFloats(low, high))
        } else {
            let ends = integer(low).zip(integer(high));
            ends.filter(|(low, high)| low <= high).map(|(low, high)| Self::RandomIntegers(low, high))
        };
        contents.ok_or_else(bad_range)
    }
}

#[derive(Clone, Debug)]
struct Array {
    register: Register,
    /// The bytes by which it starts past a cache line.
    misalignment: u64,
    scalar: Scalar,
    /// In elements. None is the size, or all of a file.
    length: Option<Count>,
    contents: Contents,
}

impl Array {
    fn byte_count(&self, size: Option<u64>) -> Result<u64, String> {
        let element = self.scalar.size() as u64;
        let count = match (self.length, &self.contents, size) {
            (Some(length), ..) => length.at(size)?,
            (None, Contents::File(bytes), None) => return Ok(bytes.len() as u64),
            (None, ..) => Count::SizeOver(element).at(size)?,
        };
        let bytes = count.saturating_mul(element);
        if bytes > LARGEST_ARRAY.bytes() {
            Err(format!("that is more than the limit of {LARGEST_ARRAY}"))
        } else {
            Ok(bytes)
        }
    }

    /// Random values are the same on every run, and a shorter array has the first of a longer one's.
    fn bytes(&self, length: usize) -> Result<Vec<u8>, String> {
        let (mut random, element) = (ChaCha8Rng::seed_from_u64(self.register.number() as u64), self.scalar.size());
        let filled = |next: &mut dyn FnMut() -> u64| {
            (0..length / element).flat_map(|_| next().to_le_bytes().into_iter().take(element)).collect()
        };
        Ok(match self.contents {
            // Data that repeats would teach the branch predictor.
            Contents::File(ref bytes) => bytes.get(..length).map(Vec::from).ok_or_else(|| {
                format!("the file has only {} of the {length} that are asked for", counted(bytes.len(), "byte"))
            })?,
            Contents::Values(ref bytes) => bytes.iter().copied().cycle().take(length).collect(),
            Contents::RandomIntegers(low, high) => filled(&mut || random.random_range(low..=high) as u64),
            Contents::RandomFloats(low, high) => filled(&mut || {
                let value = low + (high - low) * random.random::<f64>();
                if self.scalar == Scalar::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
            }),
        })
    }
}

#[derive(Clone, Debug)]
enum Meaning {
    Annotation(Annotation),
    Number(View, Count),
    Array(Array),
}

#[derive(Clone, Debug)]
pub struct Setting {
    /// As it was typed, for errors.
    text: String,
    meaning: Meaning,
}

impl Setting {
    /// Whether it comes out differently at each size.
    pub fn follows_size(&self) -> bool {
        matches!(
            self.meaning,
            Meaning::Number(..) | Meaning::Array(Array { length: None | Some(Count::SizeOver(_)), .. })
        )
    }

    /// The bytes of an array that has a length of its own.
    pub fn own_size(&self) -> Option<u64> {
        match &self.meaning {
            Meaning::Array(array) => array.byte_count(None).ok(),
            Meaning::Annotation(Annotation::Set(view, _)) if view.is_memory() => Some(view.byte_count() as u64),
            Meaning::Annotation(_) | Meaning::Number(..) => None,
        }
    }

    pub fn at(&self, size: Option<u64>) -> anyhow::Result<Annotation> {
        let annotation = || match &self.meaning {
            Meaning::Annotation(annotation) => Ok(annotation.clone()),
            Meaning::Number(view, count) => {
                Ok(Annotation::Set(view.clone(), view.scalar.write(&count.at(size)?.to_string())?))
            }
            Meaning::Array(array) => {
                let bytes = array.bytes(array.byte_count(size)? as usize)?;
                Ok(Annotation::Array { register: array.register, misalignment: array.misalignment, bytes })
            }
        };
        annotation().map_err(|why: String| anyhow::anyhow!("--set '{}': {why}", self.text))
    }
}

fn meaning(text: &str) -> Result<Meaning, String> {
    let (target, value) = text.split_once([' ', '\t', '=']).unwrap_or((text, ""));
    let value = value.trim_start_matches([' ', '\t', '=']);
    let (target, shape) = target.split_once('[').map_or((target, None), |(target, shape)| (target, Some(shape)));
    let (name, scalar) = target.split_once(':').unwrap_or((target, ""));
    let (name, offset) = name.split_once('+').map_or((name, None), |(name, offset)| (name, Some(offset)));
    let (lower, length) = (value.to_lowercase(), shape.map(|shape| shape.strip_suffix(']').and_then(Count::parse)));
    let view = || if scalar.is_empty() { target.parse::<View>() } else { format!("{name}:{scalar}").parse() };
    if let (None, None, Some(count @ Count::SizeOver(_))) = (shape, offset, Count::parse(value)) {
        return Ok(Meaning::Number(view()?, count));
    }
    let is_large =
        matches!(length, Some(Some(Count::SizeOver(_)))) || value.starts_with('@') || lower.starts_with("random");
    if !is_large && offset.is_none() {
        return annotation::parse_set(&text.replace('=', " ")).map(Meaning::Annotation);
    }
    let View { register, scalar, .. } = view()?;
    if !register.is_gpr64() || register == Register::RSP {
        return Err(format!(
            "`{}` cannot point at an array; name a 64-bit register such as rdi",
            register_name(register)
        ));
    }
    let misalignment = offset.map_or(Some(0), |offset| offset.parse().ok()).filter(|&bytes| bytes < CACHE_LINE);
    let misalignment = misalignment.ok_or("write a misalignment from 0 to 63 bytes, as in rdi+3:u8")?;
    let length = length.map(|length| length.ok_or("write a length such as [4096], [size] or [size/4]")).transpose()?;
    let contents = match (value.strip_prefix('@'), lower.strip_prefix("random")) {
        (Some(name), _) => Contents::file(name, scalar)?,
        (_, Some(range)) => Contents::random(range.trim(), scalar)?,
        _ if value.is_empty() => return Err("write what the array holds: values, `random` or @FILE".into()),
        _ => {
            let words = value.split([' ', '\t', ',']).filter(|word| !word.is_empty());
            Contents::Values(words.map(|word| scalar.write(word)).collect::<Result<Vec<_>, _>>()?.concat())
        }
    };
    Ok(Meaning::Array(Array { register, misalignment, scalar, length, contents }))
}

impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self { text: text.into(), meaning: meaning(text.trim())? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str, size: Option<u64>) -> Result<Annotation, String> {
        text.parse::<Setting>()?.at(size).map_err(|why| why.to_string())
    }

    fn bytes(text: &str, size: u64) -> Vec<u8> {
        match at(text, Some(size)).unwrap() {
            Annotation::Array { bytes, .. } | Annotation::Set(_, bytes) => bytes,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn counts_and_lengths_follow_the_size() {
        assert_eq!(bytes("edx:u32 size/4", 64), [16, 0, 0, 0]);
        assert_eq!(bytes("RDI:U16[SIZE/2] = 1, 2", 6), [1, 0, 2, 0, 1, 0]);
        assert_eq!([bytes("rdi:f64 random", 20).len(), bytes("rdi:u16[3] random", 20).len()], [16, 6]);
        assert_eq!(bytes("rsi:i8=-1", 1), [255]);
    }

    #[test]
    fn random_values_fill_their_range_and_do_not_depend_on_the_length() {
        let long = bytes("rdi:i8 random -2..3", 4096);
        let seen = std::collections::BTreeSet::from_iter(long.iter().map(|&byte| byte as i8));
        assert_eq!(Vec::from_iter(seen), [-2, -1, 0, 1, 2, 3]);
        assert_eq!(bytes("rdi:i8 random -2..3", 64), long[..64]);
        assert_ne!(bytes("rsi:i8 random -2..3", 64), long[..64]);
        let floats = bytes("rdi:f32 random -1.5..-0.5", 400);
        assert!(floats.as_chunks().0.iter().all(|&bits| (-1.5..=-0.5).contains(&f32::from_le_bytes(bits))));
    }

    #[test]
    fn each_mistake_names_its_remedy() {
        for (text, complaint) in [
            ("rdi:u8 random", "give --size"),
            ("rdx:u64 size", "give --size"),
            ("rdi+64:u8[4] 1", "from 0 to 63"),
            ("rdi+1:u8[4]", "what the array holds"),
            ("xmm0:f32 random", "cannot point at an array"),
            ("rdi:u8[4] random 9..1", "from low to high"),
            ("rdi:f32[4] random 0..inf", "from low to high"),
            ("rdi:u8[4] random 0..256", "fits u8"),
            ("rdi:u8[2x2] random", "[size/4]"),
            ("rdi:u64[99999999999] random", "limit of 16 MiB"),
            ("rdi random", "has no type"),
            ("rdi:u8", "write REGISTER:TYPE VALUE"),
        ] {
            let said = at(text, None).unwrap_err();
            assert!(said.contains(complaint), "{text}: {said}");
        }
    }
}
