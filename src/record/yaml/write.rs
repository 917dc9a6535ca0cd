//! A value to a document that readers of YAML 1.1 and 1.2 take alike.

use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;

/// YAML 1.1 takes these for line breaks, and 1.2 does not.
const DISPUTED_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// Whether a YAML 1.1 reader, such as PyYAML, may take this unquoted text for something else.
fn is_retyped(plain: &str) -> bool {
    let words = ["y", "n", "yes", "no", "on", "off", "=", "<<"];
    let numeric = |c: char| c.is_ascii_digit() || "_:.-+ TtZxbeE".contains(c);
    words.iter().any(|word| word.eq_ignore_ascii_case(plain))
        || plain.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) && plain.chars().all(numeric)
}

/// A line that ends in a number such as `1e20`, with the point and the sign that YAML 1.1 needs.
fn with_full_exponent(line: &str) -> Option<String> {
    let digits = line.bytes().rev().take_while(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-')).count();
    let (start, exponent) = line.split_at(line.len() - digits);
    let start = start.strip_suffix('e').filter(|_| digits > 0)?;
    let (before, mantissa) = start.rsplit_once(' ')?;
    let is_value =
        before.ends_with(['-', ':']) && !before.trim_start_matches([' ', '-']).trim_end_matches(':').contains(' ');
    let exponent: i32 = exponent.parse().ok().filter(|_| is_value && mantissa.parse::<f64>().is_ok())?;
    Some(match line[before.len() + 1..].parse::<f64>() {
        Ok(number) if number.is_finite() => {
            format!("{start}{}e{exponent:+}", if mantissa.contains('.') { "" } else { ".0" })
        }
        // Hex bytes, which the library left bare because the number would overflow.
        _ => format!("{before} '{}'", &line[before.len() + 1..]),
    })
}

/// If the line opens a text of several lines, the column that those are further in than.
fn block_opened(line: &str) -> Option<usize> {
    let start = line.trim_end_matches(|c: char| c.is_ascii_digit() || "+-".contains(c)).strip_suffix(" |")?;
    let key = start.trim_start_matches([' ', '-']);
    if key.is_empty() { Some(start.len() - 1) } else { key.ends_with(':').then_some(start.len() - key.len()) }
}

/// JSON is YAML too, and unlike the library's styles it can have any character escaped.
fn escaped_document(value: &impl Serialize) -> Result<String> {
    let escape = |c: char| {
        if c.is_control() || DISPUTED_BREAKS.contains(&c) { format!("\\u{:04x}", c as u32) } else { c.into() }
    };
    Ok(format!("---\n{}\n", serde_json::to_string(value)?.chars().map(escape).collect::<String>()))
}

/// One document, with its opening marker.
pub fn document(value: &impl Serialize) -> Result<String> {
    let body = serde_yaml::to_string(value)?;
    if !body.is_ascii() && body.contains(DISPUTED_BREAKS) { escaped_document(value) } else { plain_document(&body) }
}

/// The library's text, mended where YAML 1.1 would read it otherwise.
fn plain_document(body: &str) -> Result<String> {
    let mut text = String::with_capacity(body.len() + 8);
    text.push_str("---\n");
    let mut block = None;
    for line in body.lines() {
        if block.is_some_and(|column| line.bytes().take(column + 1).all(|byte| byte == b' ')) {
            text.extend([line, "\n"]);
            continue;
        }
        block = block_opened(line);
        // The two keys whose value is a name that the user chose.
        let named = |key: &'static str| line.strip_prefix(key).filter(|name| is_retyped(name)).map(|name| (key, name));
        match named("id: ").or_else(|| named("form: ")) {
            Some((key, name)) => writeln!(text, "{key}'{name}'")?,
            None => text.extend([with_full_exponent(line).as_deref().unwrap_or(line), "\n"]),
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn exponents_are_written_as_old_readers_need_them() {
        let text = document(&([1e20, -2.5e-40], "1e5", "66e999", "divide by: 1e5")).unwrap();
        assert_eq!(text, "---\n- - 1.0e+20\n  - -2.5e-40\n- '1e5'\n- '66e999'\n- 'divide by: 1e5'\n");
    }

    #[test]
    fn names_that_old_readers_would_retype_are_quoted() {
        for name in ["no", "On", "1:30", "1_000", "2026-01-02"] {
            assert_eq!(document(&BTreeMap::from([("id", name)])).unwrap(), format!("---\nid: '{name}'\n"));
        }
        assert_eq!(document(&BTreeMap::from([("id", "nop")])).unwrap(), "---\nid: nop\n");
    }
}
