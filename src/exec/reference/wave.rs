//! Runs up to 64 work-items in step: each operation is decoded once, and done for all of them.

use super::control::{Context, Control, Frame};
use super::integer::{self, signed};
use super::registers::{LANES, Mask, Registers};
use super::{Event, MOST_EVENTS, Run, real};
use crate::exec::memory::Store;
use crate::exec::{Kind, Stop, each_lane};
use crate::launch::Grid;
use crate::llvm::program::{Op, Pc, Query, Real, Reg, Word, ones};

pub struct Wave {
    pub registers: Registers,
    pub control: Control,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Barrier,
    Ended,
}

impl Wave {
    pub fn new(run: &Run) -> Self {
        let private = Store::new(
            run.space.private_size * run.grid.group_size().min(LANES as u64) as usize,
            false,
        );
        Self {
            registers: Registers::new(run.program),
            control: Control {
                pc: 0,
                mask: 0,
                all: 0,
                first: 0,
                frames: Vec::new(),
                waiting: Vec::new(),
                floor: 0,
                private,
            },
        }
    }

    pub fn begin(&mut self, entry: Pc, first: u64, count: u64) {
        let control = &mut self.control;
        (control.pc, control.first, control.all, control.mask) =
            (entry, first, ones(count as u32), ones(count as u32));
    }

    #[inline(always)]
    pub fn require_defined(&self, cx: &Context, reg: Reg, verb: &str) -> Result<(), Stop> {
        match self.registers.tainted[reg as usize] & self.control.mask {
            0 => Ok(()),
            tainted => Err(self.uses_undefined(cx, reg, tainted.trailing_zeros() as usize, verb)),
        }
    }

    #[cold]
    fn uses_undefined(&self, cx: &Context, reg: Reg, lane: usize, verb: &str) -> Stop {
        self.control.undefined(
            cx,
            lane,
            Kind::UndefinedValue,
            format!("{verb} an undefined value"),
            cx.run.explain(self.registers.origin(reg, lane)),
        )
    }

    fn forbid(&self, cx: &Context, lanes: Mask, did: &str) -> Result<(), Stop> {
        if lanes == 0 {
            Ok(())
        } else {
            Err(self.control.undefined(
                cx,
                lanes.trailing_zeros() as usize,
                Kind::UndefinedOperation,
                did.into(),
                None,
            ))
        }
    }

