//! What IR has outside instructions: headers, global variables, settings, types and metadata.

use super::ir::{callee, respell_intrinsic};
use super::spelling::{Context, FUNCTION_SLOT, spell};
use super::writer::Writer;
use crate::diff::body::AtomKind;
use crate::diff::class::Class;
use crate::diff::key;
use crate::listing::{Class as Lexeme, FunctionId, Listing, Span, Token};

/// Reads a function's header, and returns the span of its last token.
pub fn header(out: &mut Writer, tokens: &[Token], id: FunctionId) -> Span {
    let listing = out.scope.listing;
    let used = spell(out, tokens, Context::Header);
    let function = &listing[id];

    // Parameters are paired by position, named or not; the function's own name is no difference.
    let mut atoms = std::mem::take(&mut out.atoms);
    let name = atoms
        .iter()
        .position(|atom| listing.str(atom.span).starts_with('@'));
    if let Some(name) = name {
        atoms[name].key = 0;
    }
    let mut parameters = function.arguments.iter().zip(1..).peekable();
    for (at, atom) in atoms.iter().enumerate() {
        let is_bracket = atoms
            .get(at + 1)
            .is_none_or(|next| next.slot == FUNCTION_SLOT || next.class == Class::Metadata);
        let is_past = |slot: u16| slot < atom.slot || slot == atom.slot && is_bracket;
        if let Some((&symbol, slot)) =
            parameters.next_if(|&(_, slot)| atom.is_code() && is_past(slot))
        {
            let before = atoms[at - 1];
            let start = before.span.end;
            let span = if before.kind == AtomKind::Def {
                before.span
            } else {
                Span { start, end: start }
            };
            out.slot = slot;
            out.local(
                AtomKind::Def,
                out.aliases.get(&symbol).copied().unwrap_or(symbol),
                span,
                Class::Code,
            );
        }
        if atom.kind != AtomKind::Def {
            out.atoms.push(*atom);
        }
    }

    // A function printed alone comes without its groups, but with a comment on what is in its own.
    let has_unknown_group = atoms
        .iter()
        .any(|it| it.kind == AtomKind::Use && it.class == Class::Attributes);
    let above = function
        .lines
        .start
        .checked_sub(1)
        .filter(|_| has_unknown_group);
    if let Some(line) = above
        && let Some(attributes) = listing.line(line).strip_prefix("; Function Attrs: ")
    {
        let mut start = listing.line_span(line).end as usize - attributes.len();
        for word in attributes.split(' ') {
            out.overall(
                key::of_text(word),
                Span::new(start, start + word.len()),
                Class::Attributes,
            );
            start += word.len() + 1;
        }
    }
    tokens[..used]
        .last()
        .map_or(Span::default(), |token| token.span)
}

/// A global variable, a function's declaration, or a setting of the module.
pub fn declaration(out: &mut Writer, tokens: &[Token]) {
    let Some(first) = tokens.first() else { return };
    let class = match (first.class, out.text(first)) {
        (Lexeme::Global, _) => {
            spell(out, &tokens[1..], Context::Global);
            return;
        }
        (Lexeme::Metadata, _) => Class::Metadata,
        (_, "module") => Class::Code,
        _ => Class::Attributes,
    };
    let is_function = out.text(first) == "declare";
    spell(
        out,
        tokens,
        if is_function {
            Context::Call
        } else {
            Context::Node
        },
    );
    respell_intrinsic(out, callee(out, tokens));
    // Whatever a declaration's type means for the code shows in the calls.
    out.atoms
        .retain(|atom| !out.scope.listing.str(atom.span).starts_with('%') || !is_function);
    for atom in out.atoms.iter_mut().filter(|atom| atom.is_code()) {
        atom.class = class;
    }
}

/// What follows the `=` of a type or a metadata node.
pub fn node(out: &mut Writer, tokens: &[Token]) {
    // Every debug location leads to the compile unit, which names the compiler's version.
    let producer = tokens
        .iter()
        .position(|token| out.text(token) == "producer");
    let (before, after) = tokens.split_at(producer.unwrap_or(tokens.len()));
    spell(out, before, Context::Node);
    spell(out, after.get(3..).unwrap_or_default(), Context::Node);
}

/// The tokens from a line on, until its brackets are closed; none of them a comment.
pub fn tokens_of_declaration(listing: &Listing, first_line: usize) -> Vec<Token> {
    let (mut tokens, mut depth) = (Vec::new(), 0);
    for line in first_line..listing.line_count() {
        let more = listing.tokens(line);
        // A bracket that is never closed must not swallow the rest of the module.
        let starts_afresh = more
            .get(1)
            .is_some_and(|token| listing.str(token.span) == "=")
            || matches!(
                more.first().map(|it| listing.str(it.span)),
                Some("define" | "declare" | "attributes")
            );
        if line > first_line && starts_afresh {
            break;
        }
        for token in more
            .into_iter()
            .filter(|token| token.class != Lexeme::Comment)
        {
            depth += match listing.str(token.span) {
                "(" | "[" | "{" => 1,
                ")" | "]" | "}" => -1,
                _ => 0,
            };
            tokens.push(token);
        }
        if depth <= 0 {
            break;
        }
    }
    tokens
}
