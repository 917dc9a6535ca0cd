//! The dependency chain for one path.
//!
//! Strategies, best first:
//!
//! ```text
//! self     imul rax, rbx                                the output is the input
//! swap     mov rax, 1; add rax, rbx                     the form twice, with the operands
//!          mov rbx, 1; add rbx, rax                     exchanged
//! partner  mul rbx; movsxd rax, edx                     other instructions lead back
//! ```
//!
//! `swap` beats `partner` because an instruction never pays a bypass delay to itself.
//!
//! Inputs include implicit registers, flags, masks, address registers, memory, and the old destination of `cmov`,
//! `bsf` and 8- or 16-bit writes. A store that cuts memory can delay the form, so it is tried both through the
//! form's pointer and without. The load of a form that updates memory is timed over eight addresses in turn, so
//! that no store is forwarded to it.

use anyhow::{Context, Result};
use iced_x86::{Code, Instruction, OpKind};

use super::draft::{Draft, Role};
use super::neighbour::Neighbour;
use super::partners::Charge;
use super::proof::{self, Claim};
use super::reference::Reference;
use super::subject::{Choice, Place, Region, Subject, Terminal};
use super::values::{ValueSet, Values};
use super::{Generator, x87};
use crate::catalog::{Action, Addressing, Masking};
use crate::record::{AddressShape, Case, Strategy};
use crate::x86::layout::CACHE_LINE;
use crate::x86::{Class, Element, File, Locations, Operand, Program, Value};

/// Of a rotated loop. A store is committed well before the chain has gone round them all.
const ADDRESSES: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathSpec {
    pub from: Operand,
    pub to: Operand,
    pub case: Option<Case>,
}

/// The variants of one path's loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Every other dependency is cut, and that is proven.
    Proven,
    /// Only the cuts that keep values right. Other cycles remain, so it can be no faster than the
    /// path, yet it beats the proven loop where the cuts compete for a port.
    Lean,
    /// Memory is cut at its absolute address, and not through the form's pointer. Which of the two
    /// delays the form's own load differs by core.
    CutApart,
    /// The form updates memory, and its copies go to one address after another. A load that follows
    /// a store to its own address may be given the data before either address is known, or be replayed.
    Rotated,
    /// A partner that loads or stores names the address in another way than the form does, so that the
    /// core cannot rename the memory. One that goes into a vector register does so from a general one, so that
    /// no two partners need each other for their own latencies. An update is rotated too.
    Plain,
    /// The partners of a legacy form are in VEX. That is slow only beside a wide vector.
    VexPartners,
    /// With so many multiplies on the chain, where it is in a general register. They leave the other
    /// work of the loop time to get out of the way.
    Lengthened(usize),
    /// With one neighbour before the form, and one after it, each kept from the rest by an integer add.
    Between(Option<Neighbour>, Option<Neighbour>),
    /// The path is cut too. If this is no faster, the loop never measured a latency.
    Control,
    /// With NOPs after each subject, so that this many instructions stand for each.
    Spaced(usize),
}

#[derive(Clone, Debug)]
pub struct Chain {
    pub program: Program,
    pub strategy: Strategy,
    /// How many times the form stands in the loop.
    pub subjects: usize,
    /// One for each instruction.
    pub roles: Vec<Role>,
    /// Whether the path starts and ends in vector or mask registers.
    pub is_simd: bool,
    /// Whether its input is in a vector register, and its output.
    pub vector_ends: [bool; 2],
    pub can_lengthen: bool,
    /// Whether it runs from a store to a load, and neither is of another register than a general one.
    pub forwards_general: bool,
    /// Whether a partner's store is narrower than the form's load.
    pub fails_to_forward: bool,
    /// Whether the chain runs from an address through a load.
    pub has_load: bool,
    /// Whether its input is in several operands, which may be an idiom.
    pub repeats_a_register: bool,
}

impl AsRef<Program> for Chain {
    fn as_ref(&self) -> &Program {
        &self.program
    }
}

impl Chain {
    /// One for each partner instruction.
    pub fn charges(&self) -> impl Iterator<Item = Charge> {
        self.roles.iter().filter_map(|role| if let Role::Partner(charge) = role { Some(*charge) } else { None })
    }

