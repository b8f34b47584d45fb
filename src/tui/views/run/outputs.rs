//! A launch's outputs side by side, under a map of where they are wrong.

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
        for (name, judgement) in &self.columns {
            let style = match judgement.verdict {
                Verdict::Pass => theme.good,
                Verdict::Fail => theme.error,
                _ => theme.warning,
            };
            let lead = format!(
                " {:<11} {:<20} ",
                judgement.verdict.to_string(),
                words::clip(&printable(name), 20)
            );
            let mut detail = words::wrap(
                &printable(&judgement.detail),
                usize::from(area.width).saturating_sub(35).max(12),
            );
            detail.resize(detail.len().clamp(1, 4), String::new());
            for (place, text) in detail.into_iter().enumerate() {
                Line::from_iter([
                    Span::styled(
                        if place == 0 {
                            lead.clone()
                        } else {
                            " ".repeat(34)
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

    pub fn draw_rows(
        &self,
        mut area: Rect,
        buffer: &mut Buffer,
        window: &mut Window,
        chosen: usize,
        theme: &Theme,
    ) {
        let expects = self.baseline.launch.has_expectations();
        let names: Vec<&str> = expects
            .then_some("expected")
            .into_iter()
            .chain(self.columns.iter().map(|(name, _)| *name))
            .collect();
        let width = (usize::from(area.width).saturating_sub(16 + 32) / names.len()).clamp(12, 24);
        let cell = |text: &str, style: Style| {
            Span::styled(
                format!("{:>width$}", words::clip(&printable(text), width - 1)),
                style,
            )
        };
        let header = [Span::styled(format!(" {:<14}", "element"), theme.dim)]
            .into_iter()
            .chain(names.iter().map(|name| cell(name, theme.dim)));
        Line::from_iter(header).render(frame::take_top(&mut area, 1), buffer);
        window.follow(area, chosen, self.len());
        window.draw(buffer, self.len(), Some(chosen), true, theme, |row, _| {
            let Some((argument, own, index)) = self.element(row) else {
                return Default::default();
            };
            let scalar: Scalar = own.element.scalar;
            let mut spans = vec![Span::raw(format!(
                "{:<14}",
                format!("arg {argument}[{index}]")
            ))];
            spans.extend(own.expected.as_ref().map(|expected| {
                cell(
                    &scalar.show(scalar.get(&expected.bytes, index)),
                    Style::new(),
                )
            }));
            let mut first: Option<&Mismatch> = None;
            for (_, judgement) in &self.columns {
                let found = judgement
                    .mismatches
                    .binary_search_by_key(&(argument, index), |mismatch| {
                        (mismatch.argument, mismatch.index)
                    })
                    .ok();
                let value = judgement.outputs.as_ref().map_or("-".into(), |outputs| {
                    outputs[&argument]
                        .get(scalar, index)
                        .map_or("undefined".into(), |bits| scalar.show(bits))
                });
                spans.push(cell(
                    &value,
                    if found.is_some() {
                        theme.error.bold()
                    } else {
                        Style::new()
                    },
                ));
                first = first.or(found.map(|place| &judgement.mismatches[place]));
            }
            if let Some((mismatch, got)) =
                first.and_then(|mismatch| Some((mismatch, mismatch.got?)))
            {
                let ulps = mismatch
                    .ulps()
                    .map(|ulps| format!("{ulps} ulp, "))
                    .unwrap_or_default();
                spans.push(Span::styled(
                    format!(
                        "  {ulps}{} for {}",
                        mismatch.bits(got),
                        mismatch.bits(mismatch.wanted)
                    ),
                    theme.warning,
                ));
            }
            (spans.into(), Line::default())
        });
    }
}
