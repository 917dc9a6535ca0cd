//! A program to a timed loop.
//!
//! The result is a function from a number of trips to the ticks that they took:
//!
//! ```text
//! top:    body × copies        ; at the start of a page
//!         count down, and back to top
//!         lfence; rdtsc        ; then put the machine in order, and return
//! entry:  load the starting state; run the set-up section
//!         lfence; rdtsc; lfence; jmp top
//! ```
//!
//! The frame keeps its variables at fixed addresses, so the body may use every register.

#![allow(clippy::useless_conversion, reason = "dynasm! converts the number of a dynamic register")]

mod countdown;
mod frame;
mod state;

use anyhow::{Context, Result};
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};
use iced_x86::Register;
use serde::{Deserialize, Serialize};

use self::countdown::Countdown;
use self::frame::Variables;
use crate::x86::{Code, Features, Fill, Program, layout};

pub use frame::FloatFlags;

type Assembler = VecAssembler<X64Relocation>;

/// Some hundreds of bytes hide the loop's own cost and fit every micro-op cache.
const BODY_BYTES: usize = 600;
/// How far a pointer may move before the loop takes it back.
const POINTER_RANGE: usize = 1000;

/// The loops that a worker holds at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bay {
    Ruler,
    Canary,
    /// A chain of one-cycle instructions.
    Unit,
    /// The ruler beside 256-bit vector work, and beside 512-bit.
    YmmRuler,
    ZmmRuler,
    Subject,
}

impl Bay {
    pub const COUNT: usize = 6;
    /// Room for all. The subject comes last, and may be the largest snippet with its set-up section.
    pub const CODE_BYTES: u64 = 3 << 20;

    pub fn code_address(self) -> u64 {
        layout::CODE + self as u64 * 0x2000
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub bay: Bay,
    pub features: Features,
    /// Whether the function reads the time-stamp counter. If not, its caller reads some other.
    pub stamps: bool,
    pub copies: usize,
    /// Registers to store when the loop ends.
    pub dumps: &'a [Register],
}

/// A loop ready to load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub address: u64,
    pub code: Vec<u8>,
    pub entry: u64,
    pub data_address: u64,
    pub data: Vec<u8>,
    /// Memory to write again before each call.
    pub refresh: Vec<Fill>,
    pub segments: Option<[u64; 2]>,
    setup_address: u64,
    copies: usize,
}

/// The room that the frames of all bays need.
pub const FRAME_BYTES: u64 = Variables::BYTES * Bay::COUNT as u64;

/// How many copies of the body make a good loop.
pub fn most_copies(program: &Program) -> usize {
    let by_pointers = program.strides.iter().map(|stride| POINTER_RANGE / stride.bytes.unsigned_abs().max(1) as usize);
    by_pointers.fold(BODY_BYTES.div_ceil(program.body.bytes.len().max(1)), usize::min).max(1)
}

/// No loop made of `program` is longer than this.
pub fn largest_image(program: &Program) -> u64 {
    const FRAME: usize = 2048;
    (program.body.bytes.len() * most_copies(program) + program.setup.bytes.len() + FRAME) as u64
}

/// Appends a copy of `code`, with its links mended for where it lands.
fn place(assembler: &mut Assembler, base: u64, code: &Code) -> Result<()> {
    if code.links.is_empty() {
        assembler.extend(&code.bytes);
        return Ok(());
    }
    let (address, mut bytes) = (base + assembler.offset().0 as u64, code.bytes.clone());
    for link in &code.links {
        let distance = i32::try_from(link.target.wrapping_sub(address + link.next as u64) as i64);
        let distance =
            distance.ok().context("the code is over 2 GiB away from its data; choose a lower SNIPPET-ADDRESS")?;
        bytes[link.field..][..4].copy_from_slice(&distance.to_le_bytes());
    }
    assembler.extend(bytes);
    Ok(())
}

