//! Loads an executable or a shared library as the system's loader would, but with no other library.

use anyhow::{Result, ensure};
use object::read::elf::{ElfFile64, ElfSymbol64, ProgramHeader, Rela, SectionHeader};
use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget, SymbolKind,
    elf,
};
use tiny_sort::stable::sort;

use super::debug::DebugInfo;
use super::{Function, FunctionKind, Linked, Segment};
use crate::input::limits::LARGEST_BINARY;
use crate::sys::memory::PAGE;
use crate::x86::layout;

pub fn function(symbol: &ElfSymbol64, address: u64, name: &str) -> Function {
    let kind = match symbol.kind() {
        _ if symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC => FunctionKind::Resolver,
        SymbolKind::Text => FunctionKind::Declared,
        _ => FunctionKind::Label,
    };
    Function { address, kind, symbol: name.into(), size: symbol.size() }
}

fn place_segments(file: &ElfFile64, linked: &mut Linked, bias: u64) -> Result<()> {
    let (endian, mut copied) = (file.endian(), 0);
    for header in file.elf_program_headers().iter().filter(|header| header.p_type(endian) == elf::PT_LOAD) {
        let (start, size) = (header.p_vaddr(endian).saturating_add(bias), header.p_memsz(endian));
        ensure!(
            start >= layout::LOWEST && start.saturating_add(size) <= layout::RESERVED.start,
            "a segment lies outside the addresses from {:#x} to {:#x}; give the object that has the function",
            layout::LOWEST,
            layout::RESERVED.start
        );
        let contents = header.data(endian, file.data()).ok().filter(|contents| contents.len() as u64 <= size);
        let contents =
            contents.ok_or_else(|| anyhow::anyhow!("the ELF file is damaged or cut short: a segment is missing"))?;
        copied += contents.len() as u64;
        ensure!(copied <= LARGEST_BINARY.bytes(), "its segments are larger than the limit of {LARGEST_BINARY}");
        let (lead, is_code) = (start % PAGE, header.p_flags(endian).0 & elf::PF_X.0 != 0);
        let bytes = [&vec![0; lead as usize], contents].concat();
        linked.segments.push(Segment { address: start - lead, bytes, size: size + lead, is_code });
        linked.sections.extend(is_code.then(|| start..start + contents.len() as u64));
    }
    Ok(())
}

fn relocate(file: &ElfFile64, linked: &mut Linked, bias: u64) -> Result<()> {
    for (offset, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let symbol = match (relocation.target(), file.dynamic_symbol_table()) {
            (RelocationTarget::Symbol(index), Some(table)) => Some(table.symbol_by_index(index)?),
            _ => None,
        };
        let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
        let slot = offset.wrapping_add(bias);
        let target = match (r_type, symbol) {
            (elf::R_X86_64_RELATIVE, _) => bias.wrapping_add_signed(relocation.addend()),
            (elf::R_X86_64_IRELATIVE, _) => linked.indirect_slot(slot, bias.wrapping_add_signed(relocation.addend())),
            (elf::R_X86_64_64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT, Some(symbol)) => {
                let own = symbol.address().wrapping_add(bias);
                let address = match symbol.elf_symbol().st_type() {
                    _ if symbol.is_undefined() => linked.external(symbol.name()?),
                    elf::STT_GNU_IFUNC => linked.indirect_slot(slot, own),
                    _ => own,
                };
                address.wrapping_add_signed(relocation.addend())
            }
            _ => continue,
        };
        linked.patch(slot, &target.to_le_bytes());
    }
    for section in file.elf_section_table().iter() {
        // A static program has no dynamic relocations, and fills its own slots from a table of the same form.
        let own = section.rela(file.endian(), file.data())?.filter(|_| file.dynamic_symbols().next().is_none());
        for entry in own.into_iter().flat_map(|(entries, _)| entries) {
            if entry.r_type(file.endian(), false) == elf::R_X86_64_IRELATIVE {
                let slot = entry.r_offset(file.endian()).wrapping_add(bias);
                let placeholder = linked.indirect_slot(slot, bias.wrapping_add_signed(entry.r_addend(file.endian())));
                linked.patch(slot, &placeholder.to_le_bytes());
            }
        }
        for offset in section.relr(file.endian(), file.data())?.into_iter().flatten() {
            let address = offset.wrapping_add(bias);
            if let Some(stored) = linked.bytes(&(address..address.saturating_add(8))).first_chunk() {
                linked.patch(address, &u64::from_le_bytes(*stored).wrapping_add(bias).to_le_bytes());
            }
        }
    }
    Ok(())
}

/// The names of the symbols, with their versions as `nm` writes them.
fn symbols<'a>(file: &'a ElfFile64) -> Result<Vec<(ElfSymbol64<'a, 'a>, String)>> {
    let versions = file.elf_section_table().versions(file.endian(), file.data())?.unwrap_or_default();
    let mut found = Vec::new();
    for symbol in file.dynamic_symbols() {
        let index = versions.version_index(file.endian(), symbol.index());
        let mark = if index.is_hidden() { "@" } else { "@@" };
        let version = versions.version(index.index())?.map(|version| String::from_utf8_lossy(version.name()));
        let name = symbol.name()?;
        found.push((symbol, version.map_or_else(|| name.into(), |version| format!("{name}{mark}{version}"))));
    }
    for symbol in file.symbols() {
        found.push((symbol, symbol.name()?.into()));
    }
    Ok(found)
}

pub fn load(file: &ElfFile64) -> Result<Linked> {
    const MOST_SEGMENTS: usize = 256;
    ensure!(
        file.elf_program_headers().len() <= MOST_SEGMENTS,
        "it has more than the limit of {MOST_SEGMENTS} segments"
    );
    let bias = if file.kind() == ObjectKind::Executable { 0 } else { layout::BINARY };
    let mut linked = Linked { bias: Some(bias), ..Linked::default() };
    place_segments(file, &mut linked, bias)?;
    for (symbol, name) in symbols(file)?.into_iter().filter(|(symbol, _)| !symbol.is_undefined()) {
        let address = symbol.address().wrapping_add(bias);
        let is_code = matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Unknown | SymbolKind::Label);
        if is_code && linked.sections.iter().any(|section| section.contains(&address)) && !name.is_empty() {
            linked.functions.push(function(&symbol, address, &name));
        }
    }
    sort(&mut linked.functions);
    relocate(file, &mut linked, bias)?;
    // The note comes with glibc's start-up code.
    linked.indirect.is_static_program =
        file.section_by_name(".note.ABI-tag").is_some() && !file.dynamic_symbols().any(|symbol| symbol.is_undefined());
    linked.debug = DebugInfo::of(file, bias, |section| Ok(section.data()?.into()));
    Ok(linked)
}
