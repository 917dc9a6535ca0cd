//! Checks a finished loop from its bytes, trusting nothing that the generator believed.

use anyhow::{Result, ensure};

use super::draft::{Draft, Role};
use crate::x86::{Effects, Locations, Program, Tracer, feature_name, growth};

/// That the bytes are the intended instructions, and that the host has them all.
pub fn is_as_intended(draft: &Draft, program: &Program) -> Result<()> {
    let instructions = program.body.instructions();
    let intended = draft.steps.iter().map(|(instruction, _)| instruction.code());
    ensure!(instructions.iter().map(|found| found.code()).eq(intended), "the loop decodes to other instructions");
    if let Some(feature) = instructions.iter().find_map(|found| draft.features.missing(found.code())) {
        anyhow::bail!("the loop needs {}", feature_name(feature));
    }
    Ok(())
}

/// The effects of each instruction of a loop that is as intended, and leaves the x87 stack as it was.
pub fn decoded(draft: &Draft, program: &Program) -> Result<Vec<Effects>> {
    is_as_intended(draft, program)?;
    let mut tracer = Tracer::new(&program.start);
    let effects = program.body.instructions().iter().map(|instruction| tracer.step(instruction)).collect();
    ensure!(tracer.is_balanced(), "the loop unbalances the x87 stack");
    Ok(effects)
}

/// The wanted cycle runs through the wanted path of every subject, and through every partner. Any
/// other touches another path of a subject, or a cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    OnlyWanted,
    /// Others may be longer, so the loop bounds the latency from above.
    Wanted,
    NoOther,
}

/// Each of the three kinds of edge gets a weight that no number of the lighter kind adds up to, so
/// the length of the longest cycle spells out what is on it.
pub fn prove(draft: &Draft, effects: &[Effects], claim: Claim) -> Result<()> {
    const PARTNER: u64 = 1;
    const WANTED: u64 = 1 << 10;
    const UNWANTED: u64 = 1 << 30;
    let length = growth(effects, |index, input, output| match draft.steps[index].1 {
        Role::Subject { from, to } if from.meets(input.into()) && to.meets(output.into()) => WANTED,
        Role::Partner(_) => PARTNER,
        // Constants may circle on the x87 stack for ever.
        Role::Cut if effects[index].exchanged != Locations::NONE => 0,
        _ if claim == Claim::Wanted => 0,
        _ => UNWANTED,
    });
    let expected: u64 = draft
        .roles()
        .map(|role| match role {
            Role::Subject { .. } => WANTED,
            Role::Partner(_) => PARTNER,
            Role::Cut | Role::Padding => 0,
        })
        .sum();
    ensure!(length <= expected, "the loop has an unwanted dependency cycle");
    ensure!(length == expected || claim == Claim::NoOther, "the loop lacks the wanted dependency cycle");
    Ok(())
}

/// How many subjects lie on the longest dependency cycle, for one pass.
pub fn subjects_in_series(draft: &Draft, effects: &[Effects]) -> f64 {
    const SUBJECT: u64 = 1000;
    let weight = |index: usize, _, _| if matches!(draft.steps[index].1, Role::Subject { .. }) { SUBJECT } else { 0 };
    growth(effects, weight) as f64 / SUBJECT as f64
}
