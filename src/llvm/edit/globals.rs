//! Reductions of functions, variables and names.

use llvm_sys::{LLVMLinkage, LLVMVisibility};
use rustc_hash::FxHashSet;

use super::signature;
use super::workshop::{Workshop, type_of};
use crate::llvm::api::c;
use crate::llvm::ir::Value;

fn make_external(global: Value) {
    c!(LLVMSetLinkage(global.0, LLVMLinkage::LLVMExternalLinkage));
    c!(LLVMSetComdat(global.0, std::ptr::null_mut()));
}

fn drop_body(shop: &mut Workshop, function: Value) {
    let declaration =
        signature::sibling(function, c!(LLVMGlobalGetValueType(function.0)), &|_| true);
    make_external(declaration);
    c!(LLVMSetVisibility(
        declaration.0,
        LLVMVisibility::LLVMDefaultVisibility
    ));
    function.replace_with(declaration);
    c!(LLVMDeleteFunction(function.0));
    shop.declared(declaration);
}

/// Turns functions into declarations.
pub(super) fn functions(shop: &mut Workshop) {
    for function in shop.choose(shop.defined()) {
        drop_body(shop, function);
    }
}

/// The globals that the body or the initialiser of `global` names.
fn references(global: Value) -> Vec<Value> {
    let is_function = !c!(LLVMIsAFunction(global.0)).is_null();
    let mut pending: Vec<Value> = if is_function {
        global.instructions().flat_map(Value::operands).collect()
    } else {
        global.operands().collect()
    };
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        if !value.0.is_null() && !c!(LLVMIsAConstant(value.0)).is_null() && seen.insert(value) {
            if c!(LLVMIsAGlobalValue(value.0)).is_null() {
                pending.extend(value.operands())
            } else {
                found.push(value)
            }
        }
    }
    found
}

fn delete(shop: &Workshop, global: Value) {
    // What is left of its uses is in constants that nothing uses, or in what goes with it.
    global.replace_with(shop.poison(type_of(global)));
    if c!(LLVMIsAFunction(global.0)).is_null() {
        c!(LLVMDeleteGlobal(global.0))
    } else {
        c!(LLVMDeleteFunction(global.0))
    }
}

pub(super) fn focus(shop: &mut Workshop, name: &str, callees: bool) {
    let Some(function) = shop.module.function(name) else {
        return;
    };
    let (mut needed, mut pending) = (
        FxHashSet::default(),
        Vec::from_iter(shop.module.aliases().chain([function])),
    );
    let mut bodiless = Vec::new();
    while let Some(global) = pending.pop() {
        let keeps_content = callees
            || global == function
            || c!(LLVMIsAFunction(global.0)).is_null()
            || global.is_declaration();
        match needed.insert(global) {
            true if keeps_content => pending.extend(references(global)),
            true => bodiless.push(global),
            false => {}
        }
    }
    let all: Vec<Value> = shop
        .module
        .functions()
        .chain(shop.module.variables())
        .collect();
    all.into_iter()
        .filter(|global| !needed.contains(global))
        .for_each(|global| delete(shop, global));
    bodiless
        .into_iter()
        .for_each(|callee| drop_body(shop, callee));
    // With its callers gone, an internal function would be deleted before any pass saw it.
    make_external(function);
}

/// Deletes variables and declarations that nothing names.
pub(super) fn unused(shop: &mut Workshop) {
    let module = shop.module;
    let named: FxHashSet<Value> = module
        .functions()
        .chain(module.variables())
        .chain(module.aliases())
        .flat_map(references)
        .collect();
    let sites = module.variables().chain(
        module
            .functions()
            .filter(|function| function.is_declaration()),
    );
    for global in shop.choose(sites.filter(|global| !named.contains(global))) {
        delete(shop, global);
    }
}

pub(super) fn initialisers(shop: &mut Workshop) {
    for variable in shop.choose(
        shop.module
            .variables()
            .filter(|variable| !variable.is_declaration()),
    ) {
        c!(LLVMSetInitializer(variable.0, std::ptr::null_mut()));
        make_external(variable);
    }
}

pub(super) fn debug_info(shop: &mut Workshop) {
    if !shop
        .choose(shop.module.has_debug_info().then_some(()))
        .is_empty()
    {
        c!(LLVMStripModuleDebugInfo(shop.module.0));
    }
}

/// Gives values and blocks short names in order. Globals keep theirs, which tell where they came from.
pub(super) fn names(shop: &mut Workshop) {
    for function in shop.choose(shop.defined()) {
        let blocks: Vec<Value> = function.blocks().map(|block| block.value()).collect();
        let results: Vec<Value> = function
            .instructions()
            .filter(|instruction| instruction.is_data())
            .collect();
        let groups = [("a", function.parameters()), ("bb", blocks), ("v", results)];
        groups
            .iter()
            .flat_map(|(_, values)| values)
            .for_each(|value| value.set_name(b""));
        for (prefix, values) in &groups {
            values
                .iter()
                .enumerate()
                .for_each(|(number, value)| value.set_name(format!("{prefix}{number}").as_bytes()));
        }
        groups[1].1[0].set_name(b"entry");
    }
}
