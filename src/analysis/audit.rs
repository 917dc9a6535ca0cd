//! Measurements against a scheduling model. The model is accused only on evidence.
//!
//! A model has one latency for an opcode: that of its slowest result, and for a load, from the
//! address. The measurement is a range: no lower than the slowest exact path, and no higher than
//! the slowest of all. Where the time depends on the operands, the range spans the cases.

use std::collections::BTreeMap;

use serde::Serialize;

use super::tolerance::Tolerance;
use crate::catalog::Form;
use crate::llvm::Modelled;
use crate::record::{Case, Cycles, Effect, Experiment, Figure, Kind, Mode, Record};
use crate::x86::Operand;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    ModelTooLow,
    ModelTooHigh,
    Placeholder,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding<'a> {
    /// Findings with the same mismatch share a number. The worst is 1.
    pub group: usize,
    pub verdict: Verdict,
    pub id: &'a str,
    pub form: &'a str,
    pub llvm: &'a str,
    pub mode: Mode,
    pub measured: Cycles,
    pub kind: Kind,
    pub model: f64,
    pub path: Option<String>,
    /// The loop that shows it.
    pub asm: String,
    pub bytes: String,
    pub start: &'a str,
    #[serde(skip)]
    pub record: &'a Record,
}

#[derive(Debug, Default)]
pub struct Audit<'a> {
    /// By group. Placeholders come last.
    pub findings: Vec<Finding<'a>>,
    /// The model's figure and ours, for each record that could be judged.
    pub pairs: Vec<(f64, Cycles)>,
    pub not_quiet: usize,
    /// The model does not have the form, or has no figure that compares with ours.
    pub not_comparable: usize,
}

impl Audit<'_> {
    pub fn mismatches(&self) -> usize {
        self.findings.iter().filter(|finding| finding.verdict != Verdict::Placeholder).count()
    }
}

/// The figures that the model's one number stands for.
fn comparable(record: &Record) -> Vec<Figure<'_>> {
    let has_memory = Form::with_id(&record.id).is_some_and(|form| form.memory)
        && record.paths().iter().any(|path| path.from == Operand::Memory || path.to == Operand::Memory);
    let is_modelled = |path: &Figure| match path.case {
        _ if path.path.is_none() => true,
        Some(Case::Experiment(Experiment::SameRegister | Experiment::FalseDependency)) => false,
        // A model keeps move elimination apart from latency, and has no latency for a store.
        _ if path.effect == Some(Effect::Eliminated)
            || record.paths().iter().any(|path| path.to == Operand::Memory) =>
        {
            false
        }
        _ if has_memory => path.path.is_some_and(|(from, _)| from == Operand::Base),
        _ => {
            path.path.is_some_and(|(from, _)| !from.is_secondary())
                && record.paths().iter().all(|path| path.from != Operand::Memory)
        }
    };
    record.figures().into_iter().filter(is_modelled).collect()
}

fn slowest<'a>(figures: impl Iterator<Item = Figure<'a>>) -> Option<Figure<'a>> {
    figures.max_by(|a, b| a.cycles.get().total_cmp(&b.cycles.get()))
}

/// The slowest exact figure of the fastest case, if every case has one.
fn floor<'a>(figures: &[Figure<'a>]) -> Option<Figure<'a>> {
    let of_case =
        |case| slowest(figures.iter().copied().filter(|figure| figure.case == case && figure.kind == Kind::Exact));
    let floors: Vec<Figure> = figures.iter().map(|figure| of_case(figure.case)).collect::<Option<_>>()?;
    floors.into_iter().min_by(|a, b| a.cycles.get().total_cmp(&b.cycles.get()))
}

impl<'a> Audit<'a> {
    fn judge(&mut self, record: &'a Record, modelled: &'a Modelled, tolerance: Option<Tolerance>) {
        let figures = comparable(record);
        let Some(ceiling) = slowest(figures.iter().copied()) else { return self.not_comparable += 1 };
        if !record.repeats() || figures.iter().any(|figure| !figure.is_quiet()) {
            return self.not_quiet += 1;
        }
        let (model, default) = match record.mode() {
            Mode::Latency => (modelled.latency, Tolerance { cycles: 0.75, share: 0.05 }),
            _ => (modelled.throughput, Tolerance { cycles: 0.15, share: 0.25 }),
        };
        let tolerance = tolerance.unwrap_or(default);
        let too_low = floor(&figures).filter(|floor| tolerance.separates(model, floor.cycles.get()));
        let (verdict, figure) = match too_low {
            _ if modelled.is_placeholder() && record.mode() != Mode::Latency => return self.not_comparable += 1,
            _ if modelled.is_placeholder() => (Some(Verdict::Placeholder), ceiling),
            Some(floor) => (Some(Verdict::ModelTooLow), floor),
            None => (tolerance.separates(ceiling.cycles.get(), model).then_some(Verdict::ModelTooHigh), ceiling),
        };
        self.pairs.extend((verdict != Some(Verdict::Placeholder)).then_some((model, figure.cycles)));
        self.findings.extend(verdict.map(|verdict| Finding {
            group: 0,
            verdict,
            id: &record.id,
            form: &record.form,
            llvm: &modelled.opcode,
            mode: record.mode(),
            measured: figure.cycles,
            kind: figure.kind,
            model: Cycles::new(model).get(),
            path: figure.label(),
            asm: figure.code.map(|code| code.asm.join("; ")).unwrap_or_default(),
            bytes: figure.code.map(|code| hex::encode(&code.bytes)).unwrap_or_default(),
            start: figure.code.map_or("", |code| &code.start),
            record,
        }));
    }

