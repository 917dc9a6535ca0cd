use super::Difference::{Added, Faster, Ports, Removed, Slower, Uncertain};
use super::*;
use crate::record::samples::{latency, path, throughput};
use crate::record::{
    AddressShape, BypassDelay, Case, Domain, Effect, Experiment, Kind, Outcome, Path, Quality, ReasonKind, Release,
    Status, UnmeasuredPath, yaml,
};
use crate::text::Source;

const SECOND: Release = Release(0, 2, 0);

fn set_of(records: &[Record]) -> ResultSet {
    let mut set = ResultSet::default();
    records.iter().for_each(|record| set.add(record.clone()));
    set
}

fn compared(old: &[Record], new: &[Record], tolerance: Option<&str>) -> Vec<Difference> {
    let [old, new] = [old, new].map(set_of);
    let changes = diff(&old, &new, tolerance.map(|text| text.parse().unwrap()), |_| true).changes;
    changes.iter().map(|change| change.change).collect()
}

/// None if the records cannot tell.
fn has_changed(old: &[Record], new: &[Record]) -> Option<bool> {
    diff(&set_of(old), &set_of(new), None, |_| true).verdict().ok()
}

fn bound(cycles: f64) -> Path {
    Path { kind: Kind::AtMost, ..exact(cycles) }
}

fn skipped(like: &Record, kind: ReasonKind) -> Record {
    let blank = like.conditions.record(like.id.clone(), like.form.clone(), Vec::new(), like.mode());
    blank.without_figure(Status::Skipped, kind.saying("so"))
}

fn exact(cycles: f64) -> Path {
    path("op1", "op0", cycles, Kind::Exact)
}

fn in_case(case: Case, cycles: f64) -> Path {
    Path { case: Some(case), ..exact(cycles) }
}

/// A form whose own figure is 9, with these further paths.
fn form(id: &str, more: &[Path]) -> Record {
    latency(id, id, [&[path("op0", "op0", 9.0, Kind::Exact)], more].concat())
}

fn imul(more: &[Path]) -> [Record; 1] {
    [form("Imul_r64_rm64.reg", more)]
}

fn written_by<const N: usize>(release: Release, mut records: [Record; N]) -> [Record; N] {
    records.iter_mut().for_each(|record| record.conditions.release = release);
    records
}

fn ports(keys: &str) -> Record {
    let text = yaml::document(&throughput("Imul_r64_rm64.reg", "imul", 1.0)).unwrap();
    let source = Source::new("r", text.replace("mode: throughput", "mode: ports") + keys);
    crate::record::parse(&source).unwrap().remove(0)
}

#[test]
fn a_path_changes_only_on_evidence() {
    let outcomes = |old, new, tolerance| compared(&imul(&[old]), &imul(&[new]), tolerance);
    assert_eq!(outcomes(exact(3.0), exact(4.0), None), [Slower]);
    assert_eq!(outcomes(exact(3.0), exact(3.1), None), []);
    assert_eq!(outcomes(exact(3.0), exact(3.1), Some("2%")), [Slower]);
    assert_eq!(outcomes(exact(3.0), exact(4.0), Some("1")), []);
    assert_eq!(outcomes(exact(3.0), Path { quality: Quality::Busy, ..exact(4.0) }, None), [Uncertain]);
}

#[test]
fn round_figures_prove_a_small_change_and_blends_only_a_large_one() {
    let latencies = |old, new| compared(&imul(&[exact(old)]), &imul(&[exact(new)]), None);
    assert_eq!(latencies(13.01, 13.99), [Slower]);
    assert_eq!(latencies(160.0, 161.0), []);
    assert_eq!(latencies(1.3, 2.1), [Uncertain]);
    assert_eq!(latencies(1.3, 2.3), [Slower]);
    let throughputs = |id, old, new| compared(&[throughput(id, id, old)], &[throughput(id, id, new)], None);
    assert_eq!(throughputs("Neg_rm8.reg", 0.334, 0.5), [Slower]);
    assert_eq!(throughputs("Neg_rm8.reg", 1.33, 1.69), [Uncertain]);
    assert_eq!(throughputs("Neg_rm8.reg", 0.69, 1.69), [Slower]);
    assert_eq!(throughputs("Neg_rm8.reg", 23.0, 24.0), [Slower]);
    assert_eq!(throughputs("Neg_rm8.mem", 23.0, 24.0), []);
    assert_eq!(throughputs("Neg_rm8.mem", 0.5, 0.93), [Uncertain]);
    assert_eq!(throughputs("Neg_rm8.mem", 0.5, 1.5), [Slower]);
    assert_eq!(throughputs("Imul_r64_rm64.mem", 0.34, 1.0), [Slower]);
    assert_eq!(throughputs("Neg_rm8.reg", 1.0, 0.26), [Faster]);
    assert_eq!(latencies(0.17, 1.0), [Slower]);
}

