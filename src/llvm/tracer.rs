//! Stands between the passes of a compile in a worker: it cuts LLVM's log into steps, and lets the
//! job's [`Task`] look at the code before and after each.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::cxx::{self, MachineModule, PassFacts, PassManager};
use super::ir::{Module, Value};
use super::log::{Line, Reader, Running};
use super::machine::Machine;
use super::protocol::{Begun, Event, Moment, Probe};
use super::task::Task;
use super::{labels, stderr};
use crate::step::Scope;
use crate::worker::serve::{self, Forked, Usage};

/// The code, as it stands between two passes.
#[derive(Clone, Copy)]
pub(super) struct Live {
    pub module: Module,
    pub mir: Option<MachineModule>,
    /// Debug records (LLVM 19 on) are beyond the C API, so only the text shows their changes.
    pub has_debug_records: bool,
}

/// The step that is running.
pub(super) struct Open {
    pub index: u32,
    pub scope: Scope,
    pub functions: Vec<String>,
    /// Known for the legacy manager's passes.
    pub facts: Option<PassFacts>,
    /// LLVM's word.
    pub modified: bool,
    since: Instant,
}

/// See [`Probe::Until`].
struct Until {
    title: String,
    runs: u32,
    /// For each function, how often such a pass has ended on it.
    ended: FxHashMap<Vec<String>, u32>,
}

impl Until {
    /// Whether `step`, which has just ended, was the last that is waited for.
    fn is_over(&mut self, step: &Open, module: Module) -> bool {
        if step
            .facts
            .as_ref()
            .is_none_or(|facts| facts.title != self.title)
        {
            return false;
        }
        *self.ended.entry(step.functions.clone()).or_default() += 1;
        // Counted each time, since a back end may inline functions and delete them.
        let defined = module
            .functions()
            .filter(|function| !function.is_declaration());
        self.ended
            .values()
            .filter(|&&ended| ended >= self.runs)
            .count()
            >= defined.count()
    }
}

struct Tracer {
    live: Live,
    machine: Option<Machine>,
    reader: Reader,
    /// Each manager's passes, and the place of the next to run: titles are not unique.
    managers: FxHashMap<PassManager, (Vec<PassFacts>, usize)>,
    task: Task,
    /// The number of the last optional pass to run.
    limit: Option<u32>,
    until: Option<Until>,
    /// How the lines start that have gone on to list a loop's blocks.
    on_loops: FxHashSet<Vec<u8>>,
    /// The function that has labels for the line that is being logged.
    foreseen: Option<Value>,
    skip: Vec<String>,
    open: Option<Open>,
    steps: u32,
    last_checkpoint: Option<Usage>,
    /// When to ask the system again how much the job has used.
    next_look: Instant,
    /// The processor time before the first pass.
    loading: Duration,
}

thread_local!(static TRACER: RefCell<Option<Tracer>> = const { RefCell::new(None) });

pub(super) fn start(
    module: Module,
    machine: Option<Machine>,
    probe: Probe,
    skip: &[String],
    major: u32,
) {
    let live = Live {
        module,
        mir: None,
        has_debug_records: major >= 19 && module.has_debug_info(),
    };
    if !skip.is_empty() {
        cxx::set_gate(module.context(), allows_pass);
    }
    let until = if let Probe::Until { title, runs } = &probe {
        Some(Until {
            title: title.clone(),
            runs: *runs,
            ended: FxHashMap::default(),
        })
    } else {
        None
    };
    TRACER.set(Some(Tracer {
        limit: None,
        until,
        on_loops: FxHashSet::default(),
        foreseen: None,
        skip: skip.to_vec(),
        live,
        machine,
        reader: Reader::new(major),
        managers: FxHashMap::default(),
        task: Task::new(probe, live),
        open: None,
        steps: 0,
        last_checkpoint: None,
        next_look: Instant::now(),
        loading: serve::usage().processor_time,
    }));
    serve::flush_regularly();
    stderr::listen(|line| with_tracer(|tracer| tracer.hear(line)));
    if major < 16 {
        stderr::foresee(|start| with_tracer(|tracer| tracer.foresee(start)));
    }
}

