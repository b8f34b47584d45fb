//! Parses the assembly that LLVM prints for AMDGPU (GCN and R600), PTX and RISC-V.
//!
//! A label opens a function only once code follows it, which tells functions from data without
//! following sections. A block starts at a label, at LLVM's `%bb.N:` comment, or after a branch.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::{Builder, unquote};
use super::isa::{self, Flow};
use super::lexer::Lexeme;
use super::r600::Branches;
use super::{Class, Definition, EdgeKind, Isa, Role, Span, SymbolId, SymbolKind};

/// How the open block is left, as far as it has been read.
#[derive(Default)]
struct Exits {
    conditional: bool,
    ends: bool,
    /// Blocks whose address it took, where an indirect jump may go.
    addressed: Vec<SymbolId>,
}

struct Parser<'b, 't> {
    b: &'b mut Builder<'t>,
    isa: Isa,
    exits: Exits,
    /// The latest label outside a function, with its line.
    label: Option<(SymbolId, usize)>,
    /// The name in the latest `.type NAME,@function`.
    announced: &'t str,
    kernels: FxHashSet<&'t str>,
    jump_tables: FxHashMap<&'t str, Vec<&'t str>>,
    /// Jump tables whose address was taken and that no jump has used yet.
    tables_in_hand: Vec<&'t str>,
    r600: Branches,
    /// Inside the comments that follow a function and give its resources.
    in_trailer: bool,
}

pub(super) fn parse(b: &mut Builder, isa: Isa) {
    let jump_tables = if isa == Isa::RiscV {
        jump_tables(b.text)
    } else {
        FxHashMap::default()
    };
    let r600 = match isa {
        Isa::R600 => Branches::find((0..b.listing.lines.len()).map(|line| b.line_text(line))),
        _ => Branches::default(),
    };
    let mut parser = Parser {
        r600,
        b,
        isa,
        exits: Exits::default(),
        label: None,
        announced: "",
        kernels: FxHashSet::default(),
        jump_tables,
        tables_in_hand: Vec::new(),
        in_trailer: false,
    };
    let mut lexemes = Vec::new();
    while parser.b.line < parser.b.listing.lines.len() {
        lexemes.clear();
        let comment = parser.b.lex(&mut lexemes);
        parser.line(
            &mut lexemes,
            comment.trim_start_matches([';', '#', '/', ' ']),
        );
        parser.b.line += 1;
    }
    for function in &mut parser.b.listing.functions {
        function.is_kernel |= parser
            .b
            .text
            .get(function.name.range())
            .is_some_and(|name| parser.kernels.contains(name));
    }
}

fn jump_tables(text: &str) -> FxHashMap<&str, Vec<&str>> {
    let tables = text.match_indices("\n.LJTI").filter_map(|(at, _)| {
        let mut lines = text[at + 1..].lines();
        let name = lines.next()?.trim_end().strip_suffix(':')?;
        let targets =
            lines.map_while(|line| line.split_ascii_whitespace().nth(1)?.split('-').next());
        Some((
            name,
            targets
                .take_while(|word| isa::is_block_label(word.as_bytes()))
                .collect(),
        ))
    });
    tables.collect()
}

