//! Chains on the x87 stack.
//!
//! At the top of the loop the stack holds [`DEPTH`] numbers: the chain's value where the subject
//! will read it, and constants elsewhere. After the subject, the stack is put back in that shape.
//! The chain's value only ever moves by `fxch`, which most cores do in the renamer:
//!
//! ```text
//! faddp st(1), st    ; the result is now on top
//! fld st(2)          ; a fresh constant takes the place of the one that was popped
//! ```

use anyhow::Result;
use iced_x86::{Code, Instruction, Register};

use super::draft::{Draft, Role};
use super::partners::Charge;
use super::reference::Reference;
use super::subject::{Place, Subject, Terminal};
use crate::x86::{Class, File, Operand, Value};

/// The deepest is never an operand, so there is always a constant to copy.
pub const DEPTH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cell {
    Constant,
    Result,
    /// Overwritten, or part of the chain's past.
    Spent,
}

/// The stack as the code so far leaves it, top first.
pub struct Stack(Vec<Cell>);

fn slot(terminal: &Terminal) -> Option<usize> {
    terminal.register().filter(|register| register.is_st()).map(Register::number)
}

/// Loads `depth` numbers: the subject's own inputs, and `constant` elsewhere.
pub fn fill(draft: &mut Draft, depth: usize, constant: Value) {
    for register in (0..depth).map(|number| Class::St.register(number)) {
        if draft.start.get(register).is_none() {
            draft.start.set(register, constant);
        }
    }
}

pub fn exchange(draft: &mut Draft, with: usize, role: Role) -> Result<()> {
    draft.push(Instruction::with2(Code::Fxch_st0_sti, Register::ST0, Class::St.register(with)), role)
}

impl Stack {
    /// The stack once the subject has run, with the chain going in at `from` and out at `to`.
    pub fn after(subject: &Subject, from: Option<&Terminal>, to: Option<Operand>) -> Self {
        let mut cells = vec![Cell::Constant; DEPTH];
        if let Some(slot) = from.and_then(slot) {
            cells[slot] = Cell::Spent;
        }
        match subject.instruction().fpu_stack_increment_info().increment() {
            ..0 => cells.insert(0, Cell::Spent),
            popped => drop(cells.drain(..popped as usize)),
        }
        for output in &subject.outputs {
            if let Some(slot) = slot(output) {
                cells[slot] = if Some(output.operand) == to { Cell::Result } else { Cell::Spent };
            }
        }
        Self(cells)
    }

    fn position(&self, cell: Cell) -> Option<usize> {
        self.0.iter().position(|&found| found == cell)
    }

    fn bring_up(&mut self, draft: &mut Draft, slot: usize) -> Result<()> {
        if slot == 0 {
            return Ok(());
        }
        let on_chain = [self.0[0], self.0[slot]].contains(&Cell::Result);
        self.0.swap(0, slot);
        exchange(draft, slot, if on_chain { Role::Partner(Charge::Measured(Reference::Exchange)) } else { Role::Cut })
    }

    /// Drops what is spent, and copies constants until the stack has its depth again.
    pub fn settle(&mut self, draft: &mut Draft) -> Result<()> {
        while let Some(slot) =
            self.position(Cell::Spent).or(self.position(Cell::Constant).filter(|_| self.0.len() > DEPTH))
        {
            self.bring_up(draft, slot)?;
            self.0.remove(0);
            draft.push(Instruction::with1(Code::Fstp_sti, Register::ST0), Role::Cut)?;
        }
        while self.0.len() < DEPTH {
            draft.push(Instruction::with1(Code::Fld_sti, Class::St.register(self.0.len() - 1)), Role::Cut)?;
            self.0.insert(0, Cell::Constant);
        }
        Ok(())
    }

    fn put_result(&mut self, draft: &mut Draft, slot: usize) -> Result<()> {
        match self.position(Cell::Result) {
            Some(now) if now != slot => self.bring_up(draft, now).and_then(|()| self.bring_up(draft, slot)),
            _ => Ok(()),
        }
    }
}

/// Everything after the subject: leads `to` back to `from`, and restores the stack.
pub fn close_loop(draft: &mut Draft, subject: &Subject, from: &Terminal, to: &Terminal) -> Result<()> {
    let mut stack = Stack::after(subject, Some(from), Some(to.operand));
    if let (Some(slot), Some(File::X87), false) = (slot(from), to.file(), from.held) {
        stack.settle(draft)?;
        return stack.put_result(draft, slot);
    }
    // Anything else leaves the stack by the flags or the status word before the stack is mended.
    let mut source = to.place;
    let first_partner = draft.steps.len();
    if to.file() == Some(File::X87) {
        stack.put_result(draft, 0)?;
        let deepest = Class::St.register(stack.0.len() - 1);
        draft.push(
            Instruction::with2(Code::Fucomi_st0_sti, Register::ST0, deepest),
            Role::Partner(Charge::AtLeast(1)),
        )?;
        (stack.0[0], source) = (Cell::Spent, Place::Flags(iced_x86::RflagsBits::CF));
    } else if source == Place::X87Status {
        draft.push(Instruction::with1(Code::Fnstsw_AX, Register::AX), Role::Partner(Charge::AtLeast(1)))?;
        source = Place::Register(Register::RAX);
    }
    stack.settle(draft)?;
    if !matches!((source, from.place), (Place::Flags(_), Place::Flags(_))) {
        draft.route(source, from)?;
    }
    if let Some(slot) = slot(from) {
        stack.0[0] = Cell::Result;
        stack.put_result(draft, slot)?;
        if to.file() == Some(File::X87) {
            let hops =
                draft.steps[first_partner..].iter_mut().filter(|(_, role)| *role == Role::Partner(Charge::AtLeast(1)));
            hops.for_each(|(_, role)| *role = Role::Partner(Charge::Measured(Reference::X87RoundTrip)));
        }
    }
    Ok(())
}
