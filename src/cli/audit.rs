//! `audit`.

use std::io;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::args::Filter;
use super::output::{Output, WITH_HTML};
use super::{Exit, warn};
use crate::analysis::{self, Audit, Hearing, Tolerance, needs_context};
use crate::llvm::tree::Tree;
use crate::llvm::{self, Model};
use crate::query::{Library, Resolver};
use crate::record::Record;
use crate::render::{self, AuditView, Canvas, PatchView};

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
    /// Write a diff that mends the model in this tree, the folder that holds llvm/lib/Target/X86
    #[arg(long, value_name = "TREE", conflicts_with_all = ["unjudged", "format"])]
    patch: Option<PathBuf>,
    /// LLVM's llvm-tblgen, for --patch [default: the one beside llvm-mc]
    #[arg(long, value_name = "PROGRAM")]
    llvm_tblgen: Option<PathBuf>,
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
        let open_tree = |root| Tree::open(root, resolver.llvm.tblgen(self.llvm_tblgen.as_deref())?, model.release());
        let tree = self.patch.as_deref().map(open_tree).transpose()?;
        resolver.model.get_or_init(|| model.cpu().into());
        let chosen = self.filter.criteria()?.choose(&library, resolver)?;
        if chosen.is_empty() {
            warn("no record passes the filters");
        }

        let records: Vec<&Record> =
            if tree.is_some() || chosen.iter().any(needs_context) { &library.records } else { &chosen }
                .iter()
                .collect();
        let answers = model.ask(&records)?;
        let hearing = Hearing::of(&records, &answers, |loops| model.simulate(loops), self.tolerance)?;
        let keys = chosen.iter().map(Record::key).collect();
        let audit = Audit::of(&hearing, &keys, None);
        ensure!(
            !self.check || audit.judged > 0,
            "no figure could be compared with the model, so there is nothing to check"
        );
        let is_flagged = self.check && audit.mismatches() > 0;
        if let Some(tree) = tree {
            let patch = analysis::patch(&hearing, &keys, &tree, model.cpu())?;
            let exit =
                self.output.write_checked(|canvas| Ok(canvas.out.write_all(patch.diff.as_bytes())?), is_flagged)?;
            let conditions = &library.records[0].conditions;
            let view = PatchView { patch: &patch, cpu: model.cpu(), conditions, is_confirmed: hearing.is_confirmed };
            return render::patch_notes(&mut io::stderr(), &view).map(|()| exit);
        }
        let view = AuditView { audit: &audit, cpu, model: model.to_string() };
        let draw = |canvas: Canvas| match self.unjudged {
            true => render::unjudged(canvas, &audit.unjudged),
            false => render::audit(canvas, &view),
        };
        self.output.write_checked(draw, is_flagged)
    }
}
