//! From what a user names to forms and records: selectors resolved, result files merged and filtered.

mod filter;
mod merge;
mod select;

pub use filter::Criteria;
pub use merge::Library;
pub use select::{Resolver, Selectors};
