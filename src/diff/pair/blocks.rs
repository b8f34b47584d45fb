//! Pairs blocks by what they hold and by how they are connected.
//!
//! Statements whose fingerprint occurs once in each function nominate their blocks. The best
//! candidate is paired first, and each pair nominates its neighbours, so that blocks with nothing
//! distinctive in them are reached from those that have.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::Pairs;
use super::flow::Flow;
use crate::diff::body::{NONE, Order, Role};
use crate::diff::key::{self, Key, mix};
use crate::diff::sequence::unique;

/// The score of equal content, and of a neighbourhood that agrees in full.
const FULL: u32 = 1000;
/// Below this, two blocks are better shown as one removed and one added.
const ENOUGH: u32 = 400;
/// A guess between twins waits for all that scores more than this, which may tell them apart.
const GUESS: u32 = 800;
/// Of a block with many neighbours, only so many are consulted, or tried against each other.
const NEIGHBOURS: usize = 12;

struct Side<'a> {
    flow: &'a Flow<'a>,
    predecessors: Vec<Vec<u32>>,
    /// For each block, sorted: keys of its statements at four levels of detail.
    features: Vec<Vec<Key>>,
    content: Vec<Key>,
    /// Another block has the same content.
    has_twin: Vec<bool>,
}

impl<'a> Side<'a> {
    fn new(flow: &'a Flow<'a>) -> Self {
        let body = flow.body;
        let mut predecessors = vec![Vec::new(); body.blocks.len()];
        let mut features = vec![Vec::new(); body.blocks.len()];
        for (block, index) in body.blocks.iter().zip(0..) {
            for &next in &block.successors {
                predecessors[next as usize].push(index);
            }
        }
        for (statement, index) in body.statements.iter().zip(0..) {
            if !matches!(statement.role, Role::Instruction | Role::Case) {
                continue;
            }
            let near = mix(flow.near[index as usize], statement.exact);
            features[statement.block as usize].extend([
                statement.opcode,
                statement.shape,
                near,
                !flow.whole[index as usize],
            ]);
            if statement.order == Order::Entries {
                // What a block hands to a PHI often is all that sets it apart.
                let atoms = body.atoms_of(index).iter().filter(|atom| atom.is_code());
                let mut sources = flow.sources(index).iter();
                let mut value = statement.opcode;
                for atom in atoms.filter(|atom| atom.slot > 0) {
                    let source = atom.is_operand().then(|| sources.next()).flatten();
                    match source.filter(|it| it.statement != NONE) {
                        Some(label) if body.statement(label.statement).role == Role::Label => {
                            features[body.statement(label.statement).block as usize].push(value);
                            value = statement.opcode;
                        }
                        Some(it) => {
                            value = key::ordered([
                                value,
                                flow.near[it.statement as usize],
                                it.result.into(),
                            ])
                        }
                        None => value = mix(value, atom.blind()),
                    }
                }
            }
        }
        features.iter_mut().for_each(|keys| keys.sort_unstable());
        let content = Vec::from_iter(features.iter().map(|it| key::ordered(it.iter().copied())));
        let mut has_twin = vec![true; content.len()];
        let keyed = || content.iter().copied().zip(0..);
        for (block, _) in unique(keyed(), keyed()) {
            has_twin[block as usize] = false;
        }
        Self {
            flow,
            predecessors,
            features,
            content,
            has_twin,
        }
    }

    fn neighbours(&self, block: u32) -> [&[u32]; 2] {
        [
            &self.flow.body.block(block).successors,
            &self.predecessors[block as usize],
        ]
    }

    /// A block's content together with that of its neighbours.
    fn surroundings(&self, block: u32) -> Key {
        let content = |&block: &u32| self.content[block as usize];
        let around = (self.neighbours(block)).map(|list| key::unordered(list.iter().map(content)));
        key::ordered([content(&block), around[0], around[1]])
    }
}

struct Search<'a> {
    sides: [Side<'a>; 2],
    pairs: Pairs,
    /// For each pair that was ever nominated: how alike they are, and the bonuses so far.
    evidence: FxHashMap<(u32, u32), (u32, u32)>,
    /// For each block of A, the blocks that it has a bonus with.
    favourites: Vec<Vec<u32>>,
    candidates: BinaryHeap<Candidate>,
}

