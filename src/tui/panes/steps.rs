//! The list of the steps of the function in view.

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::trace::{Index, Stage};
use crate::tui::keymap::Command;
use crate::tui::overlays::Prompt;
use crate::tui::state::timeline::{Mark, Row};
use crate::tui::state::{Focus, State};
use crate::tui::theme::{Syntax, Theme};
use crate::tui::widgets::list::Window;
use crate::tui::widgets::search::Search;
use crate::tui::widgets::{frame, words};

/// From these widths on, a row also shows the change in size, and the step's number.
const WITH_SIZES: usize = 30;
const WITH_NUMBERS: usize = 40;

#[derive(Default)]
pub struct StepsPane {
    window: Window,
}

fn choose(state: &mut State, row: usize) {
    state.go_step(state.timeline.listed[row].step);
}

/// Asks for a filter, and goes to the nearest match as it is typed.
pub fn filter(state: &mut State) {
    let (before, origin) = (
        std::mem::replace(&mut state.focus, Focus::Steps),
        state.place().step,
    );
    let edited = move |text: &str, state: &mut State| {
        state.timeline.filter = Search::new(text);
        state.refresh();
        let (Ok(row) | Err(row)) = state.timeline.position(origin);
        match state
            .timeline
            .listed
            .len()
            .checked_sub(1)
            .filter(|_| !text.is_empty())
        {
            Some(last) => choose(state, row.min(last)),
            None => state.go_step(origin),
        }
    };
    state.remember();
    state.show(Prompt::new(" step /", move |_, state| state.focus = before).on_edit(edited));
}

/// A change in size, as `+12` or `−3`.
pub fn growth((before, after): (u32, u32), theme: &Theme) -> Span<'static> {
    let amount = words::short(before.abs_diff(after) as usize);
    match after.cmp(&before) {
        std::cmp::Ordering::Less => Span::styled(format!("−{amount}"), theme.good),
        std::cmp::Ordering::Equal => Span::raw(""),
        std::cmp::Ordering::Greater => Span::styled(format!("+{amount}"), theme.warning),
    }
}

fn row(row: &Row, width: usize, index: &Index, state: &State) -> (Line<'static>, Line<'static>) {
    let theme = &state.theme;
    let step = row.step.map(|step| index.step(step));
    let language = match step {
        Some(step) if step.stage >= Stage::Asm => theme.syntax(Syntax::Number),
        Some(step) if step.machine => theme.syntax(Syntax::Opcode),
        Some(step) if step.stage == Stage::Codegen => theme.syntax(Syntax::Type),
        Some(step) if step.stage > Stage::Pp => theme.accent,
        _ => theme.good,
    };
    let (sign, style) = match row.mark {
        Mark::Changed => (Span::styled("● ", language), Style::new()),
        Mark::Unchanged => (Span::styled("· ", theme.dim), theme.dim),
        Mark::Unsure => (Span::styled("○ ", theme.dim), theme.dim),
        Mark::Failed => (Span::styled("✗ ", theme.error), theme.error),
    };
    let mut left = Line::default();
    if width >= WITH_NUMBERS {
        let digits = index.steps.len().max(1).ilog10() as usize + 1;
        let number = row.step.map(|step| step.to_string()).unwrap_or_default();
        left += Span::styled(format!("{number:>digits$} "), theme.dim);
    }
    left += sign;
    let mut right = Line::default();
    right.extend(
        row.sizes
            .filter(|_| width >= WITH_SIZES)
            .map(|sizes| growth(sizes, theme)),
    );
    let time = step.map(|step| step.time).filter(|time| !time.is_zero());
    right.extend(time.map(|time| Span::styled(format!(" {:>5}", words::time(time)), theme.dim)));

    let input = if state.variant().is_source() {
        "source"
    } else {
        "input"
    };
    let room = width.saturating_sub(left.width() + right.width() + 1);
    let name = words::clip(step.map_or(input, |step| &step.pass.name), room);
    let rest = room.saturating_sub(name.chars().count() + 1);
    left += Span::styled(name, style);
    let own = step
        .and_then(|step| step.function.as_ref())
        .filter(|own| Some(*own) != state.place().function.as_ref());
    left.extend(
        own.filter(|_| rest > 4)
            .map(|own| Span::styled(format!(" {}", words::clip_middle(own, rest)), theme.dim)),
    );
    (left, right)
}

impl StepsPane {
    /// True if the command was a motion.
    pub fn motion(&mut self, command: Command, state: &mut State) -> bool {
        if matches!(command, Command::Down | Command::Up) {
            state.next_step(command == Command::Down);
            return true;
        }
        let (Ok(row) | Err(row)) = state.timeline.position(state.place().step);
        let row = self
            .window
            .motion(command, row, state.timeline.listed.len());
        row.inspect(|row| choose(state, *row)).is_some()
    }

    pub fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        if let Some(row) = self.window.mouse(mouse, state.timeline.listed.len()) {
            choose(state, row);
        }
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        let (theme, timeline, focused) =
            (&state.theme, &state.timeline, state.focus == Focus::Steps);
        let title = super::list_title("Steps", timeline.filter.as_ref(), focused, theme);
        let [listed, all] = [timeline.listed.len(), timeline.rows.len()].map(words::number);
        let mut note = match (timeline.all, &timeline.filter) {
            (true, None) => format!("all {all}"),
            (false, None) => format!("{listed} changed of {all}"),
            (_, Some(_)) => format!("{listed} of {all}"),
        };
        if state.is_settling() {
            note = format!("{} {note}", state.spinner());
        }
        let inside = frame::pane(area, buffer, title, &note, focused, theme);
        if timeline.listed.is_empty() {
            frame::notice(inside, buffer, "no step matches", theme.dim);
        }
        let (index, position) = (state.trace.index(), timeline.position(state.place().step));
        let (Ok(near) | Err(near)) = position;
        self.window.follow(inside, near, timeline.listed.len());
        let row = |at: usize, width| row(&timeline.listed[at], width, &index, state);
        self.window.draw(
            buffer,
            timeline.listed.len(),
            position.ok(),
            focused,
            theme,
            row,
        );
    }
}
