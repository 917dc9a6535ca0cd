//! Times the ports of one form and of the whole catalog, and holds two sweeps against each other.

mod cost;

use std::process::Command;

use anyhow::Result;

use self::cost::{OPCYCLES, cost, median};

const RUNS_OF_ONE_FORM: usize = 9;

fn main() -> Result<()> {
    let one = || Ok(cost(Command::new(OPCYCLES).args(["ports", "vpshufb"]))?.wall);
    let times = (0..RUNS_OF_ONE_FORM).map(|_| one()).collect::<Result<Vec<f64>>>()?;
    println!("ports vpshufb, median of {RUNS_OF_ONE_FORM}: {:.2} s", median(times));

    let folder = tempfile::tempdir()?;
    let files = ["first.yaml", "second.yaml"].map(|name| folder.path().join(name));
    for file in &files {
        let sweep = cost(Command::new(OPCYCLES).args(["sweep", "--mode", "ports", "-o"]).arg(file))?;
        println!("A sweep: {:.1} s, {:.1} s of CPU, {} MB", sweep.wall, sweep.cpu, sweep.megabytes);
    }
    let [first, second] = [opcycles::read_records(&files[0])?, opcycles::read_records(&files[1])?];
    let pairs: Vec<_> =
        first.iter().zip(&second).filter(|(one, other)| one.slots().and(other.slots()).is_some()).collect();
    let alike = pairs.iter().filter(|(one, other)| one.usage().eq(other.usage())).count();
    println!("Of {} forms, {} have a usage in both sweeps, and {alike} the same one", first.len(), pairs.len());
    Ok(())
}
