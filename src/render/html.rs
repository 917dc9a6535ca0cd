//! One HTML file that works offline.
//!
//! The rows travel as JSON, and the page's script builds only those in view, with `textContent`.
//! So a whole sweep filters at once, and no text from a result file is ever parsed as HTML.

use std::io::Write;

use anyhow::Result;
use askama::Template;
use serde::Serialize;
use serde_json::Value;

use super::grid::figure;
use super::phrases::notes;
use super::records::folded_paths;
use crate::record::tuning::print_parameters;
use crate::record::{Mode, Quality, Record};
use crate::text::{joined, printable};

/// How a column is shown. A narrow window hides those that are `Extra`.
#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Style {
    Code,
    Number,
    Tag,
    Extra,
}

#[derive(Serialize)]
pub struct Row<'a> {
    cells: Vec<String>,
    id: &'a str,
    isa: &'a [String],
    mode: Mode,
    /// Its place in the chart: one number for the histogram, two for the scatter plot.
    point: Vec<f64>,
    /// A heading, lines of code, and the starting state.
    details: Vec<(String, &'a [String], &'a str)>,
}

#[derive(Serialize)]
pub struct Data<'a> {
    pub styles: Vec<Style>,
    pub rows: Vec<Row<'a>>,
    /// The titles of a scatter plot's axes. Without them the chart is a histogram.
    pub axes: Option<[&'static str; 2]>,
    /// The points of a scatter plot that have no row, because they agree.
    pub backdrop: Vec<[i64; 2]>,
}

#[derive(Template)]
#[template(path = "page.html")]
pub struct Page<'a> {
    pub title: &'a str,
    pub subtitle: String,
    pub figures: Vec<(String, &'a str)>,
    pub columns: &'a [(&'a str, Style)],
    pub json: String,
}

fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(fields) => fields.values_mut().for_each(make_printable),
        _ => {}
    }
}

pub fn write(out: &mut dyn Write, page: Page, data: Data) -> Result<()> {
    let mut data =
        serde_json::to_value(Data { styles: page.columns.iter().map(|(_, style)| *style).collect(), ..data })?;
    make_printable(&mut data);
    // Only `<` can end a script element, and JSON lets it be escaped.
    let json = data.to_string().replace('<', "\\u003c");
    Ok(out.write_all(Page { json, subtitle: printable(&page.subtitle), ..page }.render()?.as_bytes())?)
}

fn details(record: &Record) -> Vec<(String, &[String], &str)> {
    let loops = record.figures().into_iter().filter_map(|found| {
        let (code, case) = (found.code?, found.case.filter(|_| found.path.is_none()));
        let parts = [
            found.label(),
            Some(figure(Some(found.cycles), Some(found.kind))),
            found.strategy.map(|strategy| strategy.to_string()),
            Some(notes(case, found.effect, found.quality)),
        ];
        Some((joined(parts.into_iter().flatten().filter(|part| !part.is_empty()), " · "), &*code.asm, &*code.start))
    });
    let pass = record.pass().into_iter();
    let dumps = pass.clone().flat_map(|pass| &pass.dump).map(|(view, lanes)| format!("{view} = {lanes}"));
    let tried = pass
        .flat_map(|pass| &pass.candidates)
        .map(|tried| format!("{} · {}", print_parameters(&tried.params), figure(tried.cycles, None)));
    let warnings = record.warnings.iter().map(ToString::to_string);
    let texts = record.reason.iter().cloned().chain(warnings).chain(dumps).chain(tried);
    loops.chain(texts.map(|text| (text, &[][..], ""))).collect()
}

pub fn row<'a>(record: &'a Record, cells: Vec<String>, point: Vec<f64>) -> Row<'a> {
    Row { cells, id: &record.id, isa: &record.isa, mode: record.mode(), point, details: details(record) }
}

/// In hundredths of a cycle, each point once.
pub fn backdrop(points: impl Iterator<Item = [f64; 2]>) -> Vec<[i64; 2]> {
    let distinct: std::collections::BTreeSet<[i64; 2]> =
        points.map(|point| point.map(|cycles| (cycles * 20.0).round() as i64 * 5)).collect();
    distinct.into_iter().collect()
}

pub fn records(out: &mut dyn Write, records: &[Record]) -> Result<()> {
    let mut cpus: Vec<String> =
        records.iter().map(|record| format!("{}, by {}", record.conditions.cpu, record.conditions.clock)).collect();
    cpus.sort();
    cpus.dedup();
    let count = |test: &dyn Fn(&Record) -> bool| records.iter().filter(|record| test(record)).count();
    let (judged, quiet) =
        (count(&|record| record.quality.is_some()), count(&|record| record.quality == Some(Quality::Quiet)));
    let figures = vec![
        (count(&|record| record.cycles.is_some()).to_string(), "measured"),
        (
            (1000 * quiet).checked_div(judged).map_or("-".into(), |permille| format!("{:.1}%", permille as f64 / 10.0)),
            "quiet",
        ),
        (count(&|record| record.quality == Some(Quality::Busy)).to_string(), "busy"),
        (count(&|record| record.quality == Some(Quality::Unstable)).to_string(), "unstable"),
        (count(&|record| record.cycles.is_none()).to_string(), "without a figure"),
    ];
    let rows = records.iter().map(|record| {
        let folded = folded_paths(record)
            .into_iter()
            .map(|[paths, cycles, _]| format!("{} {cycles}", paths.replace('\n', " ")).replace(' ', "\u{a0}"));
        let name = if record.mode() == Mode::Snippet { &record.id } else { &record.form };
        let name = if cpus.len() > 1 { format!("{name}  ({})", record.conditions.cpu.name) } else { name.clone() };
        let standing = record.quality.map_or_else(|| record.status.to_string(), |quality| quality.to_string());
        let cells = vec![
            name,
            record.mode().to_string(),
            figure(record.cycles, record.kind),
            joined(folded, "  ·  "),
            record.isa.join(" "),
            standing,
        ];
        row(record, cells, record.cycles().into_iter().collect())
    });
    let columns = [
        ("form", Style::Code),
        ("mode", Style::Extra),
        ("cycles", Style::Number),
        ("paths", Style::Extra),
        ("extensions", Style::Extra),
        ("quality", Style::Tag),
    ];
    let page = Page {
        title: "Instruction timings",
        subtitle: cpus.join("; "),
        figures,
        columns: &columns,
        json: String::new(),
    };
    write(out, page, Data { styles: Vec::new(), rows: rows.collect(), axes: None, backdrop: Vec::new() })
}
