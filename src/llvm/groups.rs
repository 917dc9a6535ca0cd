//! The groups of units that one write may name.

use crate::sorted::SortedSet;

/// Merges sets of units until any two are apart, or one is inside the other. llvm-mca 19 crashes on a write with two
/// groups that partly overlap, once only a unit that they share is free.
pub fn nested<U: Ord>(mut terms: Vec<(SortedSet<U>, u32)>) -> Vec<(SortedSet<U>, u32)> {
    let clash = |a: &SortedSet<U>, b: &SortedSet<U>| a == b || !(a.is_disjoint(b) || a.is_subset(b) || b.is_subset(a));
    let mut done: Vec<(SortedSet<U>, u32)> = Vec::new();
    terms.reverse();
    while let Some((units, cycles)) = terms.pop() {
        match done.iter().position(|(other, _)| clash(&units, other)).map(|position| done.remove(position)) {
            Some((other, more)) => terms.insert(0, (units.into_iter().chain(other).collect(), cycles + more)),
            None => done.push((units, cycles)),
        }
    }
    done
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_that_partly_overlap_become_their_union() {
        let terms = |terms: &[(&str, u32)]| {
            Vec::from_iter(terms.iter().map(|(names, cycles)| (SortedSet::from_iter(names.chars()), *cycles)))
        };
        let apart = terms(&[("a", 1), ("ab", 2), ("cd", 1)]);
        assert_eq!(nested(apart.clone()), apart);
        assert_eq!(nested(terms(&[("ab", 1), ("abc", 3), ("bc", 1), ("d", 1)])), terms(&[("d", 1), ("abc", 5)]));
    }
}
