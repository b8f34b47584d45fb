//! The intrinsics of every target. Most are spelt out in simpler operations, so any width works.

use super::call::Call;
use super::constant::{operand, small};
use super::operation::narrow;
use super::types::Type;
use super::{Lowered, Lowerer};
use crate::float::Format;
use crate::llvm::program::{Int, Op, Real, Word};

/// With the ulp that an implementation may err by.
const REAL: [(&str, Real, u16); 29] = [
    ("fma", Real::Fma, 0),
    ("fmuladd", Real::MulAdd, 0),
    ("sqrt", Real::Sqrt, 0),
    ("minnum", Real::Min, 0),
    ("maxnum", Real::Max, 0),
    ("minimumnum", Real::Min, 0),
    ("maximumnum", Real::Max, 0),
    ("minimum", Real::Minimum, 0),
    ("maximum", Real::Maximum, 0),
    ("floor", Real::Floor, 0),
    ("ceil", Real::Ceil, 0),
    ("trunc", Real::Trunc, 0),
    ("round", Real::Round, 0),
    ("rint", Real::Rint, 0),
    ("nearbyint", Real::Rint, 0),
    ("roundeven", Real::Rint, 0),
    ("sin", Real::Sin, 4),
    ("cos", Real::Cos, 4),
    ("tan", Real::Tan, 5),
    ("exp", Real::Exp, 3),
    ("exp2", Real::Exp2, 3),
    ("exp10", Real::Exp10, 3),
    ("log", Real::Log, 3),
    ("log2", Real::Log2, 3),
    ("log10", Real::Log10, 3),
    ("pow", Real::Pow, 16),
    ("powi", Real::Powi, 16),
    ("ldexp", Real::Ldexp, 0),
    ("canonicalize", Real::To(Format::Double), 0),
];

const NO_EFFECT: [&str; 8] = [
    "lifetime.end",
    "invariant.end",
    "experimental.noalias.scope.decl",
    "donothing",
    "sideeffect",
    "prefetch",
    "stackrestore",
    "fake.use",
];

impl Lowerer {
    pub fn generic_intrinsic(&self, call: &Call) -> Lowered<Option<Vec<Word>>> {
        let Call {
            value,
            name,
            arguments,
            of,
        } = call;
        let (emit, name) = (&self.emit, name.as_str());
        let reg = |place: usize| arguments[place][0].reg;
        match name {
            _ if NO_EFFECT.contains(&name) || name.starts_with("experimental.convergence.") => {}
            "lifetime.start" => self.begin_life(operand(*value, arguments.len() as u32 - 1)),
            "memcpy" | "memmove" | "memcpy.inline" => emit.push(Op::Copy {
                to: reg(0),
                from: reg(1),
                length: reg(2),
            }),
            "memset" | "memset.inline" => emit.push(Op::Fill {
                to: reg(0),
                byte: reg(1),
                length: reg(2),
            }),
            "assume" => emit.push(Op::Require {
                test: reg(0),
                otherwise: "breaks an assumption (llvm.assume)".into(),
            }),
            "trap" | "ubsantrap" => self.never("traps"),
            _ => return self.valued(call, *of),
        }
        Ok(Some(Vec::new()))
    }

