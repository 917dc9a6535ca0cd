//! `snippet`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::args::Measuring;
use super::output::{Output, PLAIN};
use super::{Exit, run};
use crate::bench::{Extras, Job, host_features};
use crate::query::Resolver;
use crate::record::Parameters;
use crate::snippet::{self, Syntax, View};
use crate::sys::counter::{self, Event};
use crate::sys::topology::Cores;

fn event(name: &str) -> Result<(String, Event), String> {
    Ok((name.into(), Event::named(name)?))
}

fn flops(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|count: &f64| count.is_finite() && *count > 0.0).ok_or("write a number above 0")
}

/// The flags that `snippet` and `tune` share.
#[derive(clap::Args)]
#[command(next_help_heading = "Snippets")]
pub struct Handling {
    /// [default: att where the code has % registers or $ immediates, else intel]
    #[arg(long, value_enum, ignore_case = true)]
    syntax: Option<Syntax>,
    /// Record a register (xmm0:f32) or the memory that it points at ('rdi:i32[4x4]') after one pass
    #[arg(long, value_name = "REGISTER:TYPE")]
    dump: Vec<View>,
    /// Count a perf event for each pass: a name such as instructions, or a raw code such as r010e
    #[arg(long, value_name = "NAME", value_parser = event, value_delimiter = ',')]
    event: Vec<(String, Event)>,
    /// The floating-point operations in one pass [default: counted from the code]
    #[arg(long, value_name = "N", value_parser = flops)]
    flops: Option<f64>,
    /// Let the code make system calls
    #[arg(long)]
    allow_syscalls: bool,
}

impl Handling {
    pub fn prepare(self, resolver: &Resolver) -> Result<(snippet::Options, Extras)> {
        const MOST_DUMPS: usize = 64;
        anyhow::ensure!(self.dump.len() <= MOST_DUMPS, "--dump can be given {MOST_DUMPS} times at most");
        for (name, event) in &self.event {
            let pmu = Cores::detect(None, false)?.pmu;
            counter::open(*event, pmu).with_context(|| format!("cannot count --event {name}"))?;
        }
        let assembler = resolver.assembler.clone();
        let options = snippet::Options {
            syntax: self.syntax,
            assembler,
            allow_syscalls: self.allow_syscalls,
            dumps: self.dump.clone(),
        };
        Ok((options, Extras { dumps: self.dump, events: self.event, flops: self.flops, is_in_suite: false }))
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// Assembly files, folders of .s files, or - for standard input
    #[arg(value_name = "FILE_OR_FOLDER", required_unless_present = "code")]
    paths: Vec<PathBuf>,
    /// Measure this code, with ; between instructions. Repeat it to compare sequences
    #[arg(short = 'e', long = "code", value_name = "CODE")]
    code: Vec<String>,
    #[command(flatten)]
    handling: Handling,
    #[command(flatten)]
    output: Output<PLAIN>,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub fn run(self, resolver: &Resolver) -> Result<Exit> {
        self.output.check()?;
        let ((options, alone), features) = (self.handling.prepare(resolver)?, host_features());
        let in_suite = Extras { is_in_suite: true, ..alone.clone() };
        let mut snippets = Vec::new();
        for input in snippet::gather(&self.paths, &self.code)? {
            let loaded = snippet::load(&input.name, &input.source, &Parameters::new(), features, &options)?;
            snippets.extend(
                loaded.into_iter().map(|snippet| (snippet, if input.is_from_folder { &in_suite } else { &alone })),
            );
        }
        let jobs: Vec<Job> = snippets.iter().map(|(snippet, extras)| Job::Snippet(snippet, extras)).collect();
        let bench = self.measuring.open()?;
        run::finish(&self.output, &self.measuring.watched(|watch| bench.measure(&jobs, watch))?)
    }
}
