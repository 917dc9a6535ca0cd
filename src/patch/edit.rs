//! The edits of a patch, and the sources that any selection of them gives.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use tiny_sort::stable::sort_by_key;

use super::figures::WriteField;
use super::overrides::{Entry, Override};
use crate::llvm::tree::{AdvanceSetting, Amendment, Cost, SchedModel, Site, Sources};
use crate::schedule::syntax::{opcode_set, statement};
use crate::sorted::{SortedMap, SortedSet};
use crate::text::joined;

#[derive(Clone, Debug)]
pub enum Edit {
    Advance {
        setting: AdvanceSetting,
        old: i32,
        new: i32,
    },
    /// `old` is the write's cost with the edits before this one.
    Class {
        write: String,
        field: WriteField,
        old: Cost,
        amendment: Amendment,
    },
    Override(Override),
}

impl Edit {
    /// In the tree as it stands.
    pub fn site<'a>(&'a self, model: &'a SchedModel) -> &'a Site {
        match self {
            Self::Advance { setting, .. } => setting.site(model),
            Self::Class { write, .. } => &model.writes[write].site,
            Self::Override(addition) => &addition.site,
        }
    }

    pub fn as_override(&self) -> Option<&Override> {
        if let Self::Override(addition) = self { Some(addition) } else { None }
    }

    fn resources(&self) -> &[(String, u32)] {
        match self {
            Self::Class { amendment: Amendment::Usage(usage), .. } => usage,
            Self::Override(addition) if let Entry::Own(cost) = &addition.entries[0] => &cost.usage,
            _ => &[],
        }
    }
}

/// What is done at one site, in this order.
enum Step<'e> {
    AddBelow(String),
    Rewrite(String),
    Amend(&'e Edit),
}

/// Makes edits in the tree's own sources.
pub struct Editor<'a> {
    pub sources: &'a Sources,
    pub model: &'a SchedModel,
    /// The members of each group of units that the model lacks.
    pub groups: &'a SortedMap<String, Vec<String>>,
}

fn instrw(names: &[String], opcodes: &[&str]) -> String {
    statement(&format!("def : InstRW<[{}], {}>;", names.join(", "), opcode_set(opcodes)))
}

