//! The workbench on real compiles. Each snapshot holds for every LLVM that has a library.

use crossterm::event::{MouseButton, MouseEventKind};
use insta::{allow_duplicates, assert_snapshot};
use phiscope::tui::{Request, Shade};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use ratatui::style::Color;

use crate::bench::{self, Bench};
use crate::harness::{Scratch, modern_versions, newest, run, tool, variant};

const IR: &str = r#"target triple = "amdgcn--"

define i32 @pick(i32 %a, i32 %b, i1 %c) {
entry:
  %zero = sub i32 %a, %a
  br i1 %c, label %then, label %done

then:
  %sum = add i32 %b, %zero
  %twice = mul i32 %sum, %b
  br label %done

done:
  %result = phi i32 [ %twice, %then ], [ %a, %entry ]
  ret i32 %result
}

define amdgpu_kernel void @k(i32 %n) {
entry:
  %x = call i32 @pick(i32 %n, i32 7, i1 true)
  ret void
}
"#;

const SOURCE: &str = r#"#include "ray.h"

static float reach(__global Ray *ray) { return ray->t * SCALE; }

__kernel void k(__global Ray *rays, __global float *out, int n)
{
    float sum = 0.0f; // running total
    for (int i = 0; i < n; i++)
        sum = sum * out[i] + reach(rays + i);
    out[0] = sum;
}
"#;

const HEADER: &str = "#define SCALE 3.0f\n\ntypedef struct {\n    float t;\n} Ray;\n";

fn on_ir(scratch: &Scratch, version: u32) -> Bench {
    let options = format!("--llvm {version} --cpu tahiti --passes instsimplify,lcssa --until opt");
    Bench::open(&scratch.file("pick.ll", IR), &options)
}

fn on_source(scratch: &Scratch, source: &str, version: u32) -> Bench {
    scratch.file("ray.h", HEADER);
    Bench::open(
        &scratch.file("k.cl", source),
        &format!("--llvm {version} --pipeline clang --cpu gfx900"),
    )
}

#[test]
fn snapshots_of_code_and_diff() {
    allow_duplicates! {
        for version in modern_versions() {
            let scratch = Scratch::new();
            let mut bench = on_ir(&scratch, version);
            assert_snapshot!("code", bench.enter("f", "pick").picture());
            assert_snapshot!("diff", bench.press("] d").picture());
            assert_snapshot!("diff_wide", bench.resize(200, 60).press("|").picture());
        }
    }
}

#[test]
fn snapshots_of_help_and_palette() {
    let scratch = Scratch::new();
    let mut bench = on_ir(&scratch, newest());
    bench
        .press("?")
        .shows("Next step")
        .lacks("Suspend")
        .press("G")
        .shows("Suspend")
        .press("esc");
    assert_snapshot!("palette", bench.press(": w h o l e m o d").picture());
    bench
        .press("enter")
        .shows("whole module")
        .shows("target triple");
}

#[test]
fn a_source_error_is_jumped_to_with_its_fix_it() {
    let broken = format!("{}{}", "\n".repeat(5000), SOURCE.replace("ray->t", "ray.t"));
    allow_duplicates! {
        for version in modern_versions() {
            let scratch = Scratch::new();
            assert_snapshot!("source_error", on_source(&scratch, &broken, version).picture());
        }
    }
}

#[test]
fn a_changed_input_is_compiled_again() {
    let scratch = Scratch::new();
    let mut bench = on_source(&scratch, &SOURCE.replace("ray->t", "ray.t"), newest());
    bench.shows("1 error").press("ctrl-e");
    assert_eq!(
        bench.workbench.take_request(),
        Some(Request::Edit(scratch.path("k.cl").into(), 3))
    );
    scratch.file("k.cl", SOURCE);
    bench
        .settle()
        .lacks("error")
        .shows("✓")
        .is_on("static float reach");
}

