//! What each measured opcode should cost, and which figures would do for it.

use std::collections::HashSet;

use strum::{Display, VariantArray};

use super::figures::{Figures, WriteField};
use super::latency::Paths;
use super::resources::{Resources, Usage};
use crate::audit::{Aspect, AuditInput, Comparison, Comparisons, Evidence, SkipReason, Verdict};
use crate::llvm::family;
use crate::llvm::tree::{Cost, SchedModel, Sources};
use crate::record::{Key, Tolerance};
use crate::schedule::{LatencyOrigin, Occupancy, Timing};
use crate::sorted::{SortedMap, SortedSet};

/// llvm-mca and the tree mean one figure if they are this close.
const SAME: f64 = 0.01;

/// Why a finding is not in the patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
pub enum UnpatchedReason {
    #[strum(serialize = "only a whole loop is known to be wrong")]
    NotSingledOut,
    #[strum(serialize = "the evidence is a bound, or no one figure fits every shape and form")]
    NoOneFigure,
    #[strum(serialize = "the results do not have its ports; `opcycles ports OPCODE` measures them")]
    UnknownResources,
    #[strum(serialize = "the model's units cannot give the figure")]
    NoSuchResource,
    #[strum(serialize = "llvm-mca has another figure than the tree, which has variants here or has been edited")]
    TreeDiffers,
    #[strum(serialize = "it differs from its class, and an override would undo its variants or a loop of overrides")]
    NoOverride,
    #[strum(serialize = "the change did not give the figure when llvm-tblgen read it")]
    Ineffective,
}

pub type Judged<'h, 'a> = &'h (AuditInput<'a>, Comparison<'a>);

pub struct Target<'h, 'a> {
    pub opcode: &'h str,
    /// From all of its forms.
    pub judged: Vec<Judged<'h, 'a>>,
    /// The evidence is that of another name for the same instruction.
    pub is_alias: bool,
    /// The user asked about it.
    pub is_chosen: bool,
    pub can_be_overridden: bool,
    /// Its figures in the tree as it stands.
    pub original: Figures,
    /// The fields that are wrong, each with what keeps it from being mended, if anything does.
    pub wrong: SortedMap<WriteField, Option<UnpatchedReason>>,
    pub paths: Option<Paths>,
    /// With the micro-ops and the resources that it should have.
    pub cost: Cost,
}

/// Whether `new` is in the range that the evidence allows, or at least as near to it as `old`.
fn is_no_worse(comparison: &Comparison, new: f64, old: f64) -> bool {
    comparison.allowed.iter().all(|allowed| {
        let distance = |figure: f64| (allowed.least - figure).max(figure - allowed.most);
        allowed.admits(new) || distance(new) <= distance(old) + SAME
    })
}

impl<'h, 'a> Target<'h, 'a> {
    pub fn on(&self, aspect: Aspect) -> impl Iterator<Item = Judged<'h, 'a>> {
        self.judged.iter().copied().filter(move |(_, comparison)| comparison.aspect == aspect)
    }

    pub fn in_field(&self, field: WriteField) -> impl Iterator<Item = Judged<'h, 'a>> {
        self.judged.iter().copied().filter(move |(_, comparison)| WriteField::of(comparison.aspect) == field)
    }

    pub fn findings(&self, field: WriteField) -> impl Iterator<Item = Judged<'h, 'a>> {
        self.in_field(field).filter(|(_, comparison)| comparison.mismatch.is_some())
    }

    pub fn is_measured(&self, field: WriteField) -> bool {
        self.in_field(field).next().is_some() || field == WriteField::Latency && self.paths.is_some()
    }

    /// Whether the field is wrong, and it is known what it should be.
    pub fn is_mendable(&self, field: WriteField) -> bool {
        self.wrong.get(&field) == Some(&None)
    }

    /// Whether the figures mend what can be mended of the field, and make nothing in it worse.
    pub fn accepts(&self, field: WriteField, figures: &Figures, resources: &Resources) -> bool {
        let holds = |aspect, new, old| self.on(aspect).all(|(_, comparison)| is_no_worse(comparison, new, old));
        match (field, &self.paths) {
            (WriteField::Latency, Some(paths)) => paths.accepts(figures, &self.original, self.is_mendable(field)),
            (WriteField::Latency, None) => {
                holds(Aspect::Latency, figures.table_latency(), self.original.table_latency())
            }
            (WriteField::MicroOps, _) => {
                holds(Aspect::MicroOps, figures.cost.micro_ops.into(), self.cost.micro_ops.into())
            }
            (WriteField::Resources, _) => {
                let has_ports_of =
                    |cost: &Cost| resources.pressure(&figures.cost.usage) == resources.pressure(&cost.usage);
                let has_ports = |(_, ports): Judged| {
                    has_ports_of(&self.cost) || ports.mismatch.is_none() && has_ports_of(&self.original.cost)
                };
                holds(Aspect::Throughput, resources.throughput(&figures.cost), resources.throughput(&self.cost))
                    && self.on(Aspect::Ports).all(has_ports)
            }
        }
    }

