//! The formats for programs: YAML, JSON and CSV.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::{Canvas, Format, unsupported};
use crate::parallel;
use crate::record::{
    Case, Clock, Cycles, Domain, Effect, Fact, Kind, Limit, NoOneWay, Pass, Quality, Record, Status, Strategy, yaml,
};
use crate::text::{inert, joined};
use crate::tune::print_parameters;
use crate::x86::Operand;

/// Serialised in parallel, this many at a time, if there are so many.
const BATCH: usize = 1024;

fn in_batches<T: Sync>(
    out: &mut dyn Write,
    items: &[T],
    text: impl Fn(usize, &T) -> Result<String> + Sync,
) -> Result<()> {
    for (number, batch) in items.chunks(BATCH).enumerate() {
        let batch = Vec::from_iter((number * BATCH..).zip(batch));
        let text = |&(position, item): &(usize, &T)| text(position, item);
        let texts: Result<Vec<String>> = match items.len() {
            ..BATCH => batch.iter().map(text).collect(),
            _ => parallel::map(&batch, text).collect(),
        };
        texts?.iter().try_for_each(|text| out.write_all(text.as_bytes()))?;
    }
    Ok(())
}

/// A YAML document, an element of a JSON array, or a CSV row for each item.
pub fn items<T: Serialize + Sync>(canvas: Canvas, items: &[T]) -> Result<()> {
    match canvas.format {
        Format::Yaml => in_batches(canvas.out, items, |_, item| yaml::document(item)),
        Format::Json => {
            write!(canvas.out, "[")?;
            in_batches(canvas.out, items, |position, item| {
                Ok(format!("{}\n{}", if position == 0 { "" } else { "," }, serde_json::to_string(item)?))
            })?;
            Ok(writeln!(canvas.out, "\n]")?)
        }
        Format::Csv => csv(canvas.out, items),
        other => unsupported(other),
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => inert(text),
        Value::Array(items) => joined(items.iter().map(cell), "; "),
        other => other.to_string(),
    }
}

/// The columns are the fields of `T`, in order.
pub fn csv<T: Serialize>(out: &mut dyn Write, rows: impl IntoIterator<Item = T>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    // Unwrapped, so that a closed pipe is still seen to be one.
    let mut write = |cells: Vec<String>| {
        writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    for (position, row) in rows.into_iter().enumerate() {
        let Value::Object(fields) = serde_json::to_value(row)? else { continue };
        if position == 0 {
            write(fields.keys().cloned().collect())?;
        }
        write(fields.values().map(cell).collect())?;
    }
    Ok(writer.flush()?)
}

/// A record's own columns, and then those of one of its paths, cases, candidates or facts.
#[derive(Clone, Serialize)]
pub struct RecordRow<'a> {
    id: &'a str,
    form: &'a str,
    isa: &'a [String],
    mode: String,
    status: Status,
    cycles: Option<Cycles>,
    kind: Option<Kind>,
    quality: Option<Quality>,
    from: Option<Operand>,
    to: Option<Operand>,
    case: Option<Case>,
    params: Option<String>,
    path_cycles: Option<Cycles>,
    path_kind: Option<Kind>,
    path_quality: Option<Quality>,
    strategy: Option<Strategy>,
    effect: Option<Effect>,
    asm: Option<&'a [String]>,
    best: Option<String>,
    nanoseconds: Option<f64>,
    ipc: Option<f64>,
    gflops: Option<f64>,
    events: Vec<String>,
    dump: Vec<String>,
    reason: Option<String>,
    warnings: Vec<&'a str>,
    cpu: &'a str,
    clock: Clock,
    slots: Option<u32>,
    usage: Option<String>,
    one_way: Option<Cycles>,
    path_one_way: Option<Cycles>,
    no_one_way: Option<NoOneWay>,
    input_domain: Option<Domain>,
    output_domain: Option<Domain>,
    fact: Option<Fact>,
    value: Option<f64>,
    stride: Option<u64>,
    size: Option<u64>,
    cycles_per_byte: Option<f64>,
    latency: Option<Cycles>,
    latency_kind: Option<Kind>,
    source: Option<&'a str>,
    predicted: Option<Cycles>,
    bound_by: Option<Limit>,
}

