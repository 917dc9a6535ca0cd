//! An audit as a table.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use tiny_sort::stable::sort_by_key;

use super::grid::Column::{Number, Text, Word};
use super::grid::{figure, marked};
use super::html::audit_page;
use super::phrases::some_of;
use super::{Canvas, Format, data};
use crate::audit::{Aspect, Audit, Evidence, Finding, Score, Unjudged};
use crate::record::{Cpu, Cycles};
use crate::sorted::SortedMap;
use crate::text::{counted, joined, one_line};

pub struct AuditView<'a> {
    pub audit: &'a Audit<'a>,
    pub cpu: &'a Cpu,
    /// Such as `LLVM 22's znver5`.
    pub model: String,
}

/// A longer name is a list of opcodes. The class then goes by a member that has its commonest finding.
const LONGEST_CLASS: usize = 36;

fn names<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let mut seen = HashSet::new();
    let distinct: Vec<&str> = names.map(String::as_str).filter(|name| seen.insert(*name)).collect();
    some_of(distinct.into_iter(), ", ")
}

fn opcodes<'a>(findings: impl IntoIterator<Item = &'a Finding<'a>>) -> String {
    names(findings.into_iter().map(|finding| &finding.llvm))
}

fn measured(finding: &Finding) -> String {
    marked(Some(finding.measured), Some(finding.kind), finding.evidence == Evidence::OneWay)
}

/// The core's figure and the model's. Where no opcode is blamed, they are the whole loop's.
fn figures(finding: &Finding) -> [String; 2] {
    match (finding.aspect, finding.evidence) {
        (Aspect::MicroOps | Aspect::Ports, _) => [finding.measured.get(), finding.model].map(|count| count.to_string()),
        (_, Evidence::WholeLoop | Evidence::OtherLoops) => {
            [finding.loop_measured, finding.loop_model].map(|cycles| figure(cycles, None))
        }
        _ => [measured(finding), Cycles::new(finding.model).to_string()],
    }
}

/// What a finding rests on, in a line or two.
fn grounds(finding: &Finding) -> String {
    if let (Some(measured), Some(model)) = (&finding.ports_measured, &finding.ports_model) {
        return format!("core {measured}, model {model}");
    }
    let code = match &finding.path {
        Some(path) => format!("{path}: {}", finding.asm),
        None if finding.asm.is_empty() => finding.form.into(),
        None => format!("copies of {}", finding.form),
    };
    match (finding.evidence, finding.at_least) {
        (Evidence::WholeLoop, _) => format!("{code}\nno one of {} is singled out", finding.opcodes.join(", ")),
        (Evidence::OtherLoops, Some(least)) => {
            format!("{code}\nit alone takes at least {least}, not {}", finding.model)
        }
        (Evidence::OtherLoops, None) => format!("{code}\nother loads that return this way have no such gap"),
        (Evidence::OneWay, _) => {
            let [core, model] = [finding.loop_measured, finding.loop_model].map(|cycles| figure(cycles, None));
            let shift = finding.shift.filter(|shift| *shift != 0.0).map(|shift| format!("; split {shift:+}"));
            format!("{code}\nthe loop takes {core}, and {model} in the model{}", shift.unwrap_or_default())
        }
        _ => code,
    }
}

/// Findings that would read the same in a table.
fn is_alike(a: &Finding, b: &Finding) -> bool {
    const NOISE: f64 = 0.05;
    let is_near = (a.gap - b.gap).abs() <= NOISE * a.measured.get();
    is_near
        && (a.verdict, a.evidence, a.model, &a.ports_measured) == (b.verdict, b.evidence, b.model, &b.ports_measured)
}

fn class_rows(group: &[Finding]) -> Vec<[String; 4]> {
    let first = &group[0];
    let mut title = first.class.as_ref().map_or_else(|| first.llvm.clone(), ToString::to_string);
    if title.len() > LONGEST_CLASS && !title.starts_with("Write") {
        let peers = |finding: &&Finding| Reverse(group.iter().filter(|other| is_alike(finding, other)).count());
        title = format!("of {}", group.iter().min_by_key(peers).unwrap_or(first).llvm);
    }
    if let Some(total) = group.iter().map(|finding| finding.occurrences).sum::<Option<usize>>() {
        title += &format!(", {total} in the program");
    }
    let text = |text: String| [String::new(), String::new(), String::new(), text];
    let mut rows = vec![[first.aspect.to_string(), String::new(), String::new(), format!("class {title}")]];
    let mut rest: Vec<&Finding> = group.iter().collect();
    while let Some(&example) = rest.first() {
        let alike: Vec<&Finding> = rest.extract_if(.., |other| is_alike(example, other)).collect();
        let [measured, model] = figures(example);
        let is_loop = matches!(example.evidence, Evidence::WholeLoop | Evidence::OtherLoops);
        let label = if is_loop { "  loop" } else { "" };
        rows.push([label.into(), measured, model, format!("{}\n{}", opcodes(alike), grounds(example))]);
    }
    rows.extend(
        (!first.agreeing.is_empty()).then(|| text(format!("the model is right on {}", names(first.agreeing.iter())))),
    );
    rows.push(text(String::new()));
    rows
}

