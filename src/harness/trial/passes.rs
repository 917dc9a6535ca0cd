//! Code whose copies follow each other: a block, calls of a function, or a loop that is unrolled.
//!
//! ```text
//! trip:  (reset; copy) × copies;  rewind
//! ```
//!
//! What must be the same in every pass is reset before each. A pointer that moves is rewound only
//! after the last copy, and by way of its own value, so that the chain through it is timed too.

use iced_x86::{FlowControl, Instruction, Register};
use tiny_sort::stable::sort;

use super::builder::{Harness, HarnessBuilder, MapOnFault, RunRequest, TrialFailure};
use super::scaffold::{self, Snapshot, StateSet};
use super::trace::{Trace, is_search};
use crate::harness::emit::{Emission, Emitted, Emitter};
use crate::harness::flow::{BranchRole, Holder, StateChange};
use crate::harness::plan::{MOST_ITERATIONS, Plan, Seed};
use crate::input::{CodeShape, Piece, jump_target};
use crate::sys::step::Step;
use crate::x86::{Locations, Program, Stride, trace};

/// A pass of more steps than this is not watched to its end.
const LONGEST_WATCHED: usize = 2000;
/// Enough to see how things move, since the first pass may differ. Fewer copies than this would not hide a rewind.
const WATCHED_PASSES: usize = 4;

/// A body that moves through memory gets more copies if they fit these, so that a pass does not wait for the last one's stores.
const LONGEST_TRIP_BYTES: usize = 2400;
const MOVING_COPIES: usize = 8;
/// Compiled code has a taken branch in about so many bytes. Predictors falter on denser ones.
const BYTES_A_BRANCH: usize = 32;
const CHECKED_TRIPS: u64 = 16;

/// How much is set again before each pass. Each is tried if the one before does not run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reset {
    /// Counts and arguments.
    Needed,
    /// Whatever bears on an address or a branch.
    AddressesAndBranches,
    Everything,
}

/// One copy, and what is set again before it.
struct Body {
    emitted: Emitted,
    reset: Snapshot,
}

fn reads_old_flags(instructions: &[Instruction], plan: &Plan) -> bool {
    let mut written = Locations::NONE;
    let valid: Vec<Instruction> =
        instructions.iter().copied().filter(|instruction| !instruction.is_invalid()).collect();
    trace(&valid, &plan.start).iter().any(|effects| {
        let reads_old = (effects.reads - written).meets(Locations::FLAGS);
        written |= effects.writes;
        reads_old
    })
}

