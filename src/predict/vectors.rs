//! What holds vector code back, besides its ports.

use super::bounds::Bound;
use crate::model::CoreCosts;
use crate::record::{Fact, Tolerance};
use crate::x86::{Effects, File, Locations};

/// The instructions that use any register but the general ones, with their positions.
fn of(effects: &[Effects]) -> impl Iterator<Item = (usize, &Effects)> {
    let is_vector = |file: Option<File>| file.is_some_and(|file| file != File::General);
    effects.iter().enumerate().filter(move |(_, own)| (own.reads | own.writes).iter().any(|at| is_vector(at.file())))
}

/// How many of their loads have one of their stores to compete with.
fn copies(effects: &[Effects]) -> usize {
    let loads = of(effects).filter(|(_, own)| own.reads.meets(Locations::MEMORY)).count();
    loads.min(of(effects).filter(|(_, own)| own.writes.meets(Locations::MEMORY)).count())
}

/// Some cores rename them in a narrower stage of their own, which loses time where loads and stores meet.
pub fn renaming(effects: &[Effects], core: &CoreCosts) -> Bound {
    /// A load, two operations and a store.
    const IN_AN_UPDATE: f64 = 4.0;
    let width = core.fact(Fact::VectorRenameWidth).filter(|width| Some(*width) < core.fact(Fact::RenameWidth));
    let Some(width) = width else { return Bound::default() };
    let mut bound: Bound = of(effects).map(|(position, _)| (position, width.recip())).collect();
    if let Some((update, copy)) = core.fact(Fact::VectorUpdate).zip(core.fact(Fact::VectorCopy)) {
        bound.cycles += (update - copy.max(IN_AN_UPDATE / width)).max(0.0) * copies(effects) as f64;
    }
    bound
}

/// Their loads and stores together, on a core where a copy takes longer than either of its halves.
pub fn accesses(effects: &[Effects], core: &CoreCosts) -> Option<Bound> {
    let (copy, rate) =
        (core.fact(Fact::VectorCopy)?, core.fact(Fact::VectorLoads)?.min(core.fact(Fact::VectorStores)?));
    let all = of(effects).filter(|(_, own)| (own.reads | own.writes).meets(Locations::MEMORY));
    let do_compete = Tolerance::TIE.separates(rate.recip(), copy) && copies(effects) > 0;
    do_compete.then(|| all.map(|(position, _)| (position, copy / 2.0)).collect())
}
