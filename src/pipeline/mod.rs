//! How a driver compiles, as data: the files in `passes/`, or a user's own.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::input::Dialect;
use crate::nearest::suggest;

/// In the order in which they are tried when none is named.
const BUILT_IN: [(&str, &str); 8] = [
    ("clover", include_str!("../../passes/clover.toml")),
    ("amdhsa", include_str!("../../passes/amdhsa.toml")),
    ("nvptx", include_str!("../../passes/nvptx.toml")),
    (
        "pocl-riscv32",
        include_str!("../../passes/pocl-riscv32.toml"),
    ),
    ("clang", include_str!("../../passes/clang.toml")),
    ("hip", include_str!("../../passes/hip.toml")),
    ("cuda", include_str!("../../passes/cuda.toml")),
    ("brook", include_str!("../../passes/brook.toml")),
];

/// `passes/clover.toml` explains each key.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    /// Its built-in name, or its file.
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    pub about: String,
    pub frontend: Frontend,
    pub opt: Opt,
    #[serde(rename = "target")]
    pub targets: Vec<PipelineTarget>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frontend {
    #[serde(default)]
    pub language: Dialect,
    pub cc1: bool,
    pub args: Vec<String>,
    #[serde(default)]
    pub rewrite: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opt {
    pub internalize: bool,
    pub passes: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PipelineTarget {
    pub triple: String,
    pub cpu: String,
    #[serde(default)]
    pub features: String,
    #[serde(default)]
    pub libclc: Vec<String>,
    pub broken: Option<Broken>,
}

/// From this version on, libclc's build for a target gives wrong code.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Broken {
    pub since: u32,
    pub why: String,
}

impl Pipeline {
    pub fn built_in() -> &'static [Arc<Self>] {
        static ALL: LazyLock<[Arc<Pipeline>; BUILT_IN.len()]> = LazyLock::new(|| {
            BUILT_IN.map(|(name, text)| Pipeline::parse(name, text).expect("tested"))
        });
        &*ALL
    }

    /// The text of a built-in pipeline, to copy and change.
    pub fn source(name: &str) -> Result<&'static str> {
        let names = BUILT_IN.map(|(name, _)| name);
        let found = BUILT_IN
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, text)| *text);
        found.with_context(|| {
            format!(
                "there is no pipeline '{name}'{} (built in: {})",
                suggest(name, names),
                names.join(", ")
            )
        })
    }

    /// A built-in name, or a file.
    pub fn load(name: &str) -> Result<Arc<Self>> {
        if let Some(pipeline) = Self::built_in()
            .iter()
            .find(|pipeline| pipeline.name == name)
        {
            return Ok(pipeline.clone());
        }
        if !Path::new(name).exists() {
            Self::source(name)?;
        }
        let text = std::fs::read_to_string(name)
            .with_context(|| format!("cannot read the pipeline {name}"))?;
        Self::parse(name, &text)
    }

    fn parse(name: &str, text: &str) -> Result<Arc<Self>> {
        let pipeline: Self =
            toml::from_str(text).with_context(|| format!("{name} is not a pipeline"))?;
        if pipeline.targets.is_empty() {
            bail!("the pipeline {name} has no [[target]]");
        }
        Ok(Arc::new(Self {
            name: name.into(),
            ..pipeline
        }))
    }
}
