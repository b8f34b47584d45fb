//! The summary as a table.

use std::io::{Result, Write};

use clap::builder::styling::Style;

use super::{FAINT, Look, NOTICE, Report, STRONG};
use crate::cli::print;
use crate::diff::Classes;
use crate::diff::summary::{self, Entry, FIGURES};

pub type Cell = (String, Style);

pub fn write(out: &mut impl Write, notable: &[(&Report, &Entry)], look: &Look) -> Result<()> {
    if notable.is_empty() {
        return Ok(());
    }
    let columns = summary::telling_figures(notable.iter().map(|(_, entry)| *entry));
    let titles = ["function", "edits"]
        .into_iter()
        .chain(columns.iter().map(|&it| FIGURES[it]));
    let mut rows = vec![Vec::from_iter(
        titles
            .chain(["lines by class"])
            .map(|it| (it.to_owned(), STRONG)),
    )];
    for (report, entry) in notable {
        let separator = if report.file.is_empty() { "" } else { ": " };
        let mut row = vec![
            (
                format!("{}{separator}{}", report.file, entry.title()),
                Style::new(),
            ),
            (entry.tally.edits(), Style::new()),
        ];
        row.extend(columns.iter().map(|&column| {
            let [a, b] = entry.figures()[column];
            (
                entry.figure_text(column),
                if a == b { FAINT } else { NOTICE },
            )
        }));
        row.push((entry.tally.by_class(Classes::ALL), FAINT));
        rows.push(row);
    }
    writeln!(out)?;
    aligned(out, &rows, look)?;
    writeln!(out)
}

/// Writes rows in columns that are as wide as their widest cell.
pub fn aligned(out: &mut impl Write, rows: &[Vec<Cell>], look: &Look) -> Result<()> {
    let texts = rows
        .iter()
        .map(|row| row.iter().map(|cell| &cell.0).collect());
    let paint = |row: usize, column: usize, text: &str| look.paint(rows[row][column].1, text);
    out.write_all(print::aligned(&Vec::from_iter(texts), 2, paint).as_bytes())
}
