//! The control-flow graph of the function in view.
//!
//! It has no selection of its own: the selected block is the one that the cursor is in, so the graph
//! and the code follow each other. When a new picture comes, that block keeps its place on the screen.

mod export;
mod paint;
mod scene;
mod selection;

use std::sync::Arc;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;
use ratatui::widgets::Widget;

use self::paint::{Overlay, Painter};
use self::scene::{Choices, Request, Scene};
use super::View;
use super::code::Code;
use super::divergence::{Divergent, Shown};
use crate::layout::{self, Change, Zoom};
use crate::tui::derived::{Derived, Same};
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::widgets::graph::GraphWindow;
use crate::tui::widgets::{frame, words};

type Path = rustc_hash::FxHashSet<(crate::listing::BlockId, crate::listing::BlockId)>;

/// From this width on, the code stands beside the graph.
const WITH_CODE: u16 = 130;
const IN: usize = 0;
const OUT: usize = 1;

#[derive(Default)]
pub struct Cfg {
    /// The edges that a work-item took, and its last block twice.
    pub path: Path,
    choices: Choices,
    overlay: Overlay,
    hide_minimap: bool,
    divergent: Divergent,
    scene: Derived<Request, Same<Scene>>,
    window: GraphWindow,
    code: Code,
    code_area: Rect,
    /// The selected node with its box, and the cursor's line.
    selected: Option<(usize, layout::Rect, usize)>,
    /// The links into and out of it that the next move takes.
    chosen: [Option<usize>; 2],
    /// The window has yet to be brought to the selection.
    astray: bool,
}

impl Cfg {
    fn request(&mut self, shown: Shown, state: &mut State) -> Option<Request> {
        let baseline = state.baseline().filter(|_| !self.choices.hide_changes);
        let before = match state.key_before().filter(|_| !self.choices.hide_changes) {
            _ if baseline.is_some() => baseline.cloned().map(Same),
            Some(key) => state
                .store
                .get(&key)?
                .ok()
                .map(|document| Same(document.listing.clone())),
            None => None,
        };
        let blocks = shown.listing[shown.function].blocks;
        let at_cursor = shown
            .listing
            .block_at(state.cursor().line)
            .and_then(|block| blocks.position(block));
        Some(Request {
            divergence: self
                .divergent
                .of(&shown)
                .filter(|_| self.overlay == Overlay::Divergence),
            centre: (self.choices.radius > 0 && !blocks.is_empty()).then(|| at_cursor.unwrap_or(0)),
            choices: self.choices.clone(),
            before,
            shown,
        })
    }

    /// The picture, if it is of the text that the cursor is in.
    fn current(&self, state: &State) -> Option<(Shown, Same<Scene>)> {
        let (request, scene) = self.scene.latest.as_ref()?;
        Shown::at_cursor(state)
            .filter(|shown| *shown == request.shown)
            .map(|shown| (shown, scene.clone()))
    }

    /// The line under the graph: what is wrong with the block, or what the overlay shows.
    fn remark<'a>(
        &'a self,
        request: &Request,
        scene: &'a Scene,
        state: &State,
    ) -> Option<Span<'a>> {
        let block = self
            .selected
            .and_then(|(node, ..)| scene.diagram.nodes.get(node)?.block);
        let damage = scene
            .damage
            .iter()
            .find(|damage| Some(damage.block) == block);
        let excuse = self
            .divergent
            .excuse(&request.shown)
            .filter(|_| self.overlay == Overlay::Divergence);
        let legend = excuse
            .or(self.overlay.legend())
            .map(|text| Span::styled(format!(" {text}"), state.theme.warning));
        damage
            .map(|damage| Span::styled(format!(" ✗ {}", damage.message), state.theme.error))
            .or(legend)
    }
}

impl View for Cfg {
    fn update(&mut self, state: &mut State) -> bool {
        let mut changed = self.code.update(state);
        let Some(shown) = Shown::at_cursor(state).filter(|_| state.is_current()) else {
            return changed;
        };
        if self.overlay == Overlay::Divergence {
            changed |= self.divergent.update(&shown, state);
        }
        let request = self.request(shown, state);
        let fresh = request.is_some_and(|request| {
            self.scene.update(request, &state.jobs, |request, _| {
                Same(Arc::new(Scene::new(request)))
            })
        });
        self.follow_cursor(fresh, state);
        changed || fresh
    }

