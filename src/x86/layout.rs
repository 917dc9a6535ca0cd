//! Where things are in a worker's memory.
//!
//! Nearly everything is at a fixed address below 2 GiB. Code can then name any of it with no register to
//! spare, a pointer fits `mov r32, imm32`, and the same seed gives the same bytes on every run.

use std::ops::Range;

pub const CACHE_LINE: u64 = 64;

/// The addresses that a process can map.
pub const LOWEST: u64 = 0x1_0000;
pub const HIGHEST: u64 = (1 << 47) - 0x1000;

/// An object, or a program or library that can be loaded anywhere.
pub const BINARY: u64 = 0x1000_0000;
/// The frames' own variables and the starting values of registers.
pub const FRAMES: u64 = 0x6b40_0000;
/// The page that generated code reads and writes. `rep` strings have the next two as well.
pub const DATA: u64 = 0x6b48_0000;
/// The timed loops.
pub const CODE: u64 = 0x6b50_0000;
/// The sections of an assembled snippet.
pub const IMAGE: u64 = 0x6c00_0000;
/// For the globals of code that was copied out of its program.
pub const GLOBALS: u64 = 0x6ce0_0000;
/// Memory for a snippet's pointers: a zone for each.
pub const SCRATCH: u64 = 0x6d00_0000;

/// From the frames to the zones. A snippet cannot map anything here.
pub const RESERVED: Range<u64> = FRAMES..0x6fe0_0000;

/// Places for the symbols that a snippet uses and does not define.
pub const OUTSIDE: Range<u64> = 0x7000_0000..0x7f00_0000;
/// The zones of a large working set.
pub const FAR: u64 = 0x10_0000_0000;
