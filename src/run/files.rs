//! From the files that the user names to a program, its launches and its build options.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::Subject;
use crate::input::Input;
use crate::launch::{Source, Suite};
use crate::variant::{Options, Variant};

/// Drivers only warn of this, and piglit counts on it; clang makes it an error from version 22.
pub(super) const LENIENT: &str = "-Wno-incompatible-pointer-types";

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
        // A program with no header stands for the launches that are made from its signatures.
        let launch = launch.filter(|launch| *launch != file);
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
