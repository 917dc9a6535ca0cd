//! What all trial runs do: make a program of a plan, run it, map what it misses, and watch it.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use iced_x86::{FlowControl, Instruction, Register};
use tiny_sort::stable::sort;

use super::arguments::Arguments;
use super::calls::Waiting;
use super::scaffold::{Snapshot, StateSet};
use super::trace::Trace;
use crate::harness::emit::{Emission, Emitted, Emitter};
use crate::harness::flow::{BranchRole, Flow, Holder, StateChange};
use crate::harness::plan::{Plan, Planner, Seed};
use crate::input::{CodeShape, Piece, Segment, jump_target};
use crate::record::{Reason, ReasonKind};
use crate::sys::memory::PAGE;
use crate::sys::step::Step;
use crate::x86::{Program, Sandbox, SizedLoops, layout, widest_operand};

/// How often memory is mapped for one run before the code is given up on.
const MOST_FAULTS: usize = 48;
/// A segment of the image up to this size is mapped whole.
const SMALL_SEGMENT: u64 = 256 << 10;
/// Emitted code goes by addresses that nothing else has: a multiple of this for each piece.
const EMITTED_SPACING: u64 = 1 << 48;

/// How to run a program, and what to look at afterwards.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunRequest<'a> {
    pub copies: usize,
    /// These run first, unwatched.
    pub trips: u64,
    /// Read after those trips. To read registers there must be one trip of one copy.
    pub registers: &'a [Register],
    pub memory: &'a [Range<u64>],
    /// One more trip then runs, of which this many steps are watched.
    pub steps: usize,
}

