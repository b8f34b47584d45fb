//! Reductions of instructions, PHIs and operands.

use llvm_sys::LLVMOpcode::{LLVMAlloca, LLVMGetElementPtr, LLVMSwitch};
use rustc_hash::FxHashSet;

use super::workshop::{StandIn, Workshop, is_callee, type_of};
use crate::llvm::api::c;
use crate::llvm::ir::Value;

/// Deletes instructions, and, if `cascade`, all that was only there for them.
pub(super) fn instructions(shop: &mut Workshop, stand_in: StandIn, cascade: bool) {
    // Where nothing uses the result, every stand-in gives the same module.
    let matters =
        |instruction: &Value| stand_in == StandIn::Zero || !cascade || !instruction.is_unused();
    let doomed = shop.choose(
        shop.instructions()
            .into_iter()
            .filter(|instruction| !instruction.is_terminator() && matters(instruction)),
    );
    let feeders = shop.delete(&doomed, stand_in);
    if cascade {
        shop.delete_unneeded(feeders);
    }
}

/// Puts an instruction's first or last operand of its own type in its place.
pub(super) fn forward(shop: &mut Workshop, last: bool) {
    let source = |instruction: Value| {
        let fits = |operand: &Value| {
            *operand != instruction
                && type_of(*operand) == type_of(instruction)
                && (instruction.is_phi() || c!(LLVMIsAConstant(operand.0)).is_null())
        };
        let mut fitting = instruction.operands().filter(fits);
        let first = fitting.next();
        if last { fitting.last() } else { first }
    };
    let sites = shop
        .instructions()
        .into_iter()
        .filter(|&instruction| !instruction.is_terminator() && source(instruction).is_some());
    let doomed = shop.choose(sites);
    for &instruction in &doomed {
        if let Some(source) = source(instruction) {
            instruction.replace_with(source);
        }
    }
    let feeders = shop.delete(&doomed, StandIn::Zero);
    shop.delete_unneeded(feeders);
}

/// Puts one of the nearest earlier values of an instruction's type in its place. That shortens a
/// chain where a constant or an argument would let it fold away.
pub(super) fn neighbours(shop: &mut Workshop) {
    const NEAREST: usize = 4;
    let mut sites = Vec::new();
    for function in shop.defined() {
        let values: Vec<Value> = function
            .parameters()
            .into_iter()
            .chain(function.instructions())
            .collect();
        for (place, &value) in values.iter().enumerate().filter(|(_, value)| {
            value.is_instruction() && !value.is_terminator() && !value.is_unused()
        }) {
            let earlier = values[..place]
                .iter()
                .rev()
                .take(64)
                .filter(|other| type_of(**other) == type_of(value));
            sites.extend(earlier.take(NEAREST).map(|&other| (value, other)));
        }
    }
    if let Some(&(value, other)) = shop.choose(sites).last() {
        value.replace_with(other);
        shop.delete_unneeded(vec![value]);
    }
}

pub(super) fn operands(shop: &mut Workshop, stand_in: StandIn) {
    let mut sites = Vec::new();
    for instruction in shop
        .instructions()
        .into_iter()
        .filter(|instruction| !instruction.is(LLVMAlloca))
    {
        for (index, operand) in instruction.operands().enumerate() {
            let constant = !c!(LLVMIsAConstant(operand.0)).is_null();
            let plain =
                constant && (c!(LLVMIsNull(operand.0)) != 0 || c!(LLVMIsUndef(operand.0)) != 0);
            // A case's value and a field's number have to stay what they are.
            let fixed = is_callee(instruction, index)
                || constant
                    && (instruction.is(LLVMSwitch)
                        || instruction.is(LLVMGetElementPtr) && index > 1);
            let shrinks = if stand_in == StandIn::Zero {
                !plain
            } else {
                operand.is_instruction() && operand.users().nth(1).is_some()
            };
            if operand.is_data() && shrinks && !fixed {
                sites.push((instruction, index as u32, operand));
            }
        }
    }
    let mut freed = FxHashSet::default();
    let chosen = shop.choose(sites);
    for &(instruction, index, operand) in &chosen {
        c!(LLVMSetOperand(
            instruction.0,
            index,
            shop.stand_in(stand_in, type_of(operand), instruction).0
        ));
    }
    shop.delete_unneeded(
        chosen
            .into_iter()
            .map(|(.., operand)| operand)
            .filter(|operand| freed.insert(*operand))
            .collect(),
    );
}
