//! The ports of one core, as a page explains them.

use serde::Serialize;
use tiny_sort::stable::sort_by_key;

use crate::record::{PortName, Record};
use crate::render::ports::port_order;
use crate::sorted::SortedMap;

#[derive(Serialize)]
pub struct PortLegend<'a> {
    /// In the order of their marks, each with what it runs, if a record says so.
    ports: Vec<(&'a PortName, &'a str)>,
    width: Option<u32>,
}

impl<'a> PortLegend<'a> {
    pub fn of(records: &[&'a Record]) -> Self {
        let found = || records.iter().filter_map(|record| record.ports());
        let used = found().flat_map(|ports| ports.usage.iter().flatten()).flat_map(|term| &term.ports);
        let pressed = records.iter().filter_map(|record| record.pass()).flat_map(|pass| pass.why.pressure.keys());
        let mut legend = SortedMap::new();
        legend.extend(used.chain(pressed).map(|port| (port, "")));
        legend.extend(found().flat_map(|ports| &ports.legend).map(|(port, runs)| (port, runs.as_str())));
        let mut ports = Vec::from_iter(legend);
        sort_by_key(&mut ports, |&(port, _)| port_order(port));
        Self { ports, width: found().find_map(|ports| ports.width) }
    }
}
