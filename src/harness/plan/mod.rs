//! The state that a snippet starts from: what the user gives, and the rest as its flow asks.

mod ending;
mod given;
mod memory;
mod roles;
mod seed;
mod solve;

use iced_x86::Register;
use tiny_sort::stable::sort_by_key;

pub use given::{Given, exists};
pub use memory::MemoryMap;
pub use seed::Seed;
pub use solve::MOST_ITERATIONS;

use self::memory::Zone;
use self::roles::{Roles, UnknownRole};
use self::solve::Solver;
use super::flow::{Flow, MemoryReference, Numbers, Provenance, Unknown};
use crate::input::Linked;
use crate::sorted::SortedSet;
use crate::x86::{Class, Element, Fill, Sandbox, Start, Value, layout};

/// No more than this is mapped ahead of a pointer that moves, unless the user asks for it.
const USUAL_REACH: i64 = 0x8000;

/// Makes plans, from all that is known before the code runs.
#[derive(Debug, Default)]
pub struct Planner {
    pub flow: Flow,
    pub numbers: Numbers,
    pub given: Given,
    /// The registers in which the code before a loop leaves the address of a table.
    pub tables: Vec<(Register, u64)>,
    /// The registers that `--dump` takes for pointers.
    pub dumped: Vec<Register>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub start: Start,
    pub memory: MemoryMap,
    /// The iterations that the user has asked for.
    pub own_count: Option<u64>,
    /// Whether memory has been mapped in answer to a fault.
    pub was_mapped_on_fault: bool,
    sandbox: Sandbox,
    /// The instructions whose addresses are all of the user's choosing. A fault there is the user's.
    users: SortedSet<u64>,
    /// The instructions that load a pointer.
    pointer_loads: SortedSet<u64>,
}

impl Planner {
    fn registers(&self, solver: &mut Solver) -> Start {
        let (mut start, seed) = (self.given.state.clone(), solver.seed);
        let unknown_of = |register: Register| {
            self.flow.unknowns().find(|&unknown| matches!(self.flow.provenance(unknown), Provenance::Register(own) if *own == register.full_register()))
        };
        for register in (0..16)
            .map(|number| Class::R64.register(number))
            .filter(|&register| self.given.state.get(register).is_none())
        {
            let unknown = unknown_of(register);
            let has_role = unknown.is_some_and(|unknown| solver.roles.of.contains_key(&unknown));
            let value = if !has_role && (register == Register::RSP || self.dumped.contains(&register)) {
                solver.memory.add_zone(&Zone::of(register));
                Zone::of(register).pointer
            } else {
                unknown.map_or(1, |unknown| solver.value(unknown)) as u64
            };
            start.set(register, Value::integer(value));
        }
        for &register in &self.numbers.inputs {
            let whole = register.full_register();
            let element = self.numbers.elements.get(&whole).copied().flatten().or(self.numbers.element);
            let value = match unknown_of(register).and_then(|unknown| solver.roles.of.get(&unknown)) {
                _ if register.is_k() || self.numbers.masks.contains(&whole) => Value::ONES,
                Some(UnknownRole::Zero) => Value::ZERO,
                _ => Value::splat(element.unwrap_or(Element::Integer(8)), seed.vector.into()),
            };
            start.set(register, self.given.state.get(register).unwrap_or(value));
        }
        let given_depth =
            start.registers().filter(|(register, _)| register.is_st()).map(|(register, _)| register.number()).max();
        for register in (0..self.numbers.x87_depth.max(given_depth.unwrap_or(0))).map(|slot| Class::St.register(slot)) {
            start.set(register, start.get(register).unwrap_or(Value::splat(Element::Extended, 1.0)));
        }
        start
    }

    fn is_users(&self, roles: &Roles, reference: &MemoryReference) -> bool {
        let is_given = |unknown: Unknown| match self.flow.provenance(unknown) {
            Provenance::Register(register) => {
                self.given.state.get(*register).is_some()
                    || matches!(register, Register::FS | Register::GS)
                        && self.given.segments.iter().any(Option::is_some)
            }
            _ => roles.fixed(unknown).is_some() && self.given.buffers().next().is_some(),
        };
        let gives_any = self.given.state.registers().next().is_some()
            || self.given.buffers().next().is_some()
            || self.given.segments != [None; 2];
        gives_any
            && !reference.address.unknowns().any(|unknown| roles.is_pointer(unknown))
            && self.flow.sources([&reference.address]).into_iter().any(is_given)
    }

    /// Maps whatever the addresses that can be worked out would miss.
    fn map_references(&self, linked: &Linked, solver: &mut Solver, users: &SortedSet<u64>) {
        let is_regular = self.flow.is_regular() && self.dumped.is_empty() && users.is_empty();
        for reference in self.flow.references.iter().filter(|reference| !users.contains(&reference.at)) {
            let (first, mut distance) = (solver.evaluate(&reference.address) as u64, solver.distance(reference));
            if solver.iterations <= MOST_ITERATIONS {
                distance = distance.clamp(-USUAL_REACH, USUAL_REACH);
            }
            if (layout::LOWEST..layout::HIGHEST).contains(&first)
                && (!reference.address.unknowns().any(|unknown| self.flow.is_computed(unknown))
                    || reference.address.constant >= roles::LOWEST_ADDRESS)
            {
                let last = first.saturating_add_signed(distance);
                let range = first.min(last)..first.max(last) + reference.size as u64;
                solver.memory.map_extra_range(linked, range.clone());
                if is_regular {
                    solver.memory.note_use(&range);
                }
            }
        }
    }

