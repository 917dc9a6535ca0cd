//! A prediction in words: what limits the pass, what would be gained without that, and what was assumed.

use super::{Prediction, step};
use crate::record::{Cycles, Limit, Tolerance, Why};
use crate::sorted::SortedSet;
use crate::text::{counted, joined};
use crate::x86::print;

impl Prediction<'_> {
    fn mnemonics(&self, positions: &[usize]) -> String {
        const NAMED: usize = 4;
        let mut names: Vec<String> = Vec::new();
        for name in positions
            .iter()
            .map(|&position| format!("{:?}", self.pass.instructions[position].mnemonic()).to_lowercase())
        {
            names.extend((!names.contains(&name)).then_some(name));
            if names.len() > NAMED {
                return joined(&names[..NAMED], ", ") + " and others";
            }
        }
        joined(names, ", ")
    }

    fn describe(&self, limit: Limit) -> String {
        let (names, ports) = (self.mnemonics(&self.bounds[&limit].positions), &self.pressure.busiest);
        match limit {
            Limit::Chain => format!("the chain through {names}"),
            Limit::Ports => {
                format!("the work of {names} on port{} {}", if ports.len() == 1 { "" } else { "s" }, joined(ports, "/"))
            }
            Limit::Width => format!(
                "renaming {} at {} a cycle",
                counted(self.slots as usize, "slot"),
                self.width.unwrap_or_default()
            ),
            Limit::VectorWidth => {
                format!("renaming {}", counted(self.bounds[&limit].positions.len(), "vector instruction"))
            }
            Limit::Scheduler => "scheduling arithmetic that waits for other arithmetic".into(),
            Limit::Branches => "following the taken branches".into(),
            Limit::Decoders => "decoding more than the micro-op cache holds".into(),
            Limit::Forwarding => format!("the wait of {names} for bytes that no one store can forward"),
            Limit::Stores => "committing the stores".into(),
            Limit::Throughput | Limit::Unexplained | Limit::Unknown(_) => format!("the throughput of {names}"),
        }
    }

    fn assumptions(&self) -> Vec<String> {
        let bounded = format!("the latency of {} is a guess under a bound", self.mnemonics(&self.bounded));
        let unsure = format!("the ports of {} are the likeliest of several that fit", self.mnemonics(&self.unsure));
        let assumptions = [
            (self.uses_memory, "all data is in the first-level cache"),
            (self.uses_memory, "each pointer starts on a cache line, and no two lead to the same bytes"),
            (self.pass.has_assumed_branch, "a branch that does not close the loop falls through"),
            (self.pass.has_assumed_branch || self.pass.taken.contains(&true), "every branch is predicted"),
            (self.has_value_cases, "divides and roots have their fastest operands"),
            (!self.bounded.is_empty(), &bounded),
            (!self.unsure.is_empty(), &unsure),
        ];
        assumptions.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into()).collect()
    }

    /// The id of each form that the model lacks. An instruction that is in no catalog stands as it is written.
    pub fn unknown_forms(&self) -> (SortedSet<String>, SortedSet<String>) {
        let unknown = || self.unknown.iter().map(|&position| &self.pass.instructions[position]);
        let ids = unknown().filter_map(step::form_of).map(|form| form.id()).collect();
        (ids, unknown().filter(|instruction| step::form_of(instruction).is_none()).map(print).collect())
    }

    /// With `measured`, it also says whether the prediction explains that.
    pub fn why(mut self, measured: Option<f64>) -> Why {
        let largest = self.bounds.values().map(|bound| bound.cycles).fold(0.0, f64::max);
        let (limits, others): (Vec<Limit>, Vec<Limit>) =
            self.bounds.keys().partition(|limit| Tolerance::REPEAT.same(self.bounds[limit].cycles, largest));
        let without = Cycles::new(others.iter().map(|limit| self.bounds[limit].cycles).fold(0.0, f64::max));
        let (predicted, causes) =
            (Cycles::new(largest), joined(limits.iter().map(|&limit| self.describe(limit)), ", and "));
        let (need, them) = if limits.len() > 1 { (", each need", "those limits") } else { (" needs", "that limit") };
        let gain = format!("Without {them} it would take {without}.");
        let is_known = self.unknown.is_empty();
        let is_explained =
            is_known && measured.is_none_or(|cycles| (largest - cycles).abs() <= Tolerance::NOTABLE.at(cycles));
        let sentence = match measured.map(Cycles::new) {
            _ if !is_known => format!("There is no prediction, as the model lacks {}.", self.mnemonics(&self.unknown)),
            None => format!("It would take {predicted} cycles because {causes}{need} that. {gain}"),
            Some(cycles) if is_explained => {
                format!("It takes {cycles} cycles because {causes}{need} {predicted}. {gain}")
            }
            Some(cycles) => format!(
                "The model does not explain this loop: it takes {cycles} cycles, and {predicted} were predicted."
            ),
        };
        Why {
            predicted: is_known.then_some(predicted),
            bounds: self.bounds.iter().map(|(limit, bound)| (*limit, Cycles::new(bound.cycles))).collect(),
            bound_by: Some(if is_explained { limits[0] } else { Limit::Unexplained }),
            tied_with: if is_explained { limits[1..].into() } else { Vec::new() },
            without_limit: is_explained.then_some(without),
            sentence,
            assumptions: self.assumptions(),
            pressure: std::mem::take(&mut self.pressure.by_port),
            steps: self.steps,
        }
    }
}