impl Editor<'_> {
    fn write(&self, name: &str, Cost { latency, micro_ops, usage }: &Cost) -> String {
        let (resources, cycles): (Vec<&String>, Vec<u32>) = usage.iter().map(|(name, cycles)| (name, *cycles)).unzip();
        let held = match cycles.iter().all(|cycles| *cycles == 1) {
            true => String::new(),
            false => format!("  let {} = [{}];\n", self.model.cycles_field, joined(cycles, ", ")),
        };
        let heading = statement(&format!("def {name} : SchedWriteRes<[{}]> {{", joined(resources, ", ")));
        format!("{heading}  let Latency = {latency};\n{held}  let NumMicroOps = {micro_ops};\n}}\n")
    }

    fn name(&self, entry: &Entry, own: &str) -> String {
        let prefix = self.model.prefix();
        match entry {
            Entry::Named(name) => name.clone(),
            Entry::Own(_) => own.into(),
            Entry::Latency(cycles) => format!("{prefix}WriteResultAfter{cycles}"),
            Entry::Advance(cycles @ 0..) => format!("{prefix}ReadLateBy{cycles}"),
            Entry::Advance(cycles) => format!("{prefix}ReadEarlyBy{}", -cycles),
        }
    }

    fn text(&self, Override { name, entries, opcodes, .. }: &Override) -> String {
        let own = if let Entry::Own(cost) = &entries[0] { self.write(name, cost) } else { String::new() };
        let names = Vec::from_iter(entries.iter().map(|entry| self.name(entry, name)));
        own + &instrw(&names, &Vec::from_iter(opcodes.iter().map(String::as_str)))
    }

    /// The groups, writes and reads that the edits share, and that the tree lacks.
    fn definitions(&self, edits: &[&Edit]) -> String {
        let used: SortedSet<&String> = edits.iter().flat_map(|edit| edit.resources()).map(|(name, _)| name).collect();
        let groups = self.groups.iter().filter(|(name, _)| used.contains(name));
        let groups =
            groups.map(|(name, units)| statement(&format!("def {name} : ProcResGroup<[{}]>;", units.join(", "))));
        let overrides = edits.iter().filter_map(|edit| edit.as_override());
        let entries: SortedSet<&Entry> = overrides.flat_map(|addition| &addition.entries).collect();
        let definition = |entry: &Entry| {
            let name = self.name(entry, "");
            let text = match *entry {
                Entry::Latency(latency) => self.write(&name, &Cost { latency, micro_ops: 0, usage: Vec::new() }),
                Entry::Advance(cycles) => format!("def {name} : SchedReadAdvance<{cycles}>;\n"),
                Entry::Named(_) | Entry::Own(_) => return None,
            };
            Some(text).filter(|_| !self.sources.defines(&name))
        };
        groups.chain(entries.into_iter().filter_map(definition)).collect()
    }

    /// Two `InstRW` may not name one opcode, so an old one is written again without those that have a new one.
    /// Also gives the writes of those that are left with none.
    fn withdrawals(&self, overrides: &[&Override]) -> (SortedMap<&Site, String>, SortedSet<&String>) {
        let leaving: SortedSet<&String> = overrides.iter().flat_map(|addition| &addition.opcodes).collect();
        let mut members = SortedMap::<&Site, Vec<&String>>::new();
        for (opcode, own) in &self.model.opcodes {
            own.overridden_at.iter().for_each(|site| members.entry(site).or_default().push(opcode));
        }
        members.retain(|_, members| members.iter().any(|opcode| leaving.contains(opcode)));
        let (mut texts, mut orphans) = (SortedMap::new(), SortedSet::new());
        for (site, members) in members {
            let old = &self.model.opcodes[members[0]];
            let staying = Vec::from_iter(members.iter().filter(|it| !leaving.contains(*it)).map(|it| it.as_str()));
            if staying.is_empty() {
                orphans.extend(&old.listed_writes);
                texts.insert(site, String::new());
            } else {
                texts.insert(site, instrw(&[&old.listed_writes[..], &old.reads].concat(), &staying));
            }
        }
        (texts, orphans)
    }

    pub fn apply(&self, edits: &[&Edit]) -> Result<Sources> {
        let overrides = Vec::from_iter(edits.iter().filter_map(|edit| edit.as_override()));
        let (withdrawals, orphans) = self.withdrawals(&overrides);
        let mut additions = SortedMap::<&Site, Vec<String>>::new();
        let definitions = Some(self.definitions(edits)).filter(|text| !text.is_empty());
        definitions.into_iter().for_each(|text| additions.entry(self.model.end_of_resources()).or_default().push(text));
        overrides.iter().for_each(|addition| additions.entry(&addition.site).or_default().push(self.text(addition)));

        let mut steps =
            Vec::from_iter(additions.into_iter().map(|(site, texts)| (site, Step::AddBelow(texts.join("\n")))));
        steps.extend(withdrawals.into_iter().map(|(site, text)| (site, Step::Rewrite(text))));
        let amendments = edits.iter().filter(|edit| edit.as_override().is_none());
        steps.extend(amendments.map(|edit| (edit.site(self.model), Step::Amend(edit))));
        sort_by_key(&mut steps, |(site, _)| Reverse(*site));
        let mut sources = self.sources.clone();
        for (site, step) in steps {
            let done = match step {
                Step::AddBelow(text) => sources.add_below(site, &text),
                Step::Rewrite(text) => sources.rewrite(site, &text),
                Step::Amend(Edit::Advance { setting, old, new }) => {
                    sources.shift_advance(self.model, setting, new - old)
                }
                Step::Amend(Edit::Class { write, old, amendment, .. }) => {
                    sources.amend(self.model, write, old, amendment)
                }
                Step::Amend(Edit::Override(_)) => None,
            };
            done.with_context(|| format!("cannot edit the statement at {site}; leave its class out with --select"))?;
        }
        orphans.into_iter().for_each(|write| _ = sources.remove_if_unused(&self.model.site.file, write));
        Ok(sources)
    }
}
