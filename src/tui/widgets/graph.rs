//! A window on a laid-out graph. Only what is in the window is painted, so its size does not matter.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Widget};

use super::frame;
use crate::layout::canvas::{Canvas, Ink};
use crate::layout::{self, Diagram, Layout, Link, Point};
use crate::tui::keymap::Command;
use crate::tui::theme::Theme;

#[derive(Default)]
pub struct GraphWindow {
    /// The point of the layout at the top left.
    pub corner: Point,
    /// Where it was last drawn.
    pub area: Rect,
    /// The inside of the minimap, if that was drawn.
    map: Rect,
}

/// The offset that shows `start..end`, or else its start, having moved as little as may be; or, if it
/// was far away, that puts it in the middle.
fn showing(offset: usize, length: usize, start: usize, end: usize, margin: usize) -> usize {
    let margin = margin.min(length.saturating_sub(end - start) / 2);
    let near = offset
        .max((end + margin).saturating_sub(length))
        .min(start.saturating_sub(margin));
    if near.abs_diff(offset) > length {
        start.saturating_sub(length.saturating_sub(end - start) / 2)
    } else {
        near
    }
}

impl GraphWindow {
    pub fn view(&self) -> layout::Rect {
        layout::Rect {
            x: self.corner.x,
            y: self.corner.y,
            width: self.area.width.into(),
            height: self.area.height.into(),
        }
    }

    /// Where a point of the layout is on the screen, if it is in the window.
    pub fn on_screen(&self, point: Point) -> Option<Position> {
        let within = |at: usize, corner: usize| (at - corner) as u16;
        self.view().contains(point).then(|| {
            Position::new(
                self.area.x + within(point.x, self.corner.x),
                self.area.y + within(point.y, self.corner.y),
            )
        })
    }

    pub fn reveal(&mut self, rect: layout::Rect) {
        let view = self.view();
        self.corner = Point {
            x: showing(view.x, view.width, rect.x, rect.right(), 8),
            y: showing(view.y, view.height, rect.y, rect.bottom(), 4),
        };
    }

    fn pan(&mut self, across: isize, down: isize, layout: &Layout) {
        let view = self.view();
        // A step may have left the window past the end; it is then not pulled back by a move outwards.
        let moved =
            |at: usize, by: isize, last: usize| at.saturating_add_signed(by).min(last.max(at));
        self.corner = Point {
            x: moved(view.x, across, layout.width.saturating_sub(view.width)),
            y: moved(view.y, down, layout.height.saturating_sub(view.height)),
        };
    }

    /// Pans for the commands that page; false for any other.
    pub fn command(&mut self, command: Command, layout: &Layout) -> bool {
        let (width, height) = (self.area.width as isize, self.area.height as isize);
        let (across, down) = match command {
            Command::PanLeft => (-width / 3, 0),
            Command::PanRight => (width / 3, 0),
            Command::HalfPageUp => (0, -height / 2),
            Command::HalfPageDown => (0, height / 2),
            Command::PageUp => (0, 1 - height),
            Command::PageDown => (0, height - 1),
            _ => return false,
        };
        self.pan(across, down, layout);
        true
    }

    /// Pans with the wheel or the minimap, or returns the box that was clicked and the row within it.
    pub fn mouse(&mut self, mouse: MouseEvent, layout: &Layout) -> Option<(usize, usize)> {
        let at = Position::new(mouse.column, mouse.row);
        match (mouse.kind, mouse.modifiers.contains(KeyModifiers::SHIFT)) {
            (MouseEventKind::ScrollLeft, _) | (MouseEventKind::ScrollUp, true) => {
                self.pan(-8, 0, layout)
            }
            (MouseEventKind::ScrollRight, _) | (MouseEventKind::ScrollDown, true) => {
                self.pan(8, 0, layout)
            }
            (MouseEventKind::ScrollUp, _) => self.pan(0, -3, layout),
            (MouseEventKind::ScrollDown, _) => self.pan(0, 3, layout),
            (MouseEventKind::Down(MouseButton::Left), _) if self.map.contains(at) => {
                let middle = |cell: u16, cells: u16, whole: usize, shown: u16| {
                    ((2 * usize::from(cell) + 1) * whole / (2 * usize::from(cells)))
                        .saturating_sub(usize::from(shown) / 2)
                };
                self.corner = Point {
                    x: middle(
                        at.x - self.map.x,
                        self.map.width,
                        layout.width,
                        self.area.width,
                    ),
                    y: middle(
                        at.y - self.map.y,
                        self.map.height,
                        layout.height,
                        self.area.height,
                    ),
                };
            }
            (MouseEventKind::Down(MouseButton::Left), _) if self.area.contains(at) => {
                let point = Point {
                    x: self.corner.x + usize::from(at.x - self.area.x),
                    y: self.corner.y + usize::from(at.y - self.area.y),
                };
                let node = layout.boxes.iter().position(|rect| rect.contains(point))?;
                return Some((node, point.y - layout.boxes[node].y));
            }
            _ => {}
        }
        None
    }

