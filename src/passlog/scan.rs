//! Dumps to steps: which pass ran on what, and whether the code differs from the last that was printed.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::banner::{Banner, When};
use super::body::{self, Form, Part};
use super::cut::{self, Dump};
use super::{PassLog, Version, ending};
use crate::failure::Failure;
use crate::llvm::protocol::{FunctionSummary, Mark, count_instructions};
use crate::step::{Change, Pass, Scope, Stage, Step, StepId};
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

/// A function's last whole print in one language.
#[derive(Clone, Copy)]
struct Print {
    version: Version,
    hash: u64,
    /// [`body::hash_of_code`], once it has been needed.
    code: Option<u64>,
    has_slots: bool,
    /// The count of changes to any function when it was printed. Any since may have renumbered metadata.
    epoch: u64,
}

struct Known {
    name: Arc<str>,
    /// Of IR and of MIR.
    prints: [Option<Print>; 2],
    is_machine: bool,
    is_gone: bool,
    /// Since its last whole print, a pass has changed some blocks, or deleted a loop.
    is_patched: bool,
    /// Its blocks, once some have been printed alone.
    blocks: Option<FxHashSet<u64>>,
}

struct Scanner<'a> {
    log: &'a PassLog,
    give: &'a mut dyn FnMut(Found),
    known: Vec<Known>,
    places: FxHashMap<Arc<str>, usize>,
    passes: FxHashMap<String, Vec<(Option<String>, Arc<Pass>)>>,
    /// The function of the last dump: loops and regions are printed without theirs.
    current: Option<usize>,
    stage: Stage,
    steps: u32,
    epoch: u64,
    /// A step of which only the dump before has come.
    begun: Option<Step>,
    /// Errors that were printed since the last dump, so by the next pass.
    errors: Vec<String>,
    has_new_manager: bool,
    /// The log is one of `-print-changed`, so each dump is of a change.
    only_changes: bool,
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
        let known = self.passes.get(banner.title).into_iter().flatten();
        if let Some((_, pass)) = known
            .into_iter()
            .find(|(name, _)| name.as_deref() == banner.name)
        {
            return pass.clone();
        }
        let pass = Arc::new(logged_pass(banner.title, banner.name, banner.legacy));
        let entry = self.passes.entry(banner.title.into()).or_default();
        entry.push((banner.name.map(str::to_owned), pass.clone()));
        pass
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

    fn place(&mut self, part: &Part, name: &str, code: &[u8]) -> usize {
        if let Some(&place) = self.places.get(name) {
            return place;
        }
        let (name, place): (Arc<str>, _) = (name.into(), self.known.len());
        (self.give)(Found::Function(FunctionSummary::new(
            &name,
            part.is_kernel,
            count_instructions(code).max(1),
        )));
        let mut versions = self.log.versions();
        versions.places.insert(name.clone(), place);
        versions.functions.push((name.clone(), Vec::new()));
        self.places.insert(name.clone(), place);
        self.known.push(Known {
            name,
            prints: [None; 2],
            is_machine: false,
            is_gone: false,
            is_patched: false,
            blocks: None,
        });
        place
    }

    /// Takes a dump for the code from the time that `since` steps have ended. `own` is the only function
    /// that can have changed.
    fn absorb(
        &mut self,
        dump: &Dump,
        parts: &[Part],
        since: u32,
        own: Option<&str>,
    ) -> Result<Mark> {
        let mut mark = Mark {
            exact: true,
            ..Mark::default()
        };
        let version = |span: std::ops::Range<usize>, form| Version {
            since,
            offset: dump.offset + span.start as u64,
            length: span.len() as u32,
            form,
        };
        let (mut present, has_seen_module) = (Vec::new(), !self.log.versions().modules.is_empty());
        for part in parts {
            let code = &dump.body[part.span.clone()];
            let place = match part
                .name
                .or(dump.banner.function.filter(|_| part.form == Form::Diff))
            {
                // LLVM 14 gives every function of a module's diff this name.
                Some("[module]") => None,
                Some(name) => Some(self.place(part, name, code)),
                None => self.current,
            };
            let Some(place) = place else {
                mark.exact = false;
                continue;
            };
            present.push(place);
            let is_seen = self.known[place].prints.iter().any(Option::is_some);
            if is_seen && own.is_some_and(|own| own != &*self.known[place].name) {
                continue;
            }
            if part.form != Form::InModule {
                self.current = Some(place);
            }
            let version = version(part.span.clone(), part.form);
            let was_patched = self.known[place].is_patched;
            let (changed, size) = match part.form {
                Form::Diff => {
                    self.known[place].prints = [None; 2];
                    (
                        code.split(|byte| *byte == b'\n')
                            .any(|line| matches!(line, [b'+' | b'-', ..])),
                        None,
                    )
                }
                Form::Blocks => (self.blocks_differ(place, code)?, None),
                _ => match self.differs(place, code, version)? {
                    true => (true, Some(count_instructions(code).max(1))),
                    false => (false, None),
                },
            };
            let known = &mut self.known[place];
            if changed || was_patched && part.form != Form::Blocks {
                self.log.versions().functions[place].1.push(version);
            }
            // Of a function's first print, there is no telling what the pass did.
            if !is_seen && !self.only_changes && !has_seen_module {
                mark.exact = false;
            } else if changed {
                // Some of the difference may be the doing of a pass that was not printed whole.
                mark.exact &= part.is_whole && (part.form == Form::Diff || !was_patched);
                mark.changes.push(Change {
                    function: known.name.clone(),
                    size,
                });
            }
        }
        if body::is_module(dump.body) {
            self.log
                .versions()
                .modules
                .push(version(0..dump.body.len(), Form::InModule));
        }
        if body::is_module(dump.body) && own.is_none() && !dump.is_last {
            present.sort_unstable();
            for (place, known) in self.known.iter_mut().enumerate() {
                if !known.is_gone && !known.is_machine && present.binary_search(&place).is_err() {
                    (known.is_gone, known.prints) = (true, [None; 2]);
                    self.log.versions().functions[place]
                        .1
                        .push(version(0..0, Form::InModule));
                    mark.changes.push(Change {
                        function: known.name.clone(),
                        size: Some(0),
                    });
                }
            }
        }
        mark.changed = !mark.changes.is_empty();
        self.epoch += u64::from(mark.changed);
        for &place in &present {
            let known = &mut self.known[place];
            if own.is_none_or(|own| own == &*known.name) {
                known.prints[usize::from(known.is_machine)]
                    .iter_mut()
                    .for_each(|print| print.epoch = self.epoch);
            }
        }
        Ok(mark)
    }

    /// Whether a whole function is other than it was when it was last printed in this language.
    fn differs(&mut self, place: usize, code: &[u8], version: Version) -> Result<bool> {
        let (known, machine) = (&mut self.known[place], version.form == Form::Machine);
        let mut new = Print {
            version,
            hash: body::hash(code),
            code: None,
            has_slots: machine && body::has_slot_indexes(code),
            epoch: self.epoch,
        };
        let differs = match known.prints[usize::from(machine)] {
            None => true,
            Some(old) if old.hash == new.hash => {
                new.code = old.code;
                false
            }
            // Nothing but the pass can have made the difference.
            Some(old)
                if old.version.form == version.form
                    && !old.has_slots
                    && !new.has_slots
                    && (machine || old.epoch == self.epoch && version.form != Form::InModule) =>
            {
                true
            }
            Some(old) => {
                new.code = Some(body::hash_of_code(code, version.form));
                new.code
                    != match old.code {
                        None => Some(body::hash_of_code(
                            &self.log.bytes(old.version)?,
                            version.form,
                        )),
                        known => known,
                    }
            }
        };
        known.prints[usize::from(machine)] = Some(new);
        if differs {
            (known.is_machine, known.is_gone) = (machine, false);
        }
        if differs || known.is_patched {
            (known.blocks, known.is_patched) = (None, false);
        }
        // The next compile in the log starts anew.
        if differs && !machine {
            known.prints[1] = None;
        }
        Ok(differs)
    }

    /// Whether any of some blocks is new to their function.
    fn blocks_differ(&mut self, place: usize, code: &[u8]) -> Result<bool> {
        let known = &mut self.known[place];
        let blocks = match &mut known.blocks {
            Some(blocks) => blocks,
            none => {
                let whole = known.prints[0]
                    .map(|print| self.log.bytes(print.version))
                    .transpose()?;
                none.insert(body::blocks(&whole.unwrap_or_default()).collect())
            }
        };
        let count = blocks.len();
        blocks.extend(body::blocks(code));
        known.is_patched |= blocks.len() > count;
        Ok(blocks.len() > count)
    }
}
