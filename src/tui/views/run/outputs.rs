//! A launch's outputs side by side, under a map of where they are wrong.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::exec::compare::Mismatch;
use crate::launch::{self, Scalar};
use crate::printable::printable;
use crate::run::{Baseline, Judgement, Verdict};
use crate::tui::theme::Theme;
use crate::tui::widgets::list::Window;
use crate::tui::widgets::{frame, words};

/// One executor's result.
pub type Column<'a> = (&'a str, &'a Judgement);

/// Every scalar of the outputs is a row.
pub struct Table<'a> {
    pub baseline: &'a Baseline,
    pub columns: Vec<Column<'a>>,
}

fn scalars(buffer: &launch::Buffer) -> usize {
    buffer.size / buffer.element.scalar.size()
}

impl Table<'_> {
    pub fn len(&self) -> usize {
        self.baseline
            .launch
            .outputs()
            .map(|(_, buffer)| scalars(buffer))
            .sum()
    }

    /// A row's argument, its buffer, and the index in that.
    fn element(&self, mut row: usize) -> Option<(usize, &launch::Buffer, usize)> {
        self.baseline.launch.outputs().find_map(|(place, buffer)| {
            let found = (row < scalars(buffer)).then_some((place, buffer, row));
            row = row.saturating_sub(scalars(buffer));
            found
        })
    }

    /// The rows in which some executor is wrong, in order.
    pub fn wrong_rows(&self) -> Vec<usize> {
        let start = |argument| {
            self.baseline
                .launch
                .outputs()
                .take_while(|(place, _)| *place < argument)
                .map(|(_, buffer)| scalars(buffer))
                .sum::<usize>()
        };
        let mut rows: Vec<usize> = self
            .columns
            .iter()
            .flat_map(|(_, judgement)| &judgement.mismatches)
            .map(|mismatch| start(mismatch.argument) + mismatch.index)
            .collect();
        rows.sort_unstable();
        rows.dedup();
        rows
    }

    /// The work-item whose share of its buffer holds the row.
    pub fn work_item(&self, row: usize) -> u64 {
        let items = self.baseline.grid.size();
        self.element(row).map_or(0, |(_, buffer, index)| {
            (index as u64 / (scalars(buffer) as u64 / items).max(1)).min(items - 1)
        })
    }

    pub fn draw_verdicts(&self, area: &mut Rect, buffer: &mut Buffer, theme: &Theme) {
        let widest =
            |width: fn(&Column) -> usize| self.columns.iter().map(width).max().unwrap_or(0);
        let verdicts = widest(|(_, judgement)| judgement.verdict.to_string().len());
        let names = widest(|(name, _)| name.chars().count()).min(20);
        let indent = verdicts + names + 5;
        for (name, judgement) in &self.columns {
            let style = match judgement.verdict {
                Verdict::Pass => theme.good,
                Verdict::Fail => theme.error,
                _ => theme.warning,
            };
            let lead = format!(
                " {:<verdicts$}  {:<names$}  ",
                judgement.verdict.to_string(),
                words::clip(&printable(name), 20)
            );
            let mut detail = words::wrap(
                &printable(&judgement.detail),
                usize::from(area.width).saturating_sub(indent + 1).max(12),
            );
            detail.resize(detail.len().clamp(1, 4), String::new());
            for (place, text) in detail.into_iter().enumerate() {
                Line::from_iter([
                    Span::styled(
                        if place == 0 {
                            lead.clone()
                        } else {
                            " ".repeat(indent)
                        },
                        style,
                    ),
                    Span::raw(text),
                ])
                .render(frame::take_top(area, 1), buffer);
            }
        }
    }

    /// Each cell stands for some rows, and is the darker the more of them are wrong.
    pub fn draw_map(&self, area: &mut Rect, buffer: &mut Buffer, chosen: usize, theme: &Theme) {
        if self
            .columns
            .iter()
            .all(|(_, judgement)| judgement.outputs.is_none())
        {
            let title = Span::styled(" nothing ran to its end ", theme.dim);
            return frame::rule(frame::take_top(area, 1), buffer, title.into(), theme);
        }
        let (wrong, width) = (
            self.wrong_rows(),
            usize::from(area.width.saturating_sub(2)).max(1),
        );
        let each = self
            .len()
            .div_ceil(width * usize::from(area.height / 6).max(1))
            .max(1);
        let title = format!(
            " {} of {} wrong; a cell is {} ",
            words::number(wrong.len()),
            words::number(self.len()),
            words::count(each, "value")
        );
        frame::rule(
            frame::take_top(area, 1),
            buffer,
            Span::styled(title, theme.dim).into(),
            theme,
        );
        let cell = |place: usize| {
            let count = wrong.partition_point(|&row| row < (place + 1) * each)
                - wrong.partition_point(|&row| row < place * each);
            let style = if count == 0 { theme.dim } else { theme.error };
            Span::styled(
                ["·", "░", "▒", "▓", "█"][(count * 4).div_ceil(each)],
                if place == chosen / each {
                    style.patch(theme.selected)
                } else {
                    style
                },
            )
        };
        let cells = self.len().div_ceil(each);
        for first in (0..cells).step_by(width) {
            Line::from_iter(
                [Span::raw(" ")]
                    .into_iter()
                    .chain((first..cells.min(first + width)).map(cell)),
            )
            .render(frame::take_top(area, 1), buffer);
        }
    }

    /// What a column has in a row, and the mismatch if it is one. Column 0 is what the launch expects.
    fn value(&self, column: usize, row: usize) -> (String, Option<&Mismatch>) {
        let Some((argument, own, index)) = self.element(row) else {
            return Default::default();
        };
        let scalar: Scalar = own.element.scalar;
        let Some((_, judgement)) = column.checked_sub(1).map(|place| self.columns[place]) else {
            let expected = own.expected.as_ref();
            let shown = expected.map(|expected| scalar.show(scalar.get(&expected.bytes, index)));
            return (shown.unwrap_or("-".into()), None);
        };
        let mismatches = &judgement.mismatches;
        let found =
            mismatches.binary_search_by_key(&(argument, index), |it| (it.argument, it.index));
        let value = judgement.outputs.as_ref().map_or("-".into(), |outputs| {
            let bits = outputs[&argument].get(scalar, index);
            bits.map_or("undefined".into(), |bits| scalar.show(bits))
        });
        (value, found.ok().map(|place| &mismatches[place]))
    }

    fn name(&self, column: usize) -> &str {
        column
            .checked_sub(1)
            .map_or("expected", |place| self.columns[place].0)
    }

    /// The columns that show `rows` in `room`, each with its width. A number that is cut is of no
    /// use, so first those that have nothing wrong give way, but for the one to compare with.
    fn fitting(&self, rows: Range<usize>, room: usize) -> Vec<(usize, usize)> {
        let measured = |column| {
            let values = rows.clone().map(|row| self.value(column, row).0.len());
            (
                column,
                values.fold(self.name(column).chars().count().clamp(11, 20), usize::max) + 2,
            )
        };
        let first = usize::from(!self.baseline.launch.has_expectations());
        let mut columns = Vec::from_iter((first..=self.columns.len()).map(measured));
        let is_spare = |&(column, _): &(usize, usize)| {
            column > first && self.columns[column - 1].1.mismatches.is_empty()
        };
        while columns.iter().map(|(_, width)| width).sum::<usize>() > room {
            let Some(spare) = columns.iter().position(is_spare) else {
                let share = (room / columns.len()).max(2);
                return columns.iter().map(|&(column, _)| (column, share)).collect();
            };
            columns.remove(spare);
        }
        columns
    }

    pub fn draw_rows(
        &self,
        mut area: Rect,
        buffer: &mut Buffer,
        window: &mut Window,
        chosen: usize,
        theme: &Theme,
    ) {
        let heading = frame::take_top(&mut area, 1);
        window.follow(area, chosen, self.len());
        let rows = window.top..self.len().min(window.top + usize::from(area.height));
        let label = |row| {
            let element = self.element(row);
            element.map_or(String::new(), |(argument, _, index)| {
                format!("arg {argument}[{index}]")
            })
        };
        let labels = rows
            .clone()
            .map(|row| label(row).len())
            .fold(11, usize::max);
        let room = usize::from(area.width).saturating_sub(labels + 2);
        let columns = self.fitting(rows, room);
        let spare = room.saturating_sub(columns.iter().map(|(_, width)| width).sum());
        let cell = |text: &str, width: usize, style: Style| {
            let text = words::clip(&printable(text), width - 1);
            Span::styled(format!("{text:>width$}"), style)
        };
        let names = columns
            .iter()
            .map(|&(column, width)| cell(self.name(column), width, theme.dim));
        let corner = Span::styled(format!(" {:<labels$}", "element"), theme.dim);
        Line::from_iter([corner].into_iter().chain(names)).render(heading, buffer);
        window.draw(buffer, self.len(), Some(chosen), true, theme, |row, _| {
            let mut spans = vec![Span::raw(format!("{:<labels$}", label(row)))];
            let mut first: Option<&Mismatch> = None;
            for &(column, width) in &columns {
                let (value, mismatch) = self.value(column, row);
                let style = mismatch.map_or(Style::new(), |_| theme.error.bold());
                spans.push(cell(&value, width, style));
                first = first.or(mismatch);
            }
            if let Some((mismatch, got)) = first.and_then(|it| Some((it, it.got?))) {
                let ulps = mismatch.ulps().map(|ulps| format!("{ulps} ulp, "));
                let [got, wanted] = [got, mismatch.wanted].map(|bits| mismatch.bits(bits));
                let remark = format!("  {}{got} for {wanted}", ulps.unwrap_or_default());
                spans.extend(
                    (spare > 10).then(|| Span::styled(words::clip(&remark, spare), theme.warning)),
                );
            }
            (spans.into(), Line::default())
        });
    }
}
