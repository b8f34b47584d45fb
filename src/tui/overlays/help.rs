//! The help: the keymap's sections, flowed into as many columns as fit.

use crossterm::event::{KeyEvent, MouseEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::Margin;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::{After, Overlay};
use crate::tui::keymap::{self, Binding, bindings};
use crate::tui::state::State;
use crate::tui::theme::Theme;
use crate::tui::widgets::frame;
use crate::tui::widgets::list::Window;

/// The widths of the keys and of a whole column: with every key, and with only the first.
const FULL: (usize, u16) = (17, 48);
const BRIEF: (usize, u16) = (8, 39);

#[derive(Default)]
pub struct Help {
    window: Window,
    height: usize,
}

fn section(rows: &[Binding], room: usize, theme: &Theme) -> Vec<Line<'static>> {
    let mut heading = Line::from(Span::styled(rows[0].section, theme.accent.bold()));
    if !rows[0].views.is_empty() && rows[0].views != [rows[0].section] {
        heading += Span::styled(format!("  in {}", rows[0].views.join(", ")), theme.dim);
    }
    let line = |row: &Binding| {
        let keys: Vec<_> = row.keys.iter().map(|keys| keys.replace(' ', "")).collect();
        let keys = if room == FULL.0 {
            keys.join(" ")
        } else {
            keys[0].clone()
        };
        let keys = Span::styled(format!("{keys:room$} "), theme.key);
        Line::from(vec![keys, Span::raw(row.help)])
    };
    let rows = rows.iter().filter(|row| !row.keys.is_empty()).map(line);
    [heading]
        .into_iter()
        .chain(rows)
        .chain([Line::default()])
        .collect()
}

impl Overlay for Help {
    fn key(&mut self, key: KeyEvent, _: &mut State) -> After {
        let command = keymap::lookup(&keymap::name(key), "");
        let tops = self.height.saturating_sub(self.window.height()) + 1;
        let top = self.window.top;
        let Some(top) = command.and_then(|command| self.window.motion(command, top, tops)) else {
            return After::Close;
        };
        self.window.top = top;
        After::Stay
    }

    fn mouse(&mut self, mouse: MouseEvent, _: &mut State) -> After {
        self.window.mouse(mouse, self.height);
        if mouse.kind.is_down() {
            After::Close
        } else {
            After::Stay
        }
    }

    fn draw(&mut self, buffer: &mut Buffer, state: &State) {
        let theme = &state.theme;
        let inside = buffer.area.width.saturating_sub(2);
        let (room, width) = if inside >= 2 * FULL.1 { FULL } else { BRIEF };
        let count = (inside / width).clamp(1, 3);
        let mut columns = vec![Vec::new(); count.into()];
        for rows in bindings().chunk_by(|a, b| a.section == b.section) {
            if let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) {
                shortest.extend(section(rows, room, theme));
            }
        }
        self.height = columns.iter().map(Vec::len).max().unwrap_or(1) - 1;
        let screen = buffer.area.inner(Margin::new(0, 1));
        let area = frame::popup(screen, buffer, count * width + 2, self.height as u16 + 2);
        let fits = self.height + 2 <= area.height.into();
        let note = if fits {
            "any key closes"
        } else {
            "j k scroll, any other key closes"
        };
        self.window.area = frame::pane(
            area,
            buffer,
            frame::title("Keys", true, theme),
            note,
            true,
            theme,
        );
        self.window.top = self
            .window
            .top
            .min(self.height.saturating_sub(self.window.height()));
        for (index, mut row) in self.window.rows(self.height) {
            for column in &columns {
                let cell = frame::take_left(&mut row, width).inner(Margin::new(1, 0));
                if let Some(line) = column.get(index) {
                    line.render(cell, buffer);
                }
            }
        }
        frame::scroll_bar(self.window.area, buffer, self.window.top, self.height);
    }
}
