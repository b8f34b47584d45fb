//! The formats of scalar arithmetic and of control: SOP1, SOP2, SOPC, SOPK and SOPP.

use super::{Decoder, Field};
use crate::gcn::meaning::{Control, Meaning};
use crate::gcn::{Form, Format, Operand};

impl Decoder<'_> {
    pub(super) fn scalar_alu(&mut self, format: Format, opcode: Field, sources: &[Field]) {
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

    pub(super) fn immediate(&mut self, format: Format, opcode: Field) {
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
}
