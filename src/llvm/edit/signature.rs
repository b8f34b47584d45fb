//! Reductions of parameters and results. A function's type cannot change, so a new function takes
//! over its body, its name and its callers.

use std::ptr::null_mut;

use llvm_sys::LLVMOpcode::{LLVMCall, LLVMRet, LLVMStore};
use llvm_sys::prelude::{LLVMAttributeRef, LLVMTypeRef};

use super::workshop::{StandIn, Workshop, type_of};
use crate::llvm::api::{borrowed, c, c_string};
use crate::llvm::ir::Value;

fn attributes(function: Value, index: u32) -> Vec<LLVMAttributeRef> {
    let mut all = vec![null_mut(); c!(LLVMGetAttributeCountAtIndex(function.0, index)) as usize];
    c!(LLVMGetAttributesAtIndex(
        function.0,
        index,
        all.as_mut_ptr()
    ));
    all
}

/// A declaration of type `ty` that takes the name and the properties of `function`.
pub(super) fn sibling(function: Value, ty: LLVMTypeRef, keeps: &dyn Fn(usize) -> bool) -> Value {
    let name = c_string(&function.name());
    function.set_name(b"");
    let new = c!(LLVMAddFunction(
        c!(LLVMGetGlobalParent(function.0)),
        name.as_ptr(),
        ty
    ));
    c!(LLVMSetFunctionCallConv(
        new,
        c!(LLVMGetFunctionCallConv(function.0))
    ));
    c!(LLVMSetSection(
        new,
        c_string(&borrowed(c!(LLVMGetSection(function.0)))).as_ptr()
    ));
    // Attributes are indexed by the result, then the parameters from 1; the function's own come last.
    let kept = (0..function.parameters().len())
        .filter(|&place| keeps(place))
        .map(|place| place as u32 + 1);
    let same_result =
        c!(LLVMGetReturnType(ty)) == c!(LLVMGetReturnType(c!(LLVMGlobalGetValueType(function.0))));
    for (old, place) in kept
        .zip(1..)
        .chain([(u32::MAX, u32::MAX)])
        .chain(same_result.then_some((0, 0)))
    {
        attributes(function, old)
            .into_iter()
            .for_each(|attribute| c!(LLVMAddAttributeAtIndex(new, place, attribute)));
    }
    Value(new)
}

