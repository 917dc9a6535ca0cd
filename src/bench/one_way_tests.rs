//! One-way latencies and domains, on simulated cores whose legs and delays are drawn at random.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use iced_x86::{Code, Instruction, Mnemonic};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::tests::{bench, records};
use super::*;
use crate::measure::simulated::{Behaviour, Chip, HostState, Sibling, Simulated, ports};
use crate::record::{Convention, Domain, Kind, NoOneWay, Path};
use crate::x86::{Features, Operand};

const WAYS_IN: [&str; 3] =
    ["VEX_Vmovq_xmm_rm64.reg", "VEX_Vpinsrb_xmm_xmm_r32m8_imm8.reg", "VEX_Vcvtsi2sd_xmm_xmm_rm64.reg"];
const INSIDE: [&str; 5] = [
    "VEX_Vpshufb_xmm_xmm_xmmm128.reg",
    "VEX_Vandps_xmm_xmm_xmmm128.reg",
    "VEX_Vcvtdq2ps_xmm_xmmm128.reg",
    "VEX_Vaddps_xmm_xmm_xmmm128.reg",
    "VEX_Vmulps_xmm_xmm_xmmm128.reg",
];
const WAYS_OUT: [&str; 3] = ["VEX_Vmovq_rm64_xmm.reg", "VEX_Vpmovmskb_r32_xmm.reg", "VEX_Vcvttsd2si_r64_xmmm64.reg"];

fn code(id: &str) -> Code {
    Form::with_id(id).unwrap().code
}

/// The adds and the multiply are of their own domains, as they are by definition on any core.
fn random_chip(random: &mut ChaCha8Rng) -> Chip {
    let mut behaviours = HashMap::new();
    for id in WAYS_IN.iter().chain(&INSIDE).chain(&WAYS_OUT) {
        let domains = [(); 2].map(|()| Some(random.random_range(0..3)));
        behaviours.insert(
            code(id),
            Behaviour { domains, ..Behaviour::one(random.random_range(3..9).into(), ports(&[4, 5])) },
        );
    }
    let plain = Chip::plain();
    let behaviour = move |instruction: &Instruction| {
        let own = behaviours.get(&instruction.code()).cloned().unwrap_or_else(|| (plain.behaviour)(instruction));
        let defined =
            [Mnemonic::Paddd, Mnemonic::Vpaddd, Mnemonic::Mulps, Mnemonic::Vmulps, Mnemonic::Addps, Mnemonic::Vaddps];
        match defined.iter().position(|mnemonic| *mnemonic == instruction.mnemonic()) {
            Some(place) => Behaviour { domains: [Some(place / 2); 2], ..(plain.behaviour)(instruction) },
            None => own,
        }
    };
    let bypass = std::array::from_fn(|from| {
        std::array::from_fn(|to| if from == to { 0.0 } else { random.random_range(0..3).into() })
    });
    Chip { behaviour: Arc::new(behaviour), bypass, ..Chip::plain() }
}

/// From the last source.
fn data_path(record: &Record) -> &Path {
    record.paths().iter().rfind(|path| path.case.is_none()).unwrap()
}

#[test]
fn the_sum_round_every_loop_is_recovered() {
    for seed in 0..12 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (chip, ids) = (random_chip(&mut random), [&WAYS_IN[..], &INSIDE, &WAYS_OUT].concat());
        let found: HashMap<_, _> =
            ids.iter().zip(records(&bench(Simulated::new(chip.clone())), Mode::Latency, &ids)).collect();
        for _ in 0..200 {
            let mut members = vec![WAYS_IN.choose(&mut random).unwrap()];
            members.extend(Vec::from_iter((0..random.random_range(0..4)).map(|_| INSIDE.choose(&mut random).unwrap())));
            members.push(WAYS_OUT.choose(&mut random).unwrap());
            let truths =
                Vec::from_iter(members.iter().map(|id| (chip.behaviour)(&Form::with_id(id).unwrap().example())));
            let delays =
                truths.windows(2).map(|pair| chip.bypass[pair[0].domains[1].unwrap()][pair[1].domains[0].unwrap()]);
            let truth: f64 = truths.iter().map(|truth| truth.latency).chain(delays).sum();
            let own = Vec::from_iter(members.iter().map(|id| found[id].latency().unwrap()));
            let delays = own.windows(2).map(|pair| pair[0].bypass.delay(pair[0].domains.output, pair[1].domains.input));
            let sum: f64 = members.iter().map(|id| data_path(&found[id]).one_way().unwrap()).chain(delays).sum();
            assert!((sum - truth).abs() < 0.2, "seed {seed}: {members:?} takes {truth}, not {sum}");
        }
    }
}

