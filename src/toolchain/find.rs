//! Finds every LLVM on the machine, by looking at file names: none is loaded until it is used.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail};
use regex::Regex;

use super::{FIRST_LIBRARY, Toolchain};
use crate::config;
use crate::worker::{Cancel, Limits, Program};

const SYSTEM_PREFIXES: [&str; 9] = [
    "/usr/lib/llvm-*",
    "/usr/lib64/llvm*",
    "/usr/lib/llvm[0-9]*",
    "/usr/lib/llvm/*",
    "/usr",
    "/usr/local",
    "/opt/llvm*",
    "/opt/rocm*/llvm",
    "/opt/rocm*/lib/llvm",
];

/// Where distributions put libraries that belong to no prefix of their own.
const SYSTEM_LIBRARIES: [&str; 3] = ["/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib"];

/// Where the set-up script puts libclc and old LLVMs.
pub fn data_folder() -> Option<PathBuf> {
    dirs::data_dir().map(|data| data.join("phiscope"))
}

/// The newest first; within a version, the best equipped, then the first found.
pub fn all() -> &'static [Arc<Toolchain>] {
    static ALL: LazyLock<Vec<Arc<Toolchain>>> = LazyLock::new(|| {
        let mut seen = std::collections::HashSet::new();
        let unique = prefixes()
            .into_iter()
            .filter_map(|prefix| prefix.canonicalize().ok())
            .filter(|prefix| seen.insert(prefix.clone()));
        let mut found: Vec<Toolchain> = unique.filter_map(|prefix| at_prefix(&prefix)).collect();
        for (_, library) in system_libraries() {
            if found
                .iter()
                .all(|toolchain| toolchain.library.as_ref() != Some(library))
            {
                found.extend(of_library(library));
            }
        }
        found.sort_by_key(|toolchain| {
            std::cmp::Reverse((
                toolchain.major,
                toolchain.clang.is_some(),
                toolchain.library.is_some(),
                toolchain.programs.is_some(),
            ))
        });
        for index in 0..found.len() {
            (found[index].clang, found[index].libclang) = clang_for(&found[index], found.iter());
        }
        found.into_iter().map(Arc::new).collect()
    });
    &ALL
}

/// What `--llvm` names: a major version, a prefix, a build folder or a library. With no name, the
/// newest that has a clang if `source` is to be compiled.
pub fn choose(name: Option<&str>, source: bool) -> Result<Arc<Toolchain>> {
    const NONE: &str =
        "found no LLVM; install one (on Debian: apt install llvm clang), or name one with --llvm";
    let Some(name) = name else {
        let able = all()
            .iter()
            .find(|toolchain| !source || toolchain.clang.is_some());
        return able.or(all().first()).cloned().context(NONE);
    };
    let configured = config::get().toolchains.get(name);
    if let (Ok(major), None) = (name.parse::<u32>(), configured) {
        let nearest = all()
            .iter()
            .min_by_key(|toolchain| toolchain.major.abs_diff(major))
            .context(NONE)?;
        if nearest.major != major {
            let mut majors: Vec<String> = all()
                .iter()
                .rev()
                .map(|toolchain| toolchain.major.to_string())
                .collect();
            majors.dedup();
            bail!(
                "found no LLVM {major}; the nearest is {} (found: {})",
                nearest.major,
                majors.join(", ")
            );
        }
        return Ok(nearest.clone());
    }
    let path = std::path::absolute(configured.map_or(name.as_ref(), PathBuf::as_path))?;
    let name = configured.map_or(name.into(), |path| format!("{name} ({})", path.display()));
    if !path.exists() {
        bail!(
            "--llvm {name}: no such file or folder; give a major version, an install prefix, a build folder or a libLLVM"
        );
    }
    let named = match path.is_dir() {
        true => at_prefix(&path).or_else(|| {
            at_prefix(
                path.parent()
                    .filter(|_| path.ends_with("bin") || path.ends_with("lib"))?,
            )
        }),
        false => of_library(&path.canonicalize()?),
    };
    let mut toolchain = named.with_context(|| format!("--llvm {name}: found there neither bin/llc nor a libLLVM of version {FIRST_LIBRARY} or later"))?;
    (toolchain.clang, toolchain.libclang) = clang_for(
        &toolchain,
        std::iter::once(()).flat_map(|()| all()).map(Arc::as_ref),
    );
    Ok(Arc::new(toolchain))
}

/// Its own clang, or else that of another toolchain of the same version.
fn clang_for<'a>(
    toolchain: &'a Toolchain,
    others: impl Iterator<Item = &'a Toolchain>,
) -> (Option<PathBuf>, Option<PathBuf>) {
    let mut candidates = std::iter::once(toolchain).chain(others);
    let owner = candidates.find(|other| other.major == toolchain.major && other.clang.is_some());
    owner
        .map(|owner| (owner.clang.clone(), owner.libclang.clone()))
        .unwrap_or_default()
}

fn expand(pattern: impl AsRef<Path>) -> Vec<PathBuf> {
    glob::glob(&pattern.as_ref().to_string_lossy())
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}

