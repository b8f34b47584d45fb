//! Tries the loader, or a chosen few drivers, in a worker that sees no others.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::{Device, Request, start_within};
use crate::worker::{Cancel, Ended, Exit, Limits};

/// A variable of the environment, and its value or none.
pub type Setting = (String, Option<OsString>);

/// How much longer than its limit a worker gets to print its stack.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    pub environment: Vec<Setting>,
    pub question: Question,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    Loader,
    Drivers {
        libraries: Vec<OsString>,
        depth: Depth,
        /// The devices before this one have been tried already.
        first: usize,
    },
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Depth {
    /// Needs no loader.
    Open,
    List,
    Run,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Sighting {
    Loader(Result<Loader, String>),
    Refused(Refusal),
    Opened,
    /// How many platforms the drivers themselves claim.
    Claimed(u32),
    Listed(Vec<String>, Vec<Device>),
    Built,
    Tried(Trial),
    Llvms(Vec<PathBuf>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loader {
    /// The file that `libOpenCL.so.1` leads to.
    pub path: PathBuf,
    /// The one that `libOpenCL.so` leads to.
    pub link: Option<PathBuf>,
    /// Its name and version, if it tells them.
    pub identity: Option<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Refusal {
    /// With the dynamic linker's words.
    NotLoaded(String),
    /// It lacks this entry point.
    NoDriver(String),
}

/// What came of one tiny kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Trial {
    Right,
    /// The device is not available, or has no compiler.
    NotTried,
    /// With the driver's log.
    NotBuilt(String),
    Failed(String),
    Wrong(String),
    #[serde(skip)]
    Died(Death),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Death {
    pub exit: Exit,
    pub doing: &'static str,
    /// All that it printed, with its stack.
    pub console: String,
}

impl fmt::Display for Death {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.exit {
            Exit::TimedOut => write!(f, "hangs"),
            Exit::Signal(signal) => write!(f, "crashes with {signal}"),
            Exit::Code(code) => write!(f, "ends the program with status {code}"),
        }?;
        write!(f, " while {}", self.doing)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Probed {
    pub refusal: Option<Refusal>,
    /// Before any device was tried.
    pub death: Option<Death>,
    pub claimed: u32,
    /// Those that the loader took.
    pub platforms: Vec<String>,
    pub devices: Vec<Device>,
    /// One for each device, if they were to be run.
    pub trials: Vec<Trial>,
    /// Each `libLLVM` that came into the process.
    pub llvms: Vec<PathBuf>,
    /// What the drivers printed.
    pub console: String,
}

/// Which loader programs get, or why they get none.
pub fn loader(patience: Duration, cancel: &Cancel) -> Result<Result<Loader, String>> {
    let (sightings, ended) = watch(Question::Loader, &[], &[], patience, cancel)?;
    Ok(match sightings.into_iter().next() {
        Some(Sighting::Loader(answer)) => answer,
        _ => Err(format!("it {}", death(&ended, "it is loaded"))),
    })
}

/// Loads these drivers, in this order, into one process. After a device has killed the worker, a new
/// one takes the rest.
pub fn drivers(
    libraries: &[OsString],
    settings: &[Setting],
    depth: Depth,
    patience: Duration,
    cancel: &Cancel,
) -> Result<Probed> {
    let mut probed = Probed::default();
    loop {
        let question = Question::Drivers {
            libraries: libraries.to_vec(),
            depth,
            first: probed.trials.len(),
        };
        let (sightings, ended) = watch(question, libraries, settings, patience, cancel)?;
        let (mut doing, mut reached) = ("it is loaded", None);
        for sighting in sightings {
            match sighting {
                Sighting::Refused(refusal) => probed.refusal = Some(refusal),
                Sighting::Opened => doing = "it lists its platforms",
                Sighting::Claimed(count) => {
                    (probed.claimed, reached) = (count, Some(Depth::Open));
                    doing = "it lists its devices";
                }
                Sighting::Listed(platforms, devices) => {
                    (probed.platforms, probed.devices) = (platforms, devices);
                    (doing, reached) = ("it builds a tiny kernel", Some(Depth::List));
                }
                Sighting::Built => doing = "it runs a tiny kernel",
                Sighting::Tried(trial) => {
                    probed.trials.push(trial);
                    doing = "it builds a tiny kernel";
                }
                Sighting::Llvms(llvms) => probed.llvms = llvms,
                Sighting::Loader(_) => {}
            }
        }
        probed.console = String::from_utf8_lossy(&ended.console).into_owned();
        let needed = if depth == Depth::Run {
            Depth::List
        } else {
            depth
        };
        if reached < Some(needed) {
            probed.death = probed.refusal.is_none().then(|| death(&ended, doing));
            return Ok(probed);
        }
        let is_done = |probed: &Probed| probed.trials.len() >= probed.devices.len();
        if depth == Depth::Run && !is_done(&probed) {
            probed.trials.push(Trial::Died(death(&ended, doing)));
        }
        if depth != Depth::Run || is_done(&probed) {
            return Ok(probed);
        }
    }
}

fn death(ended: &Ended, doing: &'static str) -> Death {
    Death {
        exit: ended.exit,
        doing,
        console: String::from_utf8_lossy(&ended.console).into_owned(),
    }
}

/// Runs one worker to its end. A folder of `.icd` files isolates drivers under every loader.
fn watch(
    question: Question,
    libraries: &[OsString],
    settings: &[Setting],
    patience: Duration,
    cancel: &Cancel,
) -> Result<(Vec<Sighting>, Ended)> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    for (place, library) in libraries.iter().enumerate() {
        let file = folder.path().join(format!("{place}.icd"));
        std::fs::write(&file, library.as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    // Older Khronos loaders join the folder and the file with no slash of their own.
    let own = Some(folder.path().join("").into_os_string());
    let ours = [
        ("OCL_ICD_VENDORS", own.clone()),
        ("OCL_ICD_FILENAMES", None),
        ("OPENCL_DYLIB_PATH", None),
        // A cached kernel would hide a broken compiler, and the user's caches are to stay as they are.
        ("XDG_CACHE_HOME", own.clone()),
        ("POCL_CACHE_DIR", own.clone()),
        ("CUDA_CACHE_PATH", own),
    ];
    let ours = ours.map(|(name, value)| (name.to_owned(), value));
    let request = Request::Probe(Task {
        environment: [&ours, settings].concat(),
        question,
    });
    let limits = Limits {
        time: patience,
        memory: None,
    };
    // A driver may block the worker's own alarm, so the time is kept here too.
    let (overdue, (finished, waiting)) = (cancel.child(), mpsc::channel::<()>());
    let timer = overdue.clone();
    std::thread::spawn(move || {
        if waiting.recv_timeout(patience + GRACE) == Err(RecvTimeoutError::Timeout) {
            timer.cancel();
        }
    });
    let mut sightings = Vec::new();
    let ended = start_within(&request, limits, &overdue).and_then(|mut job| {
        while let Some(sighting) = job.message()? {
            sightings.push(sighting);
        }
        job.finish()
    });
    drop(finished);
    cancel.check()?;
    let ended = match ended {
        Err(_) if overdue.is_cancelled() => Ended {
            exit: Exit::TimedOut,
            console: Vec::new(),
        },
        other => other?,
    };
    ensure!(
        ended.exit != Exit::Signal(Signal::SIGKILL),
        "a probe was killed from outside, or for want of memory; try again"
    );
    Ok((sightings, ended))
}
