//! A user's text to a program. Nothing here runs the code.
//!
//! ```text
//! text ─scan─▶ marked text ─assemble─▶ object ─link─▶ image ─region─▶ code ─start─▶ program
//!        └───▶ annotations ──────────────────────────────────────────────────┘
//! ```

mod annotation;
mod assemble;
mod facts;
mod includes;
mod inputs;
mod link;
mod param;
mod region;
mod scan;
mod start;
mod usage;
mod view;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use iced_x86::Instruction;

pub use includes::Includes;
pub use inputs::{Input, gather};
pub use param::{Param, Per, combinations};
pub use scan::Syntax;
pub use view::View;

use self::link::Linked;
use crate::record::Parameters;
use crate::text::{Line, MiB, Source};
use crate::x86::{Features, Program};

const LARGEST_SOURCE: MiB = MiB(1);
const LARGEST_CODE: MiB = MiB(1);
const LARGEST_DATA: MiB = MiB(8);
const MOST_MAPPED: MiB = MiB(256);
const ASSEMBLER_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// None goes by the look of the code.
    pub syntax: Option<Syntax>,
    /// None is `as` from PATH.
    pub assembler: Option<PathBuf>,
    pub allow_syscalls: bool,
    pub dumps: Vec<View>,
}

#[derive(Clone, Debug)]
pub struct Snippet {
    pub name: String,
    pub program: Program,
    /// As written, even where the program only calls them.
    pub instructions: Vec<Instruction>,
    /// What was done to the code to make it loop.
    pub remarks: Vec<String>,
    source: Arc<Source>,
    linked: Arc<Linked>,
}

impl Snippet {
    /// The bytes of each instruction, without any `lock` prefix, which LLVM counts as another.
    pub fn encodings(&self) -> Vec<Vec<u8>> {
        const LOCK: u8 = 0xf0;
        let bytes = |instruction: &Instruction| {
            let mut bytes = self.linked.code(&(instruction.ip()..instruction.next_ip())).to_vec();
            bytes
                .iter()
                .position(|&byte| byte == LOCK && instruction.has_lock_prefix())
                .map(|position| bytes.remove(position));
            bytes
        };
        self.instructions.iter().map(bytes).collect()
    }

    /// `file.s:3: the line`, for an address in the code as it was assembled.
    pub fn place(&self, address: u64) -> Option<String> {
        let line = self.linked.line_at(address)?;
        let (_, text) = self.source.lines().nth(line.0 - 1)?;
        Some(format!(
            "{}:{line}: `{}`",
            self.source.name,
            text.split('#').next()?.split_whitespace().collect::<Vec<_>>().join(" ")
        ))
    }
}

/// One snippet for each region of the source, or one for all of it.
pub fn load(
    name: &str,
    source: &Source,
    parameters: &Parameters,
    features: Features,
    options: &Options,
) -> Result<Vec<Snippet>> {
    let scanned = scan::scan(source, options.syntax)?;
    let object = assemble::assemble(source, &scanned, parameters, options.assembler.as_deref())?;
    let (linked, shared) = (Arc::new(link::link(source, &object, parameters)?), Arc::new(source.clone()));
    let setup = region::cut(source, &linked, linked.setup.clone())?.code;
    let mut snippets = Vec::new();
    for (region, range) in region::ranges(source, &linked, &scanned.regions)? {
        let is_open = |found: &&scan::Region| found.end.is_none() && linked.marks.contains(&(range.start, found.begin));
        let unclosed = scanned.regions.iter().find(is_open).map(|open| {
            format!("the region from line {} has no LLVM-MCA-END, so it runs to the end of the code", open.begin)
        });
        let mut body = region::cut(source, &linked, range)?;
        body.remarks.extend(unclosed);
        let used = usage::Usage::of(&[setup.instructions(), body.instructions.clone()].concat());
        let (state, mut sandbox) = start::furnish(source, &used, &scanned.annotations, &options.dumps, features)?;
        sandbox.allow_syscalls = options.allow_syscalls;
        linked.map_into(&mut sandbox);
        snippets.push(Snippet {
            name: region.map_or_else(|| name.to_owned(), |region| format!("{name}:{region}")),
            program: Program {
                body: body.code,
                setup: setup.clone(),
                start: state,
                strides: Vec::new(),
                sandbox: Some(sandbox),
            },
            instructions: body.instructions,
            remarks: body.remarks,
            source: shared.clone(),
            linked: linked.clone(),
        });
    }
    Ok(snippets)
}

/// Assembles a line or two on their own, such as a selector.
pub fn instructions(text: &str, assembler: Option<PathBuf>) -> Result<Vec<Instruction>> {
    let source = Source::new("instruction", text);
    let options = Options { assembler, ..Options::default() };
    let snippets = load("", &source, &Parameters::new(), Features::all(), &options)?;
    Ok(snippets.into_iter().flat_map(|snippet| snippet.instructions).collect())
}

const FIRST_LINE: Line = Line(1);
