//! Runs a program's launches on executors, and judges each against the launch and the reference.

mod device;
mod follow;
mod judge;
mod subject;

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::exec::{Place, Stop};
use crate::input::Kind;
use crate::launch::{Recipe, choose_kernel};
use crate::listing::{InstId, Listing};
use crate::llvm::program::{Program, Site};
use crate::opencl::{self, Device};
use crate::trace::Selector;
use crate::worker::Cancel;
pub use device::Builder;
pub use follow::{Followed, Visits};
pub use judge::{Baseline, Checks, Judgement, MOST_MISMATCHES, Verdict};
pub use subject::{Built, Files, Subject, last_ir};

#[derive(Clone, Debug)]
pub enum Executor {
    /// The interpreter, on the IR before any pass or at the step asked for.
    Reference,
    /// The interpreter, on the IR that goes into instruction selection.
    Compiled,
    Device(Device),
}

impl Executor {
    /// Those that `--on` names. With no name: the interpreter before and after LLVM, and every GPU.
    pub fn choose(names: &[String], cancel: &Cancel) -> Result<Vec<Self>> {
        if names.is_empty() {
            let gpus = opencl::devices(cancel)
                .unwrap_or_default()
                .into_iter()
                .filter(|device| device.is_gpu);
            return Ok([Self::Reference, Self::Compiled]
                .into_iter()
                .chain(gpus.map(Self::Device))
                .collect());
        }
        let choose = |name: &String| match &*name.to_lowercase() {
            "reference" => Ok(Self::Reference),
            "compiled" => Ok(Self::Compiled),
            "emulator" => bail!(
                "phiscope has no emulator of machine code; --on compiled runs the IR that goes into instruction selection"
            ),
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
                found.map(Self::Device).with_context(|| format!("--on {name}: no executor or OpenCL device has that in its name; there are reference, compiled{known}"))
            }
        };
        names.iter().map(choose).collect()
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Reference => "reference",
            Self::Compiled => "compiled",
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
        let wanted = recipe
            .kernel
            .as_deref()
            .map(|name| choose_kernel(&program.kernels, Some(name)))
            .transpose()?;
        let run = |launch| Baseline::new(program.clone(), launch, plan.checks.settings());
        let mut baselines = Vec::new();
        if let Some(suite) = &self.suite {
            for mut launch in suite.launches(&program.kernels)? {
                launch.kernel = launch.kernel.or(recipe.kernel.clone());
                if launch.kernel == recipe.kernel.clone().or(launch.kernel.clone())
                    && plan
                        .only
                        .as_ref()
                        .is_none_or(|part| launch.name.contains(part))
                {
                    let about = format!("{}, test '{}'", suite.path.display(), launch.name);
                    let kernel = choose_kernel(&program.kernels, launch.kernel.as_deref())
                        .context(about.clone())?;
                    recipe.set_arguments(&mut launch, kernel)?;
                    baselines.push(run(launch).context(about)?);
                }
            }
            if baselines.is_empty() && !suite.is_build_test() {
                bail!(
                    "{} has no launch that fits --kernel and --only",
                    suite.path.display()
                );
            }
        } else {
            if program.kernels.is_empty() {
                bail!("{} has no kernel", self.variant.input.name());
            }
            for kernel in program
                .kernels
                .iter()
                .filter(|kernel| wanted.is_none_or(|wanted| wanted.name == kernel.name))
            {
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
