//! A user's code to a program. Nothing here runs the code: a rehearsal is given a stage to run it on.
//!
//! ```text
//! text ─listing, dialect, scan─▶ marked text ─assemble─▶ object ─┐
//! hex, or an ELF file ───────────────────────────────────────────┴─image─▶ linked code and data
//!
//! linked ─excerpt─▶ what is timed ─flow─▶ sums ─plan─▶ a starting state ─stage, weave─▶ programs
//! ```

mod annotation;
mod assemble;
mod dialect;
mod excerpt;
mod facts;
mod flow;
mod hex;
mod image;
mod includes;
mod inputs;
mod limits;
mod listing;
mod load;
mod loops;
mod param;
mod plan;
mod prepared;
mod scan;
mod stage;
mod touches;
mod view;
mod weave;
mod words;

#[cfg(test)]
mod reading_tests;
#[cfg(test)]
mod tests;

pub use annotation::Setting;
pub use image::{FunctionName, read_code};
pub use includes::Includes;
pub use inputs::{Input, Request, gather};
pub use limits::parse_working_set;
pub use load::{Options, instructions, load};
pub use param::{Param, Per, combinations};
pub use prepared::Snippet;
pub use scan::Syntax;
pub use stage::{Cue, Mishap, Sighting, Stage, Staged};
pub use touches::Touch;
pub use view::View;
