//! Many files under many variants: a grid that fills in, and its failures grouped by signature.

mod paint;
mod sweep;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use self::sweep::{Listed, Table};
use super::View;
use super::reader::Reader;
use crate::triage::Row;
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::opening::Sweep;
use crate::tui::state::State;
use crate::tui::widgets::list::Window;
use crate::tui::widgets::pager::Cursor;
use crate::tui::widgets::words;
use crate::variant::Variant;
use crate::worker::Cancelled;

#[derive(Default)]
pub struct Matrix {
    /// What the table is of.
    sweep: Weak<Sweep>,
    job: Job<Result<Table>>,
    started: Option<Instant>,
    elapsed: Duration,
    /// Why it ended early.
    error: Option<String>,
    table: Option<Arc<Table>>,
    /// The table's lines that are shown.
    listed: Vec<usize>,
    only_failing: bool,
    reader: Reader,
    /// The chosen cell: a place in `listed`, and a column.
    line: usize,
    column: usize,
    /// Where each column was drawn.
    columns: Vec<(Rect, usize)>,
    groups: Window,
    /// The group of each row of that window.
    group_rows: Vec<Option<usize>>,
    in_groups: bool,
    opening: Job<Result<(usize, Vec<Variant>)>>,
}

impl Matrix {
    fn start(&mut self, state: &State) -> Option<()> {
        let sweep = state.sweep.clone()?;
        self.sweep = Arc::downgrade(&sweep);
        self.job = state.jobs.start(move |cancel, give| {
            sweep::run(&sweep, cancel, give).unwrap_or_else(|error| give(Err(error)))
        });
        (self.started, self.error) = (Some(Instant::now()), None);
        Some(())
    }

    /// The row in a cell, as a place in the table's rows.
    fn row_at(&self, line: usize, column: usize) -> Option<usize> {
        let cells = &self.table.as_ref()?.matrix.lines[*self.listed.get(line)?].1;
        *cells.get(column)?
    }

    fn group_at(&self, line: usize, column: usize) -> Option<usize> {
        self.table.as_ref()?.groups[self.row_at(line, column)?]
    }

    fn group(&self) -> Option<usize> {
        self.group_at(self.line, self.column)
    }

    /// Shows `table`. Lines come in anywhere, so the chosen one is found again by its file and setting;
    /// a cursor at the top stays there.
    fn list(&mut self, table: Arc<Table>) {
        let old = self.table.replace(table.clone());
        let line = self.listed.get(self.line).copied().unwrap_or(0);
        let label = old
            .as_ref()
            .filter(|_| line > 0)
            .and_then(|old| old.matrix.lines.get(line));
        let mut lines = table.matrix.lines.iter();
        let found = label.and_then(|(label, _)| lines.position(|(own, _)| own == label));
        let fails = |line: &usize| {
            let mut cells = table.matrix.lines[*line].1.iter().flatten();
            !self.only_failing || cells.any(|&row| table.matrix.rows[row].failed())
        };
        self.listed = (0..table.labels.len()).filter(fails).collect();
        let at = self
            .listed
            .partition_point(|own| *own < found.unwrap_or(line));
        self.line = at.min(self.listed.len().saturating_sub(1));
    }

    /// Moves to the next or the last cell whose group is `wanted`, going round at the ends.
    fn seek(&mut self, forward: bool, wanted: impl Fn(usize) -> bool) -> Option<()> {
        let width = self.table.as_ref()?.matrix.columns.len();
        let (count, here) = (self.listed.len() * width, self.line * width + self.column);
        let mut round = (1..=count)
            .map(|by| {
                (if forward {
                    here + by
                } else {
                    here + count - by
                }) % count
            })
            .map(|cell| (cell / width, cell % width));
        (self.line, self.column) =
            round.find(|&(line, column)| self.group_at(line, column).is_some_and(&wanted))?;
        Some(())
    }

    /// Moves to the first cell of a group.
    fn choose_group(&mut self, group: usize, table: &Table) {
        self.line = self.listed.len().saturating_sub(1);
        self.column = table.matrix.columns.len().saturating_sub(1);
        self.seek(true, |own| own == group);
    }

    fn open(&mut self, table: Arc<Table>, state: &mut State) {
        let (Some(row), Some(sweep)) = (self.row_at(self.line, self.column), state.sweep.clone())
        else {
            return state.say("this cell has no result");
        };
        if let Some(error) = &table.matrix.rows[row].more.error {
            return state.say(error);
        }
        self.opening = state.jobs.start(move |_, give| {
            let (row, origin) = (&table.matrix.rows[row], &table.origins[row]);
            give(sweep::variants(&sweep, row, origin));
        });
    }

