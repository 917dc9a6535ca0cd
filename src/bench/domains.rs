//! Bypass delays, and the domains of a form, from timing.
//!
//! Three [`Neighbour`]s stand for the domains. Their loops give the delays between them, as far as a
//! loop can: the sum of each way there and back, and of the way round all three. A form's end is then
//! timed beside one neighbour of each domain, and gets the domain that would be delayed as it is.

use std::sync::Arc;

use super::repeats::Method::{Brief, Steady};
use super::repeats::Scrutiny;
use super::timer::Repeating::{AtOnce, WithJob};
use super::timer::{Timer, generated};
use crate::catalog::{Form, Masking};
use crate::chain::{Generator, Neighbour, PathSpec, Shape, ValueSet};
use crate::measure::Failure;
use crate::record::{Bypass, BypassDelay, Cycles, Domain, Domains, Tolerance};
use crate::x86::Program;

/// From each neighbour, to each.
type Delays = [[u32; 3]; 3];

/// The domains of a core.
pub struct DomainMap {
    /// For each domain, its first neighbour and that one's latency. The integer add comes first.
    distinct: Vec<(Domain, Neighbour, f64)>,
    pub bypass: Bypass,
}

/// The most even delays with these sums for the pairs (0, 1), (0, 2) and (1, 2), and as near as can be
/// this sum round 0, 1, 2. An odd cycle goes to the way back from the later domain to the earlier.
fn split(pairs: [u32; 3], round: u32) -> Delays {
    let [first, second, third] = pairs;
    let all = (0..=first).flat_map(|a| (0..=second).flat_map(move |b| (0..=third).map(move |c| [a, b, c])));
    let cost = |&[a, b, c]: &[u32; 3]| {
        let unevenness: u32 = [a, b, c].iter().zip(pairs).map(|(way, sum)| (2 * way).abs_diff(sum)).sum();
        ((a + c + second - b).abs_diff(round), unevenness, a + b + c)
    };
    let [a, b, c] = all.min_by_key(cost).expect("no range is empty");
    [[0, a, b], [first - a, 0, c], [second - b, third - c, 0]]
}

impl DomainMap {
    fn new(latencies: [f64; 3], delays: Delays) -> Self {
        let are_one = |a: usize, b: usize| {
            (0..3).all(|other| delays[a][other] == delays[b][other] && delays[other][a] == delays[other][b])
        };
        let names = [if are_one(0, 1) { Domain::Vector } else { Domain::Integer }, Domain::Float, Domain::FloatAdd];
        let firsts = Vec::from_iter((0..3).filter(|&later| !(0..later).any(|earlier| are_one(earlier, later))));
        let pairs = firsts.iter().flat_map(|&from| firsts.iter().map(move |&to| (from, to)));
        let delay = |(from, to): (usize, usize)| BypassDelay {
            from: names[from],
            to: names[to],
            cycles: Cycles::new(delays[from][to].into()),
        };
        Self {
            distinct: firsts.iter().map(|&first| (names[first], Neighbour::ALL[first], latencies[first])).collect(),
            bypass: Bypass(pairs.map(delay).filter(|delay| delay.cycles.get() > 0.0).collect()),
        }
    }

