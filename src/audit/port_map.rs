//! Which of the model's resources each measured port is. Names tell nothing, so they are matched by
//! which forms use them.

use tiny_sort::stable::sort_by;

use crate::llvm::ResourceUnit;
use crate::record::PortName;
use crate::sorted::{SortedMap, SortedSet};

/// A port and a unit can be the same only if this share of the forms that use either use both.
const LEAST_OVERLAP: f64 = 0.3;
/// With fewer forms that it explains, a match may be chance.
const FEWEST_FORMS: usize = 8;

/// The ports that a register form was seen to use, and the units that the model gives it.
pub type PortUse<'a> = (SortedSet<&'a PortName>, SortedSet<&'a ResourceUnit>);

#[derive(Clone, Debug, Default)]
pub struct PortMatch<'a> {
    units: SortedMap<&'a PortName, &'a ResourceUnit>,
    /// The ports that register forms use. The others serve loads and stores, which every model
    /// divides in a way of its own.
    executing: SortedSet<&'a PortName>,
}

impl<'a> PortMatch<'a> {
    /// How many forms have the same ports on the core as in the model.
    fn explained(&self, port_uses: &SortedMap<PortUse, usize>) -> usize {
        let agrees = |(ports, units): &PortUse| {
            self.units.iter().all(|(port, unit)| ports.contains(port) == units.contains(unit))
                && ports.iter().all(|port| self.units.contains_key(port))
        };
        port_uses.iter().filter(|(port_use, _)| agrees(port_use)).map(|(_, count)| count).sum()
    }

    /// With `port` on `unit`. A port that had the unit gets the other's old one.
    fn with(&self, port: &'a PortName, unit: &'a ResourceUnit) -> Self {
        let mut changed = self.clone();
        let holder = self.units.iter().find(|(_, held)| **held == unit).map(|(holder, _)| *holder);
        changed.units.retain(|_, held| *held != unit);
        let vacated = changed.units.insert(port, unit);
        changed.units.extend(holder.zip(vacated));
        changed
    }

    pub fn fit(forms: impl Iterator<Item = PortUse<'a>>) -> Self {
        let mut port_uses = SortedMap::<PortUse, usize>::new();
        forms.for_each(|port_use| *port_uses.entry(port_use).or_default() += 1);
        let executing: SortedSet<&PortName> = port_uses.keys().flat_map(|(ports, _)| ports).copied().collect();
        let units: SortedSet<&ResourceUnit> = port_uses.keys().flat_map(|(_, units)| units).copied().collect();
        let overlap = |port, unit| {
            let count = |how: fn(bool, bool) -> bool| -> usize {
                let counted =
                    port_uses.iter().filter(|((ports, units), _)| how(ports.contains(port), units.contains(unit)));
                counted.map(|(_, count)| count).sum()
            };
            count(|ours, theirs| ours && theirs) as f64 / count(|ours, theirs| ours || theirs) as f64
        };
        let pairs = executing.iter().flat_map(|&port| units.iter().map(move |&unit| (overlap(port, unit), port, unit)));
        let mut likely: Vec<_> = pairs.filter(|(overlap, ..)| *overlap >= LEAST_OVERLAP).collect();
        sort_by(&mut likely, |a, b| b.0.total_cmp(&a.0));

        let mut map = Self { units: SortedMap::new(), executing };
        for &(_, port, unit) in &likely {
            if !map.units.contains_key(port) && !map.is_matched(unit) {
                map.units.insert(port, unit);
            }
        }
        loop {
            let so_far = map.explained(&port_uses);
            let mut moves = likely.iter().map(|&(_, port, unit)| map.with(port, unit));
            match moves.find(|other| other.explained(&port_uses) > so_far) {
                Some(better) => map = better,
                None if so_far < FEWEST_FORMS => return Self { units: SortedMap::new(), ..map },
                None => return map,
            }
        }
    }

    pub fn executes(&self, port: &PortName) -> bool {
        self.executing.contains(port)
    }

    pub fn unit(&self, port: &PortName) -> Option<&'a ResourceUnit> {
        self.units.get(port).copied()
    }

    pub fn is_matched(&self, unit: &ResourceUnit) -> bool {
        self.units.values().any(|matched| *matched == unit)
    }

    pub fn pairs(&self) -> Vec<(PortName, ResourceUnit)> {
        self.units.iter().map(|(&port, &unit)| (port.clone(), unit.clone())).collect()
    }
}
