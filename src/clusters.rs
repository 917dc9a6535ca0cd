//! Forms that measure alike, as candidates for one scheduling class.

use std::collections::HashMap;

use serde::Serialize;
use tiny_sort::stable::{sort_by, sort_by_key};

use crate::record::{Cycles, Kind, Ports, Quality, Quantity, Record, Stated, Tolerance, best_figures};
use crate::sorted::SortedMap;

#[derive(Clone, Debug, Serialize)]
pub struct Cluster<'a> {
    /// The medians of its members.
    pub latency: Option<Cycles>,
    pub latency_kind: Option<Kind>,
    pub throughput: Option<Cycles>,
    pub throughput_kind: Option<Kind>,
    pub memory: bool,
    pub ids: Vec<&'a str>,
    pub forms: Vec<&'a str>,
    /// Those of every member, where the file has ports.
    pub slots: Option<u32>,
    pub usage: Option<String>,
    /// Whether `latency` is a one-way figure.
    pub by_convention: bool,
}

#[derive(Clone, Copy)]
struct Member<'a> {
    id: &'a str,
    form: &'a str,
    /// Latency, then throughput.
    figures: [Option<Stated>; 2],
    ports: Option<&'a Ports>,
}

impl Member<'_> {
    fn cycles(&self, axis: usize) -> f64 {
        self.figures[axis].map_or(0.0, |figure| figure.cycles.get())
    }
}

/// Cuts members into runs, none of which strays beyond the tolerance from its centre. Linking each
/// to its neighbour instead would let a trail of noise join one latency to the next.
fn split<'a>(mut members: Vec<Member<'a>>, axis: usize, tolerance: Tolerance) -> Vec<Vec<Member<'a>>> {
    sort_by(&mut members, |a, b| a.cycles(axis).total_cmp(&b.cycles(axis)));
    let mut runs = Vec::new();
    while !members.is_empty() {
        // Each run is centred on the densest spot left, so that a stray cannot cut a crowd in two.
        let near = |centre: f64| {
            let start = members.partition_point(|member| tolerance.separates(member.cycles(axis), centre));
            start..members.partition_point(|member| !tolerance.separates(centre, member.cycles(axis)))
        };
        let densest = members.iter().map(|member| near(member.cycles(axis))).max_by_key(ExactSizeIterator::len);
        runs.push(members.drain(densest.unwrap_or(0..1)).collect());
    }
    runs
}

fn summarise(mut members: Vec<Member>, memory: bool) -> Cluster {
    let mut median = |axis| {
        sort_by(&mut members, |a, b| a.cycles(axis).total_cmp(&b.cycles(axis)));
        members[members.len() / 2].figures[axis]
    };
    let medians = [median(0), median(1)];
    let by_convention = medians[0].is_some_and(|figure| figure.by_convention);
    let [(latency, latency_kind), (throughput, throughput_kind)] =
        medians.map(|median| median.map(|figure| (figure.cycles, figure.kind)).unzip());
    sort_by_key(&mut members, |member| (member.form, member.id));
    let (slots, usage) = members[0].ports.map_or((None, None), |ports| (ports.slots, ports.printed_usage()));
    let (ids, forms) = members.iter().map(|member| (member.id, member.form)).unzip();
    Cluster { latency, latency_kind, throughput, throughput_kind, memory, ids, forms, slots, usage, by_convention }
}

