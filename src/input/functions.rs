//! The functions that a user names: their innermost loops, or each of them whole.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use iced_x86::Mnemonic;

use super::excerpt::{CodeShape, Excerpt, Extent};
use super::image::{Function, FunctionKind, FunctionName, Linked, unresolved};
use super::limits::MOST_FUNCTIONS;
use super::loops::{Graph, InnerLoop};
use crate::sorted::SortedSet;
use crate::text::{did_you_mean, joined};

/// "`a`, `b` and 12 more", for a message that asks the user to choose.
pub fn some_functions(linked: &Linked) -> String {
    const SHOWN: usize = 8;
    let listed = linked.functions.iter().filter(|function| !function.symbol.starts_with("__"));
    let names: Vec<String> = listed.take(SHOWN).map(|function| format!("`{}`", function.name())).collect();
    match linked.functions.len() - names.len() {
        _ if names.is_empty() => "it has no symbols, so give an address, as in --function 0x1130".into(),
        0 => format!("it has {}", joined(names, ", ")),
        more => format!("it has {} and {more} more, which `nm` lists", joined(names, ", ")),
    }
}

fn unnamed(linked: &Linked, address: u64, prefix: &str) -> Function {
    let symbol = format!("{prefix}{:#x}", linked.file_address(address));
    let known = linked.function_at(address).filter(|found| found.address == address);
    known.cloned().unwrap_or(Function { address, kind: FunctionKind::Declared, symbol, size: 0 })
}

/// The functions among which an indirect function chooses: those whose address it takes.
fn variants(linked: &Linked, resolver: &Function) -> Result<Vec<Function>> {
    let code = Graph::of(linked, resolver)?.instructions.into_values();
    let taken = code.filter(|found| found.mnemonic() == Mnemonic::Lea && found.is_ip_rel_memory_operand());
    let addresses: SortedSet<u64> = taken.map(|lea| lea.ip_rel_memory_address()).collect();
    let prefix = format!("{}/", resolver.name());
    Ok(addresses
        .into_iter()
        .filter(|&address| linked.instruction_at(address).is_some())
        .map(|address| unnamed(linked, address, &prefix))
        .collect())
}

fn excerpts(
    linked: &Linked,
    function: &Function,
    name: String,
    extent: Extent,
    is_variant: bool,
) -> Result<Vec<Excerpt>> {
    let graph = Graph::of(linked, function)?;
    let loops = graph.innermost_loops();
    if loops.is_empty() || extent == Extent::Whole {
        ensure!(!graph.instructions.is_empty(), "`{name}` does not start with an instruction that is known here");
        let whole =
            Excerpt::new(Some(name), CodeShape::Function, function.address, graph.instructions.into_values().collect());
        return Ok(vec![Excerpt { is_variant, extent, has_no_loop: loops.is_empty(), ..whole }]);
    }
    let named = |header: u64| match header.checked_sub(function.address) {
        Some(offset) => format!("{name}+{offset:#x}"),
        None => format!("{name}-{:#x}", function.address - header),
    };
    let excerpt = |inner: InnerLoop| Excerpt {
        is_variant,
        tables: graph.tables(linked, &inner),
        outer_loop: inner.outer.map(named),
        ..Excerpt::new(Some(named(inner.header)), CodeShape::Loop, inner.header, inner.instructions)
    };
    Ok(loops.into_iter().map(excerpt).collect())
}

/// Of an indirect function, it is the loops of every variant, or a call of the one that the loader chooses.
fn of_function(linked: &Linked, function: &Function, name: String, extent: Extent) -> Result<Vec<Excerpt>> {
    match (function.kind, extent) {
        (FunctionKind::Resolver, Extent::Whole) => {
            let address = linked.chosen_by(function.address).with_context(|| unresolved(&name))?;
            excerpts(linked, &unnamed(linked, address, ""), name, extent, false)
        }
        (FunctionKind::Resolver, Extent::Loops | Extent::Survey) => {
            let of_variant = |variant: &Function| excerpts(linked, variant, variant.name(), extent, true);
            Ok(variants(linked, function)?.iter().map(of_variant).collect::<Result<Vec<_>>>()?.concat())
        }
        (FunctionKind::Declared | FunctionKind::Label, _) => excerpts(linked, function, name, extent, false),
    }
}

/// What is timed of the functions of a name.
pub fn named(linked: &Linked, wanted: &FunctionName, extent: Extent) -> Result<Vec<Excerpt>> {
    let at_address =
        wanted.address().map(|address| unnamed(linked, address.wrapping_add(linked.bias.unwrap_or(0)), ""));
    let chosen = at_address.as_ref().map_or_else(|| wanted.choose(&linked.functions), |function| vec![function]);
    ensure!(
        chosen.len() <= MOST_FUNCTIONS || extent == Extent::Survey,
        "`{}` names {} functions, which is over the limit of {MOST_FUNCTIONS}; narrow it",
        wanted.text,
        chosen.len()
    );
    let mut counts: HashMap<String, usize> = HashMap::new();
    chosen.iter().for_each(|function| *counts.entry(function.name()).or_default() += 1);
    let (mut found, is_many) = (Vec::new(), extent == Extent::Survey && chosen.len() > 1);
    for function in chosen {
        // Overloads share a name, and so may the static functions of two files.
        let name = match function.name() {
            name if counts[&name] > 1 => format!("{name}/{:#x}", linked.file_address(function.address)),
            name => name,
        };
        match of_function(linked, function, name, extent) {
            Err(_) if is_many => {}
            own => found.extend(own?),
        }
    }
    if is_many && found.iter().any(|excerpt| !excerpt.has_no_loop) {
        found.retain(|excerpt| !excerpt.has_no_loop);
    }
    Ok(found)
}

pub fn no_such_function(linked: &Linked, wanted: &FunctionName) -> anyhow::Error {
    let spelt = |function: &Function| if wanted.text.contains('@') { function.symbol.clone() } else { function.name() };
    match did_you_mean(&wanted.text, linked.functions.iter().map(spelt)) {
        near if near.is_empty() => {
            anyhow!("no function is called `{}`, unless it was inlined; {}", wanted.text, some_functions(linked))
        }
        near => anyhow!("no function is called `{}`{near}", wanted.text),
    }
}
