//! What a command costs.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

pub const OPCYCLES: &str = env!("CARGO_BIN_EXE_opcycles");

/// Times are in seconds.
#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    /// The peak of any command so far.
    pub megabytes: i64,
}

pub fn cost(command: &mut Command) -> Result<Cost> {
    let used = || getrusage(UsageWho::RUSAGE_CHILDREN);
    let cpu = || used().map(|used| (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6);
    let (started, before) = (Instant::now(), cpu()?);
    let status = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(Cost { wall: started.elapsed().as_secs_f64(), cpu: cpu()? - before, megabytes: used()?.max_rss() / 1024 })
}

pub fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}
