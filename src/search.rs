//! Trying candidates side by side, with the same answer as trying them in turn.

use std::iter::successors;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use crate::worker::{Cancel, Cancelled};

/// The first of `count` candidates for which `attempt` gives something. Later ones are tried ahead
/// on the other cores, and cancelled once an earlier one has succeeded.
pub fn first_success<T: Send>(
    count: usize,
    cancel: &Cancel,
    attempt: impl Fn(usize, &Cancel) -> Result<Option<T>> + Sync,
) -> Result<Option<(usize, T)>> {
    let next = AtomicUsize::new(0);
    let best: Mutex<Option<(usize, Result<T>)>> = Mutex::new(None);
    let running: Mutex<Vec<(usize, Cancel)>> = Mutex::default();
    let work = || {
        loop {
            let own = cancel.child();
            let place = {
                let best = best.lock().expect("no holder panics");
                let place = next.fetch_add(1, Ordering::Relaxed);
                if place >= count || best.is_some() || cancel.is_cancelled() {
                    return;
                }
                running
                    .lock()
                    .expect("no holder panics")
                    .push((place, own.clone()));
                place
            };
            let result = attempt(place, &own).transpose();
            let mut best = best.lock().expect("no holder panics");
            let mut running = running.lock().expect("no holder panics");
            running.retain(|(other, _)| *other != place);
            if let Some(result) =
                result.filter(|_| best.as_ref().is_none_or(|(found, _)| place < *found))
            {
                running
                    .iter()
                    .filter(|(other, _)| *other > place)
                    .for_each(|(_, later)| later.cancel());
                *best = Some((place, result));
            }
        }
    };
    std::thread::scope(|scope| {
        (1..rayon::current_num_threads().min(count)).for_each(|_| drop(scope.spawn(work)));
        work();
    });
    if cancel.is_cancelled() {
        return Err(Cancelled.into());
    }
    best.into_inner()
        .expect("no holder panics")
        .map(|(place, result)| Ok((place, result?)))
        .transpose()
}

/// Items, and the test that what is left of them must pass.
struct Cutter<'a, T, H> {
    items: Vec<T>,
    holds: H,
    cancel: &'a Cancel,
}

impl<T: Clone + Send + Sync, H: Fn(&[T], &Cancel) -> Result<bool> + Sync> Cutter<'_, T, H> {
    /// Takes out the first of these stretches that can go, and gives it.
    fn cut(
        &mut self,
        stretches: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Option<Range<usize>>> {
        let stretches = Vec::from_iter(stretches);
        let found = first_success(stretches.len(), self.cancel, |place, cancel| {
            let Range { start, end } = stretches[place];
            let rest = [&self.items[..start], &self.items[end..]].concat();
            Ok((self.holds)(&rest, cancel)?.then_some(rest))
        })?;
        Ok(found.map(|(place, rest)| {
            self.items = rest;
            stretches[place].clone()
        }))
    }

    /// Taking one item may free one that was tried before it, as the last `stale` were.
    fn finish(mut self, mut stale: usize) -> Result<Vec<T>> {
        loop {
            let count = self.items.len();
            if self
                .cut((count - stale..count).map(|place| place..place + 1))?
                .is_none()
            {
                return Ok(self.items);
            }
            stale = count - 1;
        }
    }
}

/// A part of `items` for which `holds` is true, and from which no one item can be taken. It must be
/// true of them all.
pub fn minimise<T: Clone + Send + Sync>(
    items: Vec<T>,
    cancel: &Cancel,
    holds: impl Fn(&[T], &Cancel) -> Result<bool> + Sync,
) -> Result<Vec<T>> {
    // From the end: the items past `open` are needed, and the last `stale` were found so before the latest cut.
    let (mut open, mut stale, mut stride) = (items.len(), 0, items.len());
    let mut cutter = Cutter {
        items,
        holds,
        cancel,
    };
    while open > 0 {
        let lengths = successors(Some(stride.min(open)), |length| Some(length / 2));
        let lengths = lengths.take_while(|&length| length > 0);
        match cutter.cut(lengths.map(|length| open - length..open))? {
            Some(gone) => {
                (open, stride) = (gone.start, gone.len() * 2);
                stale = cutter.items.len() - open;
            }
            None => (open, stride) = (open - 1, 2),
        }
    }
    cutter.finish(stale)
}

