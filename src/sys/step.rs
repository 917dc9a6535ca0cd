//! Watches code one instruction at a time, by the trap flag.
//!
//! A breakpoint of the caller's own sets the flag, and whatever clears it ends the watch. The handler
//! keeps to the same rules as that for faults, since the code may have wrecked RSP or FS.

use std::arch::asm;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use anyhow::Result;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use serde::{Deserialize, Serialize};

use super::child::Expendable;

const TRAP_FLAG: i64 = 0x100;

/// The state just before an instruction runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Step {
    pub at: u64,
    /// By their numbers in an instruction.
    pub general: [u64; 16],
    pub flags: u64,
}

struct Log {
    /// The address after the breakpoint.
    start: u64,
    most: usize,
    steps: Vec<Step>,
}

static LOG: AtomicPtr<Log> = AtomicPtr::new(null_mut());

extern "C" fn on_trap(signal: i32, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    use libc::{REG_R8, REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RSI, REG_RSP};
    const LOW: [i32; 8] = [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI];
    // SAFETY: with SA_SIGINFO the kernel passes a valid siginfo and ucontext. LOG is set for as long
    // as this handler is installed, and nothing else uses it meanwhile. Clearing the flags turns
    // alignment checks off until the handler returns.
    let (is_step, registers, log) = unsafe {
        asm!("push 0", "popfq");
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        ((*info).si_code == libc::TRAP_TRACE, registers, &mut *LOG.load(SeqCst))
    };
    let (at, flags) = (registers[libc::REG_RIP as usize] as u64, registers[libc::REG_EFL as usize]);
    if !is_step && at != log.start {
        return super::fault::on_signal(signal, info, context);
    }
    // There is room for all the steps, so this never allocates.
    if is_step && log.steps.len() < log.most {
        let general =
            |number: usize| registers[*LOW.get(number).unwrap_or(&(REG_R8 + number as i32 - 8)) as usize] as u64;
        log.steps.push(Step { at, general: std::array::from_fn(general), flags: flags as u64 });
    }
    if !is_step || log.steps.len() == log.most {
        registers[libc::REG_EFL as usize] = if is_step { flags & !TRAP_FLAG } else { flags | TRAP_FLAG };
    }
}

/// The first `most` steps that `run` makes once it has passed the breakpoint which ends at `start`.
/// The instruction at `start` is not among them.
pub fn watch(_: &Expendable, start: u64, most: usize, run: impl FnOnce() -> Result<()>) -> Result<Vec<Step>> {
    let mut log = Log { start, most, steps: Vec::with_capacity(most) };
    LOG.store(&raw mut log, SeqCst);
    let action = SigAction::new(SigHandler::SigAction(on_trap), SaFlags::SA_ONSTACK, SigSet::all());
    // SAFETY: the handler neither allocates nor locks, and the process has one thread.
    let before = unsafe { sigaction(Signal::SIGTRAP, &action) }?;
    let ran = run();
    // SAFETY: this is the handler that was there.
    unsafe { sigaction(Signal::SIGTRAP, &before) }?;
    LOG.store(null_mut(), SeqCst);
    ran.map(|()| log.steps)
}
