//! A pattern for names, with `*`, `?`, `[ab]` or `{a,b}`.

#[derive(Clone, Debug)]
pub struct Glob(String);

/// The library matches paths, so its `*` would stop at the slash of `operator/`.
fn without_slashes(text: &str) -> String {
    text.replace('/', "\0")
}

impl Glob {
    pub fn new(pattern: &str) -> Option<Self> {
        // The library would negate the pattern.
        let escape = if pattern.starts_with('!') { "\\" } else { "" };
        fast_glob::validate(pattern).ok().map(|()| Self(format!("{escape}{}", without_slashes(pattern))))
    }

    pub fn is_match(&self, name: &str) -> bool {
        fast_glob::glob_match(&self.0, without_slashes(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slash_is_like_any_other_character() {
        let matches = |pattern, name| Glob::new(pattern).unwrap().is_match(name);
        assert!(matches("op*", "operator/(int)") && matches("*/*", "a/b") && matches("{a,b}[^x]?", "by/"));
        assert!(!matches("op*", "top") && Glob::new("operator[").is_none());
    }

    #[test]
    fn a_leading_exclamation_mark_is_text() {
        let glob = Glob::new("!a*").unwrap();
        assert!(glob.is_match("!ab") && !glob.is_match("b"));
    }
}
