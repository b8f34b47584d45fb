//! A pass log as a trace, held to the trace of the compile that printed it.

use std::process::Command;
use std::sync::Arc;

use phiscope::input::Input;
use phiscope::trace::{Point, Step, StepId, Trace, Watch};
use phiscope::worker::Cancel;
use regex::Regex;

use crate::bench::Bench;
use crate::harness::*;

fn opened(scratch: &Scratch, log: &str) -> Trace {
    let input = Arc::new(Input::read(scratch.file("log", log).as_ref()).unwrap());
    let trace = Trace::start(
        options("").viewing().variant(&input).unwrap().into(),
        Watch::ALL,
    );
    trace.wait(&Cancel::new()).unwrap();
    trace
}

/// The steps of these passes on the kernel, each with whether it changed that, and its instructions afterwards.
fn runs(trace: &Trace, passes: &[&str]) -> Vec<(String, bool, String)> {
    let noise = Regex::new(r"(?m)^\t?[;#].*\n|^[0-9]*B?\t|[!#][0-9]+|^define.*\n").unwrap();
    let is_wanted = |step: &Step| {
        passes.contains(&&*step.pass.name) && step.function.as_deref() == Some("saxpy")
    };
    let index = trace.index();
    let steps: Vec<(StepId, Step)> = index
        .numbered_steps()
        .filter(|(_, step)| is_wanted(step))
        .map(|(id, step)| (id, step.clone()))
        .collect();
    drop(index);
    let code = |point| {
        noise
            .replace_all(
                &trace.text(point, Some("saxpy"), &Cancel::new()).unwrap(),
                "",
            )
            .trim()
            .to_owned()
    };
    let run = |(id, step): (StepId, Step)| {
        let after = code(Point::After(id));
        // A compile may mark a step that rebuilt an instruction as it was.
        let changed = if trace.variant().is_recorded() {
            step.changed
        } else {
            code(Point::Before(id)) != after
        };
        (step.pass.name.clone(), changed, after)
    };
    steps.into_iter().map(run).collect()
}

#[track_caller]
fn check(logged: &[(String, bool, String)], real: &[(String, bool, String)], case: &str) {
    assert_eq!(logged.len(), real.len(), "{case}");
    for (logged, real) in logged.iter().zip(real) {
        assert_eq!((&logged.0, logged.1), (&real.0, real.1), "{case}");
        let diff = similar::TextDiff::from_lines(&logged.2, &real.2);
        assert!(
            logged.2 == real.2,
            "{case}, {}\n{}",
            real.0,
            diff.unified_diff()
        );
    }
}

#[test]
fn a_log_has_the_steps_and_the_code_of_its_compile() {
    let scratch = Scratch::new();
    for version in modern_versions() {
        let (raw, optimised) = (scratch.path("raw.ll"), scratch.path("opt.ll"));
        phiscope(&format!(
            "compile samples/saxpy.cl --llvm {version} --pipeline clang --until ir -o {raw}"
        ))
        .expect(0);
        let passes = ["sroa", "early-cse", "instcombine", "gvn"];
        let real = runs(
            &traced(
                &raw,
                &format!("--llvm {version} --passes default<O2> --until opt"),
            ),
            &passes,
        );
        assert!(real.iter().any(|run| run.1) && real.iter().any(|run| !run.1));
        for flags in [
            "-print-after-all",
            "-print-before-all -print-after-all",
            "-print-after-all -print-module-scope",
            "-print-changed",
        ] {
            let log = run(
                tool("opt", version),
                &format!("-passes=default<O2> {flags} -S {raw} -o {optimised}"),
            )
            .expect(0)
            .err;
            check(
                &runs(&opened(&scratch, &log), &passes),
                &real,
                &format!("{version} {flags}"),
            );
        }
        let passes = [
            "si-fold-operands",
            "dead-mi-elimination",
            "machine-scheduler",
            "si-insert-waitcnts",
        ];
        let real = runs(
            &traced(&optimised, &format!("--llvm {version} --until asm")),
            &passes,
        );
        assert!(real.len() > 4);
        let log = run(
            tool("llc", version),
            &format!("-mcpu=gfx900 -print-after-all {optimised} -o /dev/null"),
        )
        .expect(0)
        .err;
        check(
            &runs(&opened(&scratch, &log), &passes),
            &real,
            &version.to_string(),
        );
        assert_eq!(
            runs(&opened(&scratch, &log.replace('\n', " \r\n")), &passes).len(),
            real.len()
        );
    }
}

