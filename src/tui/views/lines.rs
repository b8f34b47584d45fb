//! Source, IR and assembly together, with the lines that come from one line of source lit in all three.
//!
//! The pane of the place has the cursor, and the other two follow it. All three show the true code;
//! the lines are borrowed from a twin compile that has line tables.

use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::View;
use super::code::Code;
use super::reader;
use crate::blame::lines::{self, Twin};
use crate::listing::{InstId, Language, Listing};
use crate::trace::{Stage, StepId};
use crate::tui::derived::{Derived, Same};
use crate::tui::document::Document;
use crate::tui::keymap::Command;
use crate::tui::state::store::Key;
use crate::tui::state::timeline::Landmark;
use crate::tui::state::{Place, State};
use crate::tui::widgets::list::Window;
use crate::tui::widgets::pager::Cursor;
use crate::tui::widgets::{frame, line, words};

const SOURCE: usize = 0;
const MIDDLE: usize = 1;
const ASSEMBLY: usize = 2;
/// From this width on, the panes stand side by side.
const SIDE_BY_SIDE: u16 = 170;

/// A file (none for the input), and a line from 0.
type SourceLine = (Option<PathBuf>, usize);

#[derive(Default)]
struct Pane {
    step: Option<StepId>,
    document: Option<Arc<Document>>,
    origins: Derived<Same<Listing>, Result<lines::Lines, String>>,
    /// In order.
    lit: Vec<usize>,
    window: Window,
}

#[derive(Default)]
pub struct Lines {
    twin: Option<Arc<Twin>>,
    panes: [Pane; 3],
    /// The pane that has the cursor.
    active: usize,
    code: Code,
    source: Option<SourceLine>,
}

fn file_of(name: &str, state: &State) -> Option<PathBuf> {
    // Debug info names the input relative to the folder of the compile.
    state
        .included(name)
        .filter(|path| !state.variant().input.path.ends_with(path))
        .map(PathBuf::from)
}

impl Pane {
    fn origins(&self) -> Option<&Result<lines::Lines, String>> {
        self.origins
            .of(&Same(self.document.as_ref()?.listing.clone()))
    }

    fn source_of(&self, line: usize, state: &State) -> Option<SourceLine> {
        let (map, listing) = (
            &self.origins()?.as_ref().ok()?.map,
            &self.document.as_ref()?.listing,
        );
        let place = map.place(listing.instruction_at(line)?)?;
        Some((
            file_of(&map.files[place.file as usize], state),
            place.line as usize - 1,
        ))
    }

    fn lines_from(&self, (file, line): &SourceLine, state: &State) -> Option<Vec<usize>> {
        let (map, listing) = (
            &self.origins()?.as_ref().ok()?.map,
            &self.document.as_ref()?.listing,
        );
        let is_file: Vec<_> = map
            .files
            .iter()
            .map(|name| file_of(name, state) == *file)
            .collect();
        let from_there = |id: &InstId| {
            map.place(*id).is_some_and(|place| {
                place.line as usize == line + 1 && is_file[place.file as usize]
            })
        };
        Some(
            (0..map.places.len() as u32)
                .map(InstId)
                .filter(from_there)
                .map(|id| listing[id].line())
                .collect(),
        )
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        let Some(document) = &self.document else {
            self.window.area = area;
            return;
        };
        let (count, theme) = (document.lines().count(), &state.theme);
        let first = self
            .lit
            .first()
            .copied()
            .unwrap_or(self.window.top + usize::from(area.height) / 2);
        self.window.follow(area, first, count);
        let digits = reader::digits(count);
        for (number, mut row) in self.window.rows(count) {
            let gutter = Span::styled(
                format!(" {:>1$}", number + 1, usize::from(digits)),
                theme.border,
            );
            gutter.render(frame::take_left(&mut row, digits + 2), buffer);
            line::paint(
                row,
                buffer,
                document.lines().line(number),
                0,
                &document.marks(number, theme),
            );
        }
    }
}

