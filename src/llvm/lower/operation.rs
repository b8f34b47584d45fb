//! Instructions and constant expressions that make a value.

use llvm_sys::LLVMOpcode as Opcode;

use super::constant::{opcode, operand, small};
use super::types::Type;
use super::{Lowered, Lowerer};
use crate::float::Format;
use crate::llvm::api::c;
use crate::llvm::cxx;
use crate::llvm::ir::Value;
use crate::llvm::program::{Int, Op, Real, Word, promise};

const INTEGER: [(Opcode, Int); 13] = [
    (Opcode::LLVMAdd, Int::Add),
    (Opcode::LLVMSub, Int::Sub),
    (Opcode::LLVMMul, Int::Mul),
    (Opcode::LLVMUDiv, Int::UDiv),
    (Opcode::LLVMSDiv, Int::SDiv),
    (Opcode::LLVMURem, Int::URem),
    (Opcode::LLVMSRem, Int::SRem),
    (Opcode::LLVMAnd, Int::And),
    (Opcode::LLVMOr, Int::Or),
    (Opcode::LLVMXor, Int::Xor),
    (Opcode::LLVMShl, Int::Shl),
    (Opcode::LLVMLShr, Int::LShr),
    (Opcode::LLVMAShr, Int::AShr),
];

const REAL: [(Opcode, Real); 5] = [
    (Opcode::LLVMFAdd, Real::Add),
    (Opcode::LLVMFSub, Real::Sub),
    (Opcode::LLVMFMul, Real::Mul),
    (Opcode::LLVMFDiv, Real::Div),
    (Opcode::LLVMFRem, Real::Rem),
];

/// Fast-math flags that let a result round otherwise.
const REASSOCIATE: u8 = 1;
const RECIPROCAL: u8 = 16;
const CONTRACT: u8 = 32;
const APPROXIMATE: u8 = 64;

/// `nsw`, fast-math and the like: the seven bits that LLVM calls optional data.
pub(super) fn flags(value: Value) -> u8 {
    (cxx::flags(value) >> 9) as u8 & 127
}

/// An instruction's name, for a message.
pub(super) fn name(instruction: Value) -> String {
    let text = instruction.print();
    let text = text.split_once(" = ").map_or(&*text, |(_, rest)| rest);
    format!(
        "the instruction {}",
        text.split_whitespace().next().unwrap_or_default()
    )
}

impl Lowerer {
    pub fn operation(&mut self, value: Value) -> Lowered<Vec<Word>> {
        let code = opcode(value);
        let is = |opcode: Opcode| code == opcode as u32;
        match () {
            () if is(Opcode::LLVMAlloca) => self.alloca(value),
            () if is(Opcode::LLVMLoad) => self.load(value),
            () if is(Opcode::LLVMStore) => self.store(value),
            () if is(Opcode::LLVMGetElementPtr) => self.element_pointer(value),
            () if is(Opcode::LLVMAtomicRMW) => self.read_modify_write(value),
            () if is(Opcode::LLVMAtomicCmpXchg) => self.compare_exchange(value),
            () if is(Opcode::LLVMCall) => self.call(value),
            () if is(Opcode::LLVMFence) => Ok(Vec::new()),
            () => {
                let operands = value
                    .operands()
                    .map(|operand| self.value(operand))
                    .collect::<Lowered<Vec<_>>>()?;
                match self.rearrange(value, &operands)? {
                    Some(words) => Ok(words),
                    None => self.each(Type::of(value), &operands, |words| {
                        self.scalar(value, words)
                    }),
                }
            }
        }
    }

    /// Works on each element of a vector. An operand that is a scalar serves them all.
    pub fn each(
        &self,
        of: Type,
        operands: &[Vec<Word>],
        work: impl Fn(&[Word]) -> Lowered<Word>,
    ) -> Lowered<Vec<Word>> {
        let element = |place: usize| {
            work(
                &operands
                    .iter()
                    .filter_map(|words| words.get(place).or(words.first()).copied())
                    .collect::<Vec<_>>(),
            )
        };
        (0..self.layout.scalars(of)?.len()).map(element).collect()
    }

