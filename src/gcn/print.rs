//! Instructions as text that `llvm-mc` turns back into the same bits.

use std::fmt::Write as _;

use super::Generation;
use super::decode::{INLINE_FLOATS, inline_format};
use super::instruction::{Dpp, Form, Instruction, Operand, Select, Unused, register};
use super::meaning::lanes::Implied;
use super::meaning::{Access, Across, Action, Control, Meaning, Space, Type, signed_field};
use crate::float::Format;

const SELECTS: [&str; 7] = [
    "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD",
];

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

/// The counters of an `s_waitcnt`, each with its largest value: loads, exports, local and scalar memory.
impl Generation {
    pub fn counters(self, bits: u32) -> [(u32, u32); 3] {
        let loads = if self == Self::Gfx6 { 15 } else { 63 };
        let local = if self == Self::Gfx10 { 63 } else { 15 };
        [
            ((bits & 15 | bits >> 14 << 4) & loads, loads),
            (bits >> 4 & 7, 7),
            (bits >> 8 & local, local),
        ]
    }
}

struct Printer<'a> {
    of: &'a Instruction,
    generation: Generation,
    operands: Vec<String>,
    modifiers: String,
}

impl Instruction {
    /// `target` stands for where a branch goes.
    pub fn text(&self, generation: Generation, wave_size: u32, target: &str) -> String {
        let mut printer = Printer {
            of: self,
            generation,
            operands: Vec::new(),
            modifiers: String::new(),
        };
        match self.meaning {
            Meaning::Unknown => return self.name.into(),
            Meaning::Access(access) => printer.access(access),
            _ => {
                printer.operands(wave_size / 32);
                printer.control(target);
                printer.alu_modifiers();
            }
        }
        let suffix = match self.form {
            Form::Short if !self.name.starts_with("v_accvgpr") => "_e32",
            Form::Long => "_e64",
            Form::Sdwa => "_sdwa",
            Form::Dpp => "_dpp",
            _ => "",
        };
        format!(
            "{}{suffix} {}{}",
            self.name,
            printer.operands.join(", "),
            printer.modifiers
        )
        .trim_end()
        .into()
    }
}

impl Printer<'_> {
    fn operand(&self, operand: Operand, words: u32, of: Type) -> String {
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

    fn modifier(&mut self, present: bool, text: impl std::fmt::Display) {
        if present {
            let _ = write!(self.modifiers, " {text}");
        }
    }

    fn operands(&mut self, mask_words: u32) {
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

    fn control(&mut self, target: &str) {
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

    fn alu_modifiers(&mut self) {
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

    fn access(&mut self, access: Access) {
        let of = self.of;
        let [result, _, address, data, third, base] = of.operands(1).map(|(operand, words)| {
            (words > 0 && operand != Operand::None).then(|| self.operand(operand, words, Type::B32))
        });
        let off = |operand: Option<String>| operand.or(Some("off".into()));
        let mut offset = of.offset;
        let operands = match access.space {
            Space::Scalar | Space::ScalarBuffer => {
                let units = if self.generation == Generation::Gfx6 {
                    4
                } else {
                    1
                };
                let last = third.unwrap_or_else(|| {
                    format!(
                        "{}{:#x}",
                        if offset < 0 { "-" } else { "" },
                        std::mem::take(&mut offset).abs() / units
                    )
                });
                [result.or(Some("null".into())), base, Some(last), None]
            }
            Space::Buffer => [
                data.or(result),
                off(address),
                base,
                third.or(Some("null".into())),
            ],
            Space::Flat => [result, address, data, None],
            Space::Global | Space::Scratch => [result, off(address), data, off(base)],
            Space::Local => [result, address, data, third],
        };
        self.operands.extend(operands.into_iter().flatten());
        for (present, name) in [
            (of.idxen, "idxen"),
            (of.offen, "offen"),
            (of.addr64, "addr64"),
        ] {
            self.modifier(present, name);
        }
        self.modifier(
            offset != 0,
            format!(
                "offset{}:{offset}",
                if access.pair.is_some() { "0" } else { "" }
            ),
        );
        self.modifier(
            of.second_offset != 0,
            format!("offset1:{}", of.second_offset),
        );
        let atomic = matches!(access.action, Action::Atomic { .. });
        let named_so = atomic && access.space == Space::Local;
        for (present, name) in [
            (of.glc && !named_so, "glc"),
            (of.slc, "slc"),
            (of.dlc && !atomic, "dlc"),
        ] {
            self.modifier(present, name);
        }
    }
}
