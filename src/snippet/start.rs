//! The state that a snippet starts from: sane defaults, and the user's annotations over them.

use std::ops::Range;

use anyhow::Result;
use iced_x86::{CpuidFeature, Register};

use super::MOST_MAPPED;
use super::annotation::{Annotation, Target, number};
use super::usage::{Contents, Usage, Use};
use super::view::View;
use crate::text::{Line, Source, did_you_mean};
use crate::x86::{Block, Class, Element, Features, Fill, Sandbox, Start, Value, layout};

/// Each pointer has a zone of its own, and starts near the middle, with over 1 MiB to either side.
const ZONE: u64 = 0x20_4000;

/// The flags that a program can set and go on running: the status flags, DF and AC.
const USER_FLAGS: u64 = 0x4_0cd5;
const DIRECTION_FLAG: u64 = 0x400;

/// Zones 0 to 15 are those of the general registers, and 16 is that of FS and GS.
fn zone(number: usize) -> (u64, u64) {
    let start = layout::SCRATCH + number as u64 * ZONE;
    // Staggered, so that a store through one pointer does not look to the core like a load through
    // another 4 KiB away. RDI is page-aligned, as in llvm-exegesis.
    let stagger = (number as u64 + 16 - Register::RDI.number() as u64) % 16 * 256;
    (start, start + ZONE / 2 + stagger)
}

struct Furnisher {
    state: Start,
    sandbox: Sandbox,
    /// Named blocks, and where they are mapped.
    blocks: Vec<(String, Block)>,
    mapped: Vec<Range<u64>>,
}

impl Furnisher {
    /// Maps a zone unless it is mapped, and gives its pointer.
    fn map_zone(&mut self, number: usize, pattern: impl FnOnce(u64) -> Vec<u8>) -> u64 {
        let (start, pointer) = zone(number);
        if !self.sandbox.blocks.iter().any(|block| block.addresses == [start]) {
            self.sandbox.blocks.push(Block {
                addresses: vec![start],
                length: ZONE as usize,
                pattern: pattern(pointer),
            });
        }
        pointer
    }

    fn point(&mut self, register: Register) {
        let pointer = self.map_zone(register.number(), |_| Vec::new());
        self.state.set(register, Value::integer(pointer));
    }

    fn defaults(&mut self, usage: &Usage) {
        let one =
            |element: Option<Element>| Value::splat(element.or(usage.element).unwrap_or(Element::Integer(8)), 1.0);
        let general = (0..16).map(|number| Class::R64.register(number));
        for register in general.chain(usage.inputs.iter().copied()) {
            let value = match usage.uses.get(&register.full_register()) {
                _ if register == Register::RSP => Value::integer(self.map_zone(register.number(), |_| Vec::new())),
                Some(&Use::Pointer(contents)) => {
                    Value::integer(self.map_zone(register.number(), |pointer| match contents {
                        Contents::Pointers => Value::integer(pointer).0.into(),
                        Contents::Numbers(element) => one(element).0.into(),
                    }))
                }
                Some(Use::Zero) => Value::ZERO,
                _ if register.is_gpr() => Value::integer(1),
                Some(&Use::Number(element)) if !register.is_k() => one(element),
                _ => Value::ONES,
            };
            self.state.set(register, value);
        }
        self.deepen_stack(usage.x87_depth);
        self.sandbox.segments = [self.map_zone(16, |_| Vec::new()); 2];
    }

    fn deepen_stack(&mut self, depth: usize) {
        for register in (0..depth).map(|slot| Class::St.register(slot)) {
            self.state.set(register, self.state.get(register).unwrap_or(Value::splat(Element::Extended, 1.0)));
        }
    }

    /// Sets a register's low bytes. Those above are cleared, but for an 8- or 16-bit register that
    /// shares them with another annotation.
    fn set(&mut self, register: Register, bytes: &[u8]) {
        let is_high = (Register::AH..=Register::BH).contains(&register);
        let mut value =
            self.state.get(register).filter(|_| register.is_gpr() && register.size() < 4).unwrap_or(Value::ZERO);
        value.0[usize::from(is_high)..][..bytes.len()].copy_from_slice(bytes);
        if register.is_st() {
            self.deepen_stack(register.number());
        }
        self.state.set(register, value);
    }

    fn claim(&mut self, range: Range<u64>) -> Result<(), String> {
        let meets = |other: &Range<u64>| other.start < range.end && range.start < other.end;
        if meets(&layout::RESERVED) {
            return Err(format!("opcycles itself uses {:#x?}; choose an address outside that", layout::RESERVED));
        } else if let Some(other) = self.mapped.iter().find(|other| meets(other)) {
            return Err(format!("this overlaps the mapping at {other:#x?}; choose another address"));
        }
        self.mapped.push(range);
        let total: u64 = self.mapped.iter().map(|range| range.end - range.start).sum();
        if total > MOST_MAPPED.bytes() || self.mapped.len() > 1024 {
            return Err(format!("this maps more than the limit of {MOST_MAPPED} in 1024 mappings"));
        }
        Ok(())
    }

