//! Heading for the end of a stage, and keeping near it as the compile grows or the function changes.

use std::sync::Arc;

use super::timeline::Landmark;
use super::{Place, State};
use crate::failure::Severity;
use crate::trace::{Ending, Stage};
use crate::tui::carry;
use crate::tui::widgets::pager::Cursor;

impl State {
    /// The stages of this compile, after `None` for the input.
    pub fn stages(&self) -> Vec<Option<Stage>> {
        let variant = self.variant();
        let runs = |stage: &Stage| match stage {
            _ if variant.is_recorded() => self.timeline.of_stage(Some(*stage)).next().is_some(),
            Stage::Pp | Stage::Ir => variant.is_source(),
            Stage::Opt => !variant.passes.is_empty() || variant.internalize,
            _ => true,
        };
        let all = [Stage::Pp, Stage::Ir, Stage::Opt, Stage::Codegen, Stage::Asm].into_iter();
        [None]
            .into_iter()
            .chain(
                all.filter(|stage| *stage <= variant.until)
                    .filter(runs)
                    .map(Some),
            )
            .collect()
    }

    /// Goes to the end of a stage; if the compile has yet to get there, as near as it has, and on later.
    pub fn go_stage(&mut self, stage: Option<Stage>) {
        self.remember();
        let Some(stage) = stage else {
            return self.go_step(None);
        };
        if stage >= Stage::Ir {
            self.adopt_function(stage);
        }
        (self.landmark, self.travelled) = (Landmark::EndOf(stage), true);
        self.approach_landmark();
        if !self.following && self.stage() < Some(stage) && self.stages().contains(&Some(stage)) {
            let why = match self.timeline.of_stage(Some(stage)).next() {
                Some(_) => "changed nothing here",
                None if self.is_gone() => "never sees this function, which was inlined or deleted",
                None => "was not reached",
            };
            self.say(format!("{stage} {why}"));
        }
    }

    pub fn next_stage(&mut self, forward: bool) {
        let (stages, here) = (self.stages(), self.stage());
        let has_rows = |stage: &&Option<Stage>| {
            self.ending.is_none() || self.timeline.of_stage(**stage).any(|row| row.stands_out())
        };
        let next = match forward {
            true => stages.iter().filter(has_rows).find(|stage| **stage > here),
            false => stages.iter().filter(has_rows).rfind(|stage| **stage < here),
        };
        if let Some(stage) = next {
            self.go_stage(*stage);
        }
    }

    fn is_gone(&self) -> bool {
        let index = self.trace.index();
        self.place
            .function
            .as_ref()
            .and_then(|name| index.function(name)?.gone)
            .is_some()
    }

    /// Whether the function in view has had all its steps of `stage`.
    pub(super) fn has_reached(&self, stage: Stage) -> bool {
        let last = self.timeline.rows.last().and_then(|row| row.stage);
        let printed = stage < Stage::Asm
            && self.place.function.is_some()
            && self
                .timeline
                .of_stage(Some(Stage::Asm))
                .any(|row| row.stands_out());
        self.ending.is_some()
            || printed
            || stage < Stage::Codegen && last > Some(stage)
            || self.is_gone()
    }

    /// Moves as the compile grows: on towards the landmark, or to what has gone wrong.
    pub(super) fn follow_compile(&mut self) {
        let failed = self
            .problems
            .first()
            .is_some_and(|problem| problem.severity == Severity::Error);
        if failed
            && self.ending.is_some()
            && self.problem.is_none()
            && (self.following || !self.travelled)
        {
            self.alarm = self.has_failure();
            return if self.alarm {
                self.go_site(0)
            } else {
                self.go_problem(0)
            };
        }
        if self.ending == Some(Ending::Cancelled) && (self.following || !self.travelled) {
            let last = self
                .trace
                .index()
                .numbered_steps()
                .next_back()
                .map(|(id, _)| id);
            return last.map_or((), |step| self.go_numbered(step));
        }
        if self.following && self.awaited().is_none() {
            self.approach_landmark();
        }
    }

    /// The stage of the landmark, while the compile has yet to get through it.
    pub fn awaited(&self) -> Option<Stage> {
        match self.landmark {
            Landmark::EndOf(stage) | Landmark::Run(stage, ..) if self.following => {
                Some(stage).filter(|stage| !self.has_reached(*stage))
            }
            _ => None,
        }
    }

    fn approach_landmark(&mut self) {
        self.following = true;
        self.following = self.awaited().is_some();
        let step = self.timeline.find(&self.landmark, &self.trace.index());
        self.move_to(Place {
            step,
            file: None,
            ..self.place.clone()
        });
    }

    /// Shows another function, as near to the same point of the compile as it gets.
    pub fn choose_function(&mut self, function: Option<Arc<str>>) {
        self.travelled = true;
        self.switch_function(function);
        self.look_at_function(true);
    }

    pub(super) fn start_at_function(&mut self, function: Arc<str>) {
        if self.place.file.is_some() {
            // The user has already followed a name into an included file, and stays there.
            (self.place.function, self.function_chosen) = (Some(function), true);
            self.rebuild_timeline();
            return self.look_at_function(false);
        }
        self.switch_function(Some(function));
        self.look_at_function(self.cursor() == Cursor::default());
    }

    fn switch_function(&mut self, function: Option<Arc<str>>) {
        self.function_chosen = true;
        self.place.function = function;
        self.rebuild_timeline();
        self.store.forget_failures();
        self.approach_landmark();
    }

    /// On leaving source, takes the function that the user put the cursor in, if it lasts to `stage`.
    pub(super) fn adopt_function(&mut self, stage: Stage) {
        let source = self
            .document()
            .filter(|document| document.source.is_some() && self.showing.moved);
        let Some(name) = source.and_then(|source| carry::function_at(source, self.cursor().line))
        else {
            return;
        };
        if self
            .place
            .function
            .as_deref()
            .is_none_or(|own| carry::source_name(own) == name)
        {
            return;
        }
        let index = self.trace.index();
        let mut lasting = index
            .functions
            .iter()
            .filter(|f| f.gone.is_none_or(|step| index.step(step).stage > stage));
        let found = lasting
            .find(|function| carry::source_name(&function.name) == name)
            .map(|f| f.name.clone());
        drop(index);
        if found.is_some() {
            self.place.function = found;
            self.rebuild_timeline();
            self.look_at_function(false);
        }
    }
}
