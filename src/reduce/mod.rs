//! Minimises a failing kernel. The oracle is the failure's signature, so there is no test to write,
//! and the result cannot drift to another bug.

mod command;
mod doubt;
mod handoff;
mod keeper;
mod module;
mod reopen;
mod result;
mod schedule;
mod source;
mod test;
mod trial;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::input::Kind;
use crate::oracle::Script;
use crate::output;
use crate::step::Stage;
use crate::trace::Trace;
use crate::triage::Finding;
use crate::variant::Variant;
use crate::worker::Cancel;
pub use keeper::{Keeper, Status};
pub use reopen::result_variant;
pub use result::reduce_result;
pub use schedule::shrink;
pub use test::Test;

/// What must stay true of the kernel.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// It fails as this trace, which has ended, did.
    Failure(&'a Trace, &'a Finding),
    /// The user's own test accepts it.
    Script(&'a Arc<Variant>, &'a Script),
    /// This kernel's result is wrong, as the function tells of a candidate. Only source is reduced for it.
    Wrong(
        &'a Arc<Variant>,
        &'a str,
        &'a (dyn Fn(Variant, &Cancel) -> Result<bool> + Sync),
    ),
}

impl Goal<'_> {
    pub fn variant(&self) -> &Arc<Variant> {
        match self {
            Self::Failure(trace, _) => trace.variant(),
            Self::Script(variant, _) | Self::Wrong(variant, ..) => variant,
        }
    }
}

/// How a reduction that ran to its end came out. The result itself is in the output file.
#[derive(Clone, Debug, Default)]
pub struct Reduced {
    pub status: Status,
    /// The stock command that shows the failure on the result.
    pub command: Option<String>,
    /// Why the result is not known to fail in a new process, if it is not.
    pub doubt: Option<String>,
    pub remarks: Vec<String>,
}

impl Reduced {
    /// What to write above the command.
    pub fn command_title(&self) -> &'static str {
        match self.doubt {
            None => "Checked in a new process",
            Some(_) => "The command",
        }
    }
}

/// Reduces into `path`, which always holds the best result so far, whole. So a reduction that is
/// cancelled, which is an `Err`, loses nothing.
pub fn reduce(
    goal: Goal,
    path: &Path,
    cancel: &Cancel,
    tell: &(dyn Fn(&Status) + Sync),
) -> Result<Reduced> {
    let input = &goal.variant().input;
    output::check(path, &input.path)?;
    let keeper = Keeper::new(path, tell);
    let in_front_end =
        matches!(goal, Goal::Failure(_, finding) if finding.failure.stage <= Stage::Ir);
    let wants_source = path.extension().is_some_and(|ending| ending == "cl");
    let reduced = match input.kind {
        Kind::Source if wants_source || in_front_end => source::reduce(goal, &keeper, cancel)?,
        _ if wants_source => bail!(
            "{} is {}, so the result cannot be source; name a .ll file",
            input.name(),
            input.kind
        ),
        Kind::Mir => handoff::reduce(goal, &keeper, cancel)?,
        _ => module::reduce(goal, &keeper, cancel)
            .or_else(|error| handoff::rescue(error, goal, &keeper, cancel))?,
    };
    Ok(Reduced {
        status: keeper.status(),
        ..reduced
    })
}
