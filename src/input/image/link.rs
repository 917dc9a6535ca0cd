//! Lays an object's sections out at fixed addresses, and resolves their references to each other.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::{ElfFile64, ElfSection64};
use object::{
    Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationTarget, SectionIndex, SectionKind,
    SymbolIndex, SymbolKind, SymbolSection, elf,
};
use tiny_sort::stable::{sort, sort_by_key};

use super::binary::refuse_lto;
use super::debug::DebugInfo;
use super::elf::function;
use super::{Linked, Segment};
use crate::input::limits::{LARGEST_BINARY, LARGEST_CODE, LARGEST_DATA};
use crate::input::scan::{MARKS_SECTION, SETUP_SECTION};
use crate::input::words::{pattern, without_aliases};
use crate::record::Parameters;
use crate::sys::memory::PAGE;
use crate::text::{Line, MiB};
use crate::x86::layout;

/// The segments of a linked object, in order.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum ImagePart {
    Code,
    Data,
}

struct Linker<'a> {
    file: &'a ElfFile64<'a>,
    /// For an object that was assembled from a user's text: how far into a cache line the code stood in a listing.
    assembled_at: Option<u64>,
    limits: [MiB; 2],
    linked: Linked,
    sections: HashMap<SectionIndex, u64>,
    commons: HashMap<SymbolIndex, u64>,
    /// The global offset table's entry for each value.
    entries: HashMap<u64, u64>,
    /// The procedure linkage table's entry for each indirect function.
    stubs: HashMap<SymbolIndex, u64>,
}

impl<'a> Linker<'a> {
    fn new(file: &'a ElfFile64, assembled_at: Option<u64>, base: u64, limits: [MiB; 2]) -> Self {
        let code = Segment { address: base, is_code: true, ..Segment::default() };
        let data = Segment { address: base + 2 * limits[0].bytes(), ..Segment::default() };
        let linked = Linked { segments: vec![code, data], ..Linked::default() };
        let (sections, commons, entries, stubs) = Default::default();
        Self { file, assembled_at, limits, linked, sections, commons, entries, stubs }
    }

    /// Appends `size` bytes that start with `contents`, and gives their address.
    fn place(&mut self, part: ImagePart, contents: &[u8], size: u64, align: u64) -> Result<u64> {
        let (segment, limit) = (&mut self.linked.segments[part as usize], self.limits[part as usize]);
        let lead = self.assembled_at.filter(|_| part == ImagePart::Code && segment.size == 0).unwrap_or(0);
        // A constant without `.align` is still aligned, as it would be at the start of a real section.
        let start = segment.size.next_multiple_of(align.clamp(layout::CACHE_LINE, PAGE)) + lead;
        let verb = if self.assembled_at.is_some() { "assembles to" } else { "has" };
        ensure!(start.saturating_add(size) <= limit.bytes(), "{verb} more than the limit of {limit} of {part}");
        if !contents.is_empty() {
            segment.bytes.resize(start as usize, 0);
            segment.bytes.extend(contents);
        }
        segment.size = start + size;
        Ok(segment.address + start)
    }

