//! One LLVM, with its clang and libclc, and the one interface to it: through its library in a
//! worker where it has one, and through its `opt` and `llc` where it has not.

pub mod bitcode;
mod choices;
mod editor;
mod find;
mod follow;
pub mod header;
mod names;
mod passes;
mod programs;
mod replay;
mod warm;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, anyhow, bail};
use rustc_hash::FxHashMap;

use crate::llvm::program::{Lowering, Program};
use crate::llvm::protocol::{Code, Compile, Event, FunctionSummary, Request, Summary, Tool};
use crate::target::{Level, Target};
use crate::worker::{Cancel, Exit, Limits, Server};
pub use choices::{Processors, RoutedArgs};
pub use editor::{Editor, Uneditable};
pub use find::{all, choose, data_folder, library_version};
pub use follow::{Checkpoint, Finished, Progress};
pub use names::{known_passes, logged_pass};
pub use passes::PassTree;
pub use replay::{Replay, VERIFIER_DIED};

/// The first LLVM whose C API runs the middle end as `opt` does.
const FIRST_LIBRARY: u32 = 14;

#[derive(Debug, Default)]
pub struct Toolchain {
    pub major: u32,
    /// Its install prefix or build folder; its library's folder, if that is all there is.
    pub home: PathBuf,
    pub library: Option<PathBuf>,
    /// The folder of `opt` and `llc`.
    pub programs: Option<PathBuf>,
    pub clang: Option<PathBuf>,
    pub libclang: Option<PathBuf>,
    server: Mutex<Option<Arc<Server>>>,
    warm: Vec<warm::Warm>,
    /// Why the library cannot be used.
    library_fault: OnceLock<Option<String>>,
    /// Its programs use a `libLLVM`, whose exported names they print without the slow symboliser.
    shared_library: bool,
    twin: OnceLock<Arc<Toolchain>>,
    programs_only: OnceLock<Option<Arc<Toolchain>>>,
    processors: Mutex<FxHashMap<String, Arc<Processors>>>,
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "LLVM {}", self.major)
    }
}

