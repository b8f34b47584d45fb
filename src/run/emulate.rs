//! Launches on the emulator, from the pipeline's code object or from a file.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::subject::{Built, Subject, is_ir, last_ir};
use super::verdict::stopped;
use super::{Baseline, Column, Judgement, MachineSteps, Plan, Verdict, foreign};
use crate::exec::Stop;
use crate::exec::emulator::{self, Dispatch, Executable, Settings};
use crate::failure::worst;
use crate::gcn::{Chip, Object};
use crate::llvm::program::Program;
use crate::step::{Stage, StepId};
use crate::trace::{Point, Trace, Watch};
use crate::variant::Variant;
use crate::worker::Cancel;

/// Why the emulator cannot run what a variant builds.
pub fn beyond_emulator(variant: &Variant) -> Option<String> {
    let target = &variant.target;
    let what = match &*target.cpu {
        _ if target.architecture() != "amdgcn" => format!("{} code", target.architecture()),
        "" => "code for no particular cpu (name one with --cpu)".into(),
        cpu if Chip::named(cpu).is_none() => format!("code for {cpu}"),
        _ => return None,
    };
    Some(format!(
        "the emulator cannot run {what}; it has {}",
        Chip::KNOWN
    ))
}

/// What a compile writes.
pub(super) fn output(trace: &Trace, cancel: &Cancel) -> Result<Built<Arc<[u8]>>> {
    trace.wait(cancel)?;
    Ok(trace.output().ok_or_else(|| {
        worst(&trace.index().failures).map_or("the compile was stopped".into(), ToString::to_string)
    }))
}

/// The compile of a code object, or why the emulator has no use for one.
pub struct Building(Result<Arc<Trace>, String>);

impl Building {
    /// `trace` itself if it ends in an object, and else a new compile of its variant.
    pub fn sharing(trace: &Arc<Trace>) -> Self {
        let subject = Subject {
            variant: trace.variant().clone(),
            suite: None,
        };
        match beyond_emulator(&subject.variant) {
            None if subject.variant.until == Stage::Obj => Self(Ok(trace.clone())),
            _ => subject.start_object(),
        }
    }

    /// The code, or the verdict on every launch if there is none to run.
    pub fn finish(&self, cancel: &Cancel) -> Result<Result<Executable, Judgement>> {
        let trace = match &self.0 {
            Ok(trace) => trace,
            Err(why) => return Ok(Err(Judgement::new(Verdict::Unsupported, why))),
        };
        let unloaded = |error| {
            Judgement::new(
                Verdict::Unsupported,
                format!("the code object cannot be loaded: {error:#}"),
            )
        };
        Ok(match output(trace, cancel)? {
            Ok(bytes) => Object::load_for(&bytes, &trace.variant().target)
                .map(Executable::of)
                .map_err(unloaded),
            Err(failure) => Err(Judgement::new(Verdict::NotBuilt, failure)),
        })
    }
}

/// What LLVM made of a program, in the form in which its result is looked at.
pub enum Compiled {
    /// What goes into instruction selection.
    Ir(Program),
    Machine(Executable),
}

impl Compiled {
    /// Rounding never counts.
    pub fn judge(&self, baseline: &Baseline) -> Judgement {
        match self {
            Self::Ir(program) => baseline.try_compiled(program, true),
            Self::Machine(executable) => baseline.emulate(executable, true),
        }
    }
}

impl Subject {
    /// A compile that fails is an error here.
    pub fn build(&self, machine: bool, cancel: &Cancel) -> Result<Compiled> {
        Ok(match machine {
            true => Compiled::Machine(
                self.executable(cancel)?
                    .map_err(|own| anyhow!(own.detail))?,
            ),
            false => Compiled::Ir(self.lower(
                &self.compiled(None, cancel)?.map_err(|why| anyhow!(why))?,
                false,
            )?),
        })
    }

    /// Starts a compile that goes on to this stage.
    pub(super) fn start(&self, until: Stage) -> Trace {
        Trace::start_for_output(
            Variant {
                until,
                ..(*self.variant).clone()
            }
            .into(),
        )
    }

    /// Starts on the pipeline's code object, so that it is built while the reference runs.
    pub fn start_object(&self) -> Building {
        Building(
            beyond_emulator(&self.variant).map_or_else(|| Ok(self.start(Stage::Obj).into()), Err),
        )
    }

    pub fn executable(&self, cancel: &Cancel) -> Result<Result<Executable, Judgement>> {
        self.start_object().finish(cancel)
    }

