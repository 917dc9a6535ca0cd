//! Predictions as records, and the files that models come from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tiny_sort::stable::sort_by;

use super::{Pass, Prediction, predict};
use crate::catalog::Form;
use crate::harness::Snippet;
use crate::input::{CodeShape, Piece};
use crate::model::{Costs, Model, is_model_file};
use crate::query::{Resolver, ResultSet};
use crate::record::{LARGEST_FILE, Limit, Mode, ReasonKind, Record, Repetition, Status, Warning, WarningKind, Why};
use crate::sorted::SortedSet;
use crate::text::{Source, joined};

/// A sweep or a model file. Of the latter only the `wanted` forms are read.
fn read_costs(path: &Path, wanted: impl IntoIterator<Item = Form>, resolver: &Resolver) -> Result<Costs> {
    let source = Source::read(path, LARGEST_FILE)?;
    if is_model_file(&source) {
        return Costs::read(&source, wanted);
    }
    let name = source.name.clone();
    let results = ResultSet::of([Ok(source)], resolver, &|_| true)?;
    results.only_cpu().context(name)?;
    Ok(Model::of(&results.records).costs(results.records[0].conditions.clone()))
}

/// Gives each step its source line.
fn with_sources(mut why: Why, pass: &Pass, piece: &Piece) -> Why {
    for (step, instruction) in why.steps.iter_mut().zip(&pass.instructions) {
        if let Some(line) = piece.linked.source_line(instruction.ip()) {
            (step.source, step.inlined) = (Some(line.place), line.inlined);
        }
    }
    why
}

/// One model, and what to tell a user for whose code it is not enough.
pub struct Predictor {
    pub costs: Costs,
    /// None if the model was measured for this run.
    pub file: Option<PathBuf>,
}

impl Predictor {
    pub fn whole(file: &Path, resolver: &Resolver) -> Result<Self> {
        Ok(Self { costs: read_costs(file, crate::catalog::all(), resolver)?, file: Some(file.into()) })
    }

    /// The model in each file, as far as the passes need it.
    fn read<'a>(files: &[PathBuf], passes: impl Iterator<Item = &'a Pass>, resolver: &Resolver) -> Result<Vec<Self>> {
        let wanted: SortedSet<Form> = passes.flat_map(Pass::forms).collect();
        let read = |file: &PathBuf| {
            Ok(Self { costs: read_costs(file, wanted.iter().copied(), resolver)?, file: Some(file.clone()) })
        };
        files.iter().map(read).collect()
    }

    pub fn shortcomings(&self) -> Option<Warning> {
        let lacks = Vec::from_iter(self.costs.lacks().into_iter().map(|(part, _)| part));
        let remedy =
            if self.file.is_some() { "a new `opcycles sweep --mode all` has them" } else { "raise --patience" };
        (!lacks.is_empty()).then(|| {
            WarningKind::Request
                .saying(format!("the model lacks {}, so the prediction is coarser; {remedy}", joined(lacks, " and ")))
        })
    }

    /// What the model lacks for this pass, with the command that would add it.
    fn missing(&self, prediction: &Prediction) -> Option<String> {
        let (ids, foreign) = prediction.unknown_forms();
        let remedy = match &self.file {
            Some(_) => format!(
                "on that CPU, run `opcycles sweep --mode all {} -o more.yaml`, and append that file to the sweep",
                joined(&ids, " ")
            ),
            None => "`opcycles latency` says why; if the core was shared, raise --patience".into(),
        };
        let lacks =
            (!ids.is_empty()).then(|| format!("the model has no quiet figures for {}; {remedy}", joined(&ids, ", ")));
        let foreign = (!foreign.is_empty())
            .then(|| format!("`{}` cannot be measured, so no model has it", joined(foreign, "`, `")));
        foreign.or(lacks)
    }

    /// Adds the prediction and its reason to a snippet's record, if that has a figure.
    pub fn account_for(&self, snippet: &Snippet, record: &mut Record) {
        let Some(cycles) = record.cycles() else { return };
        let why = match Pass::of_snippet(snippet) {
            Some(pass) => {
                let prediction = predict(&pass, &self.costs);
                record.warnings.extend(
                    self.missing(&prediction)
                        .map(|text| WarningKind::Request.saying(text))
                        .into_iter()
                        .chain(self.shortcomings()),
                );
                with_sources(prediction.why(Some(cycles)), &pass, snippet.piece())
            }
            None => {
                let sentence =
                    "It is unexplained: its passes do not all run the same instructions, or are too long to follow.";
                Why { bound_by: Some(Limit::Unexplained), sentence: sentence.into(), ..Why::default() }
            }
        };
        record.pass_mut().into_iter().for_each(|pass| pass.why = why.clone());
    }

    fn record(&self, piece: &Piece, pass: &Result<Pass, String>) -> Record {
        let conditions =
            crate::record::Conditions { release: crate::record::Release::current(), ..self.costs.conditions.clone() };
        let mut record = conditions.record(piece.id.clone(), piece.opening(), piece.isa(), Mode::Prediction);
        let per = if piece.excerpt.shape == CodeShape::Loop { Repetition::Iteration } else { Repetition::Pass };
        let prediction = pass.as_ref().map(|pass| predict(pass, &self.costs));
        let reason = match &prediction {
            Ok(prediction) => self.missing(prediction).map(|text| ReasonKind::UnknownForm.saying(text)),
            Err(why) => Some(ReasonKind::NoLoop.saying(*why)),
        };
        record.warnings.extend(self.shortcomings());
        record.warnings.extend(piece.excerpt.omissions(&piece.linked).map(|text| WarningKind::Harness.saying(text)));
        let explained = prediction.ok().zip(pass.as_ref().ok());
        let why =
            explained.map(|(prediction, pass)| with_sources(prediction.why(None), pass, piece)).unwrap_or_default();
        if let Some(own) = record.pass_mut() {
            (own.per, own.location, own.source, own.why) = (Some(per), piece.start_location(), piece.source(), why);
        }
        match reason {
            Some(reason) => record.without_figure(Status::Skipped, reason),
            None => Record { status: Status::Predicted, ..record },
        }
    }

    /// For each piece, a record from the model in each file. With `ranks`, the slowest by the first model come first.
    pub fn records(pieces: &[Piece], files: &[PathBuf], ranks: bool, resolver: &Resolver) -> Result<Vec<Record>> {
        let passes = Vec::from_iter(pieces.iter().map(Pass::assumed));
        let predictors = Self::read(files, passes.iter().flatten(), resolver)?;
        let each = |(piece, pass)| Vec::from_iter(predictors.iter().map(|predictor| predictor.record(piece, pass)));
        let mut rows: Vec<Vec<Record>> = pieces.iter().zip(&passes).map(each).collect();
        if ranks {
            sort_by(&mut rows, |a, b| b[0].predicted().unwrap_or(0.0).total_cmp(&a[0].predicted().unwrap_or(0.0)));
        }
        Ok(rows.into_iter().flatten().collect())
    }
}

impl Pass {
    /// As it was seen to run. None if its passes differ, or are too long to follow.
    pub fn of_snippet(snippet: &Snippet) -> Option<Self> {
        Some(Self::observed(snippet.path().filter(|path| !path.is_empty())?, snippet.reset_locations()))
    }
}
