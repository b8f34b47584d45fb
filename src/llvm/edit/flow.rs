//! Reductions of blocks and edges.

use llvm_sys::LLVMOpcode::LLVMSwitch;
use rustc_hash::{FxHashMap, FxHashSet};

use super::repair::{incoming, rewire};
use super::workshop::{StandIn, Workshop};
use crate::llvm::api::{c, has};
use crate::llvm::ir::{Block, Value};

/// Leads each edge into a `doomed` block on to the nearest block that stays; with none, the edge goes.
pub(super) fn bypass(
    shop: &mut Workshop,
    function: Value,
    doomed: &FxHashSet<Block>,
) -> Vec<Value> {
    let staying: Vec<Block> = function
        .blocks()
        .filter(|block| !doomed.contains(block))
        .collect();
    let mut onward: FxHashMap<Block, Block> = staying.iter().map(|&block| (block, block)).collect();
    let mut queue: std::collections::VecDeque<Block> = staying.iter().copied().collect();
    while let Some(block) = queue.pop_front() {
        for earlier in block.predecessors() {
            if !onward.contains_key(&earlier) {
                onward.insert(earlier, onward[&block]);
                queue.push_back(earlier);
            }
        }
    }
    let mut freed = Vec::new();
    for block in staying.into_iter().filter(|block| {
        block
            .successors()
            .any(|successor| doomed.contains(&successor))
    }) {
        let targets: Vec<Option<Block>> = block
            .successors()
            .map(|successor| onward.get(&successor).copied())
            .collect();
        let first = targets.iter().flatten().next().copied();
        match (first, block.terminator()) {
            (Some(first), Some(end)) if targets.iter().flatten().any(|target| *target != first) => {
                (0..).zip(&targets).for_each(|(index, target)| {
                    c!(LLVMSetSuccessor(end.0, index, target.unwrap_or(first).0))
                });
            }
            _ => freed.extend(shop.end_with(block, first)),
        }
    }
    freed
}

pub(super) fn blocks(shop: &mut Workshop) {
    for function in shop.defined() {
        let doomed: FxHashSet<Block> = shop.choose(function.blocks().skip(1)).into_iter().collect();
        if !doomed.is_empty() {
            rewire(shop, function, |shop| bypass(shop, function, &doomed));
        }
    }
}

/// Turns branches into jumps along their first or their last edge.
pub(super) fn edges(shop: &mut Workshop, last: bool) {
    for function in shop.defined() {
        let chosen = shop.choose(
            function
                .blocks()
                .filter(|block| block.successors().count() > 1),
        );
        let target = |block: Block| {
            if last {
                block.successors().last()
            } else {
                block.successors().next()
            }
        };
        if !chosen.is_empty() {
            rewire(shop, function, |shop| {
                chosen
                    .iter()
                    .flat_map(|&block| shop.end_with(block, target(block)))
                    .collect()
            });
        }
    }
}

pub(super) fn cases(shop: &mut Workshop) {
    for function in shop.defined() {
        let switches: Vec<Value> = function
            .blocks()
            .filter_map(Block::terminator)
            .filter(|end| end.is(LLVMSwitch))
            .collect();
        let cases = |switch: Value| 1..c!(LLVMGetNumSuccessors(switch.0));
        let dropped: FxHashSet<(Value, u32)> = shop
            .choose(
                switches
                    .iter()
                    .flat_map(|&switch| cases(switch).map(move |case| (switch, case))),
            )
            .into_iter()
            .collect();
        if dropped.is_empty() {
            continue;
        }
        rewire(shop, function, |shop| {
            for &switch in &switches {
                shop.before(switch);
                let new = c!(LLVMBuildSwitch(
                    shop.builder,
                    c!(LLVMGetOperand(switch.0, 0)),
                    c!(LLVMGetSuccessor(switch.0, 0)),
                    0
                ));
                for case in cases(switch).filter(|&case| !dropped.contains(&(switch, case))) {
                    let value = if has!(LLVMGetSwitchCaseValue) {
                        c!(LLVMGetSwitchCaseValue(switch.0, case))
                    } else {
                        c!(LLVMGetOperand(switch.0, 2 * case))
                    };
                    c!(LLVMAddCase(
                        new,
                        value,
                        c!(LLVMGetSuccessor(switch.0, case))
                    ));
                }
                switch.erase();
            }
            Vec::new()
        });
    }
}

/// Appends instructions to the block that `end` ends, keeping their names.
pub(super) fn move_before(shop: &Workshop, instructions: &[Value], end: Value) {
    for &instruction in instructions {
        let name = crate::llvm::api::c_string(&instruction.name());
        c!(LLVMInstructionRemoveFromParent(instruction.0));
        shop.before(end);
        c!(LLVMInsertIntoBuilderWithName(
            shop.builder,
            instruction.0,
            name.as_ptr()
        ));
    }
}

/// Joins a block to the one before it, where a plain jump is the only way between them.
pub(super) fn jumps(shop: &mut Workshop) {
    let only_way_in = |block: Block| {
        let mut predecessors = block.predecessors();
        predecessors.next().filter(|&from| {
            from != block && predecessors.next().is_none() && from.successors().count() == 1
        })
    };
    let sites = shop
        .defined()
        .into_iter()
        .flat_map(Value::blocks)
        .filter(|&block| only_way_in(block).is_some());
    for block in shop.choose(sites) {
        let Some((from, jump)) =
            only_way_in(block).and_then(|from| Some((from, from.terminator()?)))
        else {
            continue;
        };
        let (phis, body): (Vec<Value>, Vec<Value>) = block
            .instructions()
            .partition(|instruction| instruction.is_phi());
        for &phi in &phis {
            incoming(phi)
                .filter(|&(_, value)| value != phi)
                .for_each(|(_, value)| phi.replace_with(value));
        }
        shop.delete(&phis, StandIn::Zero);
        // This also renames the block in the PHIs of its successors.
        block.value().replace_with(from.value());
        move_before(shop, &body, jump);
        jump.erase();
        c!(LLVMDeleteBasicBlock(block.0));
    }
}
