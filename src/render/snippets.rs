//! The records of snippets as a table.

use anyhow::Result;

use super::Canvas;
use super::grid::Column::{Number, Text, Word};
use super::grid::figure;
use super::phrases::notes;
use crate::record::{Pass, Record};
use crate::text::one_line;

pub fn snippets_table(canvas: &mut Canvas, records: &[&Record]) -> Result<()> {
    let number = |number: Option<f64>| number.map(|number| format!("{number:.2}")).unwrap_or_default();
    let passes = || records.iter().filter_map(|record| Some((*record, record.pass()?)));
    let row = |(record, pass): (&Record, &Pass)| {
        let note = if record.cycles.is_some() { notes(None, None, record.quality) } else { record.status.to_string() };
        let rates = [pass.nanoseconds, pass.ipc, pass.gflops].map(number);
        let [nanoseconds, ipc, gflops] = rates;
        [
            one_line(&record.id),
            figure(record.cycles, record.kind),
            nanoseconds,
            ipc,
            gflops,
            pass.carried_by.join(", "),
            note,
        ]
    };
    let name = if records.iter().all(|record| record.id.len() <= 30) { Word("snippet") } else { Text("snippet") };
    let columns =
        [name, Number("cycles"), Number("ns"), Number("IPC"), Number("GFLOP/s"), Text("carried by"), Word("notes")];
    canvas.table(columns, &passes().map(row).collect::<Vec<_>>())?;
    let mut details = Vec::new();
    for (record, pass) in passes() {
        let events = pass.events.iter().map(|(name, count)| format!("{name} = {count} a pass"));
        let dumps = pass.dump.iter().map(|(view, lanes)| format!("{view} = {lanes}"));
        let mut label = one_line(&record.id);
        let lines = record
            .reason
            .iter()
            .cloned()
            .chain(events)
            .chain(dumps)
            .chain(record.warnings.iter().map(ToString::to_string));
        details.extend(lines.map(|line| [std::mem::take(&mut label), line]));
    }
    if !details.is_empty() {
        canvas.gap()?;
        canvas.table([Text(""), Text("")], &details)?;
    }
    Ok(())
}
