//! What the three parsers share: interning names, and appending functions, blocks and instructions
//! so that each one's members stay consecutive.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::lexer::{Lexeme, lex};
use super::*;

type Names<'t> = FxHashMap<(SymbolKind, Cow<'t, str>), SymbolId>;

pub(super) struct Builder<'t> {
    pub text: &'t str,
    pub listing: Listing,
    /// The line being parsed.
    pub line: usize,
    pub function: Option<FunctionId>,
    pub block: Option<BlockId>,
    globals: Names<'t>,
    locals: Names<'t>,
}

impl<'t> Builder<'t> {
    pub fn new(text: &'t Arc<str>, language: Language) -> Self {
        let mut lines = Vec::new();
        let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
        let unterminated = (!text.ends_with('\n') && start < text.len()).then_some(text.len());
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).chain(unterminated) {
            lines.push(Span::new(
                start,
                start + text[start..end].trim_end_matches('\r').len(),
            ));
            start = end + 1;
        }
        Builder {
            text,
            listing: Listing {
                text: text.clone(),
                language,
                lines,
                ..Listing::default()
            },
            line: 0,
            function: None,
            block: None,
            globals: Names::default(),
            locals: Names::default(),
        }
    }

    pub fn finish(mut self) -> Listing {
        self.end_function(self.listing.lines.len());
        let Listing { edges, symbols, .. } = &mut self.listing;
        for edge in edges {
            if let Some(Definition::Block(block)) = symbols[edge.target.index()].definition {
                edge.to = Some(block);
            }
        }
        self.listing
    }

    pub fn str(&self, span: Span) -> &'t str {
        &self.text[span.range()]
    }

    pub fn line_text(&self, line: usize) -> &'t str {
        self.listing
            .lines
            .get(line)
            .map_or("", |&span| self.str(span))
    }

    /// Appends the current line's lexemes, and returns its trailing comment apart.
    pub fn lex(&self, out: &mut Vec<Lexeme>) -> &'t str {
        lex(
            self.listing.language,
            self.text,
            self.listing.lines[self.line],
            out,
        );
        out.pop_if(|last| last.class == Class::Comment)
            .map_or("", |comment| self.str(comment.span))
    }

    /// The span of a name, which is a slice of the text unless it had to be spelled out.
    pub fn span_of(&mut self, name: &str) -> Span {
        let start = (name.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize);
        if start < self.text.len() {
            return Span::new(start, start + name.len());
        }
        let start = self.text.len() + self.listing.spelled.len();
        self.listing.spelled.push_str(name);
        Span::new(start, start + name.len())
    }

    pub fn symbol(&mut self, kind: SymbolKind, name: impl Into<Cow<'t, str>>) -> SymbolId {
        let local = matches!(
            kind,
            SymbolKind::Value | SymbolKind::Register | SymbolKind::Block
        );
        let key = (kind, name.into());
        if let Some(&known) = if local { &self.locals } else { &self.globals }.get(&key) {
            return known;
        }
        let id = SymbolId(self.listing.symbols.len() as u32);
        let name = self.span_of(&key.1);
        let function = self.function.filter(|_| local);
        self.listing.symbols.push(Symbol {
            name,
            kind,
            function,
            definition: None,
        });
        if local {
            &mut self.locals
        } else {
            &mut self.globals
        }
        .insert(key, id);
        id
    }

    pub fn mention(&mut self, symbol: SymbolId, span: Span, role: Role) {
        self.listing.mentions.push(Mention { symbol, span, role });
    }

    /// Records a mention spelled as a one-character sigil and a name.
    pub fn mention_sigil(&mut self, kind: SymbolKind, span: Span, role: Role) -> SymbolId {
        let symbol = self.symbol(kind, unquote(&self.str(span)[1..]));
        self.mention(symbol, span, role);
        symbol
    }

    /// Records `@name`, `#0` or `!0`. Kinds of metadata, such as `!dbg`, are not symbols.
    pub fn mention_global(&mut self, lexeme: Lexeme, role: Role) -> Option<SymbolId> {
        let numbered = || self.str(lexeme.span)[1..].starts_with(|c: char| c.is_ascii_digit());
        let kind = match lexeme.class {
            Class::Global => SymbolKind::Global,
            Class::Attributes => SymbolKind::Attributes,
            Class::Metadata if numbered() => SymbolKind::Metadata,
            _ => return None,
        };
        Some(self.mention_sigil(kind, lexeme.span, role))
    }

    pub fn define(&mut self, symbol: SymbolId, definition: Definition) {
        self.listing.symbols[symbol.index()]
            .definition
            .get_or_insert(definition);
    }

    /// A function with no symbol is a fragment.
    pub fn begin_function(&mut self, symbol: Option<SymbolId>, line: usize, is_kernel: bool) {
        self.end_function(line);
        let id = FunctionId(self.listing.functions.len() as u32);
        self.listing.functions.push(Function {
            name: symbol.map_or(Span::default(), |symbol| self.listing[symbol].name),
            lines: line..line + 1,
            blocks: Ids::none_yet(BlockId(self.listing.blocks.len() as u32)),
            instructions: Ids::none_yet(InstId(self.listing.instructions.len() as u32)),
            arguments: Vec::new(),
            is_kernel,
            is_fragment: symbol.is_none(),
        });
        self.function = Some(id);
        if let Some(symbol) = symbol {
            self.listing.symbols[symbol.index()].definition = Some(Definition::Function(id));
        }
    }

    /// Closes the open function, if any, before line `end`.
    pub fn end_function(&mut self, end: usize) {
        if let Some(id) = self.function.take() {
            let function = &mut self.listing.functions[id.index()];
            function.lines.end = end.max(function.lines.start + 1);
            self.block = None;
            // A new map, as clearing a large one for each small function would be quadratic.
            self.locals = Names::default();
        }
    }

    /// Opens a block, and a fragment for it if no function is open. `label` is its mention.
    pub fn begin_block(
        &mut self,
        name: Cow<'t, str>,
        label: Option<Span>,
        origin: Span,
    ) -> BlockId {
        if self.function.is_none() {
            self.begin_function(None, self.line, false);
        }
        let function = FunctionId(self.listing.functions.len() as u32 - 1);
        let id = BlockId(self.listing.blocks.len() as u32);
        let symbol = self.symbol(SymbolKind::Block, name);
        self.define(symbol, Definition::Block(id));
        if let Some(span) = label {
            self.mention(symbol, span, Role::Definition);
        }
        let edges = self.listing.edges.len() as u32;
        self.listing.blocks.push(Block {
            name: self.listing[symbol].name,
            origin,
            symbol,
            function,
            lines: self.line..self.line + 1,
            instructions: Ids::none_yet(InstId(self.listing.instructions.len() as u32)),
            edges: edges..edges,
        });
        self.listing.functions[function.index()].blocks.end.0 += 1;
        self.block = Some(id);
        id
    }

    /// Adds an edge out of the open block.
    pub fn edge(&mut self, target: SymbolId, kind: EdgeKind, case: Span) {
        if let Some(block) = self.block {
            self.listing.edges.push(Edge {
                to: None,
                target,
                kind,
                case,
            });
            self.listing.blocks[block.index()].edges.end += 1;
        }
    }

    /// Adds an instruction to the open block. It runs from `line` to the current line, and owns the
    /// mentions from `first_mention` on.
    pub fn instruction(
        &mut self,
        span: Span,
        opcode: Span,
        line: usize,
        first_mention: usize,
        debug: bool,
    ) {
        let Some(block) = self.block else { return };
        let listing = &mut self.listing;
        let id = InstId(listing.instructions.len() as u32);
        let mut result = None;
        for mention in &mut listing.mentions[first_mention..] {
            if debug {
                mention.role = Role::Remark;
            } else if mention.role == Role::Definition {
                result.get_or_insert(mention.symbol);
                listing.symbols[mention.symbol.index()]
                    .definition
                    .get_or_insert(Definition::Instruction(id));
            }
        }
        let mentions = first_mention as u32..listing.mentions.len() as u32;
        let instruction = Instruction {
            span,
            opcode,
            result,
            block,
            line: line as u32,
            mentions,
        };
        let block = &mut listing.blocks[block.index()];
        block.lines = block.lines.start.min(line)..self.line + 1;
        if debug {
            listing.debug_records.push(instruction);
        } else {
            listing.instructions.push(instruction);
            block.instructions.end.0 += 1;
            listing.functions[block.function.index()].instructions.end.0 += 1;
        }
    }
}

/// A name without its quotes and `\XX` escapes. Escapes of control characters stay as they are, so
/// that a name is always safe to print.
pub(super) fn unquote(name: &str) -> Cow<'_, str> {
    let Some(quoted) = name.strip_prefix('"') else {
        return name.into();
    };
    let quoted = quoted.strip_suffix('"').unwrap_or(quoted);
    if !quoted.contains('\\') {
        return quoted.into();
    }
    let (mut bytes, mut at) = (Vec::new(), 0);
    while let Some(&byte) = quoted.as_bytes().get(at) {
        let code = quoted
            .get(at + 1..at + 3)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok());
        let (byte, length) = match code {
            Some(code) if byte == b'\\' && !code.is_ascii_control() => (code, 3),
            _ if quoted.as_bytes()[at..].starts_with(b"\\\\") => (byte, 2),
            _ => (byte, 1),
        };
        bytes.push(byte);
        at += length;
    }
    match String::from_utf8(bytes) {
        Ok(name) if !name.contains(char::is_control) => name.into(),
        _ => quoted.into(),
    }
}
