//! From an audit to a checked patch for the model's own file.
//!
//! What is shared is changed first, then the classes, and overrides take what is left. One line can define a load
//! form too, and records refer to one another, so what each round moves is not predicted but read back from
//! llvm-tblgen.

mod account;
mod classes;
mod edit;
mod figures;
mod latency;
mod overrides;
mod resources;
mod subject;
mod target;

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use tiny_sort::stable::sort_by;

use self::account::Account;
pub use self::account::{Alteration, Altered, Disagreement, Omission};
use self::classes::Derivations;
use self::edit::{Edit, Editor};
use self::resources::Resources;
pub use self::subject::Subject;
use self::target::Context;
use crate::audit::Comparisons;
use crate::llvm::Ownership;
use crate::llvm::tree::{SchedModel, Sources, Tree};
use crate::record::{Key, Mode, Record};
use crate::sorted::SortedSet;
use crate::text::joined;

const REMEDY: &str = "Leave that class out with --select";

/// The edits on one subject.
#[derive(Debug)]
pub struct Commit {
    pub subject: Subject,
    /// From the tree with the commits before it.
    pub diff: String,
    pub alterations: Vec<Alteration>,
}

#[derive(Debug)]
pub struct Patch {
    /// That of all the commits. Empty if there is nothing to change.
    pub diff: String,
    pub commits: Vec<Commit>,
    pub omissions: Vec<Omission>,
    /// Measured opcodes that move with their class to a worse figure, and can have no override.
    pub worsened: Vec<String>,
    /// Every CPU that has the model.
    pub cpus: Vec<String>,
}

/// The CPU whose model is to be changed.
pub struct Recipient<'a> {
    pub cpu: &'a str,
    pub ownership: Ownership,
    /// Whether the user named it.
    pub is_named: bool,
}

impl Recipient<'_> {
    /// Fails if the model is another CPU's, which the patch would make wrong.
    pub fn check(&self) -> Result<()> {
        let Ownership::Borrowed(owner) = self.ownership else { return Ok(()) };
        bail!(
            "LLVM has no model of {cpu}, and uses that of {owner}, which a patch from these figures could make wrong.\n\
             Give {cpu} a model of its own with `opcycles model SWEEP --llvm TREE`, or change {owner}'s all the same \
             with --mcpu {owner}",
            cpu = self.cpu
        )
    }

    fn check_sharing(&self, model: &SchedModel) -> Result<()> {
        ensure!(
            self.ownership == Ownership::Own || self.is_named || model.cpus.len() == 1,
            "{} serves {}, and it is not known whose it is; name the CPU that it describes with --mcpu",
            model.name,
            joined(&model.cpus, ", ")
        );
        Ok(())
    }
}

/// What a patch from these records has to leave, and how to measure that.
pub fn shortfall(records: &[Record]) -> Option<String> {
    let lacks = |mode| !records.iter().any(|record| record.mode() == mode && record.cycles.is_some());
    lacks(Mode::Ports).then(|| {
        "the results have no ports, so micro-ops and most resources stay as they are. On that CPU, run \
         `opcycles sweep --mode ports -o ports.yaml`, and give audit that file too"
            .into()
    })
}

/// The sources with the edits so far, and what llvm-tblgen makes of them.
struct Revision<'a> {
    tree: &'a Tree,
    cpu: &'a str,
    editor: Editor<'a>,
    edits: Vec<Edit>,
    sources: Sources,
    model: SchedModel,
}

impl Revision<'_> {
    fn add(&mut self, edits: Vec<Edit>) -> Result<()> {
        if !edits.is_empty() {
            self.edits.extend(edits);
            self.sources = self.editor.apply(&Vec::from_iter(&self.edits))?;
            self.model = self.tree.schedule_with(&self.sources, self.cpu)?.map_err(|no| no.of_patch(REMEDY))?;
        }
        Ok(())
    }
}

/// Mends what the comparison found wrong in the instructions of the `chosen` records, and makes no other worse.
pub fn patch(comparisons: &Comparisons, chosen: &HashSet<Key>, tree: &Tree, recipient: &Recipient) -> Result<Patch> {
    let measured: SortedSet<&String> = comparisons.judged.iter().map(|(input, _)| &input.modelled.opcode).collect();
    let original = tree.schedule(recipient.cpu, measured.into_iter())?;
    recipient.check_sharing(&original)?;
    let mut resources = Resources::new(&original, &tree.sources, &comparisons.port_map);
    let context = Context { comparisons, model: &original, sources: &tree.sources };
    let targets = context.targets(&comparisons.with_relatives(chosen), &mut resources);
    let derivations = Derivations::of(&original, &tree.sources);

    let editor = Editor { sources: &tree.sources, model: &original, groups: &resources.groups };
    let (sources, model) = (tree.sources.clone(), original.clone());
    let mut revision = Revision { tree, cpu: recipient.cpu, editor, edits: Vec::new(), sources, model };
    revision.add(classes::advances(&targets, &original, &tree.sources))?;
    // A write that is made from another may be mended along with that one, so it waits its turn.
    for is_derived in [false, true] {
        let is_due = |write: &str| derivations.is_derived(write) == is_derived;
        revision.add(classes::writes(&targets, &revision.model, &revision.sources, &resources, is_due))?;
    }
    let overrides = overrides::overrides(&targets, [&original, &revision.model], &tree.sources, &resources);
    revision.add(overrides.into_iter().map(Edit::Override).collect())?;

    let account = Account {
        targets: targets.iter().map(|target| (target.opcode, target)).collect(),
        original: &original,
        patched: &revision.model,
        derivations: &derivations,
        resources: &resources,
    };
    let (mut commits, mut made, mut sources) = (Vec::new(), Vec::new(), tree.sources.clone());
    for (subject, edits) in account.alterations(&revision.edits) {
        let (edits, mut alterations): (Vec<&Edit>, Vec<Alteration>) = edits.into_iter().unzip();
        made.extend(edits);
        let before = std::mem::replace(&mut sources, revision.editor.apply(&made)?);
        sort_by(&mut alterations, |a, b| a.site.cmp(&b.site));
        commits.push(Commit { subject, diff: before.diff_to(&sources), alterations });
    }
    if !commits.is_empty() {
        tree.check(&sources, REMEDY)?;
    }
    let (omissions, worsened) = (account.omissions(), account.worsened());
    Ok(Patch { diff: tree.sources.diff_to(&sources), commits, omissions, worsened, cpus: original.cpus.clone() })
}
