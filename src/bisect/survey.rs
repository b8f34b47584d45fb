//! One run of `opt` or `llc` under `-opt-bisect-limit=-1`, which numbers its optional steps, and
//! further runs that skip all of those past a number.

use anyhow::Result;

use crate::llvm::protocol::{Code, Compile, Moment, Watch};
use crate::oracle::Recipe;
use crate::step::Step;
use crate::toolchain::{Finished, Progress};
use crate::trace::Checkpoints;
use crate::worker::Cancel;

/// The first LLVM that lets an option be given again, as a checkpoint must.
const RESUMES: u32 = 15;

pub(super) struct Survey {
    /// Its place in the recipe.
    place: usize,
    compile: Compile,
    pub steps: Vec<Step>,
    /// Each optional step's number and place, in order.
    pub optional: Vec<(u32, usize)>,
    checkpoints: Checkpoints,
    pub finished: Finished,
}

pub(super) fn limited(compile: &Compile, limit: i64) -> Compile {
    let mut compile = compile.clone();
    compile.args.retain(|arg| !arg.contains("opt-bisect-limit"));
    compile.args.push(format!("-opt-bisect-limit={limit}"));
    compile
}

impl Survey {
    /// One for each compile of `recipe`, up to the first that fails.
    pub fn each(recipe: &Recipe, cancel: &Cancel) -> Result<Vec<Self>> {
        let (mut surveys, mut code) = (Vec::new(), recipe.code().clone());
        for (place, compile) in recipe.compiles.iter().enumerate() {
            let survey = Self::run(
                recipe,
                place,
                Compile {
                    code,
                    ..compile.clone()
                },
                cancel,
            )?;
            let output = survey.finished.output.clone();
            surveys.push(survey);
            let Some(output) = output else { break };
            code = Code::ir(&compile.code.name, output);
        }
        Ok(surveys)
    }

    fn run(recipe: &Recipe, place: usize, compile: Compile, cancel: &Cancel) -> Result<Self> {
        let (mut steps, mut optional) = (Vec::<Step>::new(), Vec::new());
        let checkpoints = Checkpoints::new(false);
        let watch = Watch {
            marks: true,
            checkpoints: recipe.toolchain.major >= RESUMES,
        };
        let finished = recipe.toolchain.follow(
            &limited(&compile, -1),
            watch,
            recipe.limits,
            cancel,
            &mut |progress| match progress {
                Progress::Begin(step) => steps.push(step),
                Progress::End(mark, _) => steps.last_mut().into_iter().for_each(|step| {
                    (step.changed, step.exact, step.changes) =
                        (mark.changed, mark.exact, mark.changes.clone())
                }),
                Progress::Optional { step, number } => optional.push((number, step as usize)),
                Progress::Checkpoint(checkpoint) => checkpoints.add(checkpoint),
                Progress::Summary(_) => {}
            },
        )?;
        optional.retain(|&(_, step)| step < steps.len());
        Ok(Self {
            place,
            compile,
            steps,
            optional,
            checkpoints,
            finished,
        })
    }

    /// The limits worth trying, in order: 0, and those on either side of a step that may have done something.
    pub fn limits(&self) -> Vec<u32> {
        let idle = |step: &Step| step.exact && !step.changed;
        let active = self
            .optional
            .iter()
            .filter(|&&(_, step)| !idle(&self.steps[step]))
            .flat_map(|&(number, _)| [number - 1, number]);
        let mut limits: Vec<u32> = [0]
            .into_iter()
            .chain(active)
            .chain(self.optional.last().map(|&(number, _)| number))
            .collect();
        limits.dedup();
        limits
    }

    /// The step with this number, or the first optional one after it.
    pub fn step_of(&self, number: u32) -> Option<usize> {
        self.optional
            .get(self.optional.partition_point(|&(own, _)| own < number))
            .map(|&(_, step)| step)
    }

    /// The whole recipe, with this run's optional steps past `limit` skipped.
    pub fn run_to(&self, recipe: &Recipe, limit: u32, cancel: &Cancel) -> Result<Finished> {
        // By the end of a step, LLVM has already numbered the next one.
        let latest = self
            .step_of(limit)
            .and_then(|step| step.checked_sub(2))
            .filter(|_| limit > 0)
            .map(|step| Moment::after(step as u32));
        let finished = match self
            .checkpoints
            .all()
            .iter()
            .rfind(|checkpoint| Some(checkpoint.moment) <= latest)
        {
            Some(checkpoint) => recipe.toolchain.follow_to_limit(
                &self.compile,
                checkpoint,
                limit,
                recipe.limits,
                cancel,
            )?,
            None => recipe.toolchain.follow(
                &limited(&self.compile, limit.into()),
                Watch::STEPS,
                recipe.limits,
                cancel,
                &mut |_| {},
            )?,
        };
        recipe.carry_on(self.place, finished, cancel)
    }
}
