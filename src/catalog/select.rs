//! Selectors that the catalog can answer alone: mnemonics, globs, printed forms and ids.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::LazyLock;

use iced_x86::{Code, CpuidFeature};
use regex::RegexSet;
use tiny_sort::stable::{sort, sort_by_key};

use super::form::Form;
use crate::glob::Glob;
use crate::sorted::SortedSet;
use crate::text::{did_you_mean, near_names};
use crate::x86::{feature_name, register_named};

static BY_MNEMONIC: LazyLock<HashMap<String, Vec<Code>>> = LazyLock::new(|| {
    let mut groups: HashMap<_, Vec<Code>> = HashMap::new();
    for &code in super::codes() {
        groups.entry(code.mnemonic()).or_default().push(code);
    }
    groups.into_iter().map(|(mnemonic, codes)| (format!("{mnemonic:?}").to_lowercase(), codes)).collect()
});

/// Other spellings of a condition, and iced-x86's.
#[rustfmt::skip]
const CONDITIONS: [(&str, &str); 14] = [
    ("c", "b"), ("nae", "b"), ("nc", "ae"), ("nb", "ae"), ("z", "e"), ("nz", "ne"), ("na", "be"),
    ("nbe", "a"), ("pe", "p"), ("po", "np"), ("nge", "l"), ("nl", "ge"), ("ng", "le"), ("nle", "g"),
];

fn canonical(mnemonic: &str) -> String {
    let respelt = ["cmov", "set", "j"].iter().find_map(|stem| {
        let (_, condition) = CONDITIONS.iter().find(|(other, _)| mnemonic.strip_prefix(stem) == Some(other))?;
        Some(format!("{stem}{condition}"))
    });
    respelt.unwrap_or_else(|| mnemonic.to_owned())
}

/// Mnemonics that the manuals describe together: the family's name, and its members.
#[rustfmt::skip]
const FAMILIES: [(&str, &str); 11] = [
    ("cmovcc", "cmov.+"), ("fcmovcc", "fcmov.+"), ("setcc", "set.{1,2}"), ("jcc", "jn?[abeglops]e?"),
    ("cmpccxadd", "cmp.+xadd"),
    ("vfmadd", r"vfmadd\d*[ps][sdh]"), ("vfnmadd", r"vfnmadd\d*[ps][sdh]"), ("vfmaddsub", r"vfmaddsub\d*p[sdh]"),
    ("vfmsub", r"vfmsub\d*[ps][sdh]"), ("vfnmsub", r"vfnmsub\d*[ps][sdh]"), ("vfmsubadd", r"vfmsubadd\d*p[sdh]"),
];

fn family_of(mnemonic: &str) -> Option<&'static str> {
    static MEMBERS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(FAMILIES.map(|(_, members)| format!("^{members}$"))).expect("the patterns are valid")
    });
    MEMBERS.matches(mnemonic).iter().next().map(|row| FAMILIES[row].0)
}

impl Form {
    /// Such as `cmovcc` or `vfmadd`.
    pub(crate) fn family(&self) -> Option<&'static str> {
        family_of(&self.mnemonic())
    }
}

/// The forms of a family, in the catalog's order. Its name may lack a closing `cc`, or end in an order of operands
/// as `vfmadd231` does, and operands may follow.
fn in_family(name: &str, operands: &str) -> Vec<Form> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let Some((family, _)) = FAMILIES.iter().find(|(family, _)| [stem, &format!("{stem}cc")].contains(family)) else {
        return Vec::new();
    };
    let is_member =
        |mnemonic: &&String| (stem == name || mnemonic.starts_with(name)) && family_of(mnemonic) == Some(family);
    let mut found = Vec::from_iter(BY_MNEMONIC.keys().filter(is_member).flat_map(|mnemonic| with_mnemonic(mnemonic)));
    found.retain(|form| operands.is_empty() || squeezed(&form.to_string()) == form.mnemonic() + operands);
    sort(&mut found);
    found
}

fn with_mnemonic(mnemonic: &str) -> impl Iterator<Item = Form> + use<> {
    BY_MNEMONIC.get(mnemonic).into_iter().flatten().copied().flat_map(Form::of_code).copied()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<String>().to_lowercase()
}

/// Whether some brackets are an address, and not a glob's choice of characters as in `vpadd[bw]`.
fn has_address(text: &str) -> bool {
    let is_address_register = |word: &str| register_named(word).is_some_and(|it| it.is_gpr32() || it.is_gpr64());
    text.match_indices('[').any(|(start, _)| {
        let (inside, after) = text[start + 1..].split_once(']').unwrap_or((&text[start + 1..], ""));
        let is_operand = text[..start].ends_with(|c: char| c.is_whitespace() || ",:".contains(c))
            && after.chars().next().is_none_or(|c| c.is_whitespace() || ",{".contains(c));
        is_operand || inside.contains('+') || inside.split(|c: char| !c.is_alphanumeric()).any(is_address_register)
    })
}

