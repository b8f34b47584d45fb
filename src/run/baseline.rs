//! One launch with what the reference made of the IR before any pass: the measure of all other runs.

use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::Verdict;
use crate::exec::compare::Leeway;
use crate::exec::reference::{self, Ran, Settings};
use crate::exec::{Fault, Kind, Outputs, Stop};
use crate::launch::{Grid, Launch, choose_kernel};
use crate::llvm::program::{Kernel, Program};

/// How many times the kernel is run with other roundings, once something differs.
const TRIALS: u32 = 8;

pub struct Baseline {
    pub program: Arc<Program>,
    pub kernel: Kernel,
    pub launch: Launch,
    pub grid: Grid,
    pub ran: Ran,
    pub(super) settings: Settings,
    /// It is run in groups of one, because it races in groups of this size.
    pub(super) races_in: Option<u64>,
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

    /// The same kernel in a later form of the program, if it still takes the launch's arguments.
    pub(super) fn kernel_in<'a>(&self, program: &'a Program) -> Option<&'a Kernel> {
        let mut kernels = program.kernels.iter();
        kernels.find(|kernel| kernel.name == self.kernel.name && self.launch.fit(kernel).is_ok())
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

    pub(super) fn leeway(&self) -> &Leeway {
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
}