#[test]
fn a_records_own_figure_counts_where_its_paths_do_not_explain_it() {
    let [record] = imul(&[exact(8.0)]);
    let edited = [Record { cycles: Some(Cycles::new(8.0)), ..record.clone() }];
    assert_eq!(compared(&[record], &edited, None), [Faster]);
    // Another release may choose another path.
    assert_eq!(compared(&edited, &written_by(SECOND, imul(&[exact(8.0)])), None), []);
    assert_eq!(compared(&imul(&[exact(8.0)]), &imul(&[exact(12.0)]), None), [Slower]);
}

#[test]
fn forms_paths_and_cases_that_came_or_went_are_listed() {
    let old = [throughput("a", "a", 1.0), throughput("b", "b", 1.0)];
    assert_eq!(compared(&old, &[throughput("B", "b", 1.0), throughput("c", "c", 1.0)], None), [Added, Removed]);
    assert_eq!(compared(&imul(&[exact(3.0)]), &imul(&[in_case(Case::SAME_REGISTER, 3.0)]), None), [Added, Removed]);
}

#[test]
fn a_path_that_the_core_has_to_show_comes_or_goes_only_on_evidence() {
    let busy = Path { quality: Quality::Busy, ..exact(3.0) };
    let (waits, spaced) = (Case::Experiment(Experiment::FalseDependency), Case::Experiment(Experiment::Spaced));
    assert_eq!(compared(&imul(&[exact(3.0)]), &imul(&[exact(3.0), in_case(waits, 3.0)]), None), [Added]);
    assert_eq!(compared(&imul(&[exact(3.0), in_case(waits, 3.0)]), &imul(&[busy]), None), [Uncertain]);
    assert_eq!(compared(&imul(&[exact(3.0)]), &imul(&[exact(3.0), in_case(spaced, 2.0)]), None), [Uncertain]);
}

#[test]
fn a_path_from_the_address_of_a_store_proves_no_change() {
    let update = |from, cycles| {
        [form("Or_rm64_imm8.mem", &[path("mem", "mem", 9.0, Kind::Exact), path(from, "mem", cycles, Kind::Exact)])]
    };
    assert_eq!(compared(&update("base", 1.0), &update("base", 5.0), None), [Uncertain]);
    assert_eq!(compared(&update("op1", 1.0), &update("op1", 5.0), None), [Slower]);
}

#[test]
fn what_the_other_release_does_not_measure_is_no_change() {
    let scaled = || [in_case(Case::Address(AddressShape::Scaled), 5.0)];
    let first = [form("Mov_r64_rm64.mem", &[]), form("Leaveq.reg", &[path("mem", "rsp", 1.0, Kind::Exact)])];
    let second = [
        form("Mov_r64_rm64.mem", &[scaled()[0].clone(), in_case(Case::Unknown("later".into()), 5.0)]),
        form("Leaveq.reg", &[]),
        form("Jmp_rel8_64.reg", &[]),
        ports("slots: 1\n"),
    ];
    let second = written_by(SECOND, second);
    assert_eq!((compared(&first, &second, None), compared(&second, &first, None)), (vec![], vec![]));
    assert_eq!(diff(&set_of(&first), &set_of(&second), None, |_| true).coverage.out_of_release, 5);
    assert_eq!(has_changed(&first, &second), Some(false));
    assert_eq!(has_changed(&first, &second[..1]), None, "the later file lacks half of the baseline");
    assert_eq!(compared(&[skipped(&first[0], ReasonKind::Excluded)], &second[..1], None), []);
    assert_eq!(compared(&written_by(SECOND, first), &second, None), [Added, Added, Added, Added, Removed]);
}

