//! Loops of one form or several, in which copies do not wait for each other.
//!
//! Destinations rotate through as many registers or addresses as there are, and sources stay fixed.
//! What still chains the copies can be cut, but cuts cost time too, so the caller tries both. The
//! forms are interleaved evenly, and a throughput is a mix of one.

use anyhow::Result;
use iced_x86::{Code, Instruction, MemoryOperand, Register};
use tiny_sort::stable::sort_by;

use super::arrangement::{Arrangement, Cuts, Layout, Rotation};
use super::draft::{Draft, Role};
use super::subject::{Choice, Place, Subject, Terminal};
use super::values::{ValueSet, Values};
use super::{branch, proof, x87};
use crate::catalog::{Action, Addressing, Affix, Field, Form};
use crate::ports::Filler;
use crate::record::Case;
use crate::x86::{self, Class, Features, File, Locations, Operand, Program};

const SUBJECT: Role = Role::Subject { from: Locations::NONE, to: Locations::NONE };

/// Enough for a latency of six cycles at two a cycle, or three at four.
const MOST_DESTINATIONS: usize = 12;
/// Enough for fifteen cycles from a store to its reload, at two a cycle.
const MOST_STORED_ADDRESSES: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub form: Form,
    pub case: Option<Case>,
    pub values: ValueSet,
    /// None is one for each destination that it rotates through.
    pub copies: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Mix {
    pub parts: Vec<Part>,
    pub filler: Filler,
    pub fillers: usize,
    pub arrangement: Arrangement,
    pub features: Features,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub struct Stream {
    pub program: Program,
    /// The copies of all its forms.
    pub subjects: usize,
    /// One for each instruction.
    pub roles: Vec<Role>,
    /// How many of the subjects may still wait for each other in one pass.
    pub in_series: f64,
}

/// A copy of a form, with its helpers.
type Group = Vec<(Instruction, Role)>;

/// The size of the subject's memory operand, if each copy can have an address of its own. Loads
/// move too, since some cores are slower when all go to one address.
pub(super) fn movable_size(subject: &Subject) -> Option<usize> {
    let can_move = subject.form.addressing() == Some(Addressing::General) && subject.stepped.is_empty();
    match subject.input(Operand::Memory).or(subject.output(Operand::Memory))?.place {
        Place::Memory { size, .. } if can_move && size <= 64 && !subject.has(Action::ThroughputOnly) => Some(size),
        _ => None,
    }
}

/// The bytes that each copy needs for a micro-op cache to hold them all, if it may have fewer.
pub(super) fn prefixed_length(form: Form) -> Option<usize> {
    let length = |(action, _)| if let Action::Dense(bytes) = action { Some(usize::from(bytes)) } else { None };
    form.exceptions().find_map(length).filter(|_| !form.memory)
}

/// The body with each subject brought to `length` bytes.
fn prefixed(body: &x86::Code, roles: impl Iterator<Item = Role>, length: usize) -> x86::Code {
    const DS: u8 = 0x3e;
    let (mut bytes, mut rest) = (Vec::new(), &body.bytes[..]);
    for (instruction, role) in body.instructions().iter().zip(roles) {
        let (own, later) = rest.split_at(instruction.len());
        bytes.extend(std::iter::repeat_n(DS, if role == SUBJECT { length.saturating_sub(own.len()) } else { 0 }));
        bytes.extend(own);
        rest = later;
    }
    x86::Code::new(bytes, body.origin, Vec::new())
}

fn rotated(subject: &Subject) -> impl Iterator<Item = &Terminal> {
    subject.outputs.iter().filter(|output| output.free)
}

fn cut_inputs(draft: &mut Draft, copy: &Subject, cuts: Cuts) -> Result<()> {
    let mut cuts_flags = copy.merges_flags && cuts >= Cuts::Shared;
    for input in copy.inputs.iter().filter(|input| input.overwritten && input.file() != Some(File::X87)) {
        let needed_from = match input.operand {
            operand if copy.stepped.contains(&operand) => Cuts::Shared,
            Operand::Memory if movable_size(copy).is_some() => Cuts::All,
            _ if input.held => Cuts::None,
            _ if input.free => Cuts::All,
            _ => Cuts::Shared,
        };
        match input.operand {
            _ if cuts < needed_from => {}
            Operand::Flags => cuts_flags = true,
            _ => draft.cut(input)?,
        }
    }
    if cuts_flags { draft.cut_flags() } else { Ok(()) }
}

/// An x87 form that leaves the stack's depth alone rotates too: through `st(i)` if that is its
/// destination, and otherwise by an `fxch` after each copy.
fn rotate_stack(draft: &mut Draft, subject: &Subject, arrangement: Arrangement) -> Result<()> {
    let operand = subject.form.fields().position(|field| field == Field::Free(Class::St));
    let writes_top = subject.outputs.iter().any(|output| output.register() == Some(Register::ST0));
    for number in 1..if arrangement.rotates() { 7 } else { 2 } {
        let mut operands = subject.assignment;
        if let Some(position) = operand {
            operands.registers[position] = Class::St.register(if writes_top { 7 } else { number });
        }
        draft.push(Ok(subject.form.instruction(&operands)), SUBJECT)?;
        let exchanges = if arrangement.doubles_cuts { 3 } else { 1 };
        for _ in (0..exchanges).filter(|_| writes_top && arrangement.rotates()) {
            x87::exchange(draft, number, Role::Cut)?;
        }
    }
    Ok(())
}

fn arrange_x87(draft: &mut Draft, subject: &Subject, arrangement: Arrangement, values: Values) -> Result<()> {
    let is_level = subject.instruction().fpu_stack_increment_info().increment() == 0;
    let results = subject.outputs.iter().filter(|output| output.file() == Some(File::X87)).count();
    let rotates = is_level && results == 1 && arrangement.cuts == Cuts::None && !values.are_held();
    x87::fill(draft, if rotates { 8 } else { x87::DEPTH }, values.of(Some(Register::ST0), false, false));
    if rotates {
        return rotate_stack(draft, subject, arrangement);
    }
    draft.push(Ok(subject.instruction()), SUBJECT)?;
    x87::Stack::after(subject, None, None).settle(draft)?;
    if arrangement.doubles_cuts {
        draft.push(Instruction::with1(Code::Fld_sti, Class::St.register(x87::DEPTH - 1)), Role::Cut)?;
        draft.push(Instruction::with1(Code::Fstp_sti, Register::ST0), Role::Cut)?;
    }
    Ok(())
}

impl Mix {
    /// The registers of a file to leave for the cuts.
    fn reserve(&self, subjects: &[Subject], file: File) -> usize {
        let is_cut =
            |input: &&Terminal| input.overwritten && (input.held || !input.free || self.arrangement.cuts == Cuts::All);
        let cut = subjects.iter().flat_map(|subject| &subject.inputs).filter(is_cut);
        match file {
            // One for the flags, and one for a 16-bit store.
            File::General if subjects.len() == 1 || self.arrangement.cuts != Cuts::None => 2,
            File::General => 0,
            _ => cut.filter(|input| input.file() == Some(file)).count(),
        }
    }

    /// Each subject on each of its destination registers. The forms take turns at the pool.
    fn destinations(&self, draft: &mut Draft, subjects: &[Subject]) -> Vec<Vec<Subject>> {
        let mut all: Vec<Vec<Subject>> = subjects.iter().map(|subject| vec![subject.clone()]).collect();
        let most = match self.arrangement.rotation {
            Rotation::Full | Rotation::Half | Rotation::Cells(_) => MOST_DESTINATIONS,
            Rotation::Registers(most) => most,
            Rotation::Addresses | Rotation::None => 1,
        };
        for number in 1..most {
            for ((subject, part), own) in subjects.iter().zip(&self.parts).zip(&mut all) {
                let has_room = |file: File| {
                    let each = rotated(subject).filter(|output| output.file() == Some(file)).count();
                    draft.pool.left(file) >= self.reserve(subjects, file) + each
                };
                let is_wanted = rotated(subject).count() > 0 && part.copies.is_none_or(|copies| number < copies);
                let mut copy = subject.clone();
                if is_wanted
                    && rotated(subject).filter_map(Terminal::file).all(has_room)
                    && rotated(subject).all(|output| copy.reassign(output.operand, &mut draft.pool).is_ok())
                {
                    own.push(copy);
                }
            }
        }
        all
    }

    /// The offset of each address that a subject's copies go to.
    fn offsets(&self, subject: &Subject) -> Vec<usize> {
        let Some(size) = movable_size(subject) else { return vec![0] };
        let step = self.arrangement.layout.step(size);
        let most = if subject.output(Operand::Memory).is_some() { MOST_STORED_ADDRESSES } else { MOST_DESTINATIONS };
        let most = most.min(subject.region.room / step);
        let count = match self.arrangement.rotation {
            Rotation::Full | Rotation::Registers(_) | Rotation::Addresses => most,
            Rotation::Cells(cells) => most.min(cells),
            Rotation::Half => most / 2,
            Rotation::None => 1,
        };
        (0..count).map(|number| number * step).collect()
    }

    fn copies(&self, draft: &mut Draft, part: Part, destinations: &[Subject]) -> Result<Vec<Group>> {
        let (first, arrangement) = (&destinations[0], self.arrangement);
        let offsets = self.offsets(first);
        let by_addresses = rotated(first).count() == 0 || first.output(Operand::Memory).is_some();
        let count =
            part.copies.unwrap_or(if by_addresses && offsets.len() > 1 { offsets.len() } else { destinations.len() });
        let updates_memory = first.input(Operand::Memory).is_some_and(|input| input.overwritten);
        let is_spread = updates_memory && arrangement.layout == Layout::Other;
        let mut groups = Vec::new();
        for (copy, &offset) in destinations.iter().cycle().zip(offsets.iter().cycle()).take(count) {
            let mut copy = copy.clone();
            copy.assignment.address.displacement += offset as i64;
            for input in &mut copy.inputs {
                if let Place::Memory { address, .. } = &mut input.place {
                    *address += offset as u64;
                }
            }
            for _ in 0..1 + usize::from(arrangement.doubles_cuts) {
                cut_inputs(draft, &copy, arrangement.cuts)?;
            }
            let mut instruction = copy.instruction();
            if is_spread {
                instruction.set_memory_displ_size(8);
            }
            draft.push(Ok(instruction), SUBJECT)?;
            if copy.form.affix == Affix::Branch {
                draft.push(branch::not_taken_after(copy.form), Role::Padding)?;
            }
            draft
                .steps
                .extend(std::iter::repeat_n((Instruction::with(Code::Nopd), Role::Padding), arrangement.padding));
            groups.push(std::mem::take(&mut draft.steps));
        }
        if arrangement.cuts == Cuts::None {
            draft.step_pointers(first, first.stepped.iter().copied(), count);
        }
        Ok(groups)
    }

    fn groups(&self, draft: &mut Draft, part: Part, destinations: &[Subject]) -> Result<Vec<Group>> {
        destinations.iter().for_each(|copy| draft.load_inputs(copy));
        let first = &destinations[0];
        if !first.is_x87() {
            return self.copies(draft, part, destinations);
        }
        // A rotation of the stack cannot be taken apart.
        let arrangement = if part.copies.is_some() { self.arrangement.unrotated() } else { self.arrangement };
        arrange_x87(draft, first, arrangement, Values::new(part.form, part.case, part.values))?;
        Ok(vec![std::mem::take(&mut draft.steps); part.copies.unwrap_or(1)])
    }

    fn filler_instruction(&self, draft: &mut Draft) -> Result<Instruction> {
        Ok(match self.filler {
            Filler::Nop => Instruction::with1(Code::Nop_rm32, Register::EAX)?,
            Filler::LongNop => {
                let address = MemoryOperand::with_base_index_scale_displ_size(Register::RAX, Register::RAX, 1, 0, 1);
                Instruction::with1(Code::Nop_rm32, address)?
            }
            Filler::Zeroing => {
                let register = draft.pool.take(Class::R32)?;
                Instruction::with2(Code::Xor_r32_rm32, register, register)?
            }
        })
    }

    pub fn stream(&self) -> Result<Stream> {
        let choice = |part: &Part| (part.form, Choice { case: part.case, values: part.values, lead: None });
        let (mut draft, mut subjects) =
            Draft::new(&Vec::from_iter(self.parts.iter().map(choice)), self.features, self.seed)?;
        // Those that work on a whole register file run bare, and no dependency of theirs can be traced.
        let mut is_opaque = false;
        for subject in subjects.iter_mut().filter(|subject| subject.has(Action::ThroughputOnly)) {
            subject.inputs.retain(|input| input.operand == Operand::Base);
            (subject.outputs, subject.merges_flags, is_opaque) = (Vec::new(), false, true);
        }
        let filler = self.filler_instruction(&mut draft);
        let mut threads = Vec::new();
        for (&part, destinations) in self.parts.iter().zip(self.destinations(&mut draft, &subjects)) {
            threads.push(self.groups(&mut draft, part, &destinations)?);
        }
        if self.fillers > 0 {
            threads.push(vec![vec![(filler?, Role::Padding)]; self.fillers]);
        }
        draft.steps = interleave(threads);

        let mut program = draft.program()?;
        if self.arrangement.layout == Layout::Prefixed
            && let Some(length) = self.parts.iter().find_map(|part| prefixed_length(part.form))
        {
            program.body = prefixed(&program.body, draft.roles(), length);
        }
        let count = draft.roles().filter(|role| *role == SUBJECT).count();
        let in_series = match subjects.iter().any(|subject| subject.merges_flags) && self.arrangement.cuts == Cuts::None
        {
            _ if is_opaque => proof::is_as_intended(&draft, &program).map(|()| 0.0)?,
            // Counting them takes long, and those who ask for a number of copies allow for the chains.
            _ if self.parts.iter().all(|part| part.copies.is_some()) => {
                proof::decoded(&draft, &program).map(|_| count as f64)?
            }
            true => proof::decoded(&draft, &program).map(|_| count as f64)?,
            false => proof::subjects_in_series(&draft, &proof::decoded(&draft, &program)?),
        };
        Ok(Stream { program, subjects: count, roles: draft.roles().collect(), in_series })
    }
}

/// The groups of all threads, each thread's spread evenly over the loop.
fn interleave(threads: Vec<Vec<Group>>) -> Group {
    let mut placed: Vec<(f64, Group)> = Vec::new();
    for thread in threads {
        let length = thread.len() as f64;
        placed.extend(thread.into_iter().enumerate().map(|(number, group)| ((number as f64 + 0.5) / length, group)));
    }
    sort_by(&mut placed, |a, b| a.0.total_cmp(&b.0));
    placed.into_iter().flat_map(|(_, group)| group).collect()
}
