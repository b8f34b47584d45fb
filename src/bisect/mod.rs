//! Which earlier step made the shape that kills the later pass?
//!
//! The search is that of `-opt-bisect-limit`, so that its answer can be checked with stock tools:
//! first over the middle end, with the back end left whole, and then, if the failure needs no
//! optional step there, over the back end. It runs on only the function that matters.

mod focus;
mod narrow;
mod needed;
mod numbering;
mod report;
mod result;
mod survey;
mod words;

use std::time::Duration;

use anyhow::{Context, Result};

use crate::failure::Outcome;
use crate::oracle::{Oracle, Recipe, Symptom, Verdict, verdict};
use crate::step::{Stage, Step, StepId};
use crate::trace::Trace;
use crate::triage::Finding;
use crate::worker::Cancel;
use focus::Focus;
pub use needed::fewest_passes;
pub use numbering::Numbering;
pub use result::{Examined, Wrong, bisect_result};
use survey::Survey;
pub use words::number;

/// How the search is going.
#[derive(Clone, Debug)]
pub enum Progress {
    Doing(&'static str),
    /// The answer is among these steps of the trace.
    Between(Option<StepId>, Option<StepId>),
    /// All but the list of passes.
    Found(Box<Answer>),
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// The first step without which the failure goes away, and its place in the trace. If the failure
    /// needs no optional step, the failing one. `None` if another failure hides it.
    pub step: Option<(Option<StepId>, Step)>,
    /// Whether that step can be skipped.
    pub optional: bool,
    /// The steps among which another failure hides the answer, and that failure.
    pub hidden: Option<(Option<StepId>, Option<StepId>, String)>,
    /// Passes that still fail, none of which can be left out, in the order in which they run.
    pub needed: Vec<String>,
    /// The middle end's part of those, in `opt`'s syntax.
    pub passes: Option<String>,
    /// The value of `-opt-bisect-limit` at which the failure first shows, and the stage that gets it.
    pub limit: Option<(Stage, u32)>,
    /// The function that the answer holds for, if that is not the failing one but one inlined into it.
    pub callee: Option<String>,
    pub remarks: Vec<String>,
}

/// Bisects the failure of a trace that has ended.
pub fn bisect_failure(
    trace: &Trace,
    finding: &Finding,
    numbering: Option<Numbering>,
    cancel: &Cancel,
    tell: &(dyn Fn(Progress) + Sync),
) -> Result<Answer> {
    let failure = &finding.failure;
    let failing = failure
        .step
        .map(|id| (Some(id), trace.index().step(id).clone()));
    let pass = failure.pass.as_ref().map(|pass| pass.name.clone());
    let Some(mut recipe) = Recipe::whole(trace).filter(|_| failure.stage > Stage::Ir) else {
        return Ok(Answer {
            step: failing,
            needed: pass.into_iter().collect(),
            ..Answer::default()
        });
    };
    let oracle = Symptom::new(&finding.symptom, &trace.index().failures);
    // A candidate that hangs gets several times what the compile took to get as far as it did.
    let spent: Duration = trace.index().steps.iter().map(|step| step.time).sum();
    let slack = if finding.symptom.outcome == Outcome::Hang {
        Duration::from_millis(500) + spent * 3
    } else {
        Duration::from_secs(5) + spent * 10
    };
    recipe.limits.time = recipe.limits.time.min(slack);
    tell(Progress::Doing("cutting out the function"));
    let focus = Focus::on(failure, trace, recipe, &oracle, cancel)?;
    let search = Search {
        trace,
        oracle: &oracle,
        cancel,
        tell,
    };
    let hasty = focus.recipe.hasty(trace, &finding.symptom);
    let mut answer = search.run(&focus, &hasty, failing, numbering)?;
    answer
        .needed
        .extend(pass.filter(|pass| !answer.needed.contains(pass)));
    Ok(answer)
}

/// Bisects a compile that ends well, by what `oracle` says of its output.
pub fn bisect_output(
    trace: &Trace,
    oracle: &dyn Oracle,
    cancel: &Cancel,
    tell: &(dyn Fn(Progress) + Sync),
) -> Result<Answer> {
    let recipe = Recipe::whole(trace).context("no pass runs, so there is nothing to bisect")?;
    tell(Progress::Doing("numbering the optional steps"));
    let focus = Focus::whole(recipe, cancel)?;
    Search {
        trace,
        oracle,
        cancel,
        tell,
    }
    .run(&focus, &focus.recipe, None, None)
}

struct Search<'a> {
    trace: &'a Trace,
    oracle: &'a dyn Oracle,
    cancel: &'a Cancel,
    tell: &'a (dyn Fn(Progress) + Sync),
}

