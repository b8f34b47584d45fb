//! What to draw, with no positions yet.

use unicode_width::UnicodeWidthChar;

use crate::listing::{BlockId, EdgeKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Zoom {
    /// A dot for each block
    Dots,
    /// A box with each block's name
    #[default]
    Names,
    /// A box with each block's instructions
    Instructions,
}

/// How something differs from the step or variant before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Change {
    #[default]
    Same,
    Added,
    Removed,
    Edited,
}

/// Node 0 goes at the top. No two links have the same ends.
#[derive(Clone, Debug, Default)]
pub struct Diagram {
    pub title: String,
    pub zoom: Zoom,
    pub nodes: Vec<Node>,
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    /// Shown after the name: `irreducible`, `12 blocks`.
    pub tags: String,
    pub rows: Vec<Row>,
    /// The block that it stands for: the header of a folded loop, none for a removed block.
    pub block: Option<BlockId>,
    pub change: Change,
    pub damaged: bool,
    pub irreducible: bool,
    pub folded: bool,
    /// It ends in a divergent branch.
    pub divergent: bool,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub text: String,
    /// The line of the listing that it is about.
    pub line: usize,
    /// It is that line's code, not a remark on it.
    pub is_code: bool,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub from: usize,
    pub to: usize,
    pub kind: EdgeKind,
    /// The values of a switch's cases.
    pub label: String,
    /// It closes a loop.
    pub back: bool,
    pub change: Change,
}

impl Diagram {
    /// A key that sorts `bb.9` before `bb.10`, and the first node before all. Junctions, which come
    /// after the nodes, have no name.
    pub(super) fn rank(&self, node: usize) -> (bool, &str, usize, &str) {
        let name = self.nodes.get(node).map_or("", |node| &node.name);
        let (stem, rest) = name.split_at(
            name.find(|c: char| c.is_ascii_digit())
                .unwrap_or(name.len()),
        );
        (
            node != 0,
            stem,
            rest.bytes().take_while(u8::is_ascii_digit).count(),
            rest,
        )
    }

    /// For each link, its label if that can stand by the arrowhead, which no other link then shares.
    pub(super) fn labels(&self) -> Vec<&str> {
        let mut entering = vec![0; self.nodes.len()];
        self.links
            .iter()
            .filter(|link| !link.back)
            .for_each(|link| entering[link.to] += 1);
        self.links
            .iter()
            .map(|link| {
                if entering[link.to] == 1 && !link.back {
                    &link.label
                } else {
                    ""
                }
            })
            .collect()
    }
}

impl Link {
    pub fn new(from: usize, to: usize) -> Link {
        Link {
            from,
            to,
            kind: EdgeKind::Jump,
            label: String::new(),
            back: false,
            change: Change::Same,
        }
    }
}

/// Text beyond this many cells is cut off.
const WIDEST: usize = 84;

impl Node {
    /// The name, after a sign for its change that shows without colour too.
    pub fn heading(&self) -> String {
        let sign = match self.change {
            Change::Added => "+ ",
            Change::Removed => "- ",
            Change::Same | Change::Edited => "",
        };
        format!("{sign}{}", self.name)
    }

    pub(super) fn tag(&mut self, tag: &str) {
        self.tags += if self.tags.is_empty() { "" } else { ", " };
        self.tags += tag;
    }

    /// Width and height. Widths come in steps, so that a small edit seldom moves a neighbour.
    pub(super) fn size(&self, zoom: Zoom) -> (usize, usize) {
        if zoom == Zoom::Dots {
            return (1, 1);
        }
        let width = |text: &str| {
            printable(text)
                .take(WIDEST)
                .map(|(_, cells)| cells)
                .sum::<usize>()
        };
        let tags = if self.tags.is_empty() {
            0
        } else {
            2 + width(&self.tags)
        };
        let widest = self
            .rows
            .iter()
            .map(|row| width(&row.text))
            .fold(width(&self.heading()) + tags, usize::max);
        let step = if self.rows.is_empty() { 4 } else { 8 };
        (
            (widest.clamp(7, WIDEST) + 5).next_multiple_of(step) - 1,
            3 + self.rows.len(),
        )
    }
}

/// The characters of a text with their widths. What a terminal would obey, or not show, is replaced.
pub(super) fn printable(text: &str) -> impl Iterator<Item = (char, usize)> {
    text.chars().map(|c| match c.width() {
        _ if c == '\t' => (' ', 1),
        Some(cells @ (1 | 2)) if !matches!(c, '\u{fffe}' | '\u{ffff}') => (c, cells),
        _ => ('\u{fffd}', 1),
    })
}
