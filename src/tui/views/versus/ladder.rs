//! The passes of two variants side by side, for the function in view, and where its code parts.
//!
//! The verdicts come one by one from a job. Until the user moves, the chosen row follows the best
//! answer so far.

use std::sync::Arc;

use anyhow::Result;
use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::{ONE_VARIANT, Split, Traces};
use crate::analysis::pressure;
use crate::diff::Classes;
use crate::diff::parting::registers::{self, Counts, Gap};
use crate::diff::parting::{Ladder, Parting, Run, Verdict};
use crate::tui::derived::{Derived, Same};
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::state::{Place, State};
use crate::tui::theme::Theme;
use crate::tui::views::View;
use crate::tui::views::sheet::Comparison;
use crate::tui::widgets::{frame, words};
use crate::worker::Cancel;

/// The most VGPRs that are live on each side, where both are MIR.
type Peaks = Option<Counts>;

enum News {
    Ladder(Arc<Ladder>),
    Gap(Gap),
    Verdict(Verdict, Peaks),
    Failure(anyhow::Error),
}

#[derive(Default)]
pub struct Passes {
    split: Split,
    asked: Option<(Traces, Arc<str>)>,
    job: Job<News>,
    ladder: Option<Same<Ladder>>,
    verdicts: Vec<Verdict>,
    peaks: Vec<Peaks>,
    gap: Option<Gap>,
    failure: Option<String>,
    /// The rungs that are listed.
    listed: Vec<usize>,
    all: bool,
    /// The rung that the user has chosen.
    pinned: Option<usize>,
    comparison: Derived<(Same<Ladder>, usize), Result<Arc<Comparison>>>,
}

fn climb(traces: &Traces, function: &str, cancel: &Cancel, give: &dyn Fn(News)) -> Result<()> {
    let traces = traces.each_ref().map(|trace| &**trace);
    traces.iter().try_for_each(|trace| trace.wait(cancel))?;
    let ladder = Arc::new(Ladder::new(traces, function));
    give(News::Ladder(ladder.clone()));
    let gap = ladder.gap(traces, cancel)?;
    gap.into_iter().for_each(|gap| give(News::Gap(gap)));
    let mut peaks = None;
    ladder.climb(traces, cancel, |verdict, code| {
        peaks = code.map_or(peaks, registers::peaks);
        give(News::Verdict(verdict, peaks));
        true
    })
}

impl Passes {
    fn parting(&self, state: &State) -> Parting {
        Parting::of(&self.verdicts, state.rival.shown)
    }

    fn rung(&self) -> Option<usize> {
        self.listed.get(self.split.chosen).copied()
    }

    /// Whether the comparison after a rung is not what it was before it.
    fn is_news(&self, rung: usize) -> bool {
        let before = rung
            .checked_sub(1)
            .and_then(|before| self.verdicts.get(before));
        self.verdicts
            .get(rung)
            .is_some_and(|verdict| Some(verdict) != before)
    }

    /// The peaks after a rung, if they are not what they were before it.
    fn new_peaks(&self, rung: usize) -> Peaks {
        let before = rung.checked_sub(1).and_then(|at| *self.peaks.get(at)?);
        (*self.peaks.get(rung)?).filter(|peaks| Some(*peaks) != before)
    }

    /// The peaks, once all rungs are compared, unless the cause is known to lie before the MIR.
    fn telling_peaks(&self) -> Option<&[Peaks]> {
        let complete = self.peaks.len() == self.ladder.as_ref()?.rungs.len();
        (complete && self.gap.as_ref().and_then(Gap::rung).is_none()).then_some(&self.peaks)
    }

    /// The rung at which the two sides' needs for registers part.
    fn registers_part(&self) -> Option<usize> {
        let in_mir = || pressure::opening(self.telling_peaks()?);
        self.gap.as_ref().and_then(Gap::rung).or_else(in_mir)
    }

    fn answer(&self, ladder: &Ladder, parting: Parting) -> String {
        let gap = self.gap.as_ref().map(|gap| ladder.about_gap(gap));
        let peaks = self.telling_peaks().and_then(|all| ladder.about_peaks(all));
        let sentences = [ladder.answer(parting)].into_iter().chain(gap).chain(peaks);
        Vec::from_iter(sentences).join(" ")
    }

    fn list(&mut self, state: &State) {
        let rungs = self.ladder.as_ref().map_or(&[][..], |ladder| &ladder.rungs);
        let is_listed = |&at: &usize| {
            self.all || rungs[at].matters() || self.is_news(at) || self.new_peaks(at).is_some()
        };
        self.listed = (0..rungs.len()).filter(is_listed).collect();
        let wanted = self.pinned.or(self.parting(state).answer()).unwrap_or(0);
        self.split.chosen = self
            .listed
            .partition_point(|&at| at <= wanted)
            .saturating_sub(1);
    }

