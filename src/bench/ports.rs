//! The ports record of a form: its slots, its usage, and whether they explain its throughput.

use iced_x86::{InstructionInfoFactory, Mnemonic, OpAccess, Register};

use super::mix_timer::{Findings, FormUnderTest, Halt, MixRunner};
use super::repeats::{Method, Scrutiny};
use super::throughput;
use super::timer::{Timer, generated};
use crate::catalog::{Action, Addressing, Form, Inputs};
use crate::chain::{Arrangement, Generator, Role};
use crate::measure::Failure;
use crate::ports::{self, Call, Conclusion, Helpers, MOST_DECODED, MixSpec, PortMap, Question, Resolved};
use crate::record::{
    Cycles, Kind, Outcome, PortName, Ports, Quality, Reason, ReasonKind, Record, Status, Term, WarningKind,
};

/// A throughput this much above what the ports and the width allow has another cause.
const UNEXPLAINED: f64 = 1.2;
/// More slots than micro-ops by this many are a stall of the front end.
const STALLED_SLOTS: f64 = 3.0;

/// The name and the work of the divider that a form holds.
fn divider(form: Form) -> Option<(&'static str, &'static str)> {
    form.exceptions().find_map(|(action, _)| match action {
        Action::Inputs(Inputs::IntegerDivide) => Some(("div", "the integer divider, in cycles")),
        Action::Inputs(Inputs::FloatDivide | Inputs::SquareRoot) => {
            Some(("vdiv", "the divider of floats and roots, in cycles"))
        }
        _ => None,
    })
}

/// How many addresses a form reads or writes, and whether it writes any.
fn accesses(form: Form) -> (usize, bool) {
    let (instruction, mut factory) = (form.example(), InstructionInfoFactory::new());
    let used = factory.info(&instruction).used_memory();
    let stores =
        used.iter().any(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess));
    let count = match form.addressing() {
        Some(Addressing::Vector { index, lane }) => index.register(0).size() / lane,
        _ if form.code.mnemonic() == Mnemonic::Lea => 0,
        // A prefetch has an address, though no access.
        _ => used.len().max(form.memory.into()),
    };
    (count, stores)
}

/// None if they include x87 instructions, whose own ports are unknown.
fn helpers(runner: &MixRunner, form: Form) -> Result<Option<Helpers>, Failure> {
    let stream = generated(runner.mix(&MixSpec::of([(form, 1)])).stream())?;
    let body = stream.program.body.instructions();
    let cuts = body.iter().zip(&stream.roles).filter(|(_, role)| **role == Role::Cut);
    let targets: Vec<Register> = cuts.map(|(cut, _)| cut.op0_register()).collect();
    let integer = targets.iter().filter(|target| target.is_gpr()).count();
    Ok((!targets.iter().any(|target| target.is_st()))
        .then_some(Helpers { slots: targets.len() as f64, integer: integer as f64 }))
}

fn is_microcoded(resolved: &Resolved) -> bool {
    let micro_ops: f64 = resolved.usage.iter().map(|(_, count)| count).sum();
    resolved.slots > MOST_DECODED || f64::from(resolved.slots) >= micro_ops + STALLED_SLOTS
}

fn report(
    map: &PortMap,
    (resolved, indexed): (&Resolved, Option<&Resolved>),
    form: Form,
    (cycles, kind): (Cycles, Kind),
    timer: &mut Timer,
) -> Ports {
    let used = [resolved].into_iter().chain(indexed).flat_map(|each| &each.usage).flat_map(|(set, _)| set.iter());
    let mut legend: crate::sorted::SortedMap<_, _> = used.map(|port| (map.name(port), map.work_of(port))).collect();
    let explained = resolved.explained(map);
    let (is_slower, mut held) = (cycles.get() > UNEXPLAINED * explained, None);
    if let Some((name, work)) = divider(form).filter(|_| is_slower) {
        held = Some(Term { count: (2.0 * cycles.get()).round() / 2.0, ports: vec![PortName(name.into())] });
        legend.insert(PortName(name.into()), work.into());
    } else if is_slower && kind == Kind::Exact {
        let text = format!(
            "its ports and slots would allow {}, so something else holds it to {cycles}",
            Cycles::new(explained)
        );
        timer.warnings.push(WarningKind::Unexplained.saying(text));
    }
    if is_microcoded(resolved) {
        let text = "microcode stalls the front end, so it may have fewer micro-ops than its slots and usage say";
        timer.warnings.push(WarningKind::Microcode.saying(text));
    } else if !ports::is_scalar(form) && resolved.usage.iter().any(|&(set, _)| map.is_for_integers(set)) {
        let text = "it delays work on integer ports, but may have no micro-op there";
        timer.warnings.push(WarningKind::Crossing.saying(text));
    }
    let term = |&(set, count): &ports::Load| Term { count, ports: set.iter().map(|port| map.name(port)).collect() };
    let usage = |of: &Resolved| of.usage.iter().map(term).chain(held.clone()).collect();
    let (slots, width) = (Some(resolved.slots), Some(map.width as u32));
    let mut ports = Ports { slots, usage: Some(usage(resolved)), indexed: None, width, legend };
    if let Some(indexed) = indexed {
        ports.set_indexed(indexed.slots, usage(indexed));
    }
    ports
}

