//! A map and a set in key order, each one sorted vector.
//!
//! They stand in for the standard B-trees, whose code is compiled again for every type of key and value. An
//! insertion moves all that follows it, so a map that grows large by insertions in no order stays a B-tree.

mod map;
mod set;
#[cfg(test)]
mod tests;

pub use map::SortedMap;
pub use set::SortedSet;
