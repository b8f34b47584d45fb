//! Which pass makes one compile of a function take more vector registers than the other?
//!
//! IR has no registers, so the IR of both sides is put through one back end, the newer LLVM's. A gap
//! that shows then was made by the passes up to there, and a binary search finds the one. If none
//! shows, the back ends make it, and there the live registers of the MIR tell where.

use anyhow::Result;

use super::Ladder;
use crate::analysis::{pressure, resources};
use crate::diff::sides;
use crate::listing::Listing;
use crate::toolchain::Editor;
use crate::trace::{Point, Trace};
use crate::variant::Variant;
use crate::worker::Cancel;

/// Of the two sides.
pub type Counts = [u32; 2];

#[derive(Clone, Debug)]
pub struct Gap {
    /// The VGPRs that the assembly takes.
    pub in_the_end: Counts,
    /// The LLVM whose back end got the IR of both.
    pub judge: u32,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// The counts for the IR before this rung, if there is any, and after it.
    Rung {
        rung: usize,
        before: Option<Counts>,
        after: Counts,
    },
    /// The counts for what the middle ends made.
    BackEnd(Counts),
}

/// The most VGPRs that are live on each side, where both are MIR.
pub fn peaks(code: &[Option<Listing>; 2]) -> Option<Counts> {
    let peak = |code: &Option<Listing>| {
        let code = code.as_ref()?;
        pressure::peak(code, code.function_ids().next_back()?)
    };
    peak(&code[0]).zip(peak(&code[1])).map(Into::into)
}

fn vgprs(assembly: &Listing, function: &str) -> Option<u32> {
    let place = assembly.function_named(function)?.index();
    resources::of(assembly, None)
        .get(place)?
        .vgprs?
        .try_into()
        .ok()
}

impl Ladder {
    /// `None` if both take as many, or if that cannot be measured, as between two cpus.
    pub fn gap(&self, traces: [&Trace; 2], cancel: &Cancel) -> Result<Option<Gap>> {
        let [a, b] = traces.map(|trace| &**trace.variant());
        let own = traces.map(|trace| vgprs(&Listing::parse(trace.assembly()?), &self.function));
        let in_the_end = match own {
            [Some(x), Some(y)] if x != y && a.target.cpu == b.target.cpu => [x, y],
            _ => return Ok(None),
        };
        let judge = if a.toolchain.major > b.toolchain.major {
            a
        } else {
            b
        };
        let points = [0, 1].map(|side| self.points(side));
        let at = |rung: usize| Some([points[0][rung]?.0, points[1][rung]?.0]);
        let mut rungs: Vec<_> = (0..self.back_end())
            .filter_map(|rung| Some((rung, at(rung)?)))
            .collect();
        rungs.dedup_by_key(|(_, points)| *points);
        let measure = |place: usize| {
            let count = |side: usize| {
                let made = self.vgprs_by(judge, traces[side], rungs[place].1[side], cancel);
                made.or_else(|_| Ok(cancel.check().map(|()| None)?))
            };
            let [x, y] = sides::both(count)?;
            anyhow::Ok(x.zip(y).map(Counts::from))
        };
        let Some(mut high) = rungs.len().checked_sub(1) else {
            return Ok(None);
        };
        let Some(mut after) = measure(high)? else {
            return Ok(None);
        };
        let mut cause = Cause::BackEnd(after);
        if pressure::has_opened(after, in_the_end) {
            let (mut low, mut before) = (0, None);
            while low < high {
                let middle = low.midpoint(high);
                match measure(middle)? {
                    Some(counts) if pressure::has_opened(counts, in_the_end) => {
                        (high, after) = (middle, counts)
                    }
                    Some(counts) => (low, before) = (middle + 1, Some(counts)),
                    None => return Ok(None),
                }
            }
            cause = Cause::Rung {
                rung: rungs[high].0,
                before,
                after,
            };
        }
        Ok(Some(Gap {
            in_the_end,
            judge: judge.toolchain.major,
            cause,
        }))
    }

    /// What the back end of `judge` makes of the function, with its callees, as it is at `point`.
    fn vgprs_by(
        &self,
        judge: &Variant,
        trace: &Trace,
        point: Point,
        cancel: &Cancel,
    ) -> Result<Option<u32>> {
        let module = trace.code(point, cancel)?;
        let editor = Editor::new(&judge.toolchain, &module, cancel)?;
        let Some((code, _)) = editor.focus(&module, &self.function, true)? else {
            return Ok(None);
        };
        let assembly = judge.toolchain.output(&judge.llc(code, false), cancel)?;
        Ok(vgprs(
            &Listing::parse(String::from_utf8_lossy(&assembly).into_owned()),
            &self.function,
        ))
    }

    /// A gap in words.
    pub fn about_gap(&self, gap: &Gap) -> String {
        let ([a, b], judge) = (gap.in_the_end, gap.judge);
        let found = match gap.cause {
            Cause::BackEnd([x, y]) => format!(
                "the two optimised functions take {x} and {y}, so the back ends make the gap"
            ),
            Cause::Rung {
                rung,
                before,
                after: [x, y],
            } => {
                let before = before.map(|[x, y]| format!(", and {x} and {y} before it"));
                format!(
                    "the code takes {x} and {y} after {}{}",
                    self.rungs[rung].place(),
                    before.unwrap_or_default()
                )
            }
        };
        format!("It takes {a} and {b} VGPRs. With LLVM {judge}'s back end for both, {found}.")
    }

    /// In words, what the `peaks` after all rungs tell.
    pub fn about_peaks(&self, peaks: &[Option<Counts>]) -> Option<String> {
        let [a, b] = peaks.iter().flatten().next_back()?;
        let Some(at) = pressure::opening(peaks) else {
            return Some(format!(
                "At most {a} VGPRs are live on both sides in the end."
            ));
        };
        let ([x, y], place) = (peaks[at]?, self.rungs[at].place());
        Some(format!(
            "At most {a} and {b} VGPRs are live in the end; the gap opens in {place}, at {x} and {y}."
        ))
    }
}

impl Gap {
    /// The rung that made it, if that is before the back end.
    pub fn rung(&self) -> Option<usize> {
        match self.cause {
            Cause::Rung { rung, .. } => Some(rung),
            Cause::BackEnd(_) => None,
        }
    }
}
