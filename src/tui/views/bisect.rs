//! A bisection as it narrows, and its answer. It starts when the view is first shown for a failure.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::View;
use super::page::{Link, Page};
use crate::bisect::{Answer, Numbering, Progress, bisect_failure};
use crate::trace::{StepId, Trace};
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::widgets::{frame, words};

enum News {
    Progress(Progress),
    Wrong(String),
    Ended(Result<Box<Answer>>),
}

#[derive(Default)]
pub struct Bisect {
    page: Page,
    /// The compile that is bisected.
    trace: Weak<Trace>,
    job: Job<News>,
    started: Option<Instant>,
    doing: &'static str,
    /// The wrong result that it is about, if it is not about a failure.
    wrong: Option<String>,
    /// The steps among which the answer lay, after each round.
    rounds: Vec<(StepId, StepId)>,
    /// Until it has ended, without the passes that are needed.
    answer: Option<Box<Answer>>,
    /// How long it took, or why it has no answer.
    ended: Option<Result<Duration, String>>,
    /// It ended in this very update: whoever was watching is taken to the step.
    landing: bool,
}

/// Which of `width` columns hold steps `low` to `high`, if all of them hold `first` to `last`.
fn bar((low, high): (StepId, StepId), (first, last): (StepId, StepId), width: usize) -> String {
    let steps = last.index().saturating_sub(first.index()) + 1;
    let scaled = |step: usize| step.saturating_sub(first.index()) * width / steps;
    let from = scaled(low.index());
    let within = from..scaled(high.index() + 1).max(from + 1);
    let cell = |column| {
        if within.contains(&column) {
            '█'
        } else {
            '·'
        }
    };
    (0..width).map(cell).collect()
}

impl Bisect {
    fn start(&mut self, state: &State) -> Option<()> {
        let trace = state.trace.clone();
        let job = match state.inquiry.examined.clone() {
            Some(examined) => state.jobs.start(move |cancel, give| {
                let tell = |progress| give(News::Progress(progress));
                let numbering = Numbering::ahead(&trace, cancel);
                let answer = bisect_failure(&trace, &examined.finding, numbering, cancel, &tell);
                give(News::Ended(answer.map(Box::new)));
            }),
            None => {
                let launched = state.launched()?;
                state.jobs.start(move |cancel, give| {
                    let found =
                        launched.examine(cancel, &|progress| give(News::Progress(progress)));
                    give(News::Ended(found.map(|found| {
                        give(News::Wrong(found.wrong.finding.failure.to_string()));
                        Box::new(found.wrong.answer)
                    })));
                })
            }
        };
        *self = Bisect {
            trace: Arc::downgrade(&state.trace),
            started: Some(Instant::now()),
            job,
            ..Bisect::default()
        };
        Some(())
    }

    fn is_running(&self) -> bool {
        self.started.is_some() && self.ended.is_none()
    }

    fn step(&self) -> Option<StepId> {
        self.answer.as_ref()?.step.as_ref()?.0
    }

    fn take(&mut self, news: News) {
        match news {
            News::Progress(Progress::Doing(what)) => self.doing = what,
            News::Progress(Progress::Between(low, high)) => {
                self.doing = "narrowing";
                let round = low.zip(high);
                self.rounds
                    .extend(round.filter(|round| self.rounds.last() != Some(round)));
            }
            News::Progress(Progress::Found(answer)) => self.answer = Some(answer),
            News::Wrong(wrong) => self.wrong = Some(wrong),
            News::Ended(Ok(answer)) => {
                (self.answer, self.landing) = (Some(answer), true);
                self.ended = self.started.map(|started| Ok(started.elapsed()));
            }
            News::Ended(Err(error)) => self.ended = Some(Err(format!("{error:#}"))),
        }
    }

