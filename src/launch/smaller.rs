//! Launches that are a little smaller than a given one, for the reducer to try.

use super::{Buffer, Data, Launch};

/// How many of a buffer's elements are tried as zero one by one.
const SINGLY: usize = 64;

fn cut(buffer: &mut Buffer, from: usize, size: usize) {
    buffer.size = size;
    buffer.initial = buffer.initial.take().map(|data| Data {
        bytes: data.bytes[from..from + size].to_vec().into(),
        ..data
    });
}

impl Launch {
    /// The boldest first. It must have a local size, and expect nothing.
    pub fn smaller(&self) -> Vec<Self> {
        let mut all = Vec::new();
        let mut offer = |change: &dyn Fn(&mut Self)| {
            let mut launch = self.clone();
            change(&mut launch);
            all.extend((launch != *self).then_some(launch));
        };
        for axis in (0..self.dimensions).filter(|&axis| self.global[axis] > 1) {
            let (whole, own) = (self.global[axis], self.local.map_or(1, |local| local[axis]));
            for wanted in [whole / 2, whole - 1] {
                let size = if wanted > own {
                    wanted / own * own
                } else {
                    wanted
                };
                // Its first work-items, alone or with their share of each buffer; or its last ones.
                for share in [Some(0), Some(whole - size), None] {
                    offer(&|launch| {
                        launch.global[axis] = size;
                        launch
                            .local
                            .iter_mut()
                            .for_each(|local| local[axis] = own.min(size));
                        for (_, buffer) in launch.buffers_mut() {
                            if let Some(first) = share.filter(|_| {
                                buffer.size.is_multiple_of(whole as usize * buffer.grain())
                            }) {
                                let each = buffer.size / whole as usize;
                                cut(buffer, first as usize * each, size as usize * each);
                            }
                        }
                    });
                }
            }
        }
        for (place, buffer) in self.buffers() {
            let mut change = |change: &dyn Fn(&mut Buffer)| {
                offer(&|launch| {
                    launch
                        .buffers_mut()
                        .filter(|(own, _)| *own == place)
                        .for_each(|(_, buffer)| change(buffer))
                })
            };
            let (grain, count) = (buffer.grain(), buffer.size / buffer.grain());
            for kept in [count / 2, count - count.div_ceil(16)]
                .into_iter()
                .filter(|&kept| kept > 0)
            {
                change(&|buffer| cut(buffer, 0, kept * grain));
            }
            let singles = (0..count)
                .filter(|_| count <= SINGLY)
                .map(|element| element..element + 1);
            for zeros in [0..count, 0..count / 2, count / 2..count]
                .into_iter()
                .chain(singles)
            {
                change(&|buffer| {
                    buffer.initial.iter_mut().for_each(|data| {
                        std::sync::Arc::make_mut(&mut data.bytes)
                            [zeros.start * grain..zeros.end * grain]
                            .fill(0)
                    })
                });
            }
        }
        all
    }
}

impl Buffer {
    /// The least that it can be cut by.
    fn grain(&self) -> usize {
        self.element
            .size()
            .max(self.initial.as_ref().map_or(1, |data| data.element.size()))
    }
}