/// A selector, with letter case and spacing taken out.
#[derive(Clone, Debug)]
pub struct Selector {
    text: String,
    /// The length of its first word.
    first_word: usize,
    is_glob: bool,
}

impl Selector {
    pub fn new(typed: &str) -> Self {
        let mut words = typed.split_whitespace().map(str::to_lowercase);
        let first = canonical(&words.next().unwrap_or_default());
        let (first_word, text) = (first.len(), first + &String::from_iter(words));
        Self { text, first_word, is_glob: typed.contains(['*', '?', '[']) && !has_address(typed) }
    }

    /// For a glob, a test of any name.
    pub fn glob(&self) -> Option<impl Fn(&str) -> bool> {
        // The braces of `{k}` are part of a form, not a list of alternatives.
        let pattern = self.text.replace('{', r"\{").replace('}', r"\}");
        let glob = Glob::new(&pattern).filter(|_| self.is_glob)?;
        Some(move |name: &str| glob.is_match(&squeezed(name)))
    }

    /// The forms that it names, on any CPU.
    pub fn forms(&self) -> Vec<Form> {
        let text = self.text.as_str();
        if let Some(matches) = self.glob() {
            // Mnemonics come first, or `v*` would also take `VEX_Andn` by its id.
            let named = |form: &Form| matches(&form.mnemonic());
            let found: Vec<Form> = super::all().filter(named).collect();
            let spelt = |form: &Form| matches(&form.id()) || matches(&form.to_string());
            return if found.is_empty() { super::all().filter(spelt).collect() } else { found };
        }
        if BY_MNEMONIC.contains_key(text) {
            return with_mnemonic(text).collect();
        }
        let family = in_family(&text[..self.first_word], &text[self.first_word..]);
        if !family.is_empty() {
            return family;
        }
        let unlocked =
            ["lock", "repne", "repe", "rep"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
        let mnemonics = unlocked.char_indices().map(|(end, _)| &unlocked[..end]).take(32);
        let mut found: Vec<Form> =
            mnemonics.flat_map(with_mnemonic).filter(|form| squeezed(&form.to_string()) == text).collect();
        if found.is_empty() {
            found = Form::with_id(text).map_or_else(|| Form::with_code_name(text).to_vec(), |form| vec![form]);
        }
        sort(&mut found);
        found
    }
}

/// Selectors that `typed` may have been meant as.
pub fn suggestions(typed: &str) -> Vec<String> {
    let mnemonic = typed.split_whitespace().find(|word| !word.eq_ignore_ascii_case("lock")).unwrap_or_default();
    let forms: SortedSet<String> =
        with_mnemonic(&canonical(&mnemonic.to_lowercase())).map(|form| form.to_string()).collect();
    if !forms.is_empty() {
        let mut forms = Vec::from_iter(forms);
        sort_by_key(&mut forms, |form| strsim::osa_distance(&squeezed(form), &squeezed(typed)));
        forms.truncate(3);
        forms
    } else if typed.contains(['.', '_']) {
        near_names(typed, super::all().map(|form| form.id()))
    } else {
        near_names(mnemonic, BY_MNEMONIC.keys().map(String::as_str).chain(FAMILIES.map(|(name, _)| name)))
    }
}

/// The extensions that a name such as `AVX2`, `sse4.1` or `avx512*` stands for.
#[derive(Clone, Debug)]
pub struct Isa(Vec<CpuidFeature>);

impl Isa {
    pub fn includes(&self, form: Form) -> bool {
        form.code.cpuid_features().iter().any(|feature| self.0.contains(feature))
    }

    pub fn includes_name(&self, name: &str) -> bool {
        self.0.iter().any(|&feature| feature_name(feature).eq_ignore_ascii_case(name))
    }
}

impl FromStr for Isa {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let bare = |name: &str| name.replace(['_', '.', '-', ' '], "").to_lowercase();
        let wanted = Selector::new(&match bare(typed).as_str() {
            "avx512" | "amx" | "bmi" => bare(typed) + "*",
            "x87" => "fpu*".into(),
            other => other.into(),
        });
        let glob = wanted.glob();
        let known: SortedSet<CpuidFeature> =
            super::codes().iter().flat_map(|code| code.cpuid_features()).copied().collect();
        let is_wanted = |feature: &CpuidFeature| {
            let name = bare(&feature_name(*feature));
            glob.as_ref().map_or(name == wanted.text, |matches| matches(&name))
        };
        let found: Vec<CpuidFeature> = known.iter().copied().filter(is_wanted).collect();
        if found.is_empty() {
            let near = did_you_mean(typed, known.into_iter().map(feature_name));
            return Err(format!("no such extension (`opcycles doctor` lists this CPU's){near}"));
        }
        Ok(Self(found))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(selector: &str) -> Vec<String> {
        Selector::new(selector).forms().iter().map(Form::id).collect()
    }

