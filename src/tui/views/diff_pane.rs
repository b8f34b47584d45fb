//! Shows a comparison of two listings and moves through it, whatever the two are.

use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::reader::{self, Reader};
use super::sheet::{Arrangement, Comparison, Entry, Sheet};
use crate::diff::{Change, Class, Classes};
use crate::tui::document::listing_marks;
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::theme::Syntax;
use crate::tui::widgets::pager::{Cursor, Lines};
use crate::tui::widgets::{frame, words};

/// From this width on, the two sides stand side by side unless the user has said otherwise.
const TWO_FIT: u16 = 180;

pub struct DiffPane {
    pub sheet: Sheet,
    /// In the sheet's entries.
    pub cursor: Cursor,
    arrangement: Arrangement,
    sides_chosen: bool,
    reader: Reader,
    /// The columns of the screen at which the text of each side starts.
    text_x: [u16; 2],
}

impl Default for DiffPane {
    fn default() -> DiffPane {
        DiffPane {
            sheet: Sheet::default(),
            cursor: Cursor::default(),
            arrangement: Arrangement {
                side_by_side: false,
                folded: true,
                classes: Classes::ALL,
                opened: Vec::new(),
            },
            sides_chosen: false,
            reader: Reader::default(),
            text_x: [0; 2],
        }
    }
}

impl DiffPane {
    /// Shows another comparison, with the cursor at a place in its second listing.
    pub fn set(&mut self, comparison: Arc<Comparison>, at: Cursor) {
        self.arrangement.opened.clear();
        self.sheet = Sheet::new(comparison, &self.arrangement);
        self.hold(Cursor {
            line: self.sheet.entry_of_line(at.line),
            ..at
        });
    }

    /// Shows another comparison from its first change on.
    pub fn start(&mut self, comparison: Arc<Comparison>) {
        self.set(comparison, Cursor::default());
        let first = self.sheet.changes.first().copied().unwrap_or(0);
        self.cursor = Cursor::start_of(first, &self.sheet);
        self.reader.pager.window.top = first.saturating_sub(3);
    }

    /// The changes in unified form.
    pub fn text(&self) -> String {
        let unified = Arrangement {
            side_by_side: false,
            ..self.arrangement.clone()
        };
        let sheet = Sheet::new(self.sheet.comparison.clone(), &unified);
        let line = |(at, entry): (usize, &Entry)| match *entry {
            Entry::Fold(ref rows) => {
                format!("@@ {} @@\n", words::count(rows.len(), "unchanged line"))
            }
            Entry::Row(row, side) => {
                let differs = sheet.comparison.rows[row].differs(unified.classes);
                let sign = if differs { ['-', '+'][side] } else { ' ' };
                format!("{sign}{}\n", sheet.line(at))
            }
        };
        sheet.entries.iter().enumerate().map(line).collect()
    }

    pub fn set_classes(&mut self, classes: Classes) {
        self.rearrange(|it| it.classes = classes);
    }

    /// Moves the cursor to a place in the second listing, and opens the fold that hides it.
    pub fn reveal(&mut self, at: Cursor) {
        self.cursor.line = self.sheet.entry_of_line(at.line);
        self.open_fold();
        self.cursor = Cursor {
            line: self.sheet.entry_of_line(at.line),
            ..at
        };
    }

    fn hold(&mut self, cursor: Cursor) {
        self.reader.pager.window.hold(self.cursor.line, cursor.line);
        self.cursor = cursor;
    }

    fn rearrange(&mut self, change: impl FnOnce(&mut Arrangement)) {
        let old = self.arrangement.clone();
        change(&mut self.arrangement);
        if old != self.arrangement {
            let row = self
                .sheet
                .entries
                .get(self.cursor.line)
                .map_or(0, |entry| entry.rows().start);
            self.sheet = Sheet::new(self.sheet.comparison.clone(), &self.arrangement);
            self.hold(Cursor {
                line: self.sheet.entry_of_row(row),
                ..self.cursor
            });
        }
    }

