//! What the records of one form say about it, and how far.

use super::latency::{Ceilings, PathModel};
use crate::catalog::{Action, Form};
use crate::record::{Case, Domains, Effect, Figure, Indexed, Kind, Record, Term, Tolerance, WarningKind};

#[derive(Clone, Copy, Default)]
pub(super) struct FormRecords<'a> {
    pub latency: Option<&'a Record>,
    pub throughput: Option<&'a Record>,
    pub ports: Option<&'a Record>,
}

/// Why a figure, though the best that there is, proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    NotQuiet,
    /// Its time depends on more than the core.
    Varies,
    /// A stall of the front end reads as slots and micro-ops.
    Microcode,
    /// The ports do not explain the form's own throughput.
    Unexplained,
    /// It delays more ports than it has micro-ops.
    BlocksPorts,
    /// One micro-op is near the noise of the mixes.
    Slow,
}

#[derive(Clone, Debug)]
pub struct Judged<T> {
    pub value: T,
    pub doubt: Option<Doubt>,
}

impl<T> Judged<T> {
    /// With the first of the doubts that apply.
    fn new<const N: usize>(value: T, doubts: [(bool, Doubt); N]) -> Self {
        Self { value, doubt: doubts.into_iter().find_map(|(applies, doubt)| applies.then_some(doubt)) }
    }

    pub fn proven(&self) -> Result<&T, Doubt> {
        self.doubt.map_or(Ok(&self.value), Err)
    }
}

/// What holds up a form whose ports do not explain its throughput.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SerialResource {
    /// A core has one sequencer for all microcode, and runs one locked instruction at a time.
    Sequencer,
    /// The ports through which vectors leave their register file.
    VectorExit,
    /// It is not known to be shared with another opcode.
    Own(iced_x86::Code),
}

/// A reciprocal throughput.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub case: Option<Case>,
    pub cycles: f64,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub struct FormModel {
    /// In the order of the record's.
    pub paths: Option<Judged<Vec<PathModel>>>,
    /// Whether the latency record is from a shared core, or was cut short. The same of the throughput record.
    pub is_latency_busy: bool,
    pub is_rate_busy: bool,
    pub domains: Domains,
    /// The throughput that a ports record repeats.
    pub rate_among_ports: Option<f64>,
    pub rates: Option<Judged<Vec<Rate>>>,
    pub slots: Option<Judged<u32>>,
    /// The micro-ops of the usage that compute.
    pub micro_ops: f64,
    pub usage: Option<Judged<Vec<Term>>>,
    /// With an index in its address, where that changes the slots or the usage.
    pub indexed: Option<Indexed>,
    /// With the cycles for which each copy holds it.
    pub serial: Option<(SerialResource, f64)>,
}

fn rates(record: &Record) -> Vec<Rate> {
    let rate = |figure: &Figure| Rate { case: figure.case, cycles: figure.cycles.get(), kind: figure.kind };
    record.figures().iter().map(rate).collect()
}

impl FormModel {
    pub(super) const UNKNOWN: Self = Self {
        paths: None,
        is_latency_busy: false,
        is_rate_busy: false,
        domains: Domains { input: None, output: None },
        rate_among_ports: None,
        rates: None,
        slots: None,
        micro_ops: 0.0,
        usage: None,
        indexed: None,
        serial: None,
    };

    pub(super) fn of(form: Form, records: FormRecords, ceilings: &Ceilings) -> Self {
        use Doubt::{NotQuiet, Varies};
        let is_off_core = form.exceptions().any(|(action, _)| action == Action::OffCore);
        let varies = |record: &Record| (is_off_core || !record.repeats(), Varies);
        let is_noisy = |record: &Record| (!record.figures().iter().all(Figure::is_quiet), NotQuiet);
        let paths = |record: &Record| {
            Judged::new(
                record.paths().iter().map(|path| PathModel::of(form, path, ceilings)).collect(),
                [varies(record)],
            )
        };
        let is_busy = |record: Option<&Record>| record.is_some_and(|record| !record.standing().was_undisturbed());
        let mut model = Self {
            paths: records.latency.map(paths),
            is_latency_busy: is_busy(records.latency),
            is_rate_busy: is_busy(records.throughput),
            domains: records.latency.and_then(Record::latency).map(|found| found.domains).unwrap_or_default(),
            rate_among_ports: records.ports.and_then(Record::cycles),
            rates: records.throughput.map(|record| Judged::new(rates(record), [varies(record), is_noisy(record)])),
            ..Self::UNKNOWN
        };
        let least = records.throughput.filter(|_| !model.is_rate_busy).or(records.ports).and_then(|record| {
            let least = rates(record).into_iter().min_by(|a, b| a.cycles.total_cmp(&b.cycles))?;
            // A divide's bound is its own time but for a few moves.
            (least.kind == Kind::Exact || least.case.is_some()).then_some(least.cycles)
        });
        let warns = |kind| records.ports.is_some_and(|record| record.warns(kind));
        if let Some((record, ports)) = records.ports.and_then(|record| Some((record, record.ports()?)))
            && let (Some(slots), Some(usage)) = (ports.slots, &ports.usage)
        {
            let [varies, noisy] = [varies(record), is_noisy(record)];
            let [microcode, slow] =
                [(warns(WarningKind::Microcode), Doubt::Microcode), (record.is_slow_for_ports(), Doubt::Slow)];
            model.micro_ops = ports.computing().map(|term| term.count).sum();
            let unexplained = (warns(WarningKind::Unexplained), Doubt::Unexplained);
            let blocks = (warns(WarningKind::Crossing) || ports.exceeds_slots(), Doubt::BlocksPorts);
            // A divider is held for no longer than the fastest case takes.
            let most = |term: &Term| {
                least.map_or(f64::INFINITY, |least| (least + Tolerance::NOTABLE.at(least)) * term.ports.len() as f64)
            };
            let capped = usage.iter().map(|term| Term { count: term.count.min(most(term).max(1.0)), ..term.clone() });
            model.indexed = ports.indexed.clone();
            model.slots = Some(Judged::new(slots, [varies, noisy, microcode, slow]));
            model.usage = Some(Judged::new(capped.collect(), [varies, noisy, microcode, unexplained, blocks, slow]));
        }
        let resource = if form.lock || warns(WarningKind::Microcode) {
            SerialResource::Sequencer
        } else {
            SerialResource::Own(form.code)
        };
        let is_unexplained = !form.has_own_loops() && (model.usage.is_none() || warns(WarningKind::Unexplained));
        Self { serial: least.filter(|_| is_unexplained).map(|cycles| (resource, cycles)), ..model }
    }

    pub fn paths(&self) -> &[PathModel] {
        self.paths.as_ref().map_or(&[], |paths| &paths.value)
    }

    /// Whether the core is seen not to wait for sources that are all one register.
    pub fn has_idiom(&self) -> bool {
        self.paths()
            .iter()
            .any(|path| path.case == Some(Case::SAME_REGISTER) && path.effect == Some(Effect::DependencyBreaking))
    }
}
