//! Runs a program's launches on executors, and judges each against the launch and the reference.

mod baseline;
mod device;
mod emulate;
mod executor;
mod files;
mod follow;
mod foreign;
mod judge;
mod machine;
mod plan;
mod record;
mod subject;
mod verdict;

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::exec::{Place, Stop};
use crate::input::Kind;
use crate::listing::{InstId, Listing};
use crate::llvm::program::{Program, Site};
use crate::trace::Selector;
use crate::worker::Cancel;
pub use baseline::Baseline;
pub use device::Builder;
pub use emulate::{Building, Compiled, beyond_emulator};
pub use executor::Executor;
pub use files::Files;
pub use follow::{Followed, Visits};
pub use judge::MOST_MISMATCHES;
pub use machine::MachineSteps;
use plan::about;
pub use plan::{Checks, Plan};
pub use subject::{Built, Subject, last_ir};
pub use verdict::{Judgement, Verdict};

/// One launch on one executor.
#[derive(Clone, Debug)]
pub struct Row {
    pub test: String,
    /// Its place among the report's baselines.
    pub baseline: Option<usize>,
    pub on: String,
    pub built_by: Option<Builder>,
    pub judgement: Judgement,
}

impl Row {
    /// With who built the code, where there is a choice.
    pub fn detail(&self) -> String {
        let built = self.built_by.map(|builder| {
            if builder == Builder::Driver {
                "the driver compiled the source"
            } else {
                "the pipeline built the code"
            }
        });
        [
            Some(&*self.judgement.detail).filter(|detail| !detail.is_empty()),
            built,
        ]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("; ")
    }
}

/// An executor's name, who built its code, and its judgement of each launch or one for all.
type Column<'a> = (&'a str, Option<Builder>, Vec<Judgement>);

#[derive(Default)]
pub struct Report {
    pub baselines: Vec<Baseline>,
    /// Launch by launch.
    pub rows: Vec<Row>,
}

impl Subject {
    /// Runs each launch on the IR before any pass. With none given, one is made for each kernel.
    pub fn baselines(&self, program: Program, plan: &Plan) -> Result<Vec<Baseline>> {
        let (program, recipe) = (Arc::new(program), &plan.recipe);
        let wanted = plan.wanted(&program.kernels)?;
        let run = |launch| Baseline::new(program.clone(), launch, plan.checks.settings());
        let mut baselines = Vec::new();
        if let Some(suite) = &self.suite {
            for launch in plan.launches(suite, &program.kernels)? {
                let about = about(suite, &launch);
                baselines.push(run(launch).context(about)?);
            }
        } else {
            if program.kernels.is_empty() {
                bail!("{} has no kernel", self.variant.input.name());
            }
            for kernel in wanted {
                let mut tried = None;
                for launch in recipe.launches(kernel) {
                    let baseline = tried.insert(run(launch?)?);
                    if !matches!(baseline.ran.result, Err(Stop::Undefined(_))) {
                        break;
                    }
                }
                baselines.extend(tried);
            }
        }
        baselines
            .iter_mut()
            .for_each(|baseline| self.add_lines(baseline));
        Ok(baselines)
    }

    /// IR with no debug information is its own source.
    fn add_lines(&self, baseline: &mut Baseline) {
        let input = &self.variant.input;
        if let (Kind::Ir, Err(Stop::Undefined(fault) | Stop::Endless(fault))) =
            (input.kind, &mut baseline.ran.result)
        {
            let listing = Listing::parse(input.text.clone());
            for Place {
                function,
                site,
                line,
            } in [
                Some(&mut fault.place),
                fault.related.as_mut().map(|(_, place)| place),
            ]
            .into_iter()
            .flatten()
            {
                let own = instruction_at(&listing, function, *site)
                    .map(|id| (input.name(), listing[id].line() as u32 + 1));
                *line = line.take().or(own);
            }
        }
    }

    pub fn run(&self, plan: &Plan) -> Result<Report> {
        let emulates = plan
            .executors
            .iter()
            .any(|executor| matches!(executor, Executor::Emulator | Executor::Latest));
        let building =
            (emulates && plan.step.is_none() && plan.object.is_none()).then(|| self.start_object());
        self.run_with(plan, building.as_ref())
    }

