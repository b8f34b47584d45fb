//! The summary as a table.

use std::io::{Result, Write};

use clap::builder::styling::Style;
use unicode_width::UnicodeWidthStr;

use super::{FAINT, Look, NOTICE, Report, STRONG};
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
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|it| it.0.width())
            .max()
    };
    let widths: Vec<usize> = (0..count).filter_map(widest).collect();
    for row in rows {
        let cell = |((text, style), width): (&Cell, &usize)| {
            look.paint(*style, text) + &" ".repeat(width - text.width() + 2)
        };
        writeln!(
            out,
            "{}",
            String::from_iter(row.iter().zip(&widths).map(cell)).trim_end()
        )?;
    }
    Ok(())
}
