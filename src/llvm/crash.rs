//! A dying worker's last words: the cause and the stack, on the real standard error.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::api::{borrowed, c};
use super::protocol::Event;
use super::stderr;
use crate::failure::stack::{OVERFLOW_MARK, STACK_MARK};
use crate::worker::serve;

/// The lowest address that the stack may reach, roughly.
static STACK_END: AtomicUsize = AtomicUsize::new(0);

/// Naming a frame takes a search of all the library's symbols.
static BRIEF: AtomicBool = AtomicBool::new(false);

/// From now on, print only as much of a stack as a signature needs.
pub(super) fn be_brief() {
    BRIEF.store(true, Ordering::Relaxed);
}

/// Has a crash or the time limit print the stack.
pub(crate) fn catch_signals() {
    let handler_stack = Vec::leak(vec![0_u8; 256 << 10]);
    let place = libc::stack_t {
        ss_sp: handler_stack.as_mut_ptr().cast(),
        ss_flags: 0,
        ss_size: handler_stack.len(),
    };
    let size = getrlimit(Resource::RLIMIT_STACK).map_or(0, |(soft, _)| soft as usize);
    STACK_END.store(
        (&raw const place).addr().saturating_sub(size),
        Ordering::Relaxed,
    );

    let flags = SaFlags::SA_ONSTACK | SaFlags::SA_RESETHAND | SaFlags::SA_NODEFER;
    let action = SigAction::new(SigHandler::SigAction(on_signal), flags, SigSet::empty());
    // SAFETY: the stack is never freed, and the handler allocates nothing. The first call of
    // `backtrace` loads the unwinder, which a handler could not do.
    unsafe {
        libc::sigaltstack(&place, std::ptr::null_mut());
        libc::backtrace([std::ptr::null_mut()].as_mut_ptr(), 1);
        use Signal::{SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
        for signal in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGALRM] {
            let _ = sigaction(signal, &action);
        }
    }
}

pub(super) fn install() {
    catch_signals();
    c!(LLVMInstallFatalErrorHandler(Some(on_fatal)));
    super::cxx::report_failed_allocations();
    std::panic::set_hook(Box::new(|panic| {
        stderr::release();
        eprintln!("{}{panic}", super::protocol::PANIC_MARK);
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(101) }
    }));
}

extern "C" fn on_fatal(reason: *const c_char) {
    serve::send(&Event::Fatal(borrowed(reason)));
    if !BRIEF.load(Ordering::Relaxed) {
        print_stack();
    }
    serve::exit(1);
}

extern "C" fn on_signal(signal: c_int, information: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel filled `information` in.
    let address = unsafe { (*information).si_addr() }.addr();
    if signal == libc::SIGSEGV
        && address.abs_diff(STACK_END.load(Ordering::Relaxed)) < 1 << 20
        && address > 1 << 20
    {
        say(OVERFLOW_MARK);
    }
    serve::flush();
    print_stack();
    // SAFETY: the default action is back in place, so this ends the process.
    unsafe { libc::raise(signal) };
}

fn print_stack() {
    say(STACK_MARK);
    let mut frames = [std::ptr::null_mut(); 96];
    let depth = if BRIEF.load(Ordering::Relaxed) {
        18
    } else {
        frames.len()
    };
    // SAFETY: the depth is within the array.
    unsafe {
        let count = libc::backtrace(frames.as_mut_ptr(), depth as c_int);
        libc::backtrace_symbols_fd(frames.as_ptr(), count, libc::STDERR_FILENO);
    }
}

fn say(line: &str) {
    stderr::release();
    for part in [line, "\n"] {
        let _ = nix::unistd::write(std::io::stderr(), part.as_bytes());
    }
}
