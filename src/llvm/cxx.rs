//! The few things that the C API lacks, reached through LLVM's exported C++ symbols: the MIR of a
//! function, a legacy pass's command-line name, the target's C library, bitcode that keeps use-list order, and an option
//! parser that reports errors.
//!
//! A mangled name pins its function's signature, and a library that lacks one is not used
//! ([`missing`]). The layouts read here are those of LLVM 14 to 22; the tests hold them to stock tools.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null;

use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;

use super::api::{Symbol, bytes, c, c_string, find};
use super::ir::Value;
use super::stderr;
use crate::step::Pass;

type Object = *const c_void;

static ERRS: Symbol = Symbol::new("_ZN4llvm4errsEv");
static FIND_ANALYSIS: Symbol = Symbol::new("_ZN4llvm13PMDataManager16findAnalysisPassEPKvb");
static PASS_INFO: Symbol = Symbol::new("_ZN4llvm4Pass14lookupPassInfoEPKv");
static MODULE_INFO_ID: Symbol = Symbol::new("_ZN4llvm28MachineModuleInfoWrapperPass2IDE");
static RUN_MACHINE_PASS: Symbol =
    Symbol::new("_ZN4llvm19MachineFunctionPass13runOnFunctionERNS_8FunctionE");
static MACHINE_FUNCTION: Symbol =
    Symbol::new("_ZNK4llvm17MachineModuleInfo18getMachineFunctionERKNS_8FunctionE");
static PRINT_MIR: Symbol =
    Symbol::new("_ZNK4llvm15MachineFunction5printERNS_11raw_ostreamEPKNS_11SlotIndexesE");
static LIBRARY_ID: Symbol = Symbol::new("_ZN4llvm28TargetLibraryInfoWrapperPass2IDE");
static NEW_LIBRARY: Symbol = Symbol::new("_ZN4llvm28TargetLibraryInfoWrapperPassC1ERKNS_6TripleE");
static NEW_TRIPLE: Symbol = Symbol::new("_ZN4llvm6TripleC1ERKNS_5TwineE");

/// LLVM 22 added a parameter to the trailing ones, which are all null here.
const PARSE_OPTIONS: [&str; 2] = [
    "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamES2_b",
    "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10FileSystemES2_b",
];

/// With libstdc++, and with libc++.
const WRITE_BITCODE: [&str; 2] = [
    "_ZN4llvm18WriteBitcodeToFileERKNS_6ModuleERNS_11raw_ostreamEbPKNS_18ModuleSummaryIndexEbPSt5arrayIjLm5EE",
    "_ZN4llvm18WriteBitcodeToFileERKNS_6ModuleERNS_11raw_ostreamEbPKNS_18ModuleSummaryIndexEbPNSt3__15arrayIjLm5EEE",
];

/// A symbol that this library should export and does not.
pub(super) fn missing() -> Option<&'static str> {
    let single = [
        &ERRS,
        &FIND_ANALYSIS,
        &PASS_INFO,
        &MODULE_INFO_ID,
        &RUN_MACHINE_PASS,
        &MACHINE_FUNCTION,
        &PRINT_MIR,
        &LIBRARY_ID,
        &NEW_LIBRARY,
        &NEW_TRIPLE,
    ];
    let choices = single
        .map(|symbol| [symbol.name(); 2])
        .into_iter()
        .chain([PARSE_OPTIONS, WRITE_BITCODE]);
    choices
        .into_iter()
        .find(|names| names.iter().all(|name| find(name).is_none()))
        .map(|names| names[0])
}

/// As in the tools, a failed `new` is reported and ends the process. It would otherwise throw.
pub(super) fn report_failed_allocations() {
    static INSTALL: Symbol = Symbol::new("_ZN4llvm33install_out_of_memory_new_handlerEv");
    if find(INSTALL.name()).is_some() {
        // SAFETY: it takes and gives nothing.
        unsafe { INSTALL.function::<extern "C" fn()>()() }
    }
}

/// The function with one of `names`.
unsafe fn either<F>(names: [&str; 2]) -> F {
    let address = names
        .into_iter()
        .find_map(find)
        .expect("checked at loading");
    // SAFETY: the caller names the function's true type.
    unsafe { std::mem::transmute_copy(&address) }
}

fn errs() -> Object {
    // SAFETY: the type is the mangled name's.
    unsafe { ERRS.function::<extern "C" fn() -> Object>()() }
}

/// The `index`th pointer of an object.
unsafe fn word(object: Object, index: usize) -> Object {
    // SAFETY: the caller knows that the object is this large.
    unsafe { *object.cast::<Object>().add(index) }
}

#[repr(C)]
#[derive(Clone, Copy)]
struct StringRef(*const c_char, usize);

impl StringRef {
    fn text(self) -> String {
        String::from_utf8_lossy(bytes(self.0, self.1)).into_owned()
    }
}

