//! Questions about records that are already measured. Everything here returns data.

mod audit;
mod clusters;
mod comparison;
mod diff;
mod patch;
mod tolerance;
mod why;

pub use audit::{
    Aspect, Audit, Evidence, Finding, Hearing, InstructionMix, Unjudged, Verdict, needs_context, replaced,
};
pub use clusters::{Cluster, clusters};
pub use comparison::{Remark, ratios, remarks};
pub use diff::{Change, Diff, Difference, Side, diff};
pub use patch::{Alteration, Omission, Patch, patch};
pub use tolerance::Tolerance;
pub use why::Dossiers;
