//! The free columns of the layer being placed, as a sorted set of gaps.

use std::collections::BTreeMap;

/// How many gaps a search tries before it takes the open space on the right. It keeps the cost of a
/// crowded layer linear.
const TRIES: usize = 48;

/// A box is drawn back to the left across this much empty space, so that no graph drifts off.
const SLACK: usize = 48;

pub(super) struct Space {
    /// From the start of each gap to its end. The last one has no end.
    gaps: BTreeMap<usize, usize>,
}

impl Space {
    pub fn new() -> Space {
        Space {
            gaps: BTreeMap::from([(0, usize::MAX)]),
        }
    }

    /// Takes the first `width` free columns from `wanted` on, and returns where they start.
    pub fn take(&mut self, wanted: usize, width: usize) -> usize {
        let first = self
            .gaps
            .range(..=wanted)
            .next_back()
            .map_or(wanted, |(&start, _)| start);
        let mut gaps = self
            .gaps
            .range(first..)
            .take(TRIES)
            .chain(self.gaps.last_key_value());
        let fits = gaps.find(|&(&start, &end)| start.max(wanted) + width <= end);
        let (start, end) = fits.map_or((wanted, usize::MAX), |(&start, &end)| (start, end));
        let x = start.max(wanted);
        self.gaps.remove(&start);
        self.gaps.extend(
            [(start, x), (x + width, end)]
                .into_iter()
                .filter(|(start, end)| start < end),
        );
        x
    }

    /// Where to ask for instead of `wanted`: the start of a wide gap just left of it, if there is one.
    pub fn drawn_left(&self, wanted: usize, width: usize, least: usize) -> usize {
        let near = self.gaps.range(..=wanted).rev().take(3);
        let mut wide = near.map(|(&start, &end)| (start.max(least), end.min(wanted + width)));
        wide.find(|&(start, end)| start + SLACK + width <= end)
            .map_or(wanted, |(start, _)| start)
    }

    pub fn release(&mut self, x: usize, width: usize) {
        let end = self.gaps.remove(&(x + width)).unwrap_or(x + width);
        let touching = self
            .gaps
            .range(..x)
            .next_back()
            .filter(|&(_, &end)| end == x);
        self.gaps
            .insert(touching.map_or(x, |(&start, _)| start), end);
    }
}
