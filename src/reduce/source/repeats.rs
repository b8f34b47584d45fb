//! Source that overflows a stack mostly says one thing thousands of times, and needs thousands of
//! them. Taking them out one by one would cost hours, and end on the very edge of the stack, where
//! the failure comes and goes. So the thing is written once, in macros that double it; every later
//! edit is then made to all its copies in one test.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::tokens::{Token, lex};
use super::tree::Span;

const LONGEST_UNIT: usize = 256;
/// No stack is so small that fewer would fill it.
const FEWEST_DOUBLINGS: u32 = 7;

/// The longest stretch in which the tokens repeat, if numbers count as alike, and its period.
fn longest_run(tokens: &[Token]) -> Option<(Span, usize)> {
    let mut known = FxHashMap::default();
    let shapes = Vec::from_iter(tokens.iter().map(|token| {
        let is_number = token.text.starts_with(|first: char| first.is_ascii_digit());
        let next = known.len();
        *known
            .entry(if is_number { "0" } else { &*token.text })
            .or_insert(next)
    }));
    let longest = |period: usize| {
        let (mut start, mut best) = (0, 0..0);
        for at in period..shapes.len() {
            if shapes[at] != shapes[at - period] {
                start = at + 1 - period;
            } else if at + 1 - start > best.len() {
                best = start..at + 1;
            }
        }
        (best.len() >= period << FEWEST_DOUBLINGS).then_some((best, period))
    };
    let runs = (1..=LONGEST_UNIT).filter_map(longest);
    runs.min_by_key(|(span, _)| Reverse(span.len()))
}

/// Whether it can be a macro's argument, and be repeated.
fn is_whole(unit: &[Token]) -> bool {
    let depth = unit.iter().try_fold(0_usize, |depth, token| {
        (depth + usize::from(token.opens())).checked_sub(token.closes().into())
    });
    depth == Some(0) && !unit.iter().any(Token::is_directive)
}

/// `tokens` with their longest run as copies of its first unit: few at first, and at last as many as
/// there were, or more.
pub fn folded(tokens: &[Token]) -> Vec<Vec<Token>> {
    let Some((run, period)) = longest_run(tokens) else {
        return Vec::new();
    };
    let unit_at = |start: usize| &tokens[start..start + period];
    let starts = (run.start..run.start + period).filter(|&start| is_whole(unit_at(start)));
    let Some(start) = starts.min_by_key(|&start| !unit_at(start)[period - 1].is(";")) else {
        return Vec::new();
    };
    let count = (run.end - start) / period;
    let mut name = "X2".to_owned();
    while tokens.iter().any(|token| token.text.contains(&name)) {
        name.push('_');
    }
    let doubled = |times: u32| {
        let [opening, closing] =
            [&*format!("{name}("), ")"].map(|text| lex(&text.repeat(times as usize)));
        let definition = lex(&format!("#define {name}(...) __VA_ARGS__ __VA_ARGS__"));
        let (before, after) = (&tokens[..start], &tokens[start + count * period..]);
        [
            &definition,
            before,
            &opening,
            unit_at(start),
            &closing,
            after,
        ]
        .concat()
    };
    (FEWEST_DOUBLINGS..=count.next_power_of_two().ilog2())
        .map(doubled)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_is_written_once() {
        let arms: String = (1..200)
            .map(|n| format!("else if (a == {n}) f({n}, a);"))
            .collect();
        let found = folded(&lex(&format!("void k() {{ if (a == 0) f(0, a); {arms} }}")));
        let wanted = "#define X2(...) __VA_ARGS__ __VA_ARGS__
            void k() { if (a == 0) f(0, a); X2(X2(X2(X2(X2(X2(X2(else if (a == 1) f(1, a);))))))) }";
        assert_eq!((found.len(), &found[0]), (2, &lex(wanted)));
        assert!(folded(&lex(&"(".repeat(999))).is_empty());
        assert!(folded(&lex("a; a; a;")).is_empty());
    }
}
