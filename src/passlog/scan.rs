//! Dumps to steps: which pass ran on what, and whether the code differs from the last that was printed.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::banner::{Banner, When};
use super::body::{self, Form, Part};
use super::cut::{self, Dump};
use super::history::Known;
use super::{PassLog, ending};
use crate::failure::Failure;
use crate::llvm::protocol::{FunctionSummary, Mark};
use crate::step::{Pass, Scope, Stage, Step, StepId};
use crate::toolchain::logged_pass;
use crate::worker::Cancel;

/// The legacy manager runs the middle end too, up to LLVM 14. These passes are only ever the back end's.
const BACK_END: [&str; 8] = [
    "Pre-ISel Intrinsic Lowering",
    "AMDGPU Remove Incompatible Functions",
    "AMDGPU Lower Intrinsics",
    "Expand large div/rem",
    "Expand Atomic instructions",
    "AMDGPU IR optimizations",
    "CodeGen Prepare",
    "Structurize control flow",
];

pub enum Found {
    Function(FunctionSummary),
    /// With no mark, it never ended.
    Step(Step, Option<Mark>),
    Failure(Failure),
    Note(String),
}

pub(super) struct Scanner<'a> {
    pub log: &'a PassLog,
    pub give: &'a mut dyn FnMut(Found),
    pub known: Vec<Known>,
    pub places: FxHashMap<Arc<str>, usize>,
    /// By the title and the name in their banners.
    passes: FxHashMap<String, Arc<Pass>>,
    /// The function of the last dump: loops and regions are printed without theirs.
    pub current: Option<usize>,
    stage: Stage,
    steps: u32,
    pub epoch: u64,
    /// A step of which only the dump before has come.
    begun: Option<Step>,
    /// Errors that were printed since the last dump, so by the next pass.
    errors: Vec<String>,
    has_new_manager: bool,
    /// The log is one of `-print-changed`, so each dump is of a change.
    pub only_changes: bool,
}

impl PassLog {
    /// Reads the log, and tells of each step as soon as its text can be had.
    pub fn scan(&self, cancel: &Cancel, give: &mut dyn FnMut(Found)) -> Result<()> {
        let mut scanner = Scanner {
            log: self,
            give,
            known: Vec::new(),
            places: FxHashMap::default(),
            passes: FxHashMap::default(),
            current: None,
            stage: Stage::Opt,
            steps: 0,
            epoch: 0,
            begun: None,
            errors: Vec::new(),
            has_new_manager: false,
            only_changes: false,
        };
        cut::dumps(&self.file, &mut |dump| {
            cancel.check()?;
            scanner.dump(&dump)
        })
    }
}

