//! The workbench's views of control flow, PHI cycles, source lines and registers.

use crossterm::event::{MouseButton, MouseEventKind};
use insta::assert_snapshot;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::bench::Bench;
use crate::flow_commands::IN_MEMORY;
use crate::harness::{LOOP, Scratch, modern_versions, newest};

const SOURCE: &str = "kernel void k(global float *out, int n) {
    float sum = 0.0f;
    for (int i = 0; i < n; i++)
        if (out[i] > 0.0f)
            sum = sum * out[i + 9];
    out[0] = sum;
}
";

fn with_passes(scratch: &Scratch, passes: &str) -> Bench {
    let options = format!(
        "--llvm {} --cpu tahiti --passes {passes} --until opt",
        newest()
    );
    Bench::open(&scratch.file("last.ll", IN_MEMORY), &options)
}

fn on_source(scratch: &Scratch, version: u32) -> Bench {
    Bench::open(
        &scratch.file("k.cl", SOURCE),
        &format!("--llvm {version} --pipeline clang --cpu gfx900"),
    )
}

#[test]
fn snapshots() {
    let scratch = Scratch::new();
    let mut bench = with_passes(&scratch, "mem2reg,break-crit-edges");
    assert_snapshot!("cfg", bench.press("F j O").picture());
    assert_snapshot!("phis", bench.press("O O O O ] p").picture());
    assert_snapshot!(
        "cfg_changes_wide",
        bench.press("F ]").resize(200, 60).picture()
    );
}

#[test]
fn the_graph_and_the_code_follow_each_other() {
    let scratch = Scratch::new();
    let mut bench = with_passes(&scratch, "mem2reg");
    bench
        .press("F j")
        .shows("head → then")
        .press("l")
        .shows("head → latch");
    bench
        .press("j c")
        .is_on("latch:")
        .enter("/", "mul")
        .press("F")
        .shows("then → latch");
    bench
        .press("k Z")
        .shows("loop of 3")
        .lacks("then")
        .press("Z")
        .click("entry")
        .shows("entry → head");
    bench
        .press("+")
        .shows("%best = alloca")
        .press("- -")
        .shows("╔●");
    let file = scratch.path("graph.svg");
    bench.enter("W", &file).shows("wrote");
    assert!(std::fs::read_to_string(file).unwrap().starts_with("<svg"));
}

#[test]
fn divergence_is_an_overlay() {
    let mut bench = Bench::open(LOOP, &format!("--llvm {} --cpu oland", newest()));
    bench
        .resize(120, 50)
        .press("F + O O O O")
        .shows("latch  divergent")
        .shows("≠%due = icmp")
        .shows(" %i.next = add");
}

#[test]
fn blame_jumps_to_the_step() {
    let scratch = Scratch::new();
    let mut bench = with_passes(&scratch, "mem2reg,instcombine,lcssa");
    bench
        .press("4")
        .enter("/", "shl")
        .press("B")
        .shows("introduced by instcombine")
        .is_on("shl");
    bench
        .press("4 p")
        .shows("created by mem2reg")
        .press("B")
        .shows("this cycle was introduced by mem2reg");
    bench
        .press("c")
        .enter("/", "mul")
        .press("g ]")
        .shows("mul disappears in instcombine");
}

#[test]
fn source_ir_and_assembly_light_each_other() {
    for version in modern_versions() {
        let scratch = Scratch::new();
        let mut bench = on_source(&scratch, version);
        bench
            .resize(150, 70)
            .press("S")
            .enter("/", "sum \\*")
            .press("4")
            .shows("from line 5")
            .lacks("would change");
        let lit = |bench: &mut Bench, text: &str| {
            bench.screen().lines().any(|line| {
                line.split('▌')
                    .skip(1)
                    .last()
                    .is_some_and(|lit| lit.contains(text))
            })
        };
        assert!(
            lit(&mut bench, "fmul") && lit(&mut bench, "v_mul_f32"),
            "LLVM {version}\n{}",
            bench.screen()
        );
        assert!(!lit(&mut bench, "v_cmp_"));
    }
}

#[test]
fn registers_and_the_chart() {
    let scratch = Scratch::new();
    let mut bench = on_source(&scratch, newest());
    bench
        .resize(140, 40)
        .press("r")
        .shows("VGPRs")
        .shows("waves a SIMD, limited by");
    bench
        .press("6")
        .shows("live: scalar (at most")
        .press(")")
        .shows("████");
    bench
        .press("%")
        .shows("instructions here")
        .shows("in all, at most")
        .shows("▲");
}

#[test]
fn no_view_panics_at_any_size() {
    let keys = "F F F p S r % ] ] [ 1 3 4 5 6 m } j j j k h l w b G + - O Z A . ) ( ~ M H L B z ctrl-d enter esc";
    let keys: Vec<_> = keys.split(' ').collect();
    let kinds = [
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::ScrollDown,
        MouseEventKind::ScrollRight,
    ];
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let scratch = Scratch::new();
    let mut bench = on_source(&scratch, newest());
    for turn in 0..700 {
        match random.random_range(0..16) {
            0 => bench.resize(random.random_range(0..14), random.random_range(0..10)),
            1 | 2 => bench.resize(random.random_range(0..260), random.random_range(0..50)),
            3 | 4 => bench
                .mouse(
                    kinds[turn % 3],
                    random.random_range(20..120),
                    random.random_range(3..26),
                )
                .settle(),
            _ => bench.press(keys[random.random_range(0..keys.len())]),
        };
    }
    bench.resize(80, 24).press("esc").shows("k.cl");
}
