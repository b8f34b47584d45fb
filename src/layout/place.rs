//! Places the layers from the top down, and routes the edges between them.
//!
//! A box goes under its leftmost predecessor, or as little to the right as it must, so a graph is
//! indented much as its source was. An edge that skips layers runs down a lane, a column that stays
//! reserved until its target; edges to one target share a lane. A loop has a lane on its left for the
//! back edges, and its blocks stay to the right of it. Boxes and lanes take their columns from one
//! [`Space`], and lines bend only between layers, so no line meets a box.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::channel::{self, Wire};
use super::space::Space;
use super::trunk::Trunks;
use super::{Diagram, Layout, Point, Rect, Zoom, layers};
use crate::analysis::graph::Graph;
use crate::analysis::loops::Loops;
use crate::listing::EdgeKind;

/// A forward lane and the gap after it.
const LANE: usize = 2;

struct Placer<'d> {
    diagram: &'d Diagram,
    /// The diagram's links, then the pieces of trunks.
    edges: &'d [(usize, usize)],
    graph: Graph,
    loops: Loops,
    layers: Vec<usize>,
    /// The links out of each node.
    outgoing: Vec<Vec<usize>>,
    /// The offset of the column by which edges enter a box.
    port: usize,
    /// How far a header stands from the columns reserved for its back edges.
    indent: usize,
    space: Space,
    lane_columns: BTreeSet<usize>,
    /// For each node, the column of the lane that leads to it and the links that are in it.
    lanes: Vec<Option<(usize, Vec<usize>)>>,
    /// For each loop, where its header would have been were it no header: what follows goes there.
    homes: Vec<usize>,
    layout: Layout,
}

impl Layout {
    pub fn of(diagram: &Diagram) -> Layout {
        let trunks = Trunks::of(diagram);
        let count = trunks.nodes;
        let graph = Graph::new(count, &trunks.edges);
        let loops = Loops::of(&graph);
        let layers = layers::assign(&graph, &loops, &trunks.wishes);
        let depth = layers.iter().max().map_or(0, |last| last + 1);
        let (mut members, mut ending) = (vec![Vec::new(); depth + 1], vec![Vec::new(); depth]);
        (0..count).for_each(|node| members[layers[node]].push(node));
        loops
            .all
            .iter()
            .enumerate()
            .for_each(|(id, found)| ending[layers[count + id]].push(found.header));
        let mut outgoing = vec![Vec::new(); count];
        trunks
            .edges
            .iter()
            .enumerate()
            .for_each(|(id, &(from, _))| outgoing[from].push(id));
        let (port, indent) = if diagram.zoom == Zoom::Dots {
            (0, 2)
        } else {
            (4, 4)
        };
        let boxes = (0..count).map(|node| {
            diagram
                .nodes
                .get(node)
                .map_or((port + 1, 1), |node| node.size(diagram.zoom))
        });
        let mut placer = Placer {
            layout: Layout {
                boxes: boxes
                    .map(|(width, height)| Rect {
                        width,
                        height,
                        ..Rect::default()
                    })
                    .collect(),
                routes: vec![Vec::new(); trunks.edges.len()],
                ..Layout::default()
            },
            space: Space::new(),
            lane_columns: BTreeSet::new(),
            lanes: vec![None; count],
            homes: vec![0; loops.all.len()],
            diagram,
            edges: &trunks.edges,
            graph,
            loops,
            layers,
            outgoing,
            port,
            indent,
        };
        placer.lane_columns = placer.place(&[], &members[0]).into_iter().collect();
        let mut y = 0;
        for layer in 0..depth {
            y = placer.descend(&members[layer], &members[layer + 1], &ending[layer], y);
        }
        let mut layout = placer.layout;
        trunks.join(&mut layout.routes);
        layout.boxes.truncate(diagram.nodes.len());
        let corners = layout
            .routes
            .iter()
            .flatten()
            .map(|point| (point.x + 1, point.y + 1));
        for (right, bottom) in corners.chain(
            layout
                .boxes
                .iter()
                .map(|rect| (rect.right(), rect.bottom())),
        ) {
            (layout.width, layout.height) = (layout.width.max(right), layout.height.max(bottom));
        }
        layout
    }
}

