//! TableGen's text, laid out as LLVM's own files are.

use regex::Regex;

use crate::sorted::{SortedMap, SortedSet};

const WIDTH: usize = 80;

/// Fills lines with the words. Each line after the first starts with `indent`.
pub fn filled(opening: &str, words: impl IntoIterator<Item = String>, indent: &str) -> String {
    let (mut text, mut line) = (String::new(), opening.to_owned());
    for (position, word) in words.into_iter().enumerate() {
        if line.len() + 1 + word.len() > WIDTH && line.len() > indent.len() {
            text += std::mem::replace(&mut line, indent.into()).trim_end();
            text.push('\n');
        } else if position > 0 {
            line.push(' ');
        }
        line += &word;
    }
    text + &line + "\n"
}

pub fn comment(text: &str) -> String {
    filled("// ", text.split_whitespace().map(String::from), "// ")
}

pub fn heading(title: &str) -> String {
    let rule = format!("//==={}===//\n", "-".repeat(WIDTH - 10));
    format!("\n{rule}{}{rule}\n", comment(title))
}

pub fn banner(file: &str, title: &str) -> String {
    format!("{:-<1$}*- tablegen -*-===//\n", format!("//===- {file} - {title} -"), WIDTH - 20)
}

/// A statement, broken after its commas where it is too long for a line.
pub fn statement(text: &str) -> String {
    filled("", text.split_inclusive(", ").map(|part| part.trim_end().to_owned()), "    ")
}

/// `arrowlake-s` is `ArrowlakeS`.
pub fn identifier(name: &str) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn either(choices: &SortedSet<&str>) -> String {
    let named = Vec::from_iter(choices.iter().copied().filter(|choice| !choice.is_empty()));
    match (named.len(), choices.contains("")) {
        (0, _) | (1, false) => named.concat(),
        (_, false) => format!("({})", named.join("|")),
        // A `?` outside all brackets would make TableGen try the pattern on every opcode.
        (_, true) => format!("(({})?)", named.join("|")),
    }
}

/// Names exactly these opcodes: by a list, or by patterns where those are far fewer.
pub fn opcode_set(opcodes: &[&str]) -> String {
    thread_local! {
        static PARTS: Regex = Regex::new("^(.+?)(Y|Z|Z128|Z256)?([a-z].*)?$").expect("the pattern is valid");
    }
    let mut suffixes = SortedMap::<(&str, &str), SortedSet<&str>>::new();
    for parts in opcodes.iter().filter_map(|opcode| PARTS.with(|parts| parts.captures(opcode))) {
        let part = |number| parts.get(number).map_or("", |part| part.as_str());
        suffixes.entry((part(1), part(2))).or_default().insert(part(3));
    }
    let mut widths = SortedMap::<(&str, &SortedSet<&str>), SortedSet<&str>>::new();
    for ((stem, width), suffixes) in &suffixes {
        widths.entry((stem, suffixes)).or_default().insert(width);
    }
    if 2 * widths.len() >= opcodes.len() {
        return format!("(instrs {})", opcodes.join(", "));
    }
    let patterns =
        widths.iter().map(|((stem, suffixes), widths)| format!("\"^{stem}{}{}$\"", either(widths), either(suffixes)));
    format!("(instregex {})", Vec::from_iter(patterns).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_name_no_opcode_but_those_given() {
        assert_eq!(opcode_set(&["ADD64rr", "SUB64rr"]), "(instrs ADD64rr, SUB64rr)");
        let opcodes = ["VADDPSrr", "VADDPSYrr", "VADDPSZ128rr", "VADDPSZrr", "VADDPSZrrk", "VADDPSZrrkz"];
        assert_eq!(opcode_set(&opcodes), r#"(instregex "^VADDPS((Y|Z128)?)rr$", "^VADDPSZ(rr|rrk|rrkz)$")"#);
    }
}
