//! The figures of each scheduling class: those that most of its measured opcodes have.

use super::commonest;
use super::occupancy::{Limiter, Occupancy};
use super::opcode::{Measured, Write};
use super::timing::LatencyOrigin;
use crate::catalog::{Form, Masking};
use crate::llvm::tree::{SchedModel, Scheduling, Totals};
use crate::record::Domain;
use crate::sorted::SortedMap;

#[derive(Clone, Debug, Default)]
pub struct Class {
    /// `None` if the CPU has none of its opcodes, by the sweep and by the old model.
    pub write: Option<Write>,
    /// A form whose figures these are. `None` if none was measured.
    pub typical: Option<Form>,
    /// `None` if the latency is the old model's.
    pub origin: Option<LatencyOrigin>,
    pub has_ports: bool,
}

/// One opcode's say on one write.
#[derive(Clone)]
struct Vote {
    form: Form,
    latency: Option<(u32, Option<Domain>, LatencyOrigin)>,
    occupancy: Option<Occupancy>,
}

impl Vote {
    fn less(self, part: &Write) -> Self {
        let latency =
            self.latency.map(|(cycles, domain, origin)| (cycles.saturating_sub(part.latency), domain, origin));
        Self { latency, occupancy: self.occupancy.map(|occupancy| occupancy.less(&part.occupancy)), ..self }
    }
}

pub struct Classes<'a> {
    old: &'a SchedModel,
    pub writes: SortedMap<&'a str, Class>,
    /// The advance of each read that a measured opcode has.
    pub reads: SortedMap<&'a str, i32>,
}

/// Which of an opcode's writes has its micro-ops. The others give only the latencies of further results.
pub fn main_write(old: &SchedModel, opcode: &Scheduling) -> usize {
    opcode.class_writes.iter().position(|write| old.declarations.is_paired(write)).unwrap_or(0)
}

fn old_figures(old: &SchedModel, name: &str) -> Option<Totals> {
    match old.writes.get(name) {
        Some(write) => write.is_supported.then(|| old.totals_of(write.cost.clone())),
        // The old model gives it by an alias.
        None => old.opcodes.iter().filter(|(_, own)| own.class_writes == [name]).find_map(|(name, _)| old.totals(name)),
    }
}

fn elect(old: &SchedModel, name: &str, votes: &[Vote]) -> Class {
    // A mask adds an input that the class has no read for, so masked opcodes seldom fit it anyway.
    let has_plain = votes.iter().any(|vote| vote.form.masking == Masking::None);
    let votes = || votes.iter().filter(|vote| !has_plain || vote.form.masking == Masking::None);
    let occupancy = commonest(votes().filter_map(|vote| vote.occupancy.clone()));
    let alike = || votes().filter(|vote| vote.occupancy == occupancy);
    let latency = commonest(alike().filter_map(|vote| vote.latency));
    let latency = latency.or_else(|| commonest(votes().filter_map(|vote| vote.latency)));
    let oddness = |vote: &&Vote| (vote.latency != latency, vote.form.fields().count() < 2, vote.form);
    let typical = alike().min_by_key(oddness).map(|vote| vote.form);

    let before = old_figures(old, name);
    let is_supported = typical.is_some() || old.writes.get(name).is_none_or(|write| write.is_supported);
    let borrowed = || match &before {
        Some(Totals { cost, throughput }) => {
            let held = (!cost.usage.is_empty()).then(|| Limiter::Unmeasured.hold(*throughput));
            Occupancy { slots: cost.micro_ops, usage: held.into_iter().collect() }
        }
        None => Occupancy { slots: 1, ..Occupancy::default() },
    };
    let write = Write {
        latency: latency.map(|(cycles, ..)| cycles).or(before.as_ref().map(|old| old.cost.latency)).unwrap_or(1),
        domain: latency.and_then(|(_, domain, _)| domain),
        occupancy: occupancy.clone().unwrap_or_else(borrowed),
    };
    let origin = latency.map(|(.., origin)| origin);
    Class { write: is_supported.then_some(write), typical, origin, has_ports: occupancy.is_some() }
}

impl<'a> Classes<'a> {
    pub fn of(old: &'a SchedModel, measured: &SortedMap<&'a str, Measured>) -> Self {
        let (mut votes, mut advances) = (SortedMap::<&String, Vec<Vote>>::new(), SortedMap::<&str, Vec<i32>>::new());
        for (name, Measured { form, figures }) in measured {
            let (opcode, timing) = (&old.opcodes[*name], figures.timing.as_ref());
            for (at, write) in opcode.class_writes.iter().enumerate() {
                let domain = figures.domain.filter(|_| at == 0);
                let latency = timing.and_then(|timing| Some((*timing.latencies.get(at)?, domain, timing.origin)));
                let is_main = at == main_write(old, opcode);
                // A few opcodes list the parts of a sequence side by side, and say nothing of the later part alone.
                if !is_main && old.declarations.sequences.values().any(|parts| parts.contains(write)) {
                    continue;
                }
                let occupancy = if is_main { figures.occupancy.clone() } else { Some(Occupancy::default()) };
                votes.entry(write).or_default().push(Vote { form: *form, latency, occupancy });
            }
            for (read, advance) in opcode.class_reads.iter().zip(timing.iter().flat_map(|timing| &timing.advances)) {
                advances.entry(read).or_default().extend(advance);
            }
        }
        let mut writes = SortedMap::<&str, Class>::new();
        for name in old.declarations.writes.iter().filter(|name| votes.contains_key(name)) {
            writes.insert(name, elect(old, name, &votes[name]));
        }
        // A write that is used only in sequences is what their opcodes have beyond the other parts.
        while let Some((name, remainders)) = old.declarations.sequences.iter().find_map(|(sequence, parts)| {
            let (known, unknown): (Vec<_>, Vec<_>) = parts.iter().partition(|part| writes.contains_key(part.as_str()));
            let [name] = unknown[..] else { return None };
            let known = known.iter().filter_map(|part| writes[part.as_str()].write.as_ref());
            let remainder = |vote: &Vote| known.clone().fold(vote.clone(), Vote::less);
            Some((name, Vec::from_iter(votes.get(sequence)?.iter().map(remainder))))
        }) {
            writes.insert(name, elect(old, name, &remainders));
        }
        for name in &old.declarations.writes {
            writes.entry(name).or_insert_with(|| elect(old, name, &[]));
        }
        let elected = |read: &'a String| Some((read.as_str(), commonest(advances.remove(&read.as_str())?)?));
        Self { old, writes, reads: old.declarations.reads.iter().filter_map(elected).collect() }
    }

    /// What each of an opcode's writes comes to, if nothing overrides it.
    pub fn writes_of(&self, opcode: &Scheduling) -> Vec<Write> {
        let sum = |name: &String| {
            let parts = self.old.declarations.parts(name).iter();
            parts.filter_map(|part| self.writes.get(part.as_str())?.write.as_ref()).fold(
                Write::default(),
                |sum, part| {
                    let occupancy = sum.occupancy.plus(&part.occupancy);
                    Write { latency: sum.latency + part.latency, domain: part.domain, occupancy }
                },
            )
        };
        opcode.class_writes.iter().map(sum).collect()
    }

    /// The same of the advance of one of its inputs.
    pub fn advance_of(&self, opcode: &Scheduling, input: usize) -> i32 {
        opcode.class_reads.get(input).and_then(|read| self.reads.get(read.as_str())).copied().unwrap_or(0)
    }
}
