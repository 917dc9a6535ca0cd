//! Ports records as a grid with a column for each port, so that forms which compete stand out.

use anyhow::Result;
use tiny_sort::stable::sort_by_key;

use super::Canvas;
use super::grid::Column::{Number, Word};
use super::grid::figure;
use super::labels::labels;
use super::phrases::{notes, refusal, some_of};
use crate::record::{Indexed, PortName, Ports, Record, Term};
use crate::sorted::{SortedMap, SortedSet};
use crate::text::{counted, joined};

/// Computing ports first, then loads and stores, then the rest.
pub fn port_order(name: &PortName) -> (usize, usize, &PortName) {
    let (letters, number) = name.parts();
    let place = ["p", "i", "v", "l", "s"].iter().position(|known| *known == letters);
    (place.unwrap_or(usize::MAX), number.parse().unwrap_or(0), name)
}

/// A mark under each port that a term can use.
fn marks(term: &Term, columns: &[&PortName]) -> String {
    let mark =
        |port: &&PortName| format!("{:<1$}", if term.ports.contains(port) { "●" } else { "·" }, port.0.chars().count());
    joined(columns.iter().map(mark), " ")
}

pub fn ports_table(canvas: &mut Canvas, records: &[&Record]) -> Result<()> {
    let found = || records.iter().filter_map(|record| record.ports());
    let legend: SortedMap<&PortName, &String> = found().flat_map(|ports| &ports.legend).collect();
    let used = found().flat_map(|ports| ports.usage.iter().flatten()).flat_map(|term| &term.ports);
    let mut columns = Vec::from_iter(SortedSet::from_iter(used));
    sort_by_key(&mut columns, |&name| port_order(name));

    let titles = ["form", "slots", "cycles", "µops"].map(String::from);
    let (mut rows, mut remarks) = (Vec::new(), Vec::<(String, Vec<String>)>::new());
    let mut push =
        |[form, slots, cycles, count]: [String; 4], ports: String| rows.push([form, slots, cycles, count, ports]);
    push(titles, joined(&columns, " "));
    for (record, label) in records.iter().zip(labels(records)) {
        let Ports { slots, usage, indexed, .. } = record.ports().cloned().unwrap_or_default();
        let mut head =
            [label.clone(), slots.map_or("-".into(), |slots| slots.to_string()), figure(record.cycles, record.kind)];
        let mut lines: Vec<(String, String)> =
            usage.iter().flatten().map(|term| (term.count.to_string(), marks(term, &columns))).collect();
        lines.extend(lines.is_empty().then(|| (if usage.is_some() { "0" } else { "-" }.into(), String::new())));
        for (count, ports) in lines {
            let [form, slots, cycles] = std::mem::take(&mut head);
            push([form, slots, cycles, count], ports);
        }
        let standing = if record.cycles.is_some() { notes(None, None, record.quality) } else { refusal(record) };
        let indexed = indexed.map_or_else(String::new, |Indexed { slots, usage }| {
            format!("with an index, {} and {}", counted(slots as usize, "slot"), joined(usage, " + "))
        });
        let texts = [standing, indexed]
            .into_iter()
            .filter(|text| !text.is_empty())
            .chain(record.warnings.iter().map(ToString::to_string));
        for text in texts {
            match remarks.iter_mut().find(|(said, _)| *said == text) {
                Some((_, subjects)) => subjects.push(label.clone()),
                None => remarks.push((text, vec![label.clone()])),
            }
        }
    }
    canvas.table([Word(""), Number(""), Number(""), Number(""), Word("")], &rows)?;
    let mut key: Vec<[String; 2]> =
        columns.iter().filter_map(|port| Some([port.to_string(), (*legend.get(port)?).clone()])).collect();
    let width = found().find_map(|ports| ports.width);
    key.extend(width.map(|width| ["●".into(), format!("a port that the µop can go to; forms compete where theirs meet, and for the {width} slots of each cycle")]));
    if !remarks.is_empty() {
        canvas.gap()?;
    }
    for (text, subjects) in &remarks {
        canvas.paragraph(&format!("{}: {text}", some_of(subjects.iter().map(String::as_str), "; ")))?;
    }
    if !key.is_empty() {
        canvas.gap()?;
        canvas.facts(&key)?;
    }
    Ok(())
}
