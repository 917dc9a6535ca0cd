//! Slots against the model's micro-ops, and ports against its resources.

use super::comparison::{Allowed, AuditInput, Comparison, Mismatch};
use super::finding::{Aspect, SkipReason, Verdict, proven};
use super::port_map::{PortMatch, PortUse};
use crate::llvm::ResourceUnit;
use crate::model::Judged;
use crate::record::{Cycles, Figure, Kind, Term};
use crate::sorted::SortedMap;
use crate::text::joined;

/// A figure of the core, if it can be held against the model.
fn trusted<'a, T>(input: &AuditInput, figure: &'a Option<Judged<T>>) -> Result<&'a T, SkipReason> {
    if input.modelled.is_placeholder() { Err(SkipReason::Placeholder) } else { proven(figure) }
}

fn counted<'a>(input: &AuditInput, count: f64) -> Figure<'a> {
    Figure::plain(Cycles::new(count), Kind::Exact, input.record.quality)
}

/// A model that does not fuse counts a load and each half of a store apart, where the renamer may not.
pub fn micro_ops<'a>(input: &AuditInput<'a>, model_fuses: bool) -> Result<Comparison<'a>, SkipReason> {
    let slots = *trusted(input, &input.measured.slots)?;
    let fused = if model_fuses { 0 } else { u32::from(input.loads) + u32::from(input.stores) };
    let (aspect, model) = (Aspect::MicroOps, input.modelled.micro_ops);
    let allowed = Allowed { least: slots.into(), most: (slots + fused).into(), tolerance: aspect.default_tolerance() };
    // Slots are found by timing, so a stall reads as more of them. Micro-ops show on the ports too.
    let is_stalled = f64::from(slots) > input.measured.micro_ops.max(1.0);
    if is_stalled && allowed.verdict(model) == Some(Verdict::ModelTooLow) {
        return Err(SkipReason::Microcode);
    }
    let figure = counted(input, slots.into());
    let found = allowed.verdict(model).map(|verdict| Mismatch::direct(verdict, figure, model));
    Ok(Comparison {
        aspect,
        model,
        measured: figure.cycles,
        allowed: vec![allowed],
        is_firm: fused == 0,
        mismatch: found,
    })
}

fn usage<'a>(input: &AuditInput<'a>) -> Result<&'a [Term], SkipReason> {
    match &trusted(input, &input.measured.usage)?[..] {
        [] => Err(SkipReason::Eliminated),
        _ if input.has_cases() => Err(SkipReason::OneShape),
        terms => Ok(terms),
    }
}

pub fn port_use<'a>(input: &AuditInput<'a>) -> Option<PortUse<'a>> {
    let terms = usage(input)
        .ok()
        .filter(|_| input.record.ports().is_some() && !input.form.memory && !input.loads && !input.stores)?;
    Some((terms.iter().flat_map(|term| &term.ports).collect(), input.modelled.pressure.keys().collect()))
}

/// `2×Zn3FP0/Zn3FP1`: units that are equally busy are written as one group.
fn describe(pressure: &SortedMap<&ResourceUnit, f64>) -> String {
    let mut levels = SortedMap::<u64, Vec<&ResourceUnit>>::new();
    pressure.iter().for_each(|(unit, cycles)| levels.entry((cycles * 100.0).round() as u64).or_default().push(unit));
    let term = |units: &Vec<&ResourceUnit>| {
        let total: f64 = units.iter().map(|unit| pressure[unit]).sum();
        format!("{}×{}", (total * 100.0).round() / 100.0, joined(units, "/"))
    };
    if levels.is_empty() { "none".into() } else { joined(levels.values().map(term), " + ") }
}

pub fn ports<'a>(input: &AuditInput<'a>, map: &PortMatch) -> Result<Comparison<'a>, SkipReason> {
    let terms: Vec<&Term> =
        usage(input)?.iter().filter(|term| term.ports.iter().any(|port| map.executes(port))).collect();
    let mut ours = SortedMap::<&ResourceUnit, f64>::new();
    for term in &terms {
        for port in &term.ports {
            *ours.entry(map.unit(port).ok_or(SkipReason::UnmatchedPort)?).or_default() +=
                term.count / term.ports.len() as f64;
        }
    }
    let pressure = input.modelled.pressure.iter().filter(|(unit, _)| map.is_matched(unit));
    let theirs: SortedMap<&ResourceUnit, f64> = pressure.map(|(unit, cycles)| (unit, *cycles)).collect();
    let [count, model] =
        [&ours, &theirs].map(|pressure| Cycles::new(pressure.values().fold(0.0, |sum, cycles| sum + cycles)).get());

    // A model has no other way to slow an instruction than to hold its ports for longer.
    let own = input.record.cycles().unwrap_or_default();
    let stands_in = !Aspect::Throughput.default_tolerance().separates(own, input.modelled.throughput);
    let allowed = Allowed { least: count, most: count, tolerance: Aspect::Ports.default_tolerance() };
    let verdict = match allowed.verdict(model) {
        _ if !ours.keys().eq(theirs.keys()) => Some(Verdict::WrongPorts),
        Some(Verdict::ModelTooHigh) if stands_in => None,
        verdict => verdict,
    };
    let figure = counted(input, count);
    let found = verdict.map(|verdict| Mismatch {
        ports: Some([describe(&ours), describe(&theirs)]),
        ..Mismatch::direct(verdict, figure, model)
    });
    Ok(Comparison {
        aspect: Aspect::Ports,
        model,
        measured: figure.cycles,
        allowed: Vec::new(),
        is_firm: true,
        mismatch: found,
    })
}
