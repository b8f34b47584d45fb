//! Vector instructions, with all that may happen to their operands on the way in and out.
//!
//! Most have no modifier, and work straight on the registers. The others go through temporary rows.

mod mode;
mod packed;
mod words;

use super::wave::Wave;
use crate::gcn::meaning::lanes::{Call, Source};
use crate::gcn::meaning::{Denormals, Type, Vector};
use crate::gcn::{Instruction, Operand, Select, Unused, register};
use words::{Words, change_sign, flush, select};

/// The temporary for results; those before it are the sources'.
const RESULT: usize = 4;

fn has(bits: u8, place: usize) -> bool {
    bits >> place & 1 == 1
}

impl Wave<'_> {
    #[inline(always)]
    pub fn vector(&mut self, instruction: &Instruction, op: &Vector) {
        let lanes = self.lanes(instruction);
        // To the nearest, with denormals.
        let usual = self.mode ^ 0xf0;
        let unusual = u8::from(usual & 0x33 != 0) | u8::from(usual & 0xcc != 0) << 1;
        let by_mode =
            op.floats & unusual != 0 && (op.denormals != Denormals::Kept || usual & 15 != 0);
        if !instruction.plain || by_mode || op.denormals == Denormals::Flushed || self.indexing != 0
        {
            return self.modified(instruction, op, lanes);
        }
        let registers = &mut self.registers;
        let mut call = Call {
            sources: op.implied_sources(),
            result: registers.temporary(RESULT),
            lanes,
        };
        for ((source, &operand), &of) in call
            .sources
            .iter_mut()
            .zip(&instruction.sources)
            .zip(&op.sources)
        {
            *source = match of {
                Type::Flag => Source::Same(registers.mask(operand)),
                _ => registers.source(operand, of.words(), lanes),
            };
        }
        if let (Operand::Vector(first), Some(of)) = (instruction.result, op.result) {
            call.result = first as usize;
            (0..of.words()).for_each(|word| registers.will_write(first + word, lanes));
        }
        let flags = (op.run)(&mut registers.rows, &call);
        self.set_flags(instruction, op, flags);
    }

    #[inline(always)]
    fn set_flags(&mut self, instruction: &Instruction, op: &Vector, flags: u64) {
        if op.flags {
            self.registers.set_mask(instruction.flags, flags);
            if op.sets_exec {
                self.registers
                    .set_mask(Operand::Scalar(register::EXEC), flags);
            }
        }
    }

    fn fetch(&mut self, operand: Operand, words: u32, lanes: u64) -> Words {
        match self.registers.source(operand, words, lanes) {
            Source::Same(value) => [[value as u32; 64], [(value >> 32) as u32; 64]],
            Source::Row(row) => [
                self.registers.rows[row].0,
                self.registers.rows[row + words as usize - 1].0,
            ],
        }
    }

    /// Puts a source where the operation will find it.
    fn stage(&mut self, op: &Vector, place: usize, mut words: Words) -> Source {
        if let Some(format) = op.sources[place]
            .format()
            .filter(|&format| self.flushes(op, format, 1))
        {
            flush(&mut words, format);
        }
        let row = self.registers.temporary(place);
        (self.registers.rows[row].0, self.registers.rows[row + 1].0) = words.into();
        Source::Row(row)
    }

    fn staged(&self, place: usize) -> Words {
        let row = self.registers.temporary(place);
        [self.registers.rows[row].0, self.registers.rows[row + 1].0]
    }

    /// Writes a result, or a part of a register with it.
    fn deliver(
        &mut self,
        to: Operand,
        mut row: [u32; 64],
        part: Select,
        unused: Unused,
        lanes: u64,
    ) {
        if part != Select::Whole {
            let (first, count) = part.bits();
            let mask = ((1 << count) - 1) << first;
            let rest = if unused == Unused::Preserve {
                self.registers.row(to, lanes)
            } else {
                [0; 64]
            };
            for (word, rest) in row.iter_mut().zip(rest) {
                let extended = ((*word << (32 - count)) as i32 >> (32 - count) << first) as u32;
                *word = if unused == Unused::Sext {
                    extended
                } else {
                    extended & mask | rest & !mask
                };
            }
        }
        self.registers.set_row(to, lanes, &row);
    }

    #[inline(never)]
    fn modified(&mut self, instruction: &Instruction, op: &Vector, mut lanes: u64) {
        let (mut operands, mut result) = (instruction.sources, instruction.result);
        if self.indexing != 0 {
            let index = self.registers.value(Operand::Scalar(register::M0), 1) as u32 & 255;
            for (place, operand) in operands[..3].iter_mut().chain([&mut result]).enumerate() {
                if matches!(operand, Operand::Vector(_)) && self.indexing >> place & 1 == 1 {
                    *operand = operand.skip(index);
                }
            }
            if operands
                .iter()
                .chain([&result])
                .any(|operand| matches!(operand, Operand::Vector(register::VECTORS..)))
            {
                return;
            }
        }
        let mut sources = op.implied_sources();
        for (place, &of) in op.sources.iter().enumerate() {
            if of == Type::Flag {
                sources[place] = Source::Same(self.registers.mask(operands[place]));
                continue;
            }
            let mut words = match instruction.dpp.filter(|_| place == 0) {
                Some(dpp) => self.shuffle(dpp, operands[0], of.words(), &mut lanes),
                None => self.fetch(operands[place], of.words(), lanes),
            };
            if instruction.selects[place] != Select::Whole {
                select(
                    &mut words[0],
                    instruction.selects[place],
                    has(instruction.sext, place),
                );
            }
            if has(instruction.abs | instruction.neg, place) {
                change_sign(
                    &mut words,
                    of,
                    has(instruction.abs, place),
                    has(instruction.neg, place),
                );
            }
            sources[place] = self.stage(op, place, words);
        }
        let (words, flags) = self.compute(instruction, op, sources, lanes);
        for word in 0..op.result.map_or(0, Type::words) {
            self.deliver(
                result.skip(word),
                words[word as usize],
                instruction.result_select,
                instruction.unused,
                lanes,
            );
        }
        self.set_flags(instruction, op, flags);
    }
}
