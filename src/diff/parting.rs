//! Where two compiles of one function part: their steps side by side, and how the code compares
//! after each.
//!
//! Code that differs may agree again later, as when a pass only moved. So there are two answers:
//! the first step after which it differs, and the step from which it differs to the end.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::key::{Key, mix, of_text};
use super::sequence::{align, gaps};
use super::stubs::PREFIX;
use super::{Classes, Diff, Tally};
use crate::listing::Listing;
use crate::step::{Pass, Scope, Stage, StepId};
use crate::trace::{Index, Point, Trace};
use crate::worker::Cancel;

/// The texts of this many rows are fetched in one run of LLVM.
const BATCH: usize = 48;

/// One run of a pass on the function.
#[derive(Clone, Debug)]
pub struct Run {
    pub step: StepId,
    pub stage: Stage,
    pub pass: Arc<Pass>,
    pub changed: bool,
    /// The compile ended in it.
    pub died: bool,
    /// `changed` is certain. On MIR it is not, so the text is looked at anyway.
    exact: bool,
    /// It ran on a loop or a region.
    on_part: bool,
    /// The code is still in the function that clang made for it, not yet in the kernel.
    behind_stub: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Presence {
    Both,
    /// Only B runs it here.
    Added,
    Removed,
    /// The other side runs it elsewhere in this stage.
    Moved,
    /// A pass on loops or regions that both sides run, but this one on more of them.
    Repeated,
}

/// Two runs of a pass that correspond, or one with no counterpart.
#[derive(Clone, Debug)]
pub struct Rung {
    pub runs: [Option<Run>; 2],
    pub presence: Presence,
}

/// How the code compares after a rung.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With all classes counted.
    Compared(Tally),
    /// One side is IR and the other MIR, or neither has the function, or a compile has ended.
    Incomparable,
}

pub struct Ladder {
    pub function: Arc<str>,
    pub rungs: Vec<Rung>,
}

/// Rungs, by their place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parting {
    pub first: Option<usize>,
    pub lasting: Option<usize>,
}

impl Verdict {
    pub fn differs(self, classes: Classes) -> Option<bool> {
        match self {
            Self::Compared(tally) => Some(tally.classes().intersects(classes)),
            Self::Incomparable => None,
        }
    }
}

impl Parting {
    pub fn of(verdicts: &[Verdict], classes: Classes) -> Self {
        let mut parting = Self::default();
        for (at, verdict) in verdicts.iter().enumerate() {
            match verdict.differs(classes) {
                Some(true) => {
                    parting.first.get_or_insert(at);
                    parting.lasting.get_or_insert(at);
                }
                Some(false) => parting.lasting = None,
                None => {}
            }
        }
        parting
    }
}

impl Run {
    fn key(&self) -> Key {
        mix(self.stage as Key, of_text(&self.pass.name))
    }
}

impl Presence {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Both | Self::Repeated => " ",
            Self::Added => "+",
            Self::Removed => "-",
            Self::Moved => "~",
        }
    }
}

impl Rung {
    /// B's run, or else A's.
    pub fn run(&self) -> &Run {
        self.runs
            .iter()
            .flatten()
            .next_back()
            .expect("a rung has a run")
    }

    /// Whether it changed the code, ended a compile, or sets the two pipelines apart.
    pub fn matters(&self) -> bool {
        !matches!(self.presence, Presence::Both | Presence::Repeated)
            || self
                .runs
                .iter()
                .flatten()
                .any(|run| run.changed || run.died)
    }
}