pub fn compile(program: &Program, frame: Frame) -> Result<Image> {
    let sandbox = program.sandbox.as_ref();
    let address = sandbox.and_then(|sandbox| sandbox.address).unwrap_or(frame.bay.code_address());
    let variables = Variables::of(frame.bay);
    let countdown = Countdown::choose(program);
    let mut assembler = Assembler::new(address as usize);
    let (top, mut data) = (assembler.new_dynamic_label(), Variables::initial(&program.start));

    dynasm!(assembler; .arch x64; =>top);
    for _ in 0..frame.copies {
        place(&mut assembler, address, &program.body)?;
    }
    for stride in &program.strides {
        let (pointer, distance) = (stride.pointer.number() as u8, -stride.bytes * frame.copies as i32);
        dynasm!(assembler; .arch x64; lea Rq(pointer), [Rq(pointer) + distance]);
    }
    // A dump is of one pass, and must see the registers as the body left them.
    if frame.dumps.is_empty() {
        countdown.emit(&mut assembler, variables, top);
    }
    state::store(&mut assembler, frame.dumps, frame.features, variables)?;
    frame::leave(&mut assembler, variables, frame);

    dynasm!(assembler; .arch x64; .align 16);
    let entry = address + assembler.offset().0 as u64;
    frame::enter(&mut assembler, variables, frame);
    state::load(&mut assembler, &program.start, frame.features, variables, &mut data)?;
    let setup_address = address + assembler.offset().0 as u64;
    place(&mut assembler, address, &program.setup)?;
    if frame.dumps.is_empty() {
        countdown.load(&mut assembler, variables);
    }
    frame::start_clock(&mut assembler, variables, frame);
    dynasm!(assembler; .arch x64; jmp =>top);

    Ok(Image {
        address,
        code: assembler.finalize()?,
        entry,
        data_address: variables.address(),
        data,
        refresh: program.start.memory.clone(),
        segments: sandbox.map(|sandbox| sandbox.segments),
        setup_address,
        copies: frame.copies,
    })
}

impl Image {
    /// Where the code at `address` stood in the program, before it was copied into the loop.
    pub fn origin_of(&self, program: &Program, address: u64) -> u64 {
        let within = |start: u64, code: &Code, copies: usize| {
            let length = code.bytes.len() as u64;
            let offset = address.checked_sub(start).filter(|offset| *offset < length * copies as u64)?;
            Some(code.origin + offset % length)
        };
        within(self.address, &program.body, self.copies)
            .or(within(self.setup_address, &program.setup, 1))
            .unwrap_or(address)
    }
}

/// Where a bay's loop leaves the floating-point flags: eight bytes for [`FloatFlags::from_bytes`].
pub fn float_flags_address(bay: Bay) -> u64 {
    Variables::of(bay).float_flags() as u64
}

/// Where the subject's loop leaves the dumped register of this number: 64 bytes.
pub fn dump_address(number: usize) -> u64 {
    Variables::of(Bay::Subject).dump(number)
}

#[cfg(test)]
mod tests {
    use iced_x86::{Code as Op, Mnemonic};

    use super::*;
    use crate::x86::{Start, Value, decode, layout};

    fn loop_end(body: &str) -> Vec<Mnemonic> {
        let program = Program::new(hex::decode(body).unwrap(), Start::default());
        let frame = Frame { bay: Bay::Subject, features: Features::plain(), stamps: true, copies: 1, dumps: &[] };
        let image = compile(&program, frame).unwrap();
        let after = decode(&image.code[body.len() / 2..], 0);
        after.iter().map(|found| found.mnemonic()).take_while(|&found| found != Mnemonic::Lfence).collect()
    }

    #[test]
    fn the_loop_spares_flags_that_the_body_reads() {
        use Mnemonic::{Dec, Jmp, Jne, Jrcxz, Lea};
        assert_eq!(loop_end("4801d8"), [Dec, Jne], "add rax, rbx");
        assert_eq!(loop_end("4839d8480f42c3"), [Dec, Jne], "cmp, then cmovb");
        assert_eq!(loop_end("4811d8"), [Lea, Jrcxz, Jmp], "adc rax, rbx");
        assert!(!loop_end("4811c8").contains(&Dec), "adc rax, rcx");
    }

    #[test]
    fn the_frame_needs_no_extension_and_addresses_its_variables_absolutely() {
        let mut start = Start::default();
        for register in [Register::RAX, Register::XMM3, Register::ST0] {
            start.set(register, Value::ONES);
        }
        let frame =
            Frame { bay: Bay::Subject, features: Features::plain(), stamps: true, copies: 3, dumps: &[Register::XMM3] };
        let image = compile(&Program::new(vec![0x90], start), frame).unwrap();
        for instruction in decode(&image.code, image.address) {
            assert!(instruction.code() != Op::INVALID && Features::plain().runs(instruction.code()));
            if instruction.op_kinds().any(|kind| kind == iced_x86::OpKind::Memory)
                && instruction.mnemonic() != Mnemonic::Nop
            {
                assert_eq!(instruction.memory_base(), Register::None);
                assert!((layout::FRAMES..layout::FRAMES + FRAME_BYTES).contains(&instruction.memory_displacement64()));
            }
        }
    }
}
