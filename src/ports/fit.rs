//! The smallest usage that explains how a form ran among each blocker.
//!
//! Rounding each count alone lost to this, since counts spill: a form on ports 0 and 3 reads nearly
//! 1 against the blockers of 0 and 1, and of 2 and 3, as well as against its own. So a count that is
//! above the usage costs little, one that is below it costs much, and no usage may be slower than
//! the form's own throughput.

use tiny_sort::stable::sort_by_key;

use super::limits::fit::{MICRO_OP, SHORTFALL, SPILL, THROUGHPUT_NOISE, UNBLOCKED, UNEXPLAINED};
use super::set::{Load, PortSet, confined, pressure};

/// The micro-ops that went nowhere else while a set was full.
#[derive(Clone, Copy, Debug)]
pub struct Count {
    pub set: PortSet,
    pub confined: f64,
}

pub struct Fit<'a> {
    pub counts: &'a [Count],
    /// The cycles for each copy of the form alone, or a bound on them.
    pub throughput: f64,
    /// Those that its slots take, or its divider.
    pub otherwise_explained: f64,
}

impl Fit<'_> {
    fn cost(&self, usage: &[Load]) -> f64 {
        let cycles = pressure(usage);
        if cycles > THROUGHPUT_NOISE * self.throughput {
            return f64::INFINITY;
        }
        let misfit = |count: &Count| match count.confined - confined(usage, count.set) {
            over @ 0.0.. => SPILL * over * over,
            under => SHORTFALL * under * under,
        };
        let is_blocked = |set: PortSet| self.counts.iter().any(|count| count.set == set);
        let size = |&(set, count): &Load| count * if is_blocked(set) { MICRO_OP } else { UNBLOCKED };
        let unexplained = (1.0 - cycles.max(self.otherwise_explained) / self.throughput).max(0.0);
        self.counts.iter().map(misfit).sum::<f64>()
            + usage.iter().map(size).sum::<f64>()
            + UNEXPLAINED * unexplained.powi(2)
    }

    /// Those of the blockers, and where two overlap, smallest first.
    fn sets(&self) -> Vec<PortSet> {
        let hit = || self.counts.iter().filter(|count| count.confined > 0.5).map(|count| count.set);
        let mut sets: Vec<PortSet> =
            hit().flat_map(|one| hit().map(move |other| one & other)).filter(|set| !set.is_empty()).collect();
        sort_by_key(&mut sets, |set| (set.len(), *set));
        sets.dedup();
        sets
    }

    /// From small sets to large, each with what its subsets leave.
    fn first_guess(&self) -> Vec<Load> {
        let mut usage: Vec<Load> = self.sets().into_iter().map(|set| (set, 0.0)).collect();
        for position in 0..usage.len() {
            let set = usage[position].0;
            let rooms = self.counts.iter().filter(|count| set.is_within(count.set));
            let room = rooms.map(|count| count.confined - confined(&usage, count.set)).fold(f64::INFINITY, f64::min);
            let is_blocked = self.counts.iter().any(|count| count.set == set);
            usage[position].1 = if is_blocked { room.round().max(0.0) } else { 0.0 };
            while usage[position].1 > 0.0 && self.cost(&usage).is_infinite() {
                usage[position].1 -= 1.0;
            }
        }
        usage
    }

    /// The usages that differ by up to two micro-ops taken away and one added.
    fn neighbours(usage: &[Load]) -> impl Iterator<Item = Vec<Load>> {
        let used = move || (0..usage.len()).filter(|&position| usage[position].1 > 0.0).map(Some).chain([None]);
        let removals = used()
            .flat_map(move |first| used().filter(move |second| *second <= first).map(move |second| [first, second]));
        let changed = move |removed: [Option<usize>; 2], added: Option<usize>| {
            let mut usage = usage.to_vec();
            removed.into_iter().flatten().for_each(|position| usage[position].1 -= 1.0);
            added.into_iter().for_each(|position| usage[position].1 += 1.0);
            usage.iter().all(|(_, count)| *count >= 0.0).then_some(usage)
        };
        removals.flat_map(move |removed| {
            (0..usage.len()).map(Some).chain([None]).filter_map(move |added| changed(removed, added))
        })
    }

    /// The usage, and by how much the nearest other is worse.
    pub fn solve(&self) -> (Vec<Load>, f64) {
        let mut usage = self.first_guess();
        loop {
            let others =
                Self::neighbours(&usage).filter(|other| *other != usage).map(|other| (self.cost(&other), other));
            let cost = self.cost(&usage);
            match others.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((lower, better)) if lower < cost - 1e-9 => usage = better,
                nearest => {
                    usage.retain(|(_, count)| *count > 0.0);
                    return (usage, nearest.map_or(f64::INFINITY, |(next, _)| next - cost));
                }
            }
        }
    }
}