impl Scanner<'_> {
    fn dump(&mut self, dump: &Dump) -> Result<()> {
        let when = dump.banner.when;
        self.only_changes |= matches!(when, When::Start | When::Unchanged);
        let has_code = matches!(when, When::Start | When::Before | When::After);
        let parts = if has_code {
            body::parts(dump.body, self.only_changes)
        } else {
            Vec::new()
        };
        match when {
            When::Nothing => {}
            When::Start => drop(self.absorb(dump, &parts, self.steps, None)?),
            When::Before => {
                // With no dump after a pass, what goes into the next is the only sign of what it did.
                let earlier = self.begun.take();
                let mut mark = self.absorb(
                    dump,
                    &parts,
                    self.steps + u32::from(earlier.is_some()),
                    None,
                )?;
                if let Some(step) = earlier {
                    mark.changes
                        .retain(|change| step.concerns(&change.function));
                    (mark.changed, mark.exact) = (!mark.changes.is_empty(), false);
                    self.end(step, Some(mark));
                }
                self.begun = Some(self.step(dump, &parts));
            }
            When::After | When::Unchanged | When::Deleted => {
                let step = self.step(dump, &parts);
                if let Some(other) = self
                    .begun
                    .take()
                    .filter(|begun| begun.pass.title != step.pass.title)
                {
                    self.end(other, Some(Mark::default()));
                }
                let own = step.function.clone().filter(|_| !step.scope.is_wide());
                let mut mark = self.absorb(dump, &parts, self.steps + 1, own.as_deref())?;
                if when == When::Deleted {
                    mark.changed = true;
                    self.current
                        .iter()
                        .for_each(|&place| self.known[place].is_patched = true);
                }
                mark.changed |= when == When::After && self.only_changes && !dump.banner.legacy;
                mark.exact &= when == When::Unchanged || !parts.is_empty();
                self.end(step, Some(mark));
            }
        }
        let rest = &dump.body[parts.last().map_or(0, |part| part.span.end)..];
        if rest.len() > 8 && !body::is_module(dump.body) || dump.is_last {
            let errors = rest
                .split(|byte| *byte == b'\n')
                .filter_map(|line| line.strip_prefix(b"error: "));
            self.errors
                .extend(errors.map(|error| String::from_utf8_lossy(error).into_owned()));
        }
        if dump.is_last {
            self.finish(
                &String::from_utf8_lossy(rest),
                parts.iter().all(|part| part.is_whole),
            );
        }
        Ok(())
    }

    fn pass(&mut self, banner: &Banner) -> Arc<Pass> {
        let key = [banner.title, banner.name.unwrap_or_default()].join("\n");
        let new = || logged_pass(banner.title, banner.name, banner.legacy).into();
        self.passes.entry(key).or_insert_with(new).clone()
    }

    fn name(&self, name: &str) -> Arc<str> {
        self.places
            .get_key_value(name)
            .map_or_else(|| name.into(), |(known, _)| known.clone())
    }

    fn step(&mut self, dump: &Dump, parts: &[Part]) -> Step {
        let banner = &dump.banner;
        let first = parts.first();
        // Of the legacy manager's passes, -print-changed reports only those on MIR.
        let machine = first.is_some_and(|part| part.form == Form::Machine)
            || banner.legacy && banner.function.is_some();
        self.has_new_manager |= !banner.legacy;
        if machine || banner.legacy && (self.has_new_manager || BACK_END.contains(&banner.title)) {
            self.stage = Stage::Codegen;
        }
        let scope = banner.scope.clone().unwrap_or_else(|| match parts {
            [] if banner.when == When::Deleted && banner.title.contains("Loop") => {
                Scope::Loop(String::new())
            }
            [] if machine => Scope::Function,
            [only]
                if only.form == Form::Blocks && dump.body.trim_ascii_start().starts_with(b"; ") =>
            {
                Scope::Loop(String::new())
            }
            [only] if only.form == Form::Blocks => Scope::Region(String::new()),
            [only] if only.form != Form::InModule => Scope::Function,
            _ => Scope::Module,
        });
        let function = match banner.function.or(first.and_then(|part| part.name)) {
            _ if scope == Scope::Module => None,
            Some(name) if banner.function.is_some() || !matches!(scope, Scope::Loop(_)) => {
                Some(self.name(name))
            }
            _ => self.current.map(|place| self.known[place].name.clone()),
        };
        if let Some(&place) = function.as_ref().and_then(|name| self.places.get(name)) {
            self.current = Some(place);
        }
        Step {
            machine,
            ..Step::new(self.stage, self.pass(banner), function, scope)
        }
    }

    fn end(&mut self, step: Step, mark: Option<Mark>) {
        let errors = std::mem::take(&mut self.errors).into_iter();
        let failures = Vec::from_iter(
            errors.map(|error| self.at(&step, Failure::diagnostic(step.stage, &error))),
        );
        (self.give)(Found::Step(step, mark));
        failures
            .into_iter()
            .for_each(|failure| (self.give)(Found::Failure(failure)));
        self.steps += 1;
    }

    fn at(&self, step: &Step, failure: Failure) -> Failure {
        Failure {
            stage: step.stage,
            step: Some(StepId(self.steps)),
            pass: Some(step.pass.clone()),
            function: failure.function.clone().or(step.function.clone()),
            ..failure
        }
    }

    fn finish(&mut self, printed: &str, is_whole: bool) {
        let Some(death) = ending::death(self.stage, printed) else {
            if !is_whole {
                (self.give)(Found::Note(
                    "the log is cut off in the middle of its last dump".into(),
                ));
            }
            if let Some(step) = self.begun.take() {
                self.end(step, Some(Mark::default()));
            }
            return;
        };
        let step = self.begun.take().unwrap_or_else(|| {
            let pass = death.pass.as_ref().map_or_else(
                || Pass::named("(not logged)"),
                |(title, legacy)| logged_pass(title, None, *legacy).into(),
            );
            let function = death.failure.function.clone();
            let known = function.as_ref().and_then(|name| self.places.get(name));
            let scope = if function.is_some() {
                Scope::Function
            } else {
                Scope::Module
            };
            let stage = if pass.name.ends_with("-isel") {
                Stage::Codegen
            } else {
                self.stage
            };
            Step {
                machine: known.is_some_and(|&place| self.known[place].is_machine),
                ..Step::new(stage, pass, function, scope)
            }
        });
        let failure = self.at(&step, death.failure);
        self.end(step, None);
        (self.give)(Found::Failure(failure));
    }
}