    #[test]
    fn each_kind_of_selector_finds_its_forms() {
        for selector in ["imul r64, r64", " IMUL R64,r64", "imul_r64_rm64.REG"] {
            assert_eq!(ids(selector), ["Imul_r64_rm64.reg"], "{selector}");
        }
        assert_eq!(ids("Imul_r64_rm64"), ["Imul_r64_rm64.reg", "Imul_r64_rm64.mem"]);
        assert_eq!(ids("lock add m64, r64"), ["Add_rm64_r64.mem.lock"]);
        assert_eq!(ids("cmovc r32, r32"), ["Cmovb_r32_rm32.reg"]);
        assert_eq!(ids("vaddps zmm{k}{z}, zmm, m32bcst"), ["EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er.mem.kz.bcst"]);
        assert_eq!(ids("vaddps zmm{k}, *{er}"), ["EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er.reg.k.er"]);
        assert_eq!(ids("jnz"), ["Jne_rel8_64.reg", "Jne_rel32_64.reg"]);
        assert_eq!(ids("rep movsb m8, m8"), ["Movsb_m8_m8.mem.rep"]);
        assert_eq!(ids("cmp r64, r64; jcc"), ["Cmp_r64_rm64.reg.jcc"]);
        assert_eq!(ids("crc3?"), ids("crc32"));
        assert_eq!(ids("*").len(), crate::catalog::all().count());
    }

    #[test]
    fn a_family_selects_its_members_and_no_lookalike() {
        let mnemonics = |selector| SortedSet::from_iter(Selector::new(selector).forms().iter().map(Form::mnemonic));
        let counts = ["cmov", "CMOVcc", "setcc", "jcc", "cmpccxadd", "fcmov", "fcmovcc"].map(|it| mnemonics(it).len());
        assert_eq!(counts, [16, 16, 16, 16, 16, 8, 8]);
        assert!(FAMILIES.iter().all(|(name, _)| mnemonics(name).len() > 1));
        let adds = mnemonics("vfmadd");
        assert!(adds.contains("vfmadd132ps") && adds.contains("vfmadd231sd") && !adds.contains("vfmaddsub132ps"));
        assert_eq!(mnemonics("vfmadd231"), mnemonics("vfmadd231*"));
        assert_eq!(ids("cmovcc r64, m64").len(), 16);
        assert_eq!([ids("vfmadd999"), ids("cmov7"), ids("setcc r64")], [[""; 0]; 3]);
        assert_eq!(suggestions("cmovxcc")[0], "cmovcc");
    }

    #[test]
    fn every_printed_form_selects_itself() {
        for form in crate::catalog::all().step_by(7) {
            assert!(Selector::new(&form.to_string()).forms().contains(&form), "{form}");
        }
    }

    #[test]
    fn a_slip_gets_near_names() {
        assert_eq!(suggestions("imull")[0], "imul");
        assert_eq!(suggestions("imul r64, r63")[0], "imul r64, r64");
        assert_eq!(suggestions("Imul_r64_rm64.rag")[0], "Imul_r64_rm64.reg");
    }

    #[test]
    fn extensions_are_named_loosely() {
        assert_eq!("sse4.1".parse::<Isa>().unwrap().0, [CpuidFeature::SSE4_1]);
        assert!("AVX-512".parse::<Isa>().unwrap().0.contains(&CpuidFeature::AVX512BW));
        assert!("avx3".parse::<Isa>().unwrap_err().contains("AVX2"));
    }

    #[test]
    fn an_address_is_never_a_glob() {
        for typed in ["push [rsp+0xf0]", "push[rsp+0xf0]", "mul [rax]", "PUSH [foo]", "pop [0xf0]", "mov*[rbx+rcx*8]"] {
            assert_eq!(ids(typed), [""; 0], "{typed}");
        }
        assert_eq!(ids("padd[bw]").len(), ids("paddb").len() + ids("paddw").len());
        assert_eq!(ids("imul r64, [rm]64"), ids("Imul_r64_rm64"));
    }
}
