//! Why a snippet takes what it takes: its instructions, its bounds, and one sentence.

use anyhow::Result;
use tiny_sort::stable::sort_by_key;

use super::Canvas;
use super::grid::Column::{Number, Text, Word};
use super::ports::port_order;
use crate::record::{Itemised, Pass, Record};
use crate::text::{joined, one_line};

fn row(step: &Itemised) -> [String; 5] {
    let usage = step.usage.as_ref().map(|terms| if terms.is_empty() { "none".into() } else { joined(terms, " + ") });
    [
        if step.on_chain { "▶" } else { "" }.into(),
        one_line(&step.asm),
        step.latency.map(|cycles| cycles.to_string()).unwrap_or_default(),
        step.slots.map_or("?".into(), |slots| slots.to_string()),
        usage.unwrap_or_default(),
    ]
}

/// Source lines stand above their instructions, as in a listing. A column for them would not fit a terminal.
fn rows(steps: &[Itemised]) -> Vec<[String; 5]> {
    let mut rows = Vec::new();
    for run in steps.chunk_by(|a, b| (&a.source, &a.inlined) == (&b.source, &b.inlined)) {
        let place = run[0].source.as_deref().and_then(|source| source.rsplit('/').next());
        let name = run[0]
            .inlined
            .as_deref()
            .map(|name| name.rsplit_once("::").filter(|(_, last)| !last.contains('>')).map_or(name, |(_, last)| last));
        if steps.iter().any(|step| step.source.is_some()) {
            let comment = joined(["#", place.unwrap_or("no source line")].into_iter().chain(name), " ");
            rows.push(["", &one_line(&comment), "", "", ""].map(String::from));
        }
        rows.extend(run.iter().map(row));
    }
    rows
}

/// `heading` is empty for a record that stands alone.
pub fn why_table(canvas: &mut Canvas, record: &Record, heading: &str) -> Result<()> {
    let Some(Pass { why, .. }) = record.pass() else { return Ok(()) };
    if !heading.is_empty() {
        canvas.paragraph(heading)?;
    }
    if !why.steps.is_empty() {
        let columns = [Word("chain"), Text("instruction"), Number("latency"), Number("slots"), Text("ports")];
        canvas.table(columns, &rows(&why.steps))?;
        canvas.gap()?;
        let mut ports = Vec::from_iter(&why.pressure);
        sort_by_key(&mut ports, |&(name, _)| port_order(name));
        // No line break is to part a name from its figure.
        let bounds = joined(why.bounds.iter().map(|(limit, cycles)| format!("{limit}={cycles}")), "  ");
        let pressure = joined(ports.iter().map(|(port, cycles)| format!("{port}={cycles}")), "  ");
        let facts = [["bounds".into(), bounds], ["pressure".into(), pressure]];
        canvas.facts(&facts[..if ports.is_empty() { 1 } else { 2 }])?;
        canvas.gap()?;
    }
    canvas.paragraph(&why.sentence)?;
    if why.assumptions.is_empty() {
        Ok(())
    } else {
        canvas.paragraph(&format!("Assumed: {}.", why.assumptions.join("; ")))
    }
}
