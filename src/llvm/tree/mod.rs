//! LLVM's TableGen sources for x86. They are read once, and changed only in memory and in copies.

mod edit;
mod operands;
mod processor;
mod schedule;
mod statement;
mod tablegen;
mod target;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;
use similar::TextDiff;

pub use edit::AdvanceSetting;
pub use operands::{McOperand, McOperands};
pub use schedule::{Cost, SchedModel, Scheduling, Totals};
pub use statement::Amendment;
pub use tablegen::{Rejection, Site};
pub use target::NO_READ;

use super::tools::Tool;
use crate::sorted::SortedMap;
use tablegen::TableGen;

const TARGET: &str = "llvm/lib/Target/X86";
const MAIN_FILE: &str = "X86.td";
/// Where a tree says which release it is, since LLVM 19 and before.
const VERSION_FILES: [&str; 2] = ["cmake/Modules/LLVMVersion.cmake", "llvm/CMakeLists.txt"];
const MATCHING_TOOLS: &str = "Name the tree's own llvm-mc with --llvm-mc; the other tools are taken from beside it";

/// The target's `.td` files, by name.
#[derive(Clone, Debug)]
pub struct Sources(SortedMap<String, String>);

fn line_end(file: &str) -> &'static str {
    if file.contains("\r\n") { "\r\n" } else { "\n" }
}

impl Sources {
    fn read(folder: &Path) -> Result<Self> {
        let mut files = SortedMap::new();
        for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
            let path = entry?.path();
            if let Some(name) = path.file_name().and_then(|name| name.to_str()).filter(|name| name.ends_with(".td")) {
                let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
                files.insert(name.to_owned(), text);
            }
        }
        Ok(Self(files))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.0.values().any(|file| file.contains(name))
    }

    /// Whether a `def` has this name.
    pub fn defines(&self, name: &str) -> bool {
        [' ', ':'].iter().any(|next| self.mentions(&format!("def {name}{next}")))
    }

    /// For `patch -p1` at the root of the tree.
    pub fn diff_to(&self, changed: &Self) -> String {
        let diff = |(name, new): (&String, &String)| {
            let old = self.0.get(name);
            let before = old.map_or("/dev/null".into(), |_| format!("a/{TARGET}/{name}"));
            let lines = TextDiff::from_lines(old.map_or("", String::as_str), new.as_str());
            lines.unified_diff().header(&before, &format!("b/{TARGET}/{name}")).to_string()
        };
        changed.0.iter().filter(|(name, new)| self.0.get(*name) != Some(new)).map(diff).collect()
    }
}

fn stated_release(root: &Path) -> Option<u32> {
    let setting = Regex::new(r"set\(LLVM_VERSION_MAJOR (\d+)\)").expect("the pattern is valid");
    VERSION_FILES.iter().find_map(|file| setting.captures(&fs::read_to_string(root.join(file)).ok()?)?[1].parse().ok())
}

/// A checkout of LLVM, and the tool that reads it.
pub struct Tree {
    root: PathBuf,
    pub sources: Sources,
    tablegen: TableGen,
    /// That of the tools that the audit asked.
    release: u32,
}

impl Tree {
    pub fn open(root: &Path, tool: Tool, release: u32) -> Result<Self> {
        let (name, folder) = (root.display(), root.join(TARGET));
        ensure!(
            folder.join(MAIN_FILE).is_file(),
            "{name} has no {TARGET}/{MAIN_FILE}; give the folder that holds `llvm`, such as llvm-project"
        );
        if let Some(stated) = stated_release(root) {
            ensure!(
                stated == release,
                "{name} is of release {stated}, but the tools are of LLVM {release}. {MATCHING_TOOLS}"
            );
        }
        let tablegen = TableGen { tool, include: std::path::absolute(root.join("llvm/include"))? };
        Ok(Self { root: root.into(), sources: Sources::read(&folder)?, tablegen, release })
    }

    /// The CPU's model, if the tree had these sources.
    pub fn schedule_with(&self, sources: &Sources, cpu: &str) -> Result<Result<SchedModel, Rejection>> {
        match self.tablegen.run("-print-detailed-records", sources)? {
            Ok(listing) => SchedModel::of(&tablegen::parse(&listing), cpu).map(Ok),
            Err(rejection) => Ok(Err(rejection)),
        }
    }

    fn unreadable(&self, Rejection(complaint): Rejection) -> anyhow::Error {
        let (tool, root) = (&self.tablegen.tool, self.root.display());
        anyhow!(
            "llvm-tblgen {} cannot read {root}, which is broken or of another release: {complaint}\n{MATCHING_TOOLS}",
            tool.version
        )
    }

    /// The CPU's model as it stands. Opcodes are renamed in every release, so the tree must have these.
    pub fn schedule<'a>(&self, cpu: &str, opcodes: impl Iterator<Item = &'a String>) -> Result<SchedModel> {
        let schedule = self.schedule_with(&self.sources, cpu)?.map_err(|rejection| self.unreadable(rejection))?;
        if let Some(missing) = opcodes.filter(|opcode| !schedule.opcodes.contains_key(*opcode)).min() {
            let (root, release) = (self.root.display(), self.release);
            anyhow::bail!(
                "{root} is of another release than LLVM {release}: it has no opcode {missing}. {MATCHING_TOOLS}"
            );
        }
        Ok(schedule)
    }

    /// Fails unless LLVM's build would accept these sources.
    pub fn check(&self, sources: &Sources, remedy: &str) -> Result<()> {
        // Building the scheduling tables finds overrides that overlap.
        let build = |sources| self.tablegen.run("-gen-subtarget", sources);
        let Err(refusal) = build(sources)? else { return Ok(()) };
        build(&self.sources)?.map_err(|rejection| self.unreadable(rejection))?;
        Err(refusal.of_patch(remedy))
    }
}
