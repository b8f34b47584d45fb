//! All that there is to read about a compile: what went wrong, what was picked, and LLVM's log.

use std::sync::{Arc, Weak};

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::View;
use super::reader::Reader;
use super::source_problems::sign;
use crate::trace::{Ending, Trace};
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::state::problems::{self, Site};
use crate::tui::theme::Shade;
use crate::tui::widgets::pager::{Cursor, Lines};
use crate::tui::widgets::{frame, words};

struct Row {
    text: String,
    style: Style,
    /// The problem that it is part of.
    problem: Option<usize>,
}

#[derive(Default)]
struct Page {
    rows: Vec<Row>,
    width: usize,
}

/// What a page was written from: the counts of problems, notes and the log's bytes, whether the
/// compile had ended, the width and the colours.
type Sources = ([usize; 3], bool, u16, Shade);

#[derive(Default)]
pub struct Notes {
    reader: Reader,
    cursor: Cursor,
    page: Page,
    written: (Weak<Trace>, Option<Sources>),
}

impl Lines for Page {
    fn count(&self) -> usize {
        self.rows.len()
    }

    fn line(&self, index: usize) -> &str {
        self.rows.get(index).map_or("", |row| &row.text)
    }
}

impl Page {
    /// Adds `text` after `label`, wrapped so that it stays to the right of it.
    fn add(&mut self, label: &str, text: &str, style: Style, problem: Option<usize>) {
        let indent = label.chars().count();
        for (at, line) in words::wrap(text, self.width.saturating_sub(indent).max(20))
            .into_iter()
            .enumerate()
        {
            let text = format!("{:indent$}{line}", if at == 0 { label } else { "" });
            self.rows.push(Row {
                text,
                style,
                problem,
            });
        }
    }

    fn section(&mut self, title: &str, state: &State) {
        if !self.rows.is_empty() {
            self.add("", " ", Style::new(), None);
        }
        self.add("", title, state.theme.accent.bold(), None);
    }

    fn problems(&mut self, state: &State) {
        let theme = &state.theme;
        if let Some(Ending::Rejected(reason)) = &state.ending {
            self.section("Cannot compile this", state);
            self.add("  ", reason, theme.error, None);
        }
        if !state.problems.is_empty() {
            self.section(&words::count(state.problems.len(), "problem"), state);
        }
        for (number, problem) in state.problems.iter().enumerate() {
            let (sign, number) = (sign(problem.severity, theme), Some(number));
            let place = match &problem.site {
                Site::Source(location) => format!(" at {location}"),
                Site::Step(step, _) => step
                    .map(|step| format!(", step {step}"))
                    .unwrap_or_default(),
            };
            self.add(
                &format!("  {} ", sign.content),
                &format!("{}{place}", problem.heading),
                sign.style,
                number,
            );
            self.add("    ", &problem.message, Style::new(), number);
            for fix in &problem.fixes {
                self.add("    fix-it: ", &problems::describe(fix), theme.good, number);
            }
            for line in &problem.details {
                self.add("    ", line, theme.dim, number);
            }
        }
    }

    fn write(state: &State, width: u16) -> Page {
        let (mut page, plain) = (
            Page {
                rows: Vec::new(),
                width: width.into(),
            },
            Style::new(),
        );
        let (variant, index) = (state.variant(), state.trace.index());
        let (notes, log) = (index.notes.clone(), index.log.clone());
        drop(index);
        // A failure may come with a long stack, but it is what the reader is here for.
        page.problems(state);
        if !notes.is_empty() {
            page.section("Notes", state);
        }
        notes
            .iter()
            .for_each(|note| page.add("  • ", note, plain, None));
        page.section("Compile", state);
        let facts = [
            (
                "input",
                format!("{} ({})", variant.input.name(), variant.input.kind),
            ),
            ("variant", variant.to_string()),
            ("features", variant.target.features.clone()),
            ("options", variant.options.join(" ")),
            (
                "libclc",
                variant
                    .libclc
                    .iter()
                    .map(|path| path.display().to_string())
                    .collect(),
            ),
            ("passes", variant.passes.clone()),
        ];
        facts
            .iter()
            .for_each(|(name, value)| page.add(&format!("  {name:9}"), value, plain, None));
        if !log.trim().is_empty() {
            page.section("What clang and LLVM printed", state);
            page.add("  ", &log, state.theme.dim, None);
        }
        page
    }
}

impl View for Notes {
    fn command(&mut self, command: Command, state: &mut State) -> bool {
        let problem = self
            .page
            .rows
            .get(self.cursor.line)
            .and_then(|row| row.problem);
        if let Some(number) =
            problem.filter(|number| command == Command::Open && *number < state.problems.len())
        {
            state.go_problem(number);
            return true;
        }
        let moved = self.reader.command(command, self.cursor, &self.page, state);
        moved.inspect(|cursor| self.cursor = *cursor).is_some()
    }

    fn mouse(&mut self, mouse: MouseEvent, _: &mut State) {
        let x = self.reader.pager.window.area.x + 1;
        self.cursor = self.reader.pager.mouse(mouse, x, self.cursor, &self.page);
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        let (width, index) = (area.width.saturating_sub(2), state.trace.index());
        let counts = [state.problems.len(), index.notes.len(), index.log.len()];
        drop(index);
        let written = (
            Arc::downgrade(&state.trace),
            Some((counts, state.ending.is_some(), width, state.theme.shade)),
        );
        if !written.0.ptr_eq(&self.written.0) || written.1 != self.written.1 {
            (self.page, self.written) = (Page::write(state, width), written);
            self.cursor.line = self.cursor.line.min(self.page.count() - 1);
        }
        self.reader
            .pager
            .follow(area, width, self.cursor, &self.page);
        for (line, area) in self.reader.pager.window.rows(self.page.count()) {
            let (row, cursor) = (
                &self.page.rows[line],
                (line == self.cursor.line).then_some(self.cursor),
            );
            if cursor.is_some() {
                buffer.set_style(area, state.theme.cursor_line);
            }
            let marks = vec![(0..row.text.len(), row.style)];
            self.reader.paint(
                area.inner(Margin::new(1, 0)),
                buffer,
                &row.text,
                marks,
                cursor,
                state,
            );
        }
        frame::scroll_bar(
            area,
            buffer,
            self.reader.pager.window.top,
            self.page.count(),
        );
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::Open, "go to problem"),
            (Command::ShowCode, "code"),
            (Command::Search, "search"),
        ]
    }

    fn badge(&self, state: &State) -> Option<Span<'static>> {
        if let Some(worst) = state.problems.first() {
            let sign = sign(worst.severity, &state.theme);
            return Some(Span::styled(
                format!("{}{}", sign.content, state.problems.len()),
                sign.style,
            ));
        }
        let notes = state.trace.index().notes.len();
        (notes > 0).then(|| Span::styled(format!("({notes})"), state.theme.warning))
    }
}
