//! What each unknown is for: a pointer, an offset, a step, or the bound of a loop.

use iced_x86::Register;
use tiny_sort::stable::sort_by_key;

use super::given::Given;
use crate::harness::flow::{BranchRole, Flow, MemoryReference, Provenance, Sum, Unknown};
use crate::input::{Linked, number};
use crate::sorted::SortedMap;
use crate::x86::layout;

/// A displacement of this much is an address in itself.
pub const LOWEST_ADDRESS: i64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnknownRole {
    /// The user or the image gives its value.
    Fixed(i64),
    /// It takes the reference of this number into a zone of its own.
    Pointer(usize),
    /// It is loaded to become the pointer of the next pass, so it leads back to where this one is.
    Link {
        to: Sum,
    },
    /// It sets the reference of this number apart from others through the same pointer.
    Apart(usize),
    /// The reference of this number moves by a multiple of it.
    Step(usize),
    Zero,
    /// An offset that is also divided by, and so cannot be 0.
    Divisor,
    /// It is chosen so that the tests of these numbers come out as wanted.
    Pivot(Vec<usize>),
}

pub struct Roles<'a> {
    flow: &'a Flow,
    pub of: SortedMap<Unknown, UnknownRole>,
    /// The test that counts the iterations.
    pub counting: Option<usize>,
}

/// The little-endian number that the user or the image has put at an address. Zeros in the image
/// may be a variable that the program would have set, and so are free.
fn stored(linked: &Linked, given: &Given, address: u64, size: usize) -> Option<i64> {
    let addresses = address..address.checked_add(size.min(8) as u64)?;
    let in_image = || Some(linked.bytes(&addresses).to_vec()).filter(|bytes| bytes.iter().any(|&byte| byte != 0));
    let bytes = addresses.clone().map(|address| given.byte(address)).collect::<Option<Vec<u8>>>().or_else(in_image)?;
    Some(number(&bytes) as i64)
}

impl<'a> Roles<'a> {
    pub fn assign(flow: &'a Flow, linked: &Linked, given: &Given, tables: &[(Register, u64)]) -> Self {
        let mut roles = Self { flow, of: SortedMap::new(), counting: None };
        roles.fix(linked, given, tables);
        roles.find_pointers();
        roles.find_links();
        roles.find_pivots();
        roles.find_offsets();
        roles
    }

    pub fn fixed(&self, unknown: Unknown) -> Option<i64> {
        if let Some(UnknownRole::Fixed(value)) = self.of.get(&unknown) { Some(*value) } else { None }
    }

    pub fn is_pointer(&self, unknown: Unknown) -> bool {
        matches!(self.of.get(&unknown), Some(UnknownRole::Pointer(_) | UnknownRole::Link { .. }))
    }

    fn is_free(&self, unknown: Unknown) -> bool {
        !self.of.contains_key(&unknown) && !self.flow.is_computed(unknown)
    }

    /// The address, if it is one with nothing but what is fixed.
    fn anchor(&self, address: &Sum) -> Option<u64> {
        let known = address.evaluate(|unknown| self.fixed(unknown).unwrap_or(0));
        let is_pointed =
            address.unknowns().any(|unknown| self.fixed(unknown).is_some_and(|value| value >= layout::LOWEST as i64));
        (known >= LOWEST_ADDRESS || is_pointed && known >= layout::LOWEST as i64).then_some(known as u64)
    }

    fn fix(&mut self, linked: &Linked, given: &Given, tables: &[(Register, u64)]) {
        for unknown in self.flow.unknowns() {
            let value = match *self.flow.provenance(unknown) {
                Provenance::Register(Register::FS) => Some(given.segment_bases()[0] as i64),
                Provenance::Register(Register::GS) => Some(given.segment_bases()[1] as i64),
                Provenance::Register(register) => {
                    // A stream would run off the end of the real array.
                    let is_stream = |reference: &MemoryReference| {
                        reference.address.factor(unknown) != 0 && reference.stride.constant != 0
                    };
                    let table =
                        tables.iter().find(|(own, _)| *own == register && !self.flow.references.iter().any(is_stream));
                    given
                        .state
                        .get(register)
                        .map(|value| value.low() as i64)
                        .or(table.map(|(_, address)| *address as i64))
                }
                Provenance::Cell(number) => {
                    let load = &self.flow.references[number];
                    self.anchor(&load.address).and_then(|address| stored(linked, given, address, load.size))
                }
                Provenance::Computed { .. } => None,
            };
            self.of.extend(value.map(|value| (unknown, UnknownRole::Fixed(value))));
        }
    }

