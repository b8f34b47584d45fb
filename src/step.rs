//! The words for the parts of a compile: stages, passes and steps.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    /// The preprocessor
    Pp,
    /// The front end, and the link with the builtin library
    Ir,
    /// The middle end
    Opt,
    /// The back end, on IR and then on MIR
    Codegen,
    /// The assembly printer
    Asm,
    /// Object emission
    Obj,
}

/// A step's place in its trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId(pub u32);

impl StepId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pass {
    /// The command-line name; the title, for a pass to which LLVM gives none.
    pub name: String,
    /// As LLVM prints it.
    pub title: String,
    /// It only looks at the code.
    pub analysis: bool,
}

impl Pass {
    /// Whether a pass that LLVM registers as an analysis is one: those of liveness set flags in the MIR.
    pub fn is_true_analysis(name: &str) -> bool {
        !["livevars", "liveintervals", "livedebugvars"].contains(&name)
    }

    /// Work outside LLVM's pass managers: `preprocess`, `frontend` or `link`.
    pub fn named(name: &str) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            title: name.into(),
            analysis: false,
        })
    }
}

/// What one step runs on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    Module,
    /// Functions that call each other, or one function as a part of the call graph.
    CallGraph,
    Function,
    /// With the name of its header.
    Loop(String),
    /// With its entry and exit.
    Region(String),
}

impl Scope {
    /// Whether a step can change more than its own function.
    pub fn is_wide(&self) -> bool {
        matches!(self, Self::Module | Self::CallGraph)
    }
}

/// A function that a step changed, made or deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub function: Arc<str>,
    /// Its instructions afterwards: 0 once it has no body, `None` where they were not counted.
    pub size: Option<u32>,
}

/// One run of one pass.
#[derive(Clone, Debug)]
pub struct Step {
    pub stage: Stage,
    pub pass: Arc<Pass>,
    pub function: Option<Arc<str>>,
    pub scope: Scope,
    /// It leaves MIR, not IR.
    pub machine: bool,
    pub changed: bool,
    /// `changed` comes from comparing the code. If not, it is LLVM's word, which misses changes.
    pub exact: bool,
    pub time: Duration,
    pub changes: Vec<Change>,
}

impl Step {
    /// A step that has just begun.
    pub fn new(stage: Stage, pass: Arc<Pass>, function: Option<Arc<str>>, scope: Scope) -> Self {
        let (time, changes) = (Duration::ZERO, Vec::new());
        Self {
            stage,
            pass,
            function,
            scope,
            machine: false,
            changed: false,
            exact: false,
            time,
            changes,
        }
    }

    /// Whether it runs on `function`, or on a module that may hold it.
    pub fn concerns(&self, function: &str) -> bool {
        self.function.as_deref().is_none_or(|own| own == function)
            || self.changed_function(function)
    }

    /// Whether it is known to have changed `function`.
    pub fn changed_function(&self, function: &str) -> bool {
        self.changes
            .iter()
            .any(|change| &*change.function == function)
    }

    /// Whether it changed `function`, or changed something and cannot tell what.
    pub fn may_have_changed(&self, function: &str) -> bool {
        let untold =
            self.changed && !self.exact && self.changes.is_empty() && self.concerns(function);
        untold || self.changed_function(function)
    }
}
