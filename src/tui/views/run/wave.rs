//! Steps one wave through the assembly, forwards and back, with breakpoints.

use std::collections::BTreeSet;
use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::registers::Sheet;
use super::{Ask, Loaded};
use crate::exec::Stop;
use crate::exec::emulator::{Executable, Snapshot, Until, inspect};
use crate::printable::printable;
use crate::tui::derived::{Derived, Same};
use crate::tui::document::Document;
use crate::tui::keymap::Command;
use crate::tui::state::{Focus, State};
use crate::tui::views::reader::Reader;
use crate::tui::widgets::pager::Cursor;
use crate::tui::widgets::{frame, words};
use crate::worker::Cancel;

pub const HINTS: &[(Command, &str)] = &[
    (Command::NextStep, "step"),
    (Command::PreviousStep, "back"),
    (Command::NextStage, "continue"),
    (Command::ToggleBreakpoint, "breakpoint"),
    (Command::Open, "run to here"),
    (Command::Right, "lane"),
    (Command::NextNotation, "hex/int/float"),
    (Command::ToggleWave, "outputs"),
];

/// The code object, and its text.
struct Assembly {
    executable: Executable,
    document: Document,
    /// The place in the code of each line's instruction.
    places: Vec<Option<u32>>,
}

fn assemble(loaded: &Loaded, cancel: &Cancel) -> anyhow::Result<Assembly> {
    let input = &loaded.subject.variant.input;
    let executable = match &loaded.building {
        None => Executable::load(input.bytes())?,
        Some(building) => building
            .finish(cancel)?
            .map_err(|own| anyhow::anyhow!(own.detail))?,
    };
    let (lines, places): (Vec<String>, _) = executable
        .code
        .lines(&executable.object)
        .into_iter()
        .unzip();
    Ok(Assembly {
        executable,
        document: Document::of_listing(lines.join("\n").replace('\t', " ").into()),
        places,
    })
}

fn words_for(stop: &Stop) -> String {
    match stop {
        Stop::Undefined(fault) | Stop::Endless(fault) => fault.to_string(),
        Stop::Unsupported(what) => format!("the emulator cannot run {what}"),
        Stop::Cancelled => "cancelled".into(),
    }
}

#[derive(Clone, PartialEq)]
struct Wanted {
    assembly: Same<Assembly>,
    test: usize,
    work_item: u64,
    until: Until,
}

#[derive(Default)]
pub struct Stepper {
    /// Whose wave is shown, as a place in the grid.
    pub work_item: Option<u64>,
    assembly: Derived<Same<Loaded>, Result<Same<Assembly>, String>>,
    snapshot: Derived<Wanted, Result<Arc<Snapshot>, String>>,
    until: Until,
    breakpoints: BTreeSet<u32>,
    /// What is on the screen, and what was before it.
    shown: Option<(Wanted, Result<Arc<Snapshot>, String>)>,
    earlier: Option<Arc<Snapshot>>,
    reader: Reader,
    cursor: Cursor,
    /// The column at which the text starts.
    left: u16,
    sheet: Sheet,
}

impl Stepper {
    /// At the wave's start, or where it ends or is stopped.
    pub fn open(&mut self, work_item: u64, at_end: bool) {
        (self.work_item, self.shown) = (Some(work_item), None);
        self.until = Until {
            steps: 0,
            breakpoints: at_end.then(BTreeSet::new),
        };
    }

    fn wanted(&self, ask: &Ask) -> Option<Wanted> {
        let assembly = self.assembly.of(&ask.loaded)?.as_ref().ok()?.clone();
        let work_item = self
            .work_item?
            .min(ask.loaded.report.baselines[ask.test].grid.size() - 1);
        Some(Wanted {
            assembly,
            test: ask.test,
            work_item,
            until: self.until.clone(),
        })
    }

    pub fn update(&mut self, ask: &Ask, state: &mut State) -> bool {
        let mut changed =
            self.assembly
                .update(ask.loaded.clone(), &state.jobs, |loaded, cancel| {
                    assemble(loaded, cancel)
                        .map(|assembly| Same(assembly.into()))
                        .map_err(|error| format!("{error:#}"))
                });
        let (Some(wanted), loaded) = (self.wanted(ask), ask.loaded.clone()) else {
            return changed;
        };
        changed |= self
            .snapshot
            .update(wanted.clone(), &state.jobs, move |wanted, cancel| {
                let baseline = &loaded.report.baselines[wanted.test];
                let mut settings = baseline.emulator_settings();
                settings.cancel = cancel.clone();
                let snapshot = inspect(
                    baseline.dispatch(&wanted.assembly.executable),
                    &settings,
                    wanted.work_item,
                    &wanted.until,
                );
                snapshot.map(Arc::new).map_err(|stop| words_for(&stop))
            });
        let Some(result) = self
            .snapshot
            .of(&wanted)
            .filter(|_| self.shown.as_ref().is_none_or(|(own, _)| *own != wanted))
        else {
            return changed;
        };
        let before = self.shown.replace((wanted.clone(), result.clone()));
        if before
            .as_ref()
            .is_some_and(|(own, _)| own.assembly != wanted.assembly)
        {
            self.breakpoints.clear();
        }
        if let Ok(snapshot) = result {
            let line = wanted
                .assembly
                .places
                .iter()
                .position(|place| *place == Some(snapshot.pc));
            self.cursor = Cursor {
                line: line.unwrap_or(0),
                byte: 0,
            };
            if before.is_none() {
                let (_, item) = ask.loaded.report.baselines[ask.test]
                    .grid
                    .locate(wanted.work_item);
                self.sheet.lane = (item % u64::from(snapshot.wave_size)) as usize;
            }
        }
        self.earlier = before.and_then(|(_, result)| result.ok());
        true
    }

