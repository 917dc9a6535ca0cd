//! A value for each unknown, as its role asks.

use std::cmp::Ordering::{Greater, Less};

use iced_x86::Register;

use super::memory::{MemoryMap, Zone};
use super::roles::{LOWEST_ADDRESS, Roles, UnknownRole};
use super::seed::{Contents, General, Seed};
use crate::harness::flow::{BranchRole, Flow, MemoryReference, Provenance, Sum, Test, Unknown};
use crate::input::limits::MOST_MAPPED;
use crate::sorted::SortedMap;
use crate::sys::memory::PAGE;
use crate::x86::layout::CACHE_LINE;
use crate::x86::{Element, Value};

/// No loop is made longer than this, unless the user asks for a larger working set.
pub const MOST_ITERATIONS: u64 = 1024;
/// A pointer that moves further than this needs more than an ordinary zone.
const NEAR: u64 = 0x1_0000;
/// How far apart two arrays are put that are reached through one pointer.
const APART: u64 = 0x8000;
/// By how much a limit exceeds what it is tested against, where it may.
const HEADROOM: i64 = 1 << 16;
/// The width of a range that a loop halves.
const RANGE: i64 = 2048;

pub struct Solver<'a> {
    pub flow: &'a Flow,
    pub roles: &'a Roles<'a>,
    pub seed: Seed,
    /// How many iterations the loop is to make, or passes the code.
    pub iterations: u64,
    pub memory: MemoryMap,
    values: SortedMap<Unknown, i64>,
    /// How many have been placed so far.
    loaded_zones: u64,
    streams: [u64; 2],
    arrays: u64,
}

impl<'a> Solver<'a> {
    pub fn new(flow: &'a Flow, roles: &'a Roles, seed: Seed, iterations: u64, memory: MemoryMap) -> Self {
        let values = SortedMap::new();
        let mut solver =
            Self { flow, roles, seed, iterations, memory, values, loaded_zones: 0, streams: [0; 2], arrays: 0 };
        solver.iterations = solver.own_count().unwrap_or(iterations);
        flow.unknowns().for_each(|unknown| _ = solver.value(unknown));
        solver
    }

    /// The iterations that the user has asked for, by setting all that the loop counts with.
    pub fn own_count(&mut self) -> Option<u64> {
        let test = &self.flow.tests[self.roles.counting?];
        let difference = test.comparison.difference();
        let is_fixed =
            difference.unknowns().chain(test.step.unknowns()).all(|unknown| self.roles.fixed(unknown).is_some());
        let (distance, step) = is_fixed.then(|| (self.evaluate(&difference), self.evaluate(&test.step)))?;
        u64::try_from(distance.checked_neg()?.checked_div(step)?.checked_add(1)?).ok()
    }

    pub fn evaluate(&mut self, sum: &Sum) -> i64 {
        sum.evaluate(|unknown| self.value(unknown))
    }

    /// The value of `sum` but for one of its unknowns.
    fn rest(&mut self, sum: &Sum, without: Unknown) -> i64 {
        sum.evaluate(|unknown| if unknown == without { 0 } else { self.value(unknown) })
    }

    pub fn value(&mut self, unknown: Unknown) -> i64 {
        if let Some(&value) = self.values.get(&unknown) {
            return value;
        }
        // Should the value depend on itself, it counts as 0 there.
        self.values.insert(unknown, 0);
        let value = match self.roles.of.get(&unknown) {
            Some(UnknownRole::Fixed(value)) => *value,
            Some(UnknownRole::Pointer(number)) => self.pointer(unknown, &self.flow.references[*number]),
            Some(UnknownRole::Link { to }) => self.evaluate(to),
            Some(UnknownRole::Apart(number)) => self.apart(unknown, &self.flow.references[*number]),
            Some(UnknownRole::Step(number)) => self.step(unknown, &self.flow.references[*number]),
            Some(UnknownRole::Zero) => 0,
            Some(UnknownRole::Divisor) => CACHE_LINE as i64,
            Some(UnknownRole::Pivot(tests)) => self.pivot(unknown, tests),
            None => self.plain(unknown),
        };
        self.values.insert(unknown, value);
        value
    }

    /// The bytes that repeat in a cell. `usual` is the type of one whose own use does not tell.
    pub fn contents(&mut self, cell: Unknown, load: &MemoryReference, usual: Option<Element>) -> Vec<u8> {
        let element = load.element.or(usual).unwrap_or(Element::Integer(8));
        match (self.roles.of.get(&cell), self.seed.memory) {
            (None, Contents::Links) => (self.evaluate(&load.address) & !(CACHE_LINE as i64 - 1)).to_le_bytes().into(),
            (None, Contents::Each(value)) => Value::splat(element, value.into()).0[..element.size()].into(),
            (Some(_), _) => self.value(cell).to_le_bytes()[..load.size.next_power_of_two().min(8)].into(),
        }
    }

