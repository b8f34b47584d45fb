//! The workers' side: the server's loop, and a job's line back to phiscope.
//!
//! A worker has one thread, which is what makes `fork` safe anywhere in it.

use std::cell::RefCell;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{Ordering, compiler_fence};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, killpg, sigaction};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::TimeValLike;
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdout, getpid, getppid, setpgid};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Limits, wire};

const TICK: Duration = Duration::from_millis(8);

struct Line {
    stream: UnixStream,
    status: OwnedFd,
    unsent: Vec<u8>,
}

thread_local!(static LINE: RefCell<Option<Line>> = const { RefCell::new(None) });

/// Undoes what was inherited: under GNU parallel, for one, `SIGALRM` is ignored, and no limit would hold.
pub fn reset_signals() {
    let _ = SigSet::empty().thread_set_mask();
    for signal in [Signal::SIGALRM, Signal::SIGCHLD] {
        // SAFETY: the default action is no handler.
        let _ = unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) };
    }
}

/// Serves the socket on standard input. Returns only in a job, with its request.
pub fn root<T: DeserializeOwned>() -> T {
    // Checkpoints outlive the job that forked them; someone has to reap them.
    let _ = prctl::set_child_subreaper(true);
    let _ = prctl::set_name(c"phiscope-worker");
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let control = std::io::stdin()
        .as_fd()
        .try_clone_to_owned()
        .unwrap_or_else(|_| exit(1));
    if let Ok(null) = std::fs::File::open("/dev/null") {
        let _ = nix::unistd::dup2_stdin(null);
    }
    serve(control)
}

pub enum Forked<T> {
    /// The job that called; phiscope can now take the checkpoint over.
    Original,
    /// A copy of it, with a request of its own.
    Resumed(T),
    /// There is no room for another process.
    Failed,
}

/// Leaves a server behind that holds this job's present state.
pub fn checkpoint<T: DeserializeOwned>() -> Forked<T> {
    let Ok((ours, theirs)) = wire::packet_pair() else {
        return Forked::Failed;
    };
    flush();
    match fork_group() {
        Err(_) => Forked::Failed,
        Ok(None) => {
            drop((theirs, LINE.take()));
            Forked::Resumed(serve(ours))
        }
        Ok(Some(process)) => match with_line(|line| {
            wire::send(&line.status, process.as_raw(), &[theirs.as_raw_fd()])
        }) {
            Some(Ok(())) => Forked::Original,
            _ => Forked::Failed,
        },
    }
}

/// Queues a message; [`flush`] sends it.
pub fn queue(message: &impl Serialize) {
    with_line(|line| wire::encode(&mut line.unsent, message));
}

/// Does nothing in a signal handler that has cut into another use of the line.
fn with_line<T>(action: impl FnOnce(&mut Line) -> T) -> Option<T> {
    LINE.with(|line| {
        let mut line = line.try_borrow_mut().ok()?;
        // A handler must find the line either borrowed or whole.
        compiler_fence(Ordering::SeqCst);
        let result = line.as_mut().map(action);
        compiler_fence(Ordering::SeqCst);
        result
    })
}

/// From now on, what is queued goes out within a few milliseconds of work, even if LLVM then spins.
/// Sending each step as it begins would cost a fifth of the compile.
pub fn flush_regularly() {
    extern "C" fn on_tick(_: i32) {
        let errno = Errno::last();
        flush();
        errno.set();
    }
    let flags = SaFlags::SA_ONSTACK | SaFlags::SA_RESTART;
    let action = SigAction::new(SigHandler::Handler(on_tick), flags, SigSet::empty());
    // SAFETY: `flush` is safe in a handler.
    let _ = unsafe { sigaction(Signal::SIGPROF, &action) };
    swap_timer(libc::ITIMER_PROF, TICK, TICK);
}

pub fn unsent() -> usize {
    with_line(|line| line.unsent.len()).unwrap_or(0)
}

/// The next message from phiscope, for a job that takes more than its request.
pub fn receive<T: DeserializeOwned>() -> Option<T> {
    with_line(|line| wire::read(&mut line.stream).ok().flatten())?
}

/// Safe in a signal handler: it allocates nothing, and does nothing if it has cut into a write.
pub fn flush() {
    with_line(|line| {
        if line.unsent.is_empty() {
            return;
        }
        // phiscope may be suspended, and the wait for it is no hang of LLVM's.
        let left = swap_alarm(Duration::ZERO);
        if line.stream.write_all(&line.unsent).is_err() {
            leave(1);
        }
        swap_alarm(left.max(Duration::from_micros(1)));
        line.unsent.clear();
    });
}

pub fn send(message: &impl Serialize) {
    queue(message);
    flush();
}

pub(super) fn take_stream() -> UnixStream {
    LINE.take().expect("only a job has a stream").stream
}

/// What this process has used since it was forked.
#[derive(Clone, Copy)]
pub struct Usage {
    pub processor_time: Duration,
    /// Pages that it has touched for the first time, or first written since it last forked.
    pub pages: u32,
}

pub fn usage() -> Usage {
    let usage = getrusage(UsageWho::RUSAGE_SELF).unwrap_or_else(|_| exit(1));
    let time = usage.user_time() + usage.system_time();
    Usage {
        processor_time: Duration::from_micros(time.num_microseconds() as u64),
        pages: usage.minor_page_faults() as u32,
    }
}

/// Ends the process without running any library's destructors.
pub fn exit(code: i32) -> ! {
    flush();
    leave(code)
}

