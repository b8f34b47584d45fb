//! Decides which block and statement of A is which of B.
//!
//! Everything here is heuristic, and nothing here can make two different functions compare equal:
//! a pairing is only a proposal, which `rows` then checks atom by atom. A poor pairing gives a
//! longer diff, never a shorter one than the truth.

mod blocks;
mod flow;
mod revise;
mod statements;

use super::body::{Body, NONE};
pub use blocks::overlap;
use flow::Flow;

/// A one-to-one relation between some indices of A and some of B.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pairs {
    forward: Vec<u32>,
    backward: Vec<u32>,
}

impl Pairs {
    pub fn new(in_a: usize, in_b: usize) -> Self {
        Self {
            forward: vec![NONE; in_a],
            backward: vec![NONE; in_b],
        }
    }

    /// Pairs the two, unless one of them is taken.
    pub fn join(&mut self, a: u32, b: u32) -> bool {
        let free = self.are_free(a, b);
        if free {
            self.forward[a as usize] = b;
            self.backward[b as usize] = a;
        }
        free
    }

    /// Frees the two, and their partners.
    fn release(&mut self, a: u32, b: u32) {
        for (a, b) in [self.in_b(a).map(|b| (a, b)), self.in_a(b).map(|a| (a, b))]
            .into_iter()
            .flatten()
        {
            self.forward[a as usize] = NONE;
            self.backward[b as usize] = NONE;
        }
    }

    pub fn are_free(&self, a: u32, b: u32) -> bool {
        self.in_b(a).is_none() && self.in_a(b).is_none()
    }

    pub fn in_b(&self, a: u32) -> Option<u32> {
        self.forward.get(a as usize).copied().filter(|&b| b != NONE)
    }

    pub fn in_a(&self, b: u32) -> Option<u32> {
        self.backward
            .get(b as usize)
            .copied()
            .filter(|&a| a != NONE)
    }

    /// The index in B of the pair that `index` of this side (0 for A, 1 for B) belongs to. It
    /// serves as a name for the pair that both sides agree on.
    pub fn shared(&self, side: usize, index: u32) -> Option<u32> {
        match side {
            0 => self.in_b(index),
            _ => self.in_a(index).map(|_| index),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..self.forward.len() as u32).filter_map(|a| Some((a, self.in_b(a)?)))
    }
}

#[derive(Clone, Debug)]
pub struct Pairing {
    pub blocks: Pairs,
    pub statements: Pairs,
}

/// Pairings worth trying, the cheapest to find first; each is worked out only when asked for.
///
/// The first two pair by position. They are exact for functions that are the same, or that were
/// edited in place, however alike their parts look. The others pair by content.
pub fn proposals<'a>(a: &'a Body, b: &'a Body) -> impl Iterator<Item = Pairing> + 'a {
    let walks = [a.walk(), b.walk()];
    let by_walk = zip_blocks(a, b, &walks[0], &walks[1]).filter(|pairs| same_edges(a, b, pairs));
    let layout: Vec<u32> = (0..a.blocks.len() as u32).collect();
    let by_layout = zip_blocks(a, b, &layout, &layout).filter(|it| Some(it) != by_walk.as_ref());

    let positional = [by_walk.clone(), by_layout].into_iter().flatten();
    let by_content = std::iter::once_with(move || {
        let flows = [Flow::new(a, &walks[0]), Flow::new(b, &walks[1])];
        let similar = blocks::pair(&flows);
        let by_walk = by_walk.filter(|pairs| *pairs != similar);
        let in_place = zip_statements(a, b, similar.clone());
        let by_flow = std::iter::once(similar).chain(by_walk);
        by_flow
            .map(move |blocks| Pairing {
                statements: statements::pair(&flows, &blocks),
                blocks,
            })
            .chain(in_place)
    });
    positional
        .filter_map(|blocks| zip_statements(a, b, blocks))
        .chain(by_content.flatten())
}

fn zip_blocks(a: &Body, b: &Body, order_a: &[u32], order_b: &[u32]) -> Option<Pairs> {
    (a.blocks.len() == b.blocks.len()).then(|| {
        let mut pairs = Pairs::new(a.blocks.len(), b.blocks.len());
        for (&x, &y) in order_a.iter().zip(order_b) {
            pairs.join(x, y);
        }
        pairs
    })
}

fn same_edges(a: &Body, b: &Body, blocks: &Pairs) -> bool {
    blocks.iter().all(|(x, y)| {
        let mapped = a.block(x).successors.iter().map(|&next| blocks.in_b(next));
        mapped.eq(b.block(y).successors.iter().copied().map(Some))
    })
}

/// Pairs statements by position, if paired blocks are equally long.
fn zip_statements(a: &Body, b: &Body, blocks: Pairs) -> Option<Pairing> {
    let mut statements = Pairs::new(a.statements.len(), b.statements.len());
    statements.join(0, 0);
    for (x, y) in blocks.iter() {
        let (xs, ys) = (&a.block(x).statements, &b.block(y).statements);
        if xs.len() != ys.len() {
            return None;
        }
        for (s, t) in xs.clone().zip(ys.clone()) {
            if a.statement(s).role == b.statement(t).role {
                statements.join(s, t);
            }
        }
    }
    Some(Pairing { blocks, statements })
}
