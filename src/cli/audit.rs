//! `audit`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Exit;
use super::args::Filter;
use super::output::{Output, WITH_HTML};
use crate::analysis::{self, Tolerance};
use crate::llvm::{self, Model};
use crate::query::Resolver;
use crate::render::{self, AuditView};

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
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    output: Output<WITH_HTML>,
}

impl Args {
    pub fn run(self, resolver: &Resolver) -> Result<Exit> {
        self.output.check()?;
        let library = self.filter.read(&self.files, resolver)?;
        let cpu = library.only_cpu()?;
        let model = Model::ask(&resolver.llvm, &llvm::cpu_name(cpu, self.mcpu.as_deref())?, &library.records)?;
        let measured = library.records.iter().filter(|record| record.cycles.is_some());
        let audit = analysis::audit(measured.map(|record| (record, model.of(record))), self.tolerance);
        ensure!(
            !self.check || !audit.pairs.is_empty(),
            "no figure could be compared with the model, so there is nothing to check"
        );
        let view = AuditView { audit: &audit, cpu, model: model.name.clone() };
        self.output.write_checked(|canvas| render::audit(canvas, &view), self.check && audit.mismatches() > 0)
    }
}
