//! Each LLVM: its build, its back ends, and whether it has a clang and a libclc to match.
//!
//! What a toolchain lacks is a problem if it is the default or was asked for, and else only a fact.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;

use super::machine::Machine;
use super::{Section, side_by_side, word};
use crate::toolchain::bitcode;
use crate::toolchain::{self, Toolchain};
use crate::worker::{Exit, Limits, Program};

/// The back ends that the built-in pipelines use, each with a triple.
const BACK_ENDS: [(&str, &str); 4] = [
    ("amdgcn", "amdgcn--"),
    ("r600", "r600--"),
    ("nvptx64", "nvptx64--"),
    ("riscv32", "riscv32--"),
];

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:LLVM|clang) version (([0-9]+)\S*)").unwrap());

pub fn check(machine: &Machine, section: &mut Section) -> Result<()> {
    let mut chosen: Vec<(Arc<Toolchain>, bool)> = Vec::new();
    for name in &machine.scope.llvm {
        match (toolchain::choose(Some(name), true), name.parse()) {
            (Ok(toolchain), _) => chosen.push((toolchain, true)),
            (Err(error), Ok(major)) => {
                let fix = how_to_get(machine, major);
                section.problem("no-toolchain", format!("LLVM {name}"), error, fix);
            }
            (Err(error), _) => {
                let fix = format!("cmake --build {} --target llc opt clang", word(name));
                section.problem("no-toolchain", name, error, fix);
            }
        }
    }
    if machine.scope.llvm.is_empty() {
        match toolchain::choose(None, true) {
            Ok(default) => {
                let all = toolchain::all().iter();
                chosen.extend(all.map(|it| (it.clone(), Arc::ptr_eq(it, &default))));
            }
            Err(_) => {
                let fix = "sudo apt install llvm clang libclang-dev";
                section.problem("no-toolchain", "LLVM", "none was found", fix);
            }
        }
    }
    let examined = side_by_side(&chosen, |(toolchain, wanted)| {
        let mut found = Found {
            machine,
            toolchain,
            wanted: *wanted,
            lines: Vec::new(),
            section: Section::default(),
        };
        if found.back_ends() {
            found.clang();
            found.libclc();
        }
        let subject = format!("{toolchain} in {}", toolchain.home.display());
        if !found.lines.is_empty() {
            found.section.fact(subject, found.lines.join("\n"));
        }
        found.section
    });
    for own in examined {
        section.facts.extend(own.facts);
        section.problems.extend(own.problems);
    }
    if machine.scope.llvm.is_empty() {
        let fact = "`phiscope doctor --llvm N` tells how to get it";
        section.fact("another version", fact);
    }
    Ok(())
}

/// What a program prints, if it ends well.
fn ask(machine: &Machine, program: &Path, args: &[&str]) -> Option<String> {
    let words = [program.as_os_str()].into_iter();
    let program = Program::new(words.chain(args.iter().map(AsRef::as_ref)));
    let limits = Limits {
        time: machine.scope.patience.max(super::Scope::default().patience),
        memory: None,
    };
    let (ended, _) = program.run(limits, machine.cancel).ok()?;
    let printed = String::from_utf8_lossy(&ended.console).trim().to_owned();
    (ended.exit == Exit::Code(0)).then_some(printed)
}

fn how_to_get(machine: &Machine, major: u32) -> String {
    let package = format!("llvm-{major}");
    let offered = ask(machine, "apt-cache".as_ref(), &["show", &package]);
    if offered.is_some_and(|record| !record.is_empty()) {
        return format!("sudo apt install {package} clang-{major} libclang1-{major}");
    }
    let data = toolchain::data_folder().unwrap_or_default();
    format!(
        "micromamba create -c conda-forge -p {} llvmdev={major} clangdev={major}  # apt does not offer it",
        word(data.join(format!("llvm/{major}")))
    )
}

struct Found<'a> {
    machine: &'a Machine<'a>,
    toolchain: &'a Toolchain,
    wanted: bool,
    lines: Vec<String>,
    section: Section,
}

