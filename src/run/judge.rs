//! One launch with what the reference made of the IR before any pass: the measure of all other runs.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::exec::compare::{Leeway, Mismatch, mismatches};
use crate::exec::reference::{self, Ran, Settings};
use crate::exec::{Fault, Kind, Outputs, Stop};
use crate::launch::{Expected, Grid, Launch, Tolerance, choose_kernel};
use crate::llvm::program::{Kernel, Program};
use crate::worker::Cancel;

/// How many times the kernel is run with other roundings, once something differs.
const TRIALS: u32 = 8;
/// How many mismatches a judgement keeps.
pub const MOST_MISMATCHES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    /// The kernel has undefined behaviour.
    Undefined,
    Unsupported,
    NotBuilt,
}

#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub detail: String,
    pub outputs: Option<Outputs>,
    /// The first ones.
    pub mismatches: Vec<Mismatch>,
    pub fault: Option<Fault>,
}

impl Judgement {
    pub fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self {
            verdict,
            detail: detail.into(),
            outputs: None,
            mismatches: Vec::new(),
            fault: None,
        }
    }

    pub(super) fn remark(&mut self, remark: &str) {
        self.detail += if self.detail.is_empty() { "" } else { "; " };
        self.detail += remark;
    }
}

/// What the user may say of the reference's checks.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    pub ignore_races: bool,
    /// How long a group may run.
    pub timeout: Option<Duration>,
    pub cancel: Cancel,
}

impl Checks {
    pub fn patience(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(10))
    }

    pub fn settings(&self) -> Settings {
        Settings {
            strict: true,
            wraps: false,
            races: !self.ignore_races,
            patience: self.patience(),
            most_laps: None,
            jitter: None,
            follow: None,
            cancel: self.cancel.clone(),
        }
    }
}

pub struct Baseline {
    pub program: Arc<Program>,
    pub kernel: Kernel,
    pub launch: Launch,
    pub grid: Grid,
    pub ran: Ran,
    settings: Settings,
    /// It is run in groups of one, because it races in groups of this size.
    races_in: Option<u64>,
    leeway: OnceLock<Leeway>,
}

impl Baseline {
    /// An error if the launch does not fit the kernel.
    pub fn new(program: Arc<Program>, launch: Launch, mut settings: Settings) -> Result<Self> {
        let kernel = choose_kernel(&program.kernels, launch.kernel.as_deref())?.clone();
        let grid = launch.fit(&kernel)?;
        let mut ran = reference::run(&program, &kernel, &launch, grid, &settings);
        // libclc counts on signed integers to wrap, in `mad_hi` for one. That is no fault of the kernel's.
        let in_library = |fault: &Fault| {
            fault
                .related
                .as_ref()
                .is_some_and(|(_, place)| place.line.is_none() && !program.files.is_empty())
        };
        if matches!(&ran.result, Err(Stop::Undefined(fault)) if in_library(fault)) {
            settings.wraps = true;
            ran = reference::run(&program, &kernel, &launch, grid, &settings);
        }
        // A launch that leaves the local size open is right with any, and groups of one share no local memory.
        let open = launch.local.or(kernel.required_size).is_none() && launch.has_expectations();
        if open
            && matches!(&ran.result, Err(Stop::Undefined(fault)) if fault.kind == Kind::DataRace)
        {
            let single = Launch {
                local: Some([1; 3]),
                ..launch.clone()
            };
            let alone = Self::new(program.clone(), single, settings.clone())?;
            if alone.own().is_ok_and(|own| own.verdict == Verdict::Pass) {
                return Ok(Self {
                    races_in: Some(grid.group_size()),
                    ..alone
                });
            }
        }
        settings.cancel.check()?;
        Ok(Self {
            program,
            kernel,
            launch,
            grid,
            ran,
            settings,
            races_in: None,
            leeway: OnceLock::new(),
        })
    }