    fn valued(&self, call: &Call, of: Type) -> Lowered<Option<Vec<Word>>> {
        let (emit, name, arguments) = (&self.emit, call.name.as_str(), &call.arguments);
        if arguments.first().is_none_or(Vec::is_empty) || self.layout.size(of) == 0 {
            return Ok(None);
        }
        if let Some(op) = name.strip_suffix(".with.overflow") {
            let pairs = arguments[0]
                .iter()
                .zip(&arguments[1])
                .map(|(&a, &b)| self.overflowing(op, a, b));
            let (results, overflows): (Vec<_>, Vec<_>) = pairs.unzip();
            return Ok(Some([results, overflows].concat()));
        }
        if name == "frexp" {
            let (format, bits) = (of.member(0).real()?, self.layout.bits(of.member(1)));
            let part = |op| {
                arguments[0]
                    .iter()
                    .map(move |&word| emit.real(op, format, 0, &[word]))
            };
            return Ok(Some(
                part(Real::Fraction)
                    .chain(part(Real::Exponent).map(|power| emit.resize(power, bits, true)))
                    .collect(),
            ));
        }
        if let Some(op) = name.strip_prefix("vector.reduce.") {
            let all = arguments.concat();
            let step = |a: Word, &b: &Word| match op {
                "add" => Ok(emit.int(Int::Add, a, b)),
                "mul" => Ok(emit.int(Int::Mul, a, b)),
                "and" => Ok(emit.int(Int::And, a, b)),
                "or" => Ok(emit.int(Int::Or, a, b)),
                "xor" => Ok(emit.int(Int::Xor, a, b)),
                "fadd" => Ok(self.rounded(call.value, Real::Add, of.real()?, 0, &[a, b])),
                "fmul" => Ok(self.rounded(call.value, Real::Mul, of.real()?, 0, &[a, b])),
                "fmin" | "fmax" => self.element(call, &format!("{}num", &op[1..]), &[a, b]),
                _ => self.element(call, op.trim_start_matches('f'), &[a, b]),
            };
            return Ok(Some(vec![all[1..].iter().try_fold(all[0], step)?]));
        }
        self.each(of, arguments, |words| self.element(call, name, words))
            .map(Some)
    }

    /// The wrapped result, and whether it wrapped.
    fn overflowing(&self, op: &str, a: Word, b: Word) -> (Word, Word) {
        let emit = &self.emit;
        let result = emit.int(
            match &op[1..] {
                "add" => Int::Add,
                "sub" => Int::Sub,
                _ => Int::Mul,
            },
            a,
            b,
        );
        let both_differ = |x, y, z| {
            emit.is_negative(emit.int(Int::And, emit.int(Int::Xor, x, y), emit.int(Int::Xor, x, z)))
        };
        let wrapped = match op {
            "uadd" => emit.int(Int::Ult, result, a),
            "usub" => emit.int(Int::Ult, a, b),
            "sadd" => both_differ(result, a, b),
            "ssub" => both_differ(a, b, result),
            _ => {
                let wide = |word| emit.resize(word, a.bits * 2, op == "smul");
                emit.int(Int::Ne, emit.int(Int::Mul, wide(a), wide(b)), wide(result))
            }
        };
        (result, wrapped)
    }

