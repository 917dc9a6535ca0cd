//! Cycles a byte against size, as a plot for the terminal: a row for each size, and a letter for each function.

use anyhow::Result;

use super::Canvas;
use super::grid::Column::{Number, Word};
use crate::record::{Pass, Record};
use crate::sorted::SortedMap;
use crate::text::one_line;

/// With the labels, this fits 80 columns.
const WIDTH: usize = 64;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz";
/// Where two functions fall in one column.
const SEVERAL: char = '*';

/// A size that is not rounded, since its neighbour may be one byte more.
pub fn exact_size(bytes: u64) -> String {
    let units = [(20, "MiB"), (10, "KiB"), (0, "B")];
    let (shift, unit) = units.into_iter().find(|(shift, _)| bytes.trailing_zeros() >= *shift).unwrap_or(units[2]);
    format!("{} {unit}", bytes >> shift)
}

/// A record's id without the size that is a part of it.
pub fn function_of<'a>(record: &'a Record, pass: &Pass) -> &'a str {
    pass.size.and_then(|size| record.id.strip_suffix(&format!("#{size}"))).unwrap_or(&record.id)
}

/// A logarithmic axis between two powers of ten.
struct Axis {
    lowest: i32,
    decades: i32,
}

impl Axis {
    fn around(values: impl Iterator<Item = f64> + Clone) -> Self {
        let lowest = values.clone().fold(f64::MAX, f64::min).log10().floor() as i32;
        Self { lowest, decades: (values.fold(f64::MIN_POSITIVE, f64::max).log10().ceil() as i32 - lowest).max(1) }
    }

    fn column(&self, value: f64) -> usize {
        let share = (value.log10() - f64::from(self.lowest)) / f64::from(self.decades);
        (share.clamp(0.0, 1.0) * (WIDTH - 1) as f64).round() as usize
    }

    fn ticks(&self) -> impl Iterator<Item = (usize, String)> {
        (self.lowest..=self.lowest + self.decades).map(|power| {
            let value = 10f64.powi(power);
            (self.column(value), format!("{value:.*}", power.min(0).unsigned_abs() as usize))
        })
    }

    fn row(&self, points: &[(char, f64)]) -> String {
        let mut row = [' '; WIDTH];
        self.ticks().for_each(|(column, _)| row[column] = '·');
        for &(letter, value) in points {
            let cell = &mut row[self.column(value)];
            *cell = if matches!(cell, ' ' | '·') { letter } else { SEVERAL };
        }
        row.iter().collect()
    }

    fn labels(&self) -> String {
        self.ticks().fold(String::new(), |line, (column, label)| {
            if line.len() < column.max(1) { format!("{line:column$}{label}") } else { line }
        })
    }
}

/// Nothing is drawn for one size, or for more functions than there are letters.
pub fn plot(canvas: &mut Canvas, passes: &[(&Record, &Pass)]) -> Result<()> {
    let (mut names, mut rows) = (Vec::new(), SortedMap::<u64, Vec<(char, f64)>>::new());
    for (record, pass) in passes {
        let Some((size, value)) =
            pass.size.zip(pass.cycles_per_byte).filter(|(_, value)| value.is_normal() && *value > 0.0)
        else {
            continue;
        };
        let name = function_of(record, pass);
        let position = names.iter().position(|known| *known == name).unwrap_or(names.len());
        names.extend((position == names.len()).then_some(name));
        let Some(letter) = LETTERS.chars().nth(position) else { return Ok(()) };
        rows.entry(size).or_default().push((letter, value));
    }
    if rows.len() < 2 {
        return Ok(());
    }
    let axis = Axis::around(rows.values().flatten().map(|(_, value)| *value));
    let mut lines = Vec::from_iter(rows.iter().map(|(size, points)| [exact_size(*size), axis.row(points)]));
    let has_several = lines.iter().any(|[_, row]| row.contains(SEVERAL));
    lines.push(["cycles/B".into(), axis.labels()]);
    let legend = LETTERS.chars().zip(names).chain(has_several.then_some((SEVERAL, "more than one")));
    canvas.gap()?;
    canvas.table([Number(""), Word("")], &lines)?;
    canvas.gap()?;
    canvas.facts(&Vec::from_iter(legend.map(|(letter, name)| [letter.into(), one_line(name)])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tenfold_step_is_equally_far_and_no_point_is_hidden() {
        let axis = Axis::around([0.03, 7.0].into_iter());
        assert_eq!(Vec::from_iter(axis.ticks().map(|(column, _)| column)), [0, 21, 42, 63]);
        assert_eq!(Vec::from_iter(axis.labels().split_whitespace()), ["0.01", "0.1", "1", "10"]);
        let row = Vec::from_iter(axis.row(&[('a', 1.0), ('b', 0.1), ('c', 0.101)]).chars());
        assert_eq!([row[0], row[21], row[42]], ['·', '*', 'a']);
    }

    #[test]
    fn sizes_are_never_rounded() {
        assert_eq!([4096, 4097, 3 << 20].map(exact_size), ["4 KiB", "4097 B", "3 MiB"]);
    }
}
