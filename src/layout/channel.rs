//! Routes the wires that cross the gap between two layers.
//!
//! A wire runs down from its top pin, along a track in the upper half to a middle column, down, along
//! a track in the lower half, and down to its bottom pin. Wires from one pin share their upper track,
//! and wires to one pin their lower track, so lines join only where edges share an end. Each wire has
//! a middle column that no other wire or foreign pin uses. Verticals therefore never overlap, whatever
//! the order of tracks, and what is left is to colour intervals. Most wires take a pin's own column
//! as their middle, and so bend only twice.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Point;

/// Pins are in even columns, which leaves the odd ones for wires that have to step aside.
#[derive(Clone, Copy)]
pub(super) struct Wire {
    pub top: usize,
    pub bottom: usize,
}

/// The horizontal run of the wires that share a pin.
struct Net {
    left: usize,
    right: usize,
    lower: bool,
    pin: usize,
}

/// Returns each wire's corners, and how many rows from `y` on they need. `lanes` are the columns that
/// longer edges pass straight through; a wire may end on one.
pub(super) fn route(wires: &[Wire], lanes: &BTreeSet<usize>, y: usize) -> (Vec<Vec<Point>>, usize) {
    let middles = middles(wires, lanes);
    let mut spans = BTreeMap::new();
    for (wire, &middle) in wires.iter().zip(&middles) {
        for (lower, pin) in [(false, wire.top), (true, wire.bottom)]
            .into_iter()
            .filter(|&(_, pin)| pin != middle)
        {
            let span = spans.entry((lower, pin)).or_insert((pin, pin));
            *span = (span.0.min(middle), span.1.max(middle));
        }
    }
    let mut nets: Vec<_> = spans
        .into_iter()
        .map(|((lower, pin), (left, right))| Net {
            left,
            right,
            lower,
            pin,
        })
        .collect();
    nets.sort_by_key(|net| net.left);
    // Nets that do not overlap, even through others, need not agree on where the halves part.
    let (mut rows, mut height, mut reach) = (FxHashMap::default(), 0, 0);
    for cluster in nets.chunk_by(|last, next| {
        reach = last.right.max(reach);
        next.left <= reach + 1
    }) {
        // Upper nets mostly run right and lower ones left; these orders let such nets nest without crossing.
        let mut upper: Vec<_> = cluster
            .iter()
            .filter(|net| !net.lower)
            .map(|net| (!net.right, !net.left, net))
            .collect();
        upper.sort_by_key(|&(start, ..)| start);
        let lower: Vec<_> = cluster
            .iter()
            .filter(|net| net.lower)
            .map(|net| (net.left, net.right, net))
            .collect();
        let mut used = 0;
        for half in [upper, lower] {
            used += colour(&half, |net, track| {
                rows.insert((net.lower, net.pin), y + used + track);
            });
        }
        height = height.max(used);
    }
    let corners = wires.iter().zip(middles).map(|(wire, middle)| {
        let run = |lower, pin, from, to| {
            rows.get(&(lower, pin))
                .filter(|_| from != to)
                .map(|&y| [from, to].map(|x| Point { x, y }))
        };
        run(false, wire.top, wire.top, middle)
            .into_iter()
            .chain(run(true, wire.bottom, middle, wire.bottom))
            .flatten()
            .collect()
    });
    (corners.collect(), height)
}

fn middles(wires: &[Wire], lanes: &BTreeSet<usize>) -> Vec<usize> {
    let (mut tops, mut bottoms) = (
        FxHashMap::<usize, usize>::default(),
        FxHashMap::<usize, usize>::default(),
    );
    for wire in wires {
        *tops.entry(wire.top).or_default() += 1;
        *bottoms.entry(wire.bottom).or_default() += 1;
    }
    let mut taken = FxHashSet::default();
    let last_lane = lanes.last().copied().unwrap_or(0);
    let mut spare = wires
        .iter()
        .map(|wire| wire.top.max(wire.bottom))
        .fold(last_lane, usize::max)
        | 1;
    let middle = |wire: &Wire| {
        if wire.top == wire.bottom {
            return wire.top;
        }
        let mut pins = [
            (!bottoms.contains_key(&wire.top)).then_some(wire.top),
            (!tops.contains_key(&wire.bottom)).then_some(wire.bottom),
        ];
        if bottoms[&wire.bottom] == 1 && (tops[&wire.top] > 1 || wire.top < wire.bottom) {
            pins.reverse();
        }
        let aside = (0..12).flat_map(|n| {
            let (left, right) = (wire.top.min(wire.bottom), wire.top.max(wire.bottom));
            [right.checked_sub(1 + 2 * n), Some(left + 1 + 2 * n)].map(|x| x.filter(|x| x % 2 == 1))
        });
        let mut is_free = |x: &usize| !lanes.contains(x) && taken.insert(*x);
        let beyond = std::iter::repeat_with(|| {
            spare += 2;
            spare
        });
        pins.into_iter()
            .chain(aside)
            .flatten()
            .chain(beyond)
            .find(&mut is_free)
            .unwrap_or(wire.top)
    };
    wires.iter().map(middle).collect()
}

/// Puts intervals, sorted by their starts, each on the first track with room. Returns the track count.
fn colour(intervals: &[(usize, usize, &Net)], mut assign: impl FnMut(&Net, usize)) -> usize {
    let (mut busy, mut free, mut tracks) = (BinaryHeap::new(), BTreeSet::new(), 0);
    for &(start, end, net) in intervals {
        while let Some(&Reverse((until, track))) = busy.peek()
            && until < start.saturating_sub(1)
        {
            busy.pop();
            free.insert(track);
        }
        let track = free.pop_first().unwrap_or(tracks);
        tracks = tracks.max(track + 1);
        busy.push(Reverse((end, track)));
        assign(net, track);
    }
    tracks
}