    fn can_point(&self, unknown: Unknown) -> bool {
        let is_narrow = self.flow.load_of(unknown).is_some_and(|load| load.size < 4);
        let is_vector = matches!(self.flow.provenance(unknown), Provenance::Register(register) if !register.is_gpr());
        self.is_free(unknown) && !is_narrow && !is_vector
    }

    fn choose_pointer(&self, reference: &MemoryReference) -> Option<Unknown> {
        let is_scaled =
            |unknown| self.flow.references.iter().any(|other| ![0, 1].contains(&other.address.factor(unknown)));
        let unlikeliness = |&unknown: &Unknown| {
            let is_stack = matches!(self.flow.provenance(unknown), Provenance::Register(Register::RSP));
            let is_short = self.flow.load_of(unknown).is_some_and(|load| load.size < 8);
            let is_index = reference.moves() && !self.flow.is_invariant(unknown);
            let is_step = reference.stride.factor(unknown) != 0;
            (
                reference.address.factor(unknown) != 1,
                !is_stack,
                is_short,
                is_scaled(unknown),
                is_step,
                is_index,
                reference.base.factor(unknown) != 1,
            )
        };
        reference.address.unknowns().filter(|&unknown| self.can_point(unknown)).min_by_key(unlikeliness)
    }

    /// Of the unknowns in one address, one is the pointer. Plain addresses come first, as they leave no choice.
    fn find_pointers(&mut self) {
        let mut order: Vec<(usize, &MemoryReference)> = self.flow.references.iter().enumerate().collect();
        sort_by_key(&mut order, |(_, reference)| reference.address.terms.len());
        let is_second =
            [false, true].into_iter().flat_map(|is_second| order.iter().map(move |entry| (is_second, entry)));
        for (is_second, &(number, reference)) in is_second {
            let address =
                if is_second { reference.address.clone() + &reference.stride } else { reference.address.clone() };
            let (copy_sources, known) = (
                self.flow.copy_sources(&address),
                address.unknowns().any(|unknown| self.is_pointer(unknown) && address.factor(unknown) > 0),
            );
            let is_fixed_pointer = |&unknown: &Unknown| self.fixed(unknown) >= Some(layout::LOWEST as i64);
            if known || address.constant >= LOWEST_ADDRESS || copy_sources.iter().any(is_fixed_pointer) {
                continue;
            }
            let direct = self.choose_pointer(&MemoryReference { address: address.clone(), ..reference.clone() });
            let alike: Vec<Unknown> = copy_sources.iter().copied().filter(|&unknown| self.can_point(unknown)).collect();
            match direct {
                Some(pointer) if address.factor(pointer) == 1 => {
                    _ = self.of.insert(pointer, UnknownRole::Pointer(number))
                }
                _ if copy_sources.iter().any(|&unknown| self.is_pointer(unknown)) || !alike.is_empty() => {
                    self.of.extend(alike.into_iter().map(|pointer| (pointer, UnknownRole::Pointer(number))));
                }
                _ => self.of.extend(direct.map(|pointer| (pointer, UnknownRole::Pointer(number)))),
            }
        }
    }

    fn find_links(&mut self) {
        for change in &self.flow.changes {
            let is_address =
                |before: Unknown| self.is_pointer(before) || self.fixed(before) >= Some(layout::LOWEST as i64);
            if !change.before.unknowns().any(is_address) {
                continue;
            }
            for link in self.flow.chased(change) {
                if self.fixed(link).is_none() && self.flow.load_of(link).is_some_and(|load| load.size >= 4) {
                    self.of.insert(link, UnknownRole::Link { to: change.before.clone() + -change.after.constant });
                }
            }
        }
    }

    /// Whether a test compares something that changes by the same amount in each iteration.
    fn counts(&self, number: usize) -> bool {
        let test = &self.flow.tests[number];
        let is_regular = test.step.unknowns().all(|unknown| self.flow.is_invariant(unknown));
        let step = test.step.evaluate(|unknown| self.fixed(unknown).unwrap_or(1));
        test.role == BranchRole::Exit && is_regular && test.wanted.is_some_and(|wanted| wanted.is_ended_by(step))
    }

