//! Reducing OpenCL C, and handing MIR and IR to `llvm-reduce`.

use std::fs::read_to_string;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::cases::Case;
use crate::harness::*;

const HEADER: &str = "#define WEIGHT(x) (falloff(x) * 2.0f)
typedef struct { float gain; int unused[4]; } Settings;
float falloff(float);
";

/// R600 has no calls, and `falloff` has no body.
const KERNELS: &str = r#"#include "shared.h"
// Not at fault.
kernel void clear(global int *out) { out[0] = 0; }
static float shade(global Settings *s, float x, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) {
    if (i & 1) sum += x; else { sum += WEIGHT(x + i) * s->gain; }
  }
  return sum;
}
kernel void draw(global float *out, global Settings *s, int n) {
  const float table[3] = {1, 2, 3};
  out[1] = table[n % 3];
  out[0] = shade(s, out[2], n);
}
"#;

/// The JSON row and the result.
fn reduce(input: &str, output: &str, options: &str) -> (Value, String) {
    let ran = phiscope(&format!("reduce {input} -o {output} {options} --json")).expect(0);
    let row = ran.rows().remove(0);
    assert_eq!(row["confirmed"], true);
    (row, read_to_string(output).unwrap())
}

/// What the printed command says as it fails.
fn stock_complaint(row: &Value) -> String {
    let ran = finish(Command::new("sh").args(["-c", row["command"].as_str().unwrap()]));
    assert_ne!(ran.status, 0, "{row}");
    ran.err
}

