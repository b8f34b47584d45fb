//! A program with its launches, and its code at the steps of its compile.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::failure::worst;
use crate::frontend::{self, Action};
use crate::input::{Input, Kind};
use crate::launch::{Source, Suite};
use crate::llvm::program::{Lowering, Program};
use crate::llvm::protocol::Code;
use crate::step::Stage;
use crate::trace::{Index, Point, Selector, Trace, Watch};
use crate::variant::{Options, Variant};
use crate::worker::Cancel;

/// Drivers only warn of this, and piglit counts on it; clang makes it an error from version 22.
const LENIENT: &str = "-Wno-incompatible-pointer-types";

/// A result, or why the compile failed.
pub type Built<T> = Result<T, String>;

/// One variant, and the launches that came with it.
#[derive(Clone)]
pub struct Subject {
    pub variant: Arc<Variant>,
    pub suite: Option<Arc<Suite>>,
}

/// A program and its launches, as files.
pub struct Files {
    pub input: Arc<Input>,
    pub suite: Option<Arc<Suite>>,
}

impl Files {
    /// `file` is a program, or launches that name theirs.
    pub fn read(file: &Path, launch: Option<&Path>) -> Result<Self> {
        let mut input = Input::read(file)?;
        let own = Suite::within(&input)?;
        match own.as_ref().and_then(|suite| suite.program.as_ref()) {
            Some(Source::File(path)) => {
                input = Input::read(path)
                    .with_context(|| format!("{} names a program", file.display()))?
            }
            Some(Source::Text(text)) => input = Input::from_bytes(file, text.as_str())?,
            None if Suite::is_all_of(&input) => bail!(
                "{0} names no program; name the kernel's file, with --launch {0}",
                file.display()
            ),
            None => {}
        }
        Ok(Self {
            input: input.into(),
            suite: launch.map(Suite::read).transpose()?.or(own).map(Arc::new),
        })
    }

    /// The user's options, with the launch's build options before theirs.
    pub fn options(&self, given: &Options) -> Options {
        let mut options = given.clone();
        if let Some(suite) = &self.suite {
            let version = if suite.least_version > 120 {
                format!("-cl-std=CL{}.0", suite.least_version / 100)
            } else {
                String::new()
            };
            options
                .options
                .resize(options.options.len().max(1), String::new());
            options.options.iter_mut().for_each(|own| {
                *own = format!("{version} {LENIENT} {} {own}", inert(&suite.build_options))
                    .trim()
                    .into()
            });
        }
        options
    }

    pub fn subject(&self, variant: Variant) -> Subject {
        Subject {
            variant: variant.into(),
            suite: self.suite.clone(),
        }
    }
}

/// A file's build options, less any that is not OpenCL's: clang has some that load code or write files.
fn inert(options: &str) -> String {
    let (words, mut takes_value) = (shlex::split(options).unwrap_or_default(), false);
    let kept = words.iter().filter(|word| {
        let own = ["-D", "-U", "-I", "-cl-", "-O"]
            .iter()
            .any(|start| word.starts_with(start))
            || ["-w", "-Werror", "-g"].contains(&word.as_str());
        let is_value = std::mem::replace(
            &mut takes_value,
            ["-D", "-U", "-I"].contains(&word.as_str()),
        ) && !word.starts_with(['-', '@']);
        own || is_value
    });
    let kept: Vec<&str> = kept.map(String::as_str).collect();
    // An option that OpenCL does not have must still fail the build.
    let refused = words.iter().find(|word| !kept.contains(&word.as_str()));
    let marker = refused.map(|word| {
        format!(
            "-not-an-opencl-option:{}",
            word.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
        )
    });
    shlex::try_join(kept.into_iter().chain(marker.as_deref())).unwrap_or_default()
}

impl Subject {
    /// The build options, as a driver would take them.
    pub fn build_options(&self) -> String {
        let own = self
            .variant
            .options
            .iter()
            .filter(|option| *option != LENIENT);
        own.map(|option| {
            if option.contains(' ') {
                format!("\"{option}\"")
            } else {
                option.clone()
            }
        })
        .collect::<Vec<_>>()
        .join(" ")
    }

    /// The IR before any pass; for source, with its lines.
    pub fn original(&self, cancel: &Cancel) -> Result<Built<Code>> {
        let mut variant = (*self.variant).clone();
        match variant.input.kind {
            Kind::Source => variant.options.push("-gline-tables-only".into()),
            Kind::Ir | Kind::Bitcode => return Ok(Ok(variant.input.code())),
            kind => bail!(
                "{} is {kind}; the reference runs OpenCL C and IR",
                variant.input.name()
            ),
        }
        let built = frontend::run(&variant, Action::Linked, cancel)?;
        let failure = || {
            worst(&built.failures)
                .map(ToString::to_string)
                .unwrap_or_default()
        };
        Ok(built
            .output
            .clone()
            .map(|bitcode| Code::ir(variant.input.name(), bitcode))
            .ok_or_else(failure))
    }