extern "C" fn allows_pass() -> bool {
    TRACER.with_borrow(|tracer| {
        let skipped = |tracer: &Tracer| {
            Some(
                tracer
                    .skip
                    .contains(tracer.open.as_ref()?.facts.as_ref()?.name.as_ref()?),
            )
        };
        tracer.as_ref().and_then(skipped) != Some(true)
    })
}

/// LLVM has reported an error, so what comes after it matters too.
pub(super) fn run_to_the_end() {
    TRACER.with(|tracer| {
        if let Ok(Some(tracer)) = tracer.try_borrow_mut().as_deref_mut() {
            tracer.until = None;
        }
    });
}

/// The passes are done.
pub(super) fn finish() {
    with_tracer(|tracer| {
        // The back end's state went with its pass manager.
        tracer.live.mir = None;
        tracer.end(true);
        tracer.task.finish();
    });
}

/// Ends the job as the tools do when their verifier complains.
pub(super) fn reject_ir(function: Option<Value>, report: String) -> ! {
    serve::send(&Event::Invalid {
        function: function.map(Value::name),
        report,
    });
    serve::exit(1)
}

fn with_tracer(action: impl FnOnce(&mut Tracer)) {
    TRACER.with_borrow_mut(|tracer| action(tracer.as_mut().expect("started")));
}

impl Tracer {
    fn foresee(&mut self, start: &[u8]) {
        if self.on_loops.contains(start)
            && let Some(function) = self
                .reader
                .function()
                .and_then(|name| self.live.module.function(name))
        {
            labels::put_on_roughly(function);
            self.foreseen = Some(function);
        }
    }

    fn hear(&mut self, line: &str) {
        let mut read = self.reader.read(line);
        self.on_loops
            .extend(self.reader.before_blocks(line).map(Vec::from));
        if let Some(function) = self.foreseen.take()
            && !labels::take_off().is_empty()
            && let Line::Running(Running {
                scope: Scope::Loop(header),
                ..
            }) = &mut read
            && let Some(number) = labels::number(function, header)
        {
            *header = number.to_string();
        }
        match read {
            Line::Running(running) => self.begin(running),
            Line::Between | Line::Verifying(_) => {
                self.end(false);
                labels::take_off();
            }
            Line::Modified(title) => {
                if let Some(open) = &mut self.open {
                    open.modified |= open
                        .facts
                        .as_ref()
                        .is_some_and(|facts| facts.title == title);
                }
            }
            Line::Invalidated | Line::Noise => return,
            Line::Optional(number) => {
                serve::queue(&Event::Optional(number));
                if self.limit == Some(number) {
                    let _ = cxx::parse_options(&["-opt-bisect-limit=0".into()]);
                }
            }
            Line::Other => serve::queue(&Event::Log(line.to_owned())),
        }
        // If the worker dies, its last act is to send what is left.
        if serve::unsent() > 1 << 16 {
            serve::flush();
        }
    }

    /// `widening`: the middle end is back at the module, having cleaned up after its last pass.
    fn end(&mut self, widening: bool) {
        if let Some(open) = self.open.take() {
            let time = open.since.elapsed();
            if let Some(until) = &mut self.until
                && until.is_over(&open, self.live.module)
            {
                serve::exit(0);
            }
            self.leave_checkpoint(Moment::after(open.index));
            self.task
                .after(self.live, &open, time, widening && open.facts.is_none());
        }
    }

