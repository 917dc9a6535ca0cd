//! Runs opcycles beside llvm-exegesis, and prints the ratios. Takes some minutes.
//!
//! llvm-exegesis runs on dummy counters, so that this works without a PMU; it does all the work of
//! a real run. `EXEGESIS` names another program than `llvm-exegesis-22`.

mod cost;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use opcycles::{Quality, Record};

use self::cost::{Cost, OPCYCLES, cost, median};

fn opcycles(arguments: &[&str]) -> Command {
    let mut command = Command::new(OPCYCLES);
    command.args(arguments);
    command
}

fn exegesis(argument: &str) -> Command {
    let mut command = Command::new(std::env::var("EXEGESIS").unwrap_or_else(|_| "llvm-exegesis-22".into()));
    command.args(["-mode=latency", "--use-dummy-perf-counters", argument]);
    command
}

fn sweep(file: &Path, arguments: &[&str]) -> Result<Cost> {
    cost(opcycles(&["sweep", "--force", "-o"]).arg(file).args(arguments))
}

fn count(records: &[Record], quality: Quality) -> usize {
    records.iter().filter(|record| record.quality() == Some(quality)).count()
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [fast, patient, theirs] = ["fast", "patient", "theirs"].map(|name| folder.path().join(name));

    // Ours go first, while the peak memory of all children so far is theirs alone.
    let quarter = sweep(&fast, &["--patience", "0", "--shard", "1/4"])?;
    let half = sweep(&fast, &["--patience", "0", "--shard", "1/2"])?;
    let whole = sweep(&fast, &["--patience", "0"])?;
    let both = sweep(&patient, &["--mode", "both"])?;
    let (forms, patient) = (opcycles::read_records(&fast)?, opcycles::read_records(&patient)?);
    let paths: usize = forms.iter().map(|record| record.paths().len()).sum();

    let mut single = [Vec::new(), Vec::new()];
    for _ in 0..41 {
        single[0].push(cost(&mut opcycles(&["latency", "imul r64, r64", "--patience", "0"]))?.wall * 1e3);
        single[1].push(cost(&mut exegesis("-opcode-name=IMUL64rr"))?.wall * 1e3);
    }
    let [our_single, their_single] = single.map(median);
    let their_sweep = cost(exegesis("-opcode-index=-1").arg("-benchmarks-file").arg(&theirs))?;
    let opcodes =
        fs::read_to_string(&theirs)?.lines().filter(|line| line.starts_with("error:") && line.ends_with("''")).count();

    let (our_each, their_each) = (whole.cpu * 1e3 / paths as f64, their_sweep.cpu * 1e3 / opcodes as f64);
    println!("{:<32}{:>10}{:>15}{:>8}", "", "opcycles", "llvm-exegesis", "ratio");
    for (what, ours, theirs) in [
        ("one instruction, ms", our_single, their_single),
        ("latency sweep, s", whole.wall, their_sweep.wall),
        ("latency sweep, CPU s", whole.cpu, their_sweep.cpu),
        ("CPU ms for each path or opcode", our_each, their_each),
    ] {
        println!("{what:<32}{ours:>10.2}{theirs:>15.2}{:>8.1}", theirs / ours);
    }
    println!("{:<32}{paths:>10}{opcodes:>15}", "paths, or opcodes run");
    println!(
        "\nA quarter, half and all of {} forms: {:.1}, {:.1} and {:.1} s",
        forms.len(),
        quarter.wall,
        half.wall,
        whole.wall
    );
    let [quiet, unstable, busy] =
        [Quality::Quiet, Quality::Unstable, Quality::Busy].map(|quality| count(&patient, quality));
    let share = 100.0 * quiet as f64 / (quiet + unstable + busy) as f64;
    println!(
        "Both modes at the default patience: {:.1} s; {quiet} quiet ({share:.1}%), {unstable} unstable, {busy} busy",
        both.wall
    );
    println!("Peak memory of any sweep: {} MB", both.megabytes);
    Ok(())
}
