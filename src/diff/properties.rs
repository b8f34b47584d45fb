//! Properties of the diff on generated functions. They have few opcodes and constants, so that
//! many of their instructions and blocks look alike, which is what makes pairing hard.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::tests::described;
use super::{Classes, Diff, Tally};
use crate::listing::Listing;

const PARAMETERS: usize = 2;
const OPCODES: [&str; 3] = ["sub", "shl", "udiv"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operand {
    Value(usize),
    Constant(usize),
}

#[derive(Clone, Debug, PartialEq)]
enum Work {
    Binary(usize, bool, [Operand; 2]),
    Store(Operand),
    Phi(Vec<(Operand, usize)>),
}

#[derive(Clone, Debug, PartialEq)]
struct Block {
    /// Each with the number of its value.
    instructions: Vec<(usize, Work)>,
    condition: Operand,
    targets: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
struct Function {
    blocks: Vec<Block>,
    values: usize,
}

/// A stream of choices; proptest shrinks it towards zeros.
struct Dice(std::vec::IntoIter<u16>);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        usize::from(self.0.next().unwrap_or(0)) % sides
    }

    fn operand(&mut self, values: usize) -> Operand {
        match self.roll(4) {
            0 => Operand::Constant(self.roll(2)),
            1 => Operand::Value(self.roll(values)),
            _ => Operand::Value(values - 1 - self.roll(values.min(3))),
        }
    }

    fn binary(&mut self, values: usize) -> Work {
        Work::Binary(
            self.roll(OPCODES.len()),
            self.roll(4) == 0,
            [self.operand(values), self.operand(values)],
        )
    }

    fn shuffled(&mut self, count: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..count);
        (1..count).for_each(|at| order.swap(at, self.roll(at + 1)));
        order
    }

    fn function(&mut self) -> Function {
        let count = 1 + self.roll(12);
        let mut targets = Vec::from_iter((0..count).map(|_| {
            let arms = if count == 1 {
                0
            } else {
                [0, 1, 1, 2, 2, 2, 4][self.roll(7)]
            };
            Vec::from_iter((0..arms).map(|_| 1 + self.roll(count - 1)))
        }));
        // Most blocks are reachable; some are not.
        for block in 1..count {
            let from = &mut targets[block - 1];
            if self.roll(4) > 0 && !from.contains(&block) {
                from.insert(self.roll(from.len() + 1), block);
            }
        }
        let (mut blocks, mut values) = (Vec::new(), PARAMETERS);
        for block in 0..count {
            let mut instructions = Vec::new();
            let from = Vec::from_iter((0..count).filter(|&from| targets[from].contains(&block)));
            for _ in 0..if from.is_empty() { 0 } else { self.roll(3) } {
                let entries = from
                    .iter()
                    .map(|&from| (self.operand(values), from))
                    .collect();
                instructions.push((values, Work::Phi(entries)));
                values += 1;
            }
            for _ in 0..self.roll(7) {
                let stores = self.roll(5) == 0;
                let work = if stores {
                    Work::Store(self.operand(values))
                } else {
                    self.binary(values)
                };
                instructions.push((values, work));
                values += usize::from(!stores);
            }
            blocks.push(Block {
                instructions,
                condition: self.operand(values),
                targets: targets[block].clone(),
            });
        }
        Function { blocks, values }
    }

    /// With new names, and blocks and the entries of PHIs in a new order.
    fn print(&mut self, function: &Function) -> String {
        let (values, labels) = (
            self.shuffled(function.values + 1),
            self.shuffled(function.blocks.len()),
        );
        let text = |operand: &Operand| match *operand {
            Operand::Value(value) => format!("%v{}", values[value]),
            Operand::Constant(constant) => constant.to_string(),
        };
        let mut lines = vec![format!(
            "define i32 @f(i32 %v{}, i32 %v{}) {{",
            values[0], values[1]
        )];
        let rest = self
            .shuffled(function.blocks.len() - 1)
            .into_iter()
            .map(|it| it + 1);
        for index in std::iter::once(0).chain(rest) {
            let block = &function.blocks[index];
            lines.push(format!("b{}:", labels[index]));
            for (value, work) in &block.instructions {
                let result = text(&Operand::Value(*value));
                lines.push(match work {
                    Work::Binary(opcode, flagged, [x, y]) => {
                        let flag = if *flagged { " nuw" } else { "" };
                        format!(
                            "  {result} = {}{flag} i32 {}, {}",
                            OPCODES[*opcode],
                            text(x),
                            text(y)
                        )
                    }
                    Work::Store(x) => format!("  store i32 {}, ptr null", text(x)),
                    Work::Phi(entries) => {
                        let entry = |at: usize| {
                            format!("[ {}, %b{} ]", text(&entries[at].0), labels[entries[at].1])
                        };
                        let entries =
                            Vec::from_iter(self.shuffled(entries.len()).into_iter().map(entry));
                        format!("  {result} = phi i32 {}", entries.join(", "))
                    }
                });
            }
            let (condition, label) = (text(&block.condition), |to: &usize| {
                format!("label %b{}", labels[*to])
            });
            lines.push(match &block.targets[..] {
                [] => format!("  ret i32 {condition}"),
                [to] => format!("  br {}", label(to)),
                [yes, no] => format!("  br i1 {condition}, {}, {}", label(yes), label(no)),
                [default, cases @ ..] => {
                    let cases = cases
                        .iter()
                        .enumerate()
                        .map(|(n, to)| format!("    i32 {n}, {}\n", label(to)));
                    format!(
                        "  switch i32 {condition}, {} [\n{}  ]",
                        label(default),
                        String::from_iter(cases)
                    )
                }
            });
        }
        lines.join("\n") + "\n}\n"
    }

    /// Makes one edit, which may happen to change nothing.
    fn edit(&mut self, function: &mut Function) {
        let (values, count) = (function.values, function.blocks.len());
        let block = &mut function.blocks[self.roll(count)];
        let (instructions, arms) = (block.instructions.len(), block.targets.len());
        match self.roll(6) {
            0 => {
                let work = if self.roll(2) == 0 {
                    Work::Store(self.operand(values))
                } else {
                    self.binary(values)
                };
                block
                    .instructions
                    .insert(self.roll(instructions + 1), (values, work));
            }
            1 if arms > 0 => block.targets[self.roll(arms)] = 1 + self.roll(count - 1),
            2 if arms == 2 && self.roll(2) == 0 => block.targets.reverse(),
            2 if arms != 1 => block.condition = self.operand(values),
            _ if instructions > 0 => match &mut block.instructions[self.roll(instructions)].1 {
                Work::Binary(opcode, flagged, operands) => match self.roll(5) {
                    0 => *opcode = self.roll(OPCODES.len()),
                    1 => *flagged = !*flagged,
                    2 => operands.reverse(),
                    _ => operands[self.roll(2)] = self.operand(values),
                },
                Work::Store(operand) => *operand = self.operand(values),
                Work::Phi(entries) => {
                    let at = self.roll(entries.len());
                    entries[at].0 = self.operand(values);
                }
            },
            _ => {}
        }
    }
}

