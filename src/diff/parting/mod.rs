//! Where two compiles of one function part: their steps side by side, and how the code compares
//! after each.
//!
//! Code that differs may agree again later, as when a pass only moved. So there are two answers:
//! the first step after which it differs, and the step from which it differs to the end.

mod climb;
pub mod registers;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::key::{Key, mix, of_text};
use super::sequence::{align, gaps};
use super::stubs::PREFIX;
use super::{Class, Classes, Tally};
use crate::step::{Pass, Scope, Stage, StepId};
use crate::trace::{Index, Trace};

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
    /// As `lasting`, but only in the class code, which is mostly what is looked for.
    pub in_code: Option<usize>,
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
    pub fn of(verdicts: &[Verdict], shown: Classes) -> Self {
        let lasting = |classes| {
            let same = verdicts
                .iter()
                .rposition(|it| it.differs(classes) == Some(false));
            (same.map_or(0, |at| at + 1)..verdicts.len())
                .find(|&at| verdicts[at].differs(classes) == Some(true))
        };
        Self {
            first: verdicts
                .iter()
                .position(|it| it.differs(shown) == Some(true)),
            lasting: lasting(shown),
            in_code: lasting(shown.within(Class::Code.into())),
        }
    }

    /// The rung that is most worth a look.
    pub fn answer(self) -> Option<usize> {
        self.in_code.or(self.lasting).or(self.first)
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

    /// `instcombine (steps 21, 30)`
    pub fn place(&self) -> String {
        let step = |run: &Option<Run>| run.as_ref().map_or("-".into(), |run| run.step.to_string());
        format!(
            "{} (steps {}, {})",
            self.run().pass.name,
            step(&self.runs[0]),
            step(&self.runs[1])
        )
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
        let lists = traces.map(|trace| {
            let index = trace.index();
            runs(&index, function, index.function(&code).map(|it| &*it.name))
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

    /// The place of the back end's first rung.
    pub fn back_end(&self) -> usize {
        self.rungs
            .partition_point(|rung| rung.run().stage <= Stage::Opt)
    }

    /// The kernel whose code a function holds; for most functions, the function itself.
    pub fn kernel_of(function: &str) -> &str {
        function.strip_prefix(PREFIX).unwrap_or(function)
    }

    /// The function that holds the code during a run.
    pub fn holder(&self, run: &Run) -> String {
        format!(
            "{}{}",
            if run.behind_stub { PREFIX } else { "" },
            self.function
        )
    }

    /// A parting in words.
    pub fn answer(&self, parting: Parting) -> String {
        let (name, at) = (&self.function, |rung: usize| self.rungs[rung].place());
        let mut answer = match (parting.first, parting.lasting) {
            (None, _) => {
                format!("{name} is the same after every step that both compiles got through.")
            }
            (Some(first), None) => format!(
                "{name} first differs after {}, but is the same again in the end.",
                at(first)
            ),
            (Some(first), Some(lasting)) if first == lasting => {
                format!("{name} parts after {}.", at(first))
            }
            (Some(first), Some(lasting)) => format!(
                "{name} first differs after {}, and parts for good after {}.",
                at(first),
                at(lasting)
            ),
        };
        if parting.lasting.is_some() && parting.in_code != parting.lasting {
            answer += &match parting.in_code {
                Some(rung) => format!(" In the class code, it parts after {}.", at(rung)),
                None => " The difference is not of the class code.".into(),
            };
        }
        answer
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

/// The steps that ran on `function`, or on the function `code` until that is inlined into it.
fn runs(index: &Index, function: &str, mut code: Option<&str>) -> Vec<Run> {
    let mut runs = Vec::new();
    for (id, step) in index.numbered_steps() {
        let inlines = step.pass.name.contains("inline") && step.changed_function(function);
        code = code.filter(|_| !inlines && step.stage <= Stage::Opt);
        let name = code.unwrap_or(function);
        let died = id.index() >= index.ended && index.ending.is_some();
        // The legacy pass manager runs a dummy to keep functions in the order of the call graph.
        let is_work = !step.pass.analysis
            && step.pass.title != "DummyCGSCCPass"
            && (Stage::Ir..=Stage::Asm).contains(&step.stage);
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
