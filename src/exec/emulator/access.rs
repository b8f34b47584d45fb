//! Loads, stores and atomics, in every space.
//!
//! LLVM widens loads, so one may run past the end of its object, and gets junk from there. One that
//! starts outside is a fault, as is a store with any byte outside.

use std::array::from_fn;
use std::ops::Range;

use super::registers::{Counter, Registers, each_lane};
use super::space::{JUNK, PRIVATE, SCRATCH, SHARED};
use super::wave::{Group, Wave};
use crate::exec::Kind;
use crate::exec::memory::Store;
use crate::gcn::meaning::{Access, Action, Space, field, signed_field};
use crate::gcn::{Generation, Instruction, Operand, register};

/// In each lane, the low and the high word of a flat address.
struct Addresses([u32; 64], [u32; 64]);

impl Addresses {
    #[inline(always)]
    fn from(address: impl Fn(usize) -> u64) -> Self {
        let all: [u64; 64] = from_fn(address);
        Self(
            all.map(|address| address as u32),
            all.map(|address| (address >> 32) as u32),
        )
    }

    fn within(high: u32, offset: impl Fn(usize) -> u32) -> Self {
        Self(from_fn(offset), [high; 64])
    }
}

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

/// The object that some lanes reach.
struct Home<'a> {
    store: &'a Store,
    size: u32,
    /// How far apart the lanes' own parts lie.
    stride: usize,
    writable: Option<&'a [Range<u32>]>,
}

