//! A number of cycles, the loop that it came from, and the one way to list those of a record.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::words::{Effect, Kind, Quality, Stop, Strategy};
use crate::x86::Operand;

/// Core cycles, to the thousandth.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Cycles(f64);

impl Cycles {
    pub fn new(cycles: f64) -> Self {
        Self((cycles.max(0.0) * 1000.0).round() / 1000.0)
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Cycles {
    type Error = String;

    fn try_from(cycles: f64) -> Result<Self, String> {
        let valid = cycles.is_finite() && cycles >= 0.0;
        valid.then_some(Self(cycles)).ok_or_else(|| format!("{cycles} is not a number of cycles"))
    }
}

impl Display for Cycles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}", self.0)
    }
}

/// What really ran, and its raw timing for one pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loop {
    pub asm: Vec<String>,
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
    /// The starting values of registers and memory.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub start: String,
    pub cycles: Cycles,
    pub min: Cycles,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub median: Option<Cycles>,
    pub max: Cycles,
    pub samples: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
}

impl Loop {
    /// Whether NOPs stand between the instructions that were timed.
    pub fn is_padded(&self) -> bool {
        let is_nop = |line: &String| line == "nop";
        self.asm.iter().any(is_nop) && !self.asm.iter().all(is_nop)
    }
}

/// One figure of a record, of whichever mode.
#[derive(Clone, Copy, Debug)]
pub struct Figure<'a> {
    /// The input and the output of a latency.
    pub path: Option<(Operand, Operand)>,
    pub case: Option<Case>,
    pub cycles: Cycles,
    pub kind: Kind,
    /// Of a latency. It is `cycles` if that is exact.
    pub one_way: Option<Cycles>,
    /// None in a record from another tool.
    pub quality: Option<Quality>,
    pub strategy: Option<Strategy>,
    pub effect: Option<Effect>,
    pub code: Option<&'a Loop>,
}

impl Figure<'_> {
    pub fn plain(cycles: Cycles, kind: Kind, quality: Option<Quality>) -> Self {
        Self { path: None, case: None, cycles, kind, one_way: None, quality, strategy: None, effect: None, code: None }
    }

    /// Whether nothing speaks against it. Another tool's figure is taken at its word.
    pub fn is_quiet(&self) -> bool {
        self.quality.is_none_or(|quality| quality == Quality::Quiet)
    }

    /// Whether it is from the address of a store, and so times a load that was wrongly sent ahead.
    pub fn is_replay(&self) -> bool {
        use iced_x86::Register::{RDI, RSI, RSP};
        self.path.is_some_and(|(from, to)| {
            to == Operand::Memory && (from.is_address() || matches!(from, Operand::Implicit(RSP | RSI | RDI)))
        })
    }

    /// `op1→op0`, or `op1→op0 (slow)`, if it is a path's.
    pub fn label(&self) -> Option<String> {
        let case = self.case.map(|case| format!(" ({case})")).unwrap_or_default();
        self.path.map(|(from, to)| format!("{from}→{to}{case}"))
    }
}
