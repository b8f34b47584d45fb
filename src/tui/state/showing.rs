//! The document on the screen and the cursor in it, and how both follow the place.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::skim::HORIZON;
use super::store::{Fetched, Key, Store};
use super::timeline::Mark;
use super::{Place, State};
use crate::trace::{Point, Stage, StepId};
use crate::tui::carry;
use crate::tui::document::Document;
use crate::tui::widgets::pager::Cursor;

/// How many steps are read ahead, and how many behind.
const AHEAD: usize = 24;
const BEHIND: usize = 3;
/// A shorter wait is not worth the flicker of telling of it.
const NOTICEABLE: Duration = Duration::from_millis(120);

#[derive(Default)]
pub(super) struct Showing {
    key: Option<Key>,
    /// The last document that there was, even while `problem` says that there is none here.
    document: Option<Arc<Document>>,
    function: Option<Arc<str>>,
    problem: Option<Arc<str>>,
    cursor: Cursor,
    /// Where the cursor is to be in the document that is on its way.
    pub landing: Option<Cursor>,
    /// Where it was in each document since the user last moved it, so that going back is exact.
    visited: FxHashMap<Key, Cursor>,
    /// The user has put it where it is.
    pub moved: bool,
    waiting_since: Option<Instant>,
}

impl Showing {
    /// For another trace: the text is out of date, but tells where the cursor belongs.
    pub fn kept(self) -> Showing {
        Showing {
            key: None,
            problem: None,
            visited: FxHashMap::default(),
            ..self
        }
    }
}

impl State {
    /// The document on the screen. While [`State::is_current`] is false, it is of an earlier place.
    pub fn document(&self) -> Option<&Arc<Document>> {
        self.showing
            .document
            .as_ref()
            .filter(|_| self.showing.problem.is_none())
    }

    /// What to say in place of a document.
    pub fn why_no_document(&self) -> &str {
        self.showing.problem.as_deref().unwrap_or_default()
    }

    pub fn is_current(&self) -> bool {
        self.showing.waiting_since.is_none()
    }

    /// The document is late enough for the user to be told.
    pub fn is_late(&self) -> bool {
        self.showing
            .waiting_since
            .is_some_and(|since| since.elapsed() > NOTICEABLE)
    }

    pub fn cursor(&self) -> Cursor {
        self.showing.cursor
    }

    pub fn set_cursor(&mut self, cursor: Cursor) {
        if std::mem::replace(&mut self.showing.cursor, cursor) != cursor {
            self.showing.visited.clear();
            self.showing.moved = true;
        }
    }

    /// Names the document of the place.
    pub fn key(&self) -> Key {
        self.key_at(self.place.step)
    }

    /// Names the document of the function in view after `step`, or before it if it never ended.
    pub fn key_at(&self, step: Option<StepId>) -> Key {
        let Place { function, file, .. } = self.place.clone();
        let Some(id) = step else {
            return if self.variant().is_source() {
                Key::Source(file)
            } else {
                Key::At(Point::Input, function)
            };
        };
        let index = self.trace.index();
        let (step, ended) = (index.step(id), id.index() < index.ended);
        // LLVM holds the MIR of one function at a time.
        let function = function.or(step
            .function
            .clone()
            .filter(|_| step.machine || step.stage == Stage::Asm));
        match step.stage {
            Stage::Pp if ended => Key::Preprocessed(self.switches),
            Stage::Pp | Stage::Ir if !ended => Key::Source(None),
            // There is no assembly until the whole module has been printed.
            Stage::Asm if self.trace.assembly().is_none() => Key::At(Point::Before(id), function),
            _ => Key::At(
                if ended {
                    Point::After(id)
                } else {
                    Point::Before(id)
                },
                function,
            ),
        }
    }

    /// Names what went into the step of the place, if that is IR or MIR. Where the steps between are
    /// known to have changed nothing, it is the last changed one's document, which is mostly at hand.
    pub fn key_before(&self) -> Option<Key> {
        let Key::At(Point::After(step), function) = self.key() else {
            return None;
        };
        if self.stage() <= Some(Stage::Ir)
            && self.timeline.of_stage(Some(Stage::Ir)).next()?.step == Some(step)
        {
            return None;
        }
        let earlier = self
            .timeline
            .up_to(Some(step))
            .skip(1)
            .find(|row| row.mark != Mark::Unchanged);
        let same = earlier
            .filter(|row| row.mark == Mark::Changed && row.step.is_some())
            .map(|row| self.key_at(row.step));
        let same = same.filter(|key| matches!(key, Key::At(_, own) if *own == function));
        Some(same.unwrap_or(Key::At(Point::Before(step), function)))
    }

