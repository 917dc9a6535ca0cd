//! Hands jobs to one lane on each core, and schedules round noise.
//!
//! A lane is a thread and its worker, pinned to the same CPU. Every job gets one attempt, so that
//! there is a record for it whatever happens. After a busy attempt the lane waits for quiet, on a
//! spare core if there is one, while the other lanes take the work. Jobs that were not quiet are
//! then tried again. Waiting and trying again are both paid for from the run's patience.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::attempt::{Attempt, attempt};
use super::timer::Memo;
use super::{Bench, Job};
use crate::measure::{Hooks, Meter};
use crate::record::{Quality, Record};
use crate::sys::interrupt;
use crate::sys::topology::{self, CpuId};

/// A second lane pays for its fork only with this many jobs.
const JOBS_PER_LANE: usize = 16;
/// Some code disturbs the canary itself, or never settles, and must not use up all the patience.
const MOST_ATTEMPTS: u32 = 24;
const MOST_QUIET_ATTEMPTS: u32 = 4;
/// Between looks at a busy core. Resting also leaves the core to another lane, should the two be
/// siblings without the kernel knowing.
const REST: Duration = Duration::from_micros(500);

/// Runs round the whole measurement of each record.
pub trait Bracket: Sync {
    fn before(&self, job: &Job) -> Result<()>;
    fn after(&self, job: &Job) -> Result<()>;
}

/// Whoever follows a run.
#[derive(Clone, Copy, Default)]
pub struct Watch<'a> {
    pub hooks: Option<&'a dyn Hooks>,
    pub bracket: Option<&'a dyn Bracket>,
    pub progress: Option<Progress<'a>>,
}

/// Told how many jobs have a record, how many there are, and how many wait for another attempt.
pub type Progress<'a> = &'a (dyn Fn(usize, usize, usize) + Sync);

/// Takes the record of the job at an index. A later one for the same index supersedes it.
pub type Deliver<'a> = &'a (dyn Fn(usize, Record) -> Result<()> + Sync);

#[derive(Default)]
struct Task {
    index: usize,
    memo: Memo,
    /// The quality behind the record that stands, if one does.
    standing: Option<Quality>,
    attempts: u32,
    quiet_attempts: u32,
}

#[derive(Default)]
struct Backlog {
    next: usize,
    recorded: usize,
    /// Jobs whose record is busy. They have first call on the patience.
    busy: VecDeque<Task>,
    /// Jobs whose record is unstable, or has a figure to confirm.
    again: VecDeque<Task>,
    /// For each job whose record is quiet, its worst canary, in case the gate tightens past it.
    canaries: Vec<f64>,
    /// The jobs that a lane has in hand.
    held: Vec<usize>,
    spare_cpus: VecDeque<CpuId>,
    lanes: u32,
    patience_used: Duration,
    has_failed: bool,
}

impl Backlog {
    fn waiting(&self) -> usize {
        self.busy.len() + self.again.len()
    }

    /// A job that passed for quiet before the gate knew better. It is measured again even without
    /// patience, since its record must not stand.
    fn misjudged(&mut self, limit: f64) -> Option<Task> {
        let index =
            (0..self.canaries.len()).find(|index| self.canaries[*index] > limit && !self.held.contains(index))?;
        self.again.retain(|task| task.index != index);
        Some(Task { index, ..Task::default() })
    }

    fn next_again(&mut self, has_turn: bool, limit: f64) -> Option<Task> {
        let waiting = if has_turn { self.busy.pop_front().or_else(|| self.again.pop_front()) } else { None };
        waiting.or_else(|| self.misjudged(limit)).inspect(|task| self.held.push(task.index))
    }
}

struct Lane<'a> {
    bench: &'a Bench,
    jobs: &'a [Job<'a>],
    watch: Watch<'a>,
    deliver: Deliver<'a>,
    state: &'a Mutex<Backlog>,
    meter: Meter<'a>,
    was_busy: bool,
}

