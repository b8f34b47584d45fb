//! Branches, calls, waits, barriers and the mode.

use super::registers::Counter;
use super::space::{PRIVATE, SHARED};
use super::wave::{Group, Pause, Wave};
use crate::exec::Kind;
use crate::gcn::meaning::{Condition, Control, field};
use crate::gcn::{Instruction, Operand, register};

/// After so many jumps the other waves get a turn, and the clock is looked at.
const TURN: u32 = 4096;

/// The numbers of hardware registers.
const MODE: u32 = 1;
const MEMORY_BASES: u32 = 15;
const FLAT_SCRATCH: [u32; 2] = [20, 21];

impl Wave<'_> {
    #[inline(always)]
    pub fn control(
        &mut self,
        instruction: &Instruction,
        control: Control,
        group: &mut Group,
    ) -> Option<Pause> {
        let registers = &mut self.registers;
        match control {
            Control::Nothing | Control::Hint | Control::WaitFor(None) => {}
            Control::Branch(condition) => {
                let taken = match condition {
                    Condition::Always => true,
                    Condition::Never => false,
                    Condition::Scc(set) => registers.scc == set,
                    Condition::AnyVcc(any) => {
                        (registers.mask(Operand::Scalar(register::VCC)) != 0) == any
                    }
                    Condition::AnyExec(any) => (registers.exec() != 0) == any,
                };
                if taken {
                    self.next = instruction.target;
                    if self.next <= registers.pc {
                        group.laps += 1;
                        return self.jumped(group);
                    }
                }
            }
            Control::Wait => {
                let [(loads, _), _, (others, _)] =
                    self.generation.counters(instruction.offset as u32);
                registers.wait(Counter::Vector, loads);
                self.wait_for_others(others);
            }
            Control::End => return Some(Pause::Ended),
            Control::Barrier => {
                self.at_barrier = true;
                return Some(Pause::Turn);
            }
            _ => return self.seldom(instruction, control, group),
        }
        None
    }

    fn wait_for_others(&mut self, most: u32) {
        self.registers.wait(Counter::Local, most);
        if most == 0 {
            self.registers.wait(Counter::Scalar, 0);
        }
    }

    #[inline(always)]
    fn jumped(&mut self, group: &Group) -> Option<Pause> {
        self.jumps = self.jumps.wrapping_add(1);
        self.jumps
            .is_multiple_of(TURN)
            .then(|| self.end_turn(group))
    }

    #[cold]
    fn end_turn(&mut self, group: &Group) -> Pause {
        let settings = group.run.settings;
        match settings.most_laps {
            Some(most) if group.laps > most => self.fault(
                Kind::NeverEnds,
                format!("is still looping after {most} laps, far more than the kernel needs,"),
            ),
            None if group.started.elapsed() > settings.patience => self.fault(
                Kind::NeverEnds,
                format!("is still looping after {:?}", settings.patience),
            ),
            _ => {}
        }
        Pause::Turn
    }

    /// To an address that a register holds.
    pub fn jump(&mut self, address: u64, group: &Group) -> Option<Pause> {
        self.next = group
            .run
            .dispatch
            .executable
            .code
            .find(address)
            .unwrap_or(u32::MAX);
        if self.jumps.is_multiple_of(TURN / 2)
            && group.started.elapsed() > group.run.settings.patience * 10
        {
            self.fault(Kind::NeverEnds, "is still jumping".into());
        }
        self.jumped(group)
    }

    fn seldom(
        &mut self,
        instruction: &Instruction,
        control: Control,
        group: &Group,
    ) -> Option<Pause> {
        let (registers, bits, m0) = (
            &mut self.registers,
            instruction.offset as u32,
            Operand::Scalar(register::M0),
        );
        let after = group.run.dispatch.executable.code.addresses[registers.pc as usize] + 4;
        let (hardware, first, count) = (bits & 63, bits >> 6 & 31, (bits >> 11 & 31) + 1);
        let insert = |into: u32, first: u32, count: u32, value: u64| {
            let mask = field(u64::MAX, 0, count) << first;
            (u64::from(into) & !mask | value << first & mask) as u32
        };
        match control {
            Control::WaitFor(Some(others)) => {
                let most = bits.saturating_add(registers.value(instruction.sources[0], 1) as u32);
                if others {
                    self.wait_for_others(most)
                } else {
                    registers.wait(Counter::Vector, most)
                }
            }
            Control::Trap => self.fault(Kind::UndefinedOperation, "traps".into()),
            Control::GetPc => registers.set(instruction.result, 2, after),
            Control::SetPc | Control::SwapPc => {
                let address = registers.value(instruction.sources[0], 2);
                registers.set(instruction.result, 2, after);
                return self.jump(address, group);
            }
            Control::Call => {
                registers.set(instruction.result, 2, after);
                return self.jump(
                    after.wrapping_add_signed(i64::from(instruction.offset) * 4),
                    group,
                );
            }
            Control::GetRegister if hardware == MODE => {
                registers.set(instruction.result, 1, field(self.mode.into(), first, count))
            }
            Control::GetRegister if hardware == MEMORY_BASES => registers.set(
                instruction.result,
                1,
                field((SHARED | PRIVATE >> 16).into(), first, count),
            ),
            Control::SetRegister if hardware == MODE => {
                self.mode = insert(
                    self.mode,
                    first,
                    count,
                    registers.value(instruction.sources[0], 1),
                )
            }
            Control::SetRegister if FLAT_SCRATCH.contains(&hardware) => {}
            Control::GetRegister | Control::SetRegister => registers.refuse(format!(
                "{} on the hardware register {hardware}",
                instruction.name
            )),
            Control::SetMode(first) => self.mode = insert(self.mode, first, 4, bits.into()),
            Control::IndexOn | Control::SetIndex => {
                self.indexing = if control == Control::IndexOn {
                    bits & 15
                } else {
                    self.indexing
                };
                let index = registers.value(instruction.sources[0], 1) & 255;
                registers.set(m0, 1, u64::from(self.indexing) << 12 | index);
            }
            Control::IndexOff => self.indexing = 0,
            _ => return self.builtin(after - 4, group),
        }
        None
    }
}
