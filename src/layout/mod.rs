//! Draws a graph as boxes and routed edges on a grid of terminal cells.
//!
//! A [`Diagram`] says what to draw, a [`Layout`] where, and `canvas`, `dot` and `svg` render the two.
//! The layout makes one pass from the top, and places each layer knowing only those above it. There
//! is no crossing minimisation and no dummy node, so the cost is near linear, and a change to a graph
//! leaves what is above it alone: the picture stays still from one step to the next.

pub mod canvas;
pub mod cfg;
mod channel;
mod diagram;
pub mod dot;
mod layers;
pub mod phi;
mod place;
mod space;
pub mod svg;
#[cfg(test)]
mod tests;
mod trunk;

pub use diagram::{Change, Diagram, Link, Node, Row, Zoom};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Point {
    pub x: usize,
    pub y: usize,
}

/// A box's cells, its border included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

impl Rect {
    pub fn right(&self) -> usize {
        self.x + self.width
    }

    pub fn bottom(&self) -> usize {
        self.y + self.height
    }

    pub fn contains(&self, point: Point) -> bool {
        (self.x..self.right()).contains(&point.x) && (self.y..self.bottom()).contains(&point.y)
    }

    pub fn meets(&self, other: &Rect) -> bool {
        self.x < other.right()
            && other.x < self.right()
            && self.y < other.bottom()
            && other.y < self.bottom()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// One for each node.
    pub boxes: Vec<Rect>,
    /// The corners of each link: from its source's bottom border to its target's top border, or to
    /// its left border if it goes back up. Links to one target merge, and so share cells.
    pub routes: Vec<Vec<Point>>,
    pub width: usize,
    pub height: usize,
}
