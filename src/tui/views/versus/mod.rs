//! The views of two variants. Each is a list, with the diff of the chosen row under it.

mod ladder;
mod summary;

use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

pub use self::ladder::Passes;
pub use self::summary::Summary;
use super::diff_pane::DiffPane;
use crate::diff::{Class, Classes, sides};
use crate::trace::Trace;
use crate::tui::derived::Same;
use crate::tui::job::Job;
use crate::tui::keymap::Command;
use crate::tui::overlays::{Choice, Picker};
use crate::tui::state::{Place, State};
use crate::tui::widgets::list::Window;
use crate::tui::widgets::{frame, words};
use crate::variant::Variant;

const ONE_VARIANT: &str =
    "There is one variant. v offers the other LLVMs; or name two files, or two values as in -O1,2.";

type Traces = [Same<Trace>; 2];

fn traces(state: &mut State) -> Option<Traces> {
    Some(state.both_traces()?.map(Same))
}

fn labels(traces: &Traces) -> [String; 2] {
    let variants = traces.each_ref().map(|trace| &**trace.variant());
    let [a, b] = variants.map(|variant| variant.input.path.file_name());
    let mut labels = sides::labels(variants);
    if a != b {
        // The folders would crowd out the rest.
        for (label, variant) in labels.iter_mut().zip(variants) {
            let file = variant.input.path.file_name().unwrap_or_default();
            *label = label.replacen(&variant.input.name(), &file.to_string_lossy(), 1);
        }
    }
    labels
}

/// What the two views have in common: the list's window, the diff, and which of them has the keys.
#[derive(Default)]
struct Split {
    list: Window,
    chosen: usize,
    pane: DiffPane,
    pane_area: Rect,
    in_pane: bool,
    /// The diff has the whole height.
    zoomed: bool,
    same_ir: Job<anyhow::Result<[Variant; 2]>>,
}

impl Split {
    fn update(&mut self, state: &mut State) -> bool {
        self.pane.set_classes(state.rival.shown);
        match self.same_ir.poll() {
            Some(Ok(variants)) => {
                let own = state.own_side();
                state.variants = variants.map(Arc::new).into();
                state.open(state.variants[own].clone());
                state.rival.same_ir = true;
                state.say("both variants now start from the older one's IR");
            }
            Some(Err(error)) => state.say(format!("{error:#}")),
            None => return false,
        }
        true
    }

    fn command(&mut self, command: Command, rows: usize, state: &mut State) -> bool {
        use Command::*;
        match command {
            NextPane | PreviousPane => (self.in_pane, self.zoomed) = (!self.in_pane, false),
            Open | Right if !self.in_pane => self.in_pane = true,
            Zoom => (self.zoomed, self.in_pane) = (!self.zoomed, !self.zoomed),
            Back => (self.in_pane, self.zoomed) = (false, false),
            Cancel if state.search.is_none() && self.in_pane => {
                (self.in_pane, self.zoomed) = (false, false)
            }
            ToggleMinor => {
                let next = [Classes::USUAL, Class::Code.into(), Classes::ALL];
                let at = next.iter().position(|&it| it == state.rival.shown);
                state.rival.shown = next[at.map_or(0, |at| (at + 1) % next.len())];
                state.say(format!("shown: {}", names(state.rival.shown)));
            }
            ChooseClasses => choose_classes(0, state),
            FeedSameIr => self.feed_same_ir(state),
            StopCompile => {
                state.rival.stop();
                return false;
            }
            _ => {
                let moved = (!self.in_pane).then(|| self.list.motion(command, self.chosen, rows));
                match moved.flatten() {
                    Some(row) => self.chosen = row,
                    None if self.pane.command(command, state) => {
                        self.in_pane |= matches!(command, Search | SearchWord);
                    }
                    None => return false,
                }
            }
        }
        true
    }

