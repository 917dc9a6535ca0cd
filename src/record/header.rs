//! The record: a header that every mode has, and an outcome of its own mode.
//!
//! `docs/results.schema.json` describes each key.

use std::fmt::Display;

use super::case::Case;
use super::conditions::Conditions;
use super::facts::Core;
use super::figure::{Cycles, Figure};
use super::latency::{Latency, Path};
use super::ports::Ports;
use super::reason::Reason;
use super::snippet::Pass;
use super::throughput::Throughput;
use super::warning::{Warning, WarningKind};
use super::words::{Foreign, Kind, Mode, Quality, Status};
use crate::x86::Operand;

/// What only one mode has. It is empty in a record without a figure.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Latency(Latency),
    Throughput(Throughput),
    Snippet(Box<Pass>),
    Prediction(Box<Pass>),
    Ports(Ports),
    Core(Core),
    /// A mode of a later release, by its name.
    Unknown(Foreign),
}

/// The result for one form in one mode, for one snippet, or for the core.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub(crate) id: String,
    pub(crate) form: String,
    /// How the instruction that ran differs from the catalog's form.
    pub(crate) typed: Option<String>,
    pub(crate) isa: Vec<String>,
    pub(crate) status: Status,
    pub(crate) reason: Option<Reason>,
    pub(crate) cycles: Option<Cycles>,
    pub(crate) kind: Option<Kind>,
    pub(crate) quality: Option<Quality>,
    pub(crate) warnings: Vec<Warning>,
    pub(crate) conditions: Conditions,
    pub(crate) outcome: Outcome,
}

impl Conditions {
    /// A record that has no figures yet.
    pub fn record(&self, id: String, form: String, isa: Vec<String>, mode: Mode) -> Record {
        Record {
            id,
            form,
            typed: None,
            isa,
            status: Status::Measured,
            reason: None,
            cycles: None,
            kind: None,
            quality: None,
            warnings: Vec::new(),
            conditions: self.clone(),
            outcome: match mode {
                Mode::Latency => Outcome::Latency(Latency::default()),
                Mode::Throughput => Outcome::Throughput(Throughput::default()),
                Mode::Snippet => Outcome::Snippet(Box::default()),
                Mode::Prediction => Outcome::Prediction(Box::default()),
                Mode::Ports => Outcome::Ports(Ports::default()),
                Mode::Core => Outcome::Core(Core::default()),
                Mode::Unknown => Outcome::Unknown("unknown".into()),
            },
        }
    }
}

impl Record {
    /// The form's id, such as `Mul_rm64.reg`, or the snippet's name.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The form as printed, such as `mul r64`.
    pub fn form(&self) -> &str {
        &self.form
    }

    /// What was measured.
    pub fn mode(&self) -> Mode {
        match self.outcome {
            Outcome::Latency(_) => Mode::Latency,
            Outcome::Throughput(_) => Mode::Throughput,
            Outcome::Snippet(_) => Mode::Snippet,
            Outcome::Prediction(_) => Mode::Prediction,
            Outcome::Ports(_) => Mode::Ports,
            Outcome::Core(_) => Mode::Core,
            Outcome::Unknown(_) => Mode::Unknown,
        }
    }

