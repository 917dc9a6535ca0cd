//! Sets of ports, and the time that a perfect scheduler needs for work on them.

use crate::sorted::SortedSet;
use crate::x86::bit_set_operators;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortSet(pub u64);

impl PortSet {
    pub const EMPTY: Self = Self(0);

    pub fn single(port: usize) -> Self {
        Self(1 << port)
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn is_within(self, other: Self) -> bool {
        (self - other).is_empty()
    }

    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..64 - self.0.leading_zeros() as usize).filter(move |port| self.0 >> port & 1 == 1)
    }
}

bit_set_operators!(PortSet);

/// So many micro-ops that can each go to any port of a set.
pub type Load = (PortSet, f64);

/// The micro-ops that can go to no port outside `set`.
pub fn confined(loads: &[Load], set: PortSet) -> f64 {
    loads.iter().filter(|(own, _)| own.is_within(set)).map(|(_, count)| count).sum()
}

/// The ports with the most work for each that can go nowhere else, and the cycles that it takes.
pub fn bottleneck(loads: &[Load]) -> Load {
    let used = || loads.iter().filter(|(set, count)| *count > 0.0 && !set.is_empty()).map(|(set, _)| *set);
    // Sets that share no port are no busier together than the busier of them alone.
    let (mut unions, mut open): (SortedSet<PortSet>, Vec<PortSet>) = (used().collect(), used().collect());
    while let Some(union) = open.pop() {
        open.extend(used().filter(|set| set.meets(union)).map(|set| set | union).filter(|wider| unions.insert(*wider)));
    }
    let busiest = unions.into_iter().map(|set| (set, confined(loads, set) / set.len() as f64));
    busiest.fold((PortSet::EMPTY, 0.0), |most, next| if next.1 > most.1 + 1e-9 { next } else { most })
}

pub fn pressure(loads: &[Load]) -> f64 {
    bottleneck(loads).1
}

/// The cycles that a scheduler needs which deals each micro-op's copies evenly to all its ports.
pub fn blind_pressure(loads: &[Load]) -> f64 {
    let shares = |port| loads.iter().filter(move |(set, _)| set.meets(PortSet::single(port)));
    let ports: PortSet = loads.iter().map(|(set, _)| *set).collect();
    ports.iter().map(|port| shares(port).map(|(set, count)| count / set.len() as f64).sum()).fold(0.0, f64::max)
}
