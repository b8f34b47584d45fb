//! Going to a place in a trace, to a step or to a line of source, and back again.

use std::path::Path;

use super::{Place, State};
use crate::failure::Location;
use crate::trace::{Stage, StepId};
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

    pub(super) fn move_to(&mut self, place: Place) {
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

    pub(super) fn rebuild_timeline(&mut self) {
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
