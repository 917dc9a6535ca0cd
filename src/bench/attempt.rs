//! One attempt at a job, which gives a record whatever the code does.

use anyhow::Result;

use super::memo::Memo;
use super::timer::{Timer, Worst, generated};
use super::{Bench, Job, circuits, latency, ports, reshaped, snippet, throughput};
use crate::catalog::Action;
use crate::measure::{Failure, Meter};
use crate::record::{Clock, Mode, Quality, Record, Setback, Status, WarningKind};

pub struct Attempt {
    pub record: Record,
    /// Of every timing that the record rests on.
    pub worst: Worst,
    /// Whether the core was busy for any timing, used or not.
    pub was_busy: bool,
    /// A timing contradicts one that an earlier attempt called quiet.
    pub retracts: bool,
}

fn unmeasured(blank: Record, status: Status, reason: &str) -> Attempt {
    Attempt { record: blank.without_figure(status, reason), worst: Worst::NONE, was_busy: false, retracts: false }
}

fn leaves_out_kernel(bench: &Bench, job: &Job) -> bool {
    let Job::Snippet(snippet, _) = job else { return false };
    bench.calibration.clock == Clock::Perf && snippet.program.sandbox.iter().any(|sandbox| sandbox.allow_syscalls)
}

pub fn attempt(bench: &Bench, meter: &mut Meter, job: &Job, memo: &mut Memo) -> Result<Attempt> {
    let (blank, refusal) = match *job {
        Job::Form(form, _) | Job::Reshaped(form) => (
            bench.conditions.record(form.id(), form.to_string(), form.isa(), job.mode()),
            bench.generator(form).refusal(job.mode()),
        ),
        Job::Snippet(snippet, _) => (snippet::blank(&bench.conditions, snippet), None),
    };
    let blank = Record { typed: job.typed(), ..blank };
    if let Some((status, reason)) = refusal {
        return Ok(unmeasured(blank, status, reason));
    } else if let Some(why) = &bench.calibration.distrust {
        return Ok(unmeasured(blank, Status::Skipped, &format!("{}: {why}", Setback::UntrustedClock)));
    }
    let mut timer = Timer::new(meter, &bench.partners, memo);
    let measured = match *job {
        Job::Form(form, mode) if let Some(made) = bench.generator(form).circuits(mode) => {
            generated(made).and_then(|made| circuits::measure(&mut timer, &made, blank.clone()))
        }
        Job::Form(form, Mode::Throughput) => throughput::measure(&mut timer, bench.generator(form), blank.clone()),
        Job::Form(form, Mode::Ports) => ports::measure(&mut timer, &bench.ports, bench.generator(form), blank.clone()),
        Job::Form(form, _) => latency::measure(&mut timer, bench.generator(form), blank.clone()),
        Job::Reshaped(form) => reshaped::measure(&mut timer, bench.generator(form), blank.clone()),
        Job::Snippet(snippet, extras) => snippet::measure(&mut timer, snippet, extras, blank.clone()),
    };
    let reason = match (measured, job) {
        (Ok(mut record), _) => {
            if let Job::Form(form, _) = job {
                let off_core = form.exceptions().filter(|(action, _)| *action == Action::OffCore);
                record.warnings.extend(off_core.map(|(_, reason)| WarningKind::OffCore.saying(reason)));
            }
            if leaves_out_kernel(bench, job) {
                let text = "the cycle counter leaves out the time in system calls; `--clock tsc` includes it";
                record.warnings.push(WarningKind::KernelTime.saying(text));
            }
            record.warnings.append(&mut timer.warnings);
            let was_busy = timer.met_busy || timer.worst.quality == Quality::Busy;
            let attempt = Attempt { record, worst: timer.worst, was_busy, retracts: timer.retracts };
            memo.end_attempt();
            return Ok(attempt);
        }
        (Err(Failure::Run(error)), _) => return Err(error),
        (Err(Failure::Code(fault)), Job::Snippet(snippet, _)) => snippet::blame(snippet, &fault),
        (Err(Failure::Code(fault)), Job::Form(..) | Job::Reshaped(_)) => fault.what,
    };
    Ok(unmeasured(blank, Status::Failed, &reason))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use nix::sys::signal::Signal;

    use super::*;
    use crate::measure::Fault;
    use crate::sys::child::Death;

    #[test]
    fn only_a_death_that_the_code_may_not_have_caused_is_a_setback() {
        let setback = |death| Setback::of(&Fault::of(death, Duration::from_secs(5)).what);
        assert_eq!(setback(Death::TimedOut(None)), Some(Setback::TimedOut));
        assert_eq!(setback(Death::Killed(Signal::SIGKILL)), Some(Setback::Killed));
        assert_eq!(setback(Death::Exited(3)), None);
    }
}
