//! Integer operations, as LLVM's language reference defines them.

use num_bigint::{BigInt, BigUint};

use super::registers::{Mask, Registers};
use crate::exec::each_lane;
use crate::llvm::program::{Int, Pc, Reg, Word, ones, promise};

#[derive(Clone, Copy)]
pub struct Operation {
    pub op: Int,
    pub bits: u32,
    pub promises: u8,
    pub to: Reg,
    pub a: Reg,
    pub b: Reg,
}

#[inline(always)]
pub fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

impl Operation {
    pub fn divides(self) -> bool {
        matches!(self.op, Int::UDiv | Int::SDiv | Int::URem | Int::SRem)
    }

    /// Gives the lanes in which a division is undefined.
    #[inline(always)]
    pub fn run(self, registers: &mut Registers, mask: Mask, pc: Pc) -> Mask {
        let Self {
            op,
            bits,
            promises,
            to,
            a,
            b,
        } = self;
        if bits > 64 {
            return self.run_wide(registers, mask, pc);
        }
        let (all, spare, of) = (ones(bits), 64 - bits, [a, b, b]);
        let s = move |value| signed(value, bits);
        // At the top of a word, a narrow value overflows when the word does.
        let top = move |value: u64| value << spare;
        let by = |amount: u64| (amount & 63) as u32;
        macro_rules! each {
            ($x:pat, $y:pat => $value:expr) => {
                registers.map(mask, to, of, |$x, $y, _| $value)
            };
        }
        match op {
            Int::Add => each!(x, y => x.wrapping_add(y) & all),
            Int::Sub => each!(x, y => x.wrapping_sub(y) & all),
            Int::Mul if bits <= 32 => {
                each!(x, y => (u64::from(x as u32) * u64::from(y as u32)) & all)
            }
            Int::Mul => each!(x, y => x.wrapping_mul(y) & all),
            Int::UDiv => each!(x, y => x.checked_div(y).unwrap_or(0)),
            Int::URem => each!(x, y => x.checked_rem(y).unwrap_or(0)),
            Int::SDiv => each!(x, y => s(x).checked_div(s(y)).unwrap_or(0) as u64 & all),
            Int::SRem => each!(x, y => s(x).checked_rem(s(y)).unwrap_or(0) as u64 & all),
            Int::And => each!(x, y => x & y),
            Int::Or => each!(x, y => x | y),
            Int::Xor => each!(x, y => x ^ y),
            Int::Shl => each!(x, y => (x << by(y)) & all),
            Int::LShr => each!(x, y => x >> by(y)),
            Int::AShr => each!(x, y => (s(x) >> by(y)) as u64 & all),
            Int::Eq => each!(x, y => u64::from(x == y)),
            Int::Ne => each!(x, y => u64::from(x != y)),
            Int::Ult => each!(x, y => u64::from(x < y)),
            Int::Ule => each!(x, y => u64::from(x <= y)),
            Int::Slt => each!(x, y => u64::from((top(x) as i64) < top(y) as i64)),
            Int::Sle => each!(x, y => u64::from(top(x) as i64 <= top(y) as i64)),
            Int::LeadingZeros => each!(x, _ => (x.leading_zeros() - spare).into()),
            Int::TrailingZeros => each!(x, _ => x.trailing_zeros().min(bits).into()),
            Int::CountOnes => each!(x, _ => x.count_ones().into()),
            Int::Reverse => each!(x, _ => x.reverse_bits() >> spare),
        }
        registers.spread(mask, to, of, |[x, y, _], [dx, dy, _]| {
            let (dx, dy) = (dx & all, dy & all);
            let upwards = |undefined: u64| (undefined | undefined.wrapping_neg()) & all;
            match op {
                Int::And => dx & dy | dx & y | dy & x,
                Int::Or => dx & dy | dx & !y | dy & !x,
                Int::Xor => dx | dy,
                Int::Mul if x | dx == 0 || y | dy == 0 => 0,
                Int::Add | Int::Sub | Int::Mul => upwards(dx | dy),
                Int::Shl if dy == 0 => (dx << by(y)) & all,
                Int::LShr if dy == 0 => dx >> by(y),
                Int::AShr if dy == 0 => (s(dx) >> by(y)) as u64 & all,
                Int::Eq | Int::Ne if (x ^ y) & !(dx | dy) != 0 => 0,
                _ if op.compares() => 1,
                _ => all,
            }
        });
        macro_rules! lanes_where {
            ($x:pat, $y:pat => $test:expr) => {
                registers.rare(mask, a, b, |$x, $y| $test)
            };
        }
        let mut poison = if matches!(op, Int::Shl | Int::LShr | Int::AShr) {
            lanes_where!(_, y => y >= bits.into())
        } else {
            0
        };
        if promises & promise::FIRST != 0 {
            poison |= match op {
                Int::Add => lanes_where!(x, y => top(x).overflowing_add(top(y)).1),
                Int::Sub => lanes_where!(x, y => x < y),
                Int::Mul => lanes_where!(x, y => top(x).overflowing_mul(y).1),
                Int::Shl => lanes_where!(x, y => ((x << by(y)) & all) >> by(y) != x),
                Int::LShr | Int::AShr => lanes_where!(x, y => (x >> by(y)) << by(y) != x),
                Int::UDiv => lanes_where!(x, y => !x.is_multiple_of(y)),
                Int::SDiv => lanes_where!(x, y => s(x).checked_rem(s(y)) != Some(0)),
                Int::Or => lanes_where!(x, y => x & y != 0),
                _ => 0,
            };
        }
        if promises & promise::NO_SIGNED_WRAP != 0 {
            poison |= match op {
                Int::Add => {
                    lanes_where!(x, y => top((x ^ x.wrapping_add(y)) & !(x ^ y)) >> 63 != 0)
                }
                Int::Sub => lanes_where!(x, y => top((x ^ x.wrapping_sub(y)) & (x ^ y)) >> 63 != 0),
                Int::Mul => lanes_where!(x, y => (top(x) as i64).overflowing_mul(s(y)).1),
                Int::Shl => lanes_where!(x, y => s(x << by(y)) >> by(y) != s(x)),
                _ => 0,
            };
        }
        if poison != 0 {
            // What is undefined already keeps its own origin.
            registers.spoil(
                poison & !registers.tainted[to as usize],
                Word { reg: to, bits },
                pc,
            );
        }
        match op {
            Int::UDiv | Int::URem => lanes_where!(_, y => y == 0),
            Int::SDiv | Int::SRem => lanes_where!(x, y => y == 0 || y == all && x == all / 2 + 1),
            _ => 0,
        }
    }

