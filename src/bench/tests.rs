//! The logic that decides each figure, on the simulated machine.

use iced_x86::Mnemonic;

use super::*;
use crate::measure::simulated::{Behaviour, Chip, HostState, RunContext, Sibling, Simulated, ports};
use crate::record::{Effect, Kind, Quality, ReasonKind, WarningKind};
use crate::x86::Operand;

const CALM: HostState = HostState::CALM;
const FMA_LOAD: &str = "VEX_Vfmadd231ps_ymm_ymm_ymmm256.mem";
const STORE: &str = "Mov_rm64_r64.mem";

pub(super) fn bench(machine: Simulated) -> Bench {
    let options = Options { patience: Duration::from_secs(20), ..Options::default() };
    Bench::on(Box::new(machine), options).unwrap()
}

pub(super) fn records(bench: &Bench, mode: Mode, ids: &[&str]) -> Vec<Record> {
    let jobs: Vec<Job> = ids.iter().map(|id| Job::Form(Form::with_id(id).unwrap(), mode)).collect();
    bench.measure(&jobs, Watch::default()).unwrap()
}

fn record(machine: Simulated, mode: Mode, id: &str) -> Record {
    records(&bench(machine), mode, &[id]).remove(0)
}

fn calm(chip: Chip) -> Simulated {
    Simulated::new(chip)
}

fn plain_in(state: impl Fn(RunContext) -> HostState + Send + Sync + 'static) -> Simulated {
    calm(Chip::plain()).with_state(state)
}

/// Each figure to the nearest twentieth, with all that qualifies it.
fn summary(record: &Record) -> Vec<String> {
    let line = |figure: crate::record::Figure| {
        let label = figure.label().or(figure.case.map(|case| case.to_string()));
        let kind = (figure.kind == Kind::AtMost).then(|| "at most".into());
        let cycles = Some(((figure.cycles.get() * 20.0).round() / 20.0).to_string());
        let quality = figure.quality.filter(|_| !figure.is_quiet()).map(|quality| quality.to_string());
        crate::text::joined([label, kind, cycles, quality].into_iter().flatten(), " ")
    };
    record.figures().into_iter().map(line).collect()
}

#[test]
fn latencies_are_those_of_the_core_with_their_partners_subtracted() {
    let chip = Chip::plain().with(Mnemonic::Movsxd, Behaviour::one(2.0, ports(&[0, 1])));
    let found =
        records(&bench(calm(chip)), Mode::Latency, &["Mul_rm64.reg", "Mov_r64_rm64.mem", "VEX_Vmovd_xmm_rm32.reg"]);
    assert_eq!(summary(&found[0]), ["op0→rax 3", "rax→rax 3", "op0→rdx 3", "rax→rdx 3", "op0→flags 3", "rax→flags 3"]);
    assert_eq!(summary(&found[1]), ["base→op0 4", "index→op0 4", "mem→op0 at most 9", "index→op0 (scaled) 4"]);
    assert_eq!(summary(&found[2]), ["op1→op0 at most 1"]);
}

#[test]
fn the_address_of_a_store_decides_neither_figure_nor_quality() {
    use crate::record::samples::{latency, path};
    let mispredicted = crate::record::Path { quality: Quality::Unstable, ..path("base", "mem", 22.0, Kind::AtMost) };
    let update =
        vec![path("op1", "mem", 9.0, Kind::AtMost), mispredicted.clone(), path("mem", "mem", 8.0, Kind::Exact)];
    let store = vec![path("op1", "mem", 5.0, Kind::AtMost), mispredicted.clone()];
    let headlines = [update, store, vec![mispredicted]]
        .map(|paths| latency("x", "x", paths))
        .map(|found| (found.cycles().unwrap(), found.quality.unwrap()));
    assert_eq!(headlines, [(8.0, Quality::Quiet), (5.0, Quality::Quiet), (22.0, Quality::Unstable)]);
    assert_eq!(record(calm(Chip::plain()), Mode::Latency, "Add_rm8_r8.mem").cycles().map(f64::round), Some(10.0));
}

#[test]
fn what_the_renamer_does_is_named() {
    let found = records(&bench(calm(Chip::plain())), Mode::Latency, &["Mov_r64_rm64.reg", "Xor_r32_rm32.reg"]);
    assert_eq!(found[0].paths()[0].effect, Some(Effect::Eliminated));
    assert_eq!(found[1].paths().last().unwrap().effect, Some(Effect::DependencyBreaking));
}

