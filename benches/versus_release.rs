//! Runs this build in turn with an earlier release, and prints the ratios of their CPU time.
//!
//! It builds 0.1.0 from this repository's history, unless `EARLIER` names a program to use.

mod cost;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use self::cost::{OPCYCLES, cost, median};

const FIRST_RELEASE: &str = "785bdf6";
const TURNS: usize = 9;

fn earlier_release() -> Result<PathBuf> {
    if let Some(program) = std::env::var_os("EARLIER") {
        return Ok(program.into());
    }
    let checkout = Path::new(env!("CARGO_TARGET_TMPDIR")).join(FIRST_RELEASE);
    if !checkout.exists() {
        cost(Command::new("git").args(["clone", "--no-checkout", env!("CARGO_MANIFEST_DIR")]).arg(&checkout))?;
    }
    cost(Command::new("git").args(["checkout", FIRST_RELEASE]).current_dir(&checkout))?;
    cost(Command::new(env!("CARGO")).args(["build", "--release", "--target-dir", "target"]).current_dir(&checkout))?;
    Ok(checkout.join("target/release/opcycles"))
}

fn main() -> Result<()> {
    let (programs, folder) = ([earlier_release()?, OPCYCLES.into()], tempfile::tempdir()?);
    let [latencies, both] = ["latencies.yaml", "both.yaml"].map(|name| folder.path().join(name));
    // Both read what the earlier one wrote.
    cost(Command::new(&programs[0]).args(["sweep", "--mode", "both", "--patience", "0", "-o"]).arg(&both))?;

    let (mut seen, mut megabytes) = ([const { [const { Vec::new() }; 3] }; 2], 0);
    for _ in 0..TURNS {
        for (program, [wall, each_path, report]) in programs.iter().zip(&mut seen) {
            let sweep =
                cost(Command::new(program).args(["sweep", "--patience", "0", "--force", "-o"]).arg(&latencies))?;
            let paths: usize = opcycles::read_records(&latencies)?.iter().map(|record| record.paths().len()).sum();
            wall.push(sweep.wall);
            each_path.push(sweep.cpu * 1e3 / paths as f64);
            report.push(cost(Command::new(program).arg("report").arg(&both).args(["-s", "imul"]))?.cpu * 1e3);
            megabytes = sweep.megabytes;
        }
    }
    let [earlier, now] = seen.map(|rows| rows.map(median));
    println!("{:<32}{:>10}{:>10}{:>8}", "", "earlier", "now", "ratio");
    let rows = ["latency sweep, s", "CPU ms for each path", "report -s imul, CPU ms"];
    for ((what, earlier), now) in rows.into_iter().zip(earlier).zip(now) {
        println!("{what:<32}{earlier:>10.2}{now:>10.2}{:>8.1}", earlier / now);
    }
    println!("Peak memory of any command: {megabytes} MB");
    Ok(())
}
