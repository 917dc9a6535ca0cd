//! A document to a value, or to the line that is wrong.

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::stream::Document;
use super::tree::{Node, Tree};
use super::typed::Mismatch;
use super::{block, parse};
use crate::text::{Line, Source};

/// Why a document could not be read.
#[derive(Debug)]
pub struct ParseError {
    pub line: Line,
    pub message: String,
    pub is_past_limit: bool,
}

impl ParseError {
    /// Takes a complaint about the `within`th line of a document.
    pub fn new(document: &Document, within: usize, complaint: &str) -> Self {
        const LONGEST: usize = 200;
        let message = complaint.chars().take(LONGEST).collect();
        Self { line: Line(document.line.0 + within.saturating_sub(1)), message, is_past_limit: false }
    }
}

impl<'a> Document<'a> {
    fn nodes(&self) -> Result<Vec<Node<'a>>, ParseError> {
        block::nodes(self.body()).map_or_else(|| parse::nodes(self), Ok)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ParseError> {
        let nodes = self.nodes()?;
        let blame =
            |error: Mismatch| ParseError::new(self, error.line().unwrap_or(nodes[0].line) as usize, &error.to_string());
        T::deserialize(Tree(&nodes)).map_err(blame)
    }

    pub fn parse<T: DeserializeOwned>(&self, source: &Source) -> Result<T> {
        self.read().map_err(|error| source.error(error.line, error.message))
    }
}
