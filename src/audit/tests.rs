//! Verdicts on made-up records, against a made-up model.

use std::collections::HashMap;

use super::*;
use crate::catalog::Form;
use crate::llvm::{Answers, Modelled, SimulatedPace, Simulation};
use crate::record::samples::{conditions, latency, path, throughput};
use crate::record::{
    AddressShape, Case, Kind, Loop, Mode, Outcome, Path, Ports, Quality, Speed, Strategy, Term, Variant, WarningKind,
};
use crate::x86::{decode, encode, print};
use Kind::{AtMost, Exact};
use Verdict::{ModelTooHigh, ModelTooLow, Placeholder, WrongPorts};

const IMUL: &str = "Imul_r64_rm64.reg";
const LOAD: &str = "Mov_r64_rm64.mem";
const TO_GENERAL: &str = "VEX_Vmovq_rm64_xmm.reg";
const TO_VECTOR: &str = "VEX_Vmovq_xmm_rm64.reg";
const MASK: &str = "VEX_Vpmovmskb_r32_ymm.reg";

/// A model, and the cycles that its simulation gives each loop.
#[derive(Default)]
struct Scenario {
    answers: Answers,
    paces: HashMap<Vec<u8>, f64>,
    records: Vec<Record>,
    measured: std::cell::OnceCell<crate::model::Model>,
}

fn code(hex: &str, cycles: f64) -> Loop {
    let bytes = hex::decode(hex).unwrap();
    Loop { asm: decode(&bytes, 0).iter().map(print).collect(), bytes, cycles: Cycles::new(cycles), ..Loop::default() }
}

fn modelled(latency: f64) -> Modelled {
    Modelled { latency, throughput: 1.0, micro_ops: 1.0, ..Modelled::default() }
}

impl Scenario {
    fn with(mut self, record: Record, modelled: Modelled) -> Self {
        let modelled = Modelled { opcode: record.id.clone(), ..modelled };
        self.answers.forms.insert(Form::with_id(&record.id).unwrap(), Ok(modelled));
        self.records.push(record);
        self
    }

    /// A form whose only path returns through one partner.
    fn with_round_trip(mut self, id: &str, hex: &str, [core, model]: [f64; 2]) -> Self {
        let trip = Path {
            strategy: Strategy::Partner,
            partner_cycles: Some(Cycles::new(1.0)),
            code: code(hex, core),
            ..path("op1", "op0", core - 1.0, AtMost)
        };
        self.paces.insert(trip.code.bytes.clone(), model);
        self.with(latency(id, "x", vec![trip]), modelled(model - 1.0))
    }

    fn compare(&self) -> Comparisons<'_> {
        let simulation =
            |cycles| Simulation { opcodes: Vec::new(), pace: Some(SimulatedPace { cycles, unchained: 0.25 }) };
        let simulations = || self.paces.iter().map(|(bytes, &cycles)| (bytes.clone(), simulation(cycles))).collect();
        let measured = self.measured.get_or_init(|| crate::model::Model::of(&self.records));
        Comparisons::of(
            &Vec::from_iter(&self.records),
            measured,
            &self.answers,
            |_| Ok(Simulations(simulations())),
            None,
        )
        .unwrap()
    }

    fn keys(&self) -> HashSet<Key> {
        self.records.iter().map(Record::key).collect()
    }

    fn audit(&self) -> Audit<'_> {
        Audit::of(&self.compare(), &self.keys(), None)
    }

    /// Of the first record.
    fn outcome(&self) -> Result<Option<Verdict>, SkipReason> {
        let audit = self.audit();
        audit
            .unjudged
            .first()
            .map_or(Ok(audit.findings.first().map(|finding| finding.verdict)), |figure| Err(figure.reason))
    }
}

fn verdict(id: &str, paths: Vec<Path>, model: f64) -> Result<Option<Verdict>, SkipReason> {
    Scenario::default().with(latency(id, "x", paths), modelled(model)).outcome()
}