    fn choose_pivot(&self, number: usize) -> Option<Unknown> {
        let (test, flow) = (&self.flow.tests[number], self.flow);
        let (difference, is_counting) = (test.comparison.difference(), self.counting == Some(number));
        let in_addresses = |unknown| flow.references.iter().any(|reference| reference.address.factor(unknown) != 0);
        let is_usable = |&unknown: &Unknown| match self.of.get(&unknown) {
            _ if test.step.factor(unknown) != 0 => false,
            None if test.role == BranchRole::Back => {
                self.is_free(unknown) && flow.is_invariant(unknown) && !in_addresses(unknown)
            }
            None => self.is_free(unknown) && (is_counting || flow.is_invariant(unknown) || !self.counts(number)),
            // Two pointers that meet are in one array, and one that meets an address is in that one.
            Some(UnknownRole::Pointer(_)) => {
                let has_other = difference.unknowns().any(|other| {
                    other != unknown && (self.is_pointer(other) || self.fixed(other) >= Some(LOWEST_ADDRESS))
                });
                is_counting && (has_other || difference.constant.unsigned_abs() >= LOWEST_ADDRESS as u64)
            }
            Some(UnknownRole::Pivot(others)) => !self.counts(number) && !others.iter().any(|&other| self.counts(other)),
            Some(_) => false,
        };
        let unlikeliness = |&unknown: &Unknown| {
            (
                self.of.contains_key(&unknown),
                !flow.is_invariant(unknown),
                in_addresses(unknown),
                difference.factor(unknown).unsigned_abs(),
                difference.factor(unknown) > 0,
            )
        };
        difference.unknowns().filter(is_usable).min_by_key(unlikeliness)
    }

    fn find_pivots(&mut self) {
        let tests = &self.flow.tests;
        self.counting = (0..tests.len()).rfind(|&number| self.counts(number));
        let is_steered = |&number: &usize| match (tests[number].role, tests[number].wanted) {
            (BranchRole::Exit, Some(_)) => Some(number) != self.counting,
            // A loop inside a pass runs to an end pointer only if it is given one.
            (BranchRole::Back, Some(wanted)) => wanted.is_equality(),
            _ => false,
        };
        let others: Vec<usize> = (0..tests.len()).filter(is_steered).collect();
        for number in self.counting.into_iter().chain(others) {
            let Some(pivot) = self.choose_pivot(number) else { continue };
            match self.of.get_mut(&pivot) {
                Some(UnknownRole::Pivot(numbers)) => numbers.push(number),
                _ => _ = self.of.insert(pivot, UnknownRole::Pivot(vec![number])),
            }
        }
    }

    fn find_offsets(&mut self) {
        let flow = self.flow;
        let is_divisor = |unknown| flow.divisors.iter().any(|divisor| divisor.factor(unknown) != 0);
        for (number, reference) in flow.references.iter().enumerate() {
            for step in reference.stride.unknowns().filter(|&step| flow.is_invariant(step)) {
                self.of.entry(step).or_insert(UnknownRole::Step(number));
            }
        }
        for (number, reference) in flow.references.iter().enumerate() {
            let address = reference.address.clone() + &reference.stride;
            for offset in
                reference.address.unknowns().chain(address.unknowns()).filter(|&offset| !flow.is_computed(offset))
            {
                let role = match reference.moves() && flow.is_invariant(offset) && reference.address.factor(offset) != 0
                {
                    true => UnknownRole::Apart(number),
                    false if is_divisor(offset) => UnknownRole::Divisor,
                    false => UnknownRole::Zero,
                };
                self.of.entry(offset).or_insert(role);
            }
        }
        let mut pending: Vec<Unknown> = flow.zeros.iter().flat_map(Sum::unknowns).collect();
        for _ in 0..flow.provenances.len() {
            let Some(unknown) = pending.pop() else { break };
            match flow.provenance(unknown) {
                Provenance::Computed { from, .. } => pending.extend(from),
                _ => _ = self.of.entry(unknown).or_insert(UnknownRole::Zero),
            }
        }
    }
}