fn dice() -> impl Strategy<Value = Vec<u16>> {
    proptest::collection::vec(any::<u16>(), 1200)
}

fn tally(a: &str, b: &str) -> Tally {
    Tally::of(
        Diff::new(&Listing::parse(a), &Listing::parse(b)).rows(),
        Classes::ALL,
    )
}

/// Whether two functions are the same but for names and the order of blocks, by trying every
/// order that could be.
fn isomorphic(a: &Function, b: &Function) -> bool {
    fn extend(a: &Function, b: &Function, blocks: &mut Vec<usize>) -> bool {
        let Some(next) = a.blocks.get(blocks.len()) else {
            let mut values = Vec::from_iter(0..a.values + 1);
            for (x, &y) in a.blocks.iter().zip(&*blocks) {
                let defined = x.instructions.iter().zip(&b.blocks[y].instructions);
                defined
                    .filter(|(p, _)| !matches!(p.1, Work::Store(_)))
                    .for_each(|(p, q)| values[p.0] = q.0);
            }
            let same = |x: Operand, y: Operand| {
                y == if let Operand::Value(x) = x {
                    Operand::Value(values[x])
                } else {
                    x
                }
            };
            return a.blocks.iter().zip(&*blocks).all(|(x, &y)| {
                let y = &b.blocks[y];
                x.targets
                    .iter()
                    .map(|&to| blocks[to])
                    .eq(y.targets.iter().copied())
                    && (x.targets.len() == 1 || same(x.condition, y.condition))
                    && x.instructions
                        .iter()
                        .zip(&y.instructions)
                        .all(|(p, q)| match (&p.1, &q.1) {
                            (Work::Binary(o, f, x), Work::Binary(p, g, y)) => {
                                (o, f) == (p, g) && same(x[0], y[0]) && same(x[1], y[1])
                            }
                            (Work::Store(x), Work::Store(y)) => same(*x, *y),
                            (Work::Phi(xs), Work::Phi(ys)) => {
                                xs.len() == ys.len()
                                    && xs.iter().all(|x| {
                                        ys.iter().any(|y| blocks[x.1] == y.1 && same(x.0, y.0))
                                    })
                            }
                            _ => false,
                        })
            });
        };
        let size = |block: &Block| (block.instructions.len(), block.targets.len());
        (0..b.blocks.len()).any(|y| {
            let fits = !blocks.contains(&y)
                && (y == 0) == blocks.is_empty()
                && size(next) == size(&b.blocks[y]);
            blocks.push(y);
            let found = fits && extend(a, b, blocks);
            blocks.pop();
            found
        })
    }
    extend(a, b, &mut Vec::new())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn renaming_and_reordering_give_an_empty_diff(rolls in dice()) {
        let mut dice = Dice(rolls.into_iter());
        let function = dice.function();
        let (a, b) = (dice.print(&function), dice.print(&function));
        prop_assert_eq!(described(&a, &b), [""; 0], "\n{}\n{}", a, b);
    }

    #[test]
    fn a_single_edit_shows_as_one_instruction(rolls in dice()) {
        let mut dice = Dice(rolls.into_iter());
        let function = dice.function();
        let mut edited = function.clone();
        dice.edit(&mut edited);
        let (a, b) = (dice.print(&function), dice.print(&edited));
        let expected = usize::from(!isomorphic(&function, &edited));
        for (a, b) in [(&a, &b), (&b, &a)] {
            let rows = described(a, b);
            let is_just_that = tally(a, b).instructions() == expected && rows.len() <= 2 * expected;
            prop_assert!(is_just_that, "\n{}\n{}\n{:#?}", a, b, rows);
        }
    }

    #[test]
    fn functions_that_differ_are_never_the_same_and_no_line_is_lost(rolls in dice()) {
        let mut dice = Dice(rolls.into_iter());
        let function = dice.function();
        let mut edited = function.clone();
        (0..2 + dice.roll(6)).for_each(|_| dice.edit(&mut edited));
        let texts = [dice.print(&function), dice.print(&edited)];
        let listings = texts.each_ref().map(|text| Listing::parse(text.as_str()));
        let diff = Diff::new(&listings[0], &listings[1]);
        prop_assert_eq!(diff.differs(Classes::USUAL), !isomorphic(&function, &edited));
        for (side, listing) in listings.iter().enumerate() {
            let mut lines = Vec::from_iter(diff.rows().filter_map(|row| row.lines[side]));
            lines.sort_unstable();
            prop_assert_eq!(lines, Vec::from_iter(0..listing.line_count() as u32));
        }
    }

    #[test]
    fn damaged_text_is_compared_without_a_panic(rolls in dice()) {
        let mut dice = Dice(rolls.into_iter());
        let function = dice.function();
        let samples = [&dice.print(&function), super::tests::LOOP, super::tests::MIR, super::tests::ASSEMBLY];
        let text = samples[dice.roll(samples.len())];
        let mut words: Vec<&str> = text.split_inclusive([' ', '\n', '(', ',']).collect();
        for _ in 0..=dice.roll(6) {
            let (at, other) = (dice.roll(words.len()), dice.roll(words.len()));
            words[at] = ["", words[other], "*", ")", "<", "]", "{", "\"", "\n"][dice.roll(9)];
        }
        let damaged = words.concat();
        described(text, &damaged);
        prop_assert_eq!(described(&damaged, &damaged), [""; 0], "\n{}", damaged);
    }
}
