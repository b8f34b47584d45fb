//! The selected block and its chosen edges: how they follow the cursor, and the keys that move them.

use super::{Cfg, IN, OUT, export};
use crate::tui::keymap::Command;
use crate::tui::state::State;
use crate::tui::widgets::pager::Cursor;

impl Cfg {
    /// Selects the cursor's block. `fresh` says that the picture is a new one.
    pub(super) fn follow_cursor(&mut self, fresh: bool, state: &State) {
        let line = state.cursor().line;
        let found = self.current(state).and_then(|(shown, scene)| {
            let block = shown
                .listing
                .block_at(line)
                .and_then(|block| scene.flow.blocks.position(block));
            Some(((*scene.node_of.get(block.unwrap_or(0))?)?, scene))
        });
        let Some((node, scene)) = found else {
            if fresh {
                (self.selected, self.chosen) = Default::default();
            }
            return;
        };
        let rect = scene.layout.boxes[node];
        let old = self.selected.replace((node, rect, line));
        if let Some((_, old, _)) = old.filter(|_| fresh) {
            let corner = &mut self.window.corner;
            let fits = scene.layout.width <= self.window.area.width.into();
            corner.x = if fits {
                0
            } else {
                (corner.x + rect.x).saturating_sub(old.x)
            };
            corner.y = (corner.y + rect.y).saturating_sub(old.y);
        }
        self.astray |= fresh || old != self.selected;
        if fresh || old.map(|(node, ..)| node) != Some(node) {
            // The shortest way forward, so that holding a key visits all there is on the way.
            let length = |id: &usize| {
                let link = &scene.diagram.links[*id];
                (
                    link.back,
                    scene.order(link.from).0.abs_diff(scene.order(link.to).0),
                )
            };
            self.chosen =
                [IN, OUT].map(|way| scene.links(node, way == OUT).into_iter().min_by_key(length));
        }
    }

    pub(super) fn go(&mut self, node: usize, row: Option<usize>, state: &mut State) {
        let Some((shown, scene)) = self.current(state) else {
            return;
        };
        let node = &scene.diagram.nodes[node];
        let row = row.and_then(|row| node.rows.get(row)).map(|row| row.line);
        if let Some(line) = row.or(node.block.map(|block| shown.listing[block].lines.start)) {
            state.set_cursor(Cursor::start_of(line, &*shown.listing));
            self.follow_cursor(false, state);
        }
    }

    /// The commands that need a picture; false for any other.
    pub(super) fn navigate(&mut self, command: Command, state: &mut State) -> bool {
        let Some(((shown, scene), (node, ..))) = self.current(state).zip(self.selected) else {
            return false;
        };
        match command {
            Command::Down | Command::Up => {
                let way = usize::from(command == Command::Down);
                if let Some(id) = self.chosen[way] {
                    let link = &scene.diagram.links[id];
                    self.go(if way == OUT { link.to } else { link.from }, None, state);
                    self.chosen[1 - way] = Some(id);
                }
            }
            Command::Left | Command::Right | Command::PreviousWord | Command::NextWord => {
                let way = usize::from(matches!(command, Command::Left | Command::Right));
                let links = scene.links(node, way == OUT);
                let by = if matches!(command, Command::Right | Command::NextWord) {
                    1
                } else {
                    links.len().saturating_sub(1)
                };
                let at = links.iter().position(|&id| Some(id) == self.chosen[way]);
                self.chosen[way] = at.map(|at| links[(at + by) % links.len()]);
            }
            Command::Top | Command::Bottom => {
                let real = (0..scene.diagram.nodes.len())
                    .filter(|&node| scene.diagram.nodes[node].block.is_some());
                let order = |node: &usize| scene.order(*node);
                let end = if command == Command::Top {
                    real.min_by_key(order)
                } else {
                    real.max_by_key(order)
                };
                self.go(end.unwrap_or(node), None, state);
            }
            Command::NextMarked | Command::PreviousMarked => {
                let (all, here) = (scene.remarkable(), scene.order(node));
                let next = match command {
                    Command::NextMarked => all
                        .iter()
                        .find(|&&other| scene.order(other) > here)
                        .or(all.first()),
                    _ => all
                        .iter()
                        .rfind(|&&other| scene.order(other) < here)
                        .or(all.last()),
                };
                match next {
                    Some(&next) => self.go(next, None, state),
                    None => state.say("no block is broken, or changed by this step"),
                }
            }
            Command::FoldLoop => {
                let block = scene.diagram.nodes[node]
                    .block
                    .map(|block| scene.flow.number(block));
                match block.and_then(|block| scene.flow.loops.innermost(block)) {
                    Some(id) => {
                        let header = scene.flow.blocks.at(scene.flow.loops.all[id].header);
                        let (name, toggled) = (
                            shown.listing.str(shown.listing[header].name),
                            &mut self.choices.toggled,
                        );
                        if toggled.extract_if(.., |other| other == name).count() == 0 {
                            toggled.push(name.into());
                        }
                    }
                    None => state.say("this block is in no loop"),
                }
            }
            Command::ExportGraph => export::ask(scene, state),
            _ => return self.window.command(command, &scene.layout),
        }
        true
    }
}
