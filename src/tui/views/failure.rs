//! What failed, where and why: all that `triage` tells, with a way to each place that it names.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use anyhow::Result;
use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::View;
use super::page::{Link, Page};
use crate::failure::stack;
use crate::failure::{self, Failure};
use crate::trace::Trace;
use crate::triage::{Fact, report};
use crate::tui::files;
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::state::inquiry::Examined;
use crate::tui::theme::Shade;
use crate::tui::widgets::{frame, words};

/// The most lines of code on the page, and of what LLVM said.
const EXCERPT: usize = 200;
const SAID: usize = 16;

#[derive(Default)]
pub struct Triage {
    page: Page,
    /// What the page was written from, and whether more was to come, the width and the colours.
    written: (Weak<Examined>, Option<(bool, u16, Shade)>),
    /// The compile whose step at fault has been gone to.
    placed: Weak<Trace>,
    report: Rc<RefCell<Job<Result<String>>>>,
    /// What became of the last report on this compile.
    reported: Option<String>,
}

/// Where a step is best looked at: what it did if it ended, else what went into it.
fn step_link(failure: &Failure, state: &State) -> Option<Link> {
    let step = failure.step?;
    let index = state.trace.index();
    let changed = step.index() < index.ended && index.step(step).changed;
    let view = if changed {
        Command::ShowDiff
    } else {
        Command::ShowCode
    };
    Some(Link::Step(step, view))
}

/// The line of the code that went in on which the quoted instruction stands.
fn quoted_line(Examined { finding, code, .. }: &Examined) -> Option<usize> {
    let quoted = finding.instruction.as_deref()?;
    (0..code.line_count()).find(|&line| code.line(line).contains(quoted))
}

fn cycle_link(examined: &Examined) -> Option<Link> {
    let mut shapes = examined.shapes.iter();
    shapes.find_map(|shape| Some(shape_link(shape.line?, shape.is_loop)))
}

fn shape_link(line: usize, is_loop: bool) -> Link {
    match is_loop {
        true => Link::WentIn(line, Command::ShowCfg),
        false => Link::WentIn(line, Command::ShowPhis),
    }
}

impl Triage {
    fn write_facts(&mut self, examined: &Examined, state: &State) {
        let (page, theme, plain) = (&mut self.page, &state.theme, Style::new());
        let (finding, failure) = (&examined.finding, &examined.finding.failure);
        let headline = format!("{}: {}", failure.outcome, failure.message);
        page.add("", &headline, theme.error.bold(), None);
        page.gap();
        for (fact, text) in finding.facts() {
            let (style, link) = match fact {
                Fact::Pass => (plain.bold(), None),
                Fact::Step => (plain, step_link(failure, state)),
                Fact::Source => (plain, failure.location.clone().map(Link::Source)),
                Fact::Instruction => {
                    let line = quoted_line(examined);
                    let link = line.map(|line| Link::WentIn(line, Command::ShowCode));
                    (plain, link)
                }
                Fact::Signature => (theme.dim, None),
                Fact::Note => (theme.warning, None),
                Fact::Function | Fact::Times => (plain, None),
            };
            page.fact(&fact.to_string(), &text, style, link);
        }
        let (repeats, style) = match (finding.repeats, &state.inquiry.error) {
            (Some(true), _) => ("yes, in a second run", plain),
            (Some(false), _) => ("no", theme.warning),
            (None, Some(error)) => (error.as_str(), theme.warning),
            _ if state.inquiry.is_running() => ("a second run is under way…", theme.dim),
            _ => ("not tried", theme.dim),
        };
        page.fact("repeats", repeats, style, None);
        if let Some(reported) = &self.reported {
            page.fact("report", reported, theme.good, None);
        }
    }

    fn write_sections(&mut self, examined: &Examined, state: &State) {
        let (page, theme, plain) = (&mut self.page, &state.theme, Style::new());
        let finding = &examined.finding;
        if !finding.also.is_empty() {
            page.section("Also");
        }
        for (other, count) in &finding.also {
            let label = format!("  {count} × ");
            page.add(&label, &other.to_string(), plain, step_link(other, state));
        }
        if !examined.shapes.is_empty() {
            page.section("In the code that went in");
        }
        for shape in &examined.shapes {
            let link = shape.line.map(|line| shape_link(line, shape.is_loop));
            page.add("  ", &shape.sentence, plain, link);
        }
        if !finding.symptom.stack.is_empty() {
            page.section("Stack");
        }
        let lines = stack::lines(&finding.symptom.stack);
        for (depth, (line, frame)) in lines.iter().zip(&finding.symptom.stack).enumerate() {
            let named = frame.function.is_some();
            let style = if named { plain } else { theme.dim };
            page.add(&format!("{depth:4}  "), line, style, None);
        }
        let said: Vec<_> = finding.failure.detail.trim().lines().collect();
        if said.len() > 1 {
            page.section("It said");
            let first = &said[..said.len().min(SAID)];
            page.add("  ", &first.join("\n"), theme.dim, None);
            if said.len() > SAID {
                let rest = format!("… {} has the rest", Command::ShowNotes.key());
                page.add("  ", &rest, theme.dim, None);
            }
        }
        page.section("With stock tools");
        let copy = Link::Copy(examined.command.clone());
        page.add("  ", &examined.command, plain, Some(copy));

        let (count, quoted) = (examined.code.line_count(), quoted_line(examined));
        let first = quoted.map_or(0, |line| line.saturating_sub(EXCERPT / 2));
        let lines = first..count.min(first + EXCERPT);
        if count > lines.len() {
            let (from, to, all) = (first + 1, lines.end, words::number(count));
            page.section(&format!("What went in: lines {from} to {to} of {all}"));
        } else if !examined.code.text().is_empty() {
            page.section("What went in");
        }
        page.code(&examined.code, lines, |line| {
            let lit = Some(line) == quoted;
            let style = if lit { theme.removed_word } else { plain };
            (style, Some(Link::WentIn(line, Command::ShowCode)))
        });
    }

