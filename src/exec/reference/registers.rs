//! A wave's registers: each holds one value for every lane, and knows which bits are undefined.
//!
//! Poison and uninitialised values are both followed as undefined bits. They are rare, so one word
//! for each register says which lanes have any, and the rest is looked at only for those.

use crate::exec::each_lane;
use crate::llvm::program::{Pc, Program, Reg, Word, ones};

pub const LANES: usize = 64;
/// A bit for each lane.
pub type Mask = u64;
/// The origin of `undef` and `poison` as the IR spells them.
pub const LITERAL: Pc = Pc::MAX;

pub struct Registers {
    pub values: Vec<[u64; LANES]>,
    pub tainted: Vec<Mask>,
    undefined: Vec<[u64; LANES]>,
    origins: Vec<[Pc; LANES]>,
}

impl Registers {
    pub fn new(program: &Program) -> Self {
        let count = program.registers as usize;
        let mut new = Self {
            values: bytemuck::zeroed_vec(count),
            tainted: vec![0; count],
            undefined: bytemuck::zeroed_vec(count),
            origins: bytemuck::zeroed_vec(count),
        };
        for &(reg, value) in &program.constants {
            match value {
                Some(value) => new.values[reg as usize] = [value; LANES],
                None => new.spoil(Mask::MAX, Word { reg, bits: 64 }, LITERAL),
            }
        }
        new
    }

    #[inline(always)]
    pub fn get(&self, reg: Reg, lane: usize) -> u64 {
        self.values[reg as usize][lane]
    }

    #[inline(always)]
    pub fn undefined(&self, reg: Reg, lane: usize) -> u64 {
        if (self.tainted[reg as usize] >> lane) & 1 == 0 {
            0
        } else {
            self.undefined[reg as usize][lane]
        }
    }

    pub fn origin(&self, reg: Reg, lane: usize) -> Pc {
        self.origins[reg as usize][lane]
    }

    #[inline]
    pub fn mark(&mut self, reg: Reg, lane: usize, bits: u64, origin: Pc) {
        if bits != 0 {
            self.tainted[reg as usize] |= 1 << lane;
            self.undefined[reg as usize][lane] = bits;
            self.origins[reg as usize][lane] = origin;
        }
    }

    /// Makes a register undefined throughout.
    pub fn spoil(&mut self, mask: Mask, word: Word, origin: Pc) {
        let reg = word.reg as usize;
        if mask == Mask::MAX {
            (self.tainted[reg], self.undefined[reg], self.origins[reg]) =
                (mask, [ones(word.bits); LANES], [origin; LANES]);
        } else {
            each_lane(mask).for_each(|lane| self.mark(word.reg, lane, ones(word.bits), origin));
        }
    }

    /// Sets values that are defined.
    #[inline(always)]
    pub fn fill(&mut self, mask: Mask, to: Reg, value: impl Fn(usize) -> u64) {
        let values = &mut self.values[to as usize];
        if mask == Mask::MAX {
            values
                .iter_mut()
                .enumerate()
                .for_each(|(lane, own)| *own = value(lane));
        } else {
            each_lane(mask).for_each(|lane| values[lane] = value(lane));
        }
        self.tainted[to as usize] &= !mask;
    }

    /// The inner loop of most operations. It leaves undefined bits to [`Self::spread`].
    #[inline(always)]
    pub fn map(
        &mut self,
        mask: Mask,
        to: Reg,
        [a, b, c]: [Reg; 3],
        work: impl Fn(u64, u64, u64) -> u64,
    ) {
        let (before, after) = self.values.split_at_mut(to as usize);
        let (a, b, c, to) = (
            &before[a as usize],
            &before[b as usize],
            &before[c as usize],
            &mut after[0],
        );
        if mask == Mask::MAX {
            for lane in 0..LANES {
                to[lane] = work(a[lane], b[lane], c[lane]);
            }
        } else {
            each_lane(mask).for_each(|lane| to[lane] = work(a[lane], b[lane], c[lane]));
        }
    }

    /// The lanes in which `test` holds, where that is rare.
    #[inline(always)]
    pub fn rare(&self, mask: Mask, a: Reg, b: Reg, test: impl Fn(u64, u64) -> bool) -> Mask {
        let (a, b) = (&self.values[a as usize], &self.values[b as usize]);
        if mask == Mask::MAX && !(0..LANES).fold(false, |any, lane| any | test(a[lane], b[lane])) {
            return 0;
        }
        each_lane(mask).fold(0, |found, lane| {
            found | Mask::from(test(a[lane], b[lane])) << lane
        })
    }

    /// The lanes in which a truth holds.
    #[inline]
    pub fn truths(&self, mask: Mask, test: Reg) -> Mask {
        self.values[test as usize]
            .iter()
            .enumerate()
            .fold(0, |all, (lane, value)| all | (value & 1) << lane)
            & mask
    }

    /// Works out a result's undefined bits from its operands' values and theirs.
    #[inline(always)]
    pub fn spread(
        &mut self,
        mask: Mask,
        to: Reg,
        of: [Reg; 3],
        rule: impl Fn([u64; 3], [u64; 3]) -> u64,
    ) {
        let tainted = mask
            & (self.tainted[of[0] as usize]
                | self.tainted[of[1] as usize]
                | self.tainted[of[2] as usize]);
        self.tainted[to as usize] &= !mask;
        if tainted != 0 {
            self.spread_slowly(tainted, to, of, &rule);
        }
    }

    #[inline(never)]
    fn spread_slowly(
        &mut self,
        tainted: Mask,
        to: Reg,
        of: [Reg; 3],
        rule: &dyn Fn([u64; 3], [u64; 3]) -> u64,
    ) {
        for lane in each_lane(tainted) {
            let undefined = of.map(|reg| self.undefined(reg, lane));
            let cause = undefined.iter().position(|&bits| bits != 0).unwrap_or(0);
            self.mark(
                to,
                lane,
                rule(of.map(|reg| self.get(reg, lane)), undefined),
                self.origin(of[cause], lane),
            );
        }
    }

    #[inline]
    pub fn copy(&mut self, mask: Mask, to: Reg, from: Reg) {
        let [target, source] = self
            .values
            .get_disjoint_mut([to as usize, from as usize])
            .expect("no move is to itself");
        if mask == Mask::MAX {
            *target = *source;
        } else {
            each_lane(mask).for_each(|lane| target[lane] = source[lane]);
        }
        self.spread(mask, to, [from; 3], |_, [undefined, ..]| undefined);
    }
}
