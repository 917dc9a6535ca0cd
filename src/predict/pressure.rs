//! How the micro-ops of a pass load the ports.

use crate::ports::{Load, PortSet, bottleneck};
use crate::record::{Cycles, PortName, Term};
use crate::sorted::{SortedMap, SortedSet};

#[derive(Default)]
pub struct Pressure {
    pub cycles: f64,
    /// Those that set the pace.
    pub busiest: SortedSet<PortName>,
    pub by_port: SortedMap<PortName, Cycles>,
}

/// The busiest ports take all that can go nowhere else, and what is left is spread over the others
/// in the same way.
pub fn spread<'a>(terms: impl Iterator<Item = &'a Term>) -> Pressure {
    let mut counts = SortedMap::<&[PortName], f64>::new();
    terms.for_each(|term| *counts.entry(&term.ports).or_default() += term.count);
    let names = Vec::from_iter(SortedSet::from_iter(counts.keys().copied().flatten()));
    let set = |ports: &[PortName]| {
        ports.iter().filter_map(|port| names.binary_search(&port).ok()).map(PortSet::single).collect()
    };
    let mut loads: Vec<Load> = counts.iter().map(|(ports, count)| (set(ports), *count)).collect();
    let mut pressure = Pressure::default();
    loop {
        let (busiest, cycles) = bottleneck(&loads);
        if busiest.is_empty() {
            return pressure;
        } else if pressure.busiest.is_empty() {
            (pressure.cycles, pressure.busiest) = (cycles, busiest.iter().map(|port| names[port].clone()).collect());
        }
        pressure.by_port.extend(busiest.iter().map(|port| (names[port].clone(), Cycles::new(cycles))));
        loads.iter_mut().for_each(|(set, _)| *set = *set - busiest);
        loads.retain(|(set, _)| !set.is_empty());
    }
}
