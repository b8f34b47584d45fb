//! The operands and modifiers of all instructions that do not reach memory.

use super::{Printer, register_name};
use crate::gcn::meaning::lanes::Implied;
use crate::gcn::meaning::{Across, Control, Meaning};
use crate::gcn::{Dpp, Form, Generation, Operand, Select, Unused};

const SELECTS: [&str; 7] = [
    "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD",
];

impl Printer<'_> {
    pub(super) fn operands(&mut self, mask_words: u32) {
        let (of, types) = (self.of, self.of.meaning.types().2);
        let [result, flags, sources @ ..] = of.operands(mask_words);
        let sets_exec_only = matches!(of.meaning, Meaning::Vector(op) if op.sets_exec && self.generation == Generation::Gfx10);
        for (operand, words) in [
            result,
            if sets_exec_only {
                (Operand::None, 0)
            } else {
                flags
            },
        ] {
            self.operands
                .extend((words > 0).then(|| register_name(operand, words, self.generation)));
        }
        let (shown, literal) = match of.meaning {
            Meaning::Scalar(op) if op.updates => (0..1, None),
            Meaning::Scalar(op) if of.form == Form::Immediate && op.result.is_some() => {
                (op.sources.len() - 1..op.sources.len(), None)
            }
            Meaning::Vector(op) | Meaning::Packed(op) => match op.implied {
                Implied::Accumulator => (0..2, None),
                Implied::Literal(place) => (0..3, Some(place)),
                _ => (0..3, None),
            },
            _ => (0..3, None),
        };
        for (place, own) in shown.filter_map(|place| Some((place, types[place]?))) {
            let ((operand, words), has) = (sources[place], |bits: u8| bits >> place & 1 == 1);
            let mut text = match operand {
                Operand::Constant(value)
                    if of.form == Form::Immediate && matches!(of.meaning, Meaning::Scalar(_)) =>
                {
                    format!("{:#x}", value as u16)
                }
                Operand::Constant(value) if literal == Some(place) => format!("{value:#x}"),
                _ => self.operand(operand, words, own),
            };
            if has(of.abs) {
                text = format!("|{text}|");
            }
            if has(of.neg) && !matches!(of.meaning, Meaning::Packed(_) | Meaning::Across(_)) {
                text = if matches!(operand, Operand::Constant(_)) && !has(of.abs) {
                    format!("neg({text})")
                } else {
                    format!("-{text}")
                };
            }
            self.operands.push(if has(of.sext) {
                format!("sext({text})")
            } else {
                text
            });
        }
    }

    pub(super) fn control(&mut self, target: &str) {
        let (Meaning::Control(control), bits) = (self.of.meaning, self.of.offset as u32) else {
            return;
        };
        let hardware = format!(
            "hwreg({}, {}, {})",
            bits & 63,
            bits >> 6 & 31,
            (bits >> 11) + 1
        );
        match control {
            Control::Branch(_) | Control::Call => self.operands.push(target.into()),
            Control::Wait => {
                let counters = ["vmcnt", "expcnt", "lgkmcnt"]
                    .into_iter()
                    .zip(self.generation.counters(bits));
                let waits: Vec<String> = counters
                    .filter(|(_, (count, most))| count < most)
                    .map(|(name, (count, _))| format!("{name}({count})"))
                    .collect();
                self.operands.push(if waits.is_empty() {
                    format!("{bits:#x}")
                } else {
                    waits.join(" ")
                });
            }
            Control::GetRegister => self.operands.push(hardware),
            Control::SetRegister => self.operands.insert(0, hardware),
            Control::Trap if self.of.name == "s_code_end" => {}
            Control::Hint
            | Control::Trap
            | Control::WaitFor(_)
            | Control::SetMode(_)
            | Control::IndexOn => self.operands.push(bits.to_string()),
            _ => {}
        }
    }

    pub(super) fn alu_modifiers(&mut self) {
        let of = self.of;
        let count = of.meaning.types().2.iter().flatten().count().min(3);
        let list = |name: &str, bits: u8, result: bool| {
            let places = (0..count).chain(result.then_some(3));
            format!(
                "{name}:[{}]",
                places
                    .map(|place| (bits >> place & 1).to_string())
                    .collect::<Vec<_>>()
                    .join(",")
            )
        };
        let all = (1 << count) - 1;
        match of.meaning {
            Meaning::Packed(_) | Meaning::Mixed(..) | Meaning::Across(Across::PackedMove) => {
                let usual = if matches!(of.meaning, Meaning::Mixed(..)) {
                    0
                } else {
                    all
                };
                self.modifier(of.op_sel & all != 0, list("op_sel", of.op_sel, false));
                self.modifier(
                    of.op_sel_hi & all != usual,
                    list("op_sel_hi", of.op_sel_hi, false),
                );
                self.modifier(
                    of.neg & all != 0 && usual != 0,
                    list("neg_lo", of.neg, false),
                );
                self.modifier(of.neg_hi & all != 0, list("neg_hi", of.neg_hi, false));
            }
            Meaning::Across(Across::PermuteRows { .. }) => self.modifier(
                of.op_sel != 0,
                format!("op_sel:[{},{}]", of.op_sel & 1, of.op_sel >> 1 & 1),
            ),
            Meaning::Across(_) => self.modifier(of.offset != 0, format!("offset:{}", of.offset)),
            _ => self.modifier(of.op_sel & (all | 8) != 0, list("op_sel", of.op_sel, true)),
        }
        self.modifier(of.clamp, "clamp");
        self.modifier(
            of.omod != 0,
            ["", "mul:2", "mul:4", "div:2"][usize::from(of.omod & 3)],
        );
        if of.form == Form::Sdwa {
            let (select, unused) = (
                |select: Select| SELECTS[select as usize],
                |unused: Unused| ["PAD", "SEXT", "PRESERVE"][unused as usize],
            );
            self.modifier(
                of.result != Operand::None,
                format!(
                    "dst_sel:{} dst_unused:UNUSED_{}",
                    select(of.result_select),
                    unused(of.unused)
                ),
            );
            (0..count.min(2)).for_each(|place| {
                self.modifier(
                    true,
                    format!("src{place}_sel:{}", select(of.selects[place])),
                )
            });
        }
        if let Some(dpp) = of.dpp {
            self.dpp(dpp);
        }
    }

    fn dpp(&mut self, dpp: Dpp) {
        let lanes = |bits: u32, count: u32, each: u32| {
            (0..count)
                .map(|lane| (bits >> (lane * each) & ((1 << each) - 1)).to_string())
                .collect::<Vec<_>>()
                .join(",")
        };
        let inactive = match dpp {
            Dpp::Eight {
                lanes: bits,
                inactive,
            } => {
                self.modifier(true, format!("dpp8:[{}]", lanes(bits, 8, 3)));
                inactive
            }
            Dpp::Rows {
                control,
                rows,
                banks,
                zero,
                inactive,
            } => {
                let by = control & 15;
                let how = match control {
                    ..0x100 => format!("quad_perm:[{}]", lanes(control.into(), 4, 2)),
                    0x100..0x130 => format!(
                        "row_{}:{by}",
                        ["shl", "shr", "ror"][usize::from(control >> 4 & 3)]
                    ),
                    0x130..0x140 => format!(
                        "wave_{}:1",
                        ["shl", "rol", "shr", "ror"][usize::from(by / 4)]
                    ),
                    0x140 => "row_mirror".into(),
                    0x141 => "row_half_mirror".into(),
                    0x142 => "row_bcast:15".into(),
                    0x143 => "row_bcast:31".into(),
                    0x150..0x160 if self.generation == Generation::Gfx9 => {
                        format!("row_newbcast:{by}")
                    }
                    0x150..0x160 => format!("row_share:{by}"),
                    _ => format!("row_xmask:{by}"),
                };
                self.modifier(
                    true,
                    format!("{how} row_mask:{rows:#x} bank_mask:{banks:#x}"),
                );
                self.modifier(zero, "bound_ctrl:1");
                inactive
            }
        };
        self.modifier(inactive, "fi:1");
    }
}
