//! Why a snippet takes what it takes, from the records of its single forms.

use serde::{Deserialize, Serialize};

use super::figure::Cycles;
use super::ports::{PortName, Term};
use super::words::open_words;
use crate::sorted::SortedMap;

open_words! {
    /// What can hold a loop back. Where two need as long, the earlier is named.
    pub enum Limit {
        /// The longest loop-carried dependency.
        Chain,
        Ports,
        /// The rename slots.
                Width,
        /// Those of vector instructions, where fewer of them go in a cycle.
        VectorWidth,
        /// The scheduler, which cannot keep the ports full of micro-ops that wait for each other.
        Scheduler,
        /// Taken branches, which the front end follows one at a time.
        Branches,
        /// The decoders, for a pass that outgrows the micro-op cache.
        Decoders,
        /// Stores to different cache lines.
        Stores,
        /// Loads that no one store can forward to, which wait for the cache one at a time.
        Forwarding,
        /// A form whose own throughput its ports do not explain.
        Throughput,
        /// No bound comes near the figure.
        Unexplained,
    }
}

/// One instruction of a pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Itemised {
    pub asm: String,
    /// On the chain, what it adds to it. Elsewhere, its form's figure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<Cycles>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub on_chain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slots: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Vec<Term>>,
    /// `FILE:LINE`, from debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The intrinsic or library function that the line calls, and that the instruction is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inlined: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Why {
    /// For one pass, from the model alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted: Option<Cycles>,
    /// The cycles that a pass needs at least, on each count.
    #[serde(skip_serializing_if = "SortedMap::is_empty")]
    pub bounds: SortedMap<Limit, Cycles>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_by: Option<Limit>,
    /// The other limits that need as long.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tied_with: Vec<Limit>,
    /// What a pass would take if those limits went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub without_limit: Option<Cycles>,
    /// What was taken to hold of the data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    #[serde(rename = "why", skip_serializing_if = "String::is_empty")]
    pub sentence: String,
    /// The cycles of work for each port, if it is spread as evenly as it can be.
    #[serde(skip_serializing_if = "SortedMap::is_empty")]
    pub pressure: SortedMap<PortName, Cycles>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Itemised>,
}