/// The largest first. Forms with a figure that is not quiet are left out.
pub fn clusters(records: &[Record], tolerance: Option<Tolerance>) -> Vec<Cluster<'_>> {
    let mut forms: HashMap<&str, Member> = HashMap::new();
    for (axis, quantity) in [Quantity::Latency, Quantity::Throughput].into_iter().enumerate() {
        for record in best_figures(records, quantity).into_iter().filter(|record| record.typed.is_none()) {
            let blank = Member { id: &record.id, form: &record.form, figures: [None; 2], ports: None };
            forms.entry(&record.id).or_insert(blank).figures[axis] = record.stated();
        }
    }
    for record in records.iter().filter(|record| record.typed.is_none() && record.mode().quantity().is_some()) {
        if record.quality.is_some_and(|quality| quality != Quality::Quiet) {
            forms.remove(&*record.id);
        } else if let Some(member) = forms.get_mut(&*record.id).filter(|_| record.cycles.is_some()) {
            member.ports = member.ports.or(record.ports());
        }
    }
    let mut alike: SortedMap<_, Vec<Member>> = SortedMap::new();
    for member in forms.into_values().filter(|member| member.figures != [None; 2]) {
        let ports = member.ports.map(|ports| (ports.slots, ports.printed_usage()));
        alike
            .entry((member.id.contains(".mem"), member.figures.map(|figure| figure.map(Stated::marks)), ports))
            .or_default()
            .push(member);
    }
    let tolerances = [0.2, 0.03].map(|cycles| tolerance.unwrap_or(Tolerance { cycles, share: 0.05 }));
    let mut clusters = Vec::new();
    for ((memory, ..), members) in alike {
        let runs = split(members, 0, tolerances[0]).into_iter().flat_map(|run| split(run, 1, tolerances[1]));
        clusters.extend(runs.map(|run| summarise(run, memory)));
    }
    sort_by_key(&mut clusters, |cluster| (std::cmp::Reverse(cluster.ids.len()), cluster.ids[0]));
    clusters
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::samples::{latency, path, throughput};
    use crate::record::{Outcome, PortName, Term};

    #[test]
    fn forms_cluster_by_both_figures_and_noise_does_not_bridge_clusters() {
        let figures = [
            ("a", 3.0, 1.0),
            ("b", 3.01, 1.0),
            ("c", 2.99, 1.01),
            ("d", 3.0, 0.5),
            ("e", 3.35, 1.0),
            ("f", 3.7, 1.0),
            ("g", 4.0, 1.0),
        ];
        let both =
            |(id, wait, pace)| [latency(id, id, vec![path("op0", "op0", wait, Kind::Exact)]), throughput(id, id, pace)];
        let records: Vec<Record> = figures.into_iter().flat_map(both).collect();
        let found: Vec<String> = clusters(&records, None).iter().map(|cluster| cluster.ids.concat()).collect();
        assert_eq!(found, ["abc", "d", "e", "f", "g"]);
    }

    #[test]
    fn forms_with_one_bound_cluster_by_their_one_way_latencies() {
        let records = [("a", 4.0), ("b", 3.0), ("c", 4.0)].map(|(id, cycles)| {
            let trip = path("op1", "op0", 6.0, Kind::AtMost);
            latency(id, id, vec![crate::record::Path { one_way: Some(Cycles::new(cycles)), ..trip }])
        });
        let found = clusters(&records, None);
        assert_eq!(Vec::from_iter(found.iter().map(|cluster| cluster.ids.concat())), ["ac", "b"]);
        assert_eq!((found[0].latency, found[0].by_convention), (Some(Cycles::new(4.0)), true));
    }

    #[test]
    fn forms_that_time_alike_on_other_ports_are_apart() {
        let on = |(id, port): (&str, &str)| {
            let usage = Some(vec![Term { count: 1.0, ports: vec![PortName(port.into())] }]);
            Record {
                outcome: Outcome::Ports(Ports { slots: Some(1), usage, ..Ports::default() }),
                ..throughput(id, id, 1.0)
            }
        };
        let records = [("a", "v0"), ("b", "v1"), ("c", "v0")].map(on);
        let found: Vec<_> =
            clusters(&records, None).into_iter().map(|found| (found.ids.concat(), found.usage.unwrap())).collect();
        assert_eq!(found, [("ac".into(), "1×v0".into()), ("b".into(), "1×v1".into())]);
    }
}
