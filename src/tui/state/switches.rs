//! Putting a changed variant in place of the one in view: with a pass switched off or on again, or
//! with the stock programs. What decides each is asked of LLVM, in a job.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::State;
use crate::trace::{Stage, StepId};
use crate::triage::overruling;
use crate::tui::keymap::Command;
use crate::tui::overlays::{Choice, Picker};
use crate::variant::{Required, Variant};

impl State {
    /// Compiles again without any run of the pass of `step`.
    pub fn switch_off(&mut self, step: Option<StepId>) {
        if self.variant().is_recorded() {
            return self.say("this is not compiled here, so no pass can be switched off");
        }
        let step = step.map(|step| self.trace.index().step(step).clone());
        let Some(step) = step.filter(|step| step.stage > Stage::Ir) else {
            return self.say("go to a step of opt or codegen, and its pass can be switched off");
        };
        let (variant, name) = (self.variant().clone(), step.pass.name.clone());
        if variant.skip.contains(&name) {
            return self.say(format!(
                "{name} is off already, and this run of it is required"
            ));
        }
        self.switch(move || {
            let without = match variant.without(std::slice::from_ref(&name)) {
                Err(error) if error.is::<Required>() => {
                    bail!("{name} is required, so it cannot be switched off")
                }
                other => other?,
            };
            let back = Command::SwitchOn.key();
            Ok((without, format!("{name} is off; {back} puts it back")))
        });
    }

    fn switch_on(&mut self, name: &str) {
        let (variant, name) = (self.variant().clone(), name.to_owned());
        self.switch(move || Ok((variant.with(&name)?, format!("{name} is on again"))));
    }

    /// Switches the one pass that is off on again, or asks which.
    pub fn choose_switch_on(&mut self) {
        let choice = |name: &String| {
            let name = name.clone();
            Choice::new(name.clone(), "off", move |state| state.switch_on(&name))
        };
        match &self.variant().skip.clone()[..] {
            [] => self.say("no pass is switched off"),
            [only] => self.switch_on(only),
            several => {
                let choices = several.iter().map(choice).collect();
                self.show(Picker::new("Switch a pass on again", choices, 0));
            }
        }
    }

    /// A crash that only `opt` or `llc` has is shown all the same, as `triage` shows it.
    pub(super) fn switch_if_overruled(&mut self) {
        let trace = self.trace.clone();
        self.switching = self.jobs.start(move |cancel, give| {
            if let Ok(Some(stock)) = overruling(&trace, cancel) {
                give(Ok((
                    stock,
                    "opt or llc crashes on this, so they now compile it".into(),
                )));
            }
        });
    }

    fn switch(&mut self, make: impl FnOnce() -> Result<(Variant, String)> + Send + 'static) {
        self.switching = self.jobs.start(|_, give| give(make()));
    }

    /// Opens the first of the variants of another program.
    pub fn open_program(&mut self, make: impl FnOnce() -> Result<Vec<Variant>> + Send + 'static) {
        self.opening = self.jobs.start(|_, give| give(make()));
    }

    pub(super) fn finish_opening(&mut self) -> bool {
        match self.opening.poll() {
            Some(Ok(variants)) => {
                self.variants = variants.into_iter().map(Arc::new).collect();
                self.open(self.variants[0].clone());
                self.reveal(Command::ShowCode);
            }
            Some(Err(error)) => self.say(format!("{error:#}")),
            None => return false,
        }
        true
    }

    pub(super) fn finish_switch(&mut self) -> bool {
        match self.switching.poll() {
            Some(Ok((variant, said))) => {
                let (old, new) = (self.variant().clone(), Arc::new(variant));
                let listed = self.variants.iter_mut().find(|own| Arc::ptr_eq(own, &old));
                listed.into_iter().for_each(|own| *own = new.clone());
                self.open(new);
                self.say(said);
            }
            Some(Err(error)) => self.say(format!("{error:#}")),
            None => return false,
        }
        true
    }
}
