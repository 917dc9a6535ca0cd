//! Files that llvm-exegesis wrote, as records.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::ValueEnum;

use super::export::{BOUND, Entry, EntryMode, ONE_WAY, SIGNATURE, VARIES};
use super::names::Opcodes;
use crate::catalog::Form;
use crate::parallel;
use crate::record::{
    Clock, Conditions, Cpu, Cycles, Kind, Loop, Mode, Outcome, Quality, ReasonKind, Record, Release, Status,
    Throughput, WarningKind, yaml,
};
use crate::text::{Source, counted};
use crate::x86::{decode, print};

pub fn is_exegesis_file(source: &Source) -> bool {
    let opening: String = source.text.lines().take(200).flat_map(|line| [line, "\n"]).collect();
    yaml::documents(&opening)
        .first()
        .is_some_and(|first| first.has_key("key") && first.has_key("mode") && !first.has_key("schema"))
}

/// The loop of a throughput that opcycles exported, at `cycles` for each copy of the form.
fn stream(entry: &Entry, form: Form, cycles: f64) -> Option<Loop> {
    let bytes = hex::decode(&entry.assembled_snippet).ok()?;
    let instructions = decode(&bytes, 0);
    let copies = instructions.iter().filter(|instruction| Form::of_instruction(instruction) == Some(form)).count();
    let cycles = Cycles::new(cycles * copies as f64);
    let asm = instructions.iter().map(print).collect();
    (copies > 0).then(|| Loop { asm, bytes, cycles, min: cycles, max: cycles, ..Loop::default() })
}

/// What opcycles says of a figure that it exported.
struct Info {
    form: Form,
    kind: Kind,
    /// Of a one-way figure. A record without paths has no place for that, so it gets this.
    bound: Option<f64>,
    quality: Quality,
    typed: Option<String>,
    varies: bool,
}

impl Info {
    fn parse(text: &str) -> Option<Self> {
        let words: Vec<&str> = text.split(' ').collect();
        let [SIGNATURE, id, kind, quality, ref remarks @ ..] = words[..] else { return None };
        let (kind, bound, remarks) = match (kind, remarks) {
            (ONE_WAY, [bound, rest @ ..]) => (Kind::AtMost, Some(bound.strip_prefix(BOUND)?.parse().ok()?), rest),
            _ => (Kind::from_str(kind, true).ok()?, None, remarks),
        };
        Some(Self {
            form: Form::with_id(id)?,
            kind,
            bound,
            quality: Quality::from_str(quality, true).ok()?,
            typed: Some(remarks.strip_suffix(&[VARIES]).unwrap_or(remarks).join(" ")).filter(|typed| !typed.is_empty()),
            varies: remarks.ends_with(&[VARIES]),
        })
    }
}

fn record(entry: &Entry, opcodes: &Opcodes) -> Result<(Form, Record), String> {
    let mode = match entry.mode {
        EntryMode::Latency => Mode::Latency,
        EntryMode::InverseThroughput => Mode::Throughput,
        EntryMode::Other => return Err("neither a latency nor a throughput".into()),
    };
    let names: Vec<&str> = entry.key.instructions.iter().filter_map(|key| key.split_whitespace().next()).collect();
    let info = Info::parse(&entry.info);
    let own = info.as_ref();
    let form = own.map(|own| own.form).or_else(|| opcodes.form_of_key(entry.key.instructions.first()?));
    let form = form.ok_or_else(|| format!("no form is called {} in this LLVM", names.first().unwrap_or(&"nothing")))?;
    let conditions = Conditions {
        cpu: Cpu { name: entry.cpu_name.clone(), ..Cpu::default() },
        clock: Clock::Perf,
        aggregate: None,
        release: Release::FIRST,
        seed: 0,
    };
    let typed = own.and_then(|own| own.typed.clone());
    let record = Record { typed, ..conditions.record(form.id(), form.to_string(), form.isa(), mode) };
    let Some(measurement) = entry.measurements.first().filter(|_| entry.error.is_empty()) else {
        let reason = ReasonKind::Untyped.saying(format!("llvm-exegesis: {}", entry.error));
        return Ok((form, record.without_figure(Status::Skipped, reason)));
    };
    // With another opcode in the loop, `value` is an average over both, and only the sum is known.
    let (cycles, kind) = match names.iter().all(|name| *name == names[0]) {
        true => (own.and_then(|own| own.bound).unwrap_or(measurement.value), own.map_or(Kind::Exact, |own| own.kind)),
        false => (measurement.per_snippet_value.max(measurement.value), Kind::AtMost),
    };
    let varies = own.is_some_and(|own| own.varies);
    let warning = varies.then(|| WarningKind::UnsteadyValues.saying("other loops or other runs give other figures"));
    let outcome =
        match own.filter(|_| entry.mode == EntryMode::InverseThroughput).and_then(|_| stream(entry, form, cycles)) {
            Some(code) => Outcome::Throughput(Throughput { code: Some(code), ..Throughput::default() }),
            None => record.outcome.clone(),
        };
    let record = Record {
        outcome,
        warnings: Vec::from_iter(warning),
        cycles: Some(Cycles::try_from(cycles)?),
        kind: Some(kind),
        quality: own.map(|own| own.quality),
        ..record
    };
    Ok((form, record))
}

/// The records, and a remark if some entries had to be left out.
pub fn import(source: &Source, opcodes: &Opcodes) -> Result<(Vec<Record>, Option<String>)> {
    let documents = yaml::documents(&source.text);
    let entries = parallel::map(&documents, |document| document.parse::<Entry>(source));
    let (mut records, mut left_out) = (BTreeMap::new(), Vec::new());
    for (entry, document) in entries.zip(&documents) {
        match record(&entry?, opcodes) {
            Ok((form, record)) => {
                let key = (form, record.mode(), record.typed.clone());
                if records.get(&key).is_none_or(|earlier| record.supersedes_imported(earlier)) {
                    records.insert(key, record);
                }
            }
            Err(why) => left_out.push(source.error(document.line, why)),
        }
    }
    let remark =
        left_out.first().map(|first| format!("{first}; left out {}", counted(left_out.len(), "such benchmark")));
    match (records.is_empty(), remark) {
        (true, Some(remark)) => anyhow::bail!("{remark}, which is all of them"),
        (_, remark) => Ok((records.into_values().collect(), remark)),
    }
}
