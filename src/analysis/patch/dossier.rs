//! All that the audit knows about each opcode, and what it would have changed.

use std::collections::{BTreeMap, HashSet};

use strum::Display;

use crate::analysis::audit::{Aspect, Correction, Evidence, Exhibit, Hearing, Obstacle, Ruling, Verdict};
use crate::llvm::tree::{Amendment, Cost, SchedModel, Totals};
use crate::record::Key;
use crate::text::joined;

/// A throughput is some cycles on a resource if it is within this share of them.
const WHOLE: f64 = 0.05;
/// llvm-mca and the tree mean one throughput if they are this close.
const SAME: f64 = 0.01;

/// Why a finding is not in the patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
pub enum Hindrance {
    #[strum(serialize = "only a whole loop is known to be wrong")]
    NotSingledOut,
    #[strum(serialize = "the evidence is a bound, or no one figure fits every shape and form")]
    NoOneFigure,
    #[strum(serialize = "the path from a register is wrong, which is a matter of the load's ReadAdvance")]
    ReadAdvance,
    #[strum(serialize = "it is not known which resources to change; `sweep --mode all` finds the ports")]
    UnknownResources,
    #[strum(serialize = "it takes several resources, on the core or in the model")]
    SeveralResources,
    #[strum(serialize = "the model has no resource for just these ports")]
    NoSuchResource,
    #[strum(serialize = "it has several writes, and the evidence does not say which is wrong")]
    SeveralWrites,
    #[strum(serialize = "llvm-mca has another figure than the tree, which has variants here or has been edited")]
    TreeDiffers,
    #[strum(serialize = "it has an override already, and the other users of that write do not agree")]
    Overridden,
    #[strum(serialize = "the change would make a right figure wrong")]
    WouldBreak,
    #[strum(serialize = "the change did not give the figure when llvm-tblgen read it")]
    Ineffective,
}

/// The field of a write that an aspect is a matter of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Knob {
    Latency,
    #[strum(serialize = "micro-ops")]
    MicroOps,
    Resources,
}

impl Knob {
    pub const ALL: [Self; 3] = [Self::Latency, Self::MicroOps, Self::Resources];

    pub fn of(aspect: Aspect) -> Self {
        match aspect {
            Aspect::Latency => Self::Latency,
            Aspect::MicroOps => Self::MicroOps,
            Aspect::Throughput | Aspect::Ports => Self::Resources,
        }
    }

    /// The field as a model's file has it.
    pub fn value(self, cost: &Cost) -> String {
        match self {
            Self::Latency => cost.latency.to_string(),
            Self::MicroOps => cost.micro_ops.to_string(),
            Self::Resources => joined(cost.usage.iter().map(|(name, cycles)| format!("{cycles}×{name}")), " + "),
        }
    }
}

fn figure(totals: &Totals, aspect: Aspect) -> Option<f64> {
    match aspect {
        Aspect::Latency => Some(totals.cost.latency.into()),
        Aspect::Throughput => Some(totals.throughput),
        Aspect::MicroOps => Some(totals.cost.micro_ops.into()),
        Aspect::Ports => None,
    }
}

/// The evidence on one field of one opcode, from all of its forms.
pub struct Dossier<'h, 'a> {
    pub opcode: &'h str,
    pub knob: Knob,
    pub rulings: Vec<&'h (Exhibit<'a>, Ruling<'a>)>,
    /// Its figures in the tree as it stands.
    pub original: Totals,
    /// Whether a figure of it was measured, and may well be right, but could not be judged.
    is_in_doubt: bool,
    /// Whether it has a finding that the user asked about.
    pub is_accused: bool,
    /// What would mend it.
    pub remedy: Result<Amendment, Hindrance>,
}

impl<'h, 'a> Dossier<'h, 'a> {
    fn rulings(&self) -> impl Iterator<Item = &'h Ruling<'a>> {
        self.rulings.iter().map(|(_, ruling)| ruling)
    }

    /// Whether each piece of evidence would hold with these figures.
    fn outcomes(&self, totals: &Totals) -> Vec<bool> {
        let outcomes = |ruling: &Ruling| match (figure(totals, ruling.aspect), &ruling.mismatch) {
            (Some(figure), _) => ruling.allowed.iter().map(|allowed| allowed.admits(figure)).collect(),
            (None, None) => vec![totals.cost.usage == self.original.cost.usage],
            (None, Some(_)) => {
                vec![self.remedy.as_ref().is_ok_and(|remedy| remedy.applied_to(&totals.cost) == totals.cost)]
            }
        };
        self.rulings().flat_map(outcomes).collect()
    }

    pub fn admits(&self, totals: &Totals) -> bool {
        self.outcomes(totals).into_iter().all(|holds| holds)
    }

    /// Whether something that holds with the figures `before` fails with those `after`.
    pub fn is_broken(&self, before: &Totals, after: &Totals) -> bool {
        self.outcomes(before).into_iter().zip(self.outcomes(after)).any(|(held, holds)| held && !holds)
    }

    /// Whether it speaks for leaving its class as it is.
    pub fn resists(&self) -> bool {
        self.is_in_doubt
            || self.rulings().all(|ruling| ruling.mismatch.is_none()) && self.rulings().any(|ruling| ruling.is_firm)
    }