fn script(scratch: &Scratch, name: &str, body: &str) -> String {
    let path = scratch.file(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

#[test]
fn a_back_end_failure_becomes_a_few_lines_whatever_the_cores() {
    let scratch = Scratch::new();
    scratch.file("shared.h", HEADER);
    let input = scratch.file("k.cl", KERNELS);
    let options = format!(
        "--llvm {} --pipeline clang --cpu cypress -DUNUSED",
        newest()
    );
    let (row, text) = reduce(&input, &scratch.path("a.cl"), &options);
    assert!(text.lines().count() <= 5, "{text}");
    assert!(row["to"].as_u64().unwrap() <= 22, "{text}");
    assert!(stock_complaint(&row).contains("unsupported call to function falloff"));
    assert!(!row["command"].as_str().unwrap().contains("UNUSED"));
    let (_, alone) = reduce(&input, &scratch.path("b.cl"), &format!("{options} -j 1"));
    assert_eq!(text, alone);
    assert_eq!(read_to_string(input).unwrap(), KERNELS);
}

#[test]
fn a_source_error_stays_the_same_error_under_any_name() {
    let scratch = Scratch::new();
    scratch.file("shared.h", HEADER);
    let input = scratch.file("k.cl", KERNELS.replace("x + i", "x + missing"));
    let options = format!("--llvm {} --pipeline clang", modern_versions()[0]);
    let (row, text) = reduce(&input, &scratch.path("small.ll"), &options);
    assert!(text.lines().count() <= 3, "{text}");
    assert!(row["remarks"][0].as_str().unwrap().contains("OpenCL C"));
    let complaint = stock_complaint(&row);
    assert!(complaint.contains("undeclared identifier 'missing'"));
    assert_eq!(complaint.matches("error:").count(), 1, "{complaint}");
}

#[test]
fn a_crash_of_the_front_end_is_reduced() {
    let (scratch, case) = (Scratch::new(), Case::named("frontend-parenthesised-block"));
    let options = case.options(modern_versions()[0]);
    let (row, text) = reduce(&case.file(), &scratch.path("small.cl"), &options);
    assert!(text.contains('^') && !text.contains("out"), "{text}");
    assert!(stock_complaint(&row).contains("Stack dump"));
}

#[test]
fn what_overflows_a_stack_is_written_once() {
    let scratch = Scratch::new();
    let source = format!(
        "kernel void k(global int *o, int a) {{\n  o[1] = a * a;\n  o[0] = {}a;\n}}\n",
        "~".repeat(40_000)
    );
    let (input, options) = (scratch.file("k.cl", source), "--llvm 19 --pipeline clang");
    let story = phiscope(&format!("triage {input} {options}")).expect(1).out;
    assert!(
        story.contains("frames again, at least")
            && story.contains(&format!("source       {input}:3:")),
        "{story}"
    );
    let (row, text) = reduce(&input, &scratch.path("small.cl"), options);
    assert!(text.len() < 200 && text.contains("X2(X2("), "{text}");
    assert!(!stock_complaint(&row).contains("error:"), "{text}");
    assert!(text.contains("void k("), "{text}");
}

#[test]
fn a_script_decides_and_may_need_the_text_as_written() {
    let scratch = Scratch::new();
    scratch.file("shared.h", HEADER);
    let (input, output) = (scratch.file("k.cl", KERNELS), scratch.path("small.cl"));
    let (_, text) = reduce(&input, &output, "--test 'grep -q gain'");
    assert!(text.contains("gain;") && text.len() < 50, "{text}");
    let (_, text) = reduce(&input, &output, "--test 'grep -q fault'");
    assert_eq!(text, "// Not at fault.\n");
    let ran = phiscope(&format!("reduce {input} -o {output} --test false")).expect(2);
    assert!(ran.err.contains("does not accept"), "{}", ran.err);
}

#[test]
fn a_test_that_passes_only_once_gets_a_message() {
    let scratch = Scratch::new();
    let input = scratch.file("k.cl", "kernel void k() {}\n");
    let test = script(&scratch, "once", &format!("mkdir {}", scratch.path("ran")));
    let output = scratch.path("small.cl");
    let ran = phiscope(&format!("reduce {input} -o {output} --test {test}")).expect(2);
    assert!(ran.err.contains("not reliable"), "{}", ran.err);
}

/// The legaliser cannot handle the reduction.
const MIR: &str = "---
name: k
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0, $vgpr1
    %0:_(s32) = COPY $vgpr0
    %1:_(s32) = COPY $vgpr1
    %2:_(s32) = G_ADD %0, %1
    %3:_(s32) = G_MUL %2, %1
    %4:_(s128) = G_IMPLICIT_DEF
    %5:_(s128) = G_FREM %4, %4
    $vgpr0 = COPY %3
    S_ENDPGM 0, implicit %5
...
";

fn mir_options() -> String {
    format!(
        "--llvm {} --triple amdgcn-amd-amdhsa --cpu gfx900 --llvm-arg=-run-pass=legalizer",
        newest()
    )
}

#[test]
fn mir_goes_to_llvm_reduce() {
    let scratch = Scratch::new();
    let (input, output) = (scratch.file("k.mir", MIR), scratch.path("small.mir"));
    let (row, text) = reduce(&input, &output, &mir_options());
    assert!(text.contains("G_FREM") && !text.contains("G_MUL"), "{text}");
    assert_eq!(row["from"], 8);
    assert!(stock_complaint(&row).contains("unable to legalize"));

    let options = format!("{} --test 'grep -q G_MUL'", mir_options());
    let (_, text) = reduce(&input, &output, &options);
    assert!(text.contains("G_MUL") && !text.contains("G_FREM"), "{text}");
}

#[test]
fn mir_that_llvm_reduce_cannot_take_gets_an_error() {
    let scratch = Scratch::new();
    let input = scratch.file("k.mir", MIR.replace("G_MUL", "G_UNHEARD_OF"));
    let (output, options) = (scratch.path("small.mir"), mir_options());
    let ran = phiscope(&format!("reduce {input} -o {output} {options} --test true")).expect(2);
    assert!(ran.err.contains("G_UNHEARD_OF"), "{}", ran.err);
}

#[test]
fn an_interrupted_hand_off_leaves_only_its_result() {
    let (scratch, temporary) = (Scratch::new(), Scratch::new());
    let (input, output) = (scratch.file("k.mir", MIR), scratch.path("small.mir"));
    let waiting = scratch.path("waiting");
    let body = format!("grep -q G_MUL \"$1\" && exit\ntouch {waiting}\nsleep 100");
    let test = script(&scratch, "slow", &body);
    let args = format!("reduce {input} -o {output} {} --test {test}", mir_options());
    let mut child = Command::new(BINARY)
        .args(shlex::split(&args).unwrap())
        .env("TMPDIR", temporary.path(""))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let started = Instant::now();
    while !std::fs::exists(&waiting).unwrap() && started.elapsed().as_secs() < 60 {
        std::thread::sleep(Duration::from_millis(20));
    }
    run("sh", &format!("-c 'kill -INT {}'", child.id())).expect(0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(read_to_string(output).unwrap().contains("G_MUL"));
    assert_eq!(std::fs::read_dir(temporary.path("")).unwrap().count(), 0);
}

/// A static build that says it is 20 borrows an older library, which cannot read `captures`.
#[test]
fn ir_that_no_library_reads_goes_to_llvm_reduce() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("bin")).unwrap();
    for name in ["opt", "llc", "llvm-reduce"] {
        let real = tool(name, 22).display().to_string();
        let body = format!(
            "case $1 in *-version) {real} $1 | sed 's/version 22/version 20/' ;; *) exec {real} \"$@\" ;; esac"
        );
        script(&scratch, &format!("bin/{name}"), &body);
    }
    let input = scratch.file(
        "k.ll",
        "define amdgpu_kernel void @k(ptr addrspace(1) captures(none) %p) {
  store i32 1, ptr addrspace(1) %p
  call void @llvm.amdgcn.buffer.wbinvl1()
  ret void
}
",
    );
    let options = format!(
        "--llvm {} --triple amdgcn-amd-amdhsa --cpu gfx942",
        scratch.path("")
    );
    let (row, text) = reduce(&input, &scratch.path("small.ll"), &options);
    assert!(row["remarks"][0].as_str().unwrap().contains("llvm-reduce"));
    assert!(
        text.contains("wbinvl1") && !text.contains("store"),
        "{text}"
    );
}
