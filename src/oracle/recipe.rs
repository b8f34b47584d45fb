//! The runs of `opt` and `llc` that lead from a module to a failure.

use std::sync::Arc;

use anyhow::Result;

use super::{Oracle, Verdict};
use crate::failure::{Failure, Outcome};
use crate::frontend::{self, Action};
use crate::llvm::protocol::{Code, Compile, Probe, Tool};
use crate::step::{Scope, Stage};
use crate::toolchain::{Editor, Finished, Toolchain};
use crate::trace::Trace;
use crate::worker::{Cancel, Cancelled, Limits};

#[derive(Clone, Debug)]
pub struct Recipe {
    pub toolchain: Arc<Toolchain>,
    /// `opt`, `llc`, or both in turn. Only the first one's code counts.
    pub compiles: Vec<Compile>,
    pub limits: Limits,
    /// Where its back end may stop, if it has not failed by then.
    pub until: Option<Probe>,
}

impl Recipe {
    /// All that a trace ran after the front end; `None` if that is nothing.
    pub fn whole(trace: &Trace) -> Option<Self> {
        let phases = trace.phases();
        let limits = phases
            .iter()
            .map(|phase| phase.limits)
            .max_by_key(|limits| limits.time)?;
        let mut compiles: Vec<Compile> = phases.into_iter().map(|phase| phase.compile).collect();
        if trace
            .index()
            .steps
            .last()
            .is_some_and(|step| step.stage == Stage::Obj)
        {
            compiles.last_mut()?.tool = Tool::Llc { object: true };
        }
        Some(Self {
            toolchain: trace.variant().toolchain.clone(),
            compiles,
            limits,
            until: None,
        })
    }

    /// Only the run in which `failure` happened; `None` for one of the front end.
    pub fn failing(trace: &Trace, failure: &Failure) -> Option<Self> {
        Some(
            Self::whole(trace)
                .filter(|_| failure.stage > Stage::Ir)?
                .last(),
        )
    }

    /// Only its last run, on the code that this had in the trace.
    pub fn last(&self) -> Self {
        let mut recipe = self.clone();
        recipe.compiles.drain(..recipe.compiles.len() - 1);
        recipe
    }

    pub fn code(&self) -> &Code {
        &self.compiles[0].code
    }

    pub fn with_code(&self, code: Code) -> Self {
        let mut recipe = self.clone();
        recipe.compiles[0].code = code;
        recipe
    }

    /// The passes of its middle end.
    pub fn passes(&self) -> Option<&str> {
        if let Tool::Opt { passes, .. } = &self.compiles[0].tool {
            Some(passes)
        } else {
            None
        }
    }

    pub fn with_passes(&self, new: &str) -> Self {
        let mut recipe = self.clone();
        if let Compile {
            tool: Tool::Opt { passes, .. },
            args,
            ..
        } = &mut recipe.compiles[0]
        {
            new.clone_into(passes);
            args.retain(|arg| new.contains("internalize") || !Compile::is_public_list(arg));
        }
        recipe
    }

    /// The same, but once its back end is past the pass in which `trace` met `symptom`, it gives up.
    /// That tells whether the failure shows, and not whether a later one does.
    pub fn hasty(&self, trace: &Trace, symptom: &Failure) -> Self {
        let index = trace.index();
        let until = symptom.step.and_then(|id| {
            let step = index.step(id);
            let runs = index.steps[..=id.index()].iter().filter(|other| {
                other.pass.title == step.pass.title && other.function == step.function
            });
            let known = step.stage == Stage::Codegen
                && step.scope == Scope::Function
                && symptom.outcome != Outcome::InvalidIr;
            known.then(|| Probe::Until {
                title: step.pass.title.clone(),
                runs: runs.count() as u32,
            })
        });
        Self {
            until,
            ..self.clone()
        }
    }

    /// The same, but quicker to start on modules like `like`.
    pub fn warmed(&self, like: &Code, editor: &Editor, cancel: &Cancel) -> Result<Self> {
        let mut recipe = self.clone();
        if let Some(sample) = editor.sample(like)? {
            recipe.toolchain =
                self.toolchain
                    .warmed(&self.compiles, &sample, self.limits, cancel)?;
        }
        Ok(recipe)
    }

    /// Runs the compiles from the `first`, which gets `code`, until one fails.
    pub fn run_from(&self, first: usize, code: Code, cancel: &Cancel) -> Result<Finished> {
        let compile = Compile {
            code,
            ..self.compiles[first].clone()
        };
        let is_llc = matches!(compile.tool, Tool::Llc { .. });
        let until = self.until.clone().filter(|_| is_llc);
        let finished = self
            .toolchain
            .try_until(&compile, until, self.limits, cancel)?;
        self.carry_on(first, finished, cancel)
    }

