//! Bits to instructions.

use super::instruction::{Dpp, Form, Instruction, Operand, Select, Unused, register};
use super::meaning::lanes::Implied;
use super::meaning::{Across, Action, Control, Meaning, Type, field, signed_field};
use super::{Chip, Format, Generation};
use crate::float::Format as Float;

/// A field's lowest bit, counted through both words, and its width.
type Field = (u32, u32);
const ABSENT: Field = (0, 0);

/// The fields that move from one generation to the next.
struct Layout {
    /// By the top six bits. Formats that have no table are only named, and skipped.
    formats: &'static [(u64, Result<Format, &'static str>)],
    vop3_opcode: Field,
    /// Where VOP1's opcodes start among VOP3's; VOP2's start at 256.
    vop1_in_vop3: u32,
    clamp: Field,
    op_sel: Field,
    ds_opcode: Field,
    gds: Field,
    addr64: Field,
    buffer_slc: Field,
    buffer_dlc: Field,
    flat_dlc: Field,
    flat_offset_bits: u32,
    /// The scalar base of a global access that has none.
    no_base: u64,
}

const GFX6: Layout = Layout {
    formats: &[
        (0x30, Ok(Format::Smem)),
        (0x31, Ok(Format::Smem)),
        (0x34, Ok(Format::Vop3)),
        (0x36, Ok(Format::Ds)),
        (0x38, Ok(Format::Mubuf)),
        (0x3a, Err("a typed buffer instruction")),
        (0x3c, Err("an image instruction")),
        (0x3e, Err("an export")),
    ],
    vop3_opcode: (17, 9),
    vop1_in_vop3: 384,
    clamp: (11, 1),
    op_sel: ABSENT,
    ds_opcode: (18, 8),
    gds: (17, 1),
    addr64: (15, 1),
    buffer_slc: (54, 1),
    buffer_dlc: ABSENT,
    flat_dlc: ABSENT,
    flat_offset_bits: 0,
    no_base: 0,
};

const GFX9: Layout = Layout {
    formats: &[
        (0x30, Ok(Format::Smem)),
        (0x31, Err("an export")),
        (0x34, Ok(Format::Vop3)),
        (0x36, Ok(Format::Ds)),
        (0x37, Ok(Format::Flat)),
        (0x38, Ok(Format::Mubuf)),
        (0x3a, Err("a typed buffer instruction")),
        (0x3c, Err("an image instruction")),
    ],
    vop3_opcode: (16, 10),
    vop1_in_vop3: 320,
    clamp: (15, 1),
    op_sel: (11, 4),
    ds_opcode: (17, 8),
    gds: (16, 1),
    addr64: ABSENT,
    buffer_slc: (17, 1),
    flat_offset_bits: 13,
    no_base: 0x7f,
    ..GFX6
};

const GFX10: Layout = Layout {
    formats: &[
        (0x33, Ok(Format::Vop3p)),
        (0x35, Ok(Format::Vop3)),
        (0x36, Ok(Format::Ds)),
        (0x37, Ok(Format::Flat)),
        (0x38, Ok(Format::Mubuf)),
        (0x3a, Err("a typed buffer instruction")),
        (0x3c, Err("an image instruction")),
        (0x3d, Ok(Format::Smem)),
        (0x3e, Err("an export")),
    ],
    vop1_in_vop3: 384,
    ds_opcode: (18, 8),
    gds: (17, 1),
    buffer_slc: (54, 1),
    buffer_dlc: (15, 1),
    flat_dlc: (12, 1),
    flat_offset_bits: 12,
    no_base: 0x7d,
    ..GFX9
};

/// The floats that need no literal, from operand 240 on. The last is 1/2π, as the hardware has it.
pub(super) const INLINE_FLOATS: [f64; 9] = [
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.0,
    -2.0,
    4.0,
    -4.0,
    f64::from_bits(0x3fc4_5f30_6dc9_c882),
];

