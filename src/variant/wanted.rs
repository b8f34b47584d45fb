//! Which pipeline, which of its targets and which libclc fit what the user asked for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::Choice;
use crate::input::Dialect;
use crate::nearest::suggest;
use crate::pipeline::{Pipeline, PipelineTarget};
use crate::target::architecture;
use crate::toolchain::{Toolchain, bitcode};

pub(super) struct Wanted<'a> {
    pub triple: Option<&'a str>,
    pub cpu: Option<&'a str>,
    pub source: bool,
    pub choice: &'a Choice,
    pub libclc: Option<&'a Path>,
}

/// The parts of a triple that say something.
fn telling(triple: &str) -> Vec<&str> {
    triple
        .split('-')
        .filter(|part| !["", "unknown", "amd", "mesa"].contains(part))
        .collect()
}

impl Wanted<'_> {
    fn has_cpu(&self, target: &PipelineTarget) -> bool {
        let known = |cpu: &str, toolchain: &Toolchain| {
            toolchain
                .processors(&target.triple)
                .is_ok_and(|all| all.cpus.iter().any(|known| known == cpu))
        };
        self.cpu.is_none_or(|cpu| {
            self.choice
                .peers
                .iter()
                .any(|toolchain| known(cpu, toolchain))
        })
    }

    /// The place of the pipeline's target that fits.
    pub fn within(&self, pipeline: Arc<Pipeline>) -> Result<(Arc<Pipeline>, usize)> {
        let mut targets = pipeline.targets.iter();
        let place = match self.triple {
            Some(triple) => targets
                .position(|target| architecture(&target.triple) == architecture(triple))
                .or(Some(0)),
            None => targets.position(|target| self.has_cpu(target)),
        };
        let place = place.ok_or_else(|| {
            self.unknown_cpu(
                &pipeline.targets,
                &format!(" in the pipeline {}", pipeline.name),
            )
        })?;
        Ok((pipeline, place))
    }

    fn unknown_cpu(&self, targets: &[PipelineTarget], scope: &str) -> anyhow::Error {
        let (toolchain, cpu) = (&self.choice.toolchain, self.cpu.unwrap_or_default());
        let (known, lacking): (Vec<_>, Vec<_>) = targets
            .iter()
            .map(|target| toolchain.processors(&target.triple))
            .partition(Result::is_ok);
        let cpus = known
            .iter()
            .flatten()
            .flat_map(|all| &all.cpus)
            .map(String::as_str);
        match lacking
            .into_iter()
            .find_map(Result::err)
            .filter(|_| known.is_empty())
        {
            Some(error) => error,
            None => anyhow::anyhow!(
                "{toolchain} has no cpu '{cpu}'{scope}{}",
                suggest(cpu, cpus)
            ),
        }
    }

    /// The first built-in pipeline that fits, and gives right code with every toolchain asked for.
    pub fn pick(&self, notes: &mut Vec<String>) -> Result<(Arc<Pipeline>, usize)> {
        let all = Pipeline::built_in().iter();
        let all =
            Vec::from_iter(all.filter(|pipeline| pipeline.frontend.language == Dialect::OpenCl));
        let (&plain, drivers) = all.split_last().expect("there are five");
        let mut passed_over = None;
        for &pipeline in drivers.iter().filter(|_| self.source) {
            for (place, target) in pipeline.targets.iter().enumerate() {
                let is_default = self.triple.is_none() && self.cpu.is_none();
                let fits = self.triple.map_or_else(
                    || self.has_cpu(target),
                    |triple| telling(triple) == telling(&target.triple),
                );
                if !fits || is_default && architecture(&target.triple) != "amdgcn" {
                    continue;
                }
                let fault = |toolchain: &Arc<Toolchain>| match self.find_library(
                    toolchain,
                    target,
                    self.cpu.unwrap_or(&target.cpu),
                ) {
                    _ if target.libclc.is_empty() => None,
                    Some(library) => why_broken(target, &library),
                    None => Some(format!(
                        "found no libclc for {toolchain} (name its folder with --libclc)"
                    )),
                };
                match self.choice.peers.iter().find_map(fault) {
                    None => return Ok((pipeline.clone(), place)),
                    fault => passed_over = fault,
                }
            }
        }
        notes.extend(passed_over.map(|fault| format!("no builtin library is linked: {fault}")));
        self.within(plain.clone())
            .map_err(|_| self.unknown_cpu(&plain.targets, ""))
    }

    /// A libclc that `toolchain` can read: an LLVM reads the bitcode of older ones.
    fn find_library(
        &self,
        toolchain: &Toolchain,
        target: &PipelineTarget,
        cpu: &str,
    ) -> Option<PathBuf> {
        let folders = self
            .libclc
            .map_or_else(|| toolchain.libclc_folders(), |folder| vec![folder.into()]);
        let files = folders.iter().flat_map(|folder| {
            target
                .libclc
                .iter()
                .map(move |name| folder.join(name.replace("{cpu}", cpu)))
        });
        let readable = files.filter_map(|file| {
            Some((
                toolchain
                    .major
                    .checked_sub(bitcode::producer_of_file(&file)?)?,
                file,
            ))
        });
        readable.min_by_key(|(age, _)| *age).map(|(_, file)| file)
    }

    pub fn library(
        &self,
        pipeline: &Pipeline,
        target: &PipelineTarget,
        cpu: &str,
        notes: &mut Vec<String>,
    ) -> Result<Option<PathBuf>> {
        let toolchain = &self.choice.toolchain;
        if let Some(folder) = self.libclc.filter(|folder| !folder.is_dir()) {
            bail!("--libclc {}: no such folder", folder.display());
        }
        let Some(name) = target.libclc.first() else {
            return Ok(None);
        };
        let library = self.find_library(toolchain, target, cpu).with_context(|| {
            let place = self.libclc.map(Path::to_owned).or(toolchain.libclc_folders().into_iter().next()).unwrap_or_default();
            format!(
                "the pipeline {} needs libclc's {}, of version {} or older; put it in {}, name its folder with --libclc, or use --pipeline clang",
                pipeline.name, name.replace("{cpu}", cpu), toolchain.major, place.display()
            )
        })?;
        notes.extend(why_broken(target, &library));
        Ok(Some(library))
    }
}

fn why_broken(target: &PipelineTarget, library: &Path) -> Option<String> {
    let version = bitcode::producer_of_file(library)?;
    let broken = target
        .broken
        .as_ref()
        .filter(|broken| version >= broken.since)?;
    Some(format!(
        "libclc {version} gives wrong code for {}: {}",
        target.triple, broken.why
    ))
}
