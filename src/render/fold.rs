//! The rows of a table of forms: the common forms first, and one row for forms that measure alike.

use std::collections::HashMap;
use std::hash::Hash;

use tiny_sort::stable::sort_by_key;

use super::labels::labels;
use super::lines::{Line, lines};
use super::phrases::refusal;
use crate::catalog::{Field, Form, Selector};
use crate::query;
use crate::record::Record;
use crate::sorted::SortedSet;
use crate::text::{joined, one_line};
use crate::x86::Class;

/// A longer name would leave no room for the paths.
const LONGEST_NAME: usize = 44;
/// Fewer mnemonics of a family are each spelt out.
const FEWEST_MNEMONICS: usize = 3;

#[derive(Clone)]
pub struct Row<'a> {
    /// The first of those that it stands for.
    record: &'a Record,
    form: Option<Form>,
    /// With any prefix, and with `*` for what varies within a family.
    pub mnemonic: String,
    operands: Vec<String>,
    /// What tells it from a form that prints alike.
    tag: String,
    pub lines: Vec<Line>,
}

/// A printed form's mnemonic, with any prefix, and its operands.
fn parts(form: &str) -> (String, Vec<String>) {
    let first = form.split(", ").next().unwrap_or_default();
    let (mnemonic, operands) = first.rfind(' ').map_or((form, ""), |end| (&form[..end], &form[end + 1..]));
    (mnemonic.into(), operands.split(", ").filter(|operand| !operand.is_empty()).map(String::from).collect())
}

impl<'a> Row<'a> {
    fn new(record: &'a Record) -> Self {
        let (mnemonic, operands) = parts(&one_line(&record.form));
        Self { record, form: Form::with_id(&record.id), mnemonic, operands, tag: String::new(), lines: lines(record) }
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.mnemonic, self.operands.join(", ")).trim_end().to_owned() + &self.tag
    }

    /// Why it has no figure, and its warnings.
    pub fn remarks(&self) -> Vec<String> {
        let reason = self.lines.is_empty().then(|| match self.record.cycles {
            Some(_) => format!("no latency: {}", Record::ONLY_REPLAYS),
            None => refusal(self.record),
        });
        reason.into_iter().chain(self.record.warnings.iter().map(ToString::to_string)).collect()
    }

    fn family(&self) -> Option<&'static str> {
        self.form?.family()
    }

    fn is_like(&self, other: &Self) -> bool {
        self.lines.len() == other.lines.len()
            && self.lines.iter().zip(&other.lines).all(|(own, other)| own.is_like(other))
            && self.remarks() == other.remarks()
    }
}

/// Lower comes first: what compilers emit before what they seldom do, then registers, loads and stores.
fn rarity(form: Form) -> impl Ord {
    let is_exotic = |field| matches!(field, Field::Special(..) | Field::Fixed(_) | Field::Free(Class::Mm));
    let is_narrow = |field| matches!(field, Field::Free(Class::R8 | Class::R16));
    let size = form.code.op_code().memory_size().size();
    let has_narrow_memory = form.memory && (1..4).contains(&size);
    (
        form.fields().any(is_exotic),
        form.lock || form.rounding || form.broadcast || form.has_own_loops(),
        form.masking,
        form.fields().any(is_narrow) || has_narrow_memory,
        form.memory,
        matches!(form.fields().next(), Some(Field::Memory(_))),
    )
}

/// The places of the rows that share each key, in the order of the first.
fn sets<K: Hash + Eq>(rows: &[Row], key: impl Fn(&Row) -> K) -> Vec<Vec<usize>> {
    let (mut sets, mut places) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for (place, row) in rows.iter().enumerate() {
        let set = *places.entry(key(row)).or_insert(sets.len());
        sets.resize_with(sets.len().max(set + 1), Vec::new);
        sets[set].push(place);
    }
    sets
}

/// Among rows of one key, puts one row in place of those that are alike, if `merge` can name it. That is also
/// told how many rows have the key.
fn fold<'a, K: Hash + Eq>(
    rows: Vec<Row<'a>>,
    key: impl Fn(&Row) -> K,
    merge: impl Fn(&[&Row<'a>], usize) -> Option<Row<'a>>,
) -> Vec<Row<'a>> {
    let mut folded: Vec<Option<Row>> = rows.iter().cloned().map(Some).collect();
    for mut rest in sets(&rows, key) {
        let total = rest.len();
        while let Some(&first) = rest.first() {
            let places = Vec::from_iter(rest.extract_if(.., |&mut other| rows[first].is_like(&rows[other])));
            let alike = Vec::from_iter(places.iter().map(|&place| &rows[place]));
            if let Some(merged) = (alike.len() > 1).then(|| merge(&alike, total)).flatten() {
                places.iter().for_each(|&place| folded[place] = None);
                folded[first] = Some(merged);
            }
        }
    }
    folded.into_iter().flatten().collect()
}

