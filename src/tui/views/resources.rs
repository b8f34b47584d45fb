//! What each function uses of the GPU; and, when the place is assembly, its live registers beside it.

use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table, Widget};

use super::View;
use super::code::Code;
use super::divergence::Shown;
use crate::analysis::live::{self, Live};
use crate::analysis::resources::{self, Resources};
use crate::listing::Listing;
use crate::trace::Trace;
use crate::tui::derived::{Derived, Same};
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::widgets::list::Window;
use crate::tui::widgets::pager::Cursor;
use crate::tui::widgets::{frame, words};

struct Entry {
    name: Arc<str>,
    is_kernel: bool,
    uses: Resources,
}

#[derive(Default)]
pub struct Registers {
    /// Kernels first.
    table: Derived<Same<Trace>, Vec<Entry>>,
    live: Derived<Shown, Option<Vec<Live>>>,
    rows: Window,
    code: Code,
}

fn entries(trace: &Trace) -> Vec<Entry> {
    let listing = Listing::parse(trace.assembly().unwrap_or_default());
    let all = listing
        .functions
        .iter()
        .zip(resources::of(&listing, Some(&trace.variant().target.cpu)));
    let mut entries: Vec<_> = all
        .map(|(function, uses)| Entry {
            name: listing.str(function.name).into(),
            is_kernel: function.is_kernel,
            uses,
        })
        .collect();
    entries.sort_by_key(|entry| !entry.is_kernel);
    entries
}

impl Entry {
    fn cells(&self) -> [String; 7] {
        let Resources {
            vgprs,
            sgprs,
            spills,
            scratch,
            lds,
            occupancy,
            ..
        } = self.uses;
        let figure = |value: Option<u64>| value.map_or("-".into(), |value| value.to_string());
        [
            self.name.to_string(),
            figure(vgprs),
            figure(sgprs),
            spills.to_string(),
            figure(scratch),
            figure(lds),
            figure(occupancy),
        ]
    }

    fn sentence(&self) -> String {
        let uses = &self.uses;
        let limit = uses.occupancy.zip(uses.max_occupancy).zip(uses.limit);
        let waves = limit.map(|((waves, most), limit)| {
            format!("{waves} of {most} waves a SIMD, limited by {limit}")
        });
        let spills = format!(
            "{}, {}, {}",
            words::count(uses.spills as usize, "spill"),
            words::count(uses.reloads as usize, "reload"),
            words::count(uses.lane_spills as usize, "lane write")
        );
        let code = uses
            .code_bytes
            .map(|bytes| words::count(bytes as usize, "byte") + " of code");
        [waves, Some(spills), code]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("; ")
    }
}

impl Registers {
    fn entries(&self, state: &State) -> &[Entry] {
        self.table
            .of(&Same(state.trace.clone()))
            .map_or(&[], Vec::as_slice)
    }

    fn chosen(&self, state: &State) -> Option<usize> {
        let shown = Shown::at_cursor(state);
        let name = state
            .place()
            .function
            .as_deref()
            .or(shown.as_ref().map(Shown::name))?;
        self.entries(state)
            .iter()
            .position(|entry| &*entry.name == name)
    }

    fn live(&self, state: &State) -> Option<(Shown, &[Live])> {
        let shown = Shown::at_cursor(state)?;
        let live = self.live.of(&shown)?.as_deref()?;
        Some((shown, live))
    }

    fn draw_table(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let (chosen, count, theme) = (self.chosen(state), self.entries(state).len(), &state.theme);
        let whole = area.inner(Margin::new(1, 0));
        frame::take_top(&mut area, 1);
        self.rows.follow(area, chosen.unwrap_or(0), count);
        let name_width = usize::from(whole.width.saturating_sub(39)).min(44);
        let row = |cells: [String; 7]| {
            Row::new(cells.into_iter().enumerate().map(|(at, cell)| match at {
                0 => Line::from(words::clip_middle(&cell, name_width)),
                _ => Line::from(cell).right_aligned(),
            }))
        };
        let rows = self.rows.rows(count).map(|(at, _)| {
            let entry = &self.entries(state)[at];
            let style = if entry.is_kernel {
                Style::new().bold()
            } else {
                Style::new()
            };
            row(entry.cells()).style(if chosen == Some(at) {
                theme.selected
            } else {
                style
            })
        });
        let header = row([
            "function", "VGPRs", "SGPRs", "spills", "scratch", "LDS", "waves",
        ]
        .map(String::from))
        .style(theme.dim);
        Table::new(
            rows,
            [name_width as u16, 5, 5, 6, 7, 5, 5].map(Constraint::Length),
        )
        .header(header)
        .render(whole, buffer);
        frame::scroll_bar(area, buffer, self.rows.top, count);
    }

