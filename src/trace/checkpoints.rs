//! Keeps a phase's checkpoints within a bound of memory, and evenly spread.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::toolchain::Checkpoint;

/// For each phase. A checkpoint holds the pages that the compile wrote between it and the next.
const MEMORY: u64 = 1150 << 20;
/// For a phase of which only a few steps are looked at.
const LITTLE_MEMORY: u64 = 500 << 20;
/// For all phases of all traces together; a later one makes do with what is left.
const ALL_MEMORY: u64 = 1500 << 20;
const MOST: usize = 64;
const FEWEST: usize = 2;

static HELD: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub(super) struct Checkpoints {
    kept: Vec<Checkpoint>,
    /// What each held when it was last measured.
    bytes: Vec<u64>,
    added: usize,
    /// Its part of `HELD`.
    counted: u64,
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        HELD.fetch_sub(self.counted, Ordering::Relaxed);
    }
}

impl Checkpoints {
    /// Gives those that are now kept. To make room, it drops the one whose loss leaves the shortest gap.
    pub fn add(&mut self, new: Checkpoint, browsed: bool) -> Vec<Checkpoint> {
        // Measuring takes milliseconds: the one that has just stopped sharing with the compile, and one other in turn.
        self.added += 1;
        for place in self
            .kept
            .len()
            .checked_sub(1)
            .into_iter()
            .flat_map(|last| [last, self.added % (last + 1)])
        {
            self.bytes[place] = self.kept[place].server.memory().unwrap_or(0);
        }
        self.kept.push(new);
        self.bytes.push(self.bytes.last().copied().unwrap_or(0));
        let others = HELD.fetch_sub(self.counted, Ordering::Relaxed) - self.counted;
        let own = if browsed { MEMORY } else { LITTLE_MEMORY };
        let room = own.min(ALL_MEMORY.saturating_sub(others));
        while self.kept.len() > MOST
            || self.kept.len() > FEWEST && self.bytes.iter().sum::<u64>() > room
        {
            let gap = |place: &usize| self.kept[place + 1].elapsed - self.kept[place - 1].elapsed;
            let place = (1..self.kept.len() - 1)
                .min_by_key(gap)
                .expect("there are several");
            self.kept.remove(place);
            self.bytes.remove(place);
        }
        self.counted = self.bytes.iter().sum();
        HELD.fetch_add(self.counted, Ordering::Relaxed);
        self.kept.clone()
    }
}