    /// False if the cursor is on no fold.
    fn open_fold(&mut self) -> bool {
        let Some(Entry::Fold(rows)) = self.sheet.entries.get(self.cursor.line).cloned() else {
            return false;
        };
        self.rearrange(|arrangement| arrangement.opened.push(rows));
        true
    }

    /// True if the command was one for a diff.
    pub fn command(&mut self, command: Command, state: &mut State) -> bool {
        use Command::*;
        match command {
            NextChange | PreviousChange => self.next_change(command == NextChange, state),
            NextMatch | PreviousMatch if state.search.is_none() && !state.typing => {
                self.next_change(command == NextMatch, state)
            }
            ToggleFolds => self.rearrange(|it| (it.folded, it.opened) = (!it.folded, Vec::new())),
            ToggleSides => {
                self.sides_chosen = true;
                self.rearrange(|it| it.side_by_side ^= true);
            }
            ToggleMinor => self.rearrange(|it| {
                it.classes = if it.classes == Classes::ALL {
                    Class::Code.into()
                } else {
                    Classes::ALL
                };
            }),
            Open => return self.open_fold(),
            _ => {
                if matches!(command, Search | SearchWord | NextMatch | PreviousMatch) {
                    // A search sees only what is not folded.
                    let all = 0..self.sheet.comparison.rows.len();
                    self.rearrange(|it| it.opened = vec![all]);
                }
                let moved = self
                    .reader
                    .command(command, self.cursor, &self.sheet, state);
                return moved.inspect(|cursor| self.cursor = *cursor).is_some();
            }
        }
        true
    }

    fn next_change(&mut self, forward: bool, state: &mut State) {
        let (changes, here) = (&self.sheet.changes, self.cursor.line);
        let next = match forward {
            true => changes.partition_point(|change| *change <= here),
            false => {
                (changes.partition_point(|change| *change < here) + changes.len()).saturating_sub(1)
            }
        };
        let Some(next) = next.checked_rem(changes.len()) else {
            return state.say("there is no change");
        };
        let first = match self.sheet.entries[changes[next]] {
            Entry::Row(row, side) => self.sheet.comparison.rows[row]
                .highlights
                .iter()
                .find(|it| it.side == side),
            Entry::Fold(_) => None,
        };
        let start = Cursor::start_of(changes[next], &self.sheet);
        self.cursor = first.map_or(start, |word| Cursor {
            byte: word.columns.start,
            ..start
        });
    }

    pub fn mouse(&mut self, mouse: MouseEvent) {
        let x = self.text_x[usize::from(mouse.column >= self.text_x[1])];
        self.cursor = self.reader.pager.mouse(mouse, x, self.cursor, &self.sheet);
        if mouse.kind.is_down() && self.reader.pager.window.contains(mouse) {
            self.open_fold();
        }
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        if !self.sides_chosen {
            self.rearrange(|it| it.side_by_side = area.width >= TWO_FIT);
        }
        let (theme, two) = (&state.theme, self.arrangement.side_by_side);
        let digits = reader::digits(
            self.sheet
                .comparison
                .listings
                .iter()
                .map(|it| it.line_count())
                .max()
                .unwrap_or(0),
        );
        let half = if two { area.width / 2 } else { area.width };
        self.text_x = [0, area.width - half].map(|x| area.x + x + digits + 4);
        self.reader.pager.follow(
            area,
            half.saturating_sub(digits + 4),
            self.cursor,
            &self.sheet,
        );
        for (index, mut row) in self.reader.pager.window.rows(self.sheet.count()) {
            let (cursor, edge) = (
                (index == self.cursor.line).then_some(self.cursor),
                Rect {
                    width: row.width.min(1),
                    ..row
                },
            );
            if cursor.is_some() {
                buffer.set_style(row, theme.cursor_line);
            }
            match self.sheet.entries[index] {
                Entry::Fold(ref rows) => {
                    let text = format!(
                        "{:>1$}   {2}",
                        "⋯",
                        usize::from(digits) + 1,
                        words::count(rows.len(), "unchanged line")
                    );
                    Span::styled(text, theme.syntax(Syntax::Comment)).render(row, buffer);
                }
                Entry::Row(at, own) if two => {
                    let left = frame::take_left(&mut row, area.width - half);
                    for (side, area) in [left, row].into_iter().enumerate() {
                        self.draw_side(
                            area,
                            buffer,
                            (at, side),
                            digits,
                            cursor.filter(|_| side == own),
                            state,
                        );
                    }
                    Span::styled("│", theme.border).render(row, buffer);
                }
                Entry::Row(at, side) => {
                    self.draw_side(row, buffer, (at, side), digits, cursor, state)
                }
            }
            if cursor.is_some() {
                Span::styled("▌", theme.accent).render(edge, buffer);
            }
        }
        frame::scroll_bar(
            area,
            buffer,
            self.reader.pager.window.top,
            self.sheet.count(),
        );
    }