    #[inline(never)]
    fn run_wide(self, registers: &mut Registers, mask: Mask, pc: Pc) -> Mask {
        let word = |reg| Word {
            reg,
            bits: self.bits,
        };
        let result = if self.op.compares() {
            Word {
                reg: self.to,
                bits: 1,
            }
        } else {
            word(self.to)
        };
        let mut undefined = 0;
        for lane in each_lane(mask) {
            let read = |reg| {
                BigUint::from_bytes_le(
                    &word(reg)
                        .limbs()
                        .flat_map(|limb| registers.get(limb.reg, lane).to_le_bytes())
                        .collect::<Vec<_>>(),
                )
            };
            let tainted = word(self.a)
                .limbs()
                .chain(word(self.b).limbs())
                .find(|limb| registers.undefined(limb.reg, lane) != 0);
            let Some((value, poison)) = self.evaluate(read(self.a), read(self.b)) else {
                undefined |= 1 << lane;
                continue;
            };
            let origin = tainted
                .map(|limb| registers.origin(limb.reg, lane))
                .or(poison.then_some(pc));
            for (limb, digit) in result
                .limbs()
                .zip(value.iter_u64_digits().chain(std::iter::repeat(0)))
            {
                registers.fill(1 << lane, limb.reg, |_| digit);
                origin.inspect(|&origin| registers.spoil(1 << lane, limb, origin));
            }
        }
        undefined
    }