    /// The address that a relocation refers to, without its addend, or the name that nothing defines.
    fn target(&self, relocation: &Relocation) -> Result<Result<u64, &'a str>> {
        let RelocationTarget::Symbol(index) = relocation.target() else { return Ok(Ok(0)) };
        let symbol = self.file.symbol_by_index(index)?;
        let address = match symbol.section() {
            _ if self.stubs.contains_key(&index) => Some(self.stubs[&index]),
            _ if symbol.kind() == SymbolKind::Tls => Some(symbol.address()),
            SymbolSection::Absolute => Some(symbol.address()),
            SymbolSection::Section(section) => {
                self.sections.get(&section).map(|start| start.wrapping_add(symbol.address()))
            }
            _ => self.commons.get(&index).copied(),
        };
        Ok(address.ok_or(symbol.name()?))
    }

    fn table_entry(&mut self, value: u64) -> Result<u64> {
        if !self.entries.contains_key(&value) {
            let entry = self.place(ImagePart::Data, &value.to_le_bytes(), 8, 8)?;
            self.entries.insert(value, entry);
        }
        Ok(self.entries[&value])
    }

    /// A misspelt register assembles as the address of a symbol, and must not be given memory.
    fn note_external(&mut self, address: u64, name: &str, relocation: &Relocation) {
        let is_absolute = relocation.kind() == object::RelocationKind::Absolute;
        let is_call = relocation.kind() == object::RelocationKind::PltRelative;
        let may_be_slip = is_absolute && !name.starts_with(".L") && pattern!(r"^\w+$").is_match(name);
        if self.assembled_at.is_some() && (may_be_slip || is_call) {
            let why =
                format!("`{name}` is not a register, and nothing here defines it; check the spelling, or define it");
            self.linked.unresolved.insert(address, why);
        }
    }

    fn relocate(&mut self, address: u64, relocation: &Relocation) -> Result<()> {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { bail!("not an ELF relocation") };
        let target = self.target(relocation)?.unwrap_or_else(|name| {
            let name = &without_aliases(name);
            self.note_external(address, name, relocation);
            self.linked.external(name)
        });
        let (target, size, is_relative) = match r_type {
            elf::R_X86_64_64 => (target, 8, false),
            elf::R_X86_64_32 | elf::R_X86_64_32S | elf::R_X86_64_TPOFF32 | elf::R_X86_64_DTPOFF32 => (target, 4, false),
            elf::R_X86_64_PC64 => (target, 8, true),
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => (target, 4, true),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX | elf::R_X86_64_GOTTPOFF => {
                (self.table_entry(target)?, 4, true)
            }
            _ => bail!("this kind of reference needs a linker; use a plain label in a data section"),
        };
        let value = target.wrapping_add_signed(relocation.addend()).wrapping_sub(if is_relative { address } else { 0 });
        ensure!(size == 8 || i32::try_from(value as i64).is_ok(), "the address is out of reach of 32 bits");
        self.linked.patch(address, &value.to_le_bytes()[..size]).context("a reference lies outside its section")
    }

    fn place_sections(&mut self) -> Result<()> {
        for section in self.file.sections() {
            let name = section.name()?;
            let is_bookkeeping = name == MARKS_SECTION
                || [".debug", ".comment", ".note", ".eh_frame", ".llvm", ".gnu.lto"]
                    .iter()
                    .any(|start| name.starts_with(start));
            if is_bookkeeping || section.kind() == SectionKind::Metadata {
                continue;
            }
            let is_code = section.kind() == SectionKind::Text || name.eq_ignore_ascii_case(".text");
            let part = if is_code { ImagePart::Code } else { ImagePart::Data };
            let start = self.place(part, section.data()?, section.size(), section.align())?;
            self.sections.insert(section.index(), start);
            if let Some(line) = name.strip_prefix(SETUP_SECTION).and_then(|line| line.parse().ok()) {
                self.linked.setups.push((Line(line), start..start + section.size()));
            } else if is_code && section.size() > 0 {
                self.linked.sections.push(start..start + section.size());
            }
        }
        Ok(())
    }

    fn place_symbols(&mut self) -> Result<()> {
        for symbol in self.file.symbols() {
            let start = symbol.section_index().and_then(|section| self.sections.get(&section));
            let address = start.map(|start| start.wrapping_add(symbol.address()));
            let name = &without_aliases(symbol.name()?);
            let is_code = |address: &u64| self.linked.segments[ImagePart::Code as usize].range().contains(address);
            // The labels that compilers make up, where the assembler does not know them for local.
            let is_made_up = name.is_empty() || pattern!(r"^(\$|\.L|L(BB|tmp|func|\d))").is_match(name);
            if symbol.section() == SymbolSection::Common {
                let address = self.place(ImagePart::Data, &[], symbol.size(), layout::CACHE_LINE)?;
                self.commons.insert(symbol.index(), address);
            } else if let Some(address) = address.filter(|address| is_code(address) && !is_made_up) {
                self.linked.functions.push(function(&symbol, address, name));
            }
        }
        sort(&mut self.linked.functions);
        Ok(())
    }

    /// The symbol of an indirect function is its resolver, so a reference to it goes to a jump through a slot.
    fn place_stubs(&mut self) -> Result<()> {
        const JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
        for symbol in self.file.symbols().filter(|symbol| symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC) {
            let Some(&start) = symbol.section_index().and_then(|section| self.sections.get(&section)) else { continue };
            let slot = self.place(ImagePart::Data, &[0; 8], 8, 8)?;
            let stub = self.place(ImagePart::Code, &JUMP, JUMP.len() as u64, 1)?;
            let placeholder = self.linked.indirect_slot(slot, start.wrapping_add(symbol.address()));
            self.linked.patch(slot, &placeholder.to_le_bytes());
            self.linked.patch(stub + 2, &((slot - stub - JUMP.len() as u64) as u32).to_le_bytes());
            self.stubs.insert(symbol.index(), stub);
        }
        Ok(())
    }

    /// A section of debug information. It refers to code by address, and to its own kind by offset.
    fn debug_section(&self, section: &ElfSection64) -> Result<Vec<u8>> {
        let mut bytes = section.data()?.to_vec();
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = self.file.symbol_by_index(index)?;
            let start = symbol.section_index().and_then(|section| self.sections.get(&section)).unwrap_or(&0);
            let value = start.wrapping_add(symbol.address()).wrapping_add_signed(relocation.addend());
            let field =
                bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..usize::from(relocation.size() / 8)));
            let field = field.context("a reference lies outside its section")?;
            field.iter_mut().zip(value.to_le_bytes()).for_each(|(to, from)| *to = from);
        }
        Ok(bytes)
    }

    fn run(mut self) -> Result<Linked> {
        refuse_lto(self.file)?;
        self.place_sections()?;
        self.place_symbols()?;
        self.place_stubs()?;
        self.linked.debug = DebugInfo::of(self.file, 0, |section| self.debug_section(section));
        for section in self.file.sections() {
            let (start, is_marks) = (self.sections.get(&section.index()).copied(), section.name()? == MARKS_SECTION);
            for (offset, relocation) in section.relocations() {
                if let (true, Ok(Ok(target))) = (is_marks && self.assembled_at.is_some(), self.target(&relocation)) {
                    let rest = section.data()?.get(offset as usize + 4..);
                    let line = rest.and_then(|rest| rest.first_chunk()).context("a mark is cut short")?;
                    let line = Line(u32::from_le_bytes(*line) as usize);
                    self.linked.marks.push((target.wrapping_add_signed(relocation.addend()), line));
                } else if let Some(address) = start.map(|start| start.wrapping_add(offset))
                    && let Err(why) = self.relocate(address, &relocation)
                {
                    self.linked.unresolved.entry(address).or_insert_with(|| why.to_string());
                }
            }
        }
        sort_by_key(&mut self.linked.marks, |(address, _)| *address);
        Ok(self.linked)
    }
}

pub fn link_object(file: &ElfFile64) -> Result<Linked> {
    Linker::new(file, None, layout::BINARY, [LARGEST_BINARY; 2]).run()
}

/// `listed_at` is the address that a listing gave the code, whose alignment is kept.
pub fn link_assembled(object: &[u8], parameters: &Parameters, listed_at: u64) -> Result<Linked> {
    let file = ElfFile64::parse(object).context("the assembler wrote no 64-bit ELF object")?;
    ensure!(file.architecture() == object::Architecture::X86_64, "the assembler does not assemble for x86-64");
    for (name, &value) in parameters {
        let is_overridden = file.symbol_by_name(name).is_some_and(|symbol| symbol.address() != value as u64);
        ensure!(
            !is_overridden,
            "it sets `{name}` itself, over --param; put its default between `.ifndef {name}` and `.endif`"
        );
    }
    Linker::new(&file, Some(listed_at % layout::CACHE_LINE), layout::IMAGE, [LARGEST_CODE, LARGEST_DATA]).run()
}