impl Toolchain {
    /// One of its programs, such as `llvm-reduce`.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        let found = self
            .programs
            .as_ref()
            .map(|folder| folder.join(name))
            .filter(|path| path.is_file());
        found.with_context(|| {
            format!(
                "{self} in {} has no {name}; install llvm-{}, or choose another with --llvm",
                self.home.display(),
                self.major
            )
        })
    }

    /// Folders that may hold its libclc, the likeliest first.
    pub fn libclc_folders(&self) -> Vec<PathBuf> {
        let own = find::data_folder().map(|data| data.join(format!("libclc/{}", self.major)));
        let prefixes = [&self.home, Path::new("/usr/local"), Path::new("/usr")];
        let shared = prefixes.into_iter().flat_map(|prefix| {
            ["share/clc", "lib/clc", "lib64/clc"].map(|folder| prefix.join(folder))
        });
        own.into_iter().chain(shared).collect()
    }

    /// The first of those that holds a libclc which it can read.
    pub fn libclc(&self) -> Option<PathBuf> {
        let readable = |file: std::fs::DirEntry| {
            bitcode::producer_of_file(&file.path()).is_some_and(|producer| producer <= self.major)
        };
        self.libclc_folders().into_iter().find(|folder| {
            folder
                .read_dir()
                .is_ok_and(|files| files.flatten().any(readable))
        })
    }

    /// The same LLVM in a worker of its own, where everything lies at other addresses.
    pub fn twin(&self) -> Arc<Self> {
        self.twin
            .get_or_init(|| {
                Arc::new(Self {
                    library: self.library.clone(),
                    ..self.copy()
                })
            })
            .clone()
    }

    /// The same LLVM through its `opt` and `llc`, if it has them.
    pub fn programs_only(&self) -> Option<Arc<Self>> {
        let made = || {
            self.programs.is_some().then(|| {
                Arc::new(Self {
                    shared_library: self.shared_library || self.library.is_some(),
                    ..self.copy()
                })
            })
        };
        self.programs_only.get_or_init(made).clone()
    }

    /// What changes when it is rebuilt. A `BUILD_SHARED_LIBS` build may change only its `lib` folder.
    pub fn files(&self) -> Vec<PathBuf> {
        let programs = self.programs.iter().filter(|_| self.library.is_none());
        let own = programs.flat_map(|bin| [bin.join("llc"), bin.with_file_name("lib")]);
        let opt = self.program("opt").ok().filter(|_| self.library.is_none());
        let all = own.filter(|file| !file.ends_with("lib") || file.is_dir());
        all.chain(opt)
            .chain(self.library.clone())
            .chain(self.clang.clone())
            .collect()
    }

    /// Has the next compile load the library anew. Those that run go on with the old one.
    pub fn reload(&self) {
        *self.server.lock().expect("no holder panics") = None;
        self.processors.lock().expect("no holder panics").clear();
        self.twin.get().into_iter().for_each(|twin| twin.reload());
    }

    /// With no library.
    fn copy(&self) -> Self {
        let (programs, clang, libclang) = (
            self.programs.clone(),
            self.clang.clone(),
            self.libclang.clone(),
        );
        Self {
            major: self.major,
            home: self.home.clone(),
            programs,
            clang,
            libclang,
            shared_library: self.shared_library,
            ..Self::default()
        }
    }

    /// Whether compiles run in its library. If not, they run in its programs.
    pub fn is_integrated(&self) -> bool {
        self.library.is_some() && self.library_fault().is_none()
    }

    pub fn library_fault(&self) -> Option<&str> {
        let greet = || {
            self.library
                .as_ref()
                .and_then(|_| self.ask(&Request::Hello).err())
                .map(|error| format!("{error:#}"))
        };
        self.library_fault.get_or_init(greet).as_deref()
    }

    /// Whether `compile` runs in the library.
    pub fn integrates(&self, compile: &Compile) -> bool {
        !compile.needs_program && !compile.code.mir && self.is_integrated()
    }

    /// The worker that has its library loaded.
    pub fn server(&self) -> Result<Arc<Server>> {
        Server::shared(
            &self.server,
            Some(
                self.library
                    .as_deref()
                    .with_context(|| format!("{self} has no libLLVM"))?,
            ),
        )
    }

    /// Puts a short question to the library, and gives the last thing it says.
    fn ask(&self, request: &Request) -> Result<Option<Event>> {
        let mut job = self.server()?.job(request, Limits::QUERY, &Cancel::new())?;
        let mut last = None;
        while let Some(event) = job.message()? {
            last = Some(event);
        }
        match (job.finish()?.exit, last) {
            (_, Some(Event::Rejected(reason) | Event::Fatal(reason))) => {
                bail!("{}", reason.trim_end())
            }
            (Exit::Code(0), last) => Ok(last),
            (exit, _) => bail!("{self} gave no answer: {exit}"),
        }
    }

    /// Runs a compile whose steps and failures are of no interest.
    pub fn output(&self, compile: &Compile, cancel: &Cancel) -> Result<Vec<u8>> {
        let finished = self.follow(
            compile,
            crate::llvm::protocol::Watch::STEPS,
            Limits::QUERY,
            cancel,
            &mut |_| {},
        )?;
        let failure = crate::failure::worst(&finished.failures).map(ToString::to_string);
        finished
            .output
            .ok_or_else(|| anyhow!("{self}: {}", failure.unwrap_or_default()))
    }

    /// Whether a signal ends `opt` or `llc` when it is run as a person would run it.
    pub fn program_dies(&self, compile: &Compile, limits: Limits, cancel: &Cancel) -> bool {
        let run = self
            .bare_program(compile, &[])
            .and_then(|program| program.run(limits, cancel));
        run.is_ok_and(|(ended, _)| matches!(ended.exit, Exit::Signal(_)))
    }

    /// Reads `code` and prints it as text, with no pass run.
    pub fn print(&self, code: &Code, cancel: &Cancel) -> Result<String> {
        self.print_with(code, None, cancel)
    }

    /// The same, with lines that keep the order of uses.
    pub fn print_in_order(&self, code: &Code, cancel: &Cancel) -> Result<String> {
        self.print_with(code, Some("-preserve-ll-uselistorder"), cancel)
    }

    fn print_with(&self, code: &Code, option: Option<&str>, cancel: &Cancel) -> Result<String> {
        let compile = Compile {
            tool: Tool::Opt {
                passes: String::new(),
                text: true,
            },
            code: code.clone(),
            target: Target::default(),
            level: Level::O0,
            args: self
                .reading_args(code)
                .into_iter()
                .chain(option.map(str::to_owned))
                .collect(),
            needs_program: option.is_some(),
            skip: Vec::new(),
        };
        Ok(String::from_utf8_lossy(&self.output(&compile, cancel)?).into_owned())
    }

    /// The triple, cpus and functions of `code`.
    pub fn describe(&self, code: &Code, cancel: &Cancel) -> Result<Summary> {
        if !self.is_integrated() {
            return Ok(header::summary(&self.print(code, cancel)?));
        }
        match self.ask(&Request::Describe {
            code: code.clone(),
            args: self.reading_args(code),
        }) {
            Ok(Some(Event::Summary(summary))) => Ok(summary),
            Ok(_) => bail!("{self} did not read {}", code.name),
            Err(error) => Err(self.unreadable(code, &error.to_string())),
        }
    }

    /// The functions of bitcode, for a caller that only needs to know which are kernels.
    pub fn kernels(&self, code: &Code, cancel: &Cancel) -> Result<Vec<FunctionSummary>> {
        if self.is_integrated()
            && let Ok(Some(Event::Summary(summary))) = self.ask(&Request::Skim(code.clone()))
            && summary.functions.iter().any(|function| function.kernel)
        {
            return Ok(summary.functions);
        }
        Ok(self.describe(code, cancel)?.functions)
    }

    /// `code` in the form that the CPU reference runs.
    pub fn lower(&self, code: &Code, args: Vec<String>, lowering: Lowering) -> Result<Program> {
        match self.ask(&Request::Lower {
            code: code.clone(),
            args,
            lowering,
        }) {
            Ok(Some(Event::Program(program))) => Ok(*program),
            Ok(_) => bail!("{self} did not read {}", code.name),
            Err(error) => Err(self.unreadable(code, &error.to_string())),
        }
    }

    /// Options that this LLVM needs to read `code`.
    pub fn reading_args(&self, code: &Code) -> Vec<String> {
        let opaque = self.major == 14
            && !code.is_bitcode()
            && header::has_opaque_pointers(&String::from_utf8_lossy(&code.bytes));
        opaque
            .then(|| "-opaque-pointers".to_owned())
            .into_iter()
            .collect()
    }

    /// The error for an input or a request that LLVM turned down.
    fn unreadable(&self, code: &Code, reason: &str) -> anyhow::Error {
        let reason = reason.trim_end();
        if let Some(pass) = names::unknown_pass(reason) {
            return anyhow!(
                "{self} has no pass '{pass}'{}",
                crate::nearest::suggest(
                    pass,
                    known_passes(self.major).filter(|known| *known != pass)
                )
            );
        }
        match bitcode::producer(&code.bytes).filter(|&producer| producer > self.major) {
            Some(producer) => {
                let advice = match all()
                    .iter()
                    .map(|other| other.major)
                    .filter(|&major| major >= producer)
                    .min()
                {
                    Some(major) => format!("use --llvm {major}"),
                    None => format!("install LLVM {producer} or later"),
                };
                anyhow!(
                    "{} is bitcode from LLVM {producer}, which {self} cannot read; {advice}",
                    code.name
                )
            }
            None => anyhow!("{self} cannot take {}: {reason}", code.name),
        }
    }
}
