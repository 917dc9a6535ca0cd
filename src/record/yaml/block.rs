//! A quick parser for the block style that opcycles writes: one key or item on each line.
//!
//! A sweep is megabytes of such lines, and a full parser takes several times as long over what they might have been.
//! This one gives the same nodes or gives up, so it needs no messages.

use super::tree::{DEEPEST, Node, NodeKind, close};

/// The nodes of what follows a document's opening marker. None if it is in another style, or is damaged.
pub fn nodes(body: &str) -> Option<Vec<Node<'_>>> {
    let is_ordinary = |byte: u8| (matches!(byte, b' '..=b'~') & (byte != b'#')) | (byte == b'\n');
    // With no early exit, this is done a vector at a time.
    require(body.starts_with('\n') & body.bytes().fold(true, |all, byte| all & is_ordinary(byte)))?;
    let mut lines = Lines { rest: body, text: "", indent: 0, number: 0, nodes: Vec::new() };
    lines.advance();
    lines.collection(1)?;
    lines.text.is_empty().then_some(lines.nodes)
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

struct Lines<'a> {
    rest: &'a str,
    /// What is left of the current line. It is empty only at the end.
    text: &'a str,
    /// The column at which `text` starts.
    indent: usize,
    number: u32,
    nodes: Vec<Node<'a>>,
}

impl<'a> Lines<'a> {
    fn advance(&mut self) {
        self.text = "";
        while self.text.is_empty() && !self.rest.is_empty() {
            let end = memchr::memchr(b'\n', self.rest.as_bytes()).unwrap_or(self.rest.len());
            self.indent = self.rest.bytes().take_while(|&byte| byte == b' ').count();
            self.text = &self.rest[self.indent..end];
            self.rest = self.rest.get(end + 1..).unwrap_or_default();
            self.number += 1;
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
        (!key.is_empty()).then_some((key, value))
    }

    /// Takes the list or map that starts at the current line.
    fn collection(&mut self, depth: usize) -> Option<()> {
        require(depth < DEEPEST && !self.text.is_empty())?;
        let (start, indent, is_list) = (self.nodes.len(), self.indent, self.is_item());
        self.nodes.push(Node::new(if is_list { NodeKind::List } else { NodeKind::Map }, "", self.number));
        while !self.text.is_empty() && self.indent == indent && self.is_item() == is_list {
            if is_list { self.item(depth) } else { self.entry(depth) }?;
        }
        close(&mut self.nodes, start);
        // A line further in would continue a scalar.
        require(self.text.is_empty() || self.indent <= indent)
    }

    fn item(&mut self, depth: usize) -> Option<()> {
        (self.text, self.indent) = (&self.text["- ".len()..], self.indent + "- ".len());
        if self.is_item() || self.key().is_some() { self.collection(depth + 1) } else { self.value(self.text) }
    }

    fn entry(&mut self, depth: usize) -> Option<()> {
        let ((key, value), indent) = (self.key()?, self.indent);
        self.nodes.push(Node::new(NodeKind::Plain, key, self.number));
        if !value.is_empty() {
            return self.value(value);
        }
        self.advance();
        require(self.indent > indent || self.indent == indent && self.is_item())?;
        self.collection(depth + 1)
    }

    /// Takes a value that ends the line.
    fn value(&mut self, text: &'a str) -> Option<()> {
        let (kind, text) = match text.as_bytes() {
            b"[]" => (NodeKind::List, ""),
            b"{}" => (NodeKind::Map, ""),
            [b'\'', inner @ .., b'\''] if !inner.contains(&b'\'') => (NodeKind::Quoted, &text[1..=inner.len()]),
            [b'-', first, ..] | [first, ..] if first.is_ascii_alphanumeric() && !may_hold_key(text) => {
                (NodeKind::Plain, text.trim_ascii_end())
            }
            _ => return None,
        };
        self.nodes.push(Node::new(kind, text, self.number));
        self.advance();
        Some(())
    }
}

/// Whether a colon in a bare scalar would end a key.
pub fn may_hold_key(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b':', bytes).any(|colon| matches!(bytes.get(colon + 1), None | Some(b' ')))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::record::yaml::{Document, documents, parse};
    use crate::text::Line;

    const FIXTURE: &str = include_str!("../../../tests/fixtures/results-1.yaml");

    #[test]
    fn it_reads_every_record_of_a_sweep_as_the_full_parser_does() {
        for document in documents(FIXTURE).iter().filter(|document| !document.text.contains("mode: snippet")) {
            assert_eq!(nodes(document.body()).unwrap(), parse::nodes(document).unwrap());
        }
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
            if let Some(quick) = nodes(document.body()) {
                prop_assert_eq!(Some(quick), parse::nodes(&document).ok(), "{}", text);
            }
        }
    }
}
