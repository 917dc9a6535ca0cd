//! Runs llvm-tblgen, and reads the scheduling records that it prints.
//!
//! `-print-detailed-records` gives every field, and the line of the `defm` that made a record. The
//! JSON dump has the same, but takes five times the time and eight times the memory.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};
use nix::sys::signal::Signal;

use super::{MAIN_FILE, Sources};
use crate::llvm::tools::Tool;
use crate::sorted::SortedMap;
use crate::text::Line;

/// A record is kept only if it is of one of these classes.
const CLASSES: [&str; 12] = [
    "DAGOperand",
    "Instruction",
    "InstRW",
    "Processor",
    "ProcReadAdvance",
    "ProcResourceKind",
    "SchedAlias",
    "SchedMachineModel",
    "SchedReadWrite",
    "SchedVar",
    "TIIPredicate",
    "WriteRes",
];
/// An instruction has a hundred other fields.
const INSTRUCTION_FIELDS: [&str; 7] =
    ["Constraints", "Defs", "hasNoSchedulingInfo", "InOperandList", "OutOperandList", "SchedRW", "Uses"];
/// What a program says when it cannot have the memory that it asks for.
const OUT_OF_MEMORY: [&str; 5] =
    ["out of memory", "bad_alloc", "Allocation failed", "failed to map segment", "Cannot allocate memory"];

/// The line that a statement starts on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    /// Without its folder.
    pub file: String,
    pub line: Line,
}

impl Site {
    /// The first `|X86.td:12|` in the text.
    fn first_in(text: &str) -> Option<Self> {
        let (file, line) = text.split('|').nth(1)?.rsplit_once(':')?;
        Some(Self { file: Path::new(file).file_name()?.to_str()?.into(), line: Line(line.parse().ok()?) })
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Debug)]
pub struct Definition {
    /// Of the outermost `defm`, if there is one.
    pub site: Site,
    classes: Vec<String>,
    fields: HashMap<String, String>,
}

impl Definition {
    pub fn is(&self, class: &str) -> bool {
        self.classes.iter().any(|own| own == class)
    }

    /// `None` if the field is missing or unset.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str).filter(|value| *value != "?")
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.field(name)?.parse().ok()
    }

    pub fn numbers(&self) -> impl Iterator<Item = (String, u32)> {
        self.fields.iter().filter_map(|(name, value)| Some((name.clone(), value.parse().ok()?)))
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.field(name).unwrap_or_default().trim_matches(['[', ']']).split(", ");
        items.filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// One paragraph of the listing.
    fn parse(text: &str) -> Option<(String, Self)> {
        let (heading, rest) = text.split_once('\n')?;
        let labelled = |label| rest.lines().take(2).find_map(|line| line.trim_start().strip_prefix(label));
        let classes = labelled("Superclasses:")?.split_whitespace().map(|class| class.trim_matches(['(', ')']));
        let classes: Vec<String> = classes.map(String::from).collect();
        if !classes.iter().any(|class| CLASSES.contains(&&**class)) {
            return None;
        }
        let is_instruction = classes.iter().any(|class| class == "Instruction");
        let field = |line: &str| {
            let (declaration, value) = line.strip_prefix("    ")?.split_once(" = ")?;
            let name =
                declaration.rsplit(' ').next().filter(|name| !is_instruction || INSTRUCTION_FIELDS.contains(name))?;
            Some((name.into(), value.rsplit_once("  |")?.0.into()))
        };
        let site = Site::first_in(labelled("Defm sequence:").unwrap_or(heading))?;
        let fields = rest.lines().filter_map(field).collect();
        Some((heading.split_once("  |")?.0.into(), Self { site, classes, fields }))
    }
}

/// By name.
pub type Definitions = SortedMap<String, Definition>;

pub fn parse(listing: &[u8]) -> Definitions {
    let listing = String::from_utf8_lossy(listing);
    let records = listing.split_once("-- Records (").map_or("", |(_, records)| records);
    records.split("\n\n").filter_map(Definition::parse).collect()
}

/// What llvm-tblgen said about sources that it does not accept.
#[derive(Debug)]
pub struct Rejection(pub String);

impl Rejection {
    pub fn of_patch(self, remedy: &str) -> anyhow::Error {
        anyhow::anyhow!("llvm-tblgen refuses the patch, so none is written: {}\n{remedy}", self.0)
    }
}

pub struct TableGen {
    pub tool: Tool,
    /// The tree's `llvm/include`.
    pub include: PathBuf,
}

fn lacked_memory(output: &Output) -> bool {
    let complaint = String::from_utf8_lossy(&output.stderr);
    output.status.signal() == Some(Signal::SIGKILL as i32)
        || OUT_OF_MEMORY.iter().any(|words| complaint.contains(words))
}

impl TableGen {
    /// What it prints for a copy of the sources.
    pub fn run(&self, action: &str, sources: &Sources) -> Result<Result<Vec<u8>, Rejection>> {
        let advice = "cannot copy the sources; set TMPDIR to a folder that can be written";
        let folder = tempfile::tempdir().context(advice)?;
        sources.0.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text)).context(advice)?;
        let mut command = Command::new(&self.tool.path);
        command.args([action, MAIN_FILE, "-I"]).arg(&self.include).current_dir(&folder);
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1").stdin(Stdio::null());
        let name = self.tool.path.display();
        let output = command.output().with_context(|| format!("cannot run {name}; it needs about 1 GB of memory"))?;
        if output.status.success() {
            return Ok(Ok(output.stdout));
        } else if lacked_memory(&output) {
            bail!("{name} ran out of memory, or was killed; it needs about 1 GB, so free some or raise the limit");
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        let first = complaint.lines().find(|line| line.contains("error")).or(complaint.lines().next());
        Ok(Err(Rejection(first.map_or_else(|| output.status.to_string(), |line| format!("{line:.300}")))))
    }
}
