//! The names of the views, on the top border of the pane that shows one.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::header::Buttons;
use crate::tui::keymap::Command;
use crate::tui::state::{Focus, State};
use crate::tui::views::{Open, VIEWS};
use crate::tui::widgets::frame;

pub fn draw(
    pane: Rect,
    buffer: &mut Buffer,
    views: &[Open],
    shown: usize,
    state: &State,
    buttons: &mut Buttons,
) {
    let theme = &state.theme;
    let mut area = frame::take_top(&mut pane.inner(Margin::new(1, 0)), 1);
    let label = |at: usize| {
        let style = match at == shown {
            true if state.focus == Focus::View => theme.badge,
            true => Style::reset().bold().underlined(),
            false => Style::reset().patch(theme.dim),
        };
        let mut label = Line::from(Span::styled(format!(" {} ", VIEWS[at].name), style));
        label.extend(views[at].badge(state).map(|badge| {
            Span::styled(
                format!("{} ", badge.content),
                if at == shown { style } else { badge.style },
            )
        }));
        (at, label)
    };
    let offered =
        (0..views.len()).filter(|at| *at == shown || !state.vacant && views[*at].is_offered(state));
    let mut labels: Vec<_> = offered.map(label).collect();
    // The first ones give way, so that the one that is shown fits.
    while labels[0].0 != shown
        && labels
            .iter()
            .filter(|(at, _)| *at <= shown)
            .map(|(_, label)| label.width())
            .sum::<usize>()
            > area.width.into()
    {
        labels.remove(0);
    }
    for (at, label) in labels {
        if at > shown && label.width() > area.width.into() {
            return buttons.add(
                &mut area,
                buffer,
                Line::styled("›", theme.dim),
                Command::NextView,
            );
        }
        buttons.add(&mut area, buffer, label, VIEWS[at].command);
    }
}