impl Home<'_> {
    /// One to four bytes, of which those past the end are junk.
    fn get(&self, lane: usize, offset: u32, bytes: u32) -> u32 {
        let inside = bytes.min(self.size.saturating_sub(offset));
        let value = if inside == 0 {
            0
        } else {
            self.store
                .data
                .get(lane * self.stride + offset as usize, inside as usize)
        };
        field(value | u64::from(JUNK) << (inside * 8), 0, bytes * 8) as u32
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

    /// The lanes that a buffer's range check turns off leave `lanes`.
    #[inline(always)]
    fn addresses(
        &mut self,
        instruction: &Instruction,
        access: &Access,
        lanes: &mut u64,
    ) -> Addresses {
        let (registers, [address, _, _, base]) = (&mut self.registers, instruction.sources);
        let (offset, low) = (instruction.offset, registers.row(address, *lanes));
        match access.space {
            Space::Local => {
                let offset = offset * access.pair.unwrap_or(1) as i32;
                let addresses =
                    Addresses::within(SHARED, |lane| low[lane].wrapping_add_signed(offset));
                if self.generation == Generation::Gfx6 {
                    check_limit(registers, &addresses, *lanes);
                }
                addresses
            }
            Space::Scratch => {
                let base = registers.row(base, *lanes);
                Addresses::within(PRIVATE, |lane| {
                    low[lane]
                        .wrapping_add(base[lane])
                        .wrapping_add_signed(offset)
                })
            }
            Space::Buffer => self.buffer_addresses(instruction, access, low, lanes),
            _ if base == Operand::None => {
                let high = registers.row(address.skip(1), *lanes);
                Addresses::from(|lane| {
                    (u64::from(low[lane]) | u64::from(high[lane]) << 32)
                        .wrapping_add_signed(offset.into())
                })
            }
            _ => {
                let base = registers.value(base, 2).wrapping_add_signed(offset.into());
                Addresses::from(|lane| base.wrapping_add(low[lane].into()))
            }
        }
    }

    fn buffer_addresses(
        &mut self,
        instruction: &Instruction,
        access: &Access,
        first: [u32; 64],
        lanes: &mut u64,
    ) -> Addresses {
        let (registers, [address, _, scalar, buffer]) = (&mut self.registers, instruction.sources);
        let (description, scalar, offset) = (
            registers.value(buffer, 2),
            registers.value(scalar, 1),
            instruction.offset as u32,
        );
        let (base, stride) = (
            field(description, 0, 48).wrapping_add(scalar),
            field(description, 48, 14),
        );
        let second = if instruction.addr64 || instruction.idxen && instruction.offen {
            registers.row(address.skip(1), *lanes)
        } else {
            [0; 64]
        };
        if instruction.addr64 {
            return Addresses::from(|lane| {
                base.wrapping_add(u64::from(first[lane]) | u64::from(second[lane]) << 32)
                    .wrapping_add(offset.into())
            });
        }
        let (index, own) = if instruction.idxen {
            (first, second)
        } else {
            ([0; 64], first)
        };
        if field(description, 32, 16) == u64::from(SCRATCH) {
            // The lanes' words alternate, so a scalar offset is shared out among them.
            let start = (base as u32 / (registers.mask_words() * 32)).wrapping_add(offset);
            return Addresses::within(PRIVATE, |lane| start.wrapping_add(own[lane]));
        }
        if description >> 63 == 1 && stride != 0 {
            registers.refuse("a swizzled buffer other than scratch".into());
        }
        let (records, within) = (registers.value(buffer.skip(2), 1), |lane: usize| {
            u64::from(own[lane].wrapping_add(offset))
        });
        let outside = |&lane: &usize| {
            if stride == 0 {
                within(lane) + u64::from(access.bytes.min(4)) > records
            } else {
                u64::from(index[lane]) >= records
            }
        };
        *lanes = each_lane(*lanes)
            .filter(outside)
            .fold(*lanes, |all, lane| all & !(1 << lane));
        Addresses::from(|lane| base + u64::from(index[lane]) * stride + within(lane))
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

/// On GFX6, M0 holds the end of local memory.
fn check_limit(registers: &mut Registers, addresses: &Addresses, lanes: u64) {
    let limit = registers
        .is_written(register::M0)
        .then(|| registers.value(Operand::Scalar(register::M0), 1) as u32);
    let beyond = lanes & lanes_where(&addresses.0, |offset| offset >= limit.unwrap_or(0));
    if let Some(lane) = each_lane(beyond).next() {
        match limit {
            Some(limit) => registers.fault(
                Kind::OutOfBounds,
                lane,
                format!(
                    "reaches offset {} of local memory, where m0 ends it at {limit},",
                    addresses.0[lane]
                ),
            ),
            None => registers.fault(
                Kind::UnwrittenRegister,
                lane,
                "reaches local memory before m0 has been given its limit,".into(),
            ),
        }
    }
}

fn load(
    registers: &mut Registers,
    access: &Access,
    home: &Home,
    offsets: &[u32; 64],
    lanes: u64,
    to: Operand,
) {
    let Operand::Vector(first) = to else { return };
    let last = home.size.saturating_sub(access.bytes);
    let whole = access.bytes >= 4
        && home.size >= access.bytes
        && lanes & lanes_where(offsets, |offset| (offset > last) | (offset % 4 != 0)) == 0;
    for word in 0..access.bytes.div_ceil(4) {
        let index = (first + word) as usize;
        let unwritten = registers.unwritten[index];
        registers.unwritten[index] &= !lanes;
        let row = &mut registers.rows[index].0;
        if whole {
            let get = |lane: usize| {
                home.store.data.get(
                    (lane * home.stride + (offsets[lane] + word * 4) as usize) & !3,
                    4,
                ) as u32
            };
            match lanes {
                u64::MAX => *row = from_fn(get),
                _ => each_lane(lanes).for_each(|lane| row[lane] = get(lane)),
            }
            continue;
        }
        for lane in each_lane(lanes) {
            let mut value = home.get(
                lane,
                offsets[lane].saturating_add(word * 4),
                access.bytes.min(4),
            );
            if access.signed {
                value = signed_field(value.into(), 0, access.bytes * 8) as u32;
            }
            let old = if unwritten >> lane & 1 == 1 {
                JUNK
            } else {
                row[lane]
            };
            row[lane] = match access.half {
                None => value,
                Some(false) => old & 0xffff_0000 | value & 0xffff,
                Some(true) => old & 0xffff | value << 16,
            };
        }
    }
}

fn store(
    registers: &mut Registers,
    access: &Access,
    home: &Home,
    offsets: &[u32; 64],
    lanes: u64,
    from: Operand,
) {
    let shift = if access.half == Some(true) { 16 } else { 0 };
    for word in 0..access.bytes.div_ceil(4) {
        let row = registers.row(from.skip(word), lanes);
        let put = |lane: usize, bytes: usize| {
            home.store.write(
                lane * home.stride + (offsets[lane] + word * 4) as usize,
                bytes,
                (row[lane] >> shift).into(),
                0,
            )
        };
        match (access.bytes, lanes) {
            (4.., u64::MAX) => (0..64).for_each(|lane| put(lane, 4)),
            _ => each_lane(lanes).for_each(|lane| put(lane, access.bytes.min(4) as usize)),
        }
    }
}

fn atomic(
    registers: &mut Registers,
    instruction: &Instruction,
    access: &Access,
    home: &Home,
    offsets: &[u32; 64],
    lanes: u64,
) {
    let (Action::Atomic { update, two }, words) = (access.action, access.bytes / 4) else {
        return;
    };
    let data = instruction.sources[1];
    let second = match access.space {
        _ if !two => Operand::None,
        Space::Local => instruction.sources[2],
        _ => data.skip(words),
    };
    let mut olds = [[0; 64]; 2];
    for lane in each_lane(lanes) {
        let (at, bytes) = (
            lane * home.stride + offsets[lane] as usize,
            access.bytes as usize,
        );
        let (old, [a, b]) = (
            home.store.data.get(at, bytes),
            [data, second].map(|operand| registers.lane_value(operand, words, lane)),
        );
        home.store
            .write(at, bytes, update(old, a, b, access.bytes * 8), 0);
        (olds[0][lane], olds[1][lane]) = (old as u32, (old >> 32) as u32);
    }
    if let (Operand::Vector(first), true) = (instruction.result, instruction.glc) {
        for (index, old) in (first as usize..).zip(&olds[..words as usize]) {
            registers.unwritten[index] &= !lanes;
            each_lane(lanes).for_each(|lane| registers.rows[index].0[lane] = old[lane]);
        }
    }
}
