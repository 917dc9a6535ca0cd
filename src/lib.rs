//! Measures the latency and throughput of x86-64 instructions in core cycles, with no root and no
//! performance counters.
//!
//! [`select`] names forms, [`measure`] turns them into [`Record`]s, and [`write_records`] and
//! [`read_records`] keep those in the files that the `opcycles` command uses.
//!
//! ```
//! use opcycles::{Mode, Options, Quality};
//!
//! let forms = opcycles::select(&["imul r64, r64"])?;
//! let records = opcycles::measure(&forms, Mode::Latency, &Options::default())?;
//!
//! let record = &records[0];
//! assert_eq!(record.id(), "Imul_r64_rm64.reg");
//! if record.quality() == Some(Quality::Quiet) {
//!     for path in record.paths() {
//!         println!("{} → {}: {} cycles", path.input(), path.output(), path.cycles());
//!     }
//! }
//! # Ok::<(), anyhow::Error>(())
//! ```
//!
//! Code runs in forked worker processes, so a fault in it cannot harm the caller.

// In the order of docs/architecture.md: each module imports only from those above it.
mod sorted;

mod parallel;

mod glob;

mod text;

mod sys;

mod x86;

mod record;

mod catalog;

mod ports;

mod chain;

mod probe;

mod input;

mod harness;

mod jit;

mod measure;

mod llvm;

mod query;

mod model;

mod predict;

mod bench;

mod tune;

mod clusters;

mod diff;

mod schedule;

mod osaca;

mod audit;

mod patch;

mod render;

mod cli;

mod api;

pub use api::{Options, measure, read_records, select, write_records};
pub use catalog::Form;
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use measure::Hooks;
pub use record::{Kind, Mode, Path, Quality, Record, Status};
