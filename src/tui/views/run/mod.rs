//! Runs a launch on the IR at the step in view, beside the IR before any pass and any GPU; and
//! follows one work-item through the code and the graph, or its wave through the assembly.

mod outputs;
mod registers;
mod wave;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Widget;

use self::outputs::Table;
use self::wave::Stepper;
use super::View;
use super::cfg::Cfg;
use super::code::Code;
use super::divergence::Shown;
use crate::input::Kind;
use crate::launch::{Grid, Suite, piglit_text};
use crate::printable::printable;
use crate::run::{
    Checks, Executor, Files, Followed, Judgement, Plan, Report, Subject, Verdict, Visits,
    beyond_emulator, last_ir,
};
use crate::step::Stage;
use crate::trace::{Point, Trace};
use crate::tui::derived::{Derived, Same};
use crate::tui::keymap::Command;
use crate::tui::overlays::Prompt;
use crate::tui::state::State;
use crate::tui::widgets::list::Window;
use crate::tui::widgets::{frame, words};
use crate::worker::Cancel;

/// The compile, and the file of launches.
type Opened = (Same<Trace>, Option<PathBuf>);

/// The launches, run before any pass and on the GPUs.
struct Loaded {
    subject: Subject,
    report: Report,
}

#[derive(Clone, PartialEq)]
struct Ask {
    loaded: Same<Loaded>,
    test: usize,
    /// `None` for the IR that goes into instruction selection.
    point: Option<Point>,
    work_item: Option<u64>,
}

#[derive(Default)]
pub struct Run {
    loaded: Derived<Opened, Result<Same<Loaded>, String>>,
    here: Derived<Ask, (Judgement, Followed)>,
    test: usize,
    /// `None` until the user moves: the first wrong one.
    row: Option<usize>,
    rows: Window,
    graph: bool,
    code: Code,
    cfg: Cfg,
    stepper: Stepper,
}

fn load(trace: &Trace, launch: Option<&PathBuf>, cancel: &Cancel) -> Result<Loaded> {
    let variant = trace.variant().clone();
    let suite = launch.map_or_else(
        || Suite::within(&variant.input),
        |path| Suite::read(path).map(Some),
    )?;
    let mut executors = Executor::choose(&[], cancel)?;
    let is_object = variant.input.kind == Kind::CodeObject;
    if !is_object && beyond_emulator(&variant).is_some() {
        executors.retain(|executor| !matches!(executor, Executor::Latest));
    }
    let checks = Checks {
        timeout: variant.timeout,
        cancel: cancel.clone(),
        ..Checks::default()
    };
    let subject = Subject {
        variant,
        suite: suite.map(Arc::new),
    };
    let plan = Plan {
        executors,
        checks,
        ..Plan::default()
    };
    let mut report = match is_object {
        true => {
            Files {
                input: subject.variant.input.clone(),
                suite: subject.suite.clone(),
            }
            .run_object(&plan)?
            .0
        }
        false => subject.run(&plan)?,
    };
    // The view runs the compiled IR itself, at the step in view.
    report
        .rows
        .retain(|row| row.on != Executor::Compiled.name() || row.baseline.is_none());
    match report.rows.first().filter(|_| report.baselines.is_empty()) {
        Some(row) => anyhow::bail!("There is nothing to run. {}", row.judgement.detail),
        None => Ok(Loaded { subject, report }),
    }
}