    fn group(&mut self) {
        let mut groups: BTreeMap<_, Vec<Finding>> = BTreeMap::new();
        for finding in self.findings.drain(..) {
            let steps = if finding.mode == Mode::Latency || finding.measured.get() > 3.0 { 1.0 } else { 6.0 };
            let mismatch =
                ((finding.model * 100.0) as u64, (finding.measured.get() * steps).round() as u64, steps as u8);
            groups.entry((finding.verdict, finding.mode, finding.kind, mismatch)).or_default().push(finding);
        }
        let mut groups: Vec<Vec<Finding>> = groups.into_values().collect();
        let gap = |group: &[Finding]| (group[0].measured.get() - group[0].model).abs();
        let is_placeholder = |group: &[Finding]| group[0].verdict == Verdict::Placeholder;
        groups.sort_by(|a, b| is_placeholder(a).cmp(&is_placeholder(b)).then(gap(b).total_cmp(&gap(a))));
        for (group, findings) in (1..).zip(groups) {
            self.findings.extend(findings.into_iter().map(|finding| Finding { group, ..finding }));
        }
    }
}

/// Each measured record comes with what the model says about its form.
pub fn audit<'a>(
    records: impl Iterator<Item = (&'a Record, Option<&'a Modelled>)>,
    tolerance: Option<Tolerance>,
) -> Audit<'a> {
    let mut audit = Audit::default();
    for (record, modelled) in records {
        match modelled {
            Some(modelled) => audit.judge(record, modelled, tolerance),
            None => audit.not_comparable += 1,
        }
    }
    audit.group();
    audit
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::samples::{latency, path};
    use crate::record::{Path, Quality, Speed};
    use Kind::{AtMost, Exact};
    use Verdict::{ModelTooHigh, ModelTooLow, Placeholder};

    fn verdict(id: &str, paths: Vec<Path>, model: f64) -> Option<Verdict> {
        let (record, modelled) =
            (latency(id, "x", paths), Modelled { opcode: "X".into(), latency: model, throughput: 1.0 });
        audit([(&record, Some(&modelled))].into_iter(), None).findings.first().map(|finding| finding.verdict)
    }

    #[test]
    fn the_model_is_accused_only_on_evidence() {
        let one = |cycles, kind, model| verdict("x", vec![path("op1", "op0", cycles, kind)], model);
        assert_eq!(one(3.0, Exact, 3.0), None);
        assert_eq!(one(5.0, Exact, 2.0), Some(ModelTooLow));
        assert_eq!(one(3.0, Exact, 4.0), Some(ModelTooHigh));
        assert_eq!(one(5.0, AtMost, 2.0), None);
        assert_eq!(one(3.0, AtMost, 4.0), Some(ModelTooHigh));
        assert_eq!(one(3.0, Exact, 100.0), Some(Placeholder));
        assert_eq!(verdict("x", vec![Path { quality: Quality::Busy, ..path("op1", "op0", 5.0, Exact) }], 2.0), None);
    }

    #[test]
    fn a_model_anywhere_between_the_cases_is_right() {
        let cases = || {
            [(Case::Values(Speed::Slow), 18.0), (Case::Values(Speed::Fast), 10.0)]
                .map(|(case, cycles)| Path { case: Some(case), ..path("rax", "rax", cycles, Exact) })
        };
        let verdicts = [8.0, 10.0, 14.0, 18.0, 30.0].map(|model| verdict("x", cases().into(), model));
        assert_eq!(verdicts, [Some(ModelTooLow), None, None, None, Some(ModelTooHigh)]);
    }

    #[test]
    fn a_load_is_judged_from_its_address_and_a_store_not_at_all() {
        let load =
            vec![path("op0", "op0", 1.0, Exact), path("base", "op0", 6.0, Exact), path("mem", "op0", 9.0, AtMost)];
        assert_eq!(verdict("Add_r64_rm64.mem", load.clone(), 6.0), None);
        assert_eq!(verdict("Add_r64_rm64.mem", load, 8.0), Some(ModelTooHigh));
        assert_eq!(verdict("Mov_rm64_r64.mem", vec![path("op1", "mem", 0.5, AtMost)], 6.0), None);
    }
}
