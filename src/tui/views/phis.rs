//! The PHI cycles of the function in view: a list, and for the chosen one its meaning and its graph.
//!
//! The cycles come at once. Divergence and the steps that created them take LLVM, and fill in later.

use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::View;
use super::divergence::{Divergent, Shown};
use crate::analysis::divergence::Divergence;
use crate::analysis::flow::Flow;
use crate::analysis::phis::{self, Cycle, Meaning};
use crate::blame::{Creator, Search, Subject};
use crate::layout::canvas::Ink;
use crate::layout::{Diagram, Layout, Point, phi};
use crate::tui::derived::{Derived, Same};
use crate::tui::keymap::Command;
use crate::tui::state::store::Key;
use crate::tui::state::{Focus, State};
use crate::tui::theme::{Syntax, Theme};
use crate::tui::widgets::graph::GraphWindow;
use crate::tui::widgets::list::Window;
use crate::tui::widgets::pager::Cursor;
use crate::tui::widgets::{frame, words};

struct Found {
    flow: Flow,
    cycles: Vec<Cycle>,
    pictures: Vec<(Diagram, Layout)>,
}

#[derive(Default)]
pub struct Phis {
    found: Derived<(Shown, Option<Same<Divergence>>), Same<Found>>,
    divergent: Divergent,
    origins: Derived<Shown, Result<Vec<Creator>, String>>,
    list: Window,
    graph: GraphWindow,
    chosen: usize,
}

impl Found {
    fn new(Shown { listing, function }: &Shown, divergence: Option<&Divergence>) -> Found {
        let flow = Flow::of(listing, *function);
        let cycles = phis::cycles(listing, &flow, divergence);
        let diagrams = cycles
            .iter()
            .map(|cycle| phi::diagram(listing, cycle, divergence));
        let pictures = diagrams
            .map(|diagram| (Layout::of(&diagram), diagram))
            .map(|(layout, diagram)| (diagram, layout))
            .collect();
        Found {
            flow,
            cycles,
            pictures,
        }
    }
}

impl Phis {
    /// The cycles, if they are of the text that the cursor is in.
    fn current(&self, state: &State) -> Option<(Shown, Same<Found>)> {
        let ((shown, _), found) = self.found.latest.as_ref()?;
        (Shown::at_cursor(state).as_ref() == Some(shown)).then(|| (shown.clone(), found.clone()))
    }

    /// Chooses the cycle with a member nearest to the cursor.
    fn follow_cursor(&mut self, state: &State) {
        let Some((shown, found)) = self.current(state) else {
            return;
        };
        let distance = |cycle: &Cycle| {
            cycle
                .phis
                .iter()
                .map(|&phi| shown.listing[phi].line().abs_diff(state.cursor().line))
                .min()
        };
        let nearest = (0..found.cycles.len())
            .min_by_key(|&at| distance(&found.cycles[at]))
            .unwrap_or(0);
        if std::mem::replace(&mut self.chosen, nearest) != nearest {
            self.graph.corner = Point::default();
        }
    }

    fn choose(&mut self, at: usize, state: &mut State) {
        if let Some((shown, found)) = self.current(state) {
            state.set_cursor(Cursor::start_of(
                shown.listing[found.cycles[at].phis[0]].line(),
                &*shown.listing,
            ));
            self.follow_cursor(state);
        }
    }

    fn origin(&self, shown: &Shown, at: usize) -> Option<&Creator> {
        self.origins.of(shown)?.as_ref().ok()?.get(at)
    }

