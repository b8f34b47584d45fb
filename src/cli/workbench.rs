//! `phiscope FILE...`: opens the workbench on every variant of every file.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::Status;
use crate::input::Input;
use crate::tui;
use crate::variant::Options;

pub fn run(files: &[PathBuf], options: &Options) -> Result<Status> {
    let mut variants = Vec::new();
    for file in files {
        variants.extend(options.variants(&Arc::new(Input::read(file)?))?);
    }
    tui::run(variants)?;
    Ok(Status::Well)
}