    pub fn cuts(&self) -> usize {
        self.roles.iter().filter(|role| **role == Role::Cut).count()
    }

    pub fn cuts_memory(&self) -> bool {
        let mut steps = self.program.body.instructions().iter().zip(&self.roles);
        steps.any(|(instruction, role)| *role == Role::Cut && instruction.op0_kind() == OpKind::Memory)
    }
}

/// The paths by which to find the domain of a form's vector inputs, and of its output.
#[derive(Clone, Copy, Debug)]
pub struct VectorEnds {
    pub input: Option<PathSpec>,
    pub output: Option<PathSpec>,
}

pub(super) fn describe(generator: &Generator, case: Option<Case>, lead: Option<Operand>) -> Subject {
    Subject::describe(generator.form, Choice { case, values: ValueSet::Ones, lead }, Region::FIRST)
}

/// The operands that could all be one register, if that might be an idiom.
fn same_register_operands(subject: &Subject) -> Option<Vec<Operand>> {
    let form = subject.form;
    let output = subject.outputs.first().filter(|output| output.free && output.operand == Operand::Explicit(0))?;
    let sources = subject.inputs.iter().filter(|input| input.free && !input.held && input.file() == output.file());
    let operands: Vec<Operand> = sources.map(|input| input.operand).collect();
    // Arithmetic on floats has no idioms, since NaN minus NaN is not zero.
    let is_arithmetic = Element::of(form.code).is_float() && !subject.has(Action::Bitwise);
    let is_plain = !form.memory && form.masking == Masking::None && !form.code.op_code().requires_unique_dest_reg_num();
    let has_one_result = subject.outputs.iter().filter(|output| output.register().is_some()).count() == 1;
    (operands.len() >= 2 && is_plain && has_one_result && !is_arithmetic && !subject.has(Action::Move))
        .then_some(operands)
}

fn choose(subject: &Subject, from: &Terminal, to: &Terminal) -> Strategy {
    let is_stepped = subject.stepped.contains(&from.operand);
    if from.at.meets(to.at) {
        return if from.held && !is_stepped && from.register().is_some() { Strategy::Partner } else { Strategy::Alias };
    }
    // A compare may clear bits of its own mask; that changes no timing.
    let is_held = from.held && from.operand != Operand::Mask;
    if from.file().is_none() || from.file() != to.file() || is_held {
        return Strategy::Partner;
    }
    let can_swap = from.free && to.free;
    let are_one_way = !from.overwritten && subject.inputs.iter().all(|input| !input.at.meets(to.at));
    let must_differ =
        subject.form.code.op_code().requires_unique_dest_reg_num() || can_swap && subject.has(Action::Move);
    match (are_one_way && (from.free || to.free) && !must_differ, can_swap) {
        (true, _) => Strategy::Alias,
        (false, true) => Strategy::Swap,
        (false, false) => Strategy::Partner,
    }
}

/// For the proof, to which all flags are one operand, and which numbers memory cells in its own way.
fn reach(terminal: &Terminal) -> Locations {
    match terminal.operand {
        Operand::Memory => Locations::MEMORY,
        Operand::Flags => Locations::FLAGS,
        _ => terminal.at,
    }
}

struct Builder {
    draft: Draft,
    path: PathSpec,
    shape: Shape,
}

impl Builder {
    fn ends(&self, subject: &Subject) -> Result<(Terminal, Terminal)> {
        subject.input(self.path.from).zip(subject.output(self.path.to)).context("the form has no such path")
    }

