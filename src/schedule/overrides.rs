//! The opcodes that differ from their class, in groups that have the same figures.

use super::classes::{Classes, main_write};
use super::occupancy::Occupancy;
use super::opcode::{Figures, Measured, Variant, Write};
use super::timing::LatencyOrigin;
use crate::catalog::Form;
use crate::llvm::tree::{SchedModel, Scheduling};
use crate::record::Domain;
use crate::sorted::SortedMap;

/// LLVM's own test for an address of three parts.
pub const COMPLEX_LEA: &str = "IsThreeOperandsLEAFn";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    Advance(i32),
    /// That of a consumer of this domain.
    Bypass(Domain),
}

/// What an `InstRW` lists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Schedule {
    pub write: Write,
    pub variant: Option<Variant>,
    /// The latencies of the results after the first.
    pub further: Vec<u32>,
    pub reads: Vec<Read>,
    /// `None` if the latency is the class's, for want of a record.
    pub origin: Option<LatencyOrigin>,
    pub has_ports: bool,
}

/// For each class, its opcodes that have each schedule.
pub type Overrides<'a> = SortedMap<&'a str, SortedMap<Schedule, Vec<(&'a str, Form)>>>;

/// `None` if the class says the same.
fn schedule(old: &SchedModel, classes: &Classes, opcode: &Scheduling, measured: &Measured) -> Option<Schedule> {
    let Figures { timing, occupancy, domain, consumer, variant, .. } = &measured.figures;
    let class = classes.writes_of(opcode);
    // A result that has no write of its own is as late as the latest.
    let latest = class.iter().map(|write| write.latency).max()?;
    let results = 0..opcode.operands.results.len().max(1);
    let class_latencies = Vec::from_iter(results.map(|at| class.get(at).map_or(latest, |write| write.latency)));
    let class_occupancy = class.iter().fold(Occupancy::default(), |sum, write| sum.plus(&write.occupancy));

    let mut latencies = timing.as_ref().map_or(&class_latencies, |timing| &timing.latencies).clone();
    let write = Write {
        latency: latencies[0],
        domain: if timing.is_some() { *domain } else { class[0].domain },
        occupancy: occupancy.as_ref().unwrap_or(&class_occupancy).clone(),
    };
    let class_read = |at| Read::Advance(classes.advance_of(opcode, at));
    let read = |at: usize| match (consumer, timing) {
        (Some((domain, inputs)), _) if inputs.contains(&at) => Read::Bypass(*domain),
        (_, timing) => timing.as_ref().and_then(|timing| timing.advances[at]).map_or(class_read(at), Read::Advance),
    };
    let mut reads = Vec::from_iter((0..opcode.operands.inputs.len()).map(read));
    let has_predicate = old.declarations.predicates.contains(COMPLEX_LEA);
    let variant = variant.clone().filter(|variant| has_predicate || !matches!(variant, Variant::ComplexLea(_)));
    if latencies == class_latencies
        && (write.domain, &write.occupancy) == (class[0].domain, &class_occupancy)
        && reads.iter().enumerate().all(|(at, read)| *read == class_read(at))
        && variant.is_none()
    {
        return None;
    }

    while reads.pop_if(|read| *read == Read::Advance(0)).is_some() {}
    while let [earlier @ .., last] = &latencies[..]
        && earlier.len() >= opcode.operands.explicit_results()
        && earlier.iter().max() == Some(last)
    {
        latencies.pop();
    }
    let origin = timing.as_ref().map(|timing| timing.origin);
    let has_ports = occupancy.is_some();
    Some(Schedule { write, variant, further: latencies.split_off(1), reads, origin, has_ports })
}

pub fn of<'a>(old: &'a SchedModel, classes: &Classes, measured: &SortedMap<&'a str, Measured>) -> Overrides<'a> {
    let mut overrides = Overrides::new();
    for (name, measured) in measured {
        let opcode = &old.opcodes[*name];
        if let Some(schedule) = schedule(old, classes, opcode, measured) {
            let class = &old.declarations.parts(&opcode.class_writes[main_write(old, opcode)])[0];
            overrides.entry(class).or_default().entry(schedule).or_default().push((name, measured.form));
        }
    }
    overrides
}
