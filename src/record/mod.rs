//! The result format, and reading and appending it.

mod case;
mod conditions;
mod figure;
mod journal;
mod keys;
mod latency;
mod model;
pub mod output;
mod ports;
mod ranking;
mod read;
mod snippet;
mod standing;
mod sweep_file;
mod throughput;
pub mod tuning;
mod warning;
mod why;
mod words;
pub mod yaml;

pub use case::{AddressShape, Case, Direction, Experiment, Speed};
pub use conditions::{Conditions, Cpu, Release};
pub use figure::{Cycles, Figure, Loop};
pub use journal::Journal;
pub use latency::{Latency, Path, is_incidental};
pub use model::{Outcome, Record};
pub use ports::{PortName, Ports, Term};
pub use read::{LARGEST_FILE, parse, parse_with};
pub use snippet::{Branch, Candidate, Lanes, Parameters, Pass, Repetition};
pub use standing::{Key, Setback, Standing};
pub use sweep_file::{Convert, Existing, SweepFile};
pub use throughput::{Throughput, Variant};
pub use warning::{Warning, WarningKind};
pub use why::{Itemised, Limit, Why};
pub use words::{Aggregate, Clock, Effect, Kind, Mode, Quality, Status, Stop, Strategy};

#[cfg(test)]
pub mod samples;
