//! How registers and constants are spelled.

use super::Printer;
use crate::float::Format;
use crate::gcn::instruction::{INLINE_FLOATS, inline_format};
use crate::gcn::meaning::{Type, signed_field};
use crate::gcn::{Generation, Operand, register};

/// So many words, from a register on.
pub fn register_name(operand: Operand, words: u32, generation: Generation) -> String {
    let range = |file: &str, first: u32| match words {
        ..2 => format!("{file}{first}"),
        _ => format!("{file}[{first}:{}]", first + words - 1),
    };
    let pair = |name: &str, at: u32| {
        format!(
            "{name}{}",
            if words > 1 {
                ""
            } else {
                ["_lo", "_hi"][at as usize % 2]
            }
        )
    };
    match operand {
        Operand::Vector(register::VECTORS..) | Operand::Scalar(register::SCALARS..) => {
            "a virtual register".into()
        }
        Operand::Vector(first @ register::ACCUMULATORS..) => {
            range("a", first - register::ACCUMULATORS)
        }
        Operand::Vector(first) => range("v", first),
        Operand::Scalar(at @ (102 | 103)) if generation == Generation::Gfx9 => {
            pair("flat_scratch", at)
        }
        Operand::Scalar(at @ (104 | 105)) if generation == Generation::Gfx9 => {
            pair("xnack_mask", at)
        }
        Operand::Scalar(at @ (106 | 107)) => pair("vcc", at),
        Operand::Scalar(at @ (126 | 127)) => pair("exec", at),
        Operand::Scalar(register::M0) => "m0".into(),
        Operand::Scalar(first @ 112..) if generation == Generation::Gfx6 => {
            range("ttmp", first - 112)
        }
        Operand::Scalar(first @ 108..) => range("ttmp", first - 108),
        Operand::Scalar(first) => range("s", first),
        Operand::Special(code) => match code {
            register::SHARED_BASE => "src_shared_base",
            register::SHARED_LIMIT => "src_shared_limit",
            register::PRIVATE_BASE => "src_private_base",
            register::PRIVATE_LIMIT => "src_private_limit",
            register::VCCZ => "src_vccz",
            register::EXECZ => "src_execz",
            _ => "src_scc",
        }
        .into(),
        Operand::None | Operand::Constant(_) => "null".into(),
    }
}

fn constant(value: u64, of: Type) -> String {
    let float = INLINE_FLOATS
        .iter()
        .find(|&&float| inline_format(of).encode(float) == value);
    match (signed_field(value as i64, 0, of.words() * 32), float) {
        (small @ -16..=64, _) => small.to_string(),
        (_, Some(float)) if float.abs() < 0.5 && inline_format(of) != Format::Double => {
            "0.15915494".into()
        }
        (_, Some(float)) => format!("{float:?}"),
        _ if of == Type::Float(Format::Double) => format!("{:#x}", value >> 32),
        _ => format!("{:#x}", value as u32),
    }
}

impl Printer<'_> {
    pub(super) fn operand(&self, operand: Operand, words: u32, of: Type) -> String {
        match operand {
            Operand::Constant(value) => match constant(value, of) {
                inline
                    if !inline.starts_with("0x")
                        && self.of.literal.is_some_and(|own| u64::from(own) == value) =>
                {
                    format!("lit({value:#x})")
                }
                text => text,
            },
            _ => register_name(operand, words, self.generation),
        }
    }
}
