//! Mends pairs that their users contradict.
//!
//! Lookalikes, such as two `alloca`s of one type, may be paired before anything tells them apart.
//! Each pair of users then votes for the pair of its operands, and a pair is replaced when that
//! makes more operands agree than it makes disagree.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Pairs;
use super::flow::Flow;
use crate::diff::body::{NONE, Order, Role};

/// Returns whether any pair changed.
pub fn revise(flows: &[Flow; 2], blocks: &Pairs, pairs: &mut Pairs) -> bool {
    let [a, b] = flows.each_ref().map(|flow| flow.body);
    let are_alike = |s: u32, t: u32| {
        let (p, q) = (a.statement(s), b.statement(t));
        p.opcode == q.opcode && [p.role, q.role] == [Role::Instruction; 2]
    };
    // Votes for the pairs as they are, by the statement of A, and for any others.
    let mut loyal = vec![0; a.statements.len()];
    let mut rival: FxHashMap<(u32, u32), usize> = FxHashMap::default();
    for (s, t) in pairs.iter() {
        for_operands(flows, pairs, s, t, |x, y| {
            if pairs.in_b(x) == Some(y) {
                loyal[x as usize] += 1;
            } else if are_alike(x, y) {
                *rival.entry((x, y)).or_default() += 1;
            }
        });
    }
    let mut candidates = Vec::from_iter(rival.iter().map(|(&pair, &votes)| (Reverse(votes), pair)));
    candidates.sort_unstable();

    let before = pairs.clone();
    let worth = |s: u32, t: u32| {
        let (p, q) = (a.statement(s), b.statement(t));
        let mut worth = match before.in_b(s) == Some(t) {
            true => loyal[s as usize],
            false => rival.get(&(s, t)).copied().unwrap_or(0),
        };
        for_operands(flows, &before, s, t, |x, y| {
            worth += usize::from(before.in_b(x) == Some(y))
        });
        let same_block = blocks.in_b(p.block) == Some(q.block);
        worth
            + usize::from(p.opcode == q.opcode)
            + usize::from(p.exact == q.exact)
            + usize::from(same_block)
    };
    let mut changed = false;
    for (_, (x, y)) in candidates {
        let (of_x, of_y) = (before.in_b(x), before.in_a(y));
        if (of_x, of_y) != (pairs.in_b(x), pairs.in_a(y)) {
            continue;
        }
        let jilted = of_y.zip(of_x).filter(|&(s, t)| are_alike(s, t));
        let gain = worth(x, y) + jilted.map_or(0, |(s, t)| worth(s, t));
        let loss = of_x.map_or(0, |t| worth(x, t)) + of_y.map_or(0, |s| worth(s, y));
        // An exchange costs a move, so it has to gain more than one operand.
        if gain > loss + usize::from(jilted.is_some()) {
            pairs.release(x, y);
            changed |= pairs.join(x, y);
            jilted.map(|(s, t)| pairs.join(s, t));
        }
    }
    changed
}

/// Visits the statements that define corresponding operands of `s` and `t`.
fn for_operands(flows: &[Flow; 2], pairs: &Pairs, s: u32, t: u32, mut visit: impl FnMut(u32, u32)) {
    let (xs, ys) = (flows[0].sources(s), flows[1].sources(t));
    let mut visit = |x: u32, y: u32| {
        if x != NONE && y != NONE {
            visit(x, y);
        }
    };
    let orders = [
        flows[0].body.statement(s).order,
        flows[1].body.statement(t).order,
    ];
    if orders == [Order::Entries; 2] {
        // A value comes just before the label of its block.
        let entries = |side: usize, sources: &[super::flow::Source]| {
            let is_label =
                |it: u32| it != NONE && flows[side].body.statement(it).role == Role::Label;
            let entries = sources
                .windows(2)
                .map(|pair| (pair[1].statement, pair[0].statement));
            let entries = entries.filter(|&(label, value)| is_label(label) && !is_label(value));
            let mut entries = Vec::from_iter(
                entries.filter_map(|(label, value)| Some((pairs.shared(side, label)?, value))),
            );
            entries.sort_unstable();
            entries
        };
        let in_b = entries(1, ys);
        for (label, x) in entries(0, xs) {
            if let Ok(at) = in_b.binary_search_by_key(&label, |entry| entry.0) {
                visit(x, in_b[at].1);
            }
        }
    } else if xs.len() == ys.len() {
        let agrees = |i: usize, j: usize| pairs.in_b(xs[i].statement) == Some(ys[j].statement);
        let swapped = match orders {
            [Order::Commutes, Order::Commutes] => agrees(0, 1) || agrees(1, 0),
            [p, q] => (p == Order::Mirrored) != (q == Order::Mirrored),
        };
        for (at, x) in xs.iter().enumerate() {
            visit(
                x.statement,
                ys[if swapped { ys.len() - 1 - at } else { at }].statement,
            );
        }
    }
}
