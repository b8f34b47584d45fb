//! Bits to instructions. This file finds the format and reads operands; the others have the formats.

mod layout;
mod memory;
mod scalar;
mod vector;

use super::instruction::{INLINE_FLOATS, Instruction, Operand, inline_format, register};
use super::meaning::{Across, Meaning, Type, field};
use super::{Chip, Format, Generation};
use crate::float::Format as Float;
use layout::{Field, Layout};

struct Decoder<'a> {
    chip: &'static Chip,
    layout: &'static Layout,
    words: &'a [u32],
    /// The first two words.
    bits: u64,
    /// In words, without a literal.
    size: usize,
    made: Instruction,
}

/// The instruction that `words` start with, and how many of them it takes. That is more than there
/// are if it is cut off.
pub fn decode(chip: &'static Chip, words: &[u32]) -> (Instruction, usize) {
    let word = |place: usize| u64::from(words.get(place).copied().unwrap_or(0));
    let mut decoder = Decoder {
        chip,
        layout: Layout::of(chip.generation),
        words,
        bits: word(0) | word(1) << 32,
        size: 1,
        made: Instruction::default(),
    };
    decoder.instruction();
    (
        decoder.made.settle(chip.generation),
        decoder.size + usize::from(decoder.made.literal.is_some()),
    )
}

impl Decoder<'_> {
    fn get(&self, (first, count): Field) -> u32 {
        field(self.bits, first, count) as u32
    }

    fn bit(&self, at: u32) -> bool {
        self.get((at, 1)) == 1
    }

    fn is(&self, generation: Generation) -> bool {
        self.chip.generation == generation
    }

    fn name(&mut self, format: Format, opcode: u32) {
        self.made = match self.chip.opcodes().get(format, opcode) {
            Some(opcode) => Instruction::new(&opcode.spelled, Meaning::of(&opcode.name)),
            None => Instruction::new("an unknown opcode", Meaning::Unknown),
        };
    }

    fn refuse_if(&mut self, refused: bool) {
        if refused {
            self.made.meaning = Meaning::Unknown;
        }
    }

    fn literal(&mut self) -> u32 {
        *self
            .made
            .literal
            .insert(self.words.get(self.size).copied().unwrap_or(0))
    }

    fn operand(&mut self, code: u32, of: Type) -> Operand {
        let integer = |value: i64| Operand::Constant(field(value as u64, 0, of.words() * 32));
        match code {
            125 => Operand::None,
            ..128 => Operand::Scalar(code),
            128..=192 => integer(i64::from(code) - 128),
            193..=208 => integer(192 - i64::from(code)),
            240..=248 => {
                Operand::Constant(inline_format(of).encode(INLINE_FLOATS[code as usize - 240]))
            }
            235..=238 | 251..=253 => Operand::Special(code as u8),
            255 => Operand::Constant(match (self.literal(), of) {
                (high, Type::Float(Float::Double)) => u64::from(high) << 32,
                (value, Type::I64) => value as i32 as u64,
                (value, _) => value.into(),
            }),
            256.. => Operand::Vector(code - 256),
            _ => {
                self.refuse_if(true);
                Operand::None
            }
        }
    }

    /// Codes past the last source are still looked at for a literal, if the meaning is not known.
    fn sources(&mut self, codes: &[u32]) {
        let (unknown, types) = (
            matches!(self.made.meaning, Meaning::Unknown),
            self.made.meaning.types().2,
        );
        for (place, (&code, of)) in codes.iter().zip(types).enumerate() {
            if let Some(of) = of.or(unknown.then_some(Type::B32)) {
                self.made.sources[place] = self.operand(code, of);
            }
        }
    }

    fn scalar(&mut self, at: Field) -> Operand {
        self.operand(self.get(at), Type::B32)
    }

    fn instruction(&mut self) {
        match (self.get((23, 9)), self.get((25, 7))) {
            (0x17d, _) => self.scalar_alu(Format::Sop1, (8, 8), &[(0, 8)]),
            (0x17e, _) => self.scalar_alu(Format::Sopc, (16, 7), &[(0, 8), (8, 8)]),
            (0x17f, _) => self.immediate(Format::Sopp, (16, 7)),
            (0x160..0x180, _) => self.immediate(Format::Sopk, (23, 5)),
            (0x100..0x160, _) => self.scalar_alu(Format::Sop2, (23, 7), &[(0, 8), (8, 8)]),
            (_, 0x3f) => self.short(Format::Vop1, (9, 8)),
            (_, 0x3e) => self.short(Format::Vopc, (17, 8)),
            (_, ..0x3e) => self.short(Format::Vop2, (25, 6)),
            (top, _) => {
                let format = self
                    .layout
                    .formats
                    .iter()
                    .find(|(own, _)| *own == u64::from(top >> 3));
                self.size = if format.is_some() { 2 } else { 1 };
                match format.map_or(Err("an unknown opcode"), |(_, format)| *format) {
                    Ok(Format::Vop3) if top == 0x1a7 && self.is(Generation::Gfx9) => self.packed(),
                    Ok(Format::Vop3) => self.long(),
                    Ok(Format::Vop3p) => self.packed(),
                    Ok(Format::Smem) => self.scalar_memory(),
                    Ok(Format::Ds) => self.local(),
                    Ok(Format::Mubuf) => self.buffer(),
                    Ok(_) => self.flat(),
                    Err(name) => {
                        self.made.name = name;
                        if top >> 3 == 0x3c && self.is(Generation::Gfx10) {
                            self.size += self.get((1, 2)) as usize;
                        }
                    }
                }
            }
        }
        if let Meaning::Across(Across::Indexed { .. }) = self.made.meaning {
            self.made.sources[1] = Operand::Scalar(register::M0);
        }
    }
}
