//! Blame, from any view: a job searches the function's history, and the place jumps to what it finds.

use std::sync::Arc;

use anyhow::Result;

use super::store::Key;
use super::{Place, State};
use crate::blame::{Direction, Search, Subject};
use crate::listing::{FunctionId, Listing};
use crate::trace::StepId;
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::widgets::pager::Cursor;

enum News {
    Reached(StepId),
    /// A step and a line from the function's header, if there is somewhere to go; and what to say.
    Answer(Option<(Option<StepId>, Option<usize>)>, String),
}

#[derive(Default)]
pub(super) struct Blame {
    job: Job<News>,
    function: Option<Arc<str>>,
    /// Where the cursor is to be once the step's text has come: a line from the header, or a match.
    landing: Option<(Place, Option<usize>)>,
}

impl State {
    /// Goes to the step that introduced what the cursor is on.
    pub fn blame_cursor(&mut self) {
        match self
            .document()
            .and_then(|document| Subject::at(&document.listing, self.cursor().line))
        {
            Some(subject) => self.blame(subject),
            None => self.say("blame needs the cursor in a function of IR, MIR or assembly"),
        }
    }

    /// `subject` is part of the function that the cursor is in.
    pub fn blame(&mut self, subject: Subject) {
        let what = match subject {
            Subject::Instruction(_) => "this instruction",
            Subject::Block(_) => "this block",
            Subject::Cycle(_) => "this cycle",
        };
        self.start_blame(move |search, listing, function| {
            let origin = search.origins(listing, function, &[subject])?.remove(0);
            let by = origin.step.map(|step| {
                format!(
                    "was introduced by {}",
                    search.trace.index().step(step).pass.name
                )
            });
            let said = format!("{what} {}", by.as_deref().unwrap_or("was in the input"));
            Ok(News::Answer(Some((origin.step, Some(origin.line))), said))
        });
    }

    /// Goes to the nearest step at which the search's matches appear or disappear.
    pub fn blame_pattern(&mut self, direction: Direction) {
        let Some(pattern) = self.search.clone() else {
            return self.say(format!(
                "search for the pattern first, with {}",
                Command::Search.key()
            ));
        };
        self.start_blame(move |search, listing, function| {
            let within = |listing: &Listing, function: FunctionId| {
                listing[function]
                    .lines
                    .clone()
                    .any(|line| pattern.is_in(listing.line(line)))
            };
            let here = within(listing, function);
            let turn = search.turn(direction, here, &|listing| {
                listing.function_ids().any(|id| within(listing, id))
            })?;
            let said = match turn {
                Some((step, present)) => {
                    let verb = if present { "appears" } else { "disappears" };
                    format!(
                        "{} {verb} in {}",
                        pattern.text,
                        search.trace.index().step(step).pass.name
                    )
                }
                None => {
                    let side = if direction == Direction::Earlier {
                        "earlier"
                    } else {
                        "later"
                    };
                    format!(
                        "{} is in {} {side} step",
                        pattern.text,
                        if here { "every" } else { "no" }
                    )
                }
            };
            Ok(News::Answer(turn.map(|(step, _)| (Some(step), None)), said))
        });
    }

    fn start_blame(
        &mut self,
        work: impl FnOnce(&Search, &Arc<Listing>, FunctionId) -> Result<News> + Send + 'static,
    ) {
        let shown = self
            .document()
            .filter(|_| self.is_current())
            .map(|document| document.listing.clone());
        let found = shown.and_then(|listing| {
            Some((
                listing
                    .function_at(self.cursor().line)
                    .or(listing.function_ids().next())?,
                listing,
            ))
        });
        let (Key::At(point, _), Some((id, listing))) = (self.key(), found) else {
            return self.say("blame needs a function of IR, MIR or assembly in view");
        };
        let (trace, function) = (
            self.trace.clone(),
            Arc::<str>::from(listing.str(listing[id].name)),
        );
        self.blame.function = Some(function.clone());
        self.blame.job = self.jobs.start(move |cancel, give| {
            let progress = |step| give(News::Reached(step));
            let search = Search {
                trace: &trace,
                point,
                function: &function,
                cancel,
                progress: &progress,
            };
            give(
                work(&search, &listing, id)
                    .unwrap_or_else(|error| News::Answer(None, format!("cannot blame: {error:#}"))),
            );
        });
    }

    pub(super) fn cancel_blame(&mut self) {
        self.blame = Blame::default();
    }

    /// True if the screen is out of date.
    pub(super) fn follow_blame(&mut self) -> bool {
        let mut changed = false;
        while let Some(news) = self.blame.job.poll() {
            changed = true;
            match news {
                News::Reached(step) => self.say(format!(
                    "{} looking at step {step}; esc stops",
                    self.spinner()
                )),
                News::Answer(found, said) => {
                    if let Some((step, line)) = found {
                        let place = Place {
                            function: self.blame.function.clone(),
                            step,
                            file: None,
                        };
                        self.jump(place.clone(), None);
                        self.blame.landing = Some((place, line));
                    }
                    self.say(said);
                }
            }
        }
        if self.is_current()
            && let Some((_, line)) = self
                .blame
                .landing
                .take()
                .filter(|(place, _)| *place == self.place)
            && let Some(document) = self.document().cloned()
        {
            let listing = &document.listing;
            let matched = || {
                (0..listing.line_count()).find(|&line| {
                    self.search
                        .as_ref()
                        .is_some_and(|search| search.is_in(listing.line(line)))
                })
            };
            let line = line
                .and_then(|line| Some(listing.functions.first()?.lines.start + line))
                .or_else(matched);
            self.set_cursor(line.map_or(self.cursor(), |line| {
                Cursor::start_of(line, document.lines())
            }));
            changed = true;
        }
        changed
    }
}
