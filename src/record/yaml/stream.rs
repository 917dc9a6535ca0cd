//! A stream cut into its documents.

use memchr::{memchr_iter, memmem};

use crate::text::Line;

/// One document of a stream. Each is parsed alone, so that they can be parsed in parallel, copied
/// without loss, and blamed by line.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    pub text: &'a str,
    pub line: Line,
}

const MARKER: &str = "---";
/// What a byte-order mark becomes when its file is appended to another.
const MARK: char = '\u{feff}';

impl<'a> Document<'a> {
    /// What follows the opening marker, if there is one.
    pub fn body(&self) -> &'a str {
        self.text.strip_prefix(MARKER).unwrap_or(self.text)
    }

    /// Whether it has this key at the top level, in block style.
    pub fn has_key(&self, key: &str) -> bool {
        self.text.lines().any(|line| line.strip_prefix(key).is_some_and(|rest| rest.starts_with(':')))
    }
}

fn is_filler(line: &str) -> bool {
    matches!(line.trim(), "" | "...") || line.trim_start().starts_with('#')
}

/// Lines such as `%YAML 1.1` are about the next document, which is read alike with or without them.
fn without_directives(text: &str) -> &str {
    let mut kept = text;
    let mut end = text.len();
    for line in text.split_inclusive('\n').rev() {
        end -= line.len();
        match line.trim_start_matches(MARK) {
            line if line.starts_with("%YAML") || line.starts_with("%TAG") => kept = &text[..end],
            line if is_filler(line) => {}
            _ => break,
        }
    }
    kept
}

/// Where each opening marker is.
fn markers(stream: &str) -> impl Iterator<Item = usize> {
    memmem::find_iter(stream.as_bytes(), MARKER).filter(|&start| {
        let (before, after) = (stream[..start].trim_end_matches(MARK), &stream[start + MARKER.len()..]);
        (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with(char::is_whitespace))
    })
}

/// The documents that hold anything.
pub fn documents(stream: &str) -> Vec<Document<'_>> {
    let (mut found, mut start, mut line) = (Vec::new(), 0, Line(1));
    for end in markers(stream).chain([stream.len()]) {
        let text = stream[start..end].trim_end_matches(MARK);
        let document = Document { text: without_directives(text), line };
        if !document.body().lines().all(is_filler) {
            found.push(document);
        }
        (start, line) = (end, Line(line.0 + memchr_iter(b'\n', text.as_bytes()).count()));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(stream: &str) -> Vec<(usize, &str)> {
        documents(stream).iter().map(|document| (document.line.0, document.text)).collect()
    }

    #[test]
    fn a_stream_splits_at_its_markers() {
        let seen = split("# note\n---\na: 1\n...\n\n\u{feff}---\r\nb: --- 2\r\n---\n--- {c: 3}");
        assert_eq!(seen, [(2, "---\na: 1\n...\n\n"), (6, "---\r\nb: --- 2\r\n"), (9, "--- {c: 3}")]);
    }

    #[test]
    fn directives_belong_to_no_document() {
        let seen = split("%YAML 1.1\n---\na: 1\n...\n%YAML 1.2\n# note\n---\nb: 2\n");
        assert_eq!(seen, [(2, "---\na: 1\n...\n"), (7, "---\nb: 2\n")]);
    }
}