    /// The subject, after the cuts of every other input that the loop changes.
    fn place(&mut self, subject: &Subject, partners_write_flags: bool) -> Result<()> {
        let (from, to) = self.ends(subject)?;
        let mut cuts_flags = subject.merges_flags && from.operand != Operand::Flags && self.shape != Shape::Lean;
        for input in
            subject.inputs.iter().filter(|input| input.file() != Some(File::X87) && input.operand != Operand::X87Status)
        {
            let is_flags = input.operand == Operand::Flags;
            let changes = input.overwritten || is_flags && partners_write_flags;
            let cut = match input.at.meets(from.at) {
                true => self.shape == Shape::Control && input.operand == from.operand,
                false => changes && (input.held || self.shape != Shape::Lean),
            };
            match (cut, is_flags) {
                (true, true) => cuts_flags = true,
                (true, false) => self.draft.cut(input)?,
                (false, _) => {}
            }
        }
        if cuts_flags {
            self.draft.cut_flags()?;
        }
        let (before, after) =
            if let Shape::Between(before, after) = self.shape { (before, after) } else { (None, None) };
        if let Some((neighbour, register)) = before.zip(from.register()) {
            [Neighbour::IntegerAdd, neighbour].into_iter().try_for_each(|each| self.draft.neighbour(each, register))?;
        }
        self.draft.push(Ok(subject.instruction()), Role::Subject { from: reach(&from), to: reach(&to) })?;
        if let Some((neighbour, register)) = after.zip(to.register()) {
            [neighbour, Neighbour::IntegerAdd].into_iter().try_for_each(|each| self.draft.neighbour(each, register))?;
        }
        Ok(())
    }

    fn lengthen(&mut self, end: &Terminal) -> Result<()> {
        let (Shape::Lengthened(count), Some(register)) = (self.shape, end.register()) else { return Ok(()) };
        let (code, register) = (Code::Imul_r64_rm64_imm8, register.full_register());
        let role = Role::Partner(Charge::Measured(Reference::Alone(code)));
        (0..count).try_for_each(|_| self.draft.push(Instruction::with3(code, register, register, 1), role))
    }

    fn pad(&mut self, width: usize) {
        let steps = std::mem::take(&mut self.draft.steps);
        for group in steps.split_inclusive(|(_, role)| matches!(role, Role::Subject { .. })) {
            let padding = (Instruction::with(Code::Nopd), Role::Padding);
            self.draft
                .steps
                .extend(group.iter().copied().chain(std::iter::repeat_n(padding, width.saturating_sub(group.len()))));
        }
    }

    /// Each cut goes to the address that will be used last, so that its store has long been committed.
    fn rotate(&mut self) {
        let steps = std::mem::take(&mut self.draft.steps);
        for (copy, &(mut instruction, role)) in
            (0..ADDRESSES).flat_map(|copy| steps.iter().map(move |step| (copy, step)))
        {
            if instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
                let turn = if role == Role::Cut { (copy + ADDRESSES - 1) % ADDRESSES } else { copy };
                instruction
                    .set_memory_displacement64(instruction.memory_displacement64().wrapping_add(turn * CACHE_LINE / 4));
                instruction.set_memory_displ_size(instruction.memory_displ_size().max(1));
            }
            self.draft.steps.push((instruction, role));
        }
    }

    fn swap(&mut self, subject: &Subject) -> Result<()> {
        let (from, to) = self.ends(subject)?;
        let mut twin = subject.clone();
        twin.rename(from.operand, to.register().context("not a register")?);
        twin.rename(to.operand, from.register().context("not a register")?);
        self.place(subject, false)?;
        self.place(&twin, false)
    }

    /// The subject, then what leads back. The cuts depend on the latter, so it is written first.
    fn close(&mut self, subject: &Subject, strategy: Strategy) -> Result<()> {
        let (from, to) = self.ends(subject)?;

        if subject.form.addressing() == Some(Addressing::General)
            && !from.operand.is_address()
            && subject.stepped.is_empty()
            && subject.form.typed.address.is_none()
        {
            let mut cells =
                subject.inputs.iter().chain(&subject.outputs).filter(|terminal| terminal.operand == Operand::Memory);
            let first = cells.next().map(|cell| cell.at);
            self.draft.pointer = cells.all(|cell| Some(cell.at) == first).then_some(subject.assignment.address.base);
            self.draft.cuts_apart = self.shape == Shape::CutApart;
        }
        self.draft.through_general = self.shape == Shape::Plain;
        if let (Shape::Plain, Place::Memory { address, .. }, _) | (Shape::Plain, _, Place::Memory { address, .. }) =
            (self.shape, from.place, to.place)
        {
            self.draft.pointer = Some(self.draft.constant(Class::R64, Value::integer(address))?);
            self.draft.cuts_apart = true;
        }
        if to.is_general() {
            self.lengthen(&to)?;
        }
        if subject.is_x87() && self.shape == Shape::Control {
            x87::Stack::after(subject, None, None).settle(&mut self.draft)?;
        } else if subject.is_x87() && (strategy == Strategy::Partner || from.file() == Some(File::X87)) {
            x87::close_loop(&mut self.draft, subject, &from, &to)?;
        } else if strategy == Strategy::Partner {
            self.draft.route(to.place, &from)?;
        } else if subject.stepped.contains(&from.operand) && self.shape != Shape::Control {
            self.draft.step_pointers(subject, [from.operand], 1);
        }
        if from.is_general() && !to.is_general() {
            self.lengthen(&from)?;
        }
        let back = std::mem::take(&mut self.draft.steps);
        self.place(
            subject,
            back.iter().any(|(instruction, _)| !Locations::flags(instruction.rflags_modified()).is_empty()),
        )?;
        self.draft.steps.extend(back);
        Ok(())
    }
}