#[test]
fn the_model_is_accused_only_on_evidence() {
    let one = |cycles, kind, model| {
        verdict(IMUL, vec![Path { strategy: Strategy::Partner, ..path("op1", "op0", cycles, kind) }], model).unwrap()
    };
    assert_eq!(one(3.0, Exact, 3.0), None);
    assert_eq!(one(5.0, Exact, 2.0), Some(ModelTooLow));
    assert_eq!(one(3.0, Exact, 4.0), Some(ModelTooHigh));
    assert_eq!(one(5.0, AtMost, 2.0), None);
    assert_eq!(one(3.0, AtMost, 4.0), Some(ModelTooHigh));
    assert_eq!(one(3.0, Exact, 100.0), Some(Placeholder));
    let busy = Path { quality: Quality::Busy, ..path("op1", "op0", 5.0, Exact) };
    assert_eq!(verdict(IMUL, vec![busy], 2.0), Err(SkipReason::NotQuiet));
}

#[test]
fn a_model_anywhere_between_the_cases_is_right() {
    let cases = [(Speed::Slow, 18.0), (Speed::Fast, 10.0)]
        .map(|(speed, cycles)| Path { case: Some(Case::Values(speed)), ..path("rax", "rax", cycles, Exact) });
    let verdicts = [8.0, 10.0, 14.0, 18.0, 30.0].map(|model| verdict("Div_rm64.reg", cases.to_vec(), model).unwrap());
    assert_eq!(verdicts, [Some(ModelTooLow), None, None, None, Some(ModelTooHigh)]);
}

#[test]
fn a_load_is_judged_in_every_shape_of_address_and_a_store_not_at_all() {
    let plain =
        vec![path("base", "op0", 4.0, Exact), path("index", "op0", 4.0, Exact), path("mem", "op0", 9.0, AtMost)];
    let scaled =
        |cycles| Path { case: Some(Case::Address(AddressShape::Scaled)), ..path("index", "op0", cycles, Exact) };
    let with_scaled = |cycles, model| verdict(LOAD, [&plain[..], &[scaled(cycles)]].concat(), model).unwrap();
    assert_eq!(
        [3.0, 4.0, 5.0, 6.0].map(|model| with_scaled(5.0, model)),
        [Some(ModelTooLow), None, None, Some(ModelTooHigh)]
    );
    assert_eq!(with_scaled(4.0, 5.0), Some(ModelTooHigh));
    let with_slower_output = [&plain[..], &[scaled(5.0), path("index", "rdx", 6.0, Exact)]].concat();
    assert_eq!(verdict(LOAD, with_slower_output, 7.0), Ok(None));
    assert_eq!(verdict(LOAD, plain, 5.0), Ok(None), "a file without the scaled case does not rule it out");
    assert_eq!(verdict("Mov_rm64_r64.mem", vec![path("op1", "mem", 0.5, AtMost)], 6.0), Err(SkipReason::Store));
}

#[test]
fn a_figure_that_only_a_padded_loop_reaches_accuses_nothing() {
    let padded = Path { code: code("c4e37d39c001909090", 3.0), ..path("op1", "op0", 3.0, Exact) };
    assert_eq!(verdict("VEX_Vextracti128_xmmm128_ymm_imm8.reg", vec![padded], 4.0), Ok(None));
}

#[test]
fn a_bare_latency_of_a_load_form_may_not_be_from_its_address() {
    let bare = |id| Record { cycles: Some(Cycles::new(1.0)), ..latency(id, "x", Vec::new()) };
    let outcome = |id| Scenario::default().with(bare(id), modelled(5.0)).outcome();
    assert_eq!(outcome("Add_r64_rm64.mem"), Err(SkipReason::NoAddressChain));
    assert_eq!(outcome(IMUL), Ok(Some(ModelTooHigh)));
}

#[test]
fn a_round_trip_blames_an_opcode_only_if_its_partner_cannot_be_at_fault() {
    let (there_and_back, back_and_there) = ("c4e1f97ec0c4e1f96ec0", "c4e1f96ec0c4e1f97ec0");
    let mask = |scenario: Scenario| scenario.with_round_trip(MASK, "c5fdd7c0c4e1f96ec0", [8.0, 2.0]);
    let partners = |core| {
        let scenario = Scenario::default().with_round_trip(TO_GENERAL, there_and_back, [core, 2.0]);
        scenario.with_round_trip(TO_VECTOR, back_and_there, [core, 2.0])
    };
    let blame = |scenario: &Scenario| -> SortedMap<String, bool> {
        scenario.audit().findings.into_iter().map(|finding| (finding.llvm, finding.blamed.is_some())).collect()
    };
    assert_eq!(blame(&mask(Scenario::default())), [(MASK.into(), false)].into());
    assert_eq!(blame(&partners(2.0)), [].into());
    let all = mask(partners(6.0));
    assert_eq!(blame(&all), [(MASK.into(), true), (TO_GENERAL.into(), false), (TO_VECTOR.into(), false)].into());
    let found = all.audit().findings.into_iter().find(|finding| finding.id == MASK).unwrap();
    assert_eq!([found.loop_measured, found.loop_model, found.at_least], [8.0, 2.0, 2.0].map(Cycles::new).map(Some));
}