    /// Whether the patch has to do something about the field: it was asked to, or has made it worse itself.
    pub fn needs(&self, field: WriteField, figures: &Figures, resources: &Resources) -> bool {
        (self.is_chosen || figures.value(field) != self.original.value(field))
            && !self.accepts(field, figures, resources)
    }

    /// The figures with every field that will not do put right, whether or not the user asked about that one.
    pub fn mended(&self, figures: &Figures, resources: &Resources) -> Figures {
        let (mut mended, fails) = (figures.clone(), |field, now: &Figures| !self.accepts(field, now, resources));
        if fails(WriteField::Latency, &mended) {
            mended = self.paths.as_ref().map_or_else(
                || Figures { cost: mended.cost.clone(), ..self.original.clone() },
                |paths| paths.with_advances(&mended),
            );
            if let Some(paths) = self.paths.as_ref().filter(|_| fails(WriteField::Latency, &mended)) {
                mended.latencies.clone_from(&paths.latencies);
            }
            if mended.latencies != figures.latencies {
                mended.cost.latency = mended.latencies.iter().copied().fold(0, u32::max);
            }
        }
        if fails(WriteField::MicroOps, &mended) {
            mended.cost.micro_ops = self.cost.micro_ops;
        }
        if fails(WriteField::Resources, &mended) {
            mended.cost.usage.clone_from(&self.cost.usage);
        }
        mended
    }

    /// What stands against any change of a field that has findings.
    fn obstacle(&self, field: WriteField, resources: &Resources) -> Option<UnpatchedReason> {
        self.findings(field).find_map(|(input, comparison)| {
            let (found, modelled) = (comparison.mismatch.as_ref()?, input.modelled);
            let (asked, in_tree) = match field {
                WriteField::Latency => (modelled.latency, self.original.table_latency()),
                WriteField::MicroOps => (modelled.micro_ops, self.original.cost.micro_ops.into()),
                WriteField::Resources => (modelled.throughput, resources.throughput(&self.original.cost)),
            };
            match found.evidence {
                Evidence::WholeLoop => Some(UnpatchedReason::NotSingledOut),
                _ if found.has_moved => Some(UnpatchedReason::NoOneFigure),
                _ if !self.is_alias && (asked - in_tree).abs() > SAME => Some(UnpatchedReason::TreeDiffers),
                _ => None,
            }
        })
    }

    /// Those of the first form that has whole figures, which all that was judged must bear out.
    fn measured_paths(&self, inputs: &[&AuditInput], context: &Context) -> Option<Paths> {
        let operands = &context.model.opcodes[self.opcode].operands;
        inputs.iter().find_map(|input| {
            let timing = Timing::of(input.form, &context.comparisons.cost_of(input), operands)?;
            let slowest = f64::from(*timing.latencies.iter().max()?);
            let is_borne_out = |(input, comparison): Judged| {
                comparison.allowed[0].admits(slowest) && (comparison.is_firm || !input.form.is_x87())
            };
            let is_sound = timing.origin == LatencyOrigin::Measured && self.on(Aspect::Latency).all(is_borne_out);
            Paths::new(Some(timing).filter(|_| is_sound)?, operands, input.loads)
        })
    }

    fn measured_usage(&self, context: &Context, resources: &mut Resources) -> Result<Usage, UnpatchedReason> {
        let (input, _) = self.findings(WriteField::Resources).next().ok_or(UnpatchedReason::NoOneFigure)?;
        let (measured, mut cost) = (context.comparisons.cost_of(input), self.original.cost.clone());
        let has_right_ports = self.on(Aspect::Ports).any(|(_, ports)| ports.mismatch.is_none());
        let occupancy = Occupancy::of(input.form, &measured).filter(|_| measured.issue.is_some() && !has_right_ports);
        let rate = self.on(Aspect::Throughput).find(|(_, rate)| rate.is_firm).map(|(_, rate)| rate.allowed[0].least);
        let (old_rate, is_on_groups) = (resources.throughput(&cost), !resources.has_single_unit(&cost.usage));
        let may_be_fewer_ports =
            |rate: f64| is_on_groups && rate > old_rate && !Tolerance::NOTABLE.separates(1.0, rate);
        match occupancy.and_then(|occupancy| resources.on_ports(&cost.usage, &occupancy)) {
            // A form that needs no port and is slow all the same has to be held up somewhere.
            Some(usage) if !usage.is_empty() || measured.serial.is_none() => cost.usage = usage,
            _ if rate.is_none() && self.on(Aspect::Ports).next().is_none() => return Err(UnpatchedReason::NoOneFigure),
            _ if rate.is_none() => return Err(UnpatchedReason::NoSuchResource),
            // More cycles on a group would give the throughput even if the truth is fewer ports.
            _ if measured.issue.is_none() && rate.is_some_and(may_be_fewer_ports) => {
                return Err(UnpatchedReason::UnknownResources);
            }
            _ => {}
        }
        Ok(match rate {
            Some(rate) => resources.at_throughput(&cost, rate, input.loads || input.stores),
            None => cost.usage,
        })
    }