    /// The same compile on other IR, with this middle end, as far as a pass of `stage` needs.
    pub fn on_ir(&self, code: &Code, passes: &str, stage: Stage) -> Result<Self> {
        let input = Input::from_bytes(&code.name, &code.bytes[..])?.into();
        let until = if stage <= Stage::Opt {
            Stage::Opt
        } else {
            Stage::Asm
        };
        let mut variant = Variant {
            input,
            passes: passes.into(),
            internalize: false,
            until,
            ..(*self.variant).clone()
        };
        for arg in variant
            .toolchain
            .reading_args(&self.variant.input.code())
            .into_iter()
            .filter(|_| !self.variant.is_source())
        {
            variant
                .llvm_args
                .opt
                .extend(code.is_bitcode().then(|| arg.clone()));
            variant
                .llvm_args
                .llc
                .extend(code.is_bitcode().then_some(arg));
        }
        Ok(Self {
            variant: variant.into(),
            suite: None,
        })
    }

    pub fn lower(&self, code: &Code, notes: bool) -> Result<Program> {
        let own = &self.variant.toolchain;
        // Any library that is no older can read what a toolchain with none has made.
        let others = || {
            crate::toolchain::all()
                .iter()
                .filter(|other| other.major >= own.major && other.is_integrated())
                .min_by_key(|other| other.major)
                .cloned()
        };
        let toolchain = Some(own.clone())
            .filter(|own| own.is_integrated())
            .or_else(others);
        let toolchain = toolchain.with_context(|| format!("the reference needs a libLLVM to read IR, and {own} has none; install LLVM {} or later", own.major.max(14)))?;
        let mut args = toolchain.reading_args(&if self.variant.is_source() {
            code.clone()
        } else {
            self.variant.input.code()
        });
        args.extend(
            self.variant
                .llvm_args
                .llc
                .iter()
                .filter(|arg| *arg == "-opaque-pointers")
                .take(usize::from(args.is_empty()))
                .cloned(),
        );
        toolchain.lower(
            code,
            args,
            Lowering {
                target: self.variant.target.clone(),
                notes,
            },
        )
    }

    /// The IR at a step. With none, or one past it, the IR that goes into instruction selection.
    pub fn compiled(&self, step: Option<&Selector>, cancel: &Cancel) -> Result<Built<Code>> {
        let last = step.and_then(Selector::last_stage).unwrap_or(Stage::Asm);
        let trace = Trace::start(self.variant.up_to(last.min(Stage::Asm)).into(), Watch::TEXT);
        let point = match step.map(|step| trace.locate(step, None, cancel)) {
            Some(Ok(point))
                if point.step().is_some_and(|id| {
                    trace.index().step(id).stage < Stage::Codegen || is_ir(&trace.index(), point)
                }) =>
            {
                Ok(point)
            }
            Some(Err(error)) => Err(error),
            _ => trace.wait(cancel).map(|()| last_ir(&trace.index())),
        };
        let failure = worst(&trace.index().failures).map(ToString::to_string);
        match (point, failure) {
            (Err(_), Some(failure)) => Ok(Err(failure)),
            (Ok(_), Some(failure)) if step.is_none() => Ok(Err(failure)),
            (point, _) => Ok(Ok(trace.code(point?, cancel)?)),
        }
    }
}

/// Whether the code at a point of the back end is still IR.
pub(super) fn is_ir(index: &Index, point: Point) -> bool {
    let id = point.step().expect("a point in the back end");
    let step = index.step(id);
    let selected = || {
        index.steps[..id.index()]
            .iter()
            .any(|earlier| earlier.machine && earlier.function == step.function)
    };
    step.stage == Stage::Codegen && (!step.machine || point == Point::Before(id) && !selected())
}

/// The point at which the last function goes into instruction selection, or else the end.
pub fn last_ir(index: &Index) -> Point {
    let mut selected = rustc_hash::FxHashSet::default();
    let selections = index.numbered_steps().filter(|(_, step)| {
        step.machine && step.function.is_some() && selected.insert(step.function.clone())
    });
    let last = selections.fold(None, |_, (id, _)| Some(Point::Before(id)));
    last.or(index.last_of(Stage::Opt).map(Point::After))
        .unwrap_or(Point::Input)
}
