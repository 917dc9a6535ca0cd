//! Loops as rustc compiles them. Each takes a count and up to three arrays.

#![no_std]

use core::slice::{from_raw_parts, from_raw_parts_mut};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rust_squares(n: usize, a: *const u32) -> u32 {
    unsafe { from_raw_parts(a, n) }.iter().fold(0, |total, x| total.wrapping_add(x.wrapping_mul(*x)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rust_fxhash(n: usize, a: *const u64) -> u64 {
    let mix = |hash: u64, word: &u64| (hash.rotate_left(5) ^ word).wrapping_mul(0x517c_c1b7_2722_0a95);
    unsafe { from_raw_parts(a, n) }.iter().fold(0, mix)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rust_scale(n: usize, to: *mut f32, from: *const f32) {
    let (to, from) = unsafe { (from_raw_parts_mut(to, n), from_raw_parts(from, n)) };
    to.iter_mut().zip(from).for_each(|(to, from)| *to = from * 1.5 + 2.0);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rust_position(n: usize, a: *const u8, key: *const u8) -> usize {
    let (bytes, wanted) = unsafe { (from_raw_parts(a, n), *key + 1) };
    bytes.iter().position(|&byte| byte == wanted).unwrap_or(n)
}
