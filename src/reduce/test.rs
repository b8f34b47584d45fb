//! The question put to each IR candidate.

use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::failure::Outcome;
use crate::llvm::edit::{Edit, Reduction};
use crate::llvm::protocol::{Code, Probe, Tool, Watch};
use crate::oracle::{Recipe, Script, Symptom};
use crate::toolchain::{Editor, Warm};
use crate::worker::{Cancel, Cancelled, Limits};

pub trait Test: Sync {
    /// Whether the candidate still shows the problem.
    fn shows(&self, code: &Code, editor: &Editor, cancel: &Cancel) -> Result<bool>;

    /// A chance to get ready for candidates that are like `best`.
    fn prepare(&self, _best: &Code, _editor: &Editor, _cancel: &Cancel) -> Result<()> {
        Ok(())
    }
}

impl Test for Script {
    fn shows(&self, code: &Code, editor: &Editor, cancel: &Cancel) -> Result<bool> {
        self.accepts(&editor.text(code)?.bytes, cancel)
    }
}

/// The candidate must fail in the same way under each of some recipes.
pub(super) struct Fails {
    recipes: RwLock<Vec<(Recipe, Vec<Warm>)>>,
    symptom: Symptom,
    /// Where a candidate's back end can stop if it has not failed by then.
    until: Option<Probe>,
    hangs: bool,
    /// How long a candidate may run.
    leash: Arc<RwLock<Duration>>,
}

impl Fails {
    pub fn new(
        recipes: Vec<Recipe>,
        symptom: Symptom,
        outcome: Outcome,
        until: Option<Probe>,
        leash: Arc<RwLock<Duration>>,
    ) -> Self {
        let hangs = outcome == Outcome::Hang;
        let cold = |recipe: Recipe| {
            (
                recipe.clone(),
                recipe.compiles.iter().map(Warm::cold).collect(),
            )
        };
        Self {
            recipes: RwLock::new(recipes.into_iter().map(cold).collect()),
            symptom,
            until,
            hangs,
            leash,
        }
    }

    pub fn limits(&self, recipe: &Recipe) -> Limits {
        Limits {
            time: recipe
                .limits
                .time
                .min(*self.leash.read().expect("no holder panics")),
            ..recipe.limits
        }
    }

    fn fails_under(
        &self,
        recipe: &Recipe,
        workers: &[Warm],
        code: &Code,
        cancel: &Cancel,
    ) -> Result<bool> {
        let mut code = code.clone();
        for worker in workers {
            let probe = self
                .until
                .clone()
                .filter(|_| matches!(worker.compile().tool, Tool::Llc { .. }));
            let finished = match worker.run(
                &recipe.toolchain,
                code.clone(),
                probe.unwrap_or(Probe::Follow(Watch::STEPS)),
                self.limits(recipe),
                cancel,
            ) {
                Err(error) if !error.is::<Cancelled>() => return Ok(false),
                finished => finished?,
            };
            match finished.output {
                Some(output) => code = Code::ir(code.name, output),
                None => return Ok(self.symptom.leads(&finished.failures)),
            }
        }
        Ok(false)
    }
}

impl Test for Fails {
    fn shows(&self, code: &Code, _: &Editor, cancel: &Cancel) -> Result<bool> {
        let started = Instant::now();
        for (recipe, workers) in self.recipes.read().expect("no holder panics").iter() {
            if !self.fails_under(recipe, workers, code, cancel)? {
                return Ok(false);
            }
        }
        // A later candidate is smaller, so one that takes far longer than this has hung.
        if !self.hangs {
            let mut leash = self.leash.write().expect("no holder panics");
            *leash = (*leash).min(Duration::from_secs(1) + started.elapsed() * 20);
        }
        Ok(true)
    }

    fn prepare(&self, best: &Code, editor: &Editor, cancel: &Cancel) -> Result<()> {
        // One instruction of the real thing has its attributes, and is most unlikely to fail.
        let Ok((sample, _)) = editor
            .edit(best, Edit::Reduce(Reduction::StraightWindow, 0..1))?
            .result
        else {
            return Ok(());
        };
        let Ok((sample, _)) = editor
            .edit(&sample, Edit::Reduce(Reduction::Functions, 1..u32::MAX))?
            .result
        else {
            return Ok(());
        };
        for (recipe, workers) in self.recipes.write().expect("no holder panics").iter_mut() {
            let warm = |compile| {
                Warm::new(
                    &recipe.toolchain,
                    compile,
                    sample.clone(),
                    self.limits(recipe),
                    cancel,
                )
            };
            *workers = recipe.compiles.iter().map(warm).collect::<Result<_>>()?;
        }
        Ok(())
    }
}
