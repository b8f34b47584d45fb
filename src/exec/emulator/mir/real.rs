//! Real instructions, from the order in which LLVM's descriptions list their operands.

use super::Lowerer;
use super::places::CARRYING;
use super::syntax::{Line, Value};
use crate::gcn::meaning::lanes::Implied;
use crate::gcn::meaning::{Access, Across, Action, Control, Meaning, Scalar, Space, Type};
use crate::gcn::{Dpp, Form, Generation, Instruction, Operand, Select, Unused, register};

/// Words of an opcode that tell its encoding or its operands, and not what it does.
const TAGS: [&str; 28] = [
    "e32", "nc", "e64", "sdwa", "dpp", "term", "gfx9", "gfx10", "vi", "opsel", "fake16", "nosdst",
    "soft", "return", "imm", "sgpr", "ec", "offen", "offset", "idxen", "bothen", "addr64", "exact",
    "rtn", "saddr", "st", "agpr", "indirect",
];
/// These may also be part of a name.
const ENDINGS: [&str; 4] = ["_pseudo", "_mode", "_read", "_write"];
const VCC: Operand = Operand::Scalar(register::VCC);

/// The explicit operands that have not been taken yet.
struct Rest<'a> {
    operands: std::vec::IntoIter<Option<Operand>>,
    tags: Vec<&'a str>,
}

impl Rest<'_> {
    fn next(&mut self) -> Option<Operand> {
        self.operands.next()?
    }

    fn number(&mut self) -> Option<u32> {
        if let Operand::Constant(value) = self.next()? {
            Some(value as u32)
        } else {
            None
        }
    }

    fn last(&mut self) -> Option<usize> {
        if let Operand::Constant(value) = self.operands.next_back()?? {
            Some(value as usize)
        } else {
            None
        }
    }

    fn has(&self, tag: &str) -> bool {
        self.tags.contains(&tag)
    }

    fn next_if(&mut self, present: bool) -> Option<Operand> {
        if present {
            self.next()
        } else {
            Some(Operand::None)
        }
    }
}

