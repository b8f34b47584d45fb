//! A wave's loads, stores, atomics and block copies.

use super::control::Context;
use super::integer::signed;
use super::reach::Reach;
use super::real::evaluate;
use super::registers::Mask;
use super::space::Home;
use super::wave::Wave;
use crate::exec::race::Touch;
use crate::exec::{Stop, each_lane};
use crate::float::Format;
use crate::llvm::program::{Access, Atomic, Real, Reg, Word, ones};

impl Wave {
    pub fn load(
        &mut self,
        cx: &Context,
        to: Reg,
        access: Access,
        watchful: bool,
    ) -> Result<(), Stop> {
        let (mask, bytes, pc) = (self.control.mask, access.bytes as usize, self.control.pc);
        let mut lost = mask & self.registers.tainted[access.at as usize];
        if cx.run.settings.strict {
            self.require_defined(cx, access.at, "reads through")?;
        }
        let (before, after) = self.registers.values.split_at_mut(to as usize);
        let (pointers, values) = (&before[access.at as usize], &mut after[0]);
        let (mut undefined, mut tainted) = ([0; 64], 0);
        let mut read = |lane: usize, reach: &Reach, at| {
            values[lane] = reach.store.data.get(at, bytes);
            let bits = reach.store.undefined(at, bytes);
            if bits != 0 {
                (undefined[lane], tainted) = (bits, tainted | 1 << lane);
            }
        };
        lost |= match watchful {
            true => self.control.visit(
                cx,
                mask & !lost,
                pointers,
                access,
                Touch::Watch,
                |_| 0,
                &mut read,
            )?,
            false => {
                self.control
                    .visit(cx, mask & !lost, pointers, access, Touch::Read, |_| 0, read)?
            }
        };
        self.registers.tainted[to as usize] &= !mask;
        each_lane(tainted).for_each(|lane| self.registers.mark(to, lane, undefined[lane], pc));
        each_lane(lost).for_each(|lane| self.load_in_part(cx, lane, to, access));
        Ok(())
    }

    /// Of a load that runs over an object's end, the bytes within it still count.
    #[cold]
    fn load_in_part(&mut self, cx: &Context, lane: usize, to: Reg, access: Access) {
        let (mut value, mut undefined) = (0, 0);
        for place in 0..u64::from(access.bytes) {
            let address = self
                .registers
                .get(access.at, lane)
                .wrapping_add(u64::from(access.offset) + place);
            let reach = self
                .control
                .reach(cx, address, 1)
                .filter(|_| self.registers.undefined(access.at, lane) == 0);
            let (byte, bits) = reach.map_or((0, 255), |reach| {
                let at =
                    reach.start + lane * reach.stride + (address - reach.object.address) as usize;
                (reach.store.data.get(at, 1), reach.store.undefined(at, 1))
            });
            (value, undefined) = (value | byte << (place * 8), undefined | bits << (place * 8));
        }
        self.registers.fill(1 << lane, to, |_| value);
        self.registers.mark(to, lane, undefined, self.control.pc);
    }

    pub fn store(
        &mut self,
        cx: &Context,
        from: Reg,
        access: Access,
        padding: bool,
    ) -> Result<(), Stop> {
        self.require_defined(cx, access.at, "writes through")?;
        let Self { registers, control } = self;
        let (pointers, values, bytes) = (
            &registers.values[access.at as usize],
            &registers.values[from as usize],
            access.bytes as usize,
        );
        let tainted = registers.tainted[from as usize];
        control
            .visit(
                cx,
                control.mask,
                pointers,
                access,
                Touch::Write,
                |lane| values[lane],
                |lane, reach, at| {
                    if (tainted >> lane) & 1 == 0 {
                        return reach.store.write(at, bytes, values[lane], 0);
                    }
                    reach
                        .store
                        .write(at, bytes, values[lane], registers.undefined(from, lane));
                    if !padding && matches!(reach.object.home, Home::Global(_)) {
                        control.taint(
                            cx,
                            lane,
                            reach.object,
                            at,
                            bytes,
                            Some(registers.origin(from, lane)),
                        );
                    }
                },
            )
            .map(drop)
    }

