//! The files that a snippet's text pulls in, found without assembling it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::limits::LARGEST_DATA;
use crate::text::{Source, note_input};

/// What the assembler would read besides the snippet itself.
#[derive(Default)]
pub struct Includes {
    /// Those of `.include`, at any depth.
    pub texts: Vec<Source>,
    /// Those of `.incbin`.
    pub binaries: Vec<PathBuf>,
    /// A macro makes up the name of a file, so there may be more.
    pub has_unknown: bool,
}

/// The name in quotes after each use of `directive`.
fn named_by<'a>(text: &'a str, directive: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter(|line| line.contains('.') && !line.trim_start().starts_with('#')).flat_map(move |line| {
        let starts: Vec<usize> = line.to_ascii_lowercase().match_indices(directive).map(|(start, _)| start).collect();
        starts.into_iter().filter_map(move |start| match line[start + directive.len()..].trim_start() {
            argument if argument.starts_with('\\') => Some(argument),
            argument => argument.strip_prefix('"')?.split('"').next(),
        })
    })
}

impl Includes {
    /// A file that is missing is left for the assembler to complain of, if it gets that far.
    pub fn of(source: &Source) -> Result<Self> {
        let folders = [Path::new(&source.name).parent().unwrap_or(Path::new("")), Path::new("")];
        let find = |name: &str| {
            folders.iter().filter_map(|folder| fs::canonicalize(folder.join(name)).ok()).find(|path| path.is_file())
        };
        let (mut found, mut unread, mut seen) = (Self::default(), vec![source.text.clone()], Vec::new());
        while let Some(text) = unread.pop() {
            let names = named_by(&text, ".include").chain(named_by(&text, ".incbin"));
            found.has_unknown |= names.into_iter().any(|name| name.contains('\\'));
            found.binaries.extend(named_by(&text, ".incbin").filter_map(find).inspect(|path| note_input(path)));
            for path in named_by(&text, ".include").filter_map(find) {
                if !seen.contains(&path) {
                    let included = Source::read(&path, LARGEST_DATA)?;
                    unread.push(included.text.clone());
                    found.texts.push(included);
                    seen.push(path);
                }
            }
        }
        Ok(found)
    }
}