    fn define_block(&mut self, name: &str, length: u64, pattern: &[u8]) -> Result<(), String> {
        if length > MOST_MAPPED.bytes() {
            return Err(format!("this block is larger than the limit of {MOST_MAPPED}"));
        } else if self.blocks.iter().any(|(known, _)| known == name) {
            return Err(format!("`{name}` is defined twice; rename one"));
        }
        // Fresh pages are zero already, and are better left untouched.
        let pattern = if pattern.iter().all(|&byte| byte == 0) {
            Vec::new()
        } else {
            pattern.repeat(64usize.div_ceil(pattern.len()))
        };
        self.blocks.push((name.into(), Block { addresses: Vec::new(), length: length as usize, pattern }));
        Ok(())
    }

    fn apply(&mut self, annotation: &Annotation) -> Result<(), String> {
        match annotation {
            Annotation::Define(Target::Register(Register::FS), bytes) => self.sandbox.segments[0] = number(bytes),
            Annotation::Define(Target::Register(Register::GS), bytes) => self.sandbox.segments[1] = number(bytes),
            Annotation::Define(Target::Register(register), bytes) => self.set(*register, bytes),
            Annotation::Define(Target::Flags, bytes) => {
                self.state.flags = number(bytes) & USER_FLAGS | self.state.flags & DIRECTION_FLAG
            }
            Annotation::Define(Target::Direction, bytes) => {
                self.state.flags = self.state.flags & !DIRECTION_FLAG | (number(bytes) * DIRECTION_FLAG)
            }
            Annotation::Define(Target::Mxcsr, bytes) => self.state.mxcsr = number(bytes) as u32,
            Annotation::LiveIn(Target::Register(Register::RDI)) => self.point(Register::RDI),
            Annotation::Set(view, bytes) if view.is_memory() => {
                self.point(view.register);
                self.state.memory.push(Fill {
                    address: zone(view.register.number()).1,
                    length: view.byte_count(),
                    pattern: bytes.clone(),
                });
            }
            Annotation::Set(view, bytes) => {
                self.set(view.register, &bytes.iter().copied().cycle().take(view.byte_count()).collect::<Vec<_>>())
            }
            Annotation::Map { name, address } => {
                let Some(position) = self.blocks.iter().position(|(known, _)| known == name) else {
                    return Err(format!(
                        "no MEM-DEF defines `{name}`{}",
                        did_you_mean(name, self.blocks.iter().map(|(known, _)| known))
                    ));
                };
                self.claim(*address..address + self.blocks[position].1.length as u64)?;
                self.blocks[position].1.addresses.push(*address);
            }
            Annotation::Address(address) => {
                self.claim(*address..address + 1)?;
                self.sandbox.address = Some(*address);
            }
            Annotation::LoopRegister(register) => self.sandbox.loop_register = Some(*register),
            _ => {}
        }
        Ok(())
    }
}

/// Whether the CPU has a register. An annotation for one that it lacks can only be for code that
/// is skipped anyway, or for nothing.
fn exists(register: Register, features: Features) -> bool {
    let needs_avx512 = register.is_zmm() || register.is_k() || register.is_vector_register() && register.number() >= 16;
    (!needs_avx512 || features.has(CpuidFeature::AVX512F)) && (!register.is_ymm() || features.has(CpuidFeature::AVX))
}

pub fn furnish(
    source: &Source,
    usage: &Usage,
    annotations: &[(Line, Annotation)],
    dumps: &[View],
    features: Features,
) -> Result<(Start, Sandbox)> {
    let mut furnisher =
        Furnisher { state: Start::default(), sandbox: Sandbox::default(), blocks: Vec::new(), mapped: Vec::new() };
    furnisher.defaults(usage);
    for view in dumps {
        anyhow::ensure!(exists(view.register, features), "--dump {view}: this CPU has no such register");
        if view.is_memory() && !usage.uses.contains_key(&view.register) {
            furnisher.point(view.register);
        }
    }
    for (line, annotation) in annotations {
        if let Annotation::Block { name, length, pattern } = annotation {
            furnisher.define_block(name, *length, pattern).map_err(|why| source.error(*line, why))?;
        }
    }
    for (line, annotation) in annotations {
        match annotation {
            Annotation::Define(Target::Register(register), _) | Annotation::Set(View { register, .. }, _)
                if !exists(*register, features) => {}
            _ => furnisher.apply(annotation).map_err(|why| source.error(*line, why))?,
        }
    }
    let Furnisher { state, mut sandbox, blocks, .. } = furnisher;
    sandbox.blocks.extend(blocks.into_iter().map(|(_, block)| block).filter(|block| !block.addresses.is_empty()));
    Ok((state, sandbox))
}
