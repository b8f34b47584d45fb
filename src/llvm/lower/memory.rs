//! Variables, addresses, loads, stores and atomics.
//!
//! A variable that is only ever read and written whole lives in registers, which is what makes
//! unoptimised IR quick to run.

use llvm_sys::LLVMOpcode as Opcode;
use strum::VariantArray;

use super::constant::{is_pointer_cast, operand, small, stripped};
use super::emit::accesses;
use super::types::Type;
use super::{Lowered, Lowerer};
use crate::llvm::api::c;
use crate::llvm::ir::Value;
use crate::llvm::program::{Atomic, Int, Op, Word, address};

pub(super) struct Promoted {
    words: Vec<Word>,
    /// Its one store is in the entry block, so that it can simply stand for what is stored.
    settled: bool,
}

fn is_lifetime(user: Value) -> bool {
    user.opcode() == Opcode::LLVMCall as u32
        && Value(c!(LLVMGetCalledValue(user.0)))
            .name_bytes()
            .starts_with(b"llvm.lifetime.")
}

/// The low bits of the address that the instruction promises to be zero.
fn aligned(instruction: Value) -> u8 {
    (c!(LLVMGetAlignment(instruction.0)).clamp(1, 256) - 1) as u8
}

impl Lowerer {
    pub fn alloca(&mut self, alloca: Value) -> Lowered<Vec<Word>> {
        let of = Type(c!(LLVMGetAllocatedType(alloca.0)));
        let count = small(operand(alloca, 0)).ok_or("an alloca whose size is not constant")?;
        let stores = |user: &Value| user.opcode() == Opcode::LLVMStore as u32;
        let whole = |user: Value| {
            user.opcode() == Opcode::LLVMLoad as u32 && Type::of(user) == of
                || stores(&user) && operand(user, 0) != alloca && Type::of(operand(user, 0)) == of
                || is_lifetime(user)
                || is_pointer_cast(user) && user.users().all(is_lifetime)
        };
        let bits = self.layout.bits(Type::of(alloca));
        if count == 1 && self.layout.size(of) <= 256 && alloca.users().all(whole) {
            let entry = alloca.block().function().blocks().next();
            let settled = alloca
                .users()
                .filter(stores)
                .map(|store| Some(store.block()))
                .eq([entry])
                && !alloca
                    .users()
                    .any(|user| !stores(&user) && user.opcode() != Opcode::LLVMLoad as u32);
            let words = match settled {
                true => self
                    .layout
                    .scalars(of)?
                    .iter()
                    .map(|scalar| self.emit.undefined(scalar.bits))
                    .collect(),
                false => self.fresh(of)?,
            };
            self.variables.insert(alloca, Promoted { words, settled });
            self.begin_life(alloca);
            return Ok(vec![self.emit.number(bits, 0)]);
        }
        let size = self.layout.size(of).saturating_mul(count as u64);
        let address = self.place(address::PRIVATE, alloca.name(), size)?;
        self.globals.insert(alloca, Ok(address));
        self.begin_life(alloca);
        Ok(vec![self.emit.number(bits, address)])
    }

    /// From here on, a private variable holds nothing.
    pub fn begin_life(&self, pointer: Value) {
        let alloca = stripped(pointer);
        match (self.variables.get(&alloca), self.globals.get(&alloca)) {
            (
                Some(Promoted {
                    words,
                    settled: false,
                }),
                _,
            ) => words
                .iter()
                .flat_map(|word| word.limbs())
                .for_each(|word| self.emit.push(Op::Declare(word))),
            (None, Some(&Ok(address))) if alloca.is_instruction() => {
                self.emit.push(Op::Allocate(address))
            }
            _ => {}
        }
    }

    /// A callee's own copy of what it is passed `byval`.
    pub fn own_copy(&mut self, parameter: Value, from: Word, of: Type) -> Lowered<Vec<Word>> {
        let size = self.layout.size(of);
        let address = self.place(address::PRIVATE, parameter.name(), size)?;
        let (to, length) = (
            self.emit.number(from.bits, address),
            self.emit.number(64, size),
        );
        self.emit.push(Op::Copy {
            to: to.reg,
            from: from.reg,
            length: length.reg,
        });
        Ok(vec![to])
    }

    pub fn load(&mut self, load: Value) -> Lowered<Vec<Word>> {
        if let Some(variable) = self.variables.get(&operand(load, 0)) {
            return Ok(if variable.settled {
                variable.words.clone()
            } else {
                self.emit.copy(&variable.words)
            });
        }
        let watchful = c!(LLVMGetVolatile(load.0)) != 0 || c!(int LLVMGetOrdering(load.0)) != 0;
        let at = self.word(operand(load, 0))?;
        self.read(Type::of(load), at, aligned(load), watchful)
    }

    pub fn read(&self, of: Type, at: Word, aligned: u8, watchful: bool) -> Lowered<Vec<Word>> {
        let words: Vec<Word> = self
            .layout
            .stored(of)?
            .iter()
            .map(|scalar| {
                self.emit
                    .load(scalar.bits, at, scalar.offset, aligned, watchful)
            })
            .collect();
        Ok(if of.is_vector() {
            self.emit.repack(&words, self.layout.bits(of))
        } else {
            words
        })
    }

