//! What the user asks of a run: which launches, on what, and under which checks.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{Builder, Executor};
use crate::exec::reference::Settings;
use crate::input::Input;
use crate::launch::{Launch, Recipe, Suite, choose_kernel};
use crate::llvm::program::Kernel;
use crate::trace::Selector;
use crate::worker::Cancel;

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
    /// Every launch, with the usual checks, and no executor yet.
    pub fn new(timeout: Option<Duration>, cancel: &Cancel) -> Self {
        let checks = Checks {
            ignore_races: false,
            timeout,
            cancel: cancel.clone(),
        };
        Self {
            checks,
            ..Self::default()
        }
    }

    /// The launches of a file that are asked for.
    pub(super) fn launches(&self, suite: &Suite, kernels: &[Kernel]) -> Result<Vec<Launch>> {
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
    pub(super) fn wanted<'a>(&self, kernels: &'a [Kernel]) -> Result<Vec<&'a Kernel>> {
        match self.recipe.kernel.as_deref() {
            Some(name) => Ok(vec![choose_kernel(kernels, Some(name))?]),
            None => Ok(kernels.iter().collect()),
        }
    }
}

pub(super) fn about(suite: &Suite, launch: &Launch) -> String {
    format!("{}, test '{}'", suite.path.display(), launch.name)
}
