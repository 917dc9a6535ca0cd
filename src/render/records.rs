//! Records as tables for people.

use anyhow::Result;

use super::Canvas;
use super::core::core_table;
use super::forms::{BOUND, forms_table};
use super::ports::ports_table;
use super::snippets::snippets_table;
use super::tuning::tuning_table;
use super::why::why_table;
use crate::record::{Kind, Mode, Record};
use crate::sorted::SortedSet;
use crate::text::{joined, one_line};

pub fn tables(mut canvas: Canvas, records: &[Record]) -> Result<()> {
    let (predicted, records): (Vec<&Record>, Vec<&Record>) =
        records.iter().partition(|record| record.mode() == Mode::Prediction);
    if !predicted.is_empty() {
        super::predictions::predictions(&mut canvas, &predicted)?;
    }
    let mut cpus = Vec::new();
    records
        .iter()
        .for_each(|record| cpus.extend((!cpus.contains(&&record.conditions.cpu)).then_some(&record.conditions.cpu)));
    for (position, cpu) in cpus.into_iter().enumerate() {
        if position > 0 || !predicted.is_empty() {
            canvas.gap()?;
        }
        let own: Vec<&Record> = records.iter().copied().filter(|record| record.conditions.cpu == *cpu).collect();
        let (tuned, plain): (Vec<&Record>, Vec<&Record>) = own
            .iter()
            .partition(|record| record.pass().is_some_and(|pass| pass.best.is_some() || !pass.candidates.is_empty()));
        let modes: SortedSet<_> = plain.iter().map(|record| (record.mode().id_kind(), record.mode())).collect();
        let mut legend = Vec::new();
        for (_, mode) in modes {
            let of_mode: Vec<&Record> = plain.iter().copied().filter(|record| record.mode() == mode).collect();
            match mode {
                Mode::Latency => legend.extend(forms_table(&mut canvas, &of_mode, "latency")?),
                Mode::Throughput => legend.extend(forms_table(&mut canvas, &of_mode, "cycles each")?),
                Mode::Snippet | Mode::Prediction => snippets_table(&mut canvas, &of_mode)?,
                Mode::Ports => ports_table(&mut canvas, &of_mode)?,
                Mode::Core => of_mode.iter().try_for_each(|record| core_table(&mut canvas, record))?,
                Mode::Unknown => legend.extend(forms_table(&mut canvas, &of_mode, "cycles")?),
            }
            canvas.gap()?;
        }
        for (record, pass) in tuned.into_iter().filter_map(|record| Some((record, record.pass()?))) {
            tuning_table(&mut canvas, record, pass)?;
            canvas.gap()?;
        }
        let has_bound = own.iter().any(|record| record.latency().is_none() && record.kind == Some(Kind::AtMost));
        legend.extend(has_bound.then_some(BOUND));
        let mut told = SortedSet::new();
        let legend: String =
            legend.into_iter().filter(|text| told.insert(*text)).flat_map(|text| [" ", text]).collect();
        let clocks: SortedSet<String> = own.iter().map(|record| record.conditions.clock.to_string()).collect();
        canvas.paragraph(&format!(
            "Core cycles on {}, by {}.{legend}",
            one_line(&cpu.name),
            joined(clocks, " and ")
        ))?;
        for (record, pass) in own.iter().filter_map(|record| Some((record, record.pass()?))) {
            if pass.why.bound_by.is_some() {
                canvas.gap()?;
                why_table(&mut canvas, record, &if own.len() > 1 { one_line(&record.id) } else { String::new() })?;
            }
        }
    }
    Ok(())
}