    /// One element of the result.
    pub fn element(&self, call: &Call, name: &str, words: &[Word]) -> Lowered<Word> {
        let (emit, a) = (&self.emit, words[0]);
        let (b, bits) = (words.get(1).copied().unwrap_or(a), a.bits);
        let (format, wanted) = (
            || Type::of(operand(call.value, 0)).real(),
            || self.layout.bits(call.of),
        );
        let poison_at = |edge: Word, result: Word| match small(operand(call.value, 1)) {
            Some(0) => result,
            _ => emit.poison_if(emit.int(Int::Eq, a, edge), result),
        };
        let size = |word| emit.int(Int::And, word, emit.not(emit.sign_bit(bits)));
        if let Some(&(_, op, ulps)) = REAL.iter().find(|(known, ..)| *known == name) {
            let format = call.of.real()?;
            return Ok(match op {
                Real::To(_) => self.rounded(call.value, Real::To(format), format, 0, words),
                Real::Ldexp | Real::Powi => {
                    self.rounded(call.value, op, format, ulps, &[a, emit.resize(b, 32, true)])
                }
                _ => self.rounded(call.value, op, format, ulps, words),
            });
        }
        Ok(match name {
            "expect"
            | "expect.with.probability"
            | "ssa.copy"
            | "launder.invariant.group"
            | "strip.invariant.group"
            | "arithmetic.fence" => a,
            "invariant.start" | "is.constant" => emit.number(wanted(), 0),
            "ptrmask" => emit.int(Int::And, a, emit.resize(b, bits, true)),
            "fabs" => size(a),
            "copysign" => emit.int(Int::Or, size(a), emit.int(Int::And, b, emit.sign_bit(bits))),
            "is.fpclass" => emit.real(Real::Class, format()?, 0, words),
            "convert.from.fp16" => emit.real(Real::To(call.of.real()?), Format::Half, 0, words),
            "convert.to.fp16" => emit.real(Real::To(Format::Half), format()?, 0, words),
            "fptosi.sat" | "fptoui.sat" => emit.real(
                Real::ToInt {
                    bits: narrow(wanted())?,
                    signed: name == "fptosi.sat",
                    saturating: true,
                },
                format()?,
                0,
                words,
            ),
            "smin" => emit.select(emit.int(Int::Slt, a, b), a, b),
            "smax" => emit.select(emit.int(Int::Slt, a, b), b, a),
            "umin" => emit.select(emit.int(Int::Ult, a, b), a, b),
            "umax" => emit.select(emit.int(Int::Ult, a, b), b, a),
            "scmp" | "ucmp" => {
                let less = |a, b| {
                    emit.resize(
                        emit.int(if name == "scmp" { Int::Slt } else { Int::Ult }, a, b),
                        wanted(),
                        false,
                    )
                };
                emit.int(Int::Sub, less(b, a), less(a, b))
            }
            "abs" => poison_at(
                emit.sign_bit(bits),
                emit.select(
                    emit.is_negative(a),
                    emit.int(Int::Sub, emit.number(bits, 0), a),
                    a,
                ),
            ),
            "ctlz" => poison_at(emit.number(bits, 0), emit.int(Int::LeadingZeros, a, a)),
            "cttz" => poison_at(emit.number(bits, 0), emit.int(Int::TrailingZeros, a, a)),
            "ctpop" => emit.int(Int::CountOnes, a, a),
            "bitreverse" => emit.int(Int::Reverse, a, a),
            "bswap" => emit.cut(
                &emit.repack(&[a], 8).into_iter().rev().collect::<Vec<_>>(),
                0,
                bits,
            ),
            "fshl" | "fshr" if bits == 1 => {
                if name == "fshl" {
                    a
                } else {
                    b
                }
            }
            "fshl" | "fshr" => {
                let by = match bits.is_power_of_two() {
                    true => emit.with(Int::And, words[2], u64::from(bits) - 1),
                    false => emit.with(Int::URem, words[2], bits.into()),
                };
                // The other half moves in two steps, so that no shift is by the whole width.
                let rest = emit.int(Int::Sub, emit.number(bits, u64::from(bits) - 1), by);
                let (near, kept, far, other) = if name == "fshl" {
                    (Int::Shl, a, Int::LShr, b)
                } else {
                    (Int::LShr, b, Int::Shl, a)
                };
                emit.int(
                    Int::Or,
                    emit.int(near, kept, by),
                    emit.int(far, emit.with(far, other, 1), rest),
                )
            }
            "uadd.sat" | "usub.sat" | "sadd.sat" | "ssub.sat" | "ushl.sat" | "sshl.sat" => {
                let (result, wrapped) = if name.ends_with("shl.sat") {
                    let shifted = emit.int(Int::Shl, a, b);
                    (
                        shifted,
                        emit.int(
                            Int::Ne,
                            a,
                            emit.int(
                                if name == "ushl.sat" {
                                    Int::LShr
                                } else {
                                    Int::AShr
                                },
                                shifted,
                                b,
                            ),
                        ),
                    )
                } else {
                    self.overflowing(&name[..4], a, b)
                };
                let limit = match name {
                    "uadd.sat" | "ushl.sat" => emit.all_ones(bits),
                    "usub.sat" => emit.number(bits, 0),
                    _ => emit.select(
                        emit.is_negative(a),
                        emit.sign_bit(bits),
                        emit.not(emit.sign_bit(bits)),
                    ),
                };
                emit.select(wrapped, limit, result)
            }
            _ => return Err(format!("the intrinsic llvm.{}", call.name)),
        })
    }
}
