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

use iced_x86::{Code as Op, Instruction, InstructionInfoFactory};
use tiny_sort::stable::sort;

use super::builder::{Harness, HarnessBuilder, MapOnFault, RunRequest, TrialFailure};
use super::scaffold::{self, COUNTER, Snapshot, StateSet, set_counter};
use super::trace::{L1_BYTES, Trace};
use crate::harness::emit::{Emission, Emitted, Emitter, Label};
use crate::harness::plan::{MOST_ITERATIONS, Plan, Seed};
use crate::input::number;
use crate::sys::step::Step;
use crate::x86::{Class, SizedLoop, SizedLoops, burst_lengths, layout, writes};

/// The first trial run is short, since nothing is yet known of how much memory an iteration takes.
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

impl HarnessBuilder<'_> {
    fn trip(&mut self, state: &Snapshot, is_counted: bool) -> Result<Emitted, TrialFailure> {
        let (analyzed, mut emitter) = (self.analyzed, Emitter::default());
        state.restore(&mut emitter, &analyzed.piece.excerpt.instructions)?;
        emitter.emit(&[Instruction::with(Op::Lfence)])?;
        emitter.branch(Op::Jmp_rel8_64, Label::Top)?;
        // The loop keeps its place in its cache line, on which the speed of the front end depends.
        emitter.align(layout::CACHE_LINE, 0);
        emitter.align(layout::CACHE_LINE, analyzed.piece.excerpt.range().start);
        let at_top = is_counted.then_some(scaffold::count_iteration as fn(&mut Emitter) -> _);
        emitter.copy(&analyzed.piece.linked, &analyzed.piece.excerpt, Emission { at_top, ..Emission::LOOPING })?;
        // The harness's own branch is kept away from the loop's.
        emitter.align(layout::CACHE_LINE, 0);
        Ok(self.finish(emitter)?)
    }

    /// The iterations of so many trips, if they are fewer than `budget`, and the trace of the next trip.
    fn count(
        &mut self,
        plan: &mut Plan,
        state: &Snapshot,
        trips: u64,
        budget: u64,
        watched: usize,
    ) -> Result<(u64, Trace), TrialFailure> {
        let (trip, excerpt) = (self.trip(state, true)?, &self.analyzed.piece.excerpt);
        let steps = (watched * (excerpt.instructions.len() + COUNTER_STEPS)).min(MOST_STEPS);
        let request = RunRequest { copies: 1, trips, memory: &[COUNTER], steps, registers: &[] };
        let seen = self.run(plan, &trip, request, MapOnFault::Any, &set_counter(budget))?;
        let left = seen.memory.first().map_or(0, |bytes| number(bytes));
        let own: Vec<Step> = self.own_steps(&seen, &trip, 1).into_iter().map(|(_, step)| step).collect();
        let is_same_iteration = |last: &Step, next: &Step| next.at != excerpt.entry || last.at == excerpt.entry;
        let mut iterations: Vec<Vec<Step>> = own.chunk_by(is_same_iteration).map(Vec::from).collect();
        // The last one is cut short, or leaves the loop.
        let is_whole = iterations.len() > 1;
        iterations.truncate(iterations.len() - usize::from(is_whole));
        let trace = self.trace(plan, &iterations, is_whole)?;
        if left == 0 { Err(TrialFailure::unfit("the loop does not end")) } else { Ok((budget - left, trace)) }
    }

    /// The iterations of the first trip.
    fn first_count(&mut self, plan: &mut Plan, planned: u64, watched: usize) -> Result<(u64, Trace), TrialFailure> {
        let expected = plan.own_count.filter(|&count| count <= LARGEST_COUNT).unwrap_or(planned);
        let (count, trace) = self.count(plan, &Snapshot::default(), 1, 4 * expected.max(MOST_ITERATIONS), watched)?;
        if count < FEWEST_ITERATIONS { Err(TrialFailure::unfit("the loop ends at once")) } else { Ok((count, trace)) }
    }

    /// Fails unless every trip from `state` makes `count` iterations.
    fn check(&mut self, plan: &mut Plan, state: &Snapshot, count: u64, watched: usize) -> Result<Trace, TrialFailure> {
        let trips = (CHECKED_ITERATIONS / count).clamp(2, CHECKED_TRIPS);
        match self.count(plan, state, trips, trips * count + 1, watched)? {
            (total, trace) if total == trips * count => Ok(trace),
            _ => Err(TrialFailure::unfit("the loop's count changes from trip to trip")),
        }
    }

    /// The general registers that the loop writes, and whatever else bears on an address or a branch.
    fn loop_state(&self, plan: &Plan, trace: &Trace) -> StateSet {
        let (flow, mut factory) = (&self.analyzed.flow, InstructionInfoFactory::new());
        let mut held = self.held(plan, &flow.steering_changes(), trace);
        for instruction in self.analyzed.piece.excerpt.instructions.iter().chain(&trace.path) {
            let written = factory.info(instruction).used_registers().iter().filter(|used| writes(used.access()));
            let general = written.map(|used| used.register()).filter(|register| register.is_gpr());
            held.registers.extend(general.map(|register| Class::R64.view(register)));
        }
        sort(&mut held.registers);
        held.registers.dedup();
        held
    }

    /// The state after so many iterations.
    fn state_after(&mut self, plan: &mut Plan, held: &StateSet, iterations: u64) -> Result<Snapshot, TrialFailure> {
        if iterations == 0 {
            return self.snapshot(plan, held);
        }
        let trip = self.trip(&Snapshot::default(), true)?;
        self.snapshot_after(plan, &trip, held, &set_counter(iterations))
    }

    /// A plan, the iterations that it makes, how many of them to time, and the trace of a few.
    fn size_loop(&mut self, seed: Seed) -> Result<(Plan, u64, u64, Trace), TrialFailure> {
        let analyzed = self.analyzed;
        let mut plan = analyzed.plan(seed, TRIAL_ITERATIONS);
        let (count, trace) = self.first_count(&mut plan, TRIAL_ITERATIONS, TRIAL_ITERATIONS as usize)?;
        if plan.own_count.is_some() && trace.moves() {
            return Ok((plan, count, count, trace));
        }
        let buffers: Vec<_> = analyzed.planner.given.buffers().collect();
        let asked =
            analyzed.working_set.and_then(|bytes| trace.passes_for(bytes)).filter(|&asked| asked <= LARGEST_COUNT);
        let wanted = asked.unwrap_or_else(|| trace.most_passes(MOST_ITERATIONS, &buffers));
        if wanted < FEWEST_ITERATIONS {
            return Err(TrialFailure::unfit("too few iterations fit in the first-level cache"));
        }
        // A loop may make one iteration more than is planned, by how it compares.
        for planned in [wanted, wanted - 1] {
            let mut sized = analyzed.plan(seed, planned);
            match self.first_count(&mut sized, planned, 0) {
                Ok((count, _)) if count == wanted + 1 => {}
                Ok((count, _)) => return Ok((sized, count, count.min(wanted), trace)),
                Err(failure) if failure.depends_on_start() => break,
                Err(failure) => return Err(failure),
            }
        }
        Ok((plan, count, count.min(wanted), trace))
    }

    /// The last so many of the loop's `count` iterations, and the trace of the first `watched` of those.
    fn sized_loop(
        &mut self,
        plan: &mut Plan,
        held: &StateSet,
        count: u64,
        iterations: u64,
        watched: usize,
    ) -> Result<(Emitted, Trace), TrialFailure> {
        let state = self.state_after(plan, held, count - iterations)?;
        let trace = self.check(plan, &state, iterations, watched)?;
        Ok((self.trip(&state, false)?, trace))
    }

    pub fn build_loop(&mut self, seed: Seed) -> Result<Harness, TrialFailure> {
        let (mut plan, count, long, trial) = self.size_loop(seed)?;
        let held = self.loop_state(&plan, &trial);
        let (longer, trace) = self.sized_loop(&mut plan, &held, count, long, WATCHED_ITERATIONS)?;
        let footprint = trace.footprint(long);
        let is_in_l1 = footprint <= 2 * L1_BYTES;
        let short = if is_in_l1 { long / 2 } else { long.div_ceil(SMALL_PART) };
        let (instructions, branches) = (trace.path.len(), trace.branches.len().max(1) as u64);
        let is_steady = trace.is_whole && trace.instructions == trace.passes * instructions;
        let bursts = burst_lengths(instructions, short.min(PREDICTED_BRANCHES / branches) as usize)
            .filter(|_| is_in_l1 && is_steady);
        let shortest = Some(short / 2).filter(|&half| {
            short < UNPREDICTED_ITERATIONS && half as usize * instructions >= QUEUED_INSTRUCTIONS && half > 0
        });
        let lengths =
            [short].into_iter().chain(shortest).chain(bursts.into_iter().flatten().map(|length| length as u64));
        let trips = lengths
            .map(|length| Ok((self.sized_loop(&mut plan, &held, count, length, 0)?.0, length as usize)))
            .collect::<Result<Vec<_>, TrialFailure>>()?;
        // All are made from the last plan, since they share one process and its memory.
        let program = |trip: &Emitted| {
            let mut program = self.program(&plan, trip);
            program.limit_copies(1);
            program
        };
        let mut all =
            trips.iter().map(|(trip, iterations)| SizedLoop { program: program(trip), iterations: *iterations });
        let (shorter, shortest) = (all.next(), shortest.and_then(|_| all.next()));
        let sized_loops = shorter.map(|shorter| SizedLoops {
            shorter,
            shortest,
            bursts: Vec::from_iter(all).try_into().ok(),
            instructions,
        });
        let footprint = trace.is_whole.then_some(footprint);
        Ok(Harness { sized_loops, passes: long, footprint, ..self.harness(&plan, seed, program(&longer), trace) })
    }

    /// A loop with no way out is run as it is, until it faults or its time is up.
    pub fn build_endless(&mut self) -> Result<Harness, TrialFailure> {
        let (mut plan, trip) = (self.analyzed.plan(Seed::ONES, 1), self.trip(&Snapshot::default(), false)?);
        self.run(&mut plan, &trip, RunRequest::unwatched(1, 1), MapOnFault::Image, &|_| {})?;
        Err(TrialFailure::unfit("the loop has no conditional branch out of it, so its iterations cannot be counted"))
    }
}
