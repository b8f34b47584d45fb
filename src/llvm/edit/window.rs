//! Reductions that keep a stretch of instructions and drop all the rest.
//!
//! Most failures need only a few neighbouring instructions, and a small candidate is quick to test,
//! so trying every window of a function costs about one compile of it. What the window reads from
//! outside becomes a volatile load, and what it gave to the outside is stored, so that nothing folds away.

use llvm_sys::LLVMOpcode::LLVMAlloca;
use rustc_hash::FxHashSet;

use super::flow::{bypass, move_before};
use super::repair::{reachable, rewire};
use super::workshop::{StandIn, Workshop, type_of};
use crate::llvm::api::c;
use crate::llvm::ir::{Block, Module, Value};

pub(super) fn sites(module: Module) -> Vec<Value> {
    module.functions().flat_map(Value::instructions).collect()
}

/// The window within each function that it touches, with the stack slots that it uses.
fn windows(shop: &mut Workshop) -> Vec<(Value, FxHashSet<Value>)> {
    let chosen = shop.choose(sites(shop.module));
    let window = |part: &[Value]| {
        let slots = part
            .iter()
            .flat_map(|instruction| instruction.operands())
            .filter(|operand| operand.is_instruction() && operand.is(LLVMAlloca));
        (
            part[0].block().function(),
            part.iter().copied().chain(slots).collect(),
        )
    };
    chosen
        .chunk_by(|a, b| a.block().function() == b.block().function())
        .map(window)
        .collect()
}

/// Those of `kept` whose results only the outside uses.
fn outputs(kept: &[Value], inside: impl Fn(&Value) -> bool) -> Vec<Value> {
    let feeds_outside = |value: &&Value| {
        value.is_data()
            && !value.is_terminator()
            && !value.is_unused()
            && !value.users().any(|user| inside(&user))
    };
    kept.iter().filter(feeds_outside).copied().collect()
}

pub(super) fn straight(shop: &mut Workshop) {
    for (function, window) in windows(shop) {
        let old: Vec<Block> = function.blocks().collect();
        let in_order = reachable(old.first().copied())
            .into_iter()
            .flat_map(Block::instructions);
        let kept: Vec<Value> = in_order
            .filter(|value| window.contains(value) && !value.is_phi() && !value.is_terminator())
            .collect();
        let inside: FxHashSet<Value> = kept.iter().copied().collect();
        let outputs = outputs(&kept, |user| inside.contains(user));

        let block = Block(c!(LLVMInsertBasicBlockInContext(
            shop.module.context(),
            old[0].0,
            c"".as_ptr()
        )));
        shop.end_with(block, None);
        let end = block.terminator().expect("just made");
        for &instruction in &kept {
            for operand in instruction
                .operands()
                .filter(|operand| operand.is_instruction() && operand.block() != block)
                .collect::<Vec<_>>()
            {
                if !operand.is_unused() {
                    operand.replace_with(shop.stand_in(StandIn::Load, type_of(operand), end));
                }
            }
            move_before(shop, &[instruction], end);
        }
        outputs
            .into_iter()
            .for_each(|output| shop.sink(output, end));
        shop.delete(
            &old.iter()
                .flat_map(|block| block.instructions())
                .collect::<Vec<_>>(),
            StandIn::Poison,
        );
        old.iter()
            .for_each(|block| c!(LLVMDeleteBasicBlock(block.0)));
    }
}

pub(super) fn with_flow(shop: &mut Workshop) {
    for (function, window) in windows(shop) {
        let entry = function.blocks().next();
        let empty = |block: &Block| {
            Some(*block) != entry
                && !block
                    .instructions()
                    .any(|instruction| window.contains(&instruction))
        };
        let doomed: FxHashSet<Block> = function.blocks().filter(empty).collect();
        let stays = |value: &Value| {
            window.contains(value) || value.is_terminator() && !doomed.contains(&value.block())
        };
        let (kept, rest): (Vec<Value>, Vec<Value>) = function.instructions().partition(stays);
        for output in outputs(&kept, stays) {
            shop.sink(output, output.block().terminator().expect("valid IR"));
        }
        // A load for a value of a block that goes must stand where it dominates every use.
        let start = entry.and_then(Block::terminator).expect("valid IR");
        let rest: Vec<Value> = rest
            .into_iter()
            .filter(|value| !value.is_terminator())
            .collect();
        for &value in rest.iter().filter(|value| {
            doomed.contains(&value.block()) && value.users().any(|user| stays(&user))
        }) {
            value.replace_with(shop.stand_in(StandIn::Load, type_of(value), start));
        }
        rewire(shop, function, |shop| {
            let freed = bypass(shop, function, &doomed);
            doomed
                .iter()
                .for_each(|&block| drop(shop.end_with(block, None)));
            shop.delete(&rest, StandIn::Load);
            freed
        });
    }
}
