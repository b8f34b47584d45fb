//! The words of IR that decorate rather than compute, and their spellings over the versions.
//! A word that is not listed here counts as code, so a new one is never hidden by mistake.

use std::borrow::Cow;

use crate::diff::class::Class;
use crate::listing::{self, Definition, Listing, Span, SymbolId, Token};

pub fn class_of(word: &str) -> Class {
    match word {
        "nsw" | "nuw" | "nusw" | "exact" | "inbounds" | "inrange" | "disjoint" | "nneg"
        | "samesign" | "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn"
        | "reassoc" | "tail" | "notail" => Class::Flags,

        // Of parameters and results
        "align" | "alignstack" | "allocalign" | "allocptr" | "byref" | "byval" | "captures"
        | "dead_on_return" | "dead_on_unwind" | "dereferenceable" | "dereferenceable_or_null"
        | "elementtype" | "immarg" | "inalloca" | "initializes" | "inreg" | "nest" | "noalias"
        | "nocapture" | "noext" | "nofpclass" | "nofree" | "nonnull" | "noundef"
        | "preallocated" | "range" | "readnone" | "readonly" | "returned" | "signext" | "sret"
        | "writable" | "writeonly" | "zeroext"
        // Of globals
        | "available_externally" | "comdat" | "common" | "dso_local" | "dso_preemptable"
        | "extern_weak" | "externally_initialized" | "hidden" | "internal" | "linkonce"
        | "linkonce_odr" | "local_unnamed_addr" | "private" | "protected" | "section"
        | "unnamed_addr" | "weak_odr" => Class::Attributes,

        _ => Class::Code,
    }
}

/// How many tokens the attribute at the start of `tokens` has: `nounwind`, `align 4`,
/// `"key"="value"` or `memory(argmem: read)`.
pub fn length(listing: &Listing, tokens: &[Token]) -> usize {
    let text = |at: usize| tokens.get(at).map_or("", |token| listing.str(token.span));
    match (text(0), text(1)) {
        (_, "=") => tokens.len().min(3),
        (_, "(") if tokens[0].span.end == tokens[1].span.start => {
            let mut depth = 0;
            let closes = |at: &usize| {
                depth += i32::from(text(*at) == "(") - i32::from(text(*at) == ")");
                depth == 0
            };
            (1..tokens.len())
                .find(closes)
                .map_or(tokens.len(), |at| at + 1)
        }
        ("align" | "section" | "gc", _) => tokens.len().min(2),
        _ => 1,
    }
}

/// Today's spelling of an attribute of a parameter.
pub fn of_parameter(attribute: &str) -> &str {
    match attribute {
        "nocapture" => "captures(none)",
        other => other,
    }
}

/// Today's spelling of a function's attributes. LLVM 16 merged six of them into `memory(...)`.
pub fn of_function<'a>(attributes: impl IntoIterator<Item = &'a str>) -> Vec<Cow<'a, str>> {
    let (mut access, mut places) = (None, None);
    let mut spelled = Vec::new();
    for attribute in attributes {
        match attribute {
            "readnone" => access = Some("none"),
            "readonly" => access = Some("read"),
            "writeonly" => access = Some("write"),
            "argmemonly" => places = Some(&["argmem"][..]),
            "inaccessiblememonly" => places = Some(&["inaccessiblemem"]),
            "inaccessiblemem_or_argmemonly" => places = Some(&["argmem", "inaccessiblemem"]),
            other => spelled.push(other.into()),
        }
    }
    let effects = match (access, places) {
        (None, None) => return spelled,
        (Some(access @ "none"), _) | (Some(access), None) => access.to_owned(),
        (access, Some(places)) => {
            let access = access.unwrap_or("readwrite");
            Vec::from_iter(places.iter().map(|place| format!("{place}: {access}"))).join(", ")
        }
    };
    spelled.push(format!("memory({effects})").into());
    spelled
}

/// The attributes in a group such as `#3`, if the listing defines it.
pub fn group_of(listing: &Listing, group: SymbolId) -> Option<Vec<Cow<'_, str>>> {
    let Some(Definition::Line(line)) = listing[group].definition else {
        return None;
    };
    let tokens = super::declarations::tokens_of_declaration(listing, line as usize);
    // `attributes #3 = {`
    let mut rest = tokens.get(4..)?;
    let mut attributes = Vec::new();
    while rest
        .first()
        .is_some_and(|it| it.class != listing::Class::Punctuation)
    {
        let (attribute, after) = rest.split_at(length(listing, rest));
        attributes.push(listing.str(span_of(attribute)));
        rest = after;
    }
    Some(of_function(attributes))
}

pub fn span_of(tokens: &[Token]) -> Span {
    tokens[0].span.to(tokens[tokens.len() - 1].span)
}
