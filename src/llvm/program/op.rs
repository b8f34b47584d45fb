//! The operations that a lowered program is made of.

use serde::{Deserialize, Serialize};

use super::{Pc, Reg};
use crate::float::Format;

/// An integer of any width, in as many registers from `reg` on as it needs, the lowest bits first.
/// Floats and pointers are their bits. Bits above `bits` are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Word {
    pub reg: Reg,
    pub bits: u32,
}

impl Word {
    pub fn limbs(self) -> impl Iterator<Item = Word> {
        (0..self.bits.div_ceil(64)).map(move |limb| Word {
            reg: self.reg + limb,
            bits: (self.bits - limb * 64).min(64),
        })
    }
}

/// The lowest `bits` bits, of 1 to 64.
#[inline(always)]
pub fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
pub enum Int {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    Eq,
    Ne,
    Ult,
    Ule,
    Slt,
    Sle,
    /// These ignore their second operand.
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    Reverse,
}

impl Int {
    pub fn compares(self) -> bool {
        matches!(
            self,
            Self::Eq | Self::Ne | Self::Ult | Self::Ule | Self::Slt | Self::Sle
        )
    }
}

/// An instruction's promises, as LLVM numbers them. Breaking one gives poison.
pub mod promise {
    /// `nuw`, `exact`, `disjoint`, `nneg` or `samesign`, as fits the instruction.
    pub const FIRST: u8 = 1;
    pub const NO_SIGNED_WRAP: u8 = 2;
    pub const NO_NAN: u8 = 2;
    pub const NO_INFINITY: u8 = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Real {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Fma,
    /// Fused or not, as the compiler likes.
    MulAdd,
    /// These pass over a NaN.
    Min,
    Max,
    /// These do not.
    Minimum,
    Maximum,
    Sqrt,
    Rsqrt,
    Floor,
    Ceil,
    Trunc,
    Rint,
    Round,
    Sin,
    Cos,
    Tan,
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Pow,
    SinTurns,
    CosTurns,
    /// The second operand is a 32-bit integer.
    Ldexp,
    Powi,
    Fraction,
    /// The result is a 32-bit integer.
    Exponent,
    /// With `fcmp`'s predicate: a bit each for equal, greater, less and unordered.
    Compare(u8),
    /// With `llvm.is.fpclass`'s test as the second operand.
    Class,
    To(Format),
    ToInt {
        bits: u8,
        signed: bool,
        saturating: bool,
    },
    FromInt {
        bits: u8,
        signed: bool,
    },
}

impl Real {
    pub fn result_bits(self, format: Format) -> u32 {
        match self {
            Self::Compare(_) | Self::Class => 1,
            Self::Exponent => 32,
            Self::To(format) => format.bits(),
            Self::ToInt { bits, .. } => bits.into(),
            _ => format.bits(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
pub enum Atomic {
    /// In the order of `LLVMAtomicRMWBinOp`.
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    Increment,
    Decrement,
    SubIfEnough,
    SubSaturating,
    CompareExchange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Query {
    LocalId,
    GroupId,
    LocalSize,
    GroupCount,
    GlobalSize,
    GlobalOffset,
    Dimensions,
    Lane,
}

/// Some bytes at an offset from a pointer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Access {
    pub at: Reg,
    pub offset: u32,
    pub bytes: u8,
    /// The low bits of the pointer that are promised to be zero.
    pub aligned: u8,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Op {
    Move {
        to: Reg,
        from: Reg,
    },
    /// Of any width; that of a comparison is its operands'.
    Int {
        op: Int,
        bits: u32,
        promises: u8,
        to: Reg,
        a: Reg,
        b: Reg,
    },
    SignExtend {
        to: Word,
        from: Word,
    },
    /// `base + index * scale`, with a signed index.
    Index {
        to: Word,
        base: Reg,
        index: Word,
        scale: u64,
    },
    Select {
        to: Reg,
        test: Reg,
        a: Reg,
        b: Reg,
    },
    Real {
        op: Real,
        format: Format,
        promises: u8,
        to: Reg,
        of: [Reg; 3],
    },
    /// The float in `reg` could rightly be this many ulp of `scale` away, or be flushed to zero.
    Latitude {
        reg: Reg,
        format: Format,
        ulps: u16,
        scale: Reg,
        flush: bool,
    },
    Freeze {
        to: Word,
        from: Reg,
    },
    /// Makes a value poison where `test` holds.
    Poison {
        word: Word,
        test: Reg,
    },
    /// A variable that lives in registers comes into being.
    Declare(Word),
    /// One that lives in private memory does.
    Allocate(u64),
    /// A `watchful` load is atomic or volatile, and does not race with atomics.
    Load {
        to: Reg,
        access: Access,
        watchful: bool,
    },
    /// `padding` is the fourth element of a vector of three.
    Store {
        from: Reg,
        access: Access,
        padding: bool,
    },
    Atomic {
        op: Atomic,
        to: Reg,
        access: Access,
        value: Reg,
        expected: Reg,
    },
    Copy {
        to: Reg,
        from: Reg,
        length: Reg,
    },
    Fill {
        to: Reg,
        byte: Reg,
        length: Reg,
    },
    Query {
        to: Reg,
        what: Query,
        dimension: Reg,
    },
    Ballot {
        to: Reg,
        test: Reg,
    },
    /// From the first active lane, if none is named.
    ReadLane {
        to: Reg,
        from: Reg,
        lane: Option<Reg>,
    },
    Jump(Pc),
    Branch {
        test: Reg,
        yes: Pc,
        no: Pc,
    },
    /// The cases are sorted.
    Switch {
        value: Reg,
        cases: Box<[(u64, Pc)]>,
        default: Pc,
    },
    Call(u32),
    Return,
    Barrier,
    /// Behaviour is undefined, in these words, unless `test` holds.
    Require {
        test: Reg,
        otherwise: Box<str>,
    },
    Unsupported(Box<str>),
    /// An instruction has been done, and has this value.
    Note(Box<[(Word, Option<Format>)]>),
}