    /// Runs to the next barrier, at which it stays, or to the end.
    pub fn run(&mut self, cx: &Context) -> Result<Pause, Stop> {
        let (program, jitter) = (cx.run.program, cx.run.settings.jitter);
        let wraps = |pc: Pc| {
            cx.run.settings.wraps
                && (!cx.run.settings.strict || program.sites[pc as usize].line == 0)
        };
        loop {
            let (registers, pc, mask) = (&mut self.registers, self.control.pc, self.control.mask);
            match program.code[pc as usize] {
                Op::Move { to, from } => registers.copy(mask, to, from),
                Op::Int {
                    op,
                    bits,
                    promises,
                    to,
                    a,
                    b,
                } => {
                    let promises = if wraps(pc) { 0 } else { promises };
                    let operation = integer::Operation {
                        op,
                        bits,
                        promises,
                        to,
                        a,
                        b,
                    };
                    let undefined = operation.run(registers, mask, pc);
                    if operation.divides() {
                        self.require_defined(cx, b, "divides by")?;
                        self.forbid(
                            cx,
                            undefined,
                            "divides by zero, or the least integer by -1,",
                        )?;
                    }
                }
                Op::SignExtend { to, from } => {
                    let (sign, all) = (1 << (from.bits - 1), ones(to.bits));
                    registers.map(mask, to.reg, [from.reg; 3], |x, _, _| {
                        (x ^ sign).wrapping_sub(sign) & all
                    });
                    registers.spread(mask, to.reg, [from.reg; 3], |_, [bits, ..]| {
                        signed(bits, from.bits) as u64 & all
                    });
                }
                Op::Index {
                    to,
                    base,
                    index,
                    scale,
                } => {
                    let (of, sign, all) = (
                        [base, index.reg, base],
                        1 << (index.bits - 1),
                        ones(to.bits),
                    );
                    registers.map(mask, to.reg, of, |base, x, _| {
                        base.wrapping_add((x ^ sign).wrapping_sub(sign).wrapping_mul(scale)) & all
                    });
                    registers.spread(mask, to.reg, of, |_, _| all);
                }
                Op::Select { to, test, a, b } => {
                    registers.map(mask, to, [test, a, b], |test, a, b| {
                        b ^ ((a ^ b) & test.wrapping_neg())
                    });
                    registers.spread(mask, to, [test, a, b], |[test, a, b], [unsure, da, db]| {
                        if unsure != 0 {
                            da | db | (a ^ b)
                        } else if test != 0 {
                            da
                        } else {
                            db
                        }
                    });
                }
                Op::Real {
                    op,
                    format,
                    promises,
                    to,
                    of,
                } => {
                    let fused = op == Real::MulAdd
                        && jitter.is_some_and(|round| round == 0 || cx.random.borrow_mut().bool());
                    let op = match op {
                        Real::MulAdd if fused => Real::Fma,
                        Real::ToInt { bits, signed, .. } if wraps(pc) => Real::ToInt {
                            bits,
                            signed,
                            saturating: true,
                        },
                        op => op,
                    };
                    real::Operation {
                        op,
                        format,
                        promises,
                        to,
                        of,
                    }
                    .run(registers, mask, pc);
                }
                Op::Latitude {
                    reg,
                    format,
                    ulps,
                    scale,
                    flush,
                } => {
                    for lane in each_lane(if jitter.is_some() { mask } else { 0 }) {
                        let choice = jitter
                            .filter(|&round| round < 2)
                            .map_or_else(|| cx.random.borrow_mut().u64(..), u64::from);
                        registers.values[reg as usize][lane] = real::shift(
                            format,
                            registers.get(reg, lane),
                            ulps,
                            registers.get(scale, lane),
                            flush,
                            choice,
                        );
                    }
                }
                Op::Freeze { to, from } => {
                    registers.map(mask, to.reg, [from; 3], |x, _, _| x);
                    registers.tainted[to.reg as usize] &= !mask;
                    for lane in each_lane(if jitter.is_some() {
                        mask & registers.tainted[from as usize]
                    } else {
                        0
                    }) {
                        registers.values[to.reg as usize][lane] ^= registers.undefined(from, lane)
                            & cx.random.borrow_mut().u64(..)
                            & ones(to.bits);
                    }
                }
                Op::Poison { word, test } => self.poison(word, test),
                Op::Declare(word) => registers.spoil(mask, word, pc),
                Op::Allocate(address) => self.allocate(cx, address),
                Op::Load {
                    to,
                    access,
                    watchful,
                } => self.load(cx, to, access, watchful)?,
                Op::Store {
                    from,
                    access,
                    padding,
                } => self.store(cx, from, access, padding)?,
                Op::Atomic {
                    op,
                    to,
                    access,
                    value,
                    expected,
                } => self.atomic(cx, op, to, access, [value, expected])?,
                Op::Copy { to, from, length } => self.block(cx, to, Ok(from), length)?,
                Op::Fill { to, byte, length } => self.block(cx, to, Err(byte), length)?,
                Op::Query {
                    to,
                    what,
                    dimension,
                } => self.query(cx, to, what, dimension),
                Op::Ballot { to, test } => {
                    let (votes, unsure) = (
                        registers.truths(mask, test),
                        registers.tainted[test as usize] & mask,
                    );
                    registers.fill(mask, to, |_| votes);
                    each_lane(mask).for_each(|lane| registers.mark(to, lane, unsure, pc));
                }
                Op::ReadLane {
                    to,
                    from,
                    lane: named,
                } => {
                    for lane in each_lane(mask) {
                        let other = named.map_or(mask.trailing_zeros().into(), |reg| {
                            registers.get(reg, lane) % cx.run.wave_size
                        }) as usize;
                        let (value, undefined) =
                            (registers.get(from, other), registers.undefined(from, other));
                        registers.fill(1 << lane, to, |_| value);
                        registers.mark(to, lane, undefined, registers.origin(from, other));
                    }
                }
                Op::Jump(target) => {
                    if target <= pc {
                        cx.laps.set(cx.laps.get() + 1);
                        if cx.laps.get().is_multiple_of(256) {
                            self.control.check_progress(cx)?;
                        }
                    }
                    self.control.wait(target, mask);
                    self.control.resume();
                    continue;
                }
                Op::Branch { test, yes, no } => {
                    let taken = registers.truths(mask, test);
                    self.require_defined(cx, test, "branches on")?;
                    self.control.wait(no, mask & !taken);
                    self.control.wait(yes, taken);
                    self.control.resume();
                    continue;
                }
                Op::Switch {
                    value,
                    ref cases,
                    default,
                } => {
                    self.require_defined(cx, value, "branches on")?;
                    let (values, mut left) = (&self.registers.values[value as usize], mask);
                    while left != 0 {
                        let chosen = values[left.trailing_zeros() as usize];
                        let alike =
                            if values.iter().fold(0, |any, value| any | (value ^ chosen)) == 0 {
                                left
                            } else {
                                each_lane(left).fold(0, |all, lane| {
                                    all | Mask::from(values[lane] == chosen) << lane
                                })
                            };
                        self.control.wait(
                            cases
                                .binary_search_by_key(&chosen, |case| case.0)
                                .map_or(default, |place| cases[place].1),
                            alike,
                        );
                        left &= !alike;
                    }
                    self.control.resume();
                    continue;
                }
                Op::Call(function) => {
                    let control = &mut self.control;
                    if control.frames.iter().any(|frame| matches!(program.code[frame.call as usize], Op::Call(running) if running == function)) {
                        return Err(Stop::Unsupported(format!("recursion, in {}", program.functions[function as usize].name)));
                    }
                    control.frames.push(Frame {
                        call: pc,
                        mask,
                        floor: control.floor,
                    });
                    (control.pc, control.floor) = (
                        program.functions[function as usize].entry,
                        control.waiting.len(),
                    );
                    continue;
                }
                Op::Return if self.control.resume() => continue,
                Op::Return => return Ok(Pause::Ended),
                Op::Barrier => return Ok(Pause::Barrier),
                Op::Require {
                    test,
                    ref otherwise,
                } => {
                    let broken =
                        mask & !registers.truths(mask, test) & !registers.tainted[test as usize];
                    self.forbid(cx, broken, otherwise)?;
                }
                Op::Unsupported(ref what) => return Err(Stop::Unsupported(what.to_string())),
                Op::Note(ref words) => self.note(cx, words.iter().map(|(word, _)| *word)),
            }
            self.control.pc += 1;
        }
    }

