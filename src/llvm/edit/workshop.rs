//! A module under edit, and the moves that all reductions share.

use std::ops::Range;

use llvm_sys::LLVMOpcode::{LLVMCall, LLVMInvoke};
use llvm_sys::LLVMTypeKind;
use llvm_sys::prelude::{LLVMBuilderRef, LLVMContextRef, LLVMTypeRef};
use rustc_hash::{FxHashMap, FxHashSet};

use super::signature;
use crate::llvm::api::c;
use crate::llvm::ir::{Block, Module, Value};

/// What takes the place of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StandIn {
    Zero,
    One,
    Poison,
    /// A new parameter: unknown, and the same in every lane.
    Argument,
    /// A volatile load: unknown, and harmless to a function's signature.
    Load,
}

pub(super) struct Workshop {
    pub module: Module,
    pub builder: LLVMBuilderRef,
    /// How many sites have been listed.
    pub sites: u32,
    chosen: Range<u32>,
    old: bool,
    /// For each function, the placeholders that are to become parameters.
    new_arguments: FxHashMap<Value, Vec<Value>>,
    /// Declarations that were in use before the edit; they go if it leaves them unused.
    used: FxHashSet<Vec<u8>>,
    /// Set by a reduction that works on the text.
    pub rewritten: Option<String>,
}

pub(super) fn type_of(value: Value) -> LLVMTypeRef {
    c!(LLVMTypeOf(value.0))
}

pub(super) fn is_kind(ty: LLVMTypeRef, kind: LLVMTypeKind) -> bool {
    c!(int LLVMGetTypeKind(ty)) == kind as u32
}

impl Workshop {
    pub fn new(module: Module, chosen: Range<u32>, old: bool) -> Self {
        let declarations = module
            .functions()
            .chain(module.variables())
            .filter(|global| global.is_declaration() && !global.is_unused());
        Self {
            module,
            builder: c!(LLVMCreateBuilderInContext(module.context())),
            sites: 0,
            chosen,
            old,
            new_arguments: FxHashMap::default(),
            used: declarations
                .map(|global| global.name_bytes().to_vec())
                .collect(),
            rewritten: None,
        }
    }

    /// Counts `sites`, and gives the chosen ones.
    pub fn choose<T>(&mut self, sites: impl IntoIterator<Item = T>) -> Vec<T> {
        let chosen = |_: &T| {
            self.sites += 1;
            self.chosen.contains(&(self.sites - 1))
        };
        sites.into_iter().filter(chosen).collect()
    }

    pub fn defined(&self) -> Vec<Value> {
        self.module
            .functions()
            .filter(|function| !function.is_declaration())
            .collect()
    }

    pub fn instructions(&self) -> Vec<Value> {
        self.module
            .functions()
            .flat_map(Value::instructions)
            .collect()
    }

    pub fn before(&self, instruction: Value) {
        c!(LLVMPositionBuilderBefore(self.builder, instruction.0));
        c!(LLVMSetCurrentDebugLocation2(
            self.builder,
            std::ptr::null_mut()
        ));
    }

    /// The first place at or after `instruction` where an ordinary instruction may stand.
    fn before_body(&self, instruction: Value) {
        let rest = instruction
            .block()
            .instructions()
            .skip_while(|other| *other != instruction);
        self.before(if instruction.is_phi() {
            rest.into_iter()
                .find(|other| !other.is_phi())
                .unwrap_or(instruction)
        } else {
            instruction
        });
    }

    pub fn poison(&self, ty: LLVMTypeRef) -> Value {
        Value(if self.old {
            c!(LLVMGetUndef(ty))
        } else {
            c!(LLVMGetPoison(ty))
        })
    }

    /// Null in global memory, which every GPU can load from and store to.
    fn somewhere(&self, ty: LLVMTypeRef) -> Value {
        Value(c!(LLVMConstNull(c!(LLVMPointerType(ty, 1)))))
    }

    /// A value of type `ty` that is there by the time `place` runs.
    pub fn stand_in(&mut self, kind: StandIn, ty: LLVMTypeRef, place: Value) -> Value {
        if c!(LLVMTypeIsSized(ty)) == 0 {
            return self.poison(ty);
        }
        let number = |kinds: &[LLVMTypeKind]| kinds.iter().any(|&kind| is_kind(ty, kind));
        match kind {
            StandIn::Poison => self.poison(ty),
            StandIn::One if number(&[LLVMTypeKind::LLVMIntegerTypeKind]) => {
                Value(c!(LLVMConstInt(ty, 1, 0)))
            }
            StandIn::One
                if number(&[
                    LLVMTypeKind::LLVMHalfTypeKind,
                    LLVMTypeKind::LLVMFloatTypeKind,
                    LLVMTypeKind::LLVMDoubleTypeKind,
                ]) =>
            {
                Value(c!(LLVMConstReal(ty, 1.0)))
            }
            StandIn::Zero | StandIn::One => Value(c!(LLVMConstNull(ty))),
            StandIn::Load => {
                self.before_body(place);
                let load = c!(LLVMBuildLoad2(
                    self.builder,
                    ty,
                    self.somewhere(ty).0,
                    c"".as_ptr()
                ));
                c!(LLVMSetVolatile(load, 1));
                Value(load)
            }
            StandIn::Argument => {
                // It belongs to no block, and lasts only until the function gets its parameter.
                c!(LLVMClearInsertionPosition(self.builder));
                let placeholder = Value(c!(LLVMBuildFreeze(
                    self.builder,
                    c!(LLVMGetUndef(ty)),
                    c"".as_ptr()
                )));
                self.new_arguments
                    .entry(place.block().function())
                    .or_default()
                    .push(placeholder);
                placeholder
            }
        }
    }

