//! Result files, ours or llvm-exegesis's, merged into one set of records.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::select::Resolver;
use crate::llvm;
use crate::record::{self, Cpu, Key, LARGEST_FILE, Record};
use crate::text::Source;

#[derive(Debug, Default)]
pub struct Library {
    /// One for each CPU, form and mode.
    pub records: Vec<Record>,
    pub cpus: Vec<Cpu>,
    /// What had to be left out.
    pub remarks: Vec<String>,
    positions: HashMap<(usize, Key), usize>,
}

impl Library {
    pub fn read(paths: &[PathBuf], resolver: &Resolver) -> Result<Self> {
        let mut library = Self::default();
        for path in paths {
            let source = Source::read(path, LARGEST_FILE)?;
            let records = if llvm::is_exegesis_file(&source) {
                let opcodes = resolver.opcodes().with_context(|| format!("{} is from llvm-exegesis", source.name))?;
                let (records, remark) = llvm::import(&source, opcodes)?;
                library.remarks.extend(remark);
                records
            } else {
                record::parse(&source)?
            };
            records.into_iter().for_each(|record| library.add(record));
        }
        Ok(library)
    }

    /// A later record replaces an earlier one, unless it is of lower quality.
    fn add(&mut self, record: Record) {
        let cpu = self.cpus.iter().position(|known| known.is_same_model(&record.conditions.cpu)).unwrap_or_else(|| {
            self.cpus.push(record.conditions.cpu.clone());
            self.cpus.len() - 1
        });
        let position = *self.positions.entry((cpu, record.key())).or_insert(self.records.len());
        match self.records.get_mut(position) {
            None => self.records.push(record),
            Some(earlier) if record.standing().supersedes(earlier.standing()) => *earlier = record,
            Some(_) => {}
        }
    }

    /// The CPU, for work that makes no sense across several.
    pub fn only_cpu(&self) -> Result<&Cpu> {
        match &self.cpus[..] {
            [first, second, ..] => anyhow::bail!("the results mix CPUs ({first}, and {second}); give those of one"),
            one => one.first().context("there are no results"),
        }
    }
}
