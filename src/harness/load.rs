//! From pieces of code to snippets: each gets its data flow and its first starting state.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail, ensure};
use iced_x86::Instruction;

use super::flow::{Flow, Numbers};
use super::plan::{Given, Planner, exists};
use super::snippet::Snippet;
use super::trial::AnalyzedCode;
use crate::input::{self, Assembler, CodeShape, Extent, Piece, Request, Setting, Syntax, View};
use crate::record::Parameters;
use crate::sorted::SortedSet;
use crate::text::Source;
use crate::x86::Features;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// None goes by the look of the code.
    pub syntax: Option<Syntax>,
    /// None is `as` from PATH.
    pub assembler: Option<PathBuf>,
    pub allow_syscalls: bool,
    pub dumps: Vec<View>,
    pub settings: Vec<Setting>,
    /// In bytes. None keeps the data in the first-level cache.
    pub working_set: Option<u64>,
    /// Whether to time whole calls of functions, and at which sizes of their data, in bytes.
    pub whole: Option<Vec<u64>>,
}

impl Options {
    fn reader(&self) -> Assembler {
        Assembler { program: self.assembler.clone(), syntax: self.syntax }
    }
}

fn given(piece: &Piece, features: Features, options: &Options, size: Option<u64>) -> Result<Given> {
    let written = piece.annotations.iter().map(|(line, annotation)| (Some(*line), annotation.clone()));
    let set = options.settings.iter().map(|setting| Ok((None, setting.at(size)?)));
    let annotations = written.map(Ok).chain(set).collect::<Result<Vec<_>>>()?;
    let mut given = Given::read(&annotations, features).map_err(|(line, why)| piece.error(line, why))?;
    given.sandbox.allow_syscalls = options.allow_syscalls;
    Ok(given)
}

impl Snippet {
    pub fn new(piece: Piece, features: Features, options: &Options) -> Result<Self> {
        Self::at_size(Arc::new(piece), features, options, None)
    }

    /// Without a listed size, that of the first array serves.
    fn at_size(piece: Arc<Piece>, features: Features, options: &Options, listed: Option<u64>) -> Result<Self> {
        let size = listed.or_else(|| options.settings.iter().find_map(Setting::own_size));
        let is_called_whole = options.whole.is_some();
        if is_called_whole && piece.excerpt.shape != CodeShape::Function {
            return Err(piece.error(
                None,
                "--whole times a function, and this code does not end in `ret`; name one with --function",
            ));
        }
        if let Some(view) = options.dumps.iter().find(|view| !exists(view.register, features)) {
            bail!("--dump {view}: this CPU has no such register");
        }
        let Piece { linked, setups, excerpt, .. } = &*piece;
        let all: Vec<Instruction> = piece.instructions_with_setup().copied().collect();
        let planner = Planner {
            flow: Flow::of(linked, setups, excerpt),
            numbers: Numbers::of(&all),
            given: given(&piece, features, options, size)?,
            tables: excerpt.tables.clone(),
            dumped: options.dumps.iter().filter(|view| view.is_memory()).map(|view| view.register).collect(),
        };
        let flow = if setups.is_empty() { planner.flow.clone() } else { Flow::of(linked, &[], excerpt) };
        let (name, instructions) = (
            listed.map_or_else(|| piece.id.clone(), |size| format!("{}#{size}", piece.id)),
            excerpt.instructions.clone(),
        );
        let analyzed = AnalyzedCode { piece, planner, flow, working_set: options.working_set, is_called_whole };
        let program = analyzed.untried_program().map_err(|why| analyzed.piece.error(None, format!("{why:#}")))?;
        Ok(Self {
            name,
            size: size.filter(|_| is_called_whole),
            program,
            instructions,
            analyzed,
            harness: OnceLock::new(),
        })
    }
}

/// A snippet for each piece of code that the command line names, at each size.
pub fn gather(request: Request, features: Features, options: &Options) -> Result<Vec<Snippet>> {
    const MOST_SIZES: usize = 64;
    let listed = SortedSet::from_iter(options.whole.iter().flatten().copied());
    ensure!(listed.len() <= MOST_SIZES, "--size lists more than the limit of {MOST_SIZES} sizes");
    ensure!(
        listed.is_empty() || options.settings.iter().any(Setting::follows_size),
        "nothing follows --size; add --set 'rdx:u64 size', or an array such as --set 'rdi:u8 random'"
    );
    let extent = if options.whole.is_some() { Extent::Whole } else { Extent::Loops };
    let pieces = Vec::from_iter(input::load(request, &options.reader(), extent)?.into_iter().map(Arc::new));
    let sizes = listed.iter().copied().map(Some).chain(listed.is_empty().then_some(None));
    let all = sizes.flat_map(|size| pieces.iter().map(move |piece| (piece.clone(), size)));
    all.map(|(piece, size)| Snippet::at_size(piece, features, options, size)).collect()
}

/// One snippet for each region of the source, or one for all of it.
pub fn load(
    name: &str,
    source: &Source,
    parameters: &Parameters,
    features: Features,
    options: &Options,
) -> Result<Vec<Snippet>> {
    let pieces = input::read_source(name, source, parameters, &options.reader())?;
    pieces.into_iter().map(|piece| Snippet::new(piece, features, options)).collect()
}
