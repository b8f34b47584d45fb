//! The source variable behind a PHI cycle.
//!
//! Debug records name it outright. Without them, LLVM names a PHI after the variable's stack slot,
//! and only adds suffixes: `sum.0`, `n.addr.1.i`, `ray.sroa.4.2`.

use rustc_hash::FxHashMap;

use super::result_name;
use crate::analysis::source_map::field;
use crate::listing::{FunctionId, InstId, Listing, SymbolId, SymbolKind};

pub(super) fn from_debug_records(
    listing: &Listing,
    function: FunctionId,
) -> FxHashMap<SymbolId, &str> {
    let blocks = listing[function].blocks;
    let records = &listing.debug_records[listing
        .debug_records
        .partition_point(|record| record.block < blocks.start)..];
    let named = records
        .iter()
        .take_while(|record| record.block < blocks.end)
        .filter_map(|record| {
            let of_kind = |kind| {
                listing
                    .mentions(record)
                    .iter()
                    .map(|m| m.symbol)
                    .filter(move |&s| listing[s].kind == kind)
            };
            // MIR prints the name in place, as `!"sum"`.
            let in_place = listing
                .str(record.span)
                .split_once("!\"")
                .and_then(|(_, rest)| rest.split('"').next());
            let name = in_place.or_else(|| {
                let mut nodes = of_kind(SymbolKind::Metadata)
                    .filter_map(|node| Some(listing.line(listing.definition(node)?.0)));
                field(
                    nodes.find(|node| node.contains("!DILocalVariable("))?,
                    "name",
                )
            })?;
            Some((of_kind(SymbolKind::Value).next()?, name))
        });
    // A value that is passed to an inlined function is named again there; the first name is its own.
    named.collect::<Vec<_>>().into_iter().rev().collect()
}

pub(super) fn of(
    listing: &Listing,
    phis: &[InstId],
    recorded: &FxHashMap<SymbolId, &str>,
) -> Option<String> {
    let names = || phis.iter().map(|&phi| result_name(listing, phi));
    let from_slot = || {
        names().find_map(|name| {
            let (stem, rest) = name.split_once('.')?;
            let promoted = rest.starts_with(|c: char| c.is_ascii_digit())
                || rest.starts_with("addr.")
                || rest.starts_with("sroa.");
            (promoted && is_identifier(stem)).then_some(stem)
        })
    };
    // IR that someone wrote: `%stop` and `%stop.next`.
    let from_family = || {
        let head = names().find(|name| !name.contains('.') && is_identifier(name))?;
        (phis.len() > 1 && names().all(|name| name.split('.').next() == Some(head))).then_some(head)
    };
    let recorded = phis
        .iter()
        .find_map(|&phi| recorded.get(&listing[phi].result?).copied());
    recorded
        .or_else(from_slot)
        .or_else(from_family)
        .map(str::to_owned)
}

/// Clang's own temporaries are not variables.
fn is_identifier(stem: &str) -> bool {
    stem.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !matches!(
            stem.trim_end_matches(|c: char| c.is_ascii_digit()),
            "retval" | "tmp" | "cond" | "call" | "storemerge" | "vreg"
        )
}
