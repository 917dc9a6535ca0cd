//! What a scheduling model says about each form, by way of llvm-mca.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};
use iced_x86::{EncodingKind, Register};
use rayon::prelude::*;
use serde::Deserialize;

use super::TRIPLE;
use super::names::{self, MARKER, McInst};
use super::tools::{Llvm, Tool};
use crate::catalog::{Field, Form};
use crate::record::Record;

#[derive(Clone, Debug, PartialEq)]
pub struct Modelled {
    pub opcode: String,
    pub latency: f64,
    pub throughput: f64,
}

impl Modelled {
    /// Models give this latency to instructions that nobody has measured.
    pub fn is_placeholder(&self) -> bool {
        self.latency == 100.0
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Report {
    code_regions: Vec<Region>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Region {
    instruction_info_view: View,
    instructions: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct View {
    instruction_list: Vec<Figures>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Figures {
    latency: f64,
    #[serde(default)]
    r_throughput: f64,
}

/// A form's position in the list asked about, its opcode, and a line that assembles to that opcode.
struct Line {
    position: usize,
    isa: Vec<String>,
    opcode: String,
    text: String,
}

fn batch<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.flat_map(|line| [line, "\n", MARKER, "\n"]).collect()
}

/// llvm-mca takes text, and text does not always lead back to the opcode that it came from: an EVEX
/// form becomes VEX unless told not to. So each line is assembled again, and dropped if it strays.
fn faithful_lines(mc: &Tool, forms: &[Form]) -> Result<Vec<Line>> {
    let crashes_mca =
        |form: &Form| form.fields().any(|field| matches!(field, Field::Special(_, Register::FS | Register::GS)));
    let named =
        names::of_forms(mc, forms)?.into_iter().zip(forms).enumerate().filter(|(_, (_, form))| !crashes_mca(form));
    let lines: Vec<Line> = named
        .filter_map(|(position, (entry, form))| {
            let McInst { opcode, text, .. } = entry?;
            let prefix =
                if form.code.encoding() == EncodingKind::EVEX && !text.starts_with('{') { "{evex} " } else { "" };
            Some(Line { position, isa: form.isa(), opcode, text: format!("{prefix}{text}") })
        })
        .collect();
    let output =
        mc.run(&["--show-inst", &format!("--triple={TRIPLE}")], &batch(lines.iter().map(|line| &*line.text)))?;
    let again = names::parse_listing(&String::from_utf8_lossy(&output.stdout));
    if again.len() != lines.len() {
        bail!("{} failed: {:.300}", mc.path.display(), String::from_utf8_lossy(&output.stderr));
    }
    // The two directions of one register-to-register encoding are scheduled alike.
    let is_same = |line: &Line, found: &McInst| line.opcode.replace("_REV", "") == found.opcode.replace("_REV", "");
    Ok(lines
        .into_iter()
        .zip(again)
        .filter(|(line, found)| found.as_ref().is_some_and(|found| is_same(line, found)))
        .map(|(line, _)| line)
        .collect())
}

/// `None` if llvm-mca refuses the batch.
fn ask(mca: &Tool, cpu: &str, lines: &[Line]) -> Result<Option<Vec<Option<Figures>>>> {
    let (triple, cpu_flag) = (format!("--mtriple={TRIPLE}"), format!("--mcpu={cpu}"));
    let mut arguments = vec![&*triple, &cpu_flag, "--instruction-tables", "--json", "--resource-pressure=false"];
    arguments.extend((mca.version >= 19).then_some("--skip-unsupported-instructions=any"));
    let output = mca.run(&arguments, &batch(lines.iter().map(|line| &*line.text)))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    if complaint.contains("not a recognized processor")
        || complaint.contains("unable to find instruction-level scheduling")
    {
        bail!(
            "LLVM {} has no model named `{cpu}`; choose one with --mcpu (`llvm-mca -mcpu=help` lists them), or use a newer LLVM",
            mca.version
        );
    }
    let Some(region) =
        serde_json::from_slice::<Report>(&output.stdout).ok().and_then(|mut report| report.code_regions.pop())
    else {
        return Ok(None);
    };
    let rows: Vec<_> = region.instructions.iter().zip(region.instruction_info_view.instruction_list).collect();
    let groups = rows.split_inclusive(|(text, _)| text.trim() == MARKER);
    let figures: Vec<_> =
        groups.map(|group| if let [(_, figures), _] = group { Some(*figures) } else { None }).collect();
    Ok((figures.len() == lines.len()).then_some(figures))
}

/// Halves a batch until what llvm-mca refuses stands alone. An extension that the model lacks is
/// given up whole, rather than one instruction at a time.
fn ask_around_refusals(mca: &Tool, cpu: &str, lines: &[Line]) -> Result<Vec<Option<Figures>>> {
    if let Some(figures) = ask(mca, cpu, lines)? {
        return Ok(figures);
    }
    let is_refused = |position: usize| ask(mca, cpu, &lines[position..=position]).map(|answer| answer.is_none());
    let middle = lines.len() / 2;
    if lines.len() <= 1 || lines.iter().all(|line| line.isa == lines[0].isa) && is_refused(0)? && is_refused(middle)? {
        return Ok(vec![None; lines.len()]);
    }
    let boundaries = (1..lines.len()).filter(|&position| lines[position].isa != lines[position - 1].isa);
    let (front, back) = lines.split_at(boundaries.min_by_key(|position| position.abs_diff(middle)).unwrap_or(middle));
    Ok([ask_around_refusals(mca, cpu, front)?, ask_around_refusals(mca, cpu, back)?].concat())
}

fn model_of_part(mc: &Tool, mca: &Tool, cpu: &str, forms: &[Form]) -> Result<Vec<Option<Modelled>>> {
    let mut lines = faithful_lines(mc, forms)?;
    lines.sort_by(|a, b| a.isa.cmp(&b.isa));
    let mut modelled = vec![None; forms.len()];
    for (figures, line) in ask_around_refusals(mca, cpu, &lines)?.into_iter().zip(lines) {
        modelled[line.position] = figures.map(|figures| Modelled {
            opcode: line.opcode,
            latency: figures.latency,
            throughput: figures.r_throughput,
        });
    }
    Ok(modelled)
}

/// What one CPU's model says about some forms.
pub struct Model {
    /// Such as `LLVM 22's znver5`.
    pub name: String,
    by_id: HashMap<String, Modelled>,
}

impl Model {
    pub fn ask(llvm: &Llvm, cpu: &str, records: &[Record]) -> Result<Self> {
        let (mc, mca) = (llvm.mc()?, llvm.mca()?);
        let forms =
            Vec::from_iter(records.iter().filter_map(|record| Form::with_id(&record.id)).collect::<BTreeSet<Form>>());
        let parts: Result<Vec<_>> = forms.par_chunks(4000).map(|part| model_of_part(&mc, &mca, cpu, part)).collect();
        let known = forms
            .iter()
            .zip(parts?.concat())
            .filter_map(|(form, modelled)| Some((form.id().to_lowercase(), modelled?)));
        Ok(Self { name: format!("LLVM {}'s {cpu}", mca.version), by_id: known.collect() })
    }

    pub fn of(&self, record: &Record) -> Option<&Modelled> {
        self.by_id.get(&record.id.to_lowercase())
    }
}
