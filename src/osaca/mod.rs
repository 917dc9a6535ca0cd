//! A machine file for OSACA, from the model of one CPU.
//!
//! OSACA bounds a loop by its busiest port and by its longest chain. So all else that limits a rate, such as the
//! renamer, is written as a port too.

mod names;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use iced_x86::{EncodingKind, FlowControl};
use serde_json::json;

use self::names::{ANY_MEMORY, COMPLEX_ADDRESS, MOVES, register_kind, spellings};
use crate::catalog::{Affix, Field, Form, Masking};
use crate::model::{Costs, FormCost, PathKey};
use crate::record::{AddressShape, Case, Fact};
use crate::schedule::{Limiter, headline, memory_form, plain_paths, slowest};
use crate::sorted::{SortedMap, SortedSet};
use crate::text::{joined, one_line};
use crate::x86::{Class, File, Operand, widest_operand};

const RENAMER: &str = "Rename";
const BRANCHES: &str = "Branch";

/// Cycles, and the ports over which they may be spread.
type Pressure = Vec<(f64, Vec<String>)>;

fn rounded(figure: f64) -> f64 {
    (figure * 1000.0).round() / 1000.0
}

fn on_ports(cost: &FormCost) -> Pressure {
    let terms = cost.issue.iter().flat_map(|issue| &issue.usage).filter(|(ports, _)| !ports.0.is_empty());
    terms.map(|(ports, count)| (*count, ports.0.iter().map(ToString::to_string).collect())).collect()
}

/// The figures of one of OSACA's instruction forms.
#[derive(Clone)]
struct Entry {
    latency: Option<f64>,
    throughput: Option<f64>,
    slots: u32,
    pressure: Pressure,
}

/// Whether a result depends on a register that is no part of an address.
fn is_between_registers(path: PathKey) -> bool {
    let is_register = |operand| matches!(operand, Operand::Explicit(_) | Operand::Implicit(_));
    is_register(path.from) && is_register(path.to)
}

/// Given only the register form, OSACA adds the load itself, and keeps it off a chain through the register. But then
/// it does not take a size suffix off the name, so that works only for vectors.
fn is_left_to_osaca(form: Form, cost: &FormCost, costs: &Costs) -> bool {
    let is_vector = |field| !matches!(field, Field::Free(class) if !matches!(class.file(), File::Vector | File::Mmx));
    form.on_registers().is_some_and(|twin| costs.forms.contains_key(&twin) && twin.fields().all(is_vector))
        && plain_paths(cost).any(|(path, _)| is_between_registers(path))
}

impl Entry {
    fn of(form: Form, cost: &FormCost, costs: &Costs) -> Self {
        if form.is_branch() {
            let is_conditional = form.code.flow_control() == FlowControl::ConditionalBranch;
            let taken = costs.core.fact(Fact::TakenBranches).filter(|_| is_conditional).map(f64::recip).or(cost.rate);
            let pressure = Vec::from_iter(taken.map(|cycles| (rounded(cycles), vec![BRANCHES.into()])));
            // Nearly every conditional branch follows a compare, whose slot it then shares.
            let slots = u32::from(!is_conditional || costs.core.fact(Fact::FusesCmpJcc) == Some(0.0));
            return Self { latency: Some(0.0), throughput: taken.map(rounded), slots, pressure };
        }
        // A form has one latency for all its inputs, and loops seldom carry a chain through an address.
        let carried = slowest(cost, is_between_registers).filter(|_| form.memory && form.addressing().is_some());
        let latency = cost.paths.as_ref().map(|_| carried.unwrap_or(headline(form, cost)).0);
        let mut pressure = on_ports(cost);
        pressure.extend(Limiter::of(form, cost).map(|(limiter, cycles)| (cycles, vec![limiter.to_string()])));
        let throughput = cost.rate.filter(|_| cost.issue.is_some() || cost.serial.is_some());
        Self { latency, throughput, slots: cost.issue.as_ref().map_or(1, |issue| issue.slots), pressure }
    }

    /// For a `lea` of three parts, which holds the plain form's ports for as long as its rate needs.
    fn with_complex_address(&self, cost: &FormCost) -> Option<Self> {
        let complex = Case::Address(AddressShape::Complex);
        let (latency, rate) =
            (cost.path(Operand::Base, Operand::Explicit(0), Some(complex))?, *cost.cases.get(&complex)?);
        let held =
            |(cycles, ports): &(f64, Vec<String>)| ((rate * ports.len() as f64).round().max(*cycles), ports.clone());
        Some(Self {
            latency: Some(latency),
            throughput: Some(rate),
            pressure: self.pressure.iter().map(held).collect(),
            ..*self
        })
    }

    fn all_pressure(&self, costs: &Costs) -> Pressure {
        let width = costs.core.fact(Fact::RenameWidth).filter(|_| self.slots > 0);
        let renamer = width.map(|width| (rounded(f64::from(self.slots) / width), vec![RENAMER.into()]));
        self.pressure.iter().cloned().chain(renamer).collect()
    }
}

