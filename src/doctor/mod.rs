//! What is wrong with this machine's OpenCL and LLVMs, why, and the command that mends it.
//!
//! A check is a file here and a row of [`CHECKS`]. All run side by side; what several of them need
//! is found out once, by [`Machine`]. Nothing is written outside a temporary folder.

mod alone;
mod devices;
mod dumps;
mod gpus;
mod known;
mod loader;
mod machine;
mod switches;
mod together;
mod toolchains;
mod vendors;

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use self::machine::Machine;
use crate::failure::stack;
use crate::worker::Cancel;

type Check = fn(&Machine, &mut Section) -> Result<()>;

/// In the order in which they are shown.
const CHECKS: [(&str, Check); 8] = [
    ("Loader", loader::check),
    ("Drivers", alone::check),
    ("Drivers together", together::check),
    ("Devices", devices::check),
    ("GPUs", gpus::check),
    ("Switches", switches::check),
    ("Toolchains", toolchains::check),
    ("Dumping kernels", dumps::check),
];

/// The most frames of a stack, and lines of what a driver printed, that a problem keeps.
const FRAMES: usize = 24;
const SAID: usize = 8;

#[derive(Clone, Debug)]
pub struct Scope {
    /// The toolchains that are wanted, as `--llvm` names them; with none, all that are found.
    pub llvm: Vec<String>,
    /// For each probe of a driver.
    pub patience: Duration,
    /// Where `/sys` and `/dev` are.
    pub root: PathBuf,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            llvm: Vec::new(),
            patience: Duration::from_secs(20),
            root: "/".into(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Section {
    /// Where it stands among the others.
    pub place: usize,
    pub title: &'static str,
    pub facts: Vec<Fact>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fact {
    pub subject: String,
    pub fact: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// A name for its kind, which stays as the words change.
    pub kind: &'static str,
    /// The file, device or variable.
    pub subject: String,
    /// What is wrong, and why.
    pub problem: String,
    /// A shell command.
    pub fix: String,
    /// The last lines that the driver printed.
    pub said: Vec<String>,
    pub stack: Vec<String>,
}

impl Section {
    fn fact(&mut self, subject: impl Display, fact: impl Display) {
        self.facts.push(Fact {
            subject: subject.to_string(),
            fact: fact.to_string(),
        });
    }

    fn problem(
        &mut self,
        kind: &'static str,
        subject: impl Display,
        problem: impl Display,
        fix: impl Display,
    ) -> &mut Problem {
        self.problems.push(Problem {
            kind,
            subject: subject.to_string(),
            problem: problem.to_string(),
            fix: fix.to_string(),
            said: Vec::new(),
            stack: Vec::new(),
        });
        self.problems.last_mut().expect("one was just added")
    }
}

impl Problem {
    /// Adds the words and the stack in what a worker printed.
    fn quote(&mut self, console: &str) {
        let text = stack::without_frames(console);
        let lines: Vec<_> = text.lines().filter(|it| !it.trim().is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(SAID)..];
        self.said = last.iter().map(|&line| line.into()).collect();
        let frames = console.lines().filter_map(stack::frame);
        let named = frames.filter_map(|frame| {
            let file = frame.place.rsplit('/').next()?;
            let is_ours = file.starts_with("phiscope") || file.starts_with("libc.so");
            (!is_ours).then(|| match frame.function {
                Some(_) => format!("{frame} in {file}"),
                None => frame.to_string(),
            })
        });
        self.stack = named.take(FRAMES).collect();
    }
}

/// One word of a shell command.
fn word(text: impl AsRef<std::ffi::OsStr>) -> String {
    crate::variant::shell_line([text.as_ref().to_string_lossy()])
}

/// `work` on each item, each on a thread of its own: most of a probe's time may be a wait.
fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const AT_ONCE: usize = 32;
    let work = &work;
    let batch = |items: &[T]| {
        std::thread::scope(|scope| {
            let start = |item| scope.spawn(move || work(item));
            let threads: Vec<_> = items.iter().map(start).collect();
            let join = |it: std::thread::ScopedJoinHandle<R>| it.join().expect("no probe panics");
            threads.into_iter().map(join).collect::<Vec<_>>()
        })
    };
    items.chunks(AT_ONCE).flat_map(batch).collect()
}

/// Runs every check. Each section goes to `give` as soon as it is done.
pub fn examine(
    scope: &Scope,
    cancel: &Cancel,
    give: &(dyn Fn(&Section) + Sync),
) -> Result<Vec<Section>> {
    let machine = Machine::new(scope, cancel);
    let checks: Vec<_> = CHECKS.into_iter().enumerate().collect();
    let sections = side_by_side(&checks, |&(place, (title, check))| {
        let mut section = Section {
            place,
            title,
            ..Section::default()
        };
        check(&machine, &mut section)?;
        give(&section);
        Ok(section)
    });
    cancel.check()?;
    sections.into_iter().collect()
}

/// The last line of a report.
pub fn verdict(sections: &[Section]) -> String {
    match sections.iter().map(|it| it.problems.len()).sum() {
        0 => "No problem found.".into(),
        1 => "1 problem.".into(),
        count => format!("{count} problems."),
    }
}