/// The greatest is paired first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// Its score, but no more than `GUESS` if a twin of either block would do as well.
    priority: u32,
    score: u32,
    blocks: Reverse<(u32, u32)>,
}

pub fn pair(flows: &[Flow; 2]) -> Pairs {
    let counts = flows.each_ref().map(|flow| flow.body.blocks.len());
    let mut search = Search {
        sides: flows.each_ref().map(Side::new),
        pairs: Pairs::new(counts[0], counts[1]),
        evidence: FxHashMap::default(),
        favourites: vec![Vec::new(); counts[0]],
        candidates: BinaryHeap::new(),
    };
    // What comes before the code, what comes after it, and the entry.
    search.join(0, 0);
    search.join(counts[0] as u32 - 1, counts[1] as u32 - 1);
    search.join(1, 1);
    search.nominate_unique(|side, block| side.surroundings(block), FULL / 2);
    search.nominate_by_statements();
    search.settle();
    search.nominate_unique(|side, block| side.content[block as usize], 0);
    search.settle();

    // What is left has no paired neighbour to go by: dead code, mostly.
    let [a, b] = counts.map(|count| Vec::from_iter(0..count as u32));
    for (x, y) in search.zip_equal(&a, &b) {
        if search.pairs.are_free(x, y) && search.stands_alone(x, y) {
            search.join(x, y);
            search.settle();
        }
    }
    search.pairs
}

