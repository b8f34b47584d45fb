//! What a kernel says of itself: its registers, its memory, and what a wave finds as it starts.

use super::meaning::field;
use super::{Chip, Generation};

/// What a wave can be given in its first scalar registers, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Given {
    ScratchBuffer,
    DispatchPacket,
    Queue,
    Arguments,
    DispatchId,
    FlatScratch,
    ScratchSize,
    GroupCount(usize),
    /// So many words of the arguments, from this one on.
    Preloaded {
        first: u32,
        count: u32,
    },
    GroupId(usize),
    GroupInfo,
    ScratchOffset,
}

impl Given {
    pub fn words(self) -> u32 {
        match self {
            Self::ScratchBuffer => 4,
            Self::DispatchPacket
            | Self::Queue
            | Self::Arguments
            | Self::DispatchId
            | Self::FlatScratch => 2,
            Self::Preloaded { count, .. } => count,
            _ => 1,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Descriptor {
    pub name: String,
    /// The address of its first instruction.
    pub entry: u64,
    /// Bytes for a group, and for a work-item.
    pub local_size: u32,
    pub private_size: u32,
    /// The stack may grow past that.
    pub dynamic_stack: bool,
    pub wave_size: u32,
    /// How many scalar, vector and accumulation registers a wave has.
    pub registers: (u32, u32, u32),
    /// Each with its first register.
    pub given: Vec<(Given, u32)>,
    /// How many of a work-item's three ids it is given.
    pub ids: usize,
    /// The MODE register.
    pub mode: u32,
}

/// The sizes of a kernel descriptor, and of the `amd_kernel_code_t` that came before it and that Mesa uses.
pub(super) const SIZE: usize = 64;
pub(super) const HEADER_SIZE: usize = 256;

impl Descriptor {
    /// `bytes` lie at `address`, and their length says which of the two they are.
    pub(super) fn read(name: &str, address: u64, bytes: &[u8], chip: &Chip) -> Self {
        let number = |at: usize, size: usize| {
            bytes[at..at + size]
                .iter()
                .rfold(0, |all, &byte| all << 8 | u64::from(byte))
        };
        let header = bytes.len() == HEADER_SIZE;
        let part = |at: usize, first: u32, count: u32| field(number(at, 4), first, count) as u32;
        let (first, second, properties) = (48, 52, 56);
        let wave_size = if part(properties, 10, 1) == 1 && chip.generation == Generation::Gfx10 {
            32
        } else {
            64
        };
        let granule = if wave_size == 32 || chip.is_cdna2() {
            8
        } else {
            4
        };
        let vectors = (part(first, 0, 6) + 1) * granule;
        let plain = if chip.is_cdna2() && !header {
            vectors.min((part(44, 0, 6) + 1) * 4)
        } else {
            vectors
        };
        let scalars = if chip.generation == Generation::Gfx10 {
            106
        } else {
            (part(first, 6, 4) + 1) * 8
        };

        let user = [
            Given::ScratchBuffer,
            Given::DispatchPacket,
            Given::Queue,
            Given::Arguments,
            Given::DispatchId,
            Given::FlatScratch,
            Given::ScratchSize,
            Given::GroupCount(0),
            Given::GroupCount(1),
            Given::GroupCount(2),
        ];
        let user = (0..)
            .zip(user)
            .filter(|&(bit, _)| part(properties, bit, 1) == 1)
            .map(|(_, given)| given);
        let preloaded = (!header).then(|| Given::Preloaded {
            count: part(properties, 16, 7).min(32),
            first: part(properties, 23, 9),
        });
        let system = [
            (7, Given::GroupId(0)),
            (8, Given::GroupId(1)),
            (9, Given::GroupId(2)),
            (10, Given::GroupInfo),
            (0, Given::ScratchOffset),
        ];
        let system = system
            .into_iter()
            .filter(|&(bit, _)| part(second, bit, 1) == 1)
            .map(|(_, given)| given);
        let place = |next: &mut u32, given: Given| {
            Some((given, std::mem::replace(next, *next + given.words())))
        };
        Self {
            name: name.into(),
            entry: address.wrapping_add(number(16, 8)),
            local_size: number(if header { 64 } else { 0 }, 4) as u32,
            private_size: number(if header { 60 } else { 4 }, 4) as u32,
            dynamic_stack: part(properties, if header { 20 } else { 11 }, 1) == 1,
            wave_size,
            registers: (
                scalars,
                plain,
                if chip.is_cdna2() && !header {
                    vectors - plain
                } else {
                    vectors
                },
            ),
            given: user
                .chain(preloaded)
                .scan(0, place)
                .chain(system.scan(part(second, 1, 5), place))
                .collect(),
            ids: (part(second, 11, 2) as usize + 1).min(3),
            mode: part(first, 12, 8) | part(first, 21, 1) << 8 | part(first, 23, 1) << 9,
        }
    }
}
