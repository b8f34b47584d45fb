//! Tells whether a step changed the IR, without printing it.
//!
//! LLVM's logs miss more than half of the changes, and printing costs tens of compiles. Types,
//! constants, attributes and metadata are unique within a context, so a function is summed up by a
//! hash of addresses and flags. An instruction that is rebuilt just as it was counts as a change.

use std::hash::{Hash, Hasher};
use std::ptr::null_mut;
use std::sync::Arc;

use llvm_sys::LLVMOpcode::{
    LLVMAlloca, LLVMCall, LLVMGetElementPtr, LLVMInvoke, LLVMPHI, LLVMShuffleVector, LLVMSwitch,
};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::api::{borrowed, c, has};
use super::cxx;
use super::ir::{Module, Value, chain};
use super::part::{self, Blocks};
use crate::step::{Change, Scope};

/// Instructions, from which a function is too large to hash after each of its loops and regions.
const LARGE: u32 = 3000;

struct Known {
    function: Value,
    header: u64,
    body: u64,
    size: u32,
}

/// A loop as it was before the step that is running.
struct Part {
    function: Value,
    scope: Scope,
    blocks: Blocks,
    hash: u64,
}

/// The module as it was last seen.
pub(super) struct Fingerprints {
    module: Module,
    functions: FxHashMap<Arc<str>, Known>,
    /// Everything but the functions' own text.
    rest: u64,
    ends: [usize; 2],
    part: Option<Part>,
    /// A function that has changed in parts since it was last hashed whole.
    stale: Option<Value>,
    /// What has changed since the last [`Self::take`].
    changes: Vec<Change>,
    changed: bool,
}

impl Fingerprints {
    pub fn new(module: Module) -> Self {
        let mut all = Self {
            module,
            functions: FxHashMap::default(),
            rest: 0,
            ends: [0; 2],
            part: None,
            stale: None,
            changes: Vec::new(),
            changed: false,
        };
        all.look_at_module();
        all.take();
        all
    }

    /// Whether anything that was looked at has changed, and which functions.
    pub fn take(&mut self) -> (bool, Vec<Change>) {
        // A function pass may leave an unused declaration behind, and those are appended.
        let ends = [
            c!(LLVMGetLastFunction(self.module.0)).addr(),
            c!(LLVMGetLastGlobal(self.module.0)).addr(),
        ];
        if std::mem::replace(&mut self.ends, ends) != ends {
            self.changed = true;
        }
        (
            std::mem::take(&mut self.changed),
            std::mem::take(&mut self.changes),
        )
    }

    /// Before a step, on one function or on none.
    pub fn prepare(&mut self, function: Option<Value>, scope: &Scope) {
        if self
            .part
            .as_ref()
            .is_some_and(|part| (Some(part.function), &part.scope) == (function, scope))
        {
            return;
        }
        self.part = function.and_then(|function| {
            let blocks = part::blocks(function, scope)?;
            Some(Part {
                function,
                scope: scope.clone(),
                hash: hash_body(function, Some(&blocks)).0,
                blocks,
            })
        });
        let continues = self.part.as_ref().map(|part| part.function);
        if let Some(stale) = self.stale.take_if(|stale| Some(*stale) != continues) {
            self.look_at(stale);
            self.take();
        }
    }

    /// For a pass on one function, or on a part of it.
    pub fn look_within(&mut self, function: Value) {
        match &self.part {
            None => self.look_at(function),
            Some(part) if hash_body(function, Some(&part.blocks)).0 == part.hash => {}
            Some(_) => self.believe_changed(function),
        }
    }

    /// For a pass that is known to have changed a part of the function. A large one is not looked at.
    pub fn believe_changed(&mut self, function: Value) {
        self.part = None;
        let known = self.functions.get(&*function.name());
        if known.is_some_and(|known| known.size < LARGE) {
            return self.look_at(function);
        }
        (self.stale, self.changed) = (Some(function), true);
        self.changes.push(Change {
            function: function.name().into(),
            size: None,
        });
    }