#[test]
fn slots_and_usage_are_compared_in_any_order() {
    let keys = "slots: 2\nusage: [{count: 1, ports: [v0, v1]}, {count: 1, ports: [v2]}]\n";
    let against = |new: Record| compared(&[ports(keys)], &[new], None);
    assert_eq!(against(ports("slots: 2\nusage: [{count: 1, ports: [v2]}, {count: 1, ports: [v1, v0]}]\n")), []);
    for (old, new) in [("slots: 2", "slots: 3"), ("v2", "v3"), ("count: 1", "count: 2")] {
        let changed = ports(&keys.replace(old, new));
        assert_eq!(against(changed.clone()), [Ports]);
        assert_eq!(against(Record { quality: Some(Quality::Busy), ..changed }), [Uncertain]);
    }
    let stalling = |keys| Record { warnings: vec![crate::record::WarningKind::Microcode.saying("")], ..ports(keys) };
    assert_eq!(compared(&[stalling("slots: 20\n")], &[stalling("slots: 21\n")], None), [Uncertain]);
    assert_eq!(against(stalling("slots: 21\n")), [Ports]);
    let among_helpers = |keys| Record { kind: Some(Kind::AtMost), ..ports(keys) };
    assert_eq!(compared(&[among_helpers("slots: 1\n")], &[among_helpers("slots: 2\n")], None), [Uncertain]);
    let delaying = ports(&keys.replace("]}]", "]}, {count: 1, ports: [v0, v1, v2]}]"));
    assert_eq!([delaying, ports(&keys.replace("v0, v1", "v1"))].map(against), [[Uncertain]; 2]);
}

#[test]
fn a_faster_loop_that_a_later_release_found_is_no_change() {
    let found = |release, cycles, bytes: &[u8]| {
        let mut path = exact(cycles);
        path.code.bytes = bytes.into();
        written_by(release, imul(&[path]))
    };
    let (old, later) = (found(Release::FIRST, 14.0, &[1]), SECOND);
    assert_eq!(compared(&old, &found(later, 13.0, &[2]), None), [Uncertain]);
    assert_eq!(compared(&old, &found(later, 13.0, &[1]), None), [Faster]);
    assert_eq!(compared(&old, &found(later, 15.0, &[2]), None), [Slower]);
}

#[test]
fn a_bound_proves_a_change_in_the_same_loop_or_beyond_what_another_loop_explains() {
    let outcomes = |old, new| compared(&imul(&[old]), &imul(&[new]), None);
    let in_other_loop = |mut path: Path| (path.code.bytes.push(0x90), path).1;
    assert_eq!(outcomes(bound(3.0), bound(5.0)), [Slower]);
    assert_eq!(outcomes(bound(3.0), in_other_loop(bound(5.0))), [Uncertain]);
    assert_eq!(outcomes(bound(3.0), in_other_loop(bound(300.0))), [Slower]);
    assert_eq!(outcomes(exact(3.0), bound(5.0)), [Uncertain]);
    assert_eq!(outcomes(exact(3.0), bound(300.0)), [Slower]);
    assert_eq!(outcomes(exact(5.92), bound(3.01)), [Uncertain]);
    assert_eq!(outcomes(exact(8.0), bound(3.0)), [Faster]);
    assert_eq!(outcomes(bound(0.0), bound(3.0)), [Uncertain]);
    let mut elsewhere = imul(&[bound(3.0)]);
    elsewhere[0].conditions.cpu.model += 1;
    assert_eq!(compared(&imul(&[exact(5.0)]), &elsewhere, None), [Faster]);
}

#[test]
fn a_bound_that_a_predictor_or_a_throughput_sets_proves_no_change() {
    let outcomes = |old, new| compared(&imul(&[old]), &imul(&[new]), None);
    let into_memory = |from, cycles| path(from, "mem", cycles, Kind::AtMost);
    assert_eq!(outcomes(into_memory("op1", 25.0), into_memory("op1", 66.0)), [Uncertain]);
    assert!(into_memory("rsi", 10.0).figure().is_replay());
    let off_chain = |cycles| Path { effect: Some(Effect::ThroughputBound), ..bound(cycles) };
    assert_eq!(outcomes(off_chain(5.0), off_chain(7.0)), [Uncertain]);
    assert_eq!(outcomes(off_chain(5.0), off_chain(70.0)), [Slower]);
}

#[test]
fn what_noise_withholds_is_no_change() {
    use ReasonKind::*;
    let measured = [ports("slots: 1\n")];
    for kind in [TooSlow, NoPorts, BrokenChain, TimedOut, Killed, UntrustedClock, SharedCore] {
        let other = [skipped(&measured[0], kind)];
        assert_eq!([compared(&measured, &other, None), compared(&other, &measured, None)], [[Uncertain]; 2]);
        assert_eq!(has_changed(&measured, &other), None);
    }
    assert_eq!(compared(&measured, &[skipped(&measured[0], Unsupported)], None), [Difference::Status]);

    let (whole, mut broken) = (imul(&[exact(3.0)]), imul(&[]));
    let Outcome::Latency(latency) = &mut broken[0].outcome else { unreachable!() };
    let Path { from, to, case, .. } = exact(3.0);
    latency.unmeasured.push(UnmeasuredPath { from, to, case, reason: "so".into(), reason_kind: BrokenChain });
    assert_eq!([compared(&whole, &broken, None), compared(&broken, &whole, None)], [[Uncertain]; 2]);
}

