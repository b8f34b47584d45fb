//! Shares a launch's groups out among threads, all of which stop once one of them has to.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rayon::prelude::*;

use super::Stop;
use crate::launch::Grid;

pub struct Groups {
    count: u64,
    parallel: bool,
    next: AtomicU64,
    stopped: AtomicBool,
}

impl Groups {
    pub fn are_worth_threads(grid: &Grid) -> bool {
        grid.group_count() > 1 && grid.size() > 256 && rayon::current_num_threads() > 1
    }

    pub fn new(grid: &Grid, parallel: bool) -> Self {
        Self {
            count: grid.group_count(),
            parallel,
            next: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
        }
    }

    /// Calls `work` once on each thread, and gives the reason for which the launch stopped.
    pub fn run(&self, work: impl Fn() -> Result<(), Stop> + Sync) -> Result<(), Stop> {
        let work = || {
            work()
                .inspect_err(|_| self.stopped.store(true, Relaxed))
                .err()
        };
        let stops: Vec<Stop> = match self.parallel {
            true => (0..rayon::current_num_threads())
                .into_par_iter()
                .filter_map(|_| work())
                .collect(),
            false => work().into_iter().collect(),
        };
        // A thread that another one stopped has nothing to tell.
        let cause = stops
            .into_iter()
            .min_by_key(|stop| *stop == Stop::Cancelled);
        cause.map_or(Ok(()), Err)
    }

    /// The numbers of the groups that fall to the calling thread, taken a few at a time.
    pub fn share(&self) -> impl Iterator<Item = u64> {
        let (count, batch) = (self.count, (self.count / 256).clamp(1, 64));
        std::iter::repeat_with(move || self.next.fetch_add(batch, Relaxed))
            .take_while(move |&first| first < count)
            .flat_map(move |first| first..count.min(first + batch))
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }
}
