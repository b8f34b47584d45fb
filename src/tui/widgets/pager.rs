//! A cursor in lines of text: how it moves, what it finds, and the window that follows it.

use std::ops::Range;

use crossterm::event::{KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::layout::Rect;

use super::line;
use super::list::Window;
use super::search::Search;
use crate::tui::keymap::Command;

/// A line, counted from 0, and a byte in it. The byte may lie past the end of a short line, so
/// that the column survives on the way to a longer one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    pub line: usize,
    pub byte: usize,
}

pub trait Lines {
    fn count(&self) -> usize;

    /// The text of a line; empty past the end.
    fn line(&self, index: usize) -> &str;

    /// The word that the cursor is on, or else the next one in its line.
    fn word(&self, cursor: Cursor) -> Option<Range<usize>> {
        words(self.line(cursor.line)).find(|word| word.end > cursor.byte)
    }
}

impl Cursor {
    /// At the first character of `line` that is not blank.
    pub fn start_of(line: usize, lines: &dyn Lines) -> Cursor {
        let line = line.min(lines.count().saturating_sub(1));
        let text = lines.line(line);
        Cursor {
            line,
            byte: text.len() - text.trim_start().len(),
        }
    }

    /// The bytes of the character that the cursor is drawn on, in its line `text`.
    pub fn character(self, text: &str) -> Range<usize> {
        let last = text
            .char_indices()
            .take_while(|(at, _)| *at <= self.byte)
            .last();
        last.map_or(0..0, |(at, c)| at..at + c.len_utf8())
    }
}

/// The words of a line. A dot is part of a word only after a sigil, as in `%if.then`.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let plain = |c: char| c.is_alphanumeric() || c == '_';
    let mut from = 0;
    std::iter::from_fn(move || {
        let first = from + text[from..].find(plain)?;
        let sigil = text[..first].ends_with(['%', '@', '$', '!', '#']);
        let length = text[first..].find(|c| !(plain(c) || sigil && c == '.'));
        from = length.map_or(text.len(), |length| first + length);
        Some(first - usize::from(sigil)..from)
    })
}

/// A match of a search, and which of how many it is.
pub struct Found {
    pub cursor: Cursor,
    pub number: usize,
    pub total: usize,
}

/// The next match after `from` or the last before it, going round at the ends.
pub fn find(lines: &dyn Lines, search: &Search, from: Cursor, forward: bool) -> Option<Found> {
    let mut all = Vec::new();
    for line in 0..lines.count() {
        all.extend(search.matches(lines.line(line)).map(|range| Cursor {
            line,
            byte: range.start,
        }));
    }
    let index = match forward {
        true => all.partition_point(|found| *found <= from),
        false => (all.partition_point(|found| *found < from) + all.len()).checked_sub(1)?,
    };
    let index = index.checked_rem(all.len())?;
    Some(Found {
        cursor: all[index],
        number: index + 1,
        total: all.len(),
    })
}

#[derive(Default)]
pub struct Pager {
    pub window: Window,
    /// The first column in view.
    pub left: usize,
    /// The cursor that `left` was last set for.
    followed: Cursor,
}

impl Pager {
    /// Where a motion leads from `cursor`; none for any other command.
    pub fn motion(
        &mut self,
        command: Command,
        cursor: Cursor,
        lines: &dyn Lines,
    ) -> Option<Cursor> {
        let text = lines.line(cursor.line);
        let here = cursor.character(text);
        let within = |byte| Cursor {
            byte: Cursor { byte, ..cursor }.character(text).start,
            ..cursor
        };
        let starts = |line| {
            words(lines.line(line)).map(move |word| Cursor {
                line,
                byte: word.start,
            })
        };
        let on = within(cursor.byte);
        Some(match command {
            Command::Left => within(here.start.saturating_sub(1)),
            Command::Right => within(here.end),
            Command::LineStart => Cursor::start_of(cursor.line, lines),
            Command::LineEnd => within(text.len()),
            Command::NextWord => (cursor.line..lines.count())
                .flat_map(starts)
                .find(|word| *word > on)?,
            Command::PreviousWord => {
                let last_before = |line| starts(line).filter(|word| *word < on).last();
                (0..=cursor.line).rev().find_map(last_before)?
            }
            _ => Cursor {
                line: self.window.motion(command, cursor.line, lines.count())?,
                ..cursor
            },
        })
    }

    /// Where a click or the wheel puts the cursor; the text starts at column `x` of the screen.
    pub fn mouse(
        &mut self,
        mouse: MouseEvent,
        x: u16,
        cursor: Cursor,
        lines: &dyn Lines,
    ) -> Cursor {
        let shift = mouse.modifiers.contains(KeyModifiers::SHIFT);
        match (mouse.kind, shift) {
            (MouseEventKind::ScrollRight, _) | (MouseEventKind::ScrollDown, true) => self.left += 8,
            (MouseEventKind::ScrollLeft, _) | (MouseEventKind::ScrollUp, true) => {
                self.left = self.left.saturating_sub(8);
            }
            _ => {
                if let Some(line) = self.window.mouse(mouse, lines.count()) {
                    let column = self.left + usize::from(mouse.column.saturating_sub(x));
                    return Cursor {
                        line,
                        byte: line::offset(lines.line(line), column),
                    };
                }
            }
        }
        // The cursor stays in view, since it is the place that is kept from step to step.
        let last = self.window.top + self.window.height().saturating_sub(1);
        let line = cursor.line.clamp(self.window.top, last);
        self.window.hold(line, line);
        self.followed = Cursor { line, ..cursor };
        self.followed
    }

    /// Takes up `area`, of which `width` columns show text, with the cursor in view.
    pub fn follow(&mut self, area: Rect, width: u16, cursor: Cursor, lines: &dyn Lines) {
        self.window.follow(area, cursor.line, lines.count());
        if std::mem::replace(&mut self.followed, cursor) != cursor {
            let (text, width) = (lines.line(cursor.line), usize::from(width));
            let column = line::column(text, cursor.character(text).start);
            let lowest = (column + (width / 4).min(12) + 1).saturating_sub(width);
            let highest = if lowest == 0 {
                0
            } else {
                column.saturating_sub(width / 8)
            };
            self.left = self.left.max(lowest).min(highest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Lines for Vec<&str> {
        fn count(&self) -> usize {
            self.len()
        }

        fn line(&self, index: usize) -> &str {
            self.get(index).unwrap_or(&"")
        }
    }

    #[test]
    fn words_keep_their_sigils() {
        let text = "br label %if.then ; sd.P é1";
        let found: Vec<_> = words(text).map(|word| &text[word]).collect();
        assert_eq!(found, ["br", "label", "%if.then", "sd", "P", "é1"]);
    }

    #[test]
    fn search_goes_round() {
        let (lines, search) = (vec!["a b a", "", "a"], Search::new("a").unwrap());
        let from = |line, byte, forward| {
            find(&lines, &search, Cursor { line, byte }, forward)
                .unwrap()
                .number
        };
        assert_eq!(
            [
                from(0, 0, true),
                from(2, 0, true),
                from(0, 0, false),
                from(1, 0, false)
            ],
            [2, 1, 3, 2]
        );
    }
}
