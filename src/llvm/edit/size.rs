//! How large a module is. Every accepted edit makes this smaller, which is why a reduction ends.

use llvm_sys::LLVMTypeKind;
use llvm_sys::prelude::LLVMTypeRef;
use serde::{Deserialize, Serialize};

use super::workshop::{is_kind, type_of};
use crate::llvm::api::c;
use crate::llvm::ir::{Module, Value};

/// Compared field by field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Size {
    pub instructions: u32,
    pub blocks: u32,
    /// Globals, parameters, operands that are not constants, and the widths of values.
    pub weight: u64,
    /// Of the text, less its names; not measured in a large module.
    pub bytes: u32,
}

const MEASURED_TEXT: u32 = 1000;

fn width(ty: LLVMTypeRef) -> u64 {
    if is_kind(ty, LLVMTypeKind::LLVMVectorTypeKind) {
        u64::from(c!(LLVMGetVectorSize(ty))) * width(c!(LLVMGetElementType(ty))) + 1
    } else if is_kind(ty, LLVMTypeKind::LLVMIntegerTypeKind) {
        u64::from(c!(LLVMGetIntTypeWidth(ty)).div_ceil(32))
    } else {
        1 + u64::from(is_kind(ty, LLVMTypeKind::LLVMDoubleTypeKind))
    }
}

fn operand_weight(operand: Value) -> u64 {
    if c!(LLVMIsAConstant(operand.0)).is_null() {
        if operand.is_instruction() { 200 } else { 3 }
    } else {
        u64::from(c!(LLVMIsNull(operand.0)) == 0 && c!(LLVMIsUndef(operand.0)) == 0) * 2
    }
}

impl Size {
    pub(super) fn of(module: Module) -> Self {
        let mut size = Self::default();
        for global in module
            .variables()
            .chain(module.aliases())
            .chain(module.functions())
        {
            size.weight += if global.is_declaration() { 10 } else { 20 };
        }
        for function in module.functions() {
            size.weight += function
                .parameters()
                .into_iter()
                .map(|parameter| 1 + width(type_of(parameter)))
                .sum::<u64>();
            size.blocks += function.blocks().count() as u32;
            for instruction in function.instructions() {
                size.instructions += 1;
                size.weight += width(type_of(instruction))
                    + instruction.operands().map(operand_weight).sum::<u64>();
            }
        }
        size.bytes = if size.instructions < MEASURED_TEXT {
            super::text::length(&module.print())
        } else {
            u32::MAX
        };
        size
    }
}
