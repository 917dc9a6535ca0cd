//! An `InstRW` for the opcodes that their class does not suit. Those that would be alike share one.

use strum::VariantArray;

use super::figures::{Figures, WriteField};
use super::resources::Resources;
use super::subject::Subject;
use super::target::Target;
use crate::llvm::tree::{Cost, NO_READ, SchedModel, Site, Sources};
use crate::sorted::{SortedMap, SortedSet};
use crate::text::common_start;

/// A write or a read in an `InstRW`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entry {
    /// One that the tree has.
    Named(String),
    /// The override's own write, which has all of its resources and micro-ops.
    Own(Cost),
    /// The write of a further result.
    Latency(u32),
    Advance(i32),
}

#[derive(Clone, Debug)]
pub struct Override {
    /// That of its own write, if it has one, and else that of its class.
    pub name: String,
    /// It goes below this statement: its opcodes' old override, or their class.
    pub site: Site,
    pub subject: Subject,
    pub entries: Vec<Entry>,
    pub opcodes: Vec<String>,
}

impl Override {
    pub fn has_own_write(&self) -> bool {
        matches!(self.entries[0], Entry::Own(_))
    }
}

fn writes(listed: &[String], now: &Figures, mended: &Figures) -> Vec<Entry> {
    if (&now.cost, &now.latencies) == (&mended.cost, &mended.latencies) {
        return listed.iter().cloned().map(Entry::Named).collect();
    }
    // A result that has no write takes the slowest's latency, which may be that of a store and of no result.
    let (mut latencies, slowest) = (mended.latencies.clone(), mended.cost.latency);
    while latencies.last() == Some(&slowest) {
        latencies.pop();
    }
    latencies.extend((!latencies.contains(&slowest)).then_some(slowest));
    let own = Entry::Own(Cost { latency: latencies[0], ..mended.cost.clone() });
    [own].into_iter().chain(latencies[1..].iter().copied().map(Entry::Latency)).collect()
}

/// Each by a name that the model has for its figure, if it has one. The opcode's own names come first.
fn reads(model: &SchedModel, own: &[String], advances: &[i32]) -> Vec<Entry> {
    let shared = model.advances.iter().filter(|(_, advance)| advance.is_shared).map(|(name, _)| name);
    let read = |&cycles: &i32| {
        let has_figure = |name: &&String| model.advances.get(*name).is_some_and(|advance| advance.cycles == cycles);
        match own.iter().chain(shared.clone()).find(has_figure) {
            _ if cycles == 0 => Entry::Named(NO_READ.into()),
            Some(name) => Entry::Named(name.clone()),
            None => Entry::Advance(cycles),
        }
    };
    let count = advances.iter().rposition(|advance| *advance != 0).map_or(0, |last| last + 1);
    advances[..count].iter().map(read).collect()
}

/// A name that is true of every member: their common mnemonic if they have one, or else their class.
fn stem<'a>(opcodes: &'a [String], class: &'a str) -> &'a str {
    /// Fewer letters, such as `VP`, tell nothing.
    const SHORTEST: usize = 4;
    let start_without = |optional: &[char]| {
        let names = Vec::from_iter(opcodes.iter().map(|opcode| opcode.trim_start_matches(optional)));
        common_start(&names).trim_end_matches('_')
    };
    let starts = [&[][..], &['V'], &['V', 'P']].map(start_without);
    starts.into_iter().find(|start| start.len() >= SHORTEST).unwrap_or(class.trim_start_matches("Write"))
}

/// `model` has the changes to the classes, and `original` the sites.
pub fn overrides(
    targets: &[Target],
    [original, model]: [&SchedModel; 2],
    sources: &Sources,
    resources: &Resources,
) -> Vec<Override> {
    let mut groups = SortedMap::<_, Vec<String>>::new();
    for target in targets.iter().filter(|target| target.can_be_overridden) {
        let (Some(now), own) = (Figures::of(model, target.opcode), &original.opcodes[target.opcode]) else { continue };
        let site = own.overridden_at.as_ref().or_else(|| Some(&original.writes.get(own.writes().next()?)?.site));
        if let Some(site) = site.filter(|site| site.file == original.site.file)
            && WriteField::VARIANTS.iter().any(|&field| target.needs(field, &now, resources))
        {
            let mended = target.mended(&now, resources);
            let mut entries = writes(&own.listed_writes, &now, &mended);
            let subject = match entries[0] {
                Entry::Own(_) => Subject::of(target.opcode, own),
                _ => Subject::LateInputs,
            };
            entries.extend(reads(model, &own.reads, &mended.advances));
            let class = own.class_writes.first().map_or(target.opcode, String::as_str);
            groups.entry((site, class, subject, entries)).or_default().push(target.opcode.into());
        }
    }
    let mut taken = SortedSet::new();
    let named = |((site, class, subject, entries), opcodes): ((&Site, &str, Subject, Vec<Entry>), Vec<String>)| {
        let name = match &entries[0] {
            Entry::Named(name) => name.clone(),
            _ => {
                let base = format!("{}Write{}", original.prefix(), stem(&opcodes, class));
                let mut names = [base.clone()].into_iter().chain((2..).map(|number| format!("{base}_{number}")));
                names.find(|name| !sources.defines(name) && taken.insert(name.clone())).unwrap_or(base)
            }
        };
        Override { name, site: site.clone(), subject, entries, opcodes }
    };
    groups.into_iter().map(named).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_named_for_what_its_members_share() {
        let name =
            |opcodes: &[&str]| stem(&Vec::from_iter(opcodes.iter().map(|name| (*name).into())), "WriteALU").to_owned();
        assert_eq!(name(&["PMOVSXBDrr", "VPMOVZXWQrr"]), "PMOV");
        assert_eq!(name(&["CVTSD2SIrr", "CVTSD2SIrr_Int"]), "CVTSD2SIrr");
        assert_eq!(name(&["VGATHERDPDrm", "VPGATHERQQrm"]), "GATHER");
        assert_eq!(name(&["AAA", "SUB32rr", "SUB64rr"]), "ALU");
    }
}