impl Search<'_> {
    fn free(&self, side: usize, blocks: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let is_free = |&block: &u32| self.pairs.shared(side, block).is_none();
        blocks.into_iter().filter(is_free).collect()
    }

    fn nominate_unique(&mut self, key_of: impl Fn(&Side, u32) -> Key, bonus: u32) {
        let [a, b] = [0, 1].map(|index| {
            let side = &self.sides[index];
            let blocks = self.free(index, 0..side.content.len() as u32);
            Vec::from_iter(blocks.into_iter().map(|block| (key_of(side, block), block)))
        });
        for (x, y) in unique(a, b) {
            self.nominate(x, y, bonus);
        }
    }

    fn nominate_by_statements(&mut self) {
        let flows = [self.sides[0].flow, self.sides[1].flow];
        let mut nominees = Vec::new();
        let fingerprints: [fn(&Flow, usize) -> Key; 3] = [
            |flow, index| flow.whole[index],
            |flow, index| mix(flow.deep[index], flow.used[index]),
            // Assembly has no data flow to go by, so a run of statements stands in for it.
            |flow, index| {
                let run = flow.body.statements[index..].iter().take(4);
                key::ordered(run.map(|statement| statement.shape))
            },
        ];
        for fingerprint in fingerprints {
            let [a, b] = flows.map(|flow| {
                let is_code = |&it: &u32| flow.body.statement(it).role == Role::Instruction;
                (flow.indices().filter(is_code)).map(move |it| (fingerprint(flow, it as usize), it))
            });
            let block = |side: usize, statement| flows[side].body.statement(statement).block;
            nominees.extend((unique(a, b).into_iter()).map(|(s, t)| (block(0, s), block(1, t))));
        }
        nominees.sort_unstable();
        for votes in nominees.chunk_by(|p, q| p == q) {
            let (x, y) = votes[0];
            let size = self.sides[0].features[x as usize]
                .len()
                .max(self.sides[1].features[y as usize].len());
            // Four features and up to three votes for each statement.
            self.nominate(x, y, (votes.len() * FULL as usize / 2 / size.max(8)) as u32);
        }
    }

    fn nominate(&mut self, x: u32, y: u32, bonus: u32) {
        if !self.pairs.are_free(x, y) {
            return;
        }
        let [a, b] = &self.sides;
        let alike = || (overlap(&a.features[x as usize], &b.features[y as usize]), 0);
        let (likeness, bonuses) = self.evidence.entry((x, y)).or_insert_with(alike);
        let favourites = &mut self.favourites[x as usize];
        if *bonuses == 0 && bonus > 0 && favourites.len() < NEIGHBOURS {
            favourites.push(y);
        }
        *bonuses = FULL.min(*bonuses + bonus);
        let (likeness, bonus) = (*likeness, *bonuses);
        // That two short blocks look alike says little.
        let size = a.features[x as usize]
            .len()
            .min(b.features[y as usize].len()) as u32;
        let score = likeness * (size + 4) / (size + 12) + self.agreement(x, y) + bonus;
        if score >= ENOUGH {
            let is_guess = bonus == 0 && (a.has_twin[x as usize] || b.has_twin[y as usize]);
            self.candidates.push(Candidate {
                priority: if is_guess { score.min(GUESS) } else { score },
                score,
                blocks: Reverse((x, y)),
            });
        }
    }

    /// How far the blocks round `x` are paired with those round `y`.
    fn agreement(&self, x: u32, y: u32) -> u32 {
        let lists = self.sides[0]
            .neighbours(x)
            .into_iter()
            .zip(self.sides[1].neighbours(y));
        let shares = lists.map(|(xs, ys)| {
            let (xs, ys) = (
                &xs[..xs.len().min(NEIGHBOURS)],
                &ys[..ys.len().min(NEIGHBOURS)],
            );
            let partner = |&next: &u32| {
                if next == x {
                    Some(y)
                } else {
                    self.pairs.in_b(next)
                }
            };
            let shared = xs.iter().filter_map(partner).filter(|it| ys.contains(it));
            match xs.len().max(ys.len()) {
                0 => FULL / 4,
                most => FULL / 2 * shared.count() as u32 / most as u32,
            }
        });
        shares.sum()
    }

    fn join(&mut self, x: u32, y: u32) {
        if !self.pairs.join(x, y) {
            return;
        }
        for direction in 0..2 {
            let xs = self.sides[0].neighbours(x)[direction].to_vec();
            let ys = self.sides[1].neighbours(y)[direction].to_vec();
            if direction == 0 && xs.len() == ys.len() {
                // The same arm of a branch.
                for (&x, &y) in xs.iter().zip(&ys) {
                    self.nominate(x, y, FULL / 8);
                }
            }
            let (xs, ys) = (self.free(0, xs), self.free(1, ys));
            if xs.len().max(ys.len()) <= NEIGHBOURS {
                for (&x, &y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
                    self.nominate(x, y, 0);
                }
            } else {
                let favourites = xs
                    .iter()
                    .flat_map(|&x| self.favourites[x as usize].iter().map(move |&y| (x, y)));
                for (x, y) in Vec::from_iter(favourites.chain(self.zip_equal(&xs, &ys))) {
                    self.nominate(x, y, 0);
                }
            }
        }
    }

    fn settle(&mut self) {
        while let Some(Candidate {
            blocks: Reverse((x, y)),
            ..
        }) = self.candidates.pop()
        {
            self.join(x, y);
        }
    }

    /// Pairs the first free block of `xs` with the first of `ys` that has its content, and so on.
    fn zip_equal(&self, xs: &[u32], ys: &[u32]) -> Vec<(u32, u32)> {
        let mut waiting: FxHashMap<Key, Vec<u32>> = FxHashMap::default();
        for y in self.free(1, ys.iter().rev().copied()) {
            let content = self.sides[1].content[y as usize];
            waiting.entry(content).or_default().push(y);
        }
        let partner = |x: u32| {
            Some((
                x,
                waiting.get_mut(&self.sides[0].content[x as usize])?.pop()?,
            ))
        };
        (self
            .free(0, xs.iter().copied())
            .into_iter()
            .filter_map(partner))
        .collect()
    }

    /// Whether no paired predecessor speaks against pairing the two.
    fn stands_alone(&self, x: u32, y: u32) -> bool {
        [x, y].into_iter().enumerate().all(|(side, block)| {
            let predecessors = &self.sides[side].predecessors[block as usize];
            (predecessors.iter()).all(|&it| self.pairs.shared(side, it).is_none())
        })
    }
}

/// Dice's coefficient of two sorted bags, out of `FULL`.
pub fn overlap(a: &[Key], b: &[Key]) -> u32 {
    let (mut i, mut j, mut shared) = (0, 0, 0);
    while i < a.len() && j < b.len() {
        match a[i].cmp(&b[j]) {
            Ordering::Less => i += 1,
            Ordering::Greater => j += 1,
            Ordering::Equal => (i, j, shared) = (i + 1, j + 1, shared + 2),
        }
    }
    (shared * FULL as usize)
        .checked_div(a.len() + b.len())
        .map_or(FULL, |share| share as u32)
}