fn leave(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Raises `SIGALRM` after `time`, or never for zero, and again each second in case the first one's
/// handler hangs. Gives the time that was left.
pub fn swap_alarm(time: Duration) -> Duration {
    swap_timer(libc::ITIMER_REAL, time, Duration::from_secs(1))
}

/// For a job that is about to become a program: hands its alarm to a child, whose clock stands
/// while `stream` is full. phiscope may be suspended, and the wait for it is no hang.
pub(super) fn count_only_time_heard(stream: &UnixStream) {
    const BEAT: Duration = Duration::from_millis(50);
    let (job, mut left) = (getpid(), swap_alarm(Duration::ZERO));
    // SAFETY: a worker has one thread.
    match unsafe { nix::unistd::fork() } {
        Ok(ForkResult::Child) => _ = prctl::set_pdeathsig(Signal::SIGKILL),
        Ok(ForkResult::Parent { .. }) => return,
        Err(_) => {
            swap_alarm(left);
            return;
        }
    }
    while getppid() == job {
        let room = PollFd::new(stream.as_fd(), PollFlags::POLLOUT);
        let _ = poll(&mut [room], PollTimeout::NONE);
        std::thread::sleep(left.min(BEAT));
        left = left.saturating_sub(BEAT);
        if left.is_zero() {
            let _ = kill(job, Signal::SIGALRM);
            left = Duration::from_secs(1);
        }
    }
    leave(0)
}

fn swap_timer(which: libc::c_int, time: Duration, interval: Duration) -> Duration {
    let value = |time: Duration| libc::timeval {
        tv_sec: time.as_secs().min(1 << 30) as i64,
        tv_usec: time.subsec_micros().into(),
    };
    let new = libc::itimerval {
        it_interval: value(interval),
        it_value: value(time),
    };
    let mut old = new;
    // SAFETY: both pointers are valid.
    unsafe { libc::setitimer(which, &new, &mut old) };
    Duration::new(
        old.it_value.tv_sec as u64,
        old.it_value.tv_usec as u32 * 1000,
    )
}

/// Forks a child that leads a process group of its own, and gives its id to the parent.
fn fork_group() -> nix::Result<Option<Pid>> {
    // SAFETY: a worker has one thread.
    let child = match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    };
    // Both sides do it, so that it holds whichever runs first.
    let leader = child.unwrap_or_else(getpid);
    let _ = setpgid(leader, leader);
    Ok(child)
}

struct Running {
    process: Pid,
    /// Closed once phiscope has lost interest.
    status: Option<OwnedFd>,
}

fn serve<T: DeserializeOwned>(control: OwnedFd) -> T {
    let deaths = SigSet::from(Signal::SIGCHLD);
    let _ = deaths.thread_block();
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let signals = SignalFd::with_flags(&deaths, flags).unwrap_or_else(|_| exit(1));
    let server = getpid();
    let mut jobs: Vec<Running> = Vec::new();
    loop {
        let mut watched = vec![
            PollFd::new(control.as_fd(), PollFlags::POLLIN),
            PollFd::new(signals.as_fd(), PollFlags::POLLIN),
        ];
        let statuses = jobs.iter().filter_map(|job| job.status.as_ref());
        watched.extend(statuses.map(|status| PollFd::new(status.as_fd(), PollFlags::empty())));
        let _ = poll(&mut watched, PollTimeout::NONE);
        let ready: Vec<bool> = watched.iter().map(|fd| fd.any() == Some(true)).collect();

        let wanted = jobs.iter_mut().filter(|job| job.status.is_some());
        for (job, _) in wanted.zip(&ready[2..]).filter(|(_, closed)| **closed) {
            let _ = killpg(job.process, Signal::SIGKILL);
            job.status = None;
        }
        while let Ok(Some(_)) = signals.read_signal() {}
        while reap(&mut jobs, libc::WNOHANG) {}
        if !ready[0] {
            continue;
        }
        let Some(packet) = wire::receive(&control) else {
            for job in &jobs {
                let _ = killpg(job.process, Signal::SIGKILL);
            }
            while reap(&mut jobs, 0) {}
            exit(0)
        };
        let Ok([stream, status, console]) = <[OwnedFd; 3]>::try_from(packet.descriptors) else {
            continue;
        };
        match fork_group() {
            Ok(Some(process)) => jobs.push(Running {
                process,
                status: Some(status),
            }),
            Ok(None) => {
                let _ = deaths.thread_unblock();
                return begin_job(server, stream.into(), status, console);
            }
            Err(_) => {}
        }
    }
}

/// Collects one dead child, and tells phiscope how it ended.
fn reap(jobs: &mut Vec<Running>, flags: i32) -> bool {
    let mut raw = 0;
    // SAFETY: `raw` is a valid place for the status, which travels as it is.
    let dead = unsafe { libc::waitpid(-1, &mut raw, flags) };
    for job in jobs.extract_if(.., |job| job.process.as_raw() == dead) {
        let _ = killpg(job.process, Signal::SIGKILL);
        if let Some(status) = job.status {
            let _ = wire::send(&status, raw, &[]);
        }
    }
    dead > 0
}

fn begin_job<T: DeserializeOwned>(
    server: Pid,
    mut stream: UnixStream,
    status: OwnedFd,
    console: OwnedFd,
) -> T {
    let _ = prctl::set_pdeathsig(Signal::SIGKILL);
    if getppid() != server || dup2_stdout(&console).and(dup2_stderr(&console)).is_err() {
        exit(1);
    }
    let Ok(Some((limits, request))) = wire::read::<(Limits, T)>(&mut stream) else {
        exit(1)
    };
    if let Some(bytes) = limits.memory {
        let _ = setrlimit(Resource::RLIMIT_DATA, bytes, bytes);
    }
    swap_alarm(limits.time.max(Duration::from_millis(1)));
    LINE.set(Some(Line {
        stream,
        status,
        unsent: Vec::new(),
    }));
    request
}
