//! What changed between two sets of records, path by path.
//!
//! Filters apply once the records are matched. `--quality` must hold for both figures, and `--status` for either
//! record. `evidence` has the rules by which a difference is certain.

mod change;
mod core;
mod coverage;
mod domains;
mod evidence;

#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};

pub use change::{Change, Difference};

use tiny_sort::stable::sort_by;

use self::coverage::Coverage;
use self::evidence::{RecordPair, if_proven};
use crate::query::ResultSet;
use crate::record::{Cycles, Figure, IdKind, Key, Record, Status, Tolerance};

#[derive(Debug, Default)]
pub struct Diff<'a> {
    /// The largest first.
    pub changes: Vec<Change<'a>>,
    /// Every pair of figures that was compared.
    pub pairs: Vec<(Cycles, Cycles)>,
    /// How many facts of the core were compared.
    pub facts: usize,
    pub coverage: Coverage,
}

impl<'a> Diff<'a> {
    /// Whether there is evidence for any change. An error says why the records cannot tell.
    pub fn verdict(&self) -> Result<bool, String> {
        let has_changed = self.changes.iter().any(|change| change.change != Difference::Uncertain);
        self.coverage.shortfall().filter(|_| !has_changed).map_or(Ok(has_changed), Err)
    }

    /// Notes something that one side lacks. It is None if that may be down to the side's release.
    fn note_absence(&mut self, change: Option<Change<'a>>) {
        self.coverage.out_of_release += usize::from(change.is_none());
        self.changes.extend(change);
    }

    fn compare_figures(&mut self, pair: RecordPair<'a>) {
        let about = |change, old, new| Change::between(pair, change).in_figure(old, new);
        let (before, after) = (pair.old.figures(), pair.new.figures());
        let counterpart = |figure: &Figure, among: &[Figure<'a>]| {
            among.iter().copied().find(|other| (other.path, other.case) == (figure.path, figure.case))
        };
        for &figure in &after {
            let earlier = counterpart(&figure, &before);
            if let Some((earlier, [old, new])) = earlier.and_then(|it| Some((it, pair.one_ways(it, figure)?))) {
                self.pairs.push((old.cycles, new.cycles));
                let change = pair.judge_one_way(earlier, figure, [old, new]);
                self.changes.extend(change.map(|it| about(it, Some(earlier), Some(figure)).in_one_way(old, new)));
            } else if let Some(earlier) = earlier {
                self.pairs.push((earlier.cycles, figure.cycles));
                self.changes
                    .extend(pair.judge(earlier, figure).map(|change| about(change, Some(earlier), Some(figure))));
            } else {
                self.note_absence(
                    pair.absence(figure, Difference::Added).map(|change| about(change, None, Some(figure))),
                );
            }
        }
        for &figure in before.iter().filter(|figure| counterpart(figure, &after).is_none()) {
            self.note_absence(
                pair.absence(figure, Difference::Removed).map(|change| about(change, Some(figure), None)),
            );
        }
    }

    fn compare_headlines(&mut self, pair: RecordPair<'a>) {
        let Some((before, after)) = pair.old.headline().zip(pair.new.headline()) else { return };
        self.pairs.push((before.cycles, after.cycles));
        self.changes.extend(pair.judge(before, after).map(|change| Change::between(pair, change)));
    }

    fn compare_ports(&mut self, pair: RecordPair<'a>) {
        let Some((before, after)) = pair.old.ports().zip(pair.new.ports()) else { return };
        if (before.slots, before.load()) != (after.slots, after.load()) {
            self.changes.push(Change {
                old_slots: before.slots,
                new_slots: after.slots,
                old_usage: before.printed_usage(),
                new_usage: after.printed_usage(),
                ..Change::between(pair, if_proven(pair.proves_ports(), Difference::Ports))
            });
        }
    }

    fn compare(&mut self, pair: RecordPair<'a>) {
        let RecordPair { old, new, .. } = pair;
        if let Some((before, after)) =
            old.core().zip(new.core()).filter(|_| [old.status, new.status] == [Status::Measured; 2])
        {
            return self.compare_facts(pair, before, after);
        }
        if let Some(is_conclusive) = pair.is_conclusive() {
            self.coverage.count(new.mode(), is_conclusive);
        }
        if old.status != new.status {
            return self.note_absence(pair.status_change().map(|change| Change::between(pair, change)));
        }
        // A record from another tool has one figure, with no loop, path or case.
        let is_bare = |record: &Record| record.figures().iter().all(|figure| figure.code.is_none());
        let has_loops = !is_bare(old) && !is_bare(new);
        if has_loops {
            self.compare_figures(pair);
        }
        if !has_loops || pair.has_own_headline() {
            self.compare_headlines(pair);
        }
        self.compare_ports(pair);
    }

    /// Notes a record that has no counterpart among `others`.
    fn note_unmatched(&mut self, change: Change<'a>, others: &ResultSet) {
        let record = change.record;
        let is_expected = match record.mode().id_kind() {
            IdKind::Form => others.release == Some(record.conditions.release),
            IdKind::Snippet => true,
        };
        // A later release drops few forms, so a file of it that lacks many is incomplete.
        if others.release > Some(record.conditions.release) && record.cycles.is_some() {
            self.coverage.count(record.mode(), false);
        }
        self.note_absence(is_expected.then_some(change));
    }
}

/// For each new record its old one, and the old ones that are left. A snippet goes with the same code
/// if the other side has that, and else with other code of its name.
fn match_records<'a>(old: &'a [Record], new: &[Record]) -> (Vec<Option<&'a Record>>, Vec<&'a Record>) {
    let (mut matches, mut left) = (vec![None; new.len()], Vec::from_iter(old.iter().map(Some)));
    for key in [Record::key, Record::name_key] {
        let mut places: HashMap<Key, VecDeque<usize>> = HashMap::new();
        for (place, record) in left.iter().enumerate().filter_map(|(place, record)| Some((place, (*record)?))) {
            places.entry(key(record)).or_default().push_back(place);
        }
        for (record, found) in new.iter().zip(&mut matches).filter(|(_, found)| found.is_none()) {
            *found = places.get_mut(&key(record)).and_then(VecDeque::pop_front).and_then(|place| left[place].take());
        }
    }
    (matches, left.into_iter().flatten().collect())
}

/// `is_wanted` is asked about the one or two records that there are for each form and mode.
pub fn diff<'a>(
    old: &'a ResultSet,
    new: &'a ResultSet,
    tolerance: Option<Tolerance>,
    is_wanted: impl Fn(&[&Record]) -> bool,
) -> Diff<'a> {
    let (matches, removed) = match_records(&old.records, &new.records);
    let (mut diff, mut compared) = (Diff::default(), Vec::new());
    for (record, earlier) in new.records.iter().zip(matches) {
        match earlier {
            Some(earlier) if is_wanted(&[earlier, record]) => {
                let pair = RecordPair { old: earlier, new: record, tolerance };
                diff.compare(pair);
                compared.push(pair);
            }
            None if is_wanted(&[record]) => {
                diff.note_unmatched(Change::whole(None, Some(record), record, Difference::Added), old)
            }
            _ => {}
        }
    }
    for record in removed.into_iter().filter(|record| is_wanted(&[record])) {
        diff.note_unmatched(Change::whole(Some(record), None, record, Difference::Removed), new);
    }
    diff.changes.extend(domains::changes(&compared));
    // Slower and faster figures are listed together.
    let group = |change: &Change| change.change.max(Difference::Faster);
    sort_by(&mut diff.changes, |a, b| group(a).cmp(&group(b)).then(b.size().total_cmp(&a.size())));
    diff
}