/// Such as `90 latencies and 1 throughput`.
fn by_aspect(findings: &[Finding]) -> String {
    let nouns = [
        (Aspect::Latency, "latency", "latencies"),
        (Aspect::Throughput, "throughput", "throughputs"),
        (Aspect::MicroOps, "count of micro-ops", "counts of micro-ops"),
        (Aspect::Ports, "choice of ports", "choices of ports"),
    ];
    let phrase = |(aspect, one, many)| match findings.iter().filter(|finding| finding.aspect == aspect).count() {
        0 => None,
        count => Some(format!("{count} {}", if count == 1 { one } else { many })),
    };
    joined(nouns.into_iter().filter_map(phrase), ", ")
}

/// One paragraph for each thing.
fn summary(view: &AuditView, groups: usize) -> Vec<String> {
    let (audit, cpu) = (view.audit, one_line(&view.cpu.name));
    let (wrong, judged) = (&audit.findings[..audit.mismatches()], counted(audit.judged, "figure"));
    let mut paragraphs = vec![match wrong.len() {
        0 => format!("{} model agrees with {cpu} on all of {judged}.", view.model),
        count => format!(
            "{} model disagrees with {cpu} on {count} of {judged}: {}. They fall into {}.",
            view.model,
            by_aspect(wrong),
            counted(groups, "group")
        ),
    }];
    paragraphs.extend(audit.caveat.clone());
    let mut reasons = SortedMap::<&str, usize>::new();
    audit.unjudged.iter().for_each(|figure| *reasons.entry(figure.reason.phrase()).or_default() += 1);
    let mut reasons = Vec::from_iter(reasons);
    sort_by_key(&mut reasons, |(_, count)| Reverse(*count));
    if !reasons.is_empty() {
        let lines = joined(reasons.iter().map(|(phrase, count)| format!("{count} {phrase}")), "\n");
        let figures = counted(audit.unjudged.len(), "more figure");
        paragraphs.push(format!("{figures} could not be judged, and --unjudged lists them:\n{lines}"));
    }
    if audit.findings.iter().any(|finding| finding.evidence == Evidence::OneWay) {
        let mut text = "~ marks an opcode's share of a round trip between register files.".to_owned();
        if audit.findings.iter().any(|finding| finding.shift.is_some_and(|shift| shift != 0.0)) {
            text += " The model shares such trips out otherwise than we do, and `split` is what was added to our share \
                     to match it.";
        }
        paragraphs.push(text);
    }
    if !audit.port_map.is_empty() {
        let pairs = joined(audit.port_map.iter().map(|(port, unit)| format!("{port} is {unit}")), ", ");
        paragraphs.push(format!("In the model's names, {pairs}."));
    }
    paragraphs
}

pub fn scores(mut canvas: Canvas, scores: &[Score]) -> Result<()> {
    match canvas.format {
        Format::Table => score_table(&mut canvas, scores),
        _ => data::items(canvas, scores),
    }
}

fn score_table(canvas: &mut Canvas, scores: &[Score]) -> Result<()> {
    let change = |before: Option<f64>, now: f64| {
        joined(before.into_iter().chain([now]).map(|share| format!("{:.1}%", share * 100.0)), " → ")
    };
    let row = |score: &Score| {
        let mean = change(score.mean_error_before, score.mean_error);
        [score.set.to_string(), score.loops.to_string(), mean, change(score.median_error_before, score.median_error)]
    };
    let columns = [Word("llvm-mca against"), Number("loops"), Number("mean error"), Number("median")];
    canvas.table(columns, &Vec::from_iter(scores.iter().map(row)))
}

pub fn audit(mut canvas: Canvas, view: &AuditView) -> Result<()> {
    let findings = &view.audit.findings;
    match canvas.format {
        Format::Table => {}
        Format::Html => return audit_page(canvas.out, view.audit, view.cpu, &view.model),
        _ => return data::items(canvas, findings),
    }
    let (mismatches, placeholders) = findings.split_at(view.audit.mismatches());
    let groups: Vec<&[Finding]> = mismatches.chunk_by(|a, b| a.group == b.group).collect();
    if !groups.is_empty() {
        let columns = [Word("aspect"), Number("measured"), Number("model"), Text("opcodes, and the loop of the first")];
        canvas.table(columns, &groups.iter().copied().flat_map(class_rows).collect::<Vec<_>>())?;
    }
    if !placeholders.is_empty() {
        let row = |alike: &[Finding]| [measured(&alike[0]), opcodes(alike)];
        let rows: Vec<_> = placeholders.chunk_by(|a, b| (a.gap - b.gap).abs() < 0.5).map(row).collect();
        canvas.table([Number("measured"), Text("opcodes whose modelled latency is the placeholder 100")], &rows)?;
        canvas.gap()?;
    }
    if !view.audit.score.is_empty() {
        score_table(&mut canvas, &view.audit.score)?;
        canvas.gap()?;
    }
    canvas.paragraph(&summary(view, groups.len()).join("\n\n"))
}

pub fn unjudged(mut canvas: Canvas, figures: &[Unjudged]) -> Result<()> {
    if canvas.format != Format::Table {
        return data::items(canvas, figures);
    }
    for alike in figures.chunk_by(|a, b| a.reason == b.reason) {
        canvas.paragraph(&format!("{}, {}: {}", alike[0].reason, counted(alike.len(), "figure"), alike[0].why))?;
        let row = |figure: &Unjudged| {
            let aspect = figure.aspect.map_or_else(|| figure.mode.to_string(), |aspect| aspect.to_string());
            [format!("  {aspect}"), figure.llvm.clone().unwrap_or_default(), figure.form.into()]
        };
        canvas.table([Word(""), Word(""), Text("")], &alike.iter().map(row).collect::<Vec<_>>())?;
        canvas.gap()?;
    }
    Ok(())
}
