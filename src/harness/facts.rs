//! What can be said about a snippet from its instructions, and from their trace.

use iced_x86::{CpuidFeature, FlowControl, Instruction, OpKind, Register};

use super::flow::BranchRole;
use super::snippet::Snippet;
use super::trial::{BranchStats, Harness, L1_BYTES};
use crate::catalog::Form;
use crate::input::CodeShape;
use crate::record::{Branch, Warning, WarningKind};
use crate::sorted::SortedSet;
use crate::x86::{Class, Element, Features, Locations, carried, register_name, trace};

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
    /// The registers that are set again before each pass.
    pub fn reset_locations(&self) -> Locations {
        self.harness().into_iter().flat_map(|harness| &harness.reset).copied().map(Locations::register).collect()
    }

    /// The first extension that the code needs and the CPU lacks, with the address of its use.
    pub fn missing(&self, features: Features) -> Option<(CpuidFeature, u64)> {
        let mut listed = self.piece().instructions_with_setup().filter(|found| Form::of_instruction(found).is_some());
        listed.find_map(|instruction| {
            Some((features.missing(instruction.code()).filter(|found| !HINTS.contains(found))?, instruction.ip()))
        })
    }

    /// The instructions that run in a pass: those that were seen to, or all if none branches.
    pub fn path(&self) -> Option<&[Instruction]> {
        let is_straight = self.instructions.iter().all(|instruction| instruction.flow_control() == FlowControl::Next);
        let trace = self.harness().map(|harness| &harness.trace).filter(|trace| trace.is_whole);
        let steady = trace.filter(|trace| trace.instructions == trace.passes * trace.path.len());
        if is_straight { Some(&self.instructions) } else { steady.map(|trace| &trace.path[..]) }
    }

    pub fn instructions_per_pass(&self) -> Option<f64> {
        let trace = self.harness().map(|harness| &harness.trace).filter(|trace| trace.is_whole);
        self.path().map(|path| path.len() as f64).or(trace.map(|trace| trace.instructions as f64 / trace.passes as f64))
    }

    pub fn flops_per_pass(&self) -> Option<f64> {
        Some(self.path()?.iter().map(flops).sum()).filter(|&count| count > 0.0)
    }

    /// The conditional branches that ran, but for one that closes the loop and was always taken.
    pub fn branches(&self) -> Vec<Branch> {
        let branches = self.harness().into_iter().flat_map(|harness| &harness.trace.branches);
        let closes = |branch: &Instruction| self.is_loop() && branch.near_branch_target() == self.piece().excerpt.entry;
        let told = branches.filter(|stats| {
            stats.branch.flow_control() == FlowControl::ConditionalBranch
                && !(closes(&stats.branch) && stats.taken == stats.seen)
        });
        let branch = |stats: &BranchStats| Branch {
            location: self.piece().location(stats.branch.ip()).unwrap_or_default(),
            mnemonic: format!("{:?}", stats.branch.mnemonic()).to_lowercase(),
            taken: (100.0 * stats.taken as f64 / stats.seen as f64).round() / 100.0,
        };
        told.map(branch).collect()
    }

    /// What is set again before each pass.
    pub fn resets(&self) -> Vec<String> {
        let Some(harness) = self.harness() else { return Vec::new() };
        harness.reset.iter().copied().map(register_name).chain(harness.resets_memory.then(|| "memory".into())).collect()
    }

    /// The registers whose value depends on their own in the last pass, named as the code names them.
    pub fn carriers(&self) -> Vec<String> {
        if self.is_called_whole() {
            return Vec::new();
        }
        let mut valid = self.path().unwrap_or(&self.instructions).to_vec();
        valid.retain(|instruction| !instruction.is_invalid());
        let effects = trace(&valid, &self.harness().map_or(&self.program, |harness| &harness.once).start);
        // The core keeps track of a stack pointer that only steps, and nothing waits for it.
        let stack =
            effects.iter().map(|effects| effects.stepped).collect::<Locations>() & Locations::register(Register::RSP);
        let operands = valid
            .iter()
            .flat_map(|instruction| (0..instruction.op_count()).map(|position| instruction.op_register(position)));
        let vectors: SortedSet<Register> =
            operands.filter(|register| Class::of(*register).is_some() && register.is_vector_register()).collect();
        let mut carried = carried(&effects) - stack - self.reset_locations();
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

    /// What the trial runs had to do, or could not.
    fn scaffold_notes(&self, harness: &Harness) -> Vec<Warning> {
        use WarningKind::{Harness, Request};
        let (is_unrolled, asked) = (self.is_loop() && harness.sized_loops.is_none(), self.analyzed.working_set);
        let notes = [
            (
                is_unrolled,
                Harness,
                "the loop could not be given a count, so copies of it were timed, each leading into the next",
            ),
            (
                harness.is_reset_for_drift,
                Harness,
                "the code cannot run on from what it leaves, so what `reset` names is set again before each pass; that adds instructions, and cuts any chain through it",
            ),
            (
                harness.is_spaced && !is_unrolled,
                Harness,
                "unused bytes were put after each taken branch, as branches are slow when packed more tightly than in a real program",
            ),
            (
                harness.has_extra_memory,
                Harness,
                "the code reaches for addresses that nothing defines, so memory was mapped there",
            ),
            (
                harness.is_reseeded,
                Harness,
                "the code does not keep going on ones, so other starting values were chosen; `start` has them",
            ),
            (
                asked.is_some() && !harness.trace.moves(),
                Request,
                "--working-set changes nothing, as the code does not move through memory",
            ),
            (
                asked.is_none() && harness.footprint > Some(2 * L1_BYTES),
                Harness,
                "the data is larger than the first-level cache of most cores",
            ),
        ];
        notes.into_iter().filter(|(applies, ..)| *applies).map(|(_, kind, text)| kind.saying(text)).collect()
    }

    /// What may make the figure a surprise. Only code that the user wrote gets advice to change it.
    pub fn warnings(&self, carriers: &[String]) -> Vec<Warning> {
        let (shape, is_written) = (self.piece().excerpt.shape, self.piece().is_assembly());
        let advised = |text: &str, advice: &str| {
            if is_written && shape == CodeShape::Straight { format!("{text}; {advice}") } else { text.into() }
        };
        let mut warnings: Vec<Warning> =
            self.piece().remarks.iter().map(|text| WarningKind::Harness.saying(text)).collect();
        warnings.extend(self.harness().map(|harness| self.scaffold_notes(harness)).unwrap_or_default());
        warnings.extend(self.harness().map(|harness| self.data_notes(harness)).unwrap_or_default());
        if self.is_called_whole() {
            return warnings;
        } else if carriers.is_empty() && shape != CodeShape::Loop {
            let text = "no dependency is carried from one pass to the next, so this is a throughput, and not comparable with a latency";
            warnings.push(WarningKind::NoDependency.saying(advised(text, "feed a result back to get one")));
        }
        if self.analyzed.flow.tests.iter().any(|test| test.role == BranchRole::Back)
            && !self.piece().excerpt.has_no_loop
        {
            let text = "a pass includes a whole loop, whose bound is 1 unless set, as by `--set 'rsi:i64 1000'`";
            let advice =
                if self.piece().linked.functions.is_empty() { "a region round the loop" } else { "--function" };
            warnings.push(WarningKind::Harness.saying(format!("{text}; {advice} gives the cycles of an iteration")));
        }
        if self.instructions.len() > MICRO_OP_CACHE && shape != CodeShape::Function {
            let text = format!(
                "the body of {} instructions may have outgrown the micro-op cache, so decoding may be the limit",
                self.instructions.len()
            );
            warnings.push(WarningKind::FrontEnd.saying(advised(&text, "unroll less")));
        }
        warnings
    }
}