impl Ladder {
    /// Aligns the steps so far that concern `function`.
    pub fn new(traces: [&Trace; 2], function: &str) -> Self {
        let code = format!("{PREFIX}{function}");
        let has_stub = traces.map(|trace| trace.index().function(&code).is_some());
        let lists = [0, 1].map(|side| {
            let only_here = has_stub[side] && !has_stub[1 - side];
            runs(&traces[side].index(), function, only_here.then_some(&code))
        });
        let keys = lists
            .each_ref()
            .map(|runs| Vec::from_iter(runs.iter().map(Run::key)));
        let pairs = align(&keys[0], &keys[1], |x, y| {
            let (a, b) = (&lists[0][x as usize], &lists[1][y as usize]);
            // A pass that was renamed keeps its title.
            let same =
                a.stage == b.stage && (a.pass.name == b.pass.name || a.pass.title == b.pass.title);
            u32::from(same) * (2 + u32::from(a.changed && b.changed))
        });

        let mut places: Vec<[Option<u32>; 2]> = Vec::new();
        let mut paired = pairs.iter();
        for (xs, ys) in gaps(&pairs, 0..keys[0].len() as u32, 0..keys[1].len() as u32) {
            let first = places.len();
            places.extend(
                xs.map(|x| [Some(x), None])
                    .chain(ys.map(|y| [None, Some(y)])),
            );
            places[first..].sort_by_key(|&[x, y]| {
                x.map(|x| lists[0][x as usize].stage)
                    .or(y.map(|y| lists[1][y as usize].stage))
            });
            places.extend(paired.next().map(|&(x, y)| [Some(x), Some(y)]));
        }
        let rung = |place: [Option<u32>; 2]| Rung {
            runs: [0, 1].map(|side| Some(lists[side][place[side]? as usize].clone())),
            presence: Presence::Both,
        };
        let mut rungs: Vec<Rung> = places.into_iter().map(rung).collect();
        explain_lone_runs(&mut rungs);
        Self {
            function: function.into(),
            rungs,
        }
    }

    /// Where the code of one side is after each rung: after its last run that may have changed it.
    fn points(&self, side: usize) -> Vec<Option<(Point, bool)>> {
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
        let (a, b) = rayon::join(|| listing(0), || listing(1));
        Ok([a?, b?])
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

    /// Compares the code after each rung in turn, for as long as `each` returns true.
    pub fn climb(
        &self,
        traces: [&Trace; 2],
        cancel: &Cancel,
        mut each: impl FnMut(Verdict) -> bool,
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
            let texts = rayon::join(|| fetch(0), || fetch(1));
            let texts = [texts.0?, texts.1?];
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
                if !each(verdict) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

fn explain_lone_runs(rungs: &mut [Rung]) {
    // For each side and pass, how many of its runs have no counterpart.
    let mut lone: [FxHashMap<Key, usize>; 2] = Default::default();
    for rung in rungs.iter() {
        for (side, run) in rung.runs.iter().enumerate() {
            let Some(run) = run else { continue };
            *lone[side].entry(run.key()).or_default() += usize::from(rung.runs[1 - side].is_none());
        }
    }
    for rung in rungs {
        let Some(other) = rung.runs.iter().position(Option::is_none) else {
            continue;
        };
        rung.presence = match lone[other].get_mut(&rung.run().key()) {
            Some(_) if rung.run().on_part => Presence::Repeated,
            Some(left @ 1..) => {
                *left -= 1;
                Presence::Moved
            }
            _ => [Presence::Added, Presence::Removed][other],
        };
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

/// The steps that ran on `function`, or on the function `code` until that is inlined into it.
fn runs(index: &Index, function: &str, mut code: Option<&str>) -> Vec<Run> {
    let mut runs = Vec::new();
    for (id, step) in index.numbered_steps() {
        let inlines = step.pass.name.contains("inline") && step.changed_function(function);
        code = code.filter(|_| !inlines && step.stage <= Stage::Opt);
        let name = code.unwrap_or(function);
        let died = id.index() >= index.ended && index.ending.is_some();
        let is_work = !step.pass.analysis && (Stage::Ir..=Stage::Asm).contains(&step.stage);
        if step.concerns(name) && (is_work && id.index() < index.ended || died) {
            runs.push(Run {
                step: id,
                stage: step.stage,
                pass: step.pass.clone(),
                changed: step.may_have_changed(name),
                died,
                exact: step.exact,
                on_part: matches!(step.scope, Scope::Loop(_) | Scope::Region(_)),
                behind_stub: code.is_some(),
            });
        }
    }
    runs
}
