//! A user's own test, called as `llvm-reduce` calls one: with a file's name, and 0 for "it still shows".

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{Oracle, Verdict, shell_words};
use crate::failure::worst;
use crate::toolchain::Finished;
use crate::worker::{Cancel, Exit, Limits, Program};

#[derive(Clone, Debug)]
pub struct Script {
    /// For `sh`.
    command: String,
    /// What the file is called, for a test that goes by its ending.
    pub file_name: String,
    pub limits: Limits,
}

impl Script {
    /// `command` is a script's path, or a command line to which the file's name is added.
    pub fn new(command: &str, file_name: &str, timeout: Option<Duration>) -> Self {
        let script = std::path::absolute(command)
            .ok()
            .filter(|_| Path::new(command).is_file());
        let command = script.map_or(command.to_owned(), |path| {
            shell_words(&[path.display().to_string()])
        });
        Self {
            command,
            file_name: file_name.into(),
            limits: Limits {
                time: timeout.unwrap_or(Duration::from_secs(300)),
                memory: None,
            },
        }
    }

    /// Whether the test finds `content` interesting. One that runs past its time does not.
    pub fn accepts(&self, content: &[u8], cancel: &Cancel) -> Result<bool> {
        let folder = tempfile::Builder::new()
            .prefix("phiscope-")
            .tempdir()
            .context("cannot make a temporary folder")?;
        let file = folder.path().join(&self.file_name);
        std::fs::write(&file, content)
            .with_context(|| format!("cannot write {}", file.display()))?;
        let line = if self.command.contains("$1") {
            self.command.clone()
        } else {
            format!("{} \"$1\"", self.command)
        };
        let (ended, log) = Program::new(["sh".into(), "-c".into(), line.into(), "sh".into(), file])
            .run(self.limits, cancel)?;
        // The shell's own statuses for a command that it cannot start.
        if matches!(ended.exit, Exit::Code(126 | 127)) {
            bail!("cannot run the test {}: {}", self.command, log.trim_end());
        }
        Ok(ended.exit == Exit::Code(0))
    }
}

impl Oracle for Script {
    fn judge(&self, finished: &Finished, cancel: &Cancel) -> Result<Verdict> {
        Ok(match &finished.output {
            Some(output) if self.accepts(output, cancel)? => Verdict::Same,
            Some(_) => Verdict::Gone,
            None => Verdict::Other(
                worst(&finished.failures)
                    .map(|failure| failure.signature())
                    .unwrap_or_default(),
            ),
        })
    }
}
