//! The code to be timed, and how it is chosen if no function is named: regions, or all that there is.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use iced_x86::{FlowControl, Instruction, Mnemonic, Register};

use super::image::{Function, FunctionKind, Linked};
use super::loops::{falls_through, jump_target};
use super::scan::MarkedRegion;
use crate::sorted::SortedMap;
use crate::text::{Line, Source};
use crate::x86::decode;

const FIRST_LINE: Line = Line(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeShape {
    /// It runs off its end, so that copies can follow each other.
    Straight,
    /// It branches back to its entry.
    Loop,
    /// It returns.
    Function,
}

/// What is timed of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    /// Each innermost loop, or all of a function that has none.
    #[default]
    Loops,
    /// One call.
    Whole,
    /// As `Loops`, for code that will not run. Of many functions, only the loops that can be read count.
    Survey,
}

#[derive(Clone, Debug)]
pub struct Excerpt {
    /// None if it is all of its file.
    pub name: Option<String>,
    pub shape: CodeShape,
    pub entry: u64,
    /// By address, and never empty.
    pub instructions: Vec<Instruction>,
    /// It is one of several that a library keeps for different CPUs.
    pub is_variant: bool,
    /// What was asked for, if it is of a function.
    pub extent: Extent,
    /// It is known that its backward branches close no loop.
    pub has_no_loop: bool,
    /// For a loop of a function: the registers that hold the addresses of tables when it starts.
    pub tables: Vec<(Register, u64)>,
    /// For a loop of a function: the name of the loop round it, which is not timed.
    pub outer_loop: Option<String>,
    /// The region that it is, if it is one.
    pub region: Option<MarkedRegion>,
}

fn is_padding(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Nop
}

/// Whether the code returns, and cannot run off its end.
fn is_function(linked: &Linked, instructions: &[Instruction]) -> bool {
    let last = instructions.iter().rev().find(|found| !is_padding(found) && found.mnemonic() != Mnemonic::Int3);
    let calls_away = |last: &Instruction| {
        last.is_call_near_indirect()
            || last.is_call_near()
                && !(instructions[0].ip()..last.ip()).contains(&last.near_branch_target())
                && linked.instruction_at(last.near_branch_target()).is_none()
    };
    instructions.iter().any(|instruction| instruction.flow_control() == FlowControl::Return)
        && last.is_some_and(|last| !falls_through(last) || calls_away(last))
}

impl Excerpt {
    pub(super) fn new(name: Option<String>, shape: CodeShape, entry: u64, instructions: Vec<Instruction>) -> Self {
        let (is_variant, has_no_loop) = (false, false);
        Self {
            name,
            shape,
            entry,
            instructions,
            is_variant,
            has_no_loop,
            tables: Vec::new(),
            outer_loop: None,
            extent: Extent::Loops,
            region: None,
        }
    }

    /// None if the range holds no code.
    pub fn of_range(linked: &Linked, name: Option<String>, range: &Range<u64>) -> Option<Self> {
        let mut instructions = decode(linked.bytes(range), range.start);
        let (mut entry, last) = (instructions.first()?.ip(), instructions.iter().rposition(|found| !is_padding(found)));
        let mut shape = if is_function(linked, &instructions) { CodeShape::Function } else { CodeShape::Straight };
        // The padding that aligns a loop, or whatever follows it, is no part of it.
        let padded = |start: usize| start + instructions[start..].iter().take_while(|found| is_padding(found)).count();
        // Nor is the jump by which a loop is entered at its test.
        let enters = |jump: &Instruction| {
            jump.is_jmp_short_or_near() && (jump.next_ip()..range.end).contains(&jump.near_branch_target())
        };
        let padding = padded(0);
        let padding = if instructions.get(padding).is_some_and(enters) { padded(padding + 1) } else { padding };
        if let Some(last) = last.filter(|&last| instructions[last + 1..].iter().all(|found| found.len() > 1))
            && let Some(top) = instructions[..=padding.min(last)]
                .iter()
                .position(|found| Some(found.ip()) == jump_target(&instructions[last]))
            && shape == CodeShape::Straight
        {
            instructions = instructions[top..=last].into();
            (shape, entry) = (CodeShape::Loop, instructions[0].ip());
        }
        Some(Self::new(name, shape, entry, instructions))
    }

    /// What its record leaves out, and why.
    pub fn omissions(&self, linked: &Linked) -> impl Iterator<Item = String> {
        let outer = self.outer_loop.iter().map(|outer| format!("this is an inner loop; the loop round it, at {outer}, has no record, and `snippet --whole` times a call with both"));
        outer.chain(linked.debug.line(self.entry).err())
    }

    pub fn holds(&self, address: u64) -> bool {
        self.instruction_at(address).is_some()
    }

