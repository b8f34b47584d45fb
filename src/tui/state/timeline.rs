//! The steps that concern the function in view, in order, after a first row for the input.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::trace::{Index, Pass, Stage, Step, StepId};
use crate::tui::widgets::search::Search;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Changed,
    Unchanged,
    /// Unchanged on LLVM's word, which misses changes.
    Unsure,
    /// It has a failure, or never ended.
    Failed,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// None for the input.
    pub step: Option<StepId>,
    pub stage: Option<Stage>,
    pub mark: Mark,
    /// Instructions before and after, where the step changed them and both are known.
    pub sizes: Option<(u32, u32)>,
    matches: bool,
}

/// A place in a compile that can be found again for another function, or once it is reached.
#[derive(Clone, Debug, PartialEq)]
pub enum Landmark {
    Input,
    EndOf(Stage),
    /// A pass, and how many of its runs in that stage come before.
    Run(Stage, Arc<Pass>, usize),
}

#[derive(Default)]
pub struct Timeline {
    pub rows: Vec<Row>,
    /// The rows that are listed.
    pub listed: Vec<Row>,
    /// List the steps that changed nothing, too.
    pub all: bool,
    pub filter: Option<Search>,
}

fn mark(step: &Step, function: Option<&str>) -> Mark {
    // What the printer does for the module adds nothing to a function's assembly.
    if step.stage >= Stage::Asm && step.function.is_none() && function.is_some() {
        return Mark::Unchanged;
    }
    let to_look_at = step.stage == Stage::Pp || step.stage >= Stage::Asm;
    match function.map_or(step.changed, |name| step.may_have_changed(name)) || to_look_at {
        true => Mark::Changed,
        false if step.exact || step.pass.analysis => Mark::Unchanged,
        false => Mark::Unsure,
    }
}

impl Timeline {
    pub fn rebuild(&mut self, index: &Index, function: Option<&str>, current: Option<StepId>) {
        let gone = function.and_then(|name| index.function(name)?.gone);
        let known = if index.ending.is_some() {
            index.steps.len()
        } else {
            index.ended
        };
        let steps = index
            .numbered_steps()
            .take(gone.map_or(known, |step| step.index() + 1));
        let mut failed: Vec<_> = index
            .failures
            .iter()
            .filter_map(|failure| failure.step)
            .collect();
        failed.sort_unstable();
        let mut size = function
            .and_then(|name| Some(index.function(name)?.first_size))
            .filter(|size| *size > 0);
        let mut matching = FxHashMap::default();
        let input = Row {
            step: None,
            stage: None,
            mark: Mark::Changed,
            sizes: None,
            matches: self.filter.is_none(),
        };
        self.rows = vec![input];
        for (id, step) in steps.filter(|(_, step)| function.is_none_or(|name| step.concerns(name)))
        {
            let change = step
                .changes
                .iter()
                .find(|change| Some(&*change.function) == function);
            let sizes = change
                .and_then(|change| std::mem::replace(&mut size, change.size).zip(change.size));
            let fails = id.index() >= index.ended || failed.binary_search(&id).is_ok();
            let matches = self.filter.as_ref().is_none_or(|filter| {
                let named = || filter.is_in(&step.pass.name) || filter.is_in(&step.pass.title);
                *matching
                    .entry(Arc::as_ptr(&step.pass))
                    .or_insert_with(named)
            });
            let mark = if fails {
                Mark::Failed
            } else {
                mark(step, function)
            };
            self.rows.push(Row {
                step: Some(id),
                stage: Some(step.stage.min(Stage::Asm)),
                mark,
                sizes,
                matches,
            });
        }
        self.list(current);
    }

    /// Lists the rows again. The current one stays, changed or not, unless a filter hides it.
    pub fn list(&mut self, current: Option<StepId>) {
        // A pass that is asked for by name is shown even if it never changed anything.
        let all = self.all || !self.rows.iter().any(|row| row.matches && row.stands_out());
        let listed = self
            .rows
            .iter()
            .filter(|row| row.matches && (all || row.stands_out() || row.step == current));
        self.listed = listed.copied().collect();
    }

    /// Where `step` is among the listed rows, or else where it would be.
    pub fn position(&self, step: Option<StepId>) -> Result<usize, usize> {
        self.listed.binary_search_by_key(&step, |row| row.step)
    }

    /// The listed rows after `step`, or those before it, the nearest first.
    pub fn neighbours(
        &self,
        step: Option<StepId>,
        forward: bool,
    ) -> Box<dyn Iterator<Item = &Row> + '_> {
        match (self.position(step), forward) {
            (Ok(at), true) => Box::new(self.listed[at + 1..].iter()),
            (Err(at), true) => Box::new(self.listed[at..].iter()),
            (Ok(at) | Err(at), false) => Box::new(self.listed[..at].iter().rev()),
        }
    }

    /// The rows up to `step`, the last first; there is always the input's.
    pub fn up_to(&self, step: Option<StepId>) -> impl Iterator<Item = &Row> {
        self.rows[..self.rows.partition_point(|row| row.step <= step)]
            .iter()
            .rev()
    }

    pub fn row(&self, step: Option<StepId>) -> Option<&Row> {
        self.up_to(step).next().filter(|row| row.step == step)
    }

    pub fn of_stage(&self, stage: Option<Stage>) -> impl DoubleEndedIterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.stage == stage)
    }

    fn runs<'a>(
        &'a self,
        stage: Stage,
        pass: &'a Pass,
        index: &'a Index,
    ) -> impl Iterator<Item = StepId> {
        let steps = self.of_stage(Some(stage)).filter_map(|row| row.step);
        steps.filter(move |step| index.step(*step).pass.name == pass.name)
    }

    pub fn landmark(&self, step: Option<StepId>, index: &Index) -> Landmark {
        let Some(step) = step else {
            return Landmark::Input;
        };
        let (stage, pass) = (
            index.step(step).stage.min(Stage::Asm),
            &index.step(step).pass,
        );
        let earlier = self
            .runs(stage, pass, index)
            .take_while(|run| *run < step)
            .count();
        Landmark::Run(stage, pass.clone(), earlier)
    }

    /// The row that comes nearest to a landmark so far.
    pub fn find(&self, landmark: &Landmark, index: &Index) -> Option<StepId> {
        let end_of = |stage| {
            let mut rows = self
                .rows
                .iter()
                .filter(|row| row.stage <= Some(stage) && row.stands_out());
            rows.next_back()?.step
        };
        match landmark {
            Landmark::Input => None,
            Landmark::EndOf(stage) => end_of(*stage),
            Landmark::Run(stage, pass, earlier) => self
                .runs(*stage, pass, index)
                .take(earlier + 1)
                .last()
                .or_else(|| end_of(*stage)),
        }
    }
}

impl Row {
    /// It is listed by default.
    pub fn stands_out(&self) -> bool {
        matches!(self.mark, Mark::Changed | Mark::Failed)
    }
}