/// Keeps some parameters of `function`, adds one for each of `placeholders`, and may change its result.
pub(super) fn change(
    shop: &mut Workshop,
    function: Value,
    keeps: &dyn Fn(usize) -> bool,
    placeholders: &[Value],
    result: Option<LLVMTypeRef>,
) {
    let old_type = c!(LLVMGlobalGetValueType(function.0));
    let kept: Vec<(usize, Value)> = function
        .parameters()
        .into_iter()
        .enumerate()
        .filter(|(place, _)| keeps(*place))
        .collect();
    let sources: Vec<Value> = kept
        .iter()
        .map(|&(_, parameter)| parameter)
        .chain(placeholders.iter().copied())
        .collect();
    let mut types: Vec<LLVMTypeRef> = sources.iter().map(|&source| type_of(source)).collect();
    let result = result.unwrap_or(c!(LLVMGetReturnType(old_type)));
    let ty = c!(LLVMFunctionType(
        result,
        types.as_mut_ptr(),
        types.len() as u32,
        c!(LLVMIsFunctionVarArg(old_type))
    ));
    let new = sibling(function, ty, keeps);
    if c!(int LLVMGetLinkage(function.0)) == llvm_sys::LLVMLinkage::LLVMInternalLinkage as u32 {
        c!(LLVMSetLinkage(
            new.0,
            llvm_sys::LLVMLinkage::LLVMInternalLinkage
        ));
    }
    if c!(LLVMHasPersonalityFn(function.0)) != 0 {
        c!(LLVMSetPersonalityFn(
            new.0,
            c!(LLVMGetPersonalityFn(function.0))
        ));
    }
    for (kind, node) in function.metadata() {
        c!(LLVMGlobalSetMetadata(
            new.0,
            kind,
            std::ptr::with_exposed_provenance_mut(node)
        ));
    }
    for block in function.blocks() {
        c!(LLVMRemoveBasicBlockFromParent(block.0));
        c!(LLVMAppendExistingBasicBlock(new.0, block.0));
    }
    for (source, parameter) in sources.iter().zip(new.parameters()) {
        parameter.set_name(source.name_bytes());
        source.replace_with(parameter);
    }
    let is_direct = |call: &Value| {
        call.is_instruction()
            && call.is(LLVMCall)
            && c!(LLVMGetCalledValue(call.0)) == function.0
            && c!(LLVMGetCalledFunctionType(call.0)) == old_type
    };
    let mut calls: Vec<Value> = function.users().filter(is_direct).collect();
    calls.dedup();
    for call in calls {
        let passed = kept
            .iter()
            .map(|&(place, _)| c!(LLVMGetOperand(call.0, place as u32)));
        let mut arguments: Vec<_> = passed
            .chain(types[kept.len()..].iter().map(|&ty| c!(LLVMConstNull(ty))))
            .collect();
        shop.before(call);
        let again = Value(c!(LLVMBuildCall2(
            shop.builder,
            ty,
            new.0,
            arguments.as_mut_ptr(),
            arguments.len() as u32,
            c"".as_ptr()
        )));
        c!(LLVMSetInstructionCallConv(
            again.0,
            c!(LLVMGetInstructionCallConv(call.0))
        ));
        if type_of(again) == type_of(call) {
            call.replace_with(again);
        }
        shop.delete(&[call], StandIn::Zero);
    }
    function.replace_with(Value(c!(LLVMConstPointerCast(new.0, type_of(function)))));
    c!(LLVMDeleteFunction(function.0));
}

/// Drops parameters that are not used.
pub(super) fn arguments(shop: &mut Workshop) {
    let functions: Vec<Value> = shop
        .module
        .functions()
        .filter(|function| !function.name_bytes().starts_with(b"llvm."))
        .collect();
    for function in functions {
        let dropped = shop.choose(
            function
                .parameters()
                .iter()
                .enumerate()
                .filter(|(_, parameter)| parameter.is_unused())
                .map(|(place, _)| place),
        );
        if !dropped.is_empty() {
            change(
                shop,
                function,
                &|place| !dropped.contains(&place),
                &[],
                None,
            );
        }
    }
}

/// Returns a value instead of storing it, which takes one instruction less.
pub(super) fn returns(shop: &mut Workshop) {
    let ends_with_store = |instruction: &Value| {
        instruction.is(LLVMStore)
            && instruction
                .block()
                .terminator()
                .is_some_and(|end| end.is(LLVMRet))
    };
    let Some(&store) = shop
        .choose(shop.instructions().into_iter().filter(ends_with_store))
        .last()
    else {
        return;
    };
    let (function, stored) = (
        store.block().function(),
        Value(c!(LLVMGetOperand(store.0, 0))),
    );
    for end in function
        .blocks()
        .filter_map(|block| block.terminator())
        .filter(|end| end.is(LLVMRet))
        .collect::<Vec<_>>()
    {
        shop.before(end);
        c!(LLVMBuildRet(
            shop.builder,
            if end.block() == store.block() {
                stored.0
            } else {
                c!(LLVMConstNull(type_of(stored)))
            }
        ));
        end.erase();
    }
    let feeders = shop.delete(&[store], StandIn::Zero);
    shop.delete_unneeded(feeders);
    // A kernel cannot return anything.
    if matches!(c!(LLVMGetFunctionCallConv(function.0)), 71 | 76 | 91) {
        c!(LLVMSetFunctionCallConv(function.0, 0));
    }
    change(shop, function, &|_| true, &[], Some(type_of(stored)));
}