/// OSACA tells neither the widths of general registers apart, nor encodings, nor masks. The first form by this key
/// speaks for all that it cannot tell from it.
fn precedence(form: Form, cost: &FormCost) -> impl Ord + use<> {
    let is_partial = cost.paths.is_none() || cost.issue.is_none();
    let is_narrow = form.fields().next().is_some_and(|field| matches!(field, Field::Free(Class::R8 | Class::R16)));
    let is_fixed = form.fields().any(|field| matches!(field, Field::Fixed(_) | Field::Immediate("1", _)));
    let is_evex = form.code.encoding() == EncodingKind::EVEX;
    (
        form.masking != Masking::None,
        is_partial,
        is_evex,
        is_narrow,
        is_fixed,
        Reverse(widest_operand(&[form.example()])),
        form,
    )
}

/// For each name and list of operands. An entry for a special address sorts before that for any.
fn entries(costs: &Costs) -> SortedMap<(Reverse<Vec<String>>, String), Entry> {
    let is_plain =
        |form: &Form| !(form.lock || form.broadcast || form.rounding || form.is_x87()) && form.affix == Affix::Alone;
    let mut forms = Vec::from_iter(costs.forms.iter().filter(|(form, _)| is_plain(form)));
    forms.sort_by_cached_key(|(form, cost)| precedence(**form, cost));
    let mut entries = BTreeMap::new();
    for (&form, cost) in forms {
        let entry = (!is_left_to_osaca(form, cost, costs)).then(|| Entry::of(form, cost, costs));
        let complex = entry.as_ref().and_then(|entry| entry.with_complex_address(cost));
        for (name, operands) in spellings(form) {
            if complex.is_some() {
                let operands = operands.iter().map(|operand| operand.replace(ANY_MEMORY, COMPLEX_ADDRESS)).collect();
                entries.entry((Reverse(operands), name.clone())).or_insert_with(|| complex.clone());
            }
            entries.entry((Reverse(operands), name)).or_insert_with(|| entry.clone());
        }
    }
    entries.into_iter().filter_map(|(key, entry)| Some((key, entry?))).collect()
}

/// What OSACA adds to a register form for a memory operand.
fn memory(costs: &Costs) -> String {
    let is_load = |path: PathKey| path.from == Operand::Base;
    let latency = |&(class, load, _): &(Class, _, _)| {
        let cycles = memory_form(costs, load).and_then(|cost| slowest(cost, is_load));
        (register_kind(class), json!(cycles.map(|(cycles, _)| cycles)))
    };
    let mut text = format!("load_latency: {}\n", json!(serde_json::Map::from_iter(MOVES.iter().map(latency))));
    for (access, role, is_store) in [("load", "dst", false), ("store", "src", true)] {
        let pressure = |&(class, load, store): &(Class, _, _)| {
            Some((class, on_ports(memory_form(costs, if is_store { store } else { load })?)))
        };
        let known = Vec::from_iter(MOVES.iter().filter_map(pressure));
        let row = |(class, pressure): &(Class, Pressure)| json!({role: register_kind(*class), "base": "*", "index": "*", "offset": "*", "scale": "*", "port_pressure": pressure});
        text += &format!("{access}_throughput: [\n  {}]\n", joined(known.iter().map(row), ",\n  "));
        let default = known.first().map_or(&[][..], |(_, pressure)| pressure);
        text += &format!("{access}_throughput_default: {}\n", json!(default));
    }
    text
}

pub fn machine_file(costs: &Costs) -> String {
    let entries = entries(costs);
    let mut ports = SortedSet::<String>::new();
    // Names with the same figures share an entry, since OSACA is slow to read a long file.
    let mut shared = SortedMap::<(&Reverse<Vec<String>>, String), Vec<&String>>::new();
    for ((operands, name), entry) in &entries {
        let pressure = entry.all_pressure(costs);
        let [latency, throughput] = [entry.latency, entry.throughput].map(|figure| json!(figure));
        let figures = format!(
            "  latency: {latency}\n  throughput: {throughput}\n  uops: {}\n  port_pressure: {}\n",
            entry.slots,
            json!(pressure)
        );
        ports.extend(pressure.into_iter().flat_map(|(_, ports)| ports));
        shared.entry((operands, figures)).or_default().push(name);
    }
    let (cpu, fact) = (costs.conditions.cpu.to_string(), |fact| json!(costs.core.fact(fact).map(|value| value as u32)));
    let mut text = format!(
        "# {}, as timed by opcycles {}.\n\
         # OSACA takes no new name for a CPU. Save this as ~/.osaca/data/zen4.yml, and run `osaca --arch ZEN4`.\n\
         # A port whose name has a capital is no port, but another limit on the rate. A null was not measured.\n\
         osaca_version: 0.7.1\nmicro_architecture: {}\narch_code: ZEN4\nisa: x86\nROB_size: {}\n\
         dispatched_uops_per_cycle: {}\nretired_uOps_per_cycle: null\nscheduler_size: {}\nhidden_loads: false\n{}\
         # A store's own latency and its load's add up to the way through memory.\n\
         store_to_load_forward_latency: 0.0\nports: {}\nport_model_scheme: null\ninstruction_forms:\n",
        one_line(&cpu),
        costs.conditions.release,
        json!(cpu),
        fact(Fact::ReorderBuffer),
        fact(Fact::RenameWidth),
        fact(Fact::Scheduler),
        memory(costs),
        json!(ports),
    );
    for ((Reverse(operands), figures), names) in shared {
        text += &format!("- name: {}\n  operands: [{}]\n{figures}", json!(names), operands.join(", "));
    }
    text
}