    fn motion(&mut self, command: Command, table: &Table, state: &mut State) -> bool {
        let last_column = table.matrix.columns.len().saturating_sub(1);
        let group = self.group();
        match command {
            Command::Left | Command::Right if self.in_groups => {
                self.seek(command == Command::Right, |own| Some(own) == group);
            }
            Command::Left => self.column = self.column.saturating_sub(1),
            Command::Right => self.column = last_column.min(self.column + 1),
            Command::LineStart => self.column = 0,
            Command::LineEnd => self.column = last_column,
            _ if self.in_groups && command.binding().section == "Move" => {
                let count = table.matrix.groups.len();
                if let Some(next) = self.groups.motion(command, group.unwrap_or(0), count) {
                    self.choose_group(next, table);
                }
            }
            _ => {
                let lines = Listed(table, &self.listed);
                // From the end of the line, a search finds the next line.
                let byte = if command == Command::NextMatch {
                    usize::MAX
                } else {
                    0
                };
                let cursor = Cursor {
                    line: self.line,
                    byte,
                };
                match self.reader.command(command, cursor, &lines, state) {
                    Some(cursor) => self.line = cursor.line,
                    None => return false,
                }
            }
        }
        true
    }
}

/// Opens `variants[own]`. The picker keeps its list if that has the variant, and else gets this one.
fn open_cell(own: usize, variants: Vec<Variant>, state: &mut State) {
    let mut variants: Vec<_> = variants.into_iter().map(Arc::new).collect();
    let (variant, row) = (variants[own].clone(), Row::new(&variants[own], None));
    let listed = (state.variants.iter()).position(|own| Row::new(own, None) == row);
    match listed {
        Some(at) => state.variants[at] = variant.clone(),
        None => std::mem::swap(&mut state.variants, &mut variants),
    }
    state.open(variant);
    state.reveal(Command::ShowCode);
}

impl View for Matrix {
    fn attend(&mut self, _: &mut State) -> bool {
        let (was_running, mut latest) = (self.job.is_running(), None);
        while let Some(news) = self.job.poll() {
            match news {
                Ok(table) => latest = Some(table),
                Err(error) if error.is::<Cancelled>() => self.error = Some("stopped".into()),
                Err(error) => self.error = Some(format!("{error:#}")),
            }
        }
        if let Some(started) = self.started.filter(|_| was_running) {
            self.elapsed = started.elapsed();
        }
        latest.map(|table| self.list(table.into())).is_some()
            | (was_running != self.job.is_running())
    }

    fn update(&mut self, state: &mut State) -> bool {
        let is_other = |sweep| !self.sweep.ptr_eq(&Arc::downgrade(sweep));
        if state.sweep.as_ref().is_some_and(is_other) {
            *self = Matrix::default();
        }
        match self.opening.poll() {
            Some(Ok((own, variants))) => open_cell(own, variants, state),
            Some(Err(error)) => state.say(format!("{error:#}")),
            None => return self.started.is_none() && self.start(state).is_some(),
        }
        true
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        match (command, self.table.clone()) {
            (Command::StopCompile, _) if self.job.is_running() => self.job.interrupt(),
            (Command::Recompile, _) => drop(self.start(state)),
            (Command::Cancel, _) if state.search.is_some() => state.search = None,
            (_, None) => return ["Move", "Find", "Matrix"].contains(&command.binding().section),
            (Command::Open, Some(table)) => self.open(table, state),
            (Command::NextFailing | Command::PreviousFailing, _) => {
                if self
                    .seek(command == Command::NextFailing, |_| true)
                    .is_none()
                {
                    state.say("no cell has failed");
                }
            }
            (Command::OnlyFailing, Some(table)) => {
                self.only_failing ^= true;
                self.list(table);
            }
            (Command::NextPane | Command::PreviousPane, Some(table)) => {
                self.in_groups = !self.in_groups && !table.matrix.groups.is_empty();
                if self.in_groups && self.group().is_none() {
                    self.choose_group(0, &table);
                }
            }
            (_, Some(table)) => return self.motion(command, &table, state),
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        let Some(table) = self.table.clone() else {
            return;
        };
        if self.groups.contains(mouse) {
            let row = self.groups.mouse(mouse, self.group_rows.len());
            if let Some(group) = row.and_then(|row| self.group_rows[row]) {
                self.in_groups = true;
                self.choose_group(group, &table);
            }
        } else if let Some(line) = self.reader.pager.window.mouse(mouse, self.listed.len()) {
            let over = |(area, _): &&(Rect, usize)| (area.x..area.right()).contains(&mouse.column);
            let column = self.columns.iter().find(over).map(|(_, column)| *column);
            if (line, column) == (self.line, Some(self.column)) {
                self.open(table, state);
            }
            (self.line, self.column) = (line, column.unwrap_or(self.column));
            self.in_groups = false;
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        self.paint(area, buffer, state);
    }

    fn note(&self, _: &State) -> String {
        let which = if self.only_failing {
            "failing line"
        } else {
            "line"
        };
        match self.listed.len() {
            0 => String::new(),
            count => format!("{} of {}", self.line + 1, words::count(count, which)),
        }
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        let all = &[
            (Command::Open, "open"),
            (Command::NextFailing, "next failure"),
            (Command::NextPane, "groups"),
            (Command::OnlyFailing, "only failures"),
            (Command::Search, "search"),
            (Command::StopCompile, "stop"),
        ];
        &all[..all.len() - usize::from(!self.job.is_running())]
    }

    fn is_offered(&self, state: &State) -> bool {
        state.sweep.is_some()
    }

    fn badge(&self, state: &State) -> Option<Span<'static>> {
        super::busy_badge(self.job.is_running(), state)
    }
}
