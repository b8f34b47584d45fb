//! Reads a listing's functions, and the lines outside them, into bodies.
//!
//! This file lays out blocks and statements, the same way for every language. What the atoms of
//! a statement are is up to `ir` and `machine`.

mod address;
mod attributes;
mod casts;
mod declarations;
mod ir;
mod machine;
mod nodes;
mod scope;
mod spelling;
mod writer;

use std::ops::Range;

pub use attributes::group_of;
pub use scope::Scope;

use super::body::{AtomKind, Body, NONE, Role};
use super::class::Class;
use crate::listing::{BlockId, FunctionId, Instruction, Language, Listing, Span, Token};
use writer::Writer;

/// Lexes many lines at a time, which is several times as fast as asking for each.
struct Tokens<'a> {
    listing: &'a Listing,
    buffer: Vec<Token>,
    loaded: Span,
    next: usize,
}

impl Tokens<'_> {
    /// The tokens of `span`, which starts on `line`. Spans must come in the order of the text.
    fn take(&mut self, span: Span, line: usize, last_line: usize) -> &[Token] {
        if span.start < self.loaded.start || span.end > self.loaded.end {
            let ahead = self.listing.line_span(last_line.min(line + 128));
            self.loaded = Span {
                start: self.listing.line_span(line).start,
                end: ahead.end.max(span.end),
            };
            self.buffer = self.listing.tokens_in(self.loaded);
            self.buffer
                .retain(|it| it.class != crate::listing::Class::Comment);
            self.next = 0;
        }
        let before = |from: usize, offset: u32| {
            let rest = self.buffer[from..].iter();
            from + rest.take_while(|token| token.span.start < offset).count()
        };
        let first = before(self.next, span.start);
        self.next = before(first, span.end);
        &self.buffer[first..self.next]
    }
}

struct Reader<'a> {
    listing: &'a Listing,
    tokens: Tokens<'a>,
    out: Writer<'a>,
    /// The first line that no statement has yet, and the end of what is being read.
    lines: Range<usize>,
    section: machine::Section,
}

/// Reads a function. Its header comes from `signature`, which is the function itself except for
/// a kernel that only calls its body.
pub fn function(scope: &Scope, id: FunctionId, signature: FunctionId) -> Body {
    let listing = scope.listing;
    let function = &listing[id];
    let mut reader = Reader::new(scope, function.lines.clone());
    reader.out.reserve(function.lines.len());
    reader.out.aliases = casts::pointer_aliases(scope, id);
    let parameters = listing[signature].arguments.iter().zip(&function.arguments);
    (reader.out.aliases).extend(parameters.filter(|(a, b)| a != b).map(|(&a, &b)| (a, b)));

    reader.header(signature);
    if signature != id {
        reader.lines.start = function.lines.start + 1;
    }
    reader.out.open_block(NONE, reader.lines.start);
    let first_record =
        (listing.debug_records).partition_point(|it| it.line() < function.lines.start);
    let mut records = &listing.debug_records[first_record..];
    for block in function.blocks.iter() {
        let count = records.iter().take_while(|it| it.block == block).count();
        reader.block(block, &records[..count]);
        records = &records[count..];
    }
    reader.out.open_block(NONE, reader.lines.start);
    reader.notes_until(function.lines.end);

    let mut body = reader.out.finish(function.lines.end);
    for (block, index) in function.blocks.iter().zip(1..) {
        let position = |to| function.blocks.position(to).map(|at| at as u32 + 1);
        let edges = listing.edges(block).iter();
        let successors: Vec<u32> = edges.filter_map(|edge| position(edge.to?)).collect();
        let runs_on = successors.contains(&(index + 1)) && !ends_by_naming_next(listing, block);
        let block = &mut body.blocks[index as usize];
        block.falls_into = runs_on.then_some(index + 1);
        block.successors = successors;
    }
    body
}

fn ends_by_naming_next(listing: &Listing, block: BlockId) -> bool {
    let next = listing[BlockId(block.0 + 1)].symbol;
    let last = listing[block].instructions.iter().next_back();
    last.is_some_and(|last| {
        listing
            .mentions(&listing[last])
            .iter()
            .any(|it| it.symbol == next)
    })
}

/// Reads one line of a module, such as a global variable, as a body with only a header.
pub fn declaration(scope: &Scope, lines: Range<usize>) -> Body {
    let mut reader = Reader::new(scope, lines.clone());
    let span = (scope.listing.line_span(lines.start)).to(scope.listing.line_span(lines.end - 1));
    declarations::declaration(
        &mut reader.out,
        reader.tokens.take(span, lines.start, lines.end - 1),
    );
    reader
        .out
        .close(Role::Header, lines.start as u32, ir::PLAIN);
    reader.out.open_block(NONE, lines.end);
    reader.out.open_block(NONE, lines.end);
    reader.out.finish(lines.end)
}

