//! An audit, as a table and as a page.

use std::io::Write;

use anyhow::Result;

use super::grid::Column::{Number, Text, Word};
use super::grid::figure;
use super::html::{Data, Page, Style, backdrop, row, write};
use super::phrases::some_of;
use super::{Canvas, Format, data};
use crate::analysis::{Audit, Finding, Verdict};
use crate::record::{Cpu, Cycles};
use crate::text::counted;

pub struct AuditView<'a> {
    pub audit: &'a Audit<'a>,
    pub cpu: &'a Cpu,
    /// Such as `LLVM 22's znver5`.
    pub model: String,
}

fn opcodes(group: &[Finding]) -> String {
    let mut names: Vec<&str> = group.iter().map(|finding| finding.llvm).collect();
    names.dedup();
    some_of(names.into_iter(), ", ")
}

fn group_row(group: &[Finding]) -> [String; 4] {
    let first = &group[0];
    let path = first.path.as_ref().map(|path| format!(", {path}")).unwrap_or_default();
    let names = opcodes(group);
    let code = some_of(first.asm.split("; ").collect::<Vec<_>>().into_iter(), "; ");
    let code = if first.path.is_some() { &first.asm } else { &code };
    [
        first.mode.to_string(),
        figure(Some(first.measured), Some(first.kind)),
        Cycles::new(first.model).to_string(),
        format!("{names}\n{}{path}:\n{code}\n", first.form),
    ]
}

pub fn audit(mut canvas: Canvas, view: &AuditView) -> Result<()> {
    let Audit { findings, pairs, not_quiet, not_comparable } = view.audit;
    match canvas.format {
        Format::Table => {}
        Format::Html => return page(canvas.out, view),
        _ => return data::items(canvas, findings),
    }
    let (mismatches, placeholders) =
        findings.split_at(findings.partition_point(|finding| finding.verdict != Verdict::Placeholder));
    let rows: Vec<_> = mismatches.chunk_by(|a, b| a.group == b.group).map(group_row).collect();
    if !rows.is_empty() {
        canvas.table(
            [Word("mode"), Number("measured"), Number("model"), Text("opcodes, and the loop of the first")],
            &rows,
        )?;
    }
    if !placeholders.is_empty() {
        let row = |group: &[Finding]| [figure(Some(group[0].measured), Some(group[0].kind)), opcodes(group)];
        let rows: Vec<_> = placeholders.chunk_by(|a, b| a.group == b.group).map(row).collect();
        canvas.table([Number("measured"), Text("opcodes whose modelled latency is the placeholder 100")], &rows)?;
        canvas.gap()?;
    }
    canvas.paragraph(&format!(
        "{} model disagrees with {} on {} of {}, in {}. Not judged: {} with a placeholder, {not_quiet} not quiet, {not_comparable} with nothing to compare.",
        view.model,
        view.cpu.name,
        mismatches.len(),
        counted(pairs.len(), "figure"),
        counted(rows.len(), "group"),
        placeholders.len(),
    ))
}

fn page(out: &mut dyn Write, view: &AuditView) -> Result<()> {
    let audit = view.audit;
    let figures = vec![
        (audit.pairs.len().to_string(), "compared"),
        (audit.mismatches().to_string(), "disagree"),
        ((audit.findings.len() - audit.mismatches()).to_string(), "placeholders"),
        (audit.not_quiet.to_string(), "not quiet"),
        (audit.not_comparable.to_string(), "not comparable"),
    ];
    let rows = audit.findings.iter().map(|finding: &Finding| {
        let (measured, model) =
            (figure(Some(finding.measured), Some(finding.kind)), Cycles::new(finding.model).to_string());
        let cells = vec![
            finding.llvm.into(),
            finding.form.into(),
            finding.mode.to_string(),
            measured,
            model,
            finding.group.to_string(),
            finding.verdict.to_string(),
        ];
        row(
            finding.record,
            cells,
            if finding.verdict == Verdict::Placeholder {
                Vec::new()
            } else {
                vec![finding.model, finding.measured.get()]
            },
        )
    });
    let columns = [
        ("opcode", Style::Code),
        ("form", Style::Extra),
        ("mode", Style::Extra),
        ("measured", Style::Number),
        ("model", Style::Number),
        ("group", Style::Extra),
        ("verdict", Style::Tag),
    ];
    let page = Page {
        title: "Scheduling model audit",
        subtitle: format!("{} model against {}", view.model, view.cpu),
        figures,
        columns: &columns,
        json: String::new(),
    };
    let backdrop = backdrop(audit.pairs.iter().map(|(model, measured)| [*model, measured.get()]));
    write(out, page, Data { styles: Vec::new(), rows: rows.collect(), axes: Some(["model", "measured"]), backdrop })
}
