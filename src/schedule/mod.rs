//! A whole scheduling model for LLVM, from the model of one CPU.
//!
//! The tree says which classes and opcodes there are, and which operands each has. The sweep gives their figures.
//! The CPU's old model gives only those that nothing measured.

mod bypass;
mod classes;
mod file;
mod machine;
mod occupancy;
mod opcode;
mod overrides;
pub mod syntax;
mod timing;

#[cfg(test)]
mod tests;

use std::fmt::{self, Display};

use anyhow::{Result, ensure};

use self::bypass::Delays;
use self::classes::Classes;
pub use self::occupancy::{Limiter, Occupancy, Resource, memory_form};
use self::opcode::{Figures, Measured};
use self::overrides::Overrides;
pub use self::timing::{LatencyOrigin, Timing, headline, plain_paths, slowest};
use crate::catalog::Form;
use crate::llvm::Opcodes;
use crate::llvm::tree::{SchedModel, Tree};
use crate::model::Costs;
use crate::parallel;
use crate::sorted::SortedMap;
use crate::text::joined;

/// The least of those that occur most often.
pub fn commonest<T: Ord>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counts = SortedMap::<T, usize>::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts.into_iter().rev().max_by_key(|(_, count)| *count).map(|(item, _)| item)
}

/// Fails unless the sweep in the file `name` has all that another tool's model is made of.
pub fn check_complete(costs: &Costs, name: &str) -> Result<()> {
    let lacking = costs.lacks();
    let remedy = match lacking[..] {
        [(.., mode)] if costs.core.one_way => {
            format!("`opcycles sweep --mode {mode} -o more.yaml`, and append that file to the sweep")
        }
        _ => "`opcycles sweep --mode all -o cpu.yaml`".into(),
    };
    let parts = joined(lacking.iter().map(|(part, _)| part), " and ");
    ensure!(lacking.is_empty(), "{name} lacks {parts}; on that CPU, with the core quiet, run {remedy}");
    Ok(())
}

/// All that the file says.
struct Plan<'a> {
    costs: &'a Costs,
    old: &'a SchedModel,
    delays: Delays<'a>,
    /// By opcode.
    measured: SortedMap<&'a str, Measured>,
    classes: Classes<'a>,
    overrides: Overrides<'a>,
}

impl<'a> Plan<'a> {
    fn new(costs: &'a Costs, old: &'a SchedModel, forms_of: impl Fn(&str) -> Vec<Form> + Sync) -> Self {
        let delays = Delays::new(&costs.core.bypass);
        let scheduled = Vec::from_iter(old.opcodes.iter().filter(|(_, opcode)| !opcode.class_writes.is_empty()));
        let measured = parallel::map(&scheduled, |&(name, opcode)| {
            let figures_of = |form| Some((Figures::of(form, &opcode.operands, costs, &delays)?, form));
            let found = Vec::from_iter(forms_of(name).into_iter().filter_map(figures_of));
            let figures = commonest(found.iter().map(|(figures, _)| figures))?;
            let (figures, form) = found.iter().find(|(own, _)| own == figures)?.clone();
            Some((name.as_str(), Measured { form, figures }))
        });
        let measured = measured.flatten().collect();
        let classes = Classes::of(old, &measured);
        let overrides = overrides::of(old, &classes, &measured);
        Self { costs, old, delays, measured, classes, overrides }
    }
}

pub struct NewModel {
    /// For `patch -p1` at the root of the tree.
    pub diff: String,
    summary: String,
}

/// What the diff does, in a few sentences.
impl Display for NewModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary.fmt(f)
    }
}

fn summary(plan: &Plan, cpu: &str, model: &str, file: &str) -> String {
    let Plan { old, classes, measured, overrides, .. } = plan;
    let fate = match old.cpus.len() {
        1 => format!("No CPU has that any more, so {} is no longer included", old.site.file),
        _ => "The other CPUs keep that".into(),
    };
    let known = classes.writes.values().filter(|class| class.typical.is_some()).count();
    let differing: usize = overrides.values().flat_map(SortedMap::values).map(Vec::len).sum();
    let partial = measured.values().filter(|own| own.figures.timing.is_none() || own.figures.occupancy.is_none());
    format!(
        "The diff adds {file}, and gives {cpu} its {model} in place of {old}. {fate}.\n\
         {known} of {} classes have measured opcodes; the others are as in {old}.\n\
         {} opcodes are measured, {} of them without a latency or without ports. {differing} differ from their class.",
        classes.writes.len(),
        measured.len(),
        partial.count(),
        old = old.name,
    )
}

/// A diff that adds a model for `cpu` to the tree. LLVM's build has accepted it.
pub fn new_model(costs: &Costs, tree: &Tree, opcodes: &Opcodes, cpu: &str) -> Result<NewModel> {
    let named = opcodes.instructions().filter(|(form, _)| costs.forms.contains_key(form));
    let old = tree.schedule(cpu, named.map(|(_, instruction)| &instruction.opcode))?;
    let plan = Plan::new(costs, &old, |opcode| opcodes.forms(opcode));

    let (mut prefix, file_of) = (syntax::identifier(cpu), |prefix: &str| format!("X86Sched{prefix}.td"));
    while tree.sources.mentions(&format!("{prefix}Model")) || tree.sources.has_file(&file_of(&prefix)) {
        prefix += "New";
    }
    let (model, file, mut sources) = (format!("{prefix}Model"), file_of(&prefix), tree.sources.clone());
    sources.add_model(&old, cpu, &model, &file, &file::text(&plan, cpu, &prefix, &file)?)?;
    tree.check(&sources, "That is a fault of opcycles; please report it, with LLVM's release")?;
    Ok(NewModel { diff: tree.sources.diff_to(&sources), summary: summary(&plan, cpu, &model, &file) })
}