    /// More cycles on a group would give the throughput even if the truth is fewer ports. So they
    /// are raised only on a single unit, or where the ports are known to be right.
    fn usage_for(&self, throughput: f64, schedule: &SchedModel) -> Result<Amendment, Hindrance> {
        let [(resource, old)] = &self.original.cost.usage[..] else { return Err(Hindrance::SeveralResources) };
        let units = schedule.unit_count(resource);
        let cycles = throughput * units as f64;
        let is_whole = (cycles / cycles.round() - 1.0).abs() <= WHOLE;
        let ports_are_known = units == 1 || self.rulings().any(|ruling| ruling.aspect == Aspect::Ports);
        match is_whole && (ports_are_known || cycles < f64::from(*old)) {
            true => Ok(Amendment::Usage(resource.clone(), cycles.round() as u32)),
            false => Err(Hindrance::UnknownResources),
        }
    }

    fn remedy_for(
        &self,
        (exhibit, ruling): &(Exhibit, Ruling),
        schedule: &SchedModel,
    ) -> Option<Result<Amendment, Hindrance>> {
        let (found, modelled) = (ruling.mismatch.as_ref()?, exhibit.modelled);
        let (asked, in_tree) = match self.knob {
            Knob::Latency => (modelled.latency, self.original.cost.latency.into()),
            Knob::MicroOps => (modelled.micro_ops, self.original.cost.micro_ops.into()),
            Knob::Resources => (modelled.throughput, self.original.throughput),
        };
        Some(match &found.correction {
            _ if found.evidence == Evidence::WholeLoop => Err(Hindrance::NotSingledOut),
            None if self.knob == Knob::Latency && found.is_beside_load => Err(Hindrance::ReadAdvance),
            None if ruling.aspect == Aspect::Ports => Err(Hindrance::SeveralResources),
            None => Err(Hindrance::NoOneFigure),
            _ if (asked - in_tree).abs() > SAME => Err(Hindrance::TreeDiffers),
            _ if schedule.opcodes[self.opcode].only_write().is_none() => Err(Hindrance::SeveralWrites),
            Some(Correction::Latency(cycles)) => Ok(Amendment::Latency(*cycles)),
            Some(Correction::MicroOps(count)) => Ok(Amendment::MicroOps(*count)),
            Some(Correction::Throughput(cycles)) => self.usage_for(*cycles, schedule),
            Some(Correction::Ports(..)) if self.original.cost.usage.len() != 1 => Err(Hindrance::SeveralResources),
            Some(Correction::Ports(units, cycles)) => {
                let resource = schedule.resource_of(units).ok_or(Hindrance::NoSuchResource);
                resource.map(|resource| Amendment::Usage(resource.clone(), *cycles))
            }
        })
    }

    fn find_remedy(&mut self, schedule: &SchedModel) {
        // Wrong ports are the cause of a wrong throughput, so they alone say what to change.
        let blames_ports = self.rulings().any(|ruling| ruling.aspect == Aspect::Ports && ruling.mismatch.is_some());
        let deciding = self.rulings.iter().filter(|(_, ruling)| !blames_ports || ruling.aspect == Aspect::Ports);
        let remedies: Result<Vec<Amendment>, Hindrance> =
            deciding.filter_map(|each| self.remedy_for(each, schedule)).collect();
        self.remedy = remedies.and_then(|remedies| match &remedies[..] {
            [first, others @ ..] if others.iter().all(|other| other == first) => Ok(first.clone()),
            _ => Err(Hindrance::NoOneFigure),
        });
        if let Ok(remedy) = &self.remedy
            && !self.admits(&schedule.totals_of(remedy.applied_to(&self.original.cost)))
        {
            self.remedy = Err(Hindrance::WouldBreak);
        }
    }
}

pub fn dossiers<'h, 'a>(
    hearing: &'h Hearing<'a>,
    chosen: &HashSet<Key>,
    schedule: &SchedModel,
) -> Vec<Dossier<'h, 'a>> {
    let mut rulings = BTreeMap::<(&str, Knob), Vec<_>>::new();
    for each @ (exhibit, ruling) in &hearing.rulings {
        if ruling.mismatch.as_ref().is_none_or(|found| found.verdict != Verdict::Placeholder) {
            rulings.entry((&exhibit.modelled.opcode, Knob::of(ruling.aspect))).or_default().push(each);
        }
    }
    let mut in_doubt = HashSet::new();
    for figure in &hearing.unjudged {
        use Obstacle::{LoopAgrees, NotConfirmed, NotQuiet, OneShape};
        if let (Some(opcode), Some(aspect), NotQuiet | OneShape | LoopAgrees | NotConfirmed) =
            (&figure.llvm, figure.aspect, figure.reason)
        {
            // Another form of the opcode can speak for it, unless this one has contradicted itself.
            let subject = (opcode.as_str(), Knob::of(aspect));
            if rulings.entry(subject).or_default().is_empty() || figure.reason == NotConfirmed {
                in_doubt.insert(subject);
            }
        }
    }
    let mut dossiers = Vec::new();
    for ((opcode, knob), rulings) in rulings {
        let Some(original) = schedule.totals(opcode) else { continue };
        let is_accused =
            rulings.iter().any(|(exhibit, ruling)| ruling.mismatch.is_some() && chosen.contains(&exhibit.record.key()));
        let (is_in_doubt, remedy) = (in_doubt.contains(&(opcode, knob)), Err(Hindrance::NoOneFigure));
        let mut dossier = Dossier { opcode, knob, rulings, original, is_in_doubt, is_accused, remedy };
        if !is_in_doubt {
            dossier.find_remedy(schedule);
        }
        dossiers.push(dossier);
    }
    dossiers
}
