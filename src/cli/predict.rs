//! `predict`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{Output, WITH_HTML};
use super::snippet::Code;
use super::{Exit, warn};
use crate::input::{self, Assembler, Syntax};
use crate::predict::Predictor;
use crate::query::{Resolver, remarks};
use crate::render::{self, Format};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    code: Code,
    /// A sweep of --mode all, or a file that `opcycles model` made of one; repeat it for a column each
    #[arg(long, value_name = "FILE", required = true)]
    model: Vec<PathBuf>,
    /// [default: att where the code has % registers or $ immediates, else intel]
    #[arg(long, value_enum, ignore_case = true)]
    syntax: Option<Syntax>,
    #[command(flatten)]
    output: Output<WITH_HTML>,
}

impl Args {
    pub fn run(self, resolver: &Resolver) -> Result<Exit> {
        self.output.check(self.code.paths.iter().chain(&self.model))?;
        let pieces =
            input::read(self.code.request(), &Assembler { program: resolver.assembler.clone(), syntax: self.syntax })?;
        // Freeing them one by one, just before the exit, would take a twentieth of the run.
        let records = Predictor::records(pieces.leak(), &self.model, !self.code.function.is_empty(), resolver)?.leak();
        self.output.write(|canvas| render::records(canvas, records))?;
        let was_shown = self.output.format() == Format::Table && self.output.path().is_none();
        for remark in remarks(records.iter().filter(|_| !was_shown), true) {
            warn(format_args!("{}: {}", render::subjects(&remark), remark.text));
        }
        Ok(Exit::flagged_if(records.iter().all(|record| record.predicted().is_none())))
    }
}
