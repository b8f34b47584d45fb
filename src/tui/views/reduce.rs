//! A reduction as it runs: size over time, the best result so far, and at the end how to check it.
//!
//! It goes on whatever else is looked at. The output file always holds what is shown, or better.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex, Weak};

use anyhow::Result;
use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Sparkline, Widget};

use super::View;
use super::page::{Link, Page};
use crate::input::Kind;
use crate::listing::Listing;
use crate::reduce::{Goal, Reduced, Status, reduce, reduce_result, result_variant};
use crate::trace::{Stage, Trace};
use crate::tui::files;
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::recall;
use crate::tui::state::State;
use crate::tui::state::inquiry::Examined;
use crate::tui::state::launched::Launched;
use crate::tui::widgets::{frame, words};
use crate::variant::{Variant, file_word};
use crate::worker::Cancelled;

/// The most lines of the best result that are shown.
const EXCERPT: usize = 500;

#[derive(Clone)]
enum Cause {
    Failure(Arc<Examined>),
    WrongResult(Launched),
}

impl Cause {
    fn of(state: &State) -> Option<Cause> {
        let failure = state.inquiry.examined.clone().map(Cause::Failure);
        failure.or_else(|| state.launched().map(Cause::WrongResult))
    }

    /// The stage at which the reduction starts: a wrong result is kept as source, for piglit.
    fn stage(&self) -> Stage {
        match self {
            Cause::Failure(examined) => examined.finding.failure.stage,
            Cause::WrongResult(_) => Stage::Ir,
        }
    }
}

struct Reduction {
    variant: Arc<Variant>,
    stage: Stage,
    path: PathBuf,
    status: Arc<Mutex<Status>>,
    job: Job<Result<Reduced>>,
    ended: Option<Result<Reduced>>,
}

#[derive(Default)]
pub struct Reduce {
    page: Page,
    /// The compile for which an output was last asked.
    asked: Weak<Trace>,
    /// Shared with the prompt that starts it.
    reduction: Rc<RefCell<Option<Reduction>>>,
    /// The best result, and its first lines.
    best: (Arc<str>, Arc<Listing>),
}

impl Reduction {
    fn start(cause: Cause, path: PathBuf, state: &State) -> Reduction {
        let status: Arc<Mutex<Status>> = Arc::default();
        let (trace, output, told) = (state.trace.clone(), path.clone(), status.clone());
        Reduction {
            variant: state.variant().clone(),
            stage: cause.stage(),
            path,
            status,
            job: state.jobs.start(move |cancel, give| {
                let tell = |now: &Status| told.lock().expect("no holder panics").clone_from(now);
                give(match cause {
                    Cause::Failure(examined) => {
                        let goal = Goal::Failure(&trace, &examined.finding);
                        reduce(goal, &output, cancel, &tell)
                    }
                    Cause::WrongResult(launched) => {
                        launched.examine(cancel, &|_| {}).and_then(|it| {
                            reduce_result(
                                &it.subject,
                                &it.trace,
                                &it.wrong,
                                &output,
                                &it.plan,
                                &tell,
                            )
                        })
                    }
                });
            }),
            ended: None,
        }
    }

    fn status(&self) -> Status {
        self.status.lock().expect("no holder panics").clone()
    }

    fn verdict(&self, status: &Status, state: &State) -> (String, Style) {
        let (theme, path) = (&state.theme, self.path.display());
        match &self.ended {
            None => (
                format!("{} Reducing: {}", state.spinner(), status.doing),
                theme.accent,
            ),
            Some(Ok(Reduced { doubt: None, .. })) => (format!("✓ Reduced to {path}"), theme.good),
            Some(Ok(Reduced {
                doubt: Some(doubt), ..
            })) => (format!("✗ {doubt}"), theme.error),
            Some(Err(error)) if !error.is::<Cancelled>() => (format!("✗ {error:#}"), theme.error),
            Some(Err(_)) if status.best.is_empty() => {
                ("■ Stopped before any result".into(), theme.warning)
            }
            Some(Err(_)) => (
                format!("■ Stopped; {path} holds the best so far"),
                theme.warning,
            ),
        }
    }
}

