//! The core's facts as a page carries them.

use serde::Serialize;

use crate::record::{Core, Fact, Finding, Record};
use crate::render::core::{printed_value, unit_name};
use crate::sorted::SortedSet;

#[derive(Serialize)]
struct ShownFinding<'a> {
    #[serde(flatten)]
    finding: &'a Finding,
    printed: String,
}

#[derive(Serialize)]
pub struct FactRow<'a> {
    id: Fact,
    unit: &'static str,
    /// For each CPU.
    findings: Vec<Option<ShownFinding<'a>>>,
}

/// A record of the core that has no facts is shown as a form is, with its reason.
pub fn with_facts(record: &Record) -> Option<&Core> {
    record.core().filter(|core| !core.facts.is_empty())
}

/// `groups` has the records of each CPU.
pub fn fact_rows<'a>(groups: &[Vec<&'a Record>]) -> Vec<FactRow<'a>> {
    let cores = Vec::from_iter(groups.iter().map(|group| group.iter().find_map(|record| with_facts(record))));
    let facts: SortedSet<Fact> = cores.iter().flatten().flat_map(|core| core.facts.keys().copied()).collect();
    let row = |fact: Fact| {
        let shown = |finding: &'a Finding| ShownFinding { finding, printed: printed_value(fact, finding.value) };
        let findings = cores.iter().map(|core| (*core)?.facts.get(&fact).map(shown)).collect();
        FactRow { id: fact, unit: unit_name(fact), findings }
    };
    facts.into_iter().map(row).collect()
}
