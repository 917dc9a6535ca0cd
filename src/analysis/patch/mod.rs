//! From an audit to a checked patch for the model's own file.

mod dossier;
mod proposal;
mod revision;

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::audit::{Aspect, Exhibit, Hearing, Ruling, command};
use crate::llvm::tree::{SchedModel, Site, Tree};
use crate::record::{Cycles, Key, Kind};
use dossier::{Dossier, Hindrance, Knob};
use proposal::{Edit, Proposal};
use revision::Revision;

/// One field of a class, or of a new override.
#[derive(Debug)]
pub struct Alteration {
    /// In the tree as it stands.
    pub site: Site,
    pub write: String,
    pub is_override: bool,
    pub knob: Knob,
    pub old: String,
    pub new: String,
    /// Those that were measured and found wrong.
    pub opcodes: Vec<String>,
    pub commands: Vec<String>,
}

/// A finding that the patch leaves.
#[derive(Debug)]
pub struct Omission {
    pub why: Hindrance,
    /// Where its figure comes from.
    pub site: Site,
    pub aspect: Aspect,
    pub opcode: String,
    pub measured: Cycles,
    pub kind: Kind,
    pub model: f64,
    /// The core's and the model's.
    pub ports: Option<[String; 2]>,
}

#[derive(Debug)]
pub struct Patch {
    /// Empty if there is nothing to change.
    pub diff: String,
    pub alterations: Vec<Alteration>,
    /// By reason, and then by line.
    pub omissions: Vec<Omission>,
    /// Every CPU that has the model.
    pub cpus: Vec<String>,
    /// How many opcodes with no measurement change along with their class.
    pub unmeasured: usize,
}

fn accusations<'h, 'a>(dossier: &Dossier<'h, 'a>) -> impl Iterator<Item = &'h (Exhibit<'a>, Ruling<'a>)> {
    dossier.rulings.iter().copied().filter(|(_, ruling)| ruling.mismatch.is_some())
}

fn alteration(
    proposal: &Proposal,
    knob: Knob,
    dossiers: &[Dossier],
    original: &SchedModel,
    patched: &SchedModel,
) -> Option<Alteration> {
    let mended: Vec<&Dossier> =
        proposal.mends.iter().map(|&position| &dossiers[position]).filter(|each| each.knob == knob).collect();
    let first = mended.first()?;
    let commands =
        mended.iter().filter_map(|dossier| accusations(dossier).next()).map(|(exhibit, _)| command(exhibit.record));
    let (write, is_override) = match &proposal.edit {
        Edit::Class(..) => (proposal.write.clone(), false),
        Edit::Override(addition) => (addition.name.clone(), true),
    };
    Some(Alteration {
        site: original.writes[&proposal.write].site.clone(),
        write,
        is_override,
        knob,
        old: knob.value(&first.original.cost),
        new: knob.value(&patched.totals(first.opcode)?.cost),
        opcodes: mended.iter().map(|dossier| dossier.opcode.into()).collect(),
        commands: commands.collect(),
    })
}

fn omissions(position: usize, dossier: &Dossier, original: &SchedModel, revision: &Revision) -> Vec<Omission> {
    let is_mended = !dossier.admits(&dossier.original)
        && revision.schedule.totals(dossier.opcode).is_some_and(|totals| dossier.admits(&totals));
    let scheduling = &original.opcodes[dossier.opcode];
    let why = match (&dossier.remedy, revision.setbacks.get(&position)) {
        _ if is_mended || !dossier.is_accused => return Vec::new(),
        (Err(why), _) | (_, Some(why)) => *why,
        _ if scheduling.overridden_at.is_some() => Hindrance::Overridden,
        _ => Hindrance::Ineffective,
    };
    let site = scheduling.writes().next().map_or(&original.site, |write| &original.writes[write].site);
    let omission = |(_, ruling): &(Exhibit, Ruling)| {
        let found = ruling.mismatch.as_ref()?;
        Some(Omission {
            why,
            site: site.clone(),
            aspect: ruling.aspect,
            opcode: dossier.opcode.into(),
            measured: found.figure.cycles,
            kind: found.figure.kind,
            model: found.model,
            ports: found.ports.clone(),
        })
    };
    accusations(dossier).filter_map(omission).collect()
}

/// Mends what the hearing found wrong in the `chosen` records. All of its records are kept right.
pub fn patch(hearing: &Hearing, chosen: &HashSet<Key>, tree: &Tree, cpu: &str) -> Result<Patch> {
    let measured: BTreeSet<&String> = hearing.rulings.iter().map(|(exhibit, _)| &exhibit.modelled.opcode).collect();
    let original = tree.schedule(cpu, measured.iter().copied())?;
    let dossiers = dossier::dossiers(hearing, chosen, &original);

    // A write that is made from another may be mended along with that one, so it waits its turn.
    let mut revision = Revision::new(tree, cpu, original.clone());
    for is_derived in [false, true] {
        let is_due = |write: &str| revision.ingredients(write).is_empty() != is_derived;
        revision.adopt(proposal::classes(&dossiers, &revision.schedule, is_due), &dossiers)?;
    }
    revision.adopt(proposal::overrides(&dossiers, &revision.schedule, &revision.sources), &dossiers)?;
    if !revision.kept.is_empty() {
        tree.check(&revision.sources)?;
    }

    let fields = revision.kept.iter().flat_map(|proposal| Knob::ALL.map(|knob| (proposal, knob)));
    let mut alterations: Vec<Alteration> = fields
        .filter_map(|(proposal, knob)| alteration(proposal, knob, &dossiers, &original, &revision.schedule))
        .collect();
    alterations.sort_by(|a, b| {
        (&a.site, a.is_override, a.knob, &a.opcodes).cmp(&(&b.site, b.is_override, b.knob, &b.opcodes))
    });
    alterations.dedup_by(|a, b| (a.knob, &a.opcodes) == (b.knob, &b.opcodes));
    let mut left: Vec<Omission> = dossiers
        .iter()
        .enumerate()
        .flat_map(|(position, dossier)| omissions(position, dossier, &original, &revision))
        .collect();
    left.sort_by(|a, b| (a.why, &a.site, a.aspect).cmp(&(b.why, &b.site, b.aspect)));
    left.dedup_by(|a, b| (&a.opcode, a.aspect) == (&b.opcode, b.aspect));
    let moves =
        |opcode: &&String| !measured.contains(opcode) && original.totals(opcode) != revision.schedule.totals(opcode);
    Ok(Patch {
        diff: tree.sources.diff_to(&revision.sources),
        alterations,
        omissions: left,
        unmeasured: original.opcodes.keys().filter(moves).count(),
        cpus: original.cpus,
    })
}
