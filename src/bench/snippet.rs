//! The record of a snippet: its cycles, its rates, its dumps, and what may explain a surprise.

use iced_x86::Register;

use super::timer::{Timer, describe};
use crate::jit::FloatFlags;
use crate::measure::{Failure, Fault, Loaded};
use crate::record::{Conditions, Cycles, Kind, Mode, Outcome, Pass, Record, Status, Warning, WarningKind};
use crate::snippet::{Snippet, View};
use crate::sys::counter::Event;
use crate::text::joined;
use crate::x86::{feature_name, print};

/// What to find out besides the cycles.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    pub dumps: Vec<View>,
    pub events: Vec<(String, Event)>,
    /// For one pass. None counts them from the instructions.
    pub flops: Option<f64>,
    /// The snippet was found in a folder, so one that this CPU cannot run is no failure.
    pub is_in_suite: bool,
}

/// How many instructions stand for a snippet under the key `form`, and how many in its `loop`.
const NAMED_INSTRUCTIONS: usize = 4;
const LISTED_INSTRUCTIONS: usize = 256;

pub fn blank(conditions: &Conditions, snippet: &Snippet) -> Record {
    let more = (snippet.instructions.len() > NAMED_INSTRUCTIONS).then(|| "...".to_owned());
    let form = joined(snippet.instructions.iter().take(NAMED_INSTRUCTIONS).map(print).chain(more), "; ");
    conditions.record(snippet.name.clone(), form, snippet.isa(), Mode::Snippet)
}

/// The reason for a record, with the line to blame.
pub fn blame(snippet: &Snippet, fault: &Fault) -> String {
    match (fault.at, fault.at.and_then(|address| snippet.place(address))) {
        (_, Some(place)) => format!("{fault}, at {place}"),
        (Some(address), None) => format!("{fault}, at {address:#x}, which is outside the snippet"),
        (None, None) => fault.to_string(),
    }
}

pub fn significant(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}

fn float_warnings(flags: FloatFlags) -> impl Iterator<Item = Warning> {
    let warnings = [
        (
            flags.has_subnormals(),
            "subnormal numbers arose, which can be many times slower; start from other values, or flush them with MXCSR 9FC0",
        ),
        (flags.has_nans(), "NaNs arose from an invalid operation; start from other values"),
        (
            flags.has_infinities(),
            "infinities arose, by overflow or division by zero; start from values that stay steady",
        ),
        (
            flags.has_stack_fault(),
            "the x87 stack overflowed or underflowed, which is very slow; pop as much as you push",
        ),
    ];
    warnings.into_iter().filter(|(raised, _)| *raised).map(|(_, text)| WarningKind::FloatException.saying(text))
}

fn dump(loaded: &mut Loaded, views: &[View], pass: &mut Pass, warnings: &mut Vec<Warning>) -> Result<(), Failure> {
    let registers: Vec<Register> = views.iter().map(|view| view.register).collect();
    for (view, register) in views.iter().zip(loaded.single_pass(&registers)?) {
        let address = register.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
        let bytes = if view.is_memory() { loaded.read(address, view.byte_count())? } else { register };
        match bytes.get(view.offset()..).filter(|bytes| bytes.len() >= view.byte_count()) {
            Some(bytes) => _ = pass.dump.insert(view.to_string(), view.read(bytes)),
            None => warnings.push(WarningKind::Request.saying(format!(
                "cannot dump {view}: after one pass the register holds {address:#x}, which is not writable memory"
            ))),
        }
    }
    Ok(())
}

pub fn measure(timer: &mut Timer, snippet: &Snippet, extras: &Extras, mut record: Record) -> Result<Record, Failure> {
    if let Some((feature, address)) = snippet.missing(timer.meter.calibration.features) {
        let what = format!("this CPU lacks {}, and would raise SIGILL", feature_name(feature));
        let status = if extras.is_in_suite { Status::Skipped } else { Status::Failed };
        return Ok(record.without_figure(status, blame(snippet, &Fault { what, at: Some(address) })));
    }
    let mut loaded = timer.meter.load(&snippet.program)?;
    let mut pass = Pass::default();
    if !extras.dumps.is_empty() {
        dump(&mut loaded, &extras.dumps, &mut pass, &mut record.warnings)?;
    }
    let timing = loaded.time()?;
    timer.worst.add(timing);
    let nanoseconds = timing.cycles * loaded.nanoseconds_per_cycle()?;
    for (name, event) in &extras.events {
        let count = loaded.count(*event).map_err(|failure| match failure {
            Failure::Run(error) => Failure::Run(error.context(format!("cannot count --event {name}"))),
            fault => fault,
        })?;
        pass.events.insert(name.clone(), significant(count));
    }

    let rate = |amount: f64, per: f64| (per > 0.0).then(|| significant(amount / per));
    pass.nanoseconds = Some(significant(nanoseconds));
    pass.ipc = snippet.instructions_per_pass().and_then(|count| rate(count as f64, timing.cycles));
    pass.gflops = extras.flops.or(snippet.flops_per_pass()).and_then(|flops| rate(flops, nanoseconds));
    pass.carried_by = snippet.carriers();
    record.warnings.extend(float_warnings(timing.float_flags).chain(snippet.cautions(&pass.carried_by)));
    let mut code = describe(&snippet.program, timing);
    if code.asm.len() > LISTED_INSTRUCTIONS {
        code.asm.splice(LISTED_INSTRUCTIONS.., ["...".into()]);
    }
    let outcome = Outcome::Snippet(Box::new(Pass { code: Some(code), ..pass }));
    Ok(record.with_figure(Cycles::new(timing.cycles), Kind::Exact, timing.quality, outcome))
}