    fn draw_live(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let bar = if area.width >= 80 { 12 } else { 3 };
        let gutter = frame::take_left(&mut area, 9 + bar);
        self.code.draw(area, buffer, state);
        let Some((Shown { listing, function }, live)) = self.live(state) else {
            return;
        };
        let (peak, theme) = (
            live.iter().map(|live| live.vector).max().unwrap_or(0),
            &state.theme,
        );
        for ((line, _), row) in self
            .code
            .window()
            .rows(listing.line_count())
            .zip(gutter.rows())
        {
            let Some(at) = listing
                .instruction_at(line)
                .and_then(|id| listing[function].instructions.position(id))
            else {
                continue;
            };
            let Live { vector, scalar } = live[at];
            let eighths = (usize::from(vector) * 8 * usize::from(bar)).div_ceil(peak.max(1).into());
            let filled =
                "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
            let style = if vector == peak {
                theme.error
            } else {
                theme.accent
            };
            Line::from_iter([
                Span::styled(format!("{scalar:4}"), theme.dim),
                Span::styled(format!("{vector:4} {filled}"), style),
            ])
            .render(row, buffer);
        }
    }
}

impl View for Registers {
    fn update(&mut self, state: &mut State) -> bool {
        let mut changed = self.code.update(state);
        if state.trace.assembly().is_some() {
            changed |= self
                .table
                .update(Same(state.trace.clone()), &state.jobs, |trace, _| {
                    entries(trace)
                });
        }
        if let Some(shown) = Shown::at_cursor(state) {
            changed |= self.live.update(shown, &state.jobs, |shown, _| {
                live::of(&shown.listing, shown.function)
            });
        }
        changed
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        match (self.live(state), command) {
            (Some((shown, live)), Command::GoPeak) => {
                let peak = (0..live.len())
                    .rev()
                    .max_by_key(|&at| (live[at].vector, live[at].scalar));
                if let Some(id) = peak.map(|at| shown.listing[shown.function].instructions.at(at)) {
                    state.jump_cursor(Cursor::start_of(shown.listing[id].line(), &*shown.listing));
                }
            }
            (Some(_), _) => return self.code.command(command, state),
            (None, Command::Open | Command::GoPeak) => state.run(Command::GoAssembly),
            (None, _) => match self.rows.motion(
                command,
                self.chosen(state).unwrap_or(0),
                self.entries(state).len(),
            ) {
                Some(at) => state.choose_function(Some(self.entries(state)[at].name.clone())),
                None => return false,
            },
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        if !self.rows.contains(mouse) && self.live(state).is_some() {
            self.code.mouse(mouse, state);
        } else if let Some(at) = self.rows.mouse(mouse, self.entries(state).len()) {
            state.choose_function(Some(self.entries(state)[at].name.clone()));
        }
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let (theme, count) = (&state.theme, self.entries(state).len().min(999) as u16);
        let peaks = self.live(state).map(|(_, live)| {
            [|live: &Live| live.scalar, |live: &Live| live.vector]
                .map(|file| live.iter().map(file).max().unwrap_or(0))
        });
        if count == 0 && peaks.is_none() {
            let why = if state.ending.is_none() {
                "The figures come with the assembly."
            } else {
                "This compile gave no assembly."
            };
            return frame::notice(area, buffer, why, theme.dim);
        }
        let sentence = self
            .chosen(state)
            .map(|at| self.entries(state)[at].sentence())
            .unwrap_or_default();
        let sentence = words::wrap(&sentence, usize::from(area.width.saturating_sub(2)).max(10));
        let room = if peaks.is_some() {
            area.height / 6
        } else {
            area.height.saturating_sub(4 + sentence.len() as u16)
        };
        self.draw_table(
            frame::take_top(&mut area, 1 + count.min(room.max(1))),
            buffer,
            state,
        );
        for line in sentence {
            Span::styled(format!(" {line}"), theme.warning)
                .render(frame::take_top(&mut area, 1), buffer);
        }
        let title = match peaks {
            Some([scalar, vector]) => {
                format!("live: scalar (at most {scalar}), vector (at most {vector})")
            }
            None => "GCN and RISC-V assembly (6) has live registers".into(),
        };
        frame::rule(
            frame::take_top(&mut area, 1),
            buffer,
            Span::styled(format!(" {title} "), theme.dim).into(),
            theme,
        );
        if peaks.is_some() {
            self.draw_live(area, buffer, state);
        }
    }

    fn note(&self, state: &State) -> String {
        self.live(state)
            .map_or(String::new(), |_| self.code.note(state))
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::GoAssembly, "assembly"),
            (Command::GoPeak, "peak"),
            (Command::NextFunction, "next function"),
            (Command::Blame, "blame"),
        ]
    }
}
