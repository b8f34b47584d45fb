//! Runs a variant's stages in turn, and fills in its index.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::checkpoints::Checkpoints;
use super::{Ending, Phase, Shared};
use crate::failure::stack::demangle;
use crate::failure::{Failure, Outcome};
use crate::frontend::{self, Action, Preprocess};
use crate::input::Kind;
use crate::llvm::protocol::{Code, Compile, FunctionSummary, Mark, Tool, Watch};
use crate::step::{Change, Pass, Scope, Stage, Step, StepId};
use crate::toolchain::{Finished, Progress};
use crate::variant::Variant;
use crate::worker::Cancelled;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub watch: Watch,
    /// If not, an object is emitted without first printing assembly.
    pub lists_steps: bool,
    /// If not, nothing is told of the functions that the front end made.
    pub describes: bool,
}

pub(super) fn drive(shared: &Shared, plan: Plan) {
    let result = Driver {
        shared,
        variant: &shared.variant,
        plan,
    }
    .run();
    let ending = match result {
        Ok(Some(output)) => {
            shared.products().output = Some(output.into());
            Ending::Done
        }
        Ok(None) => Ending::Failed,
        Err(error) if error.is::<Cancelled>() => Ending::Cancelled,
        Err(error) => Ending::Rejected(format!("{error:#}")),
    };
    shared.update(|index| index.ending = Some(ending));
    shared.grown.notify_all();
}

struct Driver<'a> {
    shared: &'a Shared,
    variant: &'a Variant,
    plan: Plan,
}

/// A stage's result: `None` if it failed.
type Made<T> = Result<Option<T>>;

