//! `predict` beside llvm-mca: the CPU time for one block and for many, with the model's loading counted.
//!
//! `MODEL` names a file from `opcycles model`. `MCA` names another program than `llvm-mca-22`.

mod cost;

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::cost::{OPCYCLES, cost, median};

/// What compilers write most. `R` is any general register, and `X` any vector.
const LINES: &str = "movq R, R; movq 8(R), R; movq R, 16(%rsp); movq 16(%rsp), R; addq R, R; addq $8, R; \
    leaq 4(R,R,2), R; cmpq R, R; shrq $3, R; imulq R, R; xorq R, R; cmovneq R, R; pushq R; popq R; \
    movups (R), X; addps X, X; mulsd X, X; movups X, (R)";

/// So many regions, of two to twelve instructions.
fn regions(count: usize) -> String {
    let (mut random, lines) = (ChaCha8Rng::seed_from_u64(0), Vec::from_iter(LINES.split("; ")));
    let mut text = String::new();
    for number in 0..count {
        text += &format!("# LLVM-MCA-BEGIN block{number}\n");
        for _ in 0..random.random_range(2..=12) {
            for letter in lines.choose(&mut random).expect("there are lines").chars().chain(['\n']) {
                match letter {
                    'R' => text += &format!("%r{}", random.random_range(8..16)),
                    'X' => text += &format!("%xmm{}", random.random_range(0..8)),
                    other => text.push(other),
                }
            }
        }
        text += "# LLVM-MCA-END\n";
    }
    text
}

fn main() -> Result<()> {
    let model = std::env::var("MODEL").context("set MODEL to a file from `opcycles model`")?;
    let mca = std::env::var("MCA").unwrap_or("llvm-mca-22".into());
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("blocks.s");
    let (mut ours, mut theirs) = (Command::new(OPCYCLES), Command::new(mca));
    ours.args(["predict", "--format", "table", "--model", &model]).arg(&file);
    theirs.arg(&file);
    // All of ours go first, while the peak memory of all children so far is theirs alone.
    let mut figures = Vec::new();
    for (count, runs) in [(1, 21), (2500, 3), (25_000, 1)] {
        fs::write(&file, regions(count))?;
        let costs = (0..runs).map(|_| cost(&mut ours)).collect::<Result<Vec<_>>>()?;
        figures.push((count, runs, median(costs.iter().map(|cost| cost.cpu).collect()), costs[0]));
    }
    println!("{:>7}{:>10}{:>9}{:>6}{:>16}{:>8}", "blocks", "CPU, s", "wall, s", "MB", "llvm-mca CPU, s", "share");
    for (count, runs, cpu, first) in figures {
        fs::write(&file, regions(count))?;
        let other = median((0..runs).map(|_| Ok(cost(&mut theirs)?.cpu)).collect::<Result<_>>()?);
        println!("{count:>7}{cpu:>10.3}{:>9.3}{:>6}{other:>16.3}{:>8.2}", first.wall, first.megabytes, cpu / other);
    }
    Ok(())
}
