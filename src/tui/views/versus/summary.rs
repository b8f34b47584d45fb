//! Two variants at the end of a stage: what changed in each function, the largest change first.

use std::sync::Arc;

use anyhow::Result;
use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{ONE_VARIANT, Split, Traces};
use crate::diff::summary::{self, Entry, FIGURES, Usage};
use crate::diff::{Classes, Diff, Subject, sides};
use crate::failure::worst;
use crate::listing::Listing;
use crate::trace::{Selector, Stage};
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::state::{Place, State};
use crate::tui::views::View;
use crate::tui::views::sheet::Comparison;
use crate::tui::widgets::{frame, words};
use crate::worker::Cancel;

struct Compared {
    listings: [Arc<Listing>; 2],
    diff: Diff,
}

/// The diff comes as soon as both compiles are through its stage, the resources when they end.
enum News {
    Compared(Result<Compared>),
    Usage([Usage; 2]),
}

#[derive(Default)]
pub struct Summary {
    split: Split,
    asked: Option<(Traces, Stage)>,
    job: Job<News>,
    compared: Option<Result<Compared>>,
    usage: [Usage; 2],
    /// The classes that `entries` were made for.
    listed_for: Option<Classes>,
    entries: Vec<Entry>,
    sentence: String,
    /// The section that the diff pane holds.
    in_pane: Option<usize>,
}

fn compare(traces: &Traces, stage: Stage, cancel: &Cancel, give: &dyn Fn(News)) {
    let listing = |side: usize| {
        let listing = sides::listing_at(&traces[side], &Selector::stage(stage), None, cancel);
        listing.map(Arc::new).map_err(|error| {
            let why = worst(&traces[side].index().failures)
                .map_or(format!("{error:#}"), ToString::to_string);
            anyhow::anyhow!("{}: {why}", super::labels(traces)[side])
        })
    };
    let listings = sides::both(listing);
    give(News::Compared(listings.map(|listings| Compared {
        diff: Diff::new(&listings[0], &listings[1]),
        listings,
    })));
    give(News::Usage(traces.each_ref().map(|trace| {
        let assembly = trace.wait(cancel).ok().and_then(|()| trace.assembly());
        assembly
            .map(|text| summary::usage(&Listing::parse(text)))
            .unwrap_or_default()
    })));
}

impl Summary {
    /// The stage of the place. At the input there is nothing to compare, so it moves on.
    fn stage(state: &mut State) -> Stage {
        let stages = state.stages();
        let usual = stages
            .iter()
            .flatten()
            .find(|&&it| it == Stage::Opt)
            .or(stages.iter().flatten().next_back());
        let usual = usual.copied().unwrap_or(Stage::Asm).min(Stage::Asm);
        state.awaited().or(state.stage()).map_or_else(
            || {
                state.go_stage(Some(usual));
                usual
            },
            |stage| stage.min(Stage::Asm),
        )
    }

    fn list(&mut self, shown: Classes, state: &State) {
        let name = self
            .entries
            .get(self.split.chosen)
            .map(|entry| entry.name().to_owned());
        let name = name.or(state
            .place()
            .function
            .as_deref()
            .filter(|_| self.split.chosen > 0)
            .map(str::to_owned));
        self.entries.clear();
        if let Some(Ok(Compared { listings, diff })) = &self.compared {
            self.entries = summary::entries(
                diff,
                listings.each_ref().map(|it| &**it),
                self.usage.each_ref(),
                shown,
            );
            self.sentence = summary::sentence(self.entries.iter(), shown);
            self.entries
                .retain(|entry| entry.subject == Subject::Function || entry.differs);
            self.entries
                .sort_by_key(|entry| (entry.rank(), !entry.is_notable()));
        }
        let same = self
            .entries
            .iter()
            .position(|entry| Some(entry.name()) == name.as_deref());
        self.split.chosen = same.unwrap_or(0);
    }

