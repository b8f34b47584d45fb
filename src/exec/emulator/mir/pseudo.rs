//! Pseudo-instructions, as the passes that expand them do it.

use super::places::Place;
use super::syntax::{Line, Value};
use super::{Block, Lowerer, RETURN_ADDRESS};
use crate::gcn::meaning::{Across, Meaning, Type};
use crate::gcn::{Instruction, Operand, register};

const EXEC: Operand = Operand::Scalar(register::EXEC);
const M0: Operand = Operand::Scalar(register::M0);
const SCC: Operand = Operand::Special(register::SCC);
const ZERO: Operand = Operand::Constant(0);
const ALL: Operand = Operand::Constant(u64::MAX);
/// The number of the index `sub0`, which the indirect pseudo-instructions print as a number.
const SUB0: Value = Value::Immediate(3);

/// By how their names start.
const IDLE: [&str; 14] = [
    "IMPLICIT_DEF",
    "KILL",
    "BUNDLE",
    "DBG_",
    "LIFETIME_",
    "CFI_",
    "ADJCALLSTACK",
    "ATOMIC_FENCE",
    "WAVE_BARRIER",
    "SCHED_",
    "IGLP_OPT",
    "SI_MASKED_UNREACHABLE",
    "FAKE_USE",
    "S_WAITCNT_lds_direct",
];

