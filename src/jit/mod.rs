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
use crate::x86::{Code, Features, Fill, Locations, Program, layout, trace};

pub use frame::{CounterVariables, FloatFlags, SYSTEM_CALL};

type Assembler = VecAssembler<X64Relocation>;

const BREAKPOINT: u8 = 0xcc;
/// How far a pointer may move before the loop takes it back.
const POINTER_RANGE: usize = 1000;

/// The fences after a burst. They idle the core for 100 to 300 cycles, and need no register or flag.
const REST_FENCES: usize = 28;

/// The places in which a worker holds loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::FromRepr)]
pub enum CodeSlot {
    Ruler,
    Canary,
    /// The window canary, and one whose gap should be too wide to span.
    Window,
    WiderWindow,
    /// A chain of one-cycle instructions.
    Unit,
    /// The ruler beside 256-bit vector work, and beside 512-bit.
    YmmRuler,
    ZmmRuler,
    Subject,
    /// The subject at another length, for a figure that is the difference of two loops.
    Twin,
}

impl CodeSlot {
    pub const COUNT: usize = 9;
    /// Room for the largest snippet with its set-up section.
    const SUBJECT_BYTES: u64 = 3 << 20;
    const REFERENCE_BYTES: u64 = 0x2000;
    pub const CODE_BYTES: u64 = Self::Subject as u64 * Self::REFERENCE_BYTES + 2 * Self::SUBJECT_BYTES;

    pub fn code_address(self) -> u64 {
        match self {
            Self::Twin => Self::Subject.code_address() + Self::SUBJECT_BYTES,
            _ => layout::CODE + self as u64 * Self::REFERENCE_BYTES,
        }
    }

    /// Where in its page the loop starts. The reference loops keep out of the subject's cache sets.
    fn offset(self) -> usize {
        match self {
            Self::Subject | Self::Twin => 0,
            Self::Ruler => 0x680,
            Self::Canary => 0x800,
            Self::Window | Self::WiderWindow => 0xa00,
            Self::Unit | Self::YmmRuler | Self::ZmmRuler => 0xe00,
        }
    }
}

/// What a loop reads before and after its trips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamps {
    Ticks,
    Counter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Steady,
    /// Each trip runs to its end, and the core then rests.
    Bursts,
    /// A breakpoint comes before the first trip, for the steps to be watched from.
    Watched,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub slot: CodeSlot,
    pub features: Features,
    pub stamps: Stamps,
    pub copies: usize,
    pub pace: Pace,
    /// Registers to store when the loop ends.
    pub dumps: &'a [Register],
}

/// A loop ready to load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub address: u64,
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    pub entry: u64,
    /// The address of the jump to the first copy.
    pub launch: u64,
    pub data_address: u64,
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
    /// Memory to write again before each call.
    pub refresh: Vec<Fill>,
    pub segments: Option<[u64; 2]>,
    setup_address: u64,
    copies: usize,
}

/// The room that the frames of all code slots need.
pub const FRAME_BYTES: u64 = Variables::BYTES * CodeSlot::COUNT as u64;

/// How many copies of the body make a good loop.
pub fn most_copies(program: &Program) -> usize {
    let usual = || Program::TRIP_BYTES.div_ceil(program.body.bytes.len().max(1)).min(copies_in_range(program));
    program.sandbox.as_ref().and_then(|sandbox| sandbox.copies).unwrap_or_else(usual)
}

/// How many copies of the body one trip can have before a pointer leaves its memory.
pub fn copies_in_range(program: &Program) -> usize {
    let by_pointers = program.strides.iter().map(|stride| POINTER_RANGE / stride.bytes.unsigned_abs().max(1) as usize);
    let rehearsed = program.sandbox.as_ref().and_then(|sandbox| sandbox.copies);
    let moves = !program.strides.is_empty() || !program.rewind.bytes.is_empty();
    rehearsed.filter(|_| moves).or(by_pointers.min()).unwrap_or(usize::MAX).max(1)
}

