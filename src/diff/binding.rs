//! Decides which name of A is which name of B.
//!
//! The binding is one to one. That is why equal atoms mean an equal function: two values of A can
//! never pass for one of B, so a changed operand cannot be mistaken for a renaming.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::body::{Atom, AtomKind, Body, Order};
use super::pair::Pairs;

/// A name with one definition goes where that definition goes. Any other (a register that MIR
/// assigns twice, a stack slot, a `!7` with no definition at hand) goes where most of its
/// mentions go, so that an edit is blamed on the line that has it.
pub fn bind(bodies: [&Body; 2], statements: &Pairs) -> Pairs {
    let [a, b] = bodies;
    let mut names = Pairs::new(a.names, b.names);
    let mut settled = bodies.map(defined_once);
    for (s, t) in statements.iter() {
        let (xs, ys) = (a.definitions(s), b.definitions(t));
        if xs.clone().count() != ys.clone().count() {
            // A parameter came or went, so the positions of the others say nothing.
            xs.for_each(|x| settled[0][x as usize] = false);
            ys.for_each(|y| settled[1][y as usize] = false);
            continue;
        }
        for (x, y) in xs.zip(ys) {
            if settled[0][x as usize] && settled[1][y as usize] {
                names.join(x, y);
            }
        }
    }
    if settled.iter().flatten().all(|&settled| settled) {
        return names;
    }

    let mut votes: FxHashMap<(u32, u32), u32> = FxHashMap::default();
    for (s, t) in statements.iter() {
        let weight = if a.statement(s).shape == b.statement(t).shape {
            2
        } else {
            1
        };
        let (xs, ys) = (a.atoms_of(s), b.atoms_of(t));
        let mut vote = |x: &Atom, y: &Atom| {
            let (x, y) = (x.key as u32, y.key as u32);
            if names.are_free(x, y) && !(settled[0][x as usize] && settled[1][y as usize]) {
                *votes.entry((x, y)).or_default() += weight;
            }
        };
        // The entries of a PHI may come in any order.
        let in_order = a.statement(s).order != Order::Entries;
        let is_name = |atom: &&Atom| atom.kind != AtomKind::Word;
        let pairs = |keep: &dyn Fn(&Atom) -> bool| {
            let [xs, ys] = [xs, ys]
                .map(|atoms| Vec::from_iter(atoms.iter().filter(is_name).filter(|it| keep(it))));
            xs.into_iter().zip(ys)
        };
        let is_open = |side: usize, atom: &Atom| names.shared(side, atom.key as u32).is_none();
        if !xs.iter().filter(is_name).any(|atom| is_open(0, atom)) {
            continue;
        }
        for (x, y) in pairs(&Atom::is_code) {
            if x.kind == y.kind && (in_order || x.slot == y.slot) {
                vote(x, y);
            }
        }
        for x in xs
            .iter()
            .filter(is_name)
            .filter(|atom| !atom.is_code())
            .take(16)
        {
            let same_place = |y: &&Atom| y.class == x.class && y.slot == x.slot;
            let rank = xs
                .iter()
                .filter(is_name)
                .filter(same_place)
                .take_while(|it| it.span != x.span)
                .count();
            if let Some(y) = ys.iter().filter(is_name).filter(same_place).nth(rank) {
                vote(x, y);
            }
        }
    }
    let mut votes: Vec<_> = votes.into_iter().collect();
    votes.sort_unstable_by_key(|&(pair, count)| (Reverse(count), pair));
    for ((x, y), _) in votes {
        names.join(x, y);
    }
    names
}

fn defined_once(body: &Body) -> Vec<bool> {
    let mut counts = vec![0u8; body.names];
    for atom in body.atoms.iter().filter(|atom| atom.kind == AtomKind::Def) {
        let count = &mut counts[atom.key as usize];
        *count = count.saturating_add(1);
    }
    counts.into_iter().map(|count| count == 1).collect()
}
