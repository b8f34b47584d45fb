//! Appends atoms, statements and blocks to a body, numbers its names, and shares out its lines.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::address::Layouts;
use super::scope::Scope;
use crate::diff::body::{Atom, AtomKind, Block, Body, NONE, Order, Role, Statement};
use crate::diff::class::Class;
use crate::diff::key::{self, Key, mix};
use crate::listing::{Span, SymbolId, Token};

/// What a statement's language knows of it, beyond its atoms.
#[derive(Clone, Copy)]
pub struct Traits {
    pub order: Order,
    pub pure: bool,
    /// By default, its first word.
    pub opcode: Option<Key>,
    /// By default, its code atoms with the names left out.
    pub meaning: Option<Key>,
}

pub struct Writer<'a> {
    pub scope: &'a Scope<'a>,
    /// Those of the open statement.
    pub atoms: Vec<Atom>,
    pub slot: u16,
    /// Values that are only another name for a value.
    pub aliases: FxHashMap<SymbolId, SymbolId>,
    pub layouts: Layouts,
    body: Body,
    names: FxHashMap<Key, u32>,
    /// The lines before this one belong to some statement.
    taken: u32,
    /// The statement that gets the lines which turn out to hold no statement.
    owner: Option<usize>,
}

impl<'a> Writer<'a> {
    pub fn new(scope: &'a Scope<'a>, first_line: usize) -> Self {
        Self {
            scope,
            atoms: Vec::new(),
            slot: 0,
            aliases: FxHashMap::default(),
            layouts: Layouts::default(),
            body: Body::default(),
            names: FxHashMap::default(),
            taken: first_line as u32,
            owner: None,
        }
    }

    pub fn reserve(&mut self, lines: usize) {
        self.body.statements.reserve(lines + 3);
        self.body.atoms.reserve(lines * 8);
        self.names.reserve(lines);
    }

    pub fn text(&self, token: &Token) -> &'a str {
        self.scope.listing.str(token.span)
    }

    pub fn push(&mut self, kind: AtomKind, key: Key, span: Span, class: Class) {
        self.atoms.push(Atom {
            key,
            span,
            slot: self.slot,
            kind,
            class,
        });
    }

    pub fn word(&mut self, key: Key, span: Span, class: Class) {
        self.push(AtomKind::Word, key, span, class);
    }

    pub fn spelled(&mut self, token: &Token, class: Class) {
        self.word(key::of_text(self.text(token)), token.span, class);
    }

    /// A decoration on the whole statement, whose place among the operands means nothing.
    pub fn overall(&mut self, key: Key, span: Span, class: Class) {
        let slot = std::mem::take(&mut self.slot);
        self.word(key, span, class);
        self.slot = slot;
    }

    /// A name that is no symbol of the listing, such as a stack slot.
    pub fn name(&mut self, kind: AtomKind, identity: Key, span: Span, class: Class) {
        let next = self.names.len() as u32;
        let name = *self.names.entry(identity).or_insert(next);
        self.push(kind, name.into(), span, class);
    }

    pub fn local(&mut self, kind: AtomKind, symbol: SymbolId, span: Span, class: Class) {
        self.name(kind, symbol.0.into(), span, class);
    }

    /// Replaces the atoms from `first` on by one word that ends with `last`.
    pub fn collapse(&mut self, first: usize, key: Key, last: Span) {
        let span = self
            .atoms
            .get(first)
            .map_or(last, |atom| atom.span.to(last));
        self.atoms.truncate(first);
        self.word(key, span, Class::Code);
    }

    /// The symbols behind the names, by number.
    pub fn symbols(&self) -> Vec<SymbolId> {
        let mut symbols = vec![SymbolId(NONE); self.names.len()];
        for (&identity, &name) in &self.names {
            symbols[name as usize] = SymbolId(identity as u32);
        }
        symbols
    }

    pub fn taken(&self) -> usize {
        self.taken as usize
    }

    /// Gives the lines before `end` that have no statement yet to the latest one in the text.
    pub fn keep_until(&mut self, end: usize) {
        if let Some(owner) = self.owner.filter(|_| end as u32 > self.taken) {
            self.body.statements[owner].lines.end = end as u32;
            self.taken = end as u32;
        }
    }

    /// Leaves these lines to no statement.
    pub fn skip(&mut self, lines: Range<usize>) {
        self.keep_until(lines.start);
        (self.owner, self.taken) = (None, lines.end as u32);
    }

    /// Makes a statement of the open atoms.
    pub fn close(&mut self, role: Role, line: u32, traits: Traits) {
        let index = self.body.statements.len();
        let mut lines = self.taken..self.taken;
        if role == Role::Header && line != NONE {
            // What is compared may start with the comment above it.
            let first = self
                .atoms
                .iter()
                .map(|atom| atom.span)
                .min_by_key(|span| span.start);
            lines = first.map_or(line, |span| {
                line.min(self.scope.listing.line_of(span) as u32)
            })..line + 1;
        } else if line != NONE && line >= self.taken {
            self.keep_until(line as usize);
            lines = self.taken..line + 1;
        }
        if !lines.is_empty() {
            (self.owner, self.taken) = (Some(index), lines.end);
        }

        let (exact, shape) = match traits.meaning {
            Some(meaning) => (meaning, meaning),
            None => self.keys(role, traits.order),
        };
        let first_word = || self.atoms.iter().find(|atom| atom.kind == AtomKind::Word);
        let start = self.body.atoms.len() as u32;
        self.body.statements.push(Statement {
            line,
            lines,
            atoms: start..start + self.atoms.len() as u32,
            block: self.body.blocks.len().saturating_sub(1) as u32,
            role,
            order: traits.order,
            pure: traits.pure,
            opcode: (traits.opcode).unwrap_or_else(|| first_word().map_or(0, |atom| atom.key)),
            exact,
            shape,
        });
        self.body.atoms.append(&mut self.atoms);
        self.slot = 0;
        if let Some(block) = self.body.blocks.last_mut() {
            block.statements.end = index as u32 + 1;
        }
    }

    fn keys(&self, role: Role, order: Order) -> (Key, Key) {
        let is_remark = matches!(role, Role::Note(class) if class != Class::Code);
        let (mut exact, mut shape) = (0, 0);
        for atom in self.atoms.iter().filter(|atom| is_remark || atom.is_code()) {
            let key = atom.blind();
            let loose = if atom.class == Class::Registers {
                0
            } else {
                key
            };
            if order == Order::Entries {
                exact = key::unordered([key]).wrapping_add(exact);
                shape = key::unordered([loose]).wrapping_add(shape);
            } else {
                (exact, shape) = (mix(exact, key), mix(shape, loose));
            }
        }
        (exact, shape)
    }

    /// Makes a label of the open atoms. With no line of its own, it gets the blank and comment
    /// lines from `from` on.
    pub fn open_block(&mut self, line: u32, from: usize) {
        let index = self.body.statements.len();
        self.body.blocks.push(Block {
            statements: index as u32..index as u32,
            ..Block::default()
        });
        if line == NONE {
            self.keep_until(from);
            self.taken = self.taken.max(from as u32);
        }
        self.close(Role::Label, line, super::ir::PLAIN);
        self.owner = Some(index);
    }

    pub fn finish(mut self, end: usize) -> Body {
        self.keep_until(end);
        let last = self.body.blocks.len() as u32 - 1;
        self.body.blocks[0].successors = vec![last, 1];
        self.body.names = self.names.len();
        self.body
    }
}
