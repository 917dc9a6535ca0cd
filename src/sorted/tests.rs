//! Both against the standard B-trees.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::{SortedMap, SortedSet};

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_map_acts_as_a_b_tree_does(first: Vec<(u8, u8)>, steps: Vec<(u8, u8, u8)>) {
        let (mut ours, mut standard) = (SortedMap::from_iter(first.clone()), BTreeMap::from_iter(first));
        for (step, key, value) in steps {
            match step % 4 {
                0 => prop_assert_eq!(ours.insert(key, value), standard.insert(key, value)),
                1 => prop_assert_eq!(ours.remove(&key), standard.remove(&key)),
                2 => prop_assert_eq!(ours.entry(key).or_insert(value), standard.entry(key).or_insert(value)),
                _ => prop_assert_eq!(ours.get(&key), standard.get(&key)),
            }
        }
        let json = serde_json::to_string(&standard).unwrap();
        prop_assert_eq!(&serde_json::to_string(&ours).unwrap(), &json);
        prop_assert_eq!(serde_json::from_str::<SortedMap<u8, u8>>(&json).unwrap(), ours);
    }

    #[test]
    fn a_set_acts_as_a_b_tree_does(members in any::<[Vec<u8>; 2]>(), mask in 0..64_u8, more: u8) {
        let members = members.map(|some| Vec::from_iter(some.iter().take(8).map(|member| member & mask)));
        let ([mut a, b], [mut c, d]) = (members.clone().map(SortedSet::from_iter), members.map(BTreeSet::from_iter));
        prop_assert_eq!(a.insert(more & mask), c.insert(more & mask));
        prop_assert!(a.iter().eq(&c));
        prop_assert_eq!((a.is_subset(&b), a.is_disjoint(&b), a.cmp(&b)), (c.is_subset(&d), c.is_disjoint(&d), c.cmp(&d)));
    }
}
