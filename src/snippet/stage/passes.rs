//! Code whose copies follow each other: a block, calls of a function, or a loop that is unrolled.
//!
//! ```text
//! trip:  (reset; copy) × copies;  rewind
//! ```
//!
//! What must be the same in every pass is reset before each. A pointer that moves is rewound only
//! after the last copy, and by way of its own value, so that the chain through it is timed too.

use iced_x86::{FlowControl, Instruction, Register};

use super::course::Course;
use super::director::{Cue, Director, Mending, Mishap, Staged};
use super::harness::{self, Held, Snapshot};
use crate::snippet::excerpt::CodeShape;
use crate::snippet::flow::{Fork, Holder, StateChange};
use crate::snippet::loops::jump_target;
use crate::snippet::plan::{MOST_ITERATIONS, Plan, Seed};
use crate::snippet::weave::{Weaver, Weaving, Woven};
use crate::sys::step::Step;
use crate::x86::{Fill, Locations, Program, Stride, trace};

/// A pass of more steps than this is not watched to its end.
const LONGEST_WATCHED: usize = 2000;
/// Enough to see how things move, since the first pass may differ. Fewer copies than this would not hide a rewind.
const WATCHED_PASSES: usize = 4;
/// The copies of one trip take about this many bytes, as they do for any loop.
const TRIP_BYTES: usize = 600;
/// A body that moves through memory gets more copies if they fit these, so that a pass does not wait for the last one's stores.
const LONGEST_TRIP_BYTES: usize = 2400;
const MOVING_COPIES: usize = 8;
/// Compiled code has a taken branch in about so many bytes. Predictors falter on denser ones.
const BYTES_A_BRANCH: usize = 32;
const CHECKED_TRIPS: u64 = 16;

const ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];
const VECTOR_ARGUMENTS: usize = 8;

/// How much is set again before each pass. Each is tried if the one before does not run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reset {
    /// Counts and arguments.
    Needed,
    /// Whatever bears on an address or a branch.
    Steering,
    Everything,
}

/// One copy, and the constants that it needs.
struct Body {
    woven: Woven,
    reset: Snapshot,
    constants: Vec<Fill>,
    is_spaced: bool,
}

