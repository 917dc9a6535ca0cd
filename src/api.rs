//! The library's public functions.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::bench::{self, Bench, Job, Watch};
use crate::catalog::Form;
use crate::measure::Hooks;
use crate::query::{Resolver, Selectors};
use crate::record::{self, LARGEST_FILE, Mode, Record, yaml};
use crate::sys::topology::CpuId;
use crate::text::Source;

/// How to measure. The defaults are those of `opcycles latency`.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    inner: bench::Options,
    hooks: Option<&'a dyn Hooks>,
}

impl<'a> Options<'a> {
    /// How long the whole call may wait for a quiet core. Zero never waits.
    #[must_use]
    pub fn patience(mut self, patience: Duration) -> Self {
        self.inner.patience = patience;
        self
    }

    /// Measures on this logical CPU only.
    #[must_use]
    pub fn cpu(mut self, cpu: usize) -> Self {
        self.inner.cpu = Some(CpuId(cpu));
        self
    }

    /// Seeds the choice of registers.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.inner.seed = seed;
        self
    }

    /// Calls `hooks` round each sample, and measures on one core at a time.
    #[must_use]
    pub fn hooks(mut self, hooks: &'a dyn Hooks) -> Self {
        self.hooks = Some(hooks);
        self
    }
}

/// The forms that the selectors name and that this CPU runs, each once.
///
/// A selector is a mnemonic (`imul`), a glob (`vpadd*`), a form as printed (`imul r64, r64`), an id
/// (`Imul_r64_rm64.reg`), a real instruction (which takes GNU `as`) or an LLVM opcode name (which
/// takes `llvm-mc`).
///
/// # Errors
///
/// If a selector matches nothing, or only forms that this CPU lacks.
pub fn select<S: AsRef<str>>(selectors: &[S]) -> Result<Vec<Form>> {
    if selectors.is_empty() {
        return Ok(Vec::new());
    }
    let typed: Vec<String> = selectors.iter().map(|selector| selector.as_ref().to_owned()).collect();
    Resolver::default().forms(&Selectors::new(&typed, &[], Vec::new())?, bench::host_features())
}

/// One record for each form, in order. Code that faults or hangs gives a record too.
///
/// # Errors
///
/// If `mode` is not one of a form, no worker can be started, or a hook fails.
pub fn measure(forms: &[Form], mode: Mode, options: &Options) -> Result<Vec<Record>> {
    ensure!(
        matches!(mode, Mode::Latency | Mode::Throughput | Mode::Ports),
        "forms are measured for latency, throughput or ports"
    );
    let bench = Bench::open(options.inner)?;
    let jobs: Vec<Job> = forms.iter().map(|&form| Job::Form(form, mode)).collect();
    bench.measure(&jobs, Watch { hooks: options.hooks, ..Watch::default() })
}

/// Reads a YAML or JSON result file.
///
/// # Errors
///
/// If the file is empty, damaged, not a result file, or of a newer format. The error names the line.
pub fn read_records(path: impl AsRef<Path>) -> Result<Vec<Record>> {
    record::parse(&Source::read(path.as_ref(), LARGEST_FILE)?)
}

/// Writes records as a YAML stream, which may be appended to an existing result file.
///
/// # Errors
///
/// If `out` fails.
pub fn write_records(mut out: impl Write, records: &[Record]) -> Result<()> {
    records.iter().try_for_each(|record| Ok(out.write_all(yaml::document(record)?.as_bytes())?))
}