impl Driver<'_> {
    fn run(&self) -> Made<Vec<u8>> {
        let Variant {
            toolchain,
            input,
            until,
            ..
        } = self.variant;
        let cancel = &self.shared.cancel;
        if self.variant.is_recorded() {
            return super::recorded::read(self.shared);
        }
        if *until == Stage::Pp {
            return self.clang(Action::Preprocess(Preprocess::default()));
        }
        let (mut code, mut functions) = (input.code(), Vec::new());
        if self.variant.is_source() {
            let Some(bitcode) = self.clang(Action::Linked)? else {
                return Ok(None);
            };
            code = Code::ir(input.name(), bitcode);
            self.shared.products().linked = Some(code.clone());
            if self.plan.describes {
                functions = toolchain.describe(&code, cancel)?.functions;
                self.linked(&functions);
            } else {
                functions = toolchain.kernels(&code, cancel)?;
            }
        } else if self.variant.internalize {
            functions = toolchain.kernels(&code, cancel)?;
        }
        if let Some(opt) = self
            .variant
            .opt(code.clone(), &functions)
            .filter(|_| *until >= Stage::Opt)
        {
            let Some(optimised) = self.phase(opt)?.output else {
                return Ok(None);
            };
            code = Code::ir(input.name(), optimised);
            if *until == Stage::Opt {
                return Ok(Some(code.bytes.to_vec()));
            }
        }
        match until {
            Stage::Ir | Stage::Opt if input.kind == Kind::Mir => Ok(Some(code.bytes.to_vec())),
            Stage::Ir | Stage::Opt => {
                // No pass has run that would have told of the functions.
                if !self.variant.is_source() && self.plan.lists_steps {
                    let functions = toolchain.describe(&code, cancel)?.functions;
                    self.shared.update(|index| index.add_functions(&functions));
                }
                Ok(Some(toolchain.print(&code, cancel)?.into_bytes()))
            }
            _ => self.back_end(code),
        }
    }

    /// A step on the whole module that no pass manager announces.
    fn begin(&self, stage: Stage, pass: Arc<Pass>) -> StepId {
        self.shared
            .update(|index| index.begin(Step::new(stage, pass, None, Scope::Module)))
    }

    fn end(&self, changes: Vec<Change>, time: Duration) {
        self.shared.update(|index| {
            index.end(
                Mark {
                    changed: true,
                    exact: true,
                    changes,
                },
                time,
            )
        });
    }

    fn fail(&self, failures: impl IntoIterator<Item = Failure>, step: StepId) {
        self.shared.update(|index| {
            let (stage, pass) = (index.step(step).stage, index.step(step).pass.clone());
            index
                .failures
                .extend(failures.into_iter().map(|failure| Failure {
                    stage,
                    step: Some(step),
                    pass: Some(pass.clone()),
                    ..failure
                }));
        });
    }

    /// One run of clang does all the source stages, so its time is the last step's that it begins.
    fn clang(&self, action: Action) -> Made<Vec<u8>> {
        let mut step = self.begin(Stage::Pp, Pass::named("preprocess"));
        if action == Action::Linked {
            self.end(Vec::new(), Duration::ZERO);
            step = self.begin(Stage::Ir, Pass::named("frontend"));
        }
        let started = Instant::now();
        let built = frontend::run(self.variant, action, &self.shared.cancel)?;
        if built.output.is_some() {
            self.end(Vec::new(), started.elapsed());
        }
        let only_errors = built
            .failures
            .iter()
            .all(|failure| failure.outcome == Outcome::Diagnostic);
        if self.plan.watch.checkpoints && only_errors && !built.log.is_empty() {
            match frontend::diagnostics(self.variant, &self.shared.cancel) {
                Ok(diagnostics) => self.shared.update(|index| index.diagnostics = diagnostics),
                Err(error) => self
                    .shared
                    .update(|index| index.notes.push(format!("{error:#}"))),
            }
        }
        self.shared
            .update(|index| index.log += if only_errors { &built.log } else { "" });
        self.fail(built.failures, step);
        Ok(built.output)
    }

    fn linked(&self, functions: &[FunctionSummary]) {
        let (undefined, defined): (Vec<_>, Vec<_>) =
            functions.iter().partition(|function| function.size == 0);
        // Mangled names, and those that the language reserves, are the library's.
        let is_builtin = |name: &str| {
            self.variant.libclc.is_some() && name.starts_with('_') && !name.starts_with("__clang")
        };
        let changes = defined.iter().map(|function| Change {
            function: function.name.clone(),
            size: Some(function.size),
        });
        let (library, own): (Vec<_>, Vec<_>) = changes.partition(|change| {
            is_builtin(&change.function) && !self.variant.input.text.contains(&*change.function)
        });
        self.shared.update(|index| {
            index.add_functions(functions);
            index.steps.last_mut().expect("the front end").changes = own;
        });
        if self.variant.libclc.is_some() {
            self.begin(Stage::Ir, Pass::named("link"));
            let changed = !library.is_empty();
            self.shared.update(|index| {
                index.end(
                    Mark {
                        changed,
                        exact: true,
                        changes: library,
                    },
                    Duration::ZERO,
                )
            });
        }
        if !undefined.is_empty() {
            let names: Vec<String> = undefined
                .iter()
                .map(|function| demangle(&function.name))
                .collect();
            let when = if self.variant.libclc.is_some() {
                "after linking libclc"
            } else {
                "with no builtin library"
            };
            self.shared.update(|index| {
                index
                    .notes
                    .push(format!("undefined {when}: {}", names.join(", ")))
            });
        }
    }

    /// Runs `opt` or `llc`. Failures that belong to none of its steps are left in the result.
    fn phase(&self, compile: Compile) -> Result<Finished> {
        let shared = self.shared;
        let limits = self.variant.limits(compile.code.bytes.len());
        let first = StepId(shared.index().steps.len() as u32);
        let checkpoints = Arc::new(Checkpoints::new(self.plan.watch.marks));
        shared.products().phases.push(Phase {
            compile: compile.clone(),
            limits,
            first,
            count: 0,
            checkpoints: checkpoints.clone(),
        });
        let mut finished = self.variant.toolchain.follow(
            &compile,
            self.plan.watch,
            limits,
            &shared.cancel,
            &mut |progress| match progress {
                Progress::Summary(summary) => {
                    shared.update(|index| index.add_functions(&summary.functions))
                }
                Progress::Begin(step) => shared.update(|index| {
                    index.begin(step);
                    shared
                        .products()
                        .phases
                        .last_mut()
                        .expect("just pushed")
                        .count += 1;
                }),
                Progress::End(mark, time) => shared.update(|index| {
                    let printed = index
                        .steps
                        .last()
                        .filter(|step| step.stage == Stage::Asm)
                        .and_then(|step| step.function.clone());
                    let assembly = |function| Mark {
                        changed: true,
                        exact: true,
                        changes: vec![Change {
                            function,
                            size: None,
                        }],
                    };
                    index.end(printed.map_or(mark, assembly), time);
                }),
                Progress::Optional { .. } => {}
                Progress::Checkpoint(checkpoint) => checkpoints.add(checkpoint),
            },
        )?;
        let placed = finished.failures.extract_if(.., |failure| {
            failure.step.is_some() || failure.stage != Stage::Asm
        });
        let placed: Vec<Failure> = placed
            .map(|failure| Failure {
                step: failure.step.map(|local| StepId(first.0 + local.0)),
                ..failure
            })
            .collect();
        shared.update(|index| {
            index.failures.extend(placed);
            index.log += &finished.log;
        });
        Ok(finished)
    }

    fn back_end(&self, code: Code) -> Made<Vec<u8>> {
        let variant = self.variant;
        let stops_early = variant.llvm_args.llc.iter().any(|arg| {
            ["stop-", "run-pass"]
                .iter()
                .any(|start| arg.trim_start_matches('-').starts_with(start))
        });
        let object = variant.until == Stage::Obj && !stops_early;
        let mut llc = variant.llc(code.clone(), object && !self.plan.lists_steps);
        if variant.until == Stage::Codegen && !stops_early {
            llc.args.push(self.stop_before_printer()?);
        }
        let prints = variant.until > Stage::Codegen && !stops_early;
        let emits_now = llc.tool == Tool::Llc { object: true };
        let finished = self.phase(llc)?;
        if let Some(text) = finished.output.as_ref().filter(|_| !emits_now) {
            self.shared.products().assembly = Some(String::from_utf8_lossy(text).into());
        }
        if prints && (finished.output.is_some() || !finished.failures.is_empty()) {
            // The printer's work on the module: its variables, its metadata, and the file.
            let step = self.begin(
                if emits_now { Stage::Obj } else { Stage::Asm },
                self.printer(),
            );
            if finished.output.is_some() {
                self.end(Vec::new(), Duration::ZERO);
            }
            self.fail(finished.failures, step);
        } else {
            self.shared
                .update(|index| index.failures.extend(finished.failures));
        }
        if finished.output.is_none() || !object || emits_now {
            return Ok(finished.output);
        }
        // The passes are the same, so this run is one step. Only the encoder can fail anew.
        let (step, started) = (self.begin(Stage::Obj, self.printer()), Instant::now());
        let limits = variant.limits(code.bytes.len());
        let finished = variant.toolchain.follow(
            &variant.llc(code, true),
            Watch::STEPS,
            limits,
            &self.shared.cancel,
            &mut |_| {},
        )?;
        if finished.output.is_some() {
            self.end(Vec::new(), started.elapsed());
        }
        self.fail(finished.failures, step);
        Ok(finished.output)
    }

    fn printer(&self) -> Arc<Pass> {
        let seen = self
            .shared
            .index()
            .steps
            .iter()
            .rev()
            .find(|step| step.stage == Stage::Asm)
            .map(|step| step.pass.clone());
        seen.or_else(|| {
            self.steps_of_an_empty_function()
                .ok()?
                .pop()
                .map(|step| step.pass)
        })
        .unwrap_or_else(|| Pass::named("asm-printer"))
    }

    fn steps_of_an_empty_function(&self) -> Result<Vec<Step>> {
        let steps = self
            .variant
            .toolchain
            .empty_steps(&self.variant.llc(self.variant.input.code(), false))?;
        Ok(steps.into_iter().map(|(step, _)| step).collect())
    }

    /// `llc` cannot be told to stop before its printer, only after the last pass that has a name.
    fn stop_before_printer(&self) -> Result<String> {
        let steps = self.steps_of_an_empty_function()?;
        let named = |step: &&Step| {
            step.stage == Stage::Codegen
                && step.machine
                && !step.pass.analysis
                && step.pass.name != step.pass.title
        };
        let last = &steps
            .iter()
            .rfind(named)
            .context("this back end cannot stop before its printer")?
            .pass
            .name;
        Ok(
            match steps.iter().filter(|step| step.pass.name == *last).count() {
                1 => format!("-stop-after={last}"),
                runs => format!("-stop-after={last},{}", runs - 1),
            },
        )
    }
}
