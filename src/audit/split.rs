//! How a model shares out the round trips between register files.
//!
//! A cycle more on every way into a file, and one less on every way out, changes no loop. So a model may differ
//! from our convention by one such shift for each file. It is read from the loops that the model has right.

use std::cmp::Reverse;

use crate::catalog::{Addressing, Field, Form};
use crate::record::least;
use crate::sorted::SortedMap;
use crate::x86::{File, Operand};

/// The files of a path's input and of its output. Flags and addresses count as general.
pub type Crossing = [File; 2];

pub fn file_of(form: Form, operand: Operand) -> File {
    let file = match operand {
        Operand::Explicit(position) => match form.fields().nth(position.into()) {
            Some(Field::Free(class)) => Some(class.file()),
            Some(Field::Fixed(register)) => File::of(register),
            _ => None,
        },
        Operand::Implicit(register) => File::of(register),
        Operand::Index if matches!(form.addressing(), Some(Addressing::Vector { .. })) => Some(File::Vector),
        Operand::Mask => Some(File::Mask),
        Operand::X87Status => Some(File::X87),
        Operand::Flags | Operand::Base | Operand::Index | Operand::Memory | Operand::Rip => None,
    };
    file.unwrap_or(File::General)
}

/// A path that has a one-way latency.
pub struct Leg {
    pub crossing: Crossing,
    pub cycles: f64,
    /// The model's figure, if it has the path's loop right.
    pub model: Option<f64>,
}

/// For each file, the cycles that the model has more than the convention on the way in.
#[derive(Debug, Default)]
pub struct Split(Vec<(File, f64)>);

impl Split {
    fn of(&self, file: File) -> Option<f64> {
        self.0.iter().find(|(known, _)| *known == file).map(|(_, shift)| *shift)
    }

    /// What a path's one-way latency gains in this model.
    pub fn shift(&self, [from, to]: Crossing) -> f64 {
        self.of(to).unwrap_or(0.0) - self.of(from).unwrap_or(0.0)
    }

    /// The commonest shifts among the paths whose loops the model has right. A path that a shift would leave with
    /// under a cycle counts against it, since two wrong figures can make a right loop too.
    pub fn fit(legs: &[Leg]) -> Self {
        let mut split = Self(vec![(File::General, 0.0)]);
        for file in [File::Vector, File::Mask, File::Mmx] {
            // A path's figure in the model is the first of these, and the shift times the second.
            let terms = |leg: &Leg| match (split.of(leg.crossing[0]), split.of(leg.crossing[1])) {
                (Some(known), None) if leg.crossing[1] == file => Some((leg.cycles - known, 1.0)),
                (None, Some(known)) if leg.crossing[0] == file => Some((leg.cycles + known, -1.0)),
                _ => None,
            };
            let implied = |leg: &Leg| terms(leg).zip(leg.model).map(|((cycles, sign), model)| (model - cycles) * sign);
            let mut counts = SortedMap::<i32, usize>::new();
            legs.iter().filter_map(implied).for_each(|shift| *counts.entry(shift.round() as i32).or_default() += 1);
            counts.retain(|&shift, count| {
                let is_lost = |(cycles, sign): &(f64, f64)| cycles + sign * f64::from(shift) < least::EXECUTION;
                *count > legs.iter().filter_map(terms).filter(is_lost).count()
            });
            let commonest = counts.into_iter().max_by_key(|&(shift, count)| (count, Reverse(shift.abs())));
            // Most paths into the masks come from vectors, and so stay as they are.
            let otherwise = split.of(File::Vector).filter(|_| file == File::Mask).unwrap_or(0.0);
            split.0.push((file, commonest.map_or(otherwise, |(shift, _)| shift.into())));
        }
        split
    }
}