    /// For a kernel of which there is only machine code.
    pub(super) fn without_reference(
        program: Arc<Program>,
        launch: Launch,
        settings: Settings,
    ) -> Result<Self> {
        let kernel = choose_kernel(&program.kernels, launch.kernel.as_deref())?.clone();
        let ran = Ran {
            result: Err(Stop::Unsupported("machine code".into())),
            laps: 0,
            events: Vec::new(),
        };
        Ok(Self {
            grid: launch.fit(&kernel)?,
            program,
            kernel,
            launch,
            ran,
            settings,
            races_in: None,
            leeway: OnceLock::new(),
        })
    }

    pub fn outputs(&self) -> Option<&Outputs> {
        self.ran.result.as_ref().ok()
    }

    /// The settings for compiled code, which is endless once it loops far more than the original.
    pub fn compiled_settings(&self) -> Settings {
        let most_laps = self
            .outputs()
            .map(|_| self.ran.laps.saturating_mul(200) + 200_000);
        Settings {
            strict: false,
            races: false,
            most_laps,
            ..self.settings.clone()
        }
    }

    fn leeway(&self) -> &Leeway {
        self.leeway.get_or_init(|| {
            let trial = |round| {
                reference::run(
                    &self.program,
                    &self.kernel,
                    &self.launch,
                    self.grid,
                    &Settings {
                        jitter: Some(round),
                        ..self.compiled_settings()
                    },
                )
                .result
                .ok()
            };
            let centre = self.outputs().cloned().unwrap_or_default();
            let trials = (0..TRIALS)
                .filter(|_| !centre.is_empty())
                .filter_map(trial)
                .filter(|trial| *trial != centre)
                .collect();
            Leeway { centre, trials }
        })
    }

    /// The verdict on the original itself.
    pub fn own(&self) -> Result<Judgement> {
        Ok(match &self.ran.result {
            Ok(outputs) => self.judge(outputs.clone(), false),
            Err(Stop::Endless(fault)) => bail!(
                "the kernel {} does not end: work-item {} {} {}; if it is only slow, raise --timeout",
                self.kernel.name,
                fault.work_item,
                fault.did,
                fault.place
            ),
            Err(stop) => stopped(stop, Verdict::Undefined, "reference"),
        })
    }

    /// If the kernel is undefined, no executor can be held to anything.
    pub fn excuse(&self) -> Option<Judgement> {
        matches!(self.ran.result, Err(Stop::Undefined(_)))
            .then(|| self.own().ok())
            .flatten()
    }

    /// Runs and judges compiled IR. If `lenient`, what the kernel may rightly give passes even
    /// where the launch states a tighter tolerance.
    pub fn try_compiled(&self, program: &Program, lenient: bool) -> Judgement {
        let kernel = program
            .kernels
            .iter()
            .find(|kernel| kernel.name == self.kernel.name);
        let Some(kernel) = kernel.filter(|kernel| self.launch.fit(kernel).is_ok()) else {
            return Judgement::new(
                Verdict::Unsupported,
                format!(
                    "at this step there is no kernel {} with the launch's arguments",
                    self.kernel.name
                ),
            );
        };
        match reference::run(
            program,
            kernel,
            &self.launch,
            self.grid,
            &self.compiled_settings(),
        )
        .result
        {
            Ok(outputs) => self.judge(outputs, lenient),
            // With no defined run of the original, the fault may as well be the kernel's.
            Err(stop) => stopped(
                &stop,
                if self.outputs().is_some() {
                    Verdict::Fail
                } else {
                    Verdict::Undefined
                },
                "reference",
            ),
        }
    }

