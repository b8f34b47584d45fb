//! Loads, stores and atomics, in every space.
//!
//! LLVM widens loads, so one may run past the end of its object, and gets junk from there. One that
//! starts outside is a fault, as is a store with any byte outside.

mod address;
mod transfer;

use std::ops::Range;

use super::registers::Counter;
use super::space::{JUNK, PRIVATE, SHARED};
use super::wave::{Group, Wave};
use crate::exec::Kind;
use crate::gcn::meaning::{Access, Action, Space, field};
use crate::gcn::{Generation, Instruction, Operand};
use address::Addresses;
use transfer::{Home, atomic, load, store};

#[inline(always)]
fn lanes_where(words: &[u32; 64], test: impl Fn(u32) -> bool) -> u64 {
    match words.iter().fold((false, true), |(any, all), &word| {
        (any | test(word), all & test(word))
    }) {
        (false, _) => 0,
        (_, true) => u64::MAX,
        _ => words
            .iter()
            .rfold(0, |all, &word| all << 1 | u64::from(test(word))),
    }
}

impl Wave<'_> {
    #[inline(never)]
    pub fn access(&mut self, instruction: &Instruction, access: &Access, group: &Group) {
        let (words, _) = access.words(instruction);
        let mut counter = match access.space {
            Space::Scalar | Space::ScalarBuffer => Counter::Scalar,
            Space::Local => Counter::Local,
            _ => Counter::Vector,
        };
        if counter == Counter::Scalar {
            self.scalar_load(instruction, access, group);
        } else {
            let (all, [_, data, second, _]) = (self.lanes(instruction), instruction.sources);
            let mut lanes = all;
            let mut addresses = self.addresses(instruction, access, &mut lanes);
            if lanes != all {
                (0..words).for_each(|word| {
                    self.registers
                        .set_row(instruction.result.skip(word), all & !lanes, &[0; 64])
                });
            }
            self.reach(
                instruction,
                access,
                &addresses,
                lanes,
                (instruction.result, data),
                group,
            );
            if let Some(unit) = access.pair {
                let apart = (instruction.second_offset - instruction.offset) * unit as i32;
                addresses
                    .0
                    .iter_mut()
                    .for_each(|offset| *offset = offset.wrapping_add_signed(apart));
                self.reach(
                    instruction,
                    access,
                    &addresses,
                    lanes,
                    (instruction.result.skip(words / 2), second),
                    group,
                );
            }
            // A flat access counts in both, and returns through the one that it uses.
            if access.space == Space::Flat && !instruction.unwaited {
                let local =
                    lanes != 0 && lanes_where(&addresses.1, |high| high != SHARED) & lanes == 0;
                self.registers.issue(
                    if local {
                        Counter::Vector
                    } else {
                        Counter::Local
                    },
                    Operand::None,
                    0,
                );
                counter = if local {
                    Counter::Local
                } else {
                    Counter::Vector
                };
            }
        }
        let counted_apart =
            self.generation == Generation::Gfx10 && counter == Counter::Vector && words == 0;
        if !instruction.unwaited && !counted_apart {
            self.registers.issue(counter, instruction.result, words);
        }
    }

    fn scalar_load(&mut self, instruction: &Instruction, access: &Access, group: &Group) {
        let (registers, [.., offset, base]) = (&mut self.registers, instruction.sources);
        let offset = registers
            .value(offset, 1)
            .wrapping_add_signed(instruction.offset.into());
        let (start, records) = match access.space {
            Space::Scalar => (registers.value(base, 2), u64::MAX),
            _ => (
                field(registers.value(base, 2), 0, 48),
                registers.value(base.skip(2), 1),
            ),
        };
        // The hardware ignores the two lowest bits.
        let address = start.wrapping_add(offset) & !3;
        let region = group
            .run
            .space
            .region((address >> 32) as u32)
            .filter(|region| (address as u32) < region.size);
        for word in 0..access.bytes / 4 {
            let value = match (region, instruction.result) {
                _ if access.space == Space::ScalarBuffer
                    && offset.saturating_add(u64::from(word) * 4) >= records =>
                {
                    0
                }
                (Some(region), _) => Home {
                    store: &region.store,
                    size: region.size,
                    stride: 0,
                    writable: None,
                }
                .get(0, address as u32 + word * 4, 4),
                // With no lane on, it is a load that no work-item asked for, and nothing uses it.
                (None, _) if registers.exec() == 0 => JUNK,
                (None, _) => {
                    return self.fault(
                        Kind::OutOfBounds,
                        format!(
                            "reads {} bytes {}",
                            access.bytes,
                            group.run.space.describe(address)
                        ),
                    );
                }
            };
            if let Operand::Scalar(first) = instruction.result {
                registers.load_word(first + word, value);
            }
        }
    }

    /// Does the access, for the lanes of one object after another. `value` is its result and its data.
    #[inline(always)]
    fn reach(
        &mut self,
        instruction: &Instruction,
        access: &Access,
        addresses: &Addresses,
        mut lanes: u64,
        value: (Operand, Operand),
        group: &Group,
    ) {
        let space = &group.run.space;
        while lanes != 0 {
            let high = addresses.1[lanes.trailing_zeros() as usize];
            let own = lanes & lanes_where(&addresses.1, |other| other == high);
            lanes &= !own;
            let home = match high {
                SHARED => Some(Home {
                    store: &group.local,
                    size: space.local_size as u32,
                    stride: 0,
                    writable: None,
                }),
                PRIVATE => Some(Home {
                    store: &self.private,
                    size: space.private_size,
                    stride: space.private_size as usize,
                    writable: None,
                }),
                _ => space.region(high).map(|region| Home {
                    store: &region.store,
                    size: region.size,
                    stride: 0,
                    writable: Some(&region.writable),
                }),
            };
            let loads = matches!(access.action, Action::Load);
            let misses = |range: &Range<u32>| {
                let starts = (range.end - range.start + 1).saturating_sub(if loads {
                    1
                } else {
                    access.bytes
                });
                lanes_where(&addresses.0, |offset| {
                    offset.wrapping_sub(range.start) >= starts
                })
            };
            let stray = own
                & home
                    .as_ref()
                    .map_or(u64::MAX, |home| match home.writable.filter(|_| !loads) {
                        Some(ranges) => ranges
                            .iter()
                            .fold(u64::MAX, |all, range| all & misses(range)),
                        None => misses(&(0..home.size)),
                    });
            let (Some(home), 0) = (home, stray) else {
                let lane = stray.trailing_zeros() as usize;
                return self.stray(access, lane, high, addresses.0[lane], group);
            };
            let registers = &mut self.registers;
            match access.action {
                Action::Load => load(registers, access, &home, &addresses.0, own, value.0),
                Action::Store => store(registers, access, &home, &addresses.0, own, value.1),
                Action::Atomic { .. } => {
                    let _held = home.writable.map(|_| space.atomics.lock());
                    atomic(registers, instruction, access, &home, &addresses.0, own);
                }
            }
        }
    }

    #[cold]
    fn stray(&mut self, access: &Access, lane: usize, high: u32, offset: u32, group: &Group) {
        let (space, does) = (
            &group.run.space,
            if matches!(access.action, Action::Load) {
                "reads"
            } else {
                "writes"
            },
        );
        let constant = space
            .region(high)
            .filter(|region| offset.saturating_add(access.bytes) <= region.size);
        let (kind, place) = match (high, constant) {
            (SHARED, _) => (
                Kind::OutOfBounds,
                format!(
                    "at offset {} of local memory, which has {} bytes,",
                    offset as i32, space.local_size
                ),
            ),
            (PRIVATE, _) => (
                Kind::UndeclaredResource,
                format!(
                    "at offset {} of scratch, where the kernel's descriptor allows {} bytes,",
                    offset as i32, space.private_size
                ),
            ),
            (_, Some(region)) => (
                Kind::OutOfBounds,
                format!("to a constant part of {},", region.name),
            ),
            _ => (
                Kind::OutOfBounds,
                space.describe(u64::from(high) << 32 | u64::from(offset)),
            ),
        };
        self.registers
            .fault(kind, lane, format!("{does} {} bytes {place}", access.bytes));
    }
}
