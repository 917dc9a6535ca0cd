//! What one instruction of a pass costs, among its neighbours.

use std::sync::LazyLock;

use iced_x86::{Code, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::path::Pass;
use crate::catalog::Form;
use crate::model::{CoreCosts, Costs, FormCost, PathKey, PortsKey};
use crate::record::{AddressShape, Case, Experiment, Fact, Speed, Term};
use crate::x86::{Effects, File, Location, Locations, Operand};

static UNKNOWN: LazyLock<FormCost> = LazyLock::new(FormCost::default);

/// The form whose figures an instruction takes. A call and a return use memory as a push and a pop do.
pub fn form_of(instruction: &Instruction) -> Option<Form> {
    match instruction.flow_control() {
        FlowControl::Call | FlowControl::IndirectCall => Form::of_code(Code::Push_r64).last().copied(),
        FlowControl::Return => Form::of_code(Code::Pop_r64).last().copied(),
        _ if instruction.mnemonic() == Mnemonic::Nop
            || instruction.code().op_code().is_reserved_nop()
            || instruction.mnemonic() == Mnemonic::Endbr64 =>
        {
            Form::of_code(Code::Nopd).last().copied()
        }
        _ => Form::of_instruction(instruction),
    }
}

/// The form whose ports are those of plain arithmetic.
pub static PLAIN_ADD: LazyLock<Form> = LazyLock::new(|| Form::of_code(Code::Add_rm64_r64)[0]);

pub fn adder(costs: &Costs) -> Option<&PortsKey> {
    costs.forms.get(&*PLAIN_ADD)?.issue.as_ref()?.usage.keys().next_back()
}

pub struct Step<'a> {
    pub instruction: &'a Instruction,
    pub form: Option<Form>,
    pub cost: &'a FormCost,
    /// That of its slowest path from a register or an address.
    pub latency: Option<f64>,
    /// Its operand values are taken to be the fast ones.
    pub case: Option<Case>,
    /// Its sources are one register, for which it does not wait.
    pub is_idiom: bool,
    /// What its address adds to a load, beyond a plain base and index.
    addressing: f64,
    pub slots: u32,
    /// None if the model lacks it.
    pub usage: Option<Vec<Term>>,
    /// It waits for a micro-op that brings the stack pointer up to date.
    pub syncs_stack: bool,
}

fn is_at(operand: Operand, instruction: &Instruction, location: Location) -> bool {
    let places = match operand {
        Operand::Explicit(position) => Locations::register(instruction.op_register(position.into())),
        Operand::Implicit(register) => Locations::register(register),
        Operand::Mask => Locations::register(instruction.op_mask()),
        Operand::Base => Locations::register(instruction.memory_base()),
        Operand::Index => Locations::register(instruction.memory_index()),
        Operand::Flags => Locations::FLAGS,
        Operand::X87Status => Locations::X87_STATUS,
        Operand::Memory => Locations::MEMORY,
        Operand::Rip => Locations::NONE,
    };
    // The x87 stack moves under its operands, so any of its registers stands for any other.
    let is_on_stack = |places: Locations| places.iter().any(|place| place.file() == Some(File::X87));
    places.meets(location.into()) || is_on_stack(places) && is_on_stack(location.into())
}

/// A base, an index and a displacement. One of zero counts, as RBP and R13 need it.
fn has_three_parts(instruction: &Instruction) -> bool {
    instruction.memory_base() != Register::None
        && instruction.memory_index().is_gpr()
        && instruction.memory_displ_size() != 0
}

fn case_of(instruction: &Instruction, cost: &FormCost) -> Option<Case> {
    let shape = if instruction.mnemonic() != Mnemonic::Lea {
        None
    } else if instruction.memory_index() == Register::None {
        Some(AddressShape::Displacement)
    } else if has_three_parts(instruction) {
        Some(AddressShape::Complex)
    } else {
        (instruction.memory_index_scale() > 1).then_some(AddressShape::Scaled)
    };
    let fast = Some(Case::Values(Speed::Fast));
    fast.filter(|_| cost.paths.iter().flatten().any(|(path, _)| path.case == fast)).or(shape.map(Case::Address))
}

fn latency(cost: &FormCost, case: Option<Case>) -> Option<f64> {
    let paths = cost.paths.iter().flatten().filter(|(path, _)| path.case == case && path.from != Operand::Rip);
    let slowest =
        paths.max_by(|a, b| (!a.0.from.is_secondary()).cmp(&!b.0.from.is_secondary()).then(a.1.total_cmp(b.1)));
    slowest.map(|(_, cycles)| *cycles)
}

