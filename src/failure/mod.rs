//! How a compile goes wrong.

mod diagnostic;
mod message;
mod signature;
pub mod stack;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::step::{Pass, Stage, StepId};
pub use diagnostic::{Diagnostic, FixIt, Location, Severity};
pub use stack::Frame;

/// From the mildest to the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Ok,
    /// An error after which LLVM or clang went on.
    Diagnostic,
    WrongResult,
    /// `LLVM ERROR`.
    Fatal,
    /// The IR or MIR verifier complained.
    InvalidIr,
    Hang,
    OutOfMemory,
    /// A signal, a stack overflow or a failed assertion.
    Crash,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub outcome: Outcome,
    pub stage: Stage,
    /// The step that was running, or had just run. `None` before the first.
    pub step: Option<StepId>,
    pub pass: Option<Arc<Pass>>,
    pub function: Option<Arc<str>>,
    /// One line.
    pub message: String,
    /// All that LLVM said of it.
    pub detail: String,
    /// Innermost first.
    pub stack: Vec<Frame>,
    pub location: Option<Location>,
}

const OVERFLOW: &str = "stack overflow";

impl Failure {
    pub fn is_overflow(&self) -> bool {
        self.outcome == Outcome::Crash && self.message == OVERFLOW
    }

    /// clang has refused the source, so nothing is wrong with LLVM.
    pub fn is_source_error(&self) -> bool {
        self.stage <= Stage::Ir && self.outcome == Outcome::Diagnostic
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.outcome)?;
        if let Some(pass) = &self.pass {
            write!(f, " in {}", pass.name)?;
        }
        if let Some(function) = &self.function {
            write!(f, " on {function}")?;
        }
        if let Some(location) = &self.location {
            write!(f, " at {location}")?;
        }
        write!(f, ": {}", self.message)
    }
}

/// The first of the worst kind.
pub fn worst(failures: &[Failure]) -> Option<&Failure> {
    let last = failures.iter().max_by_key(|failure| failure.outcome)?;
    failures
        .iter()
        .find(|failure| failure.outcome == last.outcome)
}
