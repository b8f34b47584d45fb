//! One variant's result as plain data: a line of `triage --json`, which can be read back.

use std::path::Path;

use anyhow::bail;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::Finding;
use crate::failure::{Failure, Location, Outcome};
use crate::input::{Input, acts};
use crate::step::{Stage, StepId};
use crate::target::Level;
use crate::toolchain;
use crate::variant::{Options, Variant};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub file: String,
    pub llvm: u32,
    pub cpu: String,
    /// `None` if it could not be compiled at all; `error` says why.
    pub outcome: Option<Outcome>,
    pub pass: Option<String>,
    pub title: Option<String>,
    pub function: Option<String>,
    pub message: Option<String>,
    pub signature: Option<String>,
    pub location: Option<Location>,
    #[serde(default)]
    pub also: Vec<Also>,
    #[serde(flatten)]
    pub more: More,
}

/// Keys that a saved row may lack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct More {
    pub stage: Option<Stage>,
    pub step: Option<StepId>,
    pub instruction: Option<String>,
    pub repeats: Option<bool>,
    pub remarks: Vec<String>,
    pub stack: Vec<String>,
    pub error: Option<String>,
    /// The toolchain's prefix.
    pub toolchain: String,
    pub triple: String,
    pub pipeline: Option<String>,
    pub level: String,
    /// The build options.
    pub options: String,
    pub features: Option<String>,
    /// The middle end, if it is not the default.
    pub passes: Option<String>,
    pub skip: Vec<String>,
    pub llvm_args: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Also {
    pub outcome: Outcome,
    pub pass: Option<String>,
    pub function: Option<String>,
    pub message: String,
    pub signature: String,
    pub location: Option<Location>,
    /// How many failures share the signature.
    pub count: usize,
}

impl Also {
    fn new(failure: &Failure, count: usize) -> Self {
        Self {
            outcome: failure.outcome,
            pass: failure.pass.as_ref().map(|pass| pass.name.clone()),
            function: failure.function.as_deref().map(str::to_owned),
            message: failure.message.clone(),
            signature: failure.signature(),
            location: failure.location.clone(),
            count,
        }
    }
}

/// An inert option of LLVM whose value, if it has one, is a number or a truth.
fn is_switch(arg: &str) -> bool {
    let (name, value) = arg.split_once('=').unwrap_or((arg, "true"));
    let is_plain = value.parse::<i64>().is_ok() || value.parse::<bool>().is_ok();
    is_plain && !acts(name) && !["o", "load"].contains(&name.trim_start_matches('-'))
}

impl Row {
    pub fn new(variant: &Variant, finding: Option<&Finding>) -> Self {
        let own = variant.as_options();
        let more = More {
            features: own.features,
            passes: own.passes,
            skip: own.skip,
            llvm_args: own.llvm_arg,
            toolchain: variant.toolchain.home.display().to_string(),
            triple: variant.target.triple.clone(),
            pipeline: variant.is_source().then(|| variant.pipeline.name.clone()),
            level: variant.level.to_string(),
            options: own.options.concat(),
            ..More::default()
        };
        let (file, llvm, cpu) = (
            variant.input.name(),
            variant.toolchain.major,
            variant.target.cpu.clone(),
        );
        let row = Self {
            file,
            llvm,
            cpu,
            outcome: Some(Outcome::Ok),
            more,
            ..Self::default()
        };
        let Some(finding @ Finding { failure, .. }) = finding else {
            return row;
        };
        let Also {
            outcome,
            pass,
            function,
            message,
            location,
            ..
        } = Also::new(failure, 1);
        let alike = (finding.count > 1).then(|| Also::new(&finding.symptom, finding.count - 1));
        Self {
            outcome: Some(outcome),
            pass,
            title: failure.pass.as_ref().map(|pass| pass.title.clone()),
            function,
            message: Some(message),
            signature: Some(finding.signature.clone()),
            location,
            also: alike
                .into_iter()
                .chain(
                    finding
                        .also
                        .iter()
                        .map(|(failure, count)| Also::new(failure, *count)),
                )
                .collect(),
            more: More {
                stage: Some(failure.stage),
                step: failure.step,
                instruction: finding.instruction.clone(),
                repeats: finding.repeats,
                remarks: finding.remarks.clone(),
                stack: finding
                    .symptom
                    .stack
                    .iter()
                    .take(24)
                    .map(ToString::to_string)
                    .collect(),
                ..row.more
            },
            ..row
        }
    }