    fn settle(&mut self, compensated: &[&AuditInput], context: &Context, resources: &mut Resources) {
        for &field in WriteField::VARIANTS {
            if self.findings(field).next().is_some() {
                self.wrong.insert(field, self.obstacle(field, resources));
            }
        }
        if self.wrong.get(&WriteField::Latency).is_none_or(Option::is_none) {
            let inputs = self.on(Aspect::Latency).map(|(input, _)| input).chain(compensated.iter().copied());
            self.paths = self.measured_paths(&Vec::from_iter(inputs), context);
            match self.paths {
                None if self.is_mendable(WriteField::Latency) => {
                    self.wrong.insert(WriteField::Latency, Some(UnpatchedReason::NoOneFigure));
                }
                Some(_) if !compensated.is_empty() => _ = self.wrong.insert(WriteField::Latency, None),
                _ => {}
            }
        }
        if self.is_mendable(WriteField::MicroOps) {
            let counts = self.findings(WriteField::MicroOps).map(|(_, count)| count.allowed[0].most as u32);
            self.cost.micro_ops = counts.min().unwrap_or(self.cost.micro_ops);
        }
        if self.is_mendable(WriteField::Resources) {
            match self.measured_usage(context, resources) {
                Ok(usage) => self.cost.usage = usage,
                Err(why) => _ = self.wrong.insert(WriteField::Resources, Some(why)),
            }
        }
    }
}

pub struct Context<'h, 'a> {
    pub comparisons: &'h Comparisons<'a>,
    pub model: &'h SchedModel,
    pub sources: &'h Sources,
}

#[derive(Default)]
struct OpcodeEvidence<'h, 'a> {
    judged: Vec<Judged<'h, 'a>>,
    compensated: Vec<&'h AuditInput<'a>>,
}

/// Opcodes that are one instruction under several names share this. The compiler emits `CVTSD2SIrr`, say, where
/// the disassembler only ever gives `CVTSD2SIrr_Int`.
fn instruction_of(opcode: &str) -> String {
    family(&opcode.replace("_REV", ""))
}

impl<'h, 'a> Context<'h, 'a> {
    fn evidence(&self) -> SortedMap<&'h str, OpcodeEvidence<'h, 'a>> {
        let unconfirmed = self.comparisons.unjudged.iter().filter(|figure| figure.reason == SkipReason::NotConfirmed);
        // Another form cannot speak for an opcode that has contradicted itself.
        let in_doubt: HashSet<_> =
            unconfirmed.filter_map(|figure| Some((figure.llvm.as_deref()?, WriteField::of(figure.aspect?)))).collect();
        let mut evidence = SortedMap::<&str, OpcodeEvidence>::new();
        for each @ (input, comparison) in &self.comparisons.judged {
            let opcode = input.modelled.opcode.as_str();
            if comparison.mismatch.as_ref().is_none_or(|found| found.verdict != Verdict::Placeholder)
                && !in_doubt.contains(&(opcode, WriteField::of(comparison.aspect)))
            {
                evidence.entry(opcode).or_default().judged.push(each);
            }
        }
        for input in &self.comparisons.compensated {
            evidence.entry(&input.modelled.opcode).or_default().compensated.push(input);
        }
        evidence
    }

    /// One for each opcode that was judged, and for each of its other names.
    pub fn targets(&self, chosen: &HashSet<Key>, resources: &mut Resources) -> Vec<Target<'h, 'a>> {
        let evidence = self.evidence();
        let by_instruction: SortedMap<String, _> =
            evidence.iter().map(|(name, own)| (instruction_of(name), own)).collect();
        let sites: SortedSet<_> = self.model.opcodes.values().filter_map(|own| own.overridden_at.as_ref()).collect();
        let fixed: SortedSet<_> = sites.into_iter().filter(|site| !self.sources.is_plain_override(site)).collect();
        let mut targets = Vec::new();
        for (opcode, scheduling) in &self.model.opcodes {
            let own = evidence.get(opcode.as_str());
            let Some(found) = own.or_else(|| by_instruction.get(&instruction_of(opcode)).copied()) else { continue };
            let Some(original) = Figures::of(self.model, opcode).filter(|_| !scheduling.results.is_empty()) else {
                continue;
            };
            let mut inputs = found.judged.iter().map(|(input, _)| input).chain(found.compensated.iter().copied());
            let mut target = Target {
                opcode,
                judged: found.judged.clone(),
                is_alias: own.is_none(),
                is_chosen: inputs.any(|input| chosen.contains(&input.record.key())),
                can_be_overridden: !scheduling.has_variants
                    && scheduling.overridden_at.as_ref().is_none_or(|site| !fixed.contains(site)),
                cost: original.cost.clone(),
                original,
                wrong: SortedMap::new(),
                paths: None,
            };
            target.settle(&found.compensated, self, resources);
            targets.push(target);
        }
        targets
    }
}
