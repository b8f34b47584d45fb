//! What came with a program: who made it, and how it was compiled.

use std::path::PathBuf;

use super::Dialect;
use crate::target::Level;

/// Each setting is a default, which the user's own options overrule.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub dialect: Dialect,
    /// Whose dump it is, such as "Clover's dump".
    pub origin: Option<String>,
    /// A by-product of another program beside it, such as its assembly.
    pub minor: bool,
    /// It was unpacked, or cut out of other text.
    pub extracted: bool,
    /// The source has its compiler's own headers pasted in.
    pub has_headers: bool,
    pub llvm: Option<u32>,
    pub pipeline: Option<&'static str>,
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub features: Option<String>,
    pub level: Option<Level>,
    /// Build options.
    pub options: Vec<String>,
    /// Folders that hold its headers.
    pub includes: Vec<PathBuf>,
    /// The middle end that IR has still before it; `{level}` stands for the level.
    pub passes: Option<String>,
    pub llvm_args: Vec<String>,
    /// Sets of build options that its application may have used, but did not write down.
    pub offers: Vec<String>,
    pub notes: Vec<String>,
}

impl Record {
    /// Its settings, as phiscope's options.
    pub fn settings(&self) -> String {
        let level = self.level.unwrap_or_default().to_string();
        let named = [
            ("--llvm", self.llvm.map(|major| major.to_string())),
            ("--triple", self.triple.clone()),
            ("--cpu", self.cpu.clone()),
            ("--features", self.features.clone()),
            (
                "--passes",
                (self.passes.as_ref()).map(|passes| passes.replace("{level}", &level)),
            ),
        ];
        let named = named
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name} {}", value?)));
        let words: Vec<String> = named
            .chain(self.level.map(|level| format!("-{level}")))
            .chain(self.options.iter().cloned())
            .chain(self.llvm_args.iter().map(|arg| format!("--llvm-arg={arg}")))
            .collect();
        words.join(" ")
    }
}
