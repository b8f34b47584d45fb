//! Pairs statements, given the pairs of blocks.
//!
//! Certain evidence goes first: a fingerprint that occurs once on each side. From each pair the
//! pairing spreads along the data flow, to users and to operands, which follows values through
//! reordering. What is left between the pairs of a block is aligned in order. A changed statement
//! is paired too, so that its users stay the same and a change does not cascade.

use std::collections::VecDeque;

use super::Pairs;
use super::flow::Flow;
use crate::diff::body::{NONE, Order, Role};
use crate::diff::key::{self, Key, mix};
use crate::diff::sequence::{align, gaps, in_order, unique};

/// A statement with more operands than this (a wide PHI) is not revisited for each of them.
const MAX_OPERANDS: usize = 32;

/// Where a statement's partner may be.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Block,
    Function,
}

struct Search<'a> {
    flows: &'a [Flow<'a>; 2],
    blocks: &'a Pairs,
    pairs: Pairs,
    /// Pairs from which the pairing has yet to spread.
    fresh: VecDeque<(u32, u32)>,
}

/// What is known of an unpaired statement, for weighing it against those across the gap.
struct Profile {
    role: Role,
    opcode: Key,
    shape: Key,
    exact: Key,
    deep: Key,
    used: Key,
    operands: Option<Key>,
    users: Option<Key>,
}

pub fn pair(flows: &[Flow; 2], blocks: &Pairs) -> Pairs {
    let [a, b] = flows.each_ref().map(|flow| flow.body);
    let mut search = Search {
        flows,
        blocks,
        pairs: Pairs::new(a.statements.len(), b.statements.len()),
        fresh: VecDeque::new(),
    };
    search.join(0, 0);
    for (x, y) in blocks.iter() {
        (search.pairs).join(a.block(x).statements.start, b.block(y).statements.start);
    }

    search.anchor(Reach::Block, |flow, it| mix(flow.whole[it], flow.used[it]));
    search.anchor(Reach::Block, |flow, it| flow.whole[it]);
    search.anchor(Reach::Block, |flow, it| mix(flow.deep[it], flow.used[it]));
    search.spread(Reach::Block);
    search.anchor(Reach::Function, |flow, it| {
        mix(flow.whole[it], flow.used[it])
    });
    search.spread(Reach::Block);
    search.anchor(Reach::Block, |flow, it| flow.deep[it]);
    search.spread(Reach::Block);
    search.fill_gaps(|p, q| p.shape == q.shape && (p.deep == q.deep || agree(p.users, q.users)));
    search.spread(Reach::Block);

    search.fresh.extend(search.pairs.iter());
    search.spread(Reach::Function);
    search.anchor(Reach::Function, |flow, it| {
        mix(flow.deep[it], flow.used[it])
    });
    search.spread(Reach::Function);
    search.anchor_moved_text();
    search.fill_gaps(|p, q| {
        p.opcode == q.opcode || agree(p.operands, q.operands) || agree(p.users, q.users)
    });
    search.spread(Reach::Function);
    for _ in 0..3 {
        if !super::revise::revise(flows, blocks, &mut search.pairs) {
            break;
        }
        search.fill_gaps(|p, q| p.opcode == q.opcode);
    }
    search.pairs
}

fn agree(p: Option<Key>, q: Option<Key>) -> bool {
    p.is_some() && p == q
}

