//! Delays between vector domains, as read advances that count only after certain writes.
//!
//! An input has one advance, for one list of writes. So in general a consumer waits longer after the writes of
//! other domains. Where only one domain's results are ever late, as those of adders with a shortcut to each other
//! are, its writes carry the delay and its own consumers take it off again. That names far fewer opcodes.

use super::commonest;
use super::timing::whole;
use crate::record::{Bypass, Domain};
use crate::sorted::SortedSet;

pub struct Delays<'a> {
    bypass: &'a Bypass,
    /// The domains whose results can be late.
    late: SortedSet<Domain>,
}

impl<'a> Delays<'a> {
    pub fn new(bypass: &'a Bypass) -> Self {
        Self { bypass, late: bypass.0.iter().map(|delay| delay.from).collect() }
    }

    pub fn is_late(&self, producer: Domain) -> bool {
        self.late.contains(&producer)
    }

    /// What the writes of a domain carry on top of their latency.
    pub fn carried(&self, producer: Domain) -> u32 {
        let delays = self.bypass.0.iter().filter(|delay| delay.from == producer && self.late.len() == 1);
        commonest(delays.map(|delay| whole(delay.cycles.get()))).unwrap_or(0)
    }

    /// A consumer's advance, and the domains after whose writes it counts.
    pub fn advance(&self, consumer: Domain) -> Option<(i32, Vec<Domain>)> {
        let after = |producer: Domain| {
            self.carried(producer) as i32 - whole(self.bypass.delay(Some(producer), Some(consumer))) as i32
        };
        let cycles = commonest(self.late.iter().map(|producer| after(*producer)).filter(|cycles| *cycles != 0))?;
        Some((cycles, self.late.iter().copied().filter(|producer| after(*producer) == cycles).collect()))
    }
}