    fn draw_side(
        &self,
        mut area: Rect,
        buffer: &mut Buffer,
        (row, side): (usize, usize),
        digits: u16,
        cursor: Option<Cursor>,
        state: &State,
    ) {
        let (theme, classes) = (&state.theme, self.arrangement.classes);
        let (row, listing) = (
            &self.sheet.comparison.rows[row],
            &self.sheet.comparison.listings[side],
        );
        let Some(line) = row.lines[side].map(|line| line as usize) else {
            return;
        };
        let (sign, ink, tint, word) = [
            ("−", theme.error, theme.removed, theme.removed_word),
            ("+", theme.good, theme.added, theme.added_word),
        ][side];
        let (sign, ink) = match row.change {
            _ if !row.differs(classes) => (" ", theme.border),
            change if change.is_move() => (["◂", "▸"][side], theme.warning),
            _ => (sign, ink),
        };
        let mut marks = listing_marks(listing, line, theme);
        frame::take_left(&mut area, 1);
        if row.differs(classes) {
            buffer.set_style(area, tint);
            // Where no background can be tinted, the whole line takes the colour.
            if tint.fg.is_some() && row.change != Change::Changed {
                marks.clear();
            }
            let differing = row
                .highlights
                .iter()
                .filter(|it| it.side == side && classes.contains(it.class));
            marks.extend(differing.map(|it| (it.columns.clone(), word)));
        }
        let style = if cursor.is_some() {
            Style::new().bold()
        } else {
            ink
        };
        let number = Span::styled(format!("{:>1$} ", line + 1, usize::from(digits)), style);
        Line::from(vec![number, Span::styled(sign, ink.bold())])
            .render(frame::take_left(&mut area, digits + 3), buffer);
        self.reader
            .paint(area, buffer, listing.line(line), marks, cursor, state);
    }

    /// Which change the cursor is at, how many lines differ, and in what.
    pub fn note(&self) -> String {
        let (changes, shown) = (&self.sheet.changes, self.arrangement.classes);
        let (counts, seen) = self.sheet.counts(shown);
        let counts = ["+", "−", "~", "↕"]
            .into_iter()
            .zip(counts)
            .filter(|(_, count)| *count > 0);
        let counts: Vec<_> = counts
            .map(|(sign, count)| format!("{sign}{}", words::number(count)))
            .collect();
        let names = |wanted: bool| {
            let classes = seen.iter().filter(|class| shown.contains(*class) == wanted);
            classes
                .map(|class| class.to_string())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let hidden = Some(names(false))
            .filter(|names| !names.is_empty())
            .map(|names| format!("hidden: {names}"));
        let number = changes.partition_point(|change| *change <= self.cursor.line);
        let place = if number == 0 {
            words::count(changes.len(), "change")
        } else {
            format!("change {number}/{}", changes.len())
        };
        let parts = [
            place,
            counts.join(" "),
            hidden.unwrap_or_else(|| names(true)),
        ];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" · ")
    }
}
