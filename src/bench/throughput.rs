//! The throughput record of a form: the fastest arrangement, and whether only the form limits it.

use super::timer::{Timer, Worst, describe, generated};
use crate::chain::{Arrangement, Generator, Role, Stream, ValueSet};
use crate::measure::{Failure, Timing};
use crate::record::{Case, Cycles, Kind, Loop, Outcome, Quality, Record, Throughput, Variant};

/// Two loops within this ratio of each other are equally fast.
const TIE: f64 = 1.04;

/// Whether a figure is some micro-ops over a few ports, or one over many.
fn is_simple_fraction(cycles: f64) -> bool {
    let is_whole = |number: f64| (number / number.round() - 1.0).abs() < 0.025;
    (1..=4).any(|ports| is_whole(cycles * f64::from(ports))) || is_whole(1.0 / cycles)
}

struct Trial {
    stream: Stream,
    timing: Timing,
}

impl Trial {
    fn each(&self) -> f64 {
        self.timing.cycles / self.stream.subjects as f64
    }
}

struct Streams<'t, 'a, 'm> {
    timer: &'t mut Timer<'a, 'm>,
    generator: Generator,
    case: Option<Case>,
    values: ValueSet,
    worst: Worst,
}

impl Streams<'_, '_, '_> {
    fn trial(&mut self, arrangement: Arrangement) -> Result<Trial, Failure> {
        let stream = generated(self.generator.stream(self.case, self.values, arrangement))?;
        let timing = self.timer.time(&stream.program)?;
        self.worst.add(timing);
        Ok(Trial { stream, timing })
    }

    /// Whether a dependency that is left, or the instructions that cut the others, may set the pace.
    fn may_be_limited(&mut self, trial: &Trial, arrangement: Arrangement) -> Result<bool, Failure> {
        if trial.stream.in_series > 0.0 {
            let chain = self.trial(arrangement.unrotated())?.each() * trial.stream.in_series;
            if trial.timing.cycles < 1.15 * chain {
                return Ok(true);
            }
        }
        Ok(trial.stream.roles.contains(&Role::Cut)
            && self.trial(arrangement.with_cuts_doubled())?.each() > TIE * trial.each())
    }

    fn fastest(&mut self) -> Result<(Trial, Kind), Failure> {
        let [first, others @ ..] = Arrangement::IN_ORDER;
        let mut best = self.trial(first)?;
        if !self.may_be_limited(&best, first)? {
            return Ok((best, Kind::Exact));
        }
        for arrangement in others {
            let trial = self.trial(arrangement)?;
            let is_free = trial.each() < TIE * best.each() && !self.may_be_limited(&trial, arrangement)?;
            if trial.each() < best.each() {
                best = trial;
            }
            if is_free {
                return Ok((best, Kind::Exact));
            }
        }
        Ok((best, Kind::AtMost))
    }
}

fn one_case(
    timer: &mut Timer,
    generator: Generator,
    case: Option<Case>,
) -> Result<(Cycles, Kind, Quality, Loop), Failure> {
    let values = timer.steady_values(&generator, |generator, values| {
        Ok(generator.stream(case, values, Arrangement::IN_ORDER[0])?.program)
    })?;
    let mut streams = Streams { timer, generator, case, values, worst: Worst::NONE };
    let (best, kind) = streams.fastest()?;
    // A latency that is off is rarely whole, but a slow mode can give a throughput that looks right.
    streams.timer.doubt(&best.stream.program, !is_simple_fraction(best.each()));
    Ok((Cycles::new(best.each()), kind, streams.worst.quality, describe(&best.stream.program, best.timing)))
}

pub fn measure(timer: &mut Timer, generator: Generator, blank: Record) -> Result<Record, Failure> {
    let case = generator.cases()[0];
    let (cycles, kind, mut worst, code) = one_case(timer, generator, case)?;
    let mut cases = Vec::new();
    for &case in generator.cases()[1..].iter().flatten() {
        let (cycles, kind, quality, code) = one_case(timer, generator, Some(case))?;
        worst = worst.max(quality);
        cases.push(Variant { case, cycles, kind, quality, code });
    }
    Ok(blank.with_figure(cycles, kind, worst, Outcome::Throughput(Throughput { case, code: Some(code), cases })))
}
