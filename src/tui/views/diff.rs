//! What the step of the place did: the diff of what went into it with what it left.
//!
//! Where there is nothing to compare, it says why and shows the code, so that one can step through
//! a whole compile without changing views.

use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Widget;

use super::View;
use super::code::Code;
use super::diff_pane::DiffPane;
use super::sheet::Comparison;
use crate::diff::Classes;
use crate::listing::Listing;
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::widgets::frame;
use crate::tui::widgets::pager::Cursor;

#[derive(Default)]
pub struct Diff {
    pane: DiffPane,
    code: Code,
    /// Why the code is shown in place of a diff; empty if it is not.
    instead: String,
    job: Job<Comparison>,
    /// The listings last given to the job.
    asked: Option<[Arc<Listing>; 2]>,
    /// The cursor of the state that the pane's stands for.
    agreed: Cursor,
}

/// The two listings to compare; none while one is on its way, or else why there are not two.
fn listings(state: &mut State) -> Result<Option<[Arc<Listing>; 2]>, String> {
    if !state.is_current() {
        return Ok(None);
    }
    let after = state.document().cloned().ok_or("nothing to compare")?;
    let key = state
        .key_before()
        .ok_or("nothing before this to compare it with")?;
    let Some(before) = state.store.get(&key) else {
        return Ok(None);
    };
    let before = before.map_err(|why| format!("before the step: {why}"))?;
    if before.listing.language != after.listing.language {
        return Err(format!(
            "this step turns {} into {}",
            before.language(),
            after.language()
        ));
    }
    Ok(Some([before.listing.clone(), after.listing.clone()]))
}

fn same(a: &[Arc<Listing>; 2], b: &[Arc<Listing>; 2]) -> bool {
    Arc::ptr_eq(&a[0], &b[0]) && Arc::ptr_eq(&a[1], &b[1])
}

impl Diff {
    /// Whether the pane shows the document that the state's cursor is in.
    fn is_of(&self, state: &State) -> bool {
        let after = &self.pane.sheet.comparison.listings[1];
        self.instead.is_empty()
            && state
                .document()
                .is_some_and(|document| Arc::ptr_eq(&document.listing, after))
    }

    /// Lets the pane act, and takes the state's cursor along if it moved.
    fn steer<T>(
        &mut self,
        state: &mut State,
        act: impl FnOnce(&mut DiffPane, &mut State) -> T,
    ) -> T {
        let before = self.pane.cursor;
        let result = act(&mut self.pane, state);
        let line = self.pane.sheet.line_of_entry(self.pane.cursor.line);
        if let Some(line) = line.filter(|_| before != self.pane.cursor && self.is_of(state)) {
            self.agreed = Cursor {
                line,
                ..self.pane.cursor
            };
            state.set_cursor(self.agreed);
        }
        result
    }

    fn receive(&mut self, comparison: Comparison, state: &State) {
        let [before, after] = &comparison.listings;
        self.instead = match comparison.rows.iter().any(|row| row.differs(Classes::ALL)) {
            true => String::new(),
            false if before.text() == after.text() => {
                "this step changed nothing in this text".into()
            }
            false => "this step changed only names, comments or the order of blocks".into(),
        };
        self.agreed = state.cursor();
        self.pane.set(Arc::new(comparison), self.agreed);
    }
}

impl View for Diff {
    fn update(&mut self, state: &mut State) -> bool {
        let mut changed = self.code.update(state);
        while let Some(comparison) = self.job.poll() {
            self.receive(comparison, state);
            changed = true;
        }
        match listings(state) {
            Err(why) => {
                (self.job, self.asked) = Default::default();
                changed |= std::mem::replace(&mut self.instead, why) != self.instead;
            }
            // A comparison cannot be stopped halfway, so the next waits for it rather than pile up.
            Ok(Some(pair))
                if !self.job.is_running()
                    && !self.asked.as_ref().is_some_and(|asked| same(asked, &pair)) =>
            {
                self.asked = Some(pair.clone());
                self.job = state.jobs.start(|_, give| give(Comparison::new(pair)));
            }
            Ok(_) => {}
        }
        if self.is_of(state) && std::mem::replace(&mut self.agreed, state.cursor()) != self.agreed {
            self.pane.reveal(self.agreed);
            changed = true;
        }
        changed
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        let taken = self.instead.is_empty()
            && self.steer(state, |pane, state| pane.command(command, state));
        taken || self.code.command(command, state)
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        match self.instead.is_empty() {
            true => self.steer(state, |pane, _| pane.mouse(mouse)),
            false => self.code.mouse(mouse, state),
        }
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        if !self.instead.is_empty() {
            let why = Span::styled(format!(" {}", self.instead), state.theme.warning.italic());
            why.render(frame::take_top(&mut area, 1), buffer);
            return self.code.draw(area, buffer, state);
        }
        self.pane.draw(area, buffer, state);
        if state.is_late() {
            buffer.set_style(area, state.theme.dim);
        }
    }

    fn note(&self, state: &State) -> String {
        match self.instead.is_empty() {
            false => self.code.note(state),
            true if self.is_of(state) => self.pane.note(),
            true => format!("{} comparing", state.spinner()),
        }
    }

    fn text(&self, state: &State) -> Option<String> {
        self.is_of(state).then(|| self.pane.text())
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::NextStep, "next step"),
            (Command::NextChange, "next change"),
            (Command::ShowCode, "code"),
            (Command::ToggleFolds, "folds"),
            (Command::ToggleSides, "sides"),
            (Command::ToggleMinor, "code only"),
            (Command::Search, "search"),
        ]
    }
}