    /// The emulator's column; if `or_ir`, the interpreter's where the emulator has nothing to say.
    pub(super) fn run_latest(
        &self,
        or_ir: bool,
        building: Option<&Building>,
        baselines: &[Baseline],
        plan: &Plan,
    ) -> Result<Vec<Column<'static>>> {
        let (step, cancel) = (plan.step.as_ref(), &plan.checks.cancel);
        let fits = plan.object.is_some()
            || beyond_emulator(&self.variant).is_none() && self.variant.until >= Stage::Asm;
        let emulated = if fits || !or_ir {
            self.run_emulated(building, baselines, plan)?
        } else {
            None
        };
        if emulated.is_none() && !or_ir {
            bail!(
                "the emulator runs MIR and machine code, and at that step there is none yet; use --on reference"
            );
        }
        let silent = emulated
            .iter()
            .flatten()
            .all(|own| own.verdict == Verdict::Unsupported)
            && emulated.as_ref().is_none_or(|own| !own.is_empty());
        let name = if step.is_some() && emulated.is_none() {
            "reference"
        } else {
            "compiled"
        };
        let interpreted = (or_ir && silent)
            .then(|| self.run_compiled(step, baselines, cancel))
            .transpose()?;
        Ok([(name, interpreted), ("emulator", emulated)]
            .into_iter()
            .filter_map(|(name, column)| Some((name, None, column?)))
            .collect())
    }

    /// `None` if the step asked for comes before instruction selection.
    fn run_emulated(
        &self,
        building: Option<&Building>,
        baselines: &[Baseline],
        plan: &Plan,
    ) -> Result<Option<Vec<Judgement>>> {
        let cancel = &plan.checks.cancel;
        if let Some(object) = &plan.object {
            let executable = Executable::load(object.bytes())
                .map_err(|error| error.context(format!("cannot run {}", object.name())))?;
            return Ok(Some(
                baselines
                    .iter()
                    .map(|baseline| foreign::emulate_given(&executable, baseline))
                    .collect(),
            ));
        }
        let mut stopped = None;
        if let Some(step) = &plan.step {
            if step
                .last_stage()
                .is_some_and(|stage| stage < Stage::Codegen)
            {
                return Ok(None);
            }
            let trace = Trace::start(self.variant.up_to(Stage::Asm).into(), Watch::TEXT);
            let point = trace.locate(step, None, cancel)?;
            let Some(id) = point.step().filter(|&id| {
                trace.index().step(id).stage >= Stage::Codegen && !is_ir(&trace.index(), point)
            }) else {
                return Ok(None);
            };
            trace.wait(cancel)?;
            let is_mir =
                trace.index().step(id).stage == Stage::Codegen || point == Point::Before(id);
            stopped = is_mir.then(|| (trace, StepId(id.0 - u32::from(point == Point::Before(id)))));
        }
        let executable = match building.map_or_else(
            || self.executable(cancel),
            |building| building.finish(cancel),
        )? {
            Ok(executable) => executable,
            Err(judgement) => return Ok(Some(vec![judgement])),
        };
        let Some((trace, last)) = stopped else {
            return Ok(Some(
                baselines
                    .iter()
                    .map(|baseline| baseline.emulate(&executable, false))
                    .collect(),
            ));
        };
        let end = last_ir(&trace.index());
        let constants = self.lower(&trace.code(end, cancel)?, false)?.variables;
        let each = |baseline: &Baseline| {
            let steps = MachineSteps::new(
                &trace,
                &executable,
                &baseline.kernel.name,
                &constants,
                cancel,
            )?;
            Ok(baseline.emulate(&steps.after(Some(last), cancel)?, false))
        };
        baselines.iter().map(each).collect::<Result<_>>().map(Some)
    }
}

impl Judgement {
    /// Whether two runs went the same way, as far as it matters.
    fn is_like(&self, other: &Self) -> bool {
        (self.verdict, &self.mismatches, &self.fault)
            == (other.verdict, &other.mismatches, &other.fault)
    }
}

impl Baseline {
    pub fn dispatch<'a>(&'a self, executable: &'a Executable) -> Dispatch<'a> {
        Dispatch {
            executable,
            kernel: &self.kernel,
            launch: &self.launch,
            grid: self.grid,
            hsa_arguments: self.program.hsa_arguments,
        }
    }

    pub fn emulator_settings(&self) -> Settings {
        let own = self.compiled_settings();
        Settings {
            patience: own.patience,
            most_laps: own.most_laps,
            in_order: self.program.order_matters,
            flipped: BTreeSet::new(),
            cancel: own.cancel,
        }
    }

    /// Runs and judges machine code; `lenient` is as for [`Self::try_compiled`].
    pub fn emulate(&self, executable: &Executable, lenient: bool) -> Judgement {
        self.excuse()
            .unwrap_or_else(|| self.emulate_as(self.dispatch(executable), lenient))
    }

    /// If registers were read before they were written, it is run again with other junk in them. Should
    /// that change the result, halving finds the reading that matters.
    pub(super) fn emulate_as(&self, dispatch: Dispatch, lenient: bool) -> Judgement {
        let attempt = |flipped: &[u32]| {
            let ran = emulator::run(
                dispatch,
                &Settings {
                    flipped: flipped.iter().copied().collect(),
                    ..self.emulator_settings()
                },
            );
            let judgement = match ran.result {
                Ok(outputs) => self.judge(outputs, lenient),
                Err(stop) => stopped(&stop, Verdict::Fail, "emulator"),
            };
            (judgement, ran.readings)
        };
        let (first, readings) = attempt(&[]);
        let places: Vec<u32> = readings.keys().copied().collect();
        let unjudged = self.outputs().is_none() && !self.launch.has_expectations();
        let is_same = |other: Judgement| {
            other.is_like(&first) && (!unjudged || other.outputs == first.outputs)
        };
        let endless = first
            .fault
            .as_ref()
            .is_some_and(|fault| fault.kind == crate::exec::Kind::NeverEnds);
        let idle = first.verdict == Verdict::Unsupported && first.outputs.is_none();
        if places.is_empty()
            || endless
            || idle
            || is_same(attempt(&places).0)
            || !is_same(attempt(&[]).0)
        {
            return first;
        }
        let counts: Vec<usize> = (1..places.len()).collect();
        let place = places[counts.partition_point(|&count| is_same(attempt(&places[..count]).0))];
        let fault = Stop::Undefined(dispatch.blame(place, readings[&place]).into());
        Judgement {
            outputs: first.outputs,
            mismatches: first.mismatches,
            ..stopped(&fault, Verdict::Fail, "emulator")
        }
    }
}