    /// Keeps `value` alive with a store before `place`.
    pub fn sink(&self, value: Value, place: Value) {
        self.before(place);
        c!(LLVMSetVolatile(
            c!(LLVMBuildStore(
                self.builder,
                value.0,
                self.somewhere(type_of(value)).0
            )),
            1
        ));
    }

    /// Deletes instructions, and gives those others whose results they used.
    pub fn delete(&mut self, doomed: &[Value], stand_in: StandIn) -> Vec<Value> {
        let set: FxHashSet<Value> = doomed.iter().copied().collect();
        for &instruction in doomed.iter().filter(|instruction| !instruction.is_unused()) {
            let needed = instruction.users().any(|user| !set.contains(&user));
            instruction.replace_with(self.stand_in(
                if needed { stand_in } else { StandIn::Poison },
                type_of(instruction),
                instruction,
            ));
        }
        let mut seen = FxHashSet::default();
        let operands = doomed.iter().flat_map(|instruction| instruction.operands());
        let feeders = operands
            .filter(|operand| {
                operand.is_instruction() && !operand.block().0.is_null() && seen.insert(*operand)
            })
            .collect();
        doomed.iter().for_each(|instruction| instruction.erase());
        feeders
    }

    /// Deletes those of `suspects` that nothing needs now, then what only they needed, and so on.
    pub fn delete_unneeded(&mut self, suspects: Vec<Value>) {
        // Going by what is needed, and not by counts of uses, also drops PHIs that only feed each other.
        let mut cone: FxHashSet<Value> = FxHashSet::default();
        let (mut order, mut pending) = (Vec::new(), suspects);
        while let Some(value) = pending.pop() {
            if value.is_instruction()
                && !value.block().0.is_null()
                && !value.is_terminator()
                && cone.insert(value)
            {
                order.push(value);
                pending.extend(value.operands());
            }
        }
        pending.extend(
            order
                .iter()
                .filter(|value| value.users().any(|user| !cone.contains(&user))),
        );
        while let Some(needed) = pending.pop() {
            if cone.remove(&needed) {
                pending.extend(needed.operands());
            }
        }
        order.retain(|value| cone.contains(value));
        self.delete(&order, StandIn::Poison);
    }

    /// Ends `block` with a jump, or, with no target, a return. Gives what the old ending used.
    pub fn end_with(&mut self, block: Block, target: Option<Block>) -> Vec<Value> {
        let used = self.delete(&Vec::from_iter(block.terminator()), StandIn::Zero);
        c!(LLVMPositionBuilderAtEnd(self.builder, block.0));
        let result = c!(LLVMGetReturnType(c!(LLVMGlobalGetValueType(
            block.function().0
        ))));
        match target {
            Some(target) => c!(LLVMBuildBr(self.builder, target.0)),
            None if is_kind(result, LLVMTypeKind::LLVMVoidTypeKind) => {
                c!(LLVMBuildRetVoid(self.builder))
            }
            None => c!(LLVMBuildRet(self.builder, c!(LLVMConstNull(result)))),
        };
        used
    }

    /// A declaration that this edit has made; it goes too if nothing uses it.
    pub fn declared(&mut self, global: Value) {
        self.used.insert(global.name_bytes().to_vec());
    }

    /// The edited module; the error is the parser's, for text that a rewrite has spoiled. Such text is
    /// read in `spare`, since the names of its types are taken in the module's own context.
    pub fn finish(mut self, spare: LLVMContextRef) -> Result<Module, String> {
        for function in self.defined() {
            let placeholders = self.new_arguments.remove(&function).unwrap_or_default();
            let needed: Vec<Value> = placeholders
                .iter()
                .copied()
                .filter(|placeholder| !placeholder.is_unused())
                .collect();
            if !needed.is_empty() {
                signature::change(&mut self, function, &|_| true, &needed, None);
            }
            // LLVM 14 can delete an instruction only out of a block.
            for placeholder in placeholders {
                self.before(
                    self.module
                        .functions()
                        .flat_map(Value::instructions)
                        .next()
                        .expect("it was made for one"),
                );
                c!(LLVMInsertIntoBuilder(self.builder, placeholder.0));
                placeholder.erase();
            }
        }
        let orphaned = |global: &Value| {
            global.is_declaration() && global.is_unused() && self.used.contains(global.name_bytes())
        };
        self.module
            .functions()
            .filter(orphaned)
            .for_each(|function| c!(LLVMDeleteFunction(function.0)));
        self.module
            .variables()
            .filter(orphaned)
            .for_each(|variable| c!(LLVMDeleteGlobal(variable.0)));
        c!(LLVMDisposeBuilder(self.builder));
        self.rewritten.map_or(Ok(self.module), |text| {
            Module::parse(spare, "", text.as_bytes())
        })
    }
}

/// Whether operand `index` of `instruction` is the function that it calls.
pub(super) fn is_callee(instruction: Value, index: usize) -> bool {
    (instruction.is(LLVMCall) || instruction.is(LLVMInvoke))
        && index + 1 == instruction.operands().count()
}
