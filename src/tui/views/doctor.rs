//! What `phiscope doctor` tells, section by section as the checks end. They start when it is first shown.

use anyhow::Result;
use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::View;
use super::page::{Link, Page};
use crate::doctor::{self, Scope, Section};
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::state::State;

#[derive(Default)]
pub struct Doctor {
    page: Page,
    started: bool,
    job: Job<Result<Section>>,
    sections: Vec<Section>,
    /// Why some checks gave no answer.
    stopped: Option<String>,
}

impl Doctor {
    fn start(&mut self, state: &State) {
        *self = Doctor {
            started: true,
            job: state.jobs.start(|cancel, give| {
                let tell = |section: &Section| give(Ok(section.clone()));
                if let Err(error) = doctor::examine(&Scope::default(), cancel, &tell) {
                    give(Err(error));
                }
            }),
            ..Doctor::default()
        };
    }

    fn write(&mut self, area: Rect, state: &State) {
        let (page, theme, plain) = (&mut self.page, &state.theme, Style::new());
        let problems = || self.sections.iter().flat_map(|section| &section.problems);
        let (headline, style) = match &self.stopped {
            Some(why) => (format!("■ Not all was checked: {why}"), theme.warning),
            None if self.job.is_running() => {
                (format!("{} Checking…", state.spinner()), theme.accent)
            }
            None if problems().next().is_some() => (doctor::verdict(&self.sections), theme.error),
            None => (doctor::verdict(&self.sections), theme.good),
        };
        page.clear(area, state);
        page.add("", &headline, style.bold(), None);
        for problem in problems() {
            page.gap();
            page.add("✗ ", &problem.subject, theme.error, None);
            page.add("  ", &problem.problem, plain, None);
            for line in &problem.said {
                page.add("    | ", line, theme.dim, None);
            }
            for frame in &problem.stack {
                page.add("    at ", frame, theme.dim, None);
            }
            let copy = Link::Copy(problem.fix.clone());
            page.add("  fix: ", &problem.fix, theme.good, Some(copy));
        }
        for section in self.sections.iter().filter(|it| !it.facts.is_empty()) {
            page.section(section.title);
            for fact in &section.facts {
                page.add("  ", &fact.subject, plain.bold(), None);
                page.add("    ", &fact.fact, plain, None);
            }
        }
    }
}

impl View for Doctor {
    fn attend(&mut self, _: &mut State) -> bool {
        let (was_running, mut came) = (self.job.is_running(), false);
        while let Some(news) = self.job.poll() {
            came = true;
            match news {
                Ok(section) => self.sections.push(section),
                Err(error) => self.stopped = Some(format!("{error:#}")),
            }
        }
        self.sections.sort_by_key(|section| section.place);
        came || was_running != self.job.is_running()
    }

    fn update(&mut self, state: &mut State) -> bool {
        let due = !self.started;
        if due {
            self.start(state);
        }
        due
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        match command {
            Command::Recompile => self.start(state),
            Command::Cancel | Command::StopCompile if self.job.is_running() => {
                self.job.cancel();
                self.stopped = Some("it was stopped".into());
            }
            _ => return self.page.command(command, state),
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        self.page.mouse(mouse, state);
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        self.write(area, state);
        self.page.draw(area, buffer, state);
    }

    fn text(&self, _: &State) -> Option<String> {
        self.page.text()
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::NextPane, "next fix"),
            (Command::Open, "copy it"),
            (Command::Recompile, "check again"),
            (Command::Cancel, "back"),
        ]
    }

    fn is_offered(&self, _: &State) -> bool {
        self.started
    }

    fn badge(&self, state: &State) -> Option<Span<'static>> {
        super::busy_badge(self.job.is_running(), state)
    }
}
