//! Moving through a trace: to a step, a stage, a function or a problem, and back again.

use std::path::Path;
use std::sync::Arc;

use super::problems::Site;
use super::timeline::Landmark;
use super::{Place, State};
use crate::failure::{Location, Severity};
use crate::trace::{Ending, Stage, StepId};
use crate::tui::carry;
use crate::tui::keymap::Command;
use crate::tui::widgets::pager::Cursor;

/// How many places [`State::go_back`] can return to.
const HISTORY: usize = 200;

impl State {
    /// Goes to a place. The cursor lands on `cursor`, or else keeps its place as well as it can.
    pub fn go(&mut self, place: Place, cursor: Option<Cursor>) {
        self.showing.landing = cursor;
        self.function_chosen |= place.function != self.place.function;
        self.move_to(place);
        self.landmark = self.timeline.landmark(self.place.step, &self.trace.index());
        (self.travelled, self.following) = (true, false);
    }

    /// Like [`State::go`], and [`State::go_back`] returns from there.
    pub fn jump(&mut self, place: Place, cursor: Option<Cursor>) {
        self.remember();
        self.go(place, cursor);
    }

    /// Moves the cursor within the document, so that [`State::go_back`] returns.
    pub fn jump_cursor(&mut self, cursor: Cursor) {
        self.remember();
        self.set_cursor(cursor);
    }

    pub fn remember(&mut self) {
        let here = (self.place.clone(), self.cursor());
        let [back, forward] = &mut self.history;
        forward.clear();
        if back.last() != Some(&here) {
            back.drain(..back.len().saturating_sub(HISTORY));
            back.push(here);
        }
    }

    pub fn go_back(&mut self, forward: bool) {
        let Some((place, cursor)) = self.history[usize::from(forward)].pop() else {
            return self.say(format!(
                "nowhere to go {}",
                if forward { "forward" } else { "back" }
            ));
        };
        let here = (self.place.clone(), self.cursor());
        self.history[usize::from(!forward)].push(here);
        self.go(place, Some(cursor));
    }

    fn move_to(&mut self, place: Place) {
        let old = std::mem::replace(&mut self.place, place);
        if old.function != self.place.function {
            self.rebuild_timeline();
        } else if old.step != self.place.step {
            self.timeline.list(self.place.step);
        }
        if old != self.place {
            self.store.forget_failures();
        }
        self.catch_up();
    }

    fn rebuild_timeline(&mut self) {
        self.timeline.rebuild(
            &self.trace.index(),
            self.place.function.as_deref(),
            self.place.step,
        );
    }

    pub fn go_step(&mut self, step: Option<StepId>) {
        let stage = self.timeline.row(step).and_then(|row| row.stage);
        if stage == Some(Stage::Ir) {
            self.adopt_function(Stage::Ir);
        }
        self.go(
            Place {
                step,
                file: None,
                ..self.place.clone()
            },
            None,
        );
    }

    pub fn next_step(&mut self, forward: bool) {
        self.forward = forward;
        self.skim.stepped(self.is_late());
        let next = self
            .timeline
            .neighbours(self.place.step, forward)
            .next()
            .copied();
        match next {
            Some(row) => self.go_step(row.step),
            None if self.timeline.filter.is_some() => {
                self.say("no more steps match; esc drops the filter")
            }
            None if forward && self.ending.is_none() => self.say("no later step yet"),
            None => self.say(if forward {
                "this is the last step"
            } else {
                "this is the input"
            }),
        }
    }

    /// Goes to a step by its number, in its own function if it does not concern the one in view.
    pub fn go_numbered(&mut self, step: StepId) {
        let index = self.trace.index();
        let (own, count) = (
            index
                .steps
                .get(step.index())
                .map(|step| step.function.clone()),
            index.steps.len(),
        );
        drop(index);
        match own {
            _ if self.timeline.row(Some(step)).is_some() => self.jump(
                Place {
                    step: Some(step),
                    ..self.place.clone()
                },
                None,
            ),
            Some(function) => self.jump(
                Place {
                    function,
                    step: Some(step),
                    file: None,
                },
                None,
            ),
            None => self.say(format!(
                "there is no step {step}; there are {count}, counted from 0"
            )),
        }
    }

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
    fn adopt_function(&mut self, stage: Stage) {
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

    pub fn next_problem(&mut self, forward: bool) {
        let count = self.problems.len();
        if count == 0 {
            return self.say(if self.ending.is_some() {
                "nothing went wrong"
            } else {
                "nothing has gone wrong so far"
            });
        }
        let next = self
            .problem
            .map_or(0, |at| if forward { at + 1 } else { at + count - 1 });
        self.go_problem(next % count);
    }

    pub fn go_problem(&mut self, number: usize) {
        self.go_site(number);
        self.reveal(Command::ShowCode);
    }

    fn go_site(&mut self, number: usize) {
        self.problem = Some(number);
        match self.problems[number].site.clone() {
            Site::Source(location) => self.go_source(&location),
            Site::Step(step, function) => {
                let own = step.and_then(|step| self.trace.index().step(step).function.clone());
                // A verifier may name a function that is not the one of its step.
                let function = own
                    .or(function)
                    .filter(|name| self.trace.index().function(name).is_some());
                self.function_chosen = true;
                self.jump(
                    Place {
                        function,
                        step,
                        file: None,
                    },
                    None,
                );
            }
        }
    }

    /// Goes to a line of the input or of a file that it includes.
    pub fn go_source(&mut self, location: &Location) {
        let file = self.included(&location.file).map(Path::to_owned);
        let [line, byte] =
            [location.line, location.column].map(|from_one| from_one.saturating_sub(1) as usize);
        self.jump(
            Place {
                file,
                step: None,
                ..self.place.clone()
            },
            Some(Cursor { line, byte }),
        );
    }

    /// The path of a file that clang names, unless it is the input.
    pub fn included<'a>(&self, file: &'a str) -> Option<&'a Path> {
        let plain = |path: &'_ Path| path.strip_prefix(".").unwrap_or(path).to_owned();
        let path = Path::new(file);
        (plain(path) != plain(&self.variant().input.path) && file != "<stdin>").then_some(path)
    }
}
