//! Prints tokens as a person would write them. Every candidate is printed so before it is tested,
//! so the result needs no formatter that could change what it does.

use super::tokens::{Token, lex};

const WIDTH: usize = 100;
/// Deeper blocks are not indented further, so that the text grows no faster than the tokens.
const DEEPEST: usize = 24;

pub struct Layout {
    pub text: String,
    /// Where each token starts.
    pub offsets: Vec<usize>,
}

fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "if" | "else" | "for" | "while" | "do" | "switch" | "case" | "return" | "goto"
    )
}

fn is_type(word: &str) -> bool {
    let scalar = word.trim_end_matches(|last: char| last.is_ascii_digit());
    word.ends_with("_t")
        || matches!(
            scalar.strip_prefix('u').unwrap_or(scalar),
            "void"
                | "bool"
                | "char"
                | "short"
                | "int"
                | "long"
                | "half"
                | "float"
                | "double"
                | "nsigned"
        )
        || matches!(
            word.trim_start_matches('_'),
            "const"
                | "volatile"
                | "struct"
                | "union"
                | "enum"
                | "global"
                | "local"
                | "constant"
                | "private"
                | "generic"
        )
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    Block,
    /// Of a struct, union or enum.
    Members,
    Initialisers,
    Cast,
    /// After `if` and its kin.
    Condition,
    Other,
}

/// What a token wants after it.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    None,
    Space,
    Line,
    BlankLine,
}

pub fn lay_out(tokens: &[Token]) -> Layout {
    let mut text = String::new();
    let mut offsets = Vec::with_capacity(tokens.len());
    let mut open: Vec<Open> = Vec::new();
    let (mut depth, mut line_start, mut first) = (0_usize, 0, "");
    let (mut gap, mut after_value, mut after_type) = (Gap::None, false, false);
    let word = |place: usize| tokens.get(place).map_or("", |token| &*token.text);
    for (place, token) in tokens.iter().enumerate() {
        let (this, next) = (&*token.text, word(place + 1));
        let back = |steps: usize| word(place.wrapping_sub(steps));
        let (last, inside) = (back(1), open.last().copied());
        let closed = token.closes().then(|| open.pop()).flatten();
        let ends_lines = matches!(closed, Some(Open::Block | Open::Members));
        let in_lines = matches!(inside, None | Some(Open::Block | Open::Members));
        let labels = this == ":" && (first == "case" || text.len() - line_start == last.len());
        let postfix = after_value && matches!(this, "(" | "[" | "++" | "--" | "." | "->");
        let pointer = this == "*" && (after_type || matches!(next, ")" | ","));

        depth -= usize::from(ends_lines);
        if token.is_directive() && gap != Gap::BlankLine || ends_lines && last != "{" {
            gap = Gap::Line;
        } else if gap == Gap::Space && text.len() - line_start + this.len() > WIDTH {
            gap = if last == "," { Gap::Line } else { gap };
        } else if ends_lines {
            gap = Gap::None;
        }
        if gap == Gap::Space && (postfix || labels || token.closes() || matches!(this, "," | ";")) {
            gap = Gap::None;
        }
        if gap == Gap::None && !last.is_empty() && would_join(&tokens[place - 1], token) {
            gap = Gap::Space;
        }
        match gap {
            Gap::Line | Gap::BlankLine if place > 0 => {
                text += if gap == Gap::Line { "\n" } else { "\n\n" };
                let indent = depth + if in_lines { 0 } else { 2 };
                if !token.is_directive() {
                    text += &"  ".repeat(indent.min(DEEPEST));
                }
                (line_start, first) = (text.len(), this);
            }
            Gap::Space => text.push(' '),
            _ => {}
        }
        offsets.push(text.len());
        text += this;

        let is_tag = |word: &str| matches!(word, "struct" | "union" | "enum");
        let opened = match this {
            "{" if last == "=" || inside == Some(Open::Initialisers) => Some(Open::Initialisers),
            "{" if is_tag(last) || is_tag(back(2)) => Some(Open::Members),
            "{" => Some(Open::Block),
            "(" if !after_value && is_type(next) && last != "for" => Some(Open::Cast),
            "(" if is_keyword(last) && last != "return" => Some(Open::Condition),
            "(" | "[" => Some(Open::Other),
            _ => None,
        };
        open.extend(opened);
        let starts_lines = matches!(opened, Some(Open::Block | Open::Members));
        depth += usize::from(starts_lines);
        let goes_on = matches!(next, "else" | ";" | "," | ")");
        gap = match this {
            _ if token.is_directive() || starts_lines || labels => Gap::Line,
            ";" if open.is_empty()
                && (last == "}" || back(2) == "}" || has_braces(&tokens[place + 1..])) =>
            {
                Gap::BlankLine
            }
            ";" if in_lines => Gap::Line,
            "," if inside == Some(Open::Members) => Gap::Line,
            "}" if closed == Some(Open::Block) && !goes_on && depth == 0 => Gap::BlankLine,
            "}" if closed == Some(Open::Block) && !goes_on => Gap::Line,
            "." | "->" | "!" | "~" => Gap::None,
            "+" | "-" | "*" | "&" | "^" | "++" | "--" if !after_value || pointer => Gap::None,
            _ if opened.is_some() || closed == Some(Open::Cast) => Gap::None,
            _ => Gap::Space,
        };
        after_type = token.is_word() && (is_type(this) || after_type && next == "*") || pointer;
        after_value = match closed {
            Some(closed) => closed == Open::Other,
            None if matches!(this, "++" | "--") => after_value,
            None => is_plain(token) && !is_keyword(this),
        };
    }
    text.push('\n');
    Layout { text, offsets }
}

