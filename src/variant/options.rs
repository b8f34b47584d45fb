//! The options of every command that compiles, and the variants that they spell out.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use super::Variant;
use crate::input::{Input, Kind};
use crate::step::Stage;
use crate::target::Level;
use crate::toolchain::{self, Toolchain};

/// MiB for one compile, unless the user says otherwise.
pub(super) const MEMORY: u32 = 8192;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "What to compile with")]
pub struct Options {
    /// A major version, an install prefix, a build folder or a libLLVM [default: the newest found]
    #[arg(long, value_delimiter = ',', value_name = "LLVM,...")]
    pub llvm: Vec<String>,
    /// clover, amdhsa, nvptx, pocl-riscv32, clang, hip, cuda, or a file [default: one that fits and works]
    #[arg(long, value_name = "NAME")]
    pub pipeline: Option<String>,
    /// [default: the input's, else the pipeline's]
    #[arg(long)]
    pub triple: Option<String>,
    /// A cpu such as gfx900, or a card such as "HD 7970" [default: the input's; for source, the pipeline's]
    #[arg(long, value_delimiter = ',', value_name = "CPU,...")]
    pub cpu: Vec<String>,
    /// Target features, as -mattr takes them
    #[arg(long, allow_hyphen_values = true, value_name = "+A,-B")]
    pub features: Option<String>,
    /// Optimisation level [default: 2]
    #[arg(short = 'O', value_delimiter = ',', value_name = "LEVEL,...")]
    pub level: Vec<Level>,
    /// OpenCL build options; given again, each set is a variant
    #[arg(long, allow_hyphen_values = true, value_name = "'-DX=1 ...'")]
    pub options: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub define: Vec<String>,
    /// Search a folder for includes
    #[arg(short = 'I', value_name = "DIR")]
    pub include: Vec<String>,
    /// The folder of libclc's .bc files [default: found for the toolchain]
    #[arg(long, value_name = "DIR")]
    pub libclc: Option<PathBuf>,
    /// The middle end, in opt's syntax [default: the pipeline's for source, none for IR]
    #[arg(long)]
    pub passes: Option<String>,
    /// Switch off every run of these optional passes
    #[arg(long, value_delimiter = ',', value_name = "PASS,...")]
    pub skip: Vec<String>,
    /// Stop after this stage
    #[arg(
        long,
        value_name = "STAGE",
        hide_possible_values = true,
        long_help = "Stop after this stage: pp, ir, opt, codegen, asm or obj"
    )]
    pub until: Option<Stage>,
    /// Any option of opt or llc; repeatable
    #[arg(long, allow_hyphen_values = true, value_name = "OPTION")]
    pub llvm_arg: Vec<String>,
    /// A stage that runs longer is a hang [default: 30, and 1 more for each 2 KiB of its input]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// The most memory that one compile may take; 0 for no limit [default: 8192]
    #[arg(long, value_name = "MIB")]
    pub memory: Option<u32>,
    /// The input is to be looked at, so it may be one that cannot be compiled.
    #[arg(skip)]
    pub is_viewing: bool,
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (1e-3..=1e6).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds, from 0.001 to 1000000")
}

/// One combination out of the options' lists.
#[derive(Clone, Debug)]
pub struct Choice {
    pub toolchain: Arc<Toolchain>,
    pub cpu: Option<String>,
    pub level: Option<Level>,
    /// One of the `--options`.
    pub options: Option<String>,
    /// Every toolchain of the list: a pipeline that is picked must suit them all.
    pub(super) peers: Arc<[Arc<Toolchain>]>,
}

impl Choice {
    /// The cpu, with a card's name turned into its chip's.
    pub fn cpu_name(&self) -> Option<&str> {
        self.cpu
            .as_deref()
            .map(|cpu| super::cards::cpu_of(cpu).unwrap_or(cpu))
    }
}

/// The items of a list, or one `None` for an empty one.
fn each<T: Clone>(list: &[T]) -> Vec<Option<T>> {
    if list.is_empty() {
        vec![None]
    } else {
        list.iter().cloned().map(Some).collect()
    }
}