    fn feed_same_ir(&mut self, state: &mut State) {
        let Some(traces) = traces(state) else { return };
        let variants = traces.map(|trace| Variant::clone(trace.variant()));
        if variants[0].input.path != variants[1].input.path {
            state.say("this needs two variants of one file");
        } else if !variants[0].is_source() {
            state.say("both variants already start from the same IR");
        } else {
            self.same_ir =
                (state.jobs).start(|cancel, give| give(sides::with_same_ir(variants, cancel)));
        }
    }

    fn mouse(&mut self, mouse: MouseEvent, rows: usize) {
        let over_pane = self.pane_area.contains((mouse.column, mouse.row).into());
        if mouse.kind.is_down() {
            self.in_pane = over_pane;
        }
        if over_pane {
            self.pane.mouse(mouse);
        } else if let Some(row) = self.list.mouse(mouse, rows) {
            self.chosen = row;
        }
    }

    /// Draws the diff under a rule with `title`, and gives the list the rest, less the row for its
    /// column heads, which is returned. `instead` is what to say if there is no diff to show.
    fn draw(
        &mut self,
        mut area: Rect,
        buffer: &mut Buffer,
        rows: usize,
        title: &str,
        instead: Option<&str>,
        state: &State,
    ) -> Rect {
        let theme = &state.theme;
        let most = if self.in_pane {
            area.height / 4
        } else {
            area.height / 2
        };
        let height = if self.zoomed {
            0
        } else {
            most.max(2).min(rows.min(999) as u16 + 1)
        };
        let mut list = frame::take_top(&mut area, height);
        let heads = frame::take_top(&mut list, 1);
        self.list.follow(list, self.chosen, rows);
        let title = words::clip_middle(title, area.width.saturating_sub(4).into());
        frame::rule(
            frame::take_top(&mut area, 1),
            buffer,
            frame::title(&title, self.in_pane, theme),
            theme,
        );
        self.pane_area = area;
        match instead {
            Some(text) => frame::notice(area, buffer, text, theme.dim),
            None => self.pane.draw(area, buffer, state),
        }
        heads
    }

    /// Has the CFG view, once it is at the place, compare with the other variant and not with the
    /// step before.
    fn hand_over(&self, command: Command, place: Place, traces: &Traces, state: &mut State) {
        let other = 1 - state.own_side();
        state.jump(place.clone(), None);
        if command == Command::ShowCfg {
            state.rival.baseline =
                Some((place, self.pane.sheet.comparison.listings[other].clone()));
            state.say(format!(
                "the changes are those from {}, until you go to another step",
                labels(traces)[other]
            ));
        }
    }
}

/// Whether a command opens a view of one variant, which should then show what is chosen here.
fn leaves(command: Command) -> bool {
    let opens =
        |entry: &super::Entry| entry.command == command && entry.frame == super::Frame::Step;
    super::VIEWS.iter().any(opens)
}

fn names(classes: Classes) -> String {
    Vec::from_iter(classes.iter().map(|class| class.to_string())).join(", ")
}

/// The list comes back after each choice, until it is dismissed.
fn choose_classes(chosen: usize, state: &mut State) {
    let choice = |(at, class): (usize, Class)| {
        let mark = if state.rival.shown.contains(class) {
            "✓"
        } else {
            " "
        };
        Choice::new(format!("{mark} {class}"), class.examples(), move |state| {
            state.rival.shown = state.rival.shown.toggled(class);
            choose_classes(at, state);
        })
    };
    let choices = Classes::ALL.iter().enumerate().map(choice).collect();
    state.show(Picker::new("What counts as a difference", choices, chosen));
}

/// The two labels in the colours of their sides.
fn legend(labels: &[String; 2], state: &State) -> Line<'static> {
    Line::from(vec![
        Span::styled(format!("− {}", labels[0]), state.theme.error),
        Span::styled(format!("  + {}", labels[1]), state.theme.good),
    ])
}