    /// Paints the window's part of the graph into `self.area`.
    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        diagram: &Diagram,
        layout: &Layout,
        priority: impl Fn(&Link) -> u8,
        style: impl Fn(Ink) -> Style,
    ) {
        self.map = Rect::ZERO;
        let canvas = Canvas::paint(diagram, layout, self.view(), priority);
        for (cells, row) in canvas.rows().zip(self.area.rows()) {
            for (cell, at) in cells.iter().zip(row.positions()) {
                if let Some(glyph) = cell.glyph.filter(|_| cell.ink != Ink::Blank) {
                    buffer[at].set_char(glyph).set_style(style(cell.ink));
                }
            }
        }
    }

    /// Draws the whole graph small, in the top right corner, unless most of it is in the window.
    /// `marked` boxes get their style, the last on top.
    pub fn minimap(
        &mut self,
        buffer: &mut Buffer,
        layout: &Layout,
        marked: &[(usize, Style)],
        theme: &Theme,
    ) {
        let view = self.view();
        let is_small = 2 * layout.width <= 3 * view.width && 2 * layout.height <= 3 * view.height;
        if is_small || view.width < 40 || view.height < 8 || layout.boxes.is_empty() {
            return;
        }
        let width = (view.width / 6)
            .min(24)
            .min(layout.width.div_ceil(6))
            .max(3) as u16
            + 2;
        let height = (view.height / 2).min(layout.height.div_ceil(6)).max(3) as u16 + 2;
        let outside = Rect {
            x: self.area.right() - width,
            width,
            height,
            ..self.area
        };
        Clear.render(outside, buffer);
        self.map = frame::pane(outside, buffer, Line::default(), "", false, theme);
        let map = self.map;
        // A Braille cell has two dots across and four down.
        let dots = |rect: &layout::Rect| {
            let scaled = |at: usize, whole: usize, dots: u16| {
                (at.min(whole - 1) * usize::from(dots) / whole) as u16
            };
            let across = scaled(rect.x, layout.width, 2 * map.width)
                ..=scaled(rect.right() - 1, layout.width, 2 * map.width);
            let down = scaled(rect.y, layout.height, 4 * map.height)
                ..=scaled(rect.bottom() - 1, layout.height, 4 * map.height);
            down.flat_map(move |y| across.clone().map(move |x| (x, y)))
        };
        let cell = |(x, y): (u16, u16)| Position::new(map.x + x / 2, map.y + y / 4);
        let mut patterns = vec![0; map.area() as usize];
        for (x, y) in layout.boxes.iter().flat_map(dots) {
            let bits = [[0x01, 0x02, 0x04, 0x40], [0x08, 0x10, 0x20, 0x80]];
            patterns[usize::from(y / 4 * map.width + x / 2)] |=
                bits[usize::from(x % 2)][usize::from(y % 4)];
        }
        for (at, pattern) in map
            .positions()
            .zip(patterns)
            .filter(|&(_, pattern)| pattern != 0)
        {
            buffer[at]
                .set_char(char::from_u32(0x2800 + pattern).unwrap_or(' '))
                .set_style(theme.dim);
        }
        for dot in dots(&view) {
            buffer[cell(dot)].set_style(theme.mention);
        }
        for &(node, style) in marked {
            for dot in dots(&layout.boxes[node]) {
                buffer[cell(dot)].set_style(style.not_dim());
            }
        }
    }
}
