//! Draws a matrix: its progress, the grid, the chosen cell in words, and the groups.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthStr;

use super::Matrix;
use super::sweep::Table;
use crate::failure::Outcome;
use crate::triage::Row;
use crate::tui::state::State;
use crate::tui::theme::Theme;
use crate::tui::widgets::{frame, words};

/// From this width on, the groups stand beside the grid.
const WIDE: u16 = 150;
const ONE_CELL: &str = "There is one file and one variant. gv tries it on every LLVM; or name more files, or lists as in --cpu cayman,tahiti.";

fn style(row: &Row, theme: &Theme) -> Style {
    match row.outcome {
        None => theme.dim,
        Some(Outcome::Ok) => theme.good,
        Some(Outcome::Diagnostic) => theme.warning,
        Some(_) => theme.error,
    }
}

/// The rows of the list of groups, each with its group.
fn group_rows(table: &Table, width: usize, theme: &Theme) -> Vec<(Option<usize>, Line<'static>)> {
    let mut rows = Vec::new();
    for (number, group) in table.matrix.groups.iter().enumerate() {
        let first = &table.matrix.rows[group.members[0]];
        let lead = format!("#{} ×{} ", number + 1, group.members.len());
        let signature = first.signature.as_deref().unwrap_or_default();
        let signature = words::clip(signature, width.saturating_sub(lead.width()));
        let lead = Span::styled(lead, style(first, theme).bold());
        rows.push((Some(number), Line::from(vec![lead, Span::raw(signature)])));
        let pattern = words::wrap(&group.pattern.join("\n"), width.saturating_sub(3).max(20));
        let indented = |line| Line::styled(format!("   {line}"), theme.accent);
        rows.extend(pattern.iter().map(|line| (Some(number), indented(line))));
    }
    let errors = table.errors.iter();
    let errors = errors.map(|error| words::clip(&format!("n/a {error}"), width));
    rows.extend(errors.map(|error| (None, Line::styled(error, theme.dim))));
    rows
}

impl Matrix {
    pub(super) fn paint(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let theme = &state.theme;
        if state.sweep.is_none() {
            return frame::notice(area, buffer, ONE_CELL, theme.dim);
        }
        let top = frame::take_top(&mut area, 1).inner(Margin::new(1, 0));
        self.progress(top.width.into(), state).render(top, buffer);
        let Some(table) = self.table.clone() else {
            return;
        };
        let (wide, width) = (area.width >= WIDE, area.width);
        let group_width = if wide { width / 2 - 1 } else { width };
        let rows = group_rows(&table, group_width.saturating_sub(2).into(), theme);
        let (mut grid, detail);
        if wide {
            grid = frame::take_left(&mut area, width - group_width - 1);
            frame::divide(&mut area, buffer, theme);
            detail = frame::take_bottom(&mut grid, 6);
        } else {
            let spare = usize::from(area.height).saturating_sub(self.listed.len() + 6);
            let most = spare.max(usize::from(area.height) / 3);
            let height = rows.len().min(most) as u16 + u16::from(!rows.is_empty());
            let mut groups = frame::take_bottom(&mut area, height);
            let title = words::count(table.matrix.groups.len(), "signature");
            let title = frame::title(&title, self.in_groups, theme);
            frame::rule(frame::take_top(&mut groups, 1), buffer, title, theme);
            detail = frame::take_bottom(&mut area, 3);
            (grid, area) = (area, groups);
        }
        self.grid(grid, buffer, &table, state);
        self.detail(detail, buffer, &table, theme);

        self.group_rows = rows.iter().map(|(group, _)| *group).collect();
        let group = self.group();
        let of_group = |row: &Option<usize>| row.is_some() && *row == group;
        let chosen = self.group_rows.iter().position(of_group);
        self.groups.follow(area, chosen.unwrap_or(0), rows.len());
        let row = |at: usize, _| (rows[at].1.clone(), Line::default());
        (self.groups).draw(buffer, rows.len(), chosen, self.in_groups, theme, row);
    }

