//! The orders that records can be listed in.

use std::cmp::Ordering;

use clap::ValueEnum;
use tiny_sort::stable::{sort_by, sort_by_key};

use crate::record::Record;
use crate::sorted::SortedSet;

#[derive(Clone, Copy, ValueEnum)]
pub enum Order {
    Id,
    Form,
    Isa,
    Cycles,
}

impl Order {
    fn compare(self, a: &Record, b: &Record) -> Ordering {
        let cycles = |record: &Record| record.stated().map(|figure| figure.cycles);
        let lower = |record: &Record| record.id.to_lowercase();
        match self {
            Self::Id => lower(a).cmp(&lower(b)),
            Self::Form => a.form.cmp(&b.form),
            Self::Isa => a.isa.cmp(&b.isa),
            Self::Cycles => cycles(a).partial_cmp(&cycles(b)).expect("cycles are finite"),
        }
    }
}

/// By cycles, it goes by the figure that a table has, and the records without one come last in either direction.
pub fn sort(records: &mut [Record], order: Option<Order>, is_reversed: bool) {
    if let Some(order) = order {
        sort_by(records, |a, b| order.compare(a, b));
    }
    if is_reversed {
        records.reverse();
    }
    if let Some(Order::Cycles) = order {
        sort_by_key(records, |record| record.stated().is_none());
    }
}

/// Whether those with a figure rise, or fall, in one of the orders.
pub fn is_sorted(records: &[&Record]) -> bool {
    let records = Vec::from_iter(records.iter().filter(|record| record.stated().is_some()));
    Order::value_variants().iter().any(|order| {
        let steps = records.windows(2).map(|pair| order.compare(pair[0], pair[1]));
        steps.filter(|step| step.is_ne()).collect::<SortedSet<_>>().len() == 1
    })
}
