//! The two top rows: what is being compiled, and the stage bar with the compile's progress.

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::failure::{self, Outcome, Severity};
use crate::trace::{Ending, Index, Stage};
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::state::timeline::Mark;
use crate::tui::widgets::{frame, words};

/// Where each thing that can be clicked was drawn, and what it does.
#[derive(Default)]
pub struct Buttons(pub Vec<(Rect, Command)>);

impl Buttons {
    /// Draws `label` at the left of `area`, and takes that much from it.
    pub fn add(&mut self, area: &mut Rect, buffer: &mut Buffer, label: Line, command: Command) {
        let place = frame::take_left(area, label.width().min(u16::MAX.into()) as u16);
        label.render(place, buffer);
        self.0.push((place, command));
    }

    pub fn at(&self, mouse: MouseEvent) -> Option<Command> {
        let hit = self
            .0
            .iter()
            .find(|(area, _)| area.contains((mouse.column, mouse.row).into()));
        hit.map(|(_, command)| *command)
    }
}

pub fn draw(mut area: Rect, buffer: &mut Buffer, state: &State, buttons: &mut Buttons) {
    let theme = &state.theme;
    let (variant, mut top) = (state.variant(), frame::take_top(&mut area, 1));
    let mark = Span::styled(" φ ", theme.accent.bold());
    if state.vacant {
        let title = Span::styled("Every file under every variant", Style::new().bold());
        return Line::from(vec![mark, title]).render(top, buffer);
    }
    let file = variant
        .input
        .path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let mut title = Line::from(vec![
        mark,
        Span::styled(words::clip_middle(&file, 32), Style::new().bold()),
        Span::styled(
            format!("  {}", variant.to_string().replace(", ", " · ")),
            theme.dim,
        ),
    ]);
    if state.has_choice() {
        title += Span::styled(" ▾", theme.accent);
    }
    if !variant.skip.is_empty() {
        let off = words::clip(&variant.skip.join(", "), usize::from(top.width / 2));
        let off = Line::styled(format!(" off: {off} "), theme.warning.bold());
        let room = usize::from(top.width).saturating_sub(off.width());
        let left = frame::take_left(&mut top, room as u16);
        buttons.add(&mut top, buffer, off, Command::SwitchOn);
        top = left;
    }
    buttons.add(&mut top, buffer, title, Command::PickVariant);

    frame::take_left(&mut area, 1);
    let (stages, here, wide) = (state.stages(), state.stage(), area.width >= 110);
    for stage in stages {
        if stage.is_some() {
            Span::styled(if wide { " › " } else { "›" }, theme.border).render(area, buffer);
            frame::take_left(&mut area, if wide { 3 } else { 1 });
        }
        let (label, command) = label(stage, stage == here, wide, state);
        buttons.add(&mut area, buffer, label, command);
    }
    let index = state.trace.index();
    let mut forms = [3, 2, 1, 0]
        .into_iter()
        .map(|detail| progress(&index, detail, state));
    if let Some(line) = forms.find(|line| line.width() < area.width.into()) {
        line.right_aligned().render(area, buffer);
    }
}

fn label(
    stage: Option<Stage>,
    current: bool,
    wide: bool,
    state: &State,
) -> (Line<'static>, Command) {
    let theme = &state.theme;
    let command = match stage {
        None => Command::GoSource,
        Some(Stage::Pp) => Command::GoPreprocessed,
        Some(Stage::Ir) => Command::GoIr,
        Some(Stage::Opt) => Command::GoOpt,
        Some(Stage::Codegen) => Command::GoCodegen,
        Some(Stage::Asm | Stage::Obj) => Command::GoAssembly,
    };
    let input = if state.variant().is_source() {
        "source"
    } else {
        "input"
    };
    let name = stage.map_or(input.into(), |stage| stage.to_string());
    let rows = || state.timeline.of_stage(stage);
    let failed = rows().any(|row| row.mark == Mark::Failed);
    let style = match rows().next() {
        _ if failed => theme.error,
        Some(_) => Style::new(),
        None => theme.border,
    };
    let mut spans = vec![
        Span::styled(format!(" {} ", command.key()), theme.dim),
        Span::styled(name + " ", style),
    ];
    let changed = rows().filter(|row| row.stands_out()).count();
    if failed {
        spans.push(Span::styled("✗ ", theme.error));
    } else if wide && changed > 0 && matches!(stage, Some(Stage::Opt | Stage::Codegen)) {
        spans.push(Span::styled(
            format!("({}) ", words::number(changed)),
            theme.dim,
        ));
    }
    if current {
        spans.iter_mut().for_each(|span| span.style = theme.badge);
    }
    (spans.into(), command)
}

/// How the compile is going, with more words the higher `detail` is.
fn progress(index: &Index, detail: u8, state: &State) -> Line<'static> {
    let theme = &state.theme;
    let errors = state
        .problems
        .iter()
        .filter(|problem| problem.severity == Severity::Error)
        .count();
    let worst = failure::worst(&index.failures).map(|failure| failure.outcome);
    let last = index.steps.last();
    let (verdict, style) = match (&state.ending, worst) {
        (None, _) => (
            format!(
                "{} {}",
                state.spinner(),
                last.map_or(Stage::Pp, |step| step.stage)
            ),
            theme.accent,
        ),
        (Some(Ending::Cancelled), _) => ("■ stopped".into(), theme.warning),
        (Some(Ending::Rejected(_)), _) => ("✗ refused".into(), theme.error),
        (_, Some(Outcome::Diagnostic)) => {
            (format!("✗ {}", words::count(errors, "error")), theme.error)
        }
        (_, Some(outcome)) => (format!("✗ {outcome}"), theme.error),
        (_, None) => ("✓".into(), theme.good),
    };
    let mut facts = String::new();
    let running = last.filter(|_| state.ending.is_none());
    if let Some(step) = running.filter(|_| detail > 1) {
        facts += &format!(" {:20}", words::clip(&step.pass.name, 20));
    }
    if let Some(step) = running.filter(|_| detail > 2) {
        facts += &format!(
            " {:28}",
            words::clip_middle(step.function.as_deref().unwrap_or_default(), 28)
        );
    }
    if detail > 0 {
        facts += &format!(" {} ·", words::count(index.ended, "step"));
    }
    facts += &format!(" {:.1}s ", state.elapsed().as_secs_f32());
    Line::from(vec![
        Span::styled(verdict, style.bold()),
        Span::styled(facts, theme.dim),
    ])
}
