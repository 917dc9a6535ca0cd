//! What a scheduling model says about each form, by way of llvm-mca's tables.

use std::collections::HashMap;
use std::fmt::{self, Display};

use anyhow::Result;
use iced_x86::Register;
use tiny_sort::stable::sort_by;

use super::classes::{self, ClassName};
use super::mca::{InstructionFigures, Mca};
use super::names::{self, MARKER, McInst};
use super::simulation::{self, Simulations};
use super::tools::{Llvm, Tool};
use crate::catalog::{Field, Form};
use crate::parallel;
use crate::record::{Loop, Mode, Record};
use crate::sorted::{SortedMap, SortedSet};

/// How many forms one run of llvm-mca is asked about.
const BATCH: usize = 2000;
/// Models give this latency to instructions that nobody has measured.
const PLACEHOLDER_LATENCY: f64 = 100.0;

/// One unit of a model's resources, such as `Zn3FP1`, or `Zn3FP45.0` for the first of two.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceUnit(pub String);

impl ResourceUnit {
    /// llvm-mca writes the unit's number as a raw byte.
    fn named(raw: &str) -> Self {
        Self(raw.chars().map(|c| if c.is_control() { u32::from(c).to_string() } else { c.into() }).collect())
    }
}

impl Display for ResourceUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Modelled {
    pub opcode: String,
    /// Unknown without llvm-exegesis.
    pub class: Option<ClassName>,
    pub latency: f64,
    pub throughput: f64,
    pub micro_ops: f64,
    /// Cycles on each unit, with those of a group spread evenly. Asked for only beside ports records.
    pub pressure: SortedMap<ResourceUnit, f64>,
}

impl Modelled {
    pub fn is_placeholder(&self) -> bool {
        self.latency == PLACEHOLDER_LATENCY
    }
}

/// Why a model says nothing about a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelGap {
    /// LLVM does not disassemble it to one opcode.
    NoOpcode,
    /// No text assembles to its opcode, and llvm-mca takes only text.
    NoText,
    /// llvm-mca refuses it.
    Unsupported,
}

pub type ModelAnswer = Result<Modelled, ModelGap>;

/// A form, and a line that assembles to its opcode.
struct Inquiry {
    form: Form,
    isa: Vec<String>,
    instruction: McInst,
    text: String,
}

fn batch(questions: &[Inquiry]) -> String {
    questions.iter().flat_map(|question| [&question.text, "\n", MARKER, "\n"]).collect()
}

/// Text does not always lead back to the opcode that it came from, so each line is assembled again.
fn keep_faithful(mc: &Tool, questions: Vec<Inquiry>) -> Result<Vec<Inquiry>> {
    let again = names::show(mc, "--assemble", &batch(&questions), questions.len())?;
    // The two directions of one register-to-register encoding are scheduled alike.
    let plain = |instruction: &McInst| instruction.opcode.replace("_REV", "");
    let checked = questions.into_iter().zip(again);
    let faithful = checked.filter(|(asked, found)| found.as_ref().map(plain) == Some(plain(&asked.instruction)));
    Ok(faithful.map(|(question, _)| question).collect())
}

struct Tables<'a> {
    model: &'a McaModel,
    with_pressure: bool,
}

