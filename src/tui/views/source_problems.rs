//! Errors and warnings beside the source: marks on their lines, and a list below with the fix-its.

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::failure::{FixIt, Location, Severity};
use crate::tui::state::State;
use crate::tui::state::problems::{self, Problem, Site};
use crate::tui::state::store::Key;
use crate::tui::theme::Theme;
use crate::tui::widgets::line::Marks;
use crate::tui::widgets::list::Window;
use crate::tui::widgets::pager::Cursor;
use crate::tui::widgets::{frame, words};

#[derive(Default)]
pub struct SourceProblems {
    window: Window,
    /// The problems that are listed, by their numbers.
    listed: Vec<usize>,
}

pub fn sign(severity: Severity, theme: &Theme) -> Span<'static> {
    match severity {
        Severity::Error => Span::styled("✗", theme.error.bold()),
        _ => Span::styled("!", theme.warning.bold()),
    }
}

fn is_in_view(location: &Location, state: &State) -> bool {
    let shows_source = state.place().step.is_none() && state.is_current();
    shows_source && state.included(&location.file) == state.place().file.as_deref()
}

/// Underlines the problems of a line of the document, and gives the sign of the worst.
pub fn mark(state: &State, line: usize, marks: &mut Marks) -> Option<Span<'static>> {
    let (lines, mut worst) = (state.document()?.lines(), None);
    for problem in &state.problems {
        if let Site::Source(at) = &problem.site
            && at.line as usize == line + 1
            && is_in_view(at, state)
        {
            let (cursor, sign) = (
                Cursor {
                    line,
                    byte: at.column.saturating_sub(1) as usize,
                },
                sign(problem.severity, &state.theme),
            );
            let word = lines.word(cursor).filter(|word| word.start <= cursor.byte);
            marks.push((
                word.unwrap_or(cursor.character(lines.line(line))),
                sign.style.underlined(),
            ));
            worst.get_or_insert(sign);
        }
    }
    worst
}

/// The line of a fix-it as it would be afterwards, or else the fix-it in words.
fn fixed(fix: &FixIt, width: usize, state: &State) -> Line<'static> {
    let theme = &state.theme;
    let label = Span::styled("fix-it: ", theme.good.bold());
    let around = || {
        let within = fix.start.line == fix.end.line && is_in_view(&fix.start, state);
        let text = state
            .document()
            .filter(|_| within)?
            .lines()
            .line(fix.start.line.checked_sub(1)? as usize);
        let [start, end] =
            [fix.start.column, fix.end.column].map(|column| column.saturating_sub(1) as usize);
        Some((text.get(..start)?.trim_start(), text.get(end..)?))
    };
    let Some((before, after)) = around() else {
        return Line::from(vec![label, Span::raw(problems::describe(fix))]);
    };
    let kept = before
        .char_indices()
        .rev()
        .nth(width / 2)
        .map_or(0, |(at, _)| at);
    let before = format!("{}{}", if kept > 0 { "…" } else { "" }, &before[kept..]);
    let replacement = Span::styled(
        fix.replacement.clone(),
        theme.good.patch(theme.added_word).bold(),
    );
    Line::from(vec![
        label,
        Span::raw(before),
        replacement,
        Span::raw(after.to_owned()),
    ])
}

fn details(problem: &Problem, width: usize, state: &State) -> Vec<Line<'static>> {
    let lines = |text: &str, style| {
        words::wrap(text, width)
            .into_iter()
            .map(move |line| Line::styled(line, style))
    };
    let fixes = problem.fixes.iter().map(|fix| fixed(fix, width, state));
    let notes = problem
        .details
        .iter()
        .flat_map(|note| lines(note, state.theme.dim));
    lines(&problem.message, Style::new())
        .chain(fixes)
        .chain(notes)
        .collect()
}

impl SourceProblems {
    /// True if the event was over the list.
    pub fn mouse(&mut self, mouse: MouseEvent, state: &mut State) -> bool {
        let over = self.window.contains(mouse);
        if over
            && let Some(row) = self.window.mouse(mouse, self.listed.len())
            && self.listed[row] < state.problems.len()
        {
            state.go_problem(self.listed[row]);
        }
        over
    }

    /// Draws at the bottom of `area`, and takes that much from it. Warnings alone take no room until
    /// one is gone to.
    pub fn draw(&mut self, area: &mut Rect, buffer: &mut Buffer, state: &State) {
        let (theme, problems) = (&state.theme, &state.problems);
        self.listed = (0..problems.len())
            .filter(|number| matches!(problems[*number].site, Site::Source(_)))
            .collect();
        let chosen = self
            .listed
            .iter()
            .position(|number| Some(*number) == state.problem);
        let errors = self
            .listed
            .iter()
            .filter(|number| problems[**number].severity == Severity::Error)
            .count();
        if !matches!(state.key(), Key::Source(_)) || errors == 0 && chosen.is_none() {
            self.window.area = Rect::ZERO;
            return;
        }
        let most = usize::from(area.height / 4);
        let problem = &problems[self.listed[chosen.unwrap_or(0)]];
        let mut details = details(problem, usize::from(area.width.saturating_sub(2)), state);
        details.truncate(most.max(3) + 1);
        let rows = self.listed.len().min(most.max(1));
        let mut panel = frame::take_bottom(area, (rows + details.len() + 2) as u16);

        let counts = [(errors, "error"), (self.listed.len() - errors, "warning")].into_iter();
        let counts: Vec<_> = counts
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| words::count(count, noun))
            .collect();
        let style = if errors > 0 {
            theme.error
        } else {
            theme.warning
        };
        let title = Span::styled(format!(" {} ", counts.join(", ")), style.bold());
        frame::rule(frame::take_top(&mut panel, 1), buffer, title.into(), theme);
        self.window.follow(
            frame::take_top(&mut panel, rows as u16),
            chosen.unwrap_or(0),
            self.listed.len(),
        );
        self.window.draw(
            buffer,
            self.listed.len(),
            chosen,
            false,
            theme,
            |row, width| {
                let problem = &problems[self.listed[row]];
                let place = match &problem.site {
                    Site::Source(at) if state.included(&at.file).is_none() => {
                        format!(" {}:{} ", at.line, at.column)
                    }
                    Site::Source(at) => format!(" {} ", problems::short(at)),
                    Site::Step(..) => String::new(),
                };
                let message = Span::raw(words::clip(
                    &problem.message,
                    width.saturating_sub(place.len() + 1),
                ));
                (
                    Line::from(vec![
                        sign(problem.severity, theme),
                        Span::styled(place, theme.dim),
                        message,
                    ]),
                    Line::default(),
                )
            },
        );
        frame::rule(
            frame::take_top(&mut panel, 1),
            buffer,
            Line::default(),
            theme,
        );
        for (line, row) in details
            .into_iter()
            .zip(panel.inner(Margin::new(1, 0)).rows())
        {
            line.render(row, buffer);
        }
    }
}