#[test]
fn the_cursor_keeps_its_place_down_to_assembly_and_back() {
    let scratch = Scratch::new();
    let options = format!("--llvm {} --cpu tahiti -O0", newest());
    let mut bench = Bench::open(&scratch.file("pick.ll", IR), &options);
    bench
        .resize(160, 30)
        .enter("f", "pick")
        .enter("/", "mul")
        .is_on("%twice = mul");
    bench.press("5").shows("MIR").shows("· then ╯");
    bench.press("6").shows("assembly").shows("· then ╯");
    bench.press("1").is_on("%twice = mul");
}

#[test]
fn names_lead_to_definitions_and_uses_and_back() {
    let scratch = Scratch::new();
    let mut bench = on_ir(&scratch, newest());
    bench
        .enter("/", "@pick")
        .press("enter")
        .is_on("define i32 @pick");
    bench
        .enter("/", "%twice,")
        .press("g d")
        .is_on("%twice = mul");
    bench
        .press("u")
        .shows("Uses of twice")
        .shows("1 of 1")
        .press("enter")
        .is_on("%result = phi");
    bench
        .press("backspace")
        .is_on("%twice = mul")
        .press("ctrl-n")
        .is_on("%result = phi");
    bench.enter(":", "3").is_on("%zero = sub").press("y");
    assert_eq!(
        bench.workbench.take_request(),
        Some(Request::Copy("%zero = sub i32 %a, %a".into()))
    );
}

#[test]
fn definitions_in_source_are_followed_into_includes() {
    let scratch = Scratch::new();
    let mut bench = on_source(&scratch, SOURCE, newest());
    bench.resize(120, 30).is_on("__kernel void k");
    bench
        .enter("/", "sum;")
        .press("enter")
        .is_on("float sum = 0.0f");
    bench
        .enter("/", "reach")
        .press("enter")
        .is_on("static float reach");
    bench
        .enter("/", "SCALE")
        .press("enter")
        .shows("ray.h")
        .is_on("#define SCALE");
    bench
        .press("backspace")
        .enter("/", "t \\* S")
        .press("enter")
        .is_on("float t;");
}

#[test]
fn the_preprocessor_has_switches() {
    let scratch = Scratch::new();
    let mut bench = on_source(&scratch, SOURCE, newest());
    bench
        .resize(120, 40)
        .press("2")
        .shows("ray->t * 3.0f")
        .lacks("running total")
        .lacks("#define SCALE");
    bench
        .press("C")
        .shows("running total")
        .press("D")
        .shows("#define SCALE");
    bench.lacks("ray.h\"").press("L").shows("ray.h\"");
}

#[test]
fn lists_are_filtered_and_clicked() {
    let scratch = Scratch::new();
    let mut bench = on_source(&scratch, SOURCE, newest());
    bench.resize(140, 40).shows("◆ k").shows("× reach");
    bench
        .enter("s", "sroa")
        .shows("Steps /sroa")
        .shows("SROA")
        .lacks("preprocess");
    bench
        .press("esc")
        .click("× reach")
        .shows("define")
        .shows("@reach(");
    bench.press("6").shows("inlined or deleted");
    bench
        .click("◆ k")
        .click("6 asm")
        .press("enter")
        .enter("/", "s_endpgm")
        .is_on("s_endpgm");
    bench
        .click("Notes")
        .shows("variant")
        .press("esc")
        .is_on("s_endpgm");
}

#[test]
fn a_failure_shows_what_went_into_the_step_that_died() {
    let scratch = Scratch::new();
    let ir = "declare i64 @llvm.amdgcn.s.memrealtime()\n\
              define i64 @now() {\n  %t = call i64 @llvm.amdgcn.s.memrealtime()\n  ret i64 %t\n}\n";
    let file = scratch.file("now.ll", ir);
    let mut bench = Bench::open(
        &file,
        &format!("--llvm {} --triple amdgcn-- --cpu tahiti", newest()),
    );
    bench
        .resize(120, 30)
        .shows("✗ fatal")
        .press("esc")
        .shows("fatal in amdgpu-isel on now")
        .shows("Cannot select");
    bench
        .shows("what went into the step")
        .shows("%t = call i64");
    bench
        .press("[")
        .lacks("Cannot select")
        .press("e")
        .shows("Cannot select");
}