/// Registers the legacy passes, as `llc` does; without this, some have no command-line name.
pub(super) fn register_passes() {
    let Some(registry) = find("_ZN4llvm12PassRegistry15getPassRegistryEv") else {
        return;
    };
    for group in [
        "Core",
        "CodeGen",
        "ScalarOpts",
        "Vectorization",
        "TransformUtils",
        "GlobalISel",
    ] {
        let name = format!("initialize{group}");
        if let Some(register) = find(&format!("_ZN4llvm{}{name}ERNS_12PassRegistryE", name.len())) {
            // SAFETY: the types are the mangled names'.
            unsafe {
                let registry =
                    std::mem::transmute::<*mut c_void, extern "C" fn() -> Object>(registry)();
                std::mem::transmute::<*mut c_void, extern "C" fn(Object)>(register)(registry);
            }
        }
    }
}

/// Sets LLVM's options. The error is LLVM's own message.
pub(super) fn parse_options(options: &[String]) -> Result<(), String> {
    // Some options keep pointers into their text.
    let words: &[CString] = std::iter::once("llvm")
        .chain(options.iter().map(String::as_str))
        .map(c_string)
        .collect::<Vec<_>>()
        .leak();
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    type Parse =
        extern "C" fn(c_int, *const *const c_char, StringRef, Object, usize, usize, usize) -> bool;
    let mut accepted = false;
    let complaint = stderr::capture_text(|| {
        // SAFETY: the type covers both mangled names.
        let parse: Parse = unsafe { either(PARSE_OPTIONS) };
        accepted = parse(
            pointers.len() as c_int,
            pointers.as_ptr(),
            StringRef(c"".as_ptr(), 0),
            errs(),
            0,
            0,
            0,
        );
    });
    if accepted { Ok(()) } else { Err(complaint) }
}

/// Bitcode as `opt` writes it. The order of uses steers later passes, and the C API drops it.
pub(super) fn bitcode(module: LLVMModuleRef) -> Vec<u8> {
    type Write = extern "C" fn(LLVMModuleRef, Object, bool, Object, bool, Object);
    // SAFETY: the type is the mangled name's.
    let write: Write = unsafe { either(WRITE_BITCODE) };
    stderr::capture(|| write(module, errs(), true, null(), false, null()))
}

/// Has the back end ask `allows` before it runs an optional pass.
pub(super) fn set_gate(context: LLVMContextRef, allows: extern "C" fn() -> bool) {
    extern "C" fn yes() -> bool {
        true
    }
    static SET_GATE: Symbol =
        Symbol::new("_ZN4llvm11LLVMContext14setOptPassGateERNS_11OptPassGateE");
    // An `OptPassGate` is a vtable of two destructors, `shouldRunPass` and `isEnabled`.
    let table: &[extern "C" fn() -> bool; 4] = Box::leak(Box::new([yes, yes, allows, yes]));
    let gate: *const _ = Box::leak(Box::new(table));
    // SAFETY: the type is the mangled name's, and the gate is never freed.
    unsafe { SET_GATE.function::<extern "C" fn(LLVMContextRef, Object)>()(context, gate.cast()) };
}

/// What a legacy pass's object says of itself.
#[derive(Clone)]
pub(super) struct PassFacts {
    pub title: String,
    pub name: Option<String>,
    pub analysis: bool,
    pub machine: bool,
}

/// A legacy `PMDataManager`; each of its log lines gives its address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PassManager(pub usize);

impl PassManager {
    /// Its passes, in order.
    pub fn passes(self) -> Vec<PassFacts> {
        let manager = self.0 as Object;
        // SAFETY: a manager is a vtable, its top-level manager, then a `SmallVector` of passes:
        // a pointer and a 32-bit length.
        let (first, count) = unsafe { (word(manager, 2), word(manager, 3).addr() as u32) };
        // SAFETY: each index is inside that vector.
        (0..count as usize)
            .map(|index| unsafe { describe(word(first, index)) })
            .collect()
    }

    fn analysis(self, id: Object) -> Option<Object> {
        // SAFETY: the type is the mangled name's.
        let find =
            unsafe { FIND_ANALYSIS.function::<extern "C" fn(usize, Object, bool) -> Object>() };
        Some(find(self.0, id, true)).filter(|pass| !pass.is_null())
    }

    /// Tells the passes which C functions the target has, as `llc` does. Through the C API they get
    /// those of no triple, and so on LLVM 16 turn a GPU's call of `fabsf` into an instruction.
    pub fn set_library(self, triple: &str) {
        /// Of a C string and nothing: two children of two words each, then their kinds.
        #[repr(C)]
        struct Twine([*const c_char; 4], [u8; 2]);
        let Some(pass) = self.analysis(LIBRARY_ID.address()) else {
            return;
        };
        let text = c_string(triple);
        let twine = Twine([text.as_ptr(), null(), null(), null()], [3, 1]);
        let mut triple = [0_usize; 32];
        // SAFETY: the types are the mangled names', and a `Triple` is a string and a few enums. The
        // pass is made anew in its own place, and gets back its second word, the link to its manager.
        unsafe {
            NEW_TRIPLE.function::<extern "C" fn(*mut usize, &Twine)>()(triple.as_mut_ptr(), &twine);
            let resolver = word(pass, 1);
            NEW_LIBRARY.function::<extern "C" fn(Object, *const usize)>()(pass, triple.as_ptr());
            *pass.cast::<Object>().cast_mut().add(1) = resolver;
        }
    }

