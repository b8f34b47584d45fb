//! Keeps the checkpoints of all compiles within one bound of memory, and evenly spread.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::toolchain::Checkpoint;

/// A checkpoint holds the pages that the compile wrote between it and the next.
const MEMORY: u64 = 1500 << 20;
/// For one run of `opt` or `llc`.
const MOST: usize = 64;

struct Kept {
    checkpoint: Checkpoint,
    /// What it held when it was last measured.
    bytes: u64,
}

struct Run {
    kept: Vec<Kept>,
    /// Many of its steps will be looked at, and not just a few.
    browsed: bool,
}

struct Pool {
    runs: BTreeMap<u64, Run>,
    added: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    runs: BTreeMap::new(),
    added: 0,
});

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().expect("no holder panics")
}

impl Run {
    /// The checkpoint whose loss leaves the shortest gap, with how much that gap matters. The first and the last stay.
    fn spare(&self) -> Option<(Duration, usize)> {
        let gaps = self
            .kept
            .windows(3)
            .map(|three| three[2].checkpoint.elapsed - three[0].checkpoint.elapsed);
        gaps.map(|gap| if self.browsed { gap } else { gap / 6 })
            .zip(1..)
            .min()
    }

    fn remove(&mut self, place: usize) {
        // Most of its pages were shared with its neighbours.
        let gone = self.kept.remove(place);
        self.kept[place].bytes += gone.bytes / 2;
    }
}

impl Pool {
    fn all(&mut self) -> impl Iterator<Item = &mut Kept> {
        self.runs.values_mut().flat_map(|run| &mut run.kept)
    }

    fn make_room(&mut self) {
        while self.all().map(|kept| kept.bytes).sum::<u64>() > MEMORY {
            let spares = self
                .runs
                .values_mut()
                .filter_map(|run| Some((run.spare()?, run)));
            let Some(((_, place), run)) = spares.min_by_key(|(spare, _)| *spare) else {
                return;
            };
            run.remove(place);
        }
    }
}

/// Those of one run of `opt` or `llc`. They end when it is dropped, or to make room for others.
#[derive(Debug)]
pub struct Checkpoints(u64);

impl Drop for Checkpoints {
    fn drop(&mut self) {
        pool().runs.remove(&self.0);
    }
}

impl Checkpoints {
    pub fn new(browsed: bool) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (key, kept) = (NEXT.fetch_add(1, Ordering::Relaxed), Vec::new());
        pool().runs.insert(key, Run { kept, browsed });
        Self(key)
    }

    /// In order.
    pub fn all(&self) -> Vec<Checkpoint> {
        let pool = pool();
        pool.runs[&self.0]
            .kept
            .iter()
            .map(|kept| kept.checkpoint.clone())
            .collect()
    }

    pub fn add(&self, checkpoint: Checkpoint) {
        let measure = |kept: &mut Kept| kept.bytes = kept.checkpoint.server.memory().unwrap_or(0);
        // Measuring takes milliseconds: one in turn, and the one that has just stopped sharing with the compile.
        let mut pool = pool();
        pool.added += 1;
        let turn = pool.added % pool.all().count().max(1);
        pool.all().nth(turn).into_iter().for_each(measure);
        let run = pool
            .runs
            .get_mut(&self.0)
            .expect("it is there until this is dropped");
        run.kept.last_mut().into_iter().for_each(measure);
        let bytes = run.kept.last().map_or(0, |last| last.bytes);
        run.kept.push(Kept { checkpoint, bytes });
        if let Some((_, place)) = run.spare().filter(|_| run.kept.len() > MOST) {
            run.remove(place);
        }
        pool.make_room();
    }
}
