//! Vector instructions, with all that may happen to their operands on the way in and out.
//!
//! Most have no modifier, and work straight on the registers. The others go through temporary rows.

use std::array::from_fn;

use super::registers::each_lane;
use super::wave::Wave;
use crate::float::Format;
use crate::gcn::meaning::exact::{self, Rounding};
use crate::gcn::meaning::lanes::{Call, Source};
use crate::gcn::meaning::{Denormals, Type, Vector, field, signed_field};
use crate::gcn::{Generation, Instruction, Operand, Select, Unused, register};

/// A value's low and high words, in each lane.
type Words = [[u32; 64]; 2];

/// Bits of MODE: clamping turns a NaN into zero; signalling NaNs are honoured.
const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
/// The temporary for results; those before it are the sources'.
const RESULT: usize = 4;

fn flush(words: &mut Words, format: Format) {
    let top = usize::from(format == Format::Double);
    let (exponent, sign) = (
        (format.infinity() >> (top * 32)) as u32,
        (format.sign() >> (top * 32)) as u32,
    );
    if top == 1 {
        words[0] = from_fn(|lane| {
            if words[1][lane] & exponent == 0 {
                0
            } else {
                words[0][lane]
            }
        });
    }
    words[top].iter_mut().for_each(|word| {
        *word &= if *word & exponent == 0 {
            sign
        } else {
            u32::MAX
        }
    });
}

fn select(row: &mut [u32; 64], part: Select, signed: bool) {
    let (first, count) = part.bits();
    for word in row {
        let top = *word << (32 - first - count);
        *word = if signed {
            (top as i32 >> (32 - count)) as u32
        } else {
            top >> (32 - count)
        };
    }
}

fn change_sign(words: &mut Words, of: Type, abs: bool, neg: bool) {
    let sign = 1 << ((of.bits() - 1) % 32);
    let (keep, flip) = (
        if abs { !sign } else { u32::MAX },
        if neg { sign } else { 0 },
    );
    words[of.words() as usize - 1]
        .iter_mut()
        .for_each(|word| *word = *word & keep ^ flip);
}

fn get(words: &Words, lane: usize, of: Type) -> u64 {
    field(
        u64::from(words[0][lane]) | u64::from(words[1][lane]) << 32,
        0,
        of.bits(),
    )
}

fn put(words: &mut Words, lane: usize, value: u64) {
    (words[0][lane], words[1][lane]) = (value as u32, (value >> 32) as u32);
}

fn has(bits: u8, place: usize) -> bool {
    bits >> place & 1 == 1
}

