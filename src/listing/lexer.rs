//! Cuts one line into lexemes by their spelling alone.
//!
//! No token of these languages spans lines, so a line needs no context. What spelling cannot tell (is
//! `%x` a value, a block or a type?) the parsers decide, and `tokens.rs` puts the two together.

use super::{Isa, Language, Span, isa};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Comment,
    Opcode,
    /// Any other bare word: keywords, flags, attributes, register classes.
    Keyword,
    Type,
    /// Numbers, and the named constants of IR (`true`, `null`, `poison`).
    Number,
    String,
    Value,
    Register,
    Block,
    Global,
    /// `#0`
    Attributes,
    /// `!0`, `!dbg`, `!DILocation`
    Metadata,
    /// `.text` in assembly
    Directive,
    /// Always one character.
    Punctuation,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lexeme {
    pub class: Class,
    /// The first byte, which is all there is to know of punctuation.
    pub first: u8,
    pub span: Span,
}

impl Lexeme {
    pub fn is(self, punctuation: u8) -> bool {
        self.first == punctuation && self.class == Class::Punctuation
    }

    /// What it adds to the depth of brackets.
    pub fn nesting(self) -> i32 {
        match self.first {
            b'(' | b'[' | b'{' => 1,
            b')' | b']' | b'}' => -1,
            _ => 0,
        }
    }
}

const WORD: u8 = 1;
const DOTTED: u8 = 2;
const DASHED: u8 = 4;

/// For each byte, the kinds of name that it may continue.
static CONTINUES: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80.. => WORD | DOTTED | DASHED,
            b'.' | b'$' => DOTTED | DASHED,
            b'-' | b'\\' => DASHED,
            _ => 0,
        };
        byte += 1;
    }
    table
};

/// A line's bytes, indexed by their place in the whole text.
#[derive(Clone, Copy)]
struct Line<'a>(&'a [u8]);

