//! The blocks that a loop pass works on, found from the header's name in LLVM's log.
//!
//! Such a pass runs thousands of times on a large function. Whatever it changes, it changes one of
//! these blocks or adds or removes a block, so only they need watching.

use rustc_hash::FxHashSet;

use super::ir::{Block, Value};
use crate::step::Scope;

pub(super) type Blocks = FxHashSet<Block>;

/// The loop's blocks with their neighbours; `None` if the log gives no name to go by.
pub(super) fn blocks(function: Value, scope: &Scope) -> Option<Blocks> {
    let Scope::Loop(name) = scope else {
        return None;
    };
    let header = function
        .blocks()
        .find(|block| !name.is_empty() && block.value().name_bytes() == name.as_bytes())?;
    let mut inside = natural_loop(function, header);
    let neighbours: Vec<Block> = inside
        .iter()
        .flat_map(|block| block.successors())
        .chain(header.predecessors())
        .collect();
    inside.extend(neighbours);
    Some(inside)
}

fn natural_loop(function: Value, header: Block) -> Blocks {
    let entry = function.blocks().next();
    // Going back from a latch always meets the header; from any other predecessor, it gets to the entry.
    let back = |latch| {
        let (mut seen, mut pending) = (Blocks::default(), vec![latch]);
        while let Some(block) = pending.pop() {
            if Some(block) == entry {
                return None;
            }
            if block != header && seen.insert(block) {
                pending.extend(block.predecessors());
            }
        }
        Some(seen)
    };
    header
        .predecessors()
        .filter_map(back)
        .flatten()
        .chain([header])
        .collect()
}
