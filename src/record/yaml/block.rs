//! A quick reader for the block style that opcycles writes: one key or item on each line.
//!
//! A sweep is megabytes of such lines, and a full YAML parser spends nearly all its time on what they
//! might have been. On one core of a Zen 5, `report` reads 8.6 MB in 0.15 s with this reader, and in
//! 0.85 s with serde-saphyr alone; serde_yaml takes 0.47 s only to parse them.
//!
//! It gives the same value as the full parser or gives up. It never has the last word on a document
//! that it cannot read, so it needs no messages.

use std::fmt::{self, Display};

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

/// How many lists and maps may be within one another.
pub const DEEPEST: usize = 64;

/// The document is in another style, or is damaged.
#[derive(Debug)]
pub struct NotBlockStyle;

impl Display for NotBlockStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not plain block style")
    }
}

impl std::error::Error for NotBlockStyle {}

impl de::Error for NotBlockStyle {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

fn require(condition: bool) -> Result<(), NotBlockStyle> {
    if condition { Ok(()) } else { Err(NotBlockStyle) }
}

/// Reads what follows a document's opening marker.
pub fn read<T: DeserializeOwned>(body: &str) -> Result<T, NotBlockStyle> {
    let is_ordinary = |byte: u8| (matches!(byte, b' '..=b'~') & (byte != b'#')) | (byte == b'\n');
    // With no early exit, this is done a vector at a time.
    require(body.starts_with('\n') & body.bytes().fold(true, |all, byte| all & is_ordinary(byte)))?;
    let mut lines = Lines { rest: body, text: "", indent: 0, depth: 0, keys: Vec::new() };
    lines.advance();
    let value = T::deserialize(&mut lines)?;
    require(lines.text.is_empty()).map(|()| value)
}

struct Lines<'a> {
    rest: &'a str,
    /// What is left of the current line. It is empty only at the end.
    text: &'a str,
    /// The column at which `text` starts.
    indent: usize,
    depth: usize,
    /// Those of the maps that are open. The full parser refuses one that comes twice.
    keys: Vec<&'a str>,
}

impl<'a> Lines<'a> {
    fn advance(&mut self) {
        self.text = "";
        while self.text.is_empty() && !self.rest.is_empty() {
            let end = memchr::memchr(b'\n', self.rest.as_bytes()).unwrap_or(self.rest.len());
            self.indent = self.rest.bytes().take_while(|&byte| byte == b' ').count();
            self.text = &self.rest[self.indent..end];
            self.rest = self.rest.get(end + 1..).unwrap_or_default();
        }
    }

    fn is_item(&self) -> bool {
        matches!(self.text.as_bytes(), [b'-', b' ', ..])
    }

    /// The key that the line starts with, and what follows its colon.
    fn key(&self) -> Option<(&'a str, &'a str)> {
        let length = self.text.bytes().take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')).count();
        let (key, rest) = self.text.split_at(length);
        let value = match rest.as_bytes() {
            [b':'] => "",
            [b':', b' ', ..] => &rest[2..],
            _ => return None,
        };
        (matches!(key.as_bytes(), [b'a'..=b'z', ..]) && !is_keyword(key)).then_some((key, value))
    }

    /// Whether the line belongs to a list or map at `indent`. One further in would continue a scalar.
    fn is_at(&self, indent: usize) -> Result<bool, NotBlockStyle> {
        require(self.text.is_empty() || self.indent <= indent)?;
        Ok(!self.text.is_empty() && self.indent == indent)
    }
}

/// The list or map that starts at the current line.
impl<'a> Deserializer<'a> for &mut Lines<'a> {
    type Error = NotBlockStyle;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, NotBlockStyle> {
        self.depth += 1;
        require(self.depth < DEEPEST && !self.text.is_empty())?;
        let is_list = self.is_item();
        let first_key = self.keys.len();
        let entries = Entries { indent: self.indent, lines: self, first_key, value: "" };
        let value = if is_list { visitor.visit_seq(entries) } else { visitor.visit_map(entries) };
        self.depth -= 1;
        self.keys.truncate(first_key);
        value
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, NotBlockStyle> {
        visitor.visit_some(self)
    }

    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, NotBlockStyle> {
        require(!self.is_item())?;
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct
        seq tuple tuple_struct map enum identifier ignored_any
    }
}

struct Entries<'l, 'a> {
    lines: &'l mut Lines<'a>,
    indent: usize,
    /// Where its own start among the keys of the lines.
    first_key: usize,
    /// What followed the last key on its line.
    value: &'a str,
}

