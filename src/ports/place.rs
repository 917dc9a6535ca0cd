//! Finds which ports a new blocker shares with those that are placed already.
//!
//! Every possible placement is a hypothesis. Mixes with each placed blocker weed out most of them,
//! and then a mix is designed for each rival that is left, until one explains all the timings.

use tiny_sort::stable::{sort_by, sort_by_key};

use super::candidates::{Candidate, Domain};
use super::limits::place::{BLINDNESS, IMBALANCE, MOST_MISFIT, NOISE, RIVALRY, SUSTAINED_WIDTH, TELLING};
use super::map::Blocker;
use super::mix_timer::{MixSpec, MixTimer};
use super::set::{Load, PortSet, blind_pressure, pressure};
use crate::sorted::SortedMap;

const MOST_DESIGNED_MIXES: usize = 16;
const MOST_BLOCKERS_IN_A_MIX: usize = 3;

/// Copies of some placed blockers, by their positions, and of the new one.
#[derive(Clone, Debug, PartialEq)]
struct Recipe {
    placed: Vec<(usize, usize)>,
    own: usize,
}

pub struct Placing<'a> {
    /// One for each distinct set.
    pub placed: &'a [Blocker],
    pub width: usize,
    pub candidate: Candidate,
    /// How many ports it has.
    pub size: usize,
}

impl Recipe {
    fn instructions(&self) -> usize {
        self.own + self.placed.iter().map(|(_, copies)| copies).sum::<usize>()
    }
}

