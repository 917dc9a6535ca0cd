//! Micro-ops and ports from timing alone. Everything here is pure: it asks a [`MixTimer`] for timings.
//!
//! A *blocker* is a form of one micro-op that can go to k ports, so copies of it keep those full.
//! Mixes of blockers show which ports their sets share, and a form interleaved among a blocker's copies
//! shows how many of its micro-ops can go nowhere else.

mod candidates;
mod discover;
mod fit;
mod indexed;
mod limits;
mod map;
mod mix_timer;
mod place;
mod resolve;
mod set;
mod verdict;

#[cfg(test)]
mod tests;

pub use discover::discover;
pub use indexed::resolve_indexed;
pub use limits::resolve::MOST_DECODED;
pub use map::PortMap;
pub use mix_timer::{Filler, MixSpec, MixTimer};
pub use resolve::{Call, Helpers, Question, Resolved, is_scalar, resolve};
pub use set::{Load, PortSet, bottleneck};
pub use verdict::{Conclusion, Finding, conclude};
