//! Finds the step that introduced an instruction, a block or a PHI cycle, or at which a pattern comes
//! or goes.
//!
//! Nothing keeps its name for long in LLVM, and a thing may go and come back, so there is no
//! bisecting. Blame walks the function's history a change at a time, and follows each subject from one
//! text to the one before until it has no forerunner.

mod cycles;
mod forerunner;
mod history;
pub mod lines;

use std::sync::Arc;

use anyhow::Result;

use crate::analysis::flow::Flow;
use crate::analysis::phis;
use crate::listing::{BlockId, FunctionId, InstId, Listing};
use crate::trace::{Point, StepId, Trace};
use crate::worker::Cancel;
pub use cycles::Creator;
pub use forerunner::Forerunners;
pub use history::Direction;
use history::{Body, History};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Instruction(InstId),
    Block(BlockId),
    /// Its members. It is as old as the oldest cycle that any of them was in, without a break.
    Cycle(Vec<InstId>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// None if it was in the input.
    pub step: Option<StepId>,
    /// Where it first stands, counted from the function's header.
    pub line: usize,
}

/// Where a search starts, and whom it tells how far it has got.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub trace: &'a Trace,
    pub point: Point,
    pub function: &'a str,
    pub cancel: &'a Cancel,
    pub progress: &'a dyn Fn(StepId),
}

impl Subject {
    /// The instruction on a line, or else the block that the line starts or lies in.
    pub fn at(listing: &Listing, line: usize) -> Option<Subject> {
        listing
            .instruction_at(line)
            .map(Self::Instruction)
            .or_else(|| listing.block_at(line).map(Self::Block))
    }

    fn line(&self, listing: &Listing) -> usize {
        match self {
            Self::Instruction(id) => listing[*id].line(),
            Self::Block(id) => listing[*id].lines.start,
            Self::Cycle(phis) => listing[phis[0]].line(),
        }
    }
}

impl Search<'_> {
    /// The origin of each subject. They are parts of `function` in `listing`, the code at the point.
    pub fn origins(
        &self,
        listing: &Arc<Listing>,
        function: FunctionId,
        subjects: &[Subject],
    ) -> Result<Vec<Origin>> {
        let mut now = (listing.clone(), function);
        let origin = |now: &Body, subject: &Subject, step| Origin {
            step,
            line: subject.line(&now.0) - now.0[now.1].lines.start,
        };
        let mut found = vec![None; subjects.len()];
        let mut open: Vec<_> = subjects.iter().cloned().enumerate().collect();
        let mut history = History::new(*self, Direction::Earlier);
        while !open.is_empty()
            && let Some((step, before)) = history.next()?
        {
            let forerunners = before
                .as_ref()
                .map(|before| Forerunners::new((&before.0, before.1), (&now.0, now.1)));
            let cycles = std::cell::LazyCell::new(|| {
                before
                    .iter()
                    .flat_map(|(listing, id)| phis::cycles(listing, &Flow::of(listing, *id), None))
                    .collect::<Vec<_>>()
            });
            open.retain_mut(|(place, subject)| {
                let earlier = forerunners
                    .as_ref()
                    .and_then(|forerunners| match &*subject {
                        Subject::Instruction(id) => {
                            forerunners.instruction(*id).map(Subject::Instruction)
                        }
                        Subject::Block(id) => forerunners.block(*id).map(Subject::Block),
                        Subject::Cycle(members) => members
                            .iter()
                            .filter_map(|&id| forerunners.instruction(id))
                            .find_map(|id| {
                                let cycle = cycles
                                    .iter()
                                    .find(|cycle| cycle.phis.binary_search(&id).is_ok())?;
                                Some(Subject::Cycle(cycle.phis.clone()))
                            }),
                    });
                found[*place] = earlier.is_none().then(|| origin(&now, subject, Some(step)));
                earlier.map(|earlier| *subject = earlier).is_some()
            });
            drop((forerunners, cycles));
            now = before.unwrap_or(now);
        }
        for (place, subject) in open {
            found[place] = Some(origin(&now, &subject, None));
        }
        Ok(found.into_iter().flatten().collect())
    }

    /// The nearest step in that direction across which `matches` changes its answer from `here`, and
    /// its answer after that step.
    pub fn turn(
        &self,
        direction: Direction,
        here: bool,
        matches: &dyn Fn(&Listing) -> bool,
    ) -> Result<Option<(StepId, bool)>> {
        let mut history = History::new(*self, direction);
        while let Some((step, body)) = history.next()? {
            if body.is_some_and(|(listing, _)| matches(&listing)) != here {
                return Ok(Some((step, here == (direction == Direction::Earlier))));
            }
        }
        Ok(None)
    }
}
