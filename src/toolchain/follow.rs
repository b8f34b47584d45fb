//! Follows one run of `opt` or `llc`: a worker's events become steps and failures.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Toolchain, names};
use crate::failure::{Failure, Outcome, stack};
use crate::llvm::protocol::{
    Begun, Code, Compile, Event, Mark, Moment, PANIC_MARK, Probe, Request, Summary, Tool, Watch,
};
use crate::step::{Pass, Scope, Stage, Step, StepId};
use crate::worker::{Cancel, Ended, Exit, Job, Limits, Server};

/// A copy of the worker, stopped at a moment of the compile.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub moment: Moment,
    /// How long the compile had run.
    pub elapsed: Duration,
    pub server: Arc<Server>,
}

pub enum Progress {
    Summary(Summary),
    Begin(Step),
    /// Of the step that began last.
    End(Mark, Duration),
    Checkpoint(Checkpoint),
    /// Under `-opt-bisect-limit`: this step, which may be about to begin, is optional and has this number.
    Optional {
        step: u32,
        number: u32,
    },
}

pub struct Finished {
    /// `None` after any failure, as with the tools.
    pub output: Option<Vec<u8>>,
    /// In order. Their steps count from this run's first.
    pub failures: Vec<Failure>,
    /// Warnings, and whatever options made LLVM print.
    pub log: String,
}

/// A pass that spins while it reports errors must not fill the memory.
const MOST_FAILURES: usize = 10_000;
const LONGEST_LOG: usize = 256 << 20;