impl Lines {
    /// Goes to a pane's step, with the cursor on `line` or else on its first lit one.
    fn enter(&mut self, pane: usize, line: Option<usize>, state: &mut State) -> bool {
        let Pane {
            step,
            document: Some(document),
            lit,
            ..
        } = &self.panes[pane]
        else {
            return false;
        };
        let cursor = line
            .or(lit.first().copied())
            .map(|line| Cursor::start_of(line, document.lines()));
        let file = self
            .source
            .clone()
            .and_then(|(file, _)| file)
            .filter(|_| pane == SOURCE);
        if pane == SOURCE && !state.variant().is_source() {
            state.say("the input is IR, so its source can only be looked at");
        } else {
            state.jump(
                Place {
                    step: *step,
                    file,
                    ..state.place().clone()
                },
                cursor,
            );
        }
        true
    }

    /// Finds each pane's document, and has its lines worked out. True if any of that is new.
    fn gather(&mut self, shown: Arc<Document>, twin: &Arc<Twin>, state: &mut State) -> bool {
        let end_of = |stage| {
            state
                .timeline
                .find(&Landmark::EndOf(stage), &state.trace.index())
        };
        let has_assembly = state
            .timeline
            .of_stage(Some(Stage::Asm))
            .any(|row| row.stands_out());
        let mut steps = [None, end_of(Stage::Opt), end_of(Stage::Asm)];
        steps[self.active] = state.place().step;
        let mut changed = false;
        for (at, pane) in self.panes.iter_mut().enumerate() {
            let key = match at {
                _ if at == self.active => Some(state.key()),
                SOURCE => match self.source.clone().and_then(|(file, _)| file) {
                    Some(file) => file.is_file().then_some(Key::Source(Some(file))),
                    None => state.variant().is_source().then_some(Key::Source(None)),
                },
                _ => (at == MIDDLE || has_assembly).then(|| state.key_at(steps[at])),
            };
            let fetched = if at == self.active {
                Some(shown.clone())
            } else {
                key.as_ref().and_then(|key| state.store.get(key)?.ok())
            };
            changed |= fetched.clone().map(Same) != pane.document.clone().map(Same);
            (pane.step, pane.document) = (steps[at], fetched);
            if let (Some(Key::At(point, function)), Some(document)) = (key, &pane.document) {
                let twin = twin.clone();
                changed |= pane.origins.update(
                    Same(document.listing.clone()),
                    &state.jobs,
                    move |listing, cancel| {
                        twin.lines(point, function.as_deref(), listing, cancel)
                            .map_err(|error| format!("{error:#}"))
                    },
                );
            }
        }
        changed
    }

    fn title(&self, at: usize, state: &State) -> Line<'static> {
        let (pane, theme) = (&self.panes[at], &state.theme);
        let file = self
            .source
            .as_ref()
            .and_then(|(file, _)| file.as_ref())
            .filter(|_| at == SOURCE);
        let name = pane
            .document
            .as_ref()
            .map_or(["source", "IR", "assembly"][at], |document| {
                document.language()
            });
        let name = file.map_or(name.to_owned(), |file| file.display().to_string());
        let mut title = frame::title(
            &format!("{} {name}", ["1", "4", "6"][at]),
            at == self.active,
            theme,
        );
        let (said, style) = match pane.origins() {
            _ if pane.document.is_none() => ("not at hand".into(), theme.dim),
            _ if at == SOURCE => return title,
            None if pane.origins.is_waiting() => (
                format!("{} compiling with line tables", state.spinner()),
                theme.dim,
            ),
            None => ("stopped".into(), theme.dim),
            Some(Err(why)) => (why.clone(), theme.warning),
            Some(Ok(found)) if found.map.files.is_empty() => {
                ("it has no line tables".into(), theme.warning)
            }
            Some(Ok(found)) if found.disturbed => (
                format!("{} lit; line tables would change this code", pane.lit.len()),
                theme.warning,
            ),
            Some(Ok(_)) => (words::count(pane.lit.len(), "instruction"), theme.dim),
        };
        title.push_span(Span::styled(said + " ", style));
        title
    }
}

