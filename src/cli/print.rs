//! Standard output and standard error, as every command uses them.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr, stdout};

use anyhow::{Context, Result};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::failure::worst;
use crate::printable::printable;
use crate::trace::Index;

const UNWRITTEN: &str = "cannot write to standard output";

/// A line on standard error.
pub fn say(message: impl Display) {
    let _ = writeln!(stderr(), "phiscope: {}", printable(&message.to_string()));
}

/// Text on standard output: exact for a program, harmless for a terminal.
pub fn text(text: &str) -> Result<()> {
    let mut out = stdout().lock();
    out.write_all(
        if out.is_terminal() {
            printable(text)
        } else {
            text.into()
        }
        .as_bytes(),
    )
    .and_then(|()| out.flush())
    .context(UNWRITTEN)
}

/// Lines in columns that are as wide as their widest cell, and `gap` apart. `paint` may colour the
/// text of the cell at a row and a column.
pub fn aligned(
    rows: &[Vec<impl AsRef<str>>],
    gap: usize,
    paint: impl Fn(usize, usize, &str) -> String,
) -> String {
    let widest = |column| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| AsRef::<str>::as_ref(cell).width()).max()
    };
    let widths: Vec<usize> = (0..).map_while(widest).collect();
    let mut text = String::new();
    for (row, cells) in rows.iter().enumerate() {
        let mut line = String::new();
        for (column, cell) in cells.iter().map(AsRef::as_ref).enumerate() {
            line += &paint(row, column, cell);
            line += &" ".repeat(widths[column] - cell.width() + gap);
        }
        text.extend([line.trim_end(), "\n"]);
    }
    text
}

/// One of the JSON Lines.
pub fn json(out: &mut impl Write, object: &impl Serialize) -> Result<()> {
    writeln!(out, "{}", serde_json::to_string(object)?).context(UNWRITTEN)
}

/// What the user should know of a compile: what was picked, what the tools said, and how it failed.
pub fn report(index: &Index) {
    index
        .notes
        .iter()
        .for_each(|note| say(format_args!("note: {note}")));
    let _ = write!(stderr(), "{}", printable(&index.log));
    // clang has told of errors in the source itself.
    let Some(failure) = worst(&index.failures).filter(|failure| !failure.is_source_error()) else {
        return;
    };
    let step = failure
        .step
        .map(|step| format!(" (step {step})"))
        .unwrap_or_default();
    say(format_args!("{failure}{step}"));
    if index.failures.len() > 1 {
        say(format_args!(
            "and {} more; `phiscope triage` groups them",
            index.failures.len() - 1
        ));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_are_measured_as_a_terminal_shows_them() {
        let rows = [vec!["核.cl", "ok"], vec!["k.cl", "hang"], vec!["a"]];
        let text = super::aligned(&rows, 2, |_, _, text| text.into());
        assert_eq!(text, "核.cl  ok\nk.cl   hang\na\n");
    }
}