/// A scale and a displacement are added in the same further step.
fn addressing(instruction: &Instruction, cost: &FormCost, core: &CoreCosts) -> f64 {
    let scaled = Some(Case::Address(AddressShape::Scaled));
    let found = cost.paths.iter().flatten().find(|(path, _)| path.case == scaled);
    let scaling = found.and_then(|(path, cycles)| Some(cycles - cost.path(Operand::Index, path.to, None)?));
    let costs = [
        scaling.filter(|_| instruction.memory_index_scale() > 1),
        core.fact(Fact::ComplexAddress).filter(|_| has_three_parts(instruction)),
    ];
    costs.into_iter().flatten().fold(0.0, f64::max)
}

fn repeats_a_register(instruction: &Instruction) -> bool {
    let last =
        |back: u32| instruction.op_count().checked_sub(back).filter(|&at| instruction.op_kind(at) == OpKind::Register);
    last(1).zip(last(2)).is_some_and(|(a, b)| instruction.op_register(a) == instruction.op_register(b))
}

/// The fact that says whether an instruction and a conditional branch after it take one slot.
fn fusion_with_branch(first: &Instruction) -> Option<Fact> {
    let has = |is_so: fn(OpKind) -> bool| first.op_kinds().any(is_so);
    let (has_memory, has_immediate) =
        (has(|kind| kind == OpKind::Memory), has(|kind| !matches!(kind, OpKind::Memory | OpKind::Register)));
    Some(match first.mnemonic() {
        _ if first.is_ip_rel_memory_operand() && has_immediate => return None,
        Mnemonic::Cmp | Mnemonic::Test if has_memory && has_immediate => Fact::FusesCmpMemoryImmediateJcc,
        Mnemonic::Cmp | Mnemonic::Test if has_memory => Fact::FusesCmpMemoryJcc,
        Mnemonic::Cmp => Fact::FusesCmpJcc,
        Mnemonic::Test => Fact::FusesTestJcc,
        _ if first.op0_kind() == OpKind::Memory => return None,
        Mnemonic::Add => Fact::FusesAddJcc,
        Mnemonic::Sub => Fact::FusesSubJcc,
        Mnemonic::And => Fact::FusesAndJcc,
        Mnemonic::Inc | Mnemonic::Dec => Fact::FusesIncJcc,
        Mnemonic::Or | Mnemonic::Xor => Fact::FusesOrJcc,
        _ => return None,
    })
}

/// Whether `second` shares the slot of the instruction before it.
fn fuses(core: &CoreCosts, first: &Instruction, second: &Instruction) -> bool {
    use Mnemonic::{Add, And, Dec, Inc, Mov, Nop, Not, Or, Sar, Shl, Shr, Sub, Xor};
    let is_register_move = first.mnemonic() == Mov
        && first.op_kinds().all(|kind| kind == OpKind::Register)
        && first.op0_register().size() >= 4;
    match second.mnemonic() {
        _ if second.is_jcc_short_or_near() => match fusion_with_branch(first) {
            // Every core of the last fifteen years fuses a plain compare, so a file that does not say is taken to.
            Some(fact @ (Fact::FusesCmpJcc | Fact::FusesTestJcc)) => core.fact(fact) != Some(0.0),
            other => other.is_some_and(|fact| core.does(fact)),
        },
        Nop => core.does(Fact::FusesNops) && first.flow_control() == FlowControl::Next,
        Add | Sub | And | Or | Xor | Inc | Dec | Not | Shl | Shr | Sar => {
            core.does(Fact::FusesMovAlu)
                && is_register_move
                && first.op0_register() == second.op0_register()
                && second.op_kinds().all(|kind| kind != OpKind::Memory)
        }
        _ => false,
    }
}

