//! A value to a document that readers of YAML 1.1 and 1.2 take alike, which no library's writer promises.
//!
//! JSON is YAML already, so the value's JSON is only laid out in block style, with its quotes dropped where that is safe.

use std::iter::repeat_n;

use anyhow::Result;
use serde::Serialize;

use super::block::may_hold_key;

/// Whether some reader may take this unquoted text for a number, a date, a truth value or null.
fn is_retyped(plain: &str) -> bool {
    let words = ["null", "true", "false", "y", "n", "yes", "no", "on", "off", "inf", "nan", "infinity"];
    let is_numeric = |byte: u8| byte.is_ascii_digit() || b"_:.-+ TtZeE".contains(&byte);
    match plain.as_bytes() {
        [b'0', b'x' | b'o' | b'b', ..] => true,
        [b'0'..=b'9', ..] => plain.bytes().all(is_numeric) && plain.matches('.').count() < 2,
        _ => words.iter().any(|word| word.eq_ignore_ascii_case(plain)),
    }
}

fn may_be_bare(text: &str) -> bool {
    let has_safe_ends = text.starts_with(char::is_alphanumeric) && !text.ends_with(char::is_whitespace);
    has_safe_ends && !text.contains('#') && !may_hold_key(text) && !is_retyped(text)
}

/// Whether JSON leaves it as it is, though YAML forbids it or only YAML 1.1 takes it for a line break.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// What stands before a value on its line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum After {
    Marker,
    Key,
    Dash,
}

struct Layout<'a> {
    /// What is left of it. It has no spaces outside its strings.
    json: &'a str,
    yaml: String,
}

impl<'a> Layout<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.json) = self.json.split_at(length);
        taken
    }

    fn string(&mut self) {
        let (bytes, mut end, mut is_unusual) = (self.json.as_bytes(), 1, false);
        while bytes[end] != b'"' {
            is_unusual |= bytes[end] == b'\\' || bytes[end] > b'~';
            end += if bytes[end] == b'\\' { 2 } else { 1 };
        }
        let quoted = self.take(end + 1);
        let text = &quoted[1..end];
        if is_unusual && text.contains(|c| c == '\\' || needs_escape(c)) {
            let escape = |c: char| if needs_escape(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
            self.yaml.extend(quoted.chars().map(escape));
        } else if may_be_bare(text) {
            self.yaml.push_str(text);
        } else {
            self.yaml.extend(["'", &text.replace('\'', "''"), "'"]);
        }
    }

    /// A number, a truth value or null. YAML 1.1 needs a point before an exponent.
    fn word(&mut self) {
        let word = self.take(self.json.find([',', ']', '}']).unwrap_or(self.json.len()));
        match word.split_once('e') {
            Some((digits, exponent)) if !exponent.is_empty() && !digits.contains('.') => {
                self.yaml.extend([digits, ".0e", exponent]);
            }
            _ => self.yaml.push_str(word),
        }
    }

    /// The members of a list or map, whose key or dash is at `column`.
    fn members(&mut self, after: After, column: usize) {
        let is_list = self.take(1) == "[";
        let column = if after == After::Marker || after == After::Key && is_list { column } else { column + 2 };
        let mut shares_line = after == After::Dash;
        loop {
            if std::mem::take(&mut shares_line) {
                self.yaml.push(' ');
            } else {
                self.yaml.push('\n');
                self.yaml.extend(repeat_n(' ', column));
            }
            if is_list {
                self.yaml.push('-');
            } else {
                self.string();
                let colon = self.take(1);
                self.yaml.push_str(colon);
            }
            self.value(if is_list { After::Dash } else { After::Key }, column);
            if self.take(1) != "," {
                return;
            }
        }
    }

    fn value(&mut self, after: After, column: usize) {
        let is_empty = self.json.starts_with("[]") || self.json.starts_with("{}");
        if !is_empty && self.json.starts_with(['[', '{']) {
            return self.members(after, column);
        }
        self.yaml.push(' ');
        if is_empty {
            let brackets = self.take(2);
            self.yaml.push_str(brackets);
        } else if self.json.starts_with('"') {
            self.string();
        } else {
            self.word();
        }
    }
}

fn laid_out(json: &str) -> String {
    let mut layout = Layout { json, yaml: String::with_capacity(2 * json.len()) };
    layout.yaml.push_str("---");
    layout.value(After::Marker, 0);
    layout.yaml + "\n"
}

/// One document, with its opening marker.
pub fn document(value: &impl Serialize) -> Result<String> {
    Ok(laid_out(&serde_json::to_string(value)?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::record::yaml::documents;

    #[test]
    fn exponents_are_written_as_old_readers_need_them() {
        let text = document(&([1e20, -2.5e-40], "1e5", "66e999", "divide by: 1e5")).unwrap();
        assert_eq!(text, "---\n- - 1.0e+20\n  - -2.5e-40\n- '1e5'\n- '66e999'\n- 'divide by: 1e5'\n");
    }

    #[test]
    fn text_that_old_readers_would_retype_is_quoted() {
        for name in ["no", "On", "1:30", "1_000", "2026-01-02", "0b11", "<<", "=", ".5"] {
            assert_eq!(document(&json!({ name: name })).unwrap(), format!("---\n'{name}': '{name}'\n"));
        }
        assert_eq!(document(&json!(["nop", "0.3.0"])).unwrap(), "---\n- nop\n- 0.3.0\n");
    }

    fn values() -> impl Strategy<Value = Value> {
        let text = "(null|0x|e|[0-9]|[ -~]|[\n\u{7f}\u{85}\u{a0}\u{2028}\u{feff}]|(?s:.)){0,5}";
        let scalar = prop_oneof![
            text.prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<Option<bool>>().prop_map(Value::from),
        ];
        scalar.prop_recursive(4, 30, 4, move |inner| {
            let map = prop::collection::vec((text, inner.clone()), 0..4).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), map]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_value_is_read_back_by_us_and_by_libyaml(value in values()) {
            let text = document(&value).unwrap();
            prop_assert_eq!(&serde_yaml::from_str::<Value>(&text).unwrap(), &value, "{}", text);
            prop_assert_eq!(&documents(&text)[0].read::<Value>().unwrap(), &value, "{}", text);
        }
    }
}