impl<'a> Lowerer<'a, '_> {
    pub fn real(&mut self, line: &Line<'a>) -> Option<()> {
        let opcode = CARRYING
            .iter()
            .find(|(own, _)| *own == line.opcode)
            .map_or(line.opcode, |(_, vector)| vector)
            .to_lowercase();
        let (tags, words): (Vec<&str>, Vec<&str>) =
            opcode.split('_').partition(|word| TAGS.contains(word));
        let name = words.join("_");
        let shorter = ENDINGS
            .iter()
            .filter_map(|ending| name.strip_suffix(ending));
        let (name, meaning) = [&*name]
            .into_iter()
            .chain(shorter)
            .map(|name| (name, Meaning::of(name)))
            .find(|(_, meaning)| !matches!(meaning, Meaning::Unknown))?;
        let all = |values: &[Value]| {
            values
                .iter()
                .map(|value| self.place(Some(value)).map(|place| place.at))
                .collect::<Vec<_>>()
                .into_iter()
        };
        let (mut results, mut rest) = (
            all(&line.results),
            Rest {
                operands: all(&line.uses),
                tags,
            },
        );
        let mut made = Instruction::new("", meaning);
        let (value, flags, _) = meaning.types();
        if value.is_some() || matches!(meaning, Meaning::Access(_)) && !line.results.is_empty() {
            // What is written through an index is listed as a use.
            made.result = results.next().unwrap_or_else(|| rest.next())?;
        }
        if flags {
            made.flags = results.next().unwrap_or(Some(if rest.has("nosdst") {
                Operand::None
            } else {
                VCC
            }))?;
        }
        match meaning {
            Meaning::Control(Control::Branch(_)) => return self.branch(name, line),
            Meaning::Control(_) => control(&mut made, &mut rest)?,
            Meaning::Scalar(op) => self.scalar(&mut made, op, name, line, &mut rest)?,
            Meaning::Access(access) => self.access(&mut made, access, &mut rest)?,
            Meaning::Vector(op) | Meaning::Packed(op) | Meaning::Mixed(op, _) => {
                made.name = &op.name;
                vector(&mut made, &mut rest)?;
            }
            Meaning::Across(Across::PackedMove | Across::PermuteRows { .. }) => {
                vector(&mut made, &mut rest)?
            }
            _ => {
                let count = meaning.types().2.iter().flatten().count();
                made.sources[..count]
                    .iter_mut()
                    .try_for_each(|source| rest.next().map(|own| *source = own))?;
                match meaning {
                    Meaning::Across(Across::Indexed { .. }) => {
                        (made.sources[1], made.offset) = (Operand::Scalar(register::M0), 32)
                    }
                    Meaning::Across(Across::Swizzle | Across::Permute { .. }) => {
                        made.offset = rest.number()? as i32 & 0xffff
                    }
                    Meaning::Across(Across::Swap) => made.sources[0] = results.next()??,
                    _ => {}
                }
            }
        }
        self.scc_differs &= !line.writes_scc || matches!(made.meaning, Meaning::ScalarByLane(_));
        self.push(made);
        Some(())
    }

    fn scalar(
        &mut self,
        made: &mut Instruction,
        op: &'static Scalar,
        name: &str,
        line: &Line,
        rest: &mut Rest,
    ) -> Option<()> {
        let short = name
            .split('_')
            .nth(1)
            .is_some_and(|stem| stem.ends_with('k') && stem != "pack" && stem != "quadmask");
        for place in 0..op.sources.len() {
            made.sources[place] = match if op.updates && place == 1 {
                made.result
            } else {
                rest.next()?
            } {
                Operand::Constant(value) if short && name.ends_with("u32") => {
                    Operand::Constant(value & 0xffff)
                }
                Operand::Constant(value) if short => Operand::Constant(value as i16 as u64),
                other => other,
            };
        }
        let is_vector = |operand: &Operand| matches!(operand, Operand::Vector(_));
        if is_vector(&made.result) || op.result.is_none() && made.sources.iter().any(is_vector) {
            made.meaning = Meaning::ScalarByLane(op);
            made.sources[2] = if self.scc_differs {
                self.lane_scc
            } else {
                Operand::None
            };
            made.flags = self.lane_scc;
            self.scc_differs |= line.writes_scc;
        }
        Some(())
    }

    fn access(&self, made: &mut Instruction, access: Access, rest: &mut Rest) -> Option<()> {
        let (loads, based) = (matches!(access.action, Action::Load), rest.has("saddr"));
        let [address, data, third, base] = &mut made.sources;
        match access.space {
            Space::Scalar | Space::ScalarBuffer => {
                (*base, *third) = (rest.next()?, rest.next_if(rest.has("sgpr"))?)
            }
            Space::Buffer => {
                (made.offen, made.idxen) = (
                    rest.has("offen") || rest.has("bothen"),
                    rest.has("idxen") || rest.has("bothen"),
                );
                made.addr64 = rest.has("addr64");
                (*data, *address, *base, *third) = (
                    rest.next_if(!loads)?,
                    rest.next_if(!rest.has("offset"))?,
                    rest.next()?,
                    rest.next()?,
                );
            }
            Space::Flat | Space::Global if loads => {
                (*base, *address) = (rest.next_if(based)?, rest.next()?)
            }
            Space::Flat | Space::Global => {
                (*address, *data, *base) = (rest.next()?, rest.next()?, rest.next_if(based)?)
            }
            Space::Scratch => {
                (*data, *address) = (rest.next_if(!loads)?, rest.next_if(!rest.has("st"))?)
            }
            Space::Local => {
                let two = matches!(access.action, Action::Atomic { two: true, .. })
                    || !loads && access.pair.is_some();
                (*address, *data, *third) =
                    (rest.next()?, rest.next_if(!loads)?, rest.next_if(two)?);
            }
        }
        made.offset = if rest.has("sgpr") && !rest.has("imm") {
            0
        } else {
            rest.number()? as i32
        };
        match access.space {
            Space::Local if access.pair.is_some() => {
                (made.offset, made.second_offset) = (made.offset & 255, rest.number()? as i32 & 255)
            }
            Space::Local => made.offset &= 0xffff,
            Space::Scalar | Space::ScalarBuffer
                if self.linker.made.object.chip.generation == Generation::Gfx6 =>
            {
                made.offset *= 4
            }
            _ => {}
        }
        made.glc = made.result != Operand::None;
        Some(())
    }
}

