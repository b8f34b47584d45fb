//! A window on a long run of rows, one of which is chosen. Only the rows in the window are drawn.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::frame;
use crate::tui::keymap::Command;
use crate::tui::theme::Theme;

/// Rows for each notch of the wheel.
const NOTCH: isize = 3;

#[derive(Default)]
pub struct Window {
    pub top: usize,
    /// Where it was last drawn.
    pub area: Rect,
    /// The row that was last brought into view. The wheel may then scroll away from it.
    followed: Option<usize>,
}

impl Window {
    pub fn height(&self) -> usize {
        self.area.height.into()
    }

    /// The row that a vertical motion leads to from `row`; none for any other command.
    pub fn motion(&mut self, command: Command, row: usize, length: usize) -> Option<usize> {
        let page = self.height().saturating_sub(1).max(2) as isize;
        let (distance, scrolls) = match command {
            Command::Down => (1, false),
            Command::Up => (-1, false),
            Command::HalfPageDown => (page / 2, true),
            Command::HalfPageUp => (-page / 2, true),
            Command::PageDown => (page, true),
            Command::PageUp => (-page, true),
            Command::Top => (isize::MIN, true),
            Command::Bottom => (length as isize, true),
            _ => return None,
        };
        if scrolls {
            self.scroll(distance, length);
        }
        self.followed = None;
        Some(
            row.saturating_add_signed(distance)
                .min(length.checked_sub(1)?),
        )
    }

    fn scroll(&mut self, distance: isize, length: usize) {
        let last = length.saturating_sub(self.height());
        self.top = self.top.saturating_add_signed(distance).min(last);
    }

    /// Scrolls with the wheel, or returns the row that was clicked.
    pub fn mouse(&mut self, mouse: MouseEvent, length: usize) -> Option<usize> {
        match mouse.kind {
            MouseEventKind::ScrollDown => self.scroll(NOTCH, length),
            MouseEventKind::ScrollUp => self.scroll(-NOTCH, length),
            MouseEventKind::Down(MouseButton::Left) if self.contains(mouse) => {
                let row = self.top + usize::from(mouse.row - self.area.y);
                self.followed = Some(row);
                return (row < length).then_some(row);
            }
            _ => {}
        }
        None
    }

    pub fn contains(&self, mouse: MouseEvent) -> bool {
        self.area.contains((mouse.column, mouse.row).into())
    }

    /// Takes up `area`, with `row` in view if it has moved: by scrolling if near, else centred.
    pub fn follow(&mut self, area: Rect, row: usize, length: usize) {
        let resized = std::mem::replace(&mut self.area, area).height != area.height;
        let height = self.height();
        if self.followed.replace(row) != Some(row) || resized {
            let margin = (height / 4).min(3);
            let lowest = (row + margin + 1).saturating_sub(height);
            let near = self.top.max(lowest).min(row.saturating_sub(margin));
            let far = near.abs_diff(self.top) > margin + 1;
            self.top = if far {
                row.saturating_sub(height / 2)
            } else {
                near
            };
        }
        self.scroll(0, length);
    }

    /// Keeps the chosen row at the same height on the screen although its number has changed.
    pub fn hold(&mut self, from: usize, to: usize) {
        self.top = (self.top + to).saturating_sub(from);
        self.followed = self.followed.map(|_| to);
    }

    /// The rows in view, each with its place on the screen.
    pub fn rows(&self, length: usize) -> impl Iterator<Item = (usize, Rect)> + use<> {
        (self.top..length).zip(self.area.rows())
    }

    /// Draws the rows in view as a list; `row` gives the two ends of one, for a width.
    pub fn draw<'a>(
        &self,
        buffer: &mut Buffer,
        length: usize,
        chosen: Option<usize>,
        focused: bool,
        theme: &Theme,
        mut row: impl FnMut(usize, usize) -> (Line<'a>, Line<'a>),
    ) {
        for (index, area) in self.rows(length) {
            let mut text = area;
            let edge = frame::take_left(&mut text, 1);
            text.width = text.width.saturating_sub(1);
            let (left, right) = row(index, text.width.into());
            frame::ends(text, buffer, left, right);
            if chosen == Some(index) {
                Span::styled("▌", theme.accent).render(edge, buffer);
                buffer.set_style(
                    area,
                    if focused {
                        theme.selected
                    } else {
                        theme.chosen
                    },
                );
            }
        }
        frame::scroll_bar(self.area, buffer, self.top, length);
    }
}