    fn function(&self) -> Option<Arc<str>> {
        let entry = self
            .entries
            .get(self.split.chosen)
            .filter(|it| it.subject == Subject::Function)?;
        Some(entry.name().into())
    }

    /// The columns that fit beside the names, each with its width.
    fn columns(&self, width: usize) -> Vec<(Option<usize>, usize)> {
        let figures = summary::telling_figures(self.entries.iter())
            .into_iter()
            .map(Some);
        let mut columns = Vec::from_iter([None].into_iter().chain(figures).map(|column| {
            let cells = self.entries.iter().map(|entry| cell(entry, column).width());
            (
                column,
                cells.chain([head(column).len()]).max().unwrap_or(0) + 2,
            )
        }));
        for dropped in [
            "LDS",
            "scratch",
            "SGPRs",
            "blocks",
            "spills",
            "occupancy",
            "VGPRs",
        ] {
            if columns.iter().map(|it| it.1).sum::<usize>() + 18 > width {
                columns.retain(|it| head(it.0) != dropped);
            }
        }
        columns
    }
}

fn head(column: Option<usize>) -> &'static str {
    column.map_or("edits", |column| FIGURES[column])
}

fn cell(entry: &Entry, column: Option<usize>) -> String {
    column.map_or_else(|| entry.tally.edits(), |column| entry.figure_text(column))
}