impl Options {
    /// Every combination, in the order of the lists.
    pub fn choices(&self, kind: Kind) -> Result<Vec<Choice>> {
        let options = self.with_own_llvm_args()?;
        let chosen = each(&options.llvm).into_iter().map(|name| match name {
            None if !kind.compiles() => Ok(Arc::default()),
            name => toolchain::choose(name.as_deref(), kind == Kind::Source),
        });
        let peers: Arc<[_]> = chosen.collect::<Result<_>>()?;
        let mut choices = Vec::new();
        for toolchain in peers.iter() {
            for cpu in each(&options.cpu) {
                for level in each(&options.level) {
                    let choice = |options| Choice {
                        toolchain: toolchain.clone(),
                        cpu: cpu.clone(),
                        level,
                        options,
                        peers: peers.clone(),
                    };
                    choices.extend(each(&options.options).into_iter().map(choice));
                }
            }
        }
        Ok(choices)
    }

    pub fn variants(&self, input: &Arc<Input>) -> Result<Vec<Variant>> {
        self.choices(input.kind)?
            .iter()
            .map(|choice| self.variant_of(input, choice))
            .collect()
    }

    pub fn viewing(&self) -> Self {
        Self {
            is_viewing: true,
            ..self.clone()
        }
    }

    /// The variants; and if the user gave no build options, those that the input's application may have used.
    pub fn offered(&self, input: &Arc<Input>) -> Result<Vec<Variant>> {
        let mut variants = self.variants(input)?;
        if variants.len() == 1
            && self.options.is_empty()
            && self.define.is_empty()
            && !input.record.offers.is_empty()
        {
            let options = input.record.offers.clone();
            variants.extend(
                Self {
                    options,
                    ..self.clone()
                }
                .variants(input)?,
            );
        }
        Ok(variants)
    }

    /// For a command that does one compile.
    pub fn variant(&self, input: &Arc<Input>) -> Result<Variant> {
        match &self.choices(input.kind)?[..] {
            [choice] => self.variant_of(input, choice),
            several => bail!(
                "these options make {} variants, and this command takes one; triage, diff and the workbench take lists",
                several.len()
            ),
        }
    }

    /// The same, stopping after `stage` unless the user has said where to stop.
    pub fn ending_at(&self, stage: Stage) -> Result<Self> {
        let options = self.with_own_llvm_args()?;
        Ok(Self {
            until: options.until.or(Some(stage)),
            ..options
        })
    }

    /// Options of the tools that say what one of phiscope's own says are taken as that one.
    pub(super) fn with_own_llvm_args(&self) -> Result<Self> {
        let mut options = Self {
            llvm_arg: Vec::new(),
            ..self.clone()
        };
        let split = |text: &String| {
            if text.contains(" -") {
                shlex::split(text).with_context(|| format!("--llvm-arg={text} has an open quote"))
            } else {
                Ok(vec![text.clone()])
            }
        };
        for arg in self
            .llvm_arg
            .iter()
            .map(split)
            .collect::<Result<Vec<_>>>()?
            .concat()
        {
            let bare = arg.trim_start_matches('-');
            match bare.split_once('=').unwrap_or((bare, "")) {
                ("mtriple", triple) => options.triple = Some(triple.into()),
                ("mcpu", cpu) => options.cpu = vec![cpu.into()],
                ("mattr", more) => {
                    options.features = Some(
                        options
                            .features
                            .map_or(more.into(), |own| format!("{own},{more}")),
                    )
                }
                ("passes", passes) => options.passes = Some(passes.into()),
                ("filetype", "obj") => options.until = options.until.or(Some(Stage::Obj)),
                ("filetype", _) => options.until = options.until.or(Some(Stage::Asm)),
                ("o", _) => bail!("--llvm-arg={arg}: name the output with phiscope's own -o"),
                _ => match bare
                    .strip_prefix('O')
                    .and_then(|level| Level::from_str(level, false).ok())
                {
                    Some(level) => options.level = vec![level],
                    None => options.llvm_arg.push(arg),
                },
            }
        }
        Ok(options)
    }
}
