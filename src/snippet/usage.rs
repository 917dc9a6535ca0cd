//! How code uses the registers that it has not set itself: as numbers of some type, or as addresses.

use std::collections::BTreeMap;

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, UsedMemory};

use crate::x86::{Class, Element, Locations, Start, Tracer};

/// What the memory behind a pointer should hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// None if it is only copied about.
    Numbers(Option<Element>),
    Pointers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Pointer(Contents),
    /// An index, or the upper half of a dividend.
    Zero,
    Mask,
    /// None if it is only copied about.
    Number(Option<Element>),
}

/// Which starting register a value comes from.
#[derive(Clone, Copy, Debug)]
enum Origin {
    Itself(Register),
    LoadedThrough(Register),
}

#[derive(Debug, Default)]
pub struct Usage {
    /// By whole register.
    pub uses: BTreeMap<Register, Use>,
    /// Each vector, mask and MMX register that is read before it is written, at its widest.
    pub inputs: Vec<Register>,
    /// How many numbers it expects on the x87 stack.
    pub x87_depth: usize,
    /// The type of the first arithmetic, for values whose own use does not tell.
    pub element: Option<Element>,
}

/// The type that an instruction computes on, unless it only moves bits.
fn arithmetic(instruction: &Instruction) -> Option<Element> {
    const NEUTRAL: [&str; 12] =
        ["mov", "broadcast", "shuf", "unpck", "perm", "blend", "insert", "extract", "and", "or", "gather", "lea"];
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    (!NEUTRAL.iter().any(|part| name.contains(part))).then(|| Element::of(instruction.code()))
}

impl Usage {
    pub fn of(instructions: &[Instruction]) -> Self {
        let mut usage = Self::default();
        let valid: Vec<Instruction> =
            instructions.iter().copied().filter(|instruction| !instruction.is_invalid()).collect();
        usage.find_addresses(&valid);
        usage.find_numbers(&valid);
        usage
    }

    fn point(&mut self, origin: Origin, element: Option<Element>) {
        let (Origin::Itself(register) | Origin::LoadedThrough(register)) = origin;
        let contents = match (origin, self.uses.get(&register)) {
            (Origin::LoadedThrough(_), _) | (_, Some(Use::Pointer(Contents::Pointers))) => Contents::Pointers,
            (_, Some(Use::Pointer(Contents::Numbers(known)))) => Contents::Numbers(known.or(element)),
            _ => Contents::Numbers(element),
        };
        self.uses.insert(register, Use::Pointer(contents));
    }

    /// Of the registers in one address, one is the pointer and the rest are offsets. If the
    /// displacement or the segment is an address already, all are offsets.
    fn note_access(
        &mut self,
        access: &UsedMemory,
        origins: &[Option<Origin>; 16],
        element: Option<Element>,
    ) -> Option<Origin> {
        const LOWEST_ADDRESS: i64 = 1 << 20;
        let origin = |register: Register| origins[register.is_gpr().then(|| register.full_register().number())?];
        let has_address =
            access.displacement() as i64 >= LOWEST_ADDRESS || matches!(access.segment(), Register::FS | Register::GS);
        let pointer =
            origin(access.base()).or(origin(access.index()).filter(|_| access.scale() == 1)).filter(|_| !has_address);
        pointer.into_iter().for_each(|pointer| self.point(pointer, element));
        for register in [access.base(), access.index()] {
            match origin(register) {
                Some(Origin::Itself(offset)) => _ = self.uses.entry(offset).or_insert(Use::Zero),
                _ if register.is_vector_register() => _ = self.uses.insert(register.full_register(), Use::Zero),
                _ => {}
            }
        }
        pointer
    }

    /// Follows copies, sums and loads. Two passes, since a loaded pointer is often used in the next.
    fn find_addresses(&mut self, instructions: &[Instruction]) {
        let mut origins: [Option<Origin>; 16] =
            std::array::from_fn(|number| Some(Origin::Itself(Class::R64.register(number))));
        let mut factory = InstructionInfoFactory::new();
        for instruction in instructions.iter().chain(instructions) {
            let info = factory.info(instruction);
            let accesses = info.used_memory().iter().filter(|access| access.access() != OpAccess::NoMemAccess);
            let through: Vec<_> =
                accesses.filter_map(|access| self.note_access(access, &origins, arithmetic(instruction))).collect();
            let origin = |register: Register| origins[register.is_gpr().then(|| register.full_register().number())?];
            let result = match (instruction.mnemonic(), through.first()) {
                (Mnemonic::Lea, _) => origin(instruction.memory_base()),
                (Mnemonic::Mov, None) => origin(instruction.op1_register()),
                (Mnemonic::Mov, Some(Origin::Itself(pointer) | Origin::LoadedThrough(pointer))) => {
                    Some(Origin::LoadedThrough(*pointer))
                }
                _ => None,
            };
            // A register that is read as well as written, as by `add`, stays what it was.
            let destination = instruction.op0_register();
            if instruction.op0_kind() == OpKind::Register
                && destination.is_gpr()
                && info.op0_access() == OpAccess::Write
            {
                origins[destination.full_register().number()] = result;
            }
            if matches!(instruction.mnemonic(), Mnemonic::Div | Mnemonic::Idiv)
                && destination.full_register() != Register::RDX
            {
                self.uses.entry(Register::RDX).or_insert(Use::Zero);
            }
            if instruction.is_vsib() && instruction.op2_register().is_vector_register() {
                self.uses.insert(instruction.op2_register().full_register(), Use::Mask);
            }
        }
    }

    fn find_numbers(&mut self, instructions: &[Instruction]) {
        let (blank, mut factory) = (Start::default(), InstructionInfoFactory::new());
        let (mut tracer, mut written, mut unset) = (Tracer::new(&blank), Locations::NONE, Locations::NONE);
        for instruction in instructions {
            let effects = tracer.step(instruction);
            unset |= effects.reads - written;
            written |= effects.writes;
            let is_read = |register: &Register| {
                !register.is_gpr() && !register.is_st() && (unset & effects.reads).meets(Locations::register(*register))
            };
            let info = factory.info(instruction);
            let read = info
                .used_registers()
                .iter()
                .filter(|used| used.access() != OpAccess::Write)
                .map(|used| used.register());
            for register in read.filter(is_read) {
                self.inputs.push(register);
                if let Use::Number(known) = self.uses.entry(register.full_register()).or_insert(Use::Number(None)) {
                    *known = known.or(arithmetic(instruction));
                }
            }
            self.element = self.element.or(arithmetic(instruction).filter(|element| element.is_float()));
        }
        self.inputs.sort();
        self.inputs.dedup();
        self.x87_depth = (0..8)
            .rfind(|&slot| unset.meets(Locations::register(Class::St.register(slot))))
            .map_or(0, |deepest| deepest + 1);
    }
}
