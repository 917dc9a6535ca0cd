//! `sweep`.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::args::{Measuring, Modes, Selection};
use super::output::{Output, PLAIN};
use super::{Exit, run, say};
use crate::bench::{self, Job, Shard, Tally, host_features};
use crate::query::{Library, Resolver};
use crate::record::{Journal, Status, output};
use crate::render::{self, Format};
use crate::sys::interrupt;
use crate::text::{counted, joined};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// What to measure
    #[arg(long, value_enum, default_value = "latency", ignore_case = true)]
    mode: Modes,
    /// Measure only what the file lacks, or has as busy or unstable
    #[arg(long, requires = "output", conflicts_with = "force")]
    resume: bool,
    /// Measure part I of N, counted from 1. The parts' files concatenate into the whole
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    output: Output<PLAIN>,
    #[command(flatten)]
    measuring: Measuring,
}

fn summarise(tally: &Tally, path: &Path, is_yaml: bool, took: Duration) {
    let kept = if tally.kept > 0 { format!(", {} of them kept from before", tally.kept) } else { String::new() };
    say(format_args!(
        "{}: {}{kept}, in {:.1} s",
        path.display(),
        counted(tally.count(|_| true), "record"),
        took.as_secs_f64()
    ));
    for (standing, count) in &tally.counts {
        say(format_args!(
            "{count:>7} {}",
            joined(
                [standing.status.to_string()].into_iter().chain(standing.quality.map(|quality| quality.to_string())),
                ", "
            )
        ));
    }
    let (unsure, path) = (tally.count(|standing| !standing.is_final()), path.display());
    if tally.missing > 0 {
        say(format_args!("{:>7} not reached\nNext: run the same command with --resume to finish.", tally.missing));
    } else if is_yaml {
        if unsure > 0 {
            say(format_args!("To try the {unsure} that are not quiet again, run the same command with --resume."));
        }
        say(format_args!("Next: opcycles report {path} -o report.html\n      opcycles audit {path}"));
    }
}

impl Args {
    pub fn run(self, resolver: &Resolver) -> Result<Exit> {
        let started = Instant::now();
        let forms = resolver.forms(&self.selection.selectors()?, host_features())?;
        let forms = self.shard.into_iter().fold(forms, |forms, shard| shard.of(forms));
        let jobs: Vec<Job> =
            forms.iter().flat_map(|&form| self.mode.each().iter().map(move |&mode| Job::Form(form, mode))).collect();
        self.output.check_format()?;
        let bench = run::open_bench(self.measuring.options(PATIENCE))?;
        let Some(path) = self.output.path().filter(|path| !output::is_stream(path)) else {
            ensure!(!self.resume, "--resume needs -o to name a regular file");
            return run::finish(&self.output, &self.measuring.watched(|watch| bench.measure(&jobs, watch))?);
        };

        // Only YAML can be appended to, so any other format is made from a journal at the end.
        let is_yaml = self.output.format() == Format::Yaml;
        let journal_path = if is_yaml { path.to_owned() } else { path.with_added_extension("partial") };
        ensure!(
            is_yaml || !self.resume || journal_path.exists() || !path.exists(),
            "{} is finished; only a sweep into YAML can be resumed after that",
            path.display()
        );
        for existing in [path, &journal_path].into_iter().filter(|path| path.is_file()) {
            ensure!(
                self.resume || self.output.force,
                "{} exists; add --resume to go on with it, or --force to replace it",
                existing.display()
            );
        }
        output::check_writable(path, true)?;
        let journal = if self.resume {
            Journal::resume(&journal_path, &bench.conditions.cpu)?
        } else {
            Journal::create(&journal_path)?
        };

        interrupt::defer()?;
        let tally = self.measuring.watched(|watch| bench::sweep(&bench, &jobs, journal, watch))?;
        if !is_yaml && tally.missing == 0 {
            let records = if jobs.is_empty() {
                Vec::new()
            } else {
                Library::read(std::slice::from_ref(&journal_path), resolver)?.records
            };
            self.output.write(|canvas| render::records(canvas, &records))?;
            std::fs::remove_file(&journal_path)?;
        }
        summarise(&tally, if tally.missing == 0 { path } else { &journal_path }, is_yaml, started.elapsed());
        interrupt::deliver();
        Ok(Exit::flagged_if(tally.count(|standing| standing.status == Status::Failed) > 0))
    }
}
