//! Lays two bodies side by side as rows, by the pairing that leaves the fewest changes.
//!
//! Blocks come in B's order, each block that only A has after the one that precedes it there.
//! Every line of both bodies is in a row.

use std::ops::Range;

use super::binding::bind;
use super::body::{Body, NONE, Role};
use super::check::{Checker, Difference};
use super::class::{Class, Classes};
use super::pair::{Pairing, Pairs, proposals};
use super::sequence::{gaps, in_order};
use super::{Change, Highlight, Row};
use crate::listing::Listing;

pub fn compare(listings: [&Listing; 2], bodies: [&Body; 2]) -> Vec<Row> {
    let mut best = (usize::MAX, Vec::new());
    for pairing in proposals(bodies[0], bodies[1]) {
        let rows = lay_out(listings, bodies, &pairing);
        let changes = rows.iter().filter(|row| row.differs(CHANGES_OF_SUBSTANCE));
        if changes.count() <= 1 {
            return rows;
        }
        let cost = rows.iter().map(effort_to_read).sum();
        if cost < best.0 {
            best = (cost, rows);
        }
    }
    best.1
}

/// A line that changed all over is no easier than one removed and one added.
fn effort_to_read(row: &Row) -> usize {
    let parts = row.highlights.iter().filter(|it| it.class == Class::Code);
    match row.change {
        Change::Same => 0,
        _ if !row.differs(CHANGES_OF_SUBSTANCE) => 1,
        Change::Changed => {
            6 + parts
                .map(|it| it.columns.len().div_ceil(6))
                .sum::<usize>()
                .min(12)
        }
        _ => 8,
    }
}

const CHANGES_OF_SUBSTANCE: Classes = Classes::USUAL.without(Class::Flags);

/// The rows of a body that only one side has.
pub fn one_sided(listing: &Listing, body: &Body, side: usize) -> Vec<Row> {
    let none = Pairs::new(0, 0);
    let mut layout = Layout {
        listings: [listing; 2],
        checker: Checker {
            bodies: [body; 2],
            names: &none,
        },
        statements: &none,
        rows: Vec::new(),
    };
    (0..body.statements.len() as u32).for_each(|index| layout.alone(side, index));
    layout.rows
}

/// Two lists in B's order, with what only A has after its predecessor in A.
pub fn interleave(pairs: &Pairs, in_a: u32, in_b: u32) -> Vec<[Option<u32>; 2]> {
    let unpaired_from = |first: u32| (first..in_a).take_while(|&x| pairs.in_b(x).is_none());
    let mut order: Vec<_> = unpaired_from(0).map(|x| [Some(x), None]).collect();
    for y in 0..in_b {
        let x = pairs.in_a(y);
        order.push([x, Some(y)]);
        order.extend(
            x.into_iter()
                .flat_map(|x| unpaired_from(x + 1))
                .map(|x| [Some(x), None]),
        );
    }
    order
}

fn lay_out(listings: [&Listing; 2], bodies: [&Body; 2], pairing: &Pairing) -> Vec<Row> {
    let names = bind(bodies, &pairing.statements);
    let mut layout = Layout {
        listings,
        checker: Checker {
            bodies,
            names: &names,
        },
        statements: &pairing.statements,
        rows: Vec::with_capacity(bodies[1].statements.len() * 5 / 4),
    };
    layout.together(0, 0);
    let counts = bodies.map(|body| body.blocks.len() as u32);
    for blocks in interleave(&pairing.blocks, counts[0], counts[1]) {
        if let [Some(x), Some(y)] = blocks {
            layout.blocks(x, y, &pairing.blocks);
            continue;
        }
        for (side, block) in blocks.into_iter().enumerate() {
            let statements = block.map(|block| bodies[side].block(block).statements.clone());
            statements
                .into_iter()
                .flatten()
                .for_each(|index| layout.alone(side, index));
        }
    }
    layout.rows
}