    pub fn judge(&self, outputs: Outputs, lenient: bool) -> Judgement {
        let launch = &self.launch;
        if !launch.has_expectations() && self.outputs().is_none() {
            return Judgement {
                outputs: Some(outputs),
                ..Judgement::new(
                    Verdict::Unsupported,
                    "it ran, but no output is expected and the reference cannot give one",
                )
            };
        }
        let allowed = |mismatch: &Mismatch| {
            let expected = launch
                .buffers()
                .find(|(place, _)| *place == mismatch.argument)
                .and_then(|(_, buffer)| buffer.expected.as_ref());
            let open = lenient
                || expected.is_none_or(|expected| {
                    expected.tolerance.is_none() && mismatch.scalar.format().is_some()
                });
            open && mismatch.got.is_some_and(|got| {
                self.leeway().allows(mismatch, got)
                    && (lenient || self.leeway().allows(mismatch, mismatch.wanted))
            })
        };
        let (mut kept, mut wrong, mut excused) = (Vec::new(), 0u64, 0u64);
        for mismatch in mismatches(launch, &outputs, self.outputs()) {
            if allowed(&mismatch) {
                excused += 1;
            } else {
                wrong += 1;
                kept.extend((kept.len() < MOST_MISMATCHES).then_some(mismatch));
            }
        }
        let (passes, mut detail) = match (kept.first(), wrong) {
            (None, _) if excused > 0 => (
                true,
                format!("{excused} values differ only as rounding or the order of atomics may"),
            ),
            (None, _) => (true, String::new()),
            (Some(first), 1) => (false, first.to_string()),
            (Some(first), _) => (false, format!("{first}, and {} more", wrong - 1)),
        };
        if self.settings.wraps {
            detail += if detail.is_empty() { "" } else { "; " };
            detail += "an overflow within the builtin library was taken as hardware takes it";
        }
        if let Some(size) = self.races_in {
            detail += if detail.is_empty() { "" } else { "; " };
            detail += &format!(
                "no local size is given, and it was run in groups of 1: in groups of {size} it has a data race"
            );
        }
        if launch.expects_failure {
            detail = format!(
                "the test expects wrong outputs; {}",
                if passes { "they are right" } else { &detail }
            );
        }
        let verdict = if passes != launch.expects_failure {
            Verdict::Pass
        } else {
            Verdict::Fail
        };
        Judgement {
            verdict,
            detail,
            outputs: Some(outputs),
            mismatches: kept,
            fault: None,
        }
    }

    /// The launch, expecting what the reference gives.
    pub fn recorded(&self) -> Launch {
        let mut launch = Launch {
            local: Some(self.grid.local),
            ..self.launch.clone()
        };
        for (place, buffer) in launch.buffers_mut() {
            let written = |output: &&crate::exec::Output| {
                buffer
                    .initial
                    .as_ref()
                    .is_none_or(|data| data.bytes != output.bytes)
            };
            let read_only = self.kernel.parameters[place].passing
                == crate::llvm::program::Passing::Buffer { read_only: true };
            let output = self
                .outputs()
                .map(|outputs| &outputs[&place])
                .filter(|output| written(output) || buffer.expected.is_some() || !read_only);
            let scalar = buffer.element.scalar;
            let whole = output.filter(|output| {
                buffer
                    .element
                    .places(buffer.size)
                    .all(|index| output.get(scalar, index).is_some())
            });
            buffer.expected = whole.map(|output| {
                let ulps = scalar
                    .format()
                    .map(|_| self.leeway().widest(place, scalar))
                    .filter(|&ulps| ulps > 0);
                Expected {
                    bytes: output.bytes.clone(),
                    tolerance: ulps.map(Tolerance::Ulps),
                }
            });
        }
        launch
    }
}

pub(super) fn stopped(stop: &Stop, verdict: Verdict, executor: &str) -> Judgement {
    match stop {
        Stop::Undefined(fault) | Stop::Endless(fault) => Judgement {
            fault: Some((**fault).clone()),
            ..Judgement::new(verdict, fault.to_string())
        },
        Stop::Unsupported(what) => Judgement::new(
            Verdict::Unsupported,
            format!("the {executor} cannot run {what}"),
        ),
        Stop::Cancelled => Judgement::new(Verdict::Unsupported, "cancelled"),
    }
}
