//! The sampler against scripted clocks.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;

const TUNING: Tuning = Tuning { sample: 4000.0, noise: 0.01, samples: 9, effort: 5 };
const COPIES: usize = 100;
const QUIET_NOP: f64 = 0.25;

/// What the machine does during one run.
#[derive(Clone, Copy)]
struct Weather {
    ticks_per_cycle: f64,
    subject: f64,
    shared: bool,
    throttled: bool,
    interrupt: f64,
}

const CALM: Weather = Weather { ticks_per_cycle: 0.8, subject: 7.0, shared: false, throttled: false, interrupt: 0.0 };

struct Scripted<F> {
    weather: F,
    runs: usize,
    ticks: f64,
}

impl<F: Fn(usize) -> Weather> Core for Scripted<F> {
    fn time(&mut self, runs: Vec<Run>) -> Result<Vec<u64>, Failure> {
        let mut read = |run: Run| {
            let weather = (self.weather)(self.runs);
            let pass = match (run.bay, weather.shared) {
                (Bay::Subject, _) if weather.throttled => 4.5 * weather.subject,
                (Bay::YmmRuler | Bay::ZmmRuler, _) if weather.throttled => 4.5,
                (Bay::Ruler | Bay::YmmRuler | Bay::ZmmRuler, _) => 3.0,
                (Bay::Unit, _) => 1.0,
                (Bay::Canary, shared) => QUIET_NOP * if shared { 2.0 } else { 1.0 },
                // As on real cores, sharing can make a loop read low.
                (Bay::Subject, shared) => weather.subject * if shared { 0.9 } else { 1.0 },
            };
            let ticks =
                (90.0 + pass * (run.trips as usize * COPIES) as f64) * weather.ticks_per_cycle + weather.interrupt;
            (self.runs, self.ticks) = (self.runs + 1, self.ticks + ticks);
            ticks as u64
        };
        Ok(runs.into_iter().map(&mut read).collect())
    }

    fn spent(&self) -> Duration {
        Duration::from_nanos(self.ticks as u64)
    }
}

fn measure(
    change: impl FnOnce(&mut Sampler),
    hooks: Option<&dyn Hooks>,
    weather: impl Fn(usize) -> Weather,
) -> Result<Timing, Failure> {
    let gate = Gate::new(1.0 / QUIET_NOP);
    let mut sampler = Sampler {
        tuning: TUNING,
        demand: Demand {
            repeat: None,
            aggregate: Aggregate::Median,
            min_time: Duration::ZERO,
            time_budget: Duration::from_secs(1),
        },
        ruler: Some(Ruler { span: Span { bay: Bay::Ruler, copies: COPIES, trips: 16 }, cycles: 3.0 }),
        checks: Vec::new(),
        canary: Span { bay: Bay::Canary, copies: COPIES, trips: 200 },
        gate: &gate,
        hooks,
    };
    change(&mut sampler);
    let mut core = Scripted { weather, runs: 0, ticks: 0.0 };
    let per_trip = trip_time(&mut core, Bay::Subject, TUNING)?;
    sampler.sample(&mut core, &mut Span::sized(Bay::Subject, COPIES, per_trip, TUNING), per_trip)
}

fn plain(weather: impl Fn(usize) -> Weather) -> Timing {
    measure(|_| (), None, weather).unwrap()
}

#[track_caller]
fn assert_true_and_quiet(timing: Timing) {
    assert!((timing.cycles - 7.0).abs() < 0.02 && timing.quality == Quality::Quiet, "{timing:?}");
}

#[test]
fn ticks_become_cycles_and_overhead_cancels() {
    let timing = plain(|_| CALM);
    assert_true_and_quiet(timing);
    assert_eq!(timing.stop, Stop::Settled);
}

#[test]
fn a_change_of_frequency_and_interrupts_do_not_show() {
    assert_true_and_quiet(plain(|run| Weather { ticks_per_cycle: if run > 30 { 0.95 } else { 0.8 }, ..CALM }));
    assert_true_and_quiet(plain(|run| Weather { interrupt: if run % 41 == 0 { 9000.0 } else { 0.0 }, ..CALM }));
}

#[test]
fn rounds_on_a_shared_core_are_left_out() {
    assert_true_and_quiet(plain(|run| Weather { shared: (20..50).contains(&run), ..CALM }));
}