pub fn steps<'a>(pass: &'a Pass, effects: &[Effects], costs: &'a Costs) -> Vec<Step<'a>> {
    let (core, stack) = (&costs.core, Locations::register(Register::RSP));
    // The stack engine keeps the moves of pushes and pops to itself until something else needs the pointer.
    let last_use = effects.iter().rfind(|effects| effects.writes.meets(stack));
    let adder = adder(costs);
    let (mut is_stack_ahead, mut was_fused) = (last_use.is_some_and(|effects| effects.stepped.meets(stack)), true);
    let step = |(position, (instruction, effects)): (usize, (&'a Instruction, &Effects))| {
        let form = form_of(instruction);
        let cost = form.and_then(|form| costs.forms.get(&form)).unwrap_or(&UNKNOWN);
        let is_idiom = cost.idiom && repeats_a_register(instruction);
        let indexed = cost.indexed.as_ref().filter(|_| instruction.memory_index() != Register::None);
        let issue = indexed.or(cost.issue.as_ref());
        let (case, mut syncs_stack) = (case_of(instruction, cost), false);
        // The renamer finishes an idiom, unless that needs the flags.
        let is_renamed = is_idiom && !effects.reads.meets(Locations::FLAGS);
        let mut usage = issue.map(|issue| if is_renamed { Vec::new() } else { issue.terms() });
        let mut slots = issue.map_or(1, |issue| issue.slots);
        if let Some(more) =
            core.fact(Fact::SplitsComplexLea).filter(|_| case == Some(Case::Address(AddressShape::Complex)))
        {
            slots += more as u32;
            usage.iter_mut().flatten().for_each(|term| term.count *= 1.0 + more);
        }
        was_fused = !was_fused && fuses(core, &pass.instructions[position - 1], instruction);
        slots -= u32::from(was_fused);
        if (effects.reads | effects.writes).meets(stack) {
            let is_operand = (0..instruction.op_count())
                .any(|position| instruction.op_register(position).full_register() == Register::RSP);
            let is_address = instruction.mnemonic() != Mnemonic::Lea && !is_operand;
            let more = core.fact(if is_address { Fact::StackSyncAddress } else { Fact::StackSync }).unwrap_or(0.0);
            // A core that needs no micro-op to read the pointer may still need one to write it.
            let more = more.max(f64::from(is_operand && core.does(Fact::StackSyncLatency)));
            syncs_stack = is_stack_ahead
                && more > 0.0
                && effects.reads.meets(stack)
                && (is_operand || !effects.stepped.meets(stack));
            if syncs_stack {
                slots += more as u32;
                usage
                    .iter_mut()
                    .for_each(|usage| usage.extend(adder.map(|ports| Term { count: 1.0, ports: ports.0.clone() })));
            }
            is_stack_ahead =
                effects.stepped.meets(stack) || is_stack_ahead && !syncs_stack && !effects.writes.meets(stack);
        }
        let latency = if is_idiom { Some(0.0) } else { latency(cost, case) };
        let addressing = if case.is_none() { addressing(instruction, cost, core) } else { 0.0 };
        Step { instruction, addressing, form, cost, latency, case, is_idiom, slots, usage, syncs_stack }
    };
    pass.instructions.iter().zip(effects).enumerate().map(step).collect()
}

impl Step<'_> {
    /// The slowest path from one of its inputs to one of its outputs. With `is_spaced`, the scheduler is not full.
    pub fn path(&self, input: Location, output: Location, is_spaced: bool) -> Option<(PathKey, f64)> {
        let paths = self.cost.paths.iter().flatten().filter(|(path, _)| path.case == self.case);
        let joining = paths
            .filter(|(path, _)| is_at(path.from, self.instruction, input) && is_at(path.to, self.instruction, output));
        let delay = |(&path, &cycles): (&PathKey, &f64)| {
            // With an index, the base waits for the same sum.
            let has_index = path.from == Operand::Base
                && self.instruction.memory_index().is_gpr()
                && self.instruction.mnemonic() != Mnemonic::Lea;
            let cycles = self.cost.path(Operand::Index, path.to, path.case).filter(|_| has_index).unwrap_or(cycles);
            let spaced =
                self.cost.path(path.from, path.to, Some(Case::Experiment(Experiment::Spaced))).filter(|_| is_spaced);
            (path, spaced.map_or(cycles, f64::floor) + if path.from.is_address() { self.addressing } else { 0.0 })
        };
        joining.map(delay).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// False for an update of memory whose own chain was not renamed, though the core renames such an address.
    pub fn is_renamable(&self, core: &CoreCosts) -> bool {
        let is_update = self.cost.path(Operand::Memory, Operand::Memory, None).is_some();
        self.cost.renamed || !is_update || !core.does(Fact::RenamesBase)
    }

    pub fn is_quicker_spaced(&self) -> bool {
        self.cost.paths.iter().flatten().any(|(path, _)| path.case == Some(Case::Experiment(Experiment::Spaced)))
    }

    /// Whether it waits for a destination that it only writes.
    pub fn false_dependency(&self) -> Option<f64> {
        self.cost.path(Operand::Explicit(0), Operand::Explicit(0), Some(Case::Experiment(Experiment::FalseDependency)))
    }
}
