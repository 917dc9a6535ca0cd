//! YAML streams. Only `parse` names a YAML library.
//!
//! A document is read into a `tree`, by `block` if it is in our own style and by `parse` if not, and `typed` makes a
//! value of that. So the code for each type is compiled once, and every error has its line.

mod block;
mod parse;
mod read;
mod stream;
mod tree;
mod typed;
mod write;

pub use read::ParseError;
pub use stream::{Document, documents};
pub use write::document;