    /// At any width: the result, and whether it is poison. `None` if it is undefined.
    fn evaluate(self, x: BigUint, y: BigUint) -> Option<(BigUint, bool)> {
        let bits = u64::from(self.bits);
        let range = BigInt::from(1) << bits;
        let s = |value: &BigInt| {
            if value.bit(bits - 1) {
                value - &range
            } else {
                value.clone()
            }
        };
        let (x, y) = (BigInt::from(x), BigInt::from(y));
        let (sx, sy, zero) = (s(&x), s(&y), BigInt::ZERO);
        let by = u64::try_from(&y).ok().filter(|&by| by < bits);
        if self.divides()
            && (y == zero
                || matches!(self.op, Int::SDiv | Int::SRem)
                    && sy == (-1).into()
                    && sx == -(&range / 2u8))
        {
            return None;
        }
        // The true result, that of the signed operands, and whether bits were lost.
        let (plain, as_signed, inexact): (BigInt, Option<BigInt>, bool) = match (self.op, by) {
            (Int::Shl | Int::LShr | Int::AShr, None) => return Some((BigUint::ZERO, true)),
            (Int::Add, _) => (&x + &y, Some(sx + sy), &x + &y >= range),
            (Int::Sub, _) => (&x - &y, Some(sx - sy), x < y),
            (Int::Mul, _) => (&x * &y, Some(sx * sy), &x * &y >= range),
            (Int::Shl, Some(by)) => (&x << by, Some(sx << by), &x << by >= range),
            (Int::LShr, Some(by)) => (&x >> by, None, (&x >> by) << by != x),
            (Int::AShr, Some(by)) => (sx >> by, None, (&x >> by) << by != x),
            (Int::UDiv, _) => (&x / &y, None, x % y != zero),
            (Int::SDiv, _) => (&sx / &sy, None, sx % sy != zero),
            (Int::Or, _) => (&x | &y, None, x & y != zero),
            (op, _) => {
                let value = match op {
                    Int::URem => x % y,
                    Int::SRem => sx % sy,
                    Int::And => x & y,
                    Int::Xor => x ^ y,
                    Int::Eq => (x == y).into(),
                    Int::Ne => (x != y).into(),
                    Int::Ult => (x < y).into(),
                    Int::Ule => (x <= y).into(),
                    Int::Slt => (sx < sy).into(),
                    Int::Sle => (sx <= sy).into(),
                    Int::LeadingZeros => (bits - x.bits()).into(),
                    Int::TrailingZeros => x.trailing_zeros().unwrap_or(bits).into(),
                    Int::CountOnes => x.magnitude().count_ones().into(),
                    _ => (0..bits).fold(zero, |reversed, bit| reversed * 2 + u8::from(x.bit(bit))),
                };
                (value, None, false)
            }
        };
        let value = plain & (&range - 1u8);
        let wraps = as_signed.is_some_and(|exact| exact != s(&value));
        Some((
            value.into_parts().1,
            self.promises & promise::FIRST != 0 && inexact
                || self.promises & promise::NO_SIGNED_WRAP != 0 && wraps,
        ))
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::llvm::program::Program;

    #[test]
    fn machine_words_agree_with_unbounded_integers() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut registers = Registers::new(&Program {
            registers: 3,
            ..Program::default()
        });
        for (&op, bits, promises) in Int::VARIANTS.iter().flat_map(|op| {
            [1, 7, 24, 32, 33, 64]
                .into_iter()
                .flat_map(move |bits| (0..3).map(move |promises| (op, bits, promises)))
        }) {
            let all = ones(bits);
            for reg in 0..2 {
                registers.values[reg].fill_with(|| {
                    [
                        0,
                        all,
                        all / 2 + 1,
                        random.u64(..70),
                        random.u64(..),
                        random.u64(..) << 5,
                    ][random.usize(..6)]
                        & all
                });
            }
            let operation = Operation {
                op,
                bits,
                promises,
                to: 2,
                a: 0,
                b: 1,
            };
            let undefined = operation.run(&mut registers, Mask::MAX, 0);
            for lane in 0..64 {
                let (x, y, poison) = (
                    registers.get(0, lane),
                    registers.get(1, lane),
                    registers.undefined(2, lane) != 0,
                );
                let got = ((undefined >> lane) & 1 == 0)
                    .then(|| (!poison).then(|| registers.get(2, lane).into()));
                let wanted = operation
                    .evaluate(x.into(), y.into())
                    .map(|(value, poison)| (!poison).then_some(value));
                assert_eq!(got, wanted, "{op:?} {promises} i{bits} {x} {y}");
            }
        }
    }
}
