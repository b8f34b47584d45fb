//! What every view of text does alike: motions, search, and the painting of a row.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Widget;

use crate::tui::keymap::Command;
use crate::tui::overlays::Prompt;
use crate::tui::state::{Focus, State};
use crate::tui::widgets::line::{self, Marks};
use crate::tui::widgets::pager::{self, Cursor, Lines, Pager};
use crate::tui::widgets::search::Search;
use crate::tui::widgets::{frame, words};

#[derive(Default)]
pub struct Reader {
    pub pager: Pager,
    /// Where the search that is being typed began.
    origin: Cursor,
}

impl Reader {
    /// Where a motion or a search takes the cursor; none for any other command.
    pub fn command(
        &mut self,
        command: Command,
        cursor: Cursor,
        lines: &dyn Lines,
        state: &mut State,
    ) -> Option<Cursor> {
        let (from, forward) = match command {
            Command::Search => {
                self.origin = cursor;
                state.remember();
                state.show(Prompt::new(" /", |_, _| {}).on_edit(|text, state| {
                    (state.search, state.typing) = (Search::new(text), true);
                    state.run(Command::NextMatch);
                }));
                return Some(cursor);
            }
            Command::SearchWord => {
                let word = lines.word(cursor)?;
                state.remember();
                state.search = Search::word(&lines.line(cursor.line)[word.clone()]);
                (
                    Cursor {
                        byte: word.start,
                        ..cursor
                    },
                    true,
                )
            }
            Command::NextMatch if state.typing => (self.origin, true),
            Command::NextMatch | Command::PreviousMatch => (cursor, command == Command::NextMatch),
            _ => return self.pager.motion(command, cursor, lines),
        };
        let typing = std::mem::take(&mut state.typing);
        let Some(search) = &state.search else {
            state.message = (!typing).then(|| {
                format!(
                    "nothing is searched for; {} starts a search",
                    Command::Search.key()
                )
            });
            return Some(from);
        };
        let found = pager::find(lines, search, from, forward);
        state.say(match &found {
            Some(found) => format!(
                "match {} of {}",
                words::number(found.number),
                words::number(found.total)
            ),
            None if typing => "no match".into(),
            None => format!("no match for {}", search.text),
        });
        Some(found.map_or(from, |found| found.cursor))
    }

    /// Paints a line with its marks, then the search's matches, then the cursor if it is on it.
    pub fn paint(
        &self,
        area: Rect,
        buffer: &mut Buffer,
        text: &str,
        mut marks: Marks,
        cursor: Option<Cursor>,
        state: &State,
    ) {
        let (theme, left) = (&state.theme, self.pager.left);
        if let Some(search) = &state.search {
            marks.extend(search.matches(text).map(|range| (range, theme.found)));
        }
        let cursor = cursor.filter(|_| state.focus == Focus::View);
        marks.extend(cursor.map(|cursor| (cursor.character(text), theme.cursor)));
        line::paint(area, buffer, text, left, &marks);
        if cursor.is_some() && text.is_empty() {
            buffer.set_style(frame::take_left(&mut area.clone(), 1), theme.cursor);
        }
        if area.width > 1 && left > 0 && !text.trim().is_empty() {
            Span::styled("…", theme.dim).render(area, buffer);
        }
        if area.width > 1 && line::column(text, text.len()) > left + usize::from(area.width) {
            Span::styled("…", theme.dim).render(
                Rect {
                    x: area.right() - 1,
                    width: 1,
                    ..area
                },
                buffer,
            );
        }
    }
}

/// The columns that the numbers of `count` lines need.
pub fn digits(count: usize) -> u16 {
    count.max(10).ilog10() as u16 + 1
}