impl Generator {
    pub(super) fn lack_of_paths(&self) -> Option<&'static str> {
        let subject = describe(self, self.cases()[0], None);
        match (subject.paths.is_empty(), subject.outputs.is_empty()) {
            (false, _) => None,
            (true, true) => Some("it has no output"),
            (true, false) => Some("its result depends on no operand"),
        }
    }

    /// Every path and case that is always measured.
    pub fn paths(&self) -> Vec<PathSpec> {
        let mut paths = Vec::new();
        for &case in self.cases() {
            // Only a subject that is led by its index has one.
            let subject = describe(self, case, Some(Operand::Index));
            paths.extend(subject.paths.iter().map(|&(from, to)| PathSpec { from, to, case }));
            if let Some(&[.., from]) = same_register_operands(&subject).as_deref().filter(|_| case.is_none()) {
                paths.push(PathSpec { from, to: Operand::Explicit(0), case: Some(Case::SAME_REGISTER) });
            }
            // Some cores take a cycle longer to load through a scaled index. One output shows that.
            let is_load = self.form.addressing() == Some(Addressing::General) && self.cases() == [None];
            let indexed = subject.paths.iter().find(|(from, to)| *from == Operand::Index && *to != Operand::Memory);
            let scaled = Some(Case::Address(AddressShape::Scaled));
            paths.extend(indexed.filter(|_| is_load).map(|&(from, to)| PathSpec { from, to, case: scaled }));
        }
        paths
    }

    /// One path serves for both ends if it can. Operand values are the fast ones, which no neighbour changes.
    pub fn vector_ends(&self) -> VectorEnds {
        let case = self.cases().last().copied().flatten();
        let subject = describe(self, case, None);
        let is_vector = |end: Option<Terminal>| end.is_some_and(|end| end.file() == Some(File::Vector));
        let paths = subject.paths.iter().map(|&(from, to)| PathSpec { from, to, case });
        // A load's address is a plainer way in than its data, and a destination that is read needs no cut.
        let rank = |path: &PathSpec| {
            let is_direct = is_vector(subject.input(path.from)) && is_vector(subject.output(path.to));
            (is_direct && !path.from.is_secondary(), !path.from.is_secondary(), path.from == path.to)
        };
        VectorEnds {
            input: paths
                .clone()
                .filter(|path| is_vector(subject.input(path.from)) && !path.from.is_address())
                .max_by_key(rank),
            output: paths.filter(|path| is_vector(subject.output(path.to))).max_by_key(rank),
        }
    }

    /// The loop to time first.
    pub fn first_shape(&self, path: PathSpec) -> Shape {
        let is_load = path.from.is_address() && path.to != Operand::Memory && self.form.typed.address.is_none();
        if is_load && describe(self, path.case, None).updates_memory() { Shape::Rotated } else { Shape::Proven }
    }

    /// Whether operand 0 is a register that is written and, on paper, not read.
    pub fn has_write_only_destination(&self) -> bool {
        let subject = describe(self, None, None);
        !self.form.typed.repeats_a_register()
            && subject.output(Operand::Explicit(0)).is_some_and(|output| output.free)
            && subject.input(Operand::Explicit(0)).is_none()
    }

    pub fn chain(&self, path: PathSpec, values: ValueSet, shape: Shape) -> Result<Chain> {
        let choice = Choice { case: path.case, values, lead: Some(path.from) };
        let (mut draft, mut subjects) = Draft::new(&[(self.form, choice)], self.features, self.seed)?;
        let mut subject = subjects.remove(0);
        let (from, to) = subject.input(path.from).zip(subject.output(path.to)).context("the form has no such path")?;
        let same_register = same_register_operands(&subject).filter(|_| path.case == Some(Case::SAME_REGISTER));
        let mut strategy = if same_register.is_some() { Strategy::Alias } else { choose(&subject, &from, &to) };
        if let (Strategy::Alias, Place::Register(input), Place::Register(output)) = (strategy, from.place, to.place) {
            match &same_register {
                Some(operands) => operands.iter().for_each(|&operand| subject.rename(operand, output)),
                None if from.at.meets(to.at) => {}
                None if from.free => subject.rename(from.operand, output),
                None => subject.rename(to.operand, input),
            }
        }

        draft.load_inputs(&subject);
        draft.vex |= shape == Shape::VexPartners;
        let mut builder = Builder { draft, path, shape };
        if subject.is_x87() {
            let constant = Values::new(self.form, path.case, values).of(Some(iced_x86::Register::ST0), false, false);
            x87::fill(&mut builder.draft, x87::DEPTH, constant);
        }
        match strategy {
            Strategy::Swap => builder.swap(&subject)?,
            _ => builder.close(&subject, strategy)?,
        }
        match shape {
            Shape::Spaced(width) => builder.pad(width),
            Shape::Rotated => builder.rotate(),
            Shape::Plain if subject.updates_memory() && path.from != Operand::Memory => builder.rotate(),
            _ => {}
        }

        let repeats_a_register = subject
            .inputs
            .iter()
            .filter(|input| input.free && input.at.meets(subject.input(path.from).unwrap_or(from).at))
            .count()
            > 1;
        let draft = builder.draft;
        let program = draft.program()?;
        let effects = proof::decoded(&draft, &program)?;
        let claim = match shape {
            // It gives no figure of its own.
            Shape::Control => None,
            // Whether one register twice still makes a chain is what that case is there to find out.
            _ if repeats_a_register => (shape != Shape::Lean).then_some(Claim::NoOther),
            Shape::Lean => Some(Claim::Wanted),
            _ => Some(Claim::OnlyWanted),
        };
        claim.map_or(Ok(()), |claim| proof::prove(&draft, &effects, claim))?;
        let can_lengthen = strategy != Strategy::Swap
            && !subject.is_x87()
            && !subject.stepped.contains(&from.operand)
            && (from.is_general() || to.is_general());
        let fails_to_forward = match from.place {
            Place::Memory { size, .. } => strategy == Strategy::Partner && draft.access_size(from.place) < Some(size),
            _ => false,
        };
        if subject.is_x87() || matches!(shape, Shape::Lengthened(_)) {
            let has_partner = draft.roles().any(|role| matches!(role, Role::Partner(_)));
            strategy = if has_partner { Strategy::Partner } else { Strategy::Alias };
        }
        Ok(Chain {
            program,
            strategy,
            repeats_a_register,
            can_lengthen,
            forwards_general: [from, to].iter().any(|end| end.operand == Operand::Memory)
                && [from, to].iter().all(|end| end.file().is_none_or(|file| file == File::General)),
            fails_to_forward,
            vector_ends: [from, to].map(|end| end.file() == Some(File::Vector)),
            has_load: from.operand.is_address() && subject.uses_cell()
                || to.operand == Operand::Memory && subject.stepped.contains(&from.operand),
            subjects: draft.roles().filter(|role| matches!(role, Role::Subject { .. })).count(),
            roles: draft.roles().collect(),
            is_simd: [from, to].iter().all(|end| matches!(end.file(), Some(File::Vector | File::Mask | File::Mmx))),
        })
    }
}
