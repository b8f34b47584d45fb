//! Runs a launch on the IR at the step in view, beside the IR before any pass and any GPU; and
//! follows one work-item through the code and the graph, or its wave through the assembly.

mod jobs;
mod outputs;
mod registers;
mod wave;
mod work_item;

use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Widget;

use self::jobs::{Ask, Loaded, Opened, load, run_at};
use self::outputs::Table;
use self::wave::Stepper;
use super::View;
use super::cfg::Cfg;
use super::code::Code;
use crate::input::Kind;
use crate::launch::Grid;
use crate::printable::printable;
use crate::run::{Executor, Followed, Judgement, Verdict};
use crate::step::Stage;
use crate::trace::Point;
use crate::tui::derived::{Derived, Same};
use crate::tui::files;
use crate::tui::keymap::Command;
use crate::tui::overlays::Prompt;
use crate::tui::state::State;
use crate::tui::widgets::list::Window;
use crate::tui::widgets::{frame, words};

#[derive(Default)]
pub struct Run {
    loaded: Derived<Opened, Result<Same<Loaded>, String>>,
    here: Derived<Ask, (Judgement, Followed)>,
    test: usize,
    /// The function that was in view when `test` was last chosen for it.
    function: Option<Arc<str>>,
    /// `None` until the user moves: the first wrong one.
    row: Option<usize>,
    rows: Window,
    graph: bool,
    code: Code,
    cfg: Cfg,
    stepper: Stepper,
}

fn opened(state: &State) -> Opened {
    (Same(state.trace.clone()), state.launch.clone())
}

/// The point of the IR in view, if that is what it is.
fn point(state: &State) -> Option<Point> {
    let Some(id) = state.place().step else {
        return (!state.variant().is_source() && state.work_item.is_some()).then_some(Point::Input);
    };
    let index = state.trace.index();
    let step = index
        .steps
        .get(id.index())
        .filter(|_| id.index() < index.ended)?;
    ((Stage::Ir..=Stage::Codegen).contains(&step.stage) && !step.machine)
        .then_some(Point::After(id))
}

impl Run {
    fn ask(&self, state: &State) -> Option<Ask> {
        let loaded = self.loaded.of(&opened(state))?.as_ref().ok()?.clone();
        let baseline = loaded
            .report
            .baselines
            .get(self.test)
            .or(loaded.report.baselines.first())?;
        let work_item = state
            .work_item
            .map(|place| place.min(baseline.grid.size() - 1));
        Some(Ask {
            test: self.test.min(loaded.report.baselines.len() - 1),
            point: point(state),
            work_item,
            loaded,
        })
    }

    /// Turns to a launch of the kernel that has come into view, if it has one.
    fn follow_kernel(&mut self, ask: &Ask, state: &State) -> bool {
        let function = &state.place().function;
        if std::mem::replace(&mut self.function, function.clone()) == *function {
            return false;
        }
        let baselines = &ask.loaded.report.baselines;
        let is_its = |test: &usize| Some(&*baselines[*test].kernel.name) == function.as_deref();
        let own = [ask.test]
            .into_iter()
            .chain(0..baselines.len())
            .find(is_its);
        if let Some(test) = own.filter(|&test| test != ask.test) {
            (self.test, self.row) = (test, None);
        }
        self.test != ask.test
    }

    fn table<'a>(here: &'a Derived<Ask, (Judgement, Followed)>, ask: &'a Ask) -> Table<'a> {
        let report = &ask.loaded.report;
        let rows = report
            .rows
            .iter()
            .filter(|row| row.baseline == Some(ask.test));
        let mut columns: Vec<_> = rows
            .map(|row| {
                (
                    if row.on == "reference" {
                        "before any pass"
                    } else {
                        &*row.on
                    },
                    &row.judgement,
                )
            })
            .collect();
        let name = if ask.point.is_some() {
            "at this step"
        } else {
            "compiled"
        };
        columns.splice(1..1, here.of(ask).map(|(judgement, _)| (name, judgement)));
        // Nothing else is run then.
        if columns
            .first()
            .is_some_and(|(_, own)| own.verdict == Verdict::Undefined)
        {
            columns.truncate(1);
        }
        Table {
            baseline: &report.baselines[ask.test],
            columns,
        }
    }

