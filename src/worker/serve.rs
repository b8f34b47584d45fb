//! The workers' side: the server's loop, and a job's line back to phiscope.
//!
//! A worker has one thread, which is what makes `fork` safe anywhere in it.

use std::cell::RefCell;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdout, getpid, getppid, setpgid};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Limits, wire};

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
        Ok(Some(process)) => LINE.with_borrow(|line| {
            let status = &line.as_ref().expect("only a job forks").status;
            match wire::send(status, process.as_raw(), &[theirs.as_raw_fd()]) {
                Ok(()) => Forked::Original,
                Err(_) => Forked::Failed,
            }
        }),
    }
}

/// Queues a message; [`flush`] sends it.
pub fn queue(message: &impl Serialize) {
    LINE.with_borrow_mut(|line| {
        if let Some(line) = line {
            wire::encode(&mut line.unsent, message);
        }
    });
}

pub fn unsent() -> usize {
    LINE.with_borrow(|line| line.as_ref().map_or(0, |line| line.unsent.len()))
}

/// The next message from phiscope, for a job that takes more than its request.
pub fn receive<T: DeserializeOwned>() -> Option<T> {
    LINE.with_borrow_mut(|line| wire::read(&mut line.as_mut()?.stream).ok().flatten())
}

/// Safe in a signal handler: it allocates nothing, and does nothing if it has cut into a write.
pub fn flush() {
    LINE.with(|line| {
        if let Ok(Some(line)) = line.try_borrow_mut().as_deref_mut() {
            // phiscope may be suspended, and the wait for it is no hang of LLVM's.
            let left = swap_alarm(Duration::ZERO);
            if line.stream.write_all(&line.unsent).is_err() {
                leave(1);
            }
            swap_alarm(left.max(Duration::from_micros(1)));
            line.unsent.clear();
        }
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
pub fn processor_time() -> Duration {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is a valid place for the time.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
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
    let value = |time: Duration| libc::timeval {
        tv_sec: time.as_secs().min(1 << 30) as i64,
        tv_usec: time.subsec_micros().into(),
    };
    let new = libc::itimerval {
        it_interval: value(Duration::from_secs(1)),
        it_value: value(time),
    };
    let mut old = new;
    // SAFETY: both pointers are valid.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &new, &mut old) };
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
