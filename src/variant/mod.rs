//! One compile, fully decided: input, toolchain, pipeline, target and options.

mod cards;
mod offload;
mod options;
mod pick;
mod recorded;
mod spell;
mod spir;
mod wanted;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::input::{Input, Kind};
use crate::llvm::protocol::{Code, Compile, FunctionSummary, Tool};
use crate::nearest::suggest;
use crate::pipeline::Pipeline;
use crate::step::Stage;
use crate::target::{Level, Target};
use crate::toolchain::{RoutedArgs, Toolchain};
use crate::worker::{Cancel, Limits};
pub use options::{Choice, Options, seconds};
pub use spell::{file_word, shell_line};

#[derive(Clone, Debug)]
pub struct Variant {
    pub input: Arc<Input>,
    pub toolchain: Arc<Toolchain>,
    pub pipeline: Arc<Pipeline>,
    pub target: Target,
    pub level: Level,
    /// OpenCL build options.
    pub options: Vec<String>,
    /// Where the headers are that came with the input.
    pub includes: Vec<PathBuf>,
    /// The builtin library that source is linked with.
    pub libclc: Option<PathBuf>,
    /// The middle end; empty for none.
    pub passes: String,
    /// Internalise all but the kernels before it.
    pub internalize: bool,
    pub llvm_args: RoutedArgs,
    /// Passes that are switched off; `passes` already lacks them. Set it with [`Self::without`].
    pub skip: Vec<String>,
    /// What `passes` was before any was switched off.
    pub unskipped: Option<String>,
    /// The last stage to run.
    pub until: Stage,
    /// For each stage; with none, it grows with the size of the stage's input.
    pub timeout: Option<Duration>,
    /// Bytes.
    pub memory: Option<u64>,
    /// What was picked for the user, and what they should know of it.
    pub notes: Vec<String>,
}

/// The error of switching off what is no optional pass of the compile.
#[derive(Debug)]
pub struct Required(String);

impl fmt::Display for Required {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.input.compiles() {
            return write!(f, "{}, not compiled", self.input.language());
        }
        write!(f, "{}, ", self.toolchain)?;
        if self.is_source() {
            write!(f, "{}, ", self.pipeline.name)?;
        }
        let Target { triple, cpu, .. } = &self.target;
        write!(
            f,
            "{triple}, {}, -{}",
            if cpu.is_empty() { "no cpu" } else { cpu },
            self.level
        )
    }
}

impl Variant {
    pub fn is_source(&self) -> bool {
        self.input.kind == Kind::Source
    }

    /// Whether no stage runs: the input is a listing or a log, and is only looked at.
    pub fn is_recorded(&self) -> bool {
        !self.input.kind.compiles()
    }

    /// The input as text, with no pass run.
    pub fn listing(&self, cancel: &Cancel) -> Result<Arc<str>> {
        Ok(match self.input.kind {
            Kind::Bitcode => self.toolchain.print(&self.input.code(), cancel)?.into(),
            _ => self.input.text.clone(),
        })
    }

    /// The same compile, stopped after `stage` at the latest.
    pub fn up_to(&self, stage: Stage) -> Self {
        Self {
            until: self.until.min(stage),
            ..self.clone()
        }
    }

    /// The same compile with every optional run of these passes switched off.
    pub fn without(&self, passes: &[String]) -> Result<Self> {
        let tree = self.toolchain.expand(&self.passes, &self.target)?;
        let named = |name: &str| passes.iter().any(|pass| pass == name);
        let kept: Vec<usize> = tree
            .leaves()
            .enumerate()
            .filter(|(_, leaf)| !named(leaf))
            .map(|(place, _)| place)
            .collect();
        let passes_left = if kept.len() == tree.leaves().count() {
            self.passes.clone()
        } else {
            tree.only(&kept)
        };
        let skip: Vec<String> = self.skip.iter().chain(passes).cloned().collect();
        let others: Vec<&String> = passes
            .iter()
            .filter(|pass| tree.leaves().all(|leaf| leaf != *pass))
            .collect();
        if !others.is_empty() {
            let optional = self
                .toolchain
                .optional_passes(&self.llc(self.input.code(), false))?;
            if let Some(wrong) = others.into_iter().find(|pass| !optional.contains(pass)) {
                let choices = tree.leaves().chain(optional.iter().map(String::as_str));
                bail!(Required(format!(
                    "'{wrong}' is no pass that this compile can do without{}",
                    suggest(wrong, choices)
                )));
            }
        }
        Ok(Self {
            passes: passes_left,
            skip,
            unskipped: self.unskipped.clone().or(Some(self.passes.clone())),
            ..self.clone()
        })
    }

    /// The same compile with a pass that was switched off back on.
    pub fn with(&self, pass: &str) -> Result<Self> {
        let mut whole = self.clone();
        let mut rest = std::mem::take(&mut whole.skip);
        rest.retain(|name| name != pass);
        whole.passes = whole.unskipped.take().unwrap_or(whole.passes);
        if rest.is_empty() {
            Ok(whole)
        } else {
            whole.without(&rest)
        }
    }

    /// For a stage whose input has this many bytes. A sound LLVM takes a hundredth of the time.
    pub fn limits(&self, bytes: usize) -> Limits {
        let time = self
            .timeout
            .unwrap_or(Duration::from_secs(30 + bytes as u64 / 2048));
        Limits {
            time,
            memory: self.memory,
        }
    }

    fn compile(&self, tool: Tool, code: Code, args: &[String], needs_program: bool) -> Compile {
        let mut args = args.to_vec();
        let skip = if matches!(tool, Tool::Llc { .. }) {
            self.skip.clone()
        } else {
            Vec::new()
        };
        if !self.is_source() {
            // What `opt` makes of such input needs the option too.
            args.extend(
                self.toolchain
                    .reading_args(&self.input.code())
                    .into_iter()
                    .filter(|arg| !self.llvm_args.llc.contains(arg)),
            );
        }
        Compile {
            tool,
            code,
            target: self.target.clone(),
            level: self.level,
            args,
            needs_program,
            skip,
        }
    }

    /// The middle end on `code`, which has these functions; `None` if there is none to run.
    pub fn opt(&self, code: Code, functions: &[FunctionSummary]) -> Option<Compile> {
        let kernels: Vec<&str> = functions
            .iter()
            .filter(|function| function.kernel)
            .map(|function| &*function.name)
            .collect();
        let mut args = self.llvm_args.opt.clone();
        let mut passes = self.passes.clone();
        // With no kernel, it would leave nothing.
        if self.internalize && !kernels.is_empty() {
            args.push(format!(
                "-internalize-public-api-list={}",
                kernels.join(",")
            ));
            passes.insert_str(
                0,
                if passes.is_empty() {
                    "internalize"
                } else {
                    "internalize,"
                },
            );
        }
        let text = self.until == Stage::Opt;
        (!passes.is_empty()).then(|| {
            self.compile(
                Tool::Opt { passes, text },
                code,
                &args,
                self.llvm_args.needs_opt,
            )
        })
    }

    /// The back end on `code`.
    pub fn llc(&self, code: Code, object: bool) -> Compile {
        self.compile(
            Tool::Llc { object },
            code,
            &self.llvm_args.llc,
            self.llvm_args.needs_llc,
        )
    }
}