impl<'a> Lowerer<'a, '_> {
    pub fn copy(&mut self, to: Place, from: Place, whole_wave: bool) -> Option<()> {
        match (to.at, from.at) {
            (SCC, _) if from.words == self.linker.mask_words => {
                self.emit("s_and_b*", self.lane_scc, &[from.at, EXEC])
            }
            (SCC, _) => self.emit("s_cmp_lg_u32", Operand::None, &[from.at, ZERO]),
            (Operand::Scalar(_), SCC) if self.scc_differs => {
                self.emit("s_mov_b*", to.at, &[self.lane_scc])
            }
            (_, SCC) => {
                self.emit("s_cselect_b64", self.scratch, &[ALL, ZERO]);
                return self.copy(
                    to,
                    Place::new(
                        if self.scc_differs {
                            self.lane_scc
                        } else {
                            self.scratch
                        },
                        2,
                    ),
                    whole_wave,
                );
            }
            _ if to.is_flag && !from.is_vector() => self.emit(
                "v_cndmask_b32",
                to.at,
                &[ZERO, Operand::Constant(1), from.at],
            ),
            _ if from.is_flag && !to.is_vector() => self.push(Instruction {
                flags: to.at,
                ..self.build("v_cmp_ne_u32", Operand::None, &[from.at, ZERO])
            }),
            _ => {
                let count = to.words.min(from.words);
                let upward = matches!((to.at, from.at), (Operand::Scalar(a), Operand::Scalar(b)) | (Operand::Vector(a), Operand::Vector(b)) if a > b);
                for word in (0..count).map(|word| if upward { count - 1 - word } else { word }) {
                    let name = if to.is_vector() {
                        "v_mov_b32"
                    } else {
                        "s_mov_b32"
                    };
                    self.push(Instruction {
                        whole_wave,
                        ..self.build(name, to.at.skip(word), &[from.at.skip(word)])
                    });
                }
            }
        }
        self.scc_differs &= to.at != SCC;
        Some(())
    }

    pub fn copy_late(&mut self, line: &Line) -> Option<()> {
        let due: Vec<_> = self
            .late
            .extract_if(.., |(_, from)| line.results.contains(from))
            .collect();
        due.into_iter()
            .try_for_each(|(to, from)| self.copy(to, self.place(Some(&from))?, false))
    }

    /// Lanes are switched on again at the very start of a block. Returns the lines that this has done.
    pub fn restore_exec(&mut self, block: &Block) -> Vec<usize> {
        let mut done = Vec::new();
        for (place, line) in block.lines.iter().enumerate() {
            let made_here = || {
                block.lines[..place].iter().any(|earlier| {
                    earlier.opcode != "PHI"
                        && earlier.results.first().is_some_and(|own| {
                            self.place(Some(own)) == self.place(line.uses.first())
                        })
                })
            };
            match line.opcode {
                "SI_END_CF" if !made_here() => {
                    self.attempt(line, |own| own.pseudo(line));
                    done.push(place);
                }
                "SI_ELSE" => self.attempt(line, |own| {
                    own.place(line.uses.first())
                        .map(|mask| own.emit("s_or_saveexec_b*", own.then_lanes, &[mask.at]))
                }),
                _ => {}
            }
        }
        done
    }

    pub fn branch(&mut self, name: &str, line: &Line<'a>) -> Option<()> {
        self.copy_late(line)?;
        let block = line.uses.iter().find_map(|value| {
            if let Value::Block(number) = *value {
                Some(number)
            } else {
                None
            }
        })?;
        self.branches
            .push((self.linker.made.code.instructions.len(), block));
        self.emit(name, Operand::None, &[]);
        Some(())
    }

    pub fn instruction(&mut self, line: &Line<'a>) -> Option<()> {
        if IDLE.iter().any(|start| line.opcode.starts_with(start))
            || line.text.starts_with("INLINEASM &\"\"") && line.tied.is_none()
        {
            return Some(());
        }
        if let Some((to, from)) = self
            .place(line.results.first())
            .zip(self.place(line.tied.as_ref()))
            .filter(|(to, from)| to != from)
        {
            self.copy(
                to,
                from,
                line.opcode.contains("WRITELANE") || line.opcode.ends_with("TO_VGPR"),
            )?;
        }
        match line.opcode {
            "SI_IF" | "SI_ELSE" | "SI_LOOP" => {
                self.pseudo(line)?;
                self.branch(
                    if line.opcode == "SI_LOOP" {
                        "s_cbranch_execnz"
                    } else {
                        "s_cbranch_execz"
                    },
                    line,
                )
            }
            "SI_WATERFALL_LOOP" => self.branch("s_cbranch_execnz", line),
            "SI_BR_UNDEF" => self.branch("s_cbranch_scc1", line),
            name if name.contains("_INDIRECT_") => self.indirect(line),
            name if name.starts_with("SI_SPILL_") && !name.ends_with("TO_VGPR") => self.spill(line),
            _ => self.pseudo(line).or_else(|| self.real(line)),
        }
    }

    fn pseudo(&mut self, line: &Line) -> Option<()> {
        let (result, [a, b]) = (
            self.place(line.results.first()),
            [0, 1].map(|place| self.place(line.uses.get(place))),
        );
        let part = |place: usize| {
            if let Some(&Value::Part(index)) = line.uses.get(place) {
                result?.part(index)
            } else {
                None
            }
        };
        let back = if self.mir.framed {
            RETURN_ADDRESS
        } else {
            self.return_address
        };
        match line.opcode {
            "COPY" | "WWM_COPY" => self.copy(result?, a?, line.opcode == "WWM_COPY")?,
            "REG_SEQUENCE" => (0..line.uses.len()).step_by(2).try_for_each(|place| {
                self.copy(part(place + 1)?, self.place(line.uses.get(place))?, false)
            })?,
            "INSERT_SUBREG" => {
                self.copy(result?, a?, false)?;
                self.copy(part(2)?, b?, false)?;
            }
            "AV_MOV_B32_IMM_PSEUDO" | "AV_MOV_B64_IMM_PSEUDO" => self.copy(result?, a?, false)?,
            "SI_IF" => {
                self.emit("s_and_saveexec_b*", self.scratch, &[a?.at]);
                self.emit("s_xor_b*", result?.at, &[self.scratch, EXEC]);
            }
            "SI_ELSE" => {
                self.emit("s_and_b*", result?.at, &[EXEC, self.then_lanes]);
                self.emit("s_xor_b*", EXEC, &[EXEC, result?.at]);
            }
            "SI_IF_BREAK" => {
                self.emit("s_and_b*", self.scratch, &[EXEC, a?.at]);
                self.emit("s_or_b*", result?.at, &[self.scratch, b?.at]);
            }
            "SI_LOOP" => self.emit("s_andn2_b*", EXEC, &[EXEC, a?.at]),
            "SI_END_CF" => self.emit("s_or_b*", EXEC, &[EXEC, a?.at]),
            "ENTER_STRICT_WWM" => self.emit("s_or_saveexec_b*", result?.at, &[ALL]),
            "EXIT_STRICT_WWM" => self.emit("s_mov_b*", EXEC, &[a?.at]),
            "SI_INIT_M0" => self.emit("s_mov_b32", M0, &[a?.at]),
            "GET_GROUPSTATICSIZE" => self.emit(
                "s_mov_b32",
                result?.at,
                &[Operand::Constant(self.linker.kernel.local_size.into())],
            ),
            "S_GETPC_B64" | "S_GETPC_B64_pseudo" => self.emit("s_mov_b64", result?.at, &[ZERO]),
            "SI_PC_ADD_REL_OFFSET" => {
                let [Value::Symbol { name, offset, flag }, high, ..] = line.uses[..] else {
                    return None;
                };
                // Before LLVM 18 the offsets already allow for the literals' places.
                let allowed = if matches!(high, Value::Symbol { offset: other, .. } if other != offset)
                {
                    4
                } else {
                    0
                };
                let address = self
                    .linker
                    .address(name, flag)?
                    .wrapping_add_signed(offset - allowed);
                self.emit("s_mov_b64", result?.at, &[Operand::Constant(address)]);
            }
            "SI_CALL" | "SI_CALL_ISEL" => self.emit("s_swappc_b64", RETURN_ADDRESS, &[a?.at]),
            "SI_RETURN" => self.emit("s_setpc_b64", Operand::None, &[back]),
            "SI_TCRETURN" => {
                // Since LLVM 15 nothing but the prologue keeps the return address.
                if !line.text.contains("$sgpr30_sgpr31") {
                    self.emit("s_mov_b64", RETURN_ADDRESS, &[back]);
                }
                self.emit("s_setpc_b64", Operand::None, &[a?.at]);
            }
            "SI_SPILL_S32_TO_VGPR" => self.emit("v_writelane_b32", result?.at, &[a?.at, b?.at]),
            "SI_RESTORE_S32_FROM_VGPR" => self.emit("v_readlane_b32", result?.at, &[a?.at, b?.at]),
            _ => return None,
        }
        Some(())
    }

    fn spill(&mut self, line: &Line) -> Option<()> {
        let (saves, whole_wave) = (line.opcode.ends_with("_SAVE"), line.opcode.contains("WWM"));
        let (own, &Value::Slot(slot)) = (
            self.place(if saves {
                line.uses.first()
            } else {
                line.results.first()
            })?,
            line.uses.get(usize::from(saves))?,
        ) else {
            return None;
        };
        let home = *self
            .spills
            .entry((slot, own.is_vector()))
            .or_insert_with(|| self.linker.fresh(own.is_vector(), 32));
        if saves {
            self.copy(home, own, whole_wave)
        } else {
            self.copy(own, home, whole_wave)
        }
    }

    /// Reads or writes one word of a vector of registers.
    fn indirect(&mut self, line: &Line) -> Option<()> {
        let (result, uses) = (self.place(line.results.first())?, &line.uses[..]);
        let (has, m0) = (
            |part: &str| line.opcode.contains(part),
            Value::Physical("m0"),
        );
        let (vector, index, offset, value) = match *uses {
            [vector, index, Value::Immediate(offset)] if has("_SRC_") => {
                (vector, index, offset, None)
            }
            [vector, index, Value::Immediate(offset), value] if has("_DST_") => {
                (vector, index, offset, Some(value))
            }
            [vector, index, SUB0] if has("READ_GPR_IDX") => (vector, index, 0, None),
            [vector, value, index, SUB0] if has("WRITE_GPR_IDX") => (vector, index, 0, Some(value)),
            [vector, value, SUB0] if has("WRITE_MOVREL_B32") => (vector, m0, 0, Some(value)),
            _ => return None,
        };
        let (vector, index, source) = (
            self.place(Some(&vector))?,
            self.place(Some(&index))?,
            self.place(Some(&value.unwrap_or(vector)))?,
        );
        if value.is_some() && result != vector {
            self.copy(result, vector, false)?;
        }
        self.push(Instruction {
            meaning: Meaning::Across(Across::Indexed {
                source: value.is_none(),
                result: value.is_some(),
                of: Type::B32,
            }),
            offset: vector.words as i32,
            second_offset: offset as i32,
            ..self.build("", result.at, &[source.at, index.at])
        });
        Some(())
    }
}
