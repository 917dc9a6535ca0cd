//! The dots of a scatter plot that have no row.

use crate::record::Cycles;
use crate::sorted::SortedMap;

/// Dots nearer than this are drawn as one.
const GRAIN: f64 = 0.02;

/// Those of `all` that are left when one is taken away for each of `with_rows`.
pub fn backdrop(all: impl Iterator<Item = [f64; 2]>, with_rows: impl Iterator<Item = [f64; 2]>) -> Vec<[Cycles; 2]> {
    let mut counts = SortedMap::<[i64; 2], isize>::new();
    for (point, change) in all.map(|point| (point, 1)).chain(with_rows.map(|point| (point, -1))) {
        *counts.entry(point.map(|cycles| (cycles / GRAIN).round() as i64)).or_default() += change;
    }
    let left = counts.into_iter().filter(|(_, count)| *count > 0);
    left.map(|(point, _)| point.map(|grains| Cycles::new(grains as f64 * GRAIN))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_with_a_row_is_not_also_drawn_as_unchanged() {
        let all = [[1.0, 1.0], [1.001, 0.999], [3.0, 8.0], [4.0, 5.0], [4.0, 5.0]];
        let left = backdrop(all.into_iter(), [[3.0, 8.0], [4.0, 5.0]].into_iter());
        assert_eq!(left, [[1.0, 1.0], [4.0, 5.0]].map(|point| point.map(Cycles::new)));
    }
}
