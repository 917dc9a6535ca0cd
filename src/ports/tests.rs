//! The solver on made-up cores whose ports are known.

use std::collections::HashMap;
use std::convert::Infallible;

use iced_x86::Code;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

use super::candidates::{Domain, candidates, plain_form};
use super::fit::{Count, Fit};
use super::map::Blocker;
use super::set::{Load, pressure};
use super::*;
use crate::catalog::Form;
use crate::x86::Features;

/// A perfect scheduler. It runs only the forms that it is told of.
struct Model {
    width: f64,
    micro_ops: HashMap<Form, Vec<PortSet>>,
    noise: f64,
    random: ChaCha8Rng,
}

impl MixTimer for Model {
    type Halt = Infallible;

    fn time(&mut self, spec: &MixSpec) -> Result<Option<f64>, Infallible> {
        let mut loads: Vec<Load> = Vec::new();
        for (form, copies) in &spec.forms {
            let Some(sets) = self.micro_ops.get(form) else { return Ok(None) };
            loads.extend(sets.iter().map(|&set| (set, *copies as f64)));
        }
        let slots = spec.fillers as f64 + loads.iter().map(|(_, count)| count).sum::<f64>();
        // The real lab too takes the middle of five timings where one would be a close call.
        let mut noises: [f64; 5] = std::array::from_fn(|_| self.noise * self.random.random_range(-1.0..1.0));
        noises.sort_by(f64::total_cmp);
        Ok(Some(pressure(&loads).max(slots / self.width) * (1.0 + noises[2])))
    }
}

/// For each port, which of the sets have it. Two maps are the same but for names if these are.
fn shape(sets: &[PortSet]) -> Vec<Vec<bool>> {
    let all: PortSet = sets.iter().copied().collect();
    let mut ports: Vec<Vec<bool>> =
        all.iter().map(|port| sets.iter().map(|set| set.meets(PortSet::single(port))).collect()).collect();
    ports.sort();
    ports
}

fn recovers_a_random_core(seed: u64, noise: f64) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (ports, features) = (random.random_range(4..=8), Features::avx2());
    let random_set = |_| {
        let size = random.random_range(1..=4);
        (0..ports).sample(&mut random, size).into_iter().map(PortSet::single).collect()
    };
    let pool: Vec<PortSet> = (0..9).map(random_set).collect();
    let computing =
        candidates(features).into_iter().filter(|found| found.domain == Domain::Integer || found.domain.is_vector());
    let (forms, sets): (Vec<Form>, Vec<PortSet>) =
        computing.map(|found| (found.form, *pool.choose(&mut random).unwrap())).unzip();
    let micro_ops = forms.iter().zip(&sets).map(|(&form, &set)| (form, vec![set])).collect();
    let mut model = Model { width: 9.0, micro_ops, noise, random: ChaCha8Rng::seed_from_u64(seed) };
    model.random.set_word_pos(random.get_word_pos());

    let map = discover(&mut model, features).unwrap().unwrap();
    let found: Vec<PortSet> = map.blockers.iter().map(|blocker| blocker.set).collect();
    assert_eq!((map.width, shape(&found)), (9, shape(&sets)), "seed {seed}");

    let form = plain_form(Code::Xor_r32_rm32, false).unwrap();
    for count in [1, 1, 2, 2, 3] {
        let like: Vec<usize> = (0..count).map(|_| random.random_range(0..sets.len())).collect();
        model.micro_ops.insert(form, like.iter().map(|&blocker| sets[blocker]).collect());
        let throughput = model.time(&MixSpec::of([(form, 1)])).unwrap().unwrap();
        let question =
            Question { form, throughput, helpers: Helpers::default(), divides: false, accesses: 0, stores: false };
        let Resolved { slots, usage, .. } = resolve(&mut model, &map, question).unwrap().unwrap();
        let mut answer: Vec<PortSet> = usage.iter().flat_map(|&(set, count)| vec![set; count as usize]).collect();
        let mut truth: Vec<PortSet> = like.iter().map(|&blocker| found[blocker]).collect();
        answer.sort();
        truth.sort();
        assert_eq!((slots, answer), (count, truth), "seed {seed}");
    }
}

#[test]
fn random_port_maps_and_usages_are_recovered_exactly() {
    (0..100).for_each(|seed| recovers_a_random_core(seed, 0.0));
}

#[test]
fn random_port_maps_and_usages_are_recovered_exactly_through_a_hundredth_of_noise() {
    (100..200).for_each(|seed| recovers_a_random_core(seed, 0.01));
}

#[test]
fn slots_that_are_far_from_whole_are_a_tie() {
    let (features, all) = (Features::avx2(), PortSet(0b1111));
    let form = plain_form(Code::Xor_r32_rm32, false).unwrap();
    let integer = candidates(features).into_iter().filter(|found| found.domain == Domain::Integer);
    let micro_ops = integer.map(|found| found.form).chain([form]).map(|form| (form, vec![all])).collect();
    let mut model = Model { width: 9.0, micro_ops, noise: 0.0, random: ChaCha8Rng::seed_from_u64(0) };
    let map = discover(&mut model, features).unwrap().unwrap();
    let calls = [0.0, 0.35, 0.45].map(|slots| {
        let helpers = Helpers { slots, integer: 0.0 };
        let question = Question { form, throughput: 0.25, helpers, divides: false, accesses: 0, stores: false };
        resolve(&mut model, &map, question).unwrap().unwrap().call
    });
    assert_eq!(calls, [resolve::Call::Clear, resolve::Call::Close, resolve::Call::Tied]);
}

