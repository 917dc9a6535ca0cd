//! The page of `audit`: a row and a dot for each finding.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::cards::{Caption, CardNumber, CardTable, captions};
use super::document::Page;
use super::plot::backdrop;
use crate::audit::{Agreement, Aspect, Audit, Finding, Score, SkipReason, Unjudged, Verdict};
use crate::record::{Cpu, Cycles, Mode, Record};
use crate::sorted::SortedMap;

const SCRIPT: &[&str] = &[
    include_str!("script/scatter.js"),
    include_str!("script/evidence.js"),
    include_str!("script/undisputed.js"),
    include_str!("script/audit.js"),
];

#[derive(Serialize)]
struct AuditRow<'a> {
    #[serde(flatten)]
    caption: Caption<'a>,
    finding: &'a Finding<'a>,
    card: CardNumber,
}

#[derive(Serialize)]
struct AgreedRow<'a> {
    #[serde(flatten)]
    caption: Caption<'a>,
    #[serde(flatten)]
    agreement: &'a Agreement<'a>,
}

fn agreed_rows<'a>(audit: &'a Audit) -> Vec<AgreedRow<'a>> {
    let records = Vec::from_iter(audit.agreed.iter().map(|agreement| agreement.record));
    audit.agreed.iter().zip(captions(&records)).map(|(agreement, caption)| AgreedRow { caption, agreement }).collect()
}

#[derive(Serialize)]
struct UnjudgedRow<'a> {
    #[serde(flatten)]
    caption: Caption<'a>,
    llvm: Option<&'a str>,
    mode: Mode,
    aspect: Option<Aspect>,
    reason: SkipReason,
}

fn unjudged_rows<'a>(audit: &'a Audit) -> Vec<UnjudgedRow<'a>> {
    let records = Vec::from_iter(audit.unjudged.iter().map(|figure| figure.record));
    let row = |(figure, caption): (&'a Unjudged, _)| {
        let Unjudged { mode, aspect, reason, .. } = *figure;
        UnjudgedRow { caption, llvm: figure.llvm.as_deref(), mode, aspect, reason }
    };
    audit.unjudged.iter().zip(captions(&records)).map(row).collect()
}

#[derive(Serialize)]
struct AuditData<'a> {
    model: &'a str,
    cpu: String,
    rows: Vec<AuditRow<'a>>,
    backdrop: Vec<[Cycles; 2]>,
    agreed: Vec<AgreedRow<'a>>,
    unjudged: Vec<UnjudgedRow<'a>>,
    /// What each reason means.
    reasons: SortedMap<SkipReason, &'a str>,
    /// The model's name for each measured port.
    port_map: Vec<[String; 2]>,
    score: &'a [Score],
    #[serde(flatten)]
    card_table: CardTable<'a>,
}

fn is_plotted(finding: &&Finding) -> bool {
    matches!(finding.aspect, Aspect::Latency | Aspect::Throughput) && finding.verdict != Verdict::Placeholder
}

/// `model` is a name such as `LLVM 22's znver5`.
pub fn audit_page(out: &mut dyn Write, audit: &Audit, cpu: &Cpu, model: &str) -> Result<()> {
    let records: Vec<&Record> = audit.findings.iter().map(|finding| finding.record).collect();
    let mut card_table = CardTable::default();
    let rows = audit.findings.iter().zip(captions(&records));
    let rows =
        rows.map(|(finding, caption)| AuditRow { caption, finding, card: card_table.add(finding.record) }).collect();
    let backdrop = backdrop(
        audit.pairs.iter().map(|(model, measured)| [*model, measured.get()]),
        audit.findings.iter().filter(is_plotted).map(|finding| [finding.model, finding.measured.get()]),
    );
    let reasons = audit.unjudged.iter().map(|figure| (figure.reason, figure.why)).collect();
    let port_map = audit.port_map.iter().map(|(port, unit)| [port.to_string(), unit.to_string()]).collect();
    let page = Page {
        title: "Scheduling model audit",
        sources: [format!("{model} model against {cpu}")].into_iter().chain(audit.caveat.clone()).collect(),
        totals: vec![
            (audit.judged, "compared"),
            (audit.mismatches(), "disagree"),
            (audit.findings.len() - audit.mismatches(), "placeholders"),
            (audit.unjudged.len(), "not judged"),
        ],
        script: SCRIPT,
    };
    let cpu = cpu.to_string();
    page.write(
        out,
        AuditData {
            model,
            cpu,
            rows,
            backdrop,
            agreed: agreed_rows(audit),
            unjudged: unjudged_rows(audit),
            reasons,
            port_map,
            score: &audit.score,
            card_table,
        },
    )
}
