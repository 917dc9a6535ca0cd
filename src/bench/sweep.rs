//! Measures into a file, leaving out what the file already has.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Mutex;

use anyhow::{Result, ensure};

use super::queue::{self, Sink, Watch};
use super::{Bench, Job};
use crate::catalog::Form;
use crate::probe::Scope;
use crate::record::{
    Convert, Existing, Journal, Key, Mode, ReasonKind, Record, Standing, Status, SweepFile, output, yaml,
};
use crate::sorted::SortedMap;
use crate::text::counted;

/// Part `I` of `N`, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    part: usize,
    parts: usize,
}

impl Shard {
    /// Every mode of every Nth form, so that each part gets its share of the slow instructions. The first has the core.
    pub fn jobs(self, forms: &[Form], modes: &[Mode]) -> Result<Vec<Job<'static>>> {
        let Self { part, parts } = self;
        let (core, modes): (Vec<Mode>, Vec<Mode>) = modes.iter().partition(|mode| **mode == Mode::Core);
        let count = if modes.is_empty() { core.len() } else { forms.len() };
        ensure!(part <= count, "--shard {part}/{parts} has nothing to measure; use at most {}", counted(count, "part"));
        let core = core.iter().filter(|_| part == 1).map(|_| Job::Core(Scope::All));
        let own = forms.iter().skip(part - 1).step_by(parts);
        Ok(core.chain(own.flat_map(|&form| modes.iter().map(move |&mode| Job::Form(form, mode)))).collect())
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self { part: 1, parts: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(part, parts)| Some((part.trim().parse().ok()?, parts.trim().parse().ok()?)));
        let valid = numbers.filter(|&(part, parts)| (1..=parts).contains(&part));
        valid.map(|(part, parts)| Self { part, parts }).ok_or("write I/N with I from 1 to N, such as 2/8")
    }
}

/// How the jobs of a run came out.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub counts: SortedMap<Standing, usize>,
    /// Jobs that have no record.
    pub missing: usize,
    /// Records that were good already.
    pub kept: usize,
}

impl Tally {
    fn add(&mut self, standing: Option<Standing>) {
        *standing.map_or(&mut self.missing, |standing| self.counts.entry(standing).or_default()) += 1;
    }

    pub fn of(records: &[Record]) -> Self {
        let mut tally = Self::default();
        records.iter().for_each(|record| tally.add(Some(record.standing())));
        tally
    }

    pub fn count(&self, test: impl Fn(Standing) -> bool) -> usize {
        self.counts.iter().filter(|(standing, _)| test(**standing)).map(|(_, count)| count).sum()
    }

    pub fn has_failures(&self) -> bool {
        self.count(|standing| standing.status == Status::Failed) > 0
    }

    /// Whether there is no figure, though some job that went wrong as `is_to_blame` says should have one.
    fn has_only(&self, is_to_blame: impl Fn(Standing) -> bool) -> bool {
        self.count(|standing| standing.status == Status::Measured) == 0 && self.count(is_to_blame) > 0
    }

    /// Refuses to let a run that could not measure take the place of an earlier file.
    pub fn check_may_replace(&self, path: &Path) -> Result<()> {
        let is_untrusted = |standing: Standing| standing.transient == Some(ReasonKind::UntrustedClock);
        ensure!(!output::has_contents(path) || !self.has_only(is_untrusted), left_alone(path));
        Ok(())
    }
}

fn left_alone(path: &Path) -> String {
    format!("nothing was measured, so {} is left as it was", path.display())
}

/// A journal, and the key of each job that the queue was given.
struct JournalSink {
    journal: Mutex<Journal>,
    keys: Vec<Key>,
}

impl Sink for JournalSink {
    fn put(&self, _: usize, record: &Record) -> Result<()> {
        // Serialising is most of the work, and is done before the lock is taken.
        let text = yaml::document(record)?;
        self.journal.lock().expect("no holder panics").append(record, &text)
    }

    fn withdraw(&self, indices: &[usize]) -> Result<()> {
        self.journal.lock().expect("no holder panics").withdraw(indices.iter().map(|&index| &self.keys[index]))
    }
}

/// Gives the tally, and the file that has the records: `path`, unless some are missing.
pub fn sweep(
    bench: &Bench,
    jobs: &[Job],
    path: &Path,
    convert: Option<Convert>,
    existing: Existing,
    watch: Watch,
) -> Result<(Tally, PathBuf)> {
    let keys: Vec<Key> = jobs.iter().map(Job::key).collect();
    let (file, journal) = SweepFile::open(path, convert, existing, &keys, &bench.conditions)?;
    let is_left = |(_, key): &(Job, Key)| !journal.standing(key).is_some_and(Standing::is_final);
    let (left, left_keys): (Vec<Job>, Vec<Key>) = jobs.iter().copied().zip(keys.clone()).filter(is_left).unzip();
    let cannot_measure = bench.calibration.distrust.is_some() && !left.is_empty();
    ensure!(!cannot_measure || !output::has_contents(path), left_alone(path));

    let sink = JournalSink { journal: Mutex::new(journal), keys: left_keys };
    let outcome = queue::run(bench, &left, watch, &sink);

    let mut journal = sink.journal.into_inner()?;
    let mut tally = Tally { kept: jobs.len() - left.len(), ..Tally::default() };
    keys.iter().for_each(|key| tally.add(journal.standing(key)));
    outcome.and(journal.compact(&keys))?;
    if tally.missing == 0 {
        let all_failed = tally.has_only(|standing| standing.status == Status::Failed);
        let reasons = file.journal_path().display();
        ensure!(!all_failed || !file.replaces(), "{}; {reasons} says what failed", left_alone(path));
        file.finish()?;
    }
    ensure!(!cannot_measure, "nothing was measured; sweep on real hardware");
    let written = if tally.missing == 0 { path } else { file.journal_path() };
    Ok((tally, written.into()))
}
