//! Turns the tokens of IR into atoms, so that every version's spelling of a thing gives the same.
//!
//! One pass from left to right. A type or constant whose spelling varies is known for what it is
//! only at its end (the `*` of a pointer, the `>` of a splat), and its atoms are then replaced by one.

use super::attributes::{self, span_of};
use super::writer::Writer;
use crate::diff::body::{Atom, AtomKind};
use crate::diff::class::Class;
use crate::diff::key::{self, Key, mix};
use crate::listing::{Class as Lexeme, Role, Span, SymbolId, SymbolKind, Token};

/// What is being read, as far as that changes the meaning of a token.
#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    Plain,
    Phi,
    Shuffle,
    /// A call, or a function's declaration.
    Call,
    /// A function's header, which ends at its `{`.
    Header,
    Global,
    /// A type's or metadata node's definition, or a debug record.
    Node,
}

/// The slot of attributes that belong to the function, not to its result or a parameter.
pub const FUNCTION_SLOT: u16 = u16::MAX;

struct Bracket {
    /// The index of its atom.
    atom: usize,
    /// Where the type before it starts, which is the result's if this opens a function type.
    type_before: usize,
    is_arguments: bool,
}

struct Speller<'w, 'a> {
    out: &'w mut Writer<'a>,
    tokens: &'w [Token],
    context: Context,
    open: Vec<Bracket>,
    /// The first atom of the latest type.
    type_start: usize,
}

/// Appends the atoms of `tokens`, and returns how many of them it has used.
pub fn spell(out: &mut Writer, tokens: &[Token], context: Context) -> usize {
    let mut speller = Speller {
        type_start: out.atoms.len(),
        out,
        tokens,
        context,
        open: Vec::new(),
    };
    let mut at = 0;
    while at < tokens.len() {
        if context == Context::Header && speller.after_arguments() && speller.text(at) == "{" {
            return at + 1;
        }
        at += speller.token(at);
    }
    at
}

pub fn pointer(address_space: &str) -> Key {
    mix(key::of_text("ptr"), key::of_text(address_space))
}