    pub fn look_at_module(&mut self) {
        self.stale = None;
        self.module
            .functions()
            .for_each(|function| self.look_at(function));
        self.look_for_deletions();
        let rest = hash_rest(self.module);
        self.changed |= std::mem::replace(&mut self.rest, rest) != rest;
    }

    /// For a pass on a part of the call graph, which may also rewrite callers and delete callees.
    pub fn look_around(&mut self, function: Value) {
        let replaced = self
            .functions
            .get(&*function.name())
            .is_none_or(|known| known.function != function);
        self.look_at(function);
        if replaced {
            let calls = function.users().filter(|user| user.is_instruction());
            let callers: FxHashSet<Value> = calls.map(|call| call.block().function()).collect();
            self.module
                .functions()
                .filter(|other| callers.contains(other))
                .for_each(|caller| self.look_at(caller));
        }
        if self.changed || self.module.functions().count() != self.functions.len() {
            self.look_for_deletions();
        }
    }

    /// For a pass that can only change attributes, of functions that LLVM does not name.
    pub fn look_at_headers(&mut self) {
        for function in self.module.functions() {
            if self
                .functions
                .get(&*function.name())
                .is_none_or(|known| known.header != hash_header(function))
            {
                self.look_at(function);
            }
        }
    }

    fn look_at(&mut self, function: Value) {
        let (body, size) = hash_body(function, None);
        let now = Known {
            function,
            header: hash_header(function),
            body,
            size,
        };
        let name = match function.name() {
            name if name.is_empty() => format!("\0{:p}", function.0),
            name => name,
        };
        let (name, before) = match self.functions.remove_entry(&*name) {
            Some((name, before)) => (name, Some(before)),
            None => (name.into(), None),
        };
        if before
            .as_ref()
            .is_none_or(|before| (before.header, before.body) != (now.header, now.body))
        {
            self.note(&name, size, before.map_or(0, |before| before.size));
        }
        self.functions.insert(name, now);
    }

    fn look_for_deletions(&mut self) {
        let present: FxHashMap<Value, bool> = self
            .module
            .functions()
            .map(|function| (function, function.is_declaration()))
            .collect();
        let lost = |name: &Arc<str>, known: &mut Known| match present.get(&known.function) {
            None => true,
            Some(&declaration) => {
                let renamed =
                    !name.starts_with('\0') && known.function.name_bytes() != name.as_bytes();
                renamed || declaration && known.size > 0
            }
        };
        let mut gone: Vec<_> = self.functions.extract_if(lost).collect();
        gone.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, known) in gone {
            self.note(&name, 0, known.size);
            // One that only lost its body is still there to compare with.
            if let Some(function) = self.module.function(&name) {
                self.look_at(function);
            }
        }
    }

    fn note(&mut self, name: &Arc<str>, size: u32, size_before: u32) {
        self.changed = true;
        if size.max(size_before) > 0 && !name.starts_with('\0') {
            self.changes
                .retain(|change| !Arc::ptr_eq(&change.function, name));
            self.changes.push(Change {
                function: name.clone(),
                size: Some(size),
            });
        }
    }
}

fn hash_global(global: Value, hasher: &mut FxHasher) {
    (
        global.name_bytes(),
        c!(LLVMGlobalGetValueType(global.0)),
        cxx::flags(global),
    )
        .hash(hasher);
    (
        c!(int LLVMGetLinkage(global.0)),
        c!(int LLVMGetVisibility(global.0)),
        c!(int LLVMGetUnnamedAddress(global.0)),
    )
        .hash(hasher);
}

fn hash_object(object: Value, hasher: &mut FxHasher) {
    hash_global(object, hasher);
    (
        c!(LLVMGetAlignment(object.0)),
        borrowed(c!(LLVMGetSection(object.0))),
        object.metadata(),
    )
        .hash(hasher);
}

fn hash_header(function: Value) -> u64 {
    let mut hasher = FxHasher::default();
    hash_object(function, &mut hasher);
    let mut attributes = Vec::new();
    for index in (0..=c!(LLVMCountParams(function.0))).chain([u32::MAX]) {
        attributes.resize(
            c!(LLVMGetAttributeCountAtIndex(function.0, index)) as usize,
            null_mut(),
        );
        c!(LLVMGetAttributesAtIndex(
            function.0,
            index,
            attributes.as_mut_ptr()
        ));
        attributes.hash(&mut hasher);
    }
    hasher.finish()
}

