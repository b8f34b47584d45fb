//! `--step`: naming a point of a trace.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use clap::ValueEnum;

use super::{Index, Point, Trace};
use crate::nearest::suggest;
use crate::step::{Stage, Step, StepId};
use crate::worker::Cancel;

/// `12`, `PASS`, `PASS:N`, `PASS:last` or a stage, each also with `before:` in front.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    before: bool,
    which: Which,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Which {
    Index(StepId),
    /// Its runs count from 1; `None` is the last.
    Pass(String, Option<usize>),
    Stage(Stage),
    /// After the last step that ended, however the compile did.
    End,
}

impl FromStr for Selector {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let rest = text.strip_prefix("before:");
        let (before, text) = (
            rest.is_some(),
            rest.unwrap_or(text.strip_prefix("after:").unwrap_or(text)),
        );
        let which = match (
            text.parse(),
            Stage::from_str(text, false),
            text.rsplit_once(':'),
        ) {
            (Ok(index), ..) => Which::Index(StepId(index)),
            (_, Ok(stage), _) => Which::Stage(stage),
            (.., Some((pass, "last"))) => Which::Pass(pass.into(), None),
            (.., Some((pass, run))) if run.parse::<usize>().is_ok() => {
                Which::Pass(pass.into(), run.parse().ok())
            }
            _ => Which::Pass(text.into(), Some(1)),
        };
        Ok(Self { before, which })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.before { "before:" } else { "" })?;
        match &self.which {
            Which::Index(step) => step.fmt(f),
            Which::Stage(stage) => stage.fmt(f),
            Which::End => f.write_str("the end"),
            Which::Pass(pass, Some(run)) => write!(f, "{pass}:{run}"),
            Which::Pass(pass, None) => write!(f, "{pass}:last"),
        }
    }
}

impl Selector {
    /// The end of a stage.
    pub fn stage(stage: Stage) -> Self {
        Self {
            before: false,
            which: Which::Stage(stage),
        }
    }

    pub fn end() -> Self {
        Self {
            before: false,
            which: Which::End,
        }
    }

    /// The last stage that must run to reach it, where that is known beforehand.
    pub fn last_stage(&self) -> Option<Stage> {
        if let Which::Stage(stage) = self.which {
            Some(stage)
        } else {
            None
        }
    }

    /// `None` while the compile may yet get there.
    fn find(&self, index: &Index, function: Option<&str>) -> Option<Result<Point>> {
        let over = index.ending.is_some();
        let found = match &self.which {
            Which::End => index.last_of(Stage::Obj).filter(|_| over),
            Which::Index(step) => (step.index() < index.steps.len()).then_some(*step),
            Which::Pass(pass, Some(run)) => run
                .checked_sub(1)
                .and_then(|earlier| runs(index, pass, function).nth(earlier)),
            Which::Pass(pass, None) => runs(index, pass, function).next_back().filter(|_| over),
            Which::Stage(stage) if self.before => index
                .numbered_steps()
                .find(|(_, step)| step.stage >= *stage)
                .map(|(id, _)| id),
            Which::Stage(stage) => {
                let failed = index.failures.iter().any(|failure| failure.stage <= *stage);
                // Each function is printed before the next one's code is generated.
                let passed = *stage < Stage::Codegen
                    && index.steps.last().is_some_and(|step| step.stage > *stage);
                if !failed && (passed || over) {
                    let own = |step: &Step| {
                        step.stage == Stage::Codegen
                            && function.is_some_and(|name| step.function.as_deref() == Some(name))
                    };
                    let own = index
                        .numbered_steps()
                        .rfind(|(_, step)| *stage == Stage::Codegen && own(step))
                        .map(|(id, _)| id);
                    return Some(Ok(own
                        .or(index.last_of(*stage))
                        .map_or(Point::Input, Point::After)));
                }
                None
            }
        };
        match found {
            Some(step) if self.before => Some(Ok(Point::Before(step))),
            Some(step) if step.index() < index.ended => Some(Ok(Point::After(step))),
            Some(step) if over => Some(Err(anyhow!(
                "step {step} never ended; before:{step} shows what went into it"
            ))),
            _ => over.then(|| Err(self.missing(index, function))),
        }
    }

    fn missing(&self, index: &Index, function: Option<&str>) -> anyhow::Error {
        if let Some(Err(error)) = function
            .filter(|_| index.failures.is_empty())
            .map(|name| index.check_function(name))
        {
            return error;
        }
        let on = function
            .map(|name| format!(" on {name}"))
            .unwrap_or_default();
        match &self.which {
            Which::Index(step) => anyhow!(
                "there is no step {step}; this compile has {}, counted from 0",
                index.steps.len()
            ),
            Which::End => anyhow!("no step has ended"),
            Which::Stage(stage) => anyhow!("the compile did not get through the stage {stage}"),
            Which::Pass(pass, _) => match runs(index, pass, function).count() {
                0 if index.ended < index.steps.len() => {
                    anyhow!("the compile failed before any run of '{pass}'{on}")
                }
                0 => anyhow!(
                    "no pass '{pass}' runs{on}{}",
                    suggest(
                        pass,
                        index
                            .steps
                            .iter()
                            .map(|step| &*step.pass.name)
                            .collect::<std::collections::BTreeSet<_>>()
                    )
                ),
                count => {
                    anyhow!("there is no {self}: the runs of {pass}{on} count from 1 to {count}")
                }
            },
        }
    }
}

fn runs<'a>(
    index: &'a Index,
    pass: &'a str,
    function: Option<&'a str>,
) -> impl DoubleEndedIterator<Item = StepId> {
    let fits = move |step: &Step| {
        (step.pass.name == pass || step.pass.title == pass)
            && function.is_none_or(|name| step.concerns(name))
    };
    index
        .numbered_steps()
        .filter(move |(_, step)| fits(step))
        .map(|(id, _)| id)
}

impl Trace {
    /// Waits until the compile has got as far as `selector`. With a function, only the runs of a
    /// pass that concern it count.
    pub fn locate(
        &self,
        selector: &Selector,
        function: Option<&str>,
        cancel: &Cancel,
    ) -> Result<Point> {
        self.wait_for(cancel, |index| selector.find(index, function))?
    }
}
