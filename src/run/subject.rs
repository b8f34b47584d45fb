//! A program with its launches, and its code at the steps of its compile.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::files::LENIENT;
use crate::failure::worst;
use crate::frontend::{self, Action};
use crate::input::{Input, Kind};
use crate::launch::Suite;
use crate::llvm::program::{Lowering, Program};
use crate::llvm::protocol::Code;
use crate::step::Stage;
use crate::trace::{Index, Point, Selector, Trace, Watch};
use crate::variant::Variant;
use crate::worker::Cancel;

/// A result, or why the compile failed.
pub type Built<T> = Result<T, String>;

/// One variant, and the launches that came with it.
#[derive(Clone)]
pub struct Subject {
    pub variant: Arc<Variant>,
    pub suite: Option<Arc<Suite>>,
}

impl Subject {
    /// With the launches of a file, or else those in the program's header.
    pub fn with_launches(variant: Arc<Variant>, file: Option<&Path>) -> Result<Self> {
        let suite = match file {
            Some(file) => Some(Suite::read(file)?),
            None => Suite::within(&variant.input)?,
        };
        Ok(Self {
            variant,
            suite: suite.map(Arc::new),
        })
    }

    /// The files that it was read from, which no output may replace.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        let launches = self.suite.iter().map(|suite| &*suite.path);
        launches.chain([&*self.variant.input.path])
    }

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
