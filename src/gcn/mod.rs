//! AMD's GCN and RDNA machine code: code objects, instructions and what they mean. No I/O, no LLVM.
//!
//! A generation is a table of opcodes and of the fields that move; each meaning is written once.

mod chip;
mod code;
mod decode;
mod descriptor;
mod instruction;
pub mod meaning;
mod metadata;
mod object;
mod opcodes;
mod print;

pub use chip::{Chip, Generation};
pub use code::{Code, disassemble};
pub use decode::decode;
pub use descriptor::{Descriptor, Given};
pub use instruction::{Dpp, Form, Instruction, Operand, Select, Unused, register};
pub use object::{Abi, Damaged, Object, is_code_object};
pub use opcodes::Format;
pub use print::register_name;
