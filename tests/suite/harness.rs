//! Runs phiscope and the stock tools.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use clap::Parser;
use phiscope::input::Input;
use phiscope::trace::{Trace, Watch};
use phiscope::variant::{Options, Variant};
use phiscope::worker::Cancel;
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_phiscope");

/// The LLVMs that the tests demand. A missing one fails them.
pub fn versions() -> Vec<u32> {
    let list = std::env::var("PHISCOPE_TEST_LLVM").unwrap_or("5,14,15,16,19,22".into());
    list.split(',')
        .map(|version| version.parse().unwrap())
        .collect()
}

/// Those with a library and a clang.
pub fn modern_versions() -> Vec<u32> {
    versions()
        .into_iter()
        .filter(|&version| version >= 14)
        .collect()
}

pub fn newest() -> u32 {
    *modern_versions().iter().max().unwrap()
}

/// A stock program of that version.
pub fn tool(name: &str, version: u32) -> PathBuf {
    phiscope::worker::use_executable(BINARY);
    let toolchain = phiscope::toolchain::choose(Some(&version.to_string()), false).unwrap();
    toolchain.program(name).unwrap()
}

/// A prefix like a developer's static build: `opt`, `llc` and `clang`, and no library.
pub fn programs_only(version: u32) -> TempDir {
    let prefix = TempDir::new().unwrap();
    std::fs::create_dir(prefix.path().join("bin")).unwrap();
    for name in ["opt", "llc", "clang", "llvm-reduce"] {
        std::os::unix::fs::symlink(tool(name, version), prefix.path().join("bin").join(name))
            .unwrap();
    }
    prefix
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub bytes: Vec<u8>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(
            self.status, status,
            "stdout:\n{}\nstderr:\n{}",
            self.out, self.err
        );
        self
    }

    pub fn rows(&self) -> Vec<Value> {
        self.out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        status: output.status.code().unwrap_or(-1),
        out: text(&output.stdout),
        err: text(&output.stderr),
        bytes: output.stdout,
    }
}

/// Runs a program with arguments written as in a shell.
pub fn run(program: impl AsRef<OsStr>, args: &str) -> Ran {
    finish(Command::new(program).args(shlex::split(args).unwrap()))
}

pub fn phiscope(args: &str) -> Ran {
    run(BINARY, args)
}

/// A temporary folder to write inputs and outputs in.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}

pub fn options(options: &str) -> Options {
    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        options: Options,
    }
    phiscope::worker::use_executable(BINARY);
    Line::parse_from(shlex::split(&format!("phiscope {options}")).unwrap()).options
}

pub fn variant(file: &str, options: &str) -> Variant {
    self::options(options)
        .variant(&Arc::new(Input::read(Path::new(file)).unwrap()))
        .unwrap()
}

/// A whole trace, with marks and checkpoints.
pub fn traced(file: &str, options: &str) -> Trace {
    let trace = Trace::start(variant(file, options).into(), Watch::ALL);
    trace.wait(&Cancel::new()).unwrap();
    trace
}

/// IR that every version reads, with a divergent loop.
pub const LOOP: &str = "tests/cases/phi-cycle-loop-condition/input.ll";
