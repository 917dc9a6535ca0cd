//! The experiments that give one form its slots and its usage.
//!
//! The slots are the least that the form adds to a loop of fillers, in several alignments. The usage comes from
//! the time that it adds to each blocker. A load makes those counts spill, so part of a micro-op on vector ports
//! counts only if the register form shows it too. Each mix is timed at two moments, and for a close call at five.

use iced_x86::{EncodingKind, InstructionInfoFactory, Mnemonic, OpAccess, OpKind};
use tiny_sort::stable::sort_by_key;

use super::candidates::Domain;
use super::fit::{Count, Fit};
use super::limits::resolve::{
    CLEAR_LEAD, FEWEST_CYCLES_A_COPY, HEADROOM, HEADROOM_FOR_SLOTS, MOST_DECODED, MOST_IN_A_SLOT, MOST_SPILL, NO_LEAD,
    NONE_CONFINED, SLOWEST, TIED_SLOTS, WHOLE_SLOTS,
};
use super::map::{Blocker, PortMap};
use super::mix_timer::{Filler, MixSpec, MixTimer};
use super::set::{Load, PortSet, pressure};
use crate::catalog::{Action, Field, Form};
use crate::record::{Reason, ReasonKind};
use crate::x86::Class;

/// Copies that are closer than this can still push each other out of their slots.
const FEWEST_ALIGNED_CYCLES: usize = 3;

/// The instructions that stand beside each copy to hold its inputs steady.
#[derive(Clone, Copy, Debug, Default)]
pub struct Helpers {
    pub slots: f64,
    /// Those that set a general register.
    pub integer: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Question {
    pub form: Form,
    /// The cycles for each copy at best.
    pub throughput: f64,
    pub helpers: Helpers,
    /// It holds a divider, which may explain its throughput.
    pub divides: bool,
    /// How many addresses it reads or writes.
    pub accesses: usize,
    pub stores: bool,
}

impl Question {
    /// Loads beside other work are what a power throttle slows, so their count can read far too high.
    pub(super) fn most_on_loads(self, map: &PortMap) -> f64 {
        let is_indexed = self.form.typed.address.is_some_and(|address| address.scale.is_some());
        let updates = || {
            let (example, mut factory) = (self.form.example(), InstructionInfoFactory::new());
            let used = factory.info(&example).used_memory();
            used.iter().any(|used| matches!(used.access(), OpAccess::ReadWrite | OpAccess::ReadCondWrite))
        };
        (self.accesses + usize::from(is_indexed && map.indexing.moves_store_addresses && updates())) as f64
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub slots: u32,
    pub usage: Vec<Load>,
    pub call: Call,
}

/// How far the answer is ahead of the next best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Call {
    Clear,
    /// A little noise would have given another.
    Close,
    /// Another run may well do so.
    Tied,
}

impl Resolved {
    /// The cycles for each copy that the ports and the width account for.
    pub fn explained(&self, map: &PortMap) -> f64 {
        pressure(&self.usage).max(f64::from(self.slots) / map.width as f64)
    }
}

/// As many copies as fit a long loop with this many others for each.
fn copies(others: usize) -> usize {
    (MixSpec::LONG / (others + 1)).max(2)
}

/// The cycles for each copy of a form, in the kind of loop that its mixes are.
pub(super) fn pace<L: MixTimer>(timer: &mut L, form: Form) -> Result<Option<f64>, L::Halt> {
    const FEW: usize = 12;
    Ok(timer.time(&MixSpec::of([(form, FEW)]))?.map(|cycles| cycles / FEW as f64))
}

/// Enough copies of a blocker to keep its ports full while a form runs among them.
pub(super) struct Among {
    blocker: Blocker,
    /// Those that it has beside the form.
    set: PortSet,
    /// For each copy of the form.
    others: usize,
}

impl Among {
    pub fn new(map: &PortMap, blocker: Blocker, set: PortSet, pace: f64, slots: f64) -> Self {
        // Rounded, so that noise chooses no other mixes when the form is timed again.
        let slots = slots.round();
        let by_width = (slots + 1.0) / (map.width - set.len()) as f64 + 1.0;
        let period = (HEADROOM * pace).max(by_width).max(slots.min(4.0) + 1.0).max(FEWEST_CYCLES_A_COPY);
        Self { blocker, set, others: period.ceil() as usize * set.len() }
    }

