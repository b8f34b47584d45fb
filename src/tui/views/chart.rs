//! The size of the function, and the time spent on it, along its steps.

use std::cmp::Reverse;
use std::time::Duration;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Sparkline, SparklineBar, Widget};
use rustc_hash::FxHashMap;

use super::View;
use crate::trace::{Index, Stage, StepId};
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::widgets::{frame, words};

/// A step that changed something, with the time of the steps since the last such one.
struct Sample {
    step: StepId,
    stage: Stage,
    size: u64,
    time: Duration,
}

#[derive(Default)]
pub struct Chart {
    /// Where the bars were drawn, and the step that a click in each column goes to.
    bars: Rect,
    columns: Vec<StepId>,
}

/// The samples, and the passes by their total time. A pass on the whole module is no one function's.
fn measure<'i>(index: &'i Index, state: &State) -> (Vec<Sample>, Vec<(&'i str, Duration)>) {
    let function = state.place().function.as_deref();
    let in_view = |name: &str| function.is_none_or(|function| function == name);
    let mut sizes: FxHashMap<_, _> = index
        .functions
        .iter()
        .filter(|f| in_view(&f.name))
        .map(|f| (&*f.name, f.first_size))
        .collect();
    let mut size: u64 = sizes.values().copied().map(u64::from).sum();
    let (mut samples, mut time, mut passes) = (
        Vec::new(),
        Duration::ZERO,
        FxHashMap::<_, Duration>::default(),
    );
    for (row, id) in state
        .timeline
        .rows
        .iter()
        .filter_map(|row| Some((row, row.step?)))
    {
        let step = index.step(id);
        for (name, new) in step
            .changes
            .iter()
            .filter(|change| in_view(&change.function))
            .filter_map(|change| Some((&*change.function, change.size?)))
        {
            size = size + u64::from(new) - u64::from(sizes.insert(name, new).unwrap_or(0));
        }
        if function.is_none() || step.function.as_deref() == function {
            time += step.time;
            *passes.entry(step.pass.name.as_str()).or_default() += step.time;
        }
        if (row.stands_out() || row.step == state.place().step) && step.stage > Stage::Pp {
            samples.push(Sample {
                step: id,
                stage: step.stage,
                size,
                time: std::mem::take(&mut time),
            });
        }
    }
    let mut passes: Vec<_> = passes.into_iter().collect();
    passes.sort_by_key(|&(name, time)| (Reverse(time), name));
    (samples, passes)
}

impl View for Chart {
    fn command(&mut self, command: Command, state: &mut State) -> bool {
        let forward = matches!(command, Command::Right | Command::Down);
        let moves = forward || matches!(command, Command::Left | Command::Up);
        if moves {
            state.next_step(forward);
        }
        moves
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        let clicked = mouse.kind.is_down() && self.bars.contains((mouse.column, mouse.row).into());
        if let Some(&step) = clicked
            .then(|| self.columns.get(usize::from(mouse.column - self.bars.x)))
            .flatten()
        {
            state.go_numbered(step);
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        let (index, theme, mut area) = (
            state.trace.index(),
            &state.theme,
            area.inner(Margin::new(1, 0)),
        );
        let (samples, passes) = measure(&index, state);
        self.bars = Rect::ZERO;
        if samples.is_empty() || area.is_empty() {
            return frame::notice(area, buffer, "No step has changed it yet.", theme.dim);
        }
        let width = usize::from(area.width).min(samples.len() * 3);
        let start = |column: usize| column * samples.len() / width;
        let columns: Vec<_> = (0..width)
            .map(|at| &samples[start(at)..start(at + 1).max(start(at) + 1)])
            .collect();
        self.columns = columns
            .iter()
            .map(|column| column[column.len() - 1].step)
            .collect();
        let here = |column: &[Sample]| {
            column
                .iter()
                .any(|sample| Some(sample.step) == state.place().step)
        };
        let height = (area.height.saturating_sub(4) / 3).clamp(1, 14);
        let top = area;
        let mut plot = |title: String, value: &dyn Fn(&Sample) -> u64, style: Style| {
            Span::styled(title, theme.dim).render(frame::take_top(&mut area, 1), buffer);
            let bars = columns.iter().map(|column| {
                SparklineBar::from(column.iter().map(value).max()).style(if here(column) {
                    theme.warning
                } else {
                    style
                })
            });
            Sparkline::default()
                .data(bars)
                .render(frame::take_top(&mut area, height), buffer);
        };
        let largest = samples.iter().map(|sample| sample.size).max().unwrap_or(0);
        let now = samples
            .iter()
            .rfind(|sample| Some(sample.step) <= state.place().step)
            .unwrap_or(&samples[0]);
        plot(
            format!(
                "size: {} here, at most {}",
                words::count(now.size as usize, "instruction"),
                words::number(largest as usize)
            ),
            &|sample| sample.size,
            theme.accent,
        );
        let (total, longest) = (
            passes.iter().map(|(_, time)| *time).sum(),
            samples.iter().map(|sample| sample.time).max(),
        );
        let is_timed = !state.variant().is_recorded();
        plot(
            match is_timed {
                true => format!(
                    "time: {} in all, at most {} a step",
                    words::time(total),
                    words::time(longest.unwrap_or_default())
                ),
                false => "time: a log does not tell".into(),
            },
            &|sample| sample.time.as_micros() as u64,
            theme.good,
        );
        self.bars = Rect {
            height: area.y - top.y,
            ..top
        };
        let (marker, ruler) = (frame::take_top(&mut area, 1), frame::take_top(&mut area, 1));
        let from = |row: Rect, at: usize| Rect {
            x: row.x + at as u16,
            width: row.width - at as u16,
            ..row
        };
        for (at, column) in columns.iter().enumerate() {
            if here(column) {
                Span::styled("▲", theme.warning).render(from(marker, at), buffer);
            }
            if at == 0 || columns[at - 1][0].stage != column[0].stage {
                Span::styled(format!("▏{:8}", column[0].stage), theme.dim)
                    .render(from(ruler, at), buffer);
            }
        }
        for (&(pass, time), row) in passes.iter().filter(|_| is_timed).zip(area.rows()).take(12) {
            let share = 100.0 * time.as_secs_f64() / total.as_secs_f64().max(1e-9);
            Line::from_iter([
                Span::styled(format!("{:>6} {share:3.0}% ", words::time(time)), theme.dim),
                Span::raw(pass),
            ])
            .render(row, buffer);
        }
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::Right, "next step"),
            (Command::Left, "previous"),
            (Command::ShowDiff, "diff"),
            (Command::WholeModule, "module"),
        ]
    }
}
