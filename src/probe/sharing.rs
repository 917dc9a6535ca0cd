//! What instructions compete for that is no port.

use super::curve::Scan;
use super::limits::stores::{LINES, RISE};
use super::{Miss, Prober, Purpose, code, loops, yes_if};
use crate::record::{Axis, Fact, Tolerance};
use crate::x86::layout::CACHE_LINE;

pub fn store_lines(prober: &mut Prober) -> Result<f64, Miss> {
    let through = |lines: u32| {
        let store = |line: u32| code!(mov [DWORD rsi + (u64::from(line) * CACHE_LINE) as i32], rcx);
        (loops::program((0..lines).flat_map(store).collect()), lines as usize)
    };
    let mut scan = Scan::new(prober, Axis::Lines, 1, &through);
    let levels = scan.climb(LINES, RISE)?;
    let step = scan.crossing(levels, 0.25)?;
    Ok(scan.mark(step))
}

/// Whether multiply-adds, among as many stores and moves to a general register, take a store's turn each,
/// where multiplications do not. A register that holds zero is not read at all, so none does.
pub fn third_source(prober: &mut Prober) -> Result<f64, Miss> {
    const SUMS: u8 = 12;
    let turns = 2.0 * f64::from(SUMS) / prober.earlier(Fact::VectorStores)?;
    let mut among_exits = |operation: fn(u8) -> Vec<u8>| {
        let exit = |sum: u8| if sum.is_multiple_of(2) { code!(vmovaps[rsi], xmm0) } else { code!(vmovq rax, xmm0) };
        let body = (4..4 + SUMS).flat_map(|sum| [operation(sum), exit(sum)].concat());
        prober.time(&loops::program(body.collect()), Purpose::DenseFigure)
    };
    let with_three = among_exits(|sum| code!(vfmadd231pd Rx(sum), xmm1, xmm2))?;
    let with_two = among_exits(|sum| code!(vmulpd Rx(sum), xmm1, xmm2))?;
    let is_slower = |quick, slow| Tolerance::NOTABLE.separates(quick, slow);
    Ok(yes_if(is_slower(with_two, with_three) && !is_slower(with_three, turns)))
}

/// What a comparison loses by waiting for the addition before it, though no chain leads on from either.
/// `source` gives the addition its input. What the renamer's width explains does not count.
pub fn dependent_pair(prober: &mut Prober, source: Vec<u8>) -> Result<f64, Miss> {
    let (sum, width) = (code!(lea edx, [rax + rbx]), prober.earlier(Fact::RenameWidth)?);
    let apart = prober.time(&loops::program([&sum[..], &code!(cmp ebx, ecx)].concat()), Purpose::Figure)?;
    let waiting = loops::program([source, sum, code!(cmp edx, ecx)].concat());
    let renaming = waiting.body.instructions().len() as f64 / width;
    Ok((prober.time(&waiting, Purpose::Figure)? - apart.max(renaming)).max(0.0))
}

/// The cycles for each vector of a line that is loaded, given to `work`, and stored in the next line.
pub fn vector_copy(prober: &mut Prober, work: Vec<u8>) -> Result<f64, Miss> {
    const LINE: i32 = CACHE_LINE as i32;
    let offsets = (0..LINE).step_by(16);
    let copy = |at: i32| code!(movaps xmm4, [rsi + at]; .bytes &work; movaps [rsi + LINE + at], xmm4);
    let program = loops::program(offsets.clone().flat_map(copy).collect());
    Ok(prober.time(&program, Purpose::DenseFigure)? / offsets.count() as f64)
}
