//! Instructions as text that `llvm-mc` turns back into the same bits.

mod alu;
mod memory;
mod operand;

use std::fmt::Write as _;

use super::meaning::Meaning;
use super::{Form, Generation, Instruction};
pub use operand::register_name;

struct Printer<'a> {
    of: &'a Instruction,
    generation: Generation,
    operands: Vec<String>,
    modifiers: String,
}

impl Instruction {
    /// `target` stands for where a branch goes.
    pub fn text(&self, generation: Generation, wave_size: u32, target: &str) -> String {
        let mut printer = Printer {
            of: self,
            generation,
            operands: Vec::new(),
            modifiers: String::new(),
        };
        match self.meaning {
            Meaning::Unknown => return self.name.into(),
            Meaning::Access(access) => printer.access(access),
            _ => {
                printer.operands(wave_size / 32);
                printer.control(target);
                printer.alu_modifiers();
            }
        }
        let suffix = match self.form {
            Form::Short if !self.name.starts_with("v_accvgpr") => "_e32",
            Form::Long => "_e64",
            Form::Sdwa => "_sdwa",
            Form::Dpp => "_dpp",
            _ => "",
        };
        format!(
            "{}{suffix} {}{}",
            self.name,
            printer.operands.join(", "),
            printer.modifiers
        )
        .trim_end()
        .into()
    }
}

impl Printer<'_> {
    fn modifier(&mut self, present: bool, text: impl std::fmt::Display) {
        if present {
            let _ = write!(self.modifiers, " {text}");
        }
    }
}
