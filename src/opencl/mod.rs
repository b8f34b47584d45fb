//! OpenCL drivers, which are loaded only inside a worker: one that crashes or hangs is a finding.

mod driver;
mod inspect;
pub mod probe;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::worker::{Cancel, Exit, Job, Limits, Server};
pub use driver::worker_main;

/// Stands where another worker is told its library.
pub const WORKER: &str = "opencl";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    /// Its place among all devices of all platforms.
    place: usize,
    pub platform: String,
    pub name: String,
    pub vendor: String,
    pub is_gpu: bool,
    pub extensions: String,
    pub largest_group: u64,
    pub is_cpu: bool,
    /// For a GPU on PCI, the vendor's number there.
    pub vendor_id: u32,
    pub version: String,
    pub is_available: bool,
    pub has_compiler: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Code {
    Source { text: String, options: String },
    Binary(ByteBuf),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Argument {
    Value(ByteBuf),
    Buffer(ByteBuf),
    Local(usize),
    Null,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dispatch {
    pub kernel: String,
    /// Each has an entry for each dimension.
    pub global: Vec<usize>,
    pub local: Vec<usize>,
    pub offset: Vec<usize>,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    /// The buffers afterwards, in the order of the arguments.
    Done(Vec<ByteBuf>),
    /// With the driver's log.
    NotBuilt(String),
    /// The launch is beyond the device.
    Refused(String),
    /// The driver gave an error, crashed or hung.
    Failed(String),
}

#[derive(Serialize, Deserialize)]
enum Request {
    Devices,
    /// Answered once for the build, and then once for each dispatch.
    Run {
        device: usize,
        code: Code,
        dispatches: Vec<Dispatch>,
        patience: Duration,
    },
    /// Answered with sightings.
    Probe(probe::Task),
}

fn start(request: &Request, cancel: &Cancel) -> Result<Job> {
    start_within(request, Limits::QUERY, cancel)
}

fn start_within(request: &Request, limits: Limits, cancel: &Cancel) -> Result<Job> {
    static SERVER: Mutex<Option<Arc<Server>>> = Mutex::new(None);
    Server::shared(&SERVER, Some(Path::new(WORKER)))?.job(request, limits, cancel)
}

fn death(job: Job, doing: &str) -> Result<String> {
    let ended = job.finish()?;
    let console = String::from_utf8_lossy(&ended.console);
    let said = console
        .lines()
        .rfind(|line| !line.trim().is_empty())
        .map(|line| format!(": {line}"))
        .unwrap_or_default();
    Ok(match ended.exit {
        Exit::TimedOut => format!("the driver hung {doing}"),
        Exit::Signal(signal) => format!("the driver crashed with {signal} {doing}{said}"),
        Exit::Code(code) => format!("the driver exited with status {code} {doing}{said}"),
    })
}

/// Empty if no OpenCL is installed.
pub fn devices(cancel: &Cancel) -> Result<Vec<Device>> {
    let mut job = start(&Request::Devices, cancel)?;
    let found = job.message()?;
    found
        .ok_or(())
        .or_else(|()| {
            Err(anyhow::Error::msg(death(
                job,
                "while it listed its devices",
            )?))
        })
        .context("cannot use OpenCL")
}

/// The answer for the build, and one for each dispatch. After a failure, a new worker takes over.
pub fn run(
    device: &Device,
    code: &Code,
    dispatches: &[Dispatch],
    patience: Duration,
    cancel: &Cancel,
) -> Result<(Answer, Vec<Answer>)> {
    let mut answers = Vec::new();
    loop {
        let request = Request::Run {
            device: device.place,
            code: code.clone(),
            dispatches: dispatches[answers.len()..].to_vec(),
            patience,
        };
        let mut job = start(&request, cancel)?;
        let built = match job.message()? {
            Some(Answer::Done(_)) => None,
            Some(answer) => Some(answer),
            None => {
                return Ok(all_alike(
                    Answer::Failed(death(job, "while it built the program")?),
                    answers,
                    dispatches.len(),
                ));
            }
        };
        if let Some(answer) = built {
            return Ok(all_alike(answer, answers, dispatches.len()));
        }
        while answers.len() < dispatches.len() {
            let Some(answer) = job.message()? else {
                answers.push(Answer::Failed(death(job, "while it ran the kernel")?));
                break;
            };
            answers.push(answer);
            if matches!(answers.last(), Some(Answer::Failed(_))) {
                break;
            }
        }
        if answers.len() == dispatches.len() {
            return Ok((Answer::Done(Vec::new()), answers));
        }
    }
}

fn all_alike(answer: Answer, mut answers: Vec<Answer>, count: usize) -> (Answer, Vec<Answer>) {
    answers.resize(count, answer.clone());
    (answer, answers)
}
