//! Loops, starting values and sentences, which many records share, so that a page carries each once.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Serialize, Serializer};
use tiny_sort::stable::sort_by_key;

#[derive(PartialEq, Eq, Hash)]
enum Text<'a> {
    Plain(Cow<'a, str>),
    Lines(&'a [String]),
}

/// A place in the list that [`Texts`] is written as.
#[derive(Clone, Copy, Serialize)]
pub struct TextNumber(usize);

#[derive(Default)]
pub struct Texts<'a>(HashMap<Text<'a>, TextNumber>);

impl<'a> Texts<'a> {
    fn number(&mut self, text: Text<'a>) -> TextNumber {
        let next = TextNumber(self.0.len());
        *self.0.entry(text).or_insert(next)
    }

    pub fn add(&mut self, text: impl Into<Cow<'a, str>>) -> TextNumber {
        self.number(Text::Plain(text.into()))
    }

    pub fn add_lines(&mut self, lines: &'a [String]) -> TextNumber {
        self.number(Text::Lines(lines))
    }
}

impl Serialize for Texts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut texts = Vec::from_iter(&self.0);
        sort_by_key(&mut texts, |(_, number)| number.0);
        serializer.collect_seq(texts.into_iter().map(|(text, _)| match text {
            Text::Plain(text) => Cow::from(&**text),
            Text::Lines(lines) => lines.join("\n").into(),
        }))
    }
}
