//! A document to a value, within limits that no result comes near.

use anyhow::Result;
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Options};

use super::block::{self, DEEPEST};
use super::stream::Document;
use crate::text::{Line, Source};

const MOST_ALIASES: usize = 10_000;
/// How many times its own size aliases may make a document.
const MOST_GROWTH: usize = 8;
/// About how many bytes a key or a value takes when it is written out.
const BYTES_PER_EVENT: usize = 8;

/// What comes between a library's complaint and its place.
const AT_LINE: &str = " at line ";

/// Why a document could not be read.
#[derive(Debug)]
pub struct ParseError {
    pub line: Line,
    pub message: String,
    pub is_past_limit: bool,
}

impl ParseError {
    /// Takes a library's complaint about the `within`th line of a document.
    pub fn new(document: &Document, within: usize, complaint: &str) -> Self {
        const LONGEST: usize = 200;
        // The library's own line numbers count from the start of the document.
        let message = complaint.split(AT_LINE).next().unwrap_or_default().chars().take(LONGEST).collect();
        Self { line: Line(document.line.0 + within.saturating_sub(1)), message, is_past_limit: false }
    }
}

/// Each list or map that an error leaves may add its own place, so the first is the innermost.
fn first_line_named(complaint: &str) -> Option<usize> {
    complaint.split(AT_LINE).skip(1).find_map(|place| place.split_once(", column ")?.0.parse().ok())
}

/// What is written out costs no more than the text itself, so only depth and aliases have a limit.
fn options(length: usize) -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST,
            flow_nesting_limit: DEEPEST,
            max_aliases: MOST_ALIASES,
            max_anchors: MOST_ALIASES,
            enforce_alias_anchor_ratio: false,
            max_total_scalar_bytes: MOST_GROWTH * length,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_GROWTH * length / BYTES_PER_EVENT },
        // `n` is the name of many a parameter.
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::PassThrough,
        with_snippet: false,
    }
}

fn limit_passed(error: &Error) -> Option<String> {
    let is_too_deep = error.to_string().contains("recursion limit");
    match error.original_error() {
        _ if is_too_deep || matches!(error.budget_breach(), Some(BudgetBreach::Depth { .. })) => {
            Some(format!("nested deeper than the limit of {DEEPEST} levels, which no result is"))
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => Some(format!(
            "past the limit of {MOST_ALIASES} aliases that make a document {MOST_GROWTH} times as large; \
             write them out, as `yq 'explode(.)'` does"
        )),
        _ => None,
    }
}

impl Document<'_> {
    /// The limit that the document is past, if any.
    fn past_limit(&self) -> Option<ParseError> {
        let error = serde_saphyr::from_str_with_options::<IgnoredAny>(self.text, options(self.text.len())).err()?;
        let within = error.location().map_or(0, |place| place.line() as usize);
        Some(ParseError { is_past_limit: true, ..ParseError::new(self, within, &limit_passed(&error)?) })
    }

    /// Reads any YAML, and says what is wrong with it.
    pub(super) fn read_in_full<T: DeserializeOwned>(&self) -> Result<T, ParseError> {
        let mut track = serde_path_to_error::Track::new();
        let read = serde_saphyr::with_deserializer_from_str_with_options(self.text, options(self.text.len()), |yaml| {
            let tracked = serde_path_to_error::Deserializer::new(yaml, &mut track);
            // Erased, or the parser would be compiled again for every type within `T`. Its errors come back as text.
            erased_serde::deserialize(&mut <dyn erased_serde::Deserializer>::erase(tracked)).map_err(Error::custom)
        });
        read.map_err(|error| {
            let (complaint, keys) = (error.to_string(), track.path());
            let within = first_line_named(&complaint).unwrap_or(0);
            self.past_limit().unwrap_or_else(|| match keys.iter().len() {
                0 => ParseError::new(self, within, &complaint),
                _ => ParseError::new(self, within, &format!("{keys}: {complaint}")),
            })
        })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ParseError> {
        block::read(self.body()).or_else(|_| self.read_in_full())
    }

    pub fn parse<T: DeserializeOwned>(&self, source: &Source) -> Result<T> {
        self.read().map_err(|error| source.error(error.line, error.message))
    }
}
