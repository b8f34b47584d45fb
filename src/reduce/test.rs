//! The question put to each IR candidate.

use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::failure::Outcome;
use crate::llvm::protocol::Code;
use crate::oracle::{Recipe, Script, Symptom};
use crate::toolchain::Editor;
use crate::worker::Cancel;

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
    recipes: RwLock<Vec<Recipe>>,
    symptom: Symptom,
    hangs: bool,
    /// How long a candidate may run.
    leash: Arc<RwLock<Duration>>,
}

impl Fails {
    pub fn new(
        recipes: Vec<Recipe>,
        symptom: Symptom,
        outcome: Outcome,
        leash: Arc<RwLock<Duration>>,
    ) -> Self {
        Self {
            recipes: recipes.into(),
            symptom,
            hangs: outcome == Outcome::Hang,
            leash,
        }
    }

    fn leashed(&self, mut recipe: Recipe) -> Recipe {
        let leash = *self.leash.read().expect("no holder panics");
        recipe.limits.time = recipe.limits.time.min(leash);
        recipe
    }
}

impl Test for Fails {
    fn shows(&self, code: &Code, _: &Editor, cancel: &Cancel) -> Result<bool> {
        let started = Instant::now();
        for recipe in self.recipes.read().expect("no holder panics").iter() {
            match self.leashed(recipe.with_code(code.clone())).run(cancel) {
                Ok(finished) if self.symptom.leads(&finished.failures) => {}
                _ => return Ok(cancel.check().map(|()| false)?),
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
        for recipe in self.recipes.write().expect("no holder panics").iter_mut() {
            *recipe = self.leashed(recipe.clone()).warmed(best, editor, cancel)?;
        }
        Ok(())
    }
}
