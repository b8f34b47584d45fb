//! The runs behind the view: every launch once, and the chosen one again at each step.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::input::Kind;
use crate::run::{
    Building, Executor, Files, Followed, Judgement, Plan, Report, Subject, beyond_emulator, last_ir,
};
use crate::trace::{Point, Trace};
use crate::tui::derived::Same;
use crate::worker::Cancel;

/// The compile, and the file of launches.
pub type Opened = (Same<Trace>, Option<PathBuf>);

/// The launches, run before any pass and on the GPUs.
pub struct Loaded {
    pub subject: Subject,
    pub report: Report,
    /// `None` if the input is a code object.
    pub building: Option<Building>,
}

/// One of the launches, at one point of the compile.
#[derive(Clone, PartialEq)]
pub struct Ask {
    pub loaded: Same<Loaded>,
    pub test: usize,
    /// `None` for the IR that goes into instruction selection.
    pub point: Option<Point>,
    pub work_item: Option<u64>,
}

pub fn load(trace: &Arc<Trace>, launch: Option<&Path>, cancel: &Cancel) -> Result<Loaded> {
    let subject = Subject::with_launches(trace.variant().clone(), launch)?;
    let variant = &subject.variant;
    let mut executors = Executor::choose(&[], cancel)?;
    let is_object = variant.input.kind == Kind::CodeObject;
    if !is_object && beyond_emulator(variant).is_some() {
        executors.retain(|executor| !matches!(executor, Executor::Latest));
    }
    let plan = Plan {
        executors,
        ..Plan::new(variant.timeout, cancel)
    };
    let building = (!is_object).then(|| Building::sharing(trace));
    let mut report = match is_object {
        true => {
            Files {
                input: subject.variant.input.clone(),
                suite: subject.suite.clone(),
            }
            .run_object(&plan)?
            .0
        }
        false => subject.run_with(&plan, building.as_ref())?,
    };
    // The view runs the compiled IR itself, at the step in view.
    report
        .rows
        .retain(|row| row.on != Executor::Compiled.name() || row.baseline.is_none());
    match report.rows.first().filter(|_| report.baselines.is_empty()) {
        Some(row) => anyhow::bail!("There is nothing to run. {}", row.judgement.detail),
        None => Ok(Loaded {
            subject,
            report,
            building,
        }),
    }
}

pub fn run_at(ask: &Ask, trace: &Trace, cancel: &Cancel) -> Result<(Judgement, Followed)> {
    let baseline = &ask.loaded.report.baselines[ask.test];
    let point = ask
        .point
        .map_or_else(|| trace.wait(cancel).map(|()| last_ir(&trace.index())), Ok)?;
    let program = ask
        .loaded
        .subject
        .lower(&trace.code(point, cancel)?, ask.work_item.is_some())?;
    Ok((
        baseline.interpret(&program),
        ask.work_item
            .map(|place| baseline.follow(&program, place))
            .unwrap_or_default(),
    ))
}