impl<'a> MapAccess<'a> for Entries<'_, 'a> {
    type Error = NotBlockStyle;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, NotBlockStyle> {
        if !self.lines.is_at(self.indent)? {
            return Ok(None);
        }
        let (key, value) = self.lines.key().ok_or(NotBlockStyle)?;
        require(!self.lines.keys[self.first_key..].contains(&key))?;
        self.lines.keys.push(key);
        self.value = value;
        seed.deserialize(BorrowedStrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, NotBlockStyle> {
        self.lines.advance();
        if self.value.is_empty() {
            require(self.lines.indent > self.indent || self.lines.indent == self.indent && self.lines.is_item())?;
            seed.deserialize(&mut *self.lines)
        } else {
            seed.deserialize(Scalar(self.value))
        }
    }
}

impl<'a> SeqAccess<'a> for Entries<'_, 'a> {
    type Error = NotBlockStyle;

    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>, NotBlockStyle> {
        let lines = &mut *self.lines;
        if !lines.is_at(self.indent)? || !lines.is_item() {
            return Ok(None);
        }
        (lines.text, lines.indent) = (&lines.text["- ".len()..], lines.indent + "- ".len());
        if lines.is_item() || lines.key().is_some() {
            return seed.deserialize(lines).map(Some);
        }
        let scalar = Scalar(lines.text);
        lines.advance();
        seed.deserialize(scalar).map(Some)
    }
}

/// A word that YAML may take for something other than text.
fn is_keyword(word: &str) -> bool {
    let may_be = matches!(word.as_bytes().first().map(u8::to_ascii_lowercase), Some(b'n' | b't' | b'f' | b'i'));
    may_be
        && ["null", "true", "false", "inf", "nan", "infinity"].iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// A value that is all on one line.
struct Scalar<'a>(&'a str);

impl<'a> Scalar<'a> {
    fn text(&self) -> Result<&'a str, NotBlockStyle> {
        let bytes = self.0.as_bytes();
        if let [b'\'', inner @ .., b'\''] = bytes {
            return require(!inner.contains(&b'\'')).map(|()| &self.0[1..=inner.len()]);
        }
        let may_hold_key =
            memchr::memchr_iter(b':', bytes).any(|colon| matches!(bytes.get(colon + 1), None | Some(b' ')));
        let is_bare = bytes.first().is_some_and(u8::is_ascii_alphanumeric) && bytes.last() != Some(&b' ');
        require(is_bare && !may_hold_key && !is_keyword(self.0)).map(|()| self.0)
    }

    /// Digits, with no leading zero, and perhaps a point among them.
    fn number<V: Visitor<'a>>(&self, visitor: V) -> Result<V::Value, NotBlockStyle> {
        require(!matches!(self.0.as_bytes(), [b'0', b'0'..=b'9', ..]))?;
        if self.0.bytes().all(|byte| byte.is_ascii_digit()) {
            return visitor.visit_u64(self.0.parse().or(Err(NotBlockStyle))?);
        }
        require(self.0.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))?;
        visitor.visit_f64(self.0.parse().or(Err(NotBlockStyle))?)
    }
}

impl<'a> Deserializer<'a> for Scalar<'a> {
    type Error = NotBlockStyle;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, NotBlockStyle> {
        match self.0 {
            text if text.starts_with(|first: char| first.is_ascii_digit()) => self.number(visitor),
            "true" => visitor.visit_bool(true),
            "[]" => visitor.visit_seq(de::value::SeqDeserializer::new(std::iter::empty::<()>())),
            _ => self.deserialize_str(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, NotBlockStyle> {
        visitor.visit_borrowed_str(self.text()?)
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, NotBlockStyle> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, NotBlockStyle> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, NotBlockStyle> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, NotBlockStyle> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.text()?))
    }

    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, _: &[&str], _: V) -> Result<V::Value, NotBlockStyle> {
        Err(NotBlockStyle)
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct seq tuple tuple_struct map
        identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::record::Record;
    use crate::record::yaml::{Document, documents};
    use crate::text::Line;

    const FIXTURE: &str = include_str!("../../../tests/fixtures/results-1.yaml");

    fn agrees<T: DeserializeOwned + PartialEq>(document: Document) -> bool {
        read::<T>(document.body()).ok().is_none_or(|quick| document.read_in_full().ok() == Some(quick))
    }

    #[test]
    fn it_reads_every_record_of_a_sweep_as_the_full_parser_does() {
        for document in documents(FIXTURE) {
            let record: Record = document.read_in_full().unwrap();
            assert!(record.pass().is_some() || read::<Record>(document.body()).is_ok(), "{}", record.id);
            assert!(agrees::<Record>(document), "{}", record.id);
        }
    }

    #[test]
    fn it_gives_up_on_a_key_that_comes_twice() {
        assert!(read::<Value>("\na: 1\nb:\n  a: 2\n").is_ok());
        assert!(read::<Value>("\na: 1\nb: 2\na: 3\n").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn whatever_it_accepts_after_an_edit_the_full_parser_reads_alike(
            which: prop::sample::Index,
            place: prop::sample::Index,
            cut in 0..4_usize,
            typed in "(\n|  |- |: |null|[ -~]){0,2}",
        ) {
            let mut text = which.get(&documents(FIXTURE)).text.to_owned();
            let start = "---\n".len() + place.index(text.len() - "---\n".len() - cut);
            text.replace_range(start..start + cut, &typed);
            let document = Document { text: &text, line: Line(1) };
            prop_assert!(agrees::<Record>(document) && agrees::<Value>(document), "{text}");
        }
    }
}
