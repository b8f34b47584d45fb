//! `phiscope FILE...`: opens the workbench on every variant of every file.

use std::path::PathBuf;

use anyhow::Result;

use super::Status;
use crate::run::Files;
use crate::tui::{self, Opening, Start};
use crate::variant::Options;

pub fn run(
    files: &[PathBuf],
    launch: Option<PathBuf>,
    options: &Options,
    start: Start,
) -> Result<Status> {
    // A launch brings its own build options.
    let options = match files.first().zip(launch.as_deref()) {
        Some((file, launch)) => Files::read(file, Some(launch))?.options(options),
        None => options.clone(),
    };
    tui::run(Opening::of(files, &options)?.at(start), launch)?;
    Ok(Status::Well)
}