#[test]
fn a_core_that_stays_shared_gives_a_busy_estimate() {
    let timing = plain(|_| Weather { shared: true, ..CALM });
    assert_eq!((timing.quality, timing.stop), (Quality::Busy, Stop::Busy));
    assert!((timing.cycles - 6.3).abs() < 0.02);
}

#[test]
fn samples_that_disagree_on_a_quiet_core_are_unstable() {
    let timing = plain(|run| Weather { subject: 7.0 + (run % 11) as f64 / 4.0, ..CALM });
    assert_eq!((timing.quality, timing.stop), (Quality::Unstable, Stop::SampleBudget));
}

#[test]
fn throttling_of_wide_vectors_is_waited_out_and_never_called_quiet() {
    let wide = |sampler: &mut Sampler| {
        sampler.checks = vec![Ruler { span: Span { bay: Bay::ZmmRuler, copies: COPIES, trips: 8 }, cycles: 3.0 }]
    };
    assert_true_and_quiet(measure(wide, None, |run| Weather { throttled: run < 400, ..CALM }).unwrap());
    assert_eq!(measure(wide, None, |_| Weather { throttled: true, ..CALM }).unwrap().quality, Quality::Busy);
}

#[test]
fn a_core_whose_multiply_is_not_the_calibrated_one_is_never_quiet() {
    let other_core = |sampler: &mut Sampler| {
        sampler.ruler = sampler.ruler.map(|ruler| Ruler { cycles: 2.0, ..ruler });
        sampler.checks = vec![Ruler { span: Span { bay: Bay::Unit, copies: COPIES, trips: 24 }, cycles: 1.0 }];
    };
    assert_eq!(measure(other_core, None, |_| CALM).unwrap().quality, Quality::Busy);
}

#[test]
fn a_wrong_first_guess_at_the_size_is_mended() {
    assert_true_and_quiet(plain(|run| Weather { subject: if run < 4 { 70.0 } else { 7.0 }, ..CALM }));
}

#[test]
fn a_cycle_counter_gives_the_minimum_of_thirty_and_a_slow_short_run_cannot_lower_it() {
    let as_perf = |sampler: &mut Sampler| {
        sampler.ruler = None;
        sampler.demand = Demand { repeat: Some(30), aggregate: Aggregate::Min, ..sampler.demand };
    };
    let weather = |run| Weather { ticks_per_cycle: 1.0, interrupt: if run % 23 == 0 { 800.0 } else { 0.0 }, ..CALM };
    let timing = measure(as_perf, None, weather).unwrap();
    assert_true_and_quiet(timing);
    assert_eq!((timing.samples, timing.stop), (30, Stop::RepeatCount));
    let one_fast_run = |run| Weather { ticks_per_cycle: 1.0, subject: if run == 49 { 6.4 } else { 7.0 }, ..CALM };
    assert_eq!(measure(as_perf, None, one_fast_run).unwrap().quality, Quality::Unstable);
    assert_eq!(measure(as_perf, None, |run| Weather { shared: true, ..weather(run) }).unwrap().quality, Quality::Busy);
}

#[test]
fn time_limits_hold_both_ways() {
    let long = measure(|sampler| sampler.demand.min_time = Duration::from_millis(20), None, |_| CALM).unwrap();
    assert!(long.samples > 400);
    let slow = plain(|_| Weather { subject: 1e6, ..CALM });
    assert_eq!(slow.stop, Stop::TimeBudget);
    assert!((slow.cycles / 1e6 - 1.0).abs() < 0.01);
}

#[test]
fn hooks_bracket_each_sample_and_can_stop_the_run() {
    struct Counting(AtomicUsize, usize);
    impl Hooks for Counting {
        fn after_sample(&self) -> anyhow::Result<()> {
            anyhow::ensure!(self.0.fetch_add(1, Relaxed) < self.1, "enough");
            Ok(())
        }
    }
    let hooks = Counting(AtomicUsize::new(0), usize::MAX);
    let timing = measure(|_| (), Some(&hooks), |_| CALM).unwrap();
    assert_eq!(hooks.0.load(Relaxed), timing.samples);
    assert!(matches!(measure(|_| (), Some(&Counting(AtomicUsize::new(0), 2)), |_| CALM), Err(Failure::Run(_))));
}
