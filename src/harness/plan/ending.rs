//! Data that ends a loop which does not count: the last node of a list, or the end of a string.

use tiny_sort::stable::sort_by_key;

use super::roles::UnknownRole;
use super::solve::Solver;
use crate::harness::flow::{BranchRole, MemoryReference, Test, Unknown};
use crate::input::limits::MOST_MAPPED;
use crate::x86::Fill;

fn bytes_of(value: i64, size: usize) -> Vec<u8> {
    value.to_le_bytes()[..size.min(8)].into()
}

fn is_link(solver: &Solver, cell: Unknown) -> bool {
    matches!(solver.roles.of.get(&cell), Some(UnknownRole::Link { .. }))
}

/// A value of `cell` at which a test leaves the loop.
fn ending_value(solver: &mut Solver, test: &Test, cell: Unknown) -> i64 {
    match test.wanted.filter(|_| test.comparison.difference().factor(cell) != 0) {
        Some(wanted) => solver.solve(test, cell, wanted.negated().nearest_difference()),
        None => (solver.value(cell) == 0).into(),
    }
}

/// Nodes in a row, each like the first but for its links.
fn list(solver: &mut Solver, test: &Test, link: Unknown, load: &MemoryReference) -> Option<Fill> {
    let flow = solver.flow;
    let (first, size) =
        flow.node(load).filter(|(_, size)| (*size as u64).saturating_mul(solver.iterations) <= MOST_MAPPED.bytes())?;
    let fields = Vec::from_iter(flow.cells().filter(|(_, field)| field.address.terms == load.address.terms));
    let put = |node: &mut [u8], field: &MemoryReference, bytes: &[u8]| {
        let place = &mut node[field.address.constant.abs_diff(first) as usize..][..field.size];
        place.iter_mut().zip(bytes.iter().cycle()).for_each(|(byte, value)| *byte = *value);
    };
    let (mut node, mut pattern) = (vec![0; size], Vec::new());
    fields.iter().for_each(|&(cell, field)| put(&mut node, field, &solver.contents(cell, field, None)));
    let links = Vec::from_iter(fields.iter().filter(|(cell, _)| is_link(solver, *cell)));
    let (head, last) = (solver.value(link), ending_value(solver, test, link));
    for number in 1..=solver.iterations {
        let next = if number == solver.iterations { last } else { head.wrapping_add((number * size as u64) as i64) };
        links.iter().for_each(|(_, field)| put(&mut node, field, &next.to_le_bytes()));
        pattern.extend(&node);
    }
    let address = solver.evaluate(&load.address).wrapping_sub(load.address.constant - first) as u64;
    Some(Fill { address, length: pattern.len(), pattern })
}

fn sentinel(solver: &mut Solver, test: &Test, cell: Unknown, load: &MemoryReference) -> Option<Fill> {
    let distance = Some(solver.distance(load)).filter(|&distance| distance != 0)?;
    let address = solver.evaluate(&load.address).wrapping_add(distance - solver.evaluate(&load.stride)) as u64;
    let element = if load.size > 8 { 1 } else { load.size };
    Some(Fill { address, length: load.size, pattern: bytes_of(ending_value(solver, test, cell), element) })
}

/// None if the loop counts, or if its exits depend on no data that is the harness's to choose.
pub fn ending(solver: &mut Solver) -> Option<Fill> {
    let (flow, roles) = (solver.flow, solver.roles);
    let exits = flow.tests.iter().rev().filter(|test| test.role == BranchRole::Exit && roles.counting.is_none());
    let mut cells: Vec<(&Test, Unknown)> = Vec::new();
    for test in exits {
        let sources = flow.sources([&test.comparison.difference()]);
        cells.extend(sources.into_iter().filter(|&cell| roles.fixed(cell).is_none()).map(|cell| (test, cell)));
    }
    sort_by_key(&mut cells, |(test, cell)| {
        (
            !is_link(solver, *cell) || !flow.copy_sources(&test.comparison.difference()).contains(cell),
            test.comparison.difference().factor(*cell) == 0,
        )
    });
    cells.into_iter().find_map(|(test, cell)| {
        let load = flow.load_of(cell)?;
        if is_link(solver, cell) { list(solver, test, cell, load) } else { sentinel(solver, test, cell, load) }
    })
}
