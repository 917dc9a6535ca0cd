//! Measurements against a scheduling model. The model is accused only on evidence.

mod comparison;
mod comparisons;
mod confirm;
mod finding;
mod latency;
mod mix;
mod port_map;
mod ports;
mod rank;
mod run;
mod score;
mod span;
mod split;
mod throughput;

#[cfg(test)]
mod tests;

use std::collections::HashSet;

pub use comparison::{AuditInput, Comparison};
pub use comparisons::Comparisons;
pub use finding::{Agreement, Aspect, Evidence, Finding, SkipReason, Unjudged, Verdict};
pub use mix::InstructionMix;
pub use run::{Auditor, Remeasure, check_same_cpu, second_options};
pub use score::{Score, scores};

use crate::llvm::{ClassName, ResourceUnit, Simulations};
use crate::record::{Cycles, Key, PortName, Record};
use crate::sorted::{SortedMap, SortedSet};
use comparison::Mismatch;
use tiny_sort::stable::sort_by_key;

#[derive(Debug, Default)]
pub struct Audit<'a> {
    /// By group. Placeholders come last.
    pub findings: Vec<Finding<'a>>,
    /// The model's figure and ours, for each latency and throughput that was judged.
    pub pairs: Vec<(f64, Cycles)>,
    /// How many figures were judged, of every aspect.
    pub judged: usize,
    pub agreed: Vec<Agreement<'a>>,
    /// By reason.
    pub unjudged: Vec<Unjudged<'a>>,
    /// The model's name for each measured port.
    pub port_map: Vec<(PortName, ResourceUnit)>,
    /// Empty where it is not shown.
    pub score: Vec<Score>,
    /// That the CPU only borrows this model.
    pub caveat: Option<String>,
}

/// The command that measures a record again, with the same loops.
pub fn command(record: &Record) -> String {
    let seed = Some(record.conditions.seed).filter(|&seed| seed != 0).map(|seed| format!(" --seed {seed}"));
    format!("opcycles {} {}{}", record.mode(), record.id, seed.unwrap_or_default())
}

fn finding<'a>(input: &AuditInput<'a>, aspect: Aspect, found: &Mismatch<'a>, simulations: &Simulations) -> Finding<'a> {
    let (record, opcode, code) = (input.record, &input.modelled.opcode, found.figure.code);
    let simulation = code.and_then(|code| simulations.of(code));
    let [ports_measured, ports_model] = found.ports.clone().map_or([None, None], |ports| ports.map(Some));
    Finding {
        group: 0,
        verdict: found.verdict,
        id: &record.id,
        form: &record.form,
        llvm: opcode.clone(),
        mode: record.mode(),
        measured: found.figure.cycles,
        kind: found.figure.kind,
        model: Cycles::new(found.model).get(),
        path: found.figure.label(),
        asm: code.map(|code| code.asm.join("; ")).unwrap_or_default(),
        bytes: code.map(|code| hex::encode(&code.bytes)).unwrap_or_default(),
        start: code.map_or("", |code| &code.start),
        aspect,
        class: input.modelled.class.clone(),
        gap: Cycles::new(found.gap.abs()).get().copysign(found.gap),
        evidence: found.evidence,
        blamed: (found.evidence != Evidence::WholeLoop).then(|| opcode.clone()),
        at_least: found.at_least,
        partner_cycles: found.partner_cycles,
        loop_measured: code.map(|code| code.cycles),
        loop_model: simulation.and_then(|simulation| simulation.pace).map(|pace| Cycles::new(pace.cycles)),
        opcodes: simulation.map_or_else(|| vec![opcode.clone()], |simulation| simulation.opcodes.clone()),
        ports_measured,
        ports_model,
        agreeing: Vec::new(),
        occurrences: None,
        confirmed: found.is_confirmed,
        command: command(record),
        shift: found.shift,
        record,
    }
}

/// For each aspect of each class, the opcodes that have no finding in any of their forms.
fn agreeing<'h>(comparisons: &'h Comparisons) -> SortedMap<(Aspect, &'h ClassName), SortedSet<&'h String>> {
    let disputed = comparisons.judged.iter().filter(|(_, comparison)| comparison.mismatch.is_some());
    let disputed: HashSet<_> =
        disputed.map(|(input, comparison)| (comparison.aspect, &input.modelled.opcode)).collect();
    let mut members = SortedMap::<_, SortedSet<_>>::new();
    for (AuditInput { modelled, .. }, comparison) in &comparisons.judged {
        if let (Some(class), false) = (&modelled.class, disputed.contains(&(comparison.aspect, &modelled.opcode))) {
            members.entry((comparison.aspect, class)).or_default().insert(&modelled.opcode);
        }
    }
    members
}

impl<'a> Audit<'a> {
    /// What a comparison found about the `chosen` records. Any others were there only as context.
    pub fn of(comparisons: &Comparisons<'a>, chosen: &HashSet<Key>, mix: Option<&InstructionMix>) -> Self {
        let (mut audit, agreeing) = (Self::default(), agreeing(comparisons));
        for (input, comparison) in comparisons.judged.iter().filter(|(input, _)| chosen.contains(&input.record.key())) {
            if comparison.mismatch.as_ref().is_none_or(|found| found.verdict != Verdict::Placeholder) {
                let is_in_cycles = matches!(comparison.aspect, Aspect::Latency | Aspect::Throughput);
                audit.pairs.extend(is_in_cycles.then_some((comparison.model, comparison.measured)));
                audit.judged += 1;
            }
            audit.agreed.extend(comparison.mismatch.is_none().then(|| Agreement {
                llvm: input.modelled.opcode.clone(),
                class: input.modelled.class.clone(),
                aspect: comparison.aspect,
                measured: comparison.measured,
                is_firm: comparison.is_firm,
                model: comparison.model,
                record: input.record,
            }));
            let members = input.modelled.class.as_ref().and_then(|class| agreeing.get(&(comparison.aspect, class)));
            audit.findings.extend(comparison.mismatch.iter().map(|found| Finding {
                agreeing: members.into_iter().flatten().copied().cloned().collect(),
                occurrences: mix.map(|mix| mix.count(input.form)),
                ..finding(input, comparison.aspect, found, &comparisons.simulations)
            }));
        }
        let unjudged = comparisons.unjudged.iter().filter(|figure| chosen.contains(&figure.record.key()));
        audit.unjudged = unjudged.cloned().collect();
        sort_by_key(&mut audit.unjudged, |figure| figure.reason);
        Self { findings: rank::arrange(audit.findings), port_map: comparisons.port_map.clone(), ..audit }
    }

    pub fn mismatches(&self) -> usize {
        self.findings.iter().filter(|finding| finding.verdict != Verdict::Placeholder).count()
    }
}
