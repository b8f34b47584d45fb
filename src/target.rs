//! What a compile is for: the machine, and how hard to optimise.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub triple: String,
    /// The code itself states the triple. The tools then take it as it is spelled, while they
    /// fill in the gaps of one that they are told.
    pub stated: bool,
    /// Empty for none.
    pub cpu: String,
    /// As `-mattr` takes them.
    pub features: String,
}

impl Target {
    pub fn architecture(&self) -> &str {
        architecture(&self.triple)
    }

    /// NVPTX ends at PTX text.
    pub fn has_objects(&self) -> bool {
        !self.triple.starts_with("nvptx")
    }
}

pub fn architecture(triple: &str) -> &str {
    triple.split('-').next().unwrap_or_default()
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
pub enum Level {
    #[value(name = "0")]
    O0,
    #[value(name = "1")]
    O1,
    #[default]
    #[value(name = "2")]
    O2,
    #[value(name = "3")]
    O3,
    #[value(name = "s")]
    Os,
    #[value(name = "z")]
    Oz,
}

impl Level {
    /// The back end has no levels for size; clang runs it at 2 for those.
    pub fn for_codegen(self) -> Self {
        match self {
            Self::Os | Self::Oz => Self::O2,
            level => level,
        }
    }
}