/// No loop made of `program` is longer than this.
pub fn largest_image(program: &Program) -> u64 {
    // It has room for the copies of a burst.
    const FRAME: usize = 8192;
    const LEAST_ROOM: usize = 4;
    (program.body.bytes.len() * most_copies(program).max(LEAST_ROOM)
        + program.rewind.bytes.len()
        + program.setup.bytes.len()
        + FRAME) as u64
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

fn rest(assembler: &mut Assembler, program: &Program) {
    // Stores outlast `lfence`, and those of a short burst would all drain unseen.
    if trace(program.body.instructions(), &program.start).iter().any(|step| step.writes.meets(Locations::MEMORY)) {
        dynasm!(assembler; .arch x64; mfence);
    }
    (0..REST_FENCES).for_each(|_| dynasm!(assembler; .arch x64; lfence));
}

pub fn compile(program: &Program, frame: Frame) -> Result<Image> {
    let sandbox = program.sandbox.as_ref();
    let wished = sandbox.and_then(|sandbox| sandbox.address).filter(|_| frame.slot == CodeSlot::Subject);
    let address = wished.unwrap_or(frame.slot.code_address());
    let variables = Variables::of(frame.slot);
    let countdown = Countdown::choose(program);
    let mut assembler = Assembler::new(address as usize);
    let (top, mut data) = (assembler.new_dynamic_label(), Variables::initial(&program.start));

    assembler.extend(std::iter::repeat_n(BREAKPOINT, frame.slot.offset()));
    dynasm!(assembler; .arch x64; =>top);
    for _ in 0..frame.copies {
        place(&mut assembler, address, &program.body)?;
    }
    for stride in &program.strides {
        let (pointer, distance) = (stride.pointer.number() as u8, -stride.bytes * frame.copies as i32);
        dynasm!(assembler; .arch x64; lea Rq(pointer), [Rq(pointer) + distance]);
    }
    place(&mut assembler, address, &program.rewind)?;
    if frame.pace == Pace::Bursts {
        rest(&mut assembler, program);
    }
    // A dump is of one pass, and must see the registers as the body left them.
    if frame.dumps.is_empty() {
        countdown.emit(&mut assembler, variables, top);
    }
    state::store(&mut assembler, frame.dumps, frame.features, variables)?;
    frame::leave(&mut assembler, variables, frame);

    dynasm!(assembler; .arch x64; .align 16);
    let entry = address + assembler.offset().0 as u64;
    frame::enter(&mut assembler, variables, frame)?;
    state::load(&mut assembler, &program.start, frame.features, variables, &mut data)?;
    let setup_address = address + assembler.offset().0 as u64;
    place(&mut assembler, address, &program.setup)?;
    if frame.dumps.is_empty() {
        countdown.load(&mut assembler, variables);
    }
    frame::start_clock(&mut assembler, variables, frame);
    assembler.extend((frame.pace == Pace::Watched).then_some(BREAKPOINT));
    let launch = address + assembler.offset().0 as u64;
    dynasm!(assembler; .arch x64; jmp =>top);

    Ok(Image {
        address,
        code: assembler.finalize()?,
        entry,
        launch,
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

/// Where a code slot's loop leaves the floating-point flags: eight bytes for [`FloatFlags::from_bytes`].
pub fn float_flags_address(slot: CodeSlot) -> u64 {
    Variables::of(slot).float_flags() as u64
}

pub fn counter_variables(slot: CodeSlot) -> CounterVariables {
    Variables::of(slot).counter()
}

/// Where the subject's loop leaves the dumped register of this number: 64 bytes.
pub fn dump_address(number: usize) -> u64 {
    Variables::of(CodeSlot::Subject).dump(number)
}

#[cfg(test)]
mod tests {
    use iced_x86::{Code as Op, FlowControl, Instruction, Mnemonic};

    use super::*;
    use crate::x86::{Start, Value, decode, layout};

    fn after_body(body: &str) -> Vec<Instruction> {
        let program = Program::new(hex::decode(body).unwrap(), Start::default());
        let frame = Frame {
            slot: CodeSlot::Subject,
            features: Features::plain(),
            stamps: Stamps::Ticks,
            pace: Pace::Steady,
            copies: 1,
            dumps: &[],
        };
        let image = compile(&program, frame).unwrap();
        let after = decode(&image.code[body.len() / 2..], image.address + body.len() as u64 / 2);
        after.into_iter().take_while(|found| found.mnemonic() != Mnemonic::Lfence).collect()
    }

    fn loop_end(body: &str) -> Vec<Mnemonic> {
        after_body(body).iter().map(Instruction::mnemonic).collect()
    }

    #[test]
    fn no_branch_of_the_loop_touches_a_32_byte_boundary() {
        let incs: String =
            (0..16).map(|number| format!("{:02x}ff{:02x}", 0x48 + number / 8, 0xc0 + number % 8)).collect();
        // One body for each way to count down.
        for body in ["4801d8", &incs, "4811d8", "4811c8"] {
            for nops in 0..32 {
                let end = after_body(&(body.to_owned() + &"90".repeat(nops)));
                let branches = Vec::from_iter((1..end.len()).filter(|&at| end[at].flow_control() != FlowControl::Next));
                assert!(!branches.is_empty());
                for at in branches {
                    let is_fused = end[at - 1].mnemonic() == Mnemonic::Dec && end[at - 1].op0_register().is_gpr();
                    assert_eq!(end[at - usize::from(is_fused)].ip() / 32, end[at].next_ip() / 32, "{body} and {nops}");
                }
            }
        }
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
        let frame = Frame {
            slot: CodeSlot::Subject,
            features: Features::plain(),
            stamps: Stamps::Ticks,
            pace: Pace::Steady,
            copies: 3,
            dumps: &[Register::XMM3],
        };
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