pub fn record_rows(record: &Record) -> Vec<RecordRow<'_>> {
    let (blank, headline) = (Pass::default(), record.headline().filter(|own| own.path.is_none()));
    let pass = record.pass().unwrap_or(&blank);
    let own = RecordRow {
        id: &record.id,
        form: &record.form,
        isa: &record.isa,
        mode: record.mode_name().to_string(),
        status: record.status,
        cycles: record.cycles,
        kind: record.kind,
        quality: record.quality,
        from: None,
        to: None,
        case: headline.and_then(|own| own.case),
        params: None,
        path_cycles: None,
        path_kind: None,
        path_quality: None,
        strategy: None,
        effect: None,
        asm: headline.and_then(|own| Some(&*own.code?.asm)),
        best: pass.best.as_ref().map(print_parameters),
        nanoseconds: pass.nanoseconds,
        ipc: pass.ipc,
        gflops: pass.gflops,
        events: pass.events.iter().map(|(name, count)| format!("{name}={count}")).collect(),
        dump: pass.dump.iter().map(|(view, lanes)| format!("{view}={lanes}")).collect(),
        reason: record.reason().map(String::from),
        warnings: record.warnings.iter().map(|warning| &*warning.text).collect(),
        cpu: &record.conditions.cpu.name,
        clock: record.conditions.clock,
        slots: record.ports().and_then(|ports| ports.slots),
        usage: record.ports().and_then(|ports| ports.printed_usage()),
        source: record.pass().and_then(|pass| pass.source.as_deref()),
        stride: pass.stride,
        size: pass.size,
        cycles_per_byte: pass.cycles_per_byte,
        latency: pass.latency.as_ref().map(|latency| latency.cycles),
        latency_kind: pass.latency.as_ref().map(|latency| latency.kind),
        one_way: record.headline().and_then(|figure| figure.one_way),
        path_one_way: None,
        no_one_way: None,
        input_domain: record.latency().and_then(|latency| latency.domains.input),
        output_domain: record.latency().and_then(|latency| latency.domains.output),
        fact: None,
        value: None,
        predicted: pass.why.predicted,
        bound_by: pass.why.bound_by,
    };
    let with = |case, cycles, kind, quality| RecordRow {
        case,
        path_cycles: cycles,
        path_kind: kind,
        path_quality: quality,
        asm: None,
        ..own.clone()
    };
    // The record's own figure has no row but the record's.
    let others = record.figures().into_iter().enumerate().skip(headline.into_iter().count());
    let others = others.map(|(place, figure)| RecordRow {
        path_one_way: figure.one_way,
        no_one_way: record.paths().get(place).and_then(|path| path.no_one_way),
        from: figure.path.map(|(from, _)| from),
        to: figure.path.map(|(_, to)| to),
        strategy: figure.strategy,
        effect: figure.effect,
        asm: figure.code.map(|code| &*code.asm),
        ..with(figure.case, Some(figure.cycles), Some(figure.kind), figure.quality)
    });
    let candidates = pass.candidates.iter().map(|tried| RecordRow {
        params: Some(print_parameters(&tried.params)),
        reason: tried.reason.clone(),
        ..with(None, tried.cycles, None, tried.quality)
    });
    let facts = record.core().into_iter().flat_map(|core| &core.facts).map(|(&fact, finding)| RecordRow {
        fact: Some(fact),
        value: finding.value,
        reason: finding.reason.clone(),
        ..with(None, None, None, finding.quality)
    });
    let alone = (record.paths().is_empty() && pass.candidates.is_empty() && facts.clone().next().is_none())
        .then(|| own.clone());
    alone.into_iter().chain(others).chain(candidates).chain(facts).collect()
}
