//! Fetches the code of both sides rung by rung, and compares it wherever either has changed.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{Ladder, Rung, Verdict};
use crate::diff::stubs::PREFIX;
use crate::diff::{Classes, Diff, Tally, sides};
use crate::listing::Listing;
use crate::step::Stage;
use crate::trace::{Point, Trace};
use crate::worker::Cancel;

/// The texts of this many rows are fetched in one run of LLVM.
const BATCH: usize = 48;

impl Ladder {
    /// Where the code of one side is after each rung: after its last run that may have changed it.
    pub(super) fn points(&self, side: usize) -> Vec<Option<(Point, bool)>> {
        let mut runs = self
            .rungs
            .iter()
            .filter_map(|rung| rung.runs[side].as_ref());
        let start = runs.next().filter(|run| run.stage > Stage::Ir);
        let mut at = start.map(|run| (Point::Before(run.step), run.behind_stub));
        let step = |rung: &Rung| {
            match &rung.runs[side] {
                Some(run) if run.died => at = None,
                Some(run) if run.changed || !run.exact => {
                    at = Some((Point::After(run.step), run.behind_stub))
                }
                _ => {}
            }
            at
        };
        self.rungs.iter().map(step).collect()
    }

    /// The function on each side after a rung; empty where it has no body.
    pub fn listings(
        &self,
        traces: [&Trace; 2],
        rung: usize,
        cancel: &Cancel,
    ) -> Result<[Listing; 2]> {
        let listing = |side: usize| {
            // Of a step that died, there is only what went in.
            let point = self.points(side)[..=rung]
                .iter()
                .rev()
                .find_map(|point| *point);
            let texts = self.texts(traces[side], side, &[point], cancel)?;
            anyhow::Ok(Listing::parse(
                texts.into_values().next().unwrap_or_default(),
            ))
        };
        sides::both(listing)
    }

    fn texts(
        &self,
        trace: &Trace,
        side: usize,
        points: &[Option<(Point, bool)>],
        cancel: &Cancel,
    ) -> Result<FxHashMap<Point, Arc<str>>> {
        let mut texts = FxHashMap::default();
        for behind_stub in [true, false] {
            let mut wanted = Vec::from_iter(
                points
                    .iter()
                    .flatten()
                    .filter(|it| it.1 == behind_stub)
                    .map(|it| it.0),
            );
            wanted.dedup();
            let Some(&first) = wanted.first() else {
                continue;
            };
            // With the kernel that calls it, the code compares equal to a kernel that holds it.
            let (name, stub) = match behind_stub {
                true => {
                    let start = self
                        .points(side)
                        .into_iter()
                        .flatten()
                        .next()
                        .map_or(first, |it| it.0);
                    (
                        format!("{PREFIX}{}", self.function),
                        trace.text(start, Some(&self.function), cancel)?,
                    )
                }
                false => (self.function.to_string(), Arc::default()),
            };
            trace.texts(&wanted, Some(&name), cancel, &mut |point, text| {
                texts.insert(
                    point,
                    text.map(|text| format!("{stub}{text}").into())
                        .unwrap_or_default(),
                );
            })?;
        }
        Ok(texts)
    }

    /// Compares the code after each rung in turn, for as long as `each` returns true. It gets the code
    /// too, where that has changed.
    pub fn climb(
        &self,
        traces: [&Trace; 2],
        cancel: &Cancel,
        mut each: impl FnMut(Verdict, Option<&[Option<Listing>; 2]>) -> bool,
    ) -> Result<()> {
        let points = [0, 1].map(|side| self.points(side));
        let mut held: [Option<Listing>; 2] = [None, None];
        let mut verdict = Verdict::Incomparable;
        let mut start = 0;
        while start < self.rungs.len() {
            // A batch ends with its stage, where the caller may have seen enough.
            let mut moves = 0;
            let in_batch = |&at: &usize| {
                moves += usize::from(at == start || points.iter().any(|it| it[at] != it[at - 1]));
                moves <= BATCH && self.rungs[at].run().stage == self.rungs[start].run().stage
            };
            let batch = start..start + (start..self.rungs.len()).take_while(in_batch).count();
            let fetch =
                |side: usize| self.texts(traces[side], side, &points[side][batch.clone()], cancel);
            let texts = sides::both(fetch)?;
            start = batch.end;
            for at in batch {
                cancel.check()?;
                let mut moved = false;
                for side in 0..2 {
                    let text = points[side][at].and_then(|(point, _)| texts[side].get(&point));
                    if held[side].as_ref().map(Listing::text) != text {
                        (held[side], moved) = (text.cloned().map(Listing::parse), true);
                    }
                }
                if moved {
                    verdict = judge(&held);
                }
                if !each(verdict, moved.then_some(&held)) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

fn judge(listings: &[Option<Listing>; 2]) -> Verdict {
    let [Some(a), Some(b)] = listings else {
        return Verdict::Incomparable;
    };
    match (a.functions.is_empty(), b.functions.is_empty()) {
        (true, true) => Verdict::Incomparable,
        (false, false)
            if std::mem::discriminant(&a.language) != std::mem::discriminant(&b.language) =>
        {
            Verdict::Incomparable
        }
        _ => Verdict::Compared(Tally::of(Diff::new(a, b).rows(), Classes::ALL)),
    }
}
