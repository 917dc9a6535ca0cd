//! `audit`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::args::Filter;
use super::output::{Output, WITH_HTML};
use super::{Exit, warn};
use crate::analysis::{Audit, Hearing, Tolerance, needs_context};
use crate::llvm::{self, Model};
use crate::query::{Library, Resolver};
use crate::record::Record;
use crate::render::{self, AuditView, Canvas};

#[derive(clap::Args)]
pub struct Args {
    /// Result files from one CPU
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The model, by LLVM's name for its CPU [default: by the file's CPU]
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Let the model be off by this many cycles (0.5) or this share (10%) [default: 0.75 cycles and
    /// 5% of latency, 0.15 cycles and 25% of throughput]
    #[arg(long, value_name = "AMOUNT")]
    tolerance: Option<Tolerance>,
    /// Exit with status 1 if the model disagrees anywhere, placeholders aside
    #[arg(long)]
    check: bool,
    /// List the figures that were not judged, and why, in place of the findings
    #[arg(long)]
    unjudged: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    output: Output<WITH_HTML>,
}

impl Args {
    pub fn run(self, resolver: &Resolver) -> Result<Exit> {
        self.output.check()?;
        let library = Library::read(&self.files, resolver, &|_| true)?;
        library.remarks.iter().for_each(warn);
        let cpu = library.only_cpu()?;
        let model = Model::open(&resolver.llvm, llvm::cpu_name(cpu, self.mcpu.as_deref(), &resolver.llvm)?)?;
        if let Some(why) = model.why_no_classes() {
            warn(format_args!("findings are grouped by opcode, since only llvm-exegesis names classes and {why:#}"));
        }
        resolver.model.get_or_init(|| model.cpu().into());
        let chosen = self.filter.criteria()?.choose(&library, resolver)?;
        if chosen.is_empty() {
            warn("no record passes the filters");
        }

        let records: Vec<&Record> =
            if chosen.iter().any(needs_context) { &library.records } else { &chosen }.iter().collect();
        let answers = model.ask(&records)?;
        let hearing = Hearing::of(&records, &answers, |loops| model.simulate(loops), self.tolerance)?;
        let audit = Audit::of(&hearing, &chosen.iter().map(Record::key).collect(), None);
        ensure!(
            !self.check || audit.judged > 0,
            "no figure could be compared with the model, so there is nothing to check"
        );
        let view = AuditView { audit: &audit, cpu, model: model.to_string() };
        let draw = |canvas: Canvas| match self.unjudged {
            true => render::unjudged(canvas, &audit.unjudged),
            false => render::audit(canvas, &view),
        };
        self.output.write_checked(draw, self.check && audit.mismatches() > 0)
    }
}
