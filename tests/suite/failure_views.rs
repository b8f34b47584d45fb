//! The workbench on compiles that fail: the failure, its bisection, its reduction, and passes switched off.

use std::path::Path;

use insta::assert_snapshot;
use phiscope::tui::Request;
use regex::Regex;

use crate::bench::{self, Bench};
use crate::harness::{LOOP, Scratch, run};

const MERGE: &str = "tests/cases/load-merge-narrow-result/input.ll";

/// The middle end breaks the IR, and notices many steps later.
fn on_merge() -> Bench {
    let passes = "instcombine,simplifycfg,aggressive-instcombine,sroa,dce";
    Bench::open(
        MERGE,
        &format!("--llvm 22 --cpu gfx900 --passes {passes} --until opt"),
    )
}

/// Without how long things took.
fn picture(bench: &mut Bench) -> String {
    let time = Regex::new(r"(?m)^╰─+ [\d.]+m?s ╯$").unwrap();
    time.replace(&bench.picture(), "╰─ time ╯").into_owned()
}

#[test]
fn it_opens_on_the_failure_and_leads_to_the_step_at_fault() {
    let mut bench = on_merge();
    assert_snapshot!("failure", picture(bench.resize(100, 40)));
    bench.press("s").shows("no source line is known");
    bench.press(".").shows("+   %0 = zext i32 %lo to i24");
    bench.press("! tab enter");
    let copied = bench.workbench.take_request();
    assert!(
        matches!(&copied, Some(Request::Copy(text)) if text.contains(MERGE)),
        "{copied:?}"
    );
    bench
        .enter("/", "%hi.up = ")
        .press("enter")
        .is_on("%hi.up = shl");
    bench.lacks("zext i32 %lo");
}

#[test]
fn a_cycle_that_is_involved_is_jumped_to() {
    let mut bench = Bench::open(LOOP, "--llvm 5 --cpu oland");
    bench.shows("si-annotate-control-flow (SI annotate");
    bench.shows("The PHI cycle of stop, stop.next").press("p");
    bench.shows("cycle 1 of 1").press("c").is_on("%stop = phi");
}

/// The pass reads stray memory, which happens to do no harm in a worker.
#[test]
fn a_crash_is_shown_with_its_stack() {
    let file = "tests/cases/wbinvl1-branch-relaxation/input.cl";
    Bench::open(file, "--llvm 22 --pipeline clang --cpu gfx1030")
        .resize(140, 50)
        .shows("crash: ")
        .shows("Stack")
        .shows("llvm::");
}

/// This pass overwrites memory, so it does not always leave a stack that can be printed.
#[test]
fn a_crash_of_opt_is_shown_with_its_irreducible_loop() {
    let options =
        "--llvm 22 --triple amdgcn-amd-amdhsa --cpu gfx900 --passes fix-irreducible --until opt";
    let mut bench = Bench::open("tests/cases/fix-irreducible-switch/input.ll", options);
    bench
        .resize(140, 50)
        .shows("crash: ")
        .shows("FixIrreducible");
    bench
        .shows("An irreducible loop of 2 blocks")
        .press("p")
        .shows("blocks");
    bench.press("c").is_on("= load volatile");
}

#[test]
fn the_source_line_is_jumped_to_and_a_report_written() {
    let scratch = Scratch::new();
    let source = "int far(int);\nkernel void k(global int *out)\n{\n    *out = far(*out);\n}\n";
    let mut bench = Bench::open(&scratch.file("k.cl", source), "--llvm 19 --cpu cayman");
    bench
        .resize(160, 30)
        .shows("diagnostic: unsupported call")
        .shows("k.cl:4:12");
    bench.press("s").is_on("*out = far(*out)");
    bench.press("! w").shows("report folder: k-report");
    bench
        .enter("ctrl-u", &scratch.path("k.cl"))
        .shows("exists already");
    bench
        .enter("w ctrl-u", &scratch.path("report"))
        .shows("repro.sh was run");
    assert!(Path::new(&scratch.path("report/repro.sh")).exists());
}

