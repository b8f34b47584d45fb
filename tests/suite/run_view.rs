//! The run view, on launches that it makes.

use std::fs::read_to_string;

use crate::bench::Bench;
use crate::harness::*;

/// LLVM 22 loses the masks of `dot` on gfx90a.
const KERNELS: &str = "kernel void clear(global int *out) { out[get_global_id(0)] = 0; }
kernel void dot(global ulong *sum, global const uint *l, global const uint *r) {
  size_t id = get_global_id(0);
  sum[id] += (ulong)(l[id] & 0xffffffu) * (r[id] & 0xffffffu);
}
";
const OPTIONS: &str = "--llvm 22 --cpu gfx90a";

#[test]
fn a_made_launch_is_shown_whole_saved_and_bisected() {
    let scratch = Scratch::new();
    let file = scratch.file("k.cl", KERNELS);
    let told = phiscope(&format!("bisect {file} --launch {file} {OPTIONS}"))
        .expect(0)
        .out;
    assert!(told.contains("amdgpu-isel"), "{told}");
    let (_, values) = told.split_once("element ").unwrap();
    let values: Vec<&str> = values.split([' ', ',', '\n']).collect();
    let (got, wanted) = (values[1], values[4]);

    let mut bench = Bench::open(&file, OPTIONS);
    bench
        .press("I")
        .enter("f", "clear")
        .comes_to_show("clear with");
    bench
        .enter("f", "dot")
        .comes_to_show("dot with")
        .at_every_size();
    let screen = bench.screen();
    let is_whole =
        |line: &str| line.contains("▌arg 0[") && line.contains(got) && line.contains(wanted);
    assert!(screen.lines().any(is_whole), "{screen}");

    let taken = scratch.file("taken", "mine");
    bench
        .resize(160, 30)
        .enter("W", &taken)
        .shows("exists already");
    assert_eq!(read_to_string(taken).unwrap(), "mine");
    bench.enter("W", &scratch.path("free")).shows("wrote");
    bench
        .press("g b")
        .shows("bisected to this step")
        .shows("amdgpu-isel");
}

#[test]
fn what_cannot_be_run_is_not_called_right() {
    let scratch = Scratch::new();
    let source = "kernel void k(global float4 *out, read_only image2d_t in) { *out = read_imagef(in, (int2)0); }";
    let file = scratch.file("k.cl", source);
    let mut bench = Bench::open(&file, OPTIONS);
    bench
        .press("I")
        .comes_to_show("nothing ran to its end")
        .lacks("wrong;");

    // Its call leaves the registers as expressions in the comments.
    let assembly = phiscope(&format!("compile {file} {OPTIONS}")).expect(0).out;
    assert!(assembly.contains("; NumVgprs: k.num_vgpr"));
    let stated = |key| {
        assembly
            .split_once(key)
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
    };
    let row = format!(
        "{:>5} {:>5}",
        stated(".vgpr_count:"),
        stated(".sgpr_count:")
    );
    bench.press("r").comes_to_show(&row);
}

#[test]
fn the_emulator_takes_the_object_of_the_compile_in_view() {
    let (scratch, prefix) = (Scratch::new(), programs_only(22));
    let (llc, log) = (prefix.path().join("bin/llc"), scratch.path("log"));
    let wrapper = format!(
        "#!/bin/sh\necho \"$*\" >> {log}\nexec {} \"$@\"\n",
        tool("llc", 22).display()
    );
    std::fs::remove_file(&llc).unwrap();
    phiscope::output::write_script(&llc, &wrapper).unwrap();
    let file = scratch.file(
        "k.cl",
        "kernel void k(global int *out) { out[1 << 28] = 1; }",
    );
    let options = format!(
        "--llvm {} --pipeline clang --cpu gfx900",
        prefix.path().display()
    );
    let mut bench = Bench::open(&file, &options);
    let objects = || {
        read_to_string(&log)
            .unwrap()
            .matches("filetype=obj")
            .count()
    };
    let before = objects();
    bench
        .press("I")
        .comes_to_show("out of bounds")
        .lacks("emulator");
    bench.press("x").comes_to_show("wave 0 of group 0");
    assert!(before > 0 && objects() == before);
}
