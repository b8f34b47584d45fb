//! One variant's result as plain data: a line of `triage --json`, which can be read back.

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::failure::{Failure, Location, Outcome};
use crate::step::{Stage, StepId};
use crate::variant::Variant;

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

impl Row {
    pub fn new(variant: &Variant, finding: Option<&Finding>) -> Self {
        let more = More {
            toolchain: variant.toolchain.home.display().to_string(),
            triple: variant.target.triple.clone(),
            pipeline: variant.is_source().then(|| variant.pipeline.name.clone()),
            level: variant.level.to_string(),
            options: variant.options.join(" "),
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