/// As [`minimise`], in fewer tries where few items are needed and those tend to come first. `None`
/// if `holds` is not even true of them all.
///
/// The last item of the shortest head that will do is needed. So is that of the shortest head that
/// will do together with it, and so on.
pub fn minimise_ranked<T: Clone + Send + Sync>(
    items: Vec<T>,
    cancel: &Cancel,
    holds: impl Fn(&[T], &Cancel) -> Result<bool> + Sync,
) -> Result<Option<Vec<T>>> {
    let count = items.len();
    let mut cutter = Cutter {
        items,
        holds,
        cancel,
    };
    let heads = successors(Some(0), |kept| Some((kept * 2).max(6)));
    let mut heads = Vec::from_iter(heads.take_while(|&kept| kept < count).chain([count]));
    // A head shorter than `low` will not do, and the items past `open` are needed.
    let (mut low, mut open, mut stale) = (0, count, 0);
    for round in 0.. {
        let gone = cutter.cut(heads.iter().map(|&kept| kept..open))?;
        match gone {
            Some(gone) => (open, stale) = (gone.start, cutter.items.len() - gone.start),
            None if round == 0 => return Ok(None),
            None => {}
        }
        low = heads
            .iter()
            .rfind(|&&kept| kept < open)
            .map_or(low, |kept| kept + 1);
        if low == open && open > 0 {
            (low, open) = (0, open - 1);
        }
        if open == 0 {
            break;
        }
        // Thirds, however many cores there are, so that the answer is the same on every machine.
        heads = Vec::from([1, 2].map(|third| low + (open - low) * third / 3));
        heads.dedup();
    }
    cutter.finish(stale).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_success_wins_however_slow_it_is() {
        let attempt = |place: usize, _: &Cancel| {
            std::thread::sleep(std::time::Duration::from_millis(if place == 3 {
                30
            } else {
                0
            }));
            Ok((place >= 3).then_some(place * 2))
        };
        assert_eq!(
            first_success(50, &Cancel::new(), attempt).unwrap(),
            Some((3, 6))
        );
    }

    #[test]
    fn only_what_is_needed_is_left() {
        for needed in [vec![], vec![0], vec![5, 6, 30], vec![36]] {
            let holds = |items: &[u64]| needed.iter().all(|item| items.contains(item));
            for left in both_ways(37, holds) {
                assert_eq!(left, needed);
            }
        }
        let never = minimise_ranked(vec![1, 2], &Cancel::new(), |_, _| Ok(false));
        assert_eq!(never.unwrap(), None);
    }

    #[test]
    fn no_item_is_left_that_can_go_whatever_the_test() {
        for seed in 0..200 {
            let holds = |items: &[u64]| {
                let set = items.iter().fold(0, |all, item| all | 1 << item);
                items.len() == 12 || fastrand::Rng::with_seed(seed << 12 | set).u8(..3) == 0
            };
            for left in both_ways(12, holds) {
                assert!(holds(&left));
                for place in 0..left.len() {
                    assert!(
                        !holds(&[&left[..place], &left[place + 1..]].concat()),
                        "{seed}"
                    );
                }
            }
        }
    }

    fn both_ways(count: u64, holds: impl Fn(&[u64]) -> bool + Sync) -> [Vec<u64>; 2] {
        let (items, cancel) = (Vec::from_iter(0..count), Cancel::new());
        let holds = |items: &[u64], _: &Cancel| Ok(holds(items));
        [
            minimise(items.clone(), &cancel, holds).unwrap(),
            minimise_ranked(items, &cancel, holds).unwrap().unwrap(),
        ]
    }
}