impl Wave<'_> {
    /// The two bits that MODE has for a format, from `first` on for singles.
    fn mode_of(&self, format: Format, first: u32) -> u32 {
        self.mode >> (first + if format == Format::Single { 0 } else { 2 }) & 3
    }

    /// Bit 0 asks about sources, and bit 1 about results.
    fn flushes(&self, op: &Vector, format: Format, side: u32) -> bool {
        match op.denormals {
            Denormals::Kept => false,
            Denormals::Flushed => true,
            Denormals::Selected if self.generation == Generation::Gfx6 => false,
            _ => self.mode_of(format, 4) & side == 0,
        }
    }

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

    /// Runs the operation on staged sources, under the mode and the output modifiers.
    fn compute(
        &mut self,
        instruction: &Instruction,
        op: &Vector,
        sources: [Source; 4],
        lanes: u64,
    ) -> (Words, u64) {
        let call = Call {
            sources,
            result: self.registers.temporary(RESULT),
            lanes,
        };
        let flags = (op.run)(&mut self.registers.rows, &call);
        let mut words = self.staged(RESULT);
        let Some(format) = op.result.and_then(Type::format) else {
            return (words, flags);
        };
        if let Some(rounding) = Rounding::from_repr(self.mode_of(format, 0) as usize)
            .filter(|&rounding| rounding != Rounding::Nearest)
        {
            self.round(op, &mut words, format, rounding, lanes);
        }
        // The hardware ignores the multiplier in IEEE mode, and where denormals are kept.
        let scales =
            instruction.omod != 0 && self.mode & IEEE == 0 && self.mode_of(format, 4) & 2 == 0;
        for lane in each_lane(if scales || instruction.clamp {
            lanes
        } else {
            0
        }) {
            let mut value = format.decode(get(&words, lane, Type::Float(format)));
            value *= if scales {
                [1.0, 2.0, 4.0, 0.5][usize::from(instruction.omod & 3)]
            } else {
                1.0
            };
            if instruction.clamp {
                value = if value.is_nan() && self.mode & DX10_CLAMP != 0 {
                    0.0
                } else {
                    value.clamp(0.0, 1.0) + 0.0
                };
            }
            put(&mut words, lane, format.encode(value));
        }
        if self.flushes(op, format, 2) {
            flush(&mut words, format);
        }
        (words, flags)
    }

    /// Does the operation again in another direction. Those not named here are exact, or ignore the mode.
    #[cold]
    fn round(
        &mut self,
        op: &Vector,
        words: &mut Words,
        format: Format,
        rounding: Rounding,
        lanes: u64,
    ) {
        let (stem, sources) = (
            op.name.split('_').nth(1).unwrap_or_default(),
            [0, 1, 2].map(|place| self.staged(place)),
        );
        for lane in each_lane(lanes) {
            let [a, b, c] = from_fn(|place| match op.sources.get(place) {
                Some(&of @ Type::Float(own)) => own.decode(get(&sources[place], lane, of)),
                Some(&of) if stem == "ldexp" || op.name.contains("_i") => {
                    signed_field(get(&sources[place], lane, of) as i64, 0, of.bits()) as f64
                }
                Some(&of) => get(&sources[place], lane, of) as f64,
                None => 0.0,
            });
            let same = |value: f64| [value, 1.0, 0f64.copysign(value)];
            let (terms, power) = match stem {
                _ if op.name.contains("ubyte") || op.name.contains("off") => return,
                "mad" | "mac" | "madak" | "madmk" | "div" | "dot2" | "dot2c" => {
                    return self
                        .registers
                        .refuse(format!("{} with directed rounding", op.name));
                }
                "add" => ([a, 1.0, b], 0),
                "sub" => ([a, 1.0, -b], 0),
                "subrev" => ([b, 1.0, -a], 0),
                _ if op.name.contains("legacy") && (a == 0.0 || b == 0.0) => continue,
                "mul" => ([a, b, 0f64.copysign(a.signum() * b.signum())], 0),
                "fma" | "fmac" | "fmaak" | "fmamk" => ([a, b, c], 0),
                "cvt" => (same(a), 0),
                "ldexp" => (same(a), b.clamp(-4096.0, 4096.0) as i64),
                _ => return,
            };
            put(words, lane, exact::fused(terms, power, format, rounding));
        }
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

    /// Halves of a register, or the two registers of a pair.
    pub fn packed(&mut self, instruction: &Instruction, op: &'static Vector) {
        let is_integer = op.result.is_some_and(|of| of.format().is_none());
        let Some(op) = (if instruction.clamp && is_integer {
            op.saturating()
        } else {
            Some(op)
        }) else {
            return self
                .registers
                .refuse(format!("{} with clamp", instruction.name));
        };
        let (lanes, wide) = (self.lanes(instruction), op.sources[0].bits() == 32);
        let [low, high] = [
            (instruction.op_sel, instruction.neg),
            (instruction.op_sel_hi, instruction.neg_hi),
        ]
        .map(|(picks, negs)| {
            let mut sources = [Source::Same(0); 4];
            for (place, &of) in op.sources.iter().enumerate() {
                let (operand, second) = (instruction.sources[place], has(picks, place));
                let mut words = self.fetch(operand.skip(u32::from(wide && second)), 1, lanes);
                if !wide {
                    select(
                        &mut words[0],
                        if second { Select::Word1 } else { Select::Word0 },
                        false,
                    );
                }
                change_sign(&mut words, of, false, has(negs, place));
                sources[place] = self.stage(op, place, words);
            }
            self.compute(instruction, op, sources, lanes).0[0]
        });
        if wide {
            self.registers.set_row(instruction.result, lanes, &low);
            self.registers
                .set_row(instruction.result.skip(1), lanes, &high);
        } else {
            self.registers.set_row(
                instruction.result,
                lanes,
                &from_fn(|lane| low[lane] & 0xffff | high[lane] << 16),
            );
        }
    }

    pub fn mixed(&mut self, instruction: &Instruction, op: &Vector, half: Option<bool>) {
        let (lanes, mut sources) = (self.lanes(instruction), [Source::Same(0); 4]);
        let convert = |row: &mut [u32; 64], from: Format, to: Format| {
            *row = row.map(|word| to.encode(from.decode(word.into())) as u32)
        };
        for (place, source) in sources[..3].iter_mut().enumerate() {
            let mut words = self.fetch(instruction.sources[place], 1, lanes);
            if has(instruction.op_sel_hi, place) {
                select(
                    &mut words[0],
                    if has(instruction.op_sel, place) {
                        Select::Word1
                    } else {
                        Select::Word0
                    },
                    false,
                );
                convert(&mut words[0], Format::Half, Format::Single);
            }
            change_sign(
                &mut words,
                Type::B32,
                has(instruction.abs, place),
                has(instruction.neg, place),
            );
            *source = self.stage(op, place, words);
        }
        let mut row = self.compute(instruction, op, sources, lanes).0[0];
        if half.is_some() {
            convert(&mut row, Format::Single, Format::Half);
        }
        let part = half.map_or(Select::Whole, |high| {
            if high { Select::Word1 } else { Select::Word0 }
        });
        self.deliver(instruction.result, row, part, Unused::Preserve, lanes);
    }
}
