//! `phiscope FILE...`: opens the workbench on every variant of every file.

use std::path::PathBuf;

use anyhow::Result;

use super::Status;
use crate::tui::{self, Opening};
use crate::variant::Options;

pub fn run(files: &[PathBuf], options: &Options) -> Result<Status> {
    tui::run(Opening::of(files, options)?)?;
    Ok(Status::Well)
}
