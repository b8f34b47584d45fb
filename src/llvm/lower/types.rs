//! LLVM's types as lists of scalars, and where those lie in memory.

use llvm_sys::LLVMTypeKind as Kind;
use llvm_sys::prelude::LLVMTypeRef;
use llvm_sys::target::LLVMTargetDataRef;

use super::Lowered;
use crate::float::Format;
use crate::llvm::api::{c, owned};
use crate::llvm::ir::Value;

/// A value of more scalars than this is not kept in registers.
const MOST_SCALARS: u64 = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type(pub LLVMTypeRef);

impl Type {
    pub fn of(value: Value) -> Self {
        Self(c!(LLVMTypeOf(value.0)))
    }

    pub fn is(self, kind: Kind) -> bool {
        c!(int LLVMGetTypeKind(self.0)) == kind as u32
    }

    pub fn is_vector(self) -> bool {
        self.is(Kind::LLVMVectorTypeKind)
    }

    pub fn is_struct(self) -> bool {
        self.is(Kind::LLVMStructTypeKind)
    }

    pub fn is_pointer(self) -> bool {
        self.is(Kind::LLVMPointerTypeKind)
    }

    /// How many members it has; `None` for a scalar.
    pub fn members(self) -> Option<u32> {
        if self.is_vector() {
            Some(c!(LLVMGetVectorSize(self.0)))
        } else if self.is_struct() {
            Some(c!(LLVMCountStructElementTypes(self.0)))
        } else {
            self.is(Kind::LLVMArrayTypeKind)
                .then(|| c!(LLVMGetArrayLength(self.0)))
        }
    }

    pub fn member(self, place: u32) -> Self {
        Self(if self.is_struct() {
            c!(LLVMStructGetTypeAtIndex(self.0, place))
        } else {
            c!(LLVMGetElementType(self.0))
        })
    }

    /// Itself, or a vector's element.
    pub fn scalar(self) -> Self {
        if self.is_vector() {
            self.member(0)
        } else {
            self
        }
    }

    pub fn format(self) -> Option<Format> {
        let formats = [
            (Kind::LLVMFloatTypeKind, Format::Single),
            (Kind::LLVMDoubleTypeKind, Format::Double),
            (Kind::LLVMHalfTypeKind, Format::Half),
        ];
        let scalar = self.scalar();
        formats
            .into_iter()
            .find(|&(kind, _)| scalar.is(kind))
            .map(|(_, format)| format)
    }

    pub fn real(self) -> Lowered<Format> {
        self.format()
            .ok_or_else(|| format!("arithmetic on {}", self.print()))
    }

    pub fn print(self) -> String {
        owned(c!(LLVMPrintTypeToString(self.0)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub offset: u64,
    pub bits: u32,
    pub format: Option<Format>,
}

#[derive(Clone, Copy)]
pub(super) struct Layout(pub LLVMTargetDataRef);

impl Layout {
    pub fn size(self, of: Type) -> u64 {
        if c!(LLVMTypeIsSized(of.0)) == 0 {
            0
        } else {
            c!(LLVMABISizeOfType(self.0, of.0))
        }
    }

    pub fn alignment(self, of: Type) -> u64 {
        c!(LLVMABIAlignmentOfType(self.0, of.0)).into()
    }

    /// Of a scalar, or of a vector's element.
    pub fn bits(self, of: Type) -> u32 {
        c!(LLVMSizeOfTypeInBits(self.0, of.scalar().0)) as u32
    }

    pub fn offset(self, of: Type, member: u32) -> u64 {
        if of.is_struct() {
            c!(LLVMOffsetOfElement(self.0, of.0, member))
        } else if of.is_vector() {
            u64::from(member) * u64::from(self.bits(of)) / 8
        } else {
            u64::from(member) * self.size(of.member(0))
        }
    }

    /// None for a type that has no size, such as `void` or a token.
    pub fn scalars(self, of: Type) -> Lowered<Vec<Scalar>> {
        if self.size(of) > MOST_SCALARS * 8 || of.is(Kind::LLVMScalableVectorTypeKind) {
            return Err(format!("a value of type {}", of.print()));
        }
        let (mut scalars, mut open) = (Vec::new(), vec![(of, 0)]);
        while let Some((of, offset)) = open.pop() {
            match of.members() {
                _ if self.size(of) == 0 => {}
                Some(count) => open.extend(
                    (0..count)
                        .rev()
                        .map(|place| (of.member(place), offset + self.offset(of, place))),
                ),
                None => scalars.push(Scalar {
                    offset,
                    bits: self.bits(of),
                    format: of.format(),
                }),
            }
        }
        Ok(scalars)
    }

    /// The same as memory has them: a vector whose elements are not whole bytes is one integer.
    pub fn stored(self, of: Type) -> Lowered<Vec<Scalar>> {
        let scalars = self.scalars(of)?;
        if of.is_vector() && !self.bits(of).is_multiple_of(8) {
            return Ok(vec![Scalar {
                bits: scalars[0].bits * scalars.len() as u32,
                ..scalars[0]
            }]);
        }
        if scalars
            .windows(2)
            .any(|pair| pair[0].offset * 8 + u64::from(pair[0].bits) > pair[1].offset * 8)
        {
            return Err(format!("{} in memory", of.print()));
        }
        Ok(scalars)
    }
}
