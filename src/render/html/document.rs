//! The file itself: a heading, the style, the data and the script.

use std::io::Write;

use anyhow::Result;
use askama::Template;
use serde::Serialize;
use serde_json::Value;

use crate::text::printable;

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
    include_str!("script/instruction.js"),
    include_str!("script/search.js"),
    include_str!("script/filters.js"),
    include_str!("script/cards.js"),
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

#[derive(Template)]
#[template(path = "html/page.html")]
struct HtmlFile {
    page: Page,
    style: String,
    json: String,
    script: String,
}

fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(fields) => {
            fields.values_mut().for_each(make_printable);
            if fields.keys().any(|key| key.contains(char::is_control)) {
                *fields = std::mem::take(fields).into_iter().map(|(key, value)| (printable(&key), value)).collect();
            }
        }
        _ => {}
    }
}

impl Page {
    /// The script finds `data` under that name.
    pub fn write(self, out: &mut dyn Write, data: impl Serialize) -> Result<()> {
        let mut data = serde_json::to_value(data)?;
        make_printable(&mut data);
        let document = HtmlFile {
            style: STYLE.join("\n"),
            // Only `<` can end a script element, and JSON lets it be escaped.
            json: serde_json::to_string(&data)?.replace('<', "\\u003c"),
            script: [COMMON_SCRIPT, self.script].concat().join("\n"),
            page: Self { sources: self.sources.iter().map(|line| printable(line)).collect(), ..self },
        };
        Ok(out.write_all(document.render()?.as_bytes())?)
    }
}
