//! A wave's registers: EXEC, the scalar ones, and the vector ones by lane. Those that the next
//! instruction names come first; what has just changed is lit, and what is still being loaded is marked.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::exec::emulator::{Executable, Snapshot};
use crate::gcn::{Operand, register, register_name};
use crate::tui::keymap::Command;
use crate::tui::theme::Theme;
use crate::tui::widgets::frame;

/// The columns of a name, and of a value with the space before it.
const NAME: usize = 6;
const CELL: usize = 12;

#[derive(Default)]
pub struct Sheet {
    pub lane: usize,
    /// Hexadecimal, signed, or as a float.
    notation: u8,
    /// How many of the registers that the instruction does not name are passed over.
    skipped: usize,
}

fn value_of(snapshot: &Snapshot, register: Operand, lane: usize) -> Option<u32> {
    match register {
        Operand::Scalar(index) => *snapshot.scalars.get(index as usize)?,
        Operand::Vector(index) => *snapshot.vectors.get(index as usize)?.get(lane)?,
        _ => None,
    }
}

impl Sheet {
    pub fn command(&mut self, command: Command, snapshot: &Snapshot) -> bool {
        let last = snapshot.wave_size as usize - 1;
        match command {
            Command::Left => self.lane = self.lane.saturating_sub(1),
            Command::Right => self.lane = (self.lane + 1).min(last),
            Command::LineStart => self.lane = 0,
            Command::LineEnd => self.lane = last,
            Command::NextNotation => self.notation = (self.notation + 1) % 3,
            Command::NextMismatch => self.skipped += 4,
            Command::PreviousMismatch => self.skipped = self.skipped.saturating_sub(4),
            _ => return false,
        }
        true
    }

    fn show(&self, value: Option<u32>) -> String {
        let text = match (value, self.notation) {
            (None, _) => "·".into(),
            (Some(bits), 0) => format!("{bits:08x}"),
            (Some(bits), 1) => (bits as i32).to_string(),
            (Some(bits), _) => Some(format!("{:?}", f32::from_bits(bits)))
                .filter(|text| text.len() < CELL)
                .unwrap_or_else(|| format!("{:.4e}", f32::from_bits(bits))),
        };
        format!("{text:>CELL$}")
    }

    pub fn draw(
        &mut self,
        mut area: Rect,
        buffer: &mut Buffer,
        now: &Snapshot,
        earlier: Option<&Snapshot>,
        executable: &Executable,
        theme: &Theme,
    ) {
        let (width, lanes) = (usize::from(area.width), now.wave_size as usize);
        let is_on = |lane: usize| now.exec >> lane & 1 == 1;
        let flags = format!(
            " exec {:0digits$x}  scc {}  mode {:03x} ",
            now.exec,
            u8::from(now.scc),
            now.mode,
            digits = lanes / 4
        );
        frame::rule(frame::take_top(&mut area, 1), buffer, flags.into(), theme);
        let dot = |lane: usize| {
            Span::styled(
                if is_on(lane) { "■" } else { "·" },
                if lane == self.lane {
                    theme.cursor
                } else if is_on(lane) {
                    theme.good
                } else {
                    theme.dim
                },
            )
        };
        for first in (0..lanes).step_by(if width > lanes { lanes } else { 32 }) {
            let dots = (first..if width > lanes { lanes } else { first + 32 }).map(dot);
            Line::from_iter([" ".into()].into_iter().chain(dots))
                .render(frame::take_top(&mut area, 1), buffer);
        }

        let operands = executable.code.instructions[now.pc as usize].operands(now.wave_size / 32);
        let mut named: Vec<Operand> = Vec::new();
        for register in operands
            .into_iter()
            .flat_map(|(first, words)| (0..words).map(move |word| first.skip(word)))
        {
            named.extend((!named.contains(&register)).then_some(register));
        }
        let written = |register: &Operand| {
            !named.contains(register)
                && (0..lanes).any(|lane| value_of(now, *register, lane).is_some())
        };
        let (scalars, vectors): (Vec<_>, Vec<_>) = (
            (0..register::EXEC)
                .map(Operand::Scalar)
                .filter(written)
                .collect(),
            (0..register::VECTORS)
                .map(Operand::Vector)
                .filter(written)
                .collect(),
        );
        self.skipped = self
            .skipped
            .min(vectors.len().max(scalars.len()).saturating_sub(1));
        let listed = |rest: &[Operand], vector: bool| -> Vec<Operand> {
            let own = named.iter().filter(|own| {
                if vector {
                    matches!(own, Operand::Vector(_))
                } else {
                    matches!(own, Operand::Scalar(_))
                }
            });
            own.chain(
                rest.iter()
                    .skip(self.skipped.min(rest.len().saturating_sub(1))),
            )
            .copied()
            .collect()
        };
        let name = |register: Operand| {
            let (text, waits) = (
                register_name(register, 1, executable.object.chip.generation),
                now.awaited.contains(&register),
            );
            let style = if waits {
                theme.warning
            } else if named.contains(&register) {
                theme.accent
            } else {
                theme.dim
            };
            Span::styled(
                format!(
                    " {:<NAME$.NAME$}{}",
                    text.replace("flat_scratch", "fs"),
                    if waits { "⧗" } else { " " }
                ),
                style,
            )
        };
        let cell = |register: Operand, lane: usize, on: bool| {
            let value = value_of(now, register, lane);
            let changed = earlier.is_some_and(|earlier| value_of(earlier, register, lane) != value);
            Span::styled(
                self.show(value),
                if changed {
                    theme.good
                } else if on && value.is_some() {
                    Default::default()
                } else {
                    theme.dim
                },
            )
        };

        let most = usize::from(area.height / 3).max(1);
        for row in listed(&scalars, false)
            .chunks((width / (NAME + 2 + CELL)).max(1))
            .take(most)
        {
            let spans = row
                .iter()
                .flat_map(|&register| [name(register), cell(register, 0, true)]);
            Line::from_iter(spans).render(frame::take_top(&mut area, 1), buffer);
        }
        let count = (width.saturating_sub(NAME + 2) / CELL).clamp(1, lanes);
        let first = (self.lane / count * count).min(lanes - count);
        let heads = (first..first + count).map(|lane| {
            Span::styled(
                format!("{:>CELL$}", format!("lane {lane}")),
                if lane == self.lane {
                    theme.accent
                } else {
                    theme.dim
                },
            )
        });
        Line::from_iter([" ".repeat(NAME + 2).into()].into_iter().chain(heads))
            .render(frame::take_top(&mut area, 1), buffer);
        for (register, row) in listed(&vectors, true).into_iter().zip(area.rows()) {
            let cells = (first..first + count).map(|lane| cell(register, lane, is_on(lane)));
            Line::from_iter([name(register)].into_iter().chain(cells)).render(row, buffer);
        }
    }
}
