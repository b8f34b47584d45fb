//! Kernels: their signatures, and the code that hands them their arguments.
//!
//! Arguments lie in memory as AMDGPU lays them out, because its back end turns them into loads.

use llvm_sys::LLVMOpcode as Opcode;

use super::constant::{is_pointer_cast, opcode, operand, small};
use super::types::Type;
use super::{Lowered, Lowerer, attribute, parameters, pointee};
use crate::float::Format;
use crate::llvm::api::{bytes, c};
use crate::llvm::ir::{Module, Value};
use crate::llvm::program::{Kernel, Op, Parameter, Passing, Site, address, promise};

/// Where nothing is marked as a kernel, every function that nothing calls is one.
pub(super) fn kernels(module: Module) -> Vec<Value> {
    let summary = module.summary();
    let marked = summary
        .iter()
        .filter(|function| function.kernel && function.size > 0);
    let marked: Vec<Value> = marked
        .filter_map(|function| module.function(&function.name))
        .collect();
    if !marked.is_empty() {
        return marked;
    }
    module
        .functions()
        .filter(|function| !function.is_declaration() && function.users().next().is_none())
        .collect()
}

impl Lowerer {
    pub fn kernel(&mut self, function: Value) -> Lowered<()> {
        let callee = self.callee(function)?;
        self.emit.site.set(Site {
            function: callee.index,
            ..Site::default()
        });
        let (entry, triple) = (self.emit.here(), &self.lowering.target.triple);
        // With no operating system, the sizes of the grid come first.
        let bare = triple.starts_with("r600")
            || triple.starts_with("amdgcn")
                && !["amdhsa", "mesa3d", "amdpal"]
                    .iter()
                    .any(|system| triple.contains(system));
        let (start, mut end, mut described) = (if bare { 36 } else { 0 }, 0u64, Vec::new());
        for (place, (parameter, words)) in parameters(function).zip(&callee.parameters).enumerate()
        {
            let in_memory = pointee(function, place, "byref").or(pointee(function, place, "byval"));
            let of = in_memory.unwrap_or(Type::of(parameter));
            let stated = attribute(function, place, "align").filter(|_| in_memory.is_some());
            let alignment = stated.map_or(self.layout.alignment(of), |stated| {
                c!(LLVMGetEnumAttributeValue(stated))
            });
            let (offset, size) = (end.next_multiple_of(alignment.max(1)), self.layout.size(of));
            end = offset + size;
            let at = self.emit.number(
                if in_memory.is_some() {
                    words[0].bits
                } else {
                    64
                },
                address::ARGUMENTS + start + offset,
            );
            self.emit.assign(
                words,
                &if in_memory.is_some() {
                    vec![at]
                } else {
                    self.read(of, at, 0, false)?
                },
            );
            let (passing, type_name) = self.describe(function, place, parameter, of);
            let name = self
                .text(function, "kernel_arg_name", place)
                .unwrap_or(parameter.name());
            described.push(Parameter {
                name,
                passing,
                address_space: of
                    .is_pointer()
                    .then(|| c!(LLVMGetPointerAddressSpace(of.0))),
                type_name,
                offset: start + offset,
                size,
            });
        }
        self.emit.push(Op::Call(callee.index));
        self.emit.push(Op::Return);
        let required: Vec<u64> = self
            .metadata(function, "reqd_work_group_size")
            .into_iter()
            .filter_map(small)
            .map(|size| size as u64)
            .collect();
        let finite = |instruction: Value| {
            Type::of(instruction).format().is_some()
                && super::operation::flags(instruction) & (promise::NO_NAN | promise::NO_INFINITY)
                    != 0
        };
        let finite_math = function
            .string_attribute("no-nans-fp-math")
            .is_some_and(|on| on == "true")
            || function.instructions().any(finite);
        self.emit.program.borrow_mut().kernels.push(Kernel {
            name: function.name(),
            entry,
            parameters: described,
            required_size: required.try_into().ok(),
            finite_math,
        });
        Ok(())
    }

    /// What clang's metadata says of a parameter.
    fn text(&self, function: Value, kind: &str, place: usize) -> Option<String> {
        let (node, mut length) = (*self.metadata(function, kind).get(place)?, 0);
        Some(
            String::from_utf8_lossy(bytes(
                c!(LLVMGetMDString(node.0, &mut length)),
                length as usize,
            ))
            .into(),
        )
    }

    fn describe(
        &self,
        function: Value,
        place: usize,
        parameter: Value,
        of: Type,
    ) -> (Passing, String) {
        let stated = self.text(function, "kernel_arg_base_type", place);
        let space = self
            .metadata(function, "kernel_arg_addr_space")
            .get(place)
            .copied()
            .and_then(small);
        let qualified = self
            .text(function, "kernel_arg_type_qual", place)
            .unwrap_or_default();
        let opaque = |name: &String| {
            name.starts_with("image") && name.ends_with("_t")
                || ["sampler_t", "queue_t"].contains(&&**name)
        };
        let passing = match () {
            () if stated.as_ref().is_some_and(opaque) || qualified.contains("pipe") => {
                Passing::Opaque
            }
            () if !of.is_pointer() => Passing::Value,
            () if space == Some(3) || c!(LLVMGetPointerAddressSpace(of.0)) == 3 => Passing::Local,
            () => Passing::Buffer {
                read_only: qualified.contains("const")
                    || attribute(function, place, "readonly").is_some(),
            },
        };
        let name = match stated {
            Some(name) => match name
                .trim_end_matches('*')
                .split_once(" __attribute__((ext_vector_type(")
            {
                Some((scalar, width)) => format!("{scalar}{}", width.trim_end_matches(')')),
                None => name.trim_end_matches('*').into(),
            },
            None if of.is_pointer() => accessed(parameter)
                .map(|of| self.spelt(of))
                .unwrap_or_default(),
            None => self.spelt(of),
        };
        (passing, name)
    }

    fn spelt(&self, of: Type) -> String {
        let scalar = match (of.format(), self.layout.size(of.scalar())) {
            _ if of.scalar().members().is_some() => return String::new(),
            (Some(Format::Half), _) => "half",
            (Some(Format::Single), _) => "float",
            (Some(Format::Double), _) => "double",
            (None, 1) => "char",
            (None, 2) => "short",
            (None, 4) => "int",
            (None, 8) => "long",
            _ => return String::new(),
        };
        format!(
            "{scalar}{}",
            of.members()
                .map(|count| count.to_string())
                .unwrap_or_default()
        )
    }
}

/// The type of something that is loaded or stored through a pointer.
fn accessed(pointer: Value) -> Option<Type> {
    let mut open = vec![pointer];
    while let Some(pointer) = open.pop() {
        for user in pointer.users() {
            let is = |wanted: Opcode| opcode(user) == wanted as u32;
            if is(Opcode::LLVMLoad) || is(Opcode::LLVMAtomicRMW) {
                return Some(Type::of(user));
            } else if is(Opcode::LLVMStore) && operand(user, 1) == pointer {
                return Some(Type::of(operand(user, 0)));
            } else if is(Opcode::LLVMGetElementPtr) || is_pointer_cast(user) {
                open.push(user);
            }
        }
    }
    None
}
