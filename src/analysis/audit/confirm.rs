//! Keeps the mismatches that a second measurement, in other loops, shows again.

use std::collections::{HashMap, HashSet};

use super::finding::{Evidence, Obstacle, Unjudged, Verdict};
use super::hearing::Hearing;
use super::ruling::{Exhibit, Mismatch, Ruling};
use crate::catalog::Form;
use crate::record::{Key, Mode, Record};

fn is_disputed((exhibit, ruling): &(Exhibit, Ruling), chosen: &HashSet<Key>) -> bool {
    ruling.mismatch.as_ref().is_some_and(|found| found.verdict != Verdict::Placeholder)
        && chosen.contains(&exhibit.record.key())
}

/// The records, with those that were measured `again` in place of the first.
pub fn replaced<'a>(records: &[&'a Record], again: &'a [Record]) -> Vec<&'a Record> {
    let newer: HashMap<Key, &Record> = again.iter().map(|record| (record.key(), record)).collect();
    records.iter().map(|&record| newer.get(&record.key()).copied().unwrap_or(record)).collect()
}

/// What both measurements support, if they have one verdict.
fn common<'a>(first: Mismatch<'a>, second: &Mismatch) -> Option<Mismatch<'a>> {
    (first.verdict == second.verdict).then(|| Mismatch {
        evidence: if second.evidence == Evidence::WholeLoop { Evidence::WholeLoop } else { first.evidence },
        correction: first
            .correction
            .clone()
            .filter(|own| second.correction.as_ref().is_some_and(|other| own.is_like(other))),
        is_confirmed: true,
        ..first
    })
}

impl Hearing<'_> {
    /// What has to be measured again to confirm the mismatches in the `chosen` records.
    pub fn disputed(&self, chosen: &HashSet<Key>) -> Vec<(Form, Mode)> {
        let disputed = self.rulings.iter().filter(|each| is_disputed(each, chosen));
        let mut jobs: Vec<(Form, Mode)> = disputed.map(|(exhibit, _)| (exhibit.form, exhibit.record.mode())).collect();
        jobs.dedup();
        jobs
    }

    /// A mismatch that the `second` hearing lacks is no longer judged.
    pub fn confirm(&mut self, second: &Hearing, chosen: &HashSet<Key>) {
        let rulings = second.rulings.iter();
        let again: HashMap<_, _> =
            rulings.map(|(exhibit, ruling)| ((exhibit.record.key(), ruling.aspect), ruling)).collect();
        let noisy = second.unjudged.iter().filter(|figure| figure.reason == Obstacle::NotQuiet);
        let noisy: HashSet<Key> = noisy.map(|figure| Key::new(figure.id, figure.mode)).collect();
        let disputed: Vec<_> = self.rulings.extract_if(.., |each| is_disputed(each, chosen)).collect();
        for (exhibit, mut ruling) in disputed {
            let key = exhibit.record.key();
            let repeated = again.get(&(key.clone(), ruling.aspect)).and_then(|ruling| ruling.mismatch.as_ref());
            ruling.mismatch = ruling.mismatch.zip(repeated).and_then(|(first, second)| common(first, second));
            if ruling.mismatch.is_some() {
                self.rulings.push((exhibit, ruling));
            } else {
                let why = if noisy.contains(&key) { Obstacle::NotQuiet } else { Obstacle::NotConfirmed };
                self.unjudged.push(Unjudged::new(
                    exhibit.record,
                    Some(exhibit.modelled.opcode.clone()),
                    Some(ruling.aspect),
                    why,
                ));
            }
        }
    }
}