/// How many characters all the texts start with.
fn shared<I: Iterator<Item = char>>(mut texts: Vec<I>) -> usize {
    let mut is_next_shared = || {
        let next: SortedSet<Option<char>> = texts.iter_mut().map(Iterator::next).collect();
        next.len() == 1 && !next.contains(&None)
    };
    std::iter::from_fn(|| is_next_shared().then_some(())).count()
}

/// What all the texts start with, and what they all end with after that.
fn affixes(texts: &[&str]) -> [String; 2] {
    let start = shared(texts.iter().map(|text| text.chars()).collect());
    let rests = Vec::from_iter(texts.iter().map(|text| Vec::from_iter(text.chars().skip(start))));
    let end = shared(rests.iter().map(|rest| rest.iter().rev().copied()).collect());
    [texts[0].chars().take(start).collect(), String::from_iter(&rests[0][rests[0].len() - end..])]
}

/// `cmov*` for most of a family, and `cmova/be` for a few of its conditions.
fn merge_mnemonics<'a>(alike: &[&Row<'a>], total: usize) -> Option<Row<'a>> {
    let (family, mnemonics) = (alike[0].family()?, Vec::from_iter(alike.iter().map(|row| &*row.mnemonic)));
    let mnemonic = if alike.len() >= FEWEST_MNEMONICS && 2 * alike.len() > total {
        affixes(&mnemonics).join("*")
    } else {
        let stem = family.strip_suffix("cc")?;
        let conditions: Option<SortedSet<&str>> = mnemonics.iter().map(|name| name.strip_prefix(stem)).collect();
        format!("{stem}{}", joined(conditions?, "/"))
    };
    Some(Row { mnemonic, ..alike[0].clone() })
}

/// An operand as what comes before its size, that size, and what follows: `m`, `32`, `bcst`, or ``, `y`, `mm{k}`.
fn sized(operand: &str) -> [&str; 3] {
    if ["xmm", "ymm", "zmm"].iter().any(|class| operand.starts_with(class)) {
        return ["", &operand[..1], &operand[1..]];
    }
    let (before, rest) = operand.split_at(operand.find(|c: char| c.is_ascii_digit()).unwrap_or(operand.len()));
    let (size, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    [before, size, after]
}

/// `mov r32/64, m32/64`, unless that would also name a form that is not among them.
fn merge_sizes<'a>(alike: &[&Row<'a>]) -> Option<Row<'a>> {
    let first = alike[0];
    let is_named = |operands: &Vec<String>| {
        operands.len() == first.operands.len()
            && operands.iter().enumerate().all(|(place, own)| alike.iter().any(|row| row.operands[place] == *own))
    };
    let forms = Selector::new(&first.form?.mnemonic()).forms();
    let mut named = forms.iter().map(|form| parts(&form.to_string()).1).filter(is_named);
    if !named.all(|operands| alike.iter().any(|row| row.operands == operands)) {
        return None;
    }
    let operand = |place: usize| {
        let sizes = alike.iter().map(|row| sized(&row.operands[place])[1]);
        let sizes: SortedSet<(usize, &str)> = sizes.map(|size| (size.len(), size)).collect();
        let [before, _, after] = sized(&first.operands[place]);
        format!("{before}{}{after}", joined(sizes.into_iter().map(|(_, size)| size), "/"))
    };
    let merged = Row { operands: (0..first.operands.len()).map(operand).collect(), ..first.clone() };
    Some(merged).filter(|merged| merged.name().chars().count() <= LONGEST_NAME)
}

/// The records must be of one CPU and mode. Those that are sorted keep their order.
pub fn rows<'a>(records: &[&'a Record]) -> Vec<Row<'a>> {
    let mut rows = Vec::from_iter(records.iter().copied().map(Row::new));
    if !query::is_sorted(records) {
        let mut families = sets(&rows, |row| row.family().map(String::from).or(row.form.map(|form| form.mnemonic())));
        let rarities = Vec::from_iter(rows.iter().map(|row| row.form.map(rarity)));
        families.iter_mut().for_each(|places| sort_by_key(places, |&place| &rarities[place]));
        rows = families.into_iter().flatten().map(|place| rows[place].clone()).collect();
    }
    let printed = |row: &Row| (row.record.form.clone(), row.record.typed.clone());
    let mut rows = fold(rows, printed, |alike, total| (alike.len() == total).then(|| alike[0].clone()));
    for (label, row) in labels(&Vec::from_iter(rows.iter().map(|row| row.record))).into_iter().zip(&mut rows) {
        row.tag = label.strip_prefix(&one_line(&row.record.form)).unwrap_or_default().into();
    }
    let rows = fold(rows, |row| (row.family(), row.operands.clone(), row.tag.clone()), merge_mnemonics);
    let shape = |row: &Row| {
        let sizeless =
            row.operands.iter().map(|operand| sized(operand)).map(|[before, _, after]| [before, after].concat());
        (row.mnemonic.clone(), Vec::from_iter(sizeless), row.tag.clone())
    };
    fold(rows, shape, |alike, _| merge_sizes(alike))
}