impl<'a> HarnessBuilder<'a> {
    fn changes(&self, reset: Reset) -> Vec<&'a StateChange> {
        let flow = &self.analyzed.flow;
        let has_inner_loop = flow.tests.iter().any(|test| test.role == BranchRole::Back);
        let mut changes = match reset {
            Reset::Needed if !has_inner_loop => flow.changes_affecting(&flow.repeats),
            Reset::Needed | Reset::AddressesAndBranches => flow.steering_changes(),
            Reset::Everything => flow.changes.iter().collect(),
        };
        // A chase leads nowhere new, and is the very chain that the user wants timed.
        changes.retain(|change| reset == Reset::Everything || has_inner_loop || flow.chased(change).is_empty());
        changes
    }

    /// What is set again before each pass, with those of a function's arguments that it changes.
    fn reset_state(&self, plan: &Plan, reset: Reset, first: &Trace) -> StateSet {
        let mut held = self.held(plan, &self.changes(reset), first);
        let path = if self.arguments.live.is_empty() { &[][..] } else { &first.path };
        let written: Locations = trace(path, &plan.start).iter().map(|effects| effects.writes).collect();
        let is_changed = |register: &Register| !first.is_whole || written.meets(Locations::register(*register));
        held.registers.extend(self.arguments.loaded(plan).into_iter().filter(is_changed));
        sort(&mut held.registers);
        held.registers.dedup();
        held
    }

    fn watch(
        &mut self,
        plan: &mut Plan,
        body: &Emitted,
        copies: usize,
    ) -> Result<(Trace, Vec<Vec<Step>>), TrialFailure> {
        let request = RunRequest { copies, steps: copies * LONGEST_WATCHED, ..RunRequest::default() };
        let seen = self.run(plan, body, request, MapOnFault::Any, &|_| {})?;
        let steps = self.own_steps(&seen, body, copies);
        let passes: Vec<Vec<Step>> =
            steps.chunk_by(|a, b| a.0 == b.0).map(|pass| pass.iter().map(|(_, step)| *step).collect()).collect();
        Ok((self.trace(plan, &passes, !passes.is_empty() && seen.steps.len() < request.steps)?, passes))
    }

    /// The branches that are always taken forwards, and the dead bytes that each needs after it.
    fn spacing(&self, trace: &Trace) -> (Vec<u64>, usize) {
        let excerpt = &self.analyzed.piece.excerpt;
        let is_rigid = |found: &Instruction| {
            found.is_invalid()
                || found.is_call_near()
                || found.is_ip_rel_memory_operand() && excerpt.range().contains(&found.ip_rel_memory_address())
                || found.is_jmp_near_indirect()
        };
        let leads_on = |branch: &Instruction| {
            jump_target(branch).is_some_and(|target| {
                target > branch.ip() || !excerpt.holds(target) || excerpt.shape == CodeShape::Loop
            })
        };
        let taken = trace
            .branches
            .iter()
            .filter(|stats| stats.taken == stats.seen && excerpt.holds(stats.branch.ip()) && leads_on(&stats.branch));
        let taken: Vec<u64> = taken.map(|stats| stats.branch.ip()).collect();
        let length: usize = excerpt.instructions.iter().map(Instruction::len).sum();
        let missing = (BYTES_A_BRANCH * taken.len()).saturating_sub(length);
        if excerpt.shape == CodeShape::Function || missing == 0 || excerpt.instructions.iter().any(is_rigid) {
            return (Vec::new(), 0);
        }
        let each = missing.div_ceil(taken.len());
        (taken, each)
    }

    fn copy(&self, emitter: &mut Emitter, reset: &Snapshot, trace: &Trace) -> anyhow::Result<()> {
        let (Piece { linked, excerpt, .. }, (branches, bytes)) = (&*self.analyzed.piece, self.spacing(trace));
        reset.restore(emitter, &excerpt.instructions)?;
        if excerpt.shape == CodeShape::Function {
            return self.add_call(emitter);
        }
        let emission = Emission { spacing: (&branches, bytes), ..Emission::ONCE };
        emitter.in_own_scope(|emitter| emitter.copy(linked, excerpt, emission))
    }

    fn body(&mut self, plan: &mut Plan, held: &StateSet, first: &Trace) -> Result<Body, TrialFailure> {
        let (reset, mut emitter) = (self.snapshot(plan, held)?, Emitter::default());
        self.copy(&mut emitter, &reset, first)?;
        Ok(Body { emitted: self.finish(emitter)?, reset })
    }

    /// What moves and is not reset: the registers that move by a constant, and the rest.
    fn drift(&self, plan: &Plan, reset: &StateSet, trace: &Trace, passes: &[Vec<Step>]) -> (Vec<Stride>, StateSet) {
        let flow = &self.analyzed.flow;
        let is_unrolled = self.analyzed.piece.excerpt.shape == CodeShape::Loop;
        let mut changes = flow.changes_affecting(flow.addresses().chain(flow.compared().filter(|_| is_unrolled)));
        changes.retain(|change| flow.chased(change).is_empty());
        let (mut strides, mut others) = (Vec::new(), self.held(plan, &changes, trace));
        others.cells.retain(|cell| !reset.cells.contains(cell));
        others.registers.retain(|&register| {
            if !register.is_gpr() || reset.registers.contains(&register) {
                return false;
            }
            let values: Vec<u64> = passes.iter().map(|pass| pass[0].general[register.number()]).collect();
            let moves: Vec<i64> = values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) as i64).collect();
            let change = changes.iter().find(|change| change.holder == Holder::Register(register));
            let is_regular = change.is_some_and(|change| {
                (change.after.clone() - &change.before).unknowns().all(|unknown| flow.is_invariant(unknown))
            });
            let stride = moves.first().filter(|&first| is_regular && moves.iter().all(|other| other == first));
            let stride = stride
                .and_then(|&bytes| i16::try_from(bytes).ok())
                .map(|bytes| Stride { pointer: register, bytes: bytes.into() });
            strides.extend(stride.filter(|stride| stride.bytes != 0));
            // One that does not depend on itself is where it will stay after one pass.
            let has_settled = moves.iter().skip(1).all(|&moved| moved == 0)
                && change.is_some_and(|change| {
                    !flow.sources([&change.after]).iter().any(|&source| change.before.factor(source) != 0)
                });
            stride.is_none() && !has_settled
        });
        (strides, others)
    }

    /// For an unrolled loop: fails unless each pass is a whole iteration.
    fn check_iterations(&self, trace: &Trace, must_go_on: bool) -> Result<(), TrialFailure> {
        let (flow, excerpt) = (&self.analyzed.flow, &self.analyzed.piece.excerpt);
        for stats in trace
            .branches
            .iter()
            .filter(|stats| flow.tests.iter().any(|test| test.at == stats.branch.ip() && test.role == BranchRole::Exit))
        {
            let (branch, target) = (&stats.branch, stats.branch.near_branch_target());
            let left = if excerpt.holds(target) { stats.seen - stats.taken } else { stats.taken };
            if left > 0 && (must_go_on || ![target, branch.next_ip()].contains(&excerpt.entry)) {
                let why = "no starting values were found that keep the loop going; give some with OPCYCLES-SET or --set. It is left";
                return Err(TrialFailure::Unfit { why: why.into(), at: Some(branch.ip()) });
            }
        }
        Ok(())
    }

    /// Walks through the whole working set in one body.
    fn build_working_set(
        &mut self,
        seed: Seed,
        reset: &StateSet,
        drift: &StateSet,
        trace: Trace,
        passes: u64,
    ) -> Result<Harness, TrialFailure> {
        let mut plan = self.plan(seed, passes);
        let (body, rewind) = (self.body(&mut plan, reset, &trace)?, self.snapshot(&mut plan, drift)?);
        let copies = (Program::TRIP_BYTES.div_ceil(body.emitted.code.bytes.len()) as u64).min(passes);
        let mut emitter = Emitter::default();
        rewind.restore(&mut emitter, &[])?;
        scaffold::repeat(&mut emitter, (passes / copies) as u32, |emitter| {
            (0..copies).try_for_each(|_| self.copy(emitter, &body.reset, &trace))
        })?;
        let emitted = self.finish(emitter)?;
        self.run(&mut plan, &emitted, RunRequest::unwatched(1, 2), MapOnFault::Image, &|_| {})?;
        let (mut program, passes) = (self.program(&plan, &emitted), passes / copies * copies);
        program.limit_copies(1);
        Ok(Harness { passes, footprint: Some(trace.footprint(passes)), ..self.harness(&plan, seed, program, trace) })
    }

    fn build_short(
        &mut self,
        seed: Seed,
        mut plan: Plan,
        held: &StateSet,
        body: &Body,
        is_last_resort: bool,
    ) -> Result<Harness, TrialFailure> {
        let (trace, passes) = self.watch(&mut plan, &body.emitted, WATCHED_PASSES)?;
        let (strides, others) = self.drift(&plan, held, &trace, &passes);
        if let Some(passes) =
            self.analyzed.working_set.and_then(|bytes| trace.passes_for(bytes)).filter(|&passes| passes > 0)
        {
            let registers =
                others.registers.iter().copied().chain(strides.iter().map(|stride| stride.pointer)).collect();
            return self.build_working_set(seed, held, &StateSet { registers, ..others }, trace, passes);
        }
        let (rewound, mut emitter) = (self.snapshot(&mut plan, &others)?, Emitter::default());
        match reads_old_flags(&self.analyzed.piece.excerpt.instructions, &plan) {
            true => rewound.restore(&mut emitter, &[])?,
            false => rewound.rewind(&mut emitter)?,
        }
        let (rewind, length) = (emitter.finish(0)?.code, body.emitted.code.bytes.len());
        let least = if trace.moves() && trace.stores() { MOVING_COPIES.min(LONGEST_TRIP_BYTES / length) } else { 1 };
        let wanted = Program::TRIP_BYTES.div_ceil(length).max(least);
        let buffers: Vec<_> = self.analyzed.planner.given.buffers().collect();
        let mut copies = trace.most_passes(wanted as u64, &buffers).max(1) as usize;
        loop {
            if copies < wanted.min(WATCHED_PASSES) && !is_last_resort {
                return Err(TrialFailure::unfit("too few passes fit in the first-level cache"));
            }
            let adapt = |program: &mut Program| {
                (program.strides, program.rewind) = (strides.clone(), rewind.clone());
                program.limit_copies(copies);
            };
            let request = RunRequest::unwatched(copies, CHECKED_TRIPS);
            match self.run(&mut plan, &body.emitted, request, MapOnFault::Image, &adapt) {
                Err(failure) if failure.depends_on_start() && copies > 1 => copies /= 2,
                Err(failure) => return Err(failure),
                Ok(_) => {
                    let mut program = self.program(&plan, &body.emitted);
                    adapt(&mut program);
                    let footprint = trace.is_whole.then(|| trace.footprint(copies as u64));
                    return Ok(Harness { footprint, ..self.harness(&plan, seed, program, trace) });
                }
            }
        }
    }

    /// A pass that is too long to watch hides whatever is reset before it.
    fn build_long(&self, seed: Seed, plan: &Plan, body: &Body, trace: Trace) -> Harness {
        let program = self.program(plan, &body.emitted);
        let is_straight = |instruction: &Instruction| instruction.flow_control() == FlowControl::Next;
        let instructions = &self.analyzed.piece.excerpt.instructions;
        // A search that outlasts the watch may stop anywhere.
        let is_all_seen = trace.path.len() == instructions.len()
            && !trace.path.last().is_some_and(is_search)
            && instructions.iter().all(is_straight);
        Harness { footprint: is_all_seen.then(|| trace.footprint(1)), ..self.harness(plan, seed, program, trace) }
    }

    /// `must_go_on` is for a loop: whether its closing branch must be taken.
    pub fn build_passes(&mut self, seed: Seed, must_go_on: bool) -> Result<Harness, TrialFailure> {
        if self.analyzed.piece.excerpt.shape == CodeShape::Function {
            self.arguments = self.ordinary_call(seed)?.arguments;
        }
        let (once, mut plan) = (self.once(), self.plan(seed, MOST_ITERATIONS));
        let (first, _) = self.watch(&mut plan, &once, 1)?;
        self.check_iterations(&first, must_go_on)?;
        let resets: &[Reset] = if first.is_whole {
            &[Reset::Needed, Reset::AddressesAndBranches, Reset::Everything]
        } else {
            &[Reset::AddressesAndBranches]
        };
        let (needed, mut outcome) = (self.reset_state(&plan, Reset::Needed, &first), Err(TrialFailure::unfit("")));
        for &reset in resets {
            let (mut plan, held) = (plan.clone(), self.reset_state(&plan, reset, &first));
            let body = self.body(&mut plan, &held, &first)?;
            let harness = match first.is_whole {
                true => self.build_short(seed, plan, &held, &body, reset == Reset::Everything),
                false => Ok(self.build_long(seed, &plan, &body, first.clone())),
            };
            outcome = harness.and_then(|harness| {
                self.check_iterations(&harness.trace, must_go_on)?;
                let (is_reset_for_drift, resets_memory) = (held != needed && first.is_whole, !held.cells.is_empty());
                let is_spaced = self.spacing(&first).1 > 0;
                Ok(Harness { is_reset_for_drift, resets_memory, reset: held.registers, is_spaced, ..harness })
            });
            if !outcome.as_ref().is_err_and(TrialFailure::depends_on_start) {
                break;
            }
        }
        outcome
    }
}
