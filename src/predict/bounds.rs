//! The cycles that a pass needs at least, on each count but its chain and its ports.

use std::sync::LazyLock;

use iced_x86::{Code, FlowControl};

use super::addresses::Memory;
use super::chain::{Dependencies, Forwarding};
use super::path::Pass;
use super::step::{self, Step};
use super::vectors;
use crate::catalog::Form;
use crate::model::{Costs, SerialResource};
use crate::record::{AddressShape, Case, Direction, Fact, PortName};
use crate::sorted::{SortedMap, SortedSet};
use crate::x86::{Effects, File, Location, Locations, Operand};

/// A bound, and the positions of the instructions that make it.
#[derive(Clone, Debug, Default)]
pub struct Bound {
    pub cycles: f64,
    pub positions: Vec<usize>,
}

impl Bound {
    pub fn add(&mut self, position: usize, cycles: f64) {
        self.cycles += cycles;
        self.positions.push(position);
    }
}

impl FromIterator<(usize, f64)> for Bound {
    fn from_iter<I: IntoIterator<Item = (usize, f64)>>(parts: I) -> Self {
        let mut bound = Self::default();
        parts.into_iter().for_each(|(position, cycles)| bound.add(position, cycles));
        bound
    }
}

/// The form that gives the pace of taken branches in a file that has no such fact.
pub static PLAIN_JUMP: LazyLock<Form> =
    LazyLock::new(|| *Form::of_code(Code::Jmp_rel8_64).last().expect("it has a form"));

pub fn branches(pass: &Pass, steps: &[Step], costs: &Costs) -> Bound {
    let jump = || costs.forms.get(&*PLAIN_JUMP)?.rate;
    let pace = |step: &Step| {
        let own = step.cost.cases.get(&Case::Branch(Direction::Taken)).copied();
        costs.core.fact(Fact::TakenBranches).map(f64::recip).or(own).or_else(jump)
    };
    let taken = steps.iter().enumerate().filter(|(position, _)| pass.taken[*position]);
    taken.filter_map(|(position, step)| Some((position, pace(step)?))).collect()
}

/// A core with too small a micro-op cache for the pass runs it from its decoders.
pub fn decoding(steps: &[Step], costs: &Costs) -> Bound {
    let slots: u32 = steps.iter().map(|step| step.slots).sum();
    let overflows = costs.core.fact(Fact::MicroOpCache).is_some_and(|entries| f64::from(slots) > entries);
    let width = costs.core.fact(Fact::DecodeWidth).filter(|_| overflows);
    Bound { cycles: width.map_or(0.0, |width| steps.len() as f64 / width), positions: Vec::new() }
}

/// A core commits stores together while they go to the few lines that it holds open. Each other line
/// takes a turn of its own.
pub fn stores(steps: &[Step], memory: &Memory, costs: &Costs) -> Bound {
    let held = costs.core.fact(Fact::StoreLines).unwrap_or(1.0) as usize;
    let (mut open, mut bound) = (Vec::with_capacity(held + 1), Bound::default());
    let pace = |position: usize| steps[position].cost.cases.get(&Case::Address(AddressShape::AcrossLines)).copied();
    // The first passes only fill the lines.
    let counted = memory.stores.len() / 2;
    for (number, store) in memory.stores.iter().enumerate() {
        let place = open.iter().position(|line| *line == store.line());
        let line = place.map_or(store.line(), |place| open.remove(place));
        open.insert(0, line);
        open.truncate(held);
        if let Some(cycles) = pace(store.position).filter(|_| place.is_none() && number >= counted) {
            bound.add(store.position, cycles * 2.0 / memory.passes as f64);
        }
    }
    bound
}