fn control(made: &mut Instruction, rest: &mut Rest) -> Option<()> {
    made.sources[0] = rest.next_if(made.meaning.types().2[0].is_some())?;
    made.offset = rest.number().unwrap_or(0) as i32 & 0xffff;
    Some(())
}

fn vector(made: &mut Instruction, rest: &mut Rest) -> Option<()> {
    let (result, _, types) = made.meaning.types();
    let (sdwa, dpp) = (rest.has("sdwa"), rest.has("dpp"));
    let (short, packed) = (
        sdwa || dpp || rest.has("e32"),
        !matches!(
            made.meaning,
            Meaning::Vector(_) | Meaning::Across(Across::PermuteRows { .. })
        ),
    );
    let values = types
        .iter()
        .flatten()
        .filter(|&&of| of != Type::Flag)
        .count();
    let accumulates =
        matches!(made.meaning, Meaning::Vector(op) if op.implied == Implied::Accumulator);
    if dpp && result.is_some() && !accumulates {
        rest.next()?;
    }
    // Each source follows its modifiers, if the instruction takes any; only the count of operands tells.
    let count = rest.operands.len().saturating_sub(if dpp { 4 } else { 0 });
    let is_real = types.iter().flatten().any(|of| of.format().is_some());
    let class = made.name.contains("class") && !rest.has("e32");
    let modified = sdwa
        || class
        || !rest.has("e32")
            && (count >= values * 2 - usize::from(dpp && accumulates) && is_real
                || count > values * 2 && values > 1);
    for (place, of) in types.into_iter().flatten().enumerate() {
        if of == Type::Flag {
            made.sources[place] = if short || place == 3 {
                VCC
            } else {
                rest.next()?
            };
            continue;
        }
        let bare = !modified || place == 1 && class && !sdwa || place == 2 && sdwa;
        let bits = if bare { 0 } else { rest.number()? };
        let bit = |at: u32| (bits >> at & 1) as u8;
        made.sources[place] = rest.next()?;
        if sdwa && of.format().is_none() && !made.name.contains("cndmask") {
            made.sext |= u8::from(bits != 0) << place;
            continue;
        }
        made.neg |= bit(0) << place;
        *(if matches!(made.meaning, Meaning::Packed(_)) {
            &mut made.neg_hi
        } else {
            &mut made.abs
        }) |= bit(1) << place;
        made.op_sel |= bit(2) << place
            | if place == 0 && !packed {
                bit(3) << 3
            } else {
                0
            };
        made.op_sel_hi |= bit(3) << place;
    }
    if sdwa {
        made.form = Form::Sdwa;
        for place in (0..values.min(2)).rev() {
            made.selects[place] = Select::from_repr(rest.last()?)?;
        }
        if result.is_some() {
            (made.unused, made.result_select) = (
                Unused::from_repr(rest.last()?)?,
                Select::from_repr(rest.last()?)?,
            );
        }
    } else if dpp {
        let (control, rows, banks, zero) = (
            rest.number()? as u16,
            rest.number()? as u8,
            rest.number()? as u8,
            rest.number()? != 0,
        );
        made.dpp = Some(Dpp::Rows {
            control,
            rows,
            banks,
            zero,
            inactive: rest.number().is_some_and(|on| on != 0),
        });
    }
    made.clamp = result.is_some() && rest.number().is_some_and(|on| on != 0);
    if !packed && result.and_then(Type::format).is_some() {
        made.omod = rest.number().unwrap_or(0) as u8 & 3;
    }
    Some(())
}