/// Reads the lines that are in no function: the data of an assembly file, or all of a plain text.
pub fn outside(scope: &Scope) -> Body {
    let listing = scope.listing;
    let mut reader = Reader::new(scope, 0..listing.line_count());
    reader.out.close(Role::Header, NONE, ir::PLAIN);
    reader.out.open_block(NONE, 0);
    for function in &listing.functions {
        reader.notes_until(function.lines.start);
        reader.out.skip(function.lines.clone());
        reader.lines.start = function.lines.end;
    }
    reader.notes_until(listing.line_count());
    reader.out.open_block(NONE, listing.line_count());
    reader.out.finish(listing.line_count())
}

impl<'a> Reader<'a> {
    fn new(scope: &'a Scope, lines: Range<usize>) -> Self {
        Self {
            listing: scope.listing,
            tokens: Tokens {
                listing: scope.listing,
                buffer: Vec::new(),
                loaded: Span::default(),
                next: 0,
            },
            out: Writer::new(scope, lines.start),
            lines,
            section: machine::Section::default(),
        }
    }

    fn header(&mut self, id: FunctionId) {
        let function = &self.listing[id];
        let line = function.lines.start;
        if function.is_fragment {
            return self.out.close(Role::Header, NONE, ir::PLAIN);
        }
        let mut last_line = line;
        if self.listing.language == Language::Ir {
            let code = function.instructions.iter().next();
            let end = code.map_or(function.lines.end - 1, |first| self.listing[first].line());
            let span = self.listing.line_span(line).to(self.listing.line_span(end));
            let end = declarations::header(&mut self.out, self.tokens.take(span, line, end), id);
            last_line = self.listing.line_of(end).max(line);
            self.tokens.loaded = Span::default();
        }
        self.out.close(Role::Header, line as u32, ir::PLAIN);
        self.lines.start = last_line + 1;
        self.out.keep_until(last_line + 1);
    }

    fn block(&mut self, id: BlockId, records: &[Instruction]) {
        let listing = self.listing;
        let block = &listing[id];
        let mut instructions = listing.instructions[block.instructions.range()]
            .iter()
            .peekable();
        let mut records = records.iter().peekable();

        let line = block.lines.start;
        self.notes_until(line);
        let first = instructions.peek().into_iter().chain(records.peek());
        let has_label = line >= self.lines.start && first.into_iter().all(|it| it.line() > line);
        let start = listing.line_span(line).start;
        let nowhere = Span { start, end: start };
        self.out
            .local(AtomKind::Def, block.symbol, nowhere, Class::Code);
        if has_label {
            if listing.language == Language::Mir {
                machine::label(
                    &mut self.out,
                    self.tokens.take(listing.line_span(line), line, line),
                );
            }
            self.lines.start = line + 1;
        }
        self.out.open_block(
            if has_label { line as u32 } else { NONE },
            line.max(self.out.taken()),
        );

        loop {
            let next_start = instructions.peek().map_or(u32::MAX, |it| it.span.start);
            if let Some(record) = records.next_if(|it| it.span.start < next_start) {
                self.instruction(record, true);
            } else if let Some(instruction) = instructions.next() {
                self.instruction(instruction, false);
            } else {
                break;
            }
        }
        // A machine block may hold nothing but its list of successors.
        if listing.language == Language::Mir && block.instructions.is_empty() {
            let is_own = |&line: &usize| {
                let text = listing.line(line).trim_ascii_start();
                ["successors", "liveins", ";"]
                    .iter()
                    .any(|word| text.starts_with(word))
            };
            self.notes_until(self.lines.start + self.lines.clone().take_while(is_own).count());
        }
    }

    fn instruction(&mut self, instruction: &Instruction, is_debug: bool) {
        let (line, span) = (instruction.line(), instruction.span);
        self.notes_until(line);
        let tokens = self.tokens.take(span, line, self.lines.end - 1);
        match self.listing.language {
            Language::Ir if is_debug => ir::debug_record(&mut self.out, tokens, line),
            Language::Ir => ir::instruction(&mut self.out, tokens, instruction),
            _ => machine::instruction(&mut self.out, tokens, instruction, is_debug),
        }
        let mut last_line = line;
        while last_line + 1 < self.lines.end && self.listing.line_span(last_line).end < span.end {
            last_line += 1;
        }
        self.lines.start = last_line + 1;
    }

    /// Reads the lines before `end` that are neither label nor instruction.
    fn notes_until(&mut self, end: usize) {
        for line in self.lines.start..end {
            let tokens = self
                .tokens
                .take(self.listing.line_span(line), line, self.lines.end - 1);
            match self.listing.language {
                _ if tokens.is_empty() => {}
                Language::Ir => ir::stray(&mut self.out, tokens, line),
                _ => machine::note(&mut self.out, tokens, line, &mut self.section),
            }
        }
        self.lines.start = self.lines.start.max(end);
    }
}

/// The lines of the global variable or other declaration that starts on a line.
pub fn lines_of_declaration(listing: &Listing, line: usize) -> Range<usize> {
    let last = declarations::tokens_of_declaration(listing, line).pop();
    line..last.map_or(line, |token| listing.line_of(token.span)) + 1
}