    /// Runs what is left after the compile at `place` has `finished`.
    pub fn carry_on(&self, place: usize, finished: Finished, cancel: &Cancel) -> Result<Finished> {
        match finished.output {
            Some(output) if place + 1 < self.compiles.len() => {
                self.run_from(place + 1, Code::ir(&self.code().name, output), cancel)
            }
            _ => Ok(finished),
        }
    }

    pub fn run(&self, cancel: &Cancel) -> Result<Finished> {
        self.run_from(0, self.code().clone(), cancel)
    }

    pub fn verdict(&self, oracle: &dyn Oracle, cancel: &Cancel) -> Result<Verdict> {
        verdict(self.run(cancel), oracle, cancel)
    }

    /// The same on only `function`, or on it and its callees, if the failure then stays.
    pub fn focused(
        &self,
        function: &str,
        oracle: &dyn Oracle,
        cancel: &Cancel,
    ) -> Result<Option<Self>> {
        let Ok(editor) = Editor::new(&self.toolchain, self.code(), cancel) else {
            return Ok(None);
        };
        self.focused_by(function, &editor, |recipe| {
            Ok((recipe.verdict(oracle, cancel)? == Verdict::Same).then_some(recipe))
        })
    }

    /// What `check` first makes of the same on only `function`, or on it and its callees.
    pub fn focused_by<T>(
        &self,
        function: &str,
        editor: &Editor,
        check: impl Fn(Self) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        // The middle end inlines, so there the callees are part of the function.
        let inlines = self
            .passes()
            .is_some_and(|passes| passes.contains("default<"));
        let mut tried = None;
        for callees in [false, true].into_iter().skip(inlines.into()) {
            if let Some((code, size)) = editor.focus(self.code(), function, callees)?
                && tried.replace(size) != Some(size)
            {
                let mut recipe = self.with_code(code);
                let args = recipe.compiles[0].args.iter_mut();
                args.filter(|arg| Compile::is_public_list(arg))
                    .for_each(|list| *list += &format!(",{function}"));
                if let Some(made) = check(recipe)? {
                    return Ok(Some(made));
                }
            }
        }
        Ok(None)
    }

    /// The stock commands, each piped into the next, as words.
    pub fn commands(&self, input: &str) -> Vec<Vec<String>> {
        let ends = |place: usize| {
            (
                if place == 0 { input } else { "-" },
                if place + 1 == self.compiles.len() {
                    "/dev/null"
                } else {
                    "-"
                },
            )
        };
        self.compiles
            .iter()
            .enumerate()
            .map(|(place, compile)| {
                self.toolchain
                    .command(compile, ends(place).0, ends(place).1)
            })
            .collect()
    }

    /// The stock commands that do what `trace` did, from the input as the user has it.
    pub fn stock_command(trace: &Trace) -> String {
        let (input, commands) = (&trace.variant().input, Self::stock_commands(trace));
        if !input.record.extracted || commands.is_empty() {
            return commands;
        }
        let extract = ["phiscope".into(), "extract".into(), input.name()];
        format!("{} | {commands}", super::shell_words(&extract))
    }

    fn stock_commands(trace: &Trace) -> String {
        let (variant, recipe) = (trace.variant(), Self::whole(trace));
        let input = frontend::source_argument(variant);
        if !variant.is_source() {
            return recipe
                .map(|recipe| recipe.command_line(&input))
                .unwrap_or_default();
        }
        let ends = [
            input,
            "-o".into(),
            if recipe.is_some() { "-" } else { "/dev/null" }.into(),
        ];
        let clang: Vec<String> = [variant.toolchain.typed_name("clang")]
            .into_iter()
            .chain(frontend::arguments(variant, Action::Linked))
            .chain(ends)
            .collect();
        [super::shell_words(&clang)]
            .into_iter()
            .chain(recipe.map(|recipe| recipe.command_line("-")))
            .collect::<Vec<_>>()
            .join(" | ")
    }

    /// Its stock commands as one line for a shell.
    pub fn command_line(&self, input: &str) -> String {
        self.commands(input)
            .iter()
            .map(|words| super::shell_words(words))
            .collect::<Vec<_>>()
            .join(" | ")
    }
}

/// A candidate that LLVM turns down is neither good nor bad.
pub fn verdict(
    finished: Result<Finished>,
    oracle: &dyn Oracle,
    cancel: &Cancel,
) -> Result<Verdict> {
    match finished {
        Ok(finished) => oracle.judge(&finished, cancel),
        Err(error) if error.is::<Cancelled>() => Err(error),
        Err(error) => Ok(Verdict::Other(format!("{error:#}"))),
    }
}
