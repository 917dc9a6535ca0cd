//! The data caches and the TLB, by a chase of pointers in an order that no prefetcher guesses.

use iced_x86::Register;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use super::curve::Scan;
use super::limits::caches::*;
use super::loops::{self, block};
use super::{Miss, Prober, Purpose, code, rate, whole_cycles};
use crate::record::{Axis, Fact};
use crate::sys::memory::PAGE;
use crate::x86::layout::{CACHE_LINE, FAR};
use crate::x86::{Block, Code, Program, Value};

/// For each of so many places, the next on a random round through them all.
fn round(places: usize) -> Vec<usize> {
    let (mut order, mut next) = (Vec::from_iter(0..places), vec![0; places]);
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
    order.iter().zip(order.iter().cycle().skip(1)).for_each(|(&from, &to)| next[from] = to);
    next
}

/// A pass makes so many loads, from where the last one stopped. The first run begins with two whole rounds.
/// Both are kept in the first line, which takes no more room.
fn chase(mut blocks: Vec<Block>, places: usize) -> (Program, usize) {
    const UNROLLED: usize = 16;
    /// A whole round in each pass lost to this: a busy host seldom leaves the core alone for so long.
    const LOADS: usize = 1024;
    let first = &mut blocks[0];
    first.pattern.resize(first.length.max(32), 0);
    (first.length, first.filled) = (first.pattern.len(), 0..first.pattern.len());
    first.pattern[16..32].copy_from_slice([FAR, 2 * places as u64].map(u64::to_le_bytes).as_flattened());
    let setup = code!(
        mov rax, [rsi + 16]; mov rcx, [rsi + 24]
        ; top:; mov rax, [rax]; dec rcx; jnz <top
        ; mov QWORD [rsi + 24], 1
    );
    let loads = code!(mov rax, [rax]).repeat(UNROLLED);
    let body = code!(mov ecx, (LOADS / UNROLLED) as i32; top:; .bytes loads; dec ecx; jnz <top; mov [rsi + 16], rax);
    let mut program = Program { setup: Code::new(setup, 0, Vec::new()), ..loops::single(body, blocks) };
    program.start.set(Register::RSI, Value::integer(FAR));
    (program, LOADS)
}

fn through_lines(kib: u32) -> (Program, usize) {
    let mut bytes = vec![0; kib as usize * 1024];
    let lines = bytes.len() / CACHE_LINE as usize;
    for (line, next) in bytes.chunks_mut(CACHE_LINE as usize).zip(round(lines)) {
        line[..8].copy_from_slice(&(FAR + next as u64 * CACHE_LINE).to_le_bytes());
    }
    chase(vec![block(FAR, bytes)], lines)
}

/// The line moves within the page, or one set of the cache would fill first. The pages lie apart, so that
/// neither the kernel nor the core can make one entry of several, and an odd number apart, to use every set.
fn through_pages(pages: u32) -> (Program, usize) {
    const APART: u64 = 5 * PAGE;
    let place = |page: usize| (FAR + page as u64 * APART, page as u64 * CACHE_LINE % PAGE);
    let page = |(page, next)| {
        let ((address, offset), (next, next_offset)) = (place(page), place(next));
        block(address, [&vec![0; offset as usize][..], &(next + next_offset).to_le_bytes()].concat())
    };
    chase(round(pages as usize).into_iter().enumerate().map(page).collect(), pages as usize)
}

fn latency(prober: &mut Prober, kib: u32) -> Result<f64, Miss> {
    let (program, loads) = through_lines(kib);
    Ok(prober.time(&program, Purpose::Figure)? / loads as f64)
}

/// What a displacement adds to a load with a base and an index.
pub fn complex_address(prober: &mut Prober) -> Result<f64, Miss> {
    let mut chase = |load| prober.time(&loops::chain(load)?, Purpose::Figure);
    whole_cycles(chase(code!(mov rbp, [BYTE rsi + rbp + 8]))? - chase(code!(mov rbp, [rsi + rbp]))?)
}

pub fn l1d_latency(prober: &mut Prober) -> Result<f64, Miss> {
    latency(prober, *L1_KIB.start())
}

pub fn l1d_kib(prober: &mut Prober) -> Result<f64, Miss> {
    let mut scan = Scan::new(prober, Axis::Kib, WAY_KIB, &through_lines);
    let levels = scan.climb(L1_KIB, RISE)?;
    let step = scan.crossing(levels, 0.15)?;
    Ok(scan.mark(step))
}

fn beyond_l1(prober: &mut Prober) -> Result<u32, Miss> {
    Ok(BEYOND_L1 * prober.earlier(Fact::L1dKib)? as u32)
}

pub fn l2_latency(prober: &mut Prober) -> Result<f64, Miss> {
    let kib = beyond_l1(prober)?;
    latency(prober, kib)
}

pub fn l2_kib(prober: &mut Prober) -> Result<f64, Miss> {
    let least = beyond_l1(prober)?.next_multiple_of(L2_GRAIN_KIB);
    let mut scan = Scan::new(prober, Axis::Kib, L2_GRAIN_KIB, &through_lines);
    let levels = scan.climb(least..=LARGEST_L2_KIB, L2_RISE)?;
    let step = scan.crossing(levels, 0.5)?;
    Ok(scan.mark(step))
}

pub fn l1_dtlb(prober: &mut Prober) -> Result<f64, Miss> {
    let mut scan = Scan::new(prober, Axis::Pages, 1, &through_pages);
    let levels = scan.climb(PAGES, RISE)?;
    let ramp = scan.ramp(levels)?;
    Ok(scan.mark(ramp.foot()))
}

/// How many accesses go in a cycle, side by side in memory. `access` takes a register's number and an offset.
fn accesses(prober: &mut Prober, bytes: i32, access: fn(u8, i32) -> Vec<u8>) -> Result<f64, Miss> {
    const COUNT: i32 = 16;
    let body = (0..COUNT).flat_map(|number| access(number as u8 % 4, (number - COUNT / 2) * bytes)).collect();
    Ok(rate(COUNT as usize, prober.time(&loops::program(body), Purpose::DenseFigure)?))
}

pub fn loads(prober: &mut Prober) -> Result<f64, Miss> {
    accesses(prober, 8, |register, offset| code!(mov Rq(register), [BYTE rsi + offset as i8]))
}

/// Some cores commit two stores at once only to one cache line.
fn in_one_line(offset: i32) -> i8 {
    offset.rem_euclid(CACHE_LINE as i32) as i8
}

pub fn stores(prober: &mut Prober) -> Result<f64, Miss> {
    accesses(prober, 8, |_, offset| code!(mov [BYTE rsi + in_one_line(offset)], rcx))
}

pub fn vector_loads(prober: &mut Prober) -> Result<f64, Miss> {
    accesses(prober, 16, |register, offset| code!(movaps Rx(register), [BYTE rsi + offset as i8]))
}

pub fn vector_stores(prober: &mut Prober) -> Result<f64, Miss> {
    accesses(prober, 16, |_, offset| code!(movaps [BYTE rsi + in_one_line(offset)], xmm0))
}
