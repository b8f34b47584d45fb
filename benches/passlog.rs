//! Reading a pass log against `grep -c` on it, as whole commands with the file in the page cache:
//! `cargo bench --bench passlog [-- LOG]`. With no log, it makes one of 200 MB with `clang`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};

const PHISCOPE: &str = env!("CARGO_BIN_EXE_phiscope");
const SIZE: usize = 200_000_000;

/// The path tracer's log, as often as it takes: what a driver prints that compiles many programs.
fn make(path: &Path) {
    phiscope::worker::use_executable(PHISCOPE);
    let toolchain = phiscope::toolchain::choose(None, true).expect("an LLVM");
    let once = path.with_extension("once");
    let status = Command::new(toolchain.clang.as_ref().expect("a clang"))
        .args("-w -target amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2 -S -o /dev/null -mllvm -print-after-all".split(' '))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/samples/pathtracer.cl"))
        .stderr(File::create(&once).unwrap())
        .status();
    assert!(status.unwrap().success());
    let (once, mut log) = (std::fs::read(once).unwrap(), File::create(path).unwrap());
    (0..SIZE.div_ceil(once.len())).for_each(|_| log.write_all(&once).unwrap());
    log.set_len(SIZE as u64).unwrap();
}

/// The median of nine, in milliseconds. The output is read, as grep stops early if it goes to `/dev/null`.
fn time(program: &str, args: &[&str], log: &Path) -> f64 {
    let mut times = [(); 9].map(|()| {
        let started = Instant::now();
        let output = Command::new(program)
            .args(args)
            .arg(log)
            .stderr(Stdio::null())
            .output()
            .unwrap();
        assert!(
            !output.stdout.is_empty(),
            "{program} {args:?}: {}",
            output.status
        );
        started.elapsed().as_secs_f64() * 1e3
    });
    times.sort_by(f64::total_cmp);
    times[4]
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let Some(log) = std::env::args()
        .skip(1)
        .find(|arg| !arg.starts_with('-'))
        .map(PathBuf::from)
    else {
        // In a new process, so that clang is not among the children whose memory is counted.
        let log = folder.path().join("passes.log");
        make(&log);
        let measured = Command::new(std::env::current_exe().unwrap())
            .arg(log)
            .status();
        return assert!(measured.unwrap().success());
    };
    let grep = time("grep", &["-c", "IR Dump"], &log);
    let first = time(PHISCOPE, &["show", "--step", "0"], &log);
    let all = time(PHISCOPE, &["steps", "--changed"], &log);
    let memory = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() / 1024;
    println!(
        "| log | first step | all steps | grep -c | ratio | peak memory |\n| --- | --- | --- | --- | --- | --- |"
    );
    println!(
        "| {} MB | {first:.0} ms | {all:.0} ms | {grep:.0} ms | {:.1} | {memory} MiB |",
        log.metadata().unwrap().len() / 1_000_000,
        all / grep
    );
}
