//! Constants, as registers and as the bytes of global variables.

use std::ops::Range;

use llvm_sys::LLVMOpcode as Opcode;
use num_bigint::{BigInt, BigUint};

use super::types::Type;
use super::{Lowered, Lowerer};
use crate::llvm::api::{c, has};
use crate::llvm::ir::Value;
use crate::llvm::program::{Variable, Word, address};

/// `LLVMIsA…`, as a truth.
macro_rules! is {
    ($test:ident, $value:expr) => {
        !$crate::llvm::api::c!($test($value.0)).is_null()
    };
}
pub(super) use is;

/// A constant integer of up to 64 bits, with its sign.
pub(super) fn small(value: Value) -> Option<i64> {
    let fits = is!(LLVMIsAConstantInt, value)
        && !Type::of(value).is_vector()
        && c!(LLVMGetIntTypeWidth(Type::of(value).0)) <= 64;
    fits.then(|| c!(LLVMConstIntGetSExtValue(value.0)))
}

pub(super) fn operand(of: Value, place: u32) -> Value {
    Value(c!(LLVMGetOperand(of.0, place)))
}

/// Of an instruction or a constant expression; 0 for anything else.
pub(super) fn opcode(value: Value) -> u32 {
    if value.is_instruction() {
        value.opcode()
    } else if is!(LLVMIsAConstantExpr, value) {
        c!(int LLVMGetConstOpcode(value.0))
    } else {
        0
    }
}

pub(super) fn is_pointer_cast(value: Value) -> bool {
    [Opcode::LLVMBitCast as u32, Opcode::LLVMAddrSpaceCast as u32].contains(&opcode(value))
}

/// What lies behind casts and aliases.
pub(super) fn stripped(mut value: Value) -> Value {
    while is_pointer_cast(value) || is!(LLVMIsAGlobalAlias, value) {
        value = operand(value, 0);
    }
    value
}

fn member(of: Value, place: u32) -> Lowered<Value> {
    let found = if has!(LLVMGetAggregateElement) {
        Value::present(c!(LLVMGetAggregateElement(of.0, place)))
    } else if is!(LLVMIsAConstantDataSequential, of) {
        Value::present(c!(LLVMGetElementAsConstant(of.0, place)))
    } else if is!(LLVMIsAConstantAggregateZero, of) {
        Value::present(c!(LLVMConstNull(Type::of(of).member(place).0)))
    } else {
        (opcode(of) == 0).then(|| operand(of, place))
    };
    found.ok_or_else(|| format!("the constant {}", of.print()))
}

impl Lowerer {
    /// The scalars of any operand.
    pub fn value(&mut self, value: Value) -> Lowered<Vec<Word>> {
        if let Some(known) = self.values.get(&value) {
            return known.clone();
        }
        let of = Type::of(value);
        if c!(LLVMIsUndef(value.0)) != 0 || self.layout.size(of) == 0 {
            return Ok(self
                .layout
                .scalars(of)?
                .iter()
                .map(|scalar| self.emit.undefined(scalar.bits))
                .collect());
        }
        if is!(LLVMIsAConstantExpr, value) {
            return self.operation(value);
        }
        if c!(LLVMIsConstant(value.0)) == 0 {
            return Err("a value that is used before it is defined".into());
        }
        if let Some(count) = of.members() {
            self.layout.scalars(of)?;
            let members = (0..count).map(|place| self.value(member(value, place)?));
            return Ok(members.collect::<Lowered<Vec<_>>>()?.concat());
        }
        let limbs = self.limbs(value)?;
        Ok(vec![self.emit.literal(self.layout.bits(of), |limb| {
            Some(limbs.get(limb).copied().unwrap_or(0))
        })])
    }

    pub fn word(&mut self, value: Value) -> Lowered<Word> {
        self.value(value)?
            .first()
            .copied()
            .ok_or_else(|| format!("a value of type {}", Type::of(value).print()))
    }

