//! `snippet --function` against an ordinary C harness, on C and Rust kernels at -O2 and -O3.
//!
//! Each kernel is given to opcycles as assembly, as an object and inside the harness's executable.
//! The harness calls it with two counts, and tells how many more iterations of each loop the longer
//! call makes. Those iterations, at opcycles's figures, must add up to the harness's cycles.
//!
//! `cargo bench --bench kernels` needs `cc` and `rustc`. With OPCYCLES set, that program is judged.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/kernels");
const KERNELS: &str = "sum dot maximum fnv1a crc32 djb2 saxpy triad prefix_sum find lower_bound list_sum \
    matrix_vector rust_squares rust_fxhash rust_scale rust_position";
const TOLERANCE: f64 = 0.1;
/// Of these the one counts in which NOPs ran fastest, since the core may be shared for seconds.
const HARNESS_RUNS: usize = 3;

fn run(folder: &Path, program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program).args(arguments).current_dir(folder).output().context(program.to_owned())?;
    ensure!(!output.stdout.is_empty() || output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Functions are aligned alike in all three files, since a loop's speed depends on its place in a cache line.
fn build(folder: &Path, level: &str) -> Result<()> {
    let [c, rust, harness] = ["kernels.c", "rust_kernels.rs", "harness.c"].map(|name| format!("{SOURCES}/{name}"));
    let (for_c, for_rust) = (format!("-O{level}"), format!("-Copt-level={level}"));
    for stage in ["-S", "-c"] {
        run(folder, "cc", &[&for_c, "-falign-functions=64", stage, &c])?;
    }
    let flags =
        ["--edition=2024", "--crate-type=lib", "--emit=asm,obj", "-Cpanic=abort", "-Cllvm-args=-align-all-functions=6"];
    run(folder, "rustc", &[&flags[..], &[&for_rust, &rust]].concat())?;
    run(folder, "cc", &["-O2", "-mno-red-zone", "-w", &harness, "kernels.o", "rust_kernels.o", "-o", "harness"])
        .map(drop)
}

/// One loop, as opcycles found it.
struct Found {
    kernel: String,
    offset: String,
    cycles: Option<f64>,
    is_quiet: bool,
}

fn measure(folder: &Path, files: &[&str]) -> Result<Vec<Found>> {
    let program = std::env::var("OPCYCLES").unwrap_or(env!("CARGO_BIN_EXE_opcycles").into());
    let functions = KERNELS.split_whitespace().flat_map(|kernel| ["--function", kernel]);
    let arguments = ["snippet", "--format", "json", "--patience", "10"].into_iter().chain(files.iter().copied());
    let records: Vec<Value> =
        serde_json::from_str(&run(folder, &program, &Vec::from_iter(arguments.chain(functions)))?)?;
    let found = |record: &Value| {
        let (kernel, offset) = record["id"].as_str()?.split_once(':')?.1.split_once('+')?;
        let (cycles, is_quiet) = (record["cycles"].as_f64(), record["quality"] == "quiet");
        Some(Found { kernel: kernel.into(), offset: offset.into(), cycles, is_quiet })
    };
    records.iter().map(|record| found(record).with_context(|| format!("{} is no loop", record["id"]))).collect()
}

/// The cycles that the longer call takes more, and the iterations that it makes more of each loop.
fn time_in_harness(folder: &Path, kernel: &str, loops: &[&Found]) -> Result<(f64, Vec<f64>)> {
    let arguments = Vec::from_iter([kernel].into_iter().chain(loops.iter().map(|found| found.offset.as_str())));
    let once = |_| -> Result<Vec<f64>> {
        run(folder, "./harness", &arguments)?.split_whitespace().map(|number| Ok(number.parse()?)).collect()
    };
    let mut runs = (0..HARNESS_RUNS).map(once).collect::<Result<Vec<_>>>()?;
    runs.sort_by(|a, b| a[1].total_cmp(&b[1]));
    Ok((runs[0][0], runs[0][2..].into()))
}

fn main() -> Result<()> {
    let (mut loops, mut measured, mut ratios) = (0, 0, Vec::new());
    println!("{:<18} {:>8} {:>8} {:>8} {:>8}   cycles an iteration", "kernel", "harness", ".s", ".o", "program");
    for level in ["2", "3"] {
        let folder = tempfile::tempdir()?;
        build(folder.path(), level)?;
        let inputs: [&[&str]; 3] = [&["kernels.s", "rust_kernels.s"], &["kernels.o", "rust_kernels.o"], &["harness"]];
        let all = inputs.map(|files| measure(folder.path(), files)).into_iter().collect::<Result<Vec<_>>>()?;
        loops += all.iter().flatten().count();
        measured += all.iter().flatten().filter(|found| found.cycles.is_some()).count();
        for kernel in KERNELS.split_whitespace() {
            let own = Vec::from_iter(
                all.iter().map(|found| Vec::from_iter(found.iter().filter(|found| found.kernel == kernel))),
            );
            let (cycles, counts) = time_in_harness(folder.path(), kernel, &own[2])?;
            let iterations: f64 = counts.iter().sum();
            print!("{:<18} {:>8.2}", format!("{kernel} -O{level}"), cycles / iterations);
            for loops in &own {
                let used = || loops.iter().zip(&counts).filter(|(_, count)| **count != 0.0);
                let ours: f64 = used().map(|(found, count)| found.cycles.unwrap_or(f64::NAN) * count).sum();
                print!(
                    " {:>7.2}{}",
                    ours / iterations,
                    if used().all(|(found, _)| found.is_quiet) { ' ' } else { '?' }
                );
                ratios.push(ours / cycles);
            }
            println!();
        }
    }
    let close = ratios.iter().filter(|ratio| (*ratio - 1.0).abs() <= TOLERANCE).count();
    println!("{measured} of {loops} loops are measured; ? marks a figure that is not quiet");
    println!("{close} of {} figures are within {:.0}% of the harness", ratios.len(), 100.0 * TOLERANCE);
    Ok(())
}
