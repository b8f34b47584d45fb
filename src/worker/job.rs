//! phiscope's handle on one job.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::server::LOST;
use super::{Cancel, Server, wire};

/// What a job may use.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// Wall time, after which the job gets `SIGALRM`.
    pub time: Duration,
    /// Bytes of heap.
    pub memory: Option<u64>,
}

impl Limits {
    /// For questions that a sound toolchain answers at once.
    pub const QUERY: Self = Self {
        time: Duration::from_secs(120),
        memory: None,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(Signal),
    TimedOut,
}

impl Exit {
    pub fn from_status(raw: i32) -> Self {
        let status = ExitStatus::from_raw(raw);
        match status
            .signal()
            .and_then(|number| Signal::try_from(number).ok())
        {
            Some(Signal::SIGALRM) => Self::TimedOut,
            Some(signal) => Self::Signal(signal),
            None => Self::Code(status.code().unwrap_or(-1)),
        }
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "it ended with status {code}"),
            Self::Signal(Signal::SIGKILL) => f.write_str("it was killed from outside"),
            Self::Signal(signal) => write!(f, "it died of {signal}"),
            Self::TimedOut => f.write_str("it ran out of time"),
        }
    }
}

pub struct Ended {
    pub exit: Exit,
    /// A program's standard output; all that a library wrote behind phiscope's back.
    pub console: Vec<u8>,
}

/// Dropping it kills the job.
pub struct Job {
    stream: BufReader<Watched>,
    status: OwnedFd,
    console: File,
}

impl Job {
    pub(super) fn new(
        stream: UnixStream,
        status: OwnedFd,
        console: File,
        cancel: Cancel,
    ) -> Result<Self> {
        stream.set_read_timeout(Some(Duration::from_millis(4)))?;
        let stream = BufReader::with_capacity(1 << 16, Watched { stream, cancel });
        Ok(Self {
            stream,
            status,
            console,
        })
    }

    /// The next message of a library job.
    pub fn message<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let message = wire::read(&mut self.stream)?;
        self.stream.get_ref().cancel.check()?;
        Ok(message)
    }

    /// Sends a further request to a job that waits for one.
    pub fn tell(&mut self, message: &impl Serialize) -> Result<()> {
        wire::write(&mut self.stream.get_mut().stream, message).context(LOST)
    }

    /// The next line of a program's standard error, with no line ending.
    pub fn line(&mut self) -> Result<Option<String>> {
        let mut line = Vec::new();
        let length = self.stream.read_until(b'\n', &mut line)?;
        self.stream.get_ref().cancel.check()?;
        line.pop_if(|last| *last == b'\n');
        Ok((length > 0).then(|| String::from_utf8_lossy(&line).into_owned()))
    }

    /// Takes over the checkpoint that the job has just announced.
    pub fn checkpoint(&mut self) -> Result<Server> {
        let mut packet = wire::receive(&self.status).context(LOST)?;
        Ok(Server {
            control: packet.descriptors.pop().context(LOST)?,
            process: packet.word as u32,
        })
    }

    /// Waits for the end; what the job still says is dropped.
    pub fn finish(mut self) -> Result<Ended> {
        io::copy(&mut self.stream, &mut io::sink())?;
        self.stream.get_ref().cancel.check()?;
        let status = std::iter::from_fn(|| wire::receive(&self.status))
            .find(|packet| packet.descriptors.is_empty())
            .context(LOST)?;
        let exit = Exit::from_status(status.word);
        // A job's output is a file in memory, and the limit holds for that too.
        ensure!(
            exit != Exit::Signal(Signal::SIGXFSZ),
            "a worker's output is over the limit on the size of files; raise it with ulimit -f"
        );
        let mut console = Vec::new();
        self.console.rewind()?;
        self.console.read_to_end(&mut console)?;
        Ok(Ended { exit, console })
    }

    /// Waits for a program's end, and gives its standard error too.
    pub fn finish_with_log(mut self) -> Result<(Ended, String)> {
        let mut log = Vec::new();
        self.stream.read_to_end(&mut log)?;
        Ok((self.finish()?, String::from_utf8_lossy(&log).into_owned()))
    }
}

/// A stream that ends when its job is cancelled.
struct Watched {
    stream: UnixStream,
    cancel: Cancel,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.cancel.is_cancelled() {
            match self.stream.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) if error.kind() == io::ErrorKind::ConnectionReset => break,
                result => return result,
            }
        }
        Ok(0)
    }
}
