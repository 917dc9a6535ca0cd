//! What a form takes of the renamer and of the core's resources, in the whole cycles that LLVM counts.

use iced_x86::{Code, FlowControl};

use super::timing::whole;
use crate::catalog::{Affix, Field, Form};
use crate::llvm::nested;
use crate::model::{Costs, FormCost, PortsKey};
use crate::record::PortName;
use crate::sorted::{SortedMap, SortedSet};
use crate::x86::File;

/// What holds up a form whose ports do not explain its throughput. Timing does not show which forms share
/// such a thing, and LLVM allows too few resources to give each its own. So those of one kind are taken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Limiter {
    Microcode,
    IntToVec,
    VecToInt,
    IntOther,
    VecOther,
    /// It lets this many through in a cycle.
    #[strum(to_string = "Rate{0}")]
    Rate(u32),
    /// It gives an unmeasured class the throughput that the old model has.
    Unmeasured,
}

impl Limiter {
    /// With the cycles for which each copy of the form holds all of it.
    pub fn of(form: Form, cost: &FormCost) -> Option<(Self, f64)> {
        let cycles = cost.serial.filter(|cycles| *cycles > 0.0)?;
        let is_general =
            |field| if let Field::Free(class) = field { Some(class.file() == File::General) } else { None };
        let files = Vec::from_iter(form.fields().filter_map(is_general));
        let limiter = match (&files[..], whole(cycles.recip())) {
            _ if cost.microcode => Self::Microcode,
            (_, rate @ 3..) => Self::Rate(rate),
            ([true, others @ ..], _) if others.contains(&false) => Self::VecToInt,
            ([false, others @ ..], _) if others.contains(&true) => Self::IntToVec,
            ([false, ..], _) => Self::VecOther,
            _ => Self::IntOther,
        };
        Some((limiter, cycles))
    }

    /// Two units give a throughput in half cycles.
    pub fn units(self) -> u32 {
        match self {
            Self::Microcode => 1,
            Self::Rate(units) => units,
            Self::IntToVec | Self::VecToInt | Self::IntOther | Self::VecOther | Self::Unmeasured => 2,
        }
    }

    /// For how long to hold one unit, so that each copy takes `cycles`.
    pub fn hold(self, cycles: f64) -> (Resource, u32) {
        (Resource::Limiter(self), whole(cycles * f64::from(self.units())).max(1))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Ports(PortsKey),
    Limiter(Limiter),
}

impl Resource {
    /// The ports are sorted, so that one set has one name.
    fn among(ports: &[PortName]) -> Self {
        Self::Ports(PortsKey(SortedSet::from_iter(ports).into_iter().cloned().collect()))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occupancy {
    pub slots: u32,
    /// Cycles on each resource.
    pub usage: SortedMap<Resource, u32>,
}

/// The costs of a plain load or store of this opcode.
pub fn memory_form(costs: &Costs, code: Code) -> Option<&FormCost> {
    costs.forms.get(&Form::with_memory(code)?)
}

impl Occupancy {
    /// `None` if neither the form's ports nor its throughput are known.
    pub fn of(form: Form, cost: &FormCost) -> Option<Self> {
        let terms = cost.issue.iter().flat_map(|issue| &issue.usage).filter(|(ports, _)| !ports.0.is_empty());
        let ports = terms.map(|(ports, count)| (Resource::among(&ports.0), whole(*count).max(1)));
        let held = Limiter::of(form, cost).map(|(limiter, cycles)| limiter.hold(cycles));
        let slots = cost.issue.as_ref().map(|issue| issue.slots).or(held.as_ref().map(|_| 1))?;
        Some(Self { slots: whole(slots.into()), usage: ports.chain(held).collect() })
    }

    /// A branch has no ports record. It is given the ports of a fused compare and branch, and of its use of memory.
    pub fn of_branch(form: Form, costs: &Costs) -> Option<Self> {
        let fused = Form::of_code(Code::Cmp_rm64_r64).iter().copied().find(|form| form.affix == Affix::Branch)?;
        let mut own = Self { slots: 1, ..Self::of(fused, costs.forms.get(&fused)?)? };
        let flow = form.code.flow_control();
        let accesses = [
            (form.memory || flow == FlowControl::Return, Code::Mov_r64_rm64),
            (matches!(flow, FlowControl::Call | FlowControl::IndirectCall), Code::Mov_rm64_r64),
        ];
        for (_, code) in accesses.into_iter().filter(|(does, _)| *does) {
            own = own.plus(&Self { slots: 0, ..Self::of(form, memory_form(costs, code)?)? });
        }
        Some(own)
    }

    /// The usage as one write may name it.
    pub fn written_usage(&self) -> SortedMap<Resource, u32> {
        let (mut written, mut groups) = (SortedMap::new(), Vec::new());
        for (resource, &cycles) in &self.usage {
            match resource {
                Resource::Ports(ports) => groups.push((SortedSet::from_iter(ports.0.iter().cloned()), cycles)),
                Resource::Limiter(_) => _ = written.insert(resource.clone(), cycles),
            }
        }
        let groups = nested(groups).into_iter();
        written.extend(groups.map(|(ports, cycles)| (Resource::Ports(PortsKey(Vec::from_iter(ports))), cycles)));
        written
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.slots += other.slots;
        other.usage.iter().for_each(|(resource, cycles)| *self.usage.entry(resource.clone()).or_default() += cycles);
        self
    }

    pub fn less(mut self, other: &Self) -> Self {
        self.slots = self.slots.saturating_sub(other.slots);
        self.usage.retain(|resource, cycles| {
            *cycles = cycles.saturating_sub(other.usage.get(resource).copied().unwrap_or(0));
            *cycles > 0
        });
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_write_names_two_groups_that_partly_overlap() {
        let group = |names: &str| Resource::Ports(names.parse().unwrap());
        let microcode = (Resource::Limiter(Limiter::Microcode), 3);
        let own = Occupancy { slots: 2, usage: [(group("v0/v1"), 1), (group("v1/v2"), 2), microcode.clone()].into() };
        assert_eq!(own.written_usage(), [(group("v0/v1/v2"), 3), microcode].into());
    }
}
