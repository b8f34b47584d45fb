//! Floating-point operations.
//!
//! Most are done in doubles and then rounded, which for halves and singles gives the correctly
//! rounded sum, product, quotient and root.

use std::f64::consts::TAU;

use super::integer::signed;
use super::registers::{Mask, Registers};
use crate::exec::each_lane;
use crate::float::{Format, scale, split};
use crate::llvm::program::{Pc, Real, Reg, Word, ones, promise};

#[derive(Clone, Copy)]
pub struct Operation {
    pub op: Real,
    pub format: Format,
    pub promises: u8,
    pub to: Reg,
    pub of: [Reg; 3],
}

impl Operation {
    #[inline(always)]
    pub fn run(self, registers: &mut Registers, mask: Mask, pc: Pc) {
        let Self {
            op, format, to, of, ..
        } = self;
        macro_rules! natively {
            ($float:ty, $bits:ty) => {{
                let (f, bits) = (
                    |bits: u64| <$float>::from_bits(bits as $bits),
                    |value: $float| u64::from(value.to_bits()),
                );
                match op {
                    Real::Add => registers.map(mask, to, of, |x, y, _| bits(f(x) + f(y))),
                    Real::Sub => registers.map(mask, to, of, |x, y, _| bits(f(x) - f(y))),
                    Real::Mul => registers.map(mask, to, of, |x, y, _| bits(f(x) * f(y))),
                    Real::Div => registers.map(mask, to, of, |x, y, _| bits(f(x) / f(y))),
                    Real::Sqrt => registers.map(mask, to, of, |x, _, _| bits(f(x).sqrt())),
                    Real::MulAdd => registers.map(mask, to, of, |x, y, z| bits(f(x) * f(y) + f(z))),
                    Real::Fma => {
                        registers.map(mask, to, of, |x, y, z| bits(f(x).mul_add(f(y), f(z))))
                    }
                    Real::Compare(predicate) => {
                        registers.map(mask, to, of, |x, y, _| compare(predicate, f(x), f(y)))
                    }
                    _ => registers.map(mask, to, of, |x, y, z| evaluate(op, format, x, y, z)),
                }
            }};
        }
        match format {
            Format::Single => natively!(f32, u32),
            Format::Double => natively!(f64, u64),
            Format::Half => registers.map(mask, to, of, |x, y, z| evaluate(op, format, x, y, z)),
        }
        let bits = op.result_bits(format);
        registers.spread(mask, to, of, |_, _| ones(bits));
        let poison = match op {
            Real::ToInt {
                bits,
                signed,
                saturating: false,
            } => {
                let half = scale(1.0, i64::from(bits) - 1);
                let range = if signed { -half..half } else { 0.0..half * 2.0 };
                registers.rare(mask, of[0], of[0], |x, _| {
                    !range.contains(&format.decode(x).trunc())
                })
            }
            _ if self.promises & (promise::NO_NAN | promise::NO_INFINITY) != 0 => {
                self.broken_promises(registers, mask)
            }
            _ => 0,
        };
        if poison != 0 {
            registers.spoil(
                poison & !registers.tainted[to as usize],
                Word { reg: to, bits },
                pc,
            );
        }
    }

    fn broken_promises(self, registers: &Registers, mask: Mask) -> Mask {
        let (infinity, size) = (self.format.infinity(), self.format.sign() - 1);
        let floats = match self.op {
            Real::Compare(_) => [self.of[0], self.of[1], self.of[1], self.of[1]],
            Real::Ldexp | Real::Powi => [self.of[0], self.to, self.to, self.to],
            _ => [self.of[0], self.of[1], self.of[2], self.to],
        };
        let special = floats.chunks(2).fold(0, |all, pair| {
            all | registers.rare(mask, pair[0], pair[1], |x, y| {
                x & size >= infinity || y & size >= infinity
            })
        });
        let breaks = |bits: u64| {
            bits & size >= infinity
                && self.promises
                    & if bits & size == infinity {
                        promise::NO_INFINITY
                    } else {
                        promise::NO_NAN
                    }
                    != 0
        };
        each_lane(special)
            .filter(|&lane| floats.iter().any(|&reg| breaks(registers.get(reg, lane))))
            .fold(0, |all, lane| all | 1 << lane)
    }
}

