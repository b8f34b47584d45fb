//! Shares the screen out among the panes, and remembers where each went for the mouse.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::panes::functions::FunctionsPane;
use super::panes::header::{self, Buttons};
use super::panes::steps::StepsPane;
use super::panes::{heading, status, tabs};
use super::state::{Focus, State};
use super::views::{Frame, Open, VIEWS};
use super::widgets::frame;
use crate::trace::Ending;

/// On a narrower screen, the lists and the view take turns.
const BOTH_FIT: u16 = 64;

#[derive(Default)]
pub struct Screen {
    pub functions: FunctionsPane,
    pub steps: StepsPane,
    /// The lists are hidden unless they have the focus.
    pub zoomed: bool,
    /// Columns that the user has added to the lists.
    wider: i16,
    pub panes: Vec<(Rect, Focus)>,
    pub buttons: Buttons,
    /// Where the view was drawn.
    inside: Rect,
}

impl Screen {
    pub fn widen(&mut self, columns: i16) {
        self.wider = (self.wider + columns).clamp(-24, 60);
    }

    /// What a view has on the screen.
    pub fn as_text(&self, view: &mut Open, state: &State) -> String {
        let area = self.inside;
        let mut buffer = Buffer::empty(Rect::new(0, 0, area.right() + 1, area.bottom() + 1));
        view.draw(area, &mut buffer, state);
        let row = |row: Rect| String::from_iter(row.positions().map(|at| buffer[at].symbol()));
        let rows = area.rows().map(row);
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        views: &mut [Open],
        shown: usize,
        pending: Option<&str>,
        state: &State,
    ) {
        let (mut area, entry, theme) = (buffer.area, &VIEWS[shown], &state.theme);
        self.buttons.0.clear();
        status::draw(
            frame::take_bottom(&mut area, 1),
            buffer,
            state,
            pending,
            entry.name,
            views[shown].hints(),
        );
        header::draw(
            frame::take_top(&mut area, if state.vacant { 1 } else { 2 }),
            buffer,
            state,
            &mut self.buttons,
        );

        let focused = state.focus == Focus::View;
        // Source that does not compile has no functions and no steps to speak of.
        let only_source = state.ending == Some(Ending::Failed)
            && state.stage().is_none()
            && state.trace.index().functions.is_empty();
        let beside = (area.width >= BOTH_FIT).then(|| {
            let usual = (area.width / 5 + 12).min(52);
            usual
                .saturating_add_signed(self.wider)
                .clamp(16, area.width - 20)
        });
        let width = match beside {
            _ if entry.frame == Frame::Whole || focused && (self.zoomed || only_source) => 0,
            Some(width) if !focused || area.width - width >= views[shown].least_width() => width,
            _ if focused => 0,
            _ => area.width,
        };
        let mut steps = frame::take_left(&mut area, width);
        let share = if state.focus == Focus::Functions && steps.height < 36 {
            steps.height / 2
        } else {
            steps.height / 3
        };
        let needed = state.functions.listed.len().clamp(3, 999) as u16 + 2;
        let functions = frame::take_top(&mut steps, share.min(needed));
        self.panes = vec![
            (functions, Focus::Functions),
            (steps, Focus::Steps),
            (area, Focus::View),
        ];
        if width > 0 {
            self.functions.draw(functions, buffer, state);
            self.steps.draw(steps, buffer, state);
        }

        let mut inside = frame::pane(area, buffer, Line::default(), "", focused, theme);
        if entry.frame == Frame::Step {
            heading::draw(&mut inside, buffer, state);
        }
        self.inside = inside;
        views[shown].draw(inside, buffer, state);
        frame::note(area, buffer, &views[shown].note(state), theme);
        tabs::draw(area, buffer, views, shown, state, &mut self.buttons);
    }
}
