//! Writes operations, and builds integers of any width out of registers. It knows nothing of LLVM.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use crate::float::Format;
use crate::llvm::program::{Access, Int, Op, Pc, Program, Query, Real, Reg, Site, Word, ones};

/// Its methods share it, so that expressions can nest.
#[derive(Default)]
pub(super) struct Emitter {
    pub program: RefCell<Program>,
    pub site: Cell<Site>,
    constants: RefCell<FxHashMap<Option<u64>, Reg>>,
}

impl Emitter {
    pub fn here(&self) -> Pc {
        self.program.borrow().code.len() as Pc
    }

    pub fn push(&self, op: Op) {
        let mut program = self.program.borrow_mut();
        program.code.push(op);
        program.sites.push(self.site.get());
    }

    pub fn fresh(&self, bits: u32) -> Word {
        let mut program = self.program.borrow_mut();
        let reg = program.registers;
        program.registers += bits.div_ceil(64);
        Word { reg, bits }
    }

    /// Writes the operation that fills a new word.
    pub fn make(&self, bits: u32, op: impl FnOnce(Reg) -> Op) -> Word {
        let word = self.fresh(bits);
        self.push(op(word.reg));
        word
    }

    /// A constant from its limbs, of which `None` is undefined.
    pub fn literal(&self, bits: u32, limb: impl Fn(usize) -> Option<u64>) -> Word {
        let define = || {
            let word = self.fresh(bits);
            let values = word
                .limbs()
                .enumerate()
                .map(|(place, part)| (part.reg, limb(place).map(|value| value & ones(part.bits))));
            self.program.borrow_mut().constants.extend(values);
            word
        };
        if bits > 64 {
            return define();
        }
        let mut known = self.constants.borrow_mut();
        let reg = *known
            .entry(limb(0).map(|value| value & ones(bits)))
            .or_insert_with(|| define().reg);
        Word { reg, bits }
    }

    pub fn number(&self, bits: u32, value: u64) -> Word {
        self.literal(bits, |limb| Some(if limb == 0 { value } else { 0 }))
    }

    pub fn all_ones(&self, bits: u32) -> Word {
        self.literal(bits, |_| Some(u64::MAX))
    }

    pub fn sign_bit(&self, bits: u32) -> Word {
        let top = bits as usize - 1;
        self.literal(bits, |limb| Some(u64::from(limb == top / 64) << (top % 64)))
    }

    pub fn undefined(&self, bits: u32) -> Word {
        self.literal(bits, |_| None)
    }

    pub fn real_number(&self, format: Format, value: f64) -> Word {
        self.number(format.bits(), format.encode(value))
    }

    pub fn assign(&self, to: &[Word], from: &[Word]) {
        for (to, from) in to.iter().zip(from).filter(|(to, from)| to != from) {
            for (to, from) in to.limbs().zip(from.limbs()) {
                self.push(Op::Move {
                    to: to.reg,
                    from: from.reg,
                });
            }
        }
    }

    pub fn copy(&self, from: &[Word]) -> Vec<Word> {
        let to: Vec<Word> = from.iter().map(|word| self.fresh(word.bits)).collect();
        self.assign(&to, from);
        to
    }

    pub fn promising(&self, op: Int, promises: u8, a: Word, b: Word) -> Word {
        let bits = a.bits;
        if bits > 64 && promises == 0 && matches!(op, Int::And | Int::Or | Int::Xor) {
            return self.join(
                a.limbs()
                    .zip(b.limbs())
                    .map(|(a, b)| self.int(op, a, b))
                    .collect(),
            );
        }
        self.make(if op.compares() { 1 } else { bits }, |to| Op::Int {
            op,
            bits,
            promises,
            to,
            a: a.reg,
            b: b.reg,
        })
    }

    pub fn int(&self, op: Int, a: Word, b: Word) -> Word {
        self.promising(op, 0, a, b)
    }

    /// With a constant on the right.
    pub fn with(&self, op: Int, a: Word, b: u64) -> Word {
        self.int(op, a, self.number(a.bits, b))
    }

    pub fn not(&self, a: Word) -> Word {
        self.int(Int::Xor, a, self.all_ones(a.bits))
    }

    pub fn is_negative(&self, a: Word) -> Word {
        self.with(Int::Slt, a, 0)
    }

    pub fn select(&self, test: Word, a: Word, b: Word) -> Word {
        let word = self.fresh(a.bits);
        for ((to, a), b) in word.limbs().zip(a.limbs()).zip(b.limbs()) {
            self.push(Op::Select {
                to: to.reg,
                test: test.reg,
                a: a.reg,
                b: b.reg,
            });
        }
        word
    }

