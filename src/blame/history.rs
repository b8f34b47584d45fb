//! The texts of one function, a change at a time, away from a point.
//!
//! A replay can only run forwards, but gives many texts at little more than the cost of one. So they
//! are fetched in batches, which start small for the answer that is near and then grow.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::Search;
use crate::listing::{FunctionId, Listing};
use crate::trace::{Point, Stage, Step, StepId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Earlier,
    Later,
}

pub(super) type Body = (Arc<Listing>, FunctionId);

const LARGEST_BATCH: usize = 32;

pub(super) struct History<'a> {
    search: Search<'a>,
    direction: Direction,
    /// The steps that are left, the nearest last.
    steps: Vec<StepId>,
    fetched: FxHashMap<Point, Option<Arc<str>>>,
    batch: usize,
    last: Option<Arc<str>>,
}

impl<'a> History<'a> {
    pub fn new(search: Search<'a>, direction: Direction) -> Self {
        let done = match search.point {
            Point::Input => 0,
            Point::Before(step) => step.index(),
            Point::After(step) => step.index() + 1,
        };
        // LLVM's own word that a step changed nothing is not to be trusted.
        let may_change = |step: &Step| match step.stage {
            Stage::Pp | Stage::Obj => false,
            Stage::Ir => true,
            _ => {
                step.changed_function(search.function)
                    || !step.exact && !step.pass.analysis && step.concerns(search.function)
            }
        };
        let index = search.trace.index();
        let steps = index
            .numbered_steps()
            .take(index.ended)
            .filter(|(_, step)| may_change(step))
            .map(|(id, _)| id);
        let steps = match direction {
            Direction::Earlier => steps.filter(|id| id.index() < done).collect(),
            Direction::Later => steps
                .filter(|id| id.index() >= done)
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .collect(),
        };
        History {
            search,
            direction,
            steps,
            fetched: FxHashMap::default(),
            batch: 4,
            last: None,
        }
    }

    /// The next step, and the function on its far side, if it has a body there.
    pub fn next(&mut self) -> Result<Option<(StepId, Option<Body>)>> {
        let Search {
            trace,
            function,
            cancel,
            progress,
            ..
        } = self.search;
        let far_side = if self.direction == Direction::Earlier {
            Point::Before
        } else {
            Point::After
        };
        while let Some(&step) = self.steps.last() {
            cancel.check()?;
            progress(step);
            if self.fetched.is_empty() {
                let points: Vec<_> = self
                    .steps
                    .iter()
                    .rev()
                    .take(self.batch)
                    .copied()
                    .map(far_side)
                    .collect();
                trace.texts(&points, Some(function), cancel, &mut |point, text| {
                    drop(self.fetched.insert(point, text))
                })?;
                self.batch = LARGEST_BATCH.min(self.batch * 2);
            }
            self.steps.pop();
            let text = self
                .fetched
                .remove(&far_side(step))
                .flatten()
                .unwrap_or_default();
            if self.last.replace(text.clone()).as_ref() == Some(&text) {
                continue;
            }
            // Round a pass on a loop or a region, an LLVM with no library prints only that part.
            let listing = Listing::parse(text);
            if !listing.functions.iter().any(|found| found.is_fragment) {
                return Ok(Some((
                    step,
                    listing
                        .function_named(function)
                        .map(|id| (listing.into(), id)),
                )));
            }
        }
        Ok(None)
    }
}
