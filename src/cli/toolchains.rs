//! `phiscope toolchains` and `phiscope pipeline`: what there is to compile with.

use std::io::stdout;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Status, print};
use crate::pipeline::Pipeline;
use crate::toolchain;

/// List the LLVMs on this machine, the default first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope toolchains\n  phiscope toolchains --json | jq -r .home"
)]
pub struct Toolchains;

/// List the built-in pipelines, or print one to copy and change
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope pipeline\n  phiscope pipeline clover > mine.toml; phiscope kernel.cl --pipeline mine.toml"
)]
pub struct Pipelines {
    /// A built-in pipeline
    name: Option<String>,
}

pub fn list(json: bool) -> Result<Status> {
    toolchain::choose(None, false)?;
    for toolchain in toolchain::all() {
        let parts = [
            ("library", &toolchain.library),
            ("programs", &toolchain.programs),
            ("clang", &toolchain.clang),
            ("libclc", &toolchain.libclc()),
        ];
        if json {
            let mut row = json!({ "llvm": toolchain.major, "home": toolchain.home });
            parts
                .iter()
                .for_each(|(name, path)| row[name] = json!(path));
            print::json(&mut stdout(), &row)?;
        } else {
            let shown = |path: &Option<PathBuf>| {
                path.as_ref()
                    .map_or("none".into(), |path| path.display().to_string())
            };
            let lines: String = parts
                .iter()
                .map(|(name, path)| format!("  {name:<9}{}\n", shown(path)))
                .collect();
            print::text(&format!(
                "{toolchain} in {}\n{lines}",
                toolchain.home.display()
            ))?;
        }
    }
    Ok(Status::Well)
}

pub fn pipeline(args: &Pipelines) -> Result<Status> {
    match &args.name {
        Some(name) => print::text(Pipeline::source(name)?)?,
        None => Pipeline::built_in().iter().try_for_each(|pipeline| {
            print::text(&format!("{:<14}{}\n", pipeline.name, pipeline.about))
        })?,
    }
    Ok(Status::Well)
}
