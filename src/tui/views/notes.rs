//! All that there is to read about a compile: what went wrong, what was picked, and LLVM's log.

use std::sync::{Arc, Weak};

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::View;
use super::page::{Link, Page};
use super::source_problems::sign;
use crate::trace::{Ending, Trace};
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::state::problems::{self, Site};
use crate::tui::theme::Shade;
use crate::tui::widgets::words;

/// What a page was written from: the counts of problems, notes and the log's bytes, whether the
/// compile had ended, the width and the colours.
type Sources = ([usize; 3], bool, u16, Shade);

#[derive(Default)]
pub struct Notes {
    page: Page,
    written: (Weak<Trace>, Option<Sources>),
}

fn write_problems(page: &mut Page, state: &State) {
    let theme = &state.theme;
    if let Some(Ending::Rejected(reason)) = &state.ending {
        page.section("Cannot compile this");
        page.add("  ", reason, theme.error, None);
    }
    if !state.problems.is_empty() {
        page.section(&words::count(state.problems.len(), "problem"));
    }
    for (number, problem) in state.problems.iter().enumerate() {
        let (sign, link) = (sign(problem.severity, theme), Some(Link::Problem(number)));
        let place = match &problem.site {
            Site::Source(location) => format!(" at {location}"),
            Site::Step(step, _) => step
                .map(|step| format!(", step {step}"))
                .unwrap_or_default(),
        };
        page.add(
            &format!("  {} ", sign.content),
            &format!("{}{place}", problem.heading),
            sign.style,
            link.clone(),
        );
        page.add("    ", &problem.message, Style::new(), link.clone());
        for fix in &problem.fixes {
            page.add(
                "    fix-it: ",
                &problems::describe(fix),
                theme.good,
                link.clone(),
            );
        }
        for line in &problem.details {
            page.add("    ", line, theme.dim, link.clone());
        }
    }
}

fn write(page: &mut Page, state: &State) {
    let plain = Style::new();
    let (variant, index) = (state.variant(), state.trace.index());
    let (notes, log) = (index.notes.clone(), index.log.clone());
    drop(index);
    // A failure may come with a long stack, but it is what the reader is here for.
    write_problems(page, state);
    if !notes.is_empty() {
        page.section("Notes");
    }
    notes
        .iter()
        .for_each(|note| page.add("  • ", note, plain, None));
    page.section("Compile");
    let facts = [
        (
            "input",
            format!("{} ({})", variant.input.name(), variant.input.language()),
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
        page.section("What clang and LLVM printed");
        page.add("  ", &log, state.theme.dim, None);
    }
}

impl View for Notes {
    fn command(&mut self, command: Command, state: &mut State) -> bool {
        self.page.command(command, state)
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        self.page.mouse(mouse, state);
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
            self.page.clear(area, state);
            write(&mut self.page, state);
            self.written = written;
        }
        self.page.draw(area, buffer, state);
    }

    fn text(&self, _: &State) -> Option<String> {
        self.page.text()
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