    pub fn atomic(
        &mut self,
        cx: &Context,
        op: Atomic,
        to: Reg,
        access: Access,
        [value, expected]: [Reg; 2],
    ) -> Result<(), Stop> {
        self.require_defined(cx, access.at, "writes through")?;
        let Self { registers, control } = self;
        let (pointers, bytes, bits) = (
            registers.values[access.at as usize],
            access.bytes as usize,
            u32::from(access.bytes) * 8,
        );
        let is_global = |lane: usize| {
            cx.run
                .space
                .before(pointers[lane])
                .is_some_and(|object| matches!(object.home, Home::Global(_)))
        };
        let _alone = each_lane(control.mask)
            .any(is_global)
            .then(|| cx.run.space.atomics.lock());
        registers.tainted[to as usize] &= !control.mask;
        let mut work = |lane, reach: &Reach, at| {
            let (old, was_undefined) = (
                reach.store.data.get(at, bytes),
                reach.store.undefined(at, bytes),
            );
            let new = combine(
                op,
                bits,
                old,
                registers.get(value, lane),
                registers.get(expected, lane),
            );
            let given = [value, expected]
                .into_iter()
                .find(|&reg| registers.undefined(reg, lane) != 0);
            let spoilt = given.is_some() || was_undefined != 0 && op != Atomic::Exchange;
            reach
                .store
                .write(at, bytes, new, if spoilt { ones(bits) } else { 0 });
            if spoilt {
                control.taint(
                    cx,
                    lane,
                    reach.object,
                    at,
                    bytes,
                    Some(given.map_or(control.pc, |reg| registers.origin(reg, lane))),
                );
            }
            registers.values[to as usize][lane] = old;
            registers.mark(to, lane, was_undefined, control.pc);
        };
        let turns: Vec<Mask> = if cx.run.settings.backwards() {
            (0..64).rev().map(|lane| control.mask & 1 << lane).collect()
        } else {
            vec![control.mask]
        };
        turns.into_iter().try_for_each(|mask| {
            control
                .visit(cx, mask, &pointers, access, Touch::Atomic, |_| 0, &mut work)
                .map(drop)
        })
    }

