//! Code that is ready to run, and the words for places in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use crate::exec::Place;
use crate::gcn::meaning::{Access, Action, Meaning};
use crate::gcn::{Abi, Code, Descriptor, Object, Operand, register, register_name};
use crate::llvm::program::Site;

#[derive(Clone)]
pub struct Executable {
    pub object: Arc<Object>,
    pub code: Code,
    /// How many scalar and vector registers there are, the virtual ones included.
    pub(super) files: (u32, u32),
    /// Where the functions that were given as MIR start. They come after the object's code.
    pub(super) replaced: BTreeMap<u32, String>,
    /// For each of their instructions, the MIR that it comes from.
    pub(super) origins: Vec<Arc<str>>,
    /// Words of the object that hold such a function's address, with its new one.
    pub(super) patches: Vec<(u64, u64)>,
}

impl Executable {
    pub fn load(bytes: &[u8]) -> Result<Self> {
        Object::load(bytes).map(Self::of)
    }

    pub fn of(object: Object) -> Self {
        Self {
            code: Code::of(&object),
            object: object.into(),
            files: (register::SCALARS, register::VECTORS),
            replaced: BTreeMap::new(),
            origins: Vec::new(),
            patches: Vec::new(),
        }
    }

    pub fn has_atomics(&self) -> bool {
        self.code.instructions.iter().any(|instruction| {
            matches!(
                instruction.meaning,
                Meaning::Access(Access {
                    action: Action::Atomic { .. },
                    ..
                })
            )
        })
    }

    /// A kernel's descriptor, and the place of its first instruction.
    pub(super) fn kernel(&self, name: &str) -> Result<(Descriptor, u32), String> {
        if self.object.abi == Abi::Other && self.object.kernels.is_empty() {
            return Err("code for another ABI than amdhsa or mesa3d; choose one with --triple amdgcn-amd-amdhsa".into());
        }
        let found = self
            .object
            .kernels
            .iter()
            .find(|kernel| kernel.name == name);
        let mut descriptor = found
            .ok_or_else(|| format!("{name}, which is no kernel of the code object"))?
            .clone();
        let replaced = self
            .replaced
            .iter()
            .find(|(_, own)| *own == name)
            .map(|(&place, _)| place);
        let entry = replaced.or(self.code.find(descriptor.entry));
        // The descriptor speaks of the final code, which MIR need not keep within.
        if !self.replaced.is_empty() {
            (descriptor.registers, descriptor.dynamic_stack) =
                ((u32::MAX, u32::MAX, u32::MAX), true);
        }
        Ok((
            descriptor,
            entry.ok_or_else(|| format!("{name}, whose descriptor points at no instruction"))?,
        ))
    }

    fn origin(&self, pc: u32) -> Option<&str> {
        let first = self.code.instructions.len() - self.origins.len();
        self.origins
            .get((pc as usize).checked_sub(first)?)
            .map(|text| &**text)
    }

    /// The function that holds an instruction, with the offset in it for machine code.
    pub(super) fn place(&self, pc: u32) -> Place {
        let address = self.code.addresses[pc as usize];
        let function = match (
            self.replaced.range(..=pc).next_back(),
            self.object.functions.range(..=address).next_back(),
        ) {
            (Some((_, name)), _) => name.clone(),
            _ if self.object.missing.contains_key(&address) => "the code object".into(),
            (_, Some((start, name))) => format!("{name}+{:#x}", address - start),
            _ => format!("{:#x}", address - Object::BASE),
        };
        Place {
            function,
            site: Site {
                instruction: pc,
                ..Site::default()
            },
            line: None,
        }
    }

    pub(super) fn quote(&self, pc: u32) -> String {
        let text = self
            .origin(pc)
            .map_or_else(|| self.code.text(&self.object, pc as usize), str::to_owned);
        format!("with `{text}`")
    }

    pub(super) fn name(&self, register: Operand) -> String {
        register_name(register, 1, self.object.chip.generation)
    }

    /// The name of an instruction that has no meaning here.
    pub(super) fn lacks(&self, pc: u32) -> String {
        let instruction = &self.code.instructions[pc as usize];
        let known = !matches!(Meaning::of(instruction.name), Meaning::Unknown);
        match self.origin(pc) {
            Some(text) => format!("`{text}`"),
            None => format!(
                "{}{}",
                instruction.name,
                if known {
                    " with these operands or modifiers"
                } else {
                    ""
                }
            ),
        }
    }
}
