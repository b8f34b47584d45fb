//! The first step after which a kernel's result is wrong.
//!
//! The reference runs the IR as it stands after a step, so no step has to be skippable: required
//! passes are found like any other. The search ends where instruction selection begins.

use anyhow::{Result, bail};

use super::{Answer, Progress, fewest_passes, narrow};
use crate::failure::{Failure, Outcome, worst};
use crate::oracle::{Recipe, Verdict as Shows};
use crate::run::{Baseline, Judgement, Plan, Subject, Verdict, last_ir};
use crate::step::{Stage, StepId};
use crate::trace::{Point, Trace, Watch};
use crate::triage::Finding;

pub struct Wrong {
    pub baseline: Baseline,
    /// Of the code at the end.
    pub judgement: Judgement,
    pub answer: Answer,
    pub finding: Finding,
}

pub struct Examined {
    pub trace: Trace,
    /// `None` if the compile fails, or every result is right.
    pub wrong: Option<Wrong>,
    /// Launches on which the kernel is undefined, so that nothing can be held against LLVM.
    pub excused: Vec<String>,
}

/// Compiles, and bisects the first launch that comes out wrong.
pub fn bisect_result(
    subject: &Subject,
    plan: &Plan,
    tell: &(dyn Fn(Progress) + Sync),
) -> Result<Examined> {
    let cancel = &plan.checks.cancel;
    let trace = Trace::start(subject.variant.up_to(Stage::Asm).into(), Watch::ALL);
    let baselines = subject
        .original(cancel)?
        .ok()
        .map(|code| subject.baselines(subject.lower(&code, false)?, plan))
        .transpose()?;
    trace.wait(cancel)?;
    let mut examined = Examined {
        trace,
        wrong: None,
        excused: Vec::new(),
    };
    let Some(baselines) = baselines.filter(|_| worst(&examined.trace.index().failures).is_none())
    else {
        return Ok(examined);
    };
    if baselines.is_empty() {
        bail!("the launch has no [test] to run");
    }
    let end = last_ir(&examined.trace.index());
    let compiled = subject.lower(&examined.trace.code(end, cancel)?, false)?;
    let mut doubt = None;
    for baseline in baselines {
        let (own, name) = (baseline.own()?, baseline.launch.name.clone());
        let judgement = if own.verdict == Verdict::Pass {
            baseline.try_compiled(&compiled, true)
        } else {
            own.clone()
        };
        match (own.verdict, judgement.verdict) {
            (Verdict::Pass, Verdict::Pass) => {}
            (Verdict::Pass, Verdict::Fail) => {
                let answer = search(subject, &examined.trace, &baseline, end, plan, tell)?;
                let finding = finding(&answer, &baseline, &judgement);
                examined.wrong = Some(Wrong {
                    baseline,
                    judgement,
                    answer,
                    finding,
                });
                return Ok(examined);
            }
            (Verdict::Undefined, _) => examined.excused.push(format!(
                "the kernel itself is undefined on '{name}': {}",
                own.detail
            )),
            (Verdict::Fail, _) => {
                doubt = Some(format!(
                    "'{name}' is wrong before any pass has run ({}), so the kernel, the expected outputs or the front end is at fault",
                    own.detail
                ))
            }
            _ => {
                doubt = Some(format!(
                    "cannot tell whether '{name}' comes out right: {}",
                    judgement.detail
                ))
            }
        }
    }
    cancel.check()?;
    doubt.map_or(Ok(examined), |doubt| bail!(doubt))
}

