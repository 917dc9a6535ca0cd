//! Text as users save it, and errors that point into it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use tiny_sort::stable::sort;

use crate::sorted::SortedSet;

/// The text of a file, with the name that errors call it by.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// A line of a [`Source`], counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line(pub usize);

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A size limit on input.
#[derive(Clone, Copy, Debug)]
pub struct MiB(pub u64);

impl MiB {
    pub const fn bytes(self) -> u64 {
        self.0 << 20
    }
}

impl Display for MiB {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} MiB", self.0)
    }
}

/// Kept here, where every input passes, so that no command can forget one and write over it.
static FILES_READ: Mutex<SortedSet<PathBuf>> = Mutex::new(SortedSet::new());

/// For a file that another program reads, or that is yet to be read.
pub fn note_input(path: &Path) {
    FILES_READ.lock().expect("no holder panics").insert(path.into());
}

/// Every input so far.
pub fn files_read() -> SortedSet<PathBuf> {
    FILES_READ.lock().expect("no holder panics").clone()
}

/// The name that errors call a file by, and its contents. `-` is standard input.
pub fn read_bytes(path: &Path, limit: MiB) -> Result<(String, Vec<u8>)> {
    let is_stdin = path == Path::new("-");
    note_input(if is_stdin { Path::new("/dev/stdin") } else { path });
    let too_large = |name: &str| format!("{name}: larger than the limit of {limit}; split it");
    let (name, input): (String, Box<dyn Read>) = if is_stdin {
        ("stdin".into(), Box::new(io::stdin()))
    } else {
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        ensure!(file.metadata()?.len() <= limit.bytes(), too_large(&name));
        (name, Box::new(file))
    };
    let mut bytes = Vec::new();
    input.take(limit.bytes() + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= limit.bytes(), too_large(&name));
    Ok((name, bytes))
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Reads a file, or standard input for `-`. Every line then ends in `\n`.
    pub fn read(path: &Path, limit: MiB) -> Result<Self> {
        let (name, bytes) = read_bytes(path, limit)?;
        let text = match encoding_rs::UTF_8.decode(&bytes).0 {
            // A sweep is too large to copy for nothing.
            Cow::Borrowed(text) if text.len() == bytes.len() => String::from_utf8(bytes)?,
            text => text.into_owned(),
        };
        let has_returns = memchr::memchr(b'\r', text.as_bytes()).is_some();
        Ok(Self::new(name, if has_returns { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }))
    }

    pub fn lines(&self) -> impl Iterator<Item = (Line, &str)> {
        (1..).map(Line).zip(self.text.lines())
    }

    pub fn error(&self, line: Line, message: impl Display) -> anyhow::Error {
        anyhow!("{}:{line}: {message}", self.name)
    }
}

/// Up to three of `known` that `typed` may be a slip for, nearest first.
pub fn near_names<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Vec<String> {
    let typed = typed.to_lowercase();
    let reach = (typed.len() / 3).clamp(1, 3);
    let mut near: Vec<(usize, String)> = known
        .into_iter()
        .filter(|name| name.as_ref().len().abs_diff(typed.len()) <= reach)
        .map(|name| {
            let distance = strsim::osa_distance(&typed, &name.as_ref().to_lowercase());
            (distance, name.as_ref().to_owned())
        })
        .filter(|(distance, _)| *distance <= reach)
        .collect();
    sort(&mut near);
    near.dedup();
    near.into_iter().take(3).map(|(_, name)| name).collect()
}

/// "; did you mean `a` or `b`?", or nothing.
pub fn did_you_mean<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> String {
    match near_names(typed, known).join("` or `") {
        names if names.is_empty() => names,
        names => format!("; did you mean `{names}`?"),
    }
}

/// With control characters spelt out, so that text from a file cannot steer a terminal. Lines stay lines.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\n' { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// A name for a place that has one line.
pub fn one_line(name: &str) -> String {
    printable(name).replace('\n', "\\n")
}

/// Text for a CSV cell, which a spreadsheet must not take for a formula.
pub fn inert(text: &str) -> String {
    let guard =
        if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) { "'" } else { "" };
    format!("{guard}{}", printable(text))
}

/// "1 form", "2 forms".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "640 B", "24 KiB", "16 MiB".
pub fn size(bytes: u64) -> String {
    match bytes {
        ..0x800 => format!("{bytes} B"),
        0x800..0x20_0000 => format!("{:.0} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.0} MiB", bytes as f64 / MiB(1).bytes() as f64),
    }
}

pub fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

/// What all the names start with.
pub fn common_start<'a>(names: &[&'a str]) -> &'a str {
    let first = names.first().copied().unwrap_or_default();
    let mut starts = (0..=first.len()).rev().filter_map(|length| first.get(..length));
    starts.find(|start| names.iter().all(|name| name.starts_with(start))).unwrap_or_default()
}
