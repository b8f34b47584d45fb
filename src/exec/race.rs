//! Finds data races with one word of state for each few bytes of memory.
//!
//! Two accesses race if different work-items make them, their kinds conflict, and no barrier lies
//! between; none ever lies between two groups. So a cell need only know who has touched it since
//! the last barrier and how, and how it has ever been touched. Writing the value that another write
//! put there is let pass.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Read = 1,
    /// An atomic or volatile read.
    Watch = 2,
    Atomic = 4,
    Write = 8,
}

// A cell, from its lowest bit: recent kinds, all kinds, item, barrier count, two flags, group.
const ITEM: u64 = 0x7ff << 8;
const EPOCH: u64 = 0x7_ffff << 19;
/// Another item has watched since the last barrier; another group has ever watched. Watching
/// conflicts only with a write, so it must not make the cell's other accesses those of "several".
const ITEM_WATCHED: u64 = 1 << 38;
const GROUP_WATCHED: u64 = 1 << 39;
const WATCH: u64 = Touch::Watch as u64;
const GROUP: u64 = 0xff_ffff << 40;
const WHO: u64 = ITEM | EPOCH | GROUP;

/// A field of all ones stands for "several".
pub const MOST_GROUPS: u64 = (GROUP >> 40) - 1;
pub const LARGEST_GROUP: u64 = 1024;

/// Who makes an access, and after how many barriers.
#[derive(Clone, Copy)]
pub struct Stamp(u64);

impl Stamp {
    pub fn new(group: u64, barriers: u64, item: u64) -> Self {
        Self((group + 1) << 40 | (barriers << 19) & EPOCH | item << 8)
    }

    /// That of a later item of the same group.
    #[inline(always)]
    pub fn plus(self, items: usize) -> Self {
        Self(self.0 + ((items as u64) << 8))
    }
}

/// The earlier access of a race.
pub struct Earlier {
    /// Its group and its item, unless there were several.
    pub by: Option<(u64, u64)>,
    pub wrote: bool,
    /// What the caller gave as its mark.
    pub mark: Option<u32>,
}

pub struct Cells {
    cells: Box<[AtomicU64]>,
    /// Empty unless races are to be explained.
    marks: Box<[AtomicU32]>,
    /// A cell covers two to this many bytes. Too coarse a cell can only see a race too many.
    shift: u32,
    /// Other threads use it too.
    shared: bool,
    /// It serves one group after another, as local memory does.
    reused: bool,
}

impl Cells {
    pub fn new(size: usize, grain: usize, explained: bool, shared: bool, reused: bool) -> Self {
        let count = size.div_ceil(grain);
        let marks = bytemuck::zeroed_slice_box(if explained { count } else { 0 });
        Self {
            cells: bytemuck::zeroed_slice_box(count),
            marks,
            shift: grain.ilog2(),
            shared,
            reused,
        }
    }

    /// `unchanged` tells whether a write leaves the bytes as they are.
    #[inline(always)]
    pub fn touch(
        &self,
        at: usize,
        bytes: usize,
        touch: Touch,
        stamp: Stamp,
        mark: u32,
        unchanged: impl Fn() -> bool,
    ) -> Result<(), Earlier> {
        let (kind, mut place) = (touch as u64, at >> self.shift);
        let conflicting = match touch {
            Touch::Read => 12,
            Touch::Watch => 8,
            Touch::Atomic => 9,
            Touch::Write => 15,
        };
        while place <= (at + bytes - 1) >> self.shift {
            let old = self.cells[place].load(Relaxed);
            let differs = (old ^ stamp.0) & WHO;
            let (seen, new) = if old == 0 || self.reused && differs & GROUP != 0 {
                (0, stamp.0)
            } else if differs & GROUP != 0 {
                match (old >> 4) & 15 {
                    seen if kind == WATCH => (seen, old | GROUP_WATCHED),
                    WATCH => (WATCH, stamp.0 | old & 0xf0 | GROUP_WATCHED),
                    seen => (seen, old | GROUP),
                }
            } else if differs & EPOCH != 0 {
                (0, stamp.0 | old & (0xf0 | GROUP_WATCHED))
            } else if differs != 0 {
                match old & 15 {
                    seen if kind == WATCH => (seen, old | ITEM_WATCHED),
                    WATCH => (WATCH, stamp.0 | old & !WHO | ITEM_WATCHED),
                    seen => (seen, old | ITEM),
                }
            } else {
                (0, old)
            };
            let watched = new & (ITEM_WATCHED | GROUP_WATCHED) != 0;
            let seen = seen | if watched { WATCH } else { 0 };
            if seen & conflicting != 0 && !(touch == Touch::Write && seen == kind && unchanged()) {
                return Err(self.earlier(place, old, seen));
            }
            let new = new | kind | kind << 4;
            if new != old {
                if !self.shared {
                    self.cells[place].store(new, Relaxed);
                } else if self.cells[place]
                    .compare_exchange(old, new, Relaxed, Relaxed)
                    .is_err()
                {
                    continue;
                }
                // A write is what a later access most likely races with.
                if let Some(own) = self
                    .marks
                    .get(place)
                    .filter(|_| touch == Touch::Write || new & 8 == 0)
                {
                    own.store(mark, Relaxed);
                }
            }
            place += 1;
        }
        Ok(())
    }

    #[cold]
    fn earlier(&self, place: usize, old: u64, seen: u64) -> Earlier {
        let unnamed_watcher = seen == WATCH && old & (ITEM_WATCHED | GROUP_WATCHED) != 0;
        let by = (old & GROUP != GROUP && old & ITEM != ITEM && !unnamed_watcher)
            .then(|| ((old >> 40) - 1, (old & ITEM) >> 8));
        Earlier {
            by,
            wrote: seen & 12 != 0 && (old & 12 != 0 || by.is_none()),
            mark: self.marks.get(place).map(|mark| mark.load(Relaxed)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 20_000, failure_persistence: None, ..Default::default() })]
        /// Against every pair of accesses. Groups run one after another, and time moves on in each.
        #[test]
        fn a_race_is_found_exactly_when_a_pair_races(mut accesses in proptest::collection::vec((0..2u64, 0..3u64, 0..3u64, 0..4usize), 1..7)) {
            accesses.sort_by_key(|&(group, barriers, ..)| (group, barriers));
            let kinds = [Touch::Read, Touch::Watch, Touch::Atomic, Touch::Write];
            let cells = Cells::new(4, 4, false, false, false);
            let found = accesses.iter().any(|&(group, barriers, item, kind)| cells.touch(0, 4, kinds[kind], Stamp::new(group, barriers, item), 0, || false).is_err());
            let races = accesses.iter().any(|a| accesses.iter().any(|b| (a.0 != b.0 || a.1 == b.1 && a.2 != b.2) && (a.3 == 3 || (a.3, b.3) == (2, 0))));
            proptest::prop_assert_eq!(found, races);
        }
    }
}