    fn chosen(&self, table: &Table) -> usize {
        self.row
            .or_else(|| table.wrong_rows().first().copied())
            .unwrap_or(0)
            .min(table.len().saturating_sub(1))
    }
}

fn follow(place: u64, state: &mut State) {
    state.work_item = Some(place);
    if point(state).is_none() {
        state.run(Command::GoOpt);
    }
}

fn ask_work_item(grid: Grid, then: fn(u64, &mut State), state: &mut State) {
    state.show(Prompt::new(
        " work-item (x, or x,y,z): ",
        move |text, state| match grid.place_of(text) {
            Some(place) => then(place, state),
            None => state.say(format!(
                "the grid is {:?}, and has no work-item '{text}'",
                grid.global
            )),
        },
    ));
}

fn ask_to_save(ask: Ask, state: &mut State) {
    state.show(files::new_file(
        " save the launch as: ",
        move |path, state| {
            let Loaded {
                subject, report, ..
            } = &*ask.loaded;
            state.say(
                match subject.save(&report.baselines[ask.test..=ask.test], &path) {
                    Ok(()) => format!("wrote {}", path.display()),
                    Err(error) => format!("{error:#}"),
                },
            );
        },
    ));
}

impl View for Run {
    fn update(&mut self, state: &mut State) -> bool {
        let mut changed =
            self.loaded
                .update(opened(state), &state.jobs, |(trace, launch), cancel| {
                    load(&trace.0, launch.as_deref(), cancel)
                        .map(|loaded| Same(loaded.into()))
                        .map_err(|error| format!("{error:#}"))
                });
        if let Some(ask) = self.ask(state) {
            state.has_run = true;
            changed |= self.follow_kernel(&ask, state);
        }
        if let Some(ask) = self.ask(state).filter(|_| self.stepper.work_item.is_some()) {
            if let Some(picked) = state.work_item.take() {
                self.stepper.open(picked, false);
            }
            changed |= self.stepper.update(&ask, state);
        }
        if let Some(ask) = self
            .ask(state)
            .filter(|_| state.variant().input.kind != Kind::CodeObject)
        {
            let trace = state.trace.clone();
            changed |= self.here.update(ask, &state.jobs, move |ask, cancel| {
                run_at(ask, &trace, cancel).unwrap_or_else(|error| {
                    (
                        Judgement::new(Verdict::NotBuilt, format!("{error:#}")),
                        Followed::default(),
                    )
                })
            });
        }
        changed
            | (state.work_item.is_some()
                && if self.graph {
                    self.cfg.update(state)
                } else {
                    self.code.update(state)
                })
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        if command == Command::OpenLaunch {
            state.show(Prompt::new(" launch file: ", |name, state| {
                state.launch = (!name.is_empty()).then(|| files::typed_path(name))
            }));
            return true;
        }
        let Some(ask) = self.ask(state) else {
            return command == Command::Cancel && self.loaded.cancel();
        };
        let table = Self::table(&self.here, &ask);
        let (row, count) = (self.chosen(&table), ask.loaded.report.baselines.len());
        let stepping = self.stepper.work_item.is_some();
        match (command, ask.work_item) {
            (Command::ToggleWave | Command::Cancel, _) if stepping => self.stepper.work_item = None,
            (Command::ToggleWave, _) => {
                let emulated = table
                    .columns
                    .iter()
                    .find(|(name, _)| *name == Executor::Emulator.name());
                let fault = emulated.and_then(|(_, judgement)| {
                    judgement
                        .fault
                        .as_ref()
                        .filter(|_| judgement.verdict == Verdict::Fail)
                });
                let stopped = fault
                    .and_then(|fault| table.baseline.grid.place_of(&fault.work_item))
                    .filter(|_| ask.work_item.is_none());
                self.stepper.open(
                    stopped
                        .or(state.work_item.take())
                        .unwrap_or(table.work_item(row)),
                    stopped.is_some(),
                );
            }
            (Command::PickWorkItem, _) if stepping => ask_work_item(
                table.baseline.grid,
                |place, state| state.work_item = Some(place),
                state,
            ),
            (Command::NextTest, _) => (self.test, self.row) = ((ask.test + 1) % count, None),
            (Command::PreviousTest, _) => {
                (self.test, self.row) = ((ask.test + count - 1) % count, None)
            }
            (Command::PickWorkItem, _) => ask_work_item(table.baseline.grid, follow, state),
            (Command::Save, _) => ask_to_save(ask.clone(), state),
            _ if stepping => return self.stepper.command(command, state),
            (Command::Cancel, Some(_)) => state.work_item = None,
            (Command::TogglePath, Some(_)) => self.graph = !self.graph,
            (_, Some(_)) if self.graph => return self.cfg.command(command, state),
            (_, Some(_)) => return self.code.command(command, state),
            (Command::Open | Command::TogglePath, None) => {
                self.graph = command == Command::TogglePath;
                follow(table.work_item(row), state);
            }
            (Command::NextMismatch, None) => {
                self.row = table
                    .wrong_rows()
                    .into_iter()
                    .find(|&wrong| wrong > row)
                    .or(Some(row))
            }
            (Command::PreviousMismatch, None) => {
                self.row = table
                    .wrong_rows()
                    .into_iter()
                    .rfind(|&wrong| wrong < row)
                    .or(Some(row))
            }
            (_, None) => match self.rows.motion(command, row, table.len()) {
                Some(row) => self.row = Some(row),
                None => return false,
            },
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        match self.ask(state) {
            Some(_) if self.stepper.work_item.is_some() => self.stepper.mouse(mouse),
            Some(Ask {
                work_item: Some(_), ..
            }) if self.graph => self.cfg.mouse(mouse, state),
            Some(Ask {
                work_item: Some(_), ..
            }) => self.code.mouse(mouse, state),
            Some(ask) => {
                self.row = self
                    .rows
                    .mouse(mouse, Self::table(&self.here, &ask).len())
                    .or(self.row)
            }
            None => {}
        }
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let theme = &state.theme;
        let Some(ask) = self.ask(state) else {
            let why = self
                .loaded
                .of(&opened(state))
                .and_then(|loaded| loaded.as_ref().err());
            let idle = if self.loaded.is_waiting() {
                "Running… The emulator waits for the compile to end."
            } else {
                "The run was stopped; R starts it again."
            };
            return frame::notice(
                area,
                buffer,
                &printable(why.map_or(idle, String::as_str)),
                theme.dim,
            );
        };
        let table = Self::table(&self.here, &ask);
        let (grid, made) = (
            table.baseline.grid,
            if ask.loaded.subject.suite.is_none() {
                "; a made launch, W saves it"
            } else {
                ""
            },
        );
        let who = ask
            .work_item
            .map_or(words::count(grid.size() as usize, "work-item"), |place| {
                let (group, item) = grid.locate(place);
                format!("work-item {}", grid.show(grid.global_id(group, item)))
            });
        let title = format!(" {}: {who}{made}", table.baseline.launch.name);
        Span::raw(words::clip(&printable(&title), area.width.into()))
            .render(frame::take_top(&mut area, 1), buffer);
        if self.stepper.work_item.is_some() {
            return self.stepper.draw(&ask, area, buffer, state);
        }
        table.draw_verdicts(&mut area, buffer, theme);
        if ask.work_item.is_some() {
            return self.draw_work_item(&ask, area, buffer, state);
        }
        let chosen = self.chosen(&table);
        table.draw_map(&mut area, buffer, chosen, theme);
        table.draw_rows(area, buffer, &mut self.rows, chosen, theme);
    }

    fn least_width(&self) -> u16 {
        72
    }

    fn note(&self, state: &State) -> String {
        self.ask(state)
            .map(|ask| {
                format!(
                    "launch {} of {}",
                    ask.test + 1,
                    ask.loaded.report.baselines.len()
                )
            })
            .unwrap_or_default()
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        if self.loaded.is_waiting() {
            return &[
                (Command::Cancel, "stop"),
                (Command::OpenLaunch, "open launch"),
            ];
        } else if self.stepper.work_item.is_some() {
            return wave::HINTS;
        }
        &[
            (Command::Open, "follow"),
            (Command::ToggleWave, "step its wave"),
            (Command::NextMismatch, "next wrong"),
            (Command::ShowBisect, "bisect"),
            (Command::ShowReduce, "reduce"),
            (Command::TogglePath, "path"),
            (Command::PickWorkItem, "work-item"),
            (Command::NextTest, "next launch"),
            (Command::OpenLaunch, "open launch"),
        ]
    }
}
