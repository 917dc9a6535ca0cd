//! A result file that takes records as they finish, and survives being cut off at any byte.
//!
//! A record is appended with one write. A later record for the same form and mode supersedes an
//! earlier one, and [`Journal::compact`] rewrites the file without those. Only offsets are kept in
//! memory, and documents are copied as text, so keys that this version does not know survive.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::conditions::Cpu;
use super::model::Record;
use super::output;
use super::read::{LARGEST_FILE, parse_document};
use super::standing::{Key, Standing};
use super::yaml::{self, Document};
use crate::text::Source;

struct Entry {
    bytes: Range<u64>,
    standing: Standing,
}

pub struct Journal {
    path: PathBuf,
    /// Locked for as long as the journal lives.
    file: File,
    length: u64,
    entries: HashMap<Key, Entry>,
}

fn open_locked(path: &Path) -> Result<File> {
    output::lock(path)?
        .with_context(|| format!("another sweep is writing {}; wait for it, or name another file", path.display()))
}

/// The stream without a last record that a crash cut short. Text that we cannot have written stays,
/// so that it is refused.
fn without_torn_tail(source: &Source) -> &str {
    const OPENING: &str = "---\nschema: 1\n";
    let text = source.text.trim_end_matches('\0');
    let start = text.rfind("\n-").map_or(0, |newline| newline + 1);
    let text = if OPENING.starts_with(&text[start..]) { &text[..start] } else { text };
    let start = text.rfind("\n---\n").map_or(0, |newline| newline + 1);
    let last = &text[start..];
    let ends = last.lines().any(|line| line.strip_prefix("seed: ").is_some_and(|seed| !seed.is_empty()));
    if last.starts_with(OPENING) && !ends { &text[..start] } else { text }
}

impl Journal {
    /// Starts an empty file, in place of any that is there.
    pub fn create(path: &Path) -> Result<Self> {
        let file = open_locked(path)?;
        file.set_len(0)?;
        Ok(Self { path: path.to_owned(), file, length: 0, entries: HashMap::new() })
    }

    /// Takes up an earlier file. One that is damaged, foreign or from another CPU is left as it is.
    pub fn resume(path: &Path, cpu: &Cpu) -> Result<Self> {
        let _lock = open_locked(path)?;
        let source = Source::read(path, LARGEST_FILE)?;
        let documents = yaml::documents(without_torn_tail(&source));
        let survey = |document: &Document| {
            let record = parse_document(&source, document)?;
            if !record.conditions.cpu.is_same_model(cpu) {
                let why =
                    format!("measured on another CPU, {}; this is {cpu}. Sweep into a new file", record.conditions.cpu);
                return Err(source.error(document.line, why));
            }
            Ok((record.key(), record.standing()))
        };
        let surveyed: Vec<Result<_>> = documents.par_iter().map(survey).collect();
        let surveyed = surveyed.into_iter().collect::<Result<Vec<_>>>()?;

        // Written out again, the file is plain UTF-8 with whole records, whatever saved it last.
        let (mut entries, mut length) = (HashMap::new(), 0);
        let file = output::replace(path, |out| {
            for (document, (key, standing)) in documents.iter().zip(surveyed) {
                let marker = if document.text.starts_with("---") { "" } else { "---\n" };
                let text = format!("{marker}{}\n", document.text.trim_end());
                out.write_all(text.as_bytes())?;
                if entries.get(&key).is_none_or(|earlier: &Entry| standing.supersedes(earlier.standing)) {
                    entries.insert(key, Entry { bytes: length..length + text.len() as u64, standing });
                }
                length += text.len() as u64;
            }
            Ok(())
        })?;
        Ok(Self { path: path.to_owned(), file, length, entries })
    }

    pub fn standing(&self, key: &Key) -> Option<Standing> {
        self.entries.get(key).map(|entry| entry.standing)
    }

    /// `text` is the record as a YAML document. After an error the file ends with the record before.
    pub fn append(&mut self, record: &Record, text: &str) -> Result<()> {
        if self.standing(&record.key()).is_some_and(|earlier| !record.standing().supersedes(earlier)) {
            return Ok(());
        }
        if let Err(error) = self.file.write_all_at(text.as_bytes(), self.length) {
            let _ = self.file.set_len(self.length);
            bail!(
                "cannot write {}: {error}. The records so far are safe; make room and add --resume",
                self.path.display()
            );
        }
        let bytes = self.length..self.length + text.len() as u64;
        self.length = bytes.end;
        self.entries.insert(record.key(), Entry { bytes, standing: record.standing() });
        Ok(())
    }

    /// Leaves the file with no record for these keys.
    pub fn withdraw<'a>(&mut self, keys: impl IntoIterator<Item = &'a Key>) -> Result<()> {
        keys.into_iter().for_each(|key| _ = self.entries.remove(key));
        self.rewrite(&[])
    }

    /// Leaves one record for each key: any that `order` does not name, and then those in `order`.
    pub fn compact(mut self, order: &[Key]) -> Result<()> {
        self.rewrite(order).context("every record is safe, but some are there twice; make room and add --resume")
    }

    fn rewrite(&mut self, order: &[Key]) -> Result<()> {
        let places: HashMap<&Key, usize> = order.iter().zip(0..).collect();
        let mut entries: Vec<_> = self.entries.iter_mut().collect();
        entries.sort_by_cached_key(|(key, entry)| (places.get(key).copied(), entry.bytes.start));
        let mut text = Vec::new();
        self.file = output::replace(&self.path, |out| {
            for (_, Entry { bytes, .. }) in &entries {
                text.resize((bytes.end - bytes.start) as usize, 0);
                self.file.read_exact_at(&mut text, bytes.start)?;
                out.write_all(&text)?;
            }
            Ok(())
        })?;
        self.length = 0;
        for (_, Entry { bytes, .. }) in entries {
            *bytes = self.length..self.length + (bytes.end - bytes.start);
            self.length = bytes.end;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::record::{Quality, samples};

    #[test]
    fn a_file_cut_at_any_byte_keeps_its_whole_records() {
        let records = samples::records();
        let [first, second] = [0, 1].map(|index| yaml::document(&records[index]).unwrap());
        let stream = format!("{first}{second}");
        for cut in 0..=stream.len() {
            let source = Source::new("cut", &stream[..cut]);
            let kept = yaml::documents(without_torn_tail(&source));
            // A record is whole once its last value is there, with or without the newline.
            let whole = [first.len(), stream.len()].iter().filter(|&&end| cut + 1 >= end).count();
            assert_eq!(kept.len(), whole, "cut at {cut}");
            for (document, record) in kept.iter().zip(&records) {
                assert_eq!(&parse_document(&source, document).unwrap(), record);
            }
        }
    }

    #[test]
    fn the_last_record_for_a_key_wins_and_unknown_keys_survive() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cpu.yaml");
        let records = samples::records();
        let kept = yaml::document(&records[1]).unwrap() + "remark: mine\n";
        let busy = Record { quality: Some(Quality::Busy), ..records[0].clone() };
        fs::write(&path, yaml::document(&busy).unwrap() + &kept).unwrap();

        let mut journal = Journal::resume(&path, &busy.conditions.cpu).unwrap();
        assert!(!journal.standing(&busy.key()).unwrap().is_final());
        let better = yaml::document(&records[0]).unwrap();
        journal.append(&records[0], &better).unwrap();
        journal.compact(&[busy.key()]).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), kept + &better);
    }
}
