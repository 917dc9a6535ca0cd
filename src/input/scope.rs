//! Which annotations and set-up sections are for which code: those in a region are for that region
//! and the regions inside it, and the rest are for all. No look-up visits every region of a file.

use super::scan::MarkedRegion;
use crate::sorted::SortedSet;
use crate::text::Line;

/// A file's regions in the order that they begin, each with those that are open there.
pub struct Nesting<'a>(Vec<(Line, Vec<&'a MarkedRegion>)>);

impl<'a> Nesting<'a> {
    pub fn of(regions: &'a [MarkedRegion]) -> Self {
        let mut open: Vec<&MarkedRegion> = Vec::new();
        let begin = |region: &'a MarkedRegion| {
            open.retain(|earlier| earlier.holds(region.begin));
            open.push(region);
            (region.begin, open.clone())
        };
        Self(regions.iter().map(begin).collect())
    }

    /// The regions that hold a line.
    pub fn around(&self, line: Line) -> impl Iterator<Item = &'a MarkedRegion> {
        let last = self.0[..self.0.partition_point(|(begin, _)| *begin <= line)].last();
        last.into_iter().flat_map(|(_, open)| open).copied().filter(move |region| region.holds(line))
    }
}

/// Things that stand on lines of a file, in order.
pub struct Scoped<'a, T> {
    items: &'a [(Line, T)],
    /// The positions of those that are in no region.
    global: SortedSet<usize>,
}

impl<'a, T> Scoped<'a, T> {
    pub fn new(items: &'a [(Line, T)], nesting: &Nesting) -> Self {
        let is_global = |&position: &usize| nesting.around(items[position].0).next().is_none();
        Self { items, global: (0..items.len()).filter(is_global).collect() }
    }

    /// Those that are for code inside these regions.
    pub fn within(&self, regions: &[&MarkedRegion]) -> impl Iterator<Item = &'a (Line, T)> {
        let mut positions = self.global.clone();
        for region in regions {
            let first = self.items.partition_point(|(line, _)| *line < region.begin);
            positions.extend((first..self.items.len()).take_while(|&position| region.holds(self.items[position].0)));
        }
        positions.into_iter().map(|position| &self.items[position])
    }
}