    pub fn instruction_at(&self, address: u64) -> Option<&Instruction> {
        self.instructions
            .binary_search_by_key(&address, Instruction::ip)
            .ok()
            .map(|position| &self.instructions[position])
    }

    pub fn range(&self) -> Range<u64> {
        self.instructions[0].ip()..self.instructions[self.instructions.len() - 1].next_ip()
    }
}

/// The code between each pair of IACA's markers, which OSACA and uiCA read too.
pub fn between_markers(linked: &Linked) -> Vec<Excerpt> {
    // `mov ebx, 111` before a NOP with two prefixes, or for MSVC `mov byte ptr gs:[111], 111`.
    let markers = |number: u8| {
        [vec![0xbb, number, 0, 0, 0, 0x64, 0x67, 0x90], vec![0x65, 0xc6, 0x04, 0x25, number, 0, 0, 0, number]]
    };
    let mut ranges = Vec::new();
    for (section, (start, end)) in linked
        .sections
        .iter()
        .flat_map(|section| markers(111).into_iter().zip(markers(222)).map(move |pair| (section, pair)))
    {
        let code = linked.bytes(section);
        let ends: Vec<usize> = memchr::memmem::find_iter(code, &end).collect();
        for first in memchr::memmem::find_iter(code, &start).map(|position| position + start.len()) {
            let last = ends.get(ends.partition_point(|&end| end < first));
            ranges.extend(last.map(|&last| section.start + first as u64..section.start + last as u64));
        }
    }
    let name = |number: usize| (ranges.len() > 1).then(|| number.to_string());
    (1..).zip(&ranges).filter_map(|(number, range)| Excerpt::of_range(linked, name(number), range)).collect()
}

/// Each line of a file of hex.
pub fn blocks(linked: &Linked) -> Vec<Excerpt> {
    let name = |range: &Range<u64>| {
        linked.line_at(range.start).filter(|_| linked.sections.len() > 1).map(|line| line.to_string())
    };
    linked.sections.iter().filter_map(|range| Excerpt::of_range(linked, name(range), range)).collect()
}

/// All the code of a text that has no regions.
pub fn whole(source: &Source, linked: &Linked) -> Result<Excerpt> {
    const REMEDY: &str = "name one with --function, or put LLVM-MCA-BEGIN and LLVM-MCA-END round what is to be timed";
    let at = |address: u64, why: String| source.error(linked.line_at(address).unwrap_or(FIRST_LINE), why);
    let starts_afresh = |function: &&Function| function.kind != FunctionKind::Label || function.symbol.contains('(');
    let mut functions: Vec<&Function> = linked.functions.iter().filter(starts_afresh).collect();
    functions.dedup_by_key(|function| function.address);
    if let [first, second, ..] = functions[..] {
        let names = format!("`{}`, `{}`", first.name(), second.name());
        return Err(at(second.address, format!("there are several functions ({names}); {REMEDY}")));
    } else if let [_, second, ..] = &linked.sections[..] {
        return Err(at(second.start, format!("this starts a second section of code; {REMEDY}")));
    }
    let whole = linked.sections.first().and_then(|range| Excerpt::of_range(linked, None, range));
    whole.ok_or_else(|| {
        source.error(FIRST_LINE, "no instructions to time; write some outside any data or set-up section")
    })
}

pub fn regions(source: &Source, linked: &Linked, regions: &[MarkedRegion]) -> Result<Vec<Excerpt>> {
    // A line in `.rept` has several marks, of which the first counts.
    let marks: SortedMap<Line, u64> = linked.marks.iter().rev().map(|&(address, line)| (line, address)).collect();
    let address = |line: Line| marks.get(&line).copied();
    let mut namesakes: HashMap<&str, usize> = HashMap::new();
    regions.iter().for_each(|region| *namesakes.entry(&region.name).or_default() += 1);
    let mut found = Vec::new();
    for (number, region) in (1..).zip(regions) {
        // A region in a branch of `.if` that was not taken has no address.
        let Some(start) = address(region.begin) else { continue };
        let is_ambiguous = region.name.is_empty() || namesakes[&*region.name] > 1;
        let name = if is_ambiguous { format!("{}{number}", region.name) } else { region.name.clone() };
        let name = Some(name).filter(|_| regions.len() > 1 || !region.name.is_empty());
        let excerpt = linked.sections.iter().find(|section| section.contains(&start)).and_then(|section| {
            let end = region.end.map_or(Some(section.end), address).filter(|&end| start < end && end <= section.end)?;
            Excerpt::of_range(linked, name, &(start..end))
        });
        let excerpt = excerpt.ok_or_else(|| {
            source.error(region.begin, "no instructions in this region, or it ends in another section")
        })?;
        found.push(Excerpt { region: Some(region.clone()), ..excerpt });
    }
    if found.is_empty() { Err(source.error(regions[0].begin, "no instructions in any region")) } else { Ok(found) }
}
