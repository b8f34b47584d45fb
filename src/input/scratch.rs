//! The one temporary folder that archives are unpacked into.
//!
//! A shell waits on a pipe from this process and then removes the folder, so not even `kill -9`
//! leaves it behind.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result};

struct Scratch {
    folder: PathBuf,
    sweeper: Child,
    used: usize,
}

static SCRATCH: Mutex<Option<Scratch>> = Mutex::new(None);

impl Scratch {
    fn new() -> std::io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("phiscope-").tempdir()?;
        let sweeper = Command::new("/bin/sh")
            .args(["-c", r#"read -r _; command -p rm -rf -- "$0""#])
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self {
            folder: folder.keep(),
            sweeper,
            used: 0,
        })
    }
}

/// A path in the folder at which there is nothing yet.
pub(super) fn fresh() -> Result<PathBuf> {
    let mut held = SCRATCH.lock().expect("no holder panics");
    let scratch = match &mut *held {
        Some(scratch) => scratch,
        none => none.insert(Scratch::new().context("cannot make a temporary folder; set TMPDIR")?),
    };
    scratch.used += 1;
    Ok(scratch.folder.join(scratch.used.to_string()))
}

/// For the end of the process: returns once the folder is gone.
pub fn remove() {
    if let Some(mut scratch) = SCRATCH.lock().expect("no holder panics").take() {
        let _ = scratch.sweeper.wait();
    }
}
