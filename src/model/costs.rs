//! What prediction needs of a model: one number for each thing, with its noise rounded away.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Basis, Doubt, FormModel, Model, SerialResource};
use crate::catalog::Form;
use crate::record::{Bypass, Case, Conditions, Domain, Effect, Fact, Kind, Mode, PortName, Term, Tolerance};
use crate::sorted::SortedMap;
use crate::text::joined;
use crate::x86::Operand;

/// A path, as in `op1>op0` or `index>op0 scaled`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathKey {
    pub from: Operand,
    pub to: Operand,
    pub case: Option<Case>,
}

impl Display for PathKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}>{}", self.from, self.to)?;
        self.case.map_or(Ok(()), |case| write!(f, " {case}"))
    }
}

impl FromStr for PathKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (ends, case) = text.split_once(' ').map_or((text, None), |(ends, case)| (ends, Some(Case::named(case))));
        let (from, to) =
            ends.split_once('>').ok_or_else(|| format!("`{text}` is no path; expected one such as op1>op0"))?;
        Ok(Self { from: from.parse()?, to: to.parse()?, case })
    }
}

/// The ports that a micro-op can go to, as in `v0/v1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PortsKey(pub Vec<PortName>);

impl Display for PortsKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&joined(&self.0, "/"))
    }
}

impl FromStr for PortsKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(text.split('/').map(|name| PortName(name.into())).collect()))
    }
}

macro_rules! as_text {
    ($($key:ty),*) => {$(
        impl Serialize for $key {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $key {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.to_lowercase().parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

as_text!(PathKey, PortsKey);

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What a form takes of the renamer and of the ports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub slots: u32,
    pub usage: SortedMap<PortsKey, f64>,
}

impl Issue {
    pub fn new(slots: u32, terms: &[Term]) -> Self {
        let mut usage = SortedMap::new();
        terms.iter().for_each(|term| *usage.entry(PortsKey(term.ports.clone())).or_default() += rounded(term.count));
        Self { slots, usage }
    }

    pub fn terms(&self) -> Vec<Term> {
        self.usage.iter().map(|(ports, &count)| Term { count, ports: ports.0.clone() }).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FormCost {
    /// One-way latencies. None if the form has no quiet latency record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<SortedMap<PathKey, f64>>,
    /// Those whose figure is only a guess under a bound.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bounded: Vec<PathKey>,
    /// Its path from memory to memory was timed with that memory renamed.
    #[serde(skip_serializing_if = "is_default")]
    pub renamed: bool,
    /// With one register for all its sources, it waits for none.
    #[serde(skip_serializing_if = "is_default")]
    pub idiom: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Domain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Domain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<Issue>,
    /// Another usage fits its timings as well.
    #[serde(skip_serializing_if = "is_default")]
    pub unsure_ports: bool,
    /// Its issue with an index in its address, where that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexed: Option<Issue>,
    /// Its reciprocal throughput, or a bound on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
    /// The exact ones of its cases.
    #[serde(skip_serializing_if = "SortedMap::is_empty")]
    pub cases: SortedMap<Case, f64>,
    /// The cycles for which each copy holds something that is no port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<f64>,
    /// That something is the sequencer, which all microcode shares.
    #[serde(skip_serializing_if = "is_default")]
    pub microcode: bool,
}

fn rounded(figure: f64) -> f64 {
    (figure * 1000.0).round() / 1000.0
}

impl FormCost {
    /// A figure from a shared core is left out.
    pub fn of(model: &FormModel) -> Self {
        let paths = model.paths.as_ref().filter(|_| !model.is_latency_busy).map(|paths| &paths.value[..]);
        let timed =
            || paths.into_iter().flatten().filter(|path| !path.is_replay && path.case != Some(Case::SAME_REGISTER));
        let key = |path: &super::PathModel| PathKey { from: path.from, to: path.to, case: path.case };
        let whole = |cycles: f64| Tolerance::LATENCY.whole(cycles).unwrap_or(rounded(cycles));
        let rates = || model.rates.iter().filter(|_| !model.is_rate_busy).flat_map(|rates| &rates.value);
        Self {
            paths: paths.map(|_| timed().map(|path| (key(path), whole(path.cycles))).collect()),
            bounded: timed().filter(|path| !path.has_one_way && path.basis != Basis::Exact).map(key).collect(),
            renamed: timed().any(|path| path.basis == Basis::Exact && path.effect == Some(Effect::MemoryRenaming)),
            idiom: model.has_idiom(),
            input: model.domains.input,
            output: model.domains.output,
            issue: model
                .slots
                .as_ref()
                .zip(model.usage.as_ref())
                .map(|(slots, usage)| Issue::new(slots.value, &usage.value)),
            unsure_ports: model.usage.as_ref().is_some_and(|usage| usage.doubt == Some(Doubt::NotQuiet)),
            indexed: model.indexed.as_ref().map(|indexed| Issue::new(indexed.slots, &indexed.usage)),
            rate: rates().map(|rate| rate.cycles).next().or(model.rate_among_ports),
            cases: rates()
                .filter(|rate| rate.kind == Kind::Exact)
                .filter_map(|rate| Some((rate.case?, rate.cycles)))
                .collect(),
            serial: model.serial.map(|(_, cycles)| cycles),
            microcode: model.serial.is_some_and(|(resource, _)| resource == SerialResource::Sequencer),
        }
    }

    pub fn path(&self, from: Operand, to: Operand, case: Option<Case>) -> Option<f64> {
        self.paths.as_ref()?.get(&PathKey { from, to, case }).copied()
    }
}

/// The core as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CoreCosts {
    /// Only the quiet ones.
    pub facts: SortedMap<Fact, f64>,
    pub bypass: Bypass,
    /// Whether the latencies are one-way ones, as they are from release 0.3.0.
    pub one_way: bool,
}

impl CoreCosts {
    pub fn fact(&self, fact: Fact) -> Option<f64> {
        self.facts.get(&fact).copied()
    }

    /// What is not known to be so is taken not to be.
    pub fn does(&self, fact: Fact) -> bool {
        self.fact(fact).is_some_and(|value| value != 0.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Costs {
    /// Of the sweep.
    pub conditions: Conditions,
    pub core: CoreCosts,
    pub forms: HashMap<Form, FormCost>,
}

impl Costs {
    /// The parts of a whole sweep that it has none of, each with the mode that measures it.
    pub fn lacks(&self) -> Vec<(&'static str, Mode)> {
        let forms = || self.forms.values();
        let parts = [
            (self.core.one_way && forms().any(|form| form.paths.is_some()), "one-way latencies", Mode::Latency),
            (forms().any(|form| form.issue.is_some()), "ports", Mode::Ports),
            (self.core.facts.keys().any(|fact| *fact != Fact::RenameWidth), "the facts of the core", Mode::Core),
        ];
        parts.into_iter().filter(|(has, ..)| !has).map(|(_, part, mode)| (part, mode)).collect()
    }
}

impl Model {
    pub fn costs(&self, conditions: Conditions) -> Costs {
        let mut facts = self.facts.clone();
        if let Some(width) = self.width {
            facts.entry(Fact::RenameWidth).or_insert(width.into());
        }
        let one_way =
            self.forms.values().flat_map(FormModel::paths).all(|path| path.has_one_way || path.basis != Basis::Exact);
        let forms = self.forms.iter().map(|(form, model)| (*form, FormCost::of(model)));
        let forms = forms.filter(|(_, cost)| *cost != FormCost::default()).collect();
        Costs { conditions, core: CoreCosts { facts, bypass: self.bypass.clone(), one_way }, forms }
    }
}
