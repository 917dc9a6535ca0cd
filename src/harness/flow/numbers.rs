//! The vector, mask and x87 registers that code reads before it writes them, and their types.

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use tiny_sort::stable::sort;

use crate::sorted::SortedMap;
use crate::x86::{Class, Element, Locations, Start, Tracer};

#[derive(Debug, Default)]
pub struct Numbers {
    /// Each vector, mask and MMX register that is read before it is written, at its widest.
    pub inputs: Vec<Register>,
    /// By whole register. None if it is only copied about.
    pub elements: SortedMap<Register, Option<Element>>,
    /// The vector registers that mask a gather.
    pub masks: Vec<Register>,
    /// How many numbers it expects on the x87 stack.
    pub x87_depth: usize,
    /// The type of the first arithmetic on floats, or else on vectors, for values whose own use does not tell.
    pub element: Option<Element>,
}

/// The type that an instruction computes on, unless it only moves bits.
pub fn arithmetic(instruction: &Instruction) -> Option<Element> {
    const NEUTRAL: [&str; 12] =
        ["mov", "broadcast", "shuf", "unpck", "perm", "blend", "insert", "extract", "and", "or", "gather", "lea"];
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    (!NEUTRAL.iter().any(|part| name.contains(part))).then(|| Element::of(instruction.code()))
}

/// Code that takes the bits of a vector's low lane, as a maths library does, takes those of a float.
fn float_by_its_bits(instruction: &Instruction) -> Option<Element> {
    match instruction.mnemonic() {
        _ if !instruction.op0_register().is_gpr() => None,
        Mnemonic::Movd | Mnemonic::Vmovd => Some(Element::Single),
        Mnemonic::Movq | Mnemonic::Vmovq => Some(Element::Double),
        _ => None,
    }
}

impl Numbers {
    pub fn of(instructions: &[Instruction]) -> Self {
        let (mut numbers, mut by_bits) = (Self::default(), Vec::new());
        let (blank, mut factory) = (Start::default(), InstructionInfoFactory::new());
        let (mut tracer, mut written, mut unset) = (Tracer::new(&blank), Locations::NONE, Locations::NONE);
        for instruction in instructions.iter().filter(|instruction| !instruction.is_invalid()) {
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
                numbers.inputs.push(register);
                let known = numbers.elements.entry(register.full_register()).or_default();
                *known = known.or(arithmetic(instruction));
                by_bits.extend(
                    float_by_its_bits(instruction).filter(|_| register.is_xmm()).map(|element| (register, element)),
                );
            }
            if instruction.is_vsib() && instruction.op2_register().is_vector_register() {
                numbers.masks.push(instruction.op2_register().full_register());
            }
            numbers.element = numbers.element.or(arithmetic(instruction).filter(|element| element.is_float()));
        }
        let on_vectors = instructions.iter().filter(|instruction| instruction.op0_register().is_vector_register());
        numbers.element = numbers.element.or_else(|| on_vectors.filter_map(arithmetic).next());
        for (register, element) in by_bits.into_iter().filter(|_| numbers.element.is_none_or(Element::is_float)) {
            numbers.elements.entry(register.full_register()).or_default().get_or_insert(element);
        }
        sort(&mut numbers.inputs);
        numbers.inputs.dedup();
        numbers.x87_depth = (0..8)
            .rfind(|&slot| unset.meets(Locations::register(Class::St.register(slot))))
            .map_or(0, |deepest| deepest + 1);
        numbers
    }
}
