//! A function's control flow: its graph, dominators, post-dominators and loops, found together.

use super::dominators::Dominators;
use super::graph::Graph;
use super::loops::Loops;
use crate::listing::{BlockId, FunctionId, Ids, Listing};

#[derive(Clone, Debug)]
pub struct Flow {
    pub function: FunctionId,
    pub blocks: Ids<BlockId>,
    /// Edges to blocks that do not exist are left out.
    pub graph: Graph,
    pub dominators: Dominators,
    pub post_dominators: Dominators,
    pub loops: Loops,
}

impl Flow {
    pub fn of(listing: &Listing, function: FunctionId) -> Flow {
        let graph = Self::graph(listing, function);
        Flow {
            function,
            blocks: listing[function].blocks,
            dominators: Dominators::of(&graph),
            post_dominators: Dominators::post(&graph),
            loops: Loops::of(&graph),
            graph,
        }
    }

    /// The graph alone.
    pub fn graph(listing: &Listing, function: FunctionId) -> Graph {
        let blocks = listing[function].blocks;
        let edges = blocks.iter().enumerate().flat_map(|(from, block)| {
            listing
                .edges(block)
                .iter()
                .filter_map(move |edge| Some((from, blocks.position(edge.to?)?)))
        });
        Graph::new(blocks.len(), &edges.collect::<Vec<_>>())
    }

    /// The number of one of this function's blocks.
    pub fn number(&self, block: BlockId) -> usize {
        block.index() - self.blocks.start.index()
    }

    /// The innermost loop that a block's branch can leave.
    pub fn loop_left_by(&self, block: usize) -> Option<usize> {
        let leaves = |&id: &usize| {
            self.graph
                .successors(block)
                .iter()
                .any(|&to| !self.loops.contains(id, to))
        };
        self.loops.innermost(block).filter(leaves)
    }
}
