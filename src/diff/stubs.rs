//! Undoes the split of a kernel that clang makes since version 21: the code goes into a function
//! `__clang_ocl_kern_imp_NAME`, and the kernel only calls it, until the inliner copies it back.

use rustc_hash::{FxHashMap, FxHashSet};

use super::globals::Global;
use super::key::{self, Key};
use crate::listing::{FunctionId, Language, Listing, Role, SymbolId, SymbolKind};

pub const PREFIX: &str = "__clang_ocl_kern_imp_";

/// Where `other` has no such function, gives a kernel that only calls its code that code, and
/// drops the copy that an inlined kernel leaves behind. Returns keys for the names that went.
pub fn fold<'a>(
    listing: &'a Listing,
    globals: &mut Vec<Global<'a>>,
    other: &Listing,
) -> Vec<(&'a str, Key)> {
    let elsewhere: FxHashSet<&str> = other
        .functions
        .iter()
        .map(|it| other.str(it.name))
        .collect();
    let positions: FxHashMap<&str, usize> = globals.iter().map(|it| it.name).zip(0..).collect();
    let mut folded = FxHashMap::default();
    for at in 0..globals.len() {
        let name = globals[at].name;
        let kernel_name = name
            .strip_prefix(PREFIX)
            .filter(|_| !elsewhere.contains(name));
        let Some(&kernel_at) = kernel_name.and_then(|name| positions.get(name)) else {
            continue;
        };
        let (Some((code, _)), Some((kernel, _))) =
            (globals[at].function, globals[kernel_at].function)
        else {
            continue;
        };
        if listing.language == Language::Ir && only_calls(listing, kernel, name) {
            globals[kernel_at].function = Some((code, kernel));
        } else if mentions(listing, kernel, name) {
            continue;
        }
        folded.insert(name, key::of_text(globals[kernel_at].name));
    }
    globals.retain(|global| !folded.contains_key(global.name));
    folded.into_iter().collect()
}

fn mentions(listing: &Listing, function: FunctionId, name: &str) -> bool {
    let instructions = listing.instructions[listing[function].instructions.range()].iter();
    let mut mentions = instructions.flat_map(|instruction| listing.mentions(instruction));
    mentions
        .any(|it| listing[it.symbol].kind == SymbolKind::Global && listing.name(it.symbol) == name)
}

/// Whether the kernel does nothing but hand its parameters to `callee`, in order. Before any
/// pass has run, they get there by way of stack slots, and a structure by way of a copy.
fn only_calls(listing: &Listing, kernel: FunctionId, callee: &str) -> bool {
    let kernel = &listing[kernel];
    // The parameter that each value or stack slot holds, if any yet.
    let mut holds: FxHashMap<SymbolId, Option<usize>> = kernel
        .arguments
        .iter()
        .copied()
        .zip((0..).map(Some))
        .collect();
    // Casts and fields of a slot stand for the slot.
    let mut roots: FxHashMap<SymbolId, SymbolId> = FxHashMap::default();
    let mut calls = 0;
    for instruction in &listing.instructions[kernel.instructions.range()] {
        let uses = listing
            .mentions(instruction)
            .iter()
            .filter(|it| it.role == Role::Use);
        let of_kind = |kind| {
            uses.clone()
                .map(|it| it.symbol)
                .filter(move |&it| listing[it].kind == kind)
        };
        let values: Vec<_> = of_kind(SymbolKind::Value)
            .map(|it| *roots.get(&it).unwrap_or(&it))
            .collect();
        let called = of_kind(SymbolKind::Global)
            .next()
            .map_or("", |it| listing.name(it));
        let held = |value: &SymbolId| holds.get(value).copied().flatten();
        let (to, from) = match (
            listing.str(instruction.opcode),
            instruction.result,
            &values[..],
        ) {
            ("load", Some(to), &[from]) => (to, from),
            ("store", None, &[from, to]) if !kernel.arguments.contains(&to) => (to, from),
            ("call", None, &[to, from]) if called.starts_with("llvm.memcpy") => (to, from),
            ("addrspacecast" | "getelementptr" | "extractvalue", Some(result), &[from]) => {
                roots.insert(result, from);
                continue;
            }
            ("call", None, arguments) if called == callee => {
                let mut passed: Vec<_> = arguments.iter().map(held).collect();
                passed.dedup();
                let in_order = passed.into_iter().eq((0..kernel.arguments.len()).map(Some));
                if !in_order {
                    return false;
                }
                calls += 1;
                continue;
            }
            ("alloca", Some(_), []) | ("ret", None, []) => continue,
            _ => return false,
        };
        holds.insert(to, held(&from));
    }
    calls == 1
}
