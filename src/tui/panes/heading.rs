//! The rows above a view of one step: which step it is, and what went wrong in it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::steps;
use crate::trace::{Ending, Scope, Stage};
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::state::problems::Site;
use crate::tui::widgets::{frame, words};

/// Draws at the top of `area`, and takes that much from it.
pub fn draw(area: &mut Rect, buffer: &mut Buffer, state: &State) {
    let theme = &state.theme;
    let row = frame::take_top(area, 1).inner(Margin::new(1, 0));
    let (name, mut facts) = describe(state);
    let mut right = Line::default();
    if let Some(stage) = state.awaited() {
        right += Span::styled(
            format!(" {} waiting for {stage}", state.spinner()),
            theme.accent,
        );
    } else if state.is_late() {
        right += Span::styled(format!(" {} reading", state.spinner()), theme.accent);
    } else if let Some(sizes) = state
        .timeline
        .row(state.place().step)
        .and_then(|row| row.sizes)
    {
        let size = if row.width > 70 {
            words::count(sizes.1 as usize, "instruction")
        } else {
            String::new()
        };
        right += Span::styled(format!(" {size} "), theme.dim);
        right += steps::growth(sizes, theme);
    }
    facts.retain(|fact| !fact.is_empty());
    let room = usize::from(row.width).saturating_sub(name.chars().count() + right.width());
    let facts = words::clip(&format!("  {}", facts.join(" · ")), room);
    let left = Line::from(vec![
        Span::styled(name, Style::new().bold()),
        Span::styled(facts, theme.dim),
    ]);
    frame::ends(row, buffer, left, right);

    for line in trouble(
        state,
        usize::from(area.width.saturating_sub(3)),
        usize::from(area.height / 3),
    ) {
        let mut row = frame::take_top(area, 1);
        Span::styled(" ▌", theme.error).render(frame::take_left(&mut row, 3), buffer);
        line.render(row, buffer);
    }
    if area.height > 12 {
        frame::rule(frame::take_top(area, 1), buffer, Line::default(), theme);
    }
}

/// The name of the place, and what else there is to say of it.
fn describe(state: &State) -> (String, Vec<String>) {
    let (place, variant, index) = (state.place(), state.variant(), state.trace.index());
    let function = place
        .function
        .as_deref()
        .unwrap_or("whole module")
        .to_owned();
    let Some(id) = place.step else {
        let path = place.file.as_ref().unwrap_or(&variant.input.path);
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        return match &place.file {
            Some(_) => (
                name,
                vec![
                    "included".into(),
                    path.parent().unwrap_or(path).display().to_string(),
                ],
            ),
            None if variant.is_source() => (name, vec![variant.options.join(" ")]),
            None => (name, vec![function]),
        };
    };
    let step = index.step(id);
    if step.stage == Stage::Pp {
        let switches = [
            (Command::ToggleComments, state.switches.comments, "comments"),
            (
                Command::ToggleLineMarkers,
                state.switches.line_markers,
                "lines",
            ),
            (Command::ToggleDefines, state.switches.defines, "defines"),
        ];
        let switch = |(command, on, what): (Command, bool, &str)| {
            format!("{}{}{what}", command.key(), if on { '✓' } else { '✗' })
        };
        return (
            step.pass.name.clone(),
            vec![switches.map(switch).join("  ")],
        );
    }
    let scope = match (&step.scope, &step.function) {
        _ if step.stage == Stage::Asm && state.trace.assembly().is_none() => {
            "its input, until the module is printed".into()
        }
        (Scope::Loop(header), _) => format!("loop {header}"),
        (Scope::Region(region), _) => format!("region {region}"),
        (_, Some(own)) if **own != *function => format!("run on {own}"),
        _ => String::new(),
    };
    let title = Some(step.pass.title.clone()).filter(|title| *title != step.pass.name);
    (
        step.pass.name.clone(),
        vec![format!("#{id}"), function, scope, title.unwrap_or_default()],
    )
}

/// At most `height` lines on the failure of this step, or on why the compile was refused.
fn trouble(state: &State, width: usize, height: usize) -> Vec<Line<'static>> {
    let (theme, step) = (&state.theme, state.place().step);
    let here = |number: &usize| matches!(&state.problems[*number].site, Site::Step(own, _) if *own == step);
    let mut numbers = state
        .problem
        .into_iter()
        .filter(|number| *number < state.problems.len())
        .chain(0..state.problems.len());
    let unended = step.is_some_and(|step| step.index() >= state.trace.index().ended);
    let (heading, message) = match (numbers.find(here), &state.ending) {
        (Some(number), _) => (
            state.problems[number].heading.as_str(),
            state.problems[number].message.as_str(),
        ),
        (None, Some(Ending::Rejected(reason))) => ("cannot compile this", reason.as_str()),
        (None, Some(Ending::Cancelled)) if unended => ("stopped in this step", ""),
        _ => return Vec::new(),
    };
    let lines = |text: &str, style| {
        words::wrap(text, width)
            .into_iter()
            .map(move |line| Line::styled(line, style))
    };
    let mut all: Vec<_> = lines(heading, theme.error.bold())
        .chain(lines(message, Style::new()))
        .collect();
    all.truncate(height.max(2) - 1);
    let shown = if unended {
        "below is what went into the step"
    } else {
        "below is what the step left"
    };
    if step.is_some() {
        let more = if state.has_failure() {
            Command::ShowFailure
        } else {
            Command::ShowNotes
        };
        all.push(Line::styled(
            format!("{shown}; {} tells more", more.key()),
            theme.dim,
        ));
    }
    all
}
