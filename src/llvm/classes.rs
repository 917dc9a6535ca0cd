//! Scheduling classes, which of LLVM's installed tools only llvm-exegesis names.
//!
//! A class is named for its writes and reads, as `WriteFAddXLd_ReadAfterVecXLd` is. Opcodes that any
//! CPU's model overrides get a class of their own, named for all of them: `PMULUDQrr_VPMULUDQrr`.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use serde::Serialize;
use tiny_sort::stable::sort;

use super::TRIPLE;
use super::export::Entry;
use super::names::{McInst, Opcodes};
use super::tools::Tool;
use crate::catalog::Form;
use crate::sorted::SortedMap;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ClassName(pub String);

impl ClassName {
    /// The name without its reads, which is how a model's file spells it.
    pub fn writes(&self) -> &str {
        self.0.split("_Read").next().unwrap_or(&self.0)
    }
}

impl Display for ClassName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The class of each instruction. The CPU matters only where a class has variants.
pub fn ask(exegesis: &Tool, cpu: &str, instructions: &[&McInst]) -> Result<Vec<Option<ClassName>>> {
    let mut classes = vec![None; instructions.len()];
    if instructions.is_empty() {
        return Ok(classes);
    }
    let entries = instructions.iter().enumerate();
    let input: Result<String> = entries
        .map(|(position, instruction)| Entry::untimed(instruction, position.to_string(), cpu).document())
        .collect();
    let (triple, cpu) = (format!("-mtriple={TRIPLE}"), format!("-mcpu={cpu}"));
    let mut flags = vec![
        "-mode=analysis",
        "-benchmarks-file=/dev/stdin",
        "-analysis-clustering=naive",
        "-analysis-clusters-output-file=-",
        &cpu,
    ];
    flags.extend((exegesis.version >= 16).then_some(&*triple));
    let output = exegesis.run(&flags, &input?)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} failed: {complaint:.300}", exegesis.path.display());
    for row in csv::ReaderBuilder::new().flexible(true).from_reader(&*output.stdout).into_records() {
        let row = row?;
        let slot = row.get(2).and_then(|config| classes.get_mut(config.parse::<usize>().ok()?));
        if let (Some(slot), Some(class)) = (slot, row.get(3)) {
            *slot = Some(ClassName(class.into()));
        }
    }
    Ok(classes)
}

/// The forms of each class.
pub struct Classes(SortedMap<ClassName, Vec<Form>>);

impl Classes {
    pub fn ask(exegesis: &Tool, cpu: &str, opcodes: &Opcodes) -> Result<Self> {
        let (forms, instructions): (Vec<Form>, Vec<&McInst>) = opcodes.instructions().unzip();
        let mut members = SortedMap::<ClassName, Vec<Form>>::new();
        for (form, class) in forms.into_iter().zip(ask(exegesis, cpu, &instructions)?) {
            class.into_iter().for_each(|class| members.entry(class).or_default().push(form));
        }
        Ok(Self(members))
    }

    /// In any letter case, and with or without the class's reads.
    pub fn forms(&self, name: &str) -> Vec<Form> {
        let is_named = |class: &ClassName| [&class.0, class.writes()].iter().any(|own| own.eq_ignore_ascii_case(name));
        let mut forms: Vec<Form> =
            self.0.iter().filter(|(class, _)| is_named(class)).flat_map(|(_, forms)| forms).copied().collect();
        sort(&mut forms);
        forms
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(ClassName::writes)
    }
}
