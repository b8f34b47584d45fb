//! phiscope's handle on a server process.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use nix::sys::memfd::{MFdFlags, memfd_create};
use serde::Serialize;

use super::{Cancel, Job, Limits, wire};

/// The first argument that makes the binary a worker.
pub const ARGUMENT: &str = "--worker";

static EXECUTABLE: OnceLock<PathBuf> = OnceLock::new();

/// Names the phiscope binary, for a program that uses this library and is not that binary.
pub fn use_executable(path: impl Into<PathBuf>) {
    EXECUTABLE.get_or_init(|| path.into());
}

/// Dropping it ends the process, and every job that it still runs.
#[derive(Debug)]
pub struct Server {
    pub(super) control: OwnedFd,
    pub(super) process: u32,
}

impl Server {
    /// Starts a server, which loads `library` once for all its jobs.
    fn start(library: Option<&Path>) -> Result<Self> {
        let (control, theirs) = wire::packet_pair()?;
        // The link still leads to this very program after an upgrade has replaced the file.
        let mut child = Command::new(EXECUTABLE.get_or_init(|| "/proc/self/exe".into()))
            .arg0("phiscope")
            .arg(ARGUMENT)
            .args(library)
            .stdin(theirs)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start a worker process")?;
        let process = child.id();
        std::thread::spawn(move || child.wait());
        Ok(Self { control, process })
    }

    /// Forks the server, and hands `request` to the child.
    pub fn job(&self, request: &impl Serialize, limits: Limits, cancel: &Cancel) -> Result<Job> {
        cancel.check()?;
        let (mut stream, their_stream) = UnixStream::pair()?;
        let (status, their_status) = wire::packet_pair()?;
        let console = File::from(memfd_create("phiscope-console", MFdFlags::MFD_CLOEXEC)?);
        let theirs = [
            their_stream.as_raw_fd(),
            their_status.as_raw_fd(),
            console.as_raw_fd(),
        ];
        wire::send(&self.control, 0, &theirs).context(LOST)?;
        drop((their_stream, their_status));
        wire::write(&mut stream, &(limits, request)).context(LOST)?;
        Job::new(stream, status, console, cancel.clone())
    }

    /// The server in `slot`, started anew if there is none or it has died.
    pub fn shared(slot: &Mutex<Option<Arc<Self>>>, library: Option<&Path>) -> Result<Arc<Self>> {
        let mut slot = slot.lock().expect("no holder panics");
        match slot.as_ref().filter(|server| server.is_alive()) {
            Some(server) => Ok(server.clone()),
            None => Ok(slot.insert(Arc::new(Self::start(library)?)).clone()),
        }
    }

    /// Its share, in bytes, of the memory that it maps.
    pub fn memory(&self) -> Option<u64> {
        let usage = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", self.process)).ok()?;
        usage
            .lines()
            .find_map(|line| {
                line.strip_prefix("Pss:")?
                    .trim()
                    .strip_suffix(" kB")?
                    .parse::<u64>()
                    .ok()
            })
            .map(|kib| kib << 10)
    }

    /// Whether the process is still there.
    pub fn is_alive(&self) -> bool {
        wire::send(&self.control, 0, &[]).is_ok()
    }
}

pub(super) const LOST: &str = "a worker process was killed from outside; try again";
