//! What each edit does to which opcodes, and which findings are left.

use strum::VariantArray;
use tiny_sort::stable::sort_by;

use super::classes::Derivations;
use super::edit::Edit;
use super::figures::{Figures, WriteField};
use super::resources::Resources;
use super::subject::Subject;
use super::target::{Judged, Target, UnpatchedReason};
use crate::audit::{Aspect, Evidence, command};
use crate::llvm::tree::{SchedModel, Site};
use crate::record::{Cycles, Kind};
use crate::schedule::commonest;
use crate::sorted::{SortedMap, SortedSet};

/// A finding, as far as a patch reports it.
#[derive(Clone, Debug)]
pub struct Disagreement {
    pub aspect: Aspect,
    pub opcode: String,
    pub measured: Cycles,
    pub kind: Kind,
    pub by_convention: bool,
    pub model: f64,
    /// The core's and the model's.
    pub ports: Option<[String; 2]>,
    /// For a one-way latency, what the model's split adds to the figure that the command gives.
    pub shift: Option<f64>,
    pub command: String,
}

impl Disagreement {
    fn of((input, comparison): Judged) -> Option<Self> {
        let found = comparison.mismatch.as_ref()?;
        Some(Self {
            aspect: comparison.aspect,
            opcode: input.modelled.opcode.clone(),
            measured: found.figure.cycles,
            kind: found.figure.kind,
            by_convention: found.evidence == Evidence::OneWay,
            model: found.model,
            ports: found.ports.clone(),
            shift: found.shift,
            command: command(input.record),
        })
    }
}

/// What an edit is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Altered {
    Advance,
    Class,
    Override,
    /// An override that keeps the writes of its class.
    Reads,
}

/// One edit.
#[derive(Debug)]
pub struct Alteration {
    /// In the tree as it stands.
    pub site: Site,
    pub altered: Altered,
    pub name: String,
    /// Each field, before and after. None if it only keeps what a change to its class would have moved.
    pub changes: Vec<(WriteField, String, String)>,
    /// The commonest finding on each aspect.
    pub evidence: Vec<Disagreement>,
    /// The opcodes that it changes: those that were measured, their other names, and the rest.
    pub measured: Vec<String>,
    pub aliases: Vec<String>,
    pub unmeasured: Vec<String>,
}

/// A finding that the patch leaves.
#[derive(Debug)]
pub struct Omission {
    pub why: UnpatchedReason,
    /// Where its figure comes from.
    pub site: Site,
    pub finding: Disagreement,
}

pub struct Account<'x, 'h, 'a> {
    pub targets: SortedMap<&'h str, &'x Target<'h, 'a>>,
    pub original: &'x SchedModel,
    /// As llvm-tblgen read it back.
    pub patched: &'x SchedModel,
    pub derivations: &'x Derivations<'x>,
    pub resources: &'x Resources<'x>,
}