#[test]
fn no_change_needs_most_records_of_every_mode_to_be_quiet_on_both_sides() {
    let quiet: Vec<Record> = (0..20).map(|number| throughput(&number.to_string(), "a", 1.0)).collect();
    let spoilt = |count, spoil: &dyn Fn(&Record) -> Record| -> Vec<Record> {
        quiet[..count].iter().map(spoil).chain(quiet[count..].iter().cloned()).collect()
    };
    let busy = |record: &Record| Record { quality: Some(Quality::Busy), ..record.clone() };
    let unstable = |record: &Record| Record { quality: Some(Quality::Unstable), ..record.clone() };
    let timed_out = |record: &Record| skipped(record, ReasonKind::TimedOut);
    for spoil in [&busy as &dyn Fn(&Record) -> Record, &unstable, &timed_out] {
        for (count, verdict) in [(4, Some(false)), (5, None), (20, None)] {
            let other = spoilt(count, spoil);
            for (old, new) in [(&quiet, &other), (&other, &quiet), (&other, &other)] {
                assert_eq!(has_changed(old, new), verdict, "{count}");
            }
        }
    }
    let mut slower = spoilt(19, &busy);
    slower[19].cycles = Some(Cycles::new(2.0));
    assert_eq!(has_changed(&quiet, &slower), Some(true));

    let with = |record: Record| [&quiet[..], &[record]].concat();
    assert_eq!(has_changed(&with(ports("")), &with(skipped(&ports(""), ReasonKind::NoPorts))), None);
    let too_slow = with(skipped(&ports(""), ReasonKind::TooSlow));
    assert_eq!(has_changed(&too_slow, &too_slow), Some(false));
}

#[test]
fn one_way_latencies_are_compared_where_both_sides_have_them() {
    let trip = |cycles, one_way| Path { one_way: Some(Cycles::new(one_way)), ..bound(cycles) };
    let outcomes = |old, new| compared(&imul(&[old]), &imul(&[new]), None);
    assert_eq!(outcomes(trip(6.0, 3.0), trip(8.0, 3.0)), [], "only its partner is slower");
    assert_eq!(outcomes(trip(6.0, 3.0), trip(8.0, 5.0)), [Slower]);
    assert_eq!(outcomes(trip(6.0, 3.0), trip(6.0, 5.0)), [Uncertain]);
    assert_eq!([outcomes(bound(6.0), trip(6.0, 3.0)), outcomes(exact(5.0), trip(5.0, 4.0))], [[]; 2]);
    assert_eq!(outcomes(Path { effect: Some(Effect::MemoryRenaming), ..trip(0.5, 3.0) }, trip(7.0, 3.0)), [Slower]);
    let (old, mut new) = (set_of(&imul(&[trip(6.0, 3.0)])), imul(&[trip(6.0, 5.0)]));
    new[0].conditions.cpu.model += 1;
    let new = set_of(&new);
    let [change] = &diff(&old, &new, None, |_| true).changes[..] else { panic!() };
    assert_eq!((change.change, change.new, change.new_by_convention), (Slower, Some(Cycles::new(5.0)), true));
}

#[test]
fn other_delays_are_one_change_and_another_domain_is_one_for_each_form() {
    let core = |output, delay| {
        ["a", "b"].map(|id| {
            let mut record = form(id, &[]);
            let Outcome::Latency(latency) = &mut record.outcome else { unreachable!() };
            (latency.domains.input, latency.domains.output) = (Some(Domain::Float), output);
            latency.bypass.0 =
                vec![BypassDelay { from: Domain::Float, to: Domain::Integer, cycles: Cycles::new(delay) }];
            record
        })
    };
    let against = |new: [Record; 2]| compared(&core(Some(Domain::Float), 1.0), &new, None);
    let mut others = core(Some(Domain::Integer), 1.0);
    assert_eq!(against(others.clone()), [Uncertain; 2], "on one CPU, with no loop slower or faster");
    others.iter_mut().for_each(|record| record.conditions.cpu.model += 1);
    assert_eq!(against(others), [Difference::Domains; 2]);
    assert_eq!(against(core(Some(Domain::Integer), 2.0)), [Difference::Bypass]);
    assert_eq!([against(core(None, 1.0)), against(["a", "b"].map(|id| form(id, &[])))], [[]; 2]);
}