    /// `memmove`, or with no source `memset`.
    pub fn block(
        &mut self,
        cx: &Context,
        to: Reg,
        from: Result<Reg, Reg>,
        length: Reg,
    ) -> Result<(), Stop> {
        self.require_defined(cx, length, "takes a length from")?;
        let Self { registers, control } = &*self;
        let mut pieces = Vec::new();
        for lane in each_lane(control.mask).filter(|&lane| registers.get(length, lane) > 0) {
            let size = registers.get(length, lane);
            let open = |pointer: Reg, writes: bool| {
                let address = registers.get(pointer, lane);
                let reach = control
                    .reach(cx, address, size)
                    .filter(|_| registers.undefined(pointer, lane) == 0)
                    .ok_or_else(|| control.stray(cx, lane, address, size, writes))?;
                let offset = address - reach.object.address;
                let at = reach.start + lane * reach.stride + offset as usize;
                Ok((reach, at, offset))
            };
            let touch = |(reach, start, offset): &(Reach, usize, u64),
                         place: usize,
                         bytes: usize,
                         written: Option<u64>| {
                let (kind, unchanged) = (
                    if written.is_some() {
                        Touch::Write
                    } else {
                        Touch::Read
                    },
                    || Some(reach.store.data.get(start + place, bytes)) == written,
                );
                let found = reach.cells.map_or(Ok(()), |cells| {
                    cells.touch(
                        start + place,
                        bytes,
                        kind,
                        cx.stamp(control.first).plus(lane),
                        control.pc,
                        unchanged,
                    )
                });
                found.map_err(|earlier| {
                    control.race(
                        cx,
                        lane,
                        reach.object,
                        offset + place as u64,
                        written.is_some(),
                        earlier,
                    )
                })
            };
            let (target, source) = (
                open(to, true)?,
                from.ok().map(|from| open(from, false)).transpose()?,
            );
            control.check_writable(cx, lane, &target.0)?;
            let places = || {
                (0..size as usize)
                    .step_by(4)
                    .map(|place| (place, (size as usize - place).min(4)))
            };
            pieces.clear();
            for (place, bytes) in places() {
                pieces.push(match (&source, from) {
                    (Some(source), _) => {
                        touch(source, place, bytes, None)?;
                        (
                            source.0.store.data.get(source.1 + place, bytes),
                            source.0.store.undefined(source.1 + place, bytes),
                        )
                    }
                    (None, Ok(byte) | Err(byte)) => {
                        [registers.get(byte, lane), registers.undefined(byte, lane)]
                            .map(|byte| ((byte & 255) * 0x0101_0101) & ones(bytes as u32 * 8))
                            .into()
                    }
                });
            }
            for ((place, bytes), &(value, undefined)) in places().zip(&pieces) {
                touch(&target, place, bytes, Some(value))?;
                target
                    .0
                    .store
                    .write(target.1 + place, bytes, value, undefined);
                if undefined != 0 && matches!(target.0.object.home, Home::Global(_)) {
                    control.taint(cx, lane, target.0.object, target.1 + place, bytes, None);
                }
            }
        }
        Ok(())
    }

    pub fn allocate(&self, cx: &Context, address: u64) {
        if let Some(reach) = self.control.reach(cx, address, 0) {
            each_lane(self.control.mask).for_each(|lane| {
                reach.store.forget(
                    reach.start + lane * reach.stride,
                    reach.object.size as usize,
                )
            });
        }
    }

    /// Makes a register poison where `test` holds.
    pub fn poison(&mut self, word: Word, test: Reg) {
        let (registers, mask) = (&mut self.registers, self.control.mask);
        registers.spoil(
            registers.truths(mask, test) & !registers.tainted[test as usize],
            word,
            self.control.pc,
        );
    }
}

/// What an atomic leaves in memory.
pub fn combine(op: Atomic, bits: u32, old: u64, value: u64, expected: u64) -> u64 {
    let real = |op| {
        evaluate(
            op,
            match bits {
                16 => Format::Half,
                32 => Format::Single,
                _ => Format::Double,
            },
            old,
            value,
            0,
        )
    };
    ones(bits)
        & match op {
            Atomic::Exchange => value,
            Atomic::Add => old.wrapping_add(value),
            Atomic::Sub => old.wrapping_sub(value),
            Atomic::And => old & value,
            Atomic::Nand => !(old & value),
            Atomic::Or => old | value,
            Atomic::Xor => old ^ value,
            Atomic::Max => signed(old, bits).max(signed(value, bits)) as u64,
            Atomic::Min => signed(old, bits).min(signed(value, bits)) as u64,
            Atomic::UMax => old.max(value),
            Atomic::UMin => old.min(value),
            Atomic::FAdd => real(Real::Add),
            Atomic::FSub => real(Real::Sub),
            Atomic::FMax => real(Real::Max),
            Atomic::FMin => real(Real::Min),
            Atomic::Increment => {
                if old >= value {
                    0
                } else {
                    old + 1
                }
            }
            Atomic::Decrement => {
                if old == 0 || old > value {
                    value
                } else {
                    old - 1
                }
            }
            Atomic::SubIfEnough => old.checked_sub(value).unwrap_or(old),
            Atomic::SubSaturating => old.saturating_sub(value),
            Atomic::CompareExchange => {
                if old == expected {
                    value
                } else {
                    old
                }
            }
        }
}
