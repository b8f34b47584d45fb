//! Compares two listings by structure, and says what is left once names, numbers, the order of
//! blocks and a version's spelling are set aside.
//!
//! `read` turns each function into a body of atoms; `pair` proposes which statement is which;
//! `binding` derives which name is which; `check` verifies each pair; `rows` lays out the result.
//! Only `pair` guesses, and a wrong guess can lengthen a diff but never hide a difference.

mod binding;
mod body;
mod check;
mod class;
mod globals;
mod gloss;
mod key;
mod pair;
pub mod parting;
#[cfg(test)]
mod properties;
mod read;
mod rows;
mod sections;
mod sequence;
pub mod sides;
mod stubs;
pub mod summary;
mod tally;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use class::{Class, Classes};
pub use gloss::gloss;
pub use tally::Tally;

use crate::listing::{FunctionId, Listing};

/// Two listings, aligned. Throughout, index 0 of a pair is the first listing (A) and 1 is B.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// The module's own lines first, then variables and functions in B's order.
    pub sections: Vec<Section>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Subject {
    Function,
    Variable,
    /// What lies outside functions and variables; the whole of a text in no known language.
    Module,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub subject: Subject,
    /// None on a side that lacks it. Two different names mean that it was renamed.
    pub names: [Option<String>; 2],
    pub functions: [Option<FunctionId>; 2],
    pub rows: Vec<Row>,
}

/// A line of A level with a line of B, or a line of one of them alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Counted from 0.
    pub lines: [Option<u32>; 2],
    pub change: Change,
    /// Empty exactly if `change` is `Same`.
    pub classes: Classes,
    /// Whether it counts as an instruction: labels, headers and directives do not.
    pub is_instruction: bool,
    /// By side, then by column.
    pub highlights: Box<[Highlight]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// One side may lack the line, if it is blank, a comment or mere spelling.
    Same,
    Changed,
    Removed,
    Added,
    /// A line of A that stands on this line of B.
    MovedTo(u32),
    /// A line of B that stood on this line of A.
    MovedFrom(u32),
}

/// A part of a line that differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Highlight {
    pub side: usize,
    /// In bytes.
    pub columns: Range<usize>,
    pub class: Class,
}

impl Diff {
    pub fn new(a: &Listing, b: &Listing) -> Self {
        Self {
            sections: sections::compare([a, b]),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.sections.iter().flat_map(|section| &section.rows)
    }

    /// Whether there is a difference of one of these classes.
    pub fn differs(&self, classes: Classes) -> bool {
        self.sections.iter().any(|section| section.differs(classes))
    }
}

impl Section {
    /// Its name in B, or else in A; empty for the module.
    pub fn name(&self) -> &str {
        self.names
            .iter()
            .flatten()
            .next_back()
            .map_or("", String::as_str)
    }

    pub fn differs(&self, classes: Classes) -> bool {
        self.rows.iter().any(|row| row.differs(classes))
    }
}

impl Row {
    pub fn differs(&self, classes: Classes) -> bool {
        self.classes.intersects(classes)
    }
}

impl Change {
    pub fn is_move(self) -> bool {
        matches!(self, Self::MovedTo(_) | Self::MovedFrom(_))
    }
}
