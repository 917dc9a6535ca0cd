//! One named piece of a user's code, and where it came from.

use std::fmt::Display;
use std::sync::Arc;

use anyhow::anyhow;
use iced_x86::Instruction;

use super::annotation::Annotation;
use super::excerpt::Excerpt;
use super::image::Linked;
use crate::sorted::SortedSet;
use crate::text::{Line, Source, joined};
use crate::x86::{feature_name, print};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Assembly,
    Listing,
    Hex,
    Binary,
}

/// What the code came from.
#[derive(Debug)]
pub(super) struct Origin {
    pub format: Format,
    /// A binary has a name, and no text.
    pub source: Source,
}

impl Origin {
    pub fn error(&self, line: Option<Line>, why: impl Display) -> anyhow::Error {
        line.map_or_else(|| anyhow!("{}: {why}", self.source.name), |line| self.source.error(line, &why))
    }
}

/// A region, a block, a loop of a function, or all of a text.
#[derive(Debug)]
pub struct Piece {
    /// That of its record: `FILE`, `FILE:REGION` or `FILE:FUNCTION+OFFSET`.
    pub id: String,
    /// Its instructions and its shape.
    pub excerpt: Excerpt,
    /// The set-up sections that are for it.
    pub setups: Vec<Excerpt>,
    /// Those that are for it. A later one overrides an earlier one.
    pub annotations: Vec<(Line, Annotation)>,
    /// How it is taken, where that may be a surprise.
    pub remarks: Vec<String>,
    /// It is one of many that were found, so it is no failure if a CPU cannot run it.
    pub is_optional: bool,
    /// All the code and data of its file.
    pub linked: Arc<Linked>,
    pub(super) origin: Arc<Origin>,
    pub(super) is_inline: bool,
}

impl Piece {
    /// Whether it is assembly, which the user can edit, rather than a listing, hex or a binary.
    pub fn is_assembly(&self) -> bool {
        self.origin.format == Format::Assembly
    }

    /// Its first few instructions, to know it by.
    pub fn opening(&self) -> String {
        const NAMED: usize = 4;
        let instructions = &self.excerpt.instructions;
        joined(
            instructions.iter().take(NAMED).map(print).chain((instructions.len() > NAMED).then(|| "...".into())),
            "; ",
        )
    }

    /// The extensions that it needs.
    pub fn isa(&self) -> Vec<String> {
        let valid = self.excerpt.instructions.iter().filter(|instruction| !instruction.is_invalid());
        SortedSet::from_iter(valid.flat_map(Instruction::cpuid_features).copied())
            .into_iter()
            .map(feature_name)
            .collect()
    }

    /// The instructions of its set-up sections, and then its own.
    pub fn instructions_with_setup(&self) -> impl Iterator<Item = &Instruction> {
        self.setups.iter().chain([&self.excerpt]).flat_map(|part| &part.instructions)
    }

    /// An error that names its file, and the line if there is one.
    pub fn error(&self, line: Option<Line>, why: impl Display) -> anyhow::Error {
        self.origin.error(line, why)
    }

    /// The bytes of each instruction, without any `lock` prefix, which LLVM counts as another.
    pub fn encodings(&self) -> Vec<Vec<u8>> {
        const LOCK: u8 = 0xf0;
        let bytes = |instruction: &Instruction| {
            let mut bytes = self.linked.encoding(instruction).to_vec();
            if let Some(position) = bytes.iter().position(|&byte| byte == LOCK && instruction.has_lock_prefix()) {
                bytes.remove(position);
            }
            bytes
        };
        self.excerpt.instructions.iter().map(bytes).collect()
    }

    /// `file.s:3`, or for a binary what objdump would show, for an address in the code as it was linked.
    pub fn location(&self, address: u64) -> Option<String> {
        let (linked, name) = (&self.linked, &self.origin.source.name);
        linked.segment(address).filter(|segment| segment.is_code)?;
        if self.origin.format != Format::Binary {
            return Some(format!("{name}:{}", linked.line_at(address)?));
        }
        let section = linked.sections.iter().find(|section| section.contains(&address)).map(|section| section.start);
        let base = linked.bias.or(section).or(linked.function_at(address).map(|found| found.address))?;
        Some(format!("{name}:{:#x}", address - base))
    }

    /// None for code from the command line.
    pub fn start_location(&self) -> Option<String> {
        self.location(self.excerpt.entry).filter(|_| !self.is_inline)
    }

    /// `file.s:3: the line`.
    pub fn place(&self, address: u64) -> Option<String> {
        let linked = &self.linked;
        let own =
            self.excerpt.instructions.iter().find(|found| (found.ip()..found.next_ip()).contains(&address)).copied();
        let text = match self.origin.format {
            Format::Assembly => {
                let (_, text) = self.origin.source.lines().nth(linked.line_at(address)?.0.checked_sub(1)?)?;
                joined(text.split('#').next()?.split_whitespace(), " ")
            }
            _ => print(&own.or_else(|| linked.instruction_at(address))?),
        };
        Some(format!("{}: `{text}`", self.location(address)?))
    }
}
