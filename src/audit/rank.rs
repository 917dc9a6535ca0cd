//! Findings by scheduling class, with what matters most first.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::RegexSet;
use tiny_sort::stable::sort_by_key;

use super::finding::{Aspect, Finding, Verdict};
use crate::catalog::{Field, Form};
use crate::sorted::SortedMap;
use crate::x86::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Emitted {
    Everywhere,
    Often,
    ForIntrinsics,
    Seldom,
}

/// Mnemonics that compilers emit for plain source code. The first row that matches counts.
#[rustfmt::skip]
const EMITTED: &[(Emitted, &str)] = &[
    // Integer code.
    (Emitted::Everywhere, "mov|movzx|movsx|movsxd|lea|push|pop|cmov.*|set.{1,3}|cdq|cdqe|cqo"),
    (Emitted::Everywhere, "add|sub|adc|sbb|inc|dec|neg|i?mul|cmp|test|andn?|x?or|not|(shl|shr|sar)x?|rol|rorx?"),
    // Scalar floating point.
    (Emitted::Everywhere, "v?(mov|add|sub|mul|div|sqrt|min|max|u?comi)s[sd]|vfn?m(add|sub)...s[sd]|v?cvtt?s[sdi]2s[sdi]"),
    // Copies and zeroing of structures.
    (Emitted::Everywhere, "v?(mov[au]p[sd]|movdq[au].*|mov[dq]|xorp[sd]|pxor)"),
    // What is left of divisions, and bit tricks that optimisers recognise.
    (Emitted::Often, "i?div|popcnt|[lt]zcnt|bs[fr]|bswap|bls[ir]|bzhi|bt|mulx|sh[lr]d"),
    // Arithmetic on whole vectors.
    (Emitted::Often, "v?(add|sub|mul|div|sqrt|min|max|cmp|andn?|or)p[sd]|vfn?m(add|sub)...p[sd]|v?cvtt?(dq|p[sd])2(dq|p[sd])"),
    (Emitted::Often, "v?p((add|sub|abs|mull|cmp(eq|gt)?u?|(min|max)[su]|s[lr][la]v?)[bwdq]|(andn?|x?or)[dq]?|muludq|maddwd|ternlog.)"),
    // Moving lanes about.
    (Emitted::Often, "v?p?(shuf|unpck|blend|broadcast|perm|insert|extract|movmsk|mov[sz]x|pack|extr|insr|alignr).*|v?ptest|kmov.|kortest."),
];

/// Extensions that are reached through intrinsics, by the start of their names.
const INTRINSICS: [&str; 11] = ["SSE", "SSSE", "AVX", "FMA", "F16C", "BMI", "ADX", "AES", "VAES", "SHA", "PCLMUL"];

fn emitted(form: Form) -> Emitted {
    static ROWS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(EMITTED.iter().map(|(_, pattern)| format!("^(?:{pattern})$"))).expect("the patterns are valid")
    });
    let is_legacy = |field| matches!(field, Field::Free(Class::Mm | Class::R16) | Field::Special(..));
    let has_intrinsic = || form.isa().iter().any(|name| INTRINSICS.iter().any(|start| name.starts_with(start)));
    if form.fields().any(is_legacy) || form.example().is_string_instruction() {
        return Emitted::Seldom;
    }
    match ROWS.matches(&form.mnemonic()).iter().next() {
        Some(row) => EMITTED[row].0,
        None if has_intrinsic() && form.fields().any(|field| matches!(field, Field::Free(_))) => Emitted::ForIntrinsics,
        None => Emitted::Seldom,
    }
}

/// Lower comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_placeholder: bool,
    occurrences: Reverse<usize>,
    emitted: Emitted,
    /// A count of micro-ops cannot be set against a gap in cycles.
    is_count: bool,
    /// In quarters, so that noise does not change the order.
    gap: Reverse<u64>,
}

fn rank(finding: &Finding) -> Rank {
    Rank {
        is_placeholder: finding.verdict == Verdict::Placeholder,
        occurrences: Reverse(finding.occurrences.unwrap_or(0)),
        emitted: Form::with_id(finding.id).map_or(Emitted::Seldom, emitted),
        is_count: matches!(finding.aspect, Aspect::MicroOps | Aspect::Ports),
        gap: Reverse((finding.gap.abs() * 4.0).round() as u64),
    }
}

/// Numbers the groups. Each has the rank of its first member, and the occurrences of all.
pub fn arrange(findings: Vec<Finding>) -> Vec<Finding> {
    let mut classes = SortedMap::<_, Vec<(Rank, Finding)>>::new();
    for finding in findings {
        let class = finding.class.as_ref().map_or(&finding.llvm, |class| &class.0).clone();
        let rank = rank(&finding);
        classes.entry((finding.aspect, class, rank.is_placeholder)).or_default().push((rank, finding));
    }
    let mut groups = Vec::from_iter(classes.into_values().map(|mut members| {
        sort_by_key(&mut members, |(rank, _)| *rank);
        let occurrences = Reverse(members.iter().map(|(rank, _)| rank.occurrences.0).sum());
        (Rank { occurrences, ..members[0].0 }, members)
    }));
    sort_by_key(&mut groups, |(rank, _)| *rank);
    let numbered = (1..).zip(groups);
    numbered
        .flat_map(|(group, (_, members))| members.into_iter().map(move |(_, finding)| Finding { group, ..finding }))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_compilers_emit_comes_before_fences_and_x87() {
        let ids = ["Imul_r64_rm64.reg", "VEX_Vpmovmskb_r32_ymm.reg", "Dpps_xmm_xmmm128_imm8.reg"];
        let seldom = ["Mfence.reg", "Popfq.reg", "Fadd_st0_sti.reg", "Paddb_mm_mmm64.reg", "Movsd_m32_m32.mem"];
        let of = |id| emitted(Form::with_id(id).unwrap());
        assert_eq!(ids.map(of), [Emitted::Everywhere, Emitted::Often, Emitted::ForIntrinsics]);
        assert_eq!(seldom.map(of), [Emitted::Seldom; 5]);
    }
}
