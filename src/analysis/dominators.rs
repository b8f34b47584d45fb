//! Dominators and post-dominators, by the semi-NCA algorithm.
//!
//! A node's immediate dominator is the nearest common ancestor, in the tree built so far, of its
//! search parent and its semi-dominator. Semi-dominators come from a forest with path compression.

use super::graph::{Graph, Search};

#[derive(Clone, Debug)]
pub struct Dominators {
    /// A search of the dominator tree.
    tree: Search,
    /// Nodes from here on are not the caller's: the exit that post-dominators add.
    real: usize,
}

impl Dominators {
    /// Dominators from node 0.
    pub fn of(graph: &Graph) -> Dominators {
        Self::from_root(
            graph,
            (graph.node_count() > 0).then_some(0),
            graph.node_count(),
        )
    }

    /// Post-dominators. A loop with no way out counts as left from its last block.
    pub fn post(graph: &Graph) -> Dominators {
        let exit = graph.node_count();
        let mut edges: Vec<_> = graph.edges().map(|(from, to)| (to, from)).collect();
        edges.extend(
            (0..exit)
                .filter(|&node| graph.successors(node).is_empty())
                .map(|node| (exit, node)),
        );
        for cycle in graph.cycles() {
            let mut successors = cycle.iter().flat_map(|&node| graph.successors(node));
            if successors.all(|next| cycle.binary_search(next).is_ok()) {
                edges.push((exit, cycle[cycle.len() - 1]));
            }
        }
        Self::from_root(&Graph::new(exit + 1, &edges), Some(exit), exit)
    }

    fn from_root(graph: &Graph, root: Option<usize>, real: usize) -> Dominators {
        let search = Search::new(graph, root);
        // Everything below is indexed by, and holds, preorder numbers.
        let count = search.preorder.len();
        let mut immediate: Vec<_> = search
            .preorder
            .iter()
            .map(|&node| search.number[search.parent[node]])
            .collect();
        let mut ancestor = immediate.clone();
        let mut semi: Vec<_> = (0..count).collect();
        let mut least = semi.clone();
        let mut path = Vec::new();
        for node in (1..count).rev() {
            for &from in graph
                .predecessors(search.preorder[node])
                .iter()
                .filter(|&&from| search.reached(from))
            {
                let from = search.number[from];
                let mut at = from;
                while at > node && ancestor[at] > node {
                    path.push(at);
                    at = ancestor[at];
                }
                while let Some(below) = path.pop() {
                    least[below] = least[below].min(least[at]);
                    ancestor[below] = ancestor[at];
                    at = below;
                }
                semi[node] = semi[node].min(least[from]);
            }
            least[node] = semi[node];
        }
        for node in 1..count {
            while immediate[node] > semi[node] {
                immediate[node] = immediate[immediate[node]];
            }
        }
        let edges: Vec<_> = (1..count)
            .map(|node| (search.preorder[immediate[node]], search.preorder[node]))
            .collect();
        Dominators {
            tree: Search::new(&Graph::new(graph.node_count(), &edges), root),
            real,
        }
    }

    /// The nodes that are reached, each after its dominators.
    pub fn top_down(&self) -> impl Iterator<Item = &usize> {
        self.tree.preorder.iter().filter(|&&node| node < self.real)
    }

    /// How many nodes a node dominates, itself included.
    pub fn count(&self, node: usize) -> usize {
        self.tree.descendants[node] + 1
    }

    pub fn reaches(&self, node: usize) -> bool {
        self.tree.reached(node)
    }

    pub fn immediate(&self, node: usize) -> Option<usize> {
        Some(self.tree.parent[node])
            .filter(|&parent| self.reaches(node) && parent != node && parent < self.real)
    }

    /// A node dominates itself. Nothing dominates an unreachable node.
    pub fn dominates(&self, dominator: usize, node: usize) -> bool {
        self.tree.is_ancestor(dominator, node)
    }
}
