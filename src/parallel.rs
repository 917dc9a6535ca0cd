//! Work on every CPU. Only indices reach rayon, whose code would otherwise be compiled again for each caller.

use std::sync::Mutex;

use rayon::prelude::*;

fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(work);
}

/// What `work` makes of each item, in their order.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> impl Iterator<Item = R> {
    let results = Vec::from_iter(items.iter().map(|_| Mutex::new(None)));
    for_each_index(items.len(), &|index| {
        *results[index].lock().expect("only this thread has the index") = Some(work(&items[index]));
    });
    results.into_iter().map(|result| result.into_inner().ok().flatten().expect("every index had its turn"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_keep_the_order_of_their_items() {
        let items = Vec::from_iter(0..10_000);
        assert!(super::map(&items, |item| 2 * item).eq((0..20_000).step_by(2)));
    }
}