    fn query(&mut self, cx: &Context, to: Reg, what: Query, dimension: Reg) {
        let (grid, first): (&Grid, _) = (&cx.run.grid, self.control.first as usize);
        let axes = self.registers.values[dimension as usize];
        let (sizes, beyond) = match what {
            Query::GroupId => (cx.group_id, 0),
            Query::LocalSize => (grid.local, 1),
            Query::GroupCount => (grid.groups(), 1),
            Query::GlobalSize => (grid.global, 1),
            Query::GlobalOffset => (grid.offset, 0),
            Query::Dimensions => {
                return self
                    .registers
                    .fill(self.control.mask, to, |_| grid.dimensions as u64);
            }
            Query::Lane => {
                return self
                    .registers
                    .fill(self.control.mask, to, |lane| lane as u64);
            }
            Query::LocalId => {
                return self.registers.fill(self.control.mask, to, |lane| {
                    cx.run.local_ids[first + lane]
                        .get(axes[lane] as usize)
                        .copied()
                        .unwrap_or(0)
                });
            }
        };
        self.registers.fill(self.control.mask, to, |lane| {
            sizes.get(axes[lane] as usize).copied().unwrap_or(beyond)
        });
    }

    fn note(&self, cx: &Context, words: impl Iterator<Item = Word>) {
        let own = |&(group, item): &(u64, u64)| {
            group == cx.group && (self.control.first..self.control.first + 64).contains(&item)
        };
        let Some(lane) = cx
            .run
            .settings
            .follow
            .filter(own)
            .map(|(_, item)| (item - self.control.first) as usize)
        else {
            return;
        };
        let mut events = cx.run.events.lock().expect("no holder panics");
        if (self.control.mask >> lane) & 1 == 1 && events.len() < MOST_EVENTS {
            let value = |limb: Word| {
                (self.registers.undefined(limb.reg, lane) == 0)
                    .then(|| self.registers.get(limb.reg, lane))
            };
            events.push(Event {
                pc: self.control.pc,
                limbs: words.flat_map(Word::limbs).map(value).collect(),
            });
        }
    }
}