impl<'a> Speller<'_, 'a> {
    fn text(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| self.out.text(token))
    }

    fn after_arguments(&self) -> bool {
        self.out.slot == FUNCTION_SLOT && self.open.is_empty()
    }

    /// Reads what starts at token `at`, and returns how many tokens that is.
    fn token(&mut self, at: usize) -> usize {
        let token = &self.tokens[at];
        if let Some((symbol, role)) = token.symbol {
            self.symbol(symbol, role, token.span);
            return 1;
        }
        match token.class {
            Lexeme::Punctuation => self.punctuation(at),
            Lexeme::Type => return self.type_word(at),
            Lexeme::Number => self.constant(token),
            Lexeme::Metadata => return self.attachment(at),
            _ => return self.keyword(at),
        }
        1
    }

    fn symbol(&mut self, symbol: SymbolId, role: Role, span: Span) {
        let scope = self.out.scope;
        let symbol = self.out.aliases.get(&symbol).copied().unwrap_or(symbol);
        let (kind, is_defined) = (
            scope.listing[symbol].kind,
            scope.listing[symbol].definition.is_some(),
        );
        let class = match kind {
            SymbolKind::Attributes => Class::Attributes,
            SymbolKind::Type => {
                self.type_start = self.out.atoms.len();
                Class::Code
            }
            _ => Class::Code,
        };
        match kind {
            SymbolKind::Value | SymbolKind::Block if is_defined => {
                let kind = if role == Role::Definition {
                    AtomKind::Def
                } else {
                    AtomKind::Use
                };
                self.out.local(kind, symbol, span, class);
            }
            SymbolKind::Attributes if is_defined => {
                for &attribute in scope.groups.get(&symbol).into_iter().flatten() {
                    self.out.word(attribute, span, class);
                }
            }
            _ => match scope.keys.get(&symbol) {
                Some(&key) => self.out.word(key, span, class),
                // A number with no definition at hand says nothing, but must be used consistently.
                None if is_defined
                    || matches!(kind, SymbolKind::Attributes | SymbolKind::Metadata) =>
                {
                    self.out.local(AtomKind::Use, symbol, span, class);
                }
                None => self
                    .out
                    .word(key::of_text(scope.listing.name(symbol)), span, class),
            },
        }
    }

    fn type_word(&mut self, at: usize) -> usize {
        let (token, text) = (&self.tokens[at], self.text(at));
        if text == "addrspace" && at + 3 < self.tokens.len() {
            if self.text(at + 4) == "*" && self.out.scope.erases_pointees {
                (self.out).collapse(
                    self.type_start,
                    pointer(self.text(at + 2)),
                    self.tokens[at + 4].span,
                );
                return 5;
            }
            let key = mix(key::of_text(text), key::of_text(self.text(at + 2)));
            self.out
                .word(key, span_of(&self.tokens[at..at + 4]), Class::Code);
            return 4;
        }
        self.type_start = self.out.atoms.len();
        if text != "ptr" {
            self.out.word(key::of_text(text), token.span, Class::Code);
            return 1;
        }
        let spaced = self.text(at + 1) == "addrspace" && at + 4 < self.tokens.len();
        let (space, length) = if spaced {
            (self.text(at + 3), 5)
        } else {
            ("0", 1)
        };
        self.out.word(
            pointer(space),
            span_of(&self.tokens[at..at + length]),
            Class::Code,
        );
        length
    }

    fn constant(&mut self, token: &Token) {
        let text = self.out.text(token);
        let float = match text.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok(),
            None if text.as_bytes().contains(&b'.') => text.parse::<f64>().ok().map(f64::to_bits),
            None => None,
        };
        let key = match float {
            Some(bits) => mix(bits, 0),
            // LLVM 17 began to print the unused lanes of a mask as poison; they meant that before.
            None if text == "undef" && self.context == Context::Shuffle && self.out.slot == 2 => {
                key::of_text("poison")
            }
            None => key::of_text(text),
        };
        self.out.word(key, token.span, Class::Code);
    }

    /// `!tbaa !5`, or the name of a kind of node.
    fn attachment(&mut self, at: usize) -> usize {
        let token = &self.tokens[at];
        let node = self
            .tokens
            .get(at + 1)
            .filter(|next| next.class == Lexeme::Metadata);
        let (Some((symbol, _)), true) = (node.and_then(|it| it.symbol), self.open.is_empty())
        else {
            self.out.spelled(token, Class::Code);
            return 1;
        };
        let (kind, span) = (
            key::of_text(self.text(at)),
            span_of(&self.tokens[at..at + 2]),
        );
        let slot = std::mem::replace(&mut self.out.slot, kind as u16);
        match self.out.scope.keys.get(&symbol) {
            Some(&content) => self.out.word(content, span, Class::Metadata),
            None => self.out.local(AtomKind::Use, symbol, span, Class::Metadata),
        }
        self.out.slot = slot;
        2
    }

    fn keyword(&mut self, at: usize) -> usize {
        let (token, text) = (&self.tokens[at], self.text(at));
        let takes_attributes = matches!(
            self.context,
            Context::Call | Context::Header | Context::Global
        );
        let of_function = self.after_arguments() && !matches!(text, "to" | "unwind");
        let class = match attributes::class_of(text) {
            _ if self.context == Context::Node => Class::Code,
            _ if of_function => Class::Attributes,
            Class::Attributes if !takes_attributes && text == "align" => Class::Flags,
            Class::Attributes if !takes_attributes => Class::Code,
            Class::Code
                if takes_attributes
                    && token.class == Lexeme::String
                    && self.text(at + 1) == "=" =>
            {
                Class::Attributes
            }
            class => class,
        };
        if class == Class::Code {
            self.out.word(key::of_text(text), token.span, class);
            return 1;
        }
        let listing = self.out.scope.listing;
        let length = attributes::length(listing, &self.tokens[at..]);
        let span = span_of(&self.tokens[at..at + length]);
        let text = listing.str(span);
        if of_function {
            for attribute in attributes::of_function([text]) {
                self.out.word(key::of_text(&attribute), span, class);
            }
        } else if class == Class::Flags || self.context == Context::Global {
            self.out.overall(key::of_text(text), span, class);
        } else {
            self.out
                .word(key::of_text(attributes::of_parameter(text)), span, class);
        }
        length
    }

    fn punctuation(&mut self, at: usize) {
        let token = &self.tokens[at];
        let byte = self.text(at).as_bytes()[0];
        match byte {
            b'=' => {}
            b',' => {
                let separates = match self.open[..] {
                    [] => self.context != Context::Phi && self.out.slot != FUNCTION_SLOT,
                    [Bracket { is_arguments, .. }] => is_arguments,
                    _ => false,
                };
                self.out.slot = self.out.slot.wrapping_add(separates.into());
            }
            b'*' if self.out.scope.erases_pointees => {
                self.out.collapse(self.type_start, pointer("0"), token.span);
            }
            b'(' | b'[' | b'{' | b'<' => {
                let outermost = self.open.is_empty();
                let follows_callee = at > 0
                    && matches!(
                        self.tokens[at - 1].class,
                        Lexeme::Global | Lexeme::Value | Lexeme::String
                    );
                let is_arguments = byte == b'('
                    && outermost
                    && follows_callee
                    && matches!(self.context, Context::Call | Context::Header);
                let is_entry = byte == b'['
                    && outermost
                    && self.context == Context::Phi
                    && self.text(at + 2) != "x";
                self.out.slot = self
                    .out
                    .slot
                    .wrapping_add((is_arguments || is_entry).into());
                self.open.push(Bracket {
                    atom: self.out.atoms.len(),
                    type_before: self.type_start,
                    is_arguments,
                });
                self.out.word(byte.into(), token.span, Class::Code);
            }
            b')' | b']' | b'}' | b'>' if !self.open.is_empty() => self.close(byte, token.span),
            _ => self.out.word(byte.into(), token.span, Class::Code),
        }
    }

    fn close(&mut self, byte: u8, span: Span) {
        let Some(bracket) = self.open.pop() else {
            return;
        };
        let first = bracket.atom.min(self.out.atoms.len());
        self.type_start = if byte == b')' {
            bracket.type_before
        } else {
            first
        };
        let inner = self.out.atoms.get(first + 1..).unwrap_or_default();
        let is = |atom: Option<&Atom>, word: &str| {
            atom.is_some_and(|atom| atom.kind == AtomKind::Word && atom.key == key::of_text(word))
        };
        let all_words = || inner.iter().all(|atom| atom.kind == AtomKind::Word);
        if byte == b')' {
            // Flags may stand between a constant expression's opcode and its bracket.
            let opcode = self.out.atoms[..first].iter().rposition(Atom::is_code);
            let before = opcode.map(|at| &self.out.atoms[at]);
            if is(before, "splat") && inner.len() == 2 {
                return self
                    .out
                    .collapse(first - 1, splat(&inner[0], &inner[1]), span);
            }
            if self.out.scope.erases_pointees
                && let Some((opcode, same)) = opcode.zip(self.same_address(before, inner))
            {
                return self.out.collapse(opcode, same, span);
            }
        } else if is(inner.get(1), "x") && all_words() {
            let key = key::ordered(inner.iter().map(|atom| atom.key).chain([byte.into()]));
            return self.out.collapse(first, key, span);
        } else if let (b'>', [kind, value, ..]) = (byte, inner)
            && inner
                .chunks(2)
                .all(|it| it.len() == 2 && it[0].key == kind.key && it[1].key == value.key)
            && all_words()
        {
            return self.out.collapse(first, splat(kind, value), span);
        }
        self.out.word(byte.into(), span, Class::Code);
        if bracket.is_arguments {
            self.out.slot = FUNCTION_SLOT;
        }
    }

    /// The global that a constant cast, or a `getelementptr` of all zeros, leaves as it is.
    fn same_address(&self, opcode: Option<&Atom>, inner: &[Atom]) -> Option<Key> {
        let text = |atom: &Atom| self.out.scope.listing.str(atom.span);
        let global = match (text(opcode?), inner) {
            ("bitcast", [from, global, _, to]) if from.key == to.key => global,
            ("getelementptr", [_, _, global, indices @ ..])
                if indices
                    .iter()
                    .skip(1)
                    .step_by(2)
                    .all(|index| text(index) == "0") =>
            {
                global
            }
            _ => return None,
        };
        (global.kind == AtomKind::Word).then_some(global.key)
    }
}

/// A vector with one value in every lane.
fn splat(kind: &Atom, value: &Atom) -> Key {
    let named = |word| value.key == key::of_text(word);
    if named("0") || named("false") || named("null") || value.key == mix(0, 0) {
        key::of_text("zeroinitializer")
    } else if named("undef") || named("poison") {
        value.key
    } else {
        mix(kind.key, value.key)
    }
}
