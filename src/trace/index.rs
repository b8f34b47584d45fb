//! What is known of a compile without printing any code.

use std::sync::Arc;

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;

use crate::failure::{Diagnostic, Failure};
use crate::llvm::protocol::{FunctionSummary, Mark};
use crate::nearest::suggest;
use crate::step::{Stage, Step, StepId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// See the failures.
    Failed,
    /// The input or the request was bad, for this reason.
    Rejected(String),
    Cancelled,
}

/// A function that has, or had, a body.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: Arc<str>,
    pub kernel: bool,
    /// IR instructions when it was first seen.
    pub first_size: u32,
    /// IR instructions when it was last seen with a body.
    pub size: u32,
    /// The step that deleted it, as after it was inlined everywhere.
    pub gone: Option<StepId>,
}

#[derive(Debug, Default)]
pub struct Index {
    pub steps: Vec<Step>,
    /// How many of the steps have ended. One more may be running, or have died.
    pub ended: usize,
    /// In the module's order. Sizes are kept up only when the trace has marks.
    pub functions: Vec<Function>,
    /// In the order in which they came.
    pub failures: Vec<Failure>,
    /// Errors and warnings in the source.
    pub diagnostics: Vec<Diagnostic>,
    /// What was picked for the user, and what they should know.
    pub notes: Vec<String>,
    /// What clang and LLVM printed.
    pub log: String,
    /// `None` while the compile runs.
    pub ending: Option<Ending>,
    /// Grows with every change.
    pub revision: u64,
    pub(super) places: FxHashMap<Arc<str>, usize>,
}

impl Index {
    pub fn step(&self, id: StepId) -> &Step {
        &self.steps[id.index()]
    }

    pub fn numbered_steps(&self) -> impl DoubleEndedIterator<Item = (StepId, &Step)> {
        self.steps
            .iter()
            .enumerate()
            .map(|(place, step)| (StepId(place as u32), step))
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.places.get(name).map(|&place| &self.functions[place])
    }

    /// An error that offers the nearest name, if no function has this one.
    pub fn check_function(&self, name: &str) -> Result<()> {
        if self.function(name).is_none() {
            bail!(
                "there is no function '{name}'{}",
                suggest(name, self.functions.iter().map(|function| &*function.name))
            );
        }
        Ok(())
    }

    /// The last step so far of this stage or an earlier one.
    pub fn last_of(&self, stage: Stage) -> Option<StepId> {
        self.numbered_steps()
            .take(self.ended)
            .filter(|(_, step)| step.stage <= stage)
            .map(|(id, _)| id)
            .last()
    }

    pub(super) fn add_functions(&mut self, functions: &[FunctionSummary]) {
        for summary in functions.iter().filter(|summary| summary.size > 0) {
            let function = self.entry(&summary.name, summary.size);
            (function.kernel, function.size) = (summary.kernel, summary.size);
        }
    }

    fn entry(&mut self, name: &Arc<str>, size: u32) -> &mut Function {
        let place = *self.places.entry(name.clone()).or_insert_with(|| {
            self.functions.push(Function {
                name: name.clone(),
                kernel: false,
                first_size: size,
                size,
                gone: None,
            });
            self.functions.len() - 1
        });
        &mut self.functions[place]
    }

    pub(super) fn begin(&mut self, step: Step) -> StepId {
        if let Some(name) = step.function.as_ref().filter(|_| !step.scope.is_wide()) {
            self.entry(name, 0);
        }
        self.steps.push(step);
        StepId(self.steps.len() as u32 - 1)
    }

    /// Ends the step that is running.
    pub(super) fn end(&mut self, mark: Mark, time: std::time::Duration) {
        let id = StepId(self.steps.len() as u32 - 1);
        let machine = self.step(id).machine;
        for change in mark.changes.iter().filter(|_| !machine) {
            match change.size {
                Some(0) => self.entry(&change.function, 0).gone = Some(id),
                Some(size) => {
                    let function = self.entry(&change.function, size);
                    (function.size, function.gone) = (size, None);
                }
                None => {}
            }
        }
        self.mark(id, mark);
        self.steps[id.index()].time = time;
        self.ended = self.steps.len();
    }

    pub(super) fn mark(&mut self, id: StepId, mark: Mark) {
        let step = &mut self.steps[id.index()];
        (step.changed, step.exact, step.changes) = (mark.changed, mark.exact, mark.changes);
    }
}