    fn ask_for_report(&mut self, examined: Arc<Examined>, state: &mut State) {
        let (job, trace) = (self.report.clone(), state.trace.clone());
        let start = move |folder: PathBuf, state: &mut State| {
            let (trace, examined) = (trace.clone(), examined.clone());
            state.say("writing the report, and running its script");
            job.replace(state.jobs.start(move |cancel, give| {
                let written = report::write(&trace, &examined.finding, &folder, cancel);
                give(written.map(|written| written.sentence(&folder)));
            }));
        };
        files::ask_for_new(" report folder: ", "report", "", state, start);
    }
}

impl View for Triage {
    fn attend(&mut self, state: &mut State) -> bool {
        let Some(result) = self.report.borrow_mut().poll() else {
            return false;
        };
        self.reported = result.as_ref().ok().cloned();
        self.written = Default::default();
        state.say(result.unwrap_or_else(|error| format!("{error:#}")));
        true
    }

    fn update(&mut self, state: &mut State) -> bool {
        let Some(examined) = state.inquiry.examined.clone() else {
            return false;
        };
        let trace = Arc::downgrade(&state.trace);
        if std::mem::replace(&mut self.placed, trace.clone()).ptr_eq(&trace) {
            return false;
        }
        // The other views then show the pass at fault, and not the one that noticed.
        let (failure, symptom) = (&examined.finding.failure, &examined.finding.symptom);
        let waiting = state.place().step == symptom.step && failure.step != symptom.step;
        if let Some(step) = failure.step.filter(|_| waiting) {
            state.go_own(step);
        }
        (self.page, self.written, self.reported) = Default::default();
        true
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        let Some(examined) = state.inquiry.examined.clone() else {
            if command.binding().section == "Failure" {
                state.say(state.why_no_failure());
            }
            return false;
        };
        let failure = &examined.finding.failure;
        let (link, lacking) = match command {
            Command::GoFault => (step_link(failure, state), "it failed before any step"),
            Command::GoFaultSource => (
                failure.location.clone().map(Link::Source),
                "no source line is known for this failure",
            ),
            Command::GoFaultCycle => (
                cycle_link(&examined),
                "no PHI cycle or irreducible loop is involved",
            ),
            Command::WriteReport => {
                self.ask_for_report(examined, state);
                return true;
            }
            Command::SwitchOff => {
                state.switch_off(failure.step);
                return true;
            }
            _ => return self.page.command(command, state),
        };
        match link {
            Some(link) => link.follow(state),
            None => state.say(lacking),
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        if state.inquiry.examined.is_some() {
            self.page.mouse(mouse, state);
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State) {
        let Some(examined) = &state.inquiry.examined else {
            let index = state.trace.index();
            let worst = failure::worst(&index.failures).filter(|_| state.ending.is_some());
            let worst = worst.map(|worst| format!("{worst}\n \n"));
            drop(index);
            let text = worst.unwrap_or_default() + &state.why_no_failure();
            return frame::notice(area, buffer, &text, Style::new());
        };
        let written = (
            Arc::downgrade(examined),
            Some((state.inquiry.is_running(), area.width, state.theme.shade)),
        );
        if !written.0.ptr_eq(&self.written.0) || written.1 != self.written.1 {
            self.page.clear(area, state);
            self.write_facts(examined, state);
            self.write_sections(examined, state);
            if std::mem::replace(&mut self.written, written).1.is_none() {
                self.page.start_at_link();
            }
        }
        self.page.draw(area, buffer, state);
    }

    fn text(&self, state: &State) -> Option<String> {
        state.inquiry.examined.as_ref().and(self.page.text())
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::BisectFailure, "bisect"),
            (Command::ReduceFailure, "reduce"),
            (Command::WriteReport, "report"),
            (Command::TryEveryLlvm, "every LLVM"),
            (Command::Open, "go"),
            (Command::NextPane, "next ›"),
            (Command::GoFault, "step"),
            (Command::GoFaultSource, "source"),
            (Command::GoFaultCycle, "cycle"),
            (Command::SwitchOff, "pass off"),
        ]
    }

    fn is_offered(&self, state: &State) -> bool {
        state.has_failure()
    }

    fn badge(&self, state: &State) -> Option<Span<'static>> {
        let mark = Span::styled("✗", state.theme.error);
        state.has_failure().then_some(mark)
    }
}
