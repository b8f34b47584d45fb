//! No worker outlives phiscope.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::*;

/// The living processes whose environment holds `mark`, with the processor ticks that each has used.
fn marked(mark: &str) -> Vec<u64> {
    let ticks = |folder: std::path::PathBuf| {
        String::from_utf8_lossy(&std::fs::read(folder.join("environ")).ok()?).find(mark)?;
        std::fs::read_to_string(folder.join("stat"))
            .ok()?
            .rsplit_once(") ")?
            .1
            .split(' ')
            .nth(11)?
            .parse()
            .ok()
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| ticks(entry.path()))
        .collect()
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "never: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn spinning_workers_and_checkpoints_die_with_phiscope() {
    let prefix = programs_only(newest());
    for llvm in [newest().to_string(), prefix.path().display().to_string()] {
        for signal in [Signal::SIGINT, Signal::SIGKILL] {
            let mark = format!("spin-{}-{signal}-{llvm}", std::process::id());
            let mut child = Command::new(BINARY)
                .args([
                    "show",
                    "tests/cases/instcombine-hang-freeze-invoke/input.ll",
                    "--passes",
                    "default<O2>",
                    "--timeout",
                    "600",
                    "--llvm",
                    &llvm,
                ])
                .env("PHISCOPE_TEST_MARK", &mark)
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            wait_until("a worker spins", || {
                marked(&mark).iter().any(|&ticks| ticks > 30)
            });
            kill(Pid::from_raw(child.id() as i32), signal).unwrap();
            child.wait().unwrap();
            wait_until("the workers are gone", || marked(&mark).is_empty());
        }
    }
}

#[test]
fn a_suspended_phiscope_is_no_hang() {
    let scratch = Scratch::new();
    let functions: String = (0..100)
        .map(|number| format!("define void @f{number}() {{\n  ret void\n}}\n"))
        .collect();
    let mark = format!("suspended-{}", std::process::id());
    let mut child = Command::new(BINARY)
        .args([
            "steps",
            &scratch.file("many.ll", functions),
            "--cpu",
            "gfx900",
            "--timeout",
            "8",
        ])
        .env("PHISCOPE_TEST_MARK", &mark)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let process = Pid::from_raw(child.id() as i32);
    let compiling =
        || marked(&mark).len() > 2 && marked(&mark).iter().filter(|&&ticks| ticks > 3).count() > 1;
    wait_until("a worker compiles", || {
        compiling() || marked(&mark).is_empty()
    });
    kill(process, Signal::SIGSTOP).unwrap();
    std::thread::sleep(Duration::from_secs(9));
    kill(process, Signal::SIGCONT).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_suspended_phiscope_is_no_hang_of_llc() {
    let (scratch, prefix) = (Scratch::new(), programs_only(newest()));
    // This llc suspends its reader as it starts to log, for longer than the timeout.
    let (llc, reader) = (prefix.path().join("bin/llc"), scratch.path("reader"));
    let wrapper = format!(
        "#!/bin/sh\ncase \"$*\" in *Executions*) grep -q @f19 /dev/stdin && mkdir {reader}.stopped && kill -STOP $(cat {reader});; esac\nexec {} \"$@\"\n",
        tool("llc", newest()).display()
    );
    std::fs::remove_file(&llc).unwrap();
    std::fs::write(&llc, wrapper).unwrap();
    std::fs::set_permissions(&llc, PermissionsExt::from_mode(0o755)).unwrap();
    let functions: String = (0..20)
        .map(|number| format!("define void @f{number}() {{\n  ret void\n}}\n"))
        .collect();
    let line = format!(
        "echo $$ > {reader}; exec {BINARY} steps {} --cpu gfx900 --timeout 5 --llvm {}",
        scratch.file("many.ll", functions),
        prefix.path().display()
    );
    let mut shell = Command::new("sh");
    let mut child = shell
        .args(["-c", &line])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("llc starts", || {
        std::fs::exists(format!("{reader}.stopped")).unwrap()
    });
    std::thread::sleep(Duration::from_secs(6));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGCONT).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_limit_on_file_size_is_an_error_and_no_crash() {
    let scratch = crate::harness::Scratch::new();
    let text = format!(
        "@g = addrspace(1) global [9000 x i8] c\"{}\"",
        "xy".repeat(4500)
    );
    let large = scratch.file("large.ll", text);
    for args in [
        "compile samples/pathtracer.cl".into(),
        format!("compile {large} -o {}", scratch.path("out")),
    ] {
        let line = format!("-c 'ulimit -f 8; exec {} {args}'", crate::harness::BINARY);
        let err = crate::harness::run("sh", &line).expect(2).err;
        assert!(
            err.contains("ulimit -f") || err.contains("File too large"),
            "{err}"
        );
    }
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 1);
}
