//! The longest dependency that a loop carries, through registers and through memory.

use std::sync::LazyLock;

use iced_x86::{Code, Instruction, Mnemonic, Register};

use super::addresses::{Access, Reload};
use super::lanes::needless_merges;
use super::path::Pass;
use super::step::Step;
use crate::catalog::Form;
use crate::model::{CoreCosts, Costs};
use crate::record::Fact;
use crate::x86::{Effects, File, Location, Locations, Operand, Recurrence, recurrence};

/// How a store's data reaches a load of the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forwarding {
    /// The renamer gives the load the register that was stored.
    Renamed,
    Forwarded,
    /// No one store has all the load's bytes, so it waits until they are in the cache.
    Failed,
}

/// The plain store and load, whose round trip is what renaming saves.
pub static PLAIN_MOVES: LazyLock<[Form; 2]> = LazyLock::new(|| {
    [Code::Mov_rm64_r64, Code::Mov_r64_rm64].map(|code| Form::with_memory(code).expect("it has a memory form"))
});

fn round_trip(costs: &Costs) -> f64 {
    let [store, load] = PLAIN_MOVES.map(|form| costs.forms.get(&form));
    let store = store.and_then(|store| store.path(Operand::Explicit(1), Operand::Memory, None));
    let load = load.and_then(|load| load.path(Operand::Memory, Operand::Explicit(0), None));
    store.zip(load).map(|(store, load)| store + load).or(costs.core.fact(Fact::StoreForward)).unwrap_or(0.0)
}

fn is_general(instruction: &Instruction) -> bool {
    (0..instruction.op_count())
        .all(|position| File::of(instruction.op_register(position)).is_none_or(|file| file == File::General))
        && !Form::of_instruction(instruction).is_some_and(|form| form.is_x87())
}

/// A core renames memory by the names of addresses, before it knows their values.
fn is_renamed(core: &CoreCosts, pass: &Pass, Reload { load, store, .. }: Reload) -> bool {
    let name = |access: Access| {
        (access.operand.base(), access.operand.index(), access.operand.scale(), access.operand.segment())
    };
    let [loader, storer] = [load, store].map(|access| &pass.instructions[access.position]);
    let by_address = match name(load) {
        (.., Register::FS | Register::GS) => return false,
        (Register::RSP, Register::None, ..) => Fact::RenamesStack,
        (Register::RSP, ..) => Fact::RenamesStackIndexed,
        (Register::None | Register::RIP, Register::None, ..) => Fact::RenamesAbsolute,
        (_, Register::None, ..) => Fact::RenamesBase,
        _ => Fact::RenamesIndexed,
    };
    let needs = [
        (true, by_address),
        (!is_general(loader) || !is_general(storer), Fact::RenamesVector),
        (load.size() < 4, Fact::RenamesNarrow),
        (matches!(loader.mnemonic(), Mnemonic::Movzx | Mnemonic::Movsx), Fact::RenamesWidening),
        (load.registers != store.registers && by_address != Fact::RenamesStack, Fact::RenamesAcrossAdd),
    ];
    let is_whole = load.address == store.address && (load.size() == store.size() || load.size() >= 4);
    name(load) == name(store) && is_whole && needs.into_iter().all(|(applies, fact)| !applies || core.does(fact))
}

fn forwarding(core: &CoreCosts, pass: &Pass, reload: Reload) -> Forwarding {
    let Reload { load, store, .. } = reload;
    let is_inner = load.address != store.address;
    if load.address < store.address
        || load.end() > store.end()
        || is_inner && core.fact(Fact::ForwardsInner) == Some(0.0)
    {
        Forwarding::Failed
    } else if is_renamed(core, pass, reload) {
        Forwarding::Renamed
    } else {
        Forwarding::Forwarded
    }
}

/// The dependencies of a pass, with a memory cell for each store that is loaded again.
pub struct Dependencies<'a> {
    steps: &'a [Step<'a>],
    costs: &'a Costs,
    /// One for each step, and after them those that hand a cell on to a later pass.
    effects: Vec<Effects>,
    /// For each step, how its load gets the data of a store.
    forwardings: Vec<Option<Forwarding>>,
    round_trip: f64,
}