impl Tables<'_> {
    /// `None` if llvm-mca refuses the batch.
    fn ask(&self, questions: &[Inquiry]) -> Result<Option<Vec<ModelAnswer>>> {
        let pressure = format!("--resource-pressure={}", self.with_pressure);
        let mut flags = vec!["--instruction-tables", &pressure];
        flags.extend((self.model.mca.tool.version >= 19).then_some("--skip-unsupported-instructions=any"));
        let Some(mut report) = self.model.mca.report(&flags, &batch(questions))? else { return Ok(None) };
        let Some(region) = report.code_regions.pop() else { return Ok(None) };

        let mut pressures = HashMap::<usize, SortedMap<ResourceUnit, f64>>::new();
        for used in region.resource_pressure_view.resource_pressure_info {
            let unit = report.target_info.resources.get(used.resource_index).map(|name| ResourceUnit::named(name));
            pressures.entry(used.instruction_index).or_default().extend(unit.map(|unit| (unit, used.resource_usage)));
        }
        let rows: Vec<(usize, (String, InstructionFigures))> =
            region.instructions.into_iter().zip(region.instruction_info_view.instruction_list).enumerate().collect();
        let groups: Vec<_> = rows.split_inclusive(|(_, (text, _))| text.trim() == MARKER).collect();
        if groups.len() != questions.len() {
            return Ok(None);
        }
        let answers = groups.into_iter().zip(questions).map(|(group, question)| match group {
            [(row, (_, figures)), _] => Ok(Modelled {
                opcode: question.instruction.opcode.clone(),
                class: None,
                latency: figures.latency,
                throughput: figures.r_throughput,
                micro_ops: figures.num_micro_opcodes,
                pressure: pressures.remove(row).unwrap_or_default(),
            }),
            _ => Err(ModelGap::Unsupported),
        });
        Ok(Some(answers.collect()))
    }

    /// Halves a batch until what llvm-mca refuses stands alone. An extension that the model lacks is
    /// given up whole, rather than one instruction at a time.
    fn ask_around_refusals(&self, questions: &[Inquiry]) -> Result<Vec<ModelAnswer>> {
        if let Some(answers) = self.ask(questions)? {
            return Ok(answers);
        }
        let is_refused = |position: usize| self.ask(&questions[position..=position]).map(|answer| answer.is_none());
        let middle = questions.len() / 2;
        let is_one_extension = questions.iter().all(|question| question.isa == questions[0].isa);
        if questions.len() <= 1 || is_one_extension && is_refused(0)? && is_refused(middle)? {
            return Ok(vec![Err(ModelGap::Unsupported); questions.len()]);
        }
        let boundaries = (1..questions.len()).filter(|&next| questions[next].isa != questions[next - 1].isa);
        let (front, back) = questions.split_at(boundaries.min_by_key(|next| next.abs_diff(middle)).unwrap_or(middle));
        Ok([self.ask_around_refusals(front)?, self.ask_around_refusals(back)?].concat())
    }

    fn answers(&self, forms: &[Form]) -> Result<HashMap<Form, ModelAnswer>> {
        let (mut answers, mut questions) = (HashMap::new(), Vec::new());
        for (&form, named) in forms.iter().zip(names::of_forms(&self.model.mc, forms)?) {
            let crashes_mca =
                form.fields().any(|field| matches!(field, Field::Special(_, Register::FS | Register::GS)));
            let gap = match named {
                None => ModelGap::NoOpcode,
                Some(_) if crashes_mca => ModelGap::Unsupported,
                Some(instruction) => {
                    let text = instruction.source(form.code);
                    questions.push(Inquiry { form, isa: form.isa(), instruction, text });
                    ModelGap::NoText
                }
            };
            answers.insert(form, Err(gap));
        }
        let mut questions = keep_faithful(&self.model.mc, questions)?;
        sort_by(&mut questions, |a, b| a.isa.cmp(&b.isa));
        let mut answered: Vec<(&Inquiry, ModelAnswer)> =
            questions.iter().zip(self.ask_around_refusals(&questions)?).collect();
        if let Ok(exegesis) = &self.model.exegesis {
            let (instructions, known): (Vec<&McInst>, Vec<&mut Modelled>) = (answered.iter_mut())
                .filter_map(|(question, answer)| Some((&question.instruction, answer.as_mut().ok()?)))
                .unzip();
            for (modelled, class) in known.into_iter().zip(classes::ask(exegesis, &self.model.mca.cpu, &instructions)?)
            {
                modelled.class = class;
            }
        }
        answers.extend(answered.into_iter().map(|(question, answer)| (question.form, answer)));
        Ok(answers)
    }
}

/// What one CPU's model says about some forms.
#[derive(Default)]
pub struct Answers {
    pub forms: HashMap<Form, ModelAnswer>,
    /// Whether a load and the operation on it count as one micro-op, as in AMD's models.
    pub fuses_loads: bool,
}

/// One CPU's model in one release of LLVM.
pub struct McaModel {
    mc: Tool,
    mca: Mca,
    /// It names the scheduling classes. All else works without it.
    exegesis: Result<Tool>,
}

impl McaModel {
    pub fn open(llvm: &Llvm, cpu: String) -> Result<Self> {
        Ok(Self { mc: llvm.mc()?, mca: Mca { tool: llvm.mca()?, cpu }, exegesis: llvm.exegesis() })
    }

    pub fn cpu(&self) -> &str {
        &self.mca.cpu
    }

    pub fn release(&self) -> u32 {
        self.mca.tool.version
    }

    pub fn why_no_classes(&self) -> Option<&anyhow::Error> {
        self.exegesis.as_ref().err()
    }

    fn fuses_loads(&self) -> Result<bool> {
        let report = self.mca.report(&["--instruction-tables"], "addq (%rax), %rbx\n")?;
        let regions = report.into_iter().flat_map(|report| report.code_regions);
        let mut rows = regions.flat_map(|region| region.instruction_info_view.instruction_list);
        Ok(rows.next().is_some_and(|figures| figures.num_micro_opcodes == 1.0))
    }

    pub fn ask(&self, records: &[&Record]) -> Result<Answers> {
        let forms =
            Vec::from_iter(records.iter().filter_map(|record| Form::with_id(&record.id)).collect::<SortedSet<_>>());
        let with_pressure = records.iter().any(|record| record.mode() == Mode::Ports);
        let tables = Tables { model: self, with_pressure };
        let fuses_loads = self.fuses_loads()?;
        let parts: Result<Vec<_>> =
            parallel::map(&Vec::from_iter(forms.chunks(BATCH)), |part| tables.answers(part)).collect();
        Ok(Answers { forms: parts?.into_iter().flatten().collect(), fuses_loads })
    }

    pub fn simulate<'a>(&self, loops: impl IntoIterator<Item = &'a Loop>) -> Result<Simulations> {
        simulation::run(&self.mc, &self.mca, loops)
    }
}

/// Such as `LLVM 22's znver5`.
impl Display for McaModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LLVM {}'s {}", self.release(), self.cpu())
    }
}