    /// Puts the place's document on the screen if it has come; true if it did.
    pub(super) fn catch_up(&mut self) -> bool {
        let key = self.key();
        // After a new start, the old text stays until the compile is back at the same point.
        let returning =
            self.following && self.showing.key.is_none() && self.showing.document.is_some();
        let Some(fetched) = (!returning).then(|| self.store.get(&key)).flatten() else {
            let began = self.showing.waiting_since.is_none();
            self.showing.waiting_since.get_or_insert_with(Instant::now);
            return self.stand_in() | began;
        };
        let waited = self.showing.waiting_since.take().is_some();
        let stale = self.showing.key.as_ref() != Some(&key)
            || fetched.is_ok() != self.showing.problem.is_none();
        if stale {
            self.replace_document(key, fetched);
        }
        if let Some(landing) = self.showing.landing.take() {
            let last = self
                .document()
                .map_or(0, |document| document.lines().count().saturating_sub(1));
            self.set_cursor(Cursor {
                line: landing.line.min(last),
                ..landing
            });
            return true;
        }
        stale || waited
    }

    /// While skimming, shows the nearest step just passed that has come; true if that is news.
    fn stand_in(&mut self) -> bool {
        let passed = self.timeline.neighbours(self.place.step, !self.forward);
        let nearest = passed
            .take(if self.skim.is_on() { HORIZON } else { 0 })
            .map(|row| self.key_at(row.step))
            .take_while(|key| self.showing.key.as_ref() != Some(key))
            .find_map(|key| Some((self.store.peek(&key)?, key)));
        let shown = nearest.map(|(document, key)| self.replace_document(key, Ok(document)));
        shown.is_some()
    }

    fn replace_document(&mut self, key: Key, fetched: Fetched) {
        let (showing, function) = (&mut self.showing, self.place.function.clone());
        if let Some(old) = showing
            .key
            .replace(key.clone())
            .filter(|_| showing.problem.is_none())
        {
            showing.visited.insert(old, showing.cursor);
        }
        showing.problem = fetched.as_ref().err().cloned();
        let Ok(document) = fetched else { return };
        let same_function = showing.function == function || function.is_none();
        let start = || carry::start_of_function(&document, function.as_deref()?);
        let cursor = match (showing.visited.get(&key), &showing.document) {
            (Some(cursor), _) if same_function || document.source.is_none() => Some(*cursor),
            (_, Some(old))
                if same_function || showing.function.is_none() && old.source.is_none() =>
            {
                Some(carry::carry(
                    old,
                    showing.cursor,
                    &document,
                    function.as_deref(),
                ))
            }
            _ => start(),
        };
        showing.cursor = cursor.unwrap_or_default();
        (showing.document, showing.function, showing.moved) = (Some(document), function, false);
    }

    /// Source holds every function, so there a new function means only a new cursor.
    pub(super) fn look_at_function(&mut self, jump: bool) {
        let document = self.document().filter(|document| document.source.is_some());
        let Some(document) = document.filter(|_| self.showing.key == Some(self.key())) else {
            return;
        };
        let start = self
            .place
            .function
            .as_ref()
            .and_then(|name| carry::start_of_function(document, name));
        if let Some(start) = start.filter(|_| jump) {
            self.set_cursor(start);
            self.showing.moved = false;
        }
        self.showing.function = self.place.function.clone();
    }

    /// Starts on the documents that were asked for, and on those that may be next.
    pub fn fetch(&mut self) {
        let settled = self.showing.function == self.place.function && !self.following;
        let room = self
            .document()
            .filter(|_| settled)
            .map_or(0, |document| Store::room_for(document));
        let near = |forward| {
            self.timeline
                .neighbours(self.place.step, forward)
                .map(|row| self.key_at(row.step))
        };
        if self.skim.is_on() {
            // By their place in the list, so that the same ones are wanted from one key to the next.
            let (Ok(here) | Err(here)) = self.timeline.position(self.place.step);
            let stride = HORIZON.div_ceil(room.clamp(1, AHEAD));
            let first = match self.forward {
                true => stride - 1 - here % stride,
                false => (here + stride - 1) % stride,
            };
            let sparse = near(self.forward).take(HORIZON).skip(first).step_by(stride);
            return self.store.skim(sparse.collect(), &self.trace, &self.jobs);
        }
        let mut likely: Vec<_> = near(self.forward).take(AHEAD).collect();
        likely.splice(
            likely.len().min(1)..likely.len().min(1),
            near(!self.forward).take(BEHIND),
        );
        // Past the source, a module may be a hundred times as large as what is on the screen.
        let is_small = |key: &Key| {
            !matches!(key, Key::At(_, None)) || matches!(self.showing.key, Some(Key::At(_, None)))
        };
        likely.retain(is_small);
        likely.truncate(room);
        self.store.fetch(likely, &self.trace, &self.jobs);
    }
}
