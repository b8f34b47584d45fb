//! Makes the diagram of a function's control flow: folded, focused, or set against an earlier one.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Change, Diagram, Link, Node, Row, Zoom};
use crate::analysis::damage::Damage;
use crate::analysis::divergence::Divergence;
use crate::analysis::flow::Flow;
use crate::analysis::graph::{Graph, Search};
use crate::listing::{BlockId, EdgeKind, FunctionId, Listing};

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub zoom: Zoom,
    /// The headers of the loops to draw as one box.
    pub folded: &'a [usize],
    /// Draw only what is within so many edges of a block.
    pub focus: Option<(usize, usize)>,
    pub damage: &'a [Damage],
    pub divergence: Option<&'a Divergence>,
    pub before: Option<&'a Before<'a>>,
}

/// The same function at an earlier step, or in another variant.
pub struct Before<'a> {
    pub listing: &'a Listing,
    pub function: FunctionId,
    /// For each of its blocks, the block that it became, and whether its instructions changed.
    pub became: Vec<Option<(usize, bool)>>,
}

/// The diagram, and for each block the node that shows it, if any does.
pub fn diagram(listing: &Listing, flow: &Flow, options: &Options) -> (Diagram, Vec<Option<usize>>) {
    let shown_as = folds(flow, options.folded);
    let mut blocks: Vec<_> = (0..flow.blocks.len())
        .filter(|&block| shown_as[block] == block)
        .collect();
    if let Some((centre, radius)) = options.focus {
        blocks = neighbourhood(flow, &shown_as, centre, radius);
    }
    let mut node_of = vec![None; flow.blocks.len()];
    blocks
        .iter()
        .enumerate()
        .for_each(|(node, &block)| node_of[block] = Some(node));
    let node_of: Vec<_> = shown_as.iter().map(|&block| node_of[block]).collect();
    let mut builder = Builder {
        diagram: Diagram {
            title: listing.str(listing[flow.function].name).to_owned(),
            zoom: options.zoom,
            nodes: blocks
                .iter()
                .map(|&block| node(listing, flow, options, block))
                .collect(),
            links: Vec::new(),
        },
        links: FxHashMap::default(),
    };
    builder.edges(listing, flow, &node_of);
    for damage in options.damage {
        let Some(node) =
            node_of[flow.number(damage.block)].map(|node| &mut builder.diagram.nodes[node])
        else {
            continue;
        };
        if !std::mem::replace(&mut node.damaged, true) {
            node.tag("✗ broken");
        }
        if options.zoom == Zoom::Instructions {
            node.rows.push(Row {
                text: format!("✗ {}", damage.message),
                line: damage.line,
                is_code: false,
            });
        }
    }
    if let Some(before) = options.before {
        builder.compare(before, &node_of, options.focus.is_some());
    }
    (builder.diagram, node_of)
}

/// For each block, the header of the outermost folded loop round it, or else itself.
fn folds(flow: &Flow, folded: &[usize]) -> Vec<usize> {
    let loops = &flow.loops;
    let mut into = vec![None; loops.all.len()];
    for &header in folded {
        if let Some(id) = loops.headed_by(header) {
            into[id] = Some(header);
        }
    }
    for id in (0..into.len()).rev() {
        into[id] = loops.all[id]
            .parent
            .and_then(|parent| into[parent])
            .or(into[id]);
    }
    (0..flow.blocks.len())
        .map(|block| {
            loops
                .innermost(block)
                .and_then(|id| into[id])
                .unwrap_or(block)
        })
        .collect()
}

/// The blocks that lead to the centre or follow from it in at most `radius` edges, headers first.
fn neighbourhood(flow: &Flow, shown_as: &[usize], centre: usize, radius: usize) -> Vec<usize> {
    let edges: Vec<_> = flow
        .graph
        .edges()
        .map(|(from, to)| (shown_as[from], shown_as[to]))
        .collect();
    let graph = Graph::new(shown_as.len(), &edges);
    let mut near = FxHashSet::default();
    for neighbours in [Graph::successors, Graph::predecessors] {
        let mut seen = FxHashSet::default();
        let mut queue = VecDeque::from([(shown_as[centre], 0)]);
        while let Some((block, distance)) = queue.pop_front() {
            if seen.insert(block) && distance < radius {
                queue.extend(
                    neighbours(&graph, block)
                        .iter()
                        .map(|&next| (next, distance + 1)),
                );
            }
        }
        near.extend(seen);
    }
    let mut blocks = Search::new(&graph, 0..shown_as.len()).preorder;
    blocks.retain(|block| near.contains(block));
    blocks
}

fn node(listing: &Listing, flow: &Flow, options: &Options, number: usize) -> Node {
    let id = flow.blocks.at(number);
    let folded = flow
        .loops
        .headed_by(number)
        .filter(|_| options.folded.contains(&number));
    let mut node = Node {
        name: listing.str(listing[id].name).to_owned(),
        tags: listing.str(listing[id].origin).to_owned(),
        block: Some(id),
        folded: folded.is_some(),
        irreducible: flow.loops.is_irreducible_entry(number),
        divergent: folded.is_none()
            && options
                .divergence
                .is_some_and(|known| known.branches.contains(&id)),
        ..Node::default()
    };
    if let Some(id) = folded {
        node.tag(&format!("loop of {}", flow.loops.all[id].size));
    } else if options.zoom == Zoom::Instructions {
        node.rows = rows(listing, id);
    }
    let reachable = flow.dominators.reaches(number) || listing[flow.function].is_fragment;
    for (applies, tag) in [
        (node.irreducible, "irreducible"),
        (!reachable, "unreachable"),
        (node.divergent, "divergent"),
    ] {
        if applies {
            node.tag(tag);
        }
    }
    node
}

