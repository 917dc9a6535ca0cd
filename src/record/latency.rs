//! The outcome of a latency record: its paths, and which of them stands for the form.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::figure::{Cycles, Figure, Loop};
use super::one_way::{Bypass, Convention, Domains, NoOneWay};
use super::reason::ReasonKind;
use super::words::{Effect, Kind, Quality, Strategy};
use crate::sorted::SortedMap;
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) one_way: Option<Cycles>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) no_one_way: Option<NoOneWay>,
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

    /// The latency as a share of any chain that the path is on, in core cycles. Unlike bounds, these
    /// add up. A file from before release 0.3.0 has them only for exact paths.
    pub fn one_way(&self) -> Option<f64> {
        self.one_way.or((self.kind == Kind::Exact).then_some(self.cycles)).map(Cycles::get)
    }

    /// Whether the latency is exact or a bound.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// How far the latency can be trusted.
    pub fn quality(&self) -> Quality {
        self.quality
    }

    /// How many times the form stands in the loop.
    pub(crate) fn copies(&self) -> f64 {
        let own = self.code.cycles.get() - self.partner_cycles.map_or(0.0, Cycles::get);
        if self.cycles() > 0.0 { (own / self.cycles()).round().max(1.0) } else { 1.0 }
    }

    /// The time of a pass, by the path's own figure.
    pub(crate) fn loop_cycles(&self) -> f64 {
        self.cycles() * self.copies() + self.partner_cycles.map_or(0.0, Cycles::get)
    }

    pub(crate) fn figure(&self) -> Figure<'_> {
        Figure {
            path: Some((self.from, self.to)),
            case: self.case,
            one_way: self.one_way().map(Cycles::new),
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmeasured: Vec<UnmeasuredPath>,
    #[serde(skip_serializing_if = "Domains::is_empty")]
    pub domains: Domains,
    /// The core's, in a record that has domains.
    #[serde(skip_serializing_if = "Bypass::is_empty")]
    pub bypass: Bypass,
    /// The rule of each convention that a one-way figure of the record rests on.
    #[serde(skip_serializing_if = "SortedMap::is_empty")]
    pub conventions: SortedMap<Convention, String>,
}

/// A path that the form has, and for which no loop gave a figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnmeasuredPath {
    pub from: Operand,
    pub to: Operand,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<Case>,
    pub reason: String,
    pub reason_kind: ReasonKind,
}

impl Latency {
    /// Whether a path runs through the address of a store. Its loop times how the core recovers when
    /// a load passes that store, so it decides neither the form's figure nor its quality.
    fn is_incidental(&self, path: &Path) -> bool {
        let any = |is_so: fn(&Path) -> bool| self.paths.iter().any(is_so);
        let is_from_address = |path: &Path| path.from.is_address() || path.is_replay();
        is_from_address(path)
            && any(|path| path.to == Operand::Memory)
            && self.paths.iter().any(|path| !is_from_address(path))
    }

    /// The paths that compete to stand for the form: from memory to memory if it updates memory, or
    /// else those from a data register, the flags or the base if there are any. Never an experiment.
    fn main_paths(&self) -> impl Iterator<Item = &Path> {
        let rank = |path: &Path| match (path.from, path.to) {
            (Operand::Memory, Operand::Memory) if self.paths.iter().any(|other| other.from == Operand::Base) => 0,
            (from, _) => 1 + u8::from(from.is_secondary()),
        };
        let plain =
            self.paths.iter().filter(|path| !path.case.is_some_and(Case::is_experiment) && !self.is_incidental(path));
        let best = plain.clone().map(rank).min();
        plain.filter(move |path| Some(rank(path)) == best)
    }

    /// The slowest main path. An exact one wins against a bound that is no higher but for noise.
    pub fn slowest_path(&self) -> Option<&Path> {
        let rank = |path: &Path| path.cycles.get() * if path.kind == Kind::Exact { 1.02 } else { 1.0 };
        self.main_paths().max_by(|a, b| rank(a).total_cmp(&rank(b)))
    }

    pub fn quality(&self) -> Option<Quality> {
        self.paths.iter().filter(|path| !self.is_incidental(path)).map(|path| path.quality).max()
    }
}
