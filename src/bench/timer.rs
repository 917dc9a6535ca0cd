//! Times the loops of one job, and remembers what need not be timed again.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::domains::DomainMap;
use super::one_way::OneWay;
use super::repeats::{Method, Repeats, Scrutiny, TimingCache};
use crate::catalog::Form;
use crate::chain::{Generator, Reference, ValueSet};
use crate::measure::{Epoch, Failure, Fault, Meter, Throttle, Timing};
use crate::record::{Cycles, Domains, Loop, Quality, ReasonKind, Tolerance, Warning, WarningKind};
use crate::x86::{Program, print};

struct Known<V> {
    value: V,
    quality: Quality,
    epoch: Epoch,
    /// What is not quiet serves this many more times on a quiet core before it is found again.
    uses_left: u32,
}

/// What all the lanes of a run have found out, so that each thing is timed once.
pub struct Shared<K, V>(Mutex<HashMap<K, Known<V>>>);

impl<K, V> Default for Shared<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// When a timing is confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeating {
    /// For what the whole run rests on.
    AtOnce,
    /// In a later attempt at the job, if it is in doubt. Other jobs get only what is not.
    WithJob,
}

/// What the latencies of all forms rest on.
#[derive(Default)]
pub struct Partners {
    measured: Shared<Reference, f64>,
    pub legs: Shared<Form, OneWay>,
    pub domains: Shared<Form, Domains>,
    /// Of forms under test, for those that differ only in how they are decorated.
    pub subject_domains: Shared<Form, Domains>,
    pub bypass: Shared<(), Arc<DomainMap>>,
}

pub struct Timer<'a, 'm> {
    pub meter: &'a mut Meter<'m>,
    pub partners: &'a Partners,
    cache: &'a mut TimingCache,
    /// Of the earliest timing so far.
    pub epoch: Epoch,
    /// The worst timing since this was last taken.
    quality: Quality,
    /// Of the loop in hand.
    repeating: Repeating,
    /// The core was busy for some timing, used or not.
    pub met_busy: bool,
    /// The samples or the repeats of some timing disagree.
    pub met_unstable: bool,
    /// A timing of this attempt contradicts one of an earlier.
    pub retracts: bool,
    pub warnings: Vec<Warning>,
}

/// A loop that the generator cannot make is the form's failure, not the run's.
pub fn generated<T>(made: Result<T>) -> Result<T, Failure> {
    made.map_err(|error| {
        Failure::Code(Fault::new(ReasonKind::NoLoop.saying(format!("no loop could be made: {error:#}"))))
    })
}

pub fn describe(program: &Program, timing: Timing) -> Loop {
    Loop {
        asm: program.body.instructions().iter().map(print).collect(),
        bytes: program.body.bytes.clone(),
        start: program.start.print(),
        cycles: Cycles::new(timing.cycles),
        min: Cycles::new(timing.min),
        median: Some(Cycles::new(timing.median)),
        max: Cycles::new(timing.max),
        samples: timing.samples,
        stop: Some(timing.stop),
    }
}

impl<'a, 'm> Timer<'a, 'm> {
    pub fn new(meter: &'a mut Meter<'m>, partners: &'a Partners, cache: &'a mut TimingCache) -> Self {
        cache.begin_attempt(meter.calibration.detector.epoch());
        Self {
            meter,
            partners,
            cache,
            epoch: Epoch::NEVER_VOID,
            quality: Quality::Quiet,
            repeating: Repeating::WithJob,
            met_busy: false,
            met_unstable: false,
            retracts: false,
            warnings: Vec::new(),
        }
    }