impl Found<'_> {
    fn lacks(&mut self, kind: &'static str, what: String, fix: impl FnOnce(&Self) -> String) {
        if self.wanted {
            let (toolchain, fix) = (self.toolchain, fix(self));
            let problem = format!("{toolchain}: {what}");
            (self.section).problem(kind, toolchain.home.display(), problem, fix);
        } else {
            self.lines.push(what);
        }
    }

    fn another(&self) -> String {
        how_to_get(self.machine, self.toolchain.major)
    }

    /// Its version, and whether it has assertions.
    fn build(&self) -> String {
        let toolchain = self.toolchain;
        let llc = toolchain.program("llc").ok();
        let banner = llc.and_then(|llc| ask(self.machine, &llc, &["--version"]));
        let (version, asserts) = match &banner {
            Some(banner) => (
                VERSION.captures(banner).map(|found| found[1].to_owned()),
                banner.contains("with assertions"),
            ),
            // Only a build with assertions has the option.
            None => (None, toolchain.route_args(&["-debug".into()]).is_ok()),
        };
        let library = toolchain.library.as_ref().and_then(|it| it.file_name());
        let version = version.or(library.map(|name| name.display().to_string()));
        format!(
            "{}, {} assertions, run through {}",
            version.unwrap_or(toolchain.major.to_string()),
            if asserts { "with" } else { "no" },
            match toolchain.is_integrated() {
                true => "its library",
                false => "opt and llc",
            }
        )
    }

    /// False if it does not run at all.
    fn back_ends(&mut self) -> bool {
        let toolchain = self.toolchain;
        let back_ends = toolchain.backends().unwrap_or_default();
        let fault = toolchain.library_fault().map(str::to_owned);
        if back_ends.is_empty() {
            let said = || toolchain.ask_program("llc", &["--version"]).ok();
            let why = fault.or_else(|| Some(said()?.1)).unwrap_or_default();
            let what = format!("it does not run: {}", why.trim());
            self.lacks("broken-toolchain", what, Self::another);
            return false;
        }
        self.lines.push(self.build());
        if let Some(fault) = fault {
            let what = format!("its library cannot be used, so compiles are slow: {fault}");
            self.lacks("broken-toolchain", what, Self::another);
        }
        let built = BACK_ENDS
            .iter()
            .filter(|it| back_ends.iter().any(|own| own == it.0));
        let described: Vec<_> = built
            .map(|(name, triple)| match toolchain.processors(triple) {
                Ok(all) => format!("{name} ({} cpus)", all.cpus.len()),
                Err(_) => (*name).into(),
            })
            .collect();
        let others = back_ends.len() - described.len();
        self.lines.push(match described.is_empty() {
            true => format!("back ends: {}", back_ends.join(", ")),
            false => format!("back ends: {} and {others} more", described.join(", ")),
        });
        if !back_ends.iter().any(|name| name == "amdgcn") {
            let what = "the AMDGPU back end is not built in".into();
            self.lacks("no-amdgpu", what, |found| {
                let home = &found.toolchain.home;
                match home.join("CMakeCache.txt").exists() {
                    true => format!(
                        "cmake -DLLVM_TARGETS_TO_BUILD='AMDGPU;NVPTX;RISCV;Native' {0} && cmake --build {0}",
                        word(home)
                    ),
                    false => found.another(),
                }
            });
        }
        true
    }

    fn clang(&mut self) {
        let (toolchain, major) = (self.toolchain, self.toolchain.major);
        let Some(clang) = &toolchain.clang else {
            let what = format!("there is no clang {major}, so it takes IR but no source");
            return self.lacks("no-clang", what, Self::another);
        };
        let banner = ask(self.machine, clang, &["--version"]).unwrap_or_default();
        let (shown, version) = (clang.display(), VERSION.captures(&banner));
        match version.as_ref().map(|found| (&found[1], &found[2])) {
            Some((version, own)) if own == major.to_string() => {
                self.lines.push(format!("clang {version}: {shown}"));
            }
            Some((version, _)) => {
                let what = format!("{shown} is clang {version}, whose IR is not this LLVM's");
                self.lacks("wrong-clang", what, Self::another);
            }
            None => return self.lacks("no-clang", format!("{shown} does not run"), Self::another),
        }
        let resources = ask(self.machine, clang, &["-print-resource-dir"]).unwrap_or_default();
        let include = Path::new(&resources).join("include");
        match include.join("opencl-c.h").is_file() {
            true => self.lines.push(format!("headers: {}", include.display())),
            false => {
                let what = format!("clang's OpenCL headers are not in {}", include.display());
                self.lacks("no-headers", what, |_| {
                    format!("sudo apt install --reinstall libclang-common-{major}-dev")
                });
            }
        }
        if toolchain.libclang.is_none() {
            let line = "no libclang, so no fix-its, and source is not reduced";
            self.lines.push(line.into());
        }
    }

    fn libclc(&mut self) {
        let major = self.toolchain.major;
        let Some(folder) = self.toolchain.libclc() else {
            let what = format!("there is no libclc {major} or older, so builtins stay undefined");
            return self.lacks("no-libclc", what, |_| {
                format!("sudo apt install libclc-{major}  # it replaces any other libclc")
            });
        };
        let files = folder.read_dir().into_iter().flatten().flatten();
        let versions = files.filter_map(|file| bitcode::producer_of_file(&file.path()));
        let version = versions.filter(|own| *own <= major).max().unwrap_or(major);
        self.lines
            .push(format!("libclc {version}: {}", folder.display()));
    }
}