    /// Where this compile keeps its MIR.
    pub fn machine_module(self, machine: LLVMTargetMachineRef) -> Option<MachineModule> {
        let wrapper = self.analysis(MODULE_INFO_ID.address())?;
        // SAFETY: the wrapper pass holds the `MachineModuleInfo`, whose first member refers to the
        // target machine, which is how it is found.
        unsafe {
            let index =
                (3..10).find(|&index| word(wrapper, index) == machine.cast_const().cast())?;
            Some(MachineModule(wrapper.cast::<Object>().add(index).cast()))
        }
    }
}

unsafe fn describe(pass: Object) -> PassFacts {
    #[repr(C)]
    struct PassInfo {
        _description: StringRef,
        name: StringRef,
        _id: Object,
        _cfg_only: bool,
        analysis: bool,
    }
    // SAFETY: a pass is a vtable, a resolver and its id. After the two destructors, its first
    // virtual function is `getPassName`; every pass has 16 of them, and a function pass has
    // `runOnFunction` among its first 20.
    unsafe {
        let table = word(pass, 0);
        let title =
            std::mem::transmute::<Object, extern "C" fn(Object) -> StringRef>(word(table, 2))(pass)
                .text();
        let info = PASS_INFO.function::<extern "C" fn(Object) -> *const PassInfo>()(word(pass, 2))
            .as_ref();
        PassFacts {
            title,
            name: info.map(|info| info.name.text()),
            analysis: info
                .is_some_and(|info| info.analysis && Pass::is_true_analysis(&info.name.text())),
            machine: (12..20).any(|slot| word(table, slot) == RUN_MACHINE_PASS.address()),
        }
    }
}

/// A `MachineModuleInfo`.
#[derive(Clone, Copy)]
pub(super) struct MachineModule(Object);

impl MachineModule {
    fn function(self, function: Value) -> Option<Object> {
        // SAFETY: the type is the mangled name's.
        let get = unsafe { MACHINE_FUNCTION.function::<extern "C" fn(Object, Object) -> Object>() };
        Some(get(self.0, function.0.cast_const().cast())).filter(|found| !found.is_null())
    }

    /// Whether instruction selection has begun on `function`, and its MIR is not yet freed.
    pub fn holds(self, function: Value) -> bool {
        self.function(function).is_some()
    }

    /// The machine verifier's report; `None` if there is no MIR, or no verifier to call.
    pub fn verify(self, function: Value) -> Option<Result<(), String>> {
        type Verify = extern "C" fn(Object, Object, Object, Object, bool) -> bool;
        let function = self.function(function)?;
        // Later LLVMs take the stream to report on; earlier ones, in that place, whether to abort.
        let later = find("_ZNK4llvm15MachineFunction6verifyEPNS_4PassEPKcPNS_11raw_ostreamEb")
            .map(|address| (address, errs()));
        let (address, stream) = later
            .or(find("_ZNK4llvm15MachineFunction6verifyEPNS_4PassEPKcb")
                .map(|address| (address, null())))?;
        // SAFETY: the type covers both mangled names.
        let verify = unsafe { std::mem::transmute::<*mut c_void, Verify>(address) };
        let mut valid = true;
        let report =
            stderr::capture_text(|| valid = verify(function, null(), null(), stream, false));
        Some(if valid { Ok(()) } else { Err(report) })
    }

    /// The MIR, as `-print-after` gives it but with no slot indexes.
    pub fn print(self, function: Value) -> Option<Vec<u8>> {
        let function = self.function(function)?;
        // SAFETY: the type is the mangled name's.
        let print = unsafe { PRINT_MIR.function::<extern "C" fn(Object, Object, Object)>() };
        Some(stderr::capture(|| print(function, errs(), null())))
    }
}

/// A value's bits of flags: `nsw`, fast-math, alignment, predicate, ordering and the like, for most
/// of which the C API has no getter before LLVM 18.
#[inline]
pub(super) fn flags(value: Value) -> u32 {
    let object: Object = value.0.cast_const().cast();
    // SAFETY: a `Value` is three words. The bits follow the type and the use list in older LLVMs,
    // and come first in newer ones.
    let bits = unsafe {
        let first = word(object, 0);
        if first == c!(LLVMTypeOf(value.0)).cast_const().cast() {
            word(object, 2)
        } else {
            first
        }
    };
    const HAS_VALUE_HANDLE: u32 = 1 << 8;
    bits.addr() as u32 & !HAS_VALUE_HANDLE
}
