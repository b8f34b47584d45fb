//! The bottom row: a message, or else the keys that are most use here.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::tui::keymap::{self, Command};
use crate::tui::state::{Focus, State};
use crate::tui::widgets::{frame, words};

const FUNCTIONS: &[(Command, &str)] = &[
    (Command::Search, "filter"),
    (Command::SortFunctions, "order"),
    (Command::WholeModule, "module"),
    (Command::NextStep, "next step"),
    (Command::NextPane, "pane"),
];

const STEPS: &[(Command, &str)] = &[
    (Command::Search, "filter"),
    (Command::ToggleAllSteps, "all steps"),
    (Command::ShowDiff, "diff"),
    (Command::NextStage, "next stage"),
    (Command::SwitchOff, "pass off"),
    (Command::NextPane, "pane"),
];

const ALWAYS: &[(Command, &str)] = &[
    (Command::Palette, "commands"),
    (Command::Help, "help"),
    (Command::Quit, "quit"),
];

/// `pending` is the first of two keys, and `hints` are those of the view that is shown.
pub fn draw(
    area: Rect,
    buffer: &mut Buffer,
    state: &State,
    pending: Option<&str>,
    view: &str,
    hints: &[(Command, &str)],
) {
    let (theme, width) = (&state.theme, usize::from(area.width));
    let mut right = frame::hints(&ALWAYS[usize::from(width < 110)..], width, theme);
    let left = if let Some(first) = pending {
        let next = keymap::continuations(first, view).into_iter();
        let hint = |(key, row): (&str, &keymap::Binding)| {
            [
                Span::styled(format!(" {first}{key} "), theme.key),
                Span::styled(row.help.to_lowercase() + " ", theme.dim),
            ]
        };
        next.flat_map(hint).collect()
    } else if let Some(message) = &state.message {
        right = frame::hints(
            &ALWAYS[1..2],
            width.saturating_sub(message.len() + 2),
            theme,
        );
        Line::styled(words::clip(&format!(" {message}"), width), theme.warning)
    } else {
        let own = match state.focus {
            Focus::Functions => FUNCTIONS,
            Focus::Steps => STEPS,
            Focus::View => hints,
        };
        // These views have keys of their own for what went wrong.
        let is_apart = ["Failure", "Bisect", "Reduce", "Matrix", "Doctor"].contains(&view);
        let problems = (!state.problems.is_empty() && !is_apart)
            .then_some((Command::NextProblem, "next problem"));
        let stop = state
            .ending
            .is_none()
            .then_some((Command::StopCompile, "stop"));
        let all: Vec<_> = problems
            .into_iter()
            .chain(own.iter().copied())
            .chain(stop)
            .collect();
        frame::hints(&all, width.saturating_sub(right.width()), theme)
    };
    frame::ends(area, buffer, left, right);
}
