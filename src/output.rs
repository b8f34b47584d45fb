//! Writing results to files: whole or not at all, and never over an input.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};

/// Refuses an output that is the input under any name, or that has no folder to go in.
pub fn check(output: &Path, input: &Path) -> Result<()> {
    let identity = |path: &Path| {
        path.metadata()
            .ok()
            .filter(|file| file.is_file())
            .map(|file| (file.dev(), file.ino()))
    };
    // A `#` names a program within a file.
    let name = input.to_string_lossy();
    let holders = name
        .match_indices('#')
        .map(|(at, _)| Path::new(&name[..at]));
    let mut inputs = holders.chain([input]).map(identity);
    if identity(output).is_some() && inputs.any(|input| input == identity(output)) {
        bail!(
            "{} is the input; name another file for the output",
            output.display()
        );
    }
    if output.is_dir() || !folder(output).is_dir() {
        bail!(
            "cannot write {}: it is a folder, or its folder does not exist",
            output.display()
        );
    }
    Ok(())
}

/// Writes a folder's files, or none of them if one would replace an input. A `.sh` file can be run.
pub fn write_folder(folder: &Path, files: &[(&str, &[u8])], inputs: &[&Path]) -> Result<()> {
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    for (name, _) in files {
        (inputs.iter()).try_for_each(|input| check(&folder.join(name), input))?;
    }
    files.iter().try_for_each(|(name, bytes)| {
        let mode = if name.ends_with(".sh") { 0o777 } else { 0o666 };
        write_with_mode(&folder.join(name), bytes, mode)
    })
}

/// The folder that a file lies in.
pub fn folder(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o666)
}

pub fn write_script(path: &Path, text: &str) -> Result<()> {
    write_with_mode(path, text.as_bytes(), 0o777)
}

fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let attempt = || -> std::io::Result<()> {
        // A device or a pipe must stay what it is, and a link must keep leading where it does.
        if path.metadata().is_ok_and(|file| !file.is_file()) {
            return std::fs::write(path, bytes);
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let mut draft = tempfile::Builder::new()
            .prefix(".phiscope")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder(&real))?;
        draft.as_file_mut().write_all(bytes)?;
        Ok(draft.persist(real).map(drop)?)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