    pub fn failed(&self) -> bool {
        self.outcome.is_some_and(|outcome| outcome != Outcome::Ok)
    }

    /// Its word in a matrix, with the number of its group.
    pub fn cell(&self, group: Option<usize>) -> String {
        match (self.outcome, group) {
            (None, _) => "n/a".into(),
            (Some(outcome), Some(group)) => format!("{outcome} #{}", group + 1),
            (Some(outcome), None) => outcome.to_string(),
        }
    }

    /// The options that compile a saved row again; what it does not record is taken from `given`.
    /// It may come from a stranger, so it names no program to run, file to load or option of clang's own.
    pub fn options(&self, given: &Options) -> anyhow::Result<Options> {
        let More {
            toolchain,
            triple,
            pipeline,
            level,
            options,
            features,
            passes,
            skip,
            llvm_args,
            ..
        } = &self.more;
        let is_plain = |word: &str| {
            ["-D", "-U", "-I", "-cl-"]
                .iter()
                .any(|start| word.starts_with(start))
                || ["-w", "-Werror", "-g"].contains(&word)
        };
        let words = shlex::split(options).unwrap_or_else(|| vec![options.clone()]);
        let given_too = |word: &str| {
            given
                .options
                .iter()
                .any(|set| set.split(' ').any(|own| own == word))
        };
        if let Some(word) = words
            .iter()
            .find(|word| !is_plain(word) && !given_too(word))
        {
            bail!("the saved line has the option {word}; to allow it, give --options={word}");
        }
        if let Some(passes) = passes
            .as_ref()
            .filter(|it| acts(it) && given.passes.is_none())
        {
            bail!("the saved line has its own passes; to allow them, give --passes='{passes}'");
        }
        let more_args = llvm_args.iter().filter(|arg| !given.llvm_arg.contains(arg));
        if let Some(arg) = more_args.clone().find(|arg| !is_switch(arg)) {
            bail!("the saved line has the option {arg}; to allow it, give --llvm-arg={arg}");
        }
        let is_known = given.llvm.contains(toolchain)
            || toolchain::all()
                .iter()
                .any(|known| known.home == Path::new(toolchain));
        let is_built_in = |name: &String| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') && !Path::new(name).exists()
        };
        let stated = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        Ok(Options {
            llvm: vec![if is_known {
                toolchain.clone()
            } else {
                self.llvm.to_string()
            }],
            pipeline: given
                .pipeline
                .clone()
                .or(pipeline.clone().filter(is_built_in)),
            triple: stated(triple),
            cpu: stated(&self.cpu).into_iter().collect(),
            level: Level::from_str(level.trim_start_matches('O'), false)
                .into_iter()
                .collect(),
            options: vec![options.clone()],
            features: given.features.clone().or(features.clone()),
            passes: given.passes.clone().or(passes.clone()),
            skip: [&given.skip[..], skip].concat(),
            llvm_arg: more_args.chain(&given.llvm_arg).cloned().collect(),
            ..given.clone()
        })
    }

    /// What to say of an input that [`Row::read_all`] stumbled over.
    pub fn misread(input: &Input, error: &str) -> String {
        format!(
            "{} is not what `triage --json` prints: {error}",
            input.name()
        )
    }

    /// The rows of saved JSON Lines; `None` if `text` is not that.
    pub fn read_all(text: &str) -> Option<Result<Vec<Self>, String>> {
        let lines = text
            .lines()
            .enumerate()
            .filter(|(_, line)| line.starts_with('{'));
        let mut rows = lines
            .map(|(number, line)| {
                serde_json::from_str(line).map_err(|error| format!("line {}: {error}", number + 1))
            })
            .peekable();
        (text.trim_start().starts_with("{\"") || rows.peek().is_some_and(Result::is_ok))
            .then(|| rows.collect())
    }
}
