//! Parses AMD IL, the text that ATI Stream's compilers gave to the driver.
//!
//! It has no labels: `if`, `whileloop` and `switch` nest, and a block is named after the construct that
//! opens it and its number among those, which holds still when lines are added. The entry point is
//! `main`; `func 7` is `func7`, and the macro `mdef(7)` is `mdef7`.

use super::builder::Builder;
use super::lexer::Lexeme;
use super::{Class, EdgeKind, Role, Span, SymbolKind};

enum Nest {
    /// With the block that its test goes to when it fails, until that has begun.
    If {
        number: u32,
        otherwise: Option<String>,
    },
    Loop(u32),
    Switch {
        number: u32,
        cases: u32,
    },
}

struct Parser<'b, 't> {
    b: &'b mut Builder<'t>,
    /// Each line's first word in lower case, less what follows it in brackets.
    words: Vec<String>,
    /// For the line of each `if` and `switch`, those of its `else` or its cases.
    arms: Vec<Vec<usize>>,
    nests: Vec<Nest>,
    /// The places in `nests` of the loops and switches, and of the loops alone.
    breakable: [Vec<usize>; 2],
    count: u32,
    /// The block to begin at the next instruction.
    next: Option<String>,
    /// The open block does not run on into the next.
    has_left: bool,
}

fn is_if(word: &str) -> bool {
    word.starts_with("if_") || word.starts_with("ifc") || word.starts_with("ifnz")
}

pub(super) fn parse(b: &mut Builder) {
    let first_word = |line| {
        let text = b.line_text(line).trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        text[..end.unwrap_or(text.len())].to_ascii_lowercase()
    };
    let words: Vec<String> = (0..b.listing.lines.len()).map(first_word).collect();
    let (mut arms, mut open) = (vec![Vec::new(); words.len()], Vec::new());
    for (line, word) in words.iter().enumerate() {
        match &**word {
            "else" | "case" | "default" => open
                .last()
                .into_iter()
                .for_each(|&head: &usize| arms[head].push(line)),
            "endif" | "endswitch" => _ = open.pop(),
            word if word == "switch" || is_if(word) => open.push(line),
            _ => {}
        }
    }
    let mut parser = Parser {
        b,
        words,
        arms,
        nests: Vec::new(),
        breakable: Default::default(),
        count: 0,
        next: None,
        has_left: false,
    };
    let mut lexemes = Vec::new();
    while parser.b.line < parser.words.len() {
        lexemes.clear();
        parser.b.lex(&mut lexemes);
        if !parser.words[parser.b.line].is_empty() {
            parser.line(&lexemes);
        }
        parser.b.line += 1;
    }
}

impl Parser<'_, '_> {
    fn line(&mut self, lexemes: &[Lexeme]) {
        let (line, word) = (self.b.line, self.words[self.b.line].clone());
        match &*word {
            "func" | "mdef" => {
                let number = lexemes.iter().find(|lexeme| lexeme.class == Class::Number);
                let name = format!(
                    "{word}{}",
                    number.map_or("", |number| self.b.str(number.span))
                );
                return self.begin_function(name, false);
            }
            _ if word.starts_with("il_") => return self.begin_function("main".into(), true),
            "endmain" | "endfunc" | "mend" | "end" => {
                if self.b.function.is_some() {
                    self.instruction(lexemes, 0);
                }
                return self.b.end_function(line + 1);
            }
            _ if self.b.function.is_none() => return,
            _ => {}
        }
        if let Some(name) = self.opened_by(&word) {
            self.begin_block(name);
        }
        let writes_nothing = [
            "uav_store",
            "uav_raw_store",
            "uav_struct_store",
            "uav_arena_store",
            "lds_store",
            "lds_write",
            "gds_store",
            "fence",
            "discard",
            "call",
            "ret",
            "break",
            "continue",
            "switch",
            "case",
            "loop",
        ];
        let is_silent = is_if(&word) || writes_nothing.iter().any(|start| word.starts_with(start));
        self.instruction(lexemes, usize::from(!is_silent));
        self.leave(&word);
    }

    fn begin_function(&mut self, name: String, is_kernel: bool) {
        let symbol = self.b.symbol(SymbolKind::Global, name);
        self.b.begin_function(Some(symbol), self.b.line, is_kernel);
        (self.nests, self.breakable) = Default::default();
        (self.count, self.next, self.has_left) = (0, Some("entry".into()), true);
    }

    fn number(&mut self) -> u32 {
        self.count += 1;
        self.count
    }

    fn edge(&mut self, to: String, kind: EdgeKind) {
        let target = self.b.symbol(SymbolKind::Block, to);
        self.b.edge(target, kind, Span::default());
    }

    fn begin_block(&mut self, name: String) {
        if let Some(empty) = self.next.take() {
            self.begin_block(empty);
        }
        if !std::mem::take(&mut self.has_left) {
            self.edge(name.clone(), EdgeKind::Fallthrough);
        }
        self.b.begin_block(name.into(), None, Span::default());
    }