    pub fn command(&mut self, command: Command, state: &mut State) -> bool {
        let Some((shown, Ok(snapshot))) = &self.shown else {
            return false;
        };
        // Keys that come faster than snapshots count from what was asked for.
        let steps = if shown.until == self.until || self.until.breakpoints.is_some() {
            snapshot.steps
        } else {
            self.until.steps
        };
        let here = shown
            .assembly
            .places
            .iter()
            .skip(self.cursor.line)
            .find_map(|place| *place);
        let (steps, breakpoints) = match command {
            Command::NextStep => (steps + 1, None),
            Command::PreviousStep => (steps.saturating_sub(1), None),
            Command::NextStage => (steps + 1, Some(self.breakpoints.clone())),
            Command::PreviousStage => (0, None),
            Command::Open => (steps + 1, Some(here.into_iter().collect())),
            Command::ToggleBreakpoint => {
                if let Some(place) = here.filter(|place| !self.breakpoints.remove(place)) {
                    self.breakpoints.insert(place);
                }
                return true;
            }
            _ if self.sheet.command(command, snapshot) => return true,
            _ => {
                let moved = self.reader.command(
                    command,
                    self.cursor,
                    shown.assembly.document.lines(),
                    state,
                );
                return moved.map(|cursor| self.cursor = cursor).is_some();
            }
        };
        self.until = Until { steps, breakpoints };
        true
    }

    pub fn mouse(&mut self, mouse: MouseEvent) {
        if let Some((shown, _)) = &self.shown {
            self.cursor = self.reader.pager.mouse(
                mouse,
                self.left,
                self.cursor,
                shown.assembly.document.lines(),
            );
        }
    }

    pub fn draw(&mut self, ask: &Ask, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let theme = &state.theme;
        let (wanted, snapshot) = match (self.assembly.of(&ask.loaded), &self.shown) {
            (Some(Err(why)), _) | (_, Some((_, Err(why)))) => {
                return frame::notice(area, buffer, &printable(why), theme.dim);
            }
            (_, Some((wanted, Ok(snapshot)))) => (wanted, snapshot),
            _ => return frame::notice(area, buffer, "Running…", theme.dim),
        };
        let grid = ask.loaded.report.baselines[ask.test].grid;
        let group = grid.locate(wanted.work_item).0;
        let item = (snapshot.wave * snapshot.wave_size as usize + self.sheet.lane) as u64;
        let who = if item < grid.group_size() {
            format!("work-item {}", grid.show(grid.global_id(group, item)))
        } else {
            "no work-item".into()
        };
        let done = words::count(snapshot.steps as usize, "instruction");
        let ended = if snapshot.ending == Some(Ok(())) {
            "ended after"
        } else {
            "after"
        };
        let title = format!(
            " wave {} of group {group}, {ended} {done}; lane {} is {who} ",
            snapshot.wave, self.sheet.lane
        );
        frame::rule(
            frame::take_top(&mut area, 1),
            buffer,
            Span::styled(title, theme.accent).into(),
            theme,
        );
        if let Some(Err(stop)) = &snapshot.ending {
            for line in words::wrap(
                &printable(&words_for(stop)),
                area.width.saturating_sub(2).into(),
            )
            .into_iter()
            .take(3)
            {
                Span::styled(format!(" {line}"), theme.error)
                    .render(frame::take_top(&mut area, 1), buffer);
            }
        }
        let (width, height) = (area.width, area.height);
        let mut code = if width >= 110 {
            frame::take_left(&mut area, (width * 2 / 5).max(56))
        } else {
            frame::take_top(&mut area, height * 2 / 5)
        };
        if width >= 110 {
            frame::divide(&mut area, buffer, theme);
        }
        let (assembly, gutter) = (&wanted.assembly, frame::take_left(&mut code, 3));
        self.sheet.draw(
            area,
            buffer,
            snapshot,
            self.earlier.as_deref(),
            &assembly.executable,
            theme,
        );

        let lines = assembly.document.lines();
        self.left = code.x;
        self.reader
            .pager
            .follow(code, code.width, self.cursor, lines);
        for ((line, row), gutter) in self
            .reader
            .pager
            .window
            .rows(assembly.places.len())
            .zip(gutter.rows())
        {
            let place = assembly.places[line];
            let mark = |on: bool, mark: &'static str, style| {
                Span::styled(if on { mark } else { " " }, style)
            };
            let breaks = place.is_some_and(|place| self.breakpoints.contains(&place));
            Line::from_iter([
                mark(breaks, "●", theme.error),
                mark(place == Some(snapshot.pc), "▶", theme.accent),
            ])
            .render(gutter, buffer);
            let cursor = Some(self.cursor).filter(|cursor| cursor.line == line);
            if cursor.is_some() && state.focus == Focus::View {
                buffer.set_style(row, theme.cursor_line);
            }
            self.reader.paint(
                row,
                buffer,
                assembly.document.listing.line(line),
                assembly.document.marks(line, theme),
                cursor,
                state,
            );
        }
    }
}