impl<'t> Parser<'_, 't> {
    fn line(&mut self, lexemes: &mut Vec<Lexeme>, comment: &'t str) {
        let Some(&first) = lexemes.first() else {
            return self.comment(comment);
        };
        self.in_trailer = false;
        let word = self.b.str(first.span);
        if lexemes.get(1).is_some_and(|l| l.is(b':')) {
            self.label(first, comment);
            lexemes.drain(..2);
            if lexemes.first().is_some_and(|l| l.class == Class::Keyword) {
                self.instruction(lexemes);
            }
        } else if first.class == Class::Directive {
            self.directive(word, lexemes);
        } else if first.class == Class::Block {
            // A member of PTX's `.branchtargets`.
            self.operand(first, Role::Use);
        } else if self.isa == Isa::Ptx && first.class == Class::Punctuation && !first.is(b'@') {
            match self.b.line_text(self.b.line).trim_end() {
                "}" => self.end_function(self.b.line + 1),
                "{" => self.enter_function(),
                _ => {}
            }
        } else if lexemes
            .get(1)
            .is_none_or(|l| !l.is(b'=') && self.b.str(l.span) != "clause")
        {
            self.instruction(lexemes);
        }
    }

    fn comment(&mut self, comment: &'t str) {
        let mut words = comment.split_ascii_whitespace();
        let first = words.next().unwrap_or("");
        if let Some(name) = first.trim_start_matches('%').strip_suffix(':')
            && (name.starts_with("bb.") || name.starts_with("BB#"))
        {
            self.begin_block(name.into(), None, words.nth(1).unwrap_or(""));
        } else if comment.starts_with("-- End function") && self.isa != Isa::Ptx {
            self.end_function(self.b.line + 1);
        } else if self.b.function.is_none() {
            let is_kernel = comment.starts_with("Kernel info:");
            self.in_trailer |=
                is_kernel || comment.starts_with("Function info:") || comment.starts_with("SQ_PGM");
            if let Some(function) = self.b.listing.functions.last_mut()
                && self.in_trailer
                && !comment.is_empty()
            {
                function.lines.end = self.b.line + 1;
                function.is_kernel |= is_kernel;
            }
        }
    }

    fn label(&mut self, label: Lexeme, comment: &'t str) {
        let name = self.b.str(label.span);
        let bare = name.trim_start_matches(['.', '$', 'L', '_']);
        let is_marker = name.ends_with("$local")
            || name.starts_with("prototype_")
            || bare.len() < name.len()
                && ["tmp", "func_", "post_", "pcrel", "brx", "JTI", "CPI"]
                    .iter()
                    .any(|p| bare.starts_with(p));
        if is_marker {
            if bare.starts_with("func_end") && self.isa != Isa::Ptx {
                self.end_function(self.b.line + 1);
            }
        } else if label.class == Class::Block || self.b.function.is_some() && name != self.announced
        {
            self.begin_block(name.into(), Some(label.span), comment);
        } else {
            self.end_function(self.b.line);
            self.define_global(label.span);
        }
    }

    fn define_global(&mut self, span: Span) {
        let symbol = self.b.symbol(SymbolKind::Global, unquote(self.b.str(span)));
        self.b.mention(symbol, span, Role::Definition);
        self.b.define(symbol, Definition::Line(self.b.line as u32));
        self.label = Some((symbol, self.b.line));
    }

    fn directive(&mut self, word: &'t str, lexemes: &[Lexeme]) {
        let has = |word: &str| lexemes.iter().any(|l| self.b.str(l.span) == word);
        let operand = lexemes.get(1).map_or("", |l| self.b.str(l.span));
        match word {
            ".type" if has("function") && !operand.ends_with("$local") => self.announced = operand,
            ".amdgpu_hsa_kernel" | ".amdhsa_kernel" => drop(self.kernels.insert(operand)),
            _ if word == ".amd_kernel_code_t"
                || word.starts_with(".amd") && word.ends_with("_metadata") =>
            {
                let is_end = |line: &usize| {
                    self.b
                        .line_text(*line)
                        .trim_ascii_start()
                        .starts_with(".end_amd")
                };
                let lines = self.b.listing.lines.len();
                self.b.line = (self.b.line..lines).find(is_end).unwrap_or(lines);
            }
            _ if self.isa == Isa::Ptx
                && self.b.function.is_none()
                && (has(".entry") || has(".func")) =>
            {
                // The name is the first word outside the parentheses of the return value.
                let mut depth = 0;
                let name = lexemes.iter().find(|l| {
                    depth += l.nesting();
                    depth == 0 && l.class == Class::Keyword
                });
                if let Some(name) = name {
                    if has(".entry") {
                        self.kernels.insert(self.b.str(name.span));
                    }
                    self.define_global(name.span);
                }
            }
            _ => {}
        }
    }

    fn enter_function(&mut self) {
        if self.b.function.is_none() {
            let (symbol, line) = self.label.take().unzip();
            self.b
                .begin_function(symbol, line.unwrap_or(self.b.line), false);
        }
    }

    fn end_function(&mut self, end: usize) {
        self.b.end_function(end);
        self.exits = Exits::default();
        self.tables_in_hand.clear();
    }

    fn begin_block(&mut self, name: Cow<'t, str>, label: Option<Span>, comment: &'t str) {
        self.enter_function();
        let exits = std::mem::take(&mut self.exits);
        if !exits.ends {
            let next = self.b.symbol(SymbolKind::Block, name.clone());
            let kind = if exits.conditional {
                EdgeKind::False
            } else {
                EdgeKind::Fallthrough
            };
            self.b.edge(next, kind, Span::default());
        }
        let origin = comment
            .strip_prefix('%')
            .map_or(Span::default(), |name| self.b.span_of(name.trim_end()));
        self.b.begin_block(name, label, origin);
    }

    fn instruction(&mut self, lexemes: &mut Vec<Lexeme>) {
        let line = self.b.line;
        if self.isa == Isa::Ptx {
            if self.b.function.is_none() && self.label.is_some() {
                return;
            }
            // A call spreads over several lines, up to its semicolon.
            while !lexemes[lexemes.len() - 1].is(b';')
                && self.b.line + 1 < self.b.listing.lines.len()
            {
                self.b.line += 1;
                self.b.lex(lexemes);
            }
        }
        let predicated = lexemes[0].is(b'@');
        let opcode_at = lexemes
            .iter()
            .position(|l| !predicated || l.class == Class::Keyword)
            .unwrap_or(0);
        let opcode = lexemes[opcode_at].span;
        let flow = isa::flow(self.isa, self.b.str(opcode), predicated);
        if let Some(name) = self.r600.start(line) {
            self.begin_block(name.into(), None, "");
        } else if self.b.block.is_none()
            || self.exits.ends
            || self.exits.conditional && flow == Flow::Next
        {
            let name = if self.b.block.is_none() {
                "bb.0".into()
            } else {
                format!("line.{}", line + 1)
            };
            self.begin_block(name.into(), None, "");
        }
        let span = lexemes[0].span.to(lexemes[lexemes.len() - 1].span);
        let first_mention = self.b.listing.mentions.len();
        if let (Some(name), Some(address)) = (self.r600.target(line), lexemes.get(2)) {
            let target = self.b.symbol(SymbolKind::Block, name);
            self.b.mention(target, address.span, Role::Use);
            self.b.instruction(span, opcode, line, first_mention, false);
            return self.leave(Flow::Conditional, Some(target));
        }
        let operands = &self.b.text[opcode.end as usize..span.end as usize];
        let mut written = match flow {
            Flow::Next => isa::destinations(self.isa, self.b.str(opcode), operands),
            _ => 0,
        };
        let calls = matches!(self.b.str(opcode).split('.').next(), Some("call" | "tail"));
        let (mut depth, mut target) = (0, None);
        for (at, &lexeme) in lexemes.iter().enumerate() {
            depth += lexeme.nesting();
            let word = self.b.str(lexeme.span);
            if lexeme.is(b',') && depth == 0 {
                written = written.saturating_sub(1);
            } else if word.starts_with("v_dual_") {
                written = 1;
            } else if self.isa == Isa::RiscV && self.jump_tables.contains_key(word) {
                self.tables_in_hand.retain(|&table| table != word);
                self.tables_in_hand.push(word);
            } else if lexeme.class == Class::Keyword && at > opcode_at {
                let relocated =
                    lexemes.get(at + 1).is_some_and(|l| l.is(b'@')) && !lexemes[at - 1].is(b'@');
                if matches!(flow, Flow::Jump | Flow::Conditional) {
                    target = self.operand(
                        Lexeme {
                            class: Class::Block,
                            ..lexeme
                        },
                        Role::Use,
                    );
                } else if relocated
                    || calls && depth == 0
                    || at > 1 && lexemes[at - 2].first == b'%' && depth == 1
                {
                    let symbol = self.b.symbol(SymbolKind::Global, word);
                    self.b.mention(symbol, lexeme.span, Role::Use);
                }
            } else {
                let writes = written > 0 && at > opcode_at && lexeme.class != Class::Block;
                let symbol =
                    self.operand(lexeme, if writes { Role::Definition } else { Role::Use });
                target = symbol.filter(|_| lexeme.class == Class::Block).or(target);
            }
        }
        self.b.instruction(span, opcode, line, first_mention, false);
        self.leave(flow, target);
    }

    fn operand(&mut self, lexeme: Lexeme, role: Role) -> Option<SymbolId> {
        let kind = match lexeme.class {
            Class::Value => {
                return Some(self.b.mention_sigil(SymbolKind::Value, lexeme.span, role));
            }
            Class::Register => SymbolKind::Register,
            Class::Block => SymbolKind::Block,
            _ => return None,
        };
        let symbol = self.b.symbol(kind, self.b.str(lexeme.span));
        self.b.mention(symbol, lexeme.span, role);
        if kind == SymbolKind::Block {
            self.exits.addressed.push(symbol);
        }
        Some(symbol)
    }

    fn leave(&mut self, flow: Flow, target: Option<SymbolId>) {
        if flow == Flow::Next {
            return;
        }
        let mut targets = std::mem::take(&mut self.exits.addressed);
        if flow != Flow::Indirect {
            targets = target.into_iter().collect();
        } else if let Some(table) = self.tables_in_hand.pop() {
            for name in self.jump_tables.remove(table).unwrap_or_default() {
                targets.push(self.b.symbol(SymbolKind::Block, name));
            }
        }
        targets.dedup();
        let kind = match flow {
            Flow::Conditional => EdgeKind::True,
            _ if targets.len() > 1 => EdgeKind::Case,
            _ if self.exits.conditional => EdgeKind::False,
            _ => EdgeKind::Jump,
        };
        for target in targets {
            self.b.edge(target, kind, Span::default());
        }
        self.exits.conditional |= flow == Flow::Conditional;
        self.exits.ends = flow != Flow::Conditional;
    }
}