    /// Whether there is a figure.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why there is no figure.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_ref().map(|reason| &*reason.text)
    }

    /// The figure, in core cycles. For latency it is that of the slowest main path.
    pub fn cycles(&self) -> Option<f64> {
        self.cycles.map(Cycles::get)
    }

    /// Whether the figure is exact or a bound.
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    /// The worst quality of anything that went into the record.
    pub fn quality(&self) -> Option<Quality> {
        self.quality
    }

    /// In a prediction, and in a snippet that was explained, the cycles that a model gives one pass.
    pub fn predicted(&self) -> Option<f64> {
        self.pass()?.why.predicted.map(Cycles::get)
    }

    /// The paths of a latency record.
    pub fn paths(&self) -> &[Path] {
        self.latency().map_or(&[], |latency| &latency.paths)
    }

    /// In a ports record, how much of the rename width the form takes.
    pub fn slots(&self) -> Option<u32> {
        self.ports()?.slots
    }

    /// In a ports record, each kind of micro-op that executes: how many, and the ports that each can go to.
    pub fn usage(&self) -> impl Iterator<Item = (f64, Vec<&str>)> {
        let terms = self.ports().into_iter().flat_map(|ports| ports.usage.iter().flatten());
        terms.map(|term| (term.count, term.ports.iter().map(|port| &*port.0).collect()))
    }

    /// In the core's record, the value of a fact such as `reorder_buffer`, if it is quiet. Yes is 1, and no 0.
    pub fn fact(&self, name: &str) -> Option<f64> {
        self.core()?.value(name.parse().ok()?)
    }

    /// The mode as the file spells it, even if this release does not know it.
    pub(crate) fn mode_name(&self) -> impl Display + use<> {
        if let Outcome::Unknown(name) = self.outcome { name.to_string() } else { self.mode().to_string() }
    }

    pub(crate) fn without_figure(self, status: Status, reason: Reason) -> Self {
        Self { status, reason: Some(reason), ..self }
    }

    pub(crate) fn with_figure(self, cycles: Cycles, kind: Kind, quality: Quality, outcome: Outcome) -> Self {
        Self { cycles: Some(cycles), kind: Some(kind), quality: Some(quality), outcome, ..self }
    }

    /// A latency record, with the figure and the quality that its paths give it.
    pub(crate) fn with_latency(self, latency: Latency) -> Self {
        let (cycles, kind) = latency.slowest_path().map(|path| (path.cycles, path.kind)).unzip();
        Self { cycles, kind, quality: latency.quality(), outcome: Outcome::Latency(latency), ..self }
    }

    pub(crate) fn with_core(self, core: Core) -> Self {
        Self { quality: core.quality(), outcome: Outcome::Core(core), ..self }
    }

    pub(crate) fn with_paths(self, paths: Vec<Path>) -> Self {
        self.with_latency(Latency { paths, ..Latency::default() })
    }

    /// Whether it says why this path has no figure.
    pub(crate) fn withholds(&self, from: Operand, to: Operand, case: Option<Case>) -> bool {
        self.latency()
            .iter()
            .flat_map(|latency| &latency.unmeasured)
            .any(|path| (path.from, path.to, path.case) == (from, to, case))
    }

    pub(crate) fn latency(&self) -> Option<&Latency> {
        if let Outcome::Latency(latency) = &self.outcome { Some(latency) } else { None }
    }

    pub(crate) fn ports(&self) -> Option<&Ports> {
        if let Outcome::Ports(ports) = &self.outcome { Some(ports) } else { None }
    }

    pub(crate) fn core(&self) -> Option<&Core> {
        if let Outcome::Core(core) = &self.outcome { Some(core) } else { None }
    }

    pub(crate) fn pass(&self) -> Option<&Pass> {
        if let Outcome::Snippet(pass) | Outcome::Prediction(pass) = &self.outcome { Some(pass) } else { None }
    }

    pub(crate) fn pass_mut(&mut self) -> Option<&mut Pass> {
        if let Outcome::Snippet(pass) | Outcome::Prediction(pass) = &mut self.outcome { Some(pass) } else { None }
    }

    /// The record's own figure. For a latency it comes with the path that stands for the form.
    pub(crate) fn headline(&self) -> Option<Figure<'_>> {
        let own = Figure::plain(self.cycles?, self.kind.unwrap_or(Kind::Exact), self.quality);
        Some(match &self.outcome {
            Outcome::Latency(latency) => latency.slowest_path().map_or(own, |path| Figure {
                cycles: own.cycles,
                kind: own.kind,
                quality: own.quality,
                ..path.figure()
            }),
            Outcome::Throughput(found) => Figure { case: found.case, code: found.code.as_ref(), ..own },
            Outcome::Snippet(pass) => Figure { code: pass.code.as_ref(), ..own },
            Outcome::Ports(_) | Outcome::Prediction(_) | Outcome::Core(_) | Outcome::Unknown(_) => own,
        })
    }

    /// Every figure, once: the paths if there are any, and else the record's own and its other cases.
    pub(crate) fn figures(&self) -> Vec<Figure<'_>> {
        match &self.outcome {
            Outcome::Latency(latency) if !latency.paths.is_empty() => latency.paths.iter().map(Path::figure).collect(),
            Outcome::Throughput(found) => {
                self.headline().into_iter().chain(found.cases.iter().map(|variant| variant.figure())).collect()
            }
            _ => Vec::from_iter(self.headline()),
        }
    }

    pub(crate) fn warns(&self, kind: WarningKind) -> bool {
        self.warnings.iter().any(|warning| warning.kind == kind)
    }

    /// Whether one micro-op is near the noise of the mixes that found its ports.
    pub(crate) fn is_slow_for_ports(&self) -> bool {
        const SLOW: f64 = 3.5;
        self.cycles().is_some_and(|cycles| cycles > SLOW)
    }

    /// Whether no warning says that another run will give other figures.
    pub(crate) fn repeats(&self) -> bool {
        !self.warnings.iter().any(|warning| match warning.kind {
            WarningKind::OffCore | WarningKind::UnsteadyValues => true,
            // The first release gave a form no warnings but those two.
            WarningKind::Untyped => self.mode() != Mode::Snippet,
            _ => false,
        })
    }
}