struct Layout<'a> {
    listings: [&'a Listing; 2],
    checker: Checker<'a>,
    statements: &'a Pairs,
    rows: Vec<Row>,
}

impl Layout<'_> {
    fn blocks(&mut self, x: u32, y: u32, blocks: &Pairs) {
        let [a, b] = self.checker.bodies;
        let (xs, ys) = (a.block(x).statements.clone(), b.block(y).statements.clone());
        let inside = |s| Some((s, self.statements.in_b(s).filter(|t| ys.contains(t))?));
        let mut pairs: Vec<_> = xs.clone().filter_map(inside).collect();
        if !pairs.is_sorted_by_key(|pair| pair.1) {
            // A note that moved must not make an instruction seem to have.
            let is_code = |&(s, _): &(u32, u32)| a.statement(s).class() == Class::Code;
            let code = in_order(&Vec::from_iter(pairs.iter().copied().filter(is_code)));
            pairs.retain(|&(s, t)| {
                code.partition_point(|it| it.0 < s) == code.partition_point(|it| it.1 < t)
                    && code.partition_point(|it| it.0 <= s) == code.partition_point(|it| it.1 <= t)
            });
            pairs = in_order(&pairs);
        }

        let first_row = self.rows.len();
        let mut paired = pairs.iter();
        for (ss, ts) in gaps(&pairs, xs, ys) {
            ss.for_each(|s| self.displaced(0, s, blocks));
            ts.for_each(|t| self.displaced(1, t, blocks));
            if let Some(&(s, t)) = paired.next() {
                self.together(s, t);
            }
        }

        // In machine code, what a block runs into is an operand that no line shows.
        let runs_elsewhere = match (a.block(x).falls_into, b.block(y).falls_into) {
            (Some(p), Some(q)) => blocks
                .in_b(p)
                .zip(blocks.in_a(q))
                .is_some_and(|(it, _)| it != q),
            (p, q) => p.is_some() != q.is_some(),
        };
        let rows = &mut self.rows[first_row..];
        if runs_elsewhere
            && !rows.iter().any(|row| row.classes.contains(Class::Code))
            && let Some(row) = rows
                .iter_mut()
                .find(|row| row.lines.iter().all(Option::is_some))
        {
            (row.change, row.classes) = (Change::Changed, row.classes | Class::Code);
        }
    }

    /// Two paired statements, level with each other.
    fn together(&mut self, s: u32, t: u32) {
        let statements = [
            self.checker.bodies[0].statement(s),
            self.checker.bodies[1].statement(t),
        ];
        let difference = self.checker.compare(s, t);
        let above =
            statements.map(|it| it.lines.start..it.line.min(it.lines.end).max(it.lines.start));
        let above = [0, 1].map(|side| {
            if statements[side].line == NONE {
                0..0
            } else {
                above[side].clone()
            }
        });
        self.further(above, &difference);

        let differs = !difference.classes.is_empty();
        let lines = statements.map(|it| {
            (it.line != NONE && (differs || it.lines.contains(&it.line))).then_some(it.line)
        });
        if lines != [None; 2] {
            self.rows.push(Row {
                lines,
                change: if differs {
                    Change::Changed
                } else {
                    Change::Same
                },
                classes: difference.classes,
                is_instruction: matches!(statements[0].role, Role::Instruction | Role::Case),
                highlights: self.highlights(lines, &difference),
            });
        }
        let below = statements.map(|it| match it.line {
            NONE => it.lines.clone(),
            line => (line + 1).max(it.lines.start)..it.lines.end,
        });
        self.further(below, &difference);
    }

    /// Lines that go with a pair of statements but do not start them.
    fn further(&mut self, mut ranges: [Range<u32>; 2], difference: &Difference) {
        while ranges.iter().any(|range| !range.is_empty()) {
            let lines = [ranges[0].next(), ranges[1].next()];
            let highlights = self.highlights(lines, difference);
            let classes = highlights
                .iter()
                .fold(Classes::NONE, |all, it| all | it.class);
            self.rows.push(Row {
                lines,
                change: if classes.is_empty() {
                    Change::Same
                } else {
                    Change::Changed
                },
                classes,
                is_instruction: false,
                highlights,
            });
        }
    }

    fn highlights(&self, lines: [Option<u32>; 2], difference: &Difference) -> Box<[Highlight]> {
        let mut highlights = Vec::new();
        for (side, spans) in difference.spans.iter().enumerate() {
            let Some(line) = lines[side].filter(|_| !spans.is_empty()) else {
                continue;
            };
            let line = self.listings[side].line_span(line as usize);
            let on_line = spans
                .iter()
                .filter(|(span, _)| (line.start..line.end).contains(&span.start));
            highlights.extend(on_line.map(|&(span, class)| Highlight {
                side,
                columns: (span.start - line.start) as usize
                    ..(span.end.min(line.end) - line.start) as usize,
                class,
            }));
        }
        highlights.sort_by_key(|it| (it.side, it.columns.start));
        // Neighbours with only a space between them read better as one.
        highlights.dedup_by(|next, last| {
            let joins = (next.side, next.class) == (last.side, last.class)
                && next.columns.start <= last.columns.end + 1;
            if joins {
                last.columns.end = last.columns.end.max(next.columns.end);
            }
            joins
        });
        highlights.into()
    }

    /// A statement of a paired block that has no partner level with it.
    fn displaced(&mut self, side: usize, index: u32, blocks: &Pairs) {
        let first_row = self.rows.len();
        self.alone(side, index);
        let Some((s, t)) = self.pair_of(side, index) else {
            return;
        };
        let [p, q] = [
            self.checker.bodies[0].statement(s),
            self.checker.bodies[1].statement(t),
        ];
        if p.pure && blocks.in_b(p.block) == Some(q.block) {
            let classes = self.checker.compare(s, t).classes | Class::Form;
            let rows = self.rows[first_row..].iter_mut();
            rows.filter(|row| row.change.is_move())
                .for_each(|row| row.classes = classes);
        }
    }

    fn pair_of(&self, side: usize, index: u32) -> Option<(u32, u32)> {
        match side {
            0 => Some((index, self.statements.in_b(index)?)),
            _ => Some((self.statements.in_a(index)?, index)),
        }
    }

    /// A statement that was removed, added or moved.
    fn alone(&mut self, side: usize, index: u32) {
        let body = self.checker.bodies[side];
        let statement = body.statement(index);
        let moved = self.pair_of(side, index).and_then(|(s, t)| {
            let difference = self.checker.compare(s, t);
            let there = self.checker.bodies[1 - side].statement([t, s][side]).line;
            (!difference.classes.contains(Class::Code) && there != NONE)
                .then_some((there, difference))
        });
        let (change, difference) = match (side, moved) {
            (0, None) => (Change::Removed, Difference::default()),
            (_, None) => (Change::Added, Difference::default()),
            (0, Some((there, difference))) => (Change::MovedTo(there), difference),
            (_, Some((there, difference))) => (Change::MovedFrom(there), difference),
        };

        let text_end = body
            .atoms_of(index)
            .iter()
            .map(|atom| atom.span.end)
            .max()
            .unwrap_or(0);
        let shared = statement.line != NONE && !statement.lines.contains(&statement.line);
        for line in shared
            .then_some(statement.line)
            .into_iter()
            .chain(statement.lines.clone())
        {
            let is_first = line == statement.line;
            let is_own = is_first
                || line > statement.line
                    && self.listings[side].line_span(line as usize).start < text_end;
            let mut lines = [None; 2];
            lines[side] = Some(line);
            self.rows.push(Row {
                lines,
                change: if is_own { change } else { Change::Same },
                classes: if is_own {
                    difference.classes | statement.class()
                } else {
                    Classes::NONE
                },
                is_instruction: is_first && statement.role == Role::Instruction,
                highlights: self.highlights(lines, &difference),
            });
        }
    }
}