impl Search<'_> {
    fn join(&mut self, s: u32, t: u32) {
        if self.pairs.join(s, t) {
            self.fresh.push_back((s, t));
        }
    }

    /// A key for the place of an unpaired statement, the same for all that it may be paired with.
    fn place(&self, side: usize, index: u32, reach: Reach) -> Option<Key> {
        let statement = self.flows[side].body.statement(index);
        if self.pairs.shared(side, index).is_some() || statement.role == Role::Label {
            return None;
        }
        match reach {
            Reach::Block => self.blocks.shared(side, statement.block).map(Key::from),
            Reach::Function => Some(0),
        }
    }

    fn join_unique(&mut self, reach: Reach, key_of: impl Fn(&Flow, u32) -> Option<Key>) {
        let this = &*self;
        let [a, b] = [0, 1].map(|side| {
            let (flow, key_of) = (&this.flows[side], &key_of);
            (flow.indices()).filter_map(move |it| {
                Some((mix(this.place(side, it, reach)?, key_of(flow, it)?), it))
            })
        });
        for (s, t) in unique(a, b) {
            self.join(s, t);
        }
    }

    fn anchor(&mut self, reach: Reach, fingerprint: fn(&Flow, usize) -> Key) {
        self.join_unique(reach, |flow, it| {
            flow.is_connected(it)
                .then(|| fingerprint(flow, it as usize))
        });
    }

    /// Finds what a scheduler moved in assembly, once the statements in order are paired.
    fn anchor_moved_text(&mut self) {
        self.join_unique(Reach::Block, |flow, it| {
            (!flow.is_connected(it)).then(|| flow.body.statement(it).exact)
        });
    }

    /// A statement's operands: by their pair if they have one, else by their look.
    fn operands(&self, side: usize, index: u32) -> Key {
        let flow = &self.flows[side];
        flow.operands(index, |source| match self.pairs.shared(side, source) {
            Some(pair) => pair.into(),
            None => flow.body.statement(source).shape,
        })
    }

    /// Users are tried first: that two statements do the same to the same values is better
    /// evidence than that they feed the same place.
    fn spread(&mut self, reach: Reach) {
        let mut visited = VecDeque::new();
        loop {
            if let Some((s, t)) = self.fresh.pop_front() {
                self.spread_to_users(s, t, reach);
                visited.push_back((s, t));
            } else if let Some((s, t)) = visited.pop_front() {
                self.spread_to_operands(s, t, reach);
            } else {
                return;
            }
        }
    }

    fn spread_to_users(&mut self, s: u32, t: u32, reach: Reach) {
        let this = &*self;
        let [a, b] = [(0, s), (1, t)].map(|(side, index)| {
            let flow = &this.flows[side];
            let users = flow
                .users(index)
                .chunk_by(|p, q| p == q)
                .map(|same| same[0]);
            users.filter_map(move |user| {
                let place = this.place(side, user, reach)?;
                let shape = flow.body.statement(user).shape;
                (flow.sources(user).len() <= MAX_OPERANDS).then(|| {
                    (
                        key::ordered([place, shape, this.operands(side, user)]),
                        user,
                    )
                })
            })
        });
        for (s, t) in unique(a, b) {
            self.join(s, t);
        }
    }

    fn spread_to_operands(&mut self, s: u32, t: u32, reach: Reach) {
        let this = &*self;
        let [a, b] = [(0, s), (1, t)].map(|(side, index)| {
            let flow = &this.flows[side];
            let (sources, order) = (flow.sources(index), flow.body.statement(index).order);
            sources.iter().enumerate().filter_map(move |(at, source)| {
                let source = Some(source.statement).filter(|&it| it != NONE)?;
                let place = this.place(side, source, reach)?;
                let position = match order {
                    Order::Fixed => at as u32,
                    Order::Mirrored => (sources.len() - 1 - at) as u32,
                    Order::Commutes => 0,
                    Order::Entries => this.pairs.shared(side, sources.get(at + 1)?.statement)?,
                };
                let shape = flow.body.statement(source).shape;
                Some((key::ordered([place, position.into(), shape]), source))
            })
        });
        for (s, t) in unique(a, b) {
            self.join(s, t);
        }
    }

    fn profile(&self, side: usize, index: u32) -> Profile {
        let flow = &self.flows[side];
        let statement = flow.body.statement(index);
        let paired = |&other: &u32| self.pairs.shared(side, other).map(Key::from);
        let mut users = flow.users(index).iter().filter_map(paired).peekable();
        let mut sources = flow.sources(index).iter();
        Profile {
            role: statement.role,
            opcode: statement.opcode,
            shape: statement.shape,
            exact: statement.exact,
            deep: flow.deep[index as usize],
            used: flow.used[index as usize],
            operands: (sources.any(|source| paired(&source.statement).is_some()))
                .then(|| self.operands(side, index)),
            users: users.peek().is_some().then(|| key::unordered(users)),
        }
    }

    /// Aligns the unpaired statements between each two pairs that are in order.
    fn fill_gaps(&mut self, may_pair: impl Fn(&Profile, &Profile) -> bool) {
        let [a, b] = self.flows.each_ref().map(|flow| flow.body);
        for (x, y) in self.blocks.iter() {
            let (xs, ys) = (a.block(x).statements.clone(), b.block(y).statements.clone());
            let inside = |s| Some((s, self.pairs.in_b(s).filter(|t| ys.contains(t))?));
            let anchors = in_order(&Vec::from_iter(xs.clone().filter_map(inside)));
            for (ss, ts) in gaps(&anchors, xs, ys) {
                if ss.is_empty() || ts.is_empty() {
                    continue;
                }
                let free = [(0, ss), (1, ts)].map(|(side, range)| {
                    Vec::from_iter(range.filter(|&it| self.pairs.shared(side, it).is_none()))
                });
                let [ps, qs] = [0, 1].map(|side| {
                    Vec::from_iter(free[side].iter().map(|&it| self.profile(side, it)))
                });
                let shapes = [&ps, &qs].map(|list| Vec::from_iter(list.iter().map(|it| it.shape)));
                let score = |i: u32, j: u32| {
                    let (p, q) = (&ps[i as usize], &qs[j as usize]);
                    if p.role == q.role && may_pair(p, q) {
                        likeness(p, q)
                    } else {
                        0
                    }
                };
                for (i, j) in align(&shapes[0], &shapes[1], score) {
                    self.join(free[0][i as usize], free[1][j as usize]);
                }
            }
        }
    }
}

fn likeness(p: &Profile, q: &Profile) -> u32 {
    let weigh = |holds: bool, weight: u32| u32::from(holds) * weight;
    let same_text = p.exact == q.exact;
    weigh(p.opcode == q.opcode, 3)
        + weigh(p.shape == q.shape, 1)
        + weigh(p.deep == q.deep, 1)
        + weigh(p.used == q.used, 1)
        + weigh(same_text && p.operands == q.operands, 9)
        + weigh(agree(p.operands, q.operands), 3)
        + weigh(agree(p.users, q.users), 4)
}
