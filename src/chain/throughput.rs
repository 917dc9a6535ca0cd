//! Loops in which copies of a form do not wait for each other.
//!
//! Destinations rotate through as many registers or addresses as there are, and sources stay fixed.
//! What still chains the copies can be cut, but cuts cost time too, so the caller tries both.

use anyhow::Result;
use iced_x86::{Code, Instruction, Register};

use super::draft::{Draft, Role};
use super::subject::{Choice, Place, Subject, Terminal};
use super::values::{ValueSet, Values};
use super::{Generator, proof, x87};
use crate::catalog::{Action, Addressing, Field};
use crate::record::Case;
use crate::x86::{Class, File, Locations, Operand, Program};

/// Which dependencies between the copies are cut. Addresses, masks and held values always are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cuts {
    None,
    /// Those that all copies share: the flags, implicit registers and pointers.
    Shared,
    /// Each copy's dependency on its own last result as well.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrangement {
    cuts: Cuts,
    rotates: bool,
    doubles_cuts: bool,
}

impl Arrangement {
    const fn rotating(cuts: Cuts) -> Self {
        Self { cuts, rotates: true, doubles_cuts: false }
    }

    pub const SHARED_CUT: Self = Self::rotating(Cuts::Shared);
    /// With the fewest helpers first.
    pub const IN_ORDER: [Self; 3] = [Self::rotating(Cuts::None), Self::SHARED_CUT, Self::rotating(Cuts::All)];

    /// One copy on one destination, which shows how long a remaining chain is.
    pub fn unrotated(self) -> Self {
        Self { rotates: false, ..self }
    }

    /// Every cut twice. If that is no slower, the cuts are not the limit.
    pub fn with_cuts_doubled(self) -> Self {
        Self { doubles_cuts: true, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Stream {
    pub program: Program,
    pub subjects: usize,
    /// One for each instruction.
    pub roles: Vec<Role>,
    /// How many of the subjects still wait for each other in one pass.
    pub in_series: f64,
}

const SUBJECT: Role = Role::Subject { from: Locations::NONE, to: Locations::NONE };

/// Enough for a latency of six cycles at two a cycle, or three at four.
const MOST_COPIES: usize = 12;

/// The distance between the addresses of copies, if the subject has a memory operand that can move.
/// Loads move too, since some cores are slower when all go to one address.
fn memory_step(subject: &Subject) -> Option<usize> {
    let can_move = subject.form.addressing() == Some(Addressing::General) && subject.stepped.is_empty();
    match subject.input(Operand::Memory).or(subject.output(Operand::Memory))?.place {
        Place::Memory { size, .. } if can_move && size <= 64 => Some(size.next_power_of_two().max(8)),
        _ => None,
    }
}

/// The subject on each of its destinations.
fn copies(subject: &Subject, draft: &mut Draft, arrangement: Arrangement) -> Result<Vec<Subject>> {
    let rotated: Vec<&Terminal> = subject.outputs.iter().filter(|output| output.free).collect();
    let step = memory_step(subject);
    let mut count = if arrangement.rotates && (step.is_some() || !rotated.is_empty()) { MOST_COPIES } else { 1 };
    for file in rotated.iter().filter_map(|output| output.file()) {
        let is_cut =
            |input: &&Terminal| input.overwritten && (input.held || !input.free || arrangement.cuts == Cuts::All);
        let for_cuts = match file {
            // One for the flags, and one for a 16-bit store.
            File::General => 2,
            _ => subject.inputs.iter().filter(is_cut).filter(|input| input.file() == Some(file)).count(),
        };
        let each = rotated.iter().filter(|output| output.file() == Some(file)).count();
        count = count.min(1 + draft.pool.left(file).saturating_sub(for_cuts) / each);
    }
    let mut copies = vec![subject.clone()];
    for number in 1..count {
        let mut copy = subject.clone();
        if rotated.iter().any(|output| copy.reassign(output.operand, &mut draft.pool).is_err()) {
            break;
        }
        let offset = step.unwrap_or(0) * number;
        copy.assignment.address.displacement += offset as i64;
        for input in &mut copy.inputs {
            if let Place::Memory { address, .. } = &mut input.place {
                *address += offset as u64;
            }
        }
        draft.load_inputs(&copy);
        copies.push(copy);
    }
    Ok(copies)
}

fn cut_inputs(draft: &mut Draft, copy: &Subject, cuts: Cuts) -> Result<()> {
    let mut cuts_flags = copy.merges_flags && cuts >= Cuts::Shared;
    for input in copy.inputs.iter().filter(|input| input.overwritten && input.file() != Some(File::X87)) {
        let needed_from = match input.operand {
            operand if copy.stepped.contains(&operand) => Cuts::Shared,
            Operand::Memory if memory_step(copy).is_some() => Cuts::All,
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
    for number in 1..if arrangement.rotates { 7 } else { 2 } {
        let mut operands = subject.assignment;
        if let Some(position) = operand {
            operands.registers[position] = Class::St.register(if writes_top { 7 } else { number });
        }
        draft.push(Ok(subject.form.instruction(&operands)), SUBJECT)?;
        let exchanges = if arrangement.doubles_cuts { 3 } else { 1 };
        for _ in (0..exchanges).filter(|_| writes_top && arrangement.rotates) {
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

impl Generator {
    pub fn stream(&self, case: Option<Case>, values: ValueSet, arrangement: Arrangement) -> Result<Stream> {
        let (mut subject, pool) = Subject::allocate(self, Choice { case, values, lead: None })?;
        if subject.has(Action::ThroughputOnly) {
            subject.inputs.retain(|input| input.operand == Operand::Base);
            let draft = Draft::new(&subject, pool, self.features);
            let program = Program::new(crate::x86::encode([&subject.instruction()])?, draft.start);
            return Ok(Stream { program, subjects: 1, roles: vec![SUBJECT], in_series: 0.0 });
        }
        let mut draft = Draft::new(&subject, pool, self.features);
        if subject.is_x87() {
            arrange_x87(&mut draft, &subject, arrangement, Values::new(self.form, case, values))?;
        } else {
            let copies = copies(&subject, &mut draft, arrangement)?;
            for copy in &copies {
                for _ in 0..1 + usize::from(arrangement.doubles_cuts) {
                    cut_inputs(&mut draft, copy, arrangement.cuts)?;
                }
                draft.push(Ok(copy.instruction()), SUBJECT)?;
            }
            if arrangement.cuts == Cuts::None {
                draft.step_pointers(&subject, subject.stepped.iter().copied(), copies.len());
            }
        }
        let program = draft.program()?;
        let subjects = draft.roles().filter(|role| *role == SUBJECT).count();
        let in_series = match subject.merges_flags && arrangement.cuts == Cuts::None {
            true => proof::decoded(&draft, &program).map(|_| subjects as f64)?,
            false => proof::subjects_in_series(&draft, &proof::decoded(&draft, &program)?),
        };
        Ok(Stream { program, subjects, roles: draft.roles().collect(), in_series })
    }
}
