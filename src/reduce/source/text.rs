//! Edits that need no syntax tree. They finish what the others leave, and do all the work where
//! libclang itself crashes.

use super::tokens::outermost;
use super::tree::{Edit, Span, Tree};

pub fn line_spans(tree: &Tree) -> Vec<Span> {
    let (text, offsets) = (&tree.layout.text, &tree.layout.offsets);
    let ends = (1..offsets.len()).filter(|&place| {
        let gap = offsets[place - 1] + tree.tokens[place - 1].text.len()..offsets[place];
        text[gap].contains('\n')
    });
    let mut start = 0;
    ends.chain([offsets.len()])
        .map(|end| std::mem::replace(&mut start, end)..end)
        .collect()
}

/// Each line, with the block that it opens. One that closes a block goes only with that.
pub fn lines(tree: &Tree) -> Vec<Edit> {
    let balanced = line_spans(tree).into_iter().filter_map(|line| {
        let last = outermost(&tree.partners, line.clone()).last()?;
        let closes = outermost(&tree.partners, line.clone()).any(|at| tree.partners[at] < at);
        (!closes).then(|| Edit::cut(line.start..tree.partners[last] + 1))
    });
    balanced.collect()
}

/// Brackets go with the word before them, or with what they hold, or alone; or an item in them does.
pub fn brackets(tree: &Tree) -> Vec<Edit> {
    let mut edits = Vec::new();
    for open in tree.whole().filter(|&open| tree.partners[open] > open) {
        let close = tree.partners[open];
        if open > 0 && tree.tokens[open - 1].is_word() {
            edits.push(Edit::cut(open - 1..close + 1));
        }
        edits.push(Edit::cut(open..close + 1));
        edits.push(Edit::cut(open..open + 1).and(close..close + 1, &[]));
        let items = tree.items(open);
        edits.extend(items.iter().map(|item| Edit::cut(tree.with_comma(item))));
    }
    edits
}

pub fn qualifiers(tree: &Tree) -> Vec<Edit> {
    let is_qualifier = |place: &usize| {
        let word = tree.tokens[*place].text.trim_matches('_');
        matches!(
            word,
            "const" | "volatile" | "restrict" | "static" | "inline" | "private"
        )
    };
    let places = tree.whole().filter(is_qualifier);
    places.map(|place| Edit::cut(place..place + 1)).collect()
}

/// Each run of two tokens, such as an operator with its operand, and each token.
pub fn tokens(tree: &Tree) -> Vec<Edit> {
    let runs = tree
        .whole()
        .flat_map(|start| [start..start + 2, start..start + 1]);
    // A kernel that is no longer marked as one is shorter, but a worse example.
    let stays = |place: usize| {
        tree.partners.get(place) != Some(&place)
            || tree.is(place, "kernel")
            || tree.is(place, "__kernel")
    };
    // clang only warns of a last field that has no semicolon.
    let unends = |run: &Span| tree.is(run.end - 1, ";") && tree.is(run.end, "}");
    runs.filter(|run| !run.clone().any(stays) && !unends(run))
        .map(Edit::cut)
        .collect()
}
