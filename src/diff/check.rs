//! Compares two paired statements atom by atom. This is the only place that calls two things the
//! same, and it trusts nothing of the pairing but that it is one to one.

use rustc_hash::FxHashMap;

use super::body::{Atom, AtomKind, Body, Order};
use super::class::{Class, Classes};
use super::key::{self, Key, mix};
use super::pair::Pairs;
use super::sequence::{align_equal, gaps};
use crate::listing::Span;

/// How two statements differ, and where in the text of each.
#[derive(Default)]
pub struct Difference {
    pub classes: Classes,
    pub spans: [Vec<(Span, Class)>; 2],
}

pub struct Checker<'a> {
    pub bodies: [&'a Body; 2],
    pub names: &'a Pairs,
}

impl Checker<'_> {
    /// What an atom is compared by. A name that is bound to nothing equals nothing.
    fn key(&self, side: usize, atom: &Atom) -> Key {
        match atom.kind {
            AtomKind::Word => atom.key,
            kind => match self.names.shared(side, atom.key as u32) {
                Some(name) => mix(name.into(), kind as Key),
                None => mix(atom.key, 3 + side as Key),
            },
        }
    }

    pub fn compare(&self, s: u32, t: u32) -> Difference {
        let atoms = [self.bodies[0].atoms_of(s), self.bodies[1].atoms_of(t)];
        let mut difference = Difference::default();
        let alike = |(x, y): (&Atom, &Atom)| {
            x.class == y.class && x.slot == y.slot && self.key(0, x) == self.key(1, y)
        };
        if atoms[0].len() == atoms[1].len() && atoms[0].iter().zip(atoms[1]).all(alike) {
            return difference;
        }

        let statements = [self.bodies[0].statement(s), self.bodies[1].statement(t)];
        let code = atoms.map(|atoms| Vec::from_iter(atoms.iter().filter(|atom| atom.is_code())));
        let unequal = match statements.map(|statement| statement.order) {
            [Order::Entries, Order::Entries] => {
                unmatched([0, 1].map(|side| self.entries(side, &code[side])))
            }
            _ => self.unaligned(&code),
        };
        let only_registers = unequal[0].len() == unequal[1].len()
            && statements[0].shape == statements[1].shape
            && unequal
                .iter()
                .flatten()
                .all(|atom| atom.class == Class::Registers);
        let class = match () {
            () if only_registers => Class::Registers,
            () if self.same_computation(s, t) => Class::Form,
            () => Class::Code,
        };
        difference.add(unequal, |_| class);
        if statements[0].opcode != statements[1].opcode && !difference.classes.is_empty() {
            return difference;
        }

        let decorations = [0, 1].map(|side| {
            let decorations = atoms[side].iter().filter(|atom| !atom.is_code());
            let key = |atom: &Atom| {
                key::ordered([self.key(side, atom), atom.slot.into(), atom.class as Key])
            };
            decorations.map(|atom| (key(atom), atom)).collect()
        });
        difference.add(unmatched(decorations), |atom| atom.class);
        difference
    }

    /// The atoms that stand in the way of the two rows being equal.
    fn unaligned<'a>(&self, code: &[Vec<&'a Atom>; 2]) -> [Vec<&'a Atom>; 2] {
        let [xs, ys] =
            [0, 1].map(|side| Vec::from_iter(code[side].iter().map(|it| self.key(side, it))));
        let same_layout =
            xs.len() == ys.len() && code[0].iter().zip(&code[1]).all(|(x, y)| x.slot == y.slot);
        let equal = if same_layout {
            (0..xs.len() as u32)
                .filter(|&at| xs[at as usize] == ys[at as usize])
                .map(|at| (at, at))
                .collect()
        } else {
            align_equal(&xs, &ys)
        };
        let mut unequal = [Vec::new(), Vec::new()];
        for (is, js) in gaps(&equal, 0..xs.len() as u32, 0..ys.len() as u32) {
            unequal[0].extend(is.map(|at| code[0][at as usize]));
            unequal[1].extend(js.map(|at| code[1][at as usize]));
        }
        unequal
    }

    /// Keys each atom of a PHI by the block of its entry and its place in the entry.
    fn entries<'a>(&self, side: usize, code: &[&'a Atom]) -> Vec<(Key, &'a Atom)> {
        let mut keyed = Vec::with_capacity(code.len());
        for entry in code.chunk_by(|x, y| x.slot == y.slot) {
            let block = entry
                .iter()
                .rfind(|atom| atom.slot > 0 && atom.kind == AtomKind::Use);
            let block = block.map_or(0, |atom| self.key(side, atom));
            let key = |(&atom, at)| (key::ordered([block, at, self.key(side, atom)]), atom);
            keyed.extend(entry.iter().rev().zip(0..).map(key));
        }
        keyed
    }

    fn same_computation(&self, s: u32, t: u32) -> bool {
        let digests = [(0, s), (1, t)].map(|(side, index)| {
            let (statement, atoms) = (
                self.bodies[side].statement(index),
                self.bodies[side].atoms_of(index),
            );
            let keys = |keep: fn(&&Atom) -> bool| {
                atoms.iter().filter(keep).map(|atom| self.key(side, atom))
            };
            let operands = statement.digest(keys(|atom| atom.is_operand()));
            let results = key::ordered(keys(|atom| atom.kind == AtomKind::Def));
            (statement.order != Order::Entries).then_some((statement.exact, operands, results))
        });
        digests[0].is_some() && digests[0] == digests[1]
    }
}

/// The atoms of each bag that the other has no equal for.
fn unmatched<'a>(bags: [Vec<(Key, &'a Atom)>; 2]) -> [Vec<&'a Atom>; 2] {
    if bags[0]
        .iter()
        .map(|it| it.0)
        .eq(bags[1].iter().map(|it| it.0))
    {
        return [Vec::new(), Vec::new()];
    }
    let mut surplus: FxHashMap<Key, i32> = FxHashMap::default();
    for (bag, sign) in bags.iter().zip([1, -1]) {
        for &(key, _) in bag {
            *surplus.entry(key).or_default() += sign;
        }
    }
    [(0, 1), (1, -1)].map(|(side, sign)| {
        let left_over = |&(key, atom): &(Key, &'a Atom)| {
            let count = surplus
                .get_mut(&key)
                .filter(|count| count.signum() == sign)?;
            *count -= sign;
            Some(atom)
        };
        bags[side].iter().filter_map(left_over).collect()
    })
}

impl Difference {
    fn add(&mut self, atoms: [Vec<&Atom>; 2], class_of: impl Fn(&Atom) -> Class) {
        for (spans, atoms) in self.spans.iter_mut().zip(atoms) {
            for atom in atoms {
                self.classes |= class_of(atom);
                // The attributes of a group all have the span of its number.
                if !atom.span.is_empty() && spans.last() != Some(&(atom.span, class_of(atom))) {
                    spans.push((atom.span, class_of(atom)));
                }
            }
        }
    }
}