fn resolved(runner: &mut MixRunner, blank: Record) -> Result<Record, Halt> {
    let skipped = |reason: Reason| Ok(blank.clone().without_figure(Status::Skipped, reason));
    let Conclusion { map, is_repeated } = runner.map()?;
    let Some(map) = map else {
        return skipped(ReasonKind::NoPorts.saying("this core's ports do not show in its timing"));
    };
    let FormUnderTest { generator, case, .. } = runner.tested;
    let form = generator.form;
    (runner.tested.values, _) = runner.timer.steady_values(Method::Unthrottled, &generator, |generator, values| {
        Ok(generator.stream(case, values, Arrangement::UNCUT)?.program)
    })?;
    let Some(helpers) = helpers(runner, form)? else {
        let why = "it cannot be repeated without other x87 instructions, whose micro-ops would count as its own";
        return skipped(ReasonKind::NoLoop.saying(why));
    };
    let (cycles, kind, own_quality, _) = throughput::one_case(runner.timer, generator, case)?;
    if own_quality == Quality::Busy {
        return Err(Halt::Busy);
    }
    let ((accesses, stores), divides) = (accesses(form), divider(form).is_some());
    let question = Question { form, throughput: cycles.get(), helpers, divides, accesses, stores };
    let resolved = match ports::resolve(runner, &map, question)? {
        Ok(resolved) => resolved,
        Err(reason) => return skipped(reason),
    };
    // One slot more or less is lost in a stall of the front end.
    let indexed =
        if is_microcoded(&resolved) { None } else { ports::resolve_indexed(runner, &map, question, &resolved)? };
    let call = indexed.as_ref().map_or(resolved.call, |indexed| indexed.call.max(resolved.call));
    runner.doubt(usize::MAX, Scrutiny::odd_if(call != Call::Clear));
    let outcome = Outcome::Ports(report(&map, (&resolved, indexed.as_ref()), form, (cycles, kind), runner.timer));
    if !is_repeated {
        let text = "no two surveys of this core's ports agreed, so another run may name other ports";
        runner.timer.warnings.push(WarningKind::UnsurePorts.saying(text));
    }
    let quality = own_quality.max(match call {
        _ if !is_repeated => Quality::Unstable,
        Call::Tied => Quality::Unstable,
        Call::Close => runner.quality,
        // Mixes have modes too. They cast no doubt on an answer that their fastest timings leave clear.
        Call::Clear => Quality::Quiet,
    });
    Ok(blank.with_figure(cycles, kind, quality, outcome))
}

/// False if the core was shared, or the counter taken, before its ports were found.
pub fn survey(timer: &mut Timer, shared: &Findings, generator: Generator) -> Result<bool, Failure> {
    match MixRunner::new(timer, shared, generator).map() {
        Err(Halt::Failure(failure @ Failure::Run(_))) => Err(failure),
        found => Ok(found.is_ok()),
    }
}

pub fn measure(timer: &mut Timer, shared: &Findings, generator: Generator, blank: Record) -> Result<Record, Failure> {
    let mut runner = MixRunner::new(timer, shared, generator);
    match resolved(&mut runner, blank.clone()) {
        Ok(record) => Ok(record),
        Err(Halt::Failure(failure)) => Err(failure),
        Err(Halt::Busy) => {
            // Those just before the core was seen to be shared are the likeliest to have passed for quiet.
            runner.doubt(3, Scrutiny::Confirm);
            let reason = ReasonKind::SharedCore
                .saying("another thread shared the core while its ports were sought; raise --patience");
            Ok(blank.without_figure(Status::Skipped, reason))
        }
    }
}
