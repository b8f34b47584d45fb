//! VOP3P: instructions that work on both halves of their operands, or mix halves with singles.

use std::array::from_fn;

use super::has;
use super::words::{change_sign, select};
use crate::exec::emulator::wave::Wave;
use crate::float::Format;
use crate::gcn::meaning::lanes::Source;
use crate::gcn::meaning::{Type, Vector};
use crate::gcn::{Instruction, Select, Unused};

impl Wave<'_> {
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
                    select(&mut words[0], Select::half(second), false);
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
                    Select::half(has(instruction.op_sel, place)),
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
        let part = half.map_or(Select::Whole, Select::half);
        self.deliver(instruction.result, row, part, Unused::Preserve, lanes);
    }
}
