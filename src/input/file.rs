//! From a text or a binary to its pieces.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use iced_x86::{FlowControl, Instruction};
use tiny_sort::stable::sort_by_key;

use super::annotation::Annotation;
use super::assemble::{Assembler, assemble};
use super::excerpt::{self, CodeShape, Excerpt, Extent};

use super::image::{self, FunctionName, Linked};
use super::includes::Includes;
use super::limits::LARGEST_PIECE;
use super::loops::jump_target;
use super::piece::{Format, Origin, Piece};
use super::scan::{self, MarkedRegion, Scanned};
use super::scope::{Nesting, Scoped};

use super::words::TextRow;
use super::{dialect, functions, hex, listing};
use crate::record::Parameters;
use crate::text::{Line, Source};

/// A file as it has been read, before the code to time is chosen.
pub struct ParsedFile {
    origin: Origin,
    linked: Linked,
    annotations: Vec<(Line, Annotation)>,
    regions: Vec<MarkedRegion>,
}

pub(super) fn rows<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<TextRow> {
    let mut in_block = false;
    (1..).zip(lines).map(|(number, text)| TextRow::split(Line(number), text, &mut in_block)).collect()
}

impl ParsedFile {
    pub fn of_binary(path: &Path) -> Result<Self> {
        let origin = Origin { format: Format::Binary, source: Source::new(path.display().to_string(), "") };
        Ok(Self { origin, linked: image::read_binary(path)?, annotations: Vec::new(), regions: Vec::new() })
    }

    pub fn of_hex(source: &Source) -> Result<Self> {
        let rows = rows(source.text.lines());
        let blocks = hex::blocks(source, &rows)?;
        ensure!(!blocks.is_empty(), "{}: no instructions to time; write their bytes, as in 480fafc3", source.name);
        let comments: Vec<TextRow> = rows.into_iter().map(|row| TextRow { code: String::new(), ..row }).collect();
        let Scanned { annotations, regions, .. } = scan::scan(source, &comments, None)?;
        let origin = Origin { format: Format::Hex, source: source.clone() };
        Ok(Self { origin, linked: Linked::of_blocks(&blocks), annotations, regions })
    }

    pub fn of_text(source: &Source, parameters: &Parameters, assembler: &Assembler) -> Result<Self> {
        if let Some((line, _)) = source.lines().find(|(_, text)| text.contains('\0')) {
            let why = "this is not text; save the file as UTF-8, or as UTF-16 with a byte-order mark, and give a binary by its path";
            return Err(source.error(line, why));
        }
        let plain = rows(source.text.lines());
        let listing = listing::read(&source.text, &plain);
        let mut rows = listing.as_ref().map_or(plain, |listing| rows(listing.lines.iter().map(String::as_str)));
        if listing.is_none() && hex::is_hex(&rows) {
            return Self::of_hex(source);
        }
        dialect::translate(source, &mut rows, listing.is_some())?;
        let scanned = scan::scan(source, &rows, assembler.syntax)?;
        // The assembler reads them, but no output may replace them either.
        let _ = Includes::of(source);
        let object = assemble(source, &scanned, parameters, assembler.program.as_deref());
        let object =
            object.map_err(|error| dialect::explain_failure(source).filter(|_| listing.is_none()).unwrap_or(error))?;
        let listed_at = listing.as_ref().map_or(0, |listing| listing.address);
        let linked = image::link_assembled(&object, parameters, listed_at).with_context(|| source.name.clone())?;
        let format = if listing.is_some() { Format::Listing } else { Format::Assembly };
        let origin = Origin { format, source: source.clone() };
        Ok(Self { origin, linked, annotations: scanned.annotations, regions: scanned.regions })
    }

    /// What is timed if no function is named.
    fn marked(&self) -> Result<Vec<Excerpt>> {
        let (Origin { format, source }, linked) = (&self.origin, &self.linked);
        let marked = excerpt::between_markers(linked);
        match format {
            Format::Assembly | Format::Listing if !self.regions.is_empty() => {
                excerpt::regions(source, linked, &self.regions)
            }
            _ if !marked.is_empty() => Ok(marked),
            Format::Assembly | Format::Listing => Ok(vec![excerpt::whole(source, linked)?]),
            Format::Hex => Ok(excerpt::blocks(linked)),
            Format::Binary => {
                bail!("{}: name what to time with --function; {}", source.name, functions::some_functions(linked))
            }
        }
    }

    /// Makes its indirect functions ready to be called, which runs their resolvers.
    pub fn bound(mut self) -> Result<Self> {
        let name = &self.origin.source.name;
        self.linked.bind(Path::new(name)).with_context(|| format!("{name}: cannot run its resolvers"))?;
        Ok(self)
    }

    /// What is timed of the functions of a name. It is empty if no function has it.
    pub fn named(&self, name: &FunctionName, extent: Extent) -> Result<Vec<Excerpt>> {
        functions::named(&self.linked, name, extent).with_context(|| self.origin.source.name.clone())
    }

    pub fn no_such_function(&self, name: &FunctionName) -> anyhow::Error {
        functions::no_such_function(&self.linked, name).context(self.origin.source.name.clone())
    }