/// The format in which an operand of this type gets an inline float.
pub(super) fn inline_format(of: Type) -> Float {
    of.format()
        .unwrap_or(if matches!(of, Type::B64 | Type::I64) {
            Float::Double
        } else {
            Float::Single
        })
}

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
        layout: [&GFX6, &GFX9, &GFX10][chip.generation as usize],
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

    fn scalar_alu(&mut self, format: Format, opcode: Field, sources: &[Field]) {
        self.name(format, self.get(opcode));
        let codes: Vec<u32> = sources.iter().map(|&at| self.get(at)).collect();
        self.sources(&codes);
        if self.made.meaning.types().0.is_some() {
            self.made.result = self.scalar((16, 7));
        }
        match self.made.meaning {
            Meaning::Scalar(op) if op.updates => self.made.sources[1] = self.made.result,
            Meaning::Control(Control::IndexOn) => self.made.offset = self.get((8, 4)) as i32,
            _ => {}
        }
    }

    fn immediate(&mut self, format: Format, opcode: Field) {
        self.name(format, self.get(opcode));
        let (plain, signed) = (self.get((0, 16)), self.get((0, 16)) as i16 as i32);
        (self.made.form, self.made.offset) = (Form::Immediate, plain as i32);
        let own = if format == Format::Sopk {
            self.scalar((16, 7))
        } else {
            Operand::None
        };
        let (result, _, types) = self.made.meaning.types();
        self.made.result = if result.is_some() { own } else { Operand::None };
        match self.made.meaning {
            Meaning::Scalar(op) => {
                let constant = Operand::Constant(
                    if self.made.name.ends_with("u32") {
                        plain
                    } else {
                        signed as u32
                    }
                    .into(),
                );
                let both = if op.updates || types[1].is_none() {
                    [constant, own]
                } else {
                    [own, constant]
                };
                self.made.sources[..op.sources.len()].copy_from_slice(&both[..op.sources.len()]);
            }
            Meaning::Control(Control::Branch(_) | Control::Call) => self.made.offset = signed,
            _ if self.made.name == "s_setreg_imm32_b32" => {
                self.made.sources[0] = Operand::Constant(self.literal().into())
            }
            _ if types[0].is_some() => self.made.sources[0] = own,
            _ => {}
        }
    }

    /// Sets the result and the flags of a vector instruction, and the sources that it has no field for.
    fn vector_results(&mut self, result: u32, flags: Operand) {
        let (value, has_flags, types) = self.made.meaning.types();
        self.made.result = match self.made.meaning {
            Meaning::Across(Across::ReadFirstLane | Across::ReadLane) => {
                self.operand(result & 127, Type::B32)
            }
            _ if value.is_some() => Operand::Vector(result),
            _ => Operand::None,
        };
        if has_flags {
            self.made.flags = flags;
        }
        if types[3].is_some() {
            self.made.sources[3] = Operand::Scalar(register::VCC);
        }
        if let Meaning::Vector(op) = self.made.meaning {
            if op.implied == Implied::Accumulator {
                self.made.sources[2] = self.made.result;
            }
            if op.sets_exec && self.is(Generation::Gfx10) {
                self.made.flags = Operand::None;
            }
            let moves = |ways: [&str; 2]| {
                ways.iter()
                    .any(|way| op.name == format!("v_accvgpr_{way}_b32"))
            };
            if op.name.starts_with("v_accvgpr") {
                let accumulator = |operand: Operand, is: bool| {
                    if is {
                        operand.skip(register::ACCUMULATORS)
                    } else {
                        operand
                    }
                };
                self.made.result = accumulator(self.made.result, moves(["write", "mov"]));
                self.made.sources[0] = accumulator(
                    self.made.sources[0],
                    moves(["read", "mov"]) && matches!(self.made.sources[0], Operand::Vector(_)),
                );
            }
        }
    }

    fn short(&mut self, format: Format, opcode: Field) {
        self.name(format, self.get(opcode));
        let mut codes = [self.get((0, 9)), self.get((9, 8)) + 256, register::VCC];
        let mut flags = Operand::Scalar(register::VCC);
        self.made.form = Form::Short;
        match codes[0] {
            _ if self.is(Generation::Gfx6) => {}
            249 => self.sdwa(format, &mut codes, &mut flags),
            250 | 233 | 234 => self.dpp(&mut codes),
            _ => {}
        }
        match self.made.meaning {
            Meaning::Vector(op) => {
                if let Implied::Literal(place) = op.implied {
                    codes[2] = 255;
                    codes.swap(2, place);
                    self.made.form = Form::Only;
                }
            }
            Meaning::Across(Across::ReadLane | Across::WriteLane) => {
                (codes[1], self.made.form) = (codes[1] - 256, Form::Only)
            }
            Meaning::Across(Across::ReadFirstLane | Across::Swap) | Meaning::Control(_) => {
                self.made.form = Form::Only
            }
            Meaning::Packed(_) if self.made.form != Form::Short => self.refuse_if(true),
            // Only `v_pk_fmac_f16` is packed in this format.
            Meaning::Packed(_) => (codes[2], self.made.op_sel_hi) = (self.get((17, 8)) + 256, 7),
            _ => {}
        }
        self.sources(&codes[..if format == Format::Vop1 { 1 } else { 3 }]);
        self.vector_results(self.get((17, 8)), flags);
    }

    fn sdwa(&mut self, format: Format, codes: &mut [u32; 3], flags: &mut Operand) {
        (self.size, self.made.form) = (2, Form::Sdwa);
        codes[0] = self.get((32, 8)) + 256;
        let count = if format == Format::Vop1 { 1 } else { 2 };
        for (place, code) in codes[..count].iter_mut().enumerate() {
            let at = 48 + place as u32 * 8;
            self.made.selects[place] =
                Select::from_repr(self.get((at, 3)) as usize).unwrap_or_default();
            self.made.sext |= u8::from(self.bit(at + 3)) << place;
            self.made.neg |= u8::from(self.bit(at + 4)) << place;
            self.made.abs |= u8::from(self.bit(at + 5)) << place;
            *code -= 256 * self.get((at + 7, 1));
        }
        if format != Format::Vopc {
            self.made.result_select =
                Select::from_repr(self.get((40, 3)) as usize).unwrap_or_default();
            self.made.unused = Unused::from_repr(self.get((43, 2)) as usize).unwrap_or_default();
            (self.made.clamp, self.made.omod) = (self.bit(45), self.get((46, 2)) as u8);
        } else if self.bit(47) {
            *flags = self.scalar((40, 7));
        }
    }

    fn dpp(&mut self, codes: &mut [u32; 3]) {
        (self.size, self.made.form) = (2, Form::Dpp);
        self.made.dpp = Some(match codes[0] {
            250 => {
                self.made.neg = (self.get((52, 1)) | self.get((54, 1)) << 1) as u8;
                self.made.abs = (self.get((53, 1)) | self.get((55, 1)) << 1) as u8;
                Dpp::Rows {
                    control: self.get((40, 9)) as u16,
                    rows: self.get((60, 4)) as u8,
                    banks: self.get((56, 4)) as u8,
                    zero: self.bit(51),
                    inactive: self.bit(50),
                }
            }
            code => Dpp::Eight {
                lanes: self.get((40, 24)),
                inactive: code == 234,
            },
        });
        codes[0] = self.get((32, 8)) + 256;
    }

    fn long_sources(&mut self) {
        self.made.neg = self.get((61, 3)) as u8;
        self.sources(&[32, 41, 50].map(|at| self.get((at, 9))));
    }

    fn long(&mut self) {
        let (opcode, vop1) = (self.get(self.layout.vop3_opcode), self.layout.vop1_in_vop3);
        let (format, opcode) = match opcode {
            ..256 => (Format::Vopc, opcode),
            256..320 => (Format::Vop2, opcode - 256),
            _ if (vop1..vop1 + 128).contains(&opcode) => (Format::Vop1, opcode - vop1),
            _ => (Format::Vop3, opcode),
        };
        self.name(format, opcode);
        self.made.form = if format == Format::Vop3 {
            Form::Only
        } else {
            Form::Long
        };
        self.long_sources();
        self.made.omod = self.get((59, 2)) as u8;
        let (value, flags, _) = self.made.meaning.types();
        let carries = flags && value.is_some();
        if !carries {
            (self.made.abs, self.made.op_sel) =
                (self.get((8, 3)) as u8, self.get(self.layout.op_sel) as u8);
        }
        self.made.clamp =
            self.get(self.layout.clamp) == 1 && !(carries && self.is(Generation::Gfx6));
        let flags = self.scalar((if carries { 8 } else { 0 }, 7));
        self.vector_results(self.get((0, 8)), flags);
    }

    fn packed(&mut self) {
        self.name(Format::Vop3p, self.get((16, 7)));
        self.long_sources();
        (self.made.neg_hi, self.made.op_sel) = (self.get((8, 3)) as u8, self.get((11, 3)) as u8);
        self.made.op_sel_hi = (self.get((59, 2)) | self.get((14, 1)) << 2) as u8;
        self.made.clamp = self.bit(15);
        self.vector_results(self.get((0, 8)), Operand::None);
        match self.made.meaning {
            Meaning::Mixed(..) => self.made.abs = std::mem::take(&mut self.made.neg_hi),
            Meaning::Vector(_) => {
                self.refuse_if(self.made.neg | self.made.neg_hi | self.made.op_sel != 0)
            }
            _ => {}
        }
    }

    fn scalar_memory(&mut self) {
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

    fn local(&mut self) {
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

    fn buffer(&mut self) {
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

    fn flat(&mut self) {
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