    /// `building` is the compile for the emulator, if that is under way.
    pub fn run_with(&self, plan: &Plan, building: Option<&Building>) -> Result<Report> {
        let cancel = &plan.checks.cancel;
        let names = self
            .suite
            .as_ref()
            .map_or(vec!["build".into()], |suite| suite.names());
        let expects_failure = self
            .suite
            .as_ref()
            .is_some_and(|suite| suite.expects_build_failure);
        let original = match self.original(cancel) {
            Err(error) if expects_failure && !error.is::<crate::worker::Cancelled>() => {
                Err(error.to_string())
            }
            other => other?,
        };
        let program = original
            .as_ref()
            .ok()
            .map(|code| self.lower(code, false))
            .transpose()?;
        let baselines = program
            .filter(|_| !expects_failure)
            .map(|program| self.baselines(program, plan))
            .transpose()?
            .unwrap_or_default();
        let own = baselines
            .iter()
            .map(Baseline::own)
            .collect::<Result<Vec<_>>>()?;
        let names = if baselines.is_empty() {
            names
        } else {
            baselines
                .iter()
                .map(|baseline| baseline.launch.name.clone())
                .collect()
        };
        let mut columns = Vec::new();
        for executor in &plan.executors {
            if let (Executor::Emulator | Executor::Latest, Ok(_)) = (executor, &original) {
                columns.extend(self.run_latest(
                    matches!(executor, Executor::Latest),
                    building,
                    &baselines,
                    plan,
                )?);
                continue;
            }
            let builders: Vec<Option<Builder>> = match executor {
                Executor::Device(device) if plan.builders.is_empty() => {
                    vec![Some(Builder::fitting(device, &self.variant))]
                }
                Executor::Device(_) => plan.builders.iter().copied().map(Some).collect(),
                _ => vec![None],
            };
            for builder in builders {
                let judgements = match (executor, &original, builder) {
                    (_, Err(failure), _) => vec![Judgement::new(Verdict::NotBuilt, failure)],
                    (Executor::Device(device), _, Some(builder)) => {
                        device::run(self, device, builder, &baselines, &plan.checks)?
                    }
                    (Executor::Reference, ..) if plan.step.is_none() => own.clone(),
                    (Executor::Reference, ..) => {
                        self.run_compiled(plan.step.as_ref(), &baselines, cancel)?
                    }
                    _ => self.run_compiled(None, &baselines, cancel)?,
                };
                columns.push((executor.name(), builder, judgements));
            }
        }
        cancel.check()?;
        let mut rows = Vec::new();
        for (place, test) in names.into_iter().enumerate() {
            for (on, built_by, judgements) in &columns {
                let mut judgement = judgements
                    .get(place)
                    .or(judgements.first())
                    .cloned()
                    .unwrap_or(Judgement::new(Verdict::Pass, ""));
                if expects_failure {
                    judgement = match judgement.verdict {
                        Verdict::NotBuilt => {
                            Judgement::new(Verdict::Pass, "the build fails, as it should")
                        }
                        Verdict::Pass => {
                            Judgement::new(Verdict::Fail, "the build should fail, and does not")
                        }
                        _ => judgement,
                    };
                }
                rows.push(Row {
                    test: test.clone(),
                    baseline: (place < baselines.len()).then_some(place),
                    on: (*on).into(),
                    built_by: *built_by,
                    judgement,
                });
            }
        }
        Ok(Report { baselines, rows })
    }

    fn run_compiled(
        &self,
        step: Option<&Selector>,
        baselines: &[Baseline],
        cancel: &Cancel,
    ) -> Result<Vec<Judgement>> {
        let program = match self.compiled(step, cancel)?.and_then(|code| {
            self.lower(&code, false)
                .map_err(|error| format!("{error:#}"))
        }) {
            Ok(program) => program,
            Err(failure) => return Ok(vec![Judgement::new(Verdict::NotBuilt, failure)]),
        };
        Ok(baselines
            .iter()
            .map(|baseline| baseline.interpret(&program))
            .collect())
    }
}

/// A site's instruction in the text of its module.
pub fn instruction_at(listing: &Listing, function: &str, site: Site) -> Option<InstId> {
    let block = listing[listing.function_named(function)?]
        .blocks
        .iter()
        .nth(site.block as usize)?;
    listing[block]
        .instructions
        .iter()
        .nth(site.instruction as usize)
}