impl Placer<'_> {
    /// A dot or a junction has a single column for all its lines.
    fn has_ports(&self, node: usize) -> bool {
        self.layout.boxes[node].height > 1
    }

    /// The columns that a box holds, with the gap after it. Boxes and lanes start in even columns.
    fn breadth(&self, node: usize) -> usize {
        (self.layout.boxes[node].width + 1).next_multiple_of(2)
    }

    /// An odd column, so that it is never in the way of a pin once the loop has ended.
    fn back_lane(&self, header: usize) -> usize {
        self.layout.boxes[header].x - self.indent + 1
    }

    /// Finishes the layer `above`, whose top row is `y`, and returns the top row of the one `below`.
    /// `ending` are the headers of the loops that end with it.
    fn descend(&mut self, above: &[usize], below: &[usize], ending: &[usize], y: usize) -> usize {
        let mut wires = Vec::new();
        // The links that each wire carries.
        let mut carried = Vec::new();
        for &node in above {
            self.space
                .release(self.layout.boxes[node].x, self.breadth(node));
        }
        for &header in ending {
            self.space
                .release(self.layout.boxes[header].x - self.indent, self.indent);
        }
        let arriving: Vec<_> = below
            .iter()
            .filter_map(|&node| Some((node, self.lanes[node].take()?)))
            .collect();
        for (_, (column, _)) in &arriving {
            self.space.release(*column, LANE);
            self.lane_columns.remove(column);
        }
        let new_lanes = self.place(above, below);
        for (node, (top, links)) in arriving {
            wires.push(Wire {
                top,
                bottom: self.layout.boxes[node].x + self.port,
            });
            carried.push(links);
        }
        for &node in above {
            for (link, wire) in self.leave(node) {
                self.layout.routes[link].push(Point {
                    x: wire.top,
                    y: self.layout.boxes[node].bottom() - 1,
                });
                wires.push(wire);
                carried.push(vec![link]);
            }
        }
        let channel = above
            .iter()
            .map(|&node| self.layout.boxes[node].bottom())
            .fold(y, usize::max);
        let (corners, rows) = channel::route(&wires, &self.lane_columns, channel);
        let next = channel + rows.max(1);
        for &node in below {
            self.layout.boxes[node].y = next;
        }
        for ((wire, corners), links) in wires.iter().zip(corners).zip(carried) {
            for id in links {
                let ((from, to), route) = (self.edges[id], &mut self.layout.routes[id]);
                let target = self.layout.boxes[to];
                route.extend(&corners);
                if self.loops.is_back_edge(from, to) {
                    let y = target.y + usize::from(target.height > 1);
                    route.extend([wire.bottom, target.x].map(|x| Point { x, y }));
                } else if let Some((_, links)) = &mut self.lanes[to] {
                    links.push(id);
                } else {
                    route.push(Point {
                        x: wire.bottom,
                        y: next,
                    });
                }
            }
        }
        for &header in ending {
            self.lane_columns.remove(&self.back_lane(header));
        }
        self.lane_columns.extend(new_lanes);
        next
    }

    /// Gives columns to the boxes of the layer `below`, and to the lanes that start beside them.
    /// Returns the new lanes, those of loops included.
    fn place(&mut self, above: &[usize], below: &[usize]) -> Vec<usize> {
        // Inner loops choose first, and lanes before boxes. Ties go by name, which unlike the order of
        // blocks or of a branch's targets outlives most passes.
        let mut items = Vec::new();
        for &from in above {
            let targets = self.graph.successors(from);
            let column = self.layout.boxes[from].x
                + if targets.len() > 1 && self.has_ports(from) {
                    self.port / 2
                } else {
                    self.port
                };
            for &to in targets
                .iter()
                .filter(|&&to| self.layers[to] > self.layers[from] + 1)
            {
                items.push((
                    Reverse(self.loops.depth(from)),
                    self.layout.boxes[from].x,
                    false,
                    self.diagram.rank(to),
                    column,
                    to,
                ));
            }
        }
        for &node in below {
            let depth = self.loops.depth(node) - usize::from(self.loops.headed_by(node).is_some());
            let wanted = self.wanted(node);
            items.push((
                Reverse(depth),
                wanted,
                true,
                self.diagram.rank(node),
                wanted,
                node,
            ));
        }
        items.sort_unstable();
        let mut new_lanes = Vec::new();
        for (.., is_box, _, wanted, node) in items {
            if is_box {
                self.place_box(node, wanted);
                new_lanes.extend(self.loops.headed_by(node).map(|_| self.back_lane(node)));
            } else if self.lanes[node].is_none() {
                let column = self.space.take(wanted, LANE);
                self.lanes[node] = Some((column, Vec::new()));
                new_lanes.push(column);
            }
        }
        new_lanes
    }

    fn place_box(&mut self, node: usize, wanted: usize) {
        let headed = self.loops.headed_by(node);
        let around = self.loops.around(node).find(|&id| Some(id) != headed);
        let least = around.map_or(0, |id| self.layout.boxes[self.loops.all[id].header].x);
        let indent = headed.map_or(0, |_| self.indent);
        let width = indent + self.breadth(node);
        let wanted = self
            .space
            .drawn_left(wanted, width, least + self.indent)
            .max(least);
        let x = self
            .space
            .take(wanted.saturating_sub(indent).max(least), width);
        self.layout.boxes[node].x = x + indent;
        if let Some(id) = headed {
            self.homes[id] = wanted.max(x);
        }
    }

    fn wanted(&self, node: usize) -> usize {
        let from = self
            .graph
            .predecessors(node)
            .iter()
            .filter(|&&from| !self.loops.is_back_edge(from, node));
        let column = |&from: &usize| {
            self.loops
                .between(from, node)
                .map_or(self.layout.boxes[from].x, |id| self.homes[id])
        };
        from.map(column).min().unwrap_or(self.indent)
    }

    /// The wires out of a box. Each has its own port, as near its end as may be; a switch's share one.
    fn leave(&self, node: usize) -> Vec<(usize, Wire)> {
        let rect = self.layout.boxes[node];
        let wires = self.outgoing[node].iter().map(|&link| {
            let to = self.edges[link].1;
            let bottom = match &self.lanes[to] {
                _ if self.loops.is_back_edge(node, to) => self.back_lane(to),
                Some((column, _)) => *column,
                None => self.layout.boxes[to].x + self.port,
            };
            (
                link,
                Wire {
                    top: rect.x + self.port,
                    bottom,
                },
            )
        });
        let mut wires: Vec<_> = wires.collect();
        let lettered = |&link: &usize| {
            matches!(
                self.diagram.links.get(link).map(|link| link.kind),
                Some(EdgeKind::True | EdgeKind::False)
            )
        };
        // With the edges that a step removed, a branch can have four.
        let ports = if self.outgoing[node].iter().any(lettered) {
            4
        } else {
            2
        };
        if self.has_ports(node) && wires.len() <= ports {
            wires.sort_by_key(|(_, wire)| wire.bottom);
            let (mut first, mut last) = (rect.x + 2, rect.right() - 1 - 2 * wires.len());
            for (_, wire) in &mut wires {
                wire.top = wire.bottom.clamp(first, last) & !1;
                (first, last) = (wire.top + 2, last + 2);
            }
        }
        wires
    }
}
