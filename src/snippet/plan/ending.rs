//! Data that ends a loop which does not count: the last node of a list, or the end of a string.

use super::roles::Role;
use super::solve::Solver;
use crate::snippet::flow::{Fork, Reference, Test, Unknown};
use crate::snippet::limits::MOST_MAPPED;
use crate::x86::Fill;

fn bytes_of(value: i64, size: usize) -> Vec<u8> {
    value.to_le_bytes()[..size.min(8)].into()
}

/// A value of `cell` at which a test leaves the loop.
fn ending_value(solver: &mut Solver, test: &Test, cell: Unknown) -> i64 {
    match test.wanted.filter(|_| test.comparison.difference().factor(cell) != 0) {
        Some(wanted) => solver.solve(test, cell, wanted.negated().nearest_difference()),
        None => (solver.value(cell) == 0).into(),
    }
}

/// Nodes in a row, each like the first but for its link.
fn list(solver: &mut Solver, test: &Test, link: Unknown, load: &Reference) -> Option<Fill> {
    let flow = solver.flow;
    let (first, size) =
        flow.node(load).filter(|(_, size)| (*size as u64).saturating_mul(solver.iterations) <= MOST_MAPPED.bytes())?;
    let put = |node: &mut [u8], field: &Reference, value| {
        let bytes = bytes_of(value, field.size);
        node[(field.address.constant - first) as usize..][..bytes.len()].copy_from_slice(&bytes);
    };
    let mut node = vec![0; size];
    for (cell, field) in flow.unknowns().filter_map(|cell| Some((cell, flow.load_of(cell)?))) {
        if field.address.terms == load.address.terms {
            node[(field.address.constant - first) as usize..][..field.size]
                .iter_mut()
                .zip(super::contents(solver, cell, field, None).iter().cycle())
                .for_each(|(byte, value)| *byte = *value);
        }
    }
    let (head, last) = (solver.value(link), ending_value(solver, test, link));
    let mut pattern = Vec::new();
    for number in 1..=solver.iterations {
        put(&mut node, load, if number == solver.iterations { last } else { head + (number * size as u64) as i64 });
        pattern.extend(&node);
    }
    let address = solver.evaluate(&load.address).wrapping_sub(load.address.constant - first) as u64;
    Some(Fill { address, length: pattern.len(), pattern })
}

fn sentinel(solver: &mut Solver, test: &Test, cell: Unknown, load: &Reference) -> Option<Fill> {
    let distance = Some(solver.distance(load)).filter(|&distance| distance != 0)?;
    let address = solver.evaluate(&load.address).wrapping_add(distance - solver.evaluate(&load.stride)) as u64;
    let element = if load.size > 8 { 1 } else { load.size };
    Some(Fill { address, length: load.size, pattern: bytes_of(ending_value(solver, test, cell), element) })
}

/// None if the loop counts, or if its exits depend on no data that is the harness's to choose.
pub fn ending(solver: &mut Solver) -> Option<Fill> {
    let (flow, roles) = (solver.flow, solver.roles);
    let exits = flow.tests.iter().rev().filter(|test| test.fork == Fork::Exit && roles.counting.is_none());
    let mut cells: Vec<(&Test, Unknown)> = Vec::new();
    for test in exits {
        let sources = flow.sources([&test.comparison.difference()]);
        cells.extend(sources.into_iter().filter(|&cell| roles.fixed(cell).is_none()).map(|cell| (test, cell)));
    }
    let is_link = |cell: &Unknown| matches!(roles.of.get(cell), Some(Role::Link { .. }));
    cells.sort_by_key(|(test, cell)| (test.comparison.difference().factor(*cell) == 0, !is_link(cell)));
    cells.into_iter().find_map(|(test, cell)| {
        let load = flow.load_of(cell)?;
        if is_link(&cell) { list(solver, test, cell, load) } else { sentinel(solver, test, cell, load) }
    })
}
