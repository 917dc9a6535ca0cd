//! Compiler Explorer's output: its names are demangled, and its directives filtered out.

use std::cmp::Reverse;

use regex::Captures;
use tiny_sort::stable::sort_by_key;

use crate::input::words::{TextRow, alias, is_branch, is_mnemonic, pattern};

fn is_demangled(name: &str) -> bool {
    name.contains("::") || name.contains(['(', '<']) || name.contains(" for ")
}

/// The demangled name that a line defines.
fn defined(row: &TextRow) -> Option<&str> {
    let label = row.label().filter(|label| !label.contains(';') || label.contains('<'))?;
    let is_statement =
        label.split_once(' ').is_some_and(|(first, _)| first.starts_with('.') || is_mnemonic(first) && first != "int");
    (label.starts_with('"') || is_demangled(label) && !is_statement && !label.contains('\\')).then_some(label)
}

/// Renames the functions and data that are used here and defined elsewhere.
fn rename_externals(row: &mut TextRow) {
    let operation = row.operation();
    if operation.starts_with('.') || row.code.contains(';') && !row.code.contains('<') {
        return;
    }
    let places = [
        pattern!(r"(\[rip \+ )(.+?)((@\w+)?([+-]\d+)?\](,.*)?\s*)$"),
        pattern!(r"(?i)(offset (?:flat:)?|ptr \[?)([^\[]+?)((@\w+)?([+-]\d+)?(\[rip.*)?\s*)$"),
        pattern!(r"(^\s*\w+\s+(?:[$%]\w+, )?\*?)([^%$]+?)((@\w+)?([+-]\d+)?\(%rip\).*)$"),
        pattern!(r"(^\s*\w+\s+)([^*%\s].*?)((@\w+)?\s*)$"),
    ];
    let is_direct_branch = is_branch(&operation) && !pattern!(r"(?i)\bptr\b|\(%|\s\[").is_match(&row.code);
    for place in &places[..if is_direct_branch { 4 } else { 3 }] {
        let renamed = |parts: &Captures| match pattern!(r#"^"|::|^[\w<].*\w[(<]| for "#).is_match(&parts[2]) {
            true => format!("{}{}{}", &parts[1], alias(parts[2].trim_matches('"')), &parts[3]),
            false => parts[0].to_owned(),
        };
        row.code = place.replace(&row.code, renamed).into_owned();
    }
}

/// Constants lose their section and their alignment with the directives.
fn restore_sections(rows: &mut [TextRow]) {
    let is_data = |row: &TextRow| {
        [".long", ".quad", ".short", ".value", ".byte", ".zero", ".string", ".ascii", ".asciz"]
            .contains(&&*row.operation())
    };
    let is_constant =
        |row: &TextRow| row.label().is_some_and(|label| pattern!(r"^\.?L(C|\.|__|JTI|anon)").is_match(label));
    let mut in_data = false;
    for position in 0..rows.len() {
        let next = rows[position + 1..]
            .iter()
            .find(|row| !row.code.trim().is_empty())
            .filter(|_| rows[position].label().is_some());
        // Code may be written as bytes after a label, but not as longer numbers.
        let starts_data =
            next.is_some_and(|next| is_data(next) && (is_constant(&rows[position]) || next.operation() != ".byte"));
        let row = &mut rows[position];
        if starts_data
            && (in_data || is_constant(row) || position > 0)
            && row.label().is_some_and(|label| !label.starts_with(|first: char| first.is_ascii_digit()))
        {
            (row.code, in_data) = (format!(".data; .balign 64; {}", row.code), true);
        } else if in_data && !row.code.trim().is_empty() && !is_data(row) {
            (row.code, in_data) = (format!(".text; {}", row.code), false);
        }
    }
}

pub fn translate(rows: &mut [TextRow]) {
    let mut names: Vec<String> = rows.iter().filter_map(defined).map(String::from).collect();
    // Longest first, since one name may be a part of another.
    sort_by_key(&mut names, |name| Reverse(name.len()));
    for row in rows.iter_mut().filter(|row| {
        row.code.contains(['"', '<']) || row.code.contains("::") || row.code.contains('(') || row.code.contains(" for ")
    }) {
        for name in names.iter().filter(|name| row.code.contains(*name)).collect::<Vec<_>>() {
            if ![".string", ".ascii", ".asciz"].contains(&&*row.operation()) {
                row.code = row.code.replace(name, &alias(name.trim_matches('"')));
            }
        }
        rename_externals(row);
    }
    let has_directives =
        rows.iter().any(|row| pattern!(r"^\s*\.(text|data|bss|(push)?section|p2align|b?align)\b").is_match(&row.code));
    if !has_directives && rows.iter().any(|row| row.operation().starts_with("ret") || row.code.contains(".LC")) {
        restore_sections(rows);
    }
}
