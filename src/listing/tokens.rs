//! Classed tokens: the lexer's view of a line, corrected by what the parser learnt of it.

use super::lexer::{Lexeme, lex};
use super::{Class, Language, Listing, Role, Span, SymbolId, SymbolKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub class: Class,
    pub span: Span,
    /// What it names, and how.
    pub symbol: Option<(SymbolId, Role)>,
}

impl Listing {
    /// The tokens of a line, in order; white space has none. Subtract the start of
    /// [`Listing::line_span`] from their spans to get columns.
    pub fn tokens(&self, line: usize) -> Vec<Token> {
        self.tokens_in(self.line_span(line))
    }

    /// The tokens of any span of the text, such as an instruction's.
    pub fn tokens_in(&self, span: Span) -> Vec<Token> {
        let line = self.line_of(span);
        let language = match self.language {
            // Round its functions, MIR has banners and the IR that it came from.
            Language::Mir
                if self.function_at(line).is_none() && !self.line(line).starts_with('#') =>
            {
                Language::Ir
            }
            language => language,
        };
        let mut lexemes = Vec::with_capacity(32);
        for part in self
            .lines
            .iter()
            .skip(line)
            .take_while(|part| part.start < span.end)
        {
            let part = Span {
                start: part.start.max(span.start),
                end: part.end.min(span.end),
            };
            lex(language, &self.text, part, &mut lexemes);
        }
        let opcode = self.instruction_at(line).map(|id| self[id].opcode);
        let mut mentions = self.mentions_in(span).iter().peekable();
        let token = |Lexeme { class, span, .. }| {
            while mentions
                .next_if(|mention| mention.span.start < span.start)
                .is_some()
            {}
            let symbol = mentions
                .next_if(|mention| mention.span == span)
                .map(|m| (m.symbol, m.role));
            let class = match symbol.map(|(symbol, _)| self[symbol].kind) {
                Some(SymbolKind::Block) => Class::Block,
                Some(SymbolKind::Type) => Class::Type,
                Some(SymbolKind::Global) => Class::Global,
                _ if opcode == Some(span) => Class::Opcode,
                _ if class == Class::Keyword && language == Language::Ir => ir_word(self.str(span)),
                _ => class,
            };
            Token {
                class,
                span,
                symbol,
            }
        };
        lexemes.into_iter().map(token).collect()
    }
}

fn ir_word(word: &str) -> Class {
    match word {
        "void" | "ptr" | "half" | "bfloat" | "float" | "double" | "fp128" | "label"
        | "metadata" | "token" | "x" | "addrspace" | "vscale" => Class::Type,
        "true" | "false" | "null" | "undef" | "poison" | "zeroinitializer" => Class::Number,
        _ if word
            .strip_prefix('i')
            .is_some_and(|bits| bits.parse::<u32>().is_ok()) =>
        {
            Class::Type
        }
        _ => Class::Keyword,
    }
}
