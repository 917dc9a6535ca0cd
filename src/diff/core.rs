//! Changes in the facts of a core.

use super::Diff;
use super::change::{Change, Difference};
use super::evidence::{MEMORY_NOISE, RecordPair, if_proven};
use crate::record::{Core, Cycles, Fact, Finding, Mode, Quality, Tolerance, Unit};

/// A little more than two quiet runs on one machine differ by.
fn noise(fact: Fact) -> Tolerance {
    match fact.unit() {
        // Its edge is a slope, which moves with the pages that the kernel gives.
        _ if fact == Fact::L2Kib => Tolerance { cycles: 0.0, share: 0.35 },
        _ if fact == Fact::StoreForward => MEMORY_NOISE,
        Some(Unit::Cycles) => Tolerance { cycles: 0.5, ..Tolerance::NOTABLE },
        Some(Unit::Entries) => Tolerance { cycles: 2.0, ..Tolerance::NOTABLE },
        Some(Unit::PerCycle | Unit::Kib | Unit::Slots | Unit::YesOrNo) | None => Tolerance::NOTABLE,
    }
}

fn is_undisturbed(finding: &Finding) -> bool {
    finding.quality.is_none_or(|quality| quality == Quality::Quiet)
}

impl<'a> Diff<'a> {
    /// A step that shows on one side only may show on both next time, and so proves nothing.
    pub(super) fn compare_facts(&mut self, pair: RecordPair<'a>, old: &Core, new: &Core) {
        let shared =
            Vec::from_iter(new.facts.iter().filter_map(|(fact, after)| Some((*fact, old.facts.get(fact)?, after))));
        self.coverage.out_of_release += old.facts.len() + new.facts.len() - 2 * shared.len();
        for (fact, before, after) in shared {
            let is_sure =
                is_undisturbed(before) && is_undisturbed(after) && before.value.is_some() == after.value.is_some();
            self.coverage.count(Mode::Core, is_sure);
            let tolerance = pair.tolerance.filter(|_| fact.unit() == Some(Unit::Cycles)).unwrap_or(noise(fact));
            let values = before.value.zip(after.value);
            self.facts += usize::from(values.is_some());
            if values.map_or(before.value != after.value, |(old, new)| !tolerance.same(old, new)) {
                let [old, new] = [before, after].map(|side| side.value.map(Cycles::new));
                let change = Change::between(pair, if_proven(is_sure, Difference::Fact));
                self.changes.push(Change { fact: Some(fact), old, new, ..change });
            }
        }
    }
}
