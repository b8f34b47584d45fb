//! Says what a changed `#3` or `!7` stands for, since the line itself shows only the number.

use std::borrow::Cow;

use super::read::group_of;
use super::{Classes, Row};
use crate::listing::{Definition, Listing, Span, SymbolKind};

/// For each side: the attributes that only its groups have, and its nodes' definitions.
pub fn gloss(listings: [&Listing; 2], row: &Row, shown: Classes) -> [Vec<String>; 2] {
    let mut groups: [Vec<Cow<str>>; 2] = Default::default();
    let mut glosses: [Vec<String>; 2] = Default::default();
    for (side, listing) in listings.into_iter().enumerate() {
        let Some(line) = row.lines[side].map(|line| listing.line_span(line as usize)) else {
            continue;
        };
        let is_highlighted = |span: Span| {
            let column = (span.start - line.start) as usize;
            let mut highlights = row.highlights.iter().filter(|it| shown.contains(it.class));
            highlights.any(|it| it.side == side && it.columns.contains(&column))
        };
        for mention in listing.mentions_in(line) {
            let symbol = &listing[mention.symbol];
            match (symbol.kind, symbol.definition) {
                (SymbolKind::Attributes, _) if shown.contains(super::Class::Attributes) => {
                    groups[side].extend(group_of(listing, mention.symbol).unwrap_or_default());
                }
                (SymbolKind::Metadata | SymbolKind::Type, Some(Definition::Line(at)))
                    if is_highlighted(mention.span) =>
                {
                    glosses[side].push(listing.line(at as usize).to_owned());
                }
                _ => {}
            }
        }
    }
    for (side, gloss) in glosses.iter_mut().enumerate() {
        let own = groups[side]
            .iter()
            .filter(|it| !groups[1 - side].contains(it));
        let own = Vec::from_iter(own.map(AsRef::as_ref)).join(" ");
        if !own.is_empty() && !row.highlights.is_empty() {
            gloss.push(own);
        }
    }
    glosses
}
