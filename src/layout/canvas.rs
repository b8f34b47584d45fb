//! Paints any part of a layout as terminal cells. Each cell says what it belongs to, so that a view
//! can colour it and find what was clicked.
//!
//! Lines are joined only in a cell where one of them turns. Elsewhere they merely cross, and the
//! vertical one passes over. Back edges are double lines, and removed edges dashed.

use std::io::{self, Write};

use super::diagram::printable;
use super::{Change, Diagram, Layout, Link, Point, Rect, Zoom};
use crate::listing::EdgeKind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ink {
    #[default]
    Blank,
    Link(u32),
    Border(u32),
    Name(u32),
    Tags(u32),
    /// A node, and one of its rows.
    Row(u32, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// None under the right half of a wide character.
    pub glyph: Option<char>,
    pub ink: Ink,
}

const UP: u8 = 1;
const DOWN: u8 = 2;
const LEFT: u8 = 4;
const RIGHT: u8 = 8;

/// The lines through one cell.
#[derive(Clone, Copy, Default)]
struct Lines {
    sides: u8,
    turns: bool,
    /// The link on top, vertical and horizontal.
    links: [Option<u32>; 2],
}

pub struct Canvas {
    view: Rect,
    cells: Vec<Cell>,
}

impl Canvas {
    /// Where links share cells, the one with the highest `priority` shows.
    pub fn paint(
        diagram: &Diagram,
        layout: &Layout,
        view: Rect,
        priority: impl Fn(&Link) -> u8,
    ) -> Canvas {
        let blank = Cell {
            glyph: Some(' '),
            ink: Ink::Blank,
        };
        let mut canvas = Canvas {
            view,
            cells: vec![blank; view.width * view.height],
        };
        let shows = |route: &[Point]| {
            route.iter().any(|p| p.y >= view.y) && route.iter().any(|p| p.y < view.bottom())
        };
        let mut links: Vec<_> = (0..diagram.links.len())
            .filter(|&link| shows(&layout.routes[link]))
            .collect();
        links.sort_by_key(|&link| {
            (
                priority(&diagram.links[link]),
                diagram.links[link].change != Change::Removed,
            )
        });
        canvas.lines(diagram, layout, &links);
        for (node, rect) in layout
            .boxes
            .iter()
            .enumerate()
            .filter(|(_, rect)| rect.meets(&view))
        {
            canvas.node(diagram, node, rect);
        }
        if diagram.zoom != Zoom::Dots {
            let labels = diagram.labels();
            links
                .iter()
                .for_each(|&link| canvas.ends(diagram, layout, link, labels[link]));
        }
        canvas
    }

    pub fn rows(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunks(self.view.width.max(1))
    }

    fn index(&self, point: Point) -> Option<usize> {
        self.view
            .contains(point)
            .then(|| (point.y - self.view.y) * self.view.width + point.x - self.view.x)
    }

    fn put(&mut self, x: usize, y: usize, glyph: impl Into<Option<char>>, ink: Ink) {
        if let Some(index) = self.index(Point { x, y }) {
            self.cells[index] = Cell {
                glyph: glyph.into(),
                ink,
            };
        }
    }

    /// Writes text up to the column `end`, and returns the column after it.
    fn text(&mut self, mut x: usize, y: usize, end: usize, text: &str, ink: Ink) -> usize {
        let mut characters = printable(text).peekable();
        while let Some((glyph, width)) = characters.next().filter(|_| x < end) {
            if x + width + usize::from(characters.peek().is_some()) > end {
                self.put(x, y, '…', ink);
                return end;
            }
            self.put(x, y, glyph, ink);
            if width == 2 {
                self.put(x + 1, y, None, ink);
            }
            x += width;
        }
        x
    }

    fn lines(&mut self, diagram: &Diagram, layout: &Layout, links: &[usize]) {
        let view = self.view;
        let mut lines = vec![Lines::default(); self.cells.len()];
        for &link in links {
            for pair in layout.routes[link].windows(2) {
                let (from, to) = (pair[0], pair[1]);
                let (first, last) = (
                    Point {
                        x: from.x.min(to.x),
                        y: from.y.min(to.y),
                    },
                    Point {
                        x: from.x.max(to.x),
                        y: from.y.max(to.y),
                    },
                );
                let horizontal = from.y == to.y;
                let (backward, onward) = if horizontal {
                    (LEFT, RIGHT)
                } else {
                    (UP, DOWN)
                };
                for x in first.x.max(view.x)..(last.x + 1).min(view.right()) {
                    for y in first.y.max(view.y)..(last.y + 1).min(view.bottom()) {
                        let point = Point { x, y };
                        let cell = &mut lines[(y - view.y) * view.width + x - view.x];
                        cell.sides |= if point == first { 0 } else { backward }
                            | if point == last { 0 } else { onward };
                        cell.turns |= point == first || point == last;
                        cell.links[usize::from(horizontal)] = Some(link as u32);
                        if cell.turns {
                            cell.links = [Some(link as u32); 2];
                        }
                    }
                }
            }
        }
        for (cell, lines) in self.cells.iter_mut().zip(lines) {
            let Some(id) = lines.links[0].or(lines.links[1]) else {
                continue;
            };
            let sides = if lines.turns || lines.links[0].is_none() {
                lines.sides
            } else {
                UP | DOWN
            };
            let link = &diagram.links[id as usize];
            let glyphs = match link.change {
                Change::Removed => " ╎╎╎╌╯╮┤╌╰╭├╌┴┬┼",
                _ if link.back => " ║║║═╝╗╣═╚╔╠═╩╦╬",
                _ => " │││─╯╮┤─╰╭├─┴┬┼",
            };
            *cell = Cell {
                glyph: glyphs.chars().nth(sides.into()),
                ink: Ink::Link(id),
            };
        }
    }

    fn node(&mut self, diagram: &Diagram, index: usize, rect: &Rect) {
        let (node, id) = (&diagram.nodes[index], index as u32);
        if diagram.zoom == Zoom::Dots {
            let dot = match node.change {
                _ if node.damaged => '✗',
                Change::Added => '+',
                Change::Removed => '○',
                _ if node.folded => '◉',
                _ if node.irreducible => '◆',
                _ => '●',
            };
            return self.put(rect.x, rect.y, dot, Ink::Border(id));
        }
        let frame = match node.change {
            Change::Removed => [['╭', '╌', '╮'], ['╎', ' ', '╎'], ['╰', '╌', '╯']],
            _ if node.damaged => [['┏', '━', '┓'], ['┃', ' ', '┃'], ['┗', '━', '┛']],
            _ if node.folded => [['╔', '═', '╗'], ['║', ' ', '║'], ['╚', '═', '╝']],
            _ => [['╭', '─', '╮'], ['│', ' ', '│'], ['╰', '─', '╯']],
        };
        let part = |at: usize, start: usize, end: usize| {
            usize::from(at > start) + usize::from(at + 1 == end)
        };
        let (left, end) = (rect.x + 2, rect.right() - 2);
        for y in rect.y.max(self.view.y)..rect.bottom().min(self.view.bottom()) {
            for x in rect.x..rect.right() {
                self.put(
                    x,
                    y,
                    frame[part(y, rect.y, rect.bottom())][part(x, rect.x, rect.right())],
                    Ink::Border(id),
                );
            }
            if y == rect.y + 1 {
                let after = self.text(left, y, end, &node.heading(), Ink::Name(id));
                self.text(after + 2, y, end, &node.tags, Ink::Tags(id));
            } else if let Some(row) = (y - rect.y)
                .checked_sub(2)
                .filter(|&row| row < node.rows.len())
            {
                self.text(left, y, end, &node.rows[row].text, Ink::Row(id, row as u32));
            }
        }
    }

    /// Draws a link's port, its arrowhead and its label on the borders of its boxes.
    fn ends(&mut self, diagram: &Diagram, layout: &Layout, id: usize, label: &str) {
        let (link, ink) = (&diagram.links[id], Ink::Link(id as u32));
        let [start, .., end] = layout.routes[id][..] else {
            return;
        };
        let port = match link.kind {
            EdgeKind::True if link.change != Change::Removed => 'T',
            EdgeKind::False if link.change != Change::Removed => 'F',
            _ if link.back => '╥',
            _ => '┬',
        };
        // Three links leave by one port, which then belongs to none of them.
        let lettered = |cell: &Cell| matches!((cell.ink, cell.glyph), (Ink::Link(_), Some(glyph)) if glyph != port);
        let shared = self
            .index(start)
            .is_some_and(|index| lettered(&self.cells[index]));
        self.put(start.x, start.y, if shared { '┬' } else { port }, ink);
        let target = layout.boxes[link.to];
        self.put(end.x, end.y, if end.y == target.y { '▼' } else { '▶' }, ink);
        if end.y == target.y {
            self.text(end.x + 1, end.y, target.right() - 1, label, ink);
        }
    }
}

/// Writes the whole picture, a strip at a time, as plain text.
pub fn write(diagram: &Diagram, layout: &Layout, out: &mut impl Write) -> io::Result<()> {
    // Each strip looks at every link, so there should be few; but small ones stay in the cache.
    let strip = (layout.height / 100)
        .max(16)
        .min((1 << 22) / layout.width.max(1) + 1);
    for y in (0..layout.height).step_by(strip) {
        let view = Rect {
            x: 0,
            y,
            width: layout.width,
            height: strip.min(layout.height - y),
        };
        for row in Canvas::paint(diagram, layout, view, |_| 0).rows() {
            let used = row
                .iter()
                .rposition(|cell| cell.ink != Ink::Blank)
                .map_or(0, |last| last + 1);
            writeln!(
                out,
                "{}",
                row[..used]
                    .iter()
                    .filter_map(|cell| cell.glyph)
                    .collect::<String>()
            )?;
        }
    }
    Ok(())
}
