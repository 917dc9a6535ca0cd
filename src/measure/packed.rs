//! Lists of runs and of counts as plain bytes, for `#[serde(with)]`.
//!
//! They are nearly all that a worker is told and answers. Encoded field by field, they take a twentieth of a sweep's CPU.

use serde::de::Error;
use serde::{Deserializer, Serializer};

use super::machine::Run;
use crate::jit::CodeSlot;

const ITEM_BYTES: usize = size_of::<u8>() + size_of::<u64>();

/// What is a tag and a number.
pub trait Packed: Sized {
    fn parts(&self) -> (u8, u64);
    fn of_parts(tag: u8, number: u64) -> Option<Self>;
}

impl Packed for Run {
    fn parts(&self) -> (u8, u64) {
        (self.slot as u8, self.trips)
    }

    fn of_parts(slot: u8, trips: u64) -> Option<Self> {
        Some(Self { slot: CodeSlot::from_repr(slot.into())?, trips })
    }
}

impl Packed for Option<u64> {
    fn parts(&self) -> (u8, u64) {
        (self.is_some().into(), self.unwrap_or(0))
    }

    fn of_parts(is_some: u8, count: u64) -> Option<Self> {
        Some(bool::try_from(is_some).ok()?.then_some(count))
    }
}

pub fn serialize<T: Packed, S: Serializer>(items: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    let mut packed = vec![[0; ITEM_BYTES]; items.len()];
    for ([tag, bytes @ ..], item) in packed.iter_mut().zip(items) {
        let number;
        (*tag, number) = item.parts();
        *bytes = number.to_le_bytes();
    }
    serializer.serialize_bytes(packed.as_flattened())
}

pub fn deserialize<'de, T: Packed, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let (packed, _) = serde_bytes::deserialize::<&[u8], D>(deserializer)?.as_chunks::<ITEM_BYTES>();
    let mut items = Vec::with_capacity(packed.len());
    for &[tag, bytes @ ..] in packed {
        items.push(T::of_parts(tag, u64::from_le_bytes(bytes)).ok_or_else(|| D::Error::custom("no such tag"))?);
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use crate::measure::machine::Readings;

    #[test]
    fn a_missed_count_stays_apart_from_any_number() {
        let sent = Readings { counts: vec![Some(0), None, Some(u64::MAX)], ..Readings::default() };
        let received: Readings = postcard::from_bytes(&postcard::to_stdvec(&sent).unwrap()).unwrap();
        assert_eq!(received.counts, sent.counts);
    }
}
