//! The files, folders and inline code that a user names, each with a name of its own.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tiny_sort::stable::sort_by_key;

use super::assemble::Assembler;
use super::excerpt::{Excerpt, Extent};
use super::file::{ParsedFile, runnable};

use super::image::{FunctionName, is_binary};
use super::includes::Includes;
use super::limits::LARGEST_SOURCE;
use super::piece::Piece;
use crate::parallel;
use crate::record::Parameters;
use crate::text::{Source, note_input};

pub struct Input {
    pub name: String,
    pub source: Source,
}

fn stem(path: &Path) -> String {
    if path == "-" { "stdin".into() } else { path.file_stem().unwrap_or_default().to_string_lossy().into_owned() }
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { name: stem(path), source: Source::read(path, LARGEST_SOURCE)? })
    }
}

/// The assembly files in a folder and in the folders under it, by name. Links to folders are not
/// followed. Hidden files are left out, and so are pipes, sockets and devices, which may never end.
fn walk(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect);
    let mut entries: Vec<fs::DirEntry> = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    sort_by_key(&mut entries, fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            walk(&path, found)?;
        } else if path
            .extension()
            .is_some_and(|extension| ["s", "asm", "hex"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
            && fs::metadata(&path).ok().is_none_or(|target| target.is_file())
        {
            found.push(path);
        }
    }
    Ok(())
}

/// Notes as inputs the files that a path stands for, and all that they include. Their reader refuses any that are bad.
pub fn note_files(path: &Path) {
    let mut found = vec![path.to_owned()];
    let _ = walk(path, &mut found);
    found.iter().for_each(|path| note_input(path));
    let files = found.iter().filter(|path| *path != "-" && path.is_file());
    files.flat_map(|path| Source::read(path, LARGEST_SOURCE)).for_each(|source| _ = Includes::of(&source));
}

/// What the command line names.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub paths: &'a [PathBuf],
    pub code: &'a [String],
    pub hex: &'a [String],
    pub functions: &'a [FunctionName],
}

enum Found<'a> {
    File { path: PathBuf, is_from_folder: bool },
    Code(&'a str),
    Hex(&'a str),
}

fn files<'a>(paths: &[PathBuf]) -> Result<Vec<(String, Found<'a>)>> {
    let mut files = Vec::new();
    for path in paths {
        let (mut found, is_from_folder) = (Vec::new(), path.is_dir());
        if is_from_folder {
            walk(path, &mut found)?;
            ensure!(!found.is_empty(), "{} has no .s or .asm files", path.display());
        } else {
            let looks_like_code = !path.exists() && path.to_string_lossy().contains([' ', ';']);
            ensure!(!looks_like_code, "there is no file `{}`; to measure it as code, put -e before it", path.display());
            found.push(path.clone());
        }
        files.extend(found.into_iter().map(|path| (path, is_from_folder)));
    }
    let mut counts: HashMap<String, usize> = HashMap::new();
    files.iter().for_each(|(path, _)| *counts.entry(stem(path).to_lowercase()).or_default() += 1);
    // Files of one name in different folders, or with different extensions, go by their paths.
    let name =
        |path: &Path| if counts[&stem(path).to_lowercase()] > 1 { path.display().to_string() } else { stem(path) };
    Ok(files.into_iter().map(|(path, is_from_folder)| (name(&path), Found::File { path, is_from_folder })).collect())
}

fn numbered<'a>(stem: &str, texts: &'a [String], kind: fn(&'a str) -> Found<'a>) -> Vec<(String, Found<'a>)> {
    let name = |number: usize| if texts.len() == 1 { stem.into() } else { format!("{stem}-{number}") };
    (1..).zip(texts).map(|(number, text)| (name(number), kind(text))).collect()
}

fn parse(name: &str, found: &Found, assembler: &Assembler) -> Result<ParsedFile> {
    match found {
        Found::File { path, .. } if is_binary(path) => ParsedFile::of_binary(path),
        Found::File { path, .. } => {
            ParsedFile::of_text(&Source::read(path, LARGEST_SOURCE)?, &Parameters::new(), assembler)
        }
        Found::Code(code) => ParsedFile::of_text(&Source::new(name, *code), &Parameters::new(), assembler),
        Found::Hex(digits) => ParsedFile::of_hex(&Source::new(name, *digits)),
    }
}

/// For each file, what is timed of the functions that are named. A name must be in some file, but need not be in all.
fn named(parsed: &[ParsedFile], functions: &[FunctionName], extent: Extent) -> Result<Vec<Vec<Excerpt>>> {
    let mut all: Vec<Vec<Excerpt>> = vec![Vec::new(); parsed.len()];
    for name in functions {
        let found = parsed.iter().map(|file| file.named(name, extent)).collect::<Result<Vec<_>>>()?;
        if let Some(file) = parsed.first().filter(|_| found.iter().all(Vec::is_empty)) {
            return Err(file.no_such_function(name));
        }
        for (own, more) in all.iter_mut().zip(found) {
            // Two names may lead to one loop.
            let mut known: HashSet<u64> = own.iter().map(|excerpt| excerpt.entry).collect();
            own.extend(more.into_iter().filter(|excerpt| known.insert(excerpt.entry)));
        }
    }
    Ok(all)
}

/// Every piece of code that a request names, in order. None of it runs.
pub fn read(request: Request, assembler: &Assembler) -> Result<Vec<Piece>> {
    pieces(request, assembler, Extent::Survey, Ok)
}

/// Likewise, but ready to run: the resolvers of indirect functions are called, in a child.
pub fn load(request: Request, assembler: &Assembler, extent: Extent) -> Result<Vec<Piece>> {
    runnable(pieces(request, assembler, extent, ParsedFile::bound)?)
}

fn pieces(
    request: Request,
    assembler: &Assembler,
    extent: Extent,
    prepare: fn(ParsedFile) -> Result<ParsedFile>,
) -> Result<Vec<Piece>> {
    let mut found = files(request.paths)?;
    let file_count = found.len();
    found.extend(numbered("inline", request.code, Found::Code));
    found.extend(numbered("hex", request.hex, Found::Hex));
    let parsed = parallel::map(&found, |(name, found)| parse(name, found, assembler));
    let parsed = parsed.map(|file| prepare(file?)).collect::<Result<Vec<ParsedFile>>>()?;
    // Code on the command line is there to be compared with the functions, unless it is all that there is.
    let searched = if file_count == 0 { parsed.len() } else { file_count };
    let mut named =
        named(&parsed[..searched], request.functions, extent)?.into_iter().filter(|_| !request.functions.is_empty());
    let mut pieces = Vec::new();
    for ((name, found), file) in found.iter().zip(parsed) {
        for mut piece in file.pieces(name, named.next())? {
            piece.is_optional |= matches!(found, Found::File { is_from_folder: true, .. });
            piece.is_inline = !matches!(found, Found::File { .. });
            pieces.push(piece);
        }
    }
    Ok(pieces)
}
