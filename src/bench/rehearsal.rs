//! The stage on which a snippet is rehearsed: a fresh worker for each run.

use crate::measure::{Failure, Fault, Meter};
use crate::record::Setback;
use crate::snippet::{Cue, Mishap, Sighting, Stage};
use crate::x86::Program;

pub struct Workers<'a, 'm>(pub &'a Meter<'m>);

impl Workers<'_, '_> {
    fn follow(&self, program: &Program, cue: Cue) -> Result<Sighting, Failure> {
        let (mut loaded, mut seen) = (self.0.load(program)?, Sighting::default());
        if !cue.registers.is_empty() {
            seen.registers = loaded.single_pass(cue.registers)?;
        } else if cue.trips > 0 {
            loaded.run(cue.copies, cue.trips)?;
        }
        for range in cue.memory {
            seen.memory.push(loaded.read(range.start, (range.end - range.start) as usize)?);
        }
        if cue.steps > 0 {
            (seen.base, seen.steps) = loaded.watch(cue.copies, cue.steps)?;
        }
        Ok(seen)
    }
}

impl Stage for Workers<'_, '_> {
    fn run(&mut self, program: &Program, cue: Cue) -> Result<Sighting, Mishap> {
        self.follow(program, cue).map_err(|failure| match failure {
            Failure::Run(error) => Mishap::Run(error),
            Failure::Code(Fault { what, at, .. }) if Setback::of(&what).is_some() => Mishap::Lost { what, at },
            Failure::Code(Fault { what, at, address }) => Mishap::Fault { what, at, address },
        })
    }
}
