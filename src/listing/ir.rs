//! Parses LLVM IR, a statement at a time.
//!
//! A statement is a line, with the lines that continue it. Whether `%x` is a value, a block or a type
//! follows from its neighbours alone, so a lone function parses the same as one in its module.

use super::builder::{Builder, unquote};
use super::lexer::Lexeme;
use super::{Class, Definition, EdgeKind, Role, Span, SymbolKind};

pub(super) fn is_terminator(opcode: &str) -> bool {
    matches!(
        opcode,
        "br" | "ret" | "switch" | "unreachable" | "indirectbr" | "invoke" | "callbr"
    ) || matches!(opcode, "resume" | "catchswitch" | "catchret" | "cleanupret")
}

/// The opcodes that can start a line with no `%name =` before them.
pub(super) fn is_opcode(word: &str) -> bool {
    is_terminator(word)
        || matches!(
            word,
            "store" | "call" | "tail" | "musttail" | "notail" | "fence"
        )
}

struct Parser<'b, 't> {
    b: &'b mut Builder<'t>,
    /// The number that LLVM gives the next value or block with no name.
    next_number: u64,
    /// The open block has its terminator.
    terminated: bool,
}

pub(super) fn parse(b: &mut Builder) {
    let mut parser = Parser {
        b,
        next_number: 0,
        terminated: false,
    };
    let mut lexemes = Vec::new();
    while parser.b.line < parser.b.listing.lines.len() {
        lexemes.clear();
        let line = parser.b.line;
        let comment = parser.b.lex(&mut lexemes);
        if lexemes.is_empty() {
            parser.comment(comment);
        } else {
            parser.read_continuation(&mut lexemes);
            parser.statement(&lexemes, line);
        }
        parser.b.line += 1;
    }
}

