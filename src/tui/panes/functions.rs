//! The list of functions, with their sizes in IR instructions.

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::tui::carry;
use crate::tui::keymap::Command;
use crate::tui::overlays::Prompt;
use crate::tui::state::{Focus, State};
use crate::tui::widgets::list::Window;
use crate::tui::widgets::search::Search;
use crate::tui::widgets::{frame, words};

#[derive(Default)]
pub struct FunctionsPane {
    window: Window,
}

fn current(state: &State) -> Option<usize> {
    state.functions.position(state.place().function.as_deref())
}

fn choose(state: &mut State, row: usize) {
    if let Some(function) = state
        .functions
        .listed
        .get(row)
        .filter(|_| current(state) != Some(row))
    {
        state.choose_function(function.as_ref().map(|function| function.name.clone()));
    }
}

/// Asks for a filter. The best match is shown as it is typed, and Enter stays with it.
pub fn filter(state: &mut State) {
    let before = std::mem::replace(&mut state.focus, Focus::Functions);
    let accepted = move |_: &str, state: &mut State| {
        state.focus = before;
        if state.functions.listed.len() <= 1 {
            state.functions.filter = None;
            state.refresh();
        }
    };
    let edited = |text: &str, state: &mut State| {
        state.functions.filter = Search::new(text);
        state.refresh();
        let exact = state.functions.position(Some(text));
        if exact.is_some() || current(state).is_none() {
            choose(state, exact.unwrap_or(0));
        }
    };
    state.remember();
    state.show(Prompt::new(" function /", accepted).on_edit(edited));
}

impl FunctionsPane {
    /// True if the command was a motion.
    pub fn motion(&mut self, command: Command, state: &mut State) -> bool {
        let length = state.functions.listed.len();
        let row = self
            .window
            .motion(command, current(state).unwrap_or(0), length);
        row.inspect(|row| choose(state, *row)).is_some()
    }

    pub fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        if let Some(row) = self.window.mouse(mouse, state.functions.listed.len()) {
            choose(state, row);
        }
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        let (theme, functions, focused) = (
            &state.theme,
            &state.functions,
            state.focus == Focus::Functions,
        );
        let count = functions.listed.iter().flatten().count();
        let title = super::list_title("Functions", functions.filter.as_ref(), focused, theme);
        let note = format!("{} {}", words::number(count), functions.order);
        let inside = frame::pane(area, buffer, title, &note, focused, theme);
        if functions.listed.is_empty() {
            frame::notice(inside, buffer, "no function matches", theme.dim);
        }
        let row = |row: usize, width: usize| {
            let plain = Style::new();
            let (sign, name, style, size) = match &functions.listed[row] {
                None => (
                    Span::styled("≡ ", theme.dim),
                    "whole module",
                    plain.italic(),
                    functions.total,
                ),
                Some(function) => {
                    let (sign, style) = match function.gone {
                        Some(_) => (Span::styled("× ", theme.dim), theme.dim),
                        None if function.kernel => (Span::styled("◆ ", theme.good), plain),
                        None => (Span::raw("  "), plain),
                    };
                    (sign, &*function.name, style, function.size as usize)
                }
            };
            let size = match size {
                0 => String::new(),
                _ if width < 36 => words::short(size),
                _ => words::number(size),
            };
            // With little room, a mangled name is better cut at its parameters than in its middle.
            let room = width.saturating_sub(size.len() + 3);
            let name = if name.len() > room && name.starts_with("_Z") {
                carry::source_name(name)
            } else {
                name
            };
            let name = Span::styled(words::clip_middle(name, room), style);
            (
                Line::from(vec![sign, name]),
                Span::styled(size, theme.dim).into(),
            )
        };
        let chosen = current(state);
        self.window
            .follow(inside, chosen.unwrap_or(0), functions.listed.len());
        self.window
            .draw(buffer, functions.listed.len(), chosen, focused, theme, row);
    }
}
