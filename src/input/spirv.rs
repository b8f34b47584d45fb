//! SPIR-V to bitcode, by Khronos' `llvm-spirv`; its text goes through `spirv-as` first.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::{Input, Kind, tool};

/// The newest on the `PATH`, where Debian puts a version after the name.
fn program(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let files = std::env::split_paths(&folders).filter_map(|folder| folder.read_dir().ok());
    let versions = files.flatten().flatten().filter_map(|file| {
        let version = match file.file_name().to_str()?.strip_prefix(name)? {
            "" => u32::MAX,
            rest => rest.strip_prefix('-')?.parse().ok()?,
        };
        Some((std::cmp::Reverse(version), file.path()))
    });
    versions
        .min_by_key(|(version, _)| *version)
        .map(|(_, path)| path)
}

fn run(name: &str, package: &str, args: &[&str], input: &Input, bytes: &[u8]) -> Result<Vec<u8>> {
    let path = program(name).with_context(|| {
        format!(
            "{} is SPIR-V, which takes {name} to read; install it (on Debian: {package})",
            input.name()
        )
    })?;
    // The translator seeks in its input, which it will not do in `-`.
    let args = [args, &["/dev/stdin", "-o", "-"]].concat();
    tool::filter(&path, &args, bytes)?.map_err(|reason| {
        anyhow!(
            "{} is SPIR-V that {} cannot read (it takes whole OpenCL modules, and no Vulkan shaders): {}",
            input.name(),
            path.file_name().unwrap_or_default().display(),
            reason.as_deref().unwrap_or("it died")
        )
    })
}

pub(super) fn translate(input: Input) -> Result<Input> {
    let mut binary = input.bytes().to_vec();
    if !input.text.is_empty() {
        // Left to itself, the assembler claims the newest version, which the translator may refuse.
        let stated = input
            .text
            .lines()
            .find_map(|line| line.strip_prefix("; Version: "));
        let version = format!("spv{}", stated.map_or("1.2", str::trim));
        binary = run(
            "spirv-as",
            "spirv-tools",
            &["--target-env", &version],
            &input,
            &binary,
        )?;
    }
    let bitcode = run("llvm-spirv", "llvm-spirv-N", &["-r"], &input, &binary)?;
    let mut record = input.record.clone();
    record.extracted = true;
    record
        .origin
        .get_or_insert("SPIR-V, translated by llvm-spirv".into());
    Ok(Input {
        kind: Kind::Bitcode,
        record,
        ..Input::from_bytes(&input.path, bitcode)?
    })
}
