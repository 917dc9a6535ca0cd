//! The page of `report`: a row for each form or snippet, with the records of every mode and CPU.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::cards::{Caption, CardNumber, CardTable, captions};
use super::core::{FactRow, fact_rows, with_facts};
use super::document::Page;
use super::legend::PortLegend;
use crate::record::{Cpu, IdKind, Mode, Quality, Record, Status};
use crate::sorted::SortedSet;
use crate::text::joined;

const SCRIPT: &[&str] = &[
    include_str!("script/histogram.js"),
    include_str!("script/cpus.js"),
    include_str!("script/ports.js"),
    include_str!("script/forms.js"),
    include_str!("script/why.js"),
    include_str!("script/tuning.js"),
    include_str!("script/sizes.js"),
    include_str!("script/snippets.js"),
    include_str!("script/core.js"),
    include_str!("script/report.js"),
];

/// What a group of columns stands for.
#[derive(Serialize)]
struct CpuColumns<'a> {
    #[serde(flatten)]
    cpu: &'a Cpu,
    #[serde(flatten)]
    legend: PortLegend<'a>,
}

#[derive(Serialize)]
struct ReportRow<'a> {
    #[serde(flatten)]
    caption: Caption<'a>,
    /// For each CPU, its records.
    cards: Vec<Vec<CardNumber>>,
}

#[derive(Serialize)]
struct ReportData<'a> {
    cpus: Vec<CpuColumns<'a>>,
    forms: Vec<ReportRow<'a>>,
    snippets: Vec<ReportRow<'a>>,
    facts: Vec<FactRow<'a>>,
    #[serde(flatten)]
    card_table: CardTable<'a>,
}

/// The group of columns of each record. There is one for each CPU, in the order that they first appear, and
/// more where several models of one CPU predict the same code.
fn group_numbers(records: &[Record]) -> Vec<usize> {
    let (mut groups, mut predictions) = (Vec::<(&Cpu, usize)>::new(), HashMap::new());
    let mut number = |cpu, model| {
        let known = groups.iter().position(|(other, own)| other.is_same_model(cpu) && *own == model);
        known.unwrap_or_else(|| {
            groups.push((cpu, model));
            groups.len() - 1
        })
    };
    let mut numbers = Vec::new();
    for record in records {
        let (cpu, mut model) = (&record.conditions.cpu, 0);
        if record.mode() == Mode::Prediction {
            let earlier = predictions.entry((number(cpu, 0), &record.id, &record.form)).or_insert(0);
            (model, *earlier) = (*earlier, *earlier + 1);
        }
        numbers.push(number(cpu, model));
    }
    numbers
}

fn columns<'a>(records: &[&'a Record]) -> CpuColumns<'a> {
    CpuColumns { cpu: &records[0].conditions.cpu, legend: PortLegend::of(records) }
}

fn source(records: &[&Record]) -> String {
    let means = |record: &&Record| match record.mode() == Mode::Prediction {
        true => "its model".into(),
        false => record.conditions.clock.to_string(),
    };
    format!("{}, by {}", records[0].conditions.cpu, joined(SortedSet::from_iter(records.iter().map(means)), " and "))
}

/// Each record comes with the number of its group, of which there are `groups`.
fn rows<'a>(grouped: &[(&'a Record, usize)], groups: usize, card_table: &mut CardTable<'a>) -> Vec<ReportRow<'a>> {
    let (mut rows, mut places, mut counts) = (Vec::new(), HashMap::new(), HashMap::new());
    let records = Vec::from_iter(grouped.iter().map(|(record, _)| *record));
    for (&(record, cpu), caption) in grouped.iter().zip(captions(&records)) {
        // Snippets that share a name and their first instructions still get a row each.
        let count: &mut usize = counts.entry((cpu, record.name_key(), &record.form)).or_default();
        *count += 1;
        let place = *places.entry((&record.id, &record.typed, &record.form, *count)).or_insert_with(|| {
            rows.push(ReportRow { caption, cards: vec![Vec::new(); groups] });
            rows.len() - 1
        });
        rows[place].cards[cpu].push(card_table.add(record));
    }
    rows
}

pub fn report_page(out: &mut dyn Write, records: &[Record]) -> Result<()> {
    let numbers = group_numbers(records);
    let grouped = || records.iter().zip(numbers.iter().copied());
    let members = |group| Vec::from_iter(grouped().filter(|(_, own)| *own == group).map(|(record, _)| record));
    let groups = Vec::from_iter(SortedSet::from_iter(numbers.iter().copied()).into_iter().map(members));
    let cpus: Vec<CpuColumns> = groups.iter().map(|group| columns(group)).collect();
    let (facts, timed) = (fact_rows(&groups), || grouped().filter(|(record, _)| with_facts(record).is_none()));
    let (snippets, forms): (Vec<_>, Vec<_>) = timed().partition(|(record, _)| match record.mode().id_kind() {
        IdKind::Form => false,
        IdKind::Snippet => true,
    });
    let mut card_table = CardTable::default();
    let [forms, snippets] = [forms, snippets].map(|records| rows(&records, cpus.len(), &mut card_table));

    let count = |quality| records.iter().filter(|record| record.quality == Some(quality)).count();
    let totals = [
        (forms.len(), if forms.len() == 1 { "form" } else { "forms" }),
        (snippets.len(), if snippets.len() == 1 { "snippet" } else { "snippets" }),
        (facts.len(), if facts.len() == 1 { "fact of the core" } else { "facts of the core" }),
        (count(Quality::Quiet), "quiet records"),
        (count(Quality::Unstable), "unstable"),
        (count(Quality::Busy), "busy"),
        (records.iter().filter(|record| record.status == Status::Predicted).count(), "predicted"),
        (
            timed().filter(|(record, _)| record.cycles.is_none() && record.predicted().is_none()).count(),
            "without a figure",
        ),
    ];
    let page = Page {
        title: match (forms.len(), snippets.len(), facts.len()) {
            (0, 1.., _) if records.iter().all(|record| record.mode() == Mode::Prediction) => "Predictions",
            (0, 1.., _) => "Snippet timings",
            (0, 0, 1..) => "The core",
            _ => "Instruction timings",
        },
        sources: groups.iter().map(|group| source(group)).collect(),
        totals: totals.into_iter().filter(|(count, _)| *count > 0).collect(),
        script: SCRIPT,
    };
    page.write(out, ReportData { cpus, forms, snippets, facts, card_table })
}