fn rows(listing: &Listing, block: BlockId) -> Vec<Row> {
    let lines = listing[block].instructions.iter().flat_map(|id| {
        let lines = listing.str(listing[id].span).lines().enumerate();
        lines.map(move |(n, text)| Row {
            text: text.to_owned(),
            line: listing[id].line() + n,
            is_code: true,
        })
    });
    lines.collect()
}

struct Builder {
    diagram: Diagram,
    links: FxHashMap<(usize, usize), usize>,
}

impl Builder {
    /// The link between two nodes, and whether it had to be made.
    fn link(&mut self, from: usize, to: usize) -> (&mut Link, bool) {
        let links = &mut self.diagram.links;
        let id = *self.links.entry((from, to)).or_insert(links.len());
        let new = id == links.len();
        if new {
            links.push(Link::new(from, to));
        }
        (&mut links[id], new)
    }

    fn edges(&mut self, listing: &Listing, flow: &Flow, node_of: &[Option<usize>]) {
        let mut missing = FxHashMap::default();
        // How many edges into and out of each node the focus hides.
        let mut hidden = vec![[0; 2]; self.diagram.nodes.len()];
        for (number, block) in flow.blocks.iter().enumerate() {
            for edge in listing.edges(block) {
                let target = edge.to.map(|to| flow.number(to));
                let (from, to) = match (node_of[number], target.map(|target| node_of[target])) {
                    (Some(from), Some(Some(to))) => (from, to),
                    (Some(from), None) => {
                        let nodes = &mut self.diagram.nodes;
                        let stand_in = missing.entry(edge.target).or_insert_with(|| {
                            let damaged = !listing[flow.function].is_fragment;
                            let tags = if damaged { "✗ missing" } else { "elsewhere" }.to_owned();
                            nodes.push(Node {
                                name: listing.name(edge.target).to_owned(),
                                tags,
                                damaged,
                                ..Node::default()
                            });
                            nodes.len() - 1
                        });
                        (from, *stand_in)
                    }
                    (from, to) => {
                        to.flatten().into_iter().for_each(|to| hidden[to][0] += 1);
                        from.into_iter().for_each(|from| hidden[from][1] += 1);
                        continue;
                    }
                };
                let folded = self.diagram.nodes[from].folded;
                if folded && from == to {
                    continue;
                }
                let (link, new) = self.link(from, to);
                link.back |= target.is_some_and(|target| flow.loops.is_back_edge(number, target));
                if !folded {
                    let case = if edge.kind == EdgeKind::Default {
                        "default"
                    } else {
                        listing.str(edge.case)
                    };
                    link.label += if link.label.is_empty() || case.is_empty() {
                        ""
                    } else {
                        ","
                    };
                    link.label += case;
                    link.kind = if new || !link.label.is_empty() {
                        edge.kind
                    } else {
                        EdgeKind::Jump
                    };
                }
            }
        }
        for (node, counts) in self.diagram.nodes.iter_mut().zip(hidden) {
            for (count, way) in counts
                .into_iter()
                .zip(["in", "out"])
                .filter(|&(count, _)| count > 0)
            {
                node.tag(&format!("+{count} {way}"));
            }
        }
    }

    /// Marks what is new, and draws what has gone where it used to be.
    fn compare(&mut self, before: &Before, node_of: &[Option<usize>], focused: bool) {
        let (listing, blocks) = (before.listing, before.listing[before.function].blocks);
        let old = Flow::graph(listing, before.function);
        let nodes = &mut self.diagram.nodes;
        nodes
            .iter_mut()
            .filter(|node| node.block.is_some())
            .for_each(|node| node.change = Change::Added);
        let kept = |block: usize| before.became[block].and_then(|(block, _)| node_of[block]);
        let mut old_nodes = Vec::new();
        for (number, block) in blocks.iter().enumerate() {
            let mut shown = kept(number);
            let mut neighbours = old
                .predecessors(number)
                .iter()
                .chain(old.successors(number));
            if let (Some(node), Some((_, edited))) = (shown, before.became[number]) {
                let edited = edited || nodes[node].change == Change::Edited;
                nodes[node].change = if edited { Change::Edited } else { Change::Same };
            } else if before.became[number].is_none()
                && (!focused || neighbours.any(|&next| kept(next).is_some()))
            {
                shown = Some(nodes.len());
                let name = listing.str(listing[block].name).to_owned();
                nodes.push(Node {
                    name,
                    change: Change::Removed,
                    ..Node::default()
                });
            }
            old_nodes.push(shown);
        }
        self.diagram
            .links
            .iter_mut()
            .for_each(|link| link.change = Change::Added);
        let live = self.diagram.links.len();
        for (from, to) in old
            .edges()
            .filter_map(|(from, to)| old_nodes[from].zip(old_nodes[to]))
        {
            if from != to || !self.diagram.nodes[from].folded {
                let (link, new) = self.link(from, to);
                link.change = if new || link.change == Change::Removed {
                    Change::Removed
                } else {
                    Change::Same
                };
            }
        }
        // The search for loops takes the last links first, and should find the real ones.
        self.diagram.links.rotate_left(live);
    }
}
