//! How much a diff could compare, which decides whether "no change" means anything.

use crate::record::Mode;
use crate::sorted::SortedMap;
use crate::text::counted;

/// A check is void if more than one in so many of a mode's records could have hidden a change.
const ONE_IN: usize = 5;

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    records: usize,
    inconclusive: usize,
}

#[derive(Debug, Default)]
pub struct Coverage {
    /// By mode, so that many good latencies cannot hide that no ports were found.
    modes: SortedMap<Mode, Counts>,
    /// Records and figures that only one side has, where the sides are of different releases.
    pub out_of_release: usize,
}

/// What is counted in a mode.
fn noun(mode: Mode) -> &'static str {
    if mode == Mode::Core { "fact" } else { "record" }
}

impl Coverage {
    pub(super) fn count(&mut self, mode: Mode, is_conclusive: bool) {
        let counts = self.modes.entry(mode).or_default();
        counts.records += 1;
        counts.inconclusive += usize::from(!is_conclusive);
    }

    /// Why finding no change would not show that there is none.
    pub fn shortfall(&self) -> Option<String> {
        if self.modes.is_empty() {
            return Some(
                "no figure that repeats is on both sides, so nothing was compared; check the files and the filters"
                    .into(),
            );
        }
        let (mode, counts) = self.modes.iter().find(|(_, counts)| counts.inconclusive * ONE_IN > counts.records)?;
        Some(format!(
            "too little was compared to rule out a change: {} of {} lack a quiet figure on one side; \
             `sweep --resume` measures them again, and `--quality quiet` leaves out the noisy ones",
            counts.inconclusive,
            counted(counts.records, &format!("{mode} {}", noun(*mode)))
        ))
    }

    /// What was not compared, for the user.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        let mut inconclusive = SortedMap::new();
        for (mode, counts) in self.modes.iter().filter(|(_, counts)| counts.inconclusive > 0) {
            *inconclusive.entry(noun(*mode)).or_default() += counts.inconclusive;
        }
        for (noun, count) in inconclusive {
            remarks.push(format!("a change could hide in {} with no quiet figure on one side", counted(count, noun)));
        }
        if self.out_of_release > 0 {
            let results = counted(self.out_of_release, "result");
            remarks.push(format!(
                "did not compare {results} that only one side's release has; a new baseline would cover them"
            ));
        }
        remarks
    }
}
