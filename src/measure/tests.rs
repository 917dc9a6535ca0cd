//! Calibration, the SMT detector and the sampler, on the simulated machine.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::simulated::{Chip, CycleCounter, HostState, RunContext, Sibling, Simulated};
use super::*;
use crate::record::{Aggregate, Clock, Quality, Stop};
use crate::sys::cpuid::{CoreType, Vendor};
use crate::sys::topology::CpuId;
use crate::x86::{Program, Start};

const CALM: HostState = HostState::CALM;
/// `imul rax, rbx; imul rax, rbx; add rax, rbx`.
const SEVEN: &str = "480fafc3480fafc34801d8";
/// `vmulps ymm0, ymm0, ymm1`.
const WIDE_FOUR: &str = "c5fc59c1";

fn machine(state: impl Fn(RunContext) -> HostState + Send + Sync + 'static) -> Simulated {
    Simulated::new(Chip::plain()).with_state(state)
}

/// Calm for the survey, which loads one subject, and then as `state` says.
fn after_survey(state: impl Fn(u64) -> HostState + Send + Sync + 'static) -> Simulated {
    let start = std::sync::OnceLock::new();
    machine(move |moment| if moment.subject < 2 { CALM } else { state(moment.run - start.get_or_init(|| moment.run)) })
}

fn calibrated(machine: Simulated, settings: Settings) -> Calibration {
    Calibration::new(Box::new(machine), settings).unwrap()
}

fn time_on(calibration: &Calibration, hooks: Option<&dyn Hooks>, body: &str) -> Result<Timing, Failure> {
    Meter::new(calibration, CpuId(0), hooks).time(&Program::new(hex::decode(body).unwrap(), Start::default()))
}

fn time(machine: Simulated, body: &str) -> Timing {
    time_on(&calibrated(machine, Settings::default()), None, body).unwrap()
}

#[track_caller]
fn assert_quiet(timing: Timing, truth: f64) {
    assert!((timing.cycles / truth - 1.0).abs() < 0.01 && timing.quality == Quality::Quiet, "{timing:?}");
}

#[test]
fn ticks_become_cycles_and_overhead_cancels() {
    let timing = time(machine(|_| CALM), SEVEN);
    assert_quiet(timing, 7.0);
    assert_eq!(timing.stop, Stop::Settled);
}

#[test]
fn a_mode_that_slows_only_short_runs_does_not_lower_the_figure() {
    let state = HostState { slow_mode: 1.6, longest_slow_run: 3000.0, ..CALM };
    assert_quiet(time(after_survey(move |_| state), SEVEN), 7.0);
}

#[test]
fn a_change_of_frequency_and_interrupts_do_not_show() {
    assert_quiet(
        time(after_survey(|run| HostState { ticks_per_cycle: if run > 30 { 0.95 } else { 0.8 }, ..CALM }), SEVEN),
        7.0,
    );
    assert_quiet(
        time(machine(|at| HostState { interrupt: if at.run % 41 == 0 { 9000.0 } else { 0.0 }, ..CALM }), SEVEN),
        7.0,
    );
}

#[test]
fn samples_dwarf_a_coarse_clock_even_after_the_frequency_has_tripled() {
    let laptop = || {
        let state = |at: RunContext| HostState { ticks_per_cycle: if at.subject < 2 { 3.0 } else { 1.0 }, ..CALM };
        let mut laptop = machine(state);
        laptop.clock_step = 45.0;
        calibrated(laptop, Settings::default())
    };
    assert!(laptop().tuning().sample >= 7000.0);
    let calibration = laptop();
    (0..20).for_each(|_| assert_quiet(time_on(&calibration, None, SEVEN).unwrap(), 7.0));
}

#[test]
fn rounds_on_a_shared_core_are_left_out() {
    let shared = HostState { sibling: Sibling::Running, slow_mode: 0.9, ..CALM };
    assert_quiet(time(after_survey(move |run| if (20..50).contains(&run) { shared } else { CALM }), SEVEN), 7.0);
    let timing = time(after_survey(move |_| shared), SEVEN);
    assert_eq!((timing.quality, timing.stop), (Quality::Busy, Stop::Busy));
    assert!((timing.cycles - 6.3).abs() < 0.05);
}

