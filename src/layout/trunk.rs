//! Hangs the cases of a large switch from one trunk, one below the other as in the source.
//!
//! Side by side, the cases of an interpreter would be thousands of columns wide. So the switch's edges
//! are replaced by a chain of junctions, each of which leads to one case and lies below all that the
//! case before it dominates. A junction is placed like a box but not drawn: lines run through it.
//! The arms of a smaller branch are stacked too if they are long, but need no trunk.

use super::{Diagram, Point};
use crate::analysis::dominators::Dominators;
use crate::analysis::graph::Graph;
use crate::analysis::loops::Loops;

/// Fewer cases than this stand side by side.
const FEWEST: usize = 5;
/// Arms with fewer blocks than this stand side by side.
const LONG: usize = 8;
/// How many switches deep a block still keeps later cases below itself.
const DEEPEST: usize = 16;

/// A diagram's graph, with junctions after its nodes.
pub(super) struct Trunks {
    pub nodes: usize,
    /// The diagram's links, in order, and then the pieces of trunks.
    pub edges: Vec<(usize, usize)>,
    /// Pairs of a node and a junction or arm that should lie below it.
    pub wishes: Vec<(usize, usize)>,
    /// For each trunk, each piece with the link that leaves the junction at its end.
    trunks: Vec<Vec<(usize, usize)>>,
}

impl Trunks {
    pub fn of(diagram: &Diagram) -> Trunks {
        let edges: Vec<_> = diagram
            .links
            .iter()
            .map(|link| (link.from, link.to))
            .collect();
        let graph = Graph::new(diagram.nodes.len(), &edges);
        let mut all = Trunks {
            nodes: graph.node_count(),
            edges,
            wishes: Vec::new(),
            trunks: Vec::new(),
        };
        let mut cases: Vec<_> = (0..all.edges.len())
            .filter(|&link| graph.successors(all.edges[link].0).len() > 1)
            .collect();
        if cases.is_empty() {
            return all;
        }
        let (loops, dominators) = (Loops::of(&graph), Dominators::of(&graph));
        let stays_with = |switch: usize, node: usize| {
            loops
                .innermost(switch)
                .is_none_or(|id| loops.contains(id, node))
        };
        // A case that something else falls into, or that leaves the loop, has its place already.
        cases.retain(|&link| {
            let (switch, case) = all.edges[link];
            let entries = graph
                .predecessors(case)
                .iter()
                .filter(|&&from| !loops.is_back_edge(from, case));
            entries.eq([&switch]) && stays_with(switch, case)
        });
        cases.sort_by_key(|&link| (all.edges[link].0, diagram.rank(all.edges[link].1)));
        // For a case, its switch and the junction or arm that follows it.
        let mut next = vec![None; graph.node_count()];
        for cases in cases.chunk_by(|&a, &b| diagram.links[a].from == diagram.links[b].from) {
            if cases.len() < FEWEST {
                let long: Vec<_> = cases
                    .iter()
                    .map(|&link| all.edges[link])
                    .filter(|&(_, arm)| dominators.count(arm) >= LONG)
                    .collect();
                long.windows(2)
                    .for_each(|arms| next[arms[0].1] = Some(arms[1]));
                continue;
            }
            let (mut above, mut trunk) = (all.edges[cases[0]].0, Vec::new());
            for (n, &link) in cases.iter().enumerate() {
                trunk.push((all.edges.len(), link));
                all.edges.push((above, all.nodes));
                (above, all.edges[link].0) = (all.nodes, all.nodes);
                all.nodes += 1;
                next[all.edges[link].1] =
                    (n + 1 < cases.len()).then_some((diagram.links[link].from, all.nodes));
            }
            all.trunks.push(trunk);
        }
        // For each node, the nearest such case that dominates it.
        let mut case = vec![None; graph.node_count()];
        for &node in dominators.top_down() {
            case[node] = next[node]
                .map(|_| node)
                .or_else(|| case[dominators.immediate(node)?]);
            let cases =
                std::iter::successors(case[node], |&inner| case[dominators.immediate(inner)?]);
            let junctions = cases
                .take(DEEPEST)
                .filter_map(|case| next[case])
                .filter(|&(switch, _)| stays_with(switch, node));
            all.wishes
                .extend(junctions.map(|(_, junction)| (node, junction)));
        }
        all
    }

    /// Turns the routes of `edges` into those of the diagram's links.
    pub fn join(&self, routes: &mut Vec<Vec<Point>>) {
        for trunk in &self.trunks {
            let mut so_far = Vec::new();
            for &(piece, link) in trunk {
                extend(&mut so_far, &routes[piece]);
                let branch = std::mem::replace(&mut routes[link], so_far.clone());
                extend(&mut routes[link], &branch);
            }
        }
        routes.truncate(self.edges.len() - self.trunks.iter().map(Vec::len).sum::<usize>());
    }
}

/// Goes on along `more`, keeping only the points where the route turns.
fn extend(route: &mut Vec<Point>, more: &[Point]) {
    for &point in more {
        if let [.., before, last] = route[..]
            && before.x == last.x
            && last.x == point.x
        {
            route.pop();
        }
        route.push(point);
    }
}
