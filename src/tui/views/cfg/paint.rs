//! The colours of the graph: changes, damage and kinds of edge, then an overlay, then the selection.
//! An overlay also puts a sign on each box that it colours, so that it shows without colour.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::scene::{Request, Scene};
use crate::layout::canvas::Ink;
use crate::layout::{Change, Link, Point, Zoom};
use crate::listing::EdgeKind;
use crate::tui::document::listing_marks;
use crate::tui::theme::{Syntax, Theme};
use crate::tui::widgets::graph::GraphWindow;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Overlay {
    #[default]
    None,
    Dominators,
    PostDominators,
    LoopDepth,
    Divergence,
}

impl Overlay {
    pub fn next(self) -> Overlay {
        match self {
            Overlay::None => Overlay::Dominators,
            Overlay::Dominators => Overlay::PostDominators,
            Overlay::PostDominators => Overlay::LoopDepth,
            Overlay::LoopDepth => Overlay::Divergence,
            Overlay::Divergence => Overlay::None,
        }
    }

    pub fn legend(self) -> Option<&'static str> {
        Some(match self {
            Overlay::None => return None,
            Overlay::Dominators => "D dominates this block · d is dominated by it",
            Overlay::PostDominators => "P post-dominates it · p is post-dominated by it",
            Overlay::LoopDepth => "1, 2, …: the depth of loops",
            Overlay::Divergence => "≠ divergent branch or value",
        })
    }
}

pub struct Painter<'a> {
    pub path: &'a super::Path,
    pub request: &'a Request,
    pub scene: &'a Scene,
    pub theme: &'a Theme,
    pub overlay: Overlay,
    pub selected: Option<usize>,
    /// The links that the next move up or down would take.
    pub chosen: [Option<usize>; 2],
    pub cursor_line: usize,
}