impl Placing<'_> {
    fn loads(&self, recipe: &Recipe, own: PortSet) -> Vec<Load> {
        let placed = recipe.placed.iter().map(|&(position, copies)| (self.placed[position].set, copies as f64));
        placed.chain([(own, recipe.own as f64)]).collect()
    }

    fn predict(&self, recipe: &Recipe, own: PortSet) -> f64 {
        pressure(&self.loads(recipe, own)).max(recipe.instructions() as f64 / self.width as f64)
    }

    fn run<L: MixTimer>(&self, timer: &mut L, recipe: &Recipe) -> Result<Option<f64>, L::Halt> {
        let times = (MixSpec::SHORT / recipe.instructions()).max(1);
        let placed =
            recipe.placed.iter().map(|&(position, copies)| (self.placed[position].candidate.form, copies * times));
        let cycles = timer.time(&MixSpec::of([(self.candidate.form, recipe.own * times)].into_iter().chain(placed)))?;
        Ok(cycles.map(|cycles| cycles / times as f64))
    }

    /// Each for as long as the other.
    fn pair(&self, position: usize) -> Recipe {
        Recipe { placed: vec![(position, self.placed[position].set.len())], own: self.size }
    }

    /// How far a timing is from a prediction, in units of what is usual in that direction.
    fn misfit(&self, (recipe, cycles): &(Recipe, f64), own: PortSet) -> f64 {
        let ideal = self.predict(recipe, own);
        let (excess, blind) = (cycles / ideal - 1.0, (blind_pressure(&self.loads(recipe, own)) / ideal - 1.0).max(0.0));
        let delivery = recipe.instructions() as f64 / (SUSTAINED_WIDTH * self.width as f64);
        let unexplained = (cycles / ideal.max(delivery) - 1.0).max(0.0);
        if excess < 0.0 { -excess / NOISE } else { unexplained / (IMBALANCE + BLINDNESS * blind) }
    }

    /// Ports that the same blockers use cannot be told apart, so only how many it takes of each
    /// such group matters. The rest of its ports are new.
    fn hypotheses(&self) -> Vec<PortSet> {
        let known: PortSet = self.placed.iter().map(|blocker| blocker.set).collect();
        let mut groups: SortedMap<Vec<bool>, Vec<usize>> = SortedMap::new();
        for port in known.iter() {
            let users = self.placed.iter().map(|blocker| blocker.set.meets(PortSet::single(port)));
            groups.entry(users.collect()).or_default().push(port);
        }
        let mut partial: Vec<PortSet> = vec![PortSet::EMPTY];
        for ports in groups.values() {
            let extend = |so_far: PortSet| {
                let counts = 0..=ports.len().min(self.size - so_far.len());
                counts
                    .map(move |count| so_far | ports[..count].iter().copied().map(PortSet::single).collect::<PortSet>())
            };
            partial = partial.into_iter().flat_map(extend).collect();
        }
        let fresh = |count: usize| (known.len()..known.len() + count).map(PortSet::single).collect::<PortSet>();
        partial.into_iter().map(|set| set | fresh(self.size - set.len())).collect()
    }

    /// Where the width hides the answer, a blocker is taken to keep off the ports of other kinds of work, and to
    /// share those of its own.
    fn strangeness(&self, own: PortSet) -> (usize, usize) {
        let of = |is_kin: bool| -> PortSet {
            let kin = |blocker: &&Blocker| blocker.candidate.domain.is_like(self.candidate.domain) == is_kin;
            self.placed.iter().filter(kin).map(|blocker| blocker.set).collect()
        };
        let kin = of(true);
        ((own & (of(false) - kin)).len(), (own - kin).len())
    }

    /// A mix that fills every port of these blockers evenly, if the new one is on `own`.
    fn balanced(&self, positions: &[usize], own: PortSet) -> Recipe {
        const SHARES: usize = 12;
        let sets = || positions.iter().map(|&position| self.placed[position].set).chain([own]);
        let users = |port: usize| sets().filter(|set| set.meets(PortSet::single(port))).count();
        let copies = |set: PortSet| set.iter().map(|port| SHARES / users(port)).sum::<usize>();
        let divides = |factor: &usize| sets().all(|set| copies(set) % factor == 0);
        let factor = (1..=SHARES).rev().find(divides).unwrap_or(1);
        let placed = positions.iter().map(|&position| (position, copies(self.placed[position].set) / factor));
        Recipe { placed: placed.collect(), own: copies(own) / factor }
    }

    /// The smallest mix that tells two placements apart, and of those the one that does so best.
    fn design(&self, one: PortSet, other: PortSet) -> Option<Recipe> {
        let contrast = |recipe: &Recipe| (self.predict(recipe, one) / self.predict(recipe, other)).ln().abs();
        let mut choices: Vec<Vec<usize>> = vec![Vec::new()];
        for _ in 0..MOST_BLOCKERS_IN_A_MIX {
            let longer = |chosen: &Vec<usize>| {
                let next = chosen.last().map_or(0, |last| last + 1)..self.placed.len();
                next.map(|position| [&chosen[..], &[position]].concat()).collect::<Vec<_>>()
            };
            choices = choices.iter().flat_map(longer).collect();
            let extent = |chosen: &[usize], own: PortSet| {
                chosen.iter().fold(own, |all, &position| all | self.placed[position].set).len()
            };
            let telling = choices.iter().filter(|chosen| extent(chosen, one) != extent(chosen, other));
            let recipes = telling.flat_map(|chosen| [one, other].map(|own| self.balanced(chosen, own)));
            let best = recipes.max_by(|a, b| contrast(a).total_cmp(&contrast(b)));
            if let Some(recipe) = best.filter(|recipe| contrast(recipe) >= TELLING.ln()) {
                return Some(recipe);
            }
        }
        None
    }

    /// The candidate's ports. None if no placement explains its mixes.
    pub fn place<L: MixTimer>(&self, timer: &mut L) -> Result<Option<PortSet>, L::Halt> {
        let mut seen: Vec<(Recipe, f64)> = Vec::new();
        // No core loads on a port that computes, yet a throttle can slow a mix of the two as if it did.
        let is_apart =
            |blocker: &Blocker| (blocker.candidate.domain == Domain::Load) != (self.candidate.domain == Domain::Load);
        let apart: PortSet =
            self.placed.iter().filter(|blocker| is_apart(blocker)).map(|blocker| blocker.set).collect();
        let mut positions: Vec<usize> = (0..self.placed.len()).filter(|&at| !is_apart(&self.placed[at])).collect();
        // Its own kind goes first, since a mix with another can be slow for other reasons than ports.
        let is_kin = |blocker: Blocker| blocker.candidate.domain.is_like(self.candidate.domain);
        sort_by_key(&mut positions, |&at| (self.placed[at].set.len() != self.size, !is_kin(self.placed[at])));
        for position in positions {
            let (recipe, set) = (self.pair(position), self.placed[position].set);
            let Some(cycles) = self.run(timer, &recipe)? else { continue };
            // Two are on the same ports if their times add.
            if set.len() == self.size && self.size < self.width && (cycles / 2.0 - 1.0).abs() < 2.0 * NOISE {
                return Ok(Some(set));
            }
            seen.push((recipe, cycles));
        }
        let mut rivals = self.hypotheses();
        rivals.retain(|own| !own.meets(apart));
        for _ in 0..MOST_DESIGNED_MIXES {
            let cost = |own: PortSet| seen.iter().map(|timing| self.misfit(timing, own).powi(2)).sum::<f64>();
            let mut ranked: Vec<(f64, PortSet)> = rivals.into_iter().map(|own| (cost(own), own)).collect();
            sort_by(&mut ranked, |a, b| {
                a.0.total_cmp(&b.0).then_with(|| self.strangeness(a.1).cmp(&self.strangeness(b.1)))
            });
            rivals = ranked.iter().filter(|(cost, _)| *cost <= ranked[0].0 + RIVALRY).map(|(_, own)| *own).collect();
            let is_new = |recipe: &Recipe| seen.iter().all(|(done, _)| done != recipe);
            let Some(recipe) = rivals[1..].iter().find_map(|&rival| self.design(rivals[0], rival).filter(is_new))
            else {
                break;
            };
            let Some(cycles) = self.run(timer, &recipe)? else { break };
            seen.push((recipe, cycles));
        }
        Ok(Some(rivals[0]).filter(|&best| seen.iter().all(|timing| self.misfit(timing, best) <= MOST_MISFIT)))
    }
}
