//! Moves data between registers and one object, for lanes whose addresses have been checked.

use std::array::from_fn;
use std::ops::Range;

use super::lanes_where;
use crate::exec::each_lane;
use crate::exec::emulator::registers::Registers;
use crate::exec::emulator::space::JUNK;
use crate::exec::memory::Store;
use crate::gcn::meaning::{Access, Action, Space, field, signed_field};
use crate::gcn::{Instruction, Operand};

/// The object that some lanes reach.
pub(super) struct Home<'a> {
    pub store: &'a Store,
    pub size: u32,
    /// How far apart the lanes' own parts lie.
    pub stride: usize,
    pub writable: Option<&'a [Range<u32>]>,
}

impl Home<'_> {
    /// One to four bytes, of which those past the end are junk.
    pub(super) fn get(&self, lane: usize, offset: u32, bytes: u32) -> u32 {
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

pub(super) fn load(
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

pub(super) fn store(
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

pub(super) fn atomic(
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
