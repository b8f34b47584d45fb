//! Outside programs (`clang`, `opt`, `llc`, a user's test) as jobs, under the same limits.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use nix::sys::memfd::{MFdFlags, memfd_create};
use serde::{Deserialize, Serialize};

use super::{Cancel, Ended, Job, Limits, Server, serve};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    /// The program, then its arguments.
    pub words: Vec<OsString>,
    pub environment: Vec<(String, String)>,
    pub folder: Option<OsString>,
    #[serde(with = "serde_bytes")]
    pub stdin: Vec<u8>,
    /// It prints so much on its standard error that it has to wait whenever phiscope does not read.
    pub talkative: bool,
}

impl Program {
    pub fn new(words: impl IntoIterator<Item: Into<OsString>>) -> Self {
        Self {
            words: words.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    pub fn start(&self, limits: Limits, cancel: &Cancel) -> Result<Job> {
        static SERVER: Mutex<Option<Arc<Server>>> = Mutex::new(None);
        Server::shared(&SERVER, None)?.job(self, limits, cancel)
    }

    /// Runs to the end, and gives the standard error too.
    pub fn run(&self, limits: Limits, cancel: &Cancel) -> Result<(Ended, String)> {
        self.start(limits, cancel)?.finish_with_log()
    }

    /// In a job: becomes the program. The status is a shell's for a program that cannot start.
    pub(crate) fn become_it(self) -> ! {
        let mut stream = serve::take_stream();
        if self.talkative {
            serve::count_only_time_heard(&stream);
        }
        let error = self
            .execute(stream.try_clone().map(OwnedFd::from))
            .unwrap_or_else(|error| error);
        let _ = writeln!(stream, "cannot run {}: {error}", self.words[0].display());
        serve::exit(127)
    }

    fn execute(&self, stderr: io::Result<OwnedFd>) -> io::Result<io::Error> {
        let mut stdin = File::from(memfd_create("phiscope-input", MFdFlags::MFD_CLOEXEC)?);
        stdin.write_all(&self.stdin)?;
        stdin.rewind()?;
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .envs(self.environment.iter().cloned());
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        Ok(command.stdin(stdin).stderr(stderr?).exec())
    }
}
