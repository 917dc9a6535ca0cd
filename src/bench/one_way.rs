//! One-way latencies: a loop, less its other legs and the bypass delays between them.
//!
//! A chain can only be timed as a closed loop, which fixes every leg but for one constant for each
//! register file. A convention sets the plain way out of each file. Any other partner is then a form
//! like any, in a loop of partners that are known already.

use iced_x86::Code;

use super::domains::{self, DomainMap};
use super::repeats::Method::Steady;
use super::timer::{Repeating, Timer, generated};
use crate::catalog::Form;
use crate::chain::{Anchor, Chain, Leg, PathSpec, Shape, ValueSet, anchor};
use crate::measure::Failure;
use crate::record::{Convention, Domains, Tolerance};
use crate::sorted::SortedSet;
use crate::x86::Operand;

#[derive(Clone, Debug, Default)]
pub struct OneWay {
    pub cycles: f64,
    /// Those that it rests on.
    pub conventions: SortedSet<Convention>,
}

/// What is left for each copy of the subject, of a loop that takes so many `cycles`. Any partner that is
/// `with_subject` is left in too.
pub fn remainder(
    timer: &mut Timer,
    chain: &Chain,
    cycles: f64,
    own: Domains,
    with_subject: Option<Form>,
) -> Result<OneWay, Failure> {
    let (mut left, mut ends) = (OneWay { cycles, ..OneWay::default() }, Vec::new());
    for leg in generated(chain.legs())? {
        ends.push(match leg {
            Leg::Subject => {
                let [input, output] = chain.vector_ends;
                Domains { input: own.input.filter(|_| input), output: own.output.filter(|_| output) }
            }
            Leg::Measured(reference) => {
                left.cycles -= timer.partner(reference)?;
                Domains::default()
            }
            Leg::Partner(form) => {
                if with_subject != Some(form) {
                    let leg = partner(timer, form)?;
                    left.cycles -= leg.cycles;
                    left.conventions.extend(leg.conventions);
                }
                domains::of_partner(timer, form)?
            }
        });
    }
    if ends.iter().any(|domains| !domains.is_empty()) {
        let bypass = &DomainMap::of(timer)?.bypass;
        let in_turn = ends.iter().zip(ends.iter().cycle().skip(1));
        left.cycles -= in_turn.map(|(leg, next)| bypass.delay(leg.output, next.input)).sum::<f64>();
    }
    Ok(OneWay { cycles: left.cycles / chain.subjects as f64, ..left })
}

/// The same for a partner's own loop. `with_subject` picks among the partners on it.
fn in_own_loop(
    timer: &mut Timer,
    form: Form,
    (path, shape): (PathSpec, Shape),
    with_subject: impl Fn(&[Leg]) -> Option<Leg>,
) -> Result<OneWay, Failure> {
    let chain = generated(timer.shared_generator(form).chain(path, ValueSet::Ones, shape))?;
    let (cycles, own) = (timer.time(Steady, &chain.program)?.cycles, domains::of_partner(timer, form)?);
    let kept = with_subject(&generated(chain.legs())?)
        .and_then(|leg| if let Leg::Partner(form) = leg { Some(form) } else { None });
    remainder(timer, &chain, cycles, own, kept)
}

fn from_base(timer: &mut Timer, form: Form, with_subject: Option<Form>) -> Result<OneWay, Failure> {
    let path = PathSpec { from: Operand::Base, ..generated(timer.shared_generator(form).partner_path())? };
    in_own_loop(timer, form, (path, Shape::Plain), |_| with_subject.map(Leg::Partner))
}

fn load(code: Code) -> Form {
    Form::with_memory(code).expect("an anchor names a load")
}

/// A register is ready after a whole number of cycles, so a partner's noise is kept out of every path that it serves.
fn partner(timer: &mut Timer, form: Form) -> Result<OneWay, Failure> {
    timer.shared(&timer.partners.legs, form, Repeating::AtOnce, |timer| {
        let path = generated(timer.shared_generator(form).partner_path())?;
        let (mut leg, convention) = match anchor(form, timer.meter.calibration.features) {
            Some((convention, Anchor::AmongVex)) => {
                (in_own_loop(timer, form, (path, Shape::VexPartners), |_| None)?, Some(convention))
            }
            Some((convention, Anchor::HalfTrip)) => {
                let trip = in_own_loop(timer, form, (path, Shape::Plain), |legs| legs.last().copied())?;
                (OneWay { cycles: (trip.cycles.round() / 2.0).floor(), ..trip }, Some(convention))
            }
            Some((convention, Anchor::AfterLoad(own, like))) => {
                let (both, load) = (from_base(timer, load(own), Some(form))?, from_base(timer, load(like), None)?);
                (OneWay { cycles: both.cycles - load.cycles, ..load }, Some(convention))
            }
            None if path.from == Operand::Memory => (from_base(timer, form, None)?, Some(Convention::Memory)),
            None => (in_own_loop(timer, form, (path, Shape::Plain), |_| None)?, None),
        };
        leg.conventions.extend(convention);
        Ok(OneWay { cycles: Tolerance::LATENCY.whole(leg.cycles).unwrap_or(leg.cycles), ..leg })
    })
}