#[test]
fn the_plain_moves_share_their_trip_and_the_way_in_has_the_odd_cycle() {
    let chip = Chip::plain().with_code(code(WAYS_OUT[0]), Behaviour::one(6.0, ports(&[4])));
    let found = records(&bench(Simulated::new(chip)), Mode::Latency, &[WAYS_IN[0], WAYS_OUT[0]]);
    let figures =
        found.iter().map(data_path).map(|path| (path.cycles().round(), path.kind, path.one_way().unwrap().round()));
    assert_eq!(Vec::from_iter(figures), [(6.0, Kind::AtMost, 4.0), (6.0, Kind::AtMost, 3.0)]);
    let latency = found[0].latency().unwrap();
    assert!(latency.conventions.contains_key(&Convention::Vector) && latency.domains.output == Some(Domain::Vector));
}

#[test]
fn both_encodings_of_the_vector_file_have_one_constant() {
    let leg = |code, cycles| (code, Behaviour::one(cycles, ports(&[4])));
    let legs = [
        leg(Code::Movq_xmm_rm64, 6.0),
        leg(Code::Movq_rm64_xmm, 3.0),
        leg(code(WAYS_IN[0]), 4.0),
        leg(code(WAYS_OUT[0]), 3.0),
    ];
    let chip = legs.into_iter().fold(Chip::plain(), |chip, (code, behaviour)| chip.with_code(code, behaviour));
    let ids = ["Movq_xmm_rm64.reg", "Movq_rm64_xmm.reg", WAYS_IN[0], WAYS_OUT[0]];
    let found = records(&bench(Simulated::new(chip)), Mode::Latency, &ids);
    assert_eq!(
        Vec::from_iter(found.iter().map(|record| data_path(record).one_way().unwrap().round())),
        [6.0, 3.0, 4.0, 3.0]
    );
}

#[test]
fn a_store_has_the_rest_of_its_round_trip_and_its_address_no_figure() {
    let found =
        records(&bench(Simulated::new(Chip::plain())), Mode::Latency, &["Mov_rm64_r64.mem", "Mov_r64_rm64.mem"]);
    let from = |record: &Record, from| {
        let path = record.paths().iter().find(|path| path.from == from).unwrap();
        path.one_way().map(f64::round).ok_or(path.no_one_way)
    };
    assert_eq!([from(&found[1], Operand::Base), from(&found[1], Operand::Memory)], [Ok(4.0), Ok(4.0)]);
    assert_eq!(
        [from(&found[0], Operand::Explicit(1)), from(&found[0], Operand::Base)],
        [Ok(5.0), Err(Some(NoOneWay::Replay))]
    );
}

#[test]
fn masks_mmx_and_the_x87_stack_have_one_way_latencies() {
    let mut machine = Simulated::new(Chip::plain());
    machine.host.features = Features::avx512();
    let ids = [
        "EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32.mem.k",
        "EVEX_Vpcmpeqd_kr_k1_zmm_zmmm512b32.reg",
        "Cvtpi2ps_xmm_mmm64.reg",
        "Fld_m64fp.mem",
        "Fcom_st0_sti.reg",
    ];
    for record in records(&bench(machine), Mode::Latency, &ids) {
        assert!(!record.paths().is_empty() && record.paths().iter().all(|path| path.one_way.is_some()), "{record:?}");
    }
}

#[test]
fn a_shared_core_costs_hardly_more_timings_than_a_quiet_one() {
    let timings = |sibling| {
        let count = Arc::new(AtomicU64::new(0));
        let (seen, chip) = (count.clone(), random_chip(&mut ChaCha8Rng::seed_from_u64(1)));
        let machine = Simulated::new(chip).with_state(move |context| {
            seen.fetch_max(context.subject, Relaxed);
            HostState { sibling: if context.subject > 40 { sibling } else { Sibling::Idle }, ..HostState::CALM }
        });
        let options = Options { patience: Duration::ZERO, jobs: NonZeroUsize::new(1), ..Options::default() };
        let forms = crate::catalog::all().filter(|form| form.id().starts_with("VEX_Vpmax"));
        let ids = Vec::from_iter(forms.take(24).map(|form| form.id()));
        let ids = Vec::from_iter(ids.iter().map(String::as_str));
        records(&Bench::on(Box::new(machine), options).unwrap(), Mode::Latency, &ids);
        count.load(Relaxed) as f64
    };
    let [quiet, shared] = [Sibling::Idle, Sibling::Running].map(timings);
    assert!(quiet > 100.0 && shared < 2.0 * quiet, "{shared} against {quiet}");
}
