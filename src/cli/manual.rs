//! `completions` and `man`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::output::to_stdout;
use super::{Cli, Exit};

#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Exit> {
        // The generator panics if it cannot write, as into a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "opcycles", &mut script);
        to_stdout(|out| Ok(out.write_all(&script)?))?;
        Ok(Exit::Clean)
    }
}

#[derive(clap::Args)]
pub struct Man {
    /// Write a page for each command into this folder
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<Exit> {
        match self.dir {
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("cannot write into {}", folder.display()))?,
            None => to_stdout(|out| Ok(clap_mangen::Man::new(Cli::command()).render(out)?))?,
        }
        Ok(Exit::Clean)
    }
}
