//! What the renamer fuses, splits, adds and eliminates.
//!
//! Slots are counted in a loop that only the renamer's width holds back, as the difference from a loop in which
//! the thing cannot happen. A micro-op cache gives its full width only at some densities of code, and other ones
//! on each core. It can only slow a loop, so each is laid out in several, and the quickest counts.

use super::limits::WHOLE;
use super::loops::{self, lengthened, zeroings};
use super::{Miss, Prober, Purpose, code, rate, unclear, whole_cycles, yes_if};
use crate::record::{Fact, Tolerance};
use crate::x86::{Program, decode};

/// So many instructions in so many bytes. The code comes first, so no branch touches a boundary that Skylake minds.
#[derive(Clone, Copy)]
struct Layout {
    instructions: usize,
    bytes: usize,
}

const LAYOUTS: [Layout; 3] = [
    Layout { instructions: 12, bytes: 32 },
    Layout { instructions: 16, bytes: 64 },
    Layout { instructions: 12, bytes: 64 },
];
const BLOCKS: usize = 36;

impl Layout {
    /// `code` and fillers of these kinds, block after block, and then `ending`. It comes with the fillers of a block.
    fn program(self, kinds: &[Vec<u8>], code: &[u8], ending: &[u8]) -> (Program, usize) {
        let fitting = (self.bytes - code.len()) * kinds.len() / kinds.concat().len();
        let count = fitting.min(self.instructions - decode(code, 0).len());
        let spare = self.bytes - code.len() - loops::in_turn(kinds, count).len();
        let fillers = kinds.iter().cycle().take(count).enumerate();
        let fillers = fillers.flat_map(|(place, kind)| lengthened(kind, kind.len() + (spare + place) / count));
        let block = Vec::from_iter(code.iter().copied().chain(fillers));
        (loops::program([&block.repeat(BLOCKS), ending].concat()), count)
    }
}

/// The least that `figure` makes of the cycles and the fillers of a block.
fn least(prober: &mut Prober, programs: [(Program, usize); 3], figure: impl Fn(f64, f64) -> f64) -> Result<f64, Miss> {
    let mut of = |(program, fillers): &(Program, usize), purpose| {
        Ok(figure(prober.time(program, purpose)? / BLOCKS as f64, *fillers as f64))
    };
    let figures: Vec<f64> = programs.iter().map(|program| of(program, Purpose::Side)).collect::<Result<_, Miss>>()?;
    let best = (0..programs.len()).min_by(|&a, &b| figures[a].total_cmp(&figures[b])).expect("there are layouts");
    of(&programs[best], Purpose::Figure)
}

pub fn width(prober: &mut Prober) -> Result<f64, Miss> {
    width_for(prober, &zeroings())
}

/// Of several kinds, so that no port, and no limit on idioms or eliminated moves, holds them back.
pub fn vector_width(prober: &mut Prober) -> Result<f64, Miss> {
    width_for(prober, &[code!(xorps xmm4, xmm4), code!(movaps xmm5, xmm1), code!(movaps xmm6, [rsi])])
}

fn width_for(prober: &mut Prober, kinds: &[Vec<u8>]) -> Result<f64, Miss> {
    let programs = LAYOUTS.map(|layout| layout.program(kinds, &[], &[]));
    match rate(1, least(prober, programs, |cycles, fillers| cycles / fillers)?) {
        width if width.fract() == 0.0 => Ok(width),
        rate => unclear(format!("{rate:.2} instructions go in a cycle, which is no whole number")),
    }
}

pub fn fuses_nops(prober: &mut Prober) -> Result<f64, Miss> {
    const NOP: [u8; 4] = [0x0f, 0x1f, 0x40, 0x00];
    let width = prober.earlier(Fact::RenameWidth)?;
    let cycles = prober.time(&loops::program(NOP.into()), Purpose::Side)?;
    Ok(yes_if(Tolerance::NOTABLE.separates(width, 1.0 / cycles)))
}

/// How many more slots the first code takes than the second.
fn more_slots(prober: &mut Prober, pair: [Vec<u8>; 2], ending: &[u8]) -> Result<f64, Miss> {
    let width = prober.earlier(Fact::RenameWidth)?;
    let [more, fewer] = pair.map(|code| {
        let programs = LAYOUTS.map(|layout| layout.program(&zeroings(), &code, ending));
        least(prober, programs, |cycles, fillers| cycles * width - fillers)
    });
    let slots = more? - fewer?;
    match WHOLE.whole(slots).filter(|whole| *whole >= 0.0) {
        Some(whole) => Ok(whole.abs()),
        None => unclear(format!("it makes a difference of {slots:.2} slots, which is no count")),
    }
}

