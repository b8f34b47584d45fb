//! Parses machine IR: as `-print-after` prints it (LLVM 5's spelling too), and `.mir` files.
//!
//! A block lists its successors, and that list is trusted. The branches only tell which is the taken
//! one. A `.mir` file may leave the list out; then the edges are guessed as LLVM's own parser does.

use rustc_hash::FxHashSet;

use super::builder::Builder;
use super::lexer::Lexeme;
use super::{Class, EdgeKind, Role, Span, SymbolId, SymbolKind};

#[derive(Default)]
struct Exits {
    listed: Option<Vec<SymbolId>>,
    branched_to: Vec<SymbolId>,
    /// The last instruction never falls through.
    ends: bool,
}

struct Parser<'b, 't> {
    b: &'b mut Builder<'t>,
    exits: Exits,
    /// A `.mir` file, in which lists of successors are optional.
    yaml: bool,
}

pub(super) fn parse(b: &mut Builder) {
    let mut parser = Parser {
        b,
        exits: Exits::default(),
        yaml: false,
    };
    let mut lexemes = Vec::new();
    for line in 0..parser.b.listing.lines.len() {
        parser.b.line = line;
        if !parser.frame(parser.b.line_text(line)) {
            lexemes.clear();
            parser.b.lex(&mut lexemes);
            let indexed = lexemes.first().is_some_and(|l| l.class == Class::Number);
            parser.body(&lexemes[usize::from(indexed)..]);
        }
    }
    parser.end_block(None);
}

