//! The very loops that ran, run again in llvm-mca.

use std::collections::HashMap;

use anyhow::Result;

use super::mca::{Mca, SummaryView};
use super::names::{self, McInst};
use super::tools::Tool;
use crate::parallel;
use crate::record::Loop;
use crate::sorted::SortedSet;
use crate::x86::decode;

/// How many loops one run of llvm-mca takes.
const BATCH: usize = 600;
/// A total includes filling and draining the pipeline, so a pass is the difference of two totals.
/// They are 24 passes apart, which any number of ports up to four, and six, and eight, divides.
const PASSES: [u32; 2] = [8, 32];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Simulation {
    /// Every opcode in the loop, once, in order.
    pub opcodes: Vec<String>,
    /// Unknown if llvm-mca refuses the loop.
    pub pace: Option<SimulatedPace>,
}

/// Cycles for one pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SimulatedPace {
    pub cycles: f64,
    /// If no instruction waited for another.
    pub unchained: f64,
}

/// By the bytes of the loop.
#[derive(Debug, Default)]
pub struct Simulations(pub HashMap<Vec<u8>, Simulation>);

impl Simulations {
    pub fn of(&self, code: &Loop) -> Option<&Simulation> {
        self.0.get(&code.bytes)
    }
}

fn summaries(mca: &Mca, sources: &[String], passes: u32) -> Result<Option<Vec<SummaryView>>> {
    let input: String = sources.iter().flat_map(|source| ["# LLVM-MCA-BEGIN\n", source, "# LLVM-MCA-END\n"]).collect();
    let flags = [&*format!("--iterations={passes}"), "--instruction-info=false", "--resource-pressure=false"];
    let regions = mca.report(&flags, &input)?.map(|report| report.code_regions);
    let complete = regions.filter(|regions| regions.len() == sources.len());
    Ok(complete.map(|regions| regions.into_iter().map(|region| region.summary_view).collect()))
}

/// Halves a batch until what llvm-mca refuses stands alone.
fn paces(mca: &Mca, sources: &[String]) -> Result<Vec<Option<SimulatedPace>>> {
    let [few, many] = PASSES;
    if let Some(short) = summaries(mca, sources, few)?
        && let Some(long) = summaries(mca, sources, many)?
    {
        let pace = |(short, long): (SummaryView, SummaryView)| SimulatedPace {
            cycles: (long.total_cycles - short.total_cycles) / f64::from(many - few),
            unchained: long.block_r_throughput,
        };
        return Ok(short.into_iter().zip(long).map(pace).map(Some).collect());
    }
    if sources.len() <= 1 {
        return Ok(vec![None; sources.len()]);
    }
    let (front, back) = sources.split_at(sources.len() / 2);
    Ok([paces(mca, front)?, paces(mca, back)?].concat())
}

/// Leaves out a loop with an instruction that LLVM does not know.
fn run_batch<'a>(mc: &Tool, mca: &Mca, loops: &[&'a [u8]]) -> Result<Vec<(Vec<u8>, Simulation)>> {
    let split = |bytes: &'a [u8]| {
        let instructions = decode(bytes, 0).into_iter();
        instructions.map(move |each| (each.code(), &bytes[each.ip() as usize..][..each.len()]))
    };
    let distinct: SortedSet<&[u8]> =
        loops.iter().flat_map(|bytes| split(bytes)).map(|(_, encoding)| encoding).collect();
    let named = names::disassemble(mc, &distinct.iter().map(|encoding| encoding.to_vec()).collect::<Vec<_>>())?;
    let known: HashMap<&[u8], Option<McInst>> = distinct.into_iter().zip(named).collect();
    let listing = |bytes: &&'a [u8]| {
        let (mut simulation, mut source) = (Simulation::default(), String::new());
        for (code, encoding) in split(bytes) {
            let instruction = known[encoding].as_ref()?;
            source += &(instruction.source(code) + "\n");
            if !simulation.opcodes.contains(&instruction.opcode) {
                simulation.opcodes.push(instruction.opcode.clone());
            }
        }
        Some(((bytes.to_vec(), simulation), source))
    };
    let (mut simulations, sources): (Vec<_>, Vec<String>) = loops.iter().filter_map(listing).unzip();
    for ((_, simulation), pace) in simulations.iter_mut().zip(paces(mca, &sources)?) {
        simulation.pace = pace;
    }
    Ok(simulations)
}

pub fn run<'a>(mc: &Tool, mca: &Mca, loops: impl IntoIterator<Item = &'a Loop>) -> Result<Simulations> {
    let distinct: SortedSet<&[u8]> =
        loops.into_iter().map(|code| &*code.bytes).filter(|bytes| !bytes.is_empty()).collect();
    let distinct = Vec::from_iter(distinct);
    let batches: Result<Vec<_>> =
        parallel::map(&Vec::from_iter(distinct.chunks(BATCH)), |batch| run_batch(mc, mca, batch)).collect();
    Ok(Simulations(batches?.into_iter().flatten().collect()))
}