/// Whether two instructions take a slot less side by side than with a filler between them.
pub fn fuses(prober: &mut Prober, first: Vec<u8>, second: Vec<u8>) -> Result<f64, Miss> {
    let (first, second, filler) = (&first[..], &second[..], &code!(xorps xmm5, xmm5)[..]);
    Ok(yes_if(more_slots(prober, [[first, filler, second].concat(), [filler, first, second].concat()], &[])? > 0.0))
}

/// `first` must not give zero.
pub fn fuses_jcc(prober: &mut Prober, first: Vec<u8>) -> Result<f64, Miss> {
    fuses(prober, first, code!(jz BYTE >next; next:))
}

pub fn unlaminates_indexed(prober: &mut Prober) -> Result<f64, Miss> {
    more_slots(prober, [code!(vpaddd xmm2, xmm3, [rsi + rbp]), code!(vpaddd xmm2, xmm3, [BYTE rsi + 16])], &[])
}

/// `r12` is encoded as `rsp` is.
pub fn stack_sync(prober: &mut Prober) -> Result<f64, Miss> {
    let pair = [code!(push rcx; lea rdx, [BYTE rsp + 8]), code!(push rcx; lea rdx, [BYTE r12 + 8])];
    more_slots(prober, pair, &code!(lea rsp, [rsp + 8 * BLOCKS as i32]))
}

pub fn stack_sync_address(prober: &mut Prober) -> Result<f64, Miss> {
    let pair = [
        code!(push rcx; mov rdx, [BYTE rsp + 16]),
        code!(push rcx; .bytes lengthened(&code!(mov rdx, [BYTE rsi + 16]), 5)),
    ];
    more_slots(prober, pair, &code!(lea rsp, [rsp + 8 * BLOCKS as i32]))
}

/// What a `push` adds to a chain through `rsp`. `rdx` is 2.
pub fn stack_sync_latency(prober: &mut Prober) -> Result<f64, Miss> {
    let mut chain =
        |first: Vec<u8>, sum: Vec<u8>| prober.time(&loops::program([first, sum.repeat(4)].concat()), Purpose::Figure);
    let added = chain(code!(push rcx), code!(add rsp, rdx))? - chain(code!(mov[rsi], rcx), code!(add rsp, rbp))?;
    whole_cycles(added)
}

pub fn splits_complex_lea(prober: &mut Prober) -> Result<f64, Miss> {
    more_slots(prober, [code!(lea rdx, [BYTE rsi + rbp * 2 + 8]), code!(lea rdx, [BYTE r12 + 8])], &[])
}

/// Whether `steps` add less than half a cycle each to a chain through `partner`.
fn adds_nothing(prober: &mut Prober, partner: Vec<u8>, steps: Vec<u8>) -> Result<f64, Miss> {
    let (with, alone) = (loops::chain([&partner[..], &steps].concat())?, loops::chain(partner)?);
    let count = with.body.instructions().len() - alone.body.instructions().len();
    let added = prober.time(&with, Purpose::Side)? - prober.time(&alone, Purpose::Side)?;
    Ok(yes_if(added / (count as f64) < 0.5))
}

/// `moves` lead from `rcx` to `rcx`.
pub fn eliminates(prober: &mut Prober, moves: Vec<u8>) -> Result<f64, Miss> {
    adds_nothing(prober, code!(imul rcx, rbx), moves)
}

pub fn eliminates_vector_mov(prober: &mut Prober) -> Result<f64, Miss> {
    adds_nothing(prober, code!(mulpd xmm0, xmm2), code!(movapd xmm1, xmm0; movapd xmm0, xmm1))
}

/// Enough additions that one cycle for handing their sum to the multiplier does not count.
pub fn folds_add_immediate(prober: &mut Prober) -> Result<f64, Miss> {
    adds_nothing(prober, code!(imul rcx, rbx), code!(add rcx, BYTE 1).repeat(6))
}

/// Whether a merge of a low lane cuts a chain, because the other lanes are known to be zero.
pub fn tracks_zero_lanes(prober: &mut Prober) -> Result<f64, Miss> {
    let mut round_trip = |merge: Vec<u8>| {
        let body = code!(movq xmm4, QWORD [rsi + rbp]; .bytes merge; movq rbp, xmm4; and ebp, BYTE 0);
        prober.time(&loops::chain(body)?, Purpose::Side)
    };
    Ok(yes_if(Tolerance::NOTABLE.separates(round_trip(code!(movsd xmm4, xmm1))?, round_trip(Vec::new())?)))
}
