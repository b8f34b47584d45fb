//! Rows as text: unified or side by side, with what is unchanged left out.
//!
//! Unchanged lines are B's. A changed line is followed at once by what it became, with the part
//! that differs in reverse video; without colour, carets stand under that part.

use std::ops::Range;

use clap::builder::styling::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{FAINT, Look, NOTICE, PLACE, SIDES};
use crate::diff::{Change, Row, gloss};
use crate::listing::Listing;

/// A line in pieces, each of which is highlighted or not.
type Pieces = Vec<(String, bool)>;

struct Printer<'a> {
    listings: [&'a Listing; 2],
    look: &'a Look,
    text: String,
}

/// Unless `whole`, only the first line is printed, and a count of the rest.
pub fn of_rows(
    rows: &[Row],
    listings: [&Listing; 2],
    title: &str,
    whole: bool,
    look: &Look,
) -> String {
    let mut printer = Printer {
        listings,
        look,
        text: "\n".into(),
    };
    for hunk in hunks(rows, look) {
        let rows = &rows[hunk];
        printer.heading(rows, title);
        let shown = if whole {
            rows.len()
        } else {
            rows.iter()
                .position(|row| row.differs(look.shown))
                .map_or(0, |at| at + 1)
        };
        for row in &rows[..shown] {
            match look.width {
                Some(width) => printer.side_by_side(row, width),
                None => printer.unified(row),
            }
        }
        if !whole {
            if shown < rows.len() {
                printer.line(&look.paint(FAINT, "  … (--function shows all of it)"));
            }
            break;
        }
    }
    printer.text
}

/// The rows that differ with their context, merged where they touch.
fn hunks(rows: &[Row], look: &Look) -> Vec<Range<usize>> {
    let mut hunks: Vec<Range<usize>> = Vec::new();
    for at in (0..rows.len()).filter(|&at| rows[at].differs(look.shown)) {
        let around = at.saturating_sub(look.context)..rows.len().min(at + look.context + 1);
        match hunks.last_mut() {
            Some(last) if around.start <= last.end => last.end = around.end,
            _ => hunks.push(around),
        }
    }
    hunks
}

