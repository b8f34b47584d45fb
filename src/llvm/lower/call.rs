//! Calls: of the module's functions, of intrinsics, and of the builtins that a driver would supply.

use super::constant::{is, stripped};
use super::types::Type;
use super::{Lowered, Lowerer};
use crate::llvm::api::c;
use crate::llvm::ir::Value;
use crate::llvm::program::{Int, Op, Query, Word};

/// How many ulp OpenCL lets its builtins err by. Those not listed are exact.
const ACCURACY: [(u16, &str); 7] = [
    (2, "cbrt log1p rsqrt degrees radians"),
    (3, "exp exp2 exp10 expm1 log log2 log10 sqrt"),
    (
        4,
        "acos acosh asin asinh cos cosh cospi hypot sin sincos sinh sinpi dot length distance normalize",
    ),
    (5, "acospi asinpi atan atanh atanpi tan tanh"),
    (6, "atan2 atan2pi tanpi"),
    (16, "erf erfc pow pown powr rootn tgamma lgamma lgamma_r"),
    (8192, "fast_length fast_distance fast_normalize"),
];

/// A call of something that has no body.
pub(super) struct Call {
    pub value: Value,
    /// Without `llvm.` and the types at its end, or without C++'s mangling.
    pub name: String,
    pub arguments: Vec<Vec<Word>>,
    pub of: Type,
}

/// `sin` of `_Z3sinf`.
fn unmangled(name: &str) -> &str {
    let plain = || {
        let rest = name.strip_prefix("_Z")?;
        let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    };
    plain().unwrap_or(name)
}

/// `fshl` of `llvm.fshl.v2i32`.
fn untyped(name: &str) -> String {
    let is_type = |part: &&str| {
        part.starts_with(['i', 'f', 'v', 'p'])
            && part[1..].starts_with(|c: char| c.is_ascii_digit())
    };
    // In these the `i24` is part of the name.
    let own = if name.starts_with("llvm.amdgcn.mul") {
        3
    } else {
        1
    };
    let parts = name
        .split('.')
        .skip(1)
        .enumerate()
        .take_while(|(place, part)| *place < own || !is_type(part));
    parts.map(|(_, part)| part).collect::<Vec<_>>().join(".")
}

impl Lowerer {
    pub fn call(&mut self, value: Value) -> Lowered<Vec<Word>> {
        let (function, of) = (
            stripped(Value(c!(LLVMGetCalledValue(value.0)))),
            Type::of(value),
        );
        if is!(LLVMIsAInlineAsm, function) {
            return self
                .assembly(&function.print(), of)
                .ok_or("inline assembly".into());
        }
        if !is!(LLVMIsAFunction, function) {
            return Err("a call through a pointer".into());
        }
        let symbol = function.name();
        if symbol.starts_with("llvm.dbg.") {
            return Ok(Vec::new());
        }
        let given = value
            .operands()
            .take(c!(LLVMGetNumArgOperands(value.0)) as usize);
        let arguments = given
            .map(|argument| self.value(argument))
            .collect::<Lowered<Vec<_>>>()?;
        if function.is_declaration() {
            let intrinsic = symbol.starts_with("llvm.");
            let name = if intrinsic {
                untyped(&symbol)
            } else {
                unmangled(&symbol).into()
            };
            let call = Call {
                value,
                name,
                arguments,
                of,
            };
            let words = match call.name.split_once('.') {
                _ if !intrinsic => self.builtin(&call),
                Some(("amdgcn" | "r600" | "nvvm", _)) => self.target_intrinsic(&call)?,
                _ => self.generic_intrinsic(&call)?,
            };
            return words.ok_or_else(|| match intrinsic {
                true => format!("the intrinsic {symbol}"),
                false => format!(
                    "the function {}, which is not defined",
                    crate::failure::stack::demangle(&symbol)
                ),
            });
        }
        let callee = self.callee(function)?;
        let widths = |words: &[Word]| words.iter().map(|word| word.bits).collect::<Vec<_>>();
        let (parameters, arguments) = (callee.parameters.concat(), arguments.concat());
        let scalars = self.layout.scalars(of)?;
        if widths(&parameters) != widths(&arguments)
            || !scalars
                .iter()
                .map(|scalar| scalar.bits)
                .eq(widths(&callee.result))
        {
            return Err(format!("a call of {symbol} that does not fit its type"));
        }
        self.emit.assign(&parameters, &arguments);
        self.emit.push(Op::Call(callee.index));
        let result = self.emit.copy(&callee.result);
        let name = unmangled(&symbol);
        let listed = ACCURACY
            .iter()
            .find(|(_, names)| names.split(' ').any(|known| known == name));
        let ulps = if name.starts_with("native_") || name.starts_with("half_") {
            8192
        } else {
            listed.map_or(0, |(ulps, _)| *ulps)
        };
        for (&word, scalar) in result
            .iter()
            .zip(scalars)
            .filter(|_| ulps > 0 && name != symbol)
        {
            scalar
                .format
                .inspect(|&format| self.latitude(word, format, ulps, word));
        }
        Ok(result)
    }

    /// The inline assembly that tests use to hide something from the optimiser: none, or a move of a number.
    fn assembly(&self, printed: &str, of: Type) -> Option<Vec<Word>> {
        let text = printed.split('"').nth(1)?;
        if self.layout.size(of) == 0 {
            return ["", "s_nop 0"].contains(&text).then(Vec::new);
        }
        let number = text
            .strip_prefix("v_mov_b32 $0, ")
            .or(text.strip_prefix("s_mov_b32 $0, "))
            .filter(|_| of.members().is_none() && self.layout.bits(of) == 32)?;
        let value = number
            .strip_prefix("0x")
            .map_or_else(|| number.parse(), |digits| i64::from_str_radix(digits, 16))
            .ok()?;
        Some(vec![self.emit.number(32, value as u64)])
    }

    /// The work-item functions, for code that was linked with no library.
    fn builtin(&self, call: &Call) -> Option<Vec<Word>> {
        let emit = &self.emit;
        let dimension = call
            .arguments
            .first()
            .and_then(|words| words.first().copied())
            .unwrap_or_else(|| emit.number(32, 0));
        let ask = |what| emit.query(what, dimension);
        let word = match call.name.trim_start_matches("__ockl_") {
            "barrier" | "work_group_barrier" => {
                emit.push(Op::Barrier);
                return Some(Vec::new());
            }
            "mem_fence" | "read_mem_fence" | "write_mem_fence" => return Some(Vec::new()),
            "get_local_id" => ask(Query::LocalId),
            "get_group_id" => ask(Query::GroupId),
            "get_local_size" | "get_enqueued_local_size" => ask(Query::LocalSize),
            "get_num_groups" => ask(Query::GroupCount),
            "get_global_size" => ask(Query::GlobalSize),
            "get_global_offset" => ask(Query::GlobalOffset),
            "get_work_dim" => ask(Query::Dimensions),
            "get_global_id" => {
                let first = emit.int(Int::Mul, ask(Query::GroupId), ask(Query::LocalSize));
                emit.int(
                    Int::Add,
                    emit.int(Int::Add, first, ask(Query::GlobalOffset)),
                    ask(Query::LocalId),
                )
            }
            // What is printed is no output. With no buffer to print to, the lowered call skips it.
            "printf" | "vprintf" | "__printf_alloc" => emit.number(64, 0),
            _ => return None,
        };
        (self.layout.size(call.of) > 0)
            .then(|| vec![emit.resize(word, self.layout.bits(call.of), false)])
    }
}
