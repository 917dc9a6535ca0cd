//! Changes in the bypass delays of a core, and in the domains of its forms.

use super::change::{Change, Difference};
use super::evidence::{RecordPair, if_proven};
use crate::record::{Domain, Domains, Latency};
use crate::sorted::SortedSet;
use crate::text::joined;

fn printed_domains(domains: Domains) -> String {
    let end = |name, domain: Option<Domain>| domain.map(|domain| format!("{name} {domain}"));
    joined(end("in", domains.input).into_iter().chain(end("out", domains.output)), ", ")
}

fn printed_bypass(latency: &Latency) -> String {
    let delays = latency.bypass.0.iter().map(|delay| format!("{}→{} {}", delay.from, delay.to, delay.cycles.get()));
    if latency.bypass.is_empty() { "none".into() } else { joined(SortedSet::from_iter(delays), ", ") }
}

/// Other delays are one change, and not one for each form. Domains are named by their delays, so they
/// are compared only where those are the same. An end that has no domain on one side is not compared.
pub fn changes<'a>(pairs: &[RecordPair<'a>]) -> Vec<Change<'a>> {
    let (mut changes, mut other_delays, mut same_delays) = (Vec::new(), Vec::new(), 0);
    for &pair in pairs {
        let Some((old, new)) = pair.old.latency().zip(pair.new.latency()) else { continue };
        if old.domains.is_empty() || new.domains.is_empty() {
            continue;
        }
        let about = |is_proof, change| Change {
            old: None,
            new: None,
            old_kind: None,
            new_kind: None,
            ..Change::between(pair, if_proven(is_proof, change))
        };
        let [before, after] = [old, new].map(printed_bypass);
        if before != after {
            other_delays.push(Change {
                old_bypass: Some(before),
                new_bypass: Some(after),
                ..about(pair.is_sure(), Difference::Bypass)
            });
            continue;
        }
        same_delays += 1;
        let ends = [old.domains.input.zip(new.domains.input), old.domains.output.zip(new.domains.output)];
        if ends.into_iter().flatten().any(|(old, new)| old != new) {
            let [old_domains, new_domains] = [old, new].map(|side| Some(printed_domains(side.domains)));
            changes.push(Change { old_domains, new_domains, ..about(pair.proves_domains(), Difference::Domains) });
        }
    }
    // Each record has the delays as they were known when it was measured, so a few may stray.
    let is_proof = other_delays.len() > same_delays;
    let surest = other_delays.into_iter().min_by_key(|change| change.change);
    changes.extend(surest.map(|found| Change { change: if_proven(is_proof, found.change), ..found }));
    changes
}