    /// A cell that moves decides what its whole zone holds. One that stays is written on its own, if it must differ.
    fn cells(&self, linked: &Linked, solver: &mut Solver) -> Vec<Fill> {
        let mut cells = Vec::from_iter(self.flow.cells().filter(|(cell, _)| solver.roles.fixed(*cell).is_none()));
        let may_move = |load: &MemoryReference| {
            load.moves() || load.address.unknowns().any(|unknown| self.flow.is_computed(unknown))
        };
        sort_by_key(&mut cells, |(cell, load)| {
            (!may_move(load), !solver.roles.is_pointer(*cell), !solver.roles.of.contains_key(cell))
        });
        let mut fills = Vec::new();
        for (cell, load) in cells {
            let (address, has_role) = (solver.evaluate(&load.address) as u64, solver.roles.of.contains_key(&cell));
            let bytes = solver.contents(cell, load, self.numbers.element);
            if self.given.byte(address).is_some() {
                continue;
            }
            let is_there = match solver.memory.pattern(address) {
                Some(pattern) => {
                    if pattern.is_empty() && (may_move(load) || !has_role) {
                        *pattern = bytes.repeat(layout::CACHE_LINE as usize / bytes.len());
                    }
                    let at = |offset: usize| {
                        (address as usize + offset).checked_rem(pattern.len()).map_or(0, |position| pattern[position])
                    };
                    (0..load.size).all(|offset| at(offset) == bytes[offset % bytes.len()])
                        || !has_role && may_move(load)
                }
                None => !has_role || linked.segment(address).is_none_or(|segment| segment.is_code),
            };
            let end = address.wrapping_add(load.size as u64 - 1);
            if !is_there && solver.memory.holds(linked, end) && (has_role || load.size <= layout::CACHE_LINE as usize) {
                solver.memory.map_image(linked, address);
                fills.push(Fill { address, length: load.size, pattern: bytes });
            }
        }
        // Where two overlap, the one with the weightier role is written last.
        fills.reverse();
        fills
    }

    /// A loop is planned to make about so many iterations.
    pub fn plan(&self, linked: &Linked, seed: Seed, iterations: u64) -> Plan {
        let roles = Roles::assign(&self.flow, linked, &self.given, &self.tables);
        let mut memory = MemoryMap::beside(&self.given.sandbox);
        self.given.pointers.iter().chain(&[Register::FS]).for_each(|&register| memory.add_zone(&Zone::of(register)));
        let mut solver = Solver::new(&self.flow, &roles, seed, iterations, memory);
        let mut start = self.registers(&mut solver);
        let users = self.flow.references.iter().filter(|reference| self.is_users(&roles, reference));
        let users = users.map(|reference| reference.at).collect();
        self.map_references(linked, &mut solver, &users);
        self.flow.callees.iter().for_each(|&callee| _ = solver.memory.map_image(linked, callee));
        let mut fills = self.cells(linked, &mut solver);
        if let Some(ending) = ending::ending(&mut solver)
            .filter(|fill| solver.memory.holds(linked, fill.address) && self.given.byte(fill.address).is_none())
        {
            solver.memory.map_extra_range(linked, ending.address..ending.address + ending.length as u64);
            fills.push(ending);
        }
        start.memory.splice(0..0, fills);
        let pointer_loads = self.flow.cells().filter(|(cell, _)| roles.is_pointer(*cell)).map(|(_, load)| load.at);
        Plan {
            start,
            own_count: solver.own_count(),
            sandbox: Sandbox { segments: self.given.segment_bases(), ..self.given.sandbox.clone() },
            was_mapped_on_fault: false,
            users,
            pointer_loads: pointer_loads.collect(),
            memory: solver.memory,
        }
    }
}

impl Plan {
    pub fn segments(&self) -> [u64; 2] {
        self.sandbox.segments
    }

    pub fn sandbox(&self, linked: &Linked) -> Sandbox {
        let mut sandbox = self.sandbox.clone();
        self.memory.map_into(linked, &mut sandbox);
        sandbox
    }

    /// Maps memory where the instruction at `at` found none. False if that is not the harness's to do.
    pub fn map_on_fault(&mut self, linked: &Linked, at: u64, address: u64) -> bool {
        if self.users.contains(&at) || !self.memory.map_extra(linked, address) {
            return false;
        }
        self.was_mapped_on_fault = true;
        let value = if self.pointer_loads.contains(&at) { Zone::of(Register::FS).pointer } else { 1 };
        self.memory.pattern(address).into_iter().for_each(|pattern| *pattern = Value::integer(value).0.into());
        true
    }
}
