//! Trying candidates side by side, with the same answer as trying them in turn.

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
                if place >= count || best.is_some() {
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
/// true of them all.
pub fn minimise<T: Clone + Send + Sync>(
    mut items: Vec<T>,
    cancel: &Cancel,
    holds: impl Fn(&[T], &Cancel) -> Result<bool> + Sync,
) -> Result<Vec<T>> {
    let mut chunk = items.len();
    let mut shrunk = false;
    while chunk > 0 && !items.is_empty() {
        let mut start = 0;
        while start < items.len() {
            let without = |place: usize| {
                let from = start + place * chunk;
                [&items[..from], &items[(from + chunk).min(items.len())..]].concat()
            };
            let found = first_success(
                (items.len() - start).div_ceil(chunk),
                cancel,
                |place, cancel| {
                    let rest = without(place);
                    Ok(holds(&rest, cancel)?.then_some(rest))
                },
            )?;
            let Some((place, rest)) = found else { break };
            shrunk |= chunk == 1 && start + place > 0;
            (items, start) = (rest, start + place * chunk);
        }
        // Taking one item may free one that was tried before it.
        chunk = if chunk > 1 {
            chunk.min(items.len()).div_ceil(2)
        } else {
            usize::from(std::mem::take(&mut shrunk))
        };
    }
    Ok(items)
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
}