impl Toolchain {
    /// Runs `compile`. An `Err` means that it was cancelled or that the request was bad; LLVM's own
    /// failures are in the result.
    pub fn follow(
        &self,
        compile: &Compile,
        watch: Watch,
        limits: Limits,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Finished> {
        let mut follower = Follower::new(self, compile, 0, progress);
        if self.integrates(compile) {
            let job = self.start(compile, Probe::Follow(watch), None, limits, cancel)?;
            return follower.follow(job, limits);
        }
        if watch.marks && !compile.code.mir {
            follower.hear(Event::Summary(self.describe(&compile.code, cancel)?));
        }
        let ended =
            self.follow_program(compile, limits, cancel, &mut |event| follower.hear(event))?;
        follower.finish(&ended, limits)
    }

    /// Runs `compile` for its ending alone. With a [`Probe::Until`], the library may stop early.
    pub fn try_until(
        &self,
        compile: &Compile,
        until: Option<Probe>,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<Finished> {
        match until.filter(|_| self.integrates(compile)) {
            Some(until) => {
                let job = self.start(compile, until, None, limits, cancel)?;
                Follower::new(self, compile, 0, &mut |_| {}).follow(job, limits)
            }
            None => self.follow(compile, Watch::STEPS, limits, cancel, &mut |_| {}),
        }
    }

    /// Runs a compile that was followed under `-opt-bisect-limit=-1` on from one of its checkpoints,
    /// skipping the optional passes after the one with the number `last`.
    pub fn follow_to_limit(
        &self,
        compile: &Compile,
        from: &Checkpoint,
        last: u32,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<Finished> {
        let job = self.start(compile, Probe::Limit(last), Some(from), limits, cancel)?;
        Follower::new(
            self,
            compile,
            from.moment.step + u32::from(from.moment.after),
            &mut |_| {},
        )
        .follow(job, limits)
    }

    /// The steps that the back end of `compile` runs on a function that does nothing, each with
    /// whether it is optional.
    pub fn empty_steps(&self, compile: &Compile) -> Result<Vec<(Step, bool)>> {
        let code = Code::ir("empty", "define void @f() {\n  ret void\n}\n");
        let mut compile = Compile {
            code,
            skip: Vec::new(),
            ..compile.clone()
        };
        compile.target.stated = false;
        compile.args.retain(|arg| {
            !["start-", "opt-bisect"]
                .iter()
                .any(|start| arg.trim_start_matches('-').starts_with(start))
        });
        compile.args.push("-opt-bisect-limit=-1".into());
        let mut steps: Vec<(Step, bool)> = Vec::new();
        self.follow(
            &compile,
            Watch::STEPS,
            Limits::QUERY,
            &Cancel::new(),
            &mut |progress| match progress {
                Progress::Begin(step) => steps.push((step, false)),
                Progress::Optional { .. } => steps
                    .last_mut()
                    .into_iter()
                    .for_each(|(_, optional)| *optional = true),
                _ => {}
            },
        )?;
        Ok(steps)
    }

    /// The names of the back end's passes that can be left out. Those on loops are known by name,
    /// since a function with no loop does not run them.
    pub fn optional_passes(&self, compile: &Compile) -> Result<Vec<String>> {
        let optional = self
            .empty_steps(compile)?
            .into_iter()
            .filter(|(step, optional)| *optional && !names::selects(&step.pass));
        Ok(optional
            .map(|(step, _)| step.pass.name.clone())
            .chain(["loop-reduce", "licm", "canon-freeze"].map(str::to_owned))
            .collect())
    }

    /// Starts a job in the library: from the beginning, or from a checkpoint.
    pub(super) fn start(
        &self,
        compile: &Compile,
        probe: Probe,
        from: Option<&Checkpoint>,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<Job> {
        match (from, self.warm_server(compile)) {
            (Some(checkpoint), _) => checkpoint.server.job(&probe, limits, cancel),
            (None, Some(warm)) => warm.job(&(compile, probe), limits, cancel),
            (None, None) => self.server()?.job(
                &Request::Compile {
                    compile: compile.clone(),
                    probe,
                    major: self.major,
                },
                limits,
                cancel,
            ),
        }
    }
}

struct Follower<'a> {
    toolchain: &'a Toolchain,
    compile: &'a Compile,
    progress: &'a mut dyn FnMut(Progress),
    passes: FxHashMap<(String, Option<String>), Arc<Pass>>,
    /// The functions so far, and those of them that have MIR.
    functions: FxHashSet<Arc<str>>,
    selected: FxHashSet<Arc<str>>,
    next_step: u32,
    last: Option<Step>,
    open: bool,
    /// Where the last step's part of the log starts.
    step_log: usize,
    rejection: Option<String>,
    finished: Finished,
}

impl<'a> Follower<'a> {
    pub fn new(
        toolchain: &'a Toolchain,
        compile: &'a Compile,
        next_step: u32,
        progress: &'a mut dyn FnMut(Progress),
    ) -> Self {
        Self {
            toolchain,
            compile,
            progress,
            passes: FxHashMap::default(),
            functions: FxHashSet::default(),
            selected: FxHashSet::default(),
            next_step,
            last: None,
            open: false,
            step_log: 0,
            rejection: None,
            finished: Finished {
                output: None,
                failures: Vec::new(),
                log: String::new(),
            },
        }
    }

    pub fn follow(mut self, mut job: Job, limits: Limits) -> Result<Finished> {
        while let Some(event) = job.message()? {
            match event {
                Event::Checkpoint { moment, elapsed } => {
                    (self.progress)(Progress::Checkpoint(Checkpoint {
                        moment,
                        elapsed,
                        server: job.checkpoint()?.into(),
                    }));
                }
                event => self.hear(event),
            }
        }
        self.finish(&job.finish()?, limits)
    }

    fn stage(&self) -> Stage {
        if matches!(self.compile.tool, Tool::Opt { .. }) {
            Stage::Opt
        } else {
            Stage::Codegen
        }
    }

    fn hear(&mut self, event: Event) {
        match event {
            Event::Summary(summary) => (self.progress)(Progress::Summary(summary)),
            Event::Optional(number) => {
                let step = self
                    .next_step
                    .saturating_sub(self.toolchain.is_legacy(&self.compile.tool).into());
                (self.progress)(Progress::Optional { step, number });
            }
            Event::Begin(begun) => self.begin(begun),
            Event::End { mark, time } if std::mem::take(&mut self.open) => {
                (self.progress)(Progress::End(mark, time))
            }
            Event::Log(line) if self.finished.log.len() < LONGEST_LOG => {
                self.finished.log.extend([&line, "\n"])
            }
            Event::Diagnostic(text) if self.finished.failures.len() < MOST_FAILURES => {
                self.fail(Failure::diagnostic(self.stage(), &text))
            }
            Event::Fatal(reason) => {
                let printed = self.finished.log.split_off(self.step_log);
                self.fail(Failure::fatal(self.stage(), &reason, &printed));
            }
            Event::Invalid { function, report } => {
                self.fail(Failure {
                    function: function.map(Into::into),
                    ..Failure::invalid(self.stage(), &report)
                });
            }
            Event::Rejected(reason) => self.rejection = Some(reason),
            Event::Output(bytes) => self.finished.output = Some(bytes.into_vec()),
            _ => {}
        }
    }

    fn begin(&mut self, begun: Begun) {
        let function = begun
            .function
            .as_deref()
            .filter(|name| !name.is_empty())
            .map(|name| {
                self.functions.get(name).cloned().unwrap_or_else(|| {
                    let name: Arc<str> = name.into();
                    self.functions.insert(name.clone());
                    name
                })
            });
        let selected = function
            .as_ref()
            .is_some_and(|name| self.compile.code.mir || self.selected.contains(name));
        let name = || {
            Arc::new(names::pass(
                &begun,
                self.toolchain.major,
                self.compile.target.architecture(),
                selected,
            ))
        };
        let pass = match begun.title.starts_with("Unnamed pass") {
            true => name(),
            false => self
                .passes
                .entry((begun.title.clone(), begun.name.clone()))
                .or_insert_with(name)
                .clone(),
        };
        let selects = begun.legacy && names::selects(&pass);
        self.selected.extend(function.clone().filter(|_| selects));
        let stage = if pass.name.ends_with("-asm-printer") {
            Stage::Asm
        } else {
            self.stage()
        };
        let step = Step {
            machine: selected || selects,
            ..Step::new(stage, pass, function, begun.scope)
        };
        (self.last, self.open, self.step_log) = (Some(step.clone()), true, self.finished.log.len());
        self.next_step += 1;
        (self.progress)(Progress::Begin(step));
    }

    /// Places a failure at the step that is running. The verifiers run between steps; anything else
    /// that happens there is the printer's work on the module, after the last function.
    fn fail(&mut self, mut failure: Failure) {
        let between =
            !self.open && failure.outcome != Outcome::InvalidIr && self.stage() == Stage::Codegen;
        match &self.last {
            Some(_) if between => {
                let seen = self
                    .passes
                    .values()
                    .find(|pass| pass.name.ends_with("-asm-printer"))
                    .cloned();
                let printer = || Some(self.toolchain.empty_steps(self.compile).ok()?.pop()?.0.pass);
                let printer = || self.functions.is_empty().then(printer).flatten();
                (failure.stage, failure.pass) = (Stage::Asm, seen.or_else(printer));
            }
            Some(step) => {
                failure.stage = step.stage;
                failure.step = Some(StepId(self.next_step - 1));
                failure.pass = Some(step.pass.clone());
                let own = step
                    .function
                    .clone()
                    .filter(|_| self.open || step.scope != Scope::Module);
                failure.function = if self.open {
                    own.or(failure.function)
                } else {
                    failure.function.or(own)
                };
            }
            None => {}
        }
        self.finished.failures.push(failure);
    }

    fn finish(mut self, ended: &Ended, limits: Limits) -> Result<Finished> {
        let console = String::from_utf8_lossy(&ended.console);
        if let Some((_, report)) = console.split_once(PANIC_MARK) {
            bail!("a bug in phiscope: its worker {report}");
        }
        if let Some(reason) = &self.rejection {
            return Err(self.toolchain.unreadable(&self.compile.code, reason));
        }
        let ended_itself = self
            .finished
            .failures
            .last_mut()
            .filter(|failure| failure.outcome > Outcome::Diagnostic);
        if let Some(failure) = ended_itself {
            failure.stack = stack::parse(&console);
        } else if ended.exit != Exit::Code(0)
            && (ended.exit != Exit::Code(1) || self.finished.failures.is_empty())
        {
            let printed = self.finished.log.split_off(self.step_log) + &console;
            self.fail(Failure::death(self.stage(), ended.exit, limits, &printed));
        }
        if !self.finished.failures.is_empty() {
            self.finished.output = None;
        }
        Ok(self.finished)
    }
}
