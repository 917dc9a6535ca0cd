//! Finds a core's width, its blockers, and the ports that their sets share.

use iced_x86::{InstructionInfoFactory, OpAccess};
use tiny_sort::stable::sort_by_key;

use super::candidates::{Candidate, Domain, WIDEST_WORK, candidates, plain_form};
use super::indexed::indexing;
use super::limits::discover::FUSED_NOPS;
use super::map::{Blocker, PortMap};
use super::mix_timer::{Filler, MixSpec, MixTimer};
use super::place::Placing;
use super::resolve::slots;
use super::set::{PortSet, pressure};
use crate::record::Tolerance;
use crate::x86::Features;

/// Copies that each wait for an earlier one, even a dozen back, do not keep more ports than this full.
const MOST_PORTS_FOR_CHAINS: usize = 4;
/// One 512-bit instruction among this many others keeps the core in its 512-bit mode.
const SPRINKLING: usize = 12;

fn width<L: MixTimer>(timer: &mut L) -> Result<Option<(usize, Filler)>, L::Halt> {
    let mut rate = |filler| {
        Ok(timer.time(&MixSpec::default().filled(filler, MixSpec::LONG))?.map(|cycles| MixSpec::LONG as f64 / cycles))
    };
    let (Some(short), Some(long), Some(zeroings)) =
        (rate(Filler::Nop)?, rate(Filler::LongNop)?, rate(Filler::Zeroing)?)
    else {
        return Ok(None);
    };
    let (nops, nop) =
        if Tolerance::TIE.separates(short, long) { (long, Filler::LongNop) } else { (short, Filler::Nop) };
    // Some cores run the zeroing on a port, and are no narrower for that.
    let are_fused = nops > FUSED_NOPS * zeroings && zeroings > 4.5;
    let (rate, filler) = if are_fused { (zeroings, Filler::Zeroing) } else { (nops, nop) };
    // The loop's own branch can only lower the rate.
    Ok(Some(((rate + 0.2).round() as usize, filler)))
}

/// How many ports a candidate has, if it is one micro-op that holds none for longer than a cycle.
fn size<L: MixTimer>(timer: &mut L, map: &PortMap, candidate: Candidate) -> Result<Option<usize>, L::Halt> {
    let Some(cycles) = timer.time(&MixSpec::of([(candidate.form, MixSpec::SHORT)]))? else { return Ok(None) };
    let rate = MixSpec::SHORT as f64 / cycles;
    let size = (rate - Tolerance::TIE.at(rate)).ceil() as usize;
    // One that runs at the full width may need no port at all, unless it is the plainest arithmetic.
    let is_seen = size < map.width || size == map.width && candidate.domain == Domain::Integer;
    let op0 = InstructionInfoFactory::new().info(&candidate.form.example()).op0_access();
    let may_be_held_back = size > MOST_PORTS_FOR_CHAINS && !matches!(op0, OpAccess::Read | OpAccess::Write);
    if size == 0 || !is_seen || may_be_held_back || !Tolerance::NOTABLE.same(rate, size as f64) {
        return Ok(None);
    }
    Ok(slots(timer, map, candidate.form, 1.0 / rate)?.filter(|slots| slots.round() == 1.0).map(|_| size))
}

fn distinct(blockers: &[Blocker]) -> Vec<Blocker> {
    let is_first =
        |(position, blocker): &(usize, &Blocker)| blockers[..*position].iter().all(|other| other.set != blocker.set);
    blockers.iter().enumerate().filter(is_first).map(|(_, blocker)| *blocker).collect()
}

/// The port, if any, whose loss explains how the vector blockers run beside 512-bit work.
fn closed<L: MixTimer>(timer: &mut L, map: &PortMap) -> Result<PortSet, L::Halt> {
    let (widest, Some(wide)) = (map.widest(Domain::Vector), plain_form(WIDEST_WORK, false)) else {
        return Ok(PortSet::EMPTY);
    };
    let vectors: Vec<Blocker> =
        map.blockers.iter().copied().filter(|blocker| blocker.candidate.domain.is_vector()).collect();
    let (copies, mut seen) = (MixSpec::SHORT / SPRINKLING, Vec::new());
    for blocker in distinct(&vectors).into_iter().filter(|blocker| blocker.set.len() > 1) {
        let cycles = timer.time(&MixSpec::of([(wide, copies), (blocker.candidate.form, MixSpec::SHORT)]))?;
        seen.extend(cycles.map(|cycles| (blocker.set, cycles)));
    }
    let cost = |closed: &PortSet| -> f64 {
        let predict =
            |set: PortSet| pressure(&[(set - *closed, MixSpec::SHORT as f64), (widest - *closed, copies as f64)]);
        seen.iter().map(|&(set, cycles)| (cycles / predict(set)).ln().powi(2)).sum()
    };
    let choices = [PortSet::EMPTY].into_iter().chain(widest.iter().map(PortSet::single));
    Ok(choices.min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or_default())
}

/// None if not even the integer ports show.
pub fn discover<L: MixTimer>(timer: &mut L, features: Features) -> Result<Option<PortMap>, L::Halt> {
    let Some((width, filler)) = width(timer)? else { return Ok(None) };
    let mut map = PortMap::new(width, filler);
    let (all, mut sized) = (candidates(features), Vec::new());
    for &candidate in &all {
        sized.extend(size(timer, &map, candidate)?.map(|size| (candidate, size)));
    }
    // The width hides the union of two large sets, but not what each shares with a small one.
    sort_by_key(&mut sized, |(candidate, size)| (candidate.domain.max(Domain::Vector), *size));
    let (stores, sized): (Vec<_>, Vec<_>) =
        sized.into_iter().partition(|(candidate, _)| candidate.domain == Domain::Store);
    for (candidate, size) in sized {
        let set = Placing { placed: &distinct(&map.blockers), width, candidate, size }.place(timer)?;
        map.blockers.extend(set.map(|set| Blocker { candidate, set }));
    }
    // A store takes an address unit too, and slows another in another cache line, so mixes of them
    // show no plain sets. They get ports of their own, of which each kind has the first so many.
    let first = map.blockers.iter().map(|blocker| blocker.set).collect::<PortSet>().len();
    let own = |(candidate, size)| Blocker { candidate, set: (first..first + size).map(PortSet::single).collect() };
    map.blockers.extend(stores.into_iter().map(own));
    sort_by_key(&mut map.blockers, |blocker| all.iter().position(|candidate| *candidate == blocker.candidate));
    map.renumber();
    if features.runs(WIDEST_WORK) {
        map.closed = closed(timer, &map)?;
    }
    map.indexing = indexing(timer, &map, features)?;
    Ok(Some(map).filter(|map| !map.widest(Domain::Integer).is_empty()))
}
