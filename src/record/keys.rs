//! A record as the flat set of keys that a file has.

use clap::ValueEnum;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::case::Case;
use super::conditions::{Conditions, Cpu, Release};
use super::facts::{Core, Fact, Finding};
use super::figure::{Cycles, Loop};
use super::header::{Outcome, Record};
use super::latency::{Latency, Path, UnmeasuredPath};
use super::one_way::{Bypass, Convention, Domains};
use super::ports::Ports;
use super::reason::ReasonKind;
use super::snippet::Pass;
use super::throughput::{Throughput, Variant};
use super::warning::WarningKind;
use super::words::{Aggregate, Clock, Kind, Mode, Quality, Status};
use crate::sorted::SortedMap;

/// The version of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct Schema(u32);

impl Schema {
    pub const CURRENT: Self = Self(1);
}

impl TryFrom<u32> for Schema {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            0 => Err("schema 0 does not exist".into()),
            1 => Ok(Self(version)),
            _ => Err(format!("schema {version} is newer than this opcycles reads (schema 1); upgrade opcycles")),
        }
    }
}

#[derive(Serialize)]
struct Written<'a> {
    schema: Schema,
    id: &'a str,
    form: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    typed: Option<&'a str>,
    isa: &'a [String],
    mode: String,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason_kind: Option<ReasonKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cycles: Option<Cycles>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    one_way: Option<Cycles>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quality: Option<Quality>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<&'a str>,
    #[serde(skip_serializing_if = "are_untyped")]
    warning_kinds: Vec<WarningKind>,
    #[serde(flatten)]
    outcome: &'a Outcome,
    #[serde(flatten)]
    conditions: &'a Conditions,
}

fn are_untyped(kinds: &[WarningKind]) -> bool {
    kinds.iter().all(|kind| *kind == WarningKind::Untyped)
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Latency(latency) => latency.serialize(serializer),
            Self::Throughput(throughput) => throughput.serialize(serializer),
            Self::Snippet(pass) | Self::Prediction(pass) => pass.serialize(serializer),
            Self::Ports(ports) => ports.serialize(serializer),
            Self::Core(core) => core.serialize(serializer),
            Self::Unknown(_) => serializer.serialize_unit(),
        }
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = Written {
            schema: Schema::CURRENT,
            id: &self.id,
            form: &self.form,
            typed: self.typed.as_deref(),
            isa: &self.isa,
            mode: self.mode_name().to_string(),
            status: self.status,
            reason: self.reason(),
            reason_kind: self.reason.as_ref().map(|reason| reason.kind).filter(|kind| *kind != ReasonKind::Untyped),
            cycles: self.cycles,
            kind: self.kind,
            one_way: self.latency().and_then(Latency::slowest_path).and_then(|path| path.one_way),
            quality: self.quality,
            warnings: self.warnings.iter().map(|warning| &*warning.text).collect(),
            warning_kinds: self.warnings.iter().map(|warning| warning.kind).collect(),
            outcome: &self.outcome,
            conditions: &self.conditions,
        };
        written.serialize(serializer)
    }
}

/// The keys that make up most of a file are named here, since those that are flattened are buffered,
/// and an error in them has no line of its own.
#[derive(Deserialize)]
struct Read {
    #[serde(rename = "schema")]
    _schema: Schema,
    id: String,
    #[serde(default)]
    form: String,
    typed: Option<String>,
    #[serde(default)]
    isa: Vec<String>,
    mode: String,
    status: Status,
    reason: Option<String>,
    reason_kind: Option<ReasonKind>,
    case: Option<Case>,
    cycles: Option<Cycles>,
    kind: Option<Kind>,
    quality: Option<Quality>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    warning_kinds: Vec<WarningKind>,
    #[serde(default)]
    paths: Vec<Path>,
    #[serde(default)]
    unmeasured: Vec<UnmeasuredPath>,
    #[serde(default)]
    domains: Domains,
    #[serde(default)]
    bypass: Bypass,
    #[serde(default)]
    conventions: SortedMap<Convention, String>,
    #[serde(rename = "loop")]
    code: Option<Loop>,
    #[serde(default)]
    cases: Vec<Variant>,
    #[serde(default)]
    facts: SortedMap<Fact, Finding>,
    #[serde(flatten)]
    pass: Pass,
    #[serde(flatten)]
    ports: Ports,
    cpu: Cpu,
    clock: Clock,
    aggregate: Option<Aggregate>,
    release: Option<Release>,
    seed: u64,
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = Read::deserialize(deserializer)?;
        let Read { id, form, isa, status, reason, case, cycles, kind, quality, paths, code, cases, .. } = read;
        let Read { unmeasured, domains, bypass, conventions, .. } = read;
        let Read { cpu, clock, aggregate, release, seed, .. } = read;
        let outcome = match Mode::from_str(&read.mode, true).unwrap_or(Mode::Unknown) {
            Mode::Latency => Outcome::Latency(Latency { paths, unmeasured, domains, bypass, conventions }),
            Mode::Throughput => Outcome::Throughput(Throughput { case, code, cases }),
            Mode::Snippet => Outcome::Snippet(Box::new(Pass { code, ..read.pass })),
            Mode::Prediction => Outcome::Prediction(Box::new(read.pass)),
            Mode::Ports => Outcome::Ports(read.ports),
            Mode::Core => Outcome::Core(Core { facts: read.facts }),
            Mode::Unknown => Outcome::Unknown((*read.mode.to_lowercase()).into()),
        };
        let kinds = read.warning_kinds.into_iter().chain(std::iter::repeat(WarningKind::Untyped));
        let warnings = kinds.zip(read.warnings).map(|(kind, text)| kind.saying(text)).collect();
        let reason = reason.map(|text| read.reason_kind.unwrap_or_else(|| ReasonKind::migrated(&text)).saying(text));
        let conditions = Conditions { cpu, clock, aggregate, release: release.unwrap_or(Release::FIRST), seed };
        Ok(Self {
            id,
            form,
            typed: read.typed,
            isa,
            status,
            reason,
            cycles,
            kind,
            quality,
            warnings,
            conditions,
            outcome,
        })
    }
}
