//! The facts of simulated cores come out as they went in.

use std::sync::LazyLock;

use strum::IntoEnumIterator;

use super::*;
use crate::measure::simulated::{HostState, Sibling, Simulated, Structure};
use crate::record::{Fact, Quality, Unit};
use crate::sys::cpuid::Vendor;

/// Its clones share what each loop takes, so that each is simulated once.
static SKYLAKE: LazyLock<Simulated> = LazyLock::new(|| Simulated::structured(Structure::SKYLAKE));

fn measured(machine: Simulated, scope: Scope, patience: u64) -> Record {
    let options = Options { patience: Duration::from_secs(patience), ..Options::default() };
    Bench::on(Box::new(machine), options).unwrap().measure(&[Job::Core(scope)], Watch::default()).unwrap().remove(0)
}

/// What went in, and how far from it a value may be.
fn truth(core: &Structure, fact: Fact) -> (f64, f64) {
    let Structure { units, buffers, .. } = *core;
    let entries = |size: usize| (size as f64, 3.0);
    let cycles = |cycles: f64| (cycles, 0.1);
    match fact {
        Fact::RenameWidth => (core.width, 0.0),
        Fact::VectorRenameWidth => (core.width.min(core.vector_width), 0.0),
        Fact::VectorUpdate => {
            let renaming = 4.0 / core.width.min(core.vector_width);
            (truth(core, Fact::VectorCopy).0.max(renaming).max(2.0 / units.vector), 0.04)
        }
        Fact::VectorCopy => (units.stores.min(units.vector_accesses / 2.0).recip(), 0.03),
        Fact::DecodeWidth => (core.decode_width, 0.0),
        Fact::MicroOpCache => (buffers.micro_op_cache as f64, 0.0),
        Fact::TakenBranches => (units.taken_branches, 0.0),
        Fact::Loads | Fact::VectorLoads => (units.loads, 0.0),
        Fact::Stores | Fact::VectorStores => (units.stores, 0.0),
        Fact::ReorderBuffer => entries(buffers.reorder_buffer),
        Fact::IntegerRegisters => entries(buffers.integer_registers),
        Fact::VectorRegisters => entries(buffers.vector_registers),
        Fact::LoadQueue => entries(buffers.load_queue),
        Fact::StoreQueue => entries(buffers.store_queue),
        Fact::Scheduler | Fact::VectorScheduler => entries(buffers.scheduler),
        Fact::L1dKib => (core.l1d.kib as f64, 0.0),
        Fact::L1dLatency => cycles(core.l1d.latency),
        Fact::L2Kib => (core.l2.kib as f64, 0.05 * core.l2.kib as f64),
        Fact::L2Latency => cycles(core.l2.latency),
        Fact::L1Dtlb => (core.l1_dtlb as f64, 0.0),
        Fact::StoreLines => (core.store_lines as f64, 0.0),
        Fact::DependentPair | Fact::LoadedPair => (0.0, 0.02),
        Fact::StackSyncLatency => (core.has(Fact::StackSync).into(), 0.0),
        Fact::ComplexAddress => (core.has(fact).into(), 0.0),
        Fact::ReturnStack => (core.return_stack as f64, 1.0),
        // Some of the condition's own latency is in it.
        Fact::MispredictPenalty => (core.mispredict_penalty + 2.0, 2.0),
        Fact::StoreForward => cycles(core.store_forward),
        Fact::FailedForward => cycles(core.failed_forward),
        _ => {
            assert!(matches!(fact.unit(), Some(Unit::YesOrNo | Unit::Slots)), "{fact} has no truth");
            (core.has(fact).into(), 0.0)
        }
    }
}

/// The facts of a record that are not quiet and right.
fn faults(core: &Structure, record: &Record) -> Vec<String> {
    let facts = &record.core().unwrap().facts;
    assert!(!facts.is_empty(), "{record:?}");
    let fault = |(&fact, finding): (&Fact, &crate::record::Finding)| {
        let (value, within) = truth(core, fact);
        let is_right = match fact {
            // Stores that never pair show no step.
            Fact::StoreLines if core.units.stores == 1.0 => finding.value.is_none() && finding.reason.is_some(),
            _ => finding.quiet_value().is_some_and(|found| (found - value).abs() <= within),
        };
        (!is_right).then(|| format!("{fact} is {value}, not {:?} ({:?})", finding.value, finding.reason))
    };
    facts.iter().filter_map(fault).collect()
}

fn assert_right(core: &Structure, record: &Record) {
    assert_eq!(faults(core, record), [""; 0]);
}

#[test]
fn skylake_has_every_fact_and_each_size_its_curve() {
    let record = measured(SKYLAKE.clone(), Scope::All, 0);
    assert_right(&Structure::SKYLAKE, &record);
    let facts = &record.core().unwrap().facts;
    assert!(facts.keys().copied().eq(Fact::iter().filter(|fact| fact.unit().is_some())));
    for (fact, finding) in facts {
        let is_size = matches!(fact.unit(), Some(Unit::Entries | Unit::Kib)) && finding.value.is_some();
        let step = finding.curve.as_ref().filter(|curve| curve.points.len() > 3).and_then(|curve| curve.step);
        assert_eq!(step.is_some(), is_size, "{fact}");
    }
}

#[test]
fn ice_lake_comes_out_as_it_went_in() {
    assert_right(&Structure::ICE_LAKE, &measured(Simulated::structured(Structure::ICE_LAKE), Scope::All, 0));
}

