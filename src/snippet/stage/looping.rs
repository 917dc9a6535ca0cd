//! A loop as it is, closing branch and all.
//!
//! ```text
//! trip:  restore the state;  lfence;  the loop, until it ends by itself
//! ```
//!
//! Two programs differ only in the state that they restore: the shorter one starts where the longer
//! one is after some of its iterations. So both end in the same way, and their difference holds
//! iterations and nothing else: no set-up, and no exit. The counts are never taken from the plan,
//! but from a copy of the loop that has a counter in it.

use iced_x86::{Code as Op, Instruction, InstructionInfoFactory, Register};

use super::course::{Course, L1_BYTES};
use super::director::{Cue, Director, Mending, Mishap, Staged};
use super::harness::{self, COUNTER, Held, Snapshot};
use crate::snippet::annotation::number;
use crate::snippet::plan::{MOST_ITERATIONS, Plan, Seed};
use crate::snippet::weave::{Label, Weaver, Weaving, Woven};
use crate::sys::step::Step;
use crate::x86::{Class, Fill, Program, Stint, Stints, burst_lengths, layout, writes};

/// The first rehearsal is short, since nothing is yet known of how much memory an iteration takes.
const TRIAL_ITERATIONS: u64 = 12;
const FEWEST_ITERATIONS: u64 = 6;
/// A count above this is taken for no count at all.
const LARGEST_COUNT: u64 = 1 << 28;
/// A burst has no more branches than this, so that its exit is as well predicted as that of a shorter one.
const PREDICTED_BRANCHES: u64 = 60;
/// The exit after so many iterations is either not predicted, or too small a part of them to matter.
const UNPREDICTED_ITERATIONS: u64 = 400;
/// The front end fetches about so many instructions ahead while the fence holds, so fewer would seem too fast.
const QUEUED_INSTRUCTIONS: usize = 64;
const WATCHED_ITERATIONS: usize = 32;
const MOST_STEPS: usize = 4000;
/// The steps that the counter adds to an iteration, at most.
const COUNTER_STEPS: usize = 8;
/// So many iterations are run to see that every trip is alike, in no more trips than this.
const CHECKED_ITERATIONS: u64 = 1 << 16;
const CHECKED_TRIPS: u64 = 64;
/// Where the data is beyond the first-level cache, the shorter loop makes this small a part of the iterations.
const SMALL_PART: u64 = 32;

/// A trip, and the constants that it needs.
struct Trip {
    woven: Woven,
    constants: Vec<Fill>,
}

impl Trip {
    fn adapt(&self, program: &mut Program) {
        program.start.memory.extend_from_slice(&self.constants);
        program.limit_copies(1);
    }

    fn adapt_to_count(&self, program: &mut Program, budget: u64) {
        self.adapt(program);
        program.start.memory.push(harness::set_counter(budget));
    }
}

