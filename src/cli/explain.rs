//! `explain`.

use anyhow::{Result, ensure};

use super::Exit;
use super::args::{Modes, Selection};
use super::output::to_stdout;
use crate::bench::{self, host_features};
use crate::chain::Generator;
use crate::query::Resolver;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Which loops to show
    #[arg(long, value_enum, default_value = "latency", ignore_case = true)]
    mode: Modes,
    /// Seed the choice of registers
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Args {
    pub fn run(self, resolver: &Resolver) -> Result<Exit> {
        let (selectors, features) = (self.selection.selectors()?, host_features());
        ensure!(!selectors.is_empty(), "name what to explain, as in `opcycles explain 'mul r64'`");
        let forms = resolver.forms(&selectors, features)?;
        to_stdout(|out| {
            let mut pairs = forms.iter().flat_map(|&form| self.mode.each().iter().map(move |&mode| (form, mode)));
            pairs.try_for_each(|(form, mode)| {
                render::explained(out, &bench::explain(Generator { form, features, seed: self.seed }, mode)?)
            })
        })?;
        Ok(Exit::Clean)
    }
}