    fn row<'a>(
        &self,
        shown: &Shown,
        cycle: &Cycle,
        at: usize,
        width: usize,
        state: &State,
    ) -> (Line<'a>, Line<'a>) {
        let theme = &state.theme;
        let style = if cycle.meaning == Meaning::Carried {
            theme.dim
        } else {
            theme.warning
        };
        let variable = cycle
            .variable
            .as_ref()
            .map_or(String::new(), |variable| format!("{variable}  "));
        let members = format!("%{}", cycle.names(&shown.listing).join(" %"));
        let left = [
            Span::styled(format!("{:10}", cycle.meaning), style),
            Span::styled(variable, Style::new().bold()),
            Span::raw(members),
        ];
        let decides = cycle.decides.map(|decision| match decision.leaves_loop {
            _ if decision.is_divergent_exit() => Span::styled(" divergent exit", theme.error),
            Some(_) => Span::styled(" loop exit", theme.warning),
            None => Span::styled(" branch", theme.accent),
        });
        let nested = (!cycle.nested.is_empty()).then(|| Span::styled(" nested", theme.warning));
        let creator = self.origin(shown, at).filter(|_| width > 70).map(|origin| {
            let pass = match origin {
                Creator::Input => "input",
                Creator::Step { pass, .. } => pass,
            };
            Span::styled(format!("  {:>16}", words::clip(pass, 16)), theme.dim)
        });
        (
            Line::from_iter(left),
            Line::from_iter([nested, decides, creator].into_iter().flatten()),
        )
    }

    fn sentences(&self, shown: &Shown, found: &Found, state: &State) -> Vec<(String, Style)> {
        let (cycle, theme) = (&found.cycles[self.chosen], &state.theme);
        let mut said = vec![(cycle.sentence(&shown.listing, &found.flow), Style::new())];
        let grave = cycle
            .decides
            .is_some_and(|decision| decision.is_divergent_exit());
        said.extend(
            cycle
                .remarks(&shown.listing, &found.flow)
                .into_iter()
                .map(|remark| (remark, if grave { theme.error } else { theme.warning })),
        );
        let created = match (self.origin(shown, self.chosen), self.origins.of(shown)) {
            (Some(creator), _) => creator.to_string(),
            (_, Some(Err(why))) => why.clone(),
            _ if self.origins.is_waiting() => "Looking for the step that created it…".into(),
            _ => String::new(),
        };
        said.push((created, theme.dim));
        said.extend(
            self.divergent
                .excuse(shown)
                .filter(|_| cycle.decides.is_some())
                .map(|why| (why.to_owned(), theme.dim)),
        );
        said
    }
}

fn ink(ink: Ink, diagram: &Diagram, theme: &Theme) -> Style {
    match ink {
        Ink::Link(id) if diagram.links[id as usize].back => theme.syntax(Syntax::Keyword),
        Ink::Name(_) => theme.accent.bold(),
        Ink::Row(node, row) => match diagram.nodes[node as usize].rows[row as usize]
            .text
            .split(' ')
            .next()
        {
            Some("takes") => theme.good,
            Some("used") => theme.syntax(Syntax::Number),
            _ => Style::new(),
        },
        _ => theme.dim,
    }
}