impl<'a> Lane<'a> {
    fn state(&self) -> MutexGuard<'a, Backlog> {
        self.state.lock().expect("no holder panics")
    }

    fn must_stop(&self) -> bool {
        self.state().has_failed || interrupt::requested()
    }

    /// Lanes wait side by side, so each pays its share of the wall time.
    fn spend_patience(&self, since: Instant) {
        let mut state = self.state();
        let share = since.elapsed() / state.lanes;
        state.patience_used += share;
    }

    fn move_on(&mut self) -> Result<()> {
        let mut state = self.state();
        let Some(cpu) = state.spare_cpus.pop_front() else { return Ok(()) };
        state.spare_cpus.push_back(self.meter.cpu());
        drop(state);
        topology::pin(None, cpu)?;
        self.meter.move_to(cpu)
    }

    /// Whether some core is quiet before the patience used reaches `allowance`.
    fn wait_for_quiet(&mut self, allowance: Duration) -> Result<bool> {
        for look in 0.. {
            if self.state().patience_used >= allowance || self.must_stop() {
                return Ok(false);
            } else if !self.was_busy {
                break;
            }
            let started = Instant::now();
            if look > 0 {
                thread::sleep(REST);
                self.move_on()?;
            }
            self.was_busy = self.meter.quiet_share(6)? < 0.6;
            self.spend_patience(started);
        }
        Ok(true)
    }

    /// Gives the task back if another attempt might improve its record.
    fn try_once(&mut self, mut task: Task) -> Result<Option<Task>> {
        let started = Instant::now();
        let Attempt { record, worst, was_busy } =
            attempt(self.bench, &mut self.meter, &self.jobs[task.index], &mut task.memo)?;
        if task.attempts > 0 {
            self.spend_patience(started);
        }
        // On a tie the later record wins: it has all the quiet loops of the earlier, and maybe more.
        if task.standing.is_none_or(|standing| worst.quality <= standing) {
            task.standing = Some(worst.quality);
            self.state().canaries[task.index] = if worst.quality == Quality::Quiet { worst.canary } else { 0.0 };
            (self.deliver)(task.index, record)?;
        }
        task.attempts += 1;
        task.quiet_attempts += u32::from(!was_busy);
        self.was_busy = was_busy;
        if was_busy {
            self.move_on()?;
        }
        let is_settled = worst.quality == Quality::Quiet && !task.memo.has_doubts();
        let is_spent = task.attempts >= MOST_ATTEMPTS || task.quiet_attempts >= MOST_QUIET_ATTEMPTS;
        Ok((!is_settled && !is_spent).then_some(task))
    }

    fn work_on(&mut self, task: Task, is_new: bool) -> Result<()> {
        let (index, job) = (task.index, &self.jobs[task.index]);
        let unfinished = if let Some(bracket) = self.watch.bracket {
            // The user's commands run once for each record, so every attempt is made between them.
            bracket.before(job)?;
            let mut unfinished = self.try_once(task)?;
            while let Some(task) = unfinished.take() {
                if self.wait_for_quiet(self.bench.options.patience)? {
                    unfinished = self.try_once(task)?;
                }
            }
            bracket.after(job).map(|()| None)?
        } else {
            self.try_once(task)?
        };
        let mut state = self.state();
        state.held.retain(|&held| held != index);
        match unfinished.filter(|_| !self.bench.options.patience.is_zero()) {
            Some(task) if task.standing == Some(Quality::Busy) => state.busy.push_back(task),
            Some(task) => state.again.push_back(task),
            None => {}
        }
        state.recorded += usize::from(is_new);
        self.watch.progress.inspect(|progress| progress(state.recorded, self.jobs.len(), state.waiting()));
        Ok(())
    }

    fn work(&mut self) -> Result<()> {
        topology::pin(None, self.meter.cpu())?;
        let patience = self.bench.options.patience;
        while !self.must_stop() && self.state().next < self.jobs.len() {
            // Half the patience is kept for second attempts.
            self.wait_for_quiet(patience / 2)?;
            let mut state = self.state();
            let index = state.next;
            if index == self.jobs.len() {
                break;
            }
            state.next += 1;
            state.held.push(index);
            drop(state);
            self.work_on(Task { index, ..Task::default() }, true)?;
        }
        while !self.must_stop() {
            let has_turn = self.state().waiting() > 0 && self.wait_for_quiet(patience)?;
            let Some(task) = self.state().next_again(has_turn, self.bench.calibration.gate.limit()) else { break };
            self.work_on(task, false)?;
        }
        Ok(())
    }
}

pub fn run(bench: &Bench, jobs: &[Job], watch: Watch, deliver: Deliver) -> Result<()> {
    // Hooks may change the whole machine, so nothing is measured beside them.
    let by_default =
        if watch.hooks.is_some() || watch.bracket.is_some() { 1 } else { jobs.len().div_ceil(JOBS_PER_LANE) };
    let lanes = bench.options.jobs.map_or(by_default, usize::from).clamp(1, bench.core_count());
    let (cpus, spare) = bench.cores.cpus.split_at(lanes);
    let state = &Mutex::new(Backlog {
        canaries: vec![0.0; jobs.len()],
        spare_cpus: spare.iter().copied().collect(),
        lanes: lanes as u32,
        ..Backlog::default()
    });
    let lane = move |cpu: CpuId| {
        let mut lane = Lane {
            bench,
            jobs,
            watch,
            deliver,
            state,
            meter: Meter::new(&bench.calibration, cpu, watch.hooks),
            was_busy: false,
        };
        let outcome = lane.work();
        let mut state = lane.state();
        state.has_failed |= outcome.is_err();
        state.lanes -= 1;
        state.spare_cpus.push_back(lane.meter.cpu());
        outcome
    };
    thread::scope(|scope| {
        let threads: Vec<_> = cpus.iter().map(|&cpu| scope.spawn(move || lane(cpu))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_records_go_first_and_a_misjudged_one_needs_no_patience() {
        let task = |index| Task { index, ..Task::default() };
        let mut state = Backlog {
            busy: [task(2)].into(),
            again: [task(0), task(1)].into(),
            canaries: vec![0.13, 0.25, 0.0, 0.25],
            held: vec![3],
            ..Backlog::default()
        };
        let mut next = |has_turn| state.next_again(has_turn, 0.14).map(|task| task.index);
        assert_eq!(
            [next(true), next(false), next(false), next(true), next(true)],
            [Some(2), Some(1), None, Some(0), None]
        );
    }
}
