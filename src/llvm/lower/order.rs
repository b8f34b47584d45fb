//! The order of a function's blocks: each loop in one piece, and every edge forward but those that
//! go round a loop. These all pass through the loop's end, where a lane waits for the slower ones.
//! A block comes after those that dominate it, in irreducible graphs too.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::DfsPostOrder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Item {
    Block(usize),
    /// The end of the loop with this header.
    End(usize),
}

/// The blocks that block 0 reaches.
pub(super) fn order(successors: &[Vec<usize>]) -> Vec<Item> {
    enum Work {
        /// Blocks that all reach each other.
        Cycle(Vec<usize>),
        End(usize),
    }
    let mut whole = DiGraphMap::<usize, ()>::new();
    whole.add_node(0);
    whole.extend(
        successors
            .iter()
            .enumerate()
            .flat_map(|(from, all)| all.iter().map(move |&to| (from, to))),
    );
    let (mut finished, mut reached) = (vec![0; successors.len()], Vec::new());
    let mut walk = DfsPostOrder::new(&whole, 0);
    while let Some(block) = walk.next(&whole) {
        finished[block] = reached.len();
        reached.push(block);
    }
    let (mut items, mut work) = (Vec::new(), vec![Work::Cycle(reached)]);
    while let Some(next) = work.pop() {
        let blocks = match next {
            Work::End(header) => {
                items.push(Item::End(header));
                continue;
            }
            Work::Cycle(blocks) => blocks,
        };
        let header = *blocks
            .iter()
            .max_by_key(|&&block| finished[block])
            .expect("no cycle is empty");
        items.push(Item::Block(header));
        if blocks
            .iter()
            .any(|&block| whole.contains_edge(block, header))
        {
            work.push(Work::End(header));
        }
        let mut rest = DiGraphMap::<usize, ()>::new();
        for &block in blocks.iter().filter(|&&block| block != header) {
            rest.add_node(block);
        }
        for &from in blocks.iter().filter(|&&block| block != header) {
            for &to in &successors[from] {
                if rest.contains_node(to) {
                    rest.add_edge(from, to, ());
                }
            }
        }
        // They come last first, as the stack wants them.
        work.extend(kosaraju_scc(&rest).into_iter().map(Work::Cycle));
    }
    items
}

#[cfg(test)]
mod tests {
    use super::Item::{Block, End};

    #[test]
    fn an_exit_follows_its_loop() {
        let graph = [vec![1], vec![2, 3], vec![], vec![3, 1], vec![2]];
        assert_eq!(
            super::order(&graph),
            [Block(0), Block(1), Block(3), End(3), End(1), Block(2)]
        );
    }
}
