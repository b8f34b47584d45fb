//! The first step after which a kernel's result is wrong.
//!
//! The reference runs the IR as it stands after a step, and the emulator the MIR, so no step has to
//! be skippable: required passes are found like any other.

use anyhow::{Result, bail};

use super::{Answer, Progress, fewest_passes, narrow};
use crate::exec::emulator::Executable;
use crate::failure::{Failure, Outcome, worst};
use crate::llvm::program::Program;
use crate::oracle::{Recipe, Verdict as Shows};
use crate::run::{Baseline, Judgement, MachineSteps, Plan, Subject, Verdict, last_ir};
use crate::step::{Stage, StepId};
use crate::trace::{Point, Trace, Watch};
use crate::triage::Finding;
use crate::worker::Cancel;

pub struct Wrong {
    pub baseline: Baseline,
    /// Of the code at the end.
    pub judgement: Judgement,
    /// Only the emulator shows it: the IR is right to the last.
    pub machine: bool,
    pub answer: Answer,
    pub finding: Finding,
}

pub struct Examined {
    pub trace: Trace,
    /// `None` if the compile fails, or every result is right.
    pub wrong: Option<Wrong>,
    /// Launches on which the kernel is undefined, so that nothing can be held against LLVM.
    pub excused: Vec<String>,
    /// Why machine code was not run, if it was not.
    pub unchecked: Option<String>,
}