impl View for Lines {
    fn update(&mut self, state: &mut State) -> bool {
        let mut changed = self.code.update(state);
        let Some(shown) = state.document().cloned().filter(|_| state.is_current()) else {
            return changed;
        };
        let twin = self
            .twin
            .take()
            .filter(|twin| twin.is_of(&state.trace))
            .unwrap_or_else(|| Twin::of(&state.trace).into());
        self.active = match shown.listing.language {
            _ if shown.source.is_some() => SOURCE,
            Language::Assembly(_) => ASSEMBLY,
            _ => MIDDLE,
        };
        changed |= self.gather(shown, &twin, state);
        self.twin = Some(twin);
        let line = state.cursor().line;
        let source = match state.key() {
            Key::Source(file) => Some((file, line)),
            // Its lines are not those of any file.
            Key::Preprocessed(_) => None,
            Key::At(..) => self.panes[self.active].source_of(line, state),
        };
        changed |= self.source != source;
        self.source = source;
        if changed {
            for (at, pane) in self.panes.iter_mut().enumerate() {
                let lit = self.source.as_ref().and_then(|source| {
                    if at == SOURCE {
                        Some(vec![source.1])
                    } else {
                        pane.lines_from(source, state)
                    }
                });
                pane.lit = lit.unwrap_or_default();
            }
        }
        changed
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        let pane = [Command::GoSource, Command::GoOpt, Command::GoAssembly]
            .iter()
            .position(|&go| go == command);
        match command {
            Command::NextLit | Command::PreviousLit => {
                let (Pane { lit, document, .. }, here) =
                    (&self.panes[self.active], state.cursor().line);
                let next = match command {
                    Command::NextLit => lit.iter().find(|&&line| line > here).or(lit.first()),
                    _ => lit.iter().rfind(|&&line| line < here).or(lit.last()),
                };
                if let Some((&line, document)) = next.zip(document.as_ref()) {
                    state.set_cursor(Cursor::start_of(line, document.lines()));
                }
                true
            }
            Command::Cancel => self
                .panes
                .iter_mut()
                .fold(false, |any, pane| pane.origins.cancel() | any),
            _ => {
                pane.is_some_and(|pane| pane != self.active && self.enter(pane, None, state))
                    || self.code.command(command, state)
            }
        }
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        match (0..3).find(|&at| at != self.active && self.panes[at].window.contains(mouse)) {
            Some(at) => {
                let count = self.panes[at]
                    .document
                    .as_ref()
                    .map_or(0, |document| document.lines().count());
                if let Some(line) = self.panes[at].window.mouse(mouse, count) {
                    self.enter(at, Some(line), state);
                }
            }
            None => self.code.mouse(mouse, state),
        }
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let theme = &state.theme;
        if let Some(warning) = self.twin.as_ref().and_then(|twin| twin.warning()) {
            Span::styled(format!(" {warning}"), theme.warning)
                .render(frame::take_bottom(&mut area, 1), buffer);
        }
        let across = area.width >= SIDE_BY_SIDE;
        for at in 0..3 {
            if across && at > 0 {
                frame::divide(&mut area, buffer, theme);
            }
            let (width, height) = (area.width / (3 - at as u16), area.height / (3 - at as u16));
            let mut part = if across {
                frame::take_left(&mut area, width)
            } else {
                frame::take_top(&mut area, height)
            };
            frame::rule(
                frame::take_top(&mut part, 1),
                buffer,
                self.title(at, state),
                theme,
            );
            let window = if at == self.active {
                self.code.draw(part, buffer, state);
                self.code.window()
            } else {
                self.panes[at].draw(part, buffer, state);
                &self.panes[at].window
            };
            let pane = &self.panes[at];
            for (_, row) in window.rows(usize::MAX).filter(|(line, row)| {
                !row.is_empty() && pane.document.is_some() && pane.lit.binary_search(line).is_ok()
            }) {
                buffer.set_style(row, theme.mention);
                buffer[row.as_position()]
                    .set_char('▌')
                    .set_style(theme.warning);
            }
        }
    }

    fn note(&self, state: &State) -> String {
        match &self.source {
            Some((_, line)) if self.active != SOURCE => {
                format!("from line {} · {}", line + 1, self.code.note(state))
            }
            _ => self.code.note(state),
        }
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::GoSource, "source"),
            (Command::GoOpt, "IR"),
            (Command::GoAssembly, "assembly"),
            (Command::NextLit, "next lit line"),
            (Command::Blame, "blame"),
            (Command::Zoom, "more room"),
        ]
    }
}