impl Line<'_> {
    fn at(self, at: usize) -> u8 {
        self.0.get(at).copied().unwrap_or(0)
    }

    fn run(self, mut at: usize, kind: u8) -> usize {
        while at < self.0.len() && CONTINUES[self.0[at] as usize] & kind != 0 {
            at += 1;
        }
        at
    }

    /// LLVM writes a quote inside a string as `\22`, so the next quote closes it.
    fn string(self, quote: usize) -> usize {
        memchr::memchr(b'"', &self.0[quote + 1..]).map_or(self.0.len(), |n| quote + n + 2)
    }

    fn name(self, at: usize) -> usize {
        if self.at(at) == b'"' {
            self.string(at)
        } else {
            self.run(at, DASHED)
        }
    }

    fn number(self, at: usize) -> usize {
        let end = self.run(at + 1, DOTTED);
        let exponent = matches!(self.at(end - 1), b'e' | b'E') && self.0[at..end].contains(&b'.');
        if exponent && matches!(self.at(end), b'+' | b'-') {
            self.run(end + 1, WORD)
        } else {
            end
        }
    }

    fn starts(self, at: usize, prefix: &[u8]) -> bool {
        self.0[at..].starts_with(prefix)
    }

    fn ir(self, at: usize) -> (Class, usize) {
        match self.0[at] {
            b';' => (Class::Comment, self.0.len()),
            b'%' => (Class::Value, self.name(at + 1)),
            b'@' => (Class::Global, self.name(at + 1)),
            b'!' => (Class::Metadata, self.run(at + 1, DASHED)),
            b'#' if self.at(at + 1).is_ascii_digit() => (Class::Attributes, self.run(at + 1, WORD)),
            b'#' => (Class::Keyword, self.run(at + 1, WORD)),
            b'c' if self.at(at + 1) == b'"' => (Class::String, self.string(at + 1)),
            b'$' => (Class::Keyword, self.name(at + 1)),
            _ => self.plain(at, DASHED),
        }
    }

    fn mir(self, at: usize) -> (Class, usize) {
        match self.0[at] {
            b'#' if self.at(at + 1) == b' ' => (Class::Comment, self.0.len()),
            b'/' if self.at(at + 1) == b'*' => {
                let close = memchr::memmem::find(&self.0[at..], b"*/");
                (Class::Comment, close.map_or(self.0.len(), |n| at + n + 2))
            }
            b'$' => (Class::Register, self.run(at + 1, WORD)),
            b'B' if self.starts(at, b"BB#") => (Class::Block, self.run(at + 3, WORD)),
            b'b' if self.starts(at, b"bb.") => (Class::Block, self.run(at, DASHED)),
            b'%' => {
                let end = self.run(at + 1, WORD);
                match &self.0[at + 1..end] {
                    b"bb" => (Class::Block, self.run(end, DASHED)),
                    b"ir" | b"stack" | b"fixed" | b"subreg" | b"const" | b"jump" => {
                        let end = self.run(end, DASHED);
                        (Class::Keyword, self.name(end))
                    }
                    // Up to LLVM 5, physical registers are `%VCC` and `%noreg`.
                    [b'A'..=b'Z', ..] | b"noreg" => (Class::Register, end),
                    [] => (Class::Punctuation, end),
                    _ => (Class::Value, end),
                }
            }
            _ => self.ir(at),
        }
    }

    fn assembly(self, at: usize, isa: Isa) -> (Class, usize) {
        let comment = match self.0[at] {
            b';' => matches!(isa, Isa::Gcn | Isa::R600 | Isa::AmdIl),
            b'#' => isa == Isa::RiscV,
            b'/' => self.at(at + 1) == b'/',
            _ => false,
        };
        if comment {
            return (Class::Comment, self.0.len());
        }
        if self.0[at] == b'%' {
            let class = if isa == Isa::Ptx {
                Class::Value
            } else {
                Class::Keyword
            };
            return (class, self.run(at + 1, DOTTED));
        }
        if isa == Isa::AmdIl && self.0[at] == b'.' {
            return (Class::Keyword, self.run(at + 1, WORD));
        }
        // In AMD IL a dot starts a swizzle, which is no part of the register's name.
        let (class, mut end) = self.plain(at, if isa == Isa::AmdIl { WORD } else { DOTTED });
        if class != Class::Keyword {
            return (class, end);
        }
        let word = &self.0[at..end];
        if isa == Isa::Gcn && matches!(word, b"v" | b"s" | b"a" | b"ttmp") && self.at(end) == b'[' {
            end = self.run(end + 1, WORD);
            if self.at(end) == b':' {
                end = self.run(end + 1, WORD);
            }
            return (Class::Register, end + usize::from(self.at(end) == b']'));
        }
        let class = match word {
            _ if isa::is_register(isa, word) => Class::Register,
            _ if isa::is_block_label(word) => Class::Block,
            [b'.', b'L', ..] => Class::Keyword,
            [b'.', ..] => Class::Directive,
            _ => Class::Keyword,
        };
        (class, end)
    }

    fn plain(self, at: usize, words: u8) -> (Class, usize) {
        match self.0[at] {
            b'"' => (Class::String, self.string(at)),
            b'0'..=b'9' => (Class::Number, self.number(at)),
            b'-' if self.at(at + 1).is_ascii_digit() => (Class::Number, self.number(at)),
            byte if CONTINUES[byte as usize] & DOTTED != 0 => (Class::Keyword, self.run(at, words)),
            _ => (Class::Punctuation, at + 1),
        }
    }
}

/// Appends the lexemes of `line`, a span of `text`.
pub(super) fn lex(language: Language, text: &str, line: Span, out: &mut Vec<Lexeme>) {
    let bytes = Line(&text.as_bytes()[..line.end as usize]);
    let mut at = line.start as usize;
    while at < bytes.0.len() {
        let first = bytes.0[at];
        if first <= b' ' {
            at += 1;
            continue;
        }
        let (class, end) = match language {
            Language::Ir => bytes.ir(at),
            Language::Mir => bytes.mir(at),
            Language::Assembly(isa) => bytes.assembly(at, isa),
            Language::Unknown => bytes.plain(at, WORD | DOTTED),
        };
        out.push(Lexeme {
            class,
            first,
            span: Span::new(at, end),
        });
        at = end;
    }
}
