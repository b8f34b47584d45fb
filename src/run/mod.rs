//! Runs a program's launches on executors, and judges each against the launch and the reference.

mod device;
mod emulate;
mod follow;
mod foreign;
mod judge;
mod machine;
mod subject;

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::exec::{Place, Stop};
use crate::input::{Input, Kind};
use crate::launch::{Launch, Recipe, Suite, choose_kernel};
use crate::listing::{InstId, Listing};
use crate::llvm::program::{Kernel, Program, Site};
use crate::opencl::{self, Device};
use crate::trace::Selector;
use crate::worker::Cancel;
pub use device::Builder;
pub use emulate::{Building, Compiled, beyond_emulator};
pub use follow::{Followed, Visits};
pub use judge::{Baseline, Checks, Judgement, MOST_MISMATCHES, Verdict};
pub use machine::MachineSteps;
pub use subject::{Built, Files, Subject, last_ir};

#[derive(Clone, Debug)]
pub enum Executor {
    /// The interpreter, on the IR before any pass or at the step asked for.
    Reference,
    /// The interpreter, on the IR that goes into instruction selection.
    Compiled,
    /// The pipeline's machine code, or the MIR at the step asked for.
    Emulator,
    /// The emulator; for what that cannot run, the interpreter on the latest IR.
    Latest,
    Device(Device),
}

impl Executor {
    /// Those that `--on` names. With no name: the reference, the emulator and every GPU.
    pub fn choose(names: &[String], cancel: &Cancel) -> Result<Vec<Self>> {
        if names.is_empty() {
            let gpus = opencl::devices(cancel)
                .unwrap_or_default()
                .into_iter()
                .filter(|device| device.is_gpu);
            return Ok([Self::Reference, Self::Latest]
                .into_iter()
                .chain(gpus.map(Self::Device))
                .collect());
        }
        let choose = |name: &String| match &*name.to_lowercase() {
            "reference" => Ok(Self::Reference),
            "compiled" => Ok(Self::Compiled),
            "emulator" => Ok(Self::Emulator),
            part => {
                let devices = opencl::devices(cancel)?;
                // PoCL's platform spells its name out.
                let full = |device: &Device| {
                    format!(
                        "{}: {}",
                        device.platform.replace(
                            "Portable Computing Language",
                            "Portable Computing Language (PoCL)"
                        ),
                        device.name
                    )
                };
                let known: String = devices
                    .iter()
                    .map(|device| format!(", '{}'", full(device)))
                    .collect();
                let found = devices
                    .into_iter()
                    .find(|device| full(device).to_lowercase().contains(part));
                found.map(Self::Device).with_context(|| format!("--on {name}: no executor or OpenCL device has that in its name; there are reference, compiled, emulator{known}"))
            }
        };
        names.iter().map(choose).collect()
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Reference => "reference",
            Self::Compiled => "compiled",
            Self::Emulator | Self::Latest => "emulator",
            Self::Device(device) => &device.name,
        }
    }
}

/// What to run, and how.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub executors: Vec<Executor>,
    pub step: Option<Selector>,
    /// Empty for the one that fits each device.
    pub builders: Vec<Builder>,
    pub recipe: Recipe,
    /// Only the launches with this in their name.
    pub only: Option<String>,
    pub checks: Checks,
    /// A code object that the emulator runs in place of the pipeline's.
    pub object: Option<Arc<Input>>,
}

impl Plan {
    /// The launches of a file that are asked for.
    fn launches(&self, suite: &Suite, kernels: &[Kernel]) -> Result<Vec<Launch>> {
        let (recipe, mut launches) = (&self.recipe, Vec::new());
        for mut launch in suite.launches(kernels)? {
            launch.kernel = launch.kernel.or(recipe.kernel.clone());
            if launch.kernel == recipe.kernel.clone().or(launch.kernel.clone())
                && self
                    .only
                    .as_ref()
                    .is_none_or(|part| launch.name.contains(part))
            {
                let kernel = choose_kernel(kernels, launch.kernel.as_deref())
                    .with_context(|| about(suite, &launch))?;
                recipe.set_arguments(&mut launch, kernel)?;
                launches.push(launch);
            }
        }
        if launches.is_empty() && !suite.is_build_test() {
            bail!(
                "{} has no launch that fits --kernel and --only",
                suite.path.display()
            );
        }
        Ok(launches)
    }

    /// The kernel that is asked for, or all.
    fn wanted<'a>(&self, kernels: &'a [Kernel]) -> Result<Vec<&'a Kernel>> {
        match self.recipe.kernel.as_deref() {
            Some(name) => Ok(vec![choose_kernel(kernels, Some(name))?]),
            None => Ok(kernels.iter().collect()),
        }
    }
}

fn about(suite: &Suite, launch: &Launch) -> String {
    format!("{}, test '{}'", suite.path.display(), launch.name)
}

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
        let cancel = &plan.checks.cancel;
        let names = self
            .suite
            .as_ref()
            .map_or(vec!["build".into()], |suite| suite.names());
        let expects_failure = self
            .suite
            .as_ref()
            .is_some_and(|suite| suite.expects_build_failure);
        let emulates = plan
            .executors
            .iter()
            .any(|executor| matches!(executor, Executor::Emulator | Executor::Latest));
        let building =
            (emulates && plan.step.is_none() && plan.object.is_none()).then(|| self.start_object());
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
                    building.as_ref(),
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
            .map(|baseline| {
                baseline
                    .excuse()
                    .unwrap_or_else(|| baseline.try_compiled(&program, false))
            })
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