    fn begin(&mut self, running: Running) {
        let Running {
            title,
            scope,
            functions,
            manager,
        } = running;
        self.end(scope == Scope::Module);
        match functions
            .first()
            .filter(|_| matches!(scope, Scope::Region(_)))
            .and_then(|name| self.live.module.function(name))
        {
            Some(function) => labels::put_on(function),
            None => drop(labels::take_off()),
        }
        let facts = manager.map(|manager| self.facts(PassManager(manager), title));
        if self.steps == 0 {
            self.leave_checkpoint(Moment::before(0));
        }
        let mut open = Open {
            index: self.steps,
            scope,
            functions,
            facts,
            modified: false,
            since: Instant::now(),
        };
        self.task.before(self.live, &open);
        self.verify_before_selection(&open);
        if self.task.tells_steps() {
            serve::queue(&Event::Begin(Begun {
                title: title.to_owned(),
                name: open.facts.as_ref().and_then(|facts| facts.name.clone()),
                legacy: manager.is_some(),
                analysis: open.facts.as_ref().is_some_and(|facts| facts.analysis),
                function: open
                    .functions
                    .first()
                    .filter(|_| open.functions.len() == 1)
                    .cloned(),
                scope: open.scope.clone(),
            }));
        }
        open.since = Instant::now();
        self.steps += 1;
        self.open = Some(open);
    }

    fn facts(&mut self, manager: PassManager, title: &str) -> PassFacts {
        if self.managers.is_empty() {
            manager.set_library(&self.live.module.triple());
        }
        if self.live.mir.is_none() {
            self.live.mir = self
                .machine
                .and_then(|machine| manager.machine_module(machine.0));
        }
        let (passes, next) = self
            .managers
            .entry(manager)
            .or_insert_with(|| (manager.passes(), 0));
        let Some(place) = (*next..passes.len())
            .chain(0..*next)
            .find(|&place| passes[place].title == title)
        else {
            return PassFacts {
                title: title.to_owned(),
                name: None,
                analysis: false,
                machine: false,
            };
        };
        *next = place + 1;
        passes[place].clone()
    }

    /// `llc` verifies each function just before it selects instructions; the C API never does.
    fn verify_before_selection(&self, open: &Open) {
        if open.facts.as_ref().is_some_and(|facts| facts.machine)
            && let Some(function) = open
                .functions
                .first()
                .and_then(|name| self.live.module.function(name))
            && self.live.mir.is_some_and(|mir| !mir.holds(function))
            && gets_code(function)
            && let Err(report) = function.verify()
        {
            reject_ir(Some(function), report);
        }
    }

    fn leave_checkpoint(&mut self, moment: Moment) {
        if !self.task.wants_checkpoints() || Instant::now() < self.next_look {
            return;
        }
        self.next_look = Instant::now() + Duration::from_millis(2);
        let (now, browsed) = (serve::usage(), self.task.is_browsed());
        if self
            .last_checkpoint
            .is_some_and(|last| !is_due(self.loading, last, now, browsed))
        {
            return;
        }
        let elapsed = now.processor_time;
        match serve::checkpoint() {
            Forked::Original => serve::queue(&Event::Checkpoint { moment, elapsed }),
            Forked::Resumed(probe) => {
                self.limit = if let Probe::Limit(last) = probe {
                    Some(last)
                } else {
                    None
                };
                self.task.replace(probe, self.live);
            }
            Forked::Failed => {}
        }
        self.last_checkpoint = Some(now);
    }
}

/// The wait for a step's text is at most the time between checkpoints. Each costs the time to copy,
/// and the memory to keep, the pages that the compile writes until the next. So the more pages, the
/// longer the interval. It is in processor time, so that a busy machine does not get more of them.
fn is_due(loading: Duration, last: Usage, now: Usage, browsed: bool) -> bool {
    // The time that the module took to load measures both its size and the machine's speed.
    let longest = (loading * 3).max(Duration::from_millis(310));
    let interval = (Duration::from_micros(60) * (now.pages - last.pages))
        .clamp(Duration::from_millis(50), longest);
    let interval = match browsed {
        true => interval.max(now.processor_time / 48),
        false => (interval * 4).min(longest * 2).max(now.processor_time / 6),
    };
    now.processor_time >= last.processor_time + interval
}

/// Machine passes skip a body that is only there to be inlined.
fn gets_code(function: Value) -> bool {
    super::api::c!(int LLVMGetLinkage(function.0))
        != llvm_sys::LLVMLinkage::LLVMAvailableExternallyLinkage as u32
}