#[test]
fn several_variants_are_offered() {
    let scratch = Scratch::new();
    let file = scratch.file("pick.ll", IR);
    let on = |cpu| variant(&file, &format!("--llvm {} --cpu {cpu}", newest()));
    let mut bench = Bench::of(vec![on("tahiti"), on("gfx900"), on("oland")], Shade::Dark);
    bench
        .shows("Files and variants")
        .press("enter")
        .enter("f", "pick")
        .press("6")
        .shows("· tahiti ·");
    bench
        .enter("v", "gfx9")
        .shows("· gfx900 ·")
        .shows("assembly")
        .shows("pick:");
}

#[test]
fn bitcode_on_which_no_pass_runs_has_its_functions() {
    let scratch = Scratch::new();
    let (text, bitcode) = (scratch.file("pick.ll", IR), scratch.path("pick.bc"));
    run(tool("opt", newest()), &format!("{text} -o {bitcode}")).expect(0);
    let mut bench = Bench::open(&bitcode, &format!("--llvm {} --until opt", newest()));
    bench.shows("▌◆ k").lacks("%twice = mul");
    bench.enter("f", "pick").shows("%twice = mul");
}

#[test]
fn text_is_saved_but_never_over_a_file() {
    let scratch = Scratch::new();
    let mut bench = on_ir(&scratch, newest());
    bench
        .resize(160, 24)
        .enter("W", &scratch.path("pick.ll"))
        .shows("exists already");
    bench.enter("W", &scratch.path("k.ll")).shows("wrote");
    assert_eq!(
        std::fs::read_to_string(scratch.path("pick.ll")).unwrap(),
        IR
    );
    let saved = std::fs::read_to_string(scratch.path("k.ll")).unwrap();
    assert!(IR.ends_with(saved.split_once("; phiscope show").unwrap().0));
}

#[test]
fn control_characters_stay_text_and_plain_has_no_colour() {
    let scratch = Scratch::new();
    let ir = "; \x1b[2J \u{9b}0m \u{202e}\ndefine void @\"a\\1B[31m\\07\"() {\n  ret void\n}\n";
    let file = scratch.file("\x1b]0;x\x07.ll", ir);
    let options = format!("--llvm {} --triple amdgcn-- --cpu tahiti", newest());
    let mut bench = Bench::of(vec![variant(&file, &options)], Shade::Plain);
    bench.press("m").shows("; ␛[2J");
    for keys in ["}", "6", "d", "i", "?"] {
        let screen = bench.press(keys).screen();
        assert!(!screen.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'));
        assert!(
            bench
                .draw()
                .content
                .iter()
                .all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset))
        );
    }
}

/// Keys and clicks at random, without waiting for what they ask for, on screens of every size.
#[test]
fn nothing_panics_at_any_size() {
    let keys = "] ] ] [ > < 1 2 3 4 5 6 s a f } { m o c d d i t T tab z / n N * enter u backspace ctrl-n ctrl-g \
                e E ) ( Z | ~ C L D j j k h l w b 0 $ ctrl-d ctrl-u g G ? : esc esc esc down up é 漢 # y";
    let keys: Vec<_> = keys.split_whitespace().collect();
    let kinds = [
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::ScrollDown,
        MouseEventKind::ScrollUp,
        MouseEventKind::ScrollRight,
    ];
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let scratch = Scratch::new();
    for source in [
        SOURCE.replace("running", "漢é\t"),
        SOURCE.replace("ray->t", "ray.t"),
    ] {
        let mut bench = on_source(&scratch, &source, newest());
        for turn in 0..4000 {
            match random.random_range(0..16) {
                0 => _ = bench.resize(random.random_range(0..12), random.random_range(0..8)),
                1 => _ = bench.resize(random.random_range(0..220), random.random_range(0..50)),
                2..5 => {
                    _ = bench.mouse(
                        kinds[turn % 4],
                        random.random_range(0..90),
                        random.random_range(0..26),
                    )
                }
                _ => {
                    _ = bench
                        .workbench
                        .handle(&bench::key(keys[random.random_range(0..keys.len())]))
                }
            }
            if turn % 3 == 0 {
                bench.workbench.update();
                bench.draw();
            }
        }
        bench.resize(0, 0).resize(80, 24).press("esc").shows("k.cl");
    }
}
