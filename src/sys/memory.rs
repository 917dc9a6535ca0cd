//! Memory at fixed addresses in a worker, and calls into it.

use std::arch::asm;
use std::fs::File;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, mprotect};

use super::child::Expendable;

pub const PAGE: u64 = 4096;

const WRITABLE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE);
const RUNNABLE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_EXEC);

/// The mappings that a worker has made. None overlaps memory that Rust knows of, and no page is
/// ever writable and executable at once. They last as long as the process.
pub struct Memory {
    writable: Vec<Range<u64>>,
    code: Vec<Range<u64>>,
}

fn within(ranges: &[Range<u64>], address: u64, length: usize) -> bool {
    let (mut reached, end) = (address, address.saturating_add(length as u64));
    // Mappings may follow each other.
    while let Some(range) = ranges.iter().find(|range| range.contains(&reached)) {
        if range.end >= end {
            return true;
        }
        reached = range.end;
    }
    false
}

fn map_at(address: u64, length: u64, access: ProtFlags, file: Option<&File>) -> Result<Range<u64>> {
    let size = NonZeroUsize::new(length.next_multiple_of(PAGE) as usize).context("empty mapping")?;
    let (hint, fixed) = (NonZeroUsize::new(address as usize), MapFlags::MAP_FIXED_NOREPLACE);
    // SAFETY: MAP_FIXED_NOREPLACE never replaces a mapping, so no existing memory changes.
    let mapped = unsafe {
        match file {
            Some(file) => mmap(hint, size, access, fixed | MapFlags::MAP_SHARED, file, 0),
            None => mmap_anonymous(hint, size, access, fixed | MapFlags::MAP_PRIVATE),
        }
    };
    match mapped {
        // Kernels before 4.17 take the address as a hint.
        Ok(start) if start.as_ptr() as u64 == address => Ok(address..address + size.get() as u64),
        Ok(_) => bail!("cannot map memory at {address:#x}: the address is in use"),
        Err(error) => bail!("cannot map memory at {address:#x}: {}", error.desc()),
    }
}

impl Memory {
    /// Only a process that may be lost can have one, since [`Memory::call`] runs anything.
    pub fn new(_: &Expendable) -> Self {
        Self { writable: Vec::new(), code: Vec::new() }
    }

    /// Maps one zeroed block at each of `addresses`; a write through one shows in all.
    pub fn map(&mut self, addresses: &[u64], length: u64) -> Result<()> {
        let mut shared = None;
        if addresses.len() > 1 {
            let file = File::from(memfd_create("block", MFdFlags::MFD_CLOEXEC)?);
            file.set_len(length.next_multiple_of(PAGE))?;
            shared = Some(file);
        }
        for &address in addresses {
            self.writable.push(map_at(address, length, WRITABLE, shared.as_ref())?);
        }
        Ok(())
    }

    /// Were it writable, each load would have the kernel merge its pages with the rest, and split them off again.
    pub fn reserve_code(&mut self, address: u64, length: u64) -> Result<()> {
        self.code.push(map_at(address, length, ProtFlags::PROT_READ, None)?);
        Ok(())
    }

    /// Copies `code` to a page-aligned address in a reserved range, and makes it executable.
    pub fn load_code(&mut self, address: u64, code: &[u8]) -> Result<()> {
        ensure!(within(&self.code, address, code.len()), "the code does not fit its place");
        let start = NonNull::new(address as *mut libc::c_void).context("code at address 0")?;
        // SAFETY: the range is ours, Rust holds no reference into it, and nothing in it is running.
        unsafe {
            mprotect(start, code.len(), WRITABLE)?;
            std::ptr::copy_nonoverlapping(code.as_ptr(), address as *mut u8, code.len());
            mprotect(start, code.len(), RUNNABLE).context("cannot make memory executable")?;
        }
        Ok(())
    }

    pub fn bytes(&mut self, address: u64, length: usize) -> Option<&mut [u8]> {
        within(&self.writable, address, length).then(|| {
            // SAFETY: the range is mapped and writable for good, and the slice borrows `self`,
            // so no other slice of it exists and no code runs while it lives.
            unsafe { std::slice::from_raw_parts_mut(address as *mut u8, length) }
        })
    }

    /// Calls loaded code as `extern "sysv64" fn(u64) -> u64`. With `segments`, the FS and GS bases
    /// hold those values meanwhile, and FS comes back whatever the code does to it.
    pub fn call(&mut self, entry: u64, argument: u64, segments: Option<[u64; 2]>) -> u64 {
        assert!(within(&self.code, entry, 1), "entry point outside the code");
        let Some([fs, gs]) = segments else {
            // SAFETY: the JIT's frame keeps the calling convention. The code inside the frame may
            // do anything, which is why this process is expendable and its answers are only data.
            let code: extern "sysv64" fn(u64) -> u64 = unsafe { std::mem::transmute(entry) };
            return code(argument);
        };
        let mut result = argument;
        // SAFETY: as above. FS is Rust's thread pointer, and no Rust runs until it is restored;
        // the x86-64 ABI keeps a copy of it at fs:0.
        unsafe {
            asm!(
                "mov r15, fs:[0]",
                "mov eax, {prctl}", "mov edi, {set_gs}", "syscall",
                "mov eax, {prctl}", "mov edi, {set_fs}", "mov rsi, r14", "syscall",
                "mov rdi, r12", "call r13", "mov r12, rax",
                "mov eax, {prctl}", "mov edi, {set_fs}", "mov rsi, r15", "syscall",
                prctl = const libc::SYS_arch_prctl, set_gs = const 0x1001, set_fs = const 0x1002,
                inout("r12") result, in("r13") entry, in("r14") fs, in("rsi") gs, out("r15") _,
                clobber_abi("sysv64"),
            );
        }
        result
    }
}
