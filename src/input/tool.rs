//! Passes an input through an outside program that can read it.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use crate::worker::{Cancel, Exit, Limits, Program};

/// What it prints. If it fails or prints nothing: its first line of complaint, should it have one.
pub(super) fn filter(
    tool: &Path,
    args: &[&str],
    input: &[u8],
) -> Result<Result<Vec<u8>, Option<String>>> {
    let args = args.iter().map(OsString::from);
    let mut program = Program::new([tool.into()].into_iter().chain(args));
    program.stdin = input.into();
    let limits = Limits {
        memory: Some(8 << 30),
        ..Limits::QUERY
    };
    let (ended, log) = program.run(limits, &Cancel::new())?;
    if ended.exit == Exit::Code(0) && !ended.console.is_empty() {
        return Ok(Ok(ended.console));
    }
    Ok(Err(log
        .lines()
        .find(|line| !line.trim().is_empty())
        .map(str::to_owned)))
}