/// The two moves and `vpmovmskb`, which take 4, 3 and 5 cycles one way, against a model that has these.
fn crossings([inward, outward, mask]: [f64; 3]) -> Vec<(String, f64, f64)> {
    let forms = [
        (TO_VECTOR, "c4e1f96ec0c4e1f97ec0", [4.0, 3.0], [inward, outward]),
        (TO_GENERAL, "c4e1f97ec0c4e1f96ec0", [3.0, 4.0], [outward, inward]),
        (MASK, "c5fdd7c0c4e1f96ec0", [5.0, 4.0], [mask, inward]),
    ];
    let mut scenario = Scenario::default();
    for (id, hex, core, model) in forms {
        scenario = scenario.with_round_trip(id, hex, [core, model].map(|legs| legs[0] + legs[1]));
        let record = scenario.records.pop().unwrap();
        let trip = Path { one_way: Some(Cycles::new(core[0])), ..record.paths()[0].clone() };
        scenario = scenario.with(latency(id, "x", vec![trip]), modelled(model[0]));
    }
    let found = |(input, comparison): &(AuditInput, Comparison)| {
        let found = comparison.mismatch.as_ref()?;
        assert_eq!(found.evidence, Evidence::OneWay);
        Some((input.record.id.clone(), found.shift?, found.figure.cycles.get()))
    };
    scenario.compare().judged.iter().filter_map(found).collect()
}

#[test]
fn a_move_between_register_files_is_judged_by_its_one_way_latency_in_the_models_own_split() {
    let mend = |id: &str, shift, cycles: u32| (id.to_owned(), shift, f64::from(cycles));
    assert_eq!(crossings([4.0, 3.0, 5.0]), []);
    assert_eq!(crossings([1.0, 1.0, 1.0]), [mend(TO_VECTOR, 0.0, 4), mend(TO_GENERAL, 0.0, 3), mend(MASK, 0.0, 5)]);
    assert_eq!(crossings([1.0, 3.0, 5.0]), [mend(TO_VECTOR, 0.0, 4)], "a partner's fault is not the form's");
    assert_eq!(crossings([6.0, 1.0, 3.0]), [], "another split, with every loop right");
    assert_eq!(crossings([6.0, 1.0, 5.0]), [mend(MASK, -2.0, 3)], "our figure would make its loop wrong");
}

#[test]
fn a_quick_result_that_the_model_holds_back_is_a_finding() {
    let finding = |simulated| {
        let step = Path { code: code("5a", 0.25), ..path("rsp", "rsp", 0.25, Exact) };
        let mut scenario = Scenario::default();
        scenario.paces.insert(step.code.bytes.clone(), simulated);
        let scenario =
            scenario.with(latency("Pop_r64.reg", "x", vec![path("rsp", "op0", 5.0, Exact), step]), modelled(5.0));
        scenario.audit().findings.first().map(|finding| (finding.path.clone().unwrap(), finding.model))
    };
    assert_eq!([5.0, 0.5].map(finding), [Some(("rsp→rsp".into(), 5.0)), None]);
}

#[test]
fn a_first_measurement_never_stands_in_for_the_second() {
    let first = latency(IMUL, "x", vec![path("op1", "op0", 3.0, Exact)]);
    let again = [Record { quality: Some(Quality::Busy), ..first.clone() }];
    let (other, jobs) = (throughput(IMUL, "x", 1.0), [(Form::with_id(IMUL).unwrap(), Mode::Latency)]);
    assert_eq!(confirm::second_records(&[&first, &other], &jobs, &again), [&other, &again[0]]);
    assert_eq!(confirm::second_records(&[&first, &other], &jobs, &[]), [&other]);
}