fn run_at(ask: &Ask, trace: &Trace, cancel: &Cancel) -> Result<(Judgement, Followed)> {
    let baseline = &ask.loaded.report.baselines[ask.test];
    let point = ask
        .point
        .map_or_else(|| trace.wait(cancel).map(|()| last_ir(&trace.index())), Ok)?;
    let program = ask
        .loaded
        .subject
        .lower(&trace.code(point, cancel)?, ask.work_item.is_some())?;
    let judgement = baseline
        .excuse()
        .unwrap_or_else(|| baseline.try_compiled(&program, false));
    Ok((
        judgement,
        ask.work_item
            .map(|place| baseline.follow(&program, place))
            .unwrap_or_default(),
    ))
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
        let loaded = self
            .loaded
            .of(&(Same(state.trace.clone()), state.launch.clone()))?
            .as_ref()
            .ok()?
            .clone();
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

    fn draw_work_item(&mut self, ask: &Ask, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let (theme, shown) = (
            &state.theme,
            Shown::at_cursor(state).filter(|_| ask.point.is_some()),
        );
        let Some((shown, (_, followed))) = shown.zip(self.here.of(ask)) else {
            let why = if ask.point.is_some() {
                "Running…"
            } else {
                "A work-item's values stand beside IR: 3 goes to the front end's, and 4 to the optimised IR."
            };
            return frame::notice(area, buffer, why, theme.dim);
        };
        let (listing, none) = (&*shown.listing, Visits::default());
        let (blocks, visits) = (
            listing[shown.function].blocks,
            followed.functions.get(shown.name()).unwrap_or(&none),
        );
        let path: Vec<_> = visits
            .path
            .iter()
            .filter_map(|&place| blocks.iter().nth(place as usize))
            .collect();
        let names: Vec<&str> = path
            .iter()
            .take(200)
            .map(|&block| listing.str(listing[block].name))
            .collect();
        let title = match (names.is_empty(), followed.cut_short) {
            (true, _) => " it does not enter this function ".into(),
            (false, cut) => format!(
                " {}{} ",
                if cut { "its first steps: " } else { "" },
                names.join(" → ")
            ),
        };
        frame::rule(
            frame::take_top(&mut area, 1),
            buffer,
            Span::styled(
                words::clip(&printable(&title), area.width.into()),
                theme.accent,
            )
            .into(),
            theme,
        );
        if self.graph {
            self.cfg.path = path
                .iter()
                .zip(path.iter().skip(1).chain(path.last()))
                .map(|(&from, &to)| (from, to))
                .collect();
            return self.cfg.draw(area, buffer, state);
        }
        let width = (area.width / 4).min(36);
        let gutter = frame::take_left(&mut area, width);
        self.code.draw(area, buffer, state);
        for ((line, _), row) in self
            .code
            .window()
            .rows(listing.line_count())
            .zip(gutter.rows())
        {
            let seen = listing
                .instruction_at(line)
                .filter(|&id| listing[id].line() == line)
                .and_then(|id| {
                    let block = &listing[listing[id].block];
                    let function = &listing[block.function];
                    let place = (
                        function.blocks.position(listing[id].block)? as u32,
                        block.instructions.position(id)? as u32,
                    );
                    followed
                        .functions
                        .get(listing.str(function.name))?
                        .values
                        .get(&place)
                });
            if let Some((count, latest)) = seen {
                let fits = |skip: &usize| latest[*skip..].join(", ").len() + 8 <= width.into();
                let text = latest[(0..latest.len())
                    .find(fits)
                    .unwrap_or(latest.len().saturating_sub(1))..]
                    .join(", ");
                let times = Span::styled(
                    if *count > 1 {
                        format!(" ×{count}")
                    } else {
                        " ·".into()
                    },
                    theme.dim,
                );
                frame::ends(
                    row,
                    buffer,
                    times.into(),
                    Span::styled(text, theme.good).into(),
                );
            }
        }
    }
}

fn follow(place: u64, state: &mut State) {
    state.work_item = Some(place);
    if point(state).is_none() {
        state.run(Command::GoOpt);
    }
}

/// The place in the grid of the work-item with this id: `7`, `7,2` or `(7, 2)`.
fn place_of(id: &str, grid: Grid) -> Option<u64> {
    let parts = id.trim_matches(['(', ')']).split(',').zip(0..3);
    let id: Vec<u64> = parts
        .map(|(part, axis)| {
            part.trim()
                .parse::<u64>()
                .ok()?
                .checked_sub(grid.offset[axis])
                .filter(|&id| id < grid.global[axis])
        })
        .collect::<Option<_>>()?;
    Some(
        id.iter()
            .zip(grid.global)
            .rev()
            .fold(0, |place, (id, size)| place * size + id),
    )
}

fn ask_work_item(grid: Grid, then: fn(u64, &mut State), state: &mut State) {
    state.show(Prompt::new(
        "Work-item (x, or x,y,z)",
        move |text, state| match place_of(text, grid) {
            Some(place) => then(place, state),
            None => state.say(format!(
                "the grid is {:?}, and has no work-item '{text}'",
                grid.global
            )),
        },
    ));
}

fn ask_to_save(ask: Ask, state: &mut State) {
    state.show(Prompt::new("Save the launch as", move |name, state| {
        let (subject, path) = (&ask.loaded.subject, std::path::Path::new(name));
        let text = piglit_text(
            &subject.variant.input.name(),
            &[("build_options", &subject.build_options())],
            &[ask.loaded.report.baselines[ask.test].recorded()],
        );
        let saved = state
            .launch
            .iter()
            .chain([&subject.variant.input.path])
            .try_for_each(|input| crate::output::check(path, input))
            .and_then(|()| crate::output::write(path, text.as_bytes()));
        state.say(saved.map_or_else(|error| format!("{error:#}"), |()| format!("wrote {name}")));
    }));
}

impl View for Run {
    fn update(&mut self, state: &mut State) -> bool {
        let mut changed = self.loaded.update(
            (Same(state.trace.clone()), state.launch.clone()),
            &state.jobs,
            |(trace, launch), cancel| {
                load(trace, launch.as_ref(), cancel)
                    .map(|loaded| Same(loaded.into()))
                    .map_err(|error| format!("{error:#}"))
            },
        );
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
            state.show(Prompt::new("Launch file", |name, state| {
                state.launch = (!name.is_empty()).then(|| name.into())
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
                    .and_then(|fault| place_of(&fault.work_item, table.baseline.grid))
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
                .of(&(Same(state.trace.clone()), state.launch.clone()))
                .and_then(|loaded| loaded.as_ref().err());
            let idle = if self.loaded.is_waiting() {
                "Running…"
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
                "; made from the signature, W saves it"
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
        Span::raw(printable(&format!(
            " {}: {who}{made}",
            table.baseline.launch.name
        )))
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
        if self.stepper.work_item.is_some() {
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