impl View for Phis {
    fn update(&mut self, state: &mut State) -> bool {
        let Some(shown) = Shown::at_cursor(state).filter(|_| state.is_current()) else {
            return false;
        };
        let key = (shown.clone(), self.divergent.of(&shown));
        let mut changed = self
            .found
            .update(key, &state.jobs, |(shown, divergence), _| {
                Same(Arc::new(Found::new(shown, divergence.as_deref())))
            });
        if let (Some((_, found)), Key::At(point, _)) = (
            self.current(state)
                .filter(|(_, found)| !found.cycles.is_empty()),
            state.key(),
        ) {
            let trace = state.trace.clone();
            changed |= self.divergent.update(&shown, state);
            changed |= self
                .origins
                .update(shown, &state.jobs, move |shown, cancel| {
                    let search = Search {
                        trace: &trace,
                        point,
                        function: shown.name(),
                        cancel,
                        progress: &|_| {},
                    };
                    search
                        .creators(&shown.listing.0, shown.function, &found.cycles)
                        .map_err(|error| format!("Its origin is not known: {error:#}"))
                });
        }
        if changed && self.current(state).is_none() {
            self.chosen = 0;
        }
        self.follow_cursor(state);
        changed
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        let Some((_, found)) = self
            .current(state)
            .filter(|(_, found)| !found.cycles.is_empty())
        else {
            return false;
        };
        let command = match command {
            Command::Left => Command::PanLeft,
            Command::Right => Command::PanRight,
            other => other,
        };
        match command {
            Command::Open | Command::Blame => {
                self.choose(self.chosen, state);
                match command {
                    Command::Open => state.run(Command::ShowCode),
                    _ => state.blame(Subject::Cycle(found.cycles[self.chosen].phis.clone())),
                }
            }
            Command::Cancel => return self.origins.cancel() | self.divergent.0.cancel(),
            _ if self.graph.command(command, &found.pictures[self.chosen].1) => {}
            _ => match self.list.motion(command, self.chosen, found.cycles.len()) {
                Some(at) => self.choose(at, state),
                None => return false,
            },
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        let Some((shown, found)) = self
            .current(state)
            .filter(|(_, found)| !found.cycles.is_empty())
        else {
            return;
        };
        let (diagram, layout) = &found.pictures[self.chosen];
        if self.list.contains(mouse) {
            if let Some(at) = self.list.mouse(mouse, found.cycles.len()) {
                self.choose(at, state);
            }
        } else if let Some((node, row)) = self.graph.mouse(mouse, layout) {
            let rows = &diagram.nodes[node].rows;
            let line = rows[row.saturating_sub(2).min(rows.len() - 1)].line;
            state.jump_cursor(Cursor::start_of(line, &*shown.listing));
            state.run(Command::ShowCode);
        }
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        let theme = &state.theme;
        if Shown::at_cursor(state).is_none() {
            return frame::notice(area, buffer, Shown::why_none(state), theme.dim);
        }
        let Some(((shown, _), found)) = self.found.latest.clone() else {
            return;
        };
        let count = found.cycles.len();
        if count == 0 {
            return frame::notice(
                area,
                buffer,
                &format!("{} has no PHI cycle at this step.", shown.name()),
                theme.dim,
            );
        }
        let height = (area.height / 4).max(1).min(count.min(99) as u16);
        self.list
            .follow(frame::take_top(&mut area, height), self.chosen, count);
        self.list.draw(
            buffer,
            count,
            Some(self.chosen),
            state.focus == Focus::View,
            theme,
            |at, width| self.row(&shown, &found.cycles[at], at, width, state),
        );
        frame::rule(
            frame::take_top(&mut area, 1),
            buffer,
            Line::default(),
            theme,
        );
        for (sentence, style) in self.sentences(&shown, &found, state) {
            for line in words::wrap(&sentence, usize::from(area.width.saturating_sub(2)).max(10)) {
                Span::styled(line, style).render(
                    frame::take_top(&mut area, 1).inner(Margin::new(1, 0)),
                    buffer,
                );
            }
        }
        let (diagram, layout) = &found.pictures[self.chosen];
        self.graph.area = area;
        self.graph.draw(
            buffer,
            diagram,
            layout,
            |_| 0,
            |cell| ink(cell, diagram, theme),
        );
        frame::scroll_bar(area, buffer, self.graph.corner.y, layout.height);
    }

    fn note(&self, state: &State) -> String {
        let found = self.current(state).and_then(|(_, found)| {
            Some((
                found.cycles.len(),
                found.cycles.get(self.chosen)?.phis.len(),
            ))
        });
        found.map_or(String::new(), |(count, phis)| {
            format!(
                "cycle {} of {count} · {}",
                self.chosen + 1,
                words::count(phis, "PHI")
            )
        })
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::Down, "next cycle"),
            (Command::PageDown, "more"),
            (Command::Open, "code"),
            (Command::Blame, "its creator"),
            (Command::ShowCfg, "graph"),
            (Command::NextStep, "next step"),
        ]
    }
}
