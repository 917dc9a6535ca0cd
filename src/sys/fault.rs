//! How a worker tells its parent where it died.
//!
//! The code may have wrecked RSP, FS or the alignment-check flag, so the handler runs on a stack of
//! its own, touches nothing thread-local, and only stores three aligned words in a shared page.

use std::arch::asm;
use std::num::NonZeroUsize;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// What the parent sends to learn where a worker hangs.
pub const STOP: Signal = Signal::SIGALRM;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caught {
    pub signal: Signal,
    /// The address that could not be reached, for SIGSEGV and SIGBUS.
    pub address: u64,
    /// The instruction pointer.
    pub at: u64,
}

type Words = [AtomicU64; 3];

/// A page shared between a parent and its worker.
pub struct Mailbox(NonNull<Words>);

static MAILBOX: AtomicPtr<Words> = AtomicPtr::new(null_mut());

pub(super) extern "C" fn on_signal(signal: i32, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    // SAFETY: with SA_SIGINFO the kernel passes a valid siginfo and ucontext, and MAILBOX was set
    // before this handler was installed. The system call ends the process.
    unsafe {
        asm!("push 0", "popfq");
        let registers = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        let words = &*MAILBOX.load(Relaxed);
        words[1].store((*info).si_addr() as u64, Relaxed);
        words[2].store(registers[libc::REG_RIP as usize] as u64, Relaxed);
        words[0].store(signal as u64, Relaxed);
        asm!("syscall", in("rax") libc::SYS_exit_group, in("rdi") 1, options(noreturn));
    }
}

impl Mailbox {
    pub fn new() -> Result<Self> {
        const SIZE: NonZeroUsize = NonZeroUsize::new(size_of::<Words>()).unwrap();
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so no existing memory changes.
        let page = unsafe { mmap_anonymous(None, SIZE, access, MapFlags::MAP_SHARED) }?;
        Ok(Self(page.cast()))
    }

    /// In the worker: from now on a fault is posted here and ends the process.
    pub fn catch_faults(&self) -> Result<()> {
        use Signal::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        MAILBOX.store(self.0.as_ptr(), Relaxed);
        let stack = vec![0u8; 128 << 10].leak();
        let stack = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        // SAFETY: the stack is leaked, so it outlives every signal.
        nix::errno::Errno::result(unsafe { libc::sigaltstack(&stack, null_mut()) })?;
        let action = SigAction::new(SigHandler::SigAction(on_signal), SaFlags::SA_ONSTACK, SigSet::all());
        for signal in [SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGTRAP, SIGSYS, STOP] {
            // SAFETY: the handler only stores to atomics and exits.
            unsafe { sigaction(signal, &action) }?;
        }
        Ok(SigSet::empty().thread_set_mask()?)
    }

    /// In the parent, once the worker is dead.
    pub fn collect(&self) -> Option<Caught> {
        // SAFETY: the page is mapped until `self` drops, and any bits are valid atomics.
        let [signal, address, at] = unsafe { self.0.as_ref() }.each_ref().map(|word| word.load(Relaxed));
        Some(Caught { signal: Signal::try_from(signal as i32).ok()?, address, at })
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows it.
        let _ = unsafe { munmap(self.0.cast(), size_of::<Words>()) };
    }
}