/// Size over time, with the first and the present size on its axis.
fn chart(mut area: Rect, buffer: &mut Buffer, status: &Status, state: &State) {
    let theme = &state.theme;
    let mut axis = frame::take_left(&mut area, 6);
    let mut times = frame::take_bottom(&mut area, 1);
    frame::take_bottom(&mut axis, 1);
    frame::take_left(&mut times, 1);
    let dim = |text: String| Line::styled(text, theme.dim);
    let scale = dim("size (logarithmic) over time".into());
    frame::ends(times, buffer, scale, dim(words::time(status.elapsed)));
    frame::divide(&mut area, buffer, theme);
    let heights = status.heights(area.width.into());
    let top = u64::from(area.height) * 8;
    let bars = heights.iter().map(|height| (height * top as f64) as u64);
    let bars: Vec<u64> = bars.map(|bar| bar.max(1)).collect();
    let last = bars.last().map_or(0, |bar| top.saturating_sub(*bar) / 8);
    for (row, size) in [(0, status.first_size()), (last, status.size())] {
        if let Some(row) = axis.rows().nth(row as usize) {
            let label = format!("{:>5} ", words::short(size as usize));
            dim(label).render(row, buffer);
        }
    }
    let sparkline = Sparkline::default().data(bars).max(top);
    sparkline.style(theme.accent).render(area, buffer);
}

impl Reduce {
    fn is_running(&self) -> bool {
        let reduction = self.reduction.borrow();
        reduction.as_ref().is_some_and(|own| own.ended.is_none())
    }

    fn is_asked(&self, state: &State) -> bool {
        self.asked.ptr_eq(&Arc::downgrade(&state.trace))
    }

    fn ask(&mut self, state: &mut State) -> Option<()> {
        let cause = Cause::of(state)?;
        self.asked = Arc::downgrade(&state.trace);
        let ending = match state.variant().input.kind {
            Kind::Source if cause.stage() <= Stage::Ir => ".cl",
            Kind::Mir => ".mir",
            _ => ".ll",
        };
        let reduction = self.reduction.clone();
        let start = move |path, state: &mut State| {
            reduction.replace(Some(Reduction::start(cause.clone(), path, state)));
        };
        files::ask_for_new(" reduce into: ", "reduced", ending, state, start);
        Some(())
    }

    fn open_result(&self, state: &mut State) {
        let reduction = self.reduction.borrow();
        let result = match reduction.as_ref() {
            Some(own) if own.ended.is_none() => {
                return state.say("it still runs; esc stops it, and keeps the best so far");
            }
            Some(own) if !own.status().best.is_empty() => {
                result_variant(&own.variant, own.stage, &own.path)
            }
            _ => return state.say("there is no result"),
        };
        match result.map(Arc::new) {
            Ok(variant) => {
                state.variants.push(variant.clone());
                state.open(variant);
                state.reveal(Command::ShowCode);
            }
            Err(error) => state.say(format!("{error:#}")),
        }
    }

    fn write(&mut self, reduction: &Reduction, status: &Status, area: Rect, state: &State) {
        let (page, plain) = (&mut self.page, Style::new());
        if !Arc::ptr_eq(&self.best.0, &status.best) {
            let first: String = status.best.split_inclusive('\n').take(EXCERPT).collect();
            self.best = (status.best.clone(), Listing::parse(Arc::from(first)).into());
        }
        page.clear(area, state);
        let (verdict, style) = reduction.verdict(status, state);
        page.add("", &verdict, style.bold(), None);
        if let Some(Ok(reduced)) = &reduction.ended {
            let remarks = reduced.remarks.join("\n");
            page.add("  ", &remarks, state.theme.warning, None);
            if let Some(command) = &reduced.command {
                page.section(reduced.command_title());
                page.add("  ", command, plain, Some(Link::Copy(command.clone())));
            }
        }
        let lines = self.best.1.line_count();
        if !status.best.is_empty() {
            let path = reduction.path.display();
            page.section(&match reduction.ended {
                _ if lines >= EXCERPT => format!("The first {EXCERPT} lines of {path}"),
                Some(Ok(_)) => "The result".into(),
                _ => format!("The best so far, in {path}"),
            });
            page.code(&self.best.1, 0..lines, |_| (plain, None));
        }
    }
}