    /// To the next of the places where they part, and from the last back to the first.
    fn go_parting(&mut self, state: &mut State) {
        let Parting {
            first,
            lasting,
            in_code,
        } = self.parting(state);
        let places = [first, lasting, in_code, self.registers_part()]
            .into_iter()
            .flatten();
        match places.filter(|&at| Some(at) > self.rung()).min().or(first) {
            Some(at) => self.pinned = Some(at),
            None => state.say("the code is the same after every step so far"),
        }
    }

    fn place(&self, state: &State) -> Option<Place> {
        let (ladder, own) = (self.ladder.as_ref()?, state.own_side());
        let run = ladder.rungs[..=self.rung()?]
            .iter()
            .rev()
            .find_map(|rung| rung.runs[own].as_ref());
        Some(Place {
            step: run.map(|run| run.step),
            function: Some(run.map_or(ladder.function.clone(), |run| ladder.holder(run).into())),
            file: None,
        })
    }

    fn verdict(&self, rung: usize, shown: Classes, theme: &Theme) -> Span<'static> {
        match self.verdicts.get(rung).filter(|_| self.is_news(rung)) {
            Some(Verdict::Compared(tally)) if tally.classes().intersects(shown) => {
                Span::styled(format!("≠ {}", tally.by_class(shown)), theme.warning)
            }
            Some(Verdict::Compared(_)) => Span::styled("= same", theme.good),
            Some(Verdict::Incomparable) => Span::styled("? not comparable", theme.dim),
            None => Span::default(),
        }
    }
}

fn side(run: Option<&Run>, width: usize, theme: &Theme) -> [Span<'static>; 3] {
    let room = width.saturating_sub(9);
    let (mark, ink, style) = match run {
        Some(run) if run.died => ("✗", theme.error, theme.error),
        Some(run) if run.changed => ("●", theme.accent, Style::new()),
        Some(_) => ("·", theme.dim, theme.dim),
        None => (" ", theme.dim, theme.dim),
    };
    let (step, name) = run
        .map(|run| (run.step.to_string(), words::clip(&run.pass.name, room)))
        .unwrap_or_default();
    [
        Span::styled(format!("{step:>5} "), theme.dim),
        Span::styled(mark, ink),
        Span::styled(format!(" {name:room$} "), style),
    ]
}