/// Compiles, and bisects the first launch that comes out wrong.
pub fn bisect_result(
    subject: &Subject,
    plan: &Plan,
    tell: &(dyn Fn(Progress) + Sync),
) -> Result<Examined> {
    let cancel = &plan.checks.cancel;
    let trace = Trace::start(subject.variant.up_to(Stage::Asm).into(), Watch::ALL);
    let building = (subject.variant.until >= Stage::Asm).then(|| subject.start_object());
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
        unchecked: None,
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
    let executable = match building {
        Some(building) => building.finish(cancel)?,
        None => Err(Judgement::new(
            Verdict::Unsupported,
            "the compile stops before there is any",
        )),
    };
    let mut doubt = None;
    for baseline in baselines {
        let (own, name) = (baseline.own()?, baseline.launch.name.clone());
        let on_ir = if own.verdict == Verdict::Pass {
            baseline.try_compiled(&compiled, true)
        } else {
            own.clone()
        };
        // What the reference cannot run, the emulator may.
        let goes_on = on_ir.verdict == Verdict::Pass
            || on_ir.verdict == Verdict::Unsupported
                && (own.verdict == Verdict::Pass || baseline.launch.has_expectations());
        let emulated = goes_on.then(|| {
            executable.as_ref().map_or_else(Clone::clone, |executable| {
                baseline.emulate(executable, true)
            })
        });
        let (judgement, machine) = match emulated {
            Some(emulated) if emulated.verdict <= Verdict::Fail => {
                (emulated, executable.as_ref().ok())
            }
            other => {
                examined.unchecked = other.map(|other| other.detail).or(examined.unchecked);
                (on_ir.clone(), None)
            }
        };
        match (own.verdict, judgement.verdict) {
            (_, Verdict::Pass) => {}
            (Verdict::Pass | Verdict::Unsupported, Verdict::Fail) => {
                let search = Search {
                    subject,
                    trace: &examined.trace,
                    baseline: &baseline,
                    cancel,
                    tell,
                };
                let mut answer = match machine {
                    Some(executable) => {
                        search.in_machine_code(executable, &compiled, &judgement, &on_ir)?
                    }
                    None => search.in_ir(end)?,
                };
                search.add_needed(&mut answer, machine.is_some())?;
                let finding = finding(&answer, &baseline, &judgement, machine.is_some());
                examined.wrong = Some(Wrong {
                    baseline,
                    judgement,
                    machine: machine.is_some(),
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

struct Search<'a> {
    subject: &'a Subject,
    trace: &'a Trace,
    baseline: &'a Baseline,
    cancel: &'a Cancel,
    tell: &'a (dyn Fn(Progress) + Sync),
}

/// Whether two wrong results are wrong in the same way.
fn is_alike(one: &Judgement, other: &Judgement) -> bool {
    let kind = |own: &Judgement| own.fault.as_ref().map(|fault| fault.kind);
    kind(one) == kind(other)
        && (one.fault.is_some() || one.mismatches.first() == other.mismatches.first())
}

impl Search<'_> {
    fn shows(&self, judgement: Result<Judgement>) -> Result<Shows> {
        self.cancel.check()?;
        Ok(match judgement {
            Ok(own) if own.verdict == Verdict::Pass => Shows::Gone,
            Ok(own) if own.verdict == Verdict::Fail => Shows::Same,
            Ok(other) => Shows::Other(other.detail),
            Err(error) => Shows::Other(format!("{error:#}")),
        })
    }

    /// The result is wrong after the last of `steps`. Also returns whether it is right after any.
    fn narrow(
        &self,
        steps: &[StepId],
        test: impl Fn(usize) -> Result<Shows> + Sync,
    ) -> Result<(Answer, bool)> {
        let between = |low: usize, high: usize| {
            (self.tell)(Progress::Between(Some(steps[low]), Some(steps[high])))
        };
        let turn = narrow::turn(steps.len(), test, &between)?;
        let (first, id) = (
            steps[turn.last_gone.map_or(0, |place| place + 1)],
            steps[turn.first_same],
        );
        let answer = Answer {
            step: turn
                .hidden_by
                .is_none()
                .then(|| (Some(id), self.trace.index().step(id).clone())),
            hidden: turn.hidden_by.map(|by| (Some(first), Some(id), by)),
            ..Answer::default()
        };
        Ok((answer, turn.last_gone.is_some()))
    }

    fn in_ir(&self, end: Point) -> Result<Answer> {
        let last = end
            .step()
            .map_or(0, |id| id.index() + usize::from(end == Point::After(id)));
        let steps: Vec<StepId> = {
            let index = self.trace.index();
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
        let test = |place: usize| {
            let program = self
                .trace
                .code(Point::After(steps[place]), self.cancel)
                .and_then(|code| self.subject.lower(&code, false));
            self.shows(program.map(|program| self.baseline.try_compiled(&program, true)))
        };
        Ok(self.narrow(&steps, test)?.0)
    }

    /// Selection comes first, for all functions at once; then each machine step; then the object itself.
    fn in_machine_code(
        &self,
        executable: &Executable,
        ir: &Program,
        wrong: &Judgement,
        on_ir: &Judgement,
    ) -> Result<Answer> {
        let (kernel, cancel) = (&*self.baseline.kernel.name, self.cancel);
        let machine = MachineSteps::new(self.trace, executable, kernel, &ir.variables, cancel)?;
        let mut steps: Vec<StepId> = machine
            .functions
            .values()
            .flat_map(|steps| &steps[1..])
            .copied()
            .collect();
        steps.sort();
        steps.insert(0, machine.functions[kernel][0]);
        let printer = self
            .trace
            .index()
            .numbered_steps()
            .find(|(_, step)| step.stage == Stage::Asm && step.function.as_deref() == Some(kernel))
            .map(|(id, _)| id);
        steps.extend(printer.or(steps.last().copied()));

        let judge = |last| {
            machine
                .after(last, cancel)
                .map(|code| self.baseline.emulate(&code, true))
        };
        // Until some MIR has come out right, a flaw in reading it could pass for LLVM's, so only the
        // object's own wrong result counts.
        let strictly = |own: Result<Judgement>| match own {
            Ok(own) if own.verdict == Verdict::Fail && !is_alike(&own, wrong) => Ok(Shows::Other(
                format!("it is wrong in another way: {}", own.detail),
            )),
            own => self.shows(own),
        };
        let selected = strictly(judge(None))?;
        let test = |place: usize| match (place, &selected) {
            (0, _) | (_, Shows::Same) => Ok(selected.clone()),
            (_, Shows::Gone) => self.shows(judge(Some(steps[place]))),
            _ => strictly(judge(Some(steps[place]))),
        };
        let (mut answer, ever_right) = self.narrow(&steps, test)?;
        if !ever_right && on_ir.verdict != Verdict::Pass {
            bail!(
                "'{}' comes out wrong in machine code ({}), but no step can be named, since {}",
                self.baseline.launch.name,
                wrong.detail,
                on_ir.detail
            );
        }
        let called: Vec<&str> = machine
            .functions
            .keys()
            .map(|name| &**name)
            .filter(|name| *name != kernel)
            .collect();
        if selected == Shows::Same && !called.is_empty() {
            answer.remarks.push(format!(
                "it may as well be the selection of a function that {kernel} calls: {}",
                called.join(", ")
            ));
        }
        if answer
            .step
            .as_ref()
            .is_some_and(|(_, step)| step.pass.name == "virtregrewriter")
        {
            answer.remarks.push(
                "virtregrewriter only applies the registers that the allocator before it chose"
                    .into(),
            );
        }
        Ok(answer)
    }

    fn add_needed(&self, answer: &mut Answer, machine: bool) -> Result<()> {
        (self.tell)(Progress::Found(answer.clone().into()));
        (self.tell)(Progress::Doing("finding the passes that it needs"));
        let (Some(recipe), Some((_, step))) = (Recipe::whole(self.trace), answer.step.clone())
        else {
            return Ok(());
        };
        let holds = |recipe: &Recipe, cancel: &Cancel| {
            let whole = self.subject.on_ir(
                recipe.code(),
                recipe.passes().unwrap_or_default(),
                step.stage.max(Stage::Opt),
            )?;
            let mut variant = (*whole.variant).clone();
            variant.llvm_args.opt.clone_from(&recipe.compiles[0].args);
            variant
                .llvm_args
                .opt
                .retain(|arg| arg != "-opaque-pointers" || recipe.code().is_bitcode());
            let compiled = Subject {
                variant: variant.into(),
                suite: None,
            }
            .build(machine, cancel);
            Ok(self.shows(compiled.map(|compiled| compiled.judge(self.baseline)))? == Shows::Same)
        };
        if let Some((text, names)) = fewest_passes(&recipe, &[], self.cancel, &holds)? {
            (answer.passes, answer.needed) = (Some(text), names);
        }
        answer
            .needed
            .extend((!answer.needed.contains(&step.pass.name)).then(|| step.pass.name.clone()));
        Ok(())
    }
}

fn finding(answer: &Answer, baseline: &Baseline, judgement: &Judgement, machine: bool) -> Finding {
    let step = answer.step.as_ref();
    let failure = Failure {
        outcome: Outcome::WrongResult,
        stage: step.map_or(
            if machine { Stage::Codegen } else { Stage::Opt },
            |(_, step)| step.stage,
        ),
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
        remarks: answer.remarks.clone(),
    }
}
