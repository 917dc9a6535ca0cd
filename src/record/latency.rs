//! The outcome of a latency record: its paths, and which of them stands for the form.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::figure::{Cycles, Figure, Loop};
use super::words::{Effect, Kind, Quality, Strategy};
use crate::x86::Operand;

/// The latency from one input of an instruction to one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Path {
    pub(crate) from: Operand,
    pub(crate) to: Operand,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) case: Option<Case>,
    pub(crate) cycles: Cycles,
    pub(crate) kind: Kind,
    pub(crate) strategy: Strategy,
    pub(crate) quality: Quality,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) effect: Option<Effect>,
    /// What was subtracted from the loop for its partners.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) partner_cycles: Option<Cycles>,
    #[serde(rename = "loop", default)]
    pub(crate) code: Loop,
}

impl Path {
    /// The input: `op1`, `rax`, `flags`, `mask`, `base`, `index`, `mem` and so on.
    pub fn input(&self) -> impl Display {
        self.from
    }

    /// The output, named in the same way.
    pub fn output(&self) -> impl Display {
        self.to
    }

    /// Which variant of the path this is, such as `slow` or `same_register`.
    pub fn case(&self) -> Option<impl Display> {
        self.case
    }

    /// The latency, in core cycles.
    pub fn cycles(&self) -> f64 {
        self.cycles.get()
    }

    /// Whether the latency is exact or a bound.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// How far the latency can be trusted.
    pub fn quality(&self) -> Quality {
        self.quality
    }

    pub(crate) fn figure(&self) -> Figure<'_> {
        Figure {
            path: Some((self.from, self.to)),
            case: self.case,
            strategy: Some(self.strategy),
            effect: self.effect,
            code: Some(&self.code),
            ..Figure::plain(self.cycles, self.kind, Some(self.quality))
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Latency {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Path>,
}

impl Latency {
    /// The paths that compete to stand for the form: those from a data register, the flags or the
    /// base if there are any, and never an experiment.
    fn main_paths(&self) -> impl Iterator<Item = &Path> {
        let plain = self.paths.iter().filter(|path| !path.case.is_some_and(Case::is_experiment));
        let has_primary = plain.clone().any(|path| !path.from.is_secondary());
        plain.filter(move |path| !(has_primary && path.from.is_secondary()))
    }

    /// The slowest main path. An exact one wins against a bound that is no higher but for noise.
    pub fn slowest_path(&self) -> Option<&Path> {
        let rank = |path: &Path| path.cycles.get() * if path.kind == Kind::Exact { 1.02 } else { 1.0 };
        self.main_paths().max_by(|a, b| rank(a).total_cmp(&rank(b)))
    }

    pub fn quality(&self) -> Option<Quality> {
        self.paths.iter().map(|path| path.quality).max()
    }
}
