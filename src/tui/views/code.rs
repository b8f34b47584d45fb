//! The document of the place, highlighted, with line numbers and the source's problems.

use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::View;
use super::names::{self, Names};
use super::reader::{self, Reader};
use super::source_problems::{self, SourceProblems};
use crate::tui::carry;
use crate::tui::document::Document;
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::widgets::list::Window;
use crate::tui::widgets::pager::Cursor;
use crate::tui::widgets::{frame, words};

#[derive(Default)]
pub struct Code {
    reader: Reader,
    names: Names,
    problems: SourceProblems,
    /// The document last drawn, and the cursor's line in it.
    drawn: Option<(Arc<Document>, usize)>,
    /// The column of the screen at which the text starts.
    text_x: u16,
    /// The job that colours source, and the chunks that it was given.
    colouring: (Job<()>, Vec<usize>),
}

impl Code {
    /// The lines that it last drew, for a view that draws beside or over them.
    pub fn window(&self) -> &Window {
        &self.reader.pager.window
    }

    /// Has the source in view coloured; true if more of it is.
    fn colour(&mut self, state: &State) -> bool {
        let (job, given) = &mut self.colouring;
        let painted = std::iter::from_fn(|| job.poll()).count() > 0;
        let Some((document, _)) = self.drawn.clone() else {
            return painted;
        };
        let Some(source) = &document.source else {
            return painted;
        };
        let window = &self.reader.pager.window;
        let missing = source
            .colours
            .missing(window.top..window.top + window.height());
        if missing
            .first()
            .is_some_and(|first| !job.is_running() || !given.contains(first))
        {
            given.clone_from(&missing);
            *job = state.jobs.start(move |cancel, give| {
                let Some(source) = &document.source else {
                    return;
                };
                for chunk in missing.into_iter().take_while(|_| !cancel.is_cancelled()) {
                    source
                        .colours
                        .paint(chunk, document.lines(), &source.outline.starts);
                    give(());
                }
            });
        }
        painted
    }
}

impl View for Code {
    fn update(&mut self, state: &mut State) -> bool {
        self.names.update(state) | self.colour(state)
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        let Some(document) = state.document().cloned() else {
            return false;
        };
        match self
            .reader
            .command(command, state.cursor(), document.lines(), state)
        {
            Some(cursor) if matches!(command, Command::Top | Command::Bottom) => {
                state.jump_cursor(cursor)
            }
            Some(cursor) => state.set_cursor(cursor),
            None => return self.names.command(command, state),
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        let Some(document) = state.document().cloned() else {
            return;
        };
        if self.problems.mouse(mouse, state) {
            return;
        }
        let cursor = self
            .reader
            .pager
            .mouse(mouse, self.text_x, state.cursor(), document.lines());
        if mouse.kind.is_down()
            && cursor == state.cursor()
            && self.reader.pager.window.contains(mouse)
        {
            state.run(Command::Definition);
        }
        state.set_cursor(cursor);
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let (theme, cursor) = (&state.theme, state.cursor());
        let Some(document) = state.document() else {
            return frame::notice(area, buffer, state.why_no_document(), theme.dim);
        };
        self.problems.draw(&mut area, buffer, state);
        let (lines, pager) = (document.lines(), &mut self.reader.pager);
        if let Some((old, line)) = self.drawn.replace((document.clone(), cursor.line))
            && !Arc::ptr_eq(&old, document)
        {
            pager.window.hold(line, cursor.line);
            self.colouring.1.clear();
        }
        let digits = reader::digits(lines.count());
        self.text_x = area.x + digits + 2;
        pager.follow(area, area.width.saturating_sub(digits + 2), cursor, lines);

        let subject = names::subject(document, cursor);
        for (line, mut row) in self.reader.pager.window.rows(lines.count()) {
            let on = line == cursor.line;
            if on {
                buffer.set_style(row, theme.cursor_line);
            }
            let mut marks = document.marks(line, theme);
            marks.extend(
                subject
                    .iter()
                    .flat_map(|subject| subject.mentions(document, line))
                    .map(|range| (range, theme.mention)),
            );
            let problem = source_problems::mark(state, line, &mut marks);
            let sign = problem.unwrap_or(Span::styled(if on { "▌" } else { " " }, theme.accent));
            let style = if on {
                Style::new().bold()
            } else {
                theme.border
            };
            let number = Span::styled(format!("{:>1$}", line + 1, usize::from(digits)), style);
            Line::from(vec![sign, number]).render(frame::take_left(&mut row, digits + 2), buffer);
            self.reader.paint(
                row,
                buffer,
                lines.line(line),
                marks,
                on.then_some(cursor),
                state,
            );
        }
        if state.is_late() {
            buffer.set_style(area, theme.dim);
        }
        frame::scroll_bar(area, buffer, self.reader.pager.window.top, lines.count());
    }

    fn note(&self, state: &State) -> String {
        let Some(document) = state.document() else {
            return String::new();
        };
        let (listing, Cursor { line, .. }) = (&document.listing, state.cursor());
        let function = carry::function_at(document, line).filter(|_| listing.functions.len() != 1);
        let block = listing
            .block_at(line)
            .map(|block| [listing[block].name, listing[block].origin]);
        let within = function
            .into_iter()
            .chain(block.into_iter().flatten().map(|name| listing.str(name)));
        let mut parts: Vec<_> = within
            .filter(|name| !name.is_empty())
            .map(|name| words::clip_middle(name, 24))
            .collect();
        parts.insert(
            0,
            format!(
                "{} {}/{}",
                match document.source {
                    Some(_) => state.variant().input.language(),
                    None => document.language().into(),
                },
                words::number(line + 1),
                words::number(listing.line_count())
            ),
        );
        parts.join(" · ")
    }

    fn text(&self, state: &State) -> Option<String> {
        Some(state.document()?.listing.text().to_string())
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::NextStep, "next step"),
            (Command::ShowDiff, "diff"),
            (Command::Search, "search"),
            (Command::FindFunction, "function"),
            (Command::NextPane, "pane"),
            (Command::Open, "definition"),
            (Command::Uses, "uses"),
            (Command::Back, "back"),
            (Command::FindStep, "find step"),
            (Command::ToggleAllSteps, "all steps"),
        ]
    }
}
