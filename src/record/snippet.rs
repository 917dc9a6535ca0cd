//! The outcome of a snippet's record, and of `tune`.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::figure::{Cycles, Loop};
use super::why::Why;
use super::words::{Kind, Quality, Status, open_words};
use crate::sorted::SortedMap;

/// A dumped number, or an array of them. NaN and the infinities are text, as JSON has no other way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Lanes {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    NotFinite(String),
    Array(Vec<Lanes>),
}

impl Display for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(number) => number.fmt(f),
            Self::Unsigned(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::NotFinite(text) => text.fmt(f),
            Self::Array(lanes) => write!(f, "[{}]", crate::text::joined(lanes, ", ")),
        }
    }
}

/// A value for each parameter of a snippet.
pub type Parameters = SortedMap<String, i64>;

/// One combination that `tune` tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub params: Parameters,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cycles: Option<Cycles>,
    /// Cycles for each unit of work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quality: Option<Quality>,
}

open_words! {
    /// What a snippet's figure is for.
    pub enum Repetition {
        /// One run through the code.
        Pass,
        /// One turn of a loop.
        Iteration,
        /// One call of a whole function.
        Call,
    }
}

/// How a conditional branch inside the code went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Branch {
    pub location: String,
    pub mnemonic: String,
    /// From 0 for never to 1 for always.
    pub taken: f64,
}

/// The cycles of a call that waits for the result of the last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallLatency {
    pub cycles: Cycles,
    pub kind: Kind,
    /// The registers that were taken to hold the result.
    #[serde(default)]
    pub result: Vec<String>,
}

/// What was found out about one pass over a user's code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pass {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per: Option<Repetition>,
    /// Where the code starts. None if it is from the command line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// `FILE:LINE`, from debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The bytes that a loop's fastest pointer or index moves in an iteration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stride: Option<u64>,
    /// The bytes of data that a call is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<CallLatency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles_per_byte: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nanoseconds: Option<f64>,
    /// The cycles without a rest, where the host throttles the code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sustained: Option<Cycles>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipc: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gflops: Option<f64>,
    #[serde(skip_serializing_if = "SortedMap::is_empty")]
    pub events: SortedMap<String, f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub carried_by: Vec<String>,
    /// The bytes of the cache lines that the code touches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub footprint: Option<u64>,
    /// Of a loop, from its start to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iterations: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<Branch>,
    /// What is set again before each pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reset: Vec<String>,
    #[serde(skip_serializing_if = "SortedMap::is_empty")]
    pub dump: SortedMap<String, Lanes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<Parameters>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Candidate>,
    #[serde(flatten)]
    pub why: Why,
    #[serde(rename = "loop", skip_serializing_if = "Option::is_none")]
    pub code: Option<Loop>,
}