impl RunRequest<'_> {
    pub(super) fn unwatched(copies: usize, trips: u64) -> Self {
        Self { copies, trips, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct RunOutput {
    /// The address of the first copy.
    pub base: u64,
    pub registers: Vec<Vec<u8>>,
    pub memory: Vec<Vec<u8>>,
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub enum TrialFailure {
    /// `at` is in the instruction to blame, and `address` is one that could not be reached.
    Fault { reason: Reason, at: Option<u64>, address: Option<u64> },
    /// It ran, but not in a way that can be timed.
    Unfit { why: String, at: Option<u64> },
    /// Nothing further can be measured.
    Run(anyhow::Error),
}

impl From<anyhow::Error> for TrialFailure {
    /// For code that cannot be emitted.
    fn from(error: anyhow::Error) -> Self {
        Self::Fault { reason: ReasonKind::Fault.saying(format!("{error:#}")), at: None, address: None }
    }
}

impl TrialFailure {
    /// Whether another starting state might avoid it. A hang is not worth meeting twice.
    pub(super) fn depends_on_start(&self) -> bool {
        matches!(self, Self::Unfit { .. }) || matches!(self, Self::Fault { reason, .. } if !reason.kind.is_transient())
    }

    pub(super) fn unfit(why: &str) -> Self {
        Self::Unfit { why: why.into(), at: None }
    }
}

/// Runs a program in a process of its own.
pub trait Executor {
    fn run(&mut self, program: &Program, request: RunRequest) -> Result<RunOutput, TrialFailure>;
}

/// The code to be timed, and all that is known of it before it runs.
#[derive(Debug)]
pub struct AnalyzedCode {
    pub piece: Arc<Piece>,
    pub planner: Planner,
    /// Of the excerpt without its set-up.
    pub flow: Flow,
    /// The bytes that the user wants the data to span.
    pub working_set: Option<u64>,
    /// Whether it is a function whose calls are timed whole, by the calling convention.
    pub is_called_whole: bool,
}

/// The programs to time, and what their trial runs showed.
#[derive(Clone, Debug, Default)]
pub struct Harness {
    pub program: Program,
    /// The passes or iterations that one body makes.
    pub passes: u64,
    /// None unless a loop is timed as it is.
    pub sized_loops: Option<SizedLoops>,
    /// One pass or iteration and nothing else.
    pub once: Program,
    pub trace: Trace,
    pub footprint: Option<u64>,
    /// What is set again before each pass.
    pub reset: Vec<Register>,
    pub resets_memory: bool,
    /// Whether that is more than counts and arguments.
    pub is_reset_for_drift: bool,
    pub is_spaced: bool,
    /// Whether memory was mapped that is neither a pointer's nor the user's.
    pub has_extra_memory: bool,
    /// Whether registers or memory start with something else than ones.
    pub is_reseeded: bool,
    /// Of a function.
    pub arguments: Arguments,
    /// Of a function that is called whole.
    pub waiting: Option<Waiting>,
    pub(super) emitted: Vec<Emitted>,
}

impl Harness {
    /// Where the code at an address in one of the programs was written.
    pub fn locate(&self, address: u64) -> Option<u64> {
        locate(&self.emitted, address)
    }
}

fn locate(emitted: &[Emitted], address: u64) -> Option<u64> {
    if address < EMITTED_SPACING { Some(address) } else { emitted.iter().find_map(|emitted| emitted.locate(address)) }
}

impl AnalyzedCode {
    /// Whether a loop has any way out.
    pub(super) fn can_end(&self) -> bool {
        self.flow.tests.iter().any(|test| test.role == BranchRole::Exit)
    }

    pub(super) fn add_setup(&self, emitter: &mut Emitter) -> Result<()> {
        let mut setups = self.piece.setups.iter();
        setups.try_for_each(|setup| {
            emitter.in_own_scope(|emitter| emitter.copy(&self.piece.linked, setup, Emission::LOOPING))
        })
    }

    fn emit_setup(&self) -> Result<Emitted> {
        let mut emitter = Emitter::default();
        self.add_setup(&mut emitter)?;
        emitter.finish(EMITTED_SPACING)
    }

    /// One pass or iteration.
    fn emit_once(&self) -> Result<Emitted> {
        let mut emitter = Emitter::default();
        emitter.copy(&self.piece.linked, &self.piece.excerpt, Emission::ONCE)?;
        emitter.finish(2 * EMITTED_SPACING)
    }

    pub(super) fn plan(&self, seed: Seed, iterations: u64) -> Plan {
        let (mut plan, linked) = (self.planner.plan(&self.piece.linked, seed, iterations), &*self.piece.linked);
        let is_assembled = |address: u64| layout::RESERVED.contains(&address);
        let is_small =
            |segment: &&Segment| segment.size <= SMALL_SEGMENT || !segment.is_code && is_assembled(segment.address);
        let reached = self.reached_segments();
        for address in
            reached.iter().copied().filter(is_small).flat_map(|segment| segment.range().step_by(PAGE as usize))
        {
            plan.memory.map_image(linked, address);
        }
        if reached.iter().any(|segment| segment.is_code) {
            plan.memory.map_image(linked, self.piece.excerpt.entry);
        }
        plan
    }

    /// The segments of its file that the code is likely to use. A copy of the code runs without the rest,
    /// so that one region's programs do not grow with the number of regions.
    fn reached_segments(&self) -> Vec<&Segment> {
        let Piece { linked, excerpt, .. } = &*self.piece;
        let instructions = || self.piece.instructions_with_setup();
        let operands = instructions().flat_map(|instruction| {
            let immediates = (0..instruction.op_count()).filter_map(|operand| instruction.try_immediate(operand).ok());
            immediates.chain([instruction.memory_displacement64()])
        });
        let addresses = operands.chain(excerpt.tables.iter().map(|(_, address)| *address));
        let named: Vec<&Segment> = addresses.filter_map(|address| linked.segment(address)).collect();
        let is_direct = |found: &Instruction| found.flow_control() == FlowControl::Next || jump_target(found).is_some();
        let reaches_code = excerpt.shape == CodeShape::Function
            || !instructions().all(is_direct)
            || named.iter().any(|segment| segment.is_code);
        linked.segments.iter().filter(|segment| reaches_code || !segment.is_code && !named.is_empty()).collect()
    }

    fn program(&self, plan: &Plan, setup: &Emitted, body: &Emitted) -> Program {
        let widest_operand = widest_operand(&self.piece.excerpt.instructions);
        let sandbox = Some(Sandbox { widest_operand, ..plan.sandbox(&self.piece.linked) });
        let mut start = plan.start.clone();
        start.memory.extend_from_slice(&body.constants);
        Program { body: body.code.clone(), setup: setup.code.clone(), start, sandbox, ..Program::default() }
    }

    /// One pass, from the first plan.
    pub fn untried_program(&self) -> Result<Program> {
        Ok(self.program(&self.plan(Seed::ONES, 1), &self.emit_setup()?, &self.emit_once()?))
    }
}

pub(super) struct HarnessBuilder<'a> {
    pub analyzed: &'a AnalyzedCode,
    executor: &'a mut dyn Executor,
    /// Those that were last chosen for a function.
    pub arguments: Arguments,
    /// All that has been emitted, so that a fault in any of it can be placed: the set-up, one pass, and the rest.
    emitted: Vec<Emitted>,
}

/// Which faults may be answered with memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MapOnFault {
    Any,
    /// Only those in parts of the image that are not yet mapped.
    Image,
}

impl<'a> HarnessBuilder<'a> {
    pub fn new(analyzed: &'a AnalyzedCode, executor: &'a mut dyn Executor) -> Result<Self> {
        let emitted = vec![analyzed.emit_setup()?, analyzed.emit_once()?];
        Ok(Self { analyzed, executor, arguments: Arguments::default(), emitted })
    }

    pub fn plan(&self, seed: Seed, iterations: u64) -> Plan {
        let mut plan = self.analyzed.plan(seed, iterations);
        self.arguments.put_into(&mut plan);
        plan
    }

    /// One pass or iteration.
    pub fn once(&self) -> Emitted {
        self.emitted[1].clone()
    }

    pub fn finish(&mut self, emitter: Emitter) -> Result<Emitted> {
        let emitted = emitter.finish((self.emitted.len() as u64 + 1) * EMITTED_SPACING)?;
        self.emitted.push(emitted.clone());
        Ok(emitted)
    }

    pub fn program(&self, plan: &Plan, body: &Emitted) -> Program {
        self.analyzed.program(plan, &self.emitted[0], body)
    }

    /// Runs what `adapt` makes of a body, and maps memory for it until it needs no more.
    pub fn run(
        &mut self,
        plan: &mut Plan,
        body: &Emitted,
        request: RunRequest,
        on_fault: MapOnFault,
        adapt: &dyn Fn(&mut Program),
    ) -> Result<RunOutput, TrialFailure> {
        let (linked, mut faults) = (&*self.analyzed.piece.linked, 0..MOST_FAULTS);
        loop {
            let mut program = self.program(plan, body);
            program.limit_copies(request.copies);
            adapt(&mut program);
            let (reason, at, address) = match self.executor.run(&program, request) {
                Err(TrialFailure::Fault { reason, at, address }) => (reason, at, address),
                other => return other,
            };
            let at = at.and_then(|at| locate(&self.emitted, at));
            let is_mapped = at.zip(address).is_some_and(|(at, address)| {
                plan.memory.map_image(linked, address)
                    || on_fault == MapOnFault::Any && at != address && plan.map_on_fault(linked, at, address)
            });
            if !is_mapped || faults.next().is_none() {
                return Err(TrialFailure::Fault { reason, at, address });
            }
        }
    }

    /// The steps of the user's own instructions, with the addresses that they were written at, and
    /// which copy of the body each was in or was called from.
    pub fn own_steps(&self, seen: &RunOutput, body: &Emitted, copies: usize) -> Vec<(usize, Step)> {
        let (length, mut copy) = (body.code.bytes.len().max(1), 0);
        let own = |step: &Step| {
            let offset =
                step.at.checked_sub(seen.base).map(|offset| offset as usize).filter(|&offset| offset < length * copies);
            copy = offset.map_or(copy, |offset| offset / length);
            let at = offset.map_or_else(
                || self.analyzed.piece.linked.segment(step.at).map(|_| step.at),
                |offset| body.origin(offset % length),
            )?;
            Some((copy, Step { at, ..*step }))
        };
        seen.steps.iter().filter_map(own).collect()
    }

    /// Fails if the code ran an instruction that refers to nothing.
    pub fn trace(&self, plan: &Plan, passes: &[Vec<Step>], is_whole: bool) -> Result<Trace, TrialFailure> {
        let linked = &self.analyzed.piece.linked;
        let trace = Trace::of(linked, passes, plan.segments(), is_whole);
        let ran = trace
            .path
            .iter()
            .filter(|instruction| !instruction.is_jcc_short_or_near() && !instruction.is_jmp_short_or_near());
        match ran.filter_map(|instruction| Some((linked.unresolved_in(instruction)?, instruction.ip()))).next() {
            Some((why, at)) => {
                Err(TrialFailure::Fault { reason: ReasonKind::Fault.saying(why), at: Some(at), address: None })
            }
            None => Ok(trace),
        }
    }

    /// The registers and the cells of some changes. A cell is where the trace saw it.
    pub fn held(&self, plan: &Plan, changes: &[&StateChange], trace: &Trace) -> StateSet {
        let mut held = StateSet::default();
        for change in changes {
            match change.holder {
                Holder::Register(register) if register.is_gpr() => held.registers.push(register),
                Holder::Register(register) => {
                    let loaded =
                        plan.start.registers().map(|(loaded, _)| loaded).filter(|loaded| loaded.is_vector_register());
                    held.registers.extend(loaded.filter(|loaded| loaded.full_register() == register));
                }
                Holder::Cell(number) => {
                    let load = trace
                        .accesses
                        .iter()
                        .find(|access| access.at == self.analyzed.flow.references[number].at && access.is_read);
                    held.cells.extend(load.map(|load| load.addresses[0]..load.addresses[0] + load.size));
                }
            }
        }
        sort(&mut held.registers);
        held.registers.dedup();
        held.cells.dedup();
        held
    }

    /// What is held after one run of `body`.
    pub fn snapshot_after(
        &mut self,
        plan: &mut Plan,
        body: &Emitted,
        held: &StateSet,
        adapt: &dyn Fn(&mut Program),
    ) -> Result<Snapshot, TrialFailure> {
        let request = RunRequest { copies: 1, trips: 1, registers: &held.registers, memory: &held.cells, steps: 0 };
        let RunOutput { registers, memory, .. } = self.run(plan, body, request, MapOnFault::Any, adapt)?;
        let sized = |(register, mut bytes): (Register, Vec<u8>)| {
            bytes.truncate(register.size());
            (register, bytes)
        };
        let cells = held.cells.iter().map(|cell| cell.start).zip(memory).filter(|(_, bytes)| !bytes.is_empty());
        Ok(Snapshot {
            registers: held.registers.iter().copied().zip(registers).map(sized).collect(),
            cells: cells.collect(),
        })
    }

    /// What is held when the set-up is done.
    pub fn snapshot(&mut self, plan: &mut Plan, held: &StateSet) -> Result<Snapshot, TrialFailure> {
        if self.analyzed.piece.setups.is_empty() && held.cells.is_empty() {
            let value = |&register: &Register| Some((register, plan.start.get(register)?.0[..register.size()].into()));
            return Ok(Snapshot { registers: held.registers.iter().filter_map(value).collect(), cells: Vec::new() });
        }
        self.snapshot_after(plan, &Emitted::default(), held, &|_| {})
    }

    /// Tells a program how wide the operands are that its callees were seen to use.
    pub fn widened(&self, mut program: Program, trace: &Trace) -> Program {
        if let Some(sandbox) = &mut program.sandbox {
            sandbox.widest_operand = sandbox.widest_operand.max(widest_operand(&trace.path));
        }
        program
    }

    /// What every kind of harness has.
    pub fn harness(&self, plan: &Plan, seed: Seed, program: Program, trace: Trace) -> Harness {
        let is_extra = |address: &u64| plan.memory.is_extra(*address);
        Harness {
            program: self.widened(program, &trace),
            arguments: self.arguments.clone(),
            passes: 1,
            once: self.program(plan, &self.once()),
            has_extra_memory: plan.was_mapped_on_fault
                || trace.accesses.iter().flat_map(|access| &access.addresses).any(is_extra),
            is_reseeded: seed != Seed::ONES,
            trace,
            emitted: self.emitted.clone(),
            ..Harness::default()
        }
    }
}
