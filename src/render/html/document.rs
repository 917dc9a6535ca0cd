//! The file itself: a heading, the style, the data and the script.

use std::io::{self, Write};

use anyhow::Result;
use html_escape::encode_quoted_attribute as escaped;
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

use crate::text::{joined, printable};

const STYLE: &[&str] = &[
    include_str!("style/base.css"),
    include_str!("style/controls.css"),
    include_str!("style/table.css"),
    include_str!("style/details.css"),
    include_str!("style/charts.css"),
];

/// What every page runs. A file uses only those before it.
const COMMON_SCRIPT: &[&str] = &[
    include_str!("script/dom.js"),
    include_str!("script/address.js"),
    include_str!("script/clipboard.js"),
    include_str!("script/terms.js"),
    include_str!("script/figures.js"),
    include_str!("script/mnemonics.js"),
    include_str!("script/instruction.js"),
    include_str!("script/search.js"),
    include_str!("script/filters.js"),
    include_str!("script/cards.js"),
    include_str!("script/usage.js"),
    include_str!("script/table.js"),
    include_str!("script/keys.js"),
    include_str!("script/page.js"),
];

pub struct Page {
    pub title: &'static str,
    /// The lines under the title.
    pub sources: Vec<String>,
    /// Each with what it counts.
    pub totals: Vec<(usize, &'static str)>,
    /// What this kind of page runs after the common script.
    pub script: &'static [&'static str],
}

/// JSON that can stand in a script element, with every text made [`printable`].
struct EmbeddedJson;

impl Formatter for EmbeddedJson {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        if !text.contains(|c: char| c == '<' || c.is_control()) {
            return out.write_all(text.as_bytes());
        }
        // Only `<` can end a script element, and JSON lets it be escaped.
        out.write_all(printable(text).replace('\\', r"\\").replace('<', r"\u003c").as_bytes())
    }

    fn write_char_escape<W: ?Sized + Write>(&mut self, out: &mut W, escape: CharEscape) -> io::Result<()> {
        let control = match escape {
            CharEscape::Backspace => '\x08',
            CharEscape::FormFeed => '\x0c',
            CharEscape::CarriageReturn => '\r',
            CharEscape::Tab => '\t',
            CharEscape::AsciiControl(byte) => byte.into(),
            plain => return CompactFormatter.write_char_escape(out, plain),
        };
        self.write_string_fragment(out, &control.to_string())
    }
}

impl Page {
    fn write_opening(&self, out: &mut dyn Write) -> io::Result<()> {
        let source = |line: &String| format!("<p class=\"source\">{}</p>", escaped(&printable(line)));
        let total = |(count, label): &(usize, &str)| format!("<div><dt>{}</dt><dd>{count}</dd></div>", escaped(label));
        write!(
            out,
            include_str!("page.html"),
            title = escaped(self.title),
            style = STYLE.join("\n"),
            sources = joined(self.sources.iter().map(source), "\n"),
            totals = joined(self.totals.iter().map(total), "\n"),
        )
    }

    /// The script finds `data` under that name. It goes straight to `out`, since a sweep's is tens of megabytes.
    pub fn write(self, mut out: &mut dyn Write, data: impl Serialize) -> Result<()> {
        self.write_opening(out)?;
        write!(out, "<script type=\"application/json\" id=\"data\">")?;
        // An `io::Error` tells a closed pipe from other failures.
        data.serialize(&mut Serializer::with_formatter(&mut out, EmbeddedJson)).map_err(io::Error::from)?;
        let script = [COMMON_SCRIPT, self.script].concat().join("\n");
        Ok(writeln!(out, "</script>\n<script>\n\"use strict\";\n{script}</script>\n</body>\n</html>")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_reads_back_in_its_printable_form_and_cannot_end_the_script() {
        let (text, mut json) = (String::from_iter(('\0'..='\u{ff}').chain("</script>→".chars())), Vec::new());
        text.serialize(&mut Serializer::with_formatter(&mut json, EmbeddedJson)).unwrap();
        assert!(!json.contains(&b'<'));
        assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), printable(&text));
    }
}
