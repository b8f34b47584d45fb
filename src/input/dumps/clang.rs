//! What clang leaves behind: a crash reproducer, and the files of `-save-temps`.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use crate::input::spot::Spot;
use crate::input::{Dialect, Input, Kind};

const SCRIPT: &str = "# Crash reproducer for ";

/// The script's last line is the `-cc1` command, and that ends with the source's name.
fn command(script: &str) -> Option<Vec<String>> {
    let rest = script.strip_prefix(SCRIPT)?;
    shlex::split(
        rest.lines()
            .skip(1)
            .filter(|line| line.contains("-cc1") && !line.starts_with('#'))
            .last()?,
    )
}

/// The source beside `text`, if that is a reproducer's script.
pub(in crate::input) fn source_of_script(text: &str, spot: &Spot) -> Result<Option<Spot>> {
    let Some(name) = command(text).and_then(|mut words| words.pop()) else {
        return Ok(None);
    };
    // Bug trackers take an attachment only as `.txt`.
    let source = spot
        .neighbour(&name)
        .or_else(|| spot.neighbour(&format!("{name}.txt")));
    let source =
        source.filter(|source| !source.text().is_some_and(|text| text.starts_with(SCRIPT)));
    source.map(Some).with_context(|| {
        format!(
            "{} is the script of clang's crash reproducer, and its source {name} is not beside it",
            spot.shown.display()
        )
    })
}

pub(super) fn reproducer(input: &mut Input, spot: &Spot) {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"clang version ([0-9]+)").expect("a fixed pattern"));
    let own = spot.file_name();
    let own = own.strip_suffix(".txt").unwrap_or(&own);
    let stem = own.rsplit_once('.').map_or(own, |(stem, _)| stem);
    let mut scripts = ["sh", "sh.txt"]
        .iter()
        .filter_map(|ending| spot.neighbour(&format!("{stem}.{ending}"))?.text());
    let Some((words, script)) = scripts.find_map(|script| Some((command(&script)?, script))) else {
        return;
    };
    if words.last().is_none_or(|source| source != own) {
        return;
    }
    let record = &mut input.record;
    record.read_command(&words);
    record.origin = Some("clang's crash reproducer".into());
    record.llvm = VERSION
        .captures(&script)
        .and_then(|found| found[1].parse().ok());
    record.has_headers = true;
    if input.kind != Kind::Source {
        record.passes = Some("default<{level}>".into());
    } else if record.dialect == Dialect::OpenCl {
        record.pipeline = Some("clang");
    }
    // With no -O, cc1 optimises OpenCL and nothing else.
    if record.dialect != Dialect::OpenCl {
        record.level = record.level.or(Some(crate::target::Level::O0));
    }
}

/// `-save-temps` writes one stem with an ending for each stage, and the bitcode before any pass has run.
/// For HIP and CUDA the stem ends in the target; ROCm's OpenCL runtime names its own `_temp_N_CPU`.
pub(super) fn temporaries(input: &mut Input, spot: &Spot) {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:-(?<language>hip|cuda)-(?:amdgcn|nvptx)[-a-z0-9]*-|^_temp_[0-9]+_)(?<cpu>gfx[0-9a-f]+|sm_[0-9]+a?)")
            .expect("a fixed pattern")
    });
    const PREPROCESSED: [&str; 3] = ["cli", "cui", "hipi"];
    let name = spot.file_name();
    let Some((stem, ending)) = name.rsplit_once('.') else {
        return;
    };
    let (stem, ending) = stem
        .strip_suffix(".tmp")
        .map_or((stem, ending), |stem| (stem, "tmp.bc"));
    let has = |ending: &str| spot.folder().join(format!("{stem}.{ending}")).is_file();
    let record = &mut input.record;
    let target = (name.contains("gfx") || name.contains("sm_"))
        .then(|| TARGET.captures(&name))
        .flatten();
    if let Some(target) = target.as_ref().filter(|_| input.kind == Kind::Source) {
        record.origin = Some("a file of -save-temps".into());
        record.cpu = Some(target["cpu"].into());
        match target.name("language").map(|language| language.as_str()) {
            Some("hip") => record.dialect = Dialect::Hip,
            Some(_) => record.dialect = Dialect::Cuda,
            None => {}
        }
    }
    // With -emit-llvm, `.bc` is the output, and the front end's is `.tmp.bc`.
    let raw = if has("tmp.bc") { "tmp.bc" } else { "bc" };
    let is_member = PREPROCESSED.contains(&ending)
        || ["bc", "tmp.bc", "s", "o", "out", "cubin"].contains(&ending);
    if !is_member || !has(raw) || !PREPROCESSED.into_iter().any(has) {
        return;
    }
    let is_host = stem.contains("-host-");
    record.minor = is_host || ending != raw;
    record.origin = Some(format!(
        "a file of -save-temps{}",
        if is_host { ", for the host" } else { "" }
    ));
    if ending == raw {
        record.passes = Some("default<{level}>".into());
        record.notes.push("no pass has run on this bitcode; -save-temps does not record the level, so set it with -O".into());
    }
}

/// Preprocessed source holds what the compiler's own headers declare, and must not get that again.
pub(super) fn pasted_headers(input: &mut Input, _: &Spot) {
    let text = &input.text;
    match input.record.dialect {
        _ if input.kind != Kind::Source => {}
        Dialect::OpenCl => {
            if text.contains("typedef uint cl_mem_fence_flags;")
                && !text.contains("_OPENCL_BASE_H_")
            {
                input.record.options.push("-D_OPENCL_BASE_H_".into());
            }
        }
        _ => {
            let is_preprocessed =
                crate::input::kind::ends_in(Path::new(&input.path), &["cui", "hipi"])
                    || text.contains("_runtime_wrapper.h\"");
            input.record.has_headers |= is_preprocessed;
        }
    }
}
