//! Gives each node a layer, so that all edges but back edges point down.
//!
//! A layer is the length of the longest path to the node, with two more rules that make a loop one
//! band of the picture: what follows a loop lies below all of it, and what enters it, even by a side
//! entry, lies above its header. With each loop shrunk to a point the graph is acyclic, so the rules
//! never conflict.

use crate::analysis::graph::Graph;
use crate::analysis::loops::Loops;

/// The layer of each node, followed by the last layer of each loop. `wishes` are further pairs of a
/// node and one to go below it; they are dropped if they cannot all be met.
pub(super) fn assign(graph: &Graph, loops: &Loops, wishes: &[(usize, usize)]) -> Vec<usize> {
    let nodes = graph.node_count();
    let end = |id: usize| nodes + id;
    let mut rules = wishes.to_vec();
    for (from, to) in graph.edges() {
        let above = loops.between(from, to).map_or(from, end);
        if !loops.is_back_edge(from, to) {
            rules.push((
                above,
                loops
                    .between(to, from)
                    .map_or(to, |id| loops.all[id].header),
            ));
        }
    }
    rules.extend((0..nodes).filter_map(|node| Some((node, end(loops.innermost(node)?)))));
    rules.extend(
        loops
            .all
            .iter()
            .enumerate()
            .filter_map(|(id, inner)| Some((end(id), end(inner.parent?)))),
    );
    let rules = Graph::new(end(loops.all.len()), &rules);
    let mut waiting: Vec<_> = (0..rules.node_count())
        .map(|node| rules.predecessors(node).len())
        .collect();
    let mut ready: Vec<_> = (0..nodes).filter(|&node| waiting[node] == 0).collect();
    let mut layers = vec![0; rules.node_count()];
    while let Some(above) = ready.pop() {
        for &below in rules.successors(above) {
            layers[below] = layers[below].max(layers[above] + usize::from(below < nodes));
            waiting[below] -= 1;
            if waiting[below] == 0 {
                ready.push(below);
            }
        }
    }
    let met = wishes.is_empty() || waiting.iter().all(|&left| left == 0);
    if met {
        layers
    } else {
        assign(graph, loops, &[])
    }
}
