//! LLVM's opcode names, its scheduling models and llvm-exegesis's file format.
//!
//! Names change between releases, so none is built in: the user's own LLVM is asked each time.

mod classes;
mod cpu;
mod export;
mod groups;
mod import;
mod mca;
mod model;
mod names;
mod owner;
mod simulation;
mod tools;
pub mod tree;

pub use classes::{ClassName, Classes};
pub use cpu::cpu_name;
pub use export::{Entry, export, export_file, snippet_entry};
pub use groups::nested;
pub use import::{import, is_exegesis_file};
pub use model::{Answers, McaModel, ModelGap, Modelled, ResourceUnit};
pub use names::{Opcodes, family};
pub use owner::Ownership;
#[cfg(test)]
pub use simulation::Simulation;
pub use simulation::{SimulatedPace, Simulations};
pub use tools::Llvm;

const TRIPLE: &str = "x86_64-unknown-linux-gnu";