fn children(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn prefixes() -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let home = dirs::home_dir().unwrap_or_default();
    let mut found = Vec::new();
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
    {
        found.extend(
            folder
                .join("llc")
                .canonicalize()
                .ok()
                .and_then(|llc| Some(llc.parent()?.parent()?.to_owned())),
        );
    }
    found.extend(SYSTEM_PREFIXES.iter().flat_map(expand));
    found.extend(variable("ROCM_PATH").map(|rocm| rocm.join("llvm")));
    found.extend(variable("CONDA_PREFIX"));
    // conda, mamba and micromamba all list their environments here.
    found.extend(
        std::fs::read_to_string(home.join(".conda/environments.txt"))
            .unwrap_or_default()
            .lines()
            .map(PathBuf::from),
    );
    found.extend(
        data_folder()
            .into_iter()
            .flat_map(|data| children(data.join("llvm"))),
    );
    found.extend(children(
        variable("RUSTUP_HOME")
            .unwrap_or(home.join(".rustup"))
            .join("toolchains"),
    ));
    found.extend(config::get().toolchains.values().cloned());
    found
}

/// The libraries in `folder` whose names fit `pattern`, the newest first, with their major versions.
fn libraries(folder: PathBuf, start: &str, pattern: &Regex) -> Vec<(u32, PathBuf)> {
    let versioned = |path: PathBuf| {
        path.file_name()?
            .to_str()
            .filter(|name| name.starts_with(start))?;
        // Some names are links, and Rust's toolchain has a linker script under one.
        let real = path
            .canonicalize()
            .ok()
            .filter(|real| real.metadata().is_ok_and(|file| file.len() > 1 << 20))?;
        Some((
            pattern.captures(real.file_name()?.to_str()?)?[1]
                .parse()
                .ok()?,
            real,
        ))
    };
    let mut found: Vec<(u32, PathBuf)> = children(folder).filter_map(versioned).collect();
    found.sort_by(|a, b| b.cmp(a));
    found.dedup();
    found
}

static LIBLLVM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^libLLVM(?:-|\.so\.)([0-9]+)").unwrap());
static LIBCLANG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^libclang(?:-|\.so\.)([0-9]+)").unwrap());

fn system_libraries() -> &'static [(u32, PathBuf)] {
    static FOUND: LazyLock<Vec<(u32, PathBuf)>> = LazyLock::new(|| {
        SYSTEM_LIBRARIES
            .iter()
            .flat_map(expand)
            .flat_map(|folder| libraries(folder, "libLLVM", &LIBLLVM))
            .collect()
    });
    &FOUND
}

fn at_prefix(prefix: &Path) -> Option<Toolchain> {
    static DEBIAN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^/usr/lib/llvm-([0-9]+)$").unwrap());
    let bin = prefix.join("bin");
    let programs = bin.join("llc").is_file().then_some(bin.clone());
    // Links in `/usr/bin` lead to a prefix that is found for itself.
    if prefix == Path::new("/usr")
        && bin
            .join("llc")
            .symlink_metadata()
            .ok()
            .is_none_or(|llc| llc.is_symlink())
    {
        return None;
    }
    let own = |start, pattern| {
        ["lib", "lib64"]
            .into_iter()
            .flat_map(move |lib| libraries(prefix.join(lib), start, pattern))
    };
    let debian: Option<u32> = DEBIAN
        .captures(&prefix.to_string_lossy())
        .and_then(|found| found[1].parse().ok());
    let mut candidates: Vec<_> = own("libLLVM", &LIBLLVM).collect();
    candidates.extend(
        system_libraries()
            .iter()
            .filter(|(major, _)| Some(*major) == debian)
            .cloned(),
    );
    // A prefix may also hold other versions' libraries, which other packages brought.
    let stated =
        debian.or_else(|| version_of_programs(prefix, programs.as_deref()?, candidates.len() != 1));
    let major = stated.or(candidates.first().map(|(major, _)| *major))?;
    let library = candidates
        .into_iter()
        .find(|(version, _)| *version == major && major >= FIRST_LIBRARY)
        .map(|(_, path)| path);
    let clang = Some(bin.join("clang")).filter(|clang| clang.is_file());
    let libclang = clang
        .as_ref()
        .and_then(|_| own("libclang", &LIBCLANG).next())
        .map(|(_, path)| path);
    (library.is_some() || programs.is_some()).then(|| Toolchain {
        major,
        home: prefix.into(),
        library,
        programs,
        clang,
        libclang,
        ..Toolchain::default()
    })
}

/// From the headers of an install or a build; with none, from `llc` itself if `ask` allows.
fn version_of_programs(prefix: &Path, programs: &Path, ask: bool) -> Option<u32> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:define LLVM_VERSION_MAJOR|LLVM version) ([0-9]+)").unwrap()
    });
    let text = std::fs::read(prefix.join("include/llvm/Config/llvm-config.h"))
        .ok()
        .or_else(|| {
            let program = ask.then(|| Program::new([programs.join("llc"), "--version".into()]))?;
            Some(program.run(Limits::QUERY, &Cancel::new()).ok()?.0.console)
        })?;
    VERSION.captures(&String::from_utf8_lossy(&text))?[1]
        .parse()
        .ok()
}

/// The major version in a `libLLVM`'s name.
pub fn library_version(library: &Path) -> Option<u32> {
    LIBLLVM.captures(library.file_name()?.to_str()?)?[1]
        .parse()
        .ok()
}

fn of_library(library: &Path) -> Option<Toolchain> {
    let major = library_version(library).filter(|&major| major >= FIRST_LIBRARY)?;
    let folder = library.parent()?;
    let prefixes = folder
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain([format!("/usr/lib/llvm-{major}").into()]);
    let owner = prefixes
        .filter_map(|prefix: PathBuf| at_prefix(&prefix))
        .find(|owner| owner.library.as_deref() == Some(library));
    Some(owner.unwrap_or_else(|| Toolchain {
        major,
        home: folder.into(),
        library: Some(library.into()),
        ..Toolchain::default()
    }))
}
