//! Lowers a module to a [`Program`]. No pass of LLVM is run, so none of its bugs is shared.
//!
//! What has no lowering becomes an operation that stops the run by name, if it is ever reached.

mod amdgpu;
mod call;
mod constant;
mod emit;
mod function;
mod generic;
mod kernel;
mod memory;
mod operation;
mod order;
mod types;

use rustc_hash::FxHashMap;

use super::api::{borrowed, c, c_string};
use super::compile::new_context;
use super::ir::{Module, Value};
use super::machine::Machine;
use super::program::{Function, Lowering, Op, Program, Word};
use super::protocol::Code;
use crate::target::Level;
use emit::Emitter;
use types::{Layout, Type};

/// The error names what is unsupported.
type Lowered<T> = Result<T, String>;

/// A function as its callers see it. OpenCL has no recursion, so one set of registers serves.
#[derive(Clone)]
struct Callee {
    index: u32,
    parameters: Vec<Vec<Word>>,
    result: Vec<Word>,
}

struct Lowerer {
    module: Module,
    layout: Layout,
    lowering: Lowering,
    emit: Emitter,
    callees: FxHashMap<Value, Callee>,
    waiting: Vec<Value>,
    globals: FxHashMap<Value, Lowered<u64>>,
    /// For each range of addresses, by its start.
    next_address: FxHashMap<u64, u64>,
    /// Those of the function in hand.
    values: FxHashMap<Value, Lowered<Vec<Word>>>,
    variables: FxHashMap<Value, memory::Promoted>,
    /// It may flush single-precision subnormals.
    flushes: bool,
    /// It has `"unsafe-fp-math"`, which stands for flags on every instruction.
    unsafe_math: bool,
    wave_size: u32,
}

pub(super) fn lower(code: &Code, mut lowering: Lowering) -> Result<Program, String> {
    let module = Module::parse(new_context(), &code.name, &code.bytes)?;
    module
        .verify()
        .map_err(|report| format!("the IR is not valid: {report}"))?;
    if !module.triple().is_empty() {
        lowering.target.triple = module.triple();
    }
    let mut layout = borrowed(c!(LLVMGetDataLayoutStr(module.0)));
    if layout.is_empty() {
        layout = Machine::new(&lowering.target, Level::O0)?.data_layout();
    }
    let mut lowerer = Lowerer {
        module,
        layout: Layout(c!(LLVMCreateTargetData(c_string(&layout).as_ptr()))),
        wave_size: amdgpu::wave_size(module, &lowering.target),
        lowering,
        emit: Emitter::default(),
        callees: FxHashMap::default(),
        waiting: Vec::new(),
        globals: FxHashMap::default(),
        next_address: FxHashMap::default(),
        values: FxHashMap::default(),
        variables: FxHashMap::default(),
        flushes: false,
        unsafe_math: false,
    };
    for function in kernel::kernels(module) {
        lowerer.kernel(function)?;
    }
    while let Some(function) = lowerer.waiting.pop() {
        lowerer.function(function);
    }
    Ok(lowerer.emit.program.into_inner())
}

impl Lowerer {
    fn fresh(&self, of: Type) -> Lowered<Vec<Word>> {
        Ok(self
            .layout
            .scalars(of)?
            .iter()
            .map(|scalar| self.emit.fresh(scalar.bits))
            .collect())
    }

    fn callee(&mut self, function: Value) -> Lowered<Callee> {
        if let Some(known) = self.callees.get(&function) {
            return Ok(known.clone());
        }
        let callee = Callee {
            index: self.callees.len() as u32,
            parameters: parameters(function)
                .map(|parameter| self.fresh(Type::of(parameter)))
                .collect::<Lowered<_>>()?,
            result: self.fresh(Type(c!(LLVMGetReturnType(c!(LLVMGlobalGetValueType(
                function.0
            ))))))?,
        };
        self.emit.program.borrow_mut().functions.push(Function {
            name: function.name(),
            entry: 0,
        });
        self.callees.insert(function, callee.clone());
        self.waiting.push(function);
        Ok(callee)
    }

    fn unsupported(&self, what: &str) {
        self.emit.push(Op::Unsupported(what.into()));
    }

    /// The operands of a piece of metadata on an instruction or a function.
    fn metadata(&self, on: Value, kind: &str) -> Vec<Value> {
        let context = self.module.context();
        let wanted = c!(LLVMGetMDKindIDInContext(
            context,
            kind.as_ptr().cast(),
            kind.len() as u32
        ));
        let Some((_, node)) = on.metadata().into_iter().find(|&(kind, _)| kind == wanted) else {
            return Vec::new();
        };
        let node = c!(LLVMMetadataAsValue(
            context,
            std::ptr::with_exposed_provenance_mut(node)
        ));
        let mut operands = vec![std::ptr::null_mut(); c!(LLVMGetMDNodeNumOperands(node)) as usize];
        c!(LLVMGetMDNodeOperands(node, operands.as_mut_ptr()));
        operands.into_iter().filter_map(Value::present).collect()
    }
}

fn parameters(function: Value) -> impl Iterator<Item = Value> {
    (0..c!(LLVMCountParams(function.0)))
        .map(move |place| Value(c!(LLVMGetParam(function.0, place))))
}

/// An attribute of a function's parameter.
fn attribute(
    function: Value,
    parameter: usize,
    name: &str,
) -> Option<llvm_sys::prelude::LLVMAttributeRef> {
    let kind = c!(LLVMGetEnumAttributeKindForName(
        name.as_ptr().cast(),
        name.len()
    ));
    Some(c!(LLVMGetEnumAttributeAtIndex(
        function.0,
        parameter as u32 + 1,
        kind
    )))
    .filter(|found| !found.is_null())
}

/// The type of a parameter that is passed `byval` or `byref`.
fn pointee(function: Value, parameter: usize, how: &str) -> Option<Type> {
    attribute(function, parameter, how).map(|found| Type(c!(LLVMGetTypeAttributeValue(found))))
}
