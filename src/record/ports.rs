//! The outcome of a ports record: what a form takes of the renamer, and of the execution ports.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::sorted::{SortedMap, SortedSet};
use crate::text::joined;

/// The name of an execution port, such as `v0`, or of another resource, such as `div`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PortName(pub String);

impl PortName {
    /// `v12` is `v` and `12`. A divider has no number.
    pub(crate) fn parts(&self) -> (&str, &str) {
        self.0.split_at(self.0.trim_end_matches(|character: char| character.is_ascii_digit()).len())
    }

    /// Whether it is no port for loads or stores, and no divider.
    pub fn computes(&self) -> bool {
        !self.0.starts_with(['l', 's']) && !self.0.ends_with("div")
    }
}

impl Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Micro-ops that can each go to any one of some ports. One that holds its port for two cycles counts twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub count: f64,
    pub ports: Vec<PortName>,
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}", self.count, joined(&self.ports, "/"))
    }
}

/// What a form takes when its address has an index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Indexed {
    pub slots: u32,
    pub usage: Vec<Term>,
}

/// The record's own figure is the form's reciprocal throughput.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ports {
    /// How much of the rename width the form takes: its fused micro-ops.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slots: Option<u32>,
    /// Empty for a form that the renamer finishes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Vec<Term>>,
    /// Only where an index changes either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexed: Option<Indexed>,
    /// The core's slots in a cycle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width: Option<u32>,
    /// For each port in the usage, the kinds of instruction that it runs.
    #[serde(skip_serializing_if = "SortedMap::is_empty")]
    pub legend: SortedMap<PortName, String>,
}

impl Ports {
    /// Notes what an index makes of the slots and the usage, unless that is what they are anyway.
    pub fn set_indexed(&mut self, slots: u32, usage: Vec<Term>) {
        let is_same = self.slots == Some(slots) && self.usage.as_ref() == Some(&usage);
        self.indexed = (!is_same).then_some(Indexed { slots, usage });
    }

    /// The terms that are not for loads, stores or a divider.
    pub fn computing(&self) -> impl Iterator<Item = &Term> {
        self.usage.iter().flatten().filter(|term| term.ports.iter().all(PortName::computes))
    }

    /// Whether it delays more sets of ports than its slots can have micro-ops for, as by taking their turn to write.
    pub fn exceeds_slots(&self) -> bool {
        let micro_ops: f64 = self.computing().map(|term| term.count).sum();
        self.computing().count() > 1 && self.slots.is_some_and(|slots| micro_ops > f64::from(slots))
    }

    /// `1×v0/v1 + 1×v1/v2`, or `none`.
    pub fn printed_usage(&self) -> Option<String> {
        self.usage.as_ref().map(|terms| if terms.is_empty() { "none".into() } else { joined(terms, " + ") })
    }

    /// The micro-ops for each set of ports, in whatever order the usage lists them.
    pub fn load(&self) -> SortedMap<SortedSet<&PortName>, f64> {
        let mut load = SortedMap::new();
        for term in self.usage.iter().flatten() {
            *load.entry(term.ports.iter().collect()).or_default() += term.count;
        }
        load
    }
}