/// Whether the declaration that `tokens` start with has a body.
fn has_braces(tokens: &[Token]) -> bool {
    let mut ends = tokens
        .iter()
        .filter(|token| matches!(&*token.text, ";" | "=" | "{"));
    ends.next().is_some_and(|token| token.is("{"))
}

/// A name or a literal.
fn is_plain(token: &Token) -> bool {
    token
        .text
        .contains(|letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '"' | '\''))
}

/// Whether the two, with nothing between them, could read as other tokens.
fn would_join(first: &Token, second: &Token) -> bool {
    let apart = |token: &Token| token.opens() || token.closes() || token.is(",") || token.is(";");
    if apart(first) || apart(second) {
        return false;
    }
    let joined = lex(&format!("{}{}", first.text, second.text));
    joined.len() != 2 || joined[0].text != first.text || first.is(".") && second.is(".")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn source_reads_as_a_person_would_write_it() {
        let tidy = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
struct pair {
  int a[2];
};

kernel void k(global struct pair *p, int n) {
  float w[2] = {1e-3f, -2};
  for (int i = 0; i < n; i++) {
    if (!p->a[i]) {
      p[i].a[0] = (int)w[1] * - -n;
    } else {
      switch (n) {
        case 1:
        return;
      }
    }
  }
}
";
        let (directive, rest) = tidy.split_once('\n').unwrap();
        let mangled = format!("  {directive}\n{}", rest.replace('\n', " /* c */ "));
        assert_eq!(lay_out(&lex(&mangled)).text, tidy);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn printing_keeps_the_tokens(words in prop::collection::vec(prop::sample::select(vec![
            "a", "int", "L", "1", "1e", "0x1p", ".", "...", "+", "++", "-", "->", ">", "*", "/", "&", "=", "!", ":",
            "(", ")", "{", "}", "[", "]", ";", ",", "\"s\"", "'c'", "case", "struct", "\n#if 1\n",
        ]), 0..30)) {
            let tokens = lex(&words.join(" "));
            prop_assert_eq!(lex(&lay_out(&tokens).text), tokens);
        }
    }
}
