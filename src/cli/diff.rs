//! `diff`.

use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Context, Result};

use super::args::Filter;
use super::output::{Output, WITH_HTML};
use super::{Exit, warn};
use crate::analysis::{self, Tolerance};
use crate::query::{Library, Resolver};
use crate::record::{Cpu, Quality};
use crate::render::{self, DiffView};
use crate::text::counted;

#[derive(clap::Args)]
pub struct Args {
    /// The earlier result file
    old: PathBuf,
    /// The later one
    new: PathBuf,
    /// Ignore changes up to this many cycles (0.5) or this share (10%) [default: 10%, and at least
    /// 0.5 cycles of latency, 2 from memory, or 0.15 of throughput]
    #[arg(long, value_name = "AMOUNT")]
    tolerance: Option<Tolerance>,
    /// Exit with status 1 if there is any change that is not merely uncertain
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    output: Output<WITH_HTML>,
}

fn side<'a>(path: &Path, library: &'a Library) -> Result<(String, &'a Cpu)> {
    Ok((path.display().to_string(), library.only_cpu().with_context(|| path.display().to_string())?))
}

impl Args {
    pub fn run(self, resolver: &Resolver) -> Result<Exit> {
        self.output.check()?;
        let (old, new) = (
            self.filter.read(slice::from_ref(&self.old), resolver)?,
            self.filter.read(slice::from_ref(&self.new), resolver)?,
        );
        let diff = analysis::diff(&old.records, &new.records, self.tolerance);
        let view = DiffView { diff: &diff, sides: [side(&self.old, &old)?, side(&self.new, &new)?] };
        let busy =
            old.records.iter().chain(&new.records).filter(|record| record.quality == Some(Quality::Busy)).count();
        if busy > 0 {
            warn(format_args!(
                "{} taken on a busy core cannot prove a change; `sweep --resume` measures them again",
                counted(busy, "record")
            ));
        }
        self.output.write_checked(|canvas| render::diff(canvas, &view), self.check && diff.certain() > 0)
    }
}
