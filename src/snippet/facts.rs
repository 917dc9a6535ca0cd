//! What can be said about a snippet from its instructions alone.

use std::collections::BTreeSet;

use iced_x86::{CpuidFeature, FlowControl, Instruction, OpKind, Register};

use super::Snippet;
use crate::catalog::Form;
use crate::record::{Warning, WarningKind};
use crate::x86::{Class, Element, Features, Locations, carried, feature_name, register_name, trace};

/// The smallest micro-op cache in a current core holds about this many instructions.
const MICRO_OP_CACHE: usize = 1500;

/// Hints that are NOPs on a CPU without them.
const HINTS: [CpuidFeature; 3] = [CpuidFeature::CET_IBT, CpuidFeature::CLDEMOTE, CpuidFeature::PREFETCHITI];

/// The operations that each lane does, by a part of the mnemonic. Compares, conversions, minima and
/// approximations count as none, as they do in LINPACK.
const OPERATIONS: [(&str, f64); 12] = [
    ("madd", 2.0),
    ("msub", 2.0),
    ("dpbf16", 4.0),
    ("dpp", 2.0),
    ("rsqrt", 0.0),
    ("sqrt", 1.0),
    ("addsub", 1.0),
    ("add", 1.0),
    ("sub", 1.0),
    ("mul", 1.0),
    ("div", 1.0),
    ("", 0.0),
];

fn flops(instruction: &Instruction) -> f64 {
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    let is_x87 = instruction.cpuid_features().contains(&CpuidFeature::FPU);
    let each = OPERATIONS.iter().find(|(part, _)| name.contains(part)).map_or(0.0, |(_, each)| *each);
    // The type of the memory operand is that of the whole operation, even in the register form.
    let data = instruction.op_code().memory_size();
    match Element::of_memory(data).is_float() && instruction.op0_kind() == OpKind::Register {
        _ if is_x87 => each,
        true => each * data.element_count() as f64,
        false => 0.0,
    }
}

impl Snippet {
    pub fn isa(&self) -> Vec<String> {
        let valid = self.instructions.iter().filter(|instruction| !instruction.is_invalid());
        let features: BTreeSet<CpuidFeature> =
            valid.flat_map(|instruction| instruction.cpuid_features()).copied().collect();
        features.into_iter().map(feature_name).collect()
    }

    /// The first extension that the code needs and the CPU lacks, with the address of its use.
    pub fn missing(&self, features: Features) -> Option<(CpuidFeature, u64)> {
        let setup = self.program.setup.instructions();
        let mut listed =
            setup.iter().chain(&self.instructions).filter(|instruction| Form::of_instruction(instruction).is_some());
        listed.find_map(|instruction| {
            Some((features.missing(instruction.code()).filter(|found| !HINTS.contains(found))?, instruction.ip()))
        })
    }

    /// Whether each instruction runs once in a pass.
    fn is_straight(&self) -> bool {
        self.instructions.iter().all(|instruction| instruction.flow_control() == FlowControl::Next)
    }

    pub fn instructions_per_pass(&self) -> Option<usize> {
        self.is_straight().then_some(self.instructions.len())
    }

    pub fn flops_per_pass(&self) -> Option<f64> {
        Some(self.instructions.iter().map(flops).sum()).filter(|&count| count > 0.0 && self.is_straight())
    }

    /// The registers whose value depends on their own in the last pass, named as the code names them.
    pub fn carriers(&self) -> Vec<String> {
        let valid: Vec<Instruction> =
            self.instructions.iter().copied().filter(|instruction| !instruction.is_invalid()).collect();
        let effects = trace(&valid, &self.program.start);
        // The core keeps track of a stack pointer that only steps, and nothing waits for it.
        let stack =
            effects.iter().map(|effects| effects.stepped).collect::<Locations>() & Locations::register(Register::RSP);
        let operands = valid
            .iter()
            .flat_map(|instruction| (0..instruction.op_count()).map(|position| instruction.op_register(position)));
        let vectors: BTreeSet<Register> =
            operands.filter(|register| Class::of(*register).is_some() && register.is_vector_register()).collect();
        let mut carried = carried(&effects) - stack;
        // Through a pointer that moves on, a pass does not read what the last one wrote.
        let pointers = valid.iter().flat_map(|instruction| [instruction.memory_base(), instruction.memory_index()]);
        if carried.meets(pointers.map(Locations::register).collect()) {
            carried = carried - Locations::MEMORY;
        }
        let mut names: Vec<String> = carried
            .iter()
            .map(|location| {
                let widest =
                    vectors.iter().rev().find(|register| Locations::register(**register).meets(location.into()));
                widest.map_or_else(|| location.name(), |register| register_name(*register))
            })
            .collect();
        names.dedup();
        names
    }

    /// What may make the figure a surprise.
    pub fn cautions(&self, carriers: &[String]) -> Vec<Warning> {
        let mut cautions: Vec<Warning> = self.remarks.iter().map(|text| WarningKind::Harness.saying(text)).collect();
        if carriers.is_empty() {
            cautions.push(WarningKind::NoDependency.saying("no dependency is carried from one pass to the next, so this is a throughput, and not comparable with a latency; feed a result back to get one"));
        }
        let goes_back = |jump: &Instruction| {
            jump.flow_control() == FlowControl::ConditionalBranch
                && (self.instructions[0].ip()..=jump.ip()).contains(&jump.near_branch_target())
        };
        if self.instructions.iter().any(goes_back) {
            cautions.push(WarningKind::Harness.saying("a pass includes a whole loop; a register that bounds it starts at 1 unless set, as by `# OPCYCLES-SET rsi:i64 1000`"));
        }
        if self.instructions.len() > MICRO_OP_CACHE {
            cautions.push(WarningKind::FrontEnd.saying(format!(
                "the body of {} instructions may have outgrown the micro-op cache, so decoding may be the limit; unroll less",
                self.instructions.len()
            )));
        }
        cautions
    }
}
