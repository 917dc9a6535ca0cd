//! The outcome of a throughput record.

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::figure::{Cycles, Figure, Loop};
use super::words::{Kind, Quality};

/// A throughput with other operands than the record's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub case: Case,
    pub cycles: Cycles,
    pub kind: Kind,
    pub quality: Quality,
    #[serde(rename = "loop")]
    pub code: Loop,
}

impl Variant {
    pub fn figure(&self) -> Figure<'_> {
        let plain = Figure::plain(self.cycles, self.kind, Some(self.quality));
        Figure { case: Some(self.case), code: Some(&self.code), ..plain }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Throughput {
    /// The case that the record's own figure is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<Case>,
    #[serde(rename = "loop", skip_serializing_if = "Option::is_none")]
    pub code: Option<Loop>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<Variant>,
}
