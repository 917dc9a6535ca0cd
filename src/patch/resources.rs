//! From a form's ports and throughput to cycles on the model's own resources.

use std::cell::RefCell;

use crate::llvm::tree::{Cost, SchedModel, Sources};
use crate::llvm::{ResourceUnit, nested};
use crate::record::{PortName, Tolerance};
use crate::schedule::{Occupancy, Resource};
use crate::sorted::{SortedMap, SortedSet};
use crate::text::common_start;

/// Each resource, and for how many cycles.
pub type Usage = Vec<(String, u32)>;

type Units = SortedSet<ResourceUnit>;

pub struct Resources<'a> {
    /// The model, with the groups that were added.
    model: SchedModel,
    sources: &'a Sources,
    units: SortedMap<&'a PortName, &'a ResourceUnit>,
    names: SortedMap<Units, Option<String>>,
    /// The members of each new group.
    pub groups: SortedMap<String, Vec<String>>,
    throughputs: RefCell<SortedMap<Usage, f64>>,
}

impl<'a> Resources<'a> {
    pub fn new(model: &SchedModel, sources: &'a Sources, port_map: &'a [(PortName, ResourceUnit)]) -> Self {
        Self {
            model: model.clone(),
            sources,
            units: port_map.iter().map(|(port, unit)| (port, unit)).collect(),
            names: SortedMap::new(),
            groups: SortedMap::new(),
            throughputs: RefCell::default(),
        }
    }

    pub fn throughput(&self, cost: &Cost) -> f64 {
        let of_model = || self.model.totals_of(cost.clone()).throughput;
        match cost.usage.iter().all(|(_, cycles)| *cycles == 0) {
            true => of_model(),
            false => *self.throughputs.borrow_mut().entry(cost.usage.clone()).or_insert_with(of_model),
        }
    }

    fn is_matched(&self, resource: &str) -> bool {
        self.model.units_of(resource).is_some_and(|units| self.units.values().any(|unit| units.contains(unit)))
    }

    /// The cycles on each set of units that has a measured port. Models have several names for some sets.
    pub fn pressure(&self, usage: &Usage) -> SortedMap<&Units, u32> {
        let mut pressure = SortedMap::new();
        for (resource, cycles) in usage.iter().filter(|(resource, cycles)| *cycles > 0 && self.is_matched(resource)) {
            self.model.units_of(resource).into_iter().for_each(|units| *pressure.entry(units).or_default() += cycles);
        }
        pressure
    }

    /// A group of `Zn3ALU0` and `Zn3ALU2` is `Zn3ALU02`.
    fn add_group(&mut self, units: &Units) -> Option<String> {
        let members = Vec::from_iter(units.iter().map(|unit| unit.0.as_str()));
        let stem = common_start(&members).trim_end_matches(|character: char| character.is_ascii_digit());
        let mut name = members.iter().fold(stem.to_owned(), |name, member| name + &member[stem.len()..]);
        while self.sources.defines(&name) {
            name.push('_');
        }
        self.model.add_group(&name, units)?;
        self.groups.insert(name.clone(), members.into_iter().map(String::from).collect());
        Some(name)
    }

    fn name_of(&mut self, units: Units) -> Option<String> {
        if !self.names.contains_key(&units) {
            let name = self.model.resource_of(&units).cloned().or_else(|| self.add_group(&units));
            self.names.insert(units.clone(), name);
        }
        self.names[&units].clone()
    }

    /// The measured ports, beside those of the `old` resources that no port stands for: every model divides loads
    /// and stores in a way of its own. `None` if the model has nothing for some micro-op.
    pub fn on_ports(&mut self, old: &Usage, measured: &Occupancy) -> Option<Usage> {
        let mut terms = Vec::new();
        for (resource, cycles) in &measured.usage {
            let Resource::Ports(ports) = resource else { continue };
            let units: Units = ports.0.iter().filter_map(|port| self.units.get(port).copied().cloned()).collect();
            // Where the model has fewer units than the core has ports, each is as busy as a port.
            let cycles = (f64::from(*cycles) * units.len() as f64 / ports.0.len() as f64).round().max(1.0) as u32;
            if !units.is_empty() {
                terms.push((units, cycles));
            } else if ports.0.iter().any(PortName::computes) {
                return None;
            }
        }
        let mut usage = Vec::from_iter(old.iter().filter(|(resource, _)| !self.is_matched(resource)).cloned());
        for (units, cycles) in nested(terms) {
            usage.push((self.name_of(units)?, cycles));
        }
        Some(usage)
    }

    /// Whether more cycles on these resources can only mean that they are held for longer, and not that the form has
    /// fewer ports than the model says.
    pub fn has_single_unit(&self, usage: &Usage) -> bool {
        usage.iter().any(|(resource, _)| self.model.unit_count(resource) == 1)
    }

    /// The usage with the cycles that come nearest to a throughput. A model has no other way to slow an instruction
    /// than to hold a resource for longer. That is one which few others need: for a register form, one that is no
    /// measured port, and else the narrowest that computes.
    pub fn at_throughput(&self, cost: &Cost, throughput: f64, uses_memory: bool) -> Usage {
        let cycles_on = |resource: &str, each: f64| (each * self.model.unit_count(resource) as f64).round() as u32;
        let capped = |(resource, cycles): &(String, u32)| {
            (resource.clone(), cycles_on(resource, throughput).max(1).min(*cycles))
        };
        let mut cost = Cost { usage: cost.usage.iter().map(capped).collect(), ..cost.clone() };
        let held = (0..cost.usage.len()).min_by_key(|&position| {
            let resource = &cost.usage[position].0;
            (self.is_matched(resource) != uses_memory, self.model.unit_count(resource))
        });
        if let Some(held) = held.filter(|_| Tolerance::NOTABLE.separates(self.throughput(&cost), throughput)) {
            let (resource, least) = cost.usage[held].clone();
            cost.usage[held].1 = cycles_on(&resource, throughput);
            // Cycles on narrower resources count against a group too.
            let excess = cycles_on(&resource, self.throughput(&cost) - throughput);
            cost.usage[held].1 = cost.usage[held].1.saturating_sub(excess).max(least);
        }
        cost.usage
    }
}