impl<'t> Parser<'_, 't> {
    /// Handles a line that opens or closes a function, and says whether this was one.
    fn frame(&mut self, text: &'t str) -> bool {
        let line = self.b.line;
        let printed = text
            .trim_ascii_start()
            .strip_prefix("# Machine code for function ");
        let name = match printed {
            Some(rest) => Some(rest.rsplit_once(':').map_or(rest, |(name, _)| name)),
            None => text
                .strip_prefix("name:")
                .map(|name| name.trim().trim_matches(['\'', '"'])),
        };
        let closes = text.trim_ascii_start().starts_with("# End machine code") || text == "...";
        if name.is_none() && !closes && !text.starts_with("---") {
            return false;
        }
        self.end_block(None);
        self.b.end_function(line + usize::from(closes));
        if let Some(name) = name {
            let (symbol, span) = (
                self.b.symbol(SymbolKind::Global, name),
                self.b.span_of(name),
            );
            if !name.is_empty() {
                self.b.mention(symbol, span, Role::Definition);
            }
            self.b.begin_function(Some(symbol), line, false);
            self.yaml = printed.is_none();
        }
        true
    }

    fn body(&mut self, lexemes: &[Lexeme]) {
        let [first, .., last] = lexemes else {
            if lexemes
                .first()
                .is_some_and(|only| only.class == Class::Keyword)
                && self.b.block.is_some()
            {
                self.instruction(lexemes);
            }
            return;
        };
        match self.b.str(first.span) {
            label
                if first.class == Class::Block
                    && first.first != b'%'
                    && (last.is(b':') || lexemes[1].is(b':')) =>
            {
                let (name, origin) = block_name(label);
                let derived = self.b.line_text(self.b.line).split_once("LLVM BB %");
                let origin = derived
                    .and_then(|(_, rest)| rest.split([',', ' ']).next())
                    .unwrap_or(origin);
                let origin = self.b.span_of(origin);
                let next = self
                    .b
                    .function
                    .map(|_| self.b.symbol(SymbolKind::Block, name));
                self.end_block(next);
                self.b.begin_block(name.into(), Some(first.span), origin);
            }
            _ if self.b.block.is_none() => {}
            "successors" | "Successors" => {
                let listed = self.remarks(lexemes);
                self.exits.listed.get_or_insert_default().extend(listed);
            }
            "liveins" | "Live" | "Predecessors" => drop(self.remarks(lexemes)),
            _ if first.class == Class::Punctuation => {
                // Up to LLVM 5, `*` marks the members of a bundle.
                if first.is(b'*') && !lexemes[1].is(b'*') {
                    self.instruction(&lexemes[1..]);
                }
            }
            _ if lexemes[1].is(b':') && first.class == Class::Keyword => {}
            _ => self.instruction(lexemes),
        }
    }

    fn remarks(&mut self, lexemes: &[Lexeme]) -> Vec<SymbolId> {
        lexemes
            .iter()
            .filter_map(|&lexeme| self.mention(lexeme, Role::Remark))
            .collect()
    }

    fn mention(&mut self, lexeme: Lexeme, role: Role) -> Option<SymbolId> {
        match lexeme.class {
            Class::Value => Some(self.b.mention_sigil(SymbolKind::Value, lexeme.span, role)),
            Class::Register => Some(
                self.b
                    .mention_sigil(SymbolKind::Register, lexeme.span, role),
            ),
            Class::Block => {
                let symbol = self
                    .b
                    .symbol(SymbolKind::Block, block_name(self.b.str(lexeme.span)).0);
                self.b.mention(symbol, lexeme.span, role);
                Some(symbol)
            }
            _ => self.b.mention_global(lexeme, role),
        }
    }

    fn instruction(&mut self, lexemes: &[Lexeme]) {
        // Flags and register classes are in lower case; opcodes start with a capital or follow `=`.
        let assignment = lexemes.iter().position(|l| l.is(b'=')).filter(|&at| {
            let starts_operands = |pair: &[Lexeme]| {
                pair[0].class == Class::Keyword
                    && pair[0].first.is_ascii_uppercase()
                    && !pair[1].is(b'=')
            };
            lexemes[0].class != Class::Keyword
                || !lexemes[..=at].windows(2).take(2).any(starts_operands)
        });
        let after = assignment.map_or(0, |at| at + 1);
        let words = || (after..lexemes.len()).take_while(|&at| lexemes[at].class == Class::Keyword);
        let Some(opcode_at) = words()
            .find(|&at| {
                self.b
                    .str(lexemes[at].span)
                    .contains(|c: char| c.is_ascii_uppercase())
            })
            .or(words().next())
        else {
            return;
        };
        let opcode = self.b.str(lexemes[opcode_at].span);
        let first_mention = self.b.listing.mentions.len();
        let mut defines = false;
        for (at, &lexeme) in lexemes.iter().enumerate() {
            match lexeme.class {
                Class::Keyword => {
                    defines |= matches!(self.b.str(lexeme.span), "implicit-def" | "def")
                }
                Class::Punctuation => defines &= !lexeme.is(b','),
                class => {
                    let rest = &self.b.text[lexeme.span.end as usize..];
                    let written = at < after
                        || defines
                        || rest.starts_with("<imp-def")
                        || rest.starts_with("<def");
                    let written = written && matches!(class, Class::Value | Class::Register);
                    let symbol =
                        self.mention(lexeme, if written { Role::Definition } else { Role::Use });
                    if class == Class::Block && !opcode.ends_with("PHI") {
                        self.exits.branched_to.extend(symbol);
                    }
                }
            }
        }
        let debug = opcode.starts_with("DBG_");
        if !debug {
            self.exits.ends =
                matches!(opcode, "S_BRANCH" | "G_BR" | "PseudoBR" | "GOTO" | "Return")
                    || ["S_ENDPGM", "RET", "S_SETPC", "PseudoTAIL"]
                        .iter()
                        .any(|part| opcode.contains(part))
                        && assignment.is_none();
        }
        let span = lexemes[0].span.to(lexemes[lexemes.len() - 1].span);
        self.b.instruction(
            span,
            lexemes[opcode_at].span,
            self.b.line,
            first_mention,
            debug,
        );
    }

    fn end_block(&mut self, next: Option<SymbolId>) {
        let Exits {
            listed,
            branched_to,
            ends,
        } = std::mem::take(&mut self.exits);
        let successors = listed.unwrap_or_else(|| {
            let mut seen = FxHashSet::default();
            let guessed = branched_to.iter().copied().chain(next.filter(|_| !ends));
            guessed
                .filter(|&block| self.yaml && seen.insert(block))
                .collect()
        });
        for &target in &successors {
            let taken = branched_to.first() == Some(&target);
            let kind = match successors.len() {
                1 if branched_to.is_empty() => EdgeKind::Fallthrough,
                1 => EdgeKind::Jump,
                2 if taken => EdgeKind::True,
                2 if !branched_to.is_empty() => EdgeKind::False,
                _ => EdgeKind::Case,
            };
            self.b.edge(target, kind, Span::default());
        }
    }
}

/// Splits `%bb.3.for.body` into `bb.3` and `for.body`.
fn block_name(spelled: &str) -> (&str, &str) {
    let name = spelled.trim_start_matches('%');
    match name.match_indices('.').nth(1) {
        Some((dot, _)) => (&name[..dot], &name[dot + 1..]),
        None => (name, ""),
    }
}