impl View for Reduce {
    fn attend(&mut self, state: &mut State) -> bool {
        let mut reduction = self.reduction.borrow_mut();
        let ended = reduction
            .as_mut()
            .and_then(|own| Some((own.job.poll()?, own)));
        let Some((result, reduction)) = ended else {
            return false;
        };
        (reduction.ended, self.asked) = (Some(result), Arc::downgrade(&state.trace));
        let verdict = reduction.verdict(&reduction.status(), state).0;
        state.say(verdict);
        true
    }

    fn update(&mut self, state: &mut State) -> bool {
        // The page says it.
        if let Some(own) = &*self.reduction.borrow() {
            let verdict = own.verdict(&own.status(), state).0;
            state.message.take_if(|message| *message == verdict);
        }
        !self.is_running() && !self.is_asked(state) && self.ask(state).is_some()
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        match command {
            Command::Cancel | Command::StopCompile if self.is_running() => {
                let reduction = self.reduction.borrow();
                reduction.iter().for_each(|own| own.job.interrupt());
            }
            Command::ReduceFailure if self.is_running() => state.say("it still runs; esc stops it"),
            Command::ReduceFailure => drop(self.ask(state)),
            Command::OpenResult => self.open_result(state),
            _ => return self.page.command(command, state),
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        self.page.mouse(mouse, state);
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let (shared, theme) = (self.reduction.clone(), &state.theme);
        let Some(reduction) = &*shared.borrow() else {
            let text = match Cause::of(state) {
                Some(_) => "The result goes into a new file, which always holds the best so far. A name that ends in .cl asks for source.".into(),
                None => state.why_no_failure(),
            };
            return frame::notice(area, buffer, &text, theme.dim);
        };
        let status = reduction.status();
        if !status.sizes.is_empty() {
            let mut top = match area.width >= 150 {
                true => {
                    let width = area.width * 2 / 5;
                    let left = frame::take_left(&mut area, width);
                    frame::divide(&mut area, buffer, theme);
                    frame::take_top(&mut left.clone(), 24)
                }
                false => {
                    let height = (area.height / 3).min(14);
                    let top = frame::take_top(&mut area, height);
                    frame::rule(
                        frame::take_top(&mut area, 1),
                        buffer,
                        Line::default(),
                        theme,
                    );
                    top
                }
            }
            .inner(Margin::new(1, 0));
            Line::styled(status.to_string(), Style::new().bold())
                .render(frame::take_top(&mut top, 1), buffer);
            chart(top, buffer, &status, state);
        }
        self.write(reduction, &status, area, state);
        self.page.draw(area, buffer, state);
    }

    fn text(&self, _: &State) -> Option<String> {
        self.page.text()
    }

    fn command_line(&self, state: &State) -> Option<String> {
        let output = [
            "-o".into(),
            file_word(&self.reduction.borrow().as_ref()?.path),
        ];
        Some(recall::of_variant("reduce", &output, state))
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        match self.is_running() {
            true => &[(Command::Cancel, "stop"), (Command::ShowFailure, "failure")],
            false if self.reduction.borrow().is_none() => &[
                (Command::ReduceFailure, "reduce"),
                (Command::Cancel, "back"),
            ],
            false => &[
                (Command::OpenResult, "open the result"),
                (Command::ReduceFailure, "reduce"),
                (Command::ShowFailure, "failure"),
            ],
        }
    }

    fn is_offered(&self, state: &State) -> bool {
        self.is_running() || self.reduction.borrow().is_some() && self.is_asked(state)
    }

    fn badge(&self, state: &State) -> Option<Span<'static>> {
        super::busy_badge(self.is_running(), state)
    }
}
