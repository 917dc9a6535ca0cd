//! Times the mixes that the port solver asks for, and keeps the run's map of the ports.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use super::memo::Method;
use super::timer::Timer;
use crate::catalog::Form;
use crate::chain::{Arrangement, Generator, Mix, Part, Stream, ValueSet};
use crate::measure::{Epoch, Failure, Timing};
use crate::ports::{self, Lab, PortMap, Trial};
use crate::record::{Case, Quality};
use crate::x86::Program;

/// How often a mix that the whole run rests on is timed before the core is called busy, and how
/// many of those must be quiet. Their middle one is kept.
const MOST_TRIES: usize = 12;
const WITNESSES: usize = 3;

pub enum Halt {
    /// The core was shared while a mix that the whole run rests on was timed.
    Busy,
    Failure(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

#[derive(Default)]
struct Known {
    epoch: Epoch,
    /// Of the mixes of blockers and fillers alone, so that a busy spell loses none of that work.
    cycles: HashMap<Trial, Option<f64>>,
    map: Option<Option<Arc<PortMap>>>,
}

/// What all the lanes of a run know of the core's ports.
#[derive(Default)]
pub struct Findings(Mutex<Known>);

impl Findings {
    fn known(&self, now: Epoch) -> MutexGuard<'_, Known> {
        let mut known = self.0.lock().expect("no holder panics");
        if known.epoch != now {
            *known = Known { epoch: now, ..Known::default() };
        }
        known
    }
}

/// The form under test, with the operands that it runs on.
#[derive(Clone, Copy)]
pub struct Specimen {
    pub generator: Generator,
    pub case: Option<Case>,
    pub values: ValueSet,
}

pub struct Mixer<'t, 'a, 'm> {
    pub timer: &'t mut Timer<'a, 'm>,
    pub shared: &'t Findings,
    pub specimen: Specimen,
    /// False while the ports themselves are being found.
    pub is_resolving: bool,
    /// The loops that were timed for the specimen.
    pub programs: Vec<Program>,
}

impl Mixer<'_, '_, '_> {
    fn epoch(&self) -> Epoch {
        self.timer.meter.calibration.gate.epoch()
    }

    /// The specimen stands first in any mix that it is in. It may be a blocker too.
    fn has_specimen(&self, trial: &Trial) -> bool {
        let is_blocker_alone = matches!(trial.forms[..], [(_, Trial::LONG)]);
        self.is_resolving && !trial.forms.is_empty() && !is_blocker_alone
    }

    pub fn stream(&self, trial: &Trial) -> anyhow::Result<Stream> {
        let Specimen { generator: Generator { features, seed, .. }, case, values } = self.specimen;
        let part =
            |(position, &(form, copies)): (usize, &(Form, usize))| match position == 0 && self.has_specimen(trial) {
                true => Part { form, case, values, copies: Some(copies) },
                false => {
                    let case = Generator { form, features, seed }.cases()[0];
                    Part { form, case, values: ValueSet::Ones, copies: Some(copies) }
                }
            };
        let (parts, arrangement) = (trial.forms.iter().enumerate().map(part).collect(), Arrangement::UNCUT);
        // The ports have the same names whatever the seed.
        let seed = if self.has_specimen(trial) { seed } else { 0 };
        Mix { parts, filler: trial.filler, fillers: trial.fillers, arrangement, features, seed }.stream()
    }

    fn witnessed(&mut self, program: &Program) -> Result<Option<f64>, Halt> {
        let mut seen: Vec<Timing> = Vec::new();
        for _ in 0..MOST_TRIES {
            match self.timer.meter.time_unthrottled(program) {
                Ok(timing) => seen.extend(Some(timing).filter(|timing| timing.quality != Quality::Busy)),
                Err(Failure::Code(_)) => return Ok(None),
                Err(failure) => return Err(failure.into()),
            }
            if seen.len() == WITNESSES {
                seen.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
                return Ok(Some(seen[WITNESSES / 2].cycles));
            }
        }
        Err(Halt::Busy)
    }

    /// None if the core shows no ports.
    pub fn map(&mut self) -> Result<Option<Arc<PortMap>>, Halt> {
        let epoch = self.epoch();
        if let Some(map) = &self.shared.known(epoch).map {
            return Ok(map.clone());
        }
        let map = ports::discover(self, self.specimen.generator.features)?.map(Arc::new);
        if self.epoch() == epoch {
            Ok(self.shared.known(epoch).map.get_or_insert(map).clone())
        } else {
            Err(Halt::Busy)
        }
    }
}

impl Lab for Mixer<'_, '_, '_> {
    type Halt = Halt;

    fn time(&mut self, trial: &Trial) -> Result<Option<f64>, Halt> {
        if self.has_specimen(trial) {
            let Ok(Stream { program, .. }) = self.stream(trial) else { return Ok(None) };
            let cycles = self.timer.time(Method::Steady, &program)?.cycles;
            self.programs.push(program);
            return Ok(Some(cycles));
        } else if let Some(known) = self.shared.known(self.epoch()).cycles.get(trial) {
            return Ok(*known);
        }
        let cycles = self.stream(trial).map_or(Ok(None), |stream| self.witnessed(&stream.program))?;
        Ok(*self.shared.known(self.epoch()).cycles.entry(trial.clone()).or_insert(cycles))
    }
}