    /// `excerpts` is None for what the file itself marks, or for all of it.
    pub fn pieces(self, name: &str, excerpts: Option<Vec<Excerpt>>) -> Result<Vec<Piece>> {
        let (is_named, mut excerpts) = (excerpts.is_some(), excerpts.map_or_else(|| self.marked(), Ok)?);
        let Self { origin, mut linked, annotations, regions } = self;
        if origin.format != Format::Binary {
            for instruction in excerpts.iter_mut().flat_map(|excerpt| &mut excerpt.instructions) {
                linked.relocate_global(instruction);
            }
        }
        let (origin, linked, nesting) = (Arc::new(origin), Arc::new(linked), Nesting::of(&regions));
        let (annotations, setups) = (Scoped::new(&annotations, &nesting), Scoped::new(&linked.setups, &nesting));
        let piece = |excerpt: Excerpt| {
            let enclosing = enclosing_regions(&nesting, &linked, &excerpt);
            let mut annotations: Vec<_> = annotations.within(&enclosing).cloned().collect();
            // A region's own annotations win over those for all, wherever they stand.
            sort_by_key(&mut annotations, |(line, _)| nesting.around(*line).count());
            let mut setups: Vec<Excerpt> =
                setups.within(&enclosing).filter_map(|(_, range)| Excerpt::of_range(&linked, None, range)).collect();
            // A set-up that is one loop runs to its end, like any other.
            for setup in setups.iter_mut().filter(|setup| setup.shape == CodeShape::Loop) {
                setup.shape = CodeShape::Straight;
            }
            for checked in (!is_named).then_some(&excerpt).into_iter().chain(&setups) {
                check_references(&origin, &linked, checked)?;
            }
            Ok(Piece {
                id: excerpt.name.as_ref().map_or_else(|| name.to_owned(), |part| format!("{name}:{part}")),
                remarks: remarks(&linked, &excerpt),
                is_optional: excerpt.is_variant,
                excerpt,
                setups,
                annotations,
                linked: linked.clone(),
                origin: origin.clone(),
                is_inline: false,
            })
        };
        excerpts.into_iter().map(piece).collect()
    }
}

/// The regions that hold all of a region, or the start of other code.
fn enclosing_regions<'a>(nesting: &Nesting<'a>, linked: &Linked, excerpt: &Excerpt) -> Vec<&'a MarkedRegion> {
    let holds_end = |outer: &&MarkedRegion| {
        excerpt.region.as_ref().is_none_or(|own| own.end.map_or(outer.end.is_none(), |end| outer.holds(end)))
    };
    let start = excerpt.region.as_ref().map(|own| own.begin).or(linked.line_at(excerpt.entry));
    start.into_iter().flat_map(|line| nesting.around(line)).filter(holds_end).collect()
}

/// Refuses a reference to nothing in the code that is sure to run: all before the first branch.
fn check_references(origin: &Origin, linked: &Linked, excerpt: &Excerpt) -> Result<()> {
    for instruction in &excerpt.instructions {
        let is_jump = jump_target(instruction).is_some();
        // Pasted code may jump to a label that was left behind.
        let is_leaving = || {
            let symbol = linked.external_at(instruction.near_branch_target());
            instruction.flow_control() == FlowControl::ConditionalBranch
                || origin.format != Format::Assembly
                || symbol.is_some_and(|name| name.starts_with(['.', '$']))
        };
        if let Some(why) = linked.unresolved_in(instruction).filter(|_| !(is_jump && is_leaving())) {
            return Err(origin.error(linked.line_at(instruction.ip()), why));
        } else if is_jump || instruction.flow_control() == FlowControl::Return {
            break;
        }
    }
    Ok(())
}

fn remarks(linked: &Linked, excerpt: &Excerpt) -> Vec<String> {
    let own = excerpt.range().start..=excerpt.range().end;
    let leaves = excerpt.instructions.iter().filter_map(jump_target).any(|target| !own.contains(&target));
    let on_shape = match excerpt.shape {
        CodeShape::Function if excerpt.extent != Extent::Whole => {
            Some("the code returns, so it is called as a function, and the figure includes the call and the return")
        }
        CodeShape::Straight if leaves => {
            Some("a branch leaves the code that is timed, so it was pointed at the next instruction")
        }
        CodeShape::Straight | CodeShape::Loop | CodeShape::Function => None,
    };
    let open = excerpt.region.iter().filter(|region| region.end.is_none()).map(|open| {
        format!("the region from line {} has no LLVM-MCA-END, so it runs to the end of the code", open.begin)
    });
    on_shape.map(String::from).into_iter().chain(open).chain(excerpt.omissions(linked)).collect()
}

/// Refuses pieces that are too long to run.
pub fn runnable(pieces: Vec<Piece>) -> Result<Vec<Piece>> {
    for Piece { id, excerpt, origin, .. } in &pieces {
        let bytes: usize = excerpt.instructions.iter().map(Instruction::len).sum();
        let file = &origin.source.name;
        ensure!(
            bytes as u64 <= LARGEST_PIECE.bytes(),
            "{file}: `{id}` is larger than the limit of {LARGEST_PIECE} of code; mark a part with LLVM-MCA-BEGIN"
        );
    }
    Ok(pieces)
}

/// One piece for each region of the source, or one for all of it, ready to run.
pub fn read_source(name: &str, source: &Source, parameters: &Parameters, assembler: &Assembler) -> Result<Vec<Piece>> {
    runnable(ParsedFile::of_text(source, parameters, assembler)?.bound()?.pieces(name, None)?)
}

/// Assembles a line or two on their own, such as a selector.
pub fn instructions(text: &str, program: Option<PathBuf>) -> Result<Vec<Instruction>> {
    let assembler = Assembler { program, syntax: None };
    let pieces =
        ParsedFile::of_text(&Source::new("instruction", text), &Parameters::new(), &assembler)?.pieces("", None)?;
    Ok(pieces.into_iter().flat_map(|piece| piece.excerpt.instructions).collect())
}