/// A last micro-op of plain arithmetic that has to wait for another loses time, even if no chain leads on from it.
pub fn scheduler(steps: &[Step], effects: &[Effects], dependencies: &Dependencies, costs: &Costs) -> Bound {
    let Some(adder) = step::adder(costs) else { return Bound::default() };
    let work = |step: &Step| -> f64 {
        let terms = step.usage.iter().flatten();
        terms.filter(|term| term.ports.iter().all(|port| adder.0.contains(port))).map(|term| term.count).sum()
    };
    let work = Vec::from_iter(steps.iter().map(work));
    let is_plain = |position: usize| work[position] > 0.0 && !effects[position].writes.meets(Locations::MEMORY);
    let ends = dependencies.dependent_ends(is_plain);
    let mut bound: Bound = ends.into_iter().filter_map(|(end, pair)| Some((end, costs.core.fact(pair)?))).collect();
    if bound.cycles > 0.0 {
        bound.cycles += work.iter().sum::<f64>() / adder.0.len() as f64;
    }
    bound
}

/// Whether it stores a vector, moves one to another file, or has three for sources. A form that has more ports
/// than there are such exits has other ways to its third source.
fn takes_a_vector_exit(step: &Step, effects: &Effects, exits: f64) -> bool {
    let is_vector = |location: &Location| location.file() == Some(File::Vector);
    let sources = step.cost.paths.iter().flatten().filter(|(path, _)| path.case.is_none()).map(|(path, _)| path.from);
    let sources = SortedSet::from_iter(sources.filter(|from| match *from {
        Operand::Explicit(position) => step.instruction.op_register(position.into()).is_vector_register(),
        other => other == Operand::Memory,
    }));
    let is_confined = step
        .usage
        .iter()
        .flatten()
        .any(|term| term.ports.len() as f64 <= exits && term.ports.iter().all(PortName::computes));
    effects.reads.iter().any(|input| is_vector(&input))
        && (!effects.writes.iter().any(|output| is_vector(&output)) || sources.len() >= 3 && is_confined)
}

/// The busiest of the resources that are no port.
pub fn serial(pass: &Pass, steps: &[Step], effects: &[Effects], costs: &Costs) -> Bound {
    let mut resources = SortedMap::<SerialResource, Bound>::new();
    for (position, step) in steps.iter().enumerate().filter(|(_, step)| !step.is_idiom) {
        let code = step.instruction.code();
        let is_branch = step.instruction.flow_control() == FlowControl::ConditionalBranch && !pass.taken[position];
        let held = match step.case {
            _ if is_branch => step
                .cost
                .cases
                .get(&Case::Branch(Direction::NotTaken))
                .map(|cycles| (SerialResource::Own(Code::Jne_rel8_64), *cycles)),
            _ if step.instruction.has_rep_prefix() || step.instruction.has_repne_prefix() => step
                .cost
                .rate
                .filter(|_| step.instruction.is_string_instruction())
                .map(|cycles| (SerialResource::Sequencer, cycles)),
            _ => step.cost.serial.map(|cycles| {
                (if step.cost.microcode { SerialResource::Sequencer } else { SerialResource::Own(code) }, cycles)
            }),
        };
        held.into_iter().for_each(|(resource, cycles)| resources.entry(resource).or_default().add(position, cycles));
    }
    if let Some(rate) = costs.core.fact(Fact::VectorStores).filter(|_| costs.core.does(Fact::SharesThirdSource)) {
        let users =
            (0..steps.len()).filter(|&position| takes_a_vector_exit(&steps[position], &effects[position], rate));
        resources.insert(SerialResource::VectorExit, users.map(|position| (position, rate.recip())).collect());
    }
    resources
        .into_values()
        .chain(vectors::accesses(effects, &costs.core))
        .max_by(|a, b| a.cycles.total_cmp(&b.cycles))
        .unwrap_or_default()
}

/// Loads that wait for a store to reach the cache do so one at a time.
pub fn forwarding(steps: &[Step], dependencies: &Dependencies, costs: &Costs) -> Bound {
    let failed = (0..steps.len()).filter(|&position| dependencies.forwarding_of(position) == Some(Forwarding::Failed));
    failed.filter_map(|position| Some((position, costs.core.fact(Fact::FailedForward)?))).collect()
}
