//! How often each form stands in a program.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use iced_x86::{Decoder, DecoderOptions};
use object::{Architecture, Object, ObjectSection, SectionKind};

use crate::catalog::Form;

#[derive(Debug, Default)]
pub struct InstructionMix(HashMap<Form, usize>);

fn code_sections(path: &Path) -> Result<Vec<Vec<u8>>> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a file");
    let bytes = fs::read(path)?;
    let file = object::File::parse(&*bytes).ok().filter(|file| file.architecture() == Architecture::X86_64);
    let file = file.context("it is no x86-64 ELF program, library or object")?;
    file.sections().filter(|section| section.kind() == SectionKind::Text).map(|code| Ok(code.data()?.into())).collect()
}

impl InstructionMix {
    pub fn of(sections: &[Vec<u8>]) -> Self {
        let instructions = sections.iter().flat_map(|code| Decoder::new(64, code, DecoderOptions::NONE));
        let mut counts = HashMap::new();
        for form in instructions.filter_map(|instruction| Form::of_instruction(&instruction)) {
            *counts.entry(form).or_default() += 1;
        }
        Self(counts)
    }

    pub fn read(binary: &Path) -> Result<Self> {
        let mix = Self::of(&code_sections(binary).with_context(|| binary.display().to_string())?);
        ensure!(
            !mix.0.is_empty(),
            "{} has no section of code; give --weigh a program, a library or an object",
            binary.display()
        );
        Ok(mix)
    }

    pub fn count(&self, form: Form) -> usize {
        self.0.get(&form).copied().unwrap_or(0)
    }
}
