//! One wave: the loop that runs it, and its scalar instructions.

use std::time::Instant;

use super::registers::Registers;
use super::{Run, Until};
use crate::exec::memory::Store;
use crate::exec::{Kind, each_lane};
use crate::gcn::meaning::{Meaning, Scalar, Type};
use crate::gcn::{Generation, Instruction, Operand, register};

/// What the waves of a group share.
pub struct Group<'a> {
    pub run: &'a Run<'a>,
    pub local: Store,
    pub index: u64,
    pub id: [u64; 3],
    pub started: Instant,
    /// How often its waves have branched back.
    pub laps: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Ended,
    /// It is at a barrier, or lets the others run, for one of which it may be spinning.
    Turn,
    /// It is being watched, and has come far enough.
    Reached,
    Trouble,
}

pub struct Wave<'a> {
    pub registers: Registers<'a>,
    pub generation: Generation,
    /// Its place in the group.
    pub index: usize,
    /// The instruction that comes next.
    pub next: u32,
    pub mode: u32,
    /// M0 is added to the numbers of some operands: a bit for each source, then one for the result.
    pub indexing: u32,
    /// The private memory of one lane after another.
    pub private: Store,
    pub at_barrier: bool,
    /// Jumps of any kind back, or through a register.
    pub jumps: u32,
    pub until: Option<&'a Until>,
    /// Counted only while it is watched.
    pub steps: u64,
}

impl<'a> Wave<'a> {
    pub fn new(run: &'a Run) -> Self {
        let (executable, wave_size) = (run.dispatch.executable, run.descriptor.wave_size);
        Self {
            registers: Registers::new(executable, &run.settings.flipped, wave_size),
            generation: executable.object.chip.generation,
            index: 0,
            next: 0,
            mode: 0,
            indexing: 0,
            private: Store::new((run.space.private_size * wave_size) as usize, false),
            at_barrier: false,
            jumps: 0,
            until: None,
            steps: 0,
        }
    }

    pub fn run(&mut self, group: &mut Group) -> Pause {
        let (code, has) = (
            &group.run.dispatch.executable.code.instructions[..],
            group.run.descriptor.registers,
        );
        loop {
            let Some(instruction) = code.get(self.next as usize) else {
                self.fault(
                    Kind::UndefinedOperation,
                    "goes where no instruction starts,".into(),
                );
                return Pause::Trouble;
            };
            self.registers.pc = self.next;
            if let Some(until) = self.until {
                if until.is_reached(self.steps, self.next) {
                    return Pause::Reached;
                }
                self.steps += 1;
            }
            self.next += 1;
            let needs = instruction.needs;
            if (needs.0 > has.0) | (needs.1 > has.1) | (needs.2 > has.2) {
                self.overdraw(needs, has);
                return Pause::Trouble;
            }
            let mut pause = None;
            match instruction.meaning {
                Meaning::Vector(op) => self.vector(instruction, op),
                Meaning::Scalar(op) => self.scalar(instruction, op),
                Meaning::Control(control) => pause = self.control(instruction, control, group),
                Meaning::Access(access) => self.access(instruction, &access, group),
                Meaning::SaveExec { op, old } => self.save_exec(instruction, op, old),
                Meaning::ScalarByLane(op) => self.scalar_by_lane(instruction, op),
                Meaning::Packed(op) => self.packed(instruction, op),
                Meaning::Mixed(op, half) => self.mixed(instruction, op, half),
                Meaning::Across(across) => self.across(instruction, across, has),
                Meaning::Unknown => self
                    .registers
                    .refuse(group.run.dispatch.executable.lacks(self.registers.pc)),
            }
            if self.registers.trouble.is_some() {
                return Pause::Trouble;
            }
            if let Some(pause) = pause {
                return pause;
            }
        }
    }

    /// A fault of the whole wave.
    pub fn fault(&mut self, kind: Kind, did: String) {
        self.registers.fault(kind, self.registers.first_lane(), did);
    }

    #[cold]
    fn overdraw(&mut self, needs: (u32, u32, u32), has: (u32, u32, u32)) {
        let files = [
            ("s", needs.0, has.0),
            ("v", needs.1, has.1),
            ("a", needs.2, has.2),
        ];
        if let Some((file, needs, has)) = files.into_iter().find(|(_, needs, has)| needs > has) {
            let did = format!(
                "uses {file}{}, where the kernel's descriptor declares only {has} such registers,",
                needs - 1
            );
            self.fault(Kind::UndeclaredResource, did);
        }
    }

    /// The lanes that an instruction works on.
    #[inline(always)]
    pub fn lanes(&self, instruction: &Instruction) -> u64 {
        if instruction.whole_wave {
            self.registers.all
        } else {
            self.registers.exec()
        }
    }

    #[inline(always)]
    fn scalar(&mut self, instruction: &Instruction, op: &Scalar) {
        let registers = &mut self.registers;
        let a = registers.value(instruction.sources[0], op.sources[0].words());
        let b = registers.value(
            instruction.sources[1],
            op.sources.get(1).map_or(1, |of| of.words()),
        );
        let (value, scc) = (op.run)(a, b, registers.scc);
        registers.set(instruction.result, op.result.map_or(1, Type::words), value);
        registers.scc = scc.unwrap_or(registers.scc);
    }

    fn save_exec(&mut self, instruction: &Instruction, op: &Scalar, old: bool) {
        let (registers, exec, words) = (
            &mut self.registers,
            Operand::Scalar(register::EXEC),
            op.sources[0].words(),
        );
        let before = registers.value(exec, words);
        let (after, scc) = (op.run)(
            registers.value(instruction.sources[0], words),
            before,
            false,
        );
        registers.set(instruction.result, words, if old { before } else { after });
        registers.set(exec, words, after);
        registers.scc = scc == Some(true);
    }

    /// Each lane's SCC comes from the third source, if there is one, and goes to the flags.
    fn scalar_by_lane(&mut self, instruction: &Instruction, op: &Scalar) {
        let (lanes, registers) = (self.lanes(instruction), &mut self.registers);
        let before = match instruction.sources[2] {
            Operand::None => {
                if registers.scc {
                    u64::MAX
                } else {
                    0
                }
            }
            flags => registers.mask(flags),
        };
        let (mut results, mut flags) = ([[0; 64]; 2], None);
        for lane in each_lane(lanes) {
            let [a, b] = [0, 1].map(|place| {
                op.sources.get(place).map_or(0, |of| {
                    registers.lane_value(instruction.sources[place], of.words(), lane)
                })
            });
            let (value, scc) = (op.run)(a, b, before >> lane & 1 == 1);
            (results[0][lane], results[1][lane]) = (value as u32, (value >> 32) as u32);
            flags = scc.map(|scc| flags.unwrap_or(0) | u64::from(scc) << lane);
        }
        for word in 0..op.result.map_or(0, Type::words) {
            registers.set_row(
                instruction.result.skip(word),
                lanes,
                &results[word as usize],
            );
        }
        if let Some(flags) = flags {
            registers.set_mask(instruction.flags, flags);
            registers.scc = flags != 0;
        }
    }
}
