//! What a wave finds in its registers as it starts.

use super::space::{ARGUMENTS, DISPATCH, QUEUE, SCRATCH, scribble};
use super::wave::{Group, Wave};
use crate::exec::each_lane;
use crate::gcn::meaning::field;
use crate::gcn::{Given, Operand, register};

/// A buffer descriptor for scratch: swizzled, unbounded, and with each lane's number added.
pub const SCRATCH_BUFFER: [u32; 4] = [0, 1 << 31 | SCRATCH, u32::MAX, 0x00e8_f000];

impl Wave<'_> {
    pub fn begin(&mut self, group: &Group, index: usize) {
        let (run, registers) = (group.run, &mut self.registers);
        let (descriptor, grid) = (&run.descriptor, run.dispatch.grid);
        (self.index, self.next, self.mode, self.indexing, self.steps) =
            (index, run.entry, descriptor.mode, 0, 0);
        registers.clear();
        (registers.group, registers.first) =
            (group.index, index as u64 * u64::from(descriptor.wave_size));
        let lanes = field(
            registers.all,
            0,
            (grid.group_size() - registers.first) as u32,
        );
        registers.set(Operand::Scalar(register::EXEC), 2, lanes);

        for &(given, first) in &descriptor.given {
            for word in 0..given.words() {
                let pointer = |high: u32| [0, high][word as usize];
                let value = match given {
                    Given::ScratchBuffer => SCRATCH_BUFFER[word as usize],
                    Given::DispatchPacket => pointer(DISPATCH),
                    Given::Queue => pointer(QUEUE),
                    Given::Arguments => pointer(ARGUMENTS),
                    Given::FlatScratch => pointer(SCRATCH),
                    Given::DispatchId | Given::ScratchOffset => 0,
                    Given::ScratchSize => run.space.private_size,
                    Given::GroupCount(axis) => grid.groups()[axis] as u32,
                    Given::GroupId(axis) => group.id[axis] as u32,
                    Given::GroupInfo => u32::from(index == 0) << 31 | run.local_ids.len() as u32,
                    Given::Preloaded { first, .. } => {
                        let arguments = run
                            .space
                            .region(ARGUMENTS)
                            .filter(|region| (first + word) * 4 < region.size);
                        arguments.map_or(0, |region| {
                            region.store.data.get((first + word) as usize * 4, 4) as u32
                        })
                    }
                };
                registers.load_word(first + word, value);
            }
        }
        let ids = &run.local_ids[index][..descriptor.ids];
        if run.dispatch.executable.object.chip.is_cdna2() {
            let packed =
                std::array::from_fn(|lane| ids.iter().rfold(0, |all, id| all << 10 | id[lane]));
            registers.set_row(Operand::Vector(0), lanes, &packed);
        } else {
            (0..)
                .zip(ids)
                .for_each(|(axis, id)| registers.set_row(Operand::Vector(axis), lanes, id));
        }
        for start in each_lane(if descriptor.private_size > 0 {
            lanes
        } else {
            0
        })
        .map(|lane| lane * run.space.private_size as usize)
        {
            scribble(
                &self.private,
                start..start + descriptor.private_size as usize,
            );
        }
    }
}
