//! A variant's steps and how it ended.
//!
//! The compile runs once, on a thread, and only indexes its steps. The code at a step is got on
//! demand, by running again from the nearest checkpoint; that works while the compile still runs.

mod checkpoints;
mod drive;
mod index;
mod recorded;
mod select;
mod settle;
mod text;

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::llvm::protocol::{Code, Compile};
use crate::passlog::PassLog;
use crate::toolchain::Replay;
use crate::variant::Variant;
use crate::worker::{Cancel, Limits};

pub use crate::llvm::protocol::Watch;
pub use crate::step::{Change, Pass, Scope, Stage, Step, StepId};
pub use checkpoints::Checkpoints;
pub use index::{Ending, Function, Index};
pub use select::Selector;
pub use text::{Absent, function_text};

/// A place in a trace at which there is code to look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    /// As the user brought it.
    Input,
    Before(StepId),
    After(StepId),
}

impl Point {
    pub fn step(self) -> Option<StepId> {
        match self {
            Self::Input => None,
            Self::Before(step) | Self::After(step) => Some(step),
        }
    }
}

/// One run of `opt` or `llc` within a trace.
#[derive(Clone, Debug)]
pub struct Phase {
    pub compile: Compile,
    pub limits: Limits,
    /// The place of its first step in the trace.
    pub first: StepId,
    /// How many steps it has begun.
    pub count: u32,
    pub checkpoints: Arc<Checkpoints>,
}

impl Phase {
    /// The step's place within this phase.
    pub fn local(&self, step: StepId) -> Option<u32> {
        step.0
            .checked_sub(self.first.0)
            .filter(|&local| local < self.count)
    }
}

/// What the stages have made so far.
#[derive(Default)]
struct Products {
    phases: Vec<Phase>,
    linked: Option<Code>,
    /// Or MIR, when the back end was stopped early.
    assembly: Option<Arc<str>>,
    output: Option<Arc<[u8]>>,
    /// The whole texts that functions have been cut out of.
    divided: BTreeMap<text::Origin, Arc<text::Divided>>,
}

struct Shared {
    variant: Arc<Variant>,
    index: Mutex<Index>,
    grown: Condvar,
    products: Mutex<Products>,
    /// If the input is one, it stands in for the compile.
    log: Option<PassLog>,
    cancel: Cancel,
}

impl Shared {
    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().expect("no holder panics")
    }

    fn products(&self) -> MutexGuard<'_, Products> {
        self.products.lock().expect("no holder panics")
    }

    fn update<T>(&self, change: impl FnOnce(&mut Index) -> T) -> T {
        let mut index = self.index();
        index.revision += 1;
        change(&mut index)
    }
}

/// Dropping it stops the compile and ends its checkpoints.
pub struct Trace(Arc<Shared>);

impl Drop for Trace {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Trace {
    /// Starts the compile, and returns at once.
    pub fn start(variant: Arc<Variant>, watch: Watch) -> Self {
        Self::spawn(
            variant,
            drive::Plan {
                watch,
                lists_steps: true,
                describes: true,
            },
        )
    }

    /// Starts a compile of which only the output and the failures are wanted.
    pub fn start_for_output(variant: Arc<Variant>) -> Self {
        Self::spawn(
            variant,
            drive::Plan {
                watch: Watch::STEPS,
                lists_steps: false,
                describes: true,
            },
        )
    }

    /// Starts a second compile of what is known already, of which only the failures are wanted.
    pub fn start_again(variant: Arc<Variant>) -> Self {
        Self::spawn(
            variant,
            drive::Plan {
                watch: Watch::STEPS,
                lists_steps: true,
                describes: false,
            },
        )
    }

    fn spawn(variant: Arc<Variant>, plan: drive::Plan) -> Self {
        let index = Mutex::new(Index {
            notes: variant.notes.clone(),
            ..Index::default()
        });
        let shared = Arc::new(Shared {
            log: variant.input.log.clone().map(PassLog::new),
            variant,
            index,
            grown: Condvar::new(),
            products: Mutex::default(),
            cancel: Cancel::new(),
        });
        let driven = shared.clone();
        std::thread::spawn(move || drive::drive(&driven, plan));
        Self(shared)
    }

    pub fn variant(&self) -> &Arc<Variant> {
        &self.0.variant
    }

    /// What is known so far. The compile waits while this is held, so hold it briefly.
    pub fn index(&self) -> MutexGuard<'_, Index> {
        self.0.index()
    }

    /// Stops the compile; the steps so far remain.
    pub fn cancel(&self) {
        self.0.cancel.cancel();
    }

    /// Waits until `look` finds what it wants. It is asked every few milliseconds, and must answer
    /// once the compile has ended.
    pub fn wait_for<T>(
        &self,
        cancel: &Cancel,
        mut look: impl FnMut(&Index) -> Option<T>,
    ) -> Result<T> {
        let mut index = self.index();
        loop {
            if let Some(Ending::Rejected(reason)) = &index.ending {
                bail!("{reason}");
            }
            if let Some(found) = look(&index) {
                return Ok(found);
            }
            cancel.check()?;
            index = self
                .0
                .grown
                .wait_timeout(index, Duration::from_millis(10))
                .expect("no holder panics")
                .0;
        }
    }

    /// Waits for the end. A failed compile is no error here; a bad input or request is.
    pub fn wait(&self, cancel: &Cancel) -> Result<()> {
        self.wait_for(cancel, |index| index.ending.as_ref().map(drop))
    }

    /// What the last stage wrote, once the compile has ended well.
    pub fn output(&self) -> Option<Arc<[u8]>> {
        self.0.products().output.clone()
    }

    /// The whole assembly, once it has been printed.
    pub fn assembly(&self) -> Option<Arc<str>> {
        self.0.products().assembly.clone()
    }

    /// The runs of `opt` and `llc` so far.
    pub fn phases(&self) -> Vec<Phase> {
        self.0.products().phases.clone()
    }

    pub fn phase_of(&self, step: StepId) -> Option<Phase> {
        self.0
            .products()
            .phases
            .iter()
            .find(|phase| phase.local(step).is_some())
            .cloned()
    }

    /// Lends out the means to run `phase` again.
    pub fn replay<T>(&self, phase: &Phase, cancel: &Cancel, work: impl FnOnce(&Replay) -> T) -> T {
        let toolchain = &self.variant().toolchain;
        let steps = match toolchain.integrates(&phase.compile) {
            true => Vec::new(),
            false => self.index().steps[phase.first.index()..][..phase.count as usize].to_vec(),
        };
        work(&Replay {
            toolchain,
            compile: &phase.compile,
            limits: phase.limits,
            steps: &steps,
            checkpoints: &phase.checkpoints.all(),
            cancel,
        })
    }
}