#[test]
fn a_chain_that_its_ports_hold_back_is_lengthened_or_else_a_bound() {
    let crowded = |count| {
        let crowded = Behaviour { micro_ops: vec![ports(&[0]); count], ..Behaviour::one(2.0, 0) };
        record(calm(Chip::plain().with(Mnemonic::Bswap, crowded)), Mode::Latency, "Bswap_r64.reg")
    };
    assert_eq!(summary(&crowded(5)), ["op0→op0 2"]);
    let found = crowded(60);
    assert!(summary(&found)[0].starts_with("op0→op0 at most"), "{:?}", summary(&found));
    assert_eq!(found.paths()[0].effect, Some(Effect::ThroughputBound));
}

#[test]
fn a_form_that_adds_nothing_to_a_lengthened_chain_keeps_its_bound_and_is_not_called_eliminated() {
    let unawaited = Behaviour { micro_ops: vec![ports(&[0]); 5], ..Behaviour::one(0.0, 0) };
    let found = record(calm(Chip::plain().with(Mnemonic::Bswap, unawaited)), Mode::Latency, "Bswap_r64.reg");
    assert_eq!(summary(&found), ["op0→op0 at most 5"]);
}

#[test]
fn a_false_dependency_is_reported_only_where_there_is_one() {
    let has_one = |has_false_dependency| {
        let popcnt = Behaviour { has_false_dependency, ..Behaviour::one(3.0, ports(&[1])) };
        let found = record(calm(Chip::plain().with(Mnemonic::Popcnt, popcnt)), Mode::Latency, "Popcnt_r64_rm64.reg");
        summary(&found).contains(&"op0→op0 (false_dependency) 3".into())
    };
    assert!(has_one(true) && !has_one(false));
}

#[test]
fn throughput_is_that_of_the_ports_unless_a_chain_or_its_cuts_may_hide_it() {
    let found = records(
        &bench(calm(Chip::plain())),
        Mode::Throughput,
        &["Imul_r64_rm64.reg", "Add_r64_rm64.reg", "Mul_rm64.reg", "Adc_r64_rm64.reg"],
    );
    assert_eq!(found.iter().flat_map(summary).collect::<Vec<_>>(), ["1", "0.25", "1", "at most 0.35"]);
}

#[test]
fn a_rate_that_only_one_rhythm_of_copies_has_is_not_the_throughput() {
    let clashing = Behaviour { back_to_back: 0.85, ..Behaviour::one(1.0, ports(&[0, 1])) };
    let found = record(calm(Chip::plain().with(Mnemonic::Bswap, clashing)), Mode::Throughput, "Bswap_r64.reg");
    assert_eq!(summary(&found), ["0.5"]);
}

#[test]
fn a_stalled_sibling_gives_no_wrong_quiet_figure() {
    for spell in [300, 3000, 30_000] {
        let state = move |at: RunContext| HostState {
            sibling: [Sibling::Idle, Sibling::Stalled][(at.run / spell % 2) as usize],
            ..CALM
        };
        for found in records(&bench(plain_in(state)), Mode::Throughput, &[STORE; 12]) {
            assert_eq!(summary(&found), ["0.5", "across_lines 1"], "in spells of {spell}");
        }
    }
}

#[test]
fn what_passed_for_quiet_before_the_core_was_first_alone_is_measured_again() {
    let shared_at_first =
        plain_in(|at| HostState { sibling: if at.subject < 30 { Sibling::Stalled } else { Sibling::Idle }, ..CALM });
    for found in records(&bench(shared_at_first), Mode::Throughput, &[STORE; 12]) {
        assert_eq!(summary(&found), ["0.5", "across_lines 1"]);
    }
}

#[test]
fn a_power_throttle_is_reported_beside_the_cores_own_rate() {
    for (power_throttle, sustained) in [(1.3, "0.65"), (2.0, "1.00")] {
        let found = record(plain_in(move |_| HostState { power_throttle, ..CALM }), Mode::Throughput, FMA_LOAD);
        assert_eq!(summary(&found), ["0.5"]);
        assert!(found.warnings[0].kind == WarningKind::Throttled && found.warnings[0].text.contains(sustained));
        assert!(found.repeats());
    }
    assert!(record(calm(Chip::plain()), Mode::Throughput, FMA_LOAD).warnings.is_empty());
}

#[test]
fn a_slow_front_end_is_not_taken_for_a_throttle() {
    let long = Behaviour { decoding: 1.0, ..Behaviour::one(1.0, ports(&[0, 1, 2, 3])) };
    let found = record(calm(Chip::plain().with(Mnemonic::Bswap, long)), Mode::Throughput, "Bswap_r64.reg");
    assert_eq!(summary(&found), ["at most 1"]);
}

