//! YAML streams. Only the files here name a YAML library.

mod block;
mod read;
mod stream;
mod write;

pub use read::Flaw;
pub use stream::{Document, documents};
pub use write::document;
