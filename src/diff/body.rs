//! A function in the form in which it is compared: blocks of statements, each a row of atoms.
//!
//! Reading a listing into this form removes a version's spelling and replaces each local name by
//! a number. Nothing after that knows whether it works on IR, MIR or assembly.

use std::ops::Range;

use super::class::Class;
use super::key::{self, Key};
use crate::listing::Span;

/// Stands for "no statement", "no block" or "no name" in the flat tables of indices.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomKind {
    /// Compared by its key.
    Word,
    /// Its key is the number of a name, which is compared through the binding of A's names to B's.
    Def,
    Use,
}

#[derive(Clone, Copy, Debug)]
pub struct Atom {
    pub key: Key,
    pub span: Span,
    /// The operand that it belongs to. It ties an attribute to its parameter, and the value of a
    /// PHI to its block.
    pub slot: u16,
    pub kind: AtomKind,
    pub class: Class,
}

impl Atom {
    /// Whether it is part of what the statement computes, and not a decoration on it.
    pub fn is_code(&self) -> bool {
        matches!(self.class, Class::Code | Class::Registers)
    }

    pub fn is_operand(&self) -> bool {
        self.kind == AtomKind::Use && self.class == Class::Code
    }

    /// Its key with names made anonymous.
    pub fn blind(&self) -> Key {
        match self.kind {
            AtomKind::Word => self.key,
            kind => kind as Key,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The signature, which defines the parameters. Always the first statement.
    Header,
    /// Opens every block, even one with no label in the text.
    Label,
    Instruction,
    /// A case of the `switch` above.
    Case,
    /// A line that is no instruction, and whose coming or going is of this class.
    Note(Class),
}

/// What the order of a statement's operands means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Fixed,
    /// Its two operands can be exchanged.
    Commutes,
    /// `exact` describes it with its two operands exchanged: `a > b` as `b < a`.
    Mirrored,
    /// The slots after the first are a PHI's entries, in any order, each ending in its block.
    Entries,
}

#[derive(Clone, Debug)]
pub struct Statement {
    /// Where it starts; `NONE` if the text only implies it.
    pub line: u32,
    /// The lines that are shown with it: its own, and the blank and comment lines under it. Of
    /// statements that share a line, only the first has it here.
    pub lines: Range<u32>,
    pub atoms: Range<u32>,
    pub block: u32,
    pub role: Role,
    pub order: Order,
    /// It neither touches memory nor traps, so its place in its block means nothing.
    pub pure: bool,
    pub opcode: Key,
    /// What it computes from its operands. Equal for all forms of one computation.
    pub exact: Key,
    /// As `exact`, but blind to physical registers.
    pub shape: Key,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub statements: Range<u32>,
    /// In the order in which the block names them.
    pub successors: Vec<u32>,
    /// The block that follows in the text, if control can run on into it.
    pub falls_into: Option<u32>,
}

/// The first block holds what the text has between the header and the code, and the last what it
/// has after the code. The function's own blocks lie between them, the entry first.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub statements: Vec<Statement>,
    pub blocks: Vec<Block>,
    pub atoms: Vec<Atom>,
    pub names: usize,
}

impl Statement {
    /// The class of its coming or going.
    pub fn class(&self) -> Class {
        match self.role {
            Role::Note(class) => class,
            _ => Class::Code,
        }
    }

    /// Digests its operands so that every form of one computation gives the same key.
    pub fn digest(&self, operands: impl DoubleEndedIterator<Item = Key>) -> Key {
        match self.order {
            Order::Fixed => key::ordered(operands),
            Order::Mirrored => key::ordered(operands.rev()),
            Order::Commutes | Order::Entries => key::unordered(operands),
        }
    }
}

impl Body {
    pub fn statement(&self, index: u32) -> &Statement {
        &self.statements[index as usize]
    }

    pub fn block(&self, index: u32) -> &Block {
        &self.blocks[index as usize]
    }

    pub fn atoms_of(&self, index: u32) -> &[Atom] {
        let atoms = &self.statement(index).atoms;
        &self.atoms[atoms.start as usize..atoms.end as usize]
    }

    /// The names that a statement defines, in order.
    pub fn definitions(&self, index: u32) -> impl Iterator<Item = u32> + Clone {
        let atoms = self.atoms_of(index).iter();
        atoms
            .filter(|atom| atom.kind == AtomKind::Def)
            .map(|atom| atom.key as u32)
    }

    /// Every block, those that the entry reaches first and in reverse postorder, which neither
    /// names nor the layout of the text can change.
    pub fn walk(&self) -> Vec<u32> {
        let mut seen = vec![false; self.blocks.len()];
        let mut order = Vec::with_capacity(self.blocks.len());
        for root in 0..self.blocks.len() as u32 {
            if std::mem::replace(&mut seen[root as usize], true) {
                continue;
            }
            let first = order.len();
            let mut stack = vec![(root, self.block(root).successors.iter())];
            while let Some((block, successors)) = stack.last_mut() {
                match successors.next() {
                    Some(&next) if !std::mem::replace(&mut seen[next as usize], true) => {
                        stack.push((next, self.block(next).successors.iter()));
                    }
                    Some(_) => {}
                    None => {
                        order.push(*block);
                        stack.pop();
                    }
                }
            }
            order[first..].reverse();
        }
        order
    }
}
