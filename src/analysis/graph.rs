//! A directed graph in two flat arrays, and the searches that the analyses share.

use petgraph::graph::{DiGraph, NodeIndex};

#[derive(Clone, Debug)]
struct Adjacency {
    starts: Vec<usize>,
    nodes: Vec<usize>,
}

impl Adjacency {
    fn new(count: usize, pairs: impl DoubleEndedIterator<Item = (usize, usize)> + Clone) -> Self {
        let mut starts = vec![0; count + 1];
        pairs.clone().for_each(|(from, _)| starts[from] += 1);
        (1..=count).for_each(|node| starts[node] += starts[node - 1]);
        let mut nodes = vec![0; starts[count]];
        for (from, to) in pairs.rev() {
            starts[from] -= 1;
            nodes[starts[from]] = to;
        }
        Adjacency { starts, nodes }
    }

    fn of(&self, node: usize) -> &[usize] {
        &self.nodes[self.starts[node]..self.starts[node + 1]]
    }
}

/// Neighbours keep the order, and the repeats, of the edges given.
#[derive(Clone, Debug)]
pub struct Graph {
    forward: Adjacency,
    backward: Adjacency,
}

impl Graph {
    pub fn new(nodes: usize, edges: &[(usize, usize)]) -> Graph {
        Graph {
            forward: Adjacency::new(nodes, edges.iter().copied()),
            backward: Adjacency::new(nodes, edges.iter().map(|&(from, to)| (to, from))),
        }
    }

    pub fn node_count(&self) -> usize {
        self.forward.starts.len() - 1
    }

    pub fn successors(&self, node: usize) -> &[usize] {
        self.forward.of(node)
    }

    pub fn predecessors(&self, node: usize) -> &[usize] {
        self.backward.of(node)
    }

    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.node_count())
            .flat_map(|from| self.successors(from).iter().map(move |&to| (from, to)))
    }

    /// The strongly connected sets that hold a cycle, each sorted, in the order of their first nodes.
    pub fn cycles(&self) -> Vec<Vec<usize>> {
        let edges = self.edges().map(|(from, to)| (from as u32, to as u32));
        // Of petgraph's two algorithms, this is the one that does not recurse.
        let sets = petgraph::algo::kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges));
        let mut cycles: Vec<Vec<usize>> = sets
            .into_iter()
            .map(|set| set.into_iter().map(NodeIndex::index).collect::<Vec<_>>())
            .filter(|set| set.len() > 1 || self.successors(set[0]).contains(&set[0]))
            .collect();
        cycles.iter_mut().for_each(|set| set.sort_unstable());
        cycles.sort_unstable();
        cycles
    }
}

/// A depth-first search that takes a node's last successor first, as LLVM's cycle analysis does.
#[derive(Clone, Debug)]
pub struct Search {
    pub preorder: Vec<usize>,
    /// Each node's place in `preorder`; `usize::MAX` if it was not reached.
    pub number: Vec<usize>,
    /// A root is its own parent.
    pub parent: Vec<usize>,
    pub descendants: Vec<usize>,
}

impl Search {
    pub fn new(graph: &Graph, roots: impl IntoIterator<Item = usize>) -> Search {
        let count = graph.node_count();
        let (mut preorder, mut number, mut parent) =
            (Vec::new(), vec![usize::MAX; count], vec![0; count]);
        let mut stack = Vec::new();
        for root in roots {
            stack.push((root, root));
            while let Some((from, node)) = stack.pop() {
                if number[node] == usize::MAX {
                    (number[node], parent[node]) = (preorder.len(), from);
                    preorder.push(node);
                    stack.extend(graph.successors(node).iter().map(|&next| (node, next)));
                }
            }
        }
        let mut descendants = vec![0; count];
        for &node in preorder.iter().rev().filter(|&&node| parent[node] != node) {
            descendants[parent[node]] += descendants[node] + 1;
        }
        Search {
            preorder,
            number,
            parent,
            descendants,
        }
    }

    pub fn reached(&self, node: usize) -> bool {
        self.number[node] != usize::MAX
    }

    /// A reached node is its own ancestor.
    pub fn is_ancestor(&self, ancestor: usize, node: usize) -> bool {
        let first = self.number[ancestor];
        self.reached(ancestor)
            && (first..=first + self.descendants[ancestor]).contains(&self.number[node])
    }
}