impl<'t> Parser<'_, 't> {
    fn word(&self, lexemes: &[Lexeme], at: usize) -> &'t str {
        lexemes
            .get(at)
            .filter(|l| l.class == Class::Keyword)
            .map_or("", |l| self.b.str(l.span))
    }

    fn in_fragment(&self) -> bool {
        self.b
            .function
            .is_some_and(|f| self.b.listing[f].is_fragment)
    }

    fn comment(&mut self, comment: &'t str) {
        // Up to LLVM 8, the label of a numbered block is a comment.
        if let Some(rest) = comment.strip_prefix("; <label>:") {
            let name = rest.split([':', ' ']).next().unwrap_or(rest);
            let span = self.b.span_of(name);
            self.label(span);
        } else if comment.contains("*** IR Dump") && self.in_fragment() {
            self.b.end_function(self.b.line);
        }
    }

    fn read_continuation(&mut self, lexemes: &mut Vec<Lexeme>) {
        let is_header = self.word(lexemes, 0) == "define";
        let (mut depth, mut counted) = (0, 0);
        while self.b.line + 1 < self.b.listing.lines.len() {
            depth += lexemes[counted..].iter().map(|l| l.nesting()).sum::<i32>();
            counted = lexemes.len();
            let last = lexemes[counted - 1];
            let next = self.b.line_text(self.b.line + 1).trim_ascii_start();
            let continues = if is_header {
                !(depth == 1 && last.is(b'{')) && (depth > 0 || next.starts_with('{'))
            } else {
                depth > 0
                    || last.is(b',')
                    || last.is(b'=')
                    || next.starts_with(['[', ','])
                    || next == "cleanup"
                    || ["to ", "unwind ", "catch ", "filter "]
                        .iter()
                        .any(|word| next.starts_with(word))
            };
            if !continues || starts_statement(next) {
                return;
            }
            self.b.line += 1;
            self.b.lex(lexemes);
        }
    }

    fn statement(&mut self, mut lexemes: &[Lexeme], line: usize) {
        if self.word(lexemes, 0) == "define" {
            lexemes = &lexemes[self.header(lexemes, line)..];
        }
        if let [label, colon, rest @ ..] = lexemes
            && colon.is(b':')
            && matches!(label.class, Class::Keyword | Class::Number | Class::String)
            && (self.b.function.is_some() && !self.in_fragment() || rest.is_empty())
        {
            self.label(label.span);
            lexemes = rest;
        }
        let Some(last) = lexemes.last() else { return };
        let closes = last.is(b'}') && lexemes.iter().map(|l| l.nesting()).sum::<i32>() < 0;
        lexemes = &lexemes[..lexemes.len() - usize::from(closes)];
        if let Some(first) = lexemes.first() {
            let word = self.word(lexemes, 0);
            let assigns = lexemes.get(1).is_some_and(|l| l.is(b'='));
            let in_body = self.b.function.is_some() && !self.in_fragment();
            let is_instruction = match first.class {
                Class::Value => assigns && self.word(lexemes, 2) != "type",
                Class::Keyword if matches!(word, "declare" | "attributes" | "uselistorder") => {
                    false
                }
                Class::Keyword => in_body || is_opcode(word) || word.starts_with("#dbg_"),
                // LLVM prints an instruction that it cannot number as `<badref> = ...`.
                _ => self.word(lexemes, 1) == "badref",
            };
            if is_instruction {
                self.instruction(lexemes, line);
            } else {
                if self.in_fragment() {
                    self.b.end_function(line);
                }
                self.module_level(lexemes, line);
            }
        }
        if closes {
            self.b.end_function(self.b.line + 1);
        }
    }

    fn label(&mut self, span: Span) {
        let name = unquote(self.b.str(span));
        self.count(&name);
        self.b.begin_block(name, Some(span), Span::default());
        self.terminated = false;
    }

    fn count(&mut self, name: &str) {
        if let Ok(number) = name.parse::<u32>() {
            self.next_number = u64::from(number) + 1;
        }
    }

    fn take_number(&mut self) -> String {
        self.next_number += 1;
        (self.next_number - 1).to_string()
    }

    fn module_level(&mut self, lexemes: &[Lexeme], line: usize) {
        let defined = match self.word(lexemes, 0) {
            "declare" => lexemes.iter().position(|l| l.class == Class::Global),
            "attributes" => Some(1),
            _ => lexemes.get(1).is_some_and(|l| l.is(b'=')).then_some(0),
        };
        for (at, &lexeme) in lexemes.iter().enumerate() {
            let role = if defined == Some(at) {
                Role::Definition
            } else {
                Role::Use
            };
            let symbol = match lexeme.class {
                Class::Value => Some(self.b.mention_sigil(SymbolKind::Type, lexeme.span, role)),
                _ => self.b.mention_global(lexeme, role),
            };
            if let (Some(symbol), Role::Definition) = (symbol, role) {
                self.b.define(symbol, Definition::Line(line as u32));
            }
        }
    }

    /// Opens a function, and returns how many lexemes its header has.
    fn header(&mut self, lexemes: &[Lexeme], line: usize) -> usize {
        let Some(name) = lexemes.iter().position(|l| l.class == Class::Global) else {
            return lexemes.len();
        };
        let is_kernel = (0..name).map(|at| self.word(lexemes, at)).any(|word| {
            word.ends_with("_kernel")
                || word.starts_with("amdgpu_") && !word.starts_with("amdgpu_gfx")
        });
        self.module_level(&lexemes[..name], line);
        let symbol = self
            .b
            .mention_sigil(SymbolKind::Global, lexemes[name].span, Role::Definition);
        self.b.begin_function(Some(symbol), line, is_kernel);
        self.next_number = 0;
        let (mut depth, mut in_arguments, mut arguments) = (0, true, Vec::new());
        let mut end = lexemes.len();
        for at in name + 1..lexemes.len() {
            let (lexeme, before) = (lexemes[at], lexemes[at - 1]);
            let ends_argument =
                |l: &Lexeme| in_arguments && depth == 1 && (l.is(b',') || l.is(b')'));
            let starts_argument = before.is(b'(') || before.is(b',');
            if lexeme.class == Class::Value {
                if !starts_argument && lexemes.get(at + 1).is_some_and(ends_argument) {
                    self.count(&self.b.str(lexeme.span)[1..]);
                    arguments.push(self.b.mention_sigil(
                        SymbolKind::Value,
                        lexeme.span,
                        Role::Definition,
                    ));
                } else {
                    self.b
                        .mention_sigil(SymbolKind::Type, lexeme.span, Role::Use);
                }
            } else if ends_argument(&lexeme) {
                let named = self.b.listing.mentions.last().is_some_and(|mention| {
                    mention.span == before.span && mention.role == Role::Definition
                });
                if !named && !starts_argument && self.word(lexemes, at - 1) != "..." {
                    let number = self.take_number();
                    arguments.push(self.b.symbol(SymbolKind::Value, number));
                }
                in_arguments = lexeme.is(b',');
            } else if lexeme.is(b'{') && depth == 0 {
                end = at + 1;
                break;
            } else {
                self.b.mention_global(lexeme, Role::Use);
            }
            depth += lexeme.nesting();
        }
        for (position, &argument) in arguments.iter().enumerate() {
            self.b
                .define(argument, Definition::Argument(position as u32));
        }
        if let Some(function) = self.b.listing.functions.last_mut() {
            function.arguments = arguments;
        }
        end
    }

    fn instruction(&mut self, lexemes: &[Lexeme], line: usize) {
        let assignment = lexemes.iter().take(4).position(|l| l.is(b'='));
        let mut opcode_at = assignment.map_or(0, |at| at + 1);
        opcode_at += usize::from(matches!(
            self.word(lexemes, opcode_at),
            "tail" | "musttail" | "notail"
        ));
        let opcode = self.word(lexemes, opcode_at);
        if self.b.block.is_none() || self.terminated {
            let number = self.take_number();
            self.b.begin_block(number.into(), None, Span::default());
        }
        self.terminated = is_terminator(opcode);
        let first_mention = self.b.listing.mentions.len();
        let mut debug = opcode.starts_with("#dbg_");
        let (mut depth, mut targets) = (0, 0);
        for (at, &lexeme) in lexemes.iter().enumerate() {
            match lexeme.class {
                Class::Value if at == 0 => {
                    self.count(&self.b.str(lexeme.span)[1..]);
                    self.b
                        .mention_sigil(SymbolKind::Value, lexeme.span, Role::Definition);
                }
                Class::Value => {
                    let kind = self.local_kind(lexemes, at, opcode, depth);
                    let symbol = self.b.mention_sigil(kind, lexeme.span, Role::Use);
                    if self.terminated && self.word(lexemes, at - 1) == "label" {
                        let (kind, case) = self.edge_kind(lexemes, at, opcode, targets);
                        self.b.edge(symbol, kind, case);
                        targets += 1;
                    }
                }
                Class::Punctuation if matches!(lexeme.first, b'[' | b']') => {}
                Class::Punctuation => depth += lexeme.nesting(),
                Class::Global | Class::Attributes | Class::Metadata => {
                    debug |= opcode == "call" && self.b.str(lexeme.span).starts_with("@llvm.dbg.");
                    self.b.mention_global(lexeme, Role::Use);
                }
                _ => {}
            }
        }
        let span = lexemes[0].span.to(lexemes[lexemes.len() - 1].span);
        let opcode = lexemes.get(opcode_at).map_or(Span::default(), |l| l.span);
        self.b.instruction(span, opcode, line, first_mention, debug);
    }

    /// What the `%name` at `at` is. `depth` counts the parentheses and braces round it.
    fn local_kind(&self, lexemes: &[Lexeme], at: usize, opcode: &str, depth: i32) -> SymbolKind {
        let (before, after) = (lexemes[at - 1], lexemes.get(at + 1));
        let word_before = self.word(lexemes, at - 1);
        let in_block_address = at > 3 && self.word(lexemes, at - 4) == "blockaddress";
        let incoming = opcode == "phi" && before.is(b',') && after.is_some_and(|l| l.is(b']'));
        if word_before == "label" || incoming || in_block_address {
            return SymbolKind::Block;
        }
        // A type stands where no type has come yet, or before something that it is the type of.
        let type_is_due = match before.first {
            b'(' | b'{' => true,
            b',' => depth > 0,
            _ => {
                matches!(
                    word_before,
                    "alloca" | "load" | "getelementptr" | "inbounds" | "nuw" | "nusw"
                ) || matches!(
                    word_before,
                    "volatile" | "atomic" | "x" | "to" | "phi" | "landingpad"
                )
            }
        };
        let types_what_follows = after.is_some_and(|after| match after.class {
            Class::Punctuation if after.is(b'(') => after.span.start > lexemes[at].span.end,
            Class::Punctuation => {
                matches!(after.first, b'*' | b'{' | b'<' | b'[') && word_before != "within"
            }
            Class::Keyword => !matches!(
                self.b.str(after.span),
                "to" | "unwind"
                    | "syncscope"
                    | "singlethread"
                    | "unordered"
                    | "monotonic"
                    | "acquire"
                    | "release"
                    | "acq_rel"
                    | "seq_cst"
            ),
            _ => true,
        });
        if type_is_due || types_what_follows {
            SymbolKind::Type
        } else {
            SymbolKind::Value
        }
    }

    /// The kind and case value of the edge to the block at `at`, which `earlier` targets precede.
    fn edge_kind(
        &self,
        lexemes: &[Lexeme],
        at: usize,
        opcode: &str,
        earlier: usize,
    ) -> (EdgeKind, Span) {
        let kind = match (opcode, earlier) {
            ("br", 0) if lexemes[at.saturating_sub(2)].is(b',') => EdgeKind::True,
            ("br", 1) => EdgeKind::False,
            ("switch", 0) => EdgeKind::Default,
            ("switch", _) => return (EdgeKind::Case, lexemes[at - 3].span),
            _ if self.word(lexemes, at.saturating_sub(2)) == "unwind" => EdgeKind::Unwind,
            ("indirectbr", _) | ("callbr", 1..) => EdgeKind::Case,
            _ => EdgeKind::Jump,
        };
        (kind, Span::default())
    }
}

/// Whether a line starts afresh, even though a bracket before it was never closed.
fn starts_statement(line: &str) -> bool {
    let mut words = line.split_ascii_whitespace();
    let (first, second) = (words.next().unwrap_or(""), words.next().unwrap_or(";"));
    first == "}" && second.starts_with(';')
        || first.ends_with(':') && second.starts_with(';')
        || second == "="
        || first == "define"
        || is_opcode(first)
}
