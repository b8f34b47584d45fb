//! The blocks that a loop or region pass works on, found from the names in LLVM's log.
//!
//! Such a pass runs thousands of times on a large function. Whatever it changes, it changes one of
//! these blocks or adds or removes a block, so only they need watching.

use rustc_hash::FxHashSet;

use super::ir::{Block, Value};
use crate::step::Scope;

pub(super) type Blocks = FxHashSet<Block>;

/// The part's blocks with their neighbours; `None` if the log gives no name to go by.
pub(super) fn blocks(function: Value, scope: &Scope) -> Option<Blocks> {
    let named = |name: &str| {
        function
            .blocks()
            .find(|block| !name.is_empty() && block.value().name_bytes() == name.as_bytes())
    };
    let (head, mut inside) = match scope {
        Scope::Loop(header) => {
            named(header).map(|header| (header, natural_loop(function, header)))?
        }
        Scope::Region(ends) => {
            let (entry, exit) = ends.split_once(" => ")?;
            let (entry, exit) = (named(entry)?, named(exit)?);
            (
                entry,
                reach(entry, exit, |block| block.successors().collect(), None)?,
            )
        }
        _ => return None,
    };
    let neighbours: Vec<Block> = inside
        .iter()
        .flat_map(|block| block.successors())
        .chain(head.predecessors())
        .collect();
    inside.extend(neighbours);
    inside.insert(head);
    Some(inside)
}

/// Going back from a latch always meets the header; from any other predecessor, it gets to the entry.
fn natural_loop(function: Value, header: Block) -> Blocks {
    let back = |latch| {
        reach(
            latch,
            header,
            |block| block.predecessors().collect(),
            function.blocks().next(),
        )
    };
    header
        .predecessors()
        .filter_map(back)
        .flatten()
        .chain([header])
        .collect()
}

/// All that `next` leads to from `start` without passing `stop`; `None` if that includes `forbidden`.
fn reach(
    start: Block,
    stop: Block,
    next: impl Fn(Block) -> Vec<Block>,
    forbidden: Option<Block>,
) -> Option<Blocks> {
    let (mut seen, mut pending) = (Blocks::default(), vec![start]);
    while let Some(block) = pending.pop() {
        if Some(block) == forbidden {
            return None;
        }
        if block != stop && seen.insert(block) {
            pending.extend(next(block));
        }
    }
    Some(seen)
}