    fn write(&mut self, area: Rect, state: &State) {
        let (theme, plain, step) = (&state.theme, Style::new(), self.step());
        let page = &mut self.page;
        page.clear(area, state);
        let examined = state.inquiry.examined.as_ref();
        let failure = examined.map(|examined| examined.finding.failure.to_string());
        if let Some(failure) = failure.or(self.wrong.clone()) {
            page.add("", &failure, theme.error, None);
        }
        if let Some(answer) = &self.answer {
            let hidden = answer.hidden.as_ref().and_then(|(first, ..)| *first);
            let link = step
                .or(hidden)
                .map(|step| Link::Step(step, Command::ShowDiff));
            let (mut lead, what) = answer.verdict();
            if let Some(step) = step.filter(|_| self.wrong.is_some() && answer.hidden.is_none()) {
                lead = format!("The result is right before step {step}, and wrong after it:");
            }
            page.section(&lead);
            page.add("  ", &what, plain.bold(), link);
        }
        if let (Some(answer), Some(Ok(_))) = (&self.answer, &self.ended) {
            page.section("Passes that it needs");
            page.add("  ", &answer.needs().join("\n"), plain, None);
            if let Some((lead, command)) = answer.check(&state.trace) {
                page.section(&lead);
                page.add("  ", &command, plain, Some(Link::Copy(command.clone())));
            }
        }
        let again = Command::BisectFailure.key();
        page.section(&match &self.ended {
            None => format!("{} Bisecting: {}", state.spinner(), self.doing),
            Some(Ok(_)) if self.rounds.is_empty() => return,
            Some(Ok(_)) => "How it narrowed".into(),
            Some(Err(why)) => format!("No answer: {why}; {again} starts again"),
        });
        let width = usize::from(area.width.saturating_sub(4)) / 3;
        let index = state.trace.index();
        for &(low, high) in &self.rounds {
            let [first, last] = [low, high].map(|step| &index.step(step).pass.name);
            let label = format!("  {}  ", bar((low, high), self.rounds[0], width));
            let mut text = format!("#{low} {first}");
            text.extend((low != high).then(|| format!(" to #{high} {last}")));
            page.add(
                &label,
                &words::clip(&text, (width * 2).saturating_sub(2)),
                plain,
                None,
            );
        }
    }
}

impl View for Bisect {
    fn attend(&mut self, state: &mut State) -> bool {
        if self.started.is_some() && !self.trace.ptr_eq(&Arc::downgrade(&state.trace)) {
            *self = Bisect::default();
        }
        self.landing = false;
        let all: Vec<_> = std::iter::from_fn(|| self.job.poll()).collect();
        let any = !all.is_empty();
        all.into_iter().for_each(|news| self.take(news));
        if self.landing {
            self.write(Rect::new(0, 0, u16::MAX, 1), state);
            self.page.start_at_link();
            state.say(format!("bisected; {} shows the answer", keys()));
        }
        any
    }

    fn update(&mut self, state: &mut State) -> bool {
        if self.started.is_none() {
            return self.start(state).is_some();
        }
        let Some(answer) = self.answer.as_ref().filter(|_| self.landing) else {
            return false;
        };
        state.message = None;
        if let Some(step) = self
            .step()
            .filter(|_| answer.optional || self.wrong.is_some())
        {
            Link::Step(step, Command::ShowDiff).follow(state);
            let needed = answer.needed.join(", ");
            state.say(format!(
                "bisected to this step ({} tells more); it needs {needed}",
                keys()
            ));
        }
        true
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        match command {
            Command::Cancel | Command::StopCompile if self.is_running() => {
                self.job.cancel();
                self.ended = Some(Err("it was stopped".into()));
            }
            Command::BisectFailure if !self.is_running() => drop(self.start(state)),
            Command::BisectFailure => {}
            Command::SwitchOff if self.step().is_some() => {
                state.switch_off(self.step());
                state.reveal(Command::ShowCode);
            }
            _ => return self.page.command(command, state),
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        self.page.mouse(mouse, state);
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        if self.started.is_none() {
            return frame::notice(area, buffer, &state.why_no_failure(), Style::new());
        }
        self.write(area, state);
        self.page.draw(area, buffer, state);
    }

    fn note(&self, _: &State) -> String {
        match (&self.ended, self.started) {
            (Some(Ok(time)), _) => words::time(*time),
            (None, Some(started)) => words::time(started.elapsed()),
            _ => String::new(),
        }
    }

    fn text(&self, _: &State) -> Option<String> {
        self.page.text()
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        match self.is_running() {
            true => &[(Command::Cancel, "stop"), (Command::ShowFailure, "failure")],
            false if self.started.is_none() => {
                &[(Command::ShowRun, "run"), (Command::Cancel, "back")]
            }
            false => &[
                (Command::Open, "diff"),
                (Command::SwitchOff, "pass off"),
                (Command::ReduceFailure, "reduce"),
                (Command::ShowFailure, "failure"),
            ],
        }
    }

    fn is_offered(&self, _: &State) -> bool {
        self.started.is_some()
    }

    fn badge(&self, state: &State) -> Option<Span<'static>> {
        super::busy_badge(self.is_running(), state)
    }
}

/// The keys that show this view from anywhere.
fn keys() -> String {
    Command::ShowBisect.key().replace(' ', "")
}