impl Printer<'_> {
    fn line(&mut self, text: &str) {
        self.text += text.trim_end_matches(' ');
        self.text.push('\n');
    }

    fn heading(&mut self, rows: &[Row], title: &str) {
        let first = [0, 1].map(|side| rows.iter().find_map(|row| row.lines[side]));
        let change = rows.iter().find(|row| row.differs(self.look.shown));
        let block = change.and_then(|row| {
            let side = usize::from(row.lines[1].is_some());
            let listing = self.listings[side];
            Some(listing.str(listing[listing.block_at(row.lines[side]? as usize)?].name))
        });
        let [a, b] = first.map(|line| line.map_or(0, |line| line + 1));
        let block = block
            .map(|name| format!(", block {name}"))
            .unwrap_or_default();
        self.line(
            &self
                .look
                .paint(PLACE, &format!("@@ -{a} +{b} @@ {title}{block}")),
        );
    }

    fn pieces(&self, row: &Row, side: usize, line: u32) -> Pieces {
        let text = self.listings[side].line(line as usize);
        let (mut pieces, mut done) = (Vec::new(), 0);
        for highlight in &row.highlights {
            if highlight.side == side
                && self.look.shown.contains(highlight.class)
                && highlight.columns.start >= done
            {
                pieces.push((&text[done..highlight.columns.start], false));
                pieces.push((&text[highlight.columns.clone()], true));
                done = highlight.columns.end;
            }
        }
        pieces.push((&text[done..], false));
        pieces
            .into_iter()
            .map(|(text, marked)| (text.replace('\t', "  "), marked))
            .collect()
    }

    fn style(&self, row: &Row, side: usize) -> Style {
        match row.change {
            _ if !row.differs(self.look.shown) => Style::new(),
            change if change.is_move() => NOTICE,
            _ => SIDES[side],
        }
    }

    fn painted(&self, pieces: &Pieces, style: Style) -> String {
        let paint = |(text, marked): &(String, bool)| {
            self.look
                .paint(if *marked { style.invert() } else { style }, text)
        };
        pieces.iter().map(paint).collect()
    }

    fn unified(&mut self, row: &Row) {
        if !row.differs(self.look.shown) {
            if let Some(line) = row.lines[1] {
                self.line(&format!(
                    " {}",
                    self.painted(&self.pieces(row, 1, line), Style::new())
                ));
            }
            return;
        }
        for side in 0..2 {
            let Some(line) = row.lines[side] else {
                continue;
            };
            let (pieces, style) = (self.pieces(row, side, line), self.style(row, side));
            let remark = match row.change {
                Change::MovedTo(line) => format!("  ; moved to line {}", line + 1),
                Change::MovedFrom(line) => format!("  ; moved from line {}", line + 1),
                _ => String::new(),
            };
            let sign = self.look.paint(style, ["-", "+"][side]);
            self.line(&(sign + &self.painted(&pieces, style) + &self.look.paint(FAINT, &remark)));
            if !self.look.coloured && pieces.len() > 1 {
                self.line(&format!("?{}", carets(&pieces)));
            }
        }
        self.glosses(row);
    }

    fn side_by_side(&mut self, row: &Row, width: usize) {
        let digits = self
            .listings
            .iter()
            .map(|it| it.line_count().max(1).ilog10() as usize + 1)
            .max()
            .unwrap_or(1);
        let room = ((width - 3) / 2).saturating_sub(digits + 1).max(8);
        let columns = [0, 1].map(|side| {
            row.lines[side]
                .map(|line| wrap(self.pieces(row, side, line), room))
                .unwrap_or_default()
        });
        let differs = row.differs(self.look.shown);
        let sign = match row.change {
            _ if !differs => " ",
            Change::Removed => "-",
            Change::Added => "+",
            Change::MovedTo(_) => "<",
            Change::MovedFrom(_) => ">",
            _ => "|",
        };
        // Only what differs is worth more than one row.
        let height = if differs {
            columns[0].len().max(columns[1].len())
        } else {
            1
        };
        let empty = Pieces::new();
        for at in 0..height {
            let pieces = [0, 1].map(|side| columns[side].get(at).unwrap_or(&empty));
            let [left, right] = [0, 1].map(|side| {
                let number = row.lines[side]
                    .filter(|_| at == 0)
                    .map(|line| (line + 1).to_string())
                    .unwrap_or_default();
                let used: usize = pieces[side].iter().map(|piece| piece.0.width()).sum();
                let number = self.look.paint(FAINT, &format!("{number:>digits$} "));
                number
                    + &self.painted(pieces[side], self.style(row, side))
                    + &" ".repeat(room.saturating_sub(used))
            });
            self.line(&format!("{left} {sign} {right}"));
            if !self.look.coloured && pieces.iter().any(|it| it.iter().any(|piece| piece.1)) {
                let [left, right] = pieces.map(carets);
                self.line(&format!(
                    "{:digits$} {left:room$} ? {:digits$} {right}",
                    "", ""
                ));
            }
        }
        self.glosses(row);
    }

    fn glosses(&mut self, row: &Row) {
        if row.highlights.is_empty() || !row.differs(self.look.shown) {
            return;
        }
        for (side, glosses) in gloss(self.listings, row, self.look.shown)
            .into_iter()
            .enumerate()
        {
            for gloss in glosses {
                self.line(
                    &self
                        .look
                        .paint(FAINT, &format!("?     {} {gloss}", ["was", "now"][side])),
                );
            }
        }
    }
}

fn carets(pieces: &Pieces) -> String {
    pieces
        .iter()
        .map(|(text, marked)| if *marked { "^" } else { " " }.repeat(text.width()))
        .collect()
}

/// Cuts a line into rows of at most `room` columns.
fn wrap(pieces: Pieces, room: usize) -> Vec<Pieces> {
    let (mut rows, mut row, mut used) = (Vec::new(), Pieces::new(), 0);
    for (text, marked) in pieces {
        let mut piece = String::new();
        for character in text.chars() {
            let width = character.width().unwrap_or(1);
            if used + width > room {
                row.push((std::mem::take(&mut piece), marked));
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            piece.push(character);
            used += width;
        }
        row.push((piece, marked));
    }
    rows.push(row);
    rows
}
