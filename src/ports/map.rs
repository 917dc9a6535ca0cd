//! A core's ports, as far as its blockers show them, and their names.

use std::cmp::Reverse;

use tiny_sort::stable::sort_by_key;

use super::candidates::{Candidate, Domain};
use super::mix_timer::Filler;
use super::set::PortSet;
use crate::record::PortName;
use crate::text::joined;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocker {
    pub candidate: Candidate,
    pub set: PortSet,
}

/// What an index in an address can change on a core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Indexing {
    pub takes_slots: bool,
    /// To the load ports.
    pub moves_store_addresses: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PortMap {
    /// Rename slots in a cycle.
    pub width: usize,
    pub filler: Filler,
    /// In the order of the candidates.
    pub blockers: Vec<Blocker>,
    /// Those that take no vector work while 512-bit code runs.
    pub closed: PortSet,
    pub indexing: Indexing,
}

impl PortMap {
    /// With no ports yet.
    pub(super) fn new(width: usize, filler: Filler) -> Self {
        Self { width, filler, blockers: Vec::new(), closed: PortSet::EMPTY, indexing: Indexing::default() }
    }

    fn users(&self, port: usize) -> impl Iterator<Item = Candidate> {
        let port = PortSet::single(port);
        self.blockers.iter().filter(move |blocker| blocker.set.meets(port)).map(|blocker| blocker.candidate)
    }

    fn letter(&self, port: usize) -> char {
        let does = |domain| self.users(port).any(|user| user.domain == domain);
        match (does(Domain::Integer), does(Domain::Vector) || does(Domain::Lanes)) {
            (true, true) => 'p',
            (true, false) => 'i',
            (false, true) => 'v',
            _ if does(Domain::Load) => 'l',
            _ => 's',
        }
    }

    /// Numbers the ports by which blockers use them, so that the order of discovery leaves no trace.
    pub(super) fn renumber(&mut self) {
        let mut ports: Vec<usize> =
            self.blockers.iter().map(|blocker| blocker.set).collect::<PortSet>().iter().collect();
        sort_by_key(&mut ports, |&port| {
            Reverse(Vec::from_iter(self.blockers.iter().map(|blocker| blocker.set.meets(PortSet::single(port)))))
        });
        for blocker in &mut self.blockers {
            let members = ports.iter().enumerate().filter(|(_, old)| blocker.set.meets(PortSet::single(**old)));
            blocker.set = members.map(|(new, _)| PortSet::single(new)).collect();
        }
    }

    /// A letter for its kind of work, and its place among the ports of that letter.
    pub fn name(&self, port: usize) -> PortName {
        let letter = self.letter(port);
        PortName(format!("{letter}{}", (0..port).filter(|&earlier| self.letter(earlier) == letter).count()))
    }

    pub fn work_of(&self, port: usize) -> String {
        let mut work: Vec<&str> = self.users(port).map(|user| user.work).collect();
        work.dedup();
        joined(work, ", ")
    }

    /// Whether no port of the set takes vector work.
    pub fn is_for_integers(&self, set: PortSet) -> bool {
        set.iter().all(|port| self.letter(port) == 'i')
    }

    /// The largest set of a domain's blockers.
    pub(super) fn widest(&self, domain: Domain) -> PortSet {
        let sets = self.blockers.iter().filter(|blocker| blocker.candidate.domain == domain).map(|blocker| blocker.set);
        sets.min_by_key(|set| Reverse(set.len())).unwrap_or_default()
    }
}
