//! Clusters as a table.

use anyhow::Result;
use tiny_sort::stable::sort;

use super::grid::Column::{Number, Text, Word};
use super::grid::marked;
use super::phrases::some_of;
use super::{Canvas, Format, data};
use crate::clusters::Cluster;
use crate::record::Cycles;

pub fn clusters(mut canvas: Canvas, clusters: &[Cluster]) -> Result<()> {
    if canvas.format != Format::Table {
        return data::items(canvas, clusters);
    }
    let row = |cluster: &Cluster| {
        let mut mnemonics: Vec<&str> =
            cluster.forms.iter().filter_map(|form| form.trim_start_matches("lock ").split(' ').next()).collect();
        sort(&mut mnemonics);
        mnemonics.dedup();
        let shown = |cycles: Option<Cycles>, kind, by_convention| {
            cycles.map(|_| marked(cycles, kind, by_convention)).unwrap_or_default()
        };
        [
            shown(cluster.latency, cluster.latency_kind, cluster.by_convention),
            shown(cluster.throughput, cluster.throughput_kind, false),
            if cluster.memory { "mem" } else { "reg" }.into(),
            cluster.usage.clone().unwrap_or_default(),
            cluster.ids.len().to_string(),
            some_of(mnemonics.into_iter(), ", "),
        ]
    };
    canvas.table(
        [Number("latency"), Number("throughput"), Word(""), Text("ports"), Number("forms"), Text("mnemonics")],
        &clusters.iter().map(row).collect::<Vec<_>>(),
    )
}