#[test]
fn a_store_is_too_slow_in_the_model_only_if_it_is_across_cache_lines_too() {
    let outcome = |across: Option<f64>| {
        let mut record = throughput("Mov_rm64_r64.mem", "x", 0.5);
        if let Outcome::Throughput(found) = &mut record.outcome {
            let (case, code) = (Case::Address(AddressShape::AcrossLines), Loop::default());
            let variant =
                |cycles| Variant { case, cycles: Cycles::new(cycles), kind: Exact, quality: Quality::Quiet, code };
            found.cases.extend(across.map(variant));
        }
        Scenario::default().with(record, modelled(1.0)).outcome()
    };
    assert_eq!(
        [Some(1.0), Some(0.5), None].map(outcome),
        [Ok(None), Ok(Some(ModelTooHigh)), Err(SkipReason::OneShape)]
    );
}

#[test]
fn a_throughput_that_the_simulation_bears_out_is_no_finding() {
    let outcome = |simulated| {
        let (mut record, mut scenario) = (throughput(IMUL, "x", 2.0), Scenario::default());
        let bytes = encode([&Form::with_id(IMUL).unwrap().example()]).unwrap();
        if let Outcome::Throughput(found) = &mut record.outcome {
            found.code = Some(code(&hex::encode(&bytes), 2.0));
        }
        scenario.paces.insert(bytes, simulated);
        scenario.with(record, modelled(3.0)).outcome()
    };
    assert_eq!([1.0, 2.0].map(outcome), [Ok(Some(ModelTooLow)), Err(SkipReason::LoopAgrees)]);
}

#[test]
fn only_what_a_second_measurement_repeats_is_confirmed() {
    let scenario =
        |cycles| Scenario::default().with(latency(IMUL, "x", vec![path("op1", "op0", cycles, Exact)]), modelled(4.0));
    let confirmed = |again| {
        let (first, second) = (scenario(3.0), scenario(again));
        let mut comparisons = first.compare();
        assert_eq!(comparisons.disputed(&first.keys()), [(Form::with_id(IMUL).unwrap(), Mode::Latency)]);
        comparisons.confirm(&second.compare(), &first.keys());
        let audit = Audit::of(&comparisons, &first.keys(), None);
        (audit.findings.iter().any(|finding| finding.confirmed), audit.unjudged.first().map(|figure| figure.reason))
    };
    let dropped = (false, Some(SkipReason::NotConfirmed));
    assert_eq!([3.0, 4.0, 5.0].map(confirmed), [(true, None), dropped, dropped]);
}

#[test]
fn a_class_shows_the_members_that_agree_and_a_program_sets_the_order() {
    let member = |scenario: Scenario, (id, class, cycles): (&str, &str, f64)| {
        let modelled = Modelled { class: Some(ClassName(class.into())), ..modelled(1.0) };
        scenario.with(latency(id, "x", vec![path("op1", "op0", cycles, Exact)]), modelled)
    };
    let (fabs, add) = ("Fabs.reg", "Add_rm64_r64.reg");
    let scenario = [(fabs, "A", 9.0), (IMUL, "B", 3.0), (add, "B", 1.0)].into_iter().fold(Scenario::default(), member);
    let findings = scenario.audit().findings;
    assert_eq!(findings.iter().map(|finding| (finding.group, finding.id)).collect::<Vec<_>>(), [(1, IMUL), (2, fabs)]);
    assert_eq!(findings[0].agreeing, [add]);
    let mix = InstructionMix::of(&[hex::decode("d9e1d9e1480fafc3").unwrap()]);
    let weighed = Audit::of(&scenario.compare(), &scenario.keys(), Some(&mix)).findings;
    assert_eq!((weighed[0].id, weighed[0].occurrences), (fabs, Some(2)));
}

/// Forms on the given ports, each with the units that the model gives it.
fn port_scenario(usages: &[(&str, &str)]) -> Scenario {
    let forms = crate::catalog::all().filter(|form| !form.memory && form.mnemonic().starts_with("vpadd"));
    let add = |scenario: Scenario, (form, &(ports, units)): (Form, &(&str, &str))| {
        let usage = vec![Term { count: 1.0, ports: ports.chars().map(|port| PortName(port.into())).collect() }];
        let found = Outcome::Ports(Ports { slots: Some(1), usage: Some(usage), ..Ports::default() });
        let blank = conditions().record(form.id(), form.to_string(), form.isa(), Mode::Ports);
        let pressure = units.chars().map(|unit| (ResourceUnit(unit.into()), 1.0 / units.len() as f64)).collect();
        let record = blank.with_figure(Cycles::new(1.0 / ports.len() as f64), Exact, Quality::Quiet, found);
        scenario.with(record, Modelled { pressure, ..modelled(1.0) })
    };
    forms.zip(usages).fold(Scenario::default(), add)
}

