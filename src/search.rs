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

/// A part of `items` for which `holds` is true, and from which no one item can be taken. It must be
/// true of them all. The search is shortest when those that are needed come first.
pub fn minimise<T: Clone + Send + Sync>(
    mut items: Vec<T>,
    cancel: &Cancel,
    holds: impl Fn(&[T], &Cancel) -> Result<bool> + Sync,
) -> Result<Vec<T>> {
    // Takes out the first of these stretches that can go, and gives its length.
    let cut = |items: &mut Vec<T>, stretches: Vec<Range<usize>>| {
        let found = first_success(stretches.len(), cancel, |place, cancel| {
            let Range { start, end } = stretches[place];
            let rest = [&items[..start], &items[end..]].concat();
            Ok(holds(&rest, cancel)?.then_some(rest))
        })?;
        anyhow::Ok(found.map(|(place, rest)| {
            *items = rest;
            stretches[place].clone()
        }))
    };
    let heads = successors(Some(0), |kept| Some((kept * 2).max(6)));
    let tails = heads
        .take_while(|&kept| kept < items.len())
        .map(|kept| kept..items.len())
        .collect();
    cut(&mut items, tails)?;

    // From the end: the items past `open` are needed, and the last `stale` were found so before the latest cut.
    let (mut open, mut stale, mut stride) = (items.len(), 0, 2);
    while open > 0 {
        let lengths = successors(Some(stride.min(open)), |length| Some(length / 2));
        let stretches = lengths
            .take_while(|&length| length > 0)
            .map(|length| open - length..open)
            .collect();
        match cut(&mut items, stretches)? {
            Some(gone) => {
                (open, stride) = (gone.start, gone.len() * 2);
                stale = items.len() - open;
            }
            None => (open, stride) = (open - 1, 2),
        }
    }
    // Taking one item may free one that was tried before it.
    loop {
        let singles = (items.len() - stale..items.len()).map(|place| place..place + 1);
        if cut(&mut items, singles.collect())?.is_none() {
            return Ok(items);
        }
        stale = items.len();
    }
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
            let holds =
                |items: &[u32], _: &Cancel| Ok(needed.iter().all(|item| items.contains(item)));
            assert_eq!(
                minimise((0..37).collect(), &Cancel::new(), holds).unwrap(),
                needed
            );
        }
    }

    #[test]
    fn no_item_is_left_that_can_go_whatever_the_test() {
        for seed in 0..200 {
            let holds = |items: &[u64]| {
                let set = items.iter().fold(0, |all, item| all | 1 << item);
                items.len() == 12 || fastrand::Rng::with_seed(seed << 12 | set).u8(..3) == 0
            };
            let left = minimise((0..12).collect(), &Cancel::new(), |items, _| {
                Ok(holds(items))
            })
            .unwrap();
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