    /// The block that starts with this line, if others can go to it.
    fn opened_by(&mut self, word: &str) -> Option<String> {
        match (word, self.nests.last_mut()) {
            ("else", Some(Nest::If { number, otherwise })) => {
                let (number, name) = (*number, otherwise.take()?);
                if let Some(empty) = self.next.take() {
                    self.begin_block(empty);
                }
                if !std::mem::replace(&mut self.has_left, true) {
                    self.edge(format!("endif{number}"), EdgeKind::Jump);
                }
                Some(name)
            }
            ("endif", Some(&mut Nest::If { number, .. })) => {
                self.nests.pop();
                Some(format!("endif{number}"))
            }
            ("case" | "default", Some(Nest::Switch { number, cases })) => {
                *cases += 1;
                Some(format!("case{number}.{cases}"))
            }
            ("endswitch", Some(&mut Nest::Switch { number, .. })) => {
                self.nests.pop();
                self.breakable[0].pop();
                Some(format!("endswitch{number}"))
            }
            ("whileloop", _) => Some(format!("loop{}", self.begin_loop())),
            _ if word == "loop" || word.starts_with("loop_") => {
                Some(format!("loop{}", self.begin_loop()))
            }
            _ => None,
        }
    }

    fn begin_loop(&mut self) -> u32 {
        let number = self.number();
        self.breakable
            .iter_mut()
            .for_each(|places| places.push(self.nests.len()));
        self.nests.push(Nest::Loop(number));
        number
    }

    /// Adds the edges of the instruction just read, if it branches.
    fn leave(&mut self, word: &str) {
        let innermost = |kind: usize| self.breakable[kind].last().map(|&place| &self.nests[place]);
        let (target, is_conditional) = match (word, innermost(0), innermost(1)) {
            _ if is_if(word) => {
                let (has_else, number) = (!self.arms[self.b.line].is_empty(), self.number());
                let otherwise = has_else.then(|| format!("else{number}"));
                self.edge(format!("then{number}"), EdgeKind::True);
                self.edge(
                    otherwise.clone().unwrap_or(format!("endif{number}")),
                    EdgeKind::False,
                );
                self.nests.push(Nest::If { number, otherwise });
                (self.next, self.has_left) = (Some(format!("then{number}")), true);
                return;
            }
            ("switch", ..) => return self.switch(),
            ("endloop", ..) => {
                let Some(&Nest::Loop(number)) = self.nests.last() else {
                    return;
                };
                self.nests.pop();
                self.breakable
                    .iter_mut()
                    .for_each(|places| _ = places.pop());
                self.edge(format!("loop{number}"), EdgeKind::Jump);
                (self.next, self.has_left) = (Some(format!("endloop{number}")), true);
                return;
            }
            // A counted loop ends by itself.
            (_, Some(Nest::Loop(number)), _) if word == "loop" || word.starts_with("loop_") => {
                (Some(format!("endloop{number}")), true)
            }
            (_, Some(Nest::Loop(number)), _) if word.starts_with("break") => {
                (Some(format!("endloop{number}")), word != "break")
            }
            (_, Some(Nest::Switch { number, .. }), _) if word.starts_with("break") => {
                (Some(format!("endswitch{number}")), word != "break")
            }
            (.., Some(Nest::Loop(number))) if word.starts_with("continue") => {
                (Some(format!("loop{number}")), word != "continue")
            }
            ("ret" | "ret_dyn", ..) => (None, false),
            _ if word.starts_with("ret_logical") => (None, true),
            _ => return,
        };
        target.into_iter().for_each(|target| {
            self.edge(
                target,
                if is_conditional {
                    EdgeKind::True
                } else {
                    EdgeKind::Jump
                },
            )
        });
        self.has_left = true;
        if is_conditional {
            let next = format!("next{}", self.number());
            self.edge(next.clone(), EdgeKind::False);
            self.next = Some(next);
        }
    }

    fn switch(&mut self) {
        let (number, arms) = (self.number(), std::mem::take(&mut self.arms[self.b.line]));
        for (place, &line) in arms.iter().enumerate() {
            let kind = if self.words[line] == "default" {
                EdgeKind::Default
            } else {
                EdgeKind::Case
            };
            let value = self.b.line_text(line).split_ascii_whitespace().nth(1);
            let case = value
                .filter(|_| kind == EdgeKind::Case)
                .map(|value| self.b.span_of(value));
            let target = self
                .b
                .symbol(SymbolKind::Block, format!("case{number}.{}", place + 1));
            self.b.edge(target, kind, case.unwrap_or_default());
        }
        if arms.iter().all(|&line| self.words[line] != "default") {
            self.edge(format!("endswitch{number}"), EdgeKind::Default);
        }
        self.breakable[0].push(self.nests.len());
        self.nests.push(Nest::Switch { number, cases: 0 });
        self.has_left = true;
    }

    /// The first `written` operands are destinations.
    fn instruction(&mut self, lexemes: &[Lexeme], mut written: usize) {
        let is_closing =
            self.words[self.b.line].starts_with("end") || self.words[self.b.line] == "mend";
        match self.next.take() {
            Some(name) => self.begin_block(name),
            // What closes a construct after a jump is never run, and needs no block of its own.
            None if self.has_left && !is_closing => {
                let name = format!("dead{}", self.number());
                self.begin_block(name);
            }
            None => {}
        }
        let (first_mention, mut depth) = (self.b.listing.mentions.len(), 0);
        for lexeme in &lexemes[1..] {
            depth += lexeme.nesting();
            if lexeme.is(b',') && depth == 0 {
                written = 0;
            } else if lexeme.class == Class::Register {
                let symbol = self.b.symbol(SymbolKind::Register, self.b.str(lexeme.span));
                let role = if written > 0 && depth == 0 {
                    Role::Definition
                } else {
                    Role::Use
                };
                self.b.mention(symbol, lexeme.span, role);
            }
        }
        let span = lexemes[0].span.to(lexemes[lexemes.len() - 1].span);
        self.b
            .instruction(span, lexemes[0].span, self.b.line, first_mention, false);
    }
}
