//! The forest of loops, irreducible ones included: what LLVM calls cycles.
//!
//! A header is the target of an edge from one of its descendants in a depth-first search, and its
//! loop is the descendants that reach it. Headers are taken innermost first, and a finished loop
//! stands for all its blocks, so each block is walked once. A loop that can be entered at a second
//! block is irreducible; the others are exactly the natural loops.

use super::graph::{Graph, Search};

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: usize,
    /// Blocks other than the header that are entered from outside.
    pub side_entries: Vec<usize>,
    /// An index into [`Loops::all`], always greater than this loop's own.
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: usize,
    /// How many blocks it has, with those of inner loops.
    pub size: usize,
}

impl Loop {
    pub fn is_irreducible(&self) -> bool {
        !self.side_entries.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct Loops {
    /// Inner loops come before the loops round them.
    pub all: Vec<Loop>,
    innermost: Vec<Option<usize>>,
    nesting: Search,
}

impl Loops {
    /// Loops among unreachable blocks are found too, so that without its back edges any graph is acyclic.
    pub fn of(graph: &Graph) -> Loops {
        let count = graph.node_count();
        let search = Search::new(graph, 0..count);
        let mut root: Vec<_> = (0..count).collect();
        search
            .preorder
            .iter()
            .for_each(|&node| root[node] = root[search.parent[node]]);
        let mut all: Vec<Loop> = Vec::new();
        let mut innermost = vec![None; count];
        // For each loop, some loop round it, or itself: a union-find forest.
        let mut outer: Vec<usize> = Vec::new();
        for &header in search.preorder.iter().rev() {
            let inside = |node: &usize| search.is_ancestor(header, *node);
            let mut work: Vec<_> = graph
                .predecessors(header)
                .iter()
                .copied()
                .filter(inside)
                .collect();
            if work.is_empty() {
                continue;
            }
            let id = all.len();
            let mut new = Loop {
                header,
                side_entries: Vec::new(),
                parent: None,
                depth: 1,
                size: 1,
            };
            outer.push(id);
            innermost[header] = Some(id);
            while let Some(block) = work.pop() {
                let entries = match innermost[block].map(|inner| outermost(&mut outer, inner)) {
                    Some(inner) if inner == id => continue,
                    Some(inner) => {
                        (outer[inner], all[inner].parent) = (id, Some(id));
                        new.size += all[inner].size;
                        (all[inner].header, all[inner].side_entries.as_slice())
                    }
                    None => {
                        innermost[block] = Some(id);
                        new.size += 1;
                        (block, [].as_slice())
                    }
                };
                for &entry in entries.1.iter().chain([&entries.0]) {
                    let from = graph.predecessors(entry);
                    work.extend(from.iter().copied().filter(inside));
                    if from
                        .iter()
                        .any(|from| !inside(from) && root[*from] == root[header])
                    {
                        new.side_entries.push(entry);
                    }
                }
            }
            new.side_entries.sort_unstable();
            all.push(new);
        }
        let mut nested = Vec::new();
        for id in (0..all.len()).rev() {
            if let Some(parent) = all[id].parent {
                all[id].depth = all[parent].depth + 1;
                nested.push((parent, id));
            }
        }
        let nesting = Search::new(&Graph::new(all.len(), &nested), (0..all.len()).rev());
        Loops {
            all,
            innermost,
            nesting,
        }
    }

    pub fn innermost(&self, block: usize) -> Option<usize> {
        self.innermost[block]
    }

    /// The loops that a block is in, from the inside out.
    pub fn around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost[block], |&id| self.all[id].parent)
    }

    pub fn depth(&self, block: usize) -> usize {
        self.innermost[block].map_or(0, |id| self.all[id].depth)
    }

    pub fn contains(&self, id: usize, block: usize) -> bool {
        self.innermost[block].is_some_and(|inner| self.nesting.is_ancestor(id, inner))
    }

    pub fn headed_by(&self, block: usize) -> Option<usize> {
        self.innermost[block].filter(|&id| self.all[id].header == block)
    }

    pub fn is_back_edge(&self, from: usize, to: usize) -> bool {
        self.headed_by(to).is_some_and(|id| self.contains(id, from))
    }

    /// The outermost loop that holds `inside` but not `outside`.
    pub fn between(&self, inside: usize, outside: usize) -> Option<usize> {
        self.around(inside)
            .take_while(|&id| !self.contains(id, outside))
            .last()
    }

    /// Whether a block is one of the several entries of an irreducible loop.
    pub fn is_irreducible_entry(&self, block: usize) -> bool {
        // A side entry of a loop is an entry of every smaller loop that holds it.
        self.around(block)
            .take(2)
            .map(|id| &self.all[id])
            .any(|found| {
                found.is_irreducible()
                    && (found.header == block || found.side_entries.binary_search(&block).is_ok())
            })
    }
}

fn outermost(outer: &mut [usize], mut id: usize) -> usize {
    while outer[id] != id {
        outer[id] = outer[outer[id]];
        id = outer[id];
    }
    id
}
