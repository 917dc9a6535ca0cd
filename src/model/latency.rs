//! What a path's record proves about its latency. Only here does a bound become a number.

use std::collections::HashMap;

use tiny_sort::stable::sort_by_key;

use crate::catalog::{Field, Form};
use crate::record::{Case, Effect, Kind, Path, Quality, Record, Strategy, Tolerance};
use crate::x86::{File, Operand, Start, decode, recurrence, trace};

/// What a result may lose on its way to another kind of unit. It is no form's latency.
const BYPASS: f64 = 1.0;

/// The most that each form can take from register to register, by its own record.
pub(super) struct Ceilings(HashMap<Form, f64>);

impl Ceilings {
    pub fn of<'a>(records: impl Iterator<Item = (Form, &'a Record)>) -> Self {
        let ceiling = |(form, record): (Form, &Record)| {
            let paths = || record.paths().iter().filter(|path| !path.case.is_some_and(Case::is_experiment));
            let is_quiet = paths().all(|path| path.quality == Quality::Quiet);
            Some((form, paths().map(Path::cycles).reduce(f64::max).filter(|_| is_quiet)?))
        };
        Self(records.filter(|(form, _)| !form.memory).filter_map(ceiling).collect())
    }
}

/// What a path's figure rests on.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    Exact,
    /// The chain returns through these, whose one-way latencies were taken off.
    OneWay(Vec<Form>),
    /// The chain holds nothing else, yet it takes no whole number of cycles.
    Alone,
    /// The chain returns through these, of which some cannot be timed apart.
    RoundTrip(Vec<Form>),
    /// Something other than the chain may set the pace.
    Ceiling,
}

#[derive(Clone, Debug)]
pub struct PathModel {
    pub from: Operand,
    pub to: Operand,
    pub case: Option<Case>,
    pub effect: Option<Effect>,
    pub basis: Basis,
    /// What it adds to a chain.
    pub cycles: f64,
    /// What is proved of that.
    pub least: f64,
    pub most: f64,
    pub is_quiet: bool,
    pub has_one_way: bool,
    /// It is from the address of a store, and no latency.
    pub is_replay: bool,
}

/// The other instructions on the chain.
fn partners(form: Form, path: &Path) -> Option<Vec<Form>> {
    let instructions = decode(&path.code.bytes, 0);
    let mut links = recurrence(&trace(&instructions, &Start::default()), |_, _, _| 1.0).links;
    sort_by_key(&mut links, |(index, _)| *index);
    let forms: Vec<Form> =
        links.iter().map(|(index, _)| Form::of_instruction(&instructions[*index])).collect::<Option<_>>()?;
    Some(Vec::from_iter(forms.into_iter().filter(|other| *other != form))).filter(|others| !others.is_empty())
}

/// What bypass delays may add to a round trip. A partner among the vector units can meet one on each side.
pub fn bypass(partners: &[Form]) -> f64 {
    let is_vector = |field: Field| match field {
        Field::Free(class) => class.file() == File::Vector,
        other => matches!(other, Field::Immediate(..)),
    };
    BYPASS * if partners.iter().any(|partner| partner.fields().all(is_vector)) { 2.0 } else { 1.0 }
}

/// The likeliest figure under a bound that has no one-way latency.
fn estimate(path: &Path) -> f64 {
    let cycles = path.cycles();
    match path.effect {
        // A store's time is then counted at its reload, whose loop holds both.
        _ if path.to == Operand::Memory && path.from != Operand::Memory => 0.0,
        _ if path.from == Operand::Memory => cycles,
        Some(Effect::ThroughputBound) => cycles.min(1.0),
        // Two legs of a round trip between register files add up to it, however they share it.
        _ if path.partner_cycles.is_some() && !path.from.is_address() => cycles.min(path.code.cycles.get() / 2.0),
        _ => (cycles - 1.0).max(0.0),
    }
}

impl PathModel {
    pub(super) fn of(form: Form, path: &Path, ceilings: &Ceilings) -> Self {
        let basis = match (path.kind, path.strategy) {
            (Kind::Exact, _) => Basis::Exact,
            _ if path.one_way.is_some_and(|cycles| Tolerance::LATENCY.whole(cycles.get()).is_some()) => {
                Basis::OneWay(partners(form, path).unwrap_or_default())
            }
            _ if path.effect.is_some() || path.from == Operand::Memory || path.to == Operand::Memory => Basis::Ceiling,
            (_, Strategy::Alias | Strategy::Swap) => Basis::Alone,
            _ if form.is_x87() => Basis::Ceiling,
            _ => partners(form, path).map_or(Basis::Ceiling, Basis::RoundTrip),
        };
        let estimate = path.one_way().unwrap_or_else(|| estimate(path));
        let least = match &basis {
            Basis::Exact | Basis::OneWay(_) => estimate,
            Basis::Alone => estimate.floor(),
            Basis::RoundTrip(partners) => {
                let theirs: Option<f64> = partners.iter().map(|partner| ceilings.0.get(partner)).sum();
                theirs.map_or(0.0, |theirs| (path.loop_cycles() - theirs - bypass(partners)).round().max(0.0))
            }
            Basis::Ceiling => 0.0,
        };
        // A padded loop is reported only if the plain one was slower, so it may not speak for other consumers.
        let is_flattered = path.code.is_padded() && path.strategy != Strategy::Partner;
        let most = if matches!(basis, Basis::OneWay(_)) { estimate } else { path.cycles() }
            + if is_flattered { BYPASS } else { 0.0 };
        let is_renamed = matches!(path.effect, Some(Effect::Eliminated | Effect::DependencyBreaking));
        let cycles = if is_renamed { 0.0 } else { estimate.max(least).min(most) };
        let Path { from, to, case, effect, .. } = *path;
        Self {
            from,
            to,
            case,
            effect,
            basis,
            cycles,
            least,
            most,
            is_quiet: path.quality == Quality::Quiet,
            has_one_way: path.one_way.is_some(),
            is_replay: path.is_replay(),
        }
    }
}
