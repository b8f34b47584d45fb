//! Each lane's address, as every kind of memory instruction works it out from its operands.

use std::array::from_fn;

use super::lanes_where;
use crate::exec::emulator::registers::Registers;
use crate::exec::emulator::space::{PRIVATE, SCRATCH, SHARED};
use crate::exec::emulator::wave::Wave;
use crate::exec::{Kind, each_lane};
use crate::gcn::meaning::{Access, Space, field};
use crate::gcn::{Generation, Instruction, Operand, register};

/// In each lane, the low and the high word of a flat address.
pub(super) struct Addresses(pub [u32; 64], pub [u32; 64]);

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

impl Wave<'_> {
    /// The lanes that a buffer's range check turns off leave `lanes`.
    #[inline(always)]
    pub(super) fn addresses(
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