impl Painter<'_> {
    pub fn draw(&self, window: &mut GraphWindow, buffer: &mut Buffer, minimap: bool) {
        let Scene {
            diagram, layout, ..
        } = self.scene;
        let is_chosen = |link: &Link| {
            self.chosen
                .iter()
                .flatten()
                .any(|&id| std::ptr::eq(link, &diagram.links[id]))
        };
        let priority = |link: &Link| match link.change {
            _ if is_chosen(link) => 3,
            Change::Removed => 0,
            Change::Added => 2,
            _ => 1,
        };
        window.draw(buffer, diagram, layout, priority, |ink| match ink {
            Ink::Link(id) if self.chosen.contains(&Some(id as usize)) => self.theme.accent.bold(),
            Ink::Link(id) => self.link(&diagram.links[id as usize]),
            Ink::Border(node) | Ink::Name(node) if self.selected == Some(node as usize) => {
                match (ink, diagram.zoom) {
                    (Ink::Name(_), _) | (_, Zoom::Dots) => self.theme.badge,
                    _ => self.node(node as usize).unwrap_or(self.theme.accent).bold(),
                }
            }
            Ink::Border(node) if diagram.zoom == Zoom::Dots => {
                self.node(node as usize).unwrap_or_default()
            }
            Ink::Border(node) | Ink::Tags(node) => {
                self.node(node as usize).unwrap_or(self.theme.dim)
            }
            Ink::Name(node) => self.node(node as usize).unwrap_or_default().bold(),
            Ink::Row(node, row) if !diagram.nodes[node as usize].rows[row as usize].is_code => {
                self.theme.error
            }
            Ink::Row(..) | Ink::Blank => Style::new(),
        });
        let view = window.view();
        for (node, rect) in layout
            .boxes
            .iter()
            .enumerate()
            .filter(|(_, rect)| rect.meets(&view))
        {
            let corner = Point {
                x: rect.right() - 1,
                y: rect.y,
            };
            if let Some(((sign, style), at)) = self.sign(node).zip(window.on_screen(corner)) {
                buffer[at].set_char(sign).set_style(style.bold());
            }
            self.code(node, window, buffer);
        }
        if minimap {
            let changed = self
                .scene
                .remarkable()
                .into_iter()
                .map(|node| (node, self.node(node).unwrap_or(self.theme.warning)));
            let marked: Vec<_> = changed
                .chain(self.selected.map(|node| (node, self.theme.badge)))
                .collect();
            window.minimap(buffer, layout, &marked, self.theme);
        }
    }

    fn link(&self, link: &Link) -> Style {
        let block = |node: usize| self.scene.diagram.nodes[node].block;
        match (link.change, link.kind) {
            _ if block(link.from)
                .zip(block(link.to))
                .is_some_and(|edge| self.path.contains(&edge)) =>
            {
                self.theme.good.bold()
            }
            _ if !self.path.is_empty() => self.theme.dim,
            (Change::Added, _) => self.theme.good.bold(),
            (Change::Removed, _) => self.theme.error,
            _ if link.back => self.theme.syntax(Syntax::Keyword),
            (_, EdgeKind::True) => self.theme.syntax(Syntax::Type),
            (_, EdgeKind::False) => self.theme.syntax(Syntax::Number),
            _ => self.theme.dim,
        }
    }

    /// None for a box with nothing to remark on.
    fn node(&self, index: usize) -> Option<Style> {
        let node = &self.scene.diagram.nodes[index];
        match node.change {
            _ if self.path.iter().any(|&(from, _)| Some(from) == node.block) => {
                Some(self.theme.good)
            }
            _ if !self.path.is_empty() => Some(self.theme.dim),
            _ if node.damaged => Some(self.theme.error),
            Change::Removed => Some(self.theme.error),
            _ if self.overlay != Overlay::None => self.sign(index).map(|(_, style)| style),
            Change::Added => Some(self.theme.good),
            Change::Edited => Some(self.theme.warning),
            Change::Same => node.irreducible.then(|| self.theme.syntax(Syntax::Keyword)),
        }
    }

    fn sign(&self, index: usize) -> Option<(char, Style)> {
        let Scene { flow, diagram, .. } = self.scene;
        let number = |node: usize| diagram.nodes[node].block.map(|block| flow.number(block));
        let (block, theme) = (number(index)?, self.theme);
        let (tree, [above, below]) = match self.overlay {
            Overlay::None => {
                let edited =
                    diagram.nodes[index].change == Change::Edited && diagram.zoom != Zoom::Dots;
                return edited.then_some(('~', theme.warning));
            }
            Overlay::Dominators => (&flow.dominators, ['D', 'd']),
            Overlay::PostDominators => (&flow.post_dominators, ['P', 'p']),
            Overlay::Divergence => {
                return diagram.nodes[index]
                    .divergent
                    .then_some(('≠', theme.warning));
            }
            Overlay::LoopDepth => {
                let depth = flow.loops.depth(block);
                let hues = [
                    theme.syntax(Syntax::Type),
                    theme.good,
                    theme.warning,
                    theme.syntax(Syntax::Number),
                    theme.error,
                ];
                return Some((
                    char::from_digit(depth as u32, 10).unwrap_or('+'),
                    hues[depth.checked_sub(1)?.min(4)],
                ));
            }
        };
        match number(self.selected?)? {
            selected if selected == block => None,
            selected if tree.dominates(block, selected) => Some((above, theme.warning)),
            selected => tree
                .dominates(selected, block)
                .then(|| (below, theme.syntax(Syntax::Type))),
        }
    }

    /// Colours the instructions in a box as the code view does.
    fn code(&self, node: usize, window: &GraphWindow, buffer: &mut Buffer) {
        let (rect, listing) = (self.scene.layout.boxes[node], &*self.request.shown.listing);
        let rows = self.scene.diagram.nodes[node].rows.iter().zip(rect.y + 2..);
        let view = window.view();
        for (row, y) in rows.filter(|(row, y)| row.is_code && (view.y..view.bottom()).contains(y)) {
            let mut paint = |columns: std::ops::Range<usize>, style| {
                let cells = (columns.start..columns.end.min(rect.width - 4)).filter_map(|x| {
                    window.on_screen(Point {
                        x: rect.x + 2 + x,
                        y,
                    })
                });
                cells.for_each(|at| buffer.set_style(Rect::new(at.x, at.y, 1, 1), style));
            };
            let indent = listing.line(row.line).find(&row.text).unwrap_or(0);
            for (range, style) in listing_marks(listing, row.line, self.theme) {
                paint(
                    range.start.saturating_sub(indent)..range.end.saturating_sub(indent),
                    style,
                );
            }
            if row.line == self.cursor_line {
                paint(0..rect.width, self.theme.cursor_line);
            }
            let result = listing
                .instruction_at(row.line)
                .and_then(|id| listing[id].result);
            if result
                .zip(self.request.divergence.as_ref())
                .is_some_and(|(value, known)| known.has_value(value))
                && let Some(at) = window.on_screen(Point { x: rect.x + 1, y })
            {
                buffer[at].set_char('≠').set_style(self.theme.warning);
            }
        }
    }
}