#[test]
fn counts_that_spill_or_that_the_throughput_rules_out_add_no_micro_op() {
    let solve = |counts: &[(u64, f64)], throughput| {
        let counts: Vec<Count> = counts.iter().map(|&(set, confined)| Count { set: PortSet(set), confined }).collect();
        Fit { counts: &counts, throughput, otherwise_explained: 0.17 }.solve().0
    };
    assert_eq!(solve(&[(0b1111, 1.0), (0b0011, 0.85), (0b1100, 0.85), (0b1001, 1.0)], 0.5), [(PortSet(0b1001), 1.0)]);
    assert_eq!(solve(&[(0b1, 2.0)], 1.0), [(PortSet(0b1), 1.0)]);
    // A port that has no blocker of its own shows in both the sets that have it.
    assert_eq!(solve(&[(0b111, 1.0), (0b011, 1.0), (0b110, 1.0)], 1.0), [(PortSet(0b010), 1.0)]);
}

#[test]
fn a_stall_behind_a_divider_is_no_micro_op_but_a_held_port_is() {
    let (pair, all, loads) = (PortSet(0b11), PortSet(0b1111), PortSet(0b11_0000));
    let trimmed = |mut usage: Vec<Load>, otherwise_explained| {
        resolve::drop_stalls(&mut usage, loads, 2.0, otherwise_explained);
        usage
    };
    assert_eq!(trimmed(vec![(pair, 2.0), (loads, 1.0), (all, 10.0)], 9.0), [(pair, 2.0), (loads, 1.0)]);
    assert_eq!(trimmed(vec![(pair, 6.0)], 0.17), [(pair, 6.0)]);
}

/// A core whose front end falls a slot short of its width once forms are mixed.
struct Narrowed(Model);

impl MixTimer for Narrowed {
    type Halt = Infallible;

    fn time(&mut self, spec: &MixSpec) -> Result<Option<f64>, Infallible> {
        let copies: usize = spec.forms.iter().map(|(_, copies)| copies).sum();
        let delivery = if spec.forms.len() > 1 { copies as f64 / (self.0.width - 1.0) } else { 0.0 };
        Ok(self.0.time(spec)?.map(|cycles| cycles.max(delivery)))
    }
}

#[test]
fn a_front_end_that_falls_short_is_not_taken_for_a_shared_port() {
    let of = |domain| candidates(Features::avx2()).into_iter().filter(move |found| found.domain == domain);
    let integer = of(Domain::Integer).zip([0b11_1111, 0b111]);
    let all = integer.chain(of(Domain::Vector).zip([0b1111 << 6, 0b0011 << 6, 0b1100 << 6]));
    let (forms, sets): (Vec<Form>, Vec<PortSet>) = all.map(|(found, set)| (found.form, PortSet(set))).unzip();
    let micro_ops = forms.iter().zip(&sets).map(|(&form, &set)| (form, vec![set])).collect();
    let mut core = Narrowed(Model { width: 8.0, micro_ops, noise: 0.0, random: ChaCha8Rng::seed_from_u64(0) });
    let map = discover(&mut core, Features::avx2()).unwrap().unwrap();
    assert_eq!(shape(&Vec::from_iter(map.blockers.iter().map(|blocker| blocker.set))), shape(&sets));
}

/// A core on which one form reads as most of a micro-op against a blocker that does not confine it.
struct Spilling {
    model: Model,
    form: Form,
    blocker: Form,
}

impl MixTimer for Spilling {
    type Halt = Infallible;

    fn time(&mut self, spec: &MixSpec) -> Result<Option<f64>, Infallible> {
        let spill = match spec.forms[..] {
            [(form, copies), (blocker, _)] if (form, blocker) == (self.form, self.blocker) => {
                0.8 * copies as f64 / self.model.micro_ops[&blocker][0].len() as f64
            }
            _ => 0.0,
        };
        Ok(self.model.time(spec)?.map(|cycles| cycles + spill))
    }
}

#[test]
fn a_load_form_is_not_confined_by_a_spill_that_its_register_form_lacks() {
    let (all, three) = (PortSet(0b1111), PortSet(0b1101));
    let vectors = candidates(Features::avx2()).into_iter().filter(|found| found.domain == Domain::Vector);
    let blockers = Vec::from_iter(vectors.zip([all, three]).map(|(candidate, set)| Blocker { candidate, set }));
    let mut micro_ops = HashMap::from_iter(blockers.iter().map(|each| (each.candidate.form, vec![each.set])));
    let form = plain_form(Code::VEX_Vandnpd_xmm_xmm_xmmm128, true).unwrap();
    micro_ops.extend([form, form.on_registers().unwrap()].map(|form| (form, vec![all])));
    let model = Model { width: 6.0, micro_ops, noise: 0.0, random: ChaCha8Rng::seed_from_u64(0) };
    let mut mix_timer = Spilling { model, form, blocker: blockers[1].candidate.form };

    let map = PortMap { blockers, ..PortMap::new(6, Filler::Nop) };
    let question =
        Question { form, throughput: 0.5, helpers: Helpers::default(), divides: false, accesses: 1, stores: false };
    assert_eq!(resolve(&mut mix_timer, &map, question).unwrap().unwrap().usage, [(all, 1.0)]);
}