    /// What `time` gives, weighed with what it gave in earlier attempts. It is called only if need be.
    pub fn recalled(
        &mut self,
        method: Method,
        identity: &impl Hash,
        time: impl FnOnce(&mut Meter<'m>) -> Result<Timing, Failure>,
    ) -> Result<Timing, Failure> {
        let repeats = self.cache.of(method, identity);
        if repeats.is_due() {
            let timing = time(self.meter)?;
            repeats.add(timing);
            self.met_busy |= timing.quality == Quality::Busy;
            self.retracts |= repeats.disagree();
        }
        let timing = repeats.timing().expect("a loop that is not due has been timed");
        self.note(timing.quality, timing.epoch);
        Ok(timing)
    }

    /// Whether nothing is known of a loop yet.
    pub fn is_untimed(&mut self, method: Method, identity: &impl Hash) -> bool {
        self.cache.of(method, identity).timing().is_none()
    }

    fn note(&mut self, quality: Quality, epoch: Epoch) {
        (self.epoch, self.quality) = (self.epoch.min(epoch), self.quality.max(quality));
        self.met_busy |= quality == Quality::Busy;
        self.met_unstable |= quality == Quality::Unstable;
    }

    pub fn time(&mut self, method: Method, program: &Program) -> Result<Timing, Failure> {
        let time = |meter: &mut Meter| match method {
            Method::Steady => meter.time(program),
            Method::Brief => meter.time_briefly(program),
            Method::Unthrottled => meter.time_unthrottled(program),
        };
        if self.repeating == Repeating::WithJob {
            return self.recalled(method, program, time);
        }
        Repeats::settle(|| time(self.meter)).inspect(|timing| self.note(timing.quality, timing.epoch))
    }

    /// The worst quality of the timings and findings that were asked for since the last call.
    pub fn take_quality(&mut self) -> Quality {
        std::mem::replace(&mut self.quality, Quality::Quiet)
    }

    /// Asks for a loop to be timed again later, if there is patience.
    pub fn doubt(&mut self, method: Method, identity: &impl Hash, scrutiny: Scrutiny) {
        self.cache.of(method, identity).scrutiny = scrutiny;
    }

    /// Says so beside the figure, if a loop of this many copies is clearly slower without a rest.
    pub fn note_throttle(&mut self, timing: Timing, copies: usize) {
        if let Throttle::Sustained(cycles) = timing.throttle
            && Tolerance::NOTABLE.separates(timing.cycles, cycles)
        {
            let sustained = Cycles::new(cycles / copies as f64);
            let text = format!(
                "this is the core's rate in short bursts; run without a rest, it took {sustained} on this host"
            );
            self.warnings.push(WarningKind::Throttled.saying(text));
        }
    }

    /// The first set of values on which a loop raises no floating-point exception. Failing that,
    /// the first without subnormals, since only those are slow. The loop comes with it, if it is the form's own.
    pub fn steady_values<L: AsRef<Program>>(
        &mut self,
        method: Method,
        generator: &Generator,
        make: impl Fn(&Generator, ValueSet) -> Result<L>,
    ) -> Result<(ValueSet, Option<L>), Failure> {
        let mut tolerable = None;
        for values in ValueSet::IN_ORDER {
            let made = generated(make(&generator.signalling(), values))?;
            let flags = self.time(method, made.as_ref())?.float_flags;
            if flags.is_clear() {
                return Ok((values, Some(made).filter(|_| !generator.form.rounding)));
            }
            tolerable = tolerable.or(Some(values).filter(|_| !flags.has_subnormals()));
        }
        let warning = "no operand values that were tried stay steady; floating-point exceptions arose in a loop";
        if self.warnings.iter().all(|warning| warning.kind != WarningKind::UnsteadyValues) {
            self.warnings.push(WarningKind::UnsteadyValues.saying(warning));
        }
        Ok((tolerable.unwrap_or(ValueSet::Ones), None))
    }

    /// What a run shares has the same figures whatever its seed.
    pub fn shared_generator(&self, form: Form) -> Generator {
        Generator { form, features: self.meter.calibration.features, seed: 0 }
    }

    /// What the run has found, unless it is time to seek that again.
    fn known<K: Hash + Eq, V: Clone>(&mut self, shared: &Shared<K, V>, key: &K) -> Option<V> {
        let epoch = self.meter.calibration.detector.epoch();
        let mut all = shared.0.lock().expect("no holder panics");
        let known = all.get_mut(key)?;
        if known.epoch < epoch {
            return None;
        } else if known.quality != Quality::Quiet && self.meter.was_quiet {
            known.uses_left = known.uses_left.checked_sub(1)?;
        }
        self.note(known.quality, known.epoch);
        Some(known.value.clone())
    }

    /// What `find` gives, as good as the worst of its timings. It is called only if the run does not know.
    pub fn shared<K: Hash + Eq, V: Clone>(
        &mut self,
        shared: &Shared<K, V>,
        key: K,
        repeating: Repeating,
        find: impl FnOnce(&mut Self) -> Result<V, Failure>,
    ) -> Result<V, Failure> {
        if let Some(value) = self.known(shared, &key) {
            return Ok(value);
        }
        let (epoch, outer) = (self.meter.calibration.detector.epoch(), (self.take_quality(), self.repeating));
        self.repeating = repeating;
        let (found, quality) = (find(self), self.quality);
        (self.quality, self.repeating) = (quality.max(outer.0), outer.1);
        let value = found?;
        if repeating == Repeating::AtOnce || quality == Quality::Quiet && !self.cache.has_doubts() {
            let known = Known { value: value.clone(), quality, epoch, uses_left: 8 };
            shared.0.lock().expect("no holder panics").insert(key, known);
        }
        Ok(value)
    }

    /// The latency of a partner that can be timed on its own.
    pub fn partner(&mut self, reference: Reference) -> Result<f64, Failure> {
        self.shared(&self.partners.measured, reference, Repeating::AtOnce, |timer| {
            let loops = generated(reference.loops())?.into_iter();
            loops.map(|(weight, program)| Ok(weight * timer.time(Method::Steady, &program)?.cycles)).sum()
        })
    }
}