#[inline(always)]
fn compare<T: PartialOrd>(predicate: u8, x: T, y: T) -> u64 {
    let ordered = u8::from(x == y) | u8::from(x > y) << 1 | u8::from(x < y) << 2;
    u64::from(predicate & (ordered | u8::from(ordered == 0) << 3) != 0)
}

pub fn evaluate(op: Real, format: Format, a: u64, b: u64, c: u64) -> u64 {
    let (x, y, z) = (format.decode(a), format.decode(b), format.decode(c));
    // -0 is the lesser zero.
    let ordered = || {
        if x.total_cmp(&y).is_le() {
            (x, y)
        } else {
            (y, x)
        }
    };
    format.encode(match op {
        Real::Add => x + y,
        Real::Sub => x - y,
        Real::Mul => x * y,
        Real::Div => x / y,
        Real::Rem => x % y,
        Real::Fma => x.mul_add(y, z),
        Real::MulAdd => format.decode(format.encode(x * y)) + z,
        Real::Min | Real::Max if x.is_nan() => y,
        Real::Min | Real::Max if y.is_nan() => x,
        Real::Minimum | Real::Maximum if x.is_nan() || y.is_nan() => f64::NAN,
        Real::Min | Real::Minimum => ordered().0,
        Real::Max | Real::Maximum => ordered().1,
        Real::Sqrt => x.sqrt(),
        Real::Rsqrt => 1.0 / x.sqrt(),
        Real::Floor => x.floor(),
        Real::Ceil => x.ceil(),
        Real::Trunc => x.trunc(),
        Real::Rint => x.round_ties_even(),
        Real::Round => x.round(),
        Real::Sin => x.sin(),
        Real::Cos => x.cos(),
        Real::Tan => x.tan(),
        Real::Exp => x.exp(),
        Real::Exp2 => x.exp2(),
        Real::Exp10 => 10f64.powf(x),
        Real::Log => x.ln(),
        Real::Log2 => x.log2(),
        Real::Log10 => x.log10(),
        Real::Pow => x.powf(y),
        Real::SinTurns => (x.fract() * TAU).sin(),
        Real::CosTurns => (x.fract() * TAU).cos(),
        Real::Ldexp => scale(x, signed(b, 32)),
        Real::Powi => x.powf(signed(b, 32) as f64),
        Real::Fraction => split(x).0,
        Real::Exponent => return split(x).1 as u64 & ones(32),
        Real::Compare(predicate) => return compare(predicate, x, y),
        Real::Class => return (b >> class(format, a)) & 1,
        Real::To(other) => return other.encode(x),
        Real::ToInt { bits, signed, .. } => {
            let all = i128::from(ones(bits.into()));
            return if signed {
                (x as i128).clamp(-all / 2 - 1, all / 2)
            } else {
                (x as i128).clamp(0, all)
            } as u64
                & all as u64;
        }
        // Through a double, a long would be rounded twice.
        Real::FromInt { bits, signed: true } if format == Format::Single => {
            (signed(a, bits.into()) as f32).into()
        }
        Real::FromInt { signed: false, .. } if format == Format::Single => (a as f32).into(),
        Real::FromInt { bits, signed: true } => signed(a, bits.into()) as f64,
        Real::FromInt { signed: false, .. } => a as f64,
    })
}

/// The place of its bit in `llvm.is.fpclass`'s test.
fn class(format: Format, bits: u64) -> u64 {
    let size = bits & !format.sign();
    if size > format.infinity() {
        return (size >> (format.fraction_bits() - 1)) & 1;
    }
    let step = u64::from(size > 0)
        + u64::from(size >> format.fraction_bits() > 0)
        + u64::from(size == format.infinity());
    if bits == size { 6 + step } else { 5 - step }
}

/// A result as another implementation might rightly give it. `choice` is a random number.
pub fn shift(format: Format, bits: u64, ulps: u16, of: u64, flush: bool, choice: u64) -> u64 {
    if flush && format.is_subnormal(bits) && choice & 2 == 0 {
        return bits & format.sign();
    }
    let (value, size) = (format.decode(bits), of & !format.sign());
    if ulps == 0 || size == 0 || size + 1 >= format.infinity() || !value.is_finite() {
        return bits;
    }
    let error = (format.decode(size + 1) - format.decode(size)) * f64::from(ulps);
    format.encode(if choice & 1 == 0 {
        value + error
    } else {
        value - error
    })
}
