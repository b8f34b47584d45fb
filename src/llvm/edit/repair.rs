//! Makes a function valid again after its edges have changed.

use petgraph::algo::dominators::simple_fast;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::workshop::{StandIn, Workshop, type_of};
use crate::llvm::api::c;
use crate::llvm::ir::{Block, Value};

/// The blocks that `roots` lead to, each after one of its predecessors, and after all that dominate it.
pub(super) fn reachable(roots: impl IntoIterator<Item = Block>) -> Vec<Block> {
    let mut order: Vec<Block> = roots.into_iter().collect();
    let mut seen: FxHashSet<Block> = order.iter().copied().collect();
    let mut next = 0;
    while let Some(&block) = order.get(next) {
        order.extend(
            block
                .successors()
                .filter(|successor| seen.insert(*successor)),
        );
        next += 1;
    }
    order
}

/// Runs `edit` on `function`, then deletes what it cut off, and mends the PHIs and dominance. `edit`
/// gives the values that it stopped using.
pub(super) fn rewire(
    shop: &mut Workshop,
    function: Value,
    edit: impl FnOnce(&mut Workshop) -> Vec<Value>,
) {
    // A block that was never reached may be what the failure needs.
    let live: FxHashSet<Block> = reachable(function.blocks().take(1)).into_iter().collect();
    let roots: Vec<Block> = function
        .blocks()
        .take(1)
        .chain(
            function
                .blocks()
                .filter(|block| !live.contains(block) && block.predecessors().next().is_none()),
        )
        .collect();
    let mut freed = edit(shop);
    let kept: FxHashSet<Block> = reachable(roots).into_iter().collect();
    let (blocks, lost): (Vec<Block>, Vec<Block>) =
        function.blocks().partition(|block| kept.contains(block));
    let doomed: Vec<Value> = lost.iter().flat_map(|block| block.instructions()).collect();
    freed.extend(shop.delete(&doomed, StandIn::Argument));
    for &block in &blocks {
        mend_phis(shop, block, &mut freed);
    }
    lost.iter()
        .for_each(|block| c!(LLVMDeleteBasicBlock(block.0)));
    mend_dominance(shop, &blocks);
    let present: FxHashSet<Value> = function.instructions().collect();
    freed.retain(|value| present.contains(value));
    shop.delete_unneeded(freed);
}

pub(super) fn incoming(phi: Value) -> impl Iterator<Item = (Block, Value)> {
    (0..c!(LLVMCountIncoming(phi.0))).map(move |index| {
        (
            Block(c!(LLVMGetIncomingBlock(phi.0, index))),
            Value(c!(LLVMGetIncomingValue(phi.0, index))),
        )
    })
}

/// The C API cannot take an entry from a PHI, so one that no longer fits is built anew. A new edge
/// brings the value of one that is gone, which it has most likely replaced.
fn mend_phis(shop: &mut Workshop, block: Block, freed: &mut Vec<Value>) {
    let predecessors: Vec<Block> = block.predecessors().collect();
    for phi in block
        .instructions()
        .take_while(|instruction| instruction.is_phi())
        .collect::<Vec<_>>()
    {
        let old: Vec<(Block, Value)> = incoming(phi).collect();
        let count = |blocks: &mut dyn Iterator<Item = Block>, wanted: Block| {
            blocks.filter(|block| *block == wanted).count()
        };
        let fits = |&from: &Block| {
            count(&mut old.iter().map(|entry| entry.0), from)
                == count(&mut predecessors.iter().copied(), from)
        };
        if old.len() == predecessors.len() && predecessors.iter().all(fits) {
            continue;
        }
        let spare = old
            .iter()
            .find(|(from, _)| !predecessors.contains(from))
            .map_or(c!(LLVMConstNull(type_of(phi))), |(_, value)| value.0);
        shop.before(phi);
        let new = Value(c!(LLVMBuildPhi(shop.builder, type_of(phi), c"".as_ptr())));
        for from in &predecessors {
            let mut value = old
                .iter()
                .find(|entry| entry.0 == *from)
                .map_or(spare, |(_, value)| value.0);
            c!(LLVMAddIncoming(new.0, &mut value, &mut { from.0 }, 1));
        }
        let name = phi.name_bytes().to_vec();
        phi.replace_with(new);
        freed.extend(shop.delete(&[phi], StandIn::Zero));
        new.set_name(&name);
    }
}

fn mend_dominance(shop: &mut Workshop, blocks: &[Block]) {
    let number: FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    let mut graph: DiGraphMap<usize, (), FxBuildHasher> = DiGraphMap::default();
    graph.add_node(0);
    graph.extend(blocks.iter().flat_map(|block| {
        block
            .successors()
            .map(|successor| (number[block], number[&successor]))
    }));
    let dominators = simple_fast(&graph, 0);
    let mut stand_ins: FxHashMap<Value, Value> = FxHashMap::default();
    for (place, block) in blocks.iter().enumerate() {
        for instruction in block.instructions() {
            for (index, operand) in (0..)
                .zip(instruction.operands())
                .filter(|(_, operand)| operand.is_instruction())
            {
                let used_in = if instruction.is_phi() {
                    number[&Block(c!(LLVMGetIncomingBlock(instruction.0, index)))]
                } else {
                    place
                };
                let Some(&defined_in) = number
                    .get(&operand.block())
                    .filter(|&&defined_in| defined_in != used_in)
                else {
                    continue;
                };
                if dominators
                    .dominators(used_in)
                    .is_some_and(|mut above| !above.any(|block| block == defined_in))
                {
                    let stand_in = *stand_ins.entry(operand).or_insert_with(|| {
                        shop.stand_in(StandIn::Argument, type_of(operand), instruction)
                    });
                    c!(LLVMSetOperand(instruction.0, index, stand_in.0));
                }
            }
        }
    }
}
