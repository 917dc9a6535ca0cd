//! Runs this build in turn with the last release, and prints the ratios of their CPU time.
//!
//! It builds 0.2.0 from this repository's history, unless `EARLIER` names a program to use.

mod cost;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use self::cost::{Cost, OPCYCLES, cost, median};

const LAST_RELEASE: &str = "891bfe2";
const TURNS: usize = 5;

fn earlier_release() -> Result<PathBuf> {
    if let Some(program) = std::env::var_os("EARLIER") {
        return Ok(program.into());
    }
    let checkout = Path::new(env!("CARGO_TARGET_TMPDIR")).join(LAST_RELEASE);
    if !checkout.exists() {
        cost(Command::new("git").args(["clone", "--no-checkout", env!("CARGO_MANIFEST_DIR")]).arg(&checkout))?;
    }
    cost(Command::new("git").args(["checkout", LAST_RELEASE]).current_dir(&checkout))?;
    cost(Command::new(env!("CARGO")).args(["build", "--release", "--target-dir", "target"]).current_dir(&checkout))?;
    Ok(checkout.join("target/release/opcycles"))
}

fn main() -> Result<()> {
    let (programs, folder) = ([earlier_release()?, OPCYCLES.into()], tempfile::tempdir()?);
    let [latencies, both] = ["latencies.yaml", "both.yaml"].map(|name| folder.path().join(name));
    // Both read what the earlier one wrote.
    cost(Command::new(&programs[0]).args(["sweep", "--mode", "both", "--patience", "0", "-o"]).arg(&both))?;

    let mut megabytes = 0;
    let mut seen = [const { [const { Vec::new() }; 5] }; 2];
    for _ in 0..TURNS {
        for (program, [wall, hasty, each_path, patient, report]) in programs.iter().zip(&mut seen) {
            let sweep = |flags: &[&str]| {
                cost(Command::new(program).args(["sweep", "--force", "-o"]).arg(&latencies).args(flags))
            };
            let Cost { cpu, wall: seconds, megabytes: peak } = sweep(&["--patience", "0"])?;
            megabytes = peak;
            wall.push(seconds);
            let paths: usize = opcycles::read_records(&latencies)?.iter().map(|record| record.paths().len()).sum();
            hasty.push(cpu);
            each_path.push(cpu * 1e3 / paths as f64);
            patient.push(sweep(&[])?.cpu);
            report.push(cost(Command::new(program).arg("report").arg(&both).args(["-s", "imul"]))?.cpu * 1e3);
        }
    }
    let [earlier, now] = seen.map(|rows| rows.map(median));
    println!("{:<32}{:>10}{:>10}{:>8}", "", "earlier", "now", "ratio");
    let rows =
        ["sweep --patience 0, s", "its CPU, s", "its CPU for each path, ms", "sweep, CPU s", "report -s imul, CPU ms"];
    for ((what, earlier), now) in rows.into_iter().zip(earlier).zip(now) {
        println!("{what:<32}{earlier:>10.2}{now:>10.2}{:>8.2}", now / earlier);
    }
    println!("Peak memory of any command: {megabytes} MB");
    Ok(())
}
