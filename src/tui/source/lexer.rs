//! Splits C into words and punctuation, a line at a time, leaving out comments and literals.
//!
//! It takes any text: source with errors is what it is most needed for.

use std::ops::Range;

/// What the start of a line is in the middle of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Within {
    pub comment: bool,
    pub directive: bool,
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

impl Within {
    /// Puts the tokens of `line` in `tokens`, and moves on to the next line. True if this line is
    /// part of a preprocessor directive.
    pub fn split(&mut self, line: &str, tokens: &mut Vec<Range<usize>>) -> bool {
        tokens.clear();
        let directive = self.directive || !self.comment && line.trim_start().starts_with('#');
        let bytes = line.as_bytes();
        let mut at = 0;
        while at < bytes.len() {
            let rest = &bytes[at..];
            at += match rest {
                [b'*', b'/', ..] if self.comment => {
                    self.comment = false;
                    2
                }
                _ if self.comment => 1,
                [b'/', b'*', ..] => {
                    self.comment = true;
                    2
                }
                [b'/', b'/', ..] => rest.len(),
                [b'"' | b'\'', ..] => literal(rest),
                [first, ..] if first.is_ascii_graphic() => {
                    let word = rest
                        .iter()
                        .take_while(|b| b.is_ascii_alphanumeric() || **b == b'_');
                    let length = word.count().max(1);
                    tokens.push(at..at + length);
                    length
                }
                _ => 1,
            };
        }
        self.directive = directive && (self.comment || line.ends_with('\\'));
        directive
    }
}

/// The length of the quoted literal that opens `bytes`.
fn literal(bytes: &[u8]) -> usize {
    let mut at = 1;
    while at < bytes.len() && bytes[at] != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}