    /// The bits of a scalar constant, the lowest first.
    fn limbs(&mut self, value: Value) -> Lowered<Vec<u64>> {
        let (of, value) = (
            Type::of(value),
            if Type::of(value).is_pointer() {
                stripped(value)
            } else {
                value
            },
        );
        let bits = self.layout.bits(of);
        let unknown = || {
            format!(
                "the constant {}",
                value
                    .print()
                    .lines()
                    .find(|line| !line.is_empty() && !line.starts_with(';'))
                    .unwrap_or_default()
            )
        };
        if let Some(number) = small(value) {
            Ok(vec![number as u64])
        } else if c!(LLVMIsNull(value.0)) != 0 {
            Ok(Vec::new())
        } else if is!(LLVMIsAConstantInt, value) {
            let number: BigInt = value
                .print()
                .rsplit(' ')
                .next()
                .and_then(|digits| digits.parse().ok())
                .ok_or_else(unknown)?;
            Ok((number & BigInt::from((BigUint::from(1u8) << bits) - 1u8))
                .to_u64_digits()
                .1)
        } else if is!(LLVMIsAConstantFP, value) {
            let integer = c!(LLVMIntTypeInContext(self.module.context(), bits));
            self.limbs(Value(c!(LLVMConstBitCast(value.0, integer))))
        } else if is!(LLVMIsAGlobalVariable, value) {
            Ok(vec![self.global(value)?])
        } else if [Opcode::LLVMPtrToInt as u32, Opcode::LLVMIntToPtr as u32]
            .contains(&opcode(value))
        {
            self.limbs(operand(value, 0))
        } else if opcode(value) == Opcode::LLVMGetElementPtr as u32 {
            let base = self.limbs(operand(value, 0))?.first().copied().unwrap_or(0);
            Ok(vec![base.wrapping_add(self.offsets(value)?.0)])
        } else {
            Err(unknown())
        }
    }

    /// An address in `range`, well clear of its neighbours so that a stray access hits nothing.
    pub fn place(&mut self, range: Range<u64>, name: String, size: u64) -> Lowered<u64> {
        let next = self.next_address.entry(range.start).or_insert(range.start);
        let room = range.end.saturating_sub(*next);
        let address = (*next + (room / 1024).max(256)).next_multiple_of(4096);
        if size >= range.end.saturating_sub(address) {
            return Err(format!("'{name}', for whose {size} bytes there is no room"));
        }
        *next = address + size;
        self.emit.program.borrow_mut().variables.push(Variable {
            name,
            address,
            size,
            constant: false,
            initial: Vec::new(),
        });
        Ok(address)
    }

    fn global(&mut self, variable: Value) -> Lowered<u64> {
        if let Some(known) = self.globals.get(&variable) {
            return known.clone();
        }
        let size = self
            .layout
            .size(Type(c!(LLVMGlobalGetValueType(variable.0))));
        let initializer = Value::present(c!(LLVMGetInitializer(variable.0)))
            .ok_or_else(|| format!("the external variable {}", variable.name()))?;
        let constant = c!(LLVMIsGlobalConstant(variable.0)) != 0;
        // Where all memory is one address space, only the missing value marks a local variable.
        let local = match c!(LLVMGetPointerAddressSpace(Type::of(variable).0)) {
            0 => !constant && c!(LLVMIsUndef(initializer.0)) != 0,
            space => space == 3,
        };
        let place = self.emit.program.borrow().variables.len();
        let address = self.place(
            if local {
                address::LOCAL
            } else {
                address::VARIABLES
            },
            variable.name(),
            size,
        )?;
        self.globals.insert(variable, Ok(address));
        if !local {
            let initial = self
                .bytes(initializer, size)
                .inspect_err(|why| drop(self.globals.insert(variable, Err(why.clone()))))?;
            let variable = &mut self.emit.program.borrow_mut().variables[place];
            (variable.constant, variable.initial) = (constant, initial);
        }
        Ok(address)
    }

    fn bytes(&mut self, whole: Value, size: u64) -> Lowered<Vec<u8>> {
        let (mut bytes, mut open) = (vec![0; size as usize], vec![(whole, 0)]);
        while let Some((value, offset)) = open.pop() {
            let of = Type::of(value);
            if c!(LLVMIsNull(value.0)) != 0 || c!(LLVMIsUndef(value.0)) != 0 {
                continue;
            }
            if of.is_vector() && !self.layout.bits(of).is_multiple_of(8) {
                return Err(format!("a variable of type {}", of.print()));
            }
            for place in 0..of.members().unwrap_or(0) {
                open.push((
                    member(value, place)?,
                    offset + self.layout.offset(of, place),
                ));
            }
            if of.members().is_none() {
                let own =
                    &mut bytes[offset as usize..][..self.layout.bits(of).div_ceil(8) as usize];
                own.iter_mut()
                    .zip(
                        self.limbs(value)?
                            .iter()
                            .flat_map(|limb| limb.to_le_bytes()),
                    )
                    .for_each(|(to, byte)| *to = byte);
            }
        }
        Ok(bytes)
    }
}
