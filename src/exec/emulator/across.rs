//! Moves between lanes, and between registers that are chosen at run time.

use std::array::from_fn;

use super::registers::Counter;
use super::space::JUNK;
use super::wave::Wave;
use crate::exec::each_lane;
use crate::gcn::meaning::{Across, field};
use crate::gcn::{Dpp, Generation, Instruction, Operand, register};

/// The lane that a DPP control has `lane` read, if there is one.
fn dpp_source(control: u16, lane: usize) -> Option<usize> {
    let (row, own, by) = (lane & !15, lane & 15, usize::from(control & 15));
    match control {
        ..0x100 => Some(lane & !3 | usize::from(control) >> (lane % 4 * 2) & 3),
        0x100..0x110 => (own + by < 16).then_some(lane + by),
        0x110..0x120 => own.checked_sub(by).map(|own| row + own),
        0x120..0x130 => Some(row + (own + 16 - by) % 16),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..0x160 => Some(row + by),
        0x160..0x170 => Some(lane ^ by),
        _ => None,
    }
}

impl Wave<'_> {
    /// Each of `lanes` reads the lane that `from` names, or gets zero.
    fn gather(
        &mut self,
        operand: Operand,
        lanes: u64,
        from: impl Fn(usize) -> Option<usize>,
    ) -> [u32; 64] {
        let read = each_lane(lanes)
            .filter_map(&from)
            .fold(0, |all, lane| all | 1 << lane);
        let row = self.registers.row(operand, read);
        from_fn(|lane| from(lane).map_or(0, |lane| row[lane]))
    }

    /// The first source under DPP. The lanes that are not to be written leave `lanes`.
    pub fn shuffle(
        &mut self,
        dpp: Dpp,
        operand: Operand,
        words: u32,
        lanes: &mut u64,
    ) -> [[u32; 64]; 2] {
        let (Dpp::Rows { inactive, .. } | Dpp::Eight { inactive, .. }) = dpp;
        let readable = if inactive { self.registers.all } else { *lanes };
        let from = |lane: usize| {
            let source = match dpp {
                Dpp::Rows { control, .. } => dpp_source(control, lane),
                Dpp::Eight { lanes, .. } => {
                    Some(lane & !7 | (lanes >> (lane % 8 * 3) & 7) as usize)
                }
            };
            source.filter(|source| readable >> source & 1 == 1)
        };
        if let Dpp::Rows {
            rows, banks, zero, ..
        } = dpp
        {
            let written = |&lane: &usize| {
                rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1
                    && (zero || from(lane).is_some())
            };
            *lanes = each_lane(*lanes)
                .filter(written)
                .fold(0, |all, lane| all | 1 << lane);
        }
        [0, words - 1].map(|word| self.gather(operand.skip(word), *lanes, from))
    }

    pub fn across(&mut self, instruction: &Instruction, across: Across, has: (u32, u32, u32)) {
        let (lanes, registers, result) = (
            self.lanes(instruction),
            &mut self.registers,
            instruction.result,
        );
        let ([first, second, third, _], last) = (
            instruction.sources,
            registers.mask_words() as usize * 32 - 1,
        );
        let on = |lane: usize| (lanes >> lane & 1 == 1).then_some(lane);
        let row = match across {
            Across::ReadFirstLane | Across::ReadLane => {
                let lane = if across == Across::ReadLane {
                    registers.value(second, 1) as usize & last
                } else {
                    registers.first_lane()
                };
                let value = registers.lane_value(first, 1, lane);
                return registers.set(result, 1, value);
            }
            Across::WriteLane => {
                let (value, lane) = (
                    registers.value(first, 1),
                    registers.value(second, 1) as usize & last,
                );
                return registers.set_row(result, 1 << lane, &[value as u32; 64]);
            }
            Across::CountBelow { high } => {
                let (mask, base) = (registers.row(first, lanes), registers.row(second, lanes));
                let below = |lane: usize| {
                    (field(u64::MAX, 0, lane as u32) >> if high { 32 } else { 0 }) as u32
                };
                from_fn(|lane| base[lane].wrapping_add((mask[lane] & below(lane)).count_ones()))
            }
            Across::Swap => {
                let (own, other) = (registers.row(result, lanes), registers.row(first, lanes));
                registers.set_row(first, lanes, &own);
                other
            }
            Across::PackedMove => {
                let [low, high] = [0, 1].map(|place| {
                    registers.row(
                        instruction.sources[place].skip(u32::from(instruction.op_sel >> place & 1)),
                        lanes,
                    )
                });
                registers.set_row(result.skip(1), lanes, &high);
                low
            }
            Across::Swizzle => match instruction.offset as usize {
                0xc000.. if self.generation > Generation::Gfx6 => {
                    return registers.refuse("ds_swizzle_b32 in its rotating and FFT modes".into());
                }
                quad @ 0x8000.. => self.gather(first, lanes, |lane| {
                    on(dpp_source(quad as u16 & 255, lane)?)
                }),
                masks => self.gather(first, lanes, |lane| {
                    on(lane & 32 | (lane & masks & 31 | masks >> 5 & 31) ^ masks >> 10 & 31)
                }),
            },
            Across::Permute { backward } => {
                let (addresses, span) = (
                    registers.row(first, lanes),
                    if self.generation == Generation::Gfx10 {
                        31
                    } else {
                        63
                    },
                );
                let named = |lane: usize| {
                    lane & !span
                        | (addresses[lane].wrapping_add(instruction.offset as u32) / 4) as usize
                            & span
                };
                let senders = |lane: usize| {
                    each_lane(lanes)
                        .filter(|&sender| named(sender) == lane)
                        .last()
                };
                self.gather(second, lanes, |lane| {
                    if backward {
                        on(named(lane))
                    } else {
                        senders(lane)
                    }
                })
            }
            Across::PermuteRows { other } => {
                let picks = registers.value(second, 1) | registers.value(third, 1) << 32;
                let named = |lane: usize| {
                    (lane & !15 ^ if other { 16 } else { 0 })
                        | field(picks, lane as u32 % 16 * 4, 4) as usize
                };
                let from = |lane: usize| {
                    if instruction.op_sel & 1 == 1 {
                        Some(named(lane))
                    } else {
                        on(named(lane))
                    }
                };
                let written = each_lane(lanes)
                    .filter(|&lane| instruction.op_sel & 2 != 0 || from(lane).is_some());
                let (written, row) = (
                    written.fold(0, |all, lane| all | 1 << lane),
                    self.gather(first, lanes, from),
                );
                return self.registers.set_row(result, written, &row);
            }
            Across::Indexed { source, result, of } => {
                return self.indexed(instruction, [source, result], of.words(), has);
            }
        };
        self.registers.set_row(result, lanes, &row);
        if matches!(across, Across::Swizzle | Across::Permute { .. }) && !instruction.unwaited {
            self.registers.issue(Counter::Local, result, 1);
        }
    }

    /// Past the wave's registers, as past MIR's vector of `offset` words, it reads junk and writes nothing.
    fn indexed(
        &mut self,
        instruction: &Instruction,
        moved: [bool; 2],
        words: u32,
        has: (u32, u32, u32),
    ) {
        let (lanes, registers) = (self.lanes(instruction), &mut self.registers);
        let indices = registers.row(instruction.sources[1], lanes);
        let locate = |operand: Operand, moved: bool, lane: usize| {
            let index = if moved {
                indices[lane].wrapping_add(instruction.second_offset as u32)
            } else {
                0
            };
            let room = match operand {
                _ if !moved => 1,
                _ if instruction.offset > 0 => instruction.offset as u32,
                Operand::Scalar(first) => has.0.min(register::VCC).saturating_sub(first),
                Operand::Vector(first) => has.1.min(register::ACCUMULATORS).saturating_sub(first),
                _ => 0,
            };
            (index < room).then(|| operand.skip(index))
        };
        let scalar = matches!(instruction.result, Operand::Scalar(_));
        for lane in each_lane(if scalar {
            1 << registers.first_lane()
        } else {
            lanes
        }) {
            let value = locate(instruction.sources[0], moved[0], lane)
                .map_or(JUNK.into(), |from| registers.lane_value(from, words, lane));
            if let Some(to) = locate(instruction.result, moved[1], lane) {
                registers.set(to, words, value);
                registers.set_row(to, 1 << lane, &[value as u32; 64]);
            }
        }
    }
}