    pub fn store(&mut self, store: Value) -> Lowered<Vec<Word>> {
        let (of, mut words) = (Type::of(operand(store, 0)), self.value(operand(store, 0))?);
        match self.variables.get_mut(&operand(store, 1)) {
            Some(variable) if variable.settled => variable.words = words,
            Some(variable) => self.emit.assign(&variable.words, &words),
            None if c!(int LLVMGetOrdering(store.0)) != 0 => {
                let at = self.word(operand(store, 1))?;
                self.atomic(Atomic::Exchange, at, &words, None)?;
            }
            None => {
                let (at, scalars) = (self.word(operand(store, 1))?, self.layout.stored(of)?);
                let local = c!(LLVMGetPointerAddressSpace(Type::of(operand(store, 1)).0)) == 3;
                self.emit.program.borrow_mut().narrow_locals |= local && self.layout.size(of) < 4;
                if of.is_vector() {
                    words = self.emit.repack(&words, scalars[0].bits);
                }
                for (place, (&word, scalar)) in words.iter().zip(scalars).enumerate() {
                    let padding = place == 3
                        && words.len() == 4
                        && word == self.emit.undefined(word.bits)
                        && word != words[0];
                    for (from, access) in accesses(word, at, scalar.offset, aligned(store)) {
                        self.emit.push(Op::Store {
                            from,
                            access,
                            padding,
                        });
                    }
                }
            }
        }
        Ok(Vec::new())
    }

    pub fn atomic(
        &self,
        op: Atomic,
        at: Word,
        value: &[Word],
        expected: Option<Word>,
    ) -> Lowered<Word> {
        let &[
            value @ Word {
                bits: 8 | 16 | 32 | 64,
                ..
            },
        ] = value
        else {
            return Err("an atomic on a vector, or on more than 64 bits".into());
        };
        let (_, access) = accesses(value, at, 0, value.bits as u8 / 8 - 1)
            .next()
            .expect("one limb");
        let commutes = matches!(
            op,
            Atomic::Add
                | Atomic::Sub
                | Atomic::And
                | Atomic::Or
                | Atomic::Xor
                | Atomic::Max
                | Atomic::Min
                | Atomic::UMax
                | Atomic::UMin
        );
        self.emit.program.borrow_mut().order_matters |= !commutes;
        Ok(self.emit.make(value.bits, |to| Op::Atomic {
            op,
            to,
            access,
            value: value.reg,
            expected: expected.unwrap_or(value).reg,
        }))
    }

    pub fn read_modify_write(&mut self, instruction: Value) -> Lowered<Vec<Word>> {
        let known = &Atomic::VARIANTS[..Atomic::CompareExchange as usize];
        let op = *known
            .get(c!(int LLVMGetAtomicRMWBinOp(instruction.0)) as usize)
            .ok_or_else(|| instruction.print().trim().to_owned())?;
        if matches!(
            op,
            Atomic::FAdd | Atomic::FSub | Atomic::FMax | Atomic::FMin
        ) {
            Type::of(instruction).real()?;
        }
        self.emit.program.borrow_mut().order_matters |= is_used(instruction);
        let (at, value) = (
            self.word(operand(instruction, 0))?,
            self.value(operand(instruction, 1))?,
        );
        Ok(vec![self.atomic(op, at, &value, None)?])
    }

    pub fn compare_exchange(&mut self, instruction: Value) -> Lowered<Vec<Word>> {
        let (at, expected) = (
            self.word(operand(instruction, 0))?,
            self.word(operand(instruction, 1))?,
        );
        let value = self.value(operand(instruction, 2))?;
        let old = self.atomic(Atomic::CompareExchange, at, &value, Some(expected))?;
        Ok(vec![old, self.emit.int(Int::Eq, old, expected)])
    }

    /// A `getelementptr`'s constant offset, and its other indices with their scales.
    pub fn offsets(&self, gep: Value) -> Lowered<(u64, Vec<(Value, u64)>)> {
        let mut of = Type(c!(LLVMGetGEPSourceElementType(gep.0)));
        let (mut constant, mut scaled) = (0u64, Vec::new());
        for (depth, index) in gep.operands().skip(1).enumerate() {
            if depth > 0 && of.is_struct() {
                let field = small(index).ok_or("a vector of indices into a struct")? as u32;
                (constant, of) = (
                    constant.wrapping_add(self.layout.offset(of, field)),
                    of.member(field),
                );
                continue;
            }
            if depth > 0 {
                of = of.member(0);
            }
            match small(index) {
                Some(index) => {
                    constant =
                        constant.wrapping_add((index as u64).wrapping_mul(self.layout.size(of)))
                }
                None => scaled.push((index, self.layout.size(of))),
            }
        }
        Ok((constant, scaled))
    }

    pub fn element_pointer(&mut self, gep: Value) -> Lowered<Vec<Word>> {
        let (constant, scaled) = self.offsets(gep)?;
        let mut pointers = self.value(operand(gep, 0))?;
        let bits = pointers[0].bits;
        if bits > 64 {
            return Err(format!("a pointer of {bits} bits"));
        }
        pointers.resize(Type::of(gep).members().unwrap_or(1) as usize, pointers[0]);
        for (index, scale) in scaled {
            for (base, &index) in pointers.iter_mut().zip(self.value(index)?.iter().cycle()) {
                let index = self.emit.resize(index, index.bits.min(64), true);
                *base = self.emit.make(bits, |reg| Op::Index {
                    to: Word { reg, bits },
                    base: base.reg,
                    index,
                    scale,
                });
            }
        }
        Ok(pointers
            .into_iter()
            .map(|base| {
                if constant == 0 {
                    base
                } else {
                    self.emit.with(Int::Add, base, constant)
                }
            })
            .collect())
    }
}

/// Whether anything looks at a value, past the library functions that only hand it back.
fn is_used(value: Value) -> bool {
    let (mut open, mut seen) = (vec![value], rustc_hash::FxHashSet::default());
    while let Some(value) = open.pop() {
        for user in value.users().filter(|&user| seen.insert(user)) {
            if !user.is_instruction() || user.opcode() != Opcode::LLVMRet as u32 {
                return true;
            }
            open.extend(user.block().function().users());
        }
    }
    false
}
