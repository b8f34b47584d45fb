//! Hears what LLVM writes to standard error, at the moment it writes it.
//!
//! The C API has no callback between passes, but the pass managers log each pass, unbuffered, just
//! before they run it. The binary exports `write` (see `build.rs`), so each log line is a call into
//! phiscope while the IR stands still. Outside a listening worker, `write` is the plain system call.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

type Foreseer = fn(&[u8]);

static DIVERTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static PENDING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    /// With none, text piles up in `PENDING`.
    static LISTENER: Cell<Option<fn(&str)>> = const { Cell::new(None) };
    static FORESEER: Cell<Option<Foreseer>> = const { Cell::new(None) };
}

/// # Safety
/// As for `write(2)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn write(descriptor: c_int, data: *const c_void, length: usize) -> isize {
    if descriptor == libc::STDERR_FILENO && length > 0 && DIVERTED.load(Ordering::Relaxed) {
        // SAFETY: the caller vouches for `length` bytes.
        let data = unsafe { std::slice::from_raw_parts(data.cast::<u8>(), length) };
        if keep(data) {
            if data.ends_with(b"\n") {
                deliver();
            } else if data == b" on "
                && let Some(foreseer) = FORESEER.get().filter(|_| LISTENER.get().is_some())
            {
                PENDING.with_borrow(|start| foreseer(start));
            }
            return length as isize;
        }
        release();
    }
    // SAFETY: the caller's arguments go through unchanged.
    unsafe { libc::syscall(libc::SYS_write, descriptor, data, length) as isize }
}

/// False once memory has run out: the news of that must get out without needing more.
fn keep(data: &[u8]) -> bool {
    let starved = data.starts_with(b"LLVM ERROR: out of memory")
        || data.starts_with(b"memory allocation of ");
    !starved
        && PENDING.with_borrow_mut(|pending| {
            pending
                .try_reserve(data.len())
                .map(|()| pending.extend_from_slice(data))
                .is_ok()
        })
}

fn deliver() {
    let Some(listener) = LISTENER.take() else {
        return;
    };
    let mut text = PENDING.take();
    // The strict check is many times quicker than the lenient one.
    str::from_utf8(&text)
        .map_or_else(|_| String::from_utf8_lossy(&text), Into::into)
        .lines()
        .for_each(listener);
    text.clear();
    PENDING.set(text);
    LISTENER.set(Some(listener));
}

/// From now on, `listener` gets each line.
pub(super) fn listen(listener: fn(&str)) {
    LISTENER.set(Some(listener));
    DIVERTED.store(true, Ordering::Relaxed);
}

/// From now on, `foreseer` gets each line as far as " on ", before LLVM works out the rest.
pub(super) fn foresee(foreseer: Foreseer) {
    FORESEER.set(Some(foreseer));
}

/// Lets text through to the real standard error again: the process is about to die.
pub(super) fn release() {
    DIVERTED.store(false, Ordering::Relaxed);
}

/// What LLVM writes to standard error during `action`.
pub(super) fn capture(action: impl FnOnce()) -> Vec<u8> {
    let (listener, earlier) = (LISTENER.take(), PENDING.take());
    let diverted = DIVERTED.swap(true, Ordering::Relaxed);
    action();
    DIVERTED.store(diverted, Ordering::Relaxed);
    LISTENER.set(listener);
    PENDING.replace(earlier)
}

pub(super) fn capture_text(action: impl FnOnce()) -> String {
    String::from_utf8_lossy(&capture(action)).into_owned()
}