    /// The form's micro-ops that can go to no other port.
    pub fn confined<L: MixTimer>(&self, timer: &mut L, form: Form) -> Result<Option<f64>, L::Halt> {
        let Self { blocker: Blocker { candidate, set: all }, set, others } = *self;
        let copies = copies(others);
        let each = timer.time(&MixSpec::of([(candidate.form, MixSpec::LONG)]))?;
        let each = each.map(|alone| alone / MixSpec::LONG as f64 * all.len() as f64 / set.len() as f64);
        // A blocker that reads the flags must not wait for the form's.
        let fresh_flags = if candidate.form.example().rflags_read() == 0 { 0 } else { copies };
        let mix = MixSpec::of([(form, copies), (candidate.form, copies * others)]);
        let mixed = timer.time(&mix.filled(Filler::Zeroing, fresh_flags))?;
        Ok(mixed.zip(each).map(|(mixed, each)| mixed / each / copies as f64 - others as f64))
    }
}

/// The slots of a form whose copies take `pace` cycles alone: what it adds to so many fillers that
/// only the width limits the loop.
pub(super) fn slots<L: MixTimer>(timer: &mut L, map: &PortMap, form: Form, pace: f64) -> Result<Option<f64>, L::Halt> {
    let fewest = (map.width as f64 * (HEADROOM_FOR_SLOTS * pace + 0.5)).ceil() as usize;
    let Some(alone) = timer.time(&MixSpec::default().filled(map.filler, MixSpec::LONG))? else { return Ok(None) };
    let mut among = |fillers: usize| {
        let copies = copies(fillers);
        let mixed = timer.time(&MixSpec::of([(form, copies)]).filled(map.filler, copies * fillers))?;
        Ok(mixed.map(|mixed| mixed / alone * MixSpec::LONG as f64 / copies as f64 - fillers as f64))
    };
    let Some(mut least) = among(fewest + 2)? else { return Ok(None) };
    // Some forms fit only some slots of a cycle, and waste the others. That cannot happen where each
    // copy falls on the same slot, so patterns are tried that would, with one slot fewer each time.
    while least >= 1.0 + WHOLE_SLOTS {
        let fewer = (least.round() as usize).max(2) - 1;
        let cycles = (fewest + fewer).div_ceil(map.width).max(FEWEST_ALIGNED_CYCLES);
        let Some(aligned) = among(cycles * map.width - fewer)? else { return Ok(None) };
        if aligned >= fewer as f64 + WHOLE_SLOTS {
            return Ok(among(fewest)?.map(|packed| packed.min(aligned).min(least)));
        }
        least = aligned;
    }
    Ok(Some(least))
}

fn has_class(form: Form, class: Class) -> bool {
    form.fields().any(|field| field == Field::Free(class))
}

fn is_integer(form: Form) -> bool {
    form.fields().all(|field| !matches!(field, Field::Free(class) if class > Class::R64))
}

/// Whether it works on no register but general ones.
pub fn is_scalar(form: Form) -> bool {
    is_integer(form) && !form.is_x87()
}

fn is_512_bit(form: Form) -> bool {
    has_class(form, Class::Zmm) || form.code.encoding() == EncodingKind::EVEX && form.code.op_code().l() == 2
}

/// Legacy SSE is slow beside dirty upper halves, and MMX takes over the x87 stack.
fn can_mix(form: Form, blocker: Form) -> bool {
    let is_legacy_sse = form.code.encoding() == EncodingKind::Legacy && has_class(form, Class::Xmm);
    !(is_legacy_sse && has_class(blocker, Class::Ymm) || form.is_x87() && has_class(blocker, Class::Mm))
}

/// One blocker for each set that can be filled beside this form, largest first, with the ports
/// that it then has.
fn blockers(map: &PortMap, form: Form) -> Vec<(Blocker, PortSet)> {
    let mut chosen: Vec<(Blocker, PortSet)> = Vec::new();
    for &blocker in map.blockers.iter().filter(|blocker| can_mix(form, blocker.candidate.form)) {
        let loses_port = is_512_bit(form) && blocker.candidate.domain.is_vector();
        let set = if loses_port { blocker.set - map.closed } else { blocker.set };
        if (1..map.width).contains(&set.len()) && chosen.iter().all(|(_, other)| *other != set) {
            chosen.push((blocker, set));
        }
    }
    sort_by_key(&mut chosen, |(_, set)| std::cmp::Reverse(set.len()));
    chosen
}

/// Whether a move only loads, stores or renames. One that merges into a register, extends one beyond
/// a byte's zeros, or has an immediate for it, computes.
fn only_moves(form: Form) -> bool {
    let example = form.example();
    let is_whole = example.op0_register().size() >= 4;
    match (example.op0_kind(), example.op1_kind(), example.mnemonic()) {
        (OpKind::Memory, ..) => true,
        (_, OpKind::Memory, _) | (_, OpKind::Register, Mnemonic::Mov) => is_whole,
        (_, OpKind::Register, Mnemonic::Movzx) => is_whole && example.op1_register().is_gpr8(),
        _ => false,
    }
}

/// A set as wide as the renamer cannot be filled. What takes a slot, computes, and shows on no
/// other port, is taken to be plain arithmetic.
fn hidden(map: &PortMap, form: Form, slots: u32, usage: &[Load]) -> Option<Load> {
    let set = Some(map.widest(Domain::Integer)).filter(|set| set.len() >= map.width)?;
    let is_idle = form
        .exceptions()
        .any(|(action, _)| action == Action::NoArithmetic || action == Action::Move && only_moves(form));
    let computing: f64 = usage.iter().filter(|(own, _)| own.meets(set)).map(|(_, count)| count).sum();
    let left = if form.memory { 1.0 } else { f64::from(slots) } - computing;
    (is_scalar(form) && !is_idle && left > 0.0).then_some((set, left))
}

/// A store goes to the store ports of its own kind of register, unless it is seen to be faster.
fn store(map: &PortMap, form: Form, throughput: f64) -> Option<Load> {
    let stores = || map.blockers.iter().filter(|blocker| blocker.candidate.domain == Domain::Store);
    let is_like = |blocker: &&Blocker| is_integer(blocker.candidate.form) == is_integer(form);
    let is_allowed = |blocker: &&Blocker| blocker.set.len() as f64 * throughput > 0.9;
    Some((stores().filter(is_allowed).find(is_like).or(stores().next())?.set, 1.0))
}

/// Behind a slow form the window fills, which reads as micro-ops on the widest sets. So of those that
/// compute, any beyond `most` are dropped from there, unless the form's pace needs them.
pub(super) fn drop_stalls(usage: &mut Vec<Load>, loads: PortSet, most: f64, otherwise_explained: f64) {
    let pace = pressure(usage).max(otherwise_explained);
    let computing =
        |usage: &[Load]| usage.iter().filter(|(set, _)| !set.meets(loads)).map(|(_, count)| count).sum::<f64>();
    while computing(usage) > most {
        let positions = (0..usage.len()).filter(|&position| !usage[position].0.meets(loads));
        let Some(widest) = positions.max_by_key(|&position| usage[position].0.len()) else { return };
        let mut fewer = usage.clone();
        fewer[widest].1 -= 1.0;
        fewer.retain(|(_, count)| *count > 0.0);
        if pressure(&fewer).max(otherwise_explained) < pace {
            return;
        }
        *usage = fewer;
    }
}

/// The form's slots and usage, or why they cannot be found.
pub fn resolve<L: MixTimer>(
    timer: &mut L,
    map: &PortMap,
    question: Question,
) -> Result<Result<Resolved, Reason>, L::Halt> {
    const NO_LOOP: &str = "no loop can mix it with the forms that block the ports";
    let Question { form, throughput, helpers, divides, accesses, stores } = question;
    let Some(pace) = pace(timer, form)? else {
        return Ok(Err(ReasonKind::NoLoop.saying(NO_LOOP)));
    };
    if pace > SLOWEST {
        return Ok(Err(
            ReasonKind::TooSlow.saying(format!("each copy takes {pace:.0} cycles, which hides a single micro-op"))
        ));
    }
    let Some(taken) = slots(timer, map, form, pace)? else { return Ok(Err(ReasonKind::NoLoop.saying(NO_LOOP))) };
    let own_slots = taken - helpers.slots;
    let slots = own_slots.round().max(1.0) as u32;

    let mut counts: Vec<Count> = Vec::new();
    for (blocker, set) in blockers(map, form) {
        let domain = blocker.candidate.domain;
        // The ports that load vectors can be fewer than those that take an address.
        let is_foreign = !is_integer(blocker.candidate.form) && (stores || is_scalar(form));
        if domain == Domain::Store || domain == Domain::Load && (accesses == 0 || is_foreign) {
            continue;
        }
        if counts.iter().any(|count| set.is_within(count.set) && count.confined < NONE_CONFINED) {
            continue;
        }
        let among = Among::new(map, blocker, set, pace, taken);
        let Some(mut confined) = among.confined(timer, form)? else {
            return Ok(Err(ReasonKind::NoLoop.saying(NO_LOOP)));
        };
        if domain.is_vector()
            && !stores
            && (NONE_CONFINED..MOST_SPILL).contains(&confined)
            && let Some(twin) = form.on_registers()
        {
            confined = among.confined(timer, twin)?.filter(|own| *own < NONE_CONFINED).unwrap_or(confined);
        }
        let helping = if map.widest(Domain::Integer).is_within(set) { helpers.integer } else { 0.0 };
        let most = if domain == Domain::Load { question.most_on_loads(map) } else { f64::INFINITY };
        counts.push(Count { set, confined: (confined - helping).min(most) });
    }
    let stored = store(map, form, throughput).filter(|_| stores);
    let by_stores = pressure(stored.as_slice());
    let otherwise_explained = if divides { throughput } else { by_stores.max(f64::from(slots) / map.width as f64) };
    let (mut usage, lead) = Fit { counts: &counts, throughput, otherwise_explained }.solve();
    let loads = map.widest(Domain::Load);
    drop_stalls(&mut usage, loads, MOST_IN_A_SLOT * f64::from(slots), otherwise_explained);
    usage.extend(hidden(map, form, slots, &usage).into_iter().chain(stored));
    let fraction = (own_slots - own_slots.round()).abs();
    let call = match lead {
        ..NO_LEAD => Call::Tied,
        // The stall behind microcode need be no whole number.
        _ if fraction > TIED_SLOTS && slots <= MOST_DECODED => Call::Tied,
        _ if lead < CLEAR_LEAD || fraction > WHOLE_SLOTS => Call::Close,
        _ => Call::Clear,
    };
    Ok(Ok(Resolved { slots, usage, call }))
}
