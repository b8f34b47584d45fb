//! The worst failure of the compile in view, looked into as `triage` does, once the compile has ended.

use std::sync::Arc;

use anyhow::Result;

use super::problems::Site;
use super::{Place, State};
use crate::failure::{Outcome, Severity};
use crate::listing::Listing;
use crate::oracle::Recipe;
use crate::trace::{Ending, Stage, StepId, Trace};
use crate::triage::{Finding, Shape, Twin, examine, involved, symbolise};
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::widgets::pager::Cursor;
use crate::worker::Cancel;

#[derive(Clone)]
pub struct Examined {
    pub finding: Finding,
    /// What went into the failing step; nothing, for a failure of the front end.
    pub code: Arc<Listing>,
    pub shapes: Vec<Shape>,
    pub command: String,
}

#[derive(Default)]
pub struct Inquiry {
    /// It comes twice: the second time with what a second compile shows.
    pub examined: Option<Arc<Examined>>,
    /// Why there is no more to come, if it was cut short.
    pub error: Option<String>,
    started: bool,
    job: Job<Result<Examined>>,
}

impl Inquiry {
    pub fn is_running(&self) -> bool {
        self.job.is_running()
    }
}

fn look_into(trace: &Trace, cancel: &Cancel, give: &dyn Fn(Result<Examined>)) -> Result<()> {
    let Some(mut finding) = examine(trace, cancel)? else {
        return Ok(());
    };
    let variant = trace.variant();
    // A second run of a hang would only use up its time again.
    let twin = (finding.symptom.outcome != Outcome::Hang && !variant.is_recorded())
        .then(|| Twin::start(variant));
    symbolise(&variant.toolchain, &mut finding.symptom.stack, cancel);
    let has_code = finding.failure.stage > Stage::Ir && finding.failure.step.is_some();
    let (code, shapes) = has_code
        .then(|| involved(trace, &finding, cancel).ok())
        .flatten()
        .map(|involved| (Listing::parse(involved.code).into(), involved.shapes))
        .unwrap_or_default();
    let mut examined = Examined {
        finding,
        code,
        shapes,
        command: Recipe::stock_command(trace),
    };
    give(Ok(examined.clone()));
    if let Some(twin) = twin {
        twin.confirm(&mut examined.finding, cancel)?;
        give(Ok(examined));
    }
    Ok(())
}

impl State {
    /// Whether the compile has ended in a failure other than an error in the source.
    pub fn has_failure(&self) -> bool {
        self.ending == Some(Ending::Failed)
            && self.problems.first().is_some_and(|worst| {
                worst.severity == Severity::Error && matches!(worst.site, Site::Step(..))
            })
    }

    /// What to say where a failure is needed and there is none.
    pub fn why_no_failure(&self) -> String {
        match &self.ending {
            None => format!("{} The compile has not ended yet.", self.spinner()),
            Some(Ending::Done) => {
                format!(
                    "The compile went well. To look for a wrong result, {} runs the kernel.",
                    Command::ShowRun.key()
                )
            }
            Some(Ending::Cancelled) => "The compile was stopped before its end.".into(),
            Some(Ending::Rejected(reason)) => format!("This cannot be compiled: {reason}"),
            Some(Ending::Failed) if !self.has_failure() => "The source has errors.".into(),
            Some(Ending::Failed) => (self.inquiry.error.clone())
                .unwrap_or_else(|| format!("{} Looking for the pass at fault.", self.spinner())),
        }
    }

    pub(super) fn inquire(&mut self) -> bool {
        let compiled = self.has_failure() || self.ending == Some(Ending::Done) && !self.vacant;
        let due = compiled && !std::mem::replace(&mut self.inquiry.started, true);
        if due && !self.switching.is_running() {
            self.switch_if_overruled();
        }
        if due && self.has_failure() {
            let trace = self.trace.clone();
            self.inquiry.job = self.jobs.start(move |cancel, give| {
                look_into(&trace, cancel, give).unwrap_or_else(|error| give(Err(error)))
            });
        }
        let inquiry = &mut self.inquiry;
        let was_running = inquiry.is_running();
        match inquiry.job.poll() {
            Some(Ok(examined)) => inquiry.examined = Some(examined.into()),
            Some(Err(error)) => inquiry.error = Some(format!("{error:#}")),
            None => return was_running != inquiry.is_running(),
        }
        true
    }

    /// Goes to a step in the function that it ran on; for a step on the module, in the failing one.
    pub fn go_own(&mut self, step: StepId) {
        let own = self.trace.index().step(step).function.clone();
        let place = Place {
            function: own.or_else(|| self.failing_function()),
            step: Some(step),
            file: None,
        };
        self.jump(place, None);
    }

    fn failing_function(&self) -> Option<Arc<str>> {
        let failure = &self.inquiry.examined.as_ref()?.finding.failure;
        let function = failure.function.clone()?;
        self.trace.index().function(&function)?;
        Some(function)
    }

    /// Goes to a line of the code that went into the failing step.
    pub fn go_before_failure(&mut self, line: usize) {
        let Some(examined) = self.inquiry.examined.clone() else {
            return;
        };
        let (function, index) = (self.failing_function(), self.trace.index());
        // A step that never ended shows what went into it; else that is what the one before it left.
        let step = examined.finding.failure.step.and_then(|failing| {
            let known = index.numbered_steps().filter(|(id, step)| {
                (*id < failing || *id == failing && id.index() >= index.ended)
                    && function.as_ref().is_none_or(|name| step.concerns(name))
            });
            known.map(|(id, _)| id).next_back()
        });
        drop(index);
        let place = Place {
            function,
            step,
            file: None,
        };
        self.jump(place, Some(Cursor::start_of(line, &*examined.code)));
    }
}
