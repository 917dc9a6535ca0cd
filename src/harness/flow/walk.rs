//! Takes the values along every path through the code.

use iced_x86::{ConditionCode, FlowControl, Instruction, Mnemonic, Register};

use super::step::{Contents, Evaluator};
use super::sum::{Comparison, Relation, Sum};
use super::{BranchRole, Flow, Holder, Provenance, StateChange, Test};
use crate::input::{CodeShape, Excerpt, Linked, falls_through, jump_target};
use crate::sorted::SortedSet;

/// No more instructions than this are followed in a pass.
const LONGEST_WALK: usize = 4096;

struct Walker<'a> {
    linked: &'a Linked,
    evaluator: Evaluator,
}

impl Walker<'_> {
    fn test(&mut self, excerpt: &Excerpt, values: &Contents, branch: &Instruction) {
        let (comparison, condition) = match branch.mnemonic() {
            Mnemonic::Loop | Mnemonic::Jrcxz => {
                let left = self.evaluator.read(values, Register::RCX);
                let condition = if branch.is_loop() { ConditionCode::ne } else { ConditionCode::e };
                (Comparison { left, size: 8, ..Comparison::default() }, condition)
            }
            _ => (values.flags.clone(), branch.condition_code()),
        };
        if let Some(first) = self.evaluator.flow.tests.iter_mut().find(|test| test.at == branch.ip()) {
            first.step = comparison.difference() - &first.comparison.difference();
            return;
        }
        let (taken, target) = (Relation::of(condition, comparison.is_addition), branch.near_branch_target());
        let is_timed_loop = excerpt.shape == CodeShape::Loop && values.depth == 0;
        let (role, wanted) = match (excerpt.holds(target), excerpt.holds(branch.next_ip())) {
            (true, false) if is_timed_loop => (BranchRole::Exit, taken),
            (false, _) if is_timed_loop => (BranchRole::Exit, taken.map(Relation::negated)),
            _ if !is_timed_loop && target <= branch.ip() && (values.depth > 0 || excerpt.holds(target)) => {
                (BranchRole::Back, taken.map(Relation::negated))
            }
            _ => (BranchRole::Inner, None),
        };
        self.evaluator.flow.tests.push(Test { at: branch.ip(), role, comparison, wanted, step: Sum::default() });
    }

    /// Where the code can go after an instruction. None is the end of a pass.
    fn next(
        &mut self,
        excerpt: &Excerpt,
        values: &mut Contents,
        instruction: &Instruction,
        visited: &SortedSet<u64>,
    ) -> Vec<Option<u64>> {
        let target = self.linked.callee(instruction);
        let is_call = instruction.is_call_near() || instruction.is_call_near_indirect();
        if is_call && (visited.contains(&target) || self.linked.instruction_at(target).is_none()) {
            let result = self.evaluator.computed(instruction, Vec::new());
            values.registers.insert(Register::RAX, result);
            return vec![Some(instruction.next_ip())];
        }
        let loaded = self.evaluator.step(values, instruction);
        match instruction.flow_control() {
            _ if is_call => {
                values.depth += 1;
                self.evaluator.flow.callees.insert(target);
                vec![Some(target)]
            }
            FlowControl::Return => {
                values.depth = values.depth.saturating_sub(1);
                vec![loaded.and_then(|address| address.as_constant()).map(|address| address as u64)]
            }
            flow => {
                if flow == FlowControl::ConditionalBranch {
                    self.test(excerpt, values, instruction);
                }
                let leaves =
                    |target: u64| excerpt.shape == CodeShape::Straight && values.depth == 0 && !excerpt.holds(target);
                let target = jump_target(instruction).or(self.linked.through_slot(instruction)).map(|target| {
                    if leaves(target) && target != excerpt.range().end { instruction.next_ip() } else { target }
                });
                target.into_iter().chain(falls_through(instruction).then(|| instruction.next_ip())).map(Some).collect()
            }
        }
    }

    /// The values at the end of each path through one pass.
    fn pass(&mut self, excerpt: &Excerpt, mut values: Contents) -> Vec<Contents> {
        if excerpt.shape == CodeShape::Function {
            let stack = self.evaluator.read(&values, Register::RSP) + -8;
            values.registers.insert(Register::RSP, stack);
            values.depth = 1;
        }
        let (mut pending, mut visited, mut ends) = (vec![(Some(excerpt.entry), values)], SortedSet::new(), Vec::new());
        while let Some((address, mut values)) = pending.pop() {
            let closes = |address: &u64| match excerpt.shape {
                CodeShape::Loop => *address == excerpt.entry && !visited.is_empty(),
                CodeShape::Straight => *address == excerpt.range().end && values.depth == 0,
                CodeShape::Function => false,
            };
            let Some(address) = address.filter(|address| !closes(address)) else {
                ends.push(values);
                continue;
            };
            let instruction = if values.depth == 0 {
                excerpt.instruction_at(address).copied()
            } else {
                self.linked.instruction_at(address)
            };
            let Some(instruction) = instruction.filter(|_| visited.insert(address)) else { continue };
            if visited.len() > LONGEST_WALK {
                self.evaluator.flow.is_cut_short = true;
                ends.push(values);
                break;
            }
            let depth = values.depth;
            let mut next = self.next(excerpt, &mut values, &instruction, &visited);
            // A path that leads through an unknown function is not one that will be timed, so it joins the others last.
            if values.depth == depth && (instruction.is_call_near() || instruction.is_call_near_indirect()) {
                pending.splice(0..0, next.drain(..).map(|address| (address, values.clone())));
            }
            let last = next.pop();
            pending.extend(next.into_iter().map(|address| (address, values.clone())));
            pending.extend(last.map(|address| (address, values)));
        }
        ends
    }

    fn note_changes(&mut self, top: &Contents, ends: &[Contents]) {
        let Evaluator { flow, inputs, cells, .. } = &mut self.evaluator;
        for end in ends {
            let registers = end.registers.iter().filter_map(|(register, after)| {
                let before =
                    top.registers.get(register).cloned().or(inputs.get(register).map(|&input| input.into()))?;
                Some(StateChange { holder: Holder::Register(*register), before, after: after.clone() })
            });
            let stored = end.stored.iter().filter_map(|(address, after)| {
                let cell = *cells.get(address)?;
                let Provenance::Cell(number) = flow.provenances[cell.0] else { return None };
                let change = StateChange { holder: Holder::Cell(number), before: cell.into(), after: after.clone() };
                (!flow.references[number].moves()).then_some(change)
            });
            for change in registers.chain(stored).filter(|change| change.before != change.after).collect::<Vec<_>>() {
                if !flow.changes.iter().any(|known| known.holder == change.holder) {
                    flow.changes.push(change);
                }
            }
        }
    }
}

impl Flow {
    /// Of a body that runs over and over, after its set-up sections.
    pub fn of(linked: &Linked, setups: &[Excerpt], body: &Excerpt) -> Self {
        let mut walker = Walker { linked, evaluator: Evaluator::default() };
        let mut top = Contents::default();
        for setup in setups {
            top = walker.pass(setup, top.clone()).into_iter().next().unwrap_or(top);
        }
        let ends = walker.pass(body, top.clone());
        // A register that only the second pass reads has been written by the first.
        let inputs = walker.evaluator.inputs.clone();
        if let Some(end) = ends.first() {
            walker.pass(body, end.clone());
        }
        walker.evaluator.inputs = inputs;
        walker.note_changes(&top, &ends);
        walker.evaluator.flow
    }
}