    /// The value of an unknown that nothing constrains.
    pub fn plain(&self, unknown: Unknown) -> i64 {
        match (self.flow.provenance(unknown), self.seed.general) {
            (Provenance::Cell(_), _) => {
                if let Contents::Each(value) = self.seed.memory {
                    value.into()
                } else {
                    1
                }
            }
            (Provenance::Register(register), General::Range) => self.end_of_range(*register).unwrap_or(1),
            (Provenance::Register(register), general) => general.value(*register),
            (Provenance::Computed { .. }, _) => 0,
        }
    }

    /// For a loop that narrows a range, as a binary search does: its low end or its high one.
    pub fn end_of_range(&self, register: Register) -> Option<i64> {
        let mut exits = self.flow.tests.iter().rev().filter(|test| test.role == BranchRole::Exit);
        exits.find_map(|test| {
            let side = test.comparison.registers.iter().position(|&compared| compared == register)?;
            let left_is_low = test.wanted?.allows(Less) && !test.wanted?.allows(Greater);
            Some(if left_is_low == (side == 0) { 0 } else { RANGE })
        })
    }

    /// How far a reference moves in all the iterations.
    pub fn distance(&mut self, reference: &MemoryReference) -> i64 {
        let is_regular = reference
            .stride
            .unknowns()
            .all(|unknown| self.flow.is_invariant(unknown) && !self.roles.is_pointer(unknown));
        let distance = if is_regular {
            self.evaluate(&reference.stride).saturating_mul(self.iterations.min(u32::MAX.into()) as i64)
        } else {
            0
        };
        if distance.unsigned_abs() <= MOST_MAPPED.bytes() { distance } else { 0 }
    }

    fn zone(&mut self, pointer: Unknown, distance: i64) -> Zone {
        let is_long = self.iterations > MOST_ITERATIONS && distance.unsigned_abs() > NEAR;
        match self.flow.provenance(pointer) {
            Provenance::Register(register) if !is_long => Zone::of(*register),
            _ => {
                self.loaded_zones += 1;
                if is_long { Zone::far(self.loaded_zones, distance) } else { Zone::for_loaded(self.loaded_zones - 1) }
            }
        }
    }

    /// A load must not look like a recent store 4 KiB away, so the streams that are written trail those that are read.
    fn stream_offset(&mut self, is_written: bool, distance: i64) -> u64 {
        let count = &mut self.streams[usize::from(is_written)];
        let offset = if is_written { 2 * CACHE_LINE * *count } else { PAGE / 4 + 5 * CACHE_LINE * *count };
        *count += 1;
        (if distance < 0 { offset.wrapping_neg() } else { offset }) % PAGE + u64::from(self.seed.misalignment)
    }

    fn pointer(&mut self, pointer: Unknown, reference: &MemoryReference) -> i64 {
        let (flow, distance) = (self.flow, self.distance(reference));
        let through = || flow.references.iter().filter(|other| other.address.factor(pointer) == 1);
        let links = self
            .roles
            .of
            .iter()
            .filter(|(_, role)| matches!(role, UnknownRole::Link { to } if to.factor(pointer) != 0));
        let node = links.filter_map(|(&link, _)| flow.node(flow.load_of(link)?)).next();
        let list = node.map(|(_, size)| (size as u64).saturating_mul(self.iterations).min(MOST_MAPPED.bytes()) as i64);
        let zone = self.zone(pointer, list.unwrap_or(distance));
        self.memory.add_zone(&zone);
        let is_stack = matches!(flow.provenance(pointer), Provenance::Register(Register::RSP));
        let target = match distance {
            0 => zone.pointer,
            _ if is_stack => zone.pointer,
            _ => (zone.pointer & !(PAGE - 1)) + self.stream_offset(through().any(|other| other.is_write), distance),
        } as i64;
        let factor = reference.address.factor(pointer);
        if factor == 0 {
            return target;
        }
        // A displacement, or an index that the user set, is meant to move the access within its zone.
        let is_small = |offset: i64| {
            offset.unsigned_abs() < NEAR
                || factor == 1 && offset.unsigned_abs() < LOWEST_ADDRESS as u64 && flow.load_of(pointer).is_none()
        };
        let meant = reference.address.evaluate(|unknown| self.roles.fixed(unknown).unwrap_or(0));
        let rest = self.rest(&reference.address, pointer).wrapping_sub(if is_small(meant) { meant } else { 0 });
        let value = target.wrapping_sub(rest).wrapping_div(factor);
        self.values.insert(pointer, value);
        match through().filter(|other| other.alignment > 1).rev().max_by_key(|other| other.alignment) {
            Some(strict) => value.wrapping_sub((self.evaluate(&strict.address) as u64 % strict.alignment) as i64),
            None => value,
        }
    }