#[test]
fn the_window_is_found_on_any_core_and_sees_a_stalled_sibling() {
    for (width, window) in [(2.0, 72), (4.0, 168), (5.0, 352), (6.0, 512), (11.0, 865)] {
        let mut host = after_survey(|_| HostState { sibling: Sibling::Stalled, ..CALM });
        (host.chip.width, host.chip.window) = (width, window);
        let calibration = calibrated(host, Settings::default());
        let gap = calibration.detector.window().unwrap().gap;
        assert!(window / 2 < gap && gap < window, "{gap} of {window}");
        assert_eq!(time_on(&calibration, None, SEVEN).unwrap().quality, Quality::Busy);
        assert_quiet(time(Simulated::new(Chip { width, window, ..Chip::plain() }), SEVEN), 7.0);
    }
}

#[test]
fn a_known_model_that_is_always_shared_is_never_quiet() {
    // A sibling can make the buffer look far smaller than half.
    for window in [256, 128] {
        let mut zen3 = machine(|_| HostState { sibling: Sibling::Stalled, ..CALM });
        (zen3.host.identity.vendor, zen3.host.identity.family, zen3.chip.window) = (Vendor::Amd, 0x19, window);
        assert_eq!(time(zen3, SEVEN).quality, Quality::Busy);
    }
}

#[test]
fn a_ruler_that_is_slowed_for_a_while_does_not_widen_the_window() {
    for slow_runs in (100..400).step_by(7) {
        let state = move |run| HostState { is_small_core: run < slow_runs, ..CALM };
        let calibration = calibrated(after_survey(state), Settings::default());
        let found = calibration.detector.window();
        time_on(&calibration, None, SEVEN).unwrap();
        assert_eq!(calibration.detector.window(), found, "after {slow_runs} slow runs");
    }
}

#[test]
fn the_steps_of_a_clock_do_not_move_what_the_window_is_judged_by() {
    let expected = |clock_step| {
        let mut host = Simulated::new(Chip::plain());
        host.clock_step = clock_step;
        calibrated(host, Settings::default()).detector.window().unwrap().with_gap(0.0).trip_cycles()
    };
    let truth = expected(1.0);
    for step in 20..=36 {
        let found = expected(f64::from(step));
        assert!((found / truth - 1.0).abs() < 0.02, "{found} for {truth}, with steps of {step}");
    }
}

#[test]
fn samples_that_disagree_on_a_quiet_core_are_unstable() {
    let timing = time(after_survey(|run| HostState { slow_mode: 1.0 + (run % 11) as f64 / 28.0, ..CALM }), SEVEN);
    assert_eq!((timing.quality, timing.stop), (Quality::Unstable, Stop::SampleBudget));
}

#[test]
fn throttling_of_wide_vectors_is_waited_out_and_never_called_quiet() {
    let throttled =
        |until: u64| after_survey(move |run| HostState { wide_throttle: if run < until { 4.5 } else { 1.0 }, ..CALM });
    assert_quiet(time(throttled(400), WIDE_FOUR), 4.0);
    assert_eq!(time(throttled(u64::MAX), WIDE_FOUR).quality, Quality::Busy);
}

#[test]
fn a_small_core_never_passes_for_a_large_one() {
    let hybrid = |mut machine: Simulated| {
        (machine.host.identity.is_hybrid, machine.host.cores.cpus) = (true, vec![CpuId(0), CpuId(1)]);
        calibrated(machine, Settings::default())
    };
    let first_is_small = hybrid(machine(|at| HostState { is_small_core: at.cpu == CpuId(0), ..CALM }));
    assert_eq!((first_is_small.scale.ruler_cycles, first_is_small.core_type), (3.0, None));
    assert_eq!(time_on(&first_is_small, None, SEVEN).unwrap().quality, Quality::Busy);
    let all_small = hybrid(machine(|_| HostState { is_small_core: true, ..CALM }));
    assert_eq!((all_small.scale.ruler_cycles, all_small.core_type), (5.0, Some(CoreType::Efficiency)));
}

#[test]
fn a_wrong_first_guess_at_the_size_is_mended() {
    assert_quiet(
        time(after_survey(|run| HostState { slow_mode: if run < 4 { 3.0 } else { 1.0 }, ..CALM }), SEVEN),
        7.0,
    );
}