#[test]
fn ports_are_matched_to_resources_by_the_forms_that_use_them() {
    let mut usages = [("ab", "ZY"), ("bc", "YX"), ("abc", "XYZ"), ("a", "Z")].repeat(4);
    usages.push(("bc", "YZ"));
    let scenario = port_scenario(&usages);
    let audit = scenario.audit();
    let names: Vec<String> = audit.port_map.iter().map(|(port, unit)| format!("{port}{unit}")).collect();
    assert_eq!(names, ["aZ", "bY", "cX"]);
    let [finding] = &audit.findings[..] else { panic!("{:?}", audit.findings) };
    assert_eq!((finding.verdict, finding.id), (WrongPorts, &*scenario.records[16].id));
    assert_eq!([&finding.ports_measured, &finding.ports_model], [&Some("1×X/Y".into()), &Some("1×Y/Z".into())]);
    assert_eq!(port_scenario(&usages[13..]).outcome(), Err(SkipReason::UnmatchedPort), "too few forms to tell");
}

#[test]
fn slots_are_held_against_micro_ops_as_the_model_counts_them() {
    let found = |id: &str, model_fuses, warning: Option<WarningKind>| {
        let outcome = Outcome::Ports(Ports { slots: Some(1), usage: Some(Vec::new()), ..Ports::default() });
        let blank = conditions().record(id.into(), "x".into(), Vec::new(), Mode::Ports);
        let mut record = blank.with_figure(Cycles::new(1.0), Exact, Quality::Quiet, outcome);
        record.warnings.extend(warning.map(|kind| kind.saying("")));
        let mut scenario = Scenario::default().with(record, Modelled { micro_ops: 2.0, ..modelled(1.0) });
        scenario.answers.fuses_loads = model_fuses;
        scenario.audit().findings.iter().any(|finding| finding.aspect == Aspect::MicroOps)
    };
    assert!(found(IMUL, false, None) && found("Imul_r64_rm64.mem", true, None));
    assert!(!found("Imul_r64_rm64.mem", false, None) && !found(IMUL, false, Some(WarningKind::Microcode)));
}

#[test]
fn ports_that_a_form_may_only_hold_up_and_the_counts_of_a_slow_form_accuse_nothing() {
    let mut usages = [("ab", "ZY"), ("bc", "YX"), ("abc", "XYZ"), ("a", "Z")].repeat(4);
    usages.push(("bc", "YZ"));
    let findings = |change: fn(&mut Record)| {
        let mut scenario = port_scenario(&usages);
        change(&mut scenario.records[16]);
        scenario.audit().findings.len()
    };
    assert_eq!(findings(|_| {}), 1);
    assert_eq!(findings(|record| record.warnings.push(WarningKind::Crossing.saying(""))), 0);
    assert_eq!(findings(|record| record.cycles = Some(Cycles::new(12.0))), 0);
}

#[test]
fn a_score_is_of_the_loops_that_both_tools_accept() {
    let loops = [("90", 1.0), ("9090", 2.0), ("909090", 4.0), ("90909090", 1.0)].map(|(hex, cycles)| code(hex, cycles));
    let tool = |paces: &[f64]| {
        let pace = |cycles| Simulation { opcodes: Vec::new(), pace: Some(SimulatedPace { cycles, unchained: 0.0 }) };
        Simulations(loops.iter().zip(paces).map(|(code, &cycles)| (code.bytes.clone(), pace(cycles))).collect())
    };
    let (after, before) = (tool(&[1.0, 2.2, 2.0, 9.0]), tool(&[2.0, 1.0, 10.0]));
    let score = Score::of(score::LoopSet::Snippets, &loops.each_ref(), &after, Some(&before)).unwrap();
    assert_eq!((score.loops, score.mean_error, score.median_error), (3, 0.2, 0.1));
    assert_eq!([score.mean_error_before, score.median_error_before], [Some(1.0); 2]);
    assert_eq!(Score::of(score::LoopSet::Snippets, &loops.each_ref(), &tool(&[]), None), None);
}

#[test]
fn a_typed_instruction_is_listed_as_not_judged() {
    let typed = Record { typed: Some("imm=7".into()), ..latency(IMUL, "x", vec![path("op1", "op0", 9.0, Exact)]) };
    assert_eq!(Scenario::default().with(typed, modelled(3.0)).outcome(), Err(SkipReason::Typed));
}
