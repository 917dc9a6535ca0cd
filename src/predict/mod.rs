//! Code and a model to cycles and their reason. Nothing here runs code, or knows a CPU's name.
//!
//! A pass takes as long as the largest of its bounds: its longest chain, its busiest ports, the width of the
//! renamer, and a few more. Each has its parameters from the model.

mod addresses;
mod bounds;
mod chain;
mod lanes;
mod path;
mod pressure;
mod reason;
mod records;
mod step;
mod vectors;

#[cfg(test)]
mod tests;

use iced_x86::FlowControl;

use self::bounds::Bound;
use self::chain::Dependencies;
pub use self::path::Pass;
use self::pressure::Pressure;
pub use self::records::Predictor;
use crate::catalog::Form;
use crate::model::{Costs, FormCost};
use crate::record::{Cycles, Fact, Itemised, Limit, Mode, PortName, Term};
use crate::sorted::{SortedMap, SortedSet};
use crate::x86::{Start, print, trace};

/// A longer pass is bounded like any other, but not listed.
const MOST_LISTED: usize = 256;

/// What a model makes of one pass.
pub struct Prediction<'a> {
    pass: &'a Pass,
    bounds: SortedMap<Limit, Bound>,
    steps: Vec<Itemised>,
    pressure: Pressure,
    slots: u32,
    width: Option<f64>,
    /// The instructions of which the model lacks what it needs, by position.
    unknown: Vec<usize>,
    uses_memory: bool,
    has_value_cases: bool,
    /// The forms on the chain whose latency is a guess under a bound.
    bounded: Vec<usize>,
    /// Those whose ports may be others.
    unsure: Vec<usize>,
}

impl Pass {
    /// The forms whose costs a prediction of the pass reads.
    pub fn forms(&self) -> SortedSet<Form> {
        let mut forms = SortedSet::from_iter(self.instructions.iter().filter_map(step::form_of));
        forms.insert(*step::PLAIN_ADD);
        forms.extend(self.taken.contains(&true).then_some(*bounds::PLAIN_JUMP));
        forms.extend(
            self.instructions
                .iter()
                .any(crate::x86::writes_memory)
                .then_some(*chain::PLAIN_MOVES)
                .into_iter()
                .flatten(),
        );
        forms
    }
}

/// The modes in which a form has to be measured before its cost is known.
fn lacking(form: Form, cost: &FormCost) -> Vec<Mode> {
    let lacks = [(Mode::Latency, cost.paths.is_none()), (Mode::Ports, cost.rate.is_none())];
    lacks.into_iter().filter(|(_, lacks)| *lacks && !form.is_branch()).map(|(mode, _)| mode).collect()
}

pub fn predict<'a>(pass: &'a Pass, costs: &Costs) -> Prediction<'a> {
    let effects = trace(&pass.instructions, &Start::default());
    let (steps, memory) = (step::steps(pass, &effects, costs), addresses::follow(pass, &effects));
    let dependencies = Dependencies::new(pass, &steps, &effects, &memory.reloads, costs);
    // An access that splits a line takes its port twice.
    let splits = memory.loads.iter().chain(&memory.stores).filter(|access| access.splits_a_line());
    let again = splits.flat_map(|access| {
        steps[access.position].usage.iter().flatten().filter(|term| !term.ports.iter().all(PortName::computes))
    });
    let again = Vec::from_iter(again.map(|term| Term { count: term.count / memory.passes as f64, ..term.clone() }));
    let pressure = pressure::spread(steps.iter().flat_map(|step| step.usage.iter().flatten()).chain(&again));
    let is_confined = |step: &step::Step| {
        step.usage.iter().flatten().any(|term| term.ports.iter().all(|port| pressure.busiest.contains(port)))
    };
    let confined = (0..steps.len()).filter(|&position| is_confined(&steps[position])).collect();
    let (slots, width) = (steps.iter().map(|step| step.slots).sum::<u32>(), costs.core.fact(Fact::RenameWidth));
    let mut bounds = SortedMap::from([
        (Limit::VectorWidth, vectors::renaming(&effects, &costs.core)),
        (Limit::Branches, bounds::branches(pass, &steps, costs)),
        (Limit::Decoders, bounds::decoding(&steps, costs)),
        (Limit::Stores, bounds::stores(&steps, &memory, costs)),
        (Limit::Scheduler, bounds::scheduler(&steps, &effects, &dependencies, costs)),
        (Limit::Forwarding, bounds::forwarding(&steps, &dependencies, costs)),
        (Limit::Throughput, bounds::serial(pass, &steps, &effects, costs)),
    ]);
    bounds.retain(|_, bound| bound.cycles > 0.0);
    if let Some(width) = width {
        bounds.insert(Limit::Ports, Bound { cycles: pressure.cycles, positions: confined });
        bounds.insert(Limit::Width, Bound { cycles: f64::from(slots) / width, positions: Vec::new() });
    }
    // A scheduler fills only behind a chain that cannot keep up with the front end.
    let front_end = [Limit::Width, Limit::VectorWidth, Limit::Branches]
        .iter()
        .filter_map(|limit| bounds.get(limit))
        .map(|bound| bound.cycles)
        .fold(0.0, f64::max);
    let spaced = steps.iter().any(step::Step::is_quicker_spaced).then(|| dependencies.longest(true));
    let chain = spaced.filter(|spaced| spaced.cycles <= front_end).unwrap_or_else(|| dependencies.longest(false));
    let links: SortedMap<usize, f64> = chain.links.iter().copied().collect();
    bounds.insert(Limit::Chain, Bound { cycles: chain.cycles, positions: links.keys().copied().collect() });
    let is_unknown = |step: &step::Step| {
        step.form.map_or(step.instruction.flow_control() != FlowControl::ConditionalBranch, |form| {
            !lacking(form, step.cost).is_empty()
        })
    };
    let itemised = |(position, step): (usize, &step::Step)| Itemised {
        asm: print(step.instruction),
        latency: links.get(&position).copied().or(step.latency).map(Cycles::new),
        on_chain: links.contains_key(&position),
        slots: Some(step.slots)
            .filter(|_| step.cost.issue.is_some() || step.instruction.flow_control() != FlowControl::Next),
        usage: step.usage.clone(),
        ..Itemised::default()
    };
    Prediction {
        pass,
        bounds,
        pressure,
        slots,
        width,
        unknown: (0..steps.len()).filter(|&position| is_unknown(&steps[position])).collect(),
        uses_memory: memory.passes > 0,
        has_value_cases: steps.iter().any(|step| matches!(step.case, Some(crate::record::Case::Values(_)))),
        bounded: links.keys().copied().filter(|&position| dependencies.rests_on_a_bound(position)).collect(),
        unsure: (0..steps.len()).filter(|&position| steps[position].cost.unsure_ports).collect(),
        steps: steps.iter().enumerate().take(MOST_LISTED).map(itemised).collect(),
    }
}