    pub fn of(timer: &mut Timer) -> Result<Arc<Self>, Failure> {
        timer.shared(&timer.partners.bypass, (), AtOnce, |timer| {
            let features = timer.meter.calibration.features;
            let mut time = |members: &[usize]| -> Result<f64, Failure> {
                let neighbours = Vec::from_iter(members.iter().map(|&member| Neighbour::ALL[member]));
                Ok(timer.time(Steady, &generated(Neighbour::chain(&neighbours, features))?)?.cycles.round())
            };
            let latencies = [time(&[0])?, time(&[1])?, time(&[2])?];
            let mut excess = |members: &[usize]| -> Result<u32, Failure> {
                Ok((time(members)? - members.iter().map(|&member| latencies[member]).sum::<f64>()) as u32)
            };
            let pairs = [excess(&[0, 1])?, excess(&[0, 2])?, excess(&[1, 2])?];
            Ok(Arc::new(Self::new(latencies, split(pairs, excess(&[0, 1, 2])?))))
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Input,
    Output,
}

/// None if the timings fit no domain. The loops are added to those that were `timed`.
fn domain_of(
    timer: &mut Timer,
    generator: Generator,
    (path, end): (PathSpec, End),
    has_both: bool,
    timed: &mut Vec<Program>,
) -> Result<Option<Domain>, Failure> {
    let map = DomainMap::of(timer)?;
    let integer = map.distinct[0].0;
    if map.distinct.len() == 1 {
        return Ok(Some(integer));
    }
    // Along the chain, between the form's end and something of another domain.
    let delay = |near: Domain, far: Domain| match end {
        End::Input => map.bypass.delay(Some(far), Some(near)),
        End::Output => map.bypass.delay(Some(near), Some(far)),
    };
    let (mut rests, other) = (Vec::new(), has_both.then_some(Neighbour::IntegerAdd));
    for &(domain, neighbour, latency) in &map.distinct {
        let shape = if end == End::Input {
            Shape::Between(Some(neighbour), other)
        } else {
            Shape::Between(other, Some(neighbour))
        };
        let chain = generated(generator.chain(path, ValueSet::Ones, shape))?;
        rests
            .push(timer.time(Brief, &chain.program)?.cycles / chain.subjects as f64 - latency - delay(domain, integer));
        timed.push(chain.program);
    }
    let misfit = |own: Domain| {
        let alone = || map.distinct.iter().zip(&rests).map(|((domain, ..), rest)| rest - delay(own, *domain));
        alone().fold(f64::MIN, f64::max) - alone().fold(f64::MAX, f64::min)
    };
    let candidates = map.distinct.iter().map(|(domain, ..)| *domain).chain([Domain::Any]);
    // Each of two timings may be off.
    Ok(candidates.into_iter().find(|&own| misfit(own) < 2.0 * Tolerance::LATENCY.cycles))
}

/// The form that differs only in how it is decorated, and so has the same domains.
fn undecorated(form: Form) -> Form {
    // The old value that a mask merges is no source, and may come by another way.
    let zeroing = Form { masking: Masking::Zero, ..form };
    let form =
        if form.masking == Masking::Merge && Form::of_code(form.code).contains(&zeroing) { zeroing } else { form };
    Form { broadcast: false, rounding: false, typed: Default::default(), ..form }
}

pub fn of_subject(timer: &mut Timer, form: Form) -> Result<Domains, Failure> {
    let form = undecorated(form);
    timer.shared(&timer.partners.subject_domains, form, WithJob, |timer| find(timer, form))
}

pub fn of_partner(timer: &mut Timer, form: Form) -> Result<Domains, Failure> {
    let form = undecorated(form);
    timer.shared(&timer.partners.domains, form, AtOnce, |timer| find(timer, form))
}

/// A slow mode in one loop would set the two ends apart, so such a finding is confirmed. An end that is in no
/// vector register counts as the first domain's.
fn find(timer: &mut Timer, form: Form) -> Result<Domains, Failure> {
    let (generator, mut timed) = (timer.shared_generator(form), Vec::new());
    let ends = generator.vector_ends();
    let mut of = |path: Option<PathSpec>, end| {
        path.map(|path| domain_of(timer, generator, (path, end), ends.input == ends.output, &mut timed)).transpose()
    };
    let (input, output) = (of(ends.input, End::Input)?, of(ends.output, End::Output)?);
    if !timed.is_empty() {
        let first = Some(DomainMap::of(timer)?.distinct[0].0);
        let [input, output] = [input, output].map(|end| end.unwrap_or(first));
        if input.is_none() || input != output {
            timed.iter().for_each(|program| timer.doubt(Brief, program, Scrutiny::Confirm));
        }
    }
    Ok(Domains { input: input.flatten(), output: output.flatten() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(pairs: [u32; 3], round: u32) -> String {
        let delays = DomainMap::new([1.0; 3], split(pairs, round)).bypass.0;
        crate::text::joined(
            delays.iter().map(|delay| format!("{}>{} {}", delay.from, delay.to, delay.cycles.get())),
            ", ",
        )
    }

    #[test]
    fn neighbours_that_timing_cannot_tell_apart_are_one_domain() {
        assert_eq!(names([0, 0, 0], 0), "");
        assert_eq!(names([2, 2, 0], 2), "integer>float 1, float>integer 1");
        assert_eq!(names([0, 1, 1], 1), "float_add>vector 1");
    }
}
