//! The formats of memory instructions: SMEM, DS, MUBUF and FLAT.

use super::Decoder;
use crate::gcn::meaning::{Action, Meaning, signed_field};
use crate::gcn::{Format, Generation, Instruction, Operand, register};

impl Decoder<'_> {
    pub(super) fn scalar_memory(&mut self) {
        if self.is(Generation::Gfx6) {
            self.size = 1;
            self.name(Format::Smem, self.get((22, 5)));
            (self.made.result, self.made.sources[3]) =
                (self.scalar((15, 7)), Operand::Scalar(self.get((9, 6)) * 2));
            match self.bit(8) {
                true => self.made.offset = self.get((0, 8)) as i32 * 4,
                false => self.made.sources[2] = self.scalar((0, 7)),
            }
            self.refuse_if(self.get((7, 2)) == 1);
            return;
        }
        self.name(Format::Smem, self.get((18, 8)));
        (self.made.result, self.made.sources[3]) =
            (self.scalar((6, 7)), Operand::Scalar(self.get((0, 6)) * 2));
        let later = self.is(Generation::Gfx10);
        (self.made.glc, self.made.dlc) = (self.bit(16), later && self.bit(14));
        if later || self.bit(17) {
            self.made.offset = signed_field(self.bits as i64, 32, 21) as i32;
        } else {
            self.made.sources[2] = self.scalar((32, 7));
        }
        if later || self.bit(14) {
            self.made.sources[2] = self.scalar((57, 7));
        }
    }

    /// A register for a memory instruction's data. On gfx90a, a bit makes it an accumulation register.
    fn data(&self, at: u32, accumulator: u32) -> Operand {
        let is_accumulator = self.chip.is_cdna2() && self.bit(accumulator);
        Operand::Vector(
            self.get((at, 8))
                + if is_accumulator {
                    register::ACCUMULATORS
                } else {
                    0
                },
        )
    }

    /// Drops the operands that a memory instruction has fields for, and does not use.
    fn trim(&mut self) {
        let [(_, result), _, sources @ ..] = self.made.operands(1);
        let made = &mut self.made;
        let all = made.sources.iter_mut().zip(sources.map(|(_, words)| words));
        all.chain([(&mut made.result, result)])
            .filter(|(_, words)| *words == 0)
            .for_each(|(operand, _)| *operand = Operand::None);
    }

    pub(super) fn local(&mut self) {
        self.name(Format::Ds, self.get(self.layout.ds_opcode));
        self.made.result = self.data(56, 25);
        self.made.sources = [
            Operand::Vector(self.get((32, 8))),
            self.data(40, 25),
            self.data(48, 25),
            Operand::None,
        ];
        self.made.glc = self.made.name.contains("_rtn");
        (self.made.offset, self.made.second_offset) = match self.made.meaning {
            Meaning::Access(access) if access.pair.is_some() => {
                (self.get((0, 8)) as i32, self.get((8, 8)) as i32)
            }
            _ => (self.get((0, 16)) as i32, 0),
        };
        self.refuse_if(self.get(self.layout.gds) == 1);
        self.trim();
    }

    pub(super) fn buffer(&mut self) {
        self.name(Format::Mubuf, self.get((18, 7)));
        let (data, offset) = (self.data(40, 55), self.scalar((56, 8)));
        self.made = Instruction {
            result: data,
            sources: [
                Operand::Vector(self.get((32, 8))),
                data,
                offset,
                Operand::Scalar(self.get((48, 5)) * 4),
            ],
            offset: self.get((0, 12)) as i32,
            offen: self.bit(12),
            idxen: self.bit(13),
            glc: self.bit(14),
            addr64: self.get(self.layout.addr64) == 1,
            slc: self.get(self.layout.buffer_slc) == 1,
            dlc: self.get(self.layout.buffer_dlc) == 1,
            ..self.made
        };
        // Into local memory, or with a status word.
        self.refuse_if(self.bit(16) || self.bit(55) && !self.chip.is_cdna2());
        self.trim();
    }

    pub(super) fn flat(&mut self) {
        let format = [
            Format::Flat,
            Format::Scratch,
            Format::Global,
            Format::Global,
        ][self.get((14, 2)) as usize];
        self.name(format, self.get((18, 7)));
        let base = u64::from(self.get((48, 7)));
        let based = format != Format::Flat && base != self.layout.no_base && base != 0x7f;
        let no_address = format == Format::Scratch && (based || base != self.layout.no_base);
        self.made = Instruction {
            result: self.data(56, 55),
            sources: [
                if no_address {
                    Operand::None
                } else {
                    Operand::Vector(self.get((32, 8)))
                },
                self.data(40, 55),
                Operand::None,
                if based {
                    Operand::Scalar(base as u32)
                } else {
                    Operand::None
                },
            ],
            offset: signed_field(self.bits as i64, 0, self.layout.flat_offset_bits) as i32,
            glc: self.bit(16),
            slc: self.bit(17),
            dlc: self.get(self.layout.flat_dlc) == 1,
            ..self.made
        };
        let atomic = matches!(self.made.meaning, Meaning::Access(access) if matches!(access.action, Action::Atomic { .. }));
        self.refuse_if(self.bit(13) || atomic && format == Format::Scratch);
        self.trim();
    }
}