#[test]
fn a_step_that_another_failure_hides_is_not_guessed() {
    let scratch = Scratch::new();
    // Neither can be selected for this cpu, and simplifycfg removes the first.
    let ir = "declare i64 @llvm.amdgcn.s.memrealtime()\ndeclare void @llvm.amdgcn.s.dcache.wb()\n\
              define i64 @k() {\n  br i1 false, label %never, label %done\n\
              never:\n  call void @llvm.amdgcn.s.dcache.wb()\n  br label %done\n\
              done:\n  %t = call i64 @llvm.amdgcn.s.memrealtime()\n  ret i64 %t\n}\n";
    let options = "--llvm 22 --triple amdgcn-- --cpu tahiti -O0 --passes dce,simplifycfg";
    let mut bench = Bench::open(&scratch.file("two.ll", ir), options);
    bench.resize(160, 30).shows("memrealtime").press("b");
    bench
        .shows("among steps 0 to 1")
        .shows("another failure, which hides the step")
        .shows("s.dcache.wb");
}

#[test]
fn a_bisection_lands_on_the_diff_of_its_step() {
    let mut bench = on_merge();
    bench
        .resize(100, 30)
        .press("b")
        .shows("bisected to this step");
    bench
        .shows("aggressive-instcombine  #2")
        .shows("+   %0 = zext");
    assert_snapshot!("bisect", picture(bench.press("g b")));
}

#[test]
fn passes_are_switched_off_and_on() {
    let mut bench = Bench::open(
        MERGE,
        "--llvm 22 --cpu gfx900 --passes aggressive-instcombine,dce",
    );
    bench
        .resize(140, 30)
        .press("-")
        .shows("The compile went well");
    bench.shows("off: aggressive-instcombine").shows("✓");
    bench.press("esc").enter("s", "amdgpu-isel").press("-");
    bench.shows("amdgpu-isel is required");
    bench.press("esc").enter("s", "peephole-opt").press("-");
    bench.shows("off: aggressive-instcombine, peephole-opt");
    bench.enter("+", "aggr").shows("off: peephole-opt");
    bench
        .shows("invalid-ir: Type too small")
        .press("+")
        .lacks("off:");
}

#[test]
fn a_reduction_ends_with_a_command_and_its_result_is_opened() {
    let (scratch, mut bench) = (Scratch::new(), on_merge());
    let output = scratch.path("small.ll");
    bench.press("r").shows("reduce into: input-reduced.ll");
    bench.enter("ctrl-u", &output).resize(140, 40);
    bench
        .shows(&format!("✓ Reduced to {output}"))
        .shows("█")
        .shows("a second");
    // The chart is of times, and so differs from run to run.
    let screen = bench.picture().replace(&output, "OUT");
    let page = screen
        .lines()
        .skip_while(|line| !line.starts_with('├'))
        .skip(1);
    let page: Vec<_> = page
        .take_while(|line| !line.contains("The result"))
        .map(|line| line.trim_end_matches([' ', '│', '┃']))
        .collect();
    assert_snapshot!("reduce", page.join("\n"));

    bench.shows("define ").press("tab enter");
    let Some(Request::Copy(command)) = bench.workbench.take_request() else {
        panic!("no command was copied");
    };
    let ran = run("sh", &format!("-c {}", shlex::try_quote(&command).unwrap()));
    assert!(ran.err.contains("Type too small"), "{ran:?}");
    bench
        .press("o")
        .shows("φ small.ll")
        .shows("invalid-ir: Type too small");
}

#[test]
fn a_reduction_is_stopped_and_keeps_its_best() {
    let (scratch, mut bench) = (Scratch::new(), Bench::open(LOOP, "--llvm 5 --cpu oland"));
    let output = scratch.path("small.ll");
    bench.resize(140, 40).press("r ctrl-u");
    let keys = output.chars().map(String::from).chain(["enter".into()]);
    keys.for_each(|key| _ = bench.workbench.handle(&bench::key(&key)));
    while !bench.screen().contains("The best so far") {
        assert!(bench.workbench.is_busy(), "{}", bench.screen());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    bench.press("esc").shows("Stopped;").press("o");
    bench.shows("φ small.ll").shows("does not dominate");
}

#[test]
fn every_size_is_drawn() {
    let (scratch, mut bench) = (Scratch::new(), on_merge());
    bench
        .press("b !")
        .enter("r ctrl-u", &scratch.path("small.ll"));
    for keys in ["G", "g b", "!"] {
        bench.press(keys).at_every_size();
    }
    bench.shows("Type too small");
}