impl Director<'_> {
    fn trip(&mut self, state: &Snapshot, is_counted: bool) -> Result<Trip, Mishap> {
        let (material, mut weaver) = (self.material, Weaver::default());
        let constants = state.restore(&mut weaver, &material.excerpt.instructions)?;
        weaver.emit(&[Instruction::with(Op::Lfence)])?;
        weaver.branch(Op::Jmp_rel8_64, Label::Top)?;
        // The loop keeps its place in its cache line, on which the speed of the front end depends.
        weaver.align(layout::CACHE_LINE, 0);
        weaver.align(layout::CACHE_LINE, material.excerpt.range().start);
        let at_top = is_counted.then_some(harness::count_iteration as fn(&mut Weaver) -> _);
        weaver.copy(&material.linked, &material.excerpt, Weaving { at_top, ..Weaving::LOOPING })?;
        // The harness's own branch is kept away from the loop's.
        weaver.align(layout::CACHE_LINE, 0);
        Ok(Trip { woven: self.finish(weaver)?, constants })
    }

    /// The iterations of so many trips, if they are fewer than `budget`, and the course of the next trip.
    fn count(
        &mut self,
        plan: &mut Plan,
        state: &Snapshot,
        trips: u64,
        budget: u64,
        watched: usize,
    ) -> Result<(u64, Course), Mishap> {
        let (trip, excerpt) = (self.trip(state, true)?, &self.material.excerpt);
        let steps = (watched * (excerpt.instructions.len() + COUNTER_STEPS)).min(MOST_STEPS);
        let cue = Cue { copies: 1, trips, memory: &[COUNTER], steps, registers: &[] };
        let seen = self.run(plan, &trip.woven, cue, Mending::Any, &|program| trip.adapt_to_count(program, budget))?;
        let left = seen.memory.first().map_or(0, |bytes| number(bytes));
        let own: Vec<Step> = self.own_steps(&seen, &trip.woven, 1).into_iter().map(|(_, step)| step).collect();
        let is_same_iteration = |last: &Step, next: &Step| next.at != excerpt.entry || last.at == excerpt.entry;
        let mut iterations: Vec<Vec<Step>> = own.chunk_by(is_same_iteration).map(Vec::from).collect();
        // The last one is cut short, or leaves the loop.
        let is_whole = iterations.len() > 1;
        iterations.truncate(iterations.len() - usize::from(is_whole));
        let course = self.course(plan, &iterations, is_whole)?;
        if left == 0 { Err(Mishap::unfit("the loop does not end")) } else { Ok((budget - left, course)) }
    }

    /// The iterations of the first trip.
    fn first_count(&mut self, plan: &mut Plan, planned: u64, watched: usize) -> Result<(u64, Course), Mishap> {
        let expected = plan.own_count.filter(|&count| count <= LARGEST_COUNT).unwrap_or(planned);
        let (count, course) = self.count(plan, &Snapshot::default(), 1, 4 * expected.max(MOST_ITERATIONS), watched)?;
        if count < FEWEST_ITERATIONS { Err(Mishap::unfit("the loop ends at once")) } else { Ok((count, course)) }
    }

    /// Fails unless every trip from `state` makes `count` iterations.
    fn check(&mut self, plan: &mut Plan, state: &Snapshot, count: u64, watched: usize) -> Result<Course, Mishap> {
        let trips = (CHECKED_ITERATIONS / count).clamp(2, CHECKED_TRIPS);
        match self.count(plan, state, trips, trips * count + 1, watched)? {
            (total, course) if total == trips * count => Ok(course),
            _ => Err(Mishap::unfit("the loop's count changes from trip to trip")),
        }
    }

    /// The general registers that the loop writes, and whatever else bears on an address or a branch.
    fn loop_state(&self, plan: &Plan, course: &Course) -> Held {
        let (flow, mut factory) = (&self.material.flow, InstructionInfoFactory::new());
        let mut held =
            self.held(plan, &flow.steering(flow.addresses().chain(flow.compared()).chain(&flow.repeats)), course);
        for instruction in self.material.excerpt.instructions.iter().chain(&course.path) {
            let written = factory.info(instruction).used_registers().iter().filter(|used| writes(used.access()));
            held.registers.extend(
                written
                    .map(|used| used.register())
                    .filter(|register| register.is_gpr())
                    .map(|register: Register| Class::R64.view(register)),
            );
        }
        held.registers.sort();
        held.registers.dedup();
        held
    }

    /// The state after so many iterations.
    fn state_after(&mut self, plan: &mut Plan, held: &Held, iterations: u64) -> Result<Snapshot, Mishap> {
        if iterations == 0 {
            return self.snapshot(plan, held);
        }
        let trip = self.trip(&Snapshot::default(), true)?;
        self.snapshot_after(plan, &trip.woven, held, &|program| trip.adapt_to_count(program, iterations))
    }

    /// A plan, the iterations that it makes, how many of them to time, and the course of a few.
    fn size_loop(&mut self, seed: Seed) -> Result<(Plan, u64, u64, Course), Mishap> {
        let material = self.material;
        let mut plan = material.plan(seed, TRIAL_ITERATIONS);
        let (count, course) = self.first_count(&mut plan, TRIAL_ITERATIONS, TRIAL_ITERATIONS as usize)?;
        if plan.own_count.is_some() && course.moves() {
            return Ok((plan, count, count, course));
        }
        let buffers: Vec<_> = material.premises.given.buffers().collect();
        let asked =
            material.working_set.and_then(|bytes| course.passes_for(bytes)).filter(|&asked| asked <= LARGEST_COUNT);
        let wanted = asked.unwrap_or_else(|| course.most_passes(MOST_ITERATIONS, &buffers));
        if wanted < FEWEST_ITERATIONS {
            return Err(Mishap::unfit("too few iterations fit in the first-level cache"));
        }
        // A loop may make one iteration more than is planned, by how it compares.
        for planned in [wanted, wanted - 1] {
            let mut sized = material.plan(seed, planned);
            match self.first_count(&mut sized, planned, 0) {
                Ok((count, _)) if count == wanted + 1 => {}
                Ok((count, _)) => return Ok((sized, count, count.min(wanted), course)),
                Err(mishap) if mishap.may_pass() => break,
                Err(mishap) => return Err(mishap),
            }
        }
        Ok((plan, count, count.min(wanted), course))
    }

    /// The last so many of the loop's `count` iterations, and the course of the first `watched` of those.
    fn stint(
        &mut self,
        plan: &mut Plan,
        held: &Held,
        count: u64,
        iterations: u64,
        watched: usize,
    ) -> Result<(Trip, Course), Mishap> {
        let state = self.state_after(plan, held, count - iterations)?;
        let course = self.check(plan, &state, iterations, watched)?;
        Ok((self.trip(&state, false)?, course))
    }

    pub fn stage_loop(&mut self, seed: Seed) -> Result<Staged, Mishap> {
        let (mut plan, count, long, trial) = self.size_loop(seed)?;
        let held = self.loop_state(&plan, &trial);
        let (longer, course) = self.stint(&mut plan, &held, count, long, WATCHED_ITERATIONS)?;
        let footprint = course.footprint(long);
        let is_in_l1 = footprint <= 2 * L1_BYTES;
        let short = if is_in_l1 { long / 2 } else { long.div_ceil(SMALL_PART) };
        let (instructions, branches) = (course.path.len(), course.ways.len().max(1) as u64);
        let is_steady = course.is_whole && course.instructions == course.passes * instructions;
        let bursts = burst_lengths(instructions, short.min(PREDICTED_BRANCHES / branches) as usize)
            .filter(|_| is_in_l1 && is_steady);
        let shortest = Some(short / 2).filter(|&half| {
            short < UNPREDICTED_ITERATIONS && half as usize * instructions >= QUEUED_INSTRUCTIONS && half > 0
        });
        let lengths =
            [short].into_iter().chain(shortest).chain(bursts.into_iter().flatten().map(|length| length as u64));
        let trips = lengths
            .map(|length| Ok((self.stint(&mut plan, &held, count, length, 0)?.0, length as usize)))
            .collect::<Result<Vec<_>, Mishap>>()?;
        // All are made from the last plan, since they share one process and its memory.
        let program = |trip: &Trip| {
            let mut program = self.program(&plan, &trip.woven);
            trip.adapt(&mut program);
            program
        };
        let mut all = trips.iter().map(|(trip, iterations)| Stint { program: program(trip), iterations: *iterations });
        let (shorter, shortest) = (all.next(), shortest.and_then(|_| all.next()));
        let stints = shorter.map(|shorter| Stints {
            shorter,
            shortest,
            bursts: Vec::from_iter(all).try_into().ok(),
            instructions,
        });
        let footprint = course.is_whole.then_some(footprint);
        Ok(Staged { stints, passes: long, footprint, ..self.staged(&plan, seed, program(&longer), course) })
    }

    /// A loop with no way out is run as it is, until it faults or its time is up.
    pub fn stage_endless(&mut self) -> Result<Staged, Mishap> {
        let (mut plan, trip) = (self.material.plan(Seed::ONES, 1), self.trip(&Snapshot::default(), false)?);
        self.run(&mut plan, &trip.woven, Cue { copies: 1, trips: 1, ..Cue::default() }, Mending::Image, &|_| {})?;
        Err(Mishap::unfit("the loop has no conditional branch out of it, so its iterations cannot be counted"))
    }
}