impl Search<'_> {
    /// `hasty` is the recipe of `focus` for when it matters only whether the failure shows.
    fn run(
        &self,
        focus: &Focus,
        hasty: &Recipe,
        failing: Option<(Option<StepId>, Step)>,
        numbering: Option<Numbering>,
    ) -> Result<Answer> {
        let Self {
            trace,
            oracle,
            cancel,
            tell,
        } = *self;
        let Focus {
            recipe,
            surveys,
            callee,
        } = focus;
        let mut answer = Answer {
            step: failing,
            callee: callee.clone(),
            ..Answer::default()
        };
        let mut turned = None;
        for (place, survey) in surveys.iter().enumerate() {
            let limits = survey.limits();
            let test = |limit: u32| verdict(survey.run_to(recipe, limit, cancel), oracle, cancel);
            if limits.len() == 1 || test(0)? == Verdict::Same {
                continue;
            }
            let in_trace =
                |limit: u32| counterpart(trace, place, &survey.steps, survey.step_of(limit)?);
            let between = |low: usize, high: usize| {
                tell(Progress::Between(
                    in_trace(limits[low]),
                    in_trace(limits[high]),
                ))
            };
            let turn = narrow::turn(limits.len(), |place| test(limits[place]), &between)?;
            let limit = limits[turn.first_same];
            let step = survey
                .step_of(limit)
                .map(|step| (in_trace(limit), survey.steps[step].clone()));
            turned = survey.step_of(limit).map(|step| (place, step));
            answer.hidden = turn.hidden_by.map(|other| {
                (
                    in_trace(turn.last_gone.map_or(0, |place| limits[place]) + 1),
                    in_trace(limit),
                    other,
                )
            });
            (answer.step, answer.optional) = (step.filter(|_| answer.hidden.is_none()), true);
            break;
        }
        tell(Progress::Found(answer.clone().into()));

        tell(Progress::Doing("finding the passes that it needs"));
        let limit = || {
            // With another function that fails, the whole module would turn at another number.
            let (place, step) = turned.filter(|_| callee.is_none())?;
            let steps = &surveys[place].steps;
            let id = counterpart(trace, place, steps, step)?;
            let number = Numbering::of(id, place, numbering, trace, cancel)?;
            Some((steps[step].stage, number))
        };
        let (limit, listed) = rayon::join(limit, || {
            list_needed(hasty, surveys, turned, oracle, &mut answer, cancel)
        });
        listed.map(|()| Answer { limit, ..answer })
    }
}

/// `turned` is the survey and the step at which the failure first shows; no later step is needed there.
fn list_needed(
    recipe: &Recipe,
    surveys: &[Survey],
    turned: Option<(usize, usize)>,
    oracle: &dyn Oracle,
    answer: &mut Answer,
    cancel: &Cancel,
) -> Result<()> {
    let seen = |place: usize| match turned {
        Some((survey, step)) if survey == place => &surveys[place].steps[..=step],
        _ => &surveys[place].steps[..],
    };
    let holds =
        |recipe: &Recipe, cancel: &Cancel| Ok(recipe.verdict(oracle, cancel)? == Verdict::Same);
    let mut least = recipe.clone();
    match fewest_passes(recipe, seen(0), cancel, &holds)? {
        Some((text, names)) => (least, answer.passes, answer.needed) = (recipe.with_passes(&text), Some(text), names),
        None if recipe.passes().is_some() => answer.remarks.push("the middle end does not fail the same way when it is spelled out, so its passes are not in the list".into()),
        None => {}
    }
    if let Some(back_end) = surveys.last().filter(|survey| {
        survey
            .steps
            .first()
            .is_some_and(|step| step.stage >= Stage::Codegen)
    }) {
        let mut optional: Vec<String> = Vec::new();
        for &(_, step) in &back_end.optional {
            let name = &back_end.steps[step].pass.name;
            optional.extend((!optional.contains(name)).then(|| name.clone()));
        }
        match needed::fewest_in_back_end(&least, &optional, seen(surveys.len() - 1), oracle, cancel)? {
            Some(names) => answer.needed.extend(names),
            None => answer.remarks.push("llc cannot be told to leave out single passes, so the back end's are not in the list".into()),
        }
    }
    Ok(())
}

/// The step of the trace that is the same run of the same pass on the same function as `steps[place]`,
/// which may be those of a module with fewer functions.
fn counterpart(trace: &Trace, phase: usize, steps: &[Step], place: usize) -> Option<StepId> {
    let alike = |step: &Step| {
        (&step.pass.title, &step.function) == (&steps[place].pass.title, &steps[place].function)
    };
    let earlier = steps[..place].iter().filter(|step| alike(step)).count();
    let phase = trace.phases().into_iter().nth(phase)?;
    trace
        .index()
        .numbered_steps()
        .filter(|(id, step)| phase.local(*id).is_some() && alike(step))
        .nth(earlier)
        .map(|(id, _)| id)
}