#[test]
fn a_minimum_is_the_difference_of_minima() {
    // Every third short run is a little late, which makes the least difference too low.
    let late = after_survey(|run| HostState {
        slow_mode: if run % 3 == 0 { 1.005 } else { 1.0 },
        interrupt: if run % 23 == 0 { 800.0 } else { 0.0 },
        ..CALM
    });
    let settings = Settings { aggregate: Some(Aggregate::Min), repeat: Some(30), ..Settings::default() };
    assert_quiet(time_on(&calibrated(late, settings), None, SEVEN).unwrap(), 7.0);
}

fn with_counter(mut machine: Simulated, scale: f64, jitter: f64) -> Calibration {
    machine.counter = Some(CycleCounter { scale, jitter });
    calibrated(machine, Settings::default())
}

#[test]
fn a_cycle_counter_with_a_hundredth_of_noise_gives_quiet_minima_of_thirty() {
    let mut noisy = machine(|_| CALM);
    noisy.counter = Some(CycleCounter { scale: 1.0, jitter: 25.0 });
    let calibration = calibrated(noisy, Settings { clock: Some(Clock::Perf), ..Settings::default() });
    for _ in 0..50 {
        let timing = time_on(&calibration, None, SEVEN).unwrap();
        assert_quiet(timing, 7.0);
        assert_eq!((timing.samples, timing.stop), (30, Stop::RepeatCount));
    }
}

#[test]
fn auto_takes_the_cycle_counter_only_if_it_is_right_and_steady() {
    let choice = |scale, jitter| {
        let calibration = with_counter(machine(|_| CALM), scale, jitter);
        let why = calibration.no_perf.map(|(NoPerf::Poor(why) | NoPerf::Absent(why))| why);
        (calibration.clock, why.unwrap_or_default())
    };
    assert_eq!(choice(1.0, 3.0), (Clock::Perf, String::new()));
    for (scale, jitter, complaint) in
        [(1.06, 0.0, "it counts 1.06"), (1.0, 120.0, "vary by"), (0.0, 0.0, "stands still")]
    {
        let (clock, why) = choice(scale, jitter);
        assert!(clock == Clock::Tsc && why.contains(complaint), "{clock}: {why}");
    }
}

#[test]
fn a_multiplexed_reading_costs_only_its_round() {
    let taken = machine(|at| HostState { is_counter_taken: at.run % 53 == 0, ..CALM });
    let calibration = with_counter(taken, 1.0, 2.0);
    assert_eq!(calibration.clock, Clock::Perf);
    assert_quiet(time_on(&calibration, None, SEVEN).unwrap(), 7.0);
    let lost = with_counter(machine(|at| HostState { is_counter_taken: at.subject > 0, ..CALM }), 1.0, 0.0);
    assert!(matches!(time_on(&lost, None, SEVEN), Err(Failure::Code(_))));
}

#[test]
fn time_limits_hold_both_ways() {
    let patient = Settings { min_time: Duration::from_millis(20), ..Settings::default() };
    assert!(time_on(&calibrated(machine(|_| CALM), patient), None, SEVEN).unwrap().samples > 400);
    let slow = time(after_survey(|_| HostState { slow_mode: 1e8, ..CALM }), SEVEN);
    assert_eq!(slow.stop, Stop::TimeBudget);
    assert!((slow.cycles / 7e8 - 1.0).abs() < 0.01);
}

#[test]
fn hooks_record_hooks_each_sample_and_can_stop_the_run() {
    struct Counting(AtomicUsize, usize);
    impl Hooks for Counting {
        fn after_sample(&self) -> anyhow::Result<()> {
            anyhow::ensure!(self.0.fetch_add(1, Relaxed) < self.1, "enough");
            Ok(())
        }
    }
    let (calibration, hooks) =
        (calibrated(machine(|_| CALM), Settings::default()), Counting(AtomicUsize::new(0), usize::MAX));
    let timing = time_on(&calibration, Some(&hooks), SEVEN).unwrap();
    assert_eq!(hooks.0.load(Relaxed), timing.samples);
    assert!(matches!(time_on(&calibration, Some(&Counting(AtomicUsize::new(0), 2)), SEVEN), Err(Failure::Run(_))));
}
