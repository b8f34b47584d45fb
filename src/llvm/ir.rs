//! LLVM's IR as Rust values. They are handles into a module that the job keeps until it ends.

use std::iter::successors;
use std::ptr::null_mut;

use llvm_sys::analysis::LLVMVerifierFailureAction::{
    LLVMPrintMessageAction, LLVMReturnStatusAction,
};
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMContextRef, LLVMModuleRef, LLVMValueRef};

use super::api::{borrowed, bytes, c, c_string, owned};
use super::protocol::FunctionSummary;
use super::stderr;

#[derive(Clone, Copy)]
pub(super) struct Module(pub LLVMModuleRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Value(pub LLVMValueRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Block(pub LLVMBasicBlockRef);

/// Walks one of LLVM's lists. It reads one item ahead, so the item in hand may be deleted.
pub(super) fn chain<T>(
    first: *mut T,
    next: impl Fn(*mut T) -> *mut T,
) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    successors(present(first), move |&item| present(next(item)))
}

fn buffer(name: &str, bytes: &[u8]) -> llvm_sys::prelude::LLVMMemoryBufferRef {
    let name = c_string(name);
    c!(LLVMCreateMemoryBufferWithMemoryRangeCopy(
        bytes.as_ptr().cast(),
        bytes.len(),
        name.as_ptr()
    ))
}

impl Module {
    /// Reads text or bitcode. The error is LLVM's message.
    pub fn parse(context: LLVMContextRef, name: &str, code: &[u8]) -> Result<Self, String> {
        let buffer = buffer(name, code);
        let (mut module, mut message) = (null_mut(), null_mut());
        match c!(LLVMParseIRInContext(
            context,
            buffer,
            &mut module,
            &mut message
        )) {
            0 => Ok(Self(module)),
            _ => Err(owned(message)),
        }
    }

    /// Reads bitcode but for the functions' bodies and their metadata.
    pub fn skim(context: LLVMContextRef, name: &str, bitcode: &[u8]) -> Option<Self> {
        let mut module = null_mut();
        let failed = c!(LLVMGetBitcodeModuleInContext2(
            context,
            buffer(name, bitcode),
            &mut module
        ));
        (failed == 0).then_some(Self(module))
    }

    pub fn context(self) -> LLVMContextRef {
        c!(LLVMGetModuleContext(self.0))
    }

    pub fn triple(self) -> String {
        borrowed(c!(LLVMGetTarget(self.0)))
    }

    /// Declarations too.
    pub fn functions(self) -> impl Iterator<Item = Value> {
        chain(c!(LLVMGetFirstFunction(self.0)), |function| {
            c!(LLVMGetNextFunction(function))
        })
        .map(Value)
    }

    pub fn variables(self) -> impl Iterator<Item = Value> {
        chain(c!(LLVMGetFirstGlobal(self.0)), |variable| {
            c!(LLVMGetNextGlobal(variable))
        })
        .map(Value)
    }

    pub fn aliases(self) -> impl Iterator<Item = Value> {
        chain(c!(LLVMGetFirstGlobalAlias(self.0)), |alias| {
            c!(LLVMGetNextGlobalAlias(alias))
        })
        .map(Value)
    }

    pub fn function(self, name: &str) -> Option<Value> {
        Value::present(c!(LLVMGetNamedFunction(self.0, c_string(name).as_ptr())))
    }

    pub fn has_debug_info(self) -> bool {
        c!(LLVMGetNamedMetadataNumOperands(
            self.0,
            c"llvm.dbg.cu".as_ptr()
        )) > 0
    }

    pub fn print(self) -> String {
        owned(c!(LLVMPrintModuleToString(self.0)))
    }

    /// Bitcode in which uses have the order that reading it gives them.
    pub fn plain_bitcode(self) -> Vec<u8> {
        let buffer = c!(LLVMWriteBitcodeToMemoryBuffer(self.0));
        let bitcode = bytes(
            c!(LLVMGetBufferStart(buffer)),
            c!(LLVMGetBufferSize(buffer)),
        )
        .to_vec();
        c!(LLVMDisposeMemoryBuffer(buffer));
        bitcode
    }

    /// The error is the verifier's report.
    pub fn verify(self) -> Result<(), String> {
        let mut report = null_mut();
        let broken = c!(LLVMVerifyModule(
            self.0,
            LLVMReturnStatusAction,
            &mut report
        ));
        let report = owned(report);
        if broken == 0 { Ok(()) } else { Err(report) }
    }

    /// Every function but the intrinsics.
    pub fn summary(self) -> Vec<FunctionSummary> {
        let kind = c"kernel_arg_addr_space";
        let kernel_metadata = c!(LLVMGetMDKindIDInContext(
            self.context(),
            kind.as_ptr(),
            kind.count_bytes() as u32
        ));
        let summarise = |function: Value| {
            // PTX, SPIR and AMDGPU kernels, and AMDGPU's shaders.
            let entry = matches!(
                c!(LLVMGetFunctionCallConv(function.0)),
                71 | 76 | 87..=91 | 93 | 95 | 96
            );
            let marked = function
                .metadata()
                .iter()
                .any(|&(kind, _)| kind == kernel_metadata);
            FunctionSummary::new(
                &function.name(),
                entry || marked,
                function.instructions().count() as u32,
            )
        };
        self.functions()
            .filter(|function| !function.name_bytes().starts_with(b"llvm."))
            .map(summarise)
            .collect()
    }
}

impl Value {
    pub fn present(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn name_bytes<'a>(self) -> &'a [u8] {
        let mut length = 0;
        bytes(c!(LLVMGetValueName2(self.0, &mut length)), length)
    }

    pub fn name(self) -> String {
        String::from_utf8_lossy(self.name_bytes()).into_owned()
    }

    pub fn print(self) -> String {
        owned(c!(LLVMPrintValueToString(self.0)))
    }

    pub fn is_declaration(self) -> bool {
        c!(LLVMIsDeclaration(self.0)) != 0
    }

    pub fn is_instruction(self) -> bool {
        !c!(LLVMIsAInstruction(self.0)).is_null()
    }

    /// Compare it with `LLVMOpcode::… as u32`.
    pub fn opcode(self) -> u32 {
        c!(int LLVMGetInstructionOpcode(self.0))
    }

    pub fn is(self, opcode: llvm_sys::LLVMOpcode) -> bool {
        self.opcode() == opcode as u32
    }

    pub fn is_phi(self) -> bool {
        self.is(llvm_sys::LLVMOpcode::LLVMPHI)
    }

    pub fn is_terminator(self) -> bool {
        !c!(LLVMIsATerminatorInst(self.0)).is_null()
    }

    pub fn is_unused(self) -> bool {
        c!(LLVMGetFirstUse(self.0)).is_null()
    }

    /// Whether it is data: not void, a label, a token or metadata.
    pub fn is_data(self) -> bool {
        c!(LLVMTypeIsSized(c!(LLVMTypeOf(self.0)))) != 0
    }

    pub fn replace_with(self, other: Value) {
        c!(LLVMReplaceAllUsesWith(self.0, other.0));
    }

    pub fn erase(self) {
        c!(LLVMInstructionEraseFromParent(self.0));
    }

    pub fn set_name(self, name: &[u8]) {
        c!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    pub fn parameters(self) -> Vec<Value> {
        (0..c!(LLVMCountParams(self.0)))
            .map(|index| Value(c!(LLVMGetParam(self.0, index))))
            .collect()
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        (0..c!(LLVMGetNumOperands(self.0)) as u32)
            .map(move |index| Value(c!(LLVMGetOperand(self.0, index))))
    }

    pub fn users(self) -> impl Iterator<Item = Value> {
        chain(c!(LLVMGetFirstUse(self.0)), |used| c!(LLVMGetNextUse(used)))
            .map(|used| Value(c!(LLVMGetUser(used))))
    }

    /// An instruction's block.
    pub fn block(self) -> Block {
        Block(c!(LLVMGetInstructionParent(self.0)))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        chain(c!(LLVMGetFirstBasicBlock(self.0)), |block| {
            c!(LLVMGetNextBasicBlock(block))
        })
        .map(Block)
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().flat_map(Block::instructions)
    }

    /// The kinds and addresses of what is attached to an instruction or a global, but `!dbg` on the former.
    pub fn metadata(self) -> Vec<(u32, usize)> {
        let mut count = 0;
        let entries = match self.is_instruction() {
            true => c!(LLVMInstructionGetAllMetadataOtherThanDebugLoc(
                self.0, &mut count
            )),
            false => c!(LLVMGlobalCopyAllMetadata(self.0, &mut count)),
        };
        let entry = |index| {
            (
                c!(LLVMValueMetadataEntriesGetKind(entries, index)),
                c!(LLVMValueMetadataEntriesGetMetadata(entries, index)).expose_provenance(),
            )
        };
        let all = (0..count as u32).map(entry).collect();
        c!(LLVMDisposeValueMetadataEntries(entries));
        all
    }

    /// The value of a function's attribute `"key"="value"`.
    pub fn string_attribute(self, key: &str) -> Option<String> {
        let attribute = c!(LLVMGetStringAttributeAtIndex(
            self.0,
            u32::MAX,
            key.as_ptr().cast(),
            key.len() as u32
        ));
        let mut length = 0;
        let value = (!attribute.is_null())
            .then(|| c!(LLVMGetStringAttributeValue(attribute, &mut length)))?;
        Some(String::from_utf8_lossy(bytes(value, length as usize)).into_owned())
    }

    pub fn set_string_attribute(self, context: LLVMContextRef, key: &str, value: &str) {
        let (key_length, value_length) = (key.len() as u32, value.len() as u32);
        let attribute = c!(LLVMCreateStringAttribute(
            context,
            key.as_ptr().cast(),
            key_length,
            value.as_ptr().cast(),
            value_length
        ));
        c!(LLVMAddAttributeAtIndex(self.0, u32::MAX, attribute));
    }

    /// The error is the verifier's report on this function.
    pub fn verify(self) -> Result<(), String> {
        let mut broken = 0;
        let report = stderr::capture_text(|| {
            broken = c!(LLVMVerifyFunction(self.0, LLVMPrintMessageAction))
        });
        if broken == 0 { Ok(()) } else { Err(report) }
    }
}

impl Block {
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        chain(c!(LLVMGetFirstInstruction(self.0)), |instruction| {
            c!(LLVMGetNextInstruction(instruction))
        })
        .map(Value)
    }

    pub fn value(self) -> Value {
        Value(c!(LLVMBasicBlockAsValue(self.0)))
    }

    pub fn terminator(self) -> Option<Value> {
        Value::present(c!(LLVMGetBasicBlockTerminator(self.0)))
    }

    pub fn successors(self) -> impl Iterator<Item = Block> {
        let targets = |branch: Value| {
            (0..c!(LLVMGetNumSuccessors(branch.0)))
                .map(move |index| Block(c!(LLVMGetSuccessor(branch.0, index))))
        };
        self.terminator().into_iter().flat_map(targets)
    }

    /// Once for each edge.
    pub fn predecessors(self) -> impl Iterator<Item = Block> {
        self.value()
            .users()
            .filter(|user| user.is_instruction())
            .map(Value::block)
    }

    pub fn function(self) -> Value {
        Value(c!(LLVMGetBasicBlockParent(self.0)))
    }
}
