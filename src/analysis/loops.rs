//! The forest of loops, irreducible ones included: what LLVM calls cycles.
//!
//! A header is the target of an edge from one of its descendants in a depth-first search, and its
//! loop is the descendants that reach it. Headers are taken innermost first, and a finished loop
//! stands for all its blocks, so each block is walked once. A loop that can be entered at a second
//! block is irreducible; the others are exactly the natural loops.
//!
//! An edge can be part of a loop only if the header is above both its ends. So it is held back until
//! their nearest common ancestor is reached, and then leads to whatever holds its target by that time
//! (Ramalingam's remedy). That keeps even a tangle of irreducible loops near linear.

use super::graph::{Graph, Search};

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: usize,
    /// It is also entered at a block other than its header.
    pub irreducible: bool,
    /// An index into [`Loops::all`], always greater than this loop's own.
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: usize,
    /// How many blocks it has, with those of inner loops.
    pub size: usize,
    /// Some loop round it, chosen so that a climb of any height takes a logarithmic number of leaps.
    leap: usize,
}

#[derive(Clone, Debug)]
pub struct Loops {
    /// Inner loops come before the loops round them.
    pub all: Vec<Loop>,
    innermost: Vec<Option<usize>>,
    /// For each block, the outermost loop that is entered there though it is not its header.
    side_entry: Vec<Option<usize>>,
    nesting: Search,
}

impl Loops {
    /// Loops among unreachable blocks are found too, so that without its back edges any graph is acyclic.
    pub fn of(graph: &Graph) -> Loops {
        let count = graph.node_count();
        let search = Search::new(graph, 0..count);
        let held = edges_by_ancestor(graph, &search);
        let mut all: Vec<Loop> = Vec::new();
        let (mut innermost, mut side_entry) = (vec![None; count], vec![None; count]);
        // For each block, the header of some loop round it, or itself: a union-find forest.
        let mut outer: Vec<usize> = (0..count).collect();
        let mut predecessors = vec![Vec::new(); count];
        for &header in search.preorder.iter().rev() {
            for &(from, to) in &held[header] {
                let holder = outermost(&mut outer, to);
                predecessors[holder].push(from);
                if holder != to {
                    side_entry[to] = innermost[holder];
                }
            }
            let mut work = std::mem::take(&mut predecessors[header]);
            if work.is_empty() {
                continue;
            }
            let (id, mut size) = (all.len(), 1);
            innermost[header] = Some(id);
            while let Some(block) = work.pop() {
                let block = outermost(&mut outer, block);
                if block != header {
                    outer[block] = header;
                    work.append(&mut predecessors[block]);
                    size += match innermost[block] {
                        Some(inner) => {
                            all[inner].parent = Some(id);
                            all[inner].size
                        }
                        None => 1,
                    };
                    innermost[block].get_or_insert(id);
                }
            }
            all.push(Loop {
                header,
                irreducible: false,
                parent: None,
                depth: 1,
                size,
                leap: id,
            });
        }
        let mut nested = Vec::new();
        for id in (0..all.len()).rev() {
            if let Some(parent) = all[id].parent {
                let (near, far) = (all[parent].leap, all[all[parent].leap].leap);
                let even = all[parent].depth - all[near].depth == all[near].depth - all[far].depth;
                (all[id].depth, all[id].leap) =
                    (all[parent].depth + 1, if even { far } else { parent });
                nested.push((parent, id));
            }
        }
        // A side entry makes every loop irreducible from the first that it does not head, outwards.
        let mut entered = vec![None; all.len()];
        for block in 0..count {
            let first = innermost[block].and_then(|id: usize| {
                if all[id].header == block {
                    all[id].parent
                } else {
                    Some(id)
                }
            });
            first
                .into_iter()
                .for_each(|id| entered[id] = side_entry[block].max(entered[id]));
        }
        for (id, found) in all.iter_mut().enumerate() {
            found.irreducible = entered[id] >= Some(id);
            found
                .parent
                .into_iter()
                .for_each(|parent| entered[parent] = entered[parent].max(entered[id]));
        }
        let nesting = Search::new(&Graph::new(all.len(), &nested), (0..all.len()).rev());
        Loops {
            all,
            innermost,
            side_entry,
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
        let excludes = |id: &usize| !self.contains(*id, outside);
        let mut id = self.innermost[inside].filter(excludes)?;
        while let Some(parent) = self.all[id].parent.filter(excludes) {
            id = Some(self.all[id].leap).filter(excludes).unwrap_or(parent);
        }
        Some(id)
    }

    /// Whether a block is one of the several entries of an irreducible loop.
    pub fn is_irreducible_entry(&self, block: usize) -> bool {
        self.side_entry[block].is_some()
            || self
                .headed_by(block)
                .is_some_and(|id| self.all[id].irreducible)
    }
}

/// The edges, each under the nearest common ancestor of its ends. One that has none, since it comes
/// from an unreachable part of the graph, is left out.
fn edges_by_ancestor(graph: &Graph, search: &Search) -> Vec<Vec<(usize, usize)>> {
    let mut edges = vec![Vec::new(); graph.node_count()];
    let mut path: Vec<usize> = Vec::new();
    for &to in &search.preorder {
        path.truncate(path.partition_point(|&above| search.is_ancestor(above, to)));
        path.push(to);
        for &from in graph.predecessors(to) {
            if let Some(last) = path
                .partition_point(|&above| search.is_ancestor(above, from))
                .checked_sub(1)
            {
                edges[path[last]].push((from, to));
            }
        }
    }
    edges
}

fn outermost(outer: &mut [usize], mut id: usize) -> usize {
    while outer[id] != id {
        outer[id] = outer[outer[id]];
        id = outer[id];
    }
    id
}