    fn progress(&self, width: usize, state: &State) -> Line<'static> {
        let (theme, table) = (&state.theme, self.table.as_deref());
        let rows = table.map_or(&[][..], |table| &table.matrix.rows);
        let failed = rows.iter().filter(|row| row.failed()).count();
        let unbuilt = rows.iter().filter(|row| row.outcome.is_none()).count();
        let mut line = Line::default();
        if let Some(error) = &self.error {
            line += Span::styled(format!("■ {error}  "), theme.warning.bold());
        } else if self.job.is_running() {
            let (done, length) = (table.map_or(0.0, |table| table.done), width / 5);
            let filled = (done * length as f64) as usize;
            line += Span::styled("█".repeat(filled), theme.accent);
            line += Span::styled("░".repeat(length - filled), theme.border);
            line += Span::raw(format!(" {:.0}%  ", (done * 100.0).floor()));
        }
        line += Span::styled(words::count(rows.len(), "cell"), Style::new().bold());
        let counts = [
            (rows.len() - failed - unbuilt, "ok", theme.good),
            (failed, "failed", theme.error),
            (unbuilt, "n/a", theme.dim),
        ];
        for (count, what, style) in counts.into_iter().filter(|(count, ..)| *count > 0) {
            line += Span::styled(format!("  {} {what}", words::number(count)), style);
        }
        let done = table.map_or(0.0, |table| table.done);
        if self.job.is_running() && done > 0.0 {
            let left = self.elapsed.mul_f64((1.0 - done) / done).as_secs();
            line += Span::styled(format!("  {left} s left"), theme.dim);
        }
        line
    }

    fn grid(&mut self, mut area: Rect, buffer: &mut Buffer, table: &Table, state: &State) {
        let (theme, matrix) = (&state.theme, &table.matrix);
        let (count, room) = (
            matrix.columns.len(),
            usize::from(area.width.saturating_sub(2)),
        );
        self.column = self.column.min(count.saturating_sub(1));
        let longest = table.labels.iter().map(|label| label.width()).max();
        let firsts = matrix.groups.iter().enumerate();
        let texts = firsts.map(|(at, group)| matrix.rows[group.members[0]].cell(Some(at)).len());
        let titles = matrix.columns.iter().map(|title| title.width().min(24) + 5);
        let width = texts.chain(titles).max().unwrap_or(0) + 2;
        let label =
            (longest.unwrap_or(0) + 1).min(room.saturating_sub(count * width).max(room / 3));
        let fit = ((room - label) / width).max(1);
        let first = (self.column + 1).saturating_sub(fit);

        let mut heading = frame::take_top(&mut area, 1);
        frame::take_left(&mut heading, label as u16 + 1);
        self.columns.clear();
        for column in (first..count).take(fit) {
            let place = frame::take_left(&mut heading, width as u16);
            let before = if column == first && first > 0 {
                '‹'
            } else {
                ' '
            };
            let title = words::clip_middle(&matrix.columns[column], 24);
            Line::styled(format!("{before}LLVM {title}"), Style::new().bold())
                .render(place, buffer);
            self.columns.push((place, column));
        }
        if first + fit < count {
            Line::styled("›", theme.dim).render(heading, buffer);
        }

        let (length, group) = (self.listed.len(), self.group());
        self.reader.pager.window.follow(area, self.line, length);
        for (line, row) in self.reader.pager.window.rows(length) {
            if line == self.line {
                buffer.set_style(row, theme.cursor_line);
                Span::styled("▌", theme.accent).render(row, buffer);
            }
            let text =
                words::clip_middle(&table.labels[self.listed[line]], label.saturating_sub(1));
            let place = frame::take_left(&mut row.inner(Margin::new(1, 0)), label as u16);
            (self.reader).paint(place, buffer, &text, Vec::new(), None, state);
            for &(place, column) in &self.columns {
                let place = Rect { y: row.y, ..place };
                let (text, mut style) = match self.row_at(line, column) {
                    Some(at) => (
                        matrix.rows[at].cell(table.groups[at]),
                        style(&matrix.rows[at], theme),
                    ),
                    None if self.job.is_running() => ("…".into(), theme.dim),
                    None => ("·".into(), theme.dim),
                };
                if (line, column) == (self.line, self.column) {
                    style = style.patch(theme.cursor);
                } else if group.is_some() && self.group_at(line, column) == group {
                    style = style.patch(theme.mention);
                }
                Span::styled(format!(" {text} "), style).render(place, buffer);
            }
        }
        frame::scroll_bar(area, buffer, self.reader.pager.window.top, length);
    }

    fn detail(&self, mut area: Rect, buffer: &mut Buffer, table: &Table, theme: &Theme) {
        let rule = frame::take_top(&mut area, 1);
        let Some(row) = self.row_at(self.line, self.column) else {
            return frame::rule(rule, buffer, Line::default(), theme);
        };
        let (row, width) = (&table.matrix.rows[row], area.width.saturating_sub(2).into());
        let label = &table.labels[self.listed[self.line]];
        let title = format!("{label}  LLVM {}", row.llvm);
        let title = words::clip_middle(&title, usize::from(area.width.saturating_sub(4)));
        frame::rule(rule, buffer, frame::title(&title, false, theme), theme);
        let mut text = row.outcome.map(|own| own.to_string()).unwrap_or_default();
        text.extend(row.pass.iter().map(|pass| format!(" in {pass}")));
        text.extend(row.function.iter().map(|name| format!(" on {name}")));
        text.extend(row.message.iter().map(|message| format!(": {message}")));
        text.extend(row.location.iter().map(|place| format!("\nat {place}")));
        text.extend(row.more.error.clone());
        let rows = area.inner(Margin::new(1, 0)).rows();
        for (line, place) in words::wrap(&text, width).into_iter().zip(rows) {
            Line::styled(line, style(row, theme)).render(place, buffer);
        }
    }
}
