//! The instructions that exist only because pointers once had types.

use rustc_hash::FxHashMap;

use super::scope::Scope;
use crate::listing::{FunctionId, SymbolId, SymbolKind};

/// With typed pointers, a cast or a `getelementptr` of all zeros names an address anew.
pub fn pointer_aliases(scope: &Scope, id: FunctionId) -> FxHashMap<SymbolId, SymbolId> {
    let listing = scope.listing;
    let mut aliases = FxHashMap::default();
    if !scope.erases_pointees {
        return aliases;
    }
    for instruction in &listing.instructions[listing[id].instructions.range()] {
        let opcode = listing.str(instruction.opcode);
        if !matches!(opcode, "bitcast" | "getelementptr") {
            continue;
        }
        let mentions = listing.mentions(instruction).iter().skip(1);
        let mut values = mentions.filter(|it| {
            matches!(
                listing[it.symbol].kind,
                SymbolKind::Value | SymbolKind::Global
            )
        });
        let (Some(result), Some(source), None) = (instruction.result, values.next(), values.next())
        else {
            continue;
        };
        let rest = &listing.text()[source.span.end as usize..instruction.span.end as usize];
        let mut parts = rest.split(", !").next().unwrap_or(rest).split(',');
        let keeps_address = match opcode {
            "bitcast" => rest.strip_prefix(" to ").is_some_and(|to| {
                to.starts_with("ptr") || to.split(", !").next().is_some_and(|it| it.ends_with('*'))
            }),
            _ => parts.next() == Some("") && parts.all(|index| index.ends_with(" 0")),
        };
        if keeps_address && result != source.symbol {
            aliases.insert(result, source.symbol);
        }
    }
    // Follows chains by doubling, which also ends on the cycles that dead code may hold.
    for _ in 0..=aliases.len().max(1).ilog2() {
        let farther = |(&from, to)| (from, *aliases.get(to).unwrap_or(to));
        aliases = aliases.iter().map(farther).collect();
    }
    aliases
}