/// The hash of the list of blocks and of the instructions in `only` or in all, and how many those are.
fn hash_body(function: Value, only: Option<&Blocks>) -> (u64, u32) {
    const CALL: u32 = LLVMCall as u32;
    const INVOKE: u32 = LLVMInvoke as u32;
    const PHI: u32 = LLVMPHI as u32;
    const ALLOCA: u32 = LLVMAlloca as u32;
    const ELEMENT: u32 = LLVMGetElementPtr as u32;
    const SHUFFLE: u32 = LLVMShuffleVector as u32;
    const SWITCH: u32 = LLVMSwitch as u32;

    let hasher = &mut FxHasher::default();
    let mut size = 0;
    let mut attributes = Vec::new();
    for block in function.blocks() {
        block.hash(hasher);
        if only.is_some_and(|blocks| !blocks.contains(&block)) {
            continue;
        }
        // Their order is printed.
        block.value().users().for_each(|branch| branch.hash(hasher));
        for instruction in block.instructions() {
            size += 1;
            let raw = instruction.0;
            (raw, c!(LLVMTypeOf(raw)), cxx::flags(instruction)).hash(hasher);
            instruction
                .operands()
                .for_each(|operand| operand.hash(hasher));
            if c!(LLVMHasMetadata(raw)) != 0 {
                (c!(LLVMInstructionGetDebugLoc(raw)), instruction.metadata()).hash(hasher);
            }
            match instruction.opcode() {
                CALL | INVOKE => {
                    for index in (0..=c!(LLVMGetNumArgOperands(raw))).chain([u32::MAX]) {
                        attributes.resize(
                            c!(LLVMGetCallSiteAttributeCount(raw, index)) as usize,
                            null_mut(),
                        );
                        if !attributes.is_empty() {
                            c!(LLVMGetCallSiteAttributes(
                                raw,
                                index,
                                attributes.as_mut_ptr()
                            ));
                        }
                        attributes.hash(hasher);
                    }
                }
                PHI => (0..c!(LLVMCountIncoming(raw)))
                    .for_each(|index| c!(LLVMGetIncomingBlock(raw, index)).hash(hasher)),
                ALLOCA => c!(LLVMGetAllocatedType(raw)).hash(hasher),
                ELEMENT => c!(LLVMGetGEPSourceElementType(raw)).hash(hasher),
                SHUFFLE => (0..c!(LLVMGetNumMaskElements(raw)))
                    .for_each(|index| c!(LLVMGetMaskValue(raw, index)).hash(hasher)),
                // From LLVM 22, case values are not operands.
                SWITCH if has!(LLVMGetSwitchCaseValue) => {
                    (1..c!(LLVMGetNumSuccessors(raw)))
                        .for_each(|index| c!(LLVMGetSwitchCaseValue(raw, index)).hash(hasher));
                }
                _ => {}
            }
        }
    }
    (hasher.finish(), size)
}

fn hash_rest(module: Module) -> u64 {
    let hasher = &mut FxHasher::default();
    for variable in module.variables() {
        hash_object(variable, hasher);
        (
            c!(LLVMGetInitializer(variable.0)),
            c!(LLVMIsGlobalConstant(variable.0)),
        )
            .hash(hasher);
    }
    for alias in module.aliases() {
        hash_global(alias, hasher);
        c!(LLVMAliasGetAliasee(alias.0)).hash(hasher);
    }
    for named in chain(c!(LLVMGetFirstNamedMetadata(module.0)), |named| {
        c!(LLVMGetNextNamedMetadata(named))
    }) {
        let name = c!(LLVMGetNamedMetadataName(named, &mut 0));
        let mut operands =
            vec![null_mut(); c!(LLVMGetNamedMetadataNumOperands(module.0, name)) as usize];
        c!(LLVMGetNamedMetadataOperands(
            module.0,
            name,
            operands.as_mut_ptr()
        ));
        (named, operands).hash(hasher);
    }
    hasher.finish()
}
