//! Calls into a `libLLVM` that is loaded at run time, with `llvm-sys`'s signatures.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

pub(super) mod sys {
    pub use llvm_sys::analysis::*;
    pub use llvm_sys::bit_reader::*;
    pub use llvm_sys::bit_writer::*;
    pub use llvm_sys::comdat::*;
    pub use llvm_sys::core::*;
    pub use llvm_sys::debuginfo::*;
    pub use llvm_sys::error::*;
    pub use llvm_sys::error_handling::*;
    pub use llvm_sys::ir_reader::*;
    pub use llvm_sys::target::*;
    pub use llvm_sys::target_machine::*;
    pub use llvm_sys::transforms::pass_builder::*;
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

pub(super) fn load(path: &Path) -> Result<(), libloading::Error> {
    // SAFETY: running the library's initialisers is what this process is for.
    let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) }?;
    LIBRARY.get_or_init(|| library);
    Ok(())
}

/// The address of a symbol, if this LLVM has it.
pub(super) fn find(name: &str) -> Option<*mut c_void> {
    // SAFETY: only the address is taken.
    unsafe { LIBRARY.get()?.get::<*mut c_void>(name.as_bytes()) }
        .ok()
        .map(|symbol| symbol.into_raw())
}

/// A symbol that is looked up at its first use.
pub(super) struct Symbol(&'static str, AtomicPtr<c_void>);

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        Self(name, AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn name(&self) -> &'static str {
        self.0
    }

    #[inline]
    pub fn address(&self) -> *mut c_void {
        let known = self.1.load(Ordering::Relaxed);
        if known.is_null() {
            self.look_up()
        } else {
            known
        }
    }

    #[cold]
    fn look_up(&self) -> *mut c_void {
        let found = find(self.0).unwrap_or_else(|| panic!("this libLLVM has no {}", self.0));
        self.1.store(found, Ordering::Relaxed);
        found
    }

    /// The symbol as a function pointer.
    #[inline]
    pub unsafe fn function<F>(&self) -> F {
        // SAFETY: the caller names the function's true type.
        unsafe { std::mem::transmute_copy(&self.address()) }
    }

    /// The same, typed by a closure that is never run, so that nothing is linked.
    #[inline]
    pub unsafe fn like<F>(&self, _declaration: impl FnOnce() -> F) -> F {
        // SAFETY: as above.
        unsafe { self.function() }
    }
}

/// Calls a function of LLVM's C API. The caller keeps to that function's contract.
///
/// `c!(int F(x))` reads the result as an integer: C enums gain values from one LLVM to the next.
macro_rules! c {
    (@any $argument:expr) => { _ };
    (int $name:ident($argument:expr)) => {{
        static SYMBOL: $crate::llvm::api::Symbol = $crate::llvm::api::Symbol::new(stringify!($name));
        let argument = $argument;
        let _checked = || unsafe { $crate::llvm::api::sys::$name(argument) };
        unsafe { SYMBOL.function::<unsafe extern "C" fn(_) -> u32>()(argument) }
    }};
    ($name:ident($($argument:expr),* $(,)?)) => {{
        static SYMBOL: $crate::llvm::api::Symbol = $crate::llvm::api::Symbol::new(stringify!($name));
        #[allow(unused_unsafe, deprecated, reason = "calls nest, and older LLVMs lack the newer calls")]
        let result = unsafe {
            SYMBOL.like(|| {
                let declared: unsafe extern "C" fn($(c!(@any $argument)),*) -> _ = $crate::llvm::api::sys::$name;
                declared
            })($($argument),*)
        };
        result
    }};
}

/// Whether this LLVM has a function.
macro_rules! has {
    ($name:ident) => {{
        static FOUND: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| $crate::llvm::api::find(stringify!($name)).is_some());
        *FOUND
    }};
}

pub(super) use {c, has};

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).expect("no NUL is left")
}

/// Copies a string that LLVM keeps.
pub(super) fn borrowed(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: LLVM's strings end in NUL.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

/// Copies and frees a string that LLVM has handed over.
pub(super) fn owned(text: *mut c_char) -> String {
    let copy = borrowed(text);
    c!(LLVMDisposeMessage(text));
    copy
}

/// Bytes that LLVM keeps; they last until their owner changes.
pub(super) fn bytes<'a>(start: *const c_char, length: usize) -> &'a [u8] {
    // SAFETY: LLVM gave both the pointer and the length.
    if length == 0 {
        &[]
    } else {
        unsafe { std::slice::from_raw_parts(start.cast(), length) }
    }
}
