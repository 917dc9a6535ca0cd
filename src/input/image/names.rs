//! Functions, and the names by which a user asks for them.

use std::str::FromStr;

use cpp_demangle::DemangleOptions;

use tiny_sort::stable::sort_by_key;

use crate::glob::Glob;
use crate::input::words::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FunctionKind {
    /// The file says that it is a function.
    Declared,
    /// A GNU indirect function: it only tells the loader which of several others to use.
    Resolver,
    /// A label in code, which may be no more than the top of a loop.
    Label,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    pub address: u64,
    pub kind: FunctionKind,
    /// As the file spells it.
    pub symbol: String,
    /// 0 if the file does not say.
    pub size: u64,
}

/// `a::b` for `int a::b(long) const`, as Compiler Explorer writes a label.
fn without_signature(name: &str) -> &str {
    let mut depth = 0;
    let opens_parameters = |character: char| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        character == '(' && depth == 0
    };
    let name = name.rfind(opens_parameters).filter(|&open| open > 0).map_or(name, |open| &name[..open]);
    let name = pattern!("::h[0-9a-f]{16}$").find(name).map_or(name, |hash| &name[..hash.start()]);
    let template = name.find(['<', '(']).unwrap_or(name.len());
    name[..template].rfind(' ').map_or(name, |space| &name[space + 1..])
}

/// Demangled, in full and then without its parameters or its hash.
fn demangled(symbol: &str) -> [String; 2] {
    // macOS puts an underscore before every name.
    let symbol = symbol.strip_prefix('_').filter(|rest| rest.starts_with("_Z")).unwrap_or(symbol);
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return [name.to_string(), format!("{name:#}")];
    }
    let cpp = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten().and_then(|name| {
        let short = DemangleOptions::new().no_params().no_return_type();
        Some([name.demangle().ok()?, name.demangle_with_options(&short).ok()?])
    });
    cpp.unwrap_or_else(|| [symbol.into(), without_signature(symbol).into()])
}

/// The name that people know a symbol by.
pub fn short_name(symbol: &str) -> String {
    let [_, short] = demangled(symbol);
    short
}

impl Function {
    /// `exp` and `@@GLIBC_2.29`. Microsoft's mangling has the same mark, and no versions.
    pub fn split_version(&self) -> (&str, &str) {
        let mark = self.symbol.find('@').filter(|_| pattern!(r"^[\w.$]+@@?[A-Za-z_][\w.]*$").is_match(&self.symbol));
        self.symbol.split_at(mark.unwrap_or(self.symbol.len()))
    }

    /// The version, unless it is the default one, which a program that is linked today gets.
    fn old_version(&self) -> Option<&str> {
        Some(self.split_version().1).filter(|version| !version.is_empty() && !version.starts_with("@@"))
    }

    /// The name that people know it by.
    pub fn name(&self) -> String {
        short_name(self.split_version().0) + self.old_version().unwrap_or_default()
    }
}

/// What `--function` takes.
#[derive(Clone, Debug)]
pub struct FunctionName {
    pub text: String,
    /// None if the text is no glob, as `operator[]` is not.
    glob: Option<Glob>,
}

impl FromStr for FunctionName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = Some(text.trim()).filter(|text| !text.is_empty()).ok_or("write a name, or a glob such as 'sum*'")?;
        Ok(Self { text: text.into(), glob: Glob::new(text) })
    }
}

impl FunctionName {
    /// `0x1234` names a function of a stripped file.
    pub fn address(&self) -> Option<u64> {
        u64::from_str_radix(self.text.strip_prefix("0x")?, 16).ok()
    }

    fn fits(&self, name: &str) -> bool {
        name == self.text || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }

    /// Those that have the name. Failing that, those that have it after a path or before a suffix.
    pub fn choose<'a>(&self, functions: &'a [Function]) -> Vec<&'a Function> {
        let named: Vec<(&Function, [String; 2])> =
            functions.iter().map(|found| (found, demangled(found.split_version().0))).collect();
        let is_named = |(found, names): &&(&Function, [String; 2])| {
            let (symbol, version) = found.split_version();
            let fits_version = || {
                ["@", "@@"].iter().any(|mark| self.fits(&format!("{symbol}{mark}{}", version.trim_start_matches('@'))))
            };
            self.fits(symbol)
                || self.text.contains('@') && !version.is_empty() && fits_version()
                || names.iter().any(|name| self.fits(name))
        };
        let is_nearly_named = |(_, [_, short]): &&(&Function, [String; 2])| {
            // Templates, gcc's clones and Microsoft's mangling all add to the end.
            let stem = short.trim_start_matches(['_', '?']).split(['<', '.', '@', ' ']).next().unwrap_or_default();
            let mut tails =
                [stem, short].into_iter().flat_map(|name| name.match_indices("::").map(move |(at, _)| &name[at + 2..]));
            self.fits(stem) || tails.any(|tail| self.fits(tail))
        };
        let mut chosen: Vec<&Function> = named.iter().filter(is_named).map(|(found, _)| *found).collect();
        if chosen.is_empty() {
            chosen.extend(named.iter().filter(is_nearly_named).map(|(found, _)| *found));
        }
        if chosen.iter().any(|found| found.kind != FunctionKind::Label) {
            chosen.retain(|found| found.kind != FunctionKind::Label);
        }
        if !self.text.contains('@') && chosen.iter().any(|found| found.old_version().is_none()) {
            chosen.retain(|found| found.old_version().is_none());
        }
        // The rare paths that gcc moves out of a function are no function.
        chosen.retain(|found| !found.symbol.contains(".cold") || found.symbol == self.text);
        // An indirect function may share its address with its resolver's own name.
        sort_by_key(&mut chosen, |found| (found.address, found.kind != FunctionKind::Resolver));
        chosen.dedup_by_key(|found| found.address);
        chosen
    }
}