fn search(
    subject: &Subject,
    trace: &Trace,
    baseline: &Baseline,
    end: Point,
    plan: &Plan,
    tell: &(dyn Fn(Progress) + Sync),
) -> Result<Answer> {
    let cancel = &plan.checks.cancel;
    let last = end
        .step()
        .map_or(0, |id| id.index() + usize::from(end == Point::After(id)));
    let steps: Vec<StepId> = {
        let index = trace.index();
        let acting = index.numbered_steps().take(last).filter(|(_, step)| {
            step.stage >= Stage::Opt
                && !step.machine
                && !step.pass.analysis
                && (step.changed || !step.exact)
        });
        acting.map(|(id, _)| id).collect()
    };
    if steps.is_empty() {
        bail!("the result is wrong at the end, though no step changed the IR");
    }
    let shows = |code: Result<crate::llvm::protocol::Code>| {
        let judgement = code
            .and_then(|code| subject.lower(&code, false))
            .map(|program| baseline.try_compiled(&program, true));
        cancel.check()?;
        Ok(match judgement {
            Ok(Judgement {
                verdict: Verdict::Pass,
                ..
            }) => Shows::Gone,
            Ok(Judgement {
                verdict: Verdict::Fail,
                ..
            }) => Shows::Same,
            Ok(other) => Shows::Other(other.detail),
            Err(error) => Shows::Other(format!("{error:#}")),
        })
    };
    let between =
        |low: usize, high: usize| tell(Progress::Between(Some(steps[low]), Some(steps[high])));
    let turn = narrow::turn(
        steps.len(),
        |place| shows(trace.code(Point::After(steps[place]), cancel)),
        &between,
    )?;
    let id = steps[turn.first_same];
    let step = trace.index().step(id).clone();
    let hidden = turn.hidden_by.map(|by| {
        (
            Some(steps[turn.last_gone.map_or(0, |place| place + 1)]),
            Some(id),
            by,
        )
    });
    let mut answer = Answer {
        step: hidden.is_none().then(|| (Some(id), step.clone())),
        hidden,
        ..Answer::default()
    };
    tell(Progress::Found(answer.clone().into()));

    tell(Progress::Doing("finding the passes that it needs"));
    if let Some(recipe) = Recipe::whole(trace).filter(|_| answer.step.is_some()) {
        let holds = |recipe: &Recipe, cancel: &crate::worker::Cancel| {
            let variant = subject.on_ir(
                recipe.code(),
                recipe.passes().unwrap_or_default(),
                step.stage.max(Stage::Opt),
            )?;
            let mut variant = (*variant.variant).clone();
            variant.llvm_args.opt.clone_from(&recipe.compiles[0].args);
            variant
                .llvm_args
                .opt
                .retain(|arg| arg != "-opaque-pointers" || recipe.code().is_bitcode());
            let code = Subject {
                variant: variant.into(),
                suite: None,
            }
            .compiled(None, cancel);
            Ok(shows(code.and_then(|built| built.map_err(anyhow::Error::msg)))? == Shows::Same)
        };
        if let Some((text, names)) = fewest_passes(&recipe, &[], cancel, &holds)? {
            (answer.passes, answer.needed) = (Some(text), names);
        }
        answer
            .needed
            .extend((!answer.needed.contains(&step.pass.name)).then(|| step.pass.name.clone()));
    }
    Ok(answer)
}

fn finding(answer: &Answer, baseline: &Baseline, judgement: &Judgement) -> Finding {
    let step = answer.step.as_ref();
    let failure = Failure {
        outcome: Outcome::WrongResult,
        stage: step.map_or(Stage::Opt, |(_, step)| step.stage),
        step: step.and_then(|(id, _)| *id),
        pass: step.map(|(_, step)| step.pass.clone()),
        function: step
            .and_then(|(_, step)| step.function.clone())
            .or(Some(baseline.kernel.name.as_str().into())),
        message: judgement.detail.clone(),
        detail: judgement.detail.clone(),
        stack: Vec::new(),
        location: None,
    };
    // The values differ from launch to launch; the pass is all that duplicates share.
    let signature = format!(
        "wrong-result in {}",
        step.map_or("an unknown pass", |(_, step)| &step.pass.name)
    );
    Finding {
        symptom: failure.clone(),
        failure,
        signature,
        instruction: None,
        also: Vec::new(),
        count: 1,
        repeats: None,
        remarks: Vec::new(),
    }
}
