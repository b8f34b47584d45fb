//! The formats of vector arithmetic: the short ones with SDWA and DPP, VOP3 and VOP3P.

use super::{Decoder, Field};
use crate::gcn::meaning::lanes::Implied;
use crate::gcn::meaning::{Across, Meaning, Type};
use crate::gcn::{Dpp, Form, Format, Generation, Operand, Select, Unused, register};

impl Decoder<'_> {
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

    pub(super) fn short(&mut self, format: Format, opcode: Field) {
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

    pub(super) fn long(&mut self) {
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

    pub(super) fn packed(&mut self) {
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
}