impl Account<'_, '_, '_> {
    fn before_and_after(&self, opcode: &str) -> Option<[Figures; 2]> {
        Some([Figures::of(self.original, opcode)?, Figures::of(self.patched, opcode)?])
    }

    /// The opcodes that each edit bears on.
    fn reach<'e>(&'e self, edits: &'e [Edit]) -> Vec<Vec<&'e str>> {
        let (mut reach, mut classes) = (vec![Vec::new(); edits.len()], SortedMap::new());
        for (position, edit) in edits.iter().enumerate() {
            match edit {
                Edit::Class { write, field, .. } => _ = classes.insert((write.as_str(), *field), position),
                Edit::Override(addition) => reach[position].extend(addition.opcodes.iter().map(String::as_str)),
                Edit::Advance { .. } => {}
            }
        }
        let overridden: SortedSet<&str> = reach.iter().flatten().copied().collect();
        let advances = Vec::from_iter(edits.iter().enumerate().filter_map(|(position, edit)| match edit {
            Edit::Advance { setting, .. } => Some((position, setting.name())),
            _ => None,
        }));
        for (opcode, own) in &self.patched.opcodes {
            let behind = self.derivations.behind(own.writes());
            let fields = behind.iter().flat_map(|write| WriteField::VARIANTS.iter().map(|field| (*write, *field)));
            let mut causes: SortedSet<usize> = fields.filter_map(|class| classes.get(&class).copied()).collect();
            let has_moved = || self.before_and_after(opcode).is_some_and(|[before, after]| before != after);
            if causes.is_empty() && !overridden.contains(opcode.as_str()) && has_moved() {
                let is_own = |(_, name): &&(usize, &str)| own.reads.iter().any(|read| read == name);
                causes.extend(advances.iter().find(is_own).or(advances.first()).map(|(position, _)| *position));
            }
            causes.into_iter().for_each(|position| reach[position].push(opcode));
        }
        reach
    }

    fn changes(&self, edit: &Edit, opcodes: &[&str]) -> Vec<(WriteField, String, String)> {
        let mut changes = match edit {
            Edit::Advance { old, new, .. } => vec![(WriteField::Latency, old.to_string(), new.to_string())],
            Edit::Class { write, field, old, amendment } => {
                vec![(*field, field.value(&self.original.writes[write].cost), field.value(&amendment.applied_to(old)))]
            }
            Edit::Override(_) => {
                let typical = commonest(opcodes.iter().filter_map(|opcode| self.before_and_after(opcode)));
                let fields =
                    typical.iter().flat_map(|figures| WriteField::VARIANTS.iter().map(move |it| (*it, figures)));
                fields.map(|(field, [before, after])| (field, before.value(field), after.value(field))).collect()
            }
        };
        changes.retain(|(_, old, new)| old != new);
        changes
    }

    /// A register form's, where there is one, since its figure is the plainest.
    fn evidence(targets: &[&Target], fields: &[WriteField]) -> Vec<Disagreement> {
        let mut by_aspect = SortedMap::<Aspect, Vec<Judged>>::new();
        for each in fields.iter().flat_map(|field| targets.iter().flat_map(|target| target.findings(*field))) {
            by_aspect.entry(each.1.aspect).or_default().push(each);
        }
        let figure = |(_, comparison): &Judged| (comparison.measured.get() * 4.0).round() as u64;
        let typical = |mut findings: Vec<Judged>| {
            if findings.iter().any(|(input, _)| !input.form.memory) {
                findings.retain(|(input, _)| !input.form.memory);
            }
            let usual = commonest(findings.iter().map(figure))?;
            let alike = findings.into_iter().filter(|each| figure(each) == usual);
            Disagreement::of(alike.min_by_key(|(input, _)| input.modelled.opcode.len())?)
        };
        by_aspect.into_values().filter_map(typical).collect()
    }

    fn alteration(&self, edit: &Edit, opcodes: &[&str]) -> (Subject, Alteration) {
        let changes = self.changes(edit, opcodes);
        let (altered, name, subject) = match edit {
            Edit::Advance { setting, .. } => (Altered::Advance, setting.name(), Some(Subject::LoadsAndStores)),
            Edit::Class { write, .. } => {
                let subjects = opcodes.iter().map(|opcode| Subject::of(opcode, &self.original.opcodes[*opcode]));
                (Altered::Class, write.as_str(), commonest(subjects))
            }
            Edit::Override(own) if own.has_own_write() => (Altered::Override, own.name.as_str(), Some(own.subject)),
            Edit::Override(own) => (Altered::Reads, own.name.as_str(), Some(own.subject)),
        };
        let fields = Vec::from_iter(changes.iter().map(|(field, ..)| *field));
        let is_measured = |target: &&Target| fields.is_empty() || fields.iter().any(|field| target.is_measured(*field));
        let known = |opcode: &&str| self.targets.get(opcode).copied().filter(is_measured);
        let names = |is_alias: Option<bool>| {
            let chosen = opcodes.iter().filter(|opcode| known(opcode).map(|target| target.is_alias) == is_alias);
            chosen.map(|opcode| (*opcode).to_owned()).collect()
        };
        let alteration = Alteration {
            site: edit.site(self.original).clone(),
            altered,
            name: name.into(),
            evidence: Self::evidence(&Vec::from_iter(opcodes.iter().filter_map(known)), &fields),
            measured: names(Some(false)),
            aliases: names(Some(true)),
            unmeasured: names(None),
            changes,
        };
        (subject.unwrap_or(Subject::Integer), alteration)
    }

    /// By subject. A change to a class that all of its opcodes have left is dropped.
    pub fn alterations<'e>(&self, edits: &'e [Edit]) -> SortedMap<Subject, Vec<(&'e Edit, Alteration)>> {
        let mut subjects = SortedMap::<_, Vec<_>>::new();
        for (edit, opcodes) in edits.iter().zip(self.reach(edits)) {
            if !opcodes.is_empty() || matches!(edit, Edit::Advance { .. }) {
                let (subject, alteration) = self.alteration(edit, &opcodes);
                subjects.entry(subject).or_default().push((edit, alteration));
            }
        }
        subjects
    }

    fn left_by(&self, target: &Target, each @ (_, comparison): Judged, figures: &Figures) -> Option<Omission> {
        let (field, throughput) = (WriteField::of(comparison.aspect), self.resources.throughput(&figures.cost));
        let is_short = match comparison.aspect {
            Aspect::Throughput => !comparison.allowed[0].admits(throughput),
            Aspect::Ports => figures.cost.usage == target.original.cost.usage,
            Aspect::Latency | Aspect::MicroOps => false,
        };
        let why = match (target.wrong[&field], target.accepts(field, figures, self.resources)) {
            (Some(why), _) => why,
            (None, true) if is_short => UnpatchedReason::NoSuchResource,
            (None, true) => return None,
            (None, false) if target.can_be_overridden => UnpatchedReason::Ineffective,
            (None, false) => UnpatchedReason::NoOverride,
        };
        let write = self.original.opcodes[target.opcode].writes().next()?;
        Some(Omission { why, site: self.original.writes[write].site.clone(), finding: Disagreement::of(each)? })
    }

    /// By reason, and then by line.
    pub fn omissions(&self) -> Vec<Omission> {
        let mut left = Vec::new();
        for target in self.targets.values().filter(|target| target.is_chosen && !target.is_alias) {
            let Some(figures) = Figures::of(self.patched, target.opcode) else { continue };
            let findings = WriteField::VARIANTS.iter().flat_map(|field| target.findings(*field));
            left.extend(findings.filter_map(|each| self.left_by(target, each, &figures)));
        }
        sort_by(&mut left, |a, b| (a.why, &a.site, a.finding.aspect).cmp(&(b.why, &b.site, b.finding.aspect)));
        left.dedup_by(|a, b| (&a.finding.opcode, a.finding.aspect) == (&b.finding.opcode, b.finding.aspect));
        left
    }

    /// The measured opcodes that moved with their class to a figure that is worse.
    pub fn worsened(&self) -> Vec<String> {
        let is_worse = |target: &Target| {
            let accepts = |field, figures: &Figures| target.accepts(field, figures, self.resources);
            let figures = Figures::of(self.patched, target.opcode);
            let is_spoilt = |field| accepts(field, &target.original) && figures.iter().any(|now| !accepts(field, now));
            WriteField::VARIANTS.iter().copied().any(is_spoilt)
        };
        self.targets.values().filter(|target| is_worse(target)).map(|target| target.opcode.into()).collect()
    }
}
