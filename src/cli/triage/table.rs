//! A matrix as a grid of text, with its groups of failures under it.

use std::fmt::Write as _;

use crate::cli::print;
use crate::failure::Outcome;
use crate::triage::matrix::Matrix;

pub fn table(matrix: &Matrix) -> String {
    let cell = |place: &Option<usize>| match place.map(|place| &matrix.rows[place]) {
        None => String::new(),
        Some(row) => row.cell(matrix.group_of(row)),
    };
    let all_well = |cells: &[Option<usize>]| {
        cells
            .iter()
            .flatten()
            .all(|&place| matrix.rows[place].outcome == Some(Outcome::Ok))
    };
    // In a long table, the lines on which nothing happens would bury the rest.
    let shown: Vec<_> = matrix
        .lines
        .iter()
        .filter(|(_, cells)| matrix.lines.len() <= 40 || !all_well(cells))
        .collect();
    let heading = std::iter::once(String::new())
        .chain(matrix.columns.iter().map(|column| format!("LLVM {column}")))
        .collect();
    let body = shown.iter().map(|(label, cells)| {
        std::iter::once(label.clone())
            .chain(cells.iter().map(cell))
            .collect()
    });
    let grid: Vec<Vec<String>> = std::iter::once(heading).chain(body).collect();
    let mut text = print::aligned(&grid, 3, |_, _, text| text.into());
    if shown.len() < matrix.lines.len() {
        let _ = writeln!(
            text,
            "and {} lines on which all is ok",
            matrix.lines.len() - shown.len()
        );
    }
    for (number, group) in (1..).zip(&matrix.groups) {
        let first = &matrix.rows[group.members[0]];
        let _ = writeln!(
            text,
            "\n#{number}  {}  ({} of {})",
            first.signature.as_deref().unwrap_or_default(),
            group.members.len(),
            matrix.rows.len()
        );
        let place = first
            .location
            .as_ref()
            .map_or(first.file.clone(), ToString::to_string);
        let function = first
            .function
            .as_ref()
            .map(|name| format!(", in {name}"))
            .unwrap_or_default();
        let _ = writeln!(
            text,
            "    first at {place}{function}: {}",
            first.message.as_deref().unwrap_or_default()
        );
        text.extend(
            group
                .pattern
                .iter()
                .map(|sentence| format!("    {sentence}\n")),
        );
    }
    text
}