    pub fn poison_if(&self, test: Word, value: Word) -> Word {
        let copy = self.copy(&[value])[0];
        copy.limbs().for_each(|word| {
            self.push(Op::Poison {
                word,
                test: test.reg,
            })
        });
        copy
    }

    pub fn real(&self, op: Real, format: Format, promises: u8, of: &[Word]) -> Word {
        let of = std::array::from_fn(|place| of.get(place).unwrap_or(&of[0]).reg);
        self.make(op.result_bits(format), |to| Op::Real {
            op,
            format,
            promises,
            to,
            of,
        })
    }

    pub fn query(&self, what: Query, dimension: Word) -> Word {
        self.make(64, |to| Op::Query {
            to,
            what,
            dimension: dimension.reg,
        })
    }

    pub fn load(&self, bits: u32, at: Word, offset: u64, aligned: u8, watchful: bool) -> Word {
        let word = self.fresh(bits.next_multiple_of(8));
        for (to, access) in accesses(word, at, offset, aligned) {
            self.push(Op::Load {
                to,
                access,
                watchful,
            });
        }
        self.resize(word, bits, false)
    }

    /// One word from whole limbs.
    fn join(&self, limbs: Vec<Word>) -> Word {
        if let [only] = limbs[..] {
            return only;
        }
        let word = self.fresh(limbs.iter().map(|limb| limb.bits).sum());
        self.assign(&word.limbs().collect::<Vec<_>>(), &limbs);
        word
    }

    /// `bits` bits from `from` on, of `words` laid end to end and followed by zeros.
    pub fn cut(&self, words: &[Word], from: u32, bits: u32) -> Word {
        let limb = |from: u32, bits: u32| {
            let (mut start, mut sum, mut spills) = (0, None, false);
            for piece in words.iter().flat_map(|word| word.limbs()) {
                let (end, whole) = (start + piece.bits, Word { bits: 64, ..piece });
                if start < from + bits && from < end {
                    let moved = match start.cmp(&from) {
                        std::cmp::Ordering::Less => {
                            self.with(Int::LShr, whole, (from - start).into())
                        }
                        std::cmp::Ordering::Equal => whole,
                        std::cmp::Ordering::Greater => {
                            self.with(Int::Shl, whole, (start - from).into())
                        }
                    };
                    sum = Some(sum.map_or(moved, |sum| self.int(Int::Or, sum, moved)));
                    spills |= end > from + bits && bits < 64;
                }
                start = end;
            }
            let sum = sum.unwrap_or_else(|| self.number(64, 0));
            Word {
                bits,
                ..if spills {
                    self.with(Int::And, sum, ones(bits))
                } else {
                    sum
                }
            }
        };
        self.join(
            (0..bits)
                .step_by(64)
                .map(|low| limb(from + low, (bits - low).min(64)))
                .collect(),
        )
    }

    /// The same bits, in words of another width.
    pub fn repack(&self, words: &[Word], bits: u32) -> Vec<Word> {
        let total: u32 = words.iter().map(|word| word.bits).sum();
        if words[0].bits == bits {
            return words.to_vec();
        }
        (0..total / bits)
            .map(|place| self.cut(words, place * bits, bits))
            .collect()
    }

    pub fn resize(&self, from: Word, bits: u32, signed: bool) -> Word {
        if bits == from.bits {
            from
        } else if !signed || bits < from.bits {
            self.cut(&[from], 0, bits)
        } else if bits <= 64 {
            self.make(bits, |reg| Op::SignExtend {
                to: Word { reg, bits },
                from,
            })
        } else {
            let rest = bits - from.bits;
            let fill = self.select(
                self.cut(&[from], from.bits - 1, 1),
                self.all_ones(rest),
                self.number(rest, 0),
            );
            self.cut(&[from, fill], 0, bits)
        }
    }
}

/// Where each limb of `word` lies in memory.
pub(super) fn accesses(
    word: Word,
    at: Word,
    offset: u64,
    aligned: u8,
) -> impl Iterator<Item = (Reg, Access)> {
    word.limbs()
        .zip((offset as u32..).step_by(8))
        .map(move |(limb, offset)| {
            (
                limb.reg,
                Access {
                    at: at.reg,
                    offset,
                    bytes: limb.bits.div_ceil(8) as u8,
                    aligned,
                },
            )
        })
}
