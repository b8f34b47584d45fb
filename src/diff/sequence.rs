//! Alignment of two sequences in near-linear time, for statements, lines and passes alike.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::key::{self, Key};

/// Stretches up to this many cells are aligned optimally; longer ones are cut up first.
const MAX_CELLS: usize = 160 * 160;

/// The pairs of items whose key occurs exactly once on each side, in A's order.
pub fn unique(
    a: impl IntoIterator<Item = (Key, u32)>,
    b: impl IntoIterator<Item = (Key, u32)>,
) -> Vec<(u32, u32)> {
    #[derive(Clone, Copy, PartialEq)]
    enum Found {
        Never,
        Once(u32),
        Often,
    }
    let a: Vec<(Key, u32)> = a.into_iter().collect();
    if a.is_empty() {
        return Vec::new();
    }
    let mut in_b = FxHashMap::with_capacity_and_hasher(a.len(), Default::default());
    for &(key, _) in &a {
        (in_b.entry(key))
            .and_modify(|found| *found = Found::Often)
            .or_insert(Found::Never);
    }
    for (key, item) in b {
        in_b.entry(key).and_modify(|found| {
            *found = match found {
                Found::Never => Found::Once(item),
                _ => Found::Often,
            }
        });
    }
    let pair = |(key, x)| match in_b[&key] {
        Found::Once(y) => Some((x, y)),
        _ => None,
    };
    a.into_iter().filter_map(pair).collect()
}

/// Of pairs in A's order, the most that are in B's order too.
pub fn in_order(pairs: &[(u32, u32)]) -> Vec<(u32, u32)> {
    if pairs.is_sorted_by_key(|pair| pair.1) {
        return pairs.to_vec();
    }
    // `ends[n]` ends the run of length n + 1 that leaves most room for more.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = vec![None; pairs.len()];
    for (index, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].1 < pair.1);
        previous[index] = length.checked_sub(1).map(|shorter| ends[shorter]);
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let run = std::iter::successors(ends.last().copied(), |&index| previous[index]);
    let mut run: Vec<_> = run.map(|index| pairs[index]).collect();
    run.reverse();
    run
}

/// The stretches of both sides before, between and after pairs that are in order.
pub fn gaps(
    pairs: &[(u32, u32)],
    a: Range<u32>,
    b: Range<u32>,
) -> impl Iterator<Item = (Range<u32>, Range<u32>)> {
    let starts =
        std::iter::once((a.start, b.start)).chain(pairs.iter().map(|p| (p.0 + 1, p.1 + 1)));
    let ends = pairs.iter().copied().chain([(a.end, b.end)]);
    starts
        .zip(ends)
        .map(|(start, end)| (start.0..end.0, start.1..end.1))
}

/// Pairs positions of `a` and `b`, in order, for a high total `score`; 0 forbids a pair.
///
/// A long stretch is cut at runs of keys that occur once on each side, and failing that in the
/// middle. So the work is linear in the length, times a logarithm, whatever the input.
pub fn align(a: &[Key], b: &[Key], score: impl Fn(u32, u32) -> u32) -> Vec<(u32, u32)> {
    let mut pairs = Vec::new();
    let mut stretches = vec![(0..a.len() as u32, 0..b.len() as u32, 0)];
    let max_depth = 2 * (a.len() + b.len() + 1).ilog2();
    while let Some((mut xs, mut ys, depth)) = stretches.pop() {
        let is_long = |xs: &Range<u32>, ys: &Range<u32>| {
            xs.len() * ys.len() > MAX_CELLS && xs.len().min(ys.len()) > 8
        };
        let alike = |x: u32, y: u32| a[x as usize] == b[y as usize] && score(x, y) > 0;
        while is_long(&xs, &ys) && alike(xs.start, ys.start) {
            pairs.extend(xs.next().zip(ys.next()));
        }
        while is_long(&xs, &ys) && alike(xs.end - 1, ys.end - 1) {
            pairs.extend(xs.next_back().zip(ys.next_back()));
        }
        if !is_long(&xs, &ys) {
            align_optimally(xs, ys, &score, &mut pairs);
            continue;
        }

        let anchors = [8, 3, 1]
            .into_iter()
            .filter(|_| depth < max_depth)
            .find_map(|length| {
                let mut found = unique(runs(a, &xs, length), runs(b, &ys, length));
                found.retain(|&(x, y)| score(x, y) > 0);
                (!found.is_empty()).then(|| in_order(&found))
            });
        if let Some(anchors) = anchors {
            stretches.extend(gaps(&anchors, xs, ys).map(|(xs, ys)| (xs, ys, depth + 1)));
            pairs.extend(anchors);
        } else {
            let (x, y) = (xs.start.midpoint(xs.end), ys.start.midpoint(ys.end));
            stretches.push((xs.start..x, ys.start..y, depth + 1));
            stretches.push((x..xs.end, y..ys.end, depth + 1));
        }
    }
    pairs.sort_unstable();
    pairs
}

/// Pairs equal keys, in order.
pub fn align_equal(a: &[Key], b: &[Key]) -> Vec<(u32, u32)> {
    align(a, b, |x, y| (a[x as usize] == b[y as usize]).into())
}

/// Each run of `length` keys, with the position of its middle.
fn runs(keys: &[Key], range: &Range<u32>, length: usize) -> impl Iterator<Item = (Key, u32)> {
    let runs = keys[range.start as usize..range.end as usize].windows(length);
    runs.map(|run| key::ordered(run.iter().copied()))
        .zip(range.start + length as u32 / 2..)
}

fn align_optimally(
    xs: Range<u32>,
    ys: Range<u32>,
    score: impl Fn(u32, u32) -> u32,
    pairs: &mut Vec<(u32, u32)>,
) {
    if xs.is_empty() || ys.is_empty() {
        return;
    }
    // `best[i * width + j]` is the highest score of what follows positions i and j.
    let width = ys.len() + 1;
    let mut best = vec![0; (xs.len() + 1) * width];
    for (i, x) in xs.clone().enumerate().rev() {
        for (j, y) in ys.clone().enumerate().rev() {
            let cell = i * width + j;
            let paired = score(x, y) + best[cell + width + 1];
            best[cell] = paired.max(best[cell + 1]).max(best[cell + width]);
        }
    }
    let (mut x, mut y) = (xs.start, ys.start);
    while x < xs.end && y < ys.end {
        let cell = (x - xs.start) as usize * width + (y - ys.start) as usize;
        let gain = score(x, y);
        if gain > 0 && best[cell] == gain + best[cell + width + 1] {
            pairs.push((x, y));
            (x, y) = (x + 1, y + 1);
        } else if best[cell] == best[cell + width] {
            x += 1;
        } else {
            y += 1;
        }
    }
}
