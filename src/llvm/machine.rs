//! Back ends and target machines.

use std::ptr::null_mut;

use llvm_sys::target_machine::{
    LLVMCodeGenFileType, LLVMCodeGenOptLevel, LLVMCodeModel, LLVMRelocMode, LLVMTargetMachineRef,
};

use super::api::{borrowed, bytes, c, c_string, find, owned};
use super::ir::{Module, chain};
use crate::target::{Level, Target};

/// `LLVMInitializeAllTargets` is an inline function, so each back end is asked for by name.
const BACKENDS: [&str; 22] = [
    "AMDGPU",
    "NVPTX",
    "RISCV",
    "X86",
    "AArch64",
    "ARM",
    "SPIRV",
    "DirectX",
    "PowerPC",
    "Mips",
    "SystemZ",
    "WebAssembly",
    "LoongArch",
    "Hexagon",
    "BPF",
    "Sparc",
    "AVR",
    "VE",
    "Lanai",
    "MSP430",
    "XCore",
    "M68k",
];

/// Makes back ends known: the first three, which GPU work needs, or the rest, which cost time.
fn register(backends: &[&str]) {
    for backend in backends {
        for part in [
            "TargetInfo",
            "Target",
            "TargetMC",
            "AsmPrinter",
            "AsmParser",
        ] {
            if let Some(address) = find(&format!("LLVMInitialize{backend}{part}")) {
                // SAFETY: all of these take and return nothing.
                unsafe { std::mem::transmute::<*mut std::ffi::c_void, extern "C" fn()>(address)() };
            }
        }
    }
}

pub(super) fn register_gpu_backends() {
    register(&BACKENDS[..3]);
}

/// The architectures that this LLVM generates code for.
pub(super) fn backends() -> Vec<String> {
    register(&BACKENDS[3..]);
    let targets = chain(c!(LLVMGetFirstTarget()), |target| {
        c!(LLVMGetNextTarget(target))
    });
    targets
        .map(|target| borrowed(c!(LLVMGetTargetName(target))))
        .collect()
}

#[derive(Clone, Copy)]
pub(super) struct Machine(pub LLVMTargetMachineRef);

impl Machine {
    pub fn new(target: &Target, level: Level) -> Result<Self, String> {
        let mut triple = c_string(&target.triple);
        if !target.stated {
            triple = c_string(&owned(c!(LLVMNormalizeTargetTriple(triple.as_ptr()))));
        }
        let (mut backend, mut message) = (null_mut(), null_mut());
        let mut unknown = || {
            c!(LLVMGetTargetFromTriple(
                triple.as_ptr(),
                &mut backend,
                &mut message
            )) != 0
        };
        if unknown() {
            register(&BACKENDS[3..]);
            if unknown() {
                return Err(owned(message));
            }
        }
        let level = match level.for_codegen() {
            Level::O0 => LLVMCodeGenOptLevel::LLVMCodeGenLevelNone,
            Level::O1 => LLVMCodeGenOptLevel::LLVMCodeGenLevelLess,
            Level::O3 => LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
            _ => LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
        };
        let (cpu, features) = (c_string(&target.cpu), c_string(&target.features));
        let (relocation, model) = (
            LLVMRelocMode::LLVMRelocDefault,
            LLVMCodeModel::LLVMCodeModelDefault,
        );
        let machine = c!(LLVMCreateTargetMachine(
            backend,
            triple.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            level,
            relocation,
            model
        ));
        c!(LLVMSetTargetMachineAsmVerbosity(machine, 1));
        Ok(Self(machine))
    }

    pub fn triple(self) -> String {
        owned(c!(LLVMGetTargetMachineTriple(self.0)))
    }

    pub fn data_layout(self) -> String {
        owned(c!(LLVMCopyStringRepOfTargetData(c!(
            LLVMCreateTargetDataLayout(self.0)
        ))))
    }

    /// Runs the back end, which leaves `module` changed.
    pub fn emit(self, module: Module, object: bool) -> Result<Vec<u8>, String> {
        let kind = if object {
            LLVMCodeGenFileType::LLVMObjectFile
        } else {
            LLVMCodeGenFileType::LLVMAssemblyFile
        };
        let (mut message, mut buffer) = (null_mut(), null_mut());
        if c!(LLVMTargetMachineEmitToMemoryBuffer(
            self.0,
            module.0,
            kind,
            &mut message,
            &mut buffer
        )) != 0
        {
            return Err(owned(message));
        }
        let output = bytes(
            c!(LLVMGetBufferStart(buffer)),
            c!(LLVMGetBufferSize(buffer)),
        )
        .to_vec();
        c!(LLVMDisposeMemoryBuffer(buffer));
        Ok(output)
    }
}