impl View for Passes {
    fn update(&mut self, state: &mut State) -> bool {
        let mut changed = self.split.update(state);
        let Some(traces) = super::traces(state) else {
            return changed;
        };
        let function = state
            .place()
            .function
            .as_deref()
            .map(|name| Ladder::kernel_of(name).into());
        let request = Some(traces.clone()).zip(function);
        if self.asked != request {
            *self = Passes {
                split: std::mem::take(&mut self.split),
                all: self.all,
                asked: request.clone(),
                ..Passes::default()
            };
            if let Some((traces, function)) = request {
                self.job = state.jobs.start(move |cancel, give| {
                    climb(&traces, &function, cancel, give)
                        .unwrap_or_else(|error| give(News::Failure(error)));
                });
            }
            changed = true;
        }
        let was_running = self.job.is_running();
        while let Some(news) = self.job.poll() {
            match news {
                News::Ladder(ladder) => self.ladder = Some(Same(ladder)),
                News::Verdict(verdict, peaks) => {
                    self.verdicts.push(verdict);
                    self.peaks.push(peaks);
                }
                News::Gap(gap) => self.gap = Some(gap),
                News::Failure(error) => self.failure = Some(format!("{error:#}")),
            }
            changed = true;
        }
        self.list(state);
        if let Some(key) = self.ladder.clone().zip(self.rung()) {
            let came = self
                .comparison
                .update(key, &state.jobs, move |(ladder, rung), cancel| {
                    let listings =
                        ladder.listings(traces.each_ref().map(|trace| &**trace), *rung, cancel)?;
                    Ok(Arc::new(Comparison::new(listings.map(Arc::new))))
                });
            if let Some((_, Ok(comparison))) = self.comparison.latest.as_ref().filter(|_| came) {
                self.split.pane.start(comparison.clone());
            }
            changed |= came;
        }
        changed || was_running != self.job.is_running()
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        use Command::*;
        let before = self.split.chosen;
        match command {
            GoParting => self.go_parting(state),
            ToggleAllSteps => (self.all, self.pinned) = (!self.all, self.rung()),
            NextStep | PreviousStep => {
                let motion = if command == NextStep { Down } else { Up };
                self.split.chosen = self
                    .split
                    .list
                    .motion(motion, before, self.listed.len())
                    .unwrap_or(0);
            }
            NextFunction | PreviousFunction => self.next_function(command == NextFunction, state),
            Cancel if !self.split.in_pane && self.job.is_running() && self.ladder.is_some() => {
                self.job.cancel()
            }
            _ if super::leaves(command) => {
                if let Some((place, (traces, _))) = self.place(state).zip(self.asked.as_ref()) {
                    self.split.hand_over(command, place, traces, state);
                }
                return false;
            }
            _ if self.split.command(command, self.listed.len(), state) => {}
            _ => return false,
        }
        if self.split.chosen != before {
            self.pinned = self.rung();
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, _: &mut State) {
        self.split.mouse(mouse, self.listed.len());
        self.pinned = self.rung().filter(|_| mouse.kind.is_down()).or(self.pinned);
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let theme = &state.theme;
        let (Some((traces, function)), Some(ladder)) = (&self.asked, self.ladder.clone()) else {
            let text = match (&self.failure, &self.asked) {
                _ if state.variants.len() < 2 => ONE_VARIANT.into(),
                (Some(failure), _) => failure.clone(),
                (_, None) if state.ending.is_some() => format!(
                    "Choose a function first: {} finds one.",
                    Command::FindFunction.key()
                ),
                _ => format!("{} waiting for both compiles to end", state.spinner()),
            };
            return frame::notice(area, buffer, &text, theme.dim);
        };
        let (labels, parting) = (super::labels(traces), self.parting(state));
        let answer = match &self.failure {
            Some(failure) => failure.clone(),
            None if self.verdicts.len() < ladder.rungs.len() && parting.first.is_none() => {
                format!("{function} is the same so far.")
            }
            None => self.answer(&ladder, parting),
        };
        let answer = words::wrap(&answer, area.width.saturating_sub(2).into());
        for line in answer
            .into_iter()
            .take(if self.split.zoomed { 0 } else { 6 })
        {
            let line = Line::styled(format!(" {line}"), Style::new().bold());
            frame::ends(frame::take_top(&mut area, 1), buffer, line, Line::default());
        }

        let latest = self.comparison.latest.as_ref();
        let instead = match latest {
            Some((_, Ok(comparison)))
                if comparison
                    .rows
                    .iter()
                    .any(|row| row.differs(state.rival.shown)) =>
            {
                None
            }
            Some((_, Ok(_))) => {
                Some("The same on both sides, in the classes that are shown.".into())
            }
            Some((_, Err(error))) => Some(format!("{error:#}")),
            None => Some(String::new()),
        };
        let title = latest
            .map(|((_, rung), _)| format!("{function} after {}", ladder.rungs[*rung].place()));
        let heads = self.split.draw(
            area,
            buffer,
            self.listed.len(),
            &title.unwrap_or_default(),
            instead.as_deref(),
            state,
        );
        let width = (usize::from(area.width) * 3 / 8).min(44);
        let head = |side: usize| {
            format!(
                "{:7}{:2$}",
                "",
                words::clip(&labels[side], width.saturating_sub(8)),
                width.saturating_sub(7)
            )
        };
        let titles = Line::from(vec![
            Span::styled(head(0), theme.error),
            Span::styled(format!(" {}", head(1)), theme.good),
            Span::styled("the code then", theme.dim),
        ]);
        frame::ends(
            heads.inner(Margin::new(1, 0)),
            buffer,
            titles,
            Line::default(),
        );
        let (chosen, focused) = (Some(self.split.chosen), !self.split.in_pane);
        self.split.list.draw(
            buffer,
            self.listed.len(),
            chosen,
            focused,
            theme,
            |row, _| {
                let (at, rung) = (self.listed[row], &ladder.rungs[self.listed[row]]);
                let mut line = Line::from_iter(side(rung.runs[0].as_ref(), width, theme));
                line += Span::styled(rung.presence.sign(), theme.warning.bold());
                line.extend(side(rung.runs[1].as_ref(), width, theme));
                line.extend(
                    self.new_peaks(at)
                        .map(|[a, b]| Span::styled(format!("VGPRs {a}, {b}  "), theme.accent)),
                );
                line += self.verdict(at, state.rival.shown, theme);
                (line, Line::default())
            },
        );
    }

    fn note(&self, state: &State) -> String {
        let count = self.ladder.as_ref().map_or(0, |ladder| ladder.rungs.len());
        match &self.comparison.latest {
            _ if self.job.is_running() && count > 0 => format!(
                "{} compared {} of {count}",
                state.spinner(),
                self.verdicts.len()
            ),
            Some((_, Ok(_))) => self.split.pane.note(),
            _ => String::new(),
        }
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::GoParting, "where they part"),
            (Command::NextChange, "next change"),
            (Command::FeedSameIr, "same IR"),
            (Command::ShowSummary, "summary"),
            (Command::NextPane, "list or diff"),
            (Command::ChooseClasses, "classes"),
            (Command::ToggleAllSteps, "all steps"),
            (Command::ShowCode, "go there"),
            (Command::ShowCfg, "graph"),
        ]
    }

    fn is_offered(&self, state: &State) -> bool {
        state.variants.len() > 1
    }
}

impl Passes {
    fn next_function(&self, forward: bool, state: &mut State) {
        let mut names = Vec::from_iter(
            state
                .trace
                .index()
                .functions
                .iter()
                .map(|it| it.name.clone()),
        );
        names.retain(|name| Ladder::kernel_of(name) == &**name);
        let at = names
            .iter()
            .position(|name| Some(name) == self.asked.as_ref().map(|it| &it.1));
        let by = if forward {
            1
        } else {
            names.len().saturating_sub(1)
        };
        if let Some(next) = (at.unwrap_or(0) + by).checked_rem(names.len()) {
            state.choose_function(Some(names.swap_remove(next)));
        }
    }
}