impl<'a> Dependencies<'a> {
    pub fn new(pass: &Pass, steps: &'a [Step<'a>], plain: &[Effects], reloads: &[Reload], costs: &'a Costs) -> Self {
        let (mut effects, mut forwardings) = (plain.to_vec(), vec![None; steps.len()]);
        for (effects, step) in effects.iter_mut().zip(steps) {
            let destination = Locations::register(step.instruction.op0_register());
            effects.reads =
                if step.is_idiom { effects.reads & Locations::FLAGS } else { effects.reads - Locations::MEMORY };
            effects.reads |= step.false_dependency().map_or(Locations::NONE, |_| destination);
            effects.writes = effects.writes - Locations::MEMORY;
        }
        if costs.core.does(Fact::TracksZeroLanes) {
            effects
                .iter_mut()
                .zip(needless_merges(steps))
                .for_each(|(effects, source)| effects.reads = effects.reads - source);
        }
        let mut cells = Locations::MEMORY.iter().map(Locations::from);
        for &reload in reloads {
            let (load, store) = (reload.load.position, reload.store.position);
            let own = Some(effects[store].writes & Locations::MEMORY).filter(|cell| !cell.is_empty());
            let Some(mut cell) = own.or_else(|| cells.next()) else { continue };
            effects[store].writes |= cell;
            let mut copies = Vec::new();
            // A load that comes before the store in the pass finds the last pass's data in the store's own cell.
            for copy in cells.by_ref().take(if load > store || reload.distance > 1 { reload.distance } else { 0 }) {
                copies.push(Effects { reads: std::mem::replace(&mut cell, copy), writes: copy, ..Effects::default() });
            }
            effects.extend(copies.into_iter().rev());
            forwardings[load] = Some(match forwarding(&costs.core, pass, reload) {
                Forwarding::Renamed if [load, store].iter().any(|&end| !steps[end].is_renamable(&costs.core)) => {
                    Forwarding::Forwarded
                }
                other => other,
            });
            effects[load].reads |= cell;
        }
        effects.push(Effects { writes: pass.reset, ..Effects::default() });
        Self { steps, costs, effects, forwardings, round_trip: round_trip(costs) }
    }

    pub fn forwarding_of(&self, position: usize) -> Option<Forwarding> {
        self.forwardings[position]
    }

    /// What a vector loses on its way from the step that last wrote it.
    fn bypass(&self, position: usize, input: Location) -> f64 {
        if input.file() != Some(File::Vector) || self.costs.core.bypass.is_empty() {
            return 0.0;
        }
        let (mut at, mut register) = (position, input);
        for _ in 0..self.steps.len() {
            at = at.checked_sub(1).unwrap_or(self.steps.len() - 1);
            let (step, effects) = (&self.steps[at], &self.effects[at]);
            if effects.writes.meets(register.into()) {
                // A move that the renamer does passes its source on as it came.
                match effects
                    .reads
                    .iter()
                    .next()
                    .filter(|&source| step.path(source, register, false).is_some_and(|(_, cycles)| cycles == 0.0))
                {
                    Some(source) => register = source,
                    None if self.is_moved(position) => break,
                    None => return self.costs.core.bypass.delay(step.cost.output, self.steps[position].cost.input),
                }
            }
        }
        0.0
    }

    fn is_moved(&self, position: usize) -> bool {
        self.steps[position].latency == Some(0.0)
    }

    fn delay(&self, position: usize, input: Location, output: Location, is_spaced: bool) -> f64 {
        let Some(step) = self.steps.get(position) else { return 0.0 };
        let core = &self.costs.core;
        let Some((path, mut cycles)) = step.path(input, output, is_spaced) else {
            return step.false_dependency().filter(|_| input == output).unwrap_or(0.0);
        };
        if step.syncs_stack && Locations::register(Register::RSP).meets(input.into()) {
            cycles += core.fact(Fact::StackSyncLatency).unwrap_or(0.0);
        }
        let is_update = (path.from, path.to) == (Operand::Memory, Operand::Memory);
        if step.cost.renamed && core.one_way && is_update && core.does(Fact::RenamesBase) {
            cycles += self.round_trip;
        }
        cycles
            + match self.forwardings[position] {
                // Forwarding varies with the loop, so what is left of an update may fall short of its one cycle.
                Some(Forwarding::Renamed) if is_update && !step.cost.renamed => -self.round_trip.min(cycles - 1.0),
                Some(Forwarding::Renamed) if path.from == Operand::Memory => -self.round_trip,
                // The load is checked later, and nothing waits for that.
                Some(Forwarding::Renamed) if path.from.is_address() => -cycles,
                Some(Forwarding::Failed) if path.from == Operand::Memory => {
                    core.fact(Fact::FailedForward).map_or(0.0, |failed| failed - self.round_trip)
                }
                _ => self.bypass(position, input),
            }
    }

    /// The steps of plain arithmetic that wait for another and feed none, each with the fact of what that costs.
    pub fn dependent_ends(&self, is_plain: impl Fn(usize) -> bool) -> Vec<(usize, Fact)> {
        let count = self.steps.len();
        let (mut writers, mut pairs, mut feeds) =
            ([None::<usize>; Location::COUNT], vec![None; count], vec![false; count]);
        // Whether a step's inputs, in turn, come from a load or another kind of unit.
        let (mut is_late, mut is_held) = ([false; Location::COUNT], vec![false; count]);
        for (position, (step, effects)) in self.steps.iter().zip(&self.effects).enumerate().cycle().take(2 * count) {
            // What an address waits for is hidden behind its load.
            let address = [step.instruction.memory_base(), step.instruction.memory_index()].map(Locations::register);
            let is_load = step.instruction.mnemonic() != Mnemonic::Lea;
            let operands = if is_load { effects.reads - address[0] - address[1] } else { effects.reads };
            let producers = operands.iter().filter_map(|input| writers[input.index()]);
            let producers = Vec::from_iter(producers.filter(|&producer| producer != position));
            if is_plain(position) {
                is_held[position] = effects.reads.iter().any(|input| is_late[input.index()]);
                let is_loaded = match producers[..] {
                    [] => is_held[position],
                    _ => producers.iter().any(|&producer| is_held[producer]),
                };
                let pair = if is_loaded { Fact::LoadedPair } else { Fact::DependentPair };
                pairs[position] = (!producers.is_empty() || step.slots > 1).then_some(pair);
                producers.iter().for_each(|&producer| feeds[producer] = true);
            }
            let moved = producers.first().copied().filter(|_| self.is_moved(position));
            for output in effects.writes.iter() {
                writers[output.index()] = if is_plain(position) { Some(position) } else { moved };
                is_late[output.index()] = !is_plain(position) && !self.is_moved(position);
            }
        }
        pairs.into_iter().enumerate().filter_map(|(end, pair)| Some((end, pair.filter(|_| !feeds[end])?))).collect()
    }

    pub fn longest(&self, is_spaced: bool) -> Recurrence {
        let mut found =
            recurrence(&self.effects, |position, input, output| self.delay(position, input, output, is_spaced));
        found.links.retain(|(position, _)| *position < self.steps.len() && found.cycles > 0.0);
        // What renaming saves is taken off a load, but the store before it is as free.
        for link in 0..found.links.len() {
            let (saved, before) = (found.links[link].1.min(0.0), link.checked_sub(1).unwrap_or(found.links.len() - 1));
            found.links[link].1 -= saved;
            found.links[before].1 += saved;
        }
        found
    }

    /// Whether a step has a path whose figure is a guess under a bound.
    pub fn rests_on_a_bound(&self, position: usize) -> bool {
        let (step, effects) = (&self.steps[position], &self.effects[position]);
        let mut paths = effects
            .writes
            .iter()
            .flat_map(|output| effects.reads.iter().filter_map(move |input| step.path(input, output, false)));
        paths.any(|(path, _)| step.cost.bounded.contains(&path))
    }
}