#[test]
fn diffs_give_the_code_that_whole_dumps_do() {
    let scratch = Scratch::new();
    let code = |flag: &str| {
        let log = run(
            tool("llc", newest()),
            &format!("{flag} {LOOP} -o /dev/null"),
        )
        .expect(0)
        .err;
        let trace = opened(&scratch, &log);
        let last = trace.index().last_of(phiscope::trace::Stage::Obj).unwrap();
        trace
            .text(Point::After(last), Some("k"), &Cancel::new())
            .unwrap()
            .trim()
            .to_owned()
    };
    assert_eq!(code("-print-changed=diff"), code("-print-after-all"));
}

fn crashed(scratch: &Scratch, version: u32) -> String {
    let args =
        "-mtriple=amdgcn-- -print-after-all tests/cases/flat-load-no-mcpu/input.ll -o /dev/null";
    scratch.file("crash.log", run(tool("llc", version), args).err)
}

#[test]
fn a_crash_at_its_end_is_told_with_no_llvm() {
    let scratch = Scratch::new();
    let log = crashed(&scratch, newest());
    let mut command = Command::new(BINARY);
    let row = &finish(command.args(["triage", &log, "--json"]).env_clear())
        .expect(1)
        .rows()[0];
    let real = &phiscope("triage tests/cases/flat-load-no-mcpu/input.ll --triple amdgcn-- --json")
        .expect(1)
        .rows()[0];
    for key in ["outcome", "pass", "function", "signature"] {
        assert_eq!(row[key], real[key], "{key}");
    }
    assert!(
        phiscope(&format!("show {log} --step before:amdgpu-isel"))
            .expect(0)
            .out
            .contains("define ")
    );
    assert!(
        phiscope(&format!("compile {log}"))
            .expect(2)
            .err
            .contains("is a pass log")
    );
}

#[test]
fn every_cut_of_a_log_opens() {
    let scratch = Scratch::new();
    for version in versions() {
        let log = run(
            tool("llc", version),
            &format!("-print-after-all {LOOP} -o /dev/null"),
        )
        .err;
        let whole = opened(&scratch, &log).index().steps.len();
        for end in (log.len() / 4..log.len()).step_by(log.len() / 11) {
            let trace = opened(&scratch, &log[..end]);
            let last = trace.index().last_of(phiscope::trace::Stage::Obj).unwrap();
            assert!(
                last.index() < whole
                    && trace.text(Point::After(last), None, &Cancel::new()).is_ok()
            );
        }
    }
}

#[test]
fn every_view_takes_a_log() {
    let scratch = Scratch::new();
    let log = run(
        tool("llc", newest()),
        &format!("-print-after-all {LOOP} -o /dev/null"),
    )
    .err;
    let mut bench = Bench::open_all(&[&scratch.file("passes.txt", log)], "");
    bench
        .shows("a pass log")
        .shows("define amdgpu_kernel")
        .press("5")
        .shows("Machine code for function");
    let mut failed = Bench::open_all(&[&crashed(&scratch, newest())], "");
    failed.shows("Cannot select");
    for keys in [
        "d", "F", "p", "S", "r", "%", "I", "i", "!", "g b", "g m", "M", "V", "P",
    ] {
        for bench in [&mut bench, &mut failed] {
            bench.press(keys).press("esc c").shows("φ ");
        }
    }
}