#[test]
fn neither_a_stride_nor_a_chain_through_memory_passes_for_a_throughput() {
    let found = records(&bench(calm(Chip::plain())), Mode::Throughput, &["Shl_rm8_1.mem", "Add_rm64_r64.mem"]);
    assert_eq!(found.iter().map(|found| summary(found).remove(0)).collect::<Vec<_>>(), ["0.5", "0.5"]);
    let slow = Chip::plain().with(Mnemonic::Not, Behaviour::one(21.0, ports(&[0, 1, 2, 3])));
    assert_eq!(summary(&record(calm(slow), Mode::Throughput, "Not_rm64.mem"))[0], "at most 1");
}

#[test]
fn a_slow_mode_is_outvoted_and_timings_that_never_agree_are_unstable() {
    let imul = |slow_mode: fn(u64) -> f64| {
        let found = record(
            plain_in(move |at| HostState { slow_mode: slow_mode(at.subject), ..CALM }),
            Mode::Throughput,
            "Imul_r64_rm64.reg",
        );
        (found.cycles().unwrap().round(), found.quality.unwrap())
    };
    assert_eq!(imul(|subject| if subject == 2 { 3.0 } else { 1.0 }), (1.0, Quality::Quiet));
    assert_eq!(imul(|subject| 1.0 + subject as f64).1, Quality::Unstable);
}

#[test]
fn a_slow_mode_that_lasts_as_long_as_its_worker_is_outvoted_too() {
    let first_is_slow = plain_in(|at| HostState { slow_mode: if at.born == 0 { 3.0 } else { 1.0 }, ..CALM });
    assert_eq!(summary(&record(first_is_slow, Mode::Throughput, "Imul_r64_rm64.reg")), ["1"]);
}

#[test]
fn a_chain_that_the_core_breaks_has_a_reason_and_no_figure() {
    let chip = Chip::plain()
        .with(Mnemonic::Popcnt, Behaviour { breaks_chains: true, ..Behaviour::one(3.0, ports(&[0, 1, 2, 3])) });
    let found = record(calm(chip), Mode::Latency, "Popcnt_r64_rm64.mem");
    assert_eq!(
        (found.cycles(), found.reason.as_ref().map(|reason| reason.kind)),
        (None, Some(ReasonKind::BrokenChain))
    );
    assert!(found.paths().is_empty() && found.withholds(Operand::Base, Operand::Explicit(0), None));
}

#[test]
fn the_load_of_an_update_is_timed_away_from_its_store() {
    let found = record(calm(Chip::plain()), Mode::Latency, "Add_rm8_r8.mem");
    assert!(summary(&found).contains(&"base→flags 5".into()), "{:?}", summary(&found));
    let path = found.paths().iter().find(|path| (path.from, path.to) == (Operand::Base, Operand::Flags)).unwrap();
    let updates: std::collections::HashSet<_> = path.code.asm.iter().filter(|line| line.starts_with("add")).collect();
    assert_eq!((updates.len(), path.copies()), (8, 8.0));
}

#[test]
fn few_samples_can_be_quiet() {
    for repeat in [1, 2] {
        let options =
            Options { settings: Settings { repeat: Some(repeat), ..Settings::default() }, ..Options::default() };
        let found =
            records(&Bench::on(Box::new(calm(Chip::plain())), options).unwrap(), Mode::Latency, &["Not_rm64.reg"]);
        assert_eq!((found[0].quality(), found[0].paths()[0].code.samples), (Some(Quality::Quiet), repeat));
    }
}

#[test]
fn a_reshaped_loop_has_a_consumer_and_gives_the_forms_own_latency() {
    let form = Form::with_id("VEX_Vmulps_xmm_xmm_xmmm128.reg").unwrap();
    let found = bench(calm(Chip::plain())).measure(&[Job::Reshaped(form)], Watch::default()).unwrap().remove(0);
    assert_eq!(summary(&found), ["op1→op0 4", "op2→op0 4"]);
    assert!(found.paths().iter().all(|path| path.code.asm.len() == 2 && path.partner_cycles.is_some()));
}

#[test]
fn a_branch_is_timed_taken_and_not_for_each_copy() {
    let found = record(
        calm(Chip::plain().with(Mnemonic::Jne, Behaviour::one(0.0, ports(&[0])))),
        Mode::Throughput,
        "Jne_rel8_64.reg",
    );
    let [taken, not_taken] = &found.figures()[..] else { panic!("{found:?}") };
    assert!(taken.code.unwrap().bytes.len() == 64 && not_taken.code.unwrap().bytes.len() == 8);
    assert_eq!(summary(&found)[1], "not_taken 1");
}