fn is_argument(change: &StateChange) -> bool {
    matches!(change.holder, Holder::Register(register)
        if ARGUMENTS.contains(&register) || register.is_vector_register() && register.number() < VECTOR_ARGUMENTS)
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

impl<'a> Director<'a> {
    fn changes(&self, reset: Reset) -> Vec<&'a StateChange> {
        let (flow, shape) = (&self.material.flow, self.material.excerpt.shape);
        let has_inner_loop = flow.tests.iter().any(|test| test.fork == Fork::Back);
        let mut changes = match reset {
            Reset::Needed if !has_inner_loop => flow.steering(&flow.repeats),
            Reset::Needed | Reset::Steering => {
                flow.steering(flow.addresses().chain(flow.compared()).chain(&flow.repeats))
            }
            Reset::Everything => flow.changes.iter().collect(),
        };
        // A chase leads nowhere new, and is the very chain that the user wants timed.
        changes.retain(|change| reset == Reset::Everything || has_inner_loop || flow.chased(change).is_empty());
        changes.extend(flow.changes.iter().filter(|change| shape == CodeShape::Function && is_argument(change)));
        changes
    }

    fn watch(
        &mut self,
        plan: &mut Plan,
        body: &Woven,
        constants: &[Fill],
        copies: usize,
    ) -> Result<(Course, Vec<Vec<Step>>), Mishap> {
        let cue = Cue { copies, steps: copies * LONGEST_WATCHED, ..Cue::default() };
        let seen =
            self.run(plan, body, cue, Mending::Any, &|program| program.start.memory.extend_from_slice(constants))?;
        let steps = self.own_steps(&seen, body, copies);
        let passes: Vec<Vec<Step>> =
            steps.chunk_by(|a, b| a.0 == b.0).map(|pass| pass.iter().map(|(_, step)| *step).collect()).collect();
        Ok((self.course(plan, &passes, !passes.is_empty() && seen.steps.len() < cue.steps)?, passes))
    }

    /// The branches that are always taken forwards, and the dead bytes that each needs after it.
    fn spacing(&self, course: &Course) -> (Vec<u64>, usize) {
        let excerpt = &self.material.excerpt;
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
        let taken = course
            .ways
            .iter()
            .filter(|way| way.taken == way.seen && excerpt.holds(way.branch.ip()) && leads_on(&way.branch));
        let taken: Vec<u64> = taken.map(|way| way.branch.ip()).collect();
        let length: usize = excerpt.instructions.iter().map(Instruction::len).sum();
        match (BYTES_A_BRANCH * taken.len()).saturating_sub(length) {
            missing
                if excerpt.shape == CodeShape::Function
                    || missing == 0
                    || excerpt.instructions.iter().any(is_rigid) =>
            {
                (Vec::new(), 0)
            }
            missing => {
                let each = missing.div_ceil(taken.len());
                (taken, each)
            }
        }
    }

    fn copy(&self, weaver: &mut Weaver, reset: &Snapshot, course: &Course) -> anyhow::Result<Vec<Fill>> {
        let (material, (branches, bytes)) = (self.material, self.spacing(course));
        let constants = reset.restore(weaver, &material.excerpt.instructions)?;
        weaver.in_own_scope(|weaver| {
            weaver.copy(&material.linked, &material.excerpt, Weaving { spacing: (&branches, bytes), ..Weaving::ONCE })
        })?;
        if material.excerpt.shape == CodeShape::Function {
            weaver.align(BYTES_A_BRANCH as u64 / 2, 0);
        }
        Ok(constants)
    }

    fn body(&mut self, plan: &mut Plan, held: &Held, first: &Course) -> Result<Body, Mishap> {
        let (reset, mut weaver) = (self.snapshot(plan, held)?, Weaver::default());
        let constants = self.copy(&mut weaver, &reset, first)?;
        let woven = self.finish(weaver)?;
        Ok(Body { woven, reset, constants, is_spaced: self.spacing(first).1 > 0 })
    }

    /// What moves and is not reset: the registers that move by a constant, and the rest.
    fn drift(&self, plan: &Plan, reset: &Held, course: &Course, passes: &[Vec<Step>]) -> (Vec<Stride>, Held) {
        let flow = &self.material.flow;
        let is_unrolled = self.material.excerpt.shape == CodeShape::Loop;
        let mut changes = flow.steering(flow.addresses().chain(flow.compared().filter(|_| is_unrolled)));
        changes.retain(|change| flow.chased(change).is_empty());
        let (mut strides, mut others) = (Vec::new(), self.held(plan, &changes, course));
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
    fn check_iterations(&self, course: &Course, must_go_on: bool) -> Result<(), Mishap> {
        let (flow, excerpt) = (&self.material.flow, &self.material.excerpt);
        for way in course
            .ways
            .iter()
            .filter(|way| flow.tests.iter().any(|test| test.at == way.branch.ip() && test.fork == Fork::Exit))
        {
            let (branch, target) = (&way.branch, way.branch.near_branch_target());
            let left = if excerpt.holds(target) { way.seen - way.taken } else { way.taken };
            if left > 0 && (must_go_on || ![target, branch.next_ip()].contains(&excerpt.entry)) {
                let why = "no starting values were found that keep the loop going; give some with OPCYCLES-SET or --set. It is left";
                return Err(Mishap::Unfit { why: why.into(), at: Some(branch.ip()) });
            }
        }
        Ok(())
    }

    /// Walks through the whole working set in one body.
    fn stage_sweep(
        &mut self,
        seed: Seed,
        reset: &Held,
        drift: &Held,
        course: Course,
        passes: u64,
    ) -> Result<Staged, Mishap> {
        let mut plan = self.material.plan(seed, passes);
        let (body, rewind) = (self.body(&mut plan, reset, &course)?, self.snapshot(&mut plan, drift)?);
        let copies = (TRIP_BYTES.div_ceil(body.woven.code.bytes.len()) as u64).min(passes);
        let mut weaver = Weaver::default();
        rewind.restore(&mut weaver, &[])?;
        harness::repeat(&mut weaver, (passes / copies) as u32, |weaver| {
            (0..copies).try_for_each(|_| self.copy(weaver, &body.reset, &course).map(drop))
        })?;
        let woven = self.finish(weaver)?;
        let adapt = |program: &mut Program| {
            program.start.memory.extend_from_slice(&body.constants);
            program.limit_copies(1);
        };
        self.run(&mut plan, &woven, Cue { copies: 1, trips: 2, ..Cue::default() }, Mending::Image, &adapt)?;
        let (mut program, passes) = (self.program(&plan, &woven), passes / copies * copies);
        adapt(&mut program);
        Ok(Staged { passes, footprint: Some(course.footprint(passes)), ..self.staged(&plan, seed, program, course) })
    }

    fn stage_short(
        &mut self,
        seed: Seed,
        mut plan: Plan,
        held: &Held,
        body: &Body,
        is_last_resort: bool,
    ) -> Result<Staged, Mishap> {
        let (course, passes) = self.watch(&mut plan, &body.woven, &body.constants, WATCHED_PASSES)?;
        let (strides, others) = self.drift(&plan, held, &course, &passes);
        if let Some(passes) =
            self.material.working_set.and_then(|bytes| course.passes_for(bytes)).filter(|&passes| passes > 0)
        {
            let registers =
                others.registers.iter().copied().chain(strides.iter().map(|stride| stride.pointer)).collect();
            return self.stage_sweep(seed, held, &Held { registers, ..others }, course, passes);
        }
        let (rewound, mut weaver) = (self.snapshot(&mut plan, &others)?, Weaver::default());
        match reads_old_flags(&self.material.excerpt.instructions, &plan) {
            true => _ = rewound.restore(&mut weaver, &[])?,
            false => rewound.rewind(&mut weaver)?,
        }
        let (rewind, length) = (weaver.finish(0)?.code, body.woven.code.bytes.len());
        let least = if course.moves() && course.stores() { MOVING_COPIES.min(LONGEST_TRIP_BYTES / length) } else { 1 };
        let wanted = TRIP_BYTES.div_ceil(length).max(least);
        let buffers: Vec<_> = self.material.premises.given.buffers().collect();
        let mut copies = course.most_passes(wanted as u64, &buffers).max(1) as usize;
        loop {
            if copies < wanted.min(WATCHED_PASSES) && !is_last_resort {
                return Err(Mishap::unfit("too few passes fit in the first-level cache"));
            }
            let adapt = |program: &mut Program| {
                program.start.memory.extend_from_slice(&body.constants);
                (program.strides, program.rewind) = (strides.clone(), rewind.clone());
                program.limit_copies(copies);
            };
            match self.run(
                &mut plan,
                &body.woven,
                Cue { copies, trips: CHECKED_TRIPS, ..Cue::default() },
                Mending::Image,
                &adapt,
            ) {
                Err(mishap) if mishap.may_pass() && copies > 1 => copies /= 2,
                Err(mishap) => return Err(mishap),
                Ok(_) => {
                    let mut program = self.program(&plan, &body.woven);
                    adapt(&mut program);
                    let footprint = course.is_whole.then(|| course.footprint(copies as u64));
                    return Ok(Staged { footprint, ..self.staged(&plan, seed, program, course) });
                }
            }
        }
    }

    /// A pass that is too long to watch hides whatever is reset before it.
    fn stage_long(&mut self, seed: Seed, plan: &Plan, body: &Body, course: Course) -> Result<Staged, Mishap> {
        let mut program = self.program(plan, &body.woven);
        program.start.memory.extend_from_slice(&body.constants);
        let is_straight = |instruction: &Instruction| instruction.flow_control() == FlowControl::Next;
        let instructions = &self.material.excerpt.instructions;
        let is_all_seen = course.path.len() == instructions.len() && instructions.iter().all(is_straight);
        Ok(Staged { footprint: is_all_seen.then(|| course.footprint(1)), ..self.staged(plan, seed, program, course) })
    }

    /// `must_go_on` is for a loop: whether its closing branch must be taken.
    pub fn stage_passes(&mut self, seed: Seed, must_go_on: bool) -> Result<Staged, Mishap> {
        let (once, mut plan) = (self.once(), self.material.plan(seed, MOST_ITERATIONS));
        let (first, _) = self.watch(&mut plan, &once, &[], 1)?;
        self.check_iterations(&first, must_go_on)?;
        let resets: &[Reset] =
            if first.is_whole { &[Reset::Needed, Reset::Steering, Reset::Everything] } else { &[Reset::Steering] };
        let (needed, mut outcome) = (self.held(&plan, &self.changes(Reset::Needed), &first), Err(Mishap::unfit("")));
        for &reset in resets {
            let (mut plan, held) = (plan.clone(), self.held(&plan, &self.changes(reset), &first));
            let body = self.body(&mut plan, &held, &first)?;
            let staged = match first.is_whole {
                true => self.stage_short(seed, plan, &held, &body, reset == Reset::Everything),
                false => self.stage_long(seed, &plan, &body, first.clone()),
            };
            outcome = staged.and_then(|staged| {
                self.check_iterations(&staged.course, must_go_on)?;
                let (is_reset_for_drift, resets_memory) = (held != needed && first.is_whole, !held.cells.is_empty());
                Ok(Staged {
                    is_reset_for_drift,
                    resets_memory,
                    reset: held.registers,
                    is_spaced: body.is_spaced,
                    ..staged
                })
            });
            if !outcome.as_ref().is_err_and(Mishap::may_pass) {
                break;
            }
        }
        outcome
    }
}