#[test]
fn golden_cove_comes_out_as_it_went_in() {
    assert_right(&Structure::GOLDEN_COVE, &measured(Simulated::structured(Structure::GOLDEN_COVE), Scope::All, 0));
}

#[test]
fn the_reorder_buffer_shows_though_zeroed_vectors_use_up_the_registers() {
    let core = Structure { zeroing_takes_register: true, ..Structure::SKYLAKE };
    assert_right(&core, &measured(Simulated::structured(core), Scope::Buffers, 0));
}

#[test]
fn every_trait_that_those_lack_shows_too() {
    use Fact::*;
    let traits: &[&[Fact]] = &[
        &[FusesOrJcc, FusesCmpMemoryImmediateJcc, FusesMovAlu, FusesNops, EliminatesSameMov],
        &[RenamesAbsolute, RenamesNarrow, RenamesWidening, RenamesVector, RenamesStackIndexed],
        &[SplitsComplexLea, SharesThirdSource, StackSync, ComplexAddress],
    ];
    let mut core = Structure { traits, store_lines: 12, vector_width: 4.0, ..Structure::GOLDEN_COVE };
    core.units.vector_accesses = 3.0;
    let record = measured(Simulated::structured(core), Scope::Quick, 0);
    assert_right(&core, &record);
    assert!(!record.core().unwrap().facts.contains_key(&ReorderBuffer));
}

#[test]
fn what_shows_no_step_has_a_reason_and_no_value() {
    let mut core = Structure::SKYLAKE;
    core.buffers.store_queue = 1000;
    let record = measured(Simulated::structured(core), Scope::Buffers, 0);
    assert_eq!(faults(&core, &record), [r#"store_queue is 1000, not None (Some("the reorder buffer is full first"))"#]);
    let finding = &record.core().unwrap().facts[&Fact::StoreQueue];
    assert_eq!((finding.quality, finding.curve.as_ref().unwrap().step), (None, None));
    assert!(record.standing().is_final());
}

/// `is_there` is given the time in hundreds of runs, which is about a timing and goes on while a lane waits.
fn beside_sibling(is_there: impl Fn(u64) -> bool + Send + Sync + 'static) -> Simulated {
    SKYLAKE.anew().with_state(move |context| HostState {
        sibling: if is_there(context.run / 100) { Sibling::Stalled } else { Sibling::Idle },
        ..HostState::CALM
    })
}

#[test]
fn a_known_model_that_is_always_shared_is_busy_and_never_half_its_size() {
    let mut machine = beside_sibling(|_| true);
    let identity = &mut machine.host.identity;
    (identity.vendor, identity.family, identity.model) = (Vendor::Intel, 6, 0x5e);
    let record = measured(machine, Scope::All, 0);
    assert_eq!(record.quality(), Some(Quality::Busy));
    for (fact, finding) in &record.core().unwrap().facts {
        assert_eq!((finding.value, finding.quality), (None, Some(Quality::Busy)), "{fact}");
    }
}

#[test]
fn a_sibling_that_comes_and_goes_leaves_each_fact_right_or_busy() {
    let record = measured(beside_sibling(|time| time % 400 > 300), Scope::Buffers, 0);
    let facts = &record.core().unwrap().facts;
    let busy = facts.values().filter(|finding| (finding.value, finding.quality) == (None, Some(Quality::Busy))).count();
    assert!(0 < busy && busy < facts.len());
    assert_eq!(faults(&Structure::SKYLAKE, &record).len(), busy);
    assert_right(&Structure::SKYLAKE, &measured(beside_sibling(|time| time % 400 > 300), Scope::Buffers, 40));
}

#[test]
fn halves_that_passed_for_quiet_are_withdrawn_when_the_sibling_leaves() {
    assert_right(&Structure::SKYLAKE, &measured(beside_sibling(|time| time < 200), Scope::Buffers, 40));
}

#[test]
fn several_lanes_agree_though_one_has_a_sibling_for_a_while() {
    let mut machine = beside_sibling(|time| (100..300).contains(&time));
    machine.host.cores.cpus = machine.host.cores.cpus.repeat(3);
    machine.host.cores.usable = 3;
    let options = Options { patience: Duration::from_secs(40), jobs: NonZeroUsize::new(3), ..Options::default() };
    let bench = Bench::on(Box::new(machine), options).unwrap();
    let records = bench.measure(&[Job::Core(Scope::Buffers); 3], Watch::default()).unwrap();
    assert_eq!(records.len(), 3);
    records.iter().for_each(|record| assert_right(&Structure::SKYLAKE, record));
}

#[test]
fn only_the_first_shard_has_the_core() {
    let forms = Vec::from_iter(crate::catalog::all().take(4));
    let cores = |shard: &str, modes: &[Mode]| {
        let jobs = shard.parse::<Shard>().unwrap().jobs(&forms, modes);
        jobs.map(|jobs| jobs.iter().filter(|job| job.mode() == Mode::Core).count()).ok()
    };
    assert_eq!(["1/2", "2/2"].map(|shard| cores(shard, &[Mode::Latency, Mode::Core])), [Some(1), Some(0)]);
    assert_eq!(cores("2/2", &[Mode::Core]), None);
    assert_eq!(cores("1/1", &[Mode::Core]), Some(1));
}