    fn apart(&mut self, offset: Unknown, reference: &MemoryReference) -> i64 {
        self.arrays += 1;
        let (number, distance) = (self.arrays as i64, self.distance(reference));
        let room = if self.iterations > MOST_ITERATIONS {
            distance.unsigned_abs().next_multiple_of(APART).max(APART)
        } else {
            APART
        };
        let stagger = if reference.is_write == (distance < 0) { 5 } else { -5 } * CACHE_LINE as i64;
        (number * (room as i64 + stagger)) / reference.address.factor(offset).saturating_abs()
    }

    /// The accesses follow each other in memory.
    fn step(&mut self, step: Unknown, reference: &MemoryReference) -> i64 {
        let widest = self
            .flow
            .references
            .iter()
            .filter(|other| other.stride.factor(step) != 0)
            .map(|other| other.size as i64)
            .max();
        (widest.unwrap_or(1) / reference.stride.factor(step).saturating_abs()).max(1)
    }

    /// The value of `pivot` for which a test's difference is `difference`.
    pub fn solve(&mut self, test: &Test, pivot: Unknown, difference: i64) -> i64 {
        let sum = test.comparison.difference();
        difference.wrapping_sub(self.rest(&sum, pivot)).checked_div(sum.factor(pivot)).unwrap_or(0)
    }

    fn holds(&mut self, test: &Test) -> bool {
        let (left, right) = (self.evaluate(&test.comparison.left), self.evaluate(&test.comparison.right));
        test.wanted.is_some_and(|wanted| wanted.holds(left, right, test.comparison.size))
    }

    fn count_with(&mut self, pivot: Unknown, test: &Test, step: i64, iterations: u64) -> i64 {
        let value = self.solve(test, pivot, step.wrapping_mul(1 - iterations as i64));
        // An index below zero is sound only in a signed comparison of whole registers, into arrays
        // that can be placed to suit it; or on its way up to zero.
        let bound = self.solve(test, pivot, 0);
        let mut indexed = self.flow.references.iter().filter(|reference| reference.address.factor(pivot) != 0);
        let can_move_arrays =
            indexed.all(|reference| reference.address.unknowns().any(|base| self.roles.is_pointer(base)));
        let is_sound =
            can_move_arrays && test.comparison.size == 8 && test.wanted.is_some_and(|wanted| wanted.is_signed);
        if value < 0 && bound > 0 && !is_sound { bound % step.saturating_abs().max(1) } else { value }
    }

    fn pivot(&mut self, pivot: Unknown, numbers: &[usize]) -> i64 {
        let tests: Vec<&Test> = numbers.iter().map(|&number| &self.flow.tests[number]).collect();
        let step = self.evaluate(&tests[0].step);
        if self.roles.counting == Some(numbers[0]) {
            return self.count_with(pivot, tests[0], step, self.iterations);
        } else if tests[0].role == BranchRole::Exit
            && self.flow.is_invariant(pivot)
            && tests[0].wanted.is_some_and(|wanted| wanted.is_ended_by(step))
        {
            // Another count, such as a check of bounds, must outlast the loop.
            return self.count_with(pivot, tests[0], step, 2 * self.iterations + 16);
        }
        let mut candidates = vec![self.plain(pivot)];
        for (test, wanted) in tests.iter().filter_map(|test| Some((test, test.wanted?))) {
            let nearest = self.solve(test, pivot, wanted.nearest_difference());
            let is_limit =
                self.flow.is_invariant(pivot) && test.comparison.size >= 4 && !wanted.negated().is_equality();
            // A limit that only just holds now may not hold for the next datum.
            candidates.splice(0..0, is_limit.then(|| nearest.wrapping_add(HEADROOM)));
            candidates.extend([nearest, self.solve(test, pivot, -wanted.nearest_difference())]);
        }
        let fits = |solver: &mut Self, candidate: i64| {
            solver.values.insert(pivot, candidate);
            tests.iter().all(|test| solver.holds(test))
        };
        candidates.into_iter().find(|&candidate| fits(self, candidate)).unwrap_or(self.plain(pivot))
    }
}