    /// Instructions that only move elements about; most of them cost nothing at run time.
    fn rearrange(&self, value: Value, operands: &[Vec<Word>]) -> Lowered<Option<Vec<Word>>> {
        let (emit, code) = (&self.emit, opcode(value));
        let is = |opcode: Opcode| code == opcode as u32;
        let mut first = operands.first().cloned().unwrap_or_default();
        if is(Opcode::LLVMBitCast) {
            first = emit.repack(&first, self.layout.bits(Type::of(value)));
        } else if is(Opcode::LLVMShuffleVector) {
            if !value.is_instruction() {
                return Err("a constant shufflevector".into());
            }
            let both = operands[..2].concat();
            let pick = |place| {
                both.get(c!(LLVMGetMaskValue(value.0, place)) as usize)
                    .copied()
                    .unwrap_or_else(|| emit.undefined(both[0].bits))
            };
            first = (0..c!(LLVMGetNumMaskElements(value.0))).map(pick).collect();
        } else if is(Opcode::LLVMExtractElement) {
            let (index, mut chosen) = (
                emit.resize(operands[1][0], 64, false),
                emit.undefined(first[0].bits),
            );
            for (place, &element) in (0..).zip(&first) {
                chosen = match small(operand(value, 1)) {
                    Some(fixed) => {
                        if fixed as u64 & crate::llvm::program::ones(operands[1][0].bits) == place {
                            element
                        } else {
                            chosen
                        }
                    }
                    None => emit.select(emit.with(Int::Eq, index, place), element, chosen),
                };
            }
            first = vec![chosen];
        } else if is(Opcode::LLVMInsertElement) {
            let (new, index, count) = (
                operands[1][0],
                emit.resize(operands[2][0], 64, false),
                first.len(),
            );
            match small(operand(value, 2)).filter(|fixed| (0..count as i64).contains(fixed)) {
                Some(fixed) => first[fixed as usize] = new,
                None => {
                    let outside = emit.int(Int::Ule, emit.number(64, count as u64), index);
                    for (place, element) in (0..).zip(&mut first) {
                        *element = emit.poison_if(
                            outside,
                            emit.select(emit.with(Int::Eq, index, place), new, *element),
                        );
                    }
                }
            }
        } else if is(Opcode::LLVMExtractValue) || is(Opcode::LLVMInsertValue) {
            let (mut of, mut start) = (Type::of(operand(value, 0)), 0);
            let indices = crate::llvm::api::bytes(
                c!(LLVMGetIndices(value.0)).cast(),
                c!(LLVMGetNumIndices(value.0)) as usize * 4,
            );
            for index in indices
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u32::from_ne_bytes)
            {
                for earlier in 0..index {
                    start += self.layout.scalars(of.member(earlier))?.len();
                }
                of = of.member(index);
            }
            let part = start..start + self.layout.scalars(of)?.len();
            match operands.get(1) {
                Some(new) => first[part].copy_from_slice(new),
                None => first = first[part].to_vec(),
            }
        } else {
            return Ok(None);
        }
        Ok(Some(first))
    }

    fn scalar(&self, value: Value, words: &[Word]) -> Lowered<Word> {
        let (emit, code, flags) = (&self.emit, opcode(value), flags(value));
        let is = |opcode: Opcode| code == opcode as u32;
        let &a = words.first().ok_or_else(|| name(value))?;
        let (of, from) = (Type::of(value), Type::of(operand(value, 0)));
        let bits = || self.layout.bits(of);
        let promised = |promise: u8, word: Word, broken: &dyn Fn() -> Word| {
            if flags & promise == 0 {
                word
            } else {
                emit.poison_if(broken(), word)
            }
        };
        if let Some(&(_, op)) = INTEGER.iter().find(|(opcode, _)| is(*opcode)) {
            return Ok(emit.promising(op, flags, a, words[1]));
        }
        if let Some(&(_, op)) = REAL.iter().find(|(opcode, _)| is(*opcode)) {
            return Ok(self.rounded(value, op, of.real()?, 0, words));
        }
        Ok(match () {
            () if is(Opcode::LLVMICmp) => {
                let result = self.compare(c!(int LLVMGetICmpPredicate(value.0)), a, words[1])?;
                promised(promise::FIRST, result, &|| {
                    emit.is_negative(emit.int(Int::Xor, a, words[1]))
                })
            }
            () if is(Opcode::LLVMFCmp) => emit.real(
                Real::Compare(c!(int LLVMGetFCmpPredicate(value.0)) as u8),
                from.real()?,
                flags,
                words,
            ),
            () if is(Opcode::LLVMSelect) => emit.select(a, words[1], words[2]),
            () if is(Opcode::LLVMFNeg) => emit.int(Int::Xor, a, emit.sign_bit(a.bits)),
            () if is(Opcode::LLVMFreeze) => {
                let frozen = emit.fresh(a.bits);
                frozen
                    .limbs()
                    .zip(a.limbs())
                    .for_each(|(to, from)| emit.push(Op::Freeze { to, from: from.reg }));
                frozen
            }
            () if is(Opcode::LLVMTrunc) => {
                let cut = emit.resize(a, bits(), false);
                let loses = |signed| emit.int(Int::Ne, emit.resize(cut, a.bits, signed), a);
                promised(
                    promise::NO_SIGNED_WRAP,
                    promised(promise::FIRST, cut, &|| loses(false)),
                    &|| loses(true),
                )
            }
            () if is(Opcode::LLVMZExt) => {
                promised(promise::FIRST, emit.resize(a, bits(), false), &|| {
                    emit.is_negative(a)
                })
            }
            () if is(Opcode::LLVMSExt) => emit.resize(a, bits(), true),
            () if is(Opcode::LLVMPtrToInt)
                || is(Opcode::LLVMIntToPtr)
                || is(Opcode::LLVMAddrSpaceCast)
                || is(Opcode::LLVMPtrToAddr) =>
            {
                emit.resize(a, bits(), false)
            }
            () if is(Opcode::LLVMFPExt) || is(Opcode::LLVMFPTrunc) => {
                emit.real(Real::To(of.real()?), from.real()?, 0, words)
            }
            () if is(Opcode::LLVMFPToUI) || is(Opcode::LLVMFPToSI) => emit.real(
                Real::ToInt {
                    bits: narrow(bits())?,
                    signed: is(Opcode::LLVMFPToSI),
                    saturating: false,
                },
                from.real()?,
                0,
                words,
            ),
            () if is(Opcode::LLVMUIToFP) || is(Opcode::LLVMSIToFP) => emit.real(
                Real::FromInt {
                    bits: narrow(a.bits)?,
                    signed: is(Opcode::LLVMSIToFP),
                },
                of.real()?,
                0,
                words,
            ),
            () => return Err(name(value)),
        })
    }

    /// With `icmp`'s predicate.
    pub fn compare(&self, predicate: u32, a: Word, b: Word) -> Lowered<Word> {
        let (op, a, b) = match predicate {
            32 => (Int::Eq, a, b),
            33 => (Int::Ne, a, b),
            34 => (Int::Ult, b, a),
            35 => (Int::Ule, b, a),
            36 => (Int::Ult, a, b),
            37 => (Int::Ule, a, b),
            38 => (Int::Slt, b, a),
            39 => (Int::Sle, b, a),
            40 => (Int::Slt, a, b),
            41 => (Int::Sle, a, b),
            _ => return Err(format!("the comparison {predicate}")),
        };
        Ok(self.emit.int(op, a, b))
    }

    /// A float operation that is good to `ulps`, or to what its flags and `!fpmath` allow.
    pub fn rounded(
        &self,
        value: Value,
        op: Real,
        format: Format,
        ulps: u16,
        words: &[Word],
    ) -> Word {
        let flags = flags(value)
            | if self.unsafe_math {
                REASSOCIATE | RECIPROCAL | CONTRACT | APPROXIMATE
            } else {
                0
            };
        let result = self.emit.real(op, format, flags, words);
        let stated = value
            .is_instruction()
            .then(|| self.metadata(value, "fpmath"))
            .and_then(|node| node.first().copied());
        let stated = stated.map_or(0, |accuracy| {
            c!(LLVMConstRealGetDouble(accuracy.0, &mut 0)).ceil() as u16
        });
        let allowed = match op {
            Real::Mul if flags & (CONTRACT | REASSOCIATE) != 0 => 1,
            Real::Div | Real::Sqrt if flags & (RECIPROCAL | APPROXIMATE | REASSOCIATE) != 0 => 3,
            Real::Add | Real::Sub | Real::Fma | Real::MulAdd if flags & REASSOCIATE != 0 => {
                // In another order, the sum could have been rounded at the size of either term.
                self.latitude(result, format, 1, words[words.len() - 1]);
                1
            }
            _ => 0,
        };
        self.latitude(result, format, ulps.max(stated).max(allowed), result);
        result
    }

    pub fn latitude(&self, of: Word, format: Format, ulps: u16, scale: Word) {
        let flush = self.flushes && format == Format::Single;
        if ulps > 0 || flush {
            self.emit.push(Op::Latitude {
                reg: of.reg,
                format,
                ulps,
                scale: scale.reg,
                flush,
            });
        }
    }
}

pub(super) fn narrow(bits: u32) -> Lowered<u8> {
    if bits <= 64 {
        Ok(bits as u8)
    } else {
        Err(format!("a conversion between a float and i{bits}"))
    }
}
