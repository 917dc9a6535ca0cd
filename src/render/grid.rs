//! Tables and paragraphs that fit a terminal.

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use anyhow::Result;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, LineStyle, Table, Width, presets};
use terminal_size::terminal_size;

use super::Canvas;
use crate::record::{Cycles, Kind, Stated};
use crate::text::printable;

const PLAIN_WIDTH: u16 = 80;
/// A table runs over its width rather than wrap text more tightly than this.
const NARROWEST_TEXT: u16 = 14;
/// Fills a line, never printed, after a heading that may have wrapped. No cell has a control character.
const END_OF_HEADING: char = '\0';

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column<'a> {
    /// Wraps if it must.
    Text(&'a str),
    /// Never wraps.
    Word(&'a str),
    Number(&'a str),
}

/// `3.00`, or `≤ 6.00` for a bound.
pub fn figure(cycles: Option<Cycles>, kind: Option<Kind>) -> String {
    marked(cycles, kind, false)
}

/// The same, or `~4.00` for a figure that rests on a convention.
pub fn marked(cycles: Option<Cycles>, kind: Option<Kind>, by_convention: bool) -> String {
    let kind = kind.unwrap_or(Kind::Exact);
    cycles.map_or_else(|| "-".into(), |cycles| Stated { cycles, kind, by_convention }.to_string())
}

impl Canvas<'_> {
    fn print(&mut self, mut table: Table) -> Result<()> {
        table.load_style(presets::NOTHING.header_separator(LineStyle::none().fill(END_OF_HEADING)));
        table.set_content_arrangement(ContentArrangement::Dynamic);
        let terminal = terminal_size().filter(|_| self.is_terminal);
        table.set_width(terminal.map_or(PLAIN_WIDTH, |(width, _)| width.0));
        let last = table.column_count().saturating_sub(1);
        table
            .column_iter_mut()
            .for_each(|column| _ = column.set_padding((0, if column.index == last { 0 } else { 2 })));
        let is_styled = terminal.is_some() && AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
        let mut style = if is_styled && table.header().is_some() { Style::new().bold() } else { Style::new() };
        for line in table.lines() {
            if line.starts_with(END_OF_HEADING) {
                style = Style::new();
            } else {
                writeln!(self.out, "{style}{}{style:#}", line.trim_end())?;
            }
        }
        Ok(())
    }

    /// A column that is empty in every row is left out.
    pub fn table<'a>(&mut self, columns: impl AsRef<[Column<'a>]>, rows: &[impl AsRef<[String]>]) -> Result<()> {
        self.table_of(columns.as_ref(), &Vec::from_iter(rows.iter().map(AsRef::as_ref)))
    }

    fn table_of(&mut self, columns: &[Column], rows: &[&[String]]) -> Result<()> {
        let used: Vec<usize> =
            (0..columns.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
        let mut table = Table::new();
        let titles = used.iter().map(|&column| match columns[column] {
            Column::Text(title) | Column::Word(title) | Column::Number(title) => title,
        });
        if titles.clone().any(|title| !title.is_empty()) {
            table.set_header(titles);
        }
        table.add_rows(rows.iter().map(|row| used.iter().map(|&column| printable(&row[column]))));
        for (column, &position) in table.column_iter_mut().zip(&used) {
            let is_short = rows.iter().all(|row| row[position].chars().count() <= usize::from(NARROWEST_TEXT));
            column.set_constraint(match columns[position] {
                Column::Text(_) if !is_short => ColumnConstraint::LowerBoundary(Width::Fixed(NARROWEST_TEXT)),
                _ => ColumnConstraint::ContentWidth,
            });
            if let Column::Number(_) = columns[position] {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.print(table)
    }

    /// Labels and their text, with no heading.
    pub fn facts(&mut self, rows: &[[String; 2]]) -> Result<()> {
        self.table([Column::Word(""), Column::Text("")], rows)
    }

    pub fn paragraph(&mut self, text: &str) -> Result<()> {
        self.table([Column::Text("")], &[[text.into()]])
    }

    pub fn gap(&mut self) -> Result<()> {
        Ok(writeln!(self.out)?)
    }
}
