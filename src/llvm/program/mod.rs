//! A module in the form that the CPU reference runs: flat code over registers of at most 64 bits.
//!
//! Vectors and aggregates are split into scalars, and every variable has a fixed address. Blocks
//! are ordered so that always running the lowest waiting address makes lanes meet again as early
//! as they can. An operation's result register is higher than its operands', but for `Move`.

mod kernel;
mod op;

use serde::{Deserialize, Serialize};

pub use kernel::{Kernel, Parameter, Passing};
pub use op::{Access, Atomic, Int, Op, Query, Real, Word, ones, promise};

pub type Reg = u32;
/// A place in [`Program::code`].
pub type Pc = u32;

/// Where things lie. All of it fits 32-bit pointers, so a cast of address spaces keeps the number.
pub mod address {
    use std::ops::Range;

    pub const PRIVATE: Range<u64> = 0x1000_0000..0x5000_0000;
    pub const LOCAL: Range<u64> = 0x5000_0000..0x5800_0000;
    pub const LOCAL_ARGUMENTS: Range<u64> = 0x5800_0000..0x6000_0000;
    pub const VARIABLES: Range<u64> = 0x6000_0000..0x7800_0000;
    pub const ARGUMENTS: u64 = 0x7900_0000;
    pub const IMPLICIT_ARGUMENTS: u64 = 0x7a00_0000;
    pub const DISPATCH: u64 = 0x7b00_0000;
}

/// What to lower a module for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lowering {
    /// For a module that states no layout.
    pub target: crate::target::Target,
    /// Put a `Note` after each instruction.
    pub notes: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Program {
    pub code: Vec<Op>,
    /// For each operation.
    pub sites: Vec<Site>,
    pub registers: u32,
    /// `None` for `undef` and `poison`.
    pub constants: Vec<(Reg, Option<u64>)>,
    pub functions: Vec<Function>,
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    /// The source files that sites name.
    pub files: Vec<String>,
    /// How many lanes see each other, if the code looks across lanes at all.
    pub wave_size: Option<u32>,
    /// It reads HSA's implicit arguments. If not, it gets Clover's, which libclc reads everywhere.
    pub hsa_arguments: bool,
    /// Its result may depend on the order in which atomics are done.
    pub order_matters: bool,
    /// It stores less than four bytes at once to local memory.
    pub narrow_locals: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub entry: Pc,
}

/// The instruction that an operation comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub function: u32,
    /// Its block's place in the function, and its own place in that block.
    pub block: u32,
    pub instruction: u32,
    pub file: u32,
    /// 0 where there is no debug information.
    pub line: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub constant: bool,
    /// Empty for private and local memory.
    #[serde(with = "serde_bytes")]
    pub initial: Vec<u8>,
}
