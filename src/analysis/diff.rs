//! What changed between two sets of records, path by path.

use std::collections::HashMap;

use serde::Serialize;

use super::tolerance::Tolerance;
use crate::record::{Case, Cycles, Figure, Kind, Mode, Record, Status};
use crate::x86::Operand;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Difference {
    Slower,
    Faster,
    /// It has a figure on one side only.
    Status,
    Added,
    Removed,
    /// The figures differ, but one is not quiet, or they are bounds that could hide the same truth.
    Uncertain,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change<'a> {
    pub id: &'a str,
    pub form: &'a str,
    pub mode: Mode,
    pub from: Option<Operand>,
    pub to: Option<Operand>,
    pub case: Option<Case>,
    pub change: Difference,
    pub old: Option<Cycles>,
    pub new: Option<Cycles>,
    pub old_kind: Option<Kind>,
    pub new_kind: Option<Kind>,
    pub old_status: Option<Status>,
    pub new_status: Option<Status>,
    #[serde(skip)]
    pub record: &'a Record,
}

#[derive(Debug)]
pub struct Diff<'a> {
    /// The largest first.
    pub changes: Vec<Change<'a>>,
    /// Every pair of figures that was compared.
    pub pairs: Vec<(Cycles, Cycles)>,
}

impl Diff<'_> {
    /// How many changes there is evidence for.
    pub fn certain(&self) -> usize {
        self.changes.iter().filter(|change| change.change != Difference::Uncertain).count()
    }
}

/// A little more than two quiet runs on one machine differ by.
fn noise(mode: Mode, figure: Figure) -> Tolerance {
    let cycles = match (mode, figure.path) {
        // How soon a load finds its store depends on a predictor, and on what ran before.
        (_, Some((Operand::Memory, _))) => 2.0,
        (Mode::Latency, _) => 0.5,
        _ => 0.15,
    };
    Tolerance { cycles, share: 0.1 }
}

fn judge(old: Figure, new: Figure, repeats: bool, tolerance: Tolerance) -> Option<Difference> {
    let (outcome, low, high) =
        if new.cycles > old.cycles { (Difference::Slower, old, new) } else { (Difference::Faster, new, old) };
    // The higher figure proves a change only if the truth cannot be lower than it.
    let is_proof = repeats && old.is_quiet() && new.is_quiet() && high.kind != Kind::AtMost;
    tolerance.separates(low.cycles.get(), high.cycles.get()).then_some(if is_proof {
        outcome
    } else {
        Difference::Uncertain
    })
}

fn whole<'a>(old: Option<&'a Record>, new: Option<&'a Record>, record: &'a Record, change: Difference) -> Change<'a> {
    Change {
        id: &record.id,
        form: &record.form,
        mode: record.mode(),
        from: None,
        to: None,
        case: None,
        change,
        old: old.and_then(|old| old.cycles),
        new: new.and_then(|new| new.cycles),
        old_kind: old.and_then(|old| old.kind),
        new_kind: new.and_then(|new| new.kind),
        old_status: old.map(|old| old.status),
        new_status: new.map(|new| new.status),
        record,
    }
}

impl<'a> Diff<'a> {
    fn compare(&mut self, old: &'a Record, new: &'a Record, tolerance: Option<Tolerance>) {
        if old.status != new.status {
            return self.changes.push(whole(Some(old), Some(new), new, Difference::Status));
        }
        // A record from another tool has no paths, and only the two records' own figures compare.
        let figures = |record: &'a Record| match old.paths().is_empty() == new.paths().is_empty() {
            true => record.figures(),
            false => Vec::from_iter(record.headline().map(|own| Figure { path: None, case: None, ..own })),
        };
        let before = figures(old);
        for after in figures(new) {
            let Some(&before) = before.iter().find(|before| (before.path, before.case) == (after.path, after.case))
            else {
                continue;
            };
            self.pairs.push((before.cycles, after.cycles));
            let tolerance = tolerance.unwrap_or_else(|| noise(new.mode(), after));
            if let Some(change) = judge(before, after, old.repeats() && new.repeats(), tolerance) {
                let (from, to) = after.path.unzip();
                let (old_kind, new_kind, case) = (Some(before.kind), Some(after.kind), after.case);
                let about = whole(Some(old), Some(new), new, change);
                self.changes.push(Change {
                    from,
                    to,
                    case,
                    old: Some(before.cycles),
                    new: Some(after.cycles),
                    old_kind,
                    new_kind,
                    ..about
                });
            }
        }
    }
}

pub fn diff<'a>(old: &'a [Record], new: &'a [Record], tolerance: Option<Tolerance>) -> Diff<'a> {
    let mut unmatched: HashMap<_, &Record> = old.iter().map(|record| (record.key(), record)).collect();
    let mut diff = Diff { changes: Vec::new(), pairs: Vec::new() };
    for record in new {
        match unmatched.remove(&record.key()) {
            Some(earlier) => diff.compare(earlier, record, tolerance),
            None => diff.changes.push(whole(None, Some(record), record, Difference::Added)),
        }
    }
    let removed = old.iter().filter(|record| unmatched.contains_key(&record.key()));
    diff.changes.extend(removed.map(|record| whole(Some(record), None, record, Difference::Removed)));
    let size = |change: &Change| change.old.zip(change.new).map_or(0.0, |(old, new)| (new.get() - old.get()).abs());
    diff.changes.sort_by(|a, b| {
        a.change.max(Difference::Faster).cmp(&b.change.max(Difference::Faster)).then(size(b).total_cmp(&size(a)))
    });
    diff
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::samples::{latency, path, throughput};
    use crate::record::{Path, Quality};

    fn outcomes(old: Path, new: Path, tolerance: Option<&str>) -> Vec<Difference> {
        let [old, new] =
            [old, new].map(|changed| [latency("a", "a", vec![path("op0", "op0", 9.0, Kind::Exact), changed])]);
        diff(&old, &new, tolerance.map(|text| text.parse().unwrap()))
            .changes
            .iter()
            .map(|change| change.change)
            .collect()
    }

    #[test]
    fn a_path_changes_only_on_evidence() {
        let (exact, bound) =
            (|cycles| path("op1", "op0", cycles, Kind::Exact), |cycles| path("op1", "op0", cycles, Kind::AtMost));
        assert_eq!(outcomes(exact(3.0), exact(4.0), None), [Difference::Slower]);
        assert_eq!(outcomes(exact(3.0), exact(3.1), None), []);
        assert_eq!(outcomes(exact(3.0), exact(3.1), Some("2%")), [Difference::Slower]);
        assert_eq!(outcomes(exact(3.0), exact(4.0), Some("1")), []);
        assert_eq!(outcomes(exact(5.0), bound(3.0), None), [Difference::Faster]);
        assert_eq!(outcomes(exact(3.0), bound(5.0), None), [Difference::Uncertain]);
        assert_eq!(outcomes(exact(3.0), Path { quality: Quality::Busy, ..exact(4.0) }, None), [Difference::Uncertain]);
    }

    #[test]
    fn forms_that_came_or_went_are_listed() {
        let (old, new) = (
            [throughput("a", "a", 1.0), throughput("b", "b", 1.0)],
            [throughput("B", "b", 1.0), throughput("c", "c", 1.0)],
        );
        let seen: Vec<_> = diff(&old, &new, None).changes.iter().map(|change| (change.id, change.change)).collect();
        assert_eq!(seen, [("c", Difference::Added), ("a", Difference::Removed)]);
    }
}