impl View for Summary {
    fn update(&mut self, state: &mut State) -> bool {
        let mut changed = self.split.update(state);
        let Some(traces) = super::traces(state) else {
            return changed;
        };
        let request = Some((traces.clone(), Self::stage(state)));
        if let Some((_, stage)) = request.clone().filter(|_| self.asked != request) {
            (self.asked, self.compared, self.listed_for) = (request, None, None);
            self.usage = Default::default();
            self.job = state
                .jobs
                .start(move |cancel, give| compare(&traces, stage, cancel, give));
        }
        while let Some(news) = self.job.poll() {
            match news {
                News::Compared(compared) => (self.compared, self.in_pane) = (Some(compared), None),
                News::Usage(usage) => self.usage = usage,
            }
            self.listed_for = None;
        }
        let shown = state.rival.shown;
        if self.compared.is_some() && self.listed_for.replace(shown) != Some(shown) {
            self.list(shown, state);
            changed = true;
        }
        if let (Some(Ok(compared)), Some(entry)) =
            (&self.compared, self.entries.get(self.split.chosen))
            && self.in_pane.replace(entry.section) != Some(entry.section)
        {
            let comparison = Comparison {
                listings: compared.listings.clone(),
                rows: compared.diff.sections[entry.section].rows.clone(),
            };
            self.split.pane.start(comparison.into());
            changed = true;
        }
        changed
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        use Command::*;
        let Some((traces, _)) = &self.asked else {
            return false;
        };
        match command {
            GoPreprocessed | GoIr | GoOpt | GoCodegen | GoAssembly | NextStage | PreviousStage => {
                crate::tui::commands::run(command, "", state);
            }
            NextFunction | PreviousFunction => {
                let motion = if command == NextFunction { Down } else { Up };
                let row = self
                    .split
                    .list
                    .motion(motion, self.split.chosen, self.entries.len());
                self.split.chosen = row.unwrap_or(0);
            }
            _ if command == ShowPasses || super::leaves(command) => {
                let known = |name: &Arc<str>| state.trace.index().function(name).is_some();
                if let Some(function) = self.function().filter(known) {
                    state.choose_function(Some(function));
                    let place: Place = state.place().clone();
                    self.split.hand_over(command, place, traces, state);
                }
                return false;
            }
            _ => return self.split.command(command, self.entries.len(), state),
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, _: &mut State) {
        self.split.mouse(mouse, self.entries.len());
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let theme = &state.theme;
        let Some((traces, stage)) = &self.asked else {
            return frame::notice(area, buffer, ONE_VARIANT, theme.dim);
        };
        let labels = super::labels(traces);
        let top = frame::take_top(&mut area, 1).inner(Margin::new(1, 0));
        frame::ends(
            top,
            buffer,
            super::legend(&labels, state),
            Line::styled(format!("after {stage}"), theme.dim),
        );
        match &self.compared {
            None => {
                let text = format!(
                    "{} compiling {} and {}",
                    state.spinner(),
                    labels[0],
                    labels[1]
                );
                return frame::notice(area, buffer, &text, theme.dim);
            }
            Some(Err(error)) => {
                let text = format!(
                    "{error}\n\n{} compares the steps before that.",
                    Command::ShowPasses.key()
                );
                return frame::notice(area, buffer, &text, theme.error);
            }
            Some(Ok(_)) => {}
        }
        let sentence = words::wrap(&self.sentence, area.width.saturating_sub(2).into());
        for line in sentence
            .into_iter()
            .take(if self.split.zoomed { 0 } else { 2 })
        {
            frame::ends(
                frame::take_top(&mut area, 1),
                buffer,
                format!(" {line}").into(),
                Line::default(),
            );
        }

        let entry = self.entries.get(self.split.chosen);
        let instead = match entry {
            Some(entry) if entry.differs => None,
            Some(entry) if entry.uses_other_resources() => {
                Some("The same here, but with other resources in the end: see a later stage.")
            }
            _ => Some("The same on both sides, in the classes that are shown."),
        };
        let title = entry.map(Entry::title).unwrap_or_default();
        let heads = self
            .split
            .draw(area, buffer, self.entries.len(), &title, instead, state);
        let columns = self.columns(area.width.saturating_sub(2).into());
        let right = |cell: &dyn Fn(Option<usize>) -> (String, Style)| {
            Line::from_iter(columns.iter().map(|&(column, width)| {
                let (text, style) = cell(column);
                Span::styled(format!("{text:>width$}"), style)
            }))
        };
        let titles = right(&|column| (head(column).into(), theme.dim));
        frame::ends(
            heads.inner(Margin::new(1, 0)),
            buffer,
            Line::styled("function", theme.dim),
            titles,
        );
        let (chosen, focused) = (Some(self.split.chosen), !self.split.in_pane);
        self.split.list.draw(
            buffer,
            self.entries.len(),
            chosen,
            focused,
            theme,
            |row, width| {
                let entry = &self.entries[row];
                let figures = right(
                    &|column| match column.map(|column| entry.figures()[column]) {
                        Some([a, b]) => (
                            cell(entry, column),
                            if a == b { theme.dim } else { theme.warning },
                        ),
                        None => (cell(entry, column), Style::new()),
                    },
                );
                let name =
                    words::clip_middle(&entry.title(), width.saturating_sub(figures.width()));
                (
                    Line::styled(
                        name,
                        if entry.differs {
                            Style::new()
                        } else {
                            theme.dim
                        },
                    ),
                    figures,
                )
            },
        );
    }

    fn note(&self, state: &State) -> String {
        match self
            .entries
            .get(self.split.chosen)
            .filter(|_| matches!(self.compared, Some(Ok(_))))
        {
            Some(_) if self.job.is_running() => format!(
                "{} resources to come · {}",
                state.spinner(),
                self.split.pane.note()
            ),
            Some(entry) if entry.differs => self.split.pane.note(),
            _ => String::new(),
        }
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::NextChange, "next change"),
            (Command::NextPane, "list or diff"),
            (Command::ShowPasses, "where they part"),
            (Command::ChooseClasses, "classes"),
            (Command::NextStage, "next stage"),
            (Command::ShowCfg, "graph"),
            (Command::Zoom, "diff only"),
            (Command::ToggleSides, "sides"),
            (Command::FeedSameIr, "same IR"),
        ]
    }

    fn is_offered(&self, state: &State) -> bool {
        state.variants.len() > 1
    }
}