    fn command(&mut self, command: Command, state: &mut State) -> bool {
        let choices = &mut self.choices;
        match command {
            Command::ZoomIn => {
                choices.zoom = if choices.zoom == Zoom::Dots {
                    Zoom::Names
                } else {
                    Zoom::Instructions
                }
            }
            Command::ZoomOut => {
                choices.zoom = if choices.zoom == Zoom::Instructions {
                    Zoom::Names
                } else {
                    Zoom::Dots
                }
            }
            Command::FoldLoops => {
                (choices.fold_all, choices.toggled) = (!choices.fold_all, Vec::new())
            }
            Command::FocusBlock => choices.radius = [2, 0, 4, 0, 0][choices.radius],
            Command::ToggleGraphChanges => choices.hide_changes ^= true,
            Command::NextOverlay => self.overlay = self.overlay.next(),
            Command::ToggleMinimap => self.hide_minimap ^= true,
            Command::Open => state.run(Command::ShowCode),
            Command::Cancel => return self.divergent.0.cancel(),
            _ => return self.navigate(command, state) || self.code.command(command, state),
        }
        true
    }

    fn mouse(&mut self, mouse: MouseEvent, state: &mut State) {
        if self.code_area.contains((mouse.column, mouse.row).into()) {
            self.code.mouse(mouse, state);
        } else if let Some((node, row)) = self
            .current(state)
            .and_then(|(_, scene)| self.window.mouse(mouse, &scene.layout))
        {
            self.go(node, row.checked_sub(2), state);
        }
    }

    fn draw(&mut self, mut area: Rect, buffer: &mut Buffer, state: &State) {
        self.code_area = Rect::ZERO;
        if Shown::at_cursor(state).is_none() {
            return frame::notice(area, buffer, Shown::why_none(state), state.theme.dim);
        }
        let Some((request, scene)) = self.scene.latest.clone() else {
            return;
        };
        if area.width >= WITH_CODE && request.choices.zoom != Zoom::Instructions {
            let width = area.width / 2;
            let graph = frame::take_left(&mut area, width);
            frame::divide(&mut area, buffer, &state.theme);
            self.code_area = std::mem::replace(&mut area, graph);
            self.code.draw(self.code_area, buffer, state);
        }
        if let Some(remark) = self.remark(&request, &scene, state) {
            remark.render(frame::take_bottom(&mut area, 1), buffer);
        }
        self.astray |= std::mem::replace(&mut self.window.area, area).width != area.width;
        if let Some((node, rect, line)) = self.selected.filter(|_| std::mem::take(&mut self.astray))
        {
            let row = scene.diagram.nodes[node]
                .rows
                .iter()
                .position(|row| row.line == line);
            let tall = row.filter(|_| rect.height > area.height.into());
            self.window.reveal(tall.map_or(rect, |row| layout::Rect {
                y: rect.y + 2 + row,
                height: 1,
                ..rect
            }));
        }
        let (selected, cursor_line) = self.selected.map(|(node, _, line)| (node, line)).unzip();
        let painter = Painter {
            path: &self.path,
            request: &request,
            scene: &scene,
            theme: &state.theme,
            overlay: self.overlay,
            chosen: self.chosen,
            cursor_line: cursor_line.unwrap_or(0),
            selected,
        };
        painter.draw(&mut self.window, buffer, !self.hide_minimap);
        if state.is_late() {
            buffer.set_style(area, state.theme.dim);
        }
    }

    fn note(&self, state: &State) -> String {
        let Some((_, scene)) = self.current(state) else {
            return String::new();
        };
        let Scene {
            flow,
            diagram,
            damage,
            ..
        } = &*scene;
        let name = |node: usize| words::clip_middle(&diagram.nodes[node].name, 22);
        let nodes = |change| {
            diagram
                .nodes
                .iter()
                .filter(|node| node.change == change)
                .count()
        };
        let mut parts = Vec::from_iter(self.selected.map(|(node, ..)| match self.chosen[OUT] {
            Some(id) => format!("{} → {}", name(node), name(diagram.links[id].to)),
            None => name(node),
        }));
        if !damage.is_empty() {
            parts.push(format!("✗{}", damage.len()));
        }
        let (added, removed) = (nodes(Change::Added), nodes(Change::Removed));
        let changes = if added + removed > 0 {
            format!(" +{added} -{removed}")
        } else {
            String::new()
        };
        parts.push(words::count(flow.blocks.len(), "block") + &changes);
        parts.push(words::count(flow.loops.all.len(), "loop"));
        parts.join(" · ")
    }

    fn hints(&self) -> &'static [(Command, &'static str)] {
        &[
            (Command::Down, "follow"),
            (Command::Right, "other edge"),
            (Command::ZoomIn, "zoom"),
            (Command::NextOverlay, "overlay"),
            (Command::FoldLoop, "fold"),
            (Command::FocusBlock, "focus"),
            (Command::NextMarked, "next change"),
            (Command::NextStep, "next step"),
            (Command::Blame, "blame"),
            (Command::ExportGraph, "export"),
        ]
    }
}
