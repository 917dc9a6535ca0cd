//! Code and data at the addresses where they will run, whatever file they came from.

mod binary;
mod debug;
mod elf;
mod indirect;
mod link;
mod names;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};

#[cfg(test)]
pub use binary::parse_binary;
pub use binary::{is_binary, read_binary, read_code};
pub use debug::SourceLine;
pub use indirect::unresolved;
pub use link::link_assembled;
pub use names::{Function, FunctionKind, FunctionName};

use self::debug::DebugInfo;
use self::indirect::IndirectFunctions;

use crate::text::Line;
use crate::x86::{fields, layout, writes_memory};

#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub address: u64,
    /// Zeros follow these, up to `size`.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub is_code: bool,
}

impl Segment {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    /// The bytes that it has of a range, less any zeros at the end that are only implied.
    pub fn slice(&self, range: &Range<u64>) -> &[u8] {
        let offset = |address: u64| (address.saturating_sub(self.address) as usize).min(self.bytes.len());
        &self.bytes[offset(range.start)..offset(range.end)]
    }
}

#[derive(Debug, Default)]
pub struct Linked {
    pub segments: Vec<Segment>,
    /// The user's executable sections that hold anything.
    pub sections: Vec<Range<u64>>,
    /// The set-up sections, each with the line that opens it.
    pub setups: Vec<(Line, Range<u64>)>,
    /// By address.
    pub functions: Vec<Function>,
    /// By address.
    pub marks: Vec<(u64, Line)>,
    /// References that lead nowhere, by their address. They matter only in code that runs.
    pub unresolved: BTreeMap<u64, String>,
    /// What has been added to the addresses that a linked file gives.
    pub bias: Option<u64>,
    /// The symbols that nothing here defines, each with the number of its place.
    externals: HashMap<String, u64>,
    indirect: IndirectFunctions,
    pub(super) debug: DebugInfo,
}

/// The room for an outside symbol, which may be an array. It is odd, so that two do not share cache sets.
const EXTERNAL_BYTES: u64 = 0x1_0140;

impl Linked {
    /// Blocks of machine code, each a section of its own.
    pub fn of_blocks(blocks: &[(Line, Vec<u8>)]) -> Self {
        let (mut linked, mut code) = (Self::default(), Vec::new());
        for (line, bytes) in blocks {
            code.resize(code.len().next_multiple_of(layout::CACHE_LINE as usize), 0);
            let start = layout::IMAGE + code.len() as u64;
            linked.sections.push(start..start + bytes.len() as u64);
            linked.marks.push((start, *line));
            code.extend(bytes);
        }
        linked.segments.push(Segment { address: layout::IMAGE, size: code.len() as u64, bytes: code, is_code: true });
        linked
    }

    pub fn segment(&self, address: u64) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.range().contains(&address))
    }

    /// Cut short where the segment ends.
    pub fn bytes(&self, range: &Range<u64>) -> &[u8] {
        self.segment(range.start).map_or(&[], |segment| segment.slice(range))
    }

    pub fn encoding(&self, instruction: &Instruction) -> &[u8] {
        self.bytes(&(instruction.ip()..instruction.next_ip()))
    }

    pub fn instruction_at(&self, address: u64) -> Option<Instruction> {
        const LONGEST_INSTRUCTION: u64 = 15;
        let bytes =
            self.segment(address).filter(|segment| segment.is_code)?.slice(&(address..address + LONGEST_INSTRUCTION));
        Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).into_iter().next()
    }

    pub fn line_at(&self, address: u64) -> Option<Line> {
        self.segment(address).filter(|segment| segment.is_code)?;
        self.marks[..self.marks.partition_point(|(start, _)| *start <= address)].last().map(|(_, line)| *line)
    }

    pub fn function_at(&self, address: u64) -> Option<&Function> {
        let nearest = self.functions[..self.functions.partition_point(|found| found.address <= address)].last()?;
        (nearest.size == 0 || address - nearest.address < nearest.size).then_some(nearest)
    }

    /// An address as `--function` takes it.
    pub fn file_address(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias.unwrap_or(0))
    }

    /// None without debug information that can be read.
    pub fn source_line(&self, address: u64) -> Option<SourceLine> {
        self.debug.line(address).ok().flatten()
    }

    pub fn unresolved_in(&self, instruction: &Instruction) -> Option<&str> {
        let first = self.unresolved.range(instruction.ip()..instruction.next_ip()).next();
        first.map(|(_, why)| why.as_str())
    }

    /// The outside symbol whose place holds an address.
    pub fn external_at(&self, address: u64) -> Option<&str> {
        let number = address.checked_sub(layout::OUTSIDE.start)? / EXTERNAL_BYTES;
        self.externals.iter().find(|(_, own)| **own == number).map(|(name, _)| name.as_str())
    }

    /// A place for a symbol that nothing here defines. Data can be given memory there; a call faults.
    fn external(&mut self, name: &str) -> u64 {
        const PLACES: u64 = (layout::OUTSIDE.end - layout::OUTSIDE.start) / EXTERNAL_BYTES;
        let next = self.externals.len() as u64;
        let number = if next < PLACES {
            *self.externals.entry(name.into()).or_insert(next)
        } else {
            *self.externals.get(name).unwrap_or(&PLACES)
        };
        layout::OUTSIDE.start + number * EXTERNAL_BYTES
    }

    fn patch(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        let segment = self.segments.iter_mut().find(|segment| segment.range().contains(&address))?;
        segment.bytes.get_mut((address - segment.address) as usize..)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// Code that was copied as bytes still refers to the globals of the program that it came from.
    /// Such an instruction is pointed at memory of its own, aligned as its operand would have been.
    pub fn relocate_global(&mut self, instruction: &mut Instruction) {
        const SPREAD: u64 = 1 << 20;
        let target = instruction.ip_rel_memory_address();
        let is_resolved = match self.segment(target) {
            _ if !instruction.is_ip_rel_memory_operand() || self.external_at(target).is_some() => true,
            _ if instruction.mnemonic() == Mnemonic::Lea && self.segment(target.wrapping_sub(1)).is_some() => true,
            Some(segment) if segment.is_code => target != instruction.next_ip() && !writes_memory(instruction),
            segment => segment.is_some(),
        };
        if is_resolved {
            return;
        }
        let alignment = instruction.memory_size().size().next_power_of_two() as u64;
        let relocated = layout::GLOBALS + target % SPREAD / alignment * alignment;
        let field = instruction.ip() + fields(self.encoding(instruction)).displacement_offset() as u64;
        self.patch(field, &(relocated.wrapping_sub(instruction.next_ip()) as u32).to_le_bytes());
        instruction.set_memory_displacement64(relocated);
    }
}
