//! The workbench on many files and variants.

use insta::assert_snapshot;

use crate::bench::Bench;
use crate::harness::{Scratch, phiscope};

const OPTIONS: &str =
    "--llvm 14,19,22 --cpu gfx900,gfx1100 --passes aggressive-instcombine --until opt";

/// A folder with a kernel that newer LLVMs break, and one that all compile.
fn kernels(scratch: &Scratch) -> String {
    let merge = std::fs::read("tests/cases/load-merge-narrow-result/input.ll").unwrap();
    std::fs::create_dir(scratch.path("k")).unwrap();
    scratch.file("k/merge.ll", merge);
    scratch.file(
        "k/well.ll",
        "target triple = \"amdgcn--\"\ndefine void @well() {\n  ret void\n}\n",
    );
    scratch.path("k")
}

#[test]
fn cells_are_grouped_and_opened() {
    let scratch = Scratch::new();
    let mut bench = Bench::open_all(&[&kernels(&scratch)], OPTIONS);
    assert_snapshot!("matrix", bench.press(")").screen());
    bench.press("d").shows("no cell is open").at_every_size();
    bench
        .press("enter")
        .shows("φ merge.ll  LLVM 19")
        .shows("· gfx900 ·");
    bench.shows("invalid-ir: Type too small");
    bench
        .press("M j h enter")
        .shows("LLVM 14 has no cpu 'gfx1100'");
    bench
        .press("~")
        .lacks("well.ll")
        .press("~")
        .enter("/", "well");
    bench
        .press("enter")
        .shows("φ well.ll  LLVM 14")
        .shows("@well()");
    bench
        .enter("v", "merge 22 gfx1100")
        .shows("φ merge.ll  LLVM 22");
    bench
        .press("M tab l enter")
        .shows("φ merge.ll  LLVM 22")
        .shows("· gfx900 ·");
}

#[test]
fn saved_lines_are_laid_out_and_opened_but_not_obeyed() {
    let scratch = Scratch::new();
    let lines = phiscope(&format!("triage --json {} {OPTIONS}", kernels(&scratch))).out;
    let mut lines: Vec<_> = lines.lines().collect();
    lines.sort();
    let lines = lines.join("\n");
    let open = |lines: &str| {
        Bench::open_all(
            &[&scratch.file("all.jsonl", lines)],
            "--passes aggressive-instcombine",
        )
    };
    let mut bench = open(&lines);
    bench.shows("12 cells").shows("first broken in 19");
    bench
        .press(") enter")
        .shows("φ merge.ll  LLVM 19")
        .shows("invalid-ir: Type too small");
    open(&lines.replace("\"options\":\"\"", "\"options\":\"-fplugin=x.so\""))
        .press(") enter")
        .shows("the saved line has the option -fplugin=x.so");
}

#[test]
fn two_variants_are_compared_unless_one_cannot_be_built() {
    let scratch = Scratch::new();
    let file = format!("{}/well.ll", kernels(&scratch));
    let mut bench = Bench::open_all(&[&file], "--llvm 19,22 --cpu gfx1100");
    bench
        .shows("Versus")
        .lacks("cells")
        .press("M")
        .shows("2 cells  2 ok");
    Bench::open_all(&[&file], "--llvm 14,22 --cpu gfx1100").shows("2 cells  1 ok  1 n/a");
}

#[test]
fn a_failure_is_tried_on_every_llvm() {
    let mut bench = Bench::open(crate::harness::LOOP, "--llvm 5 --cpu oland");
    bench
        .resize(160, 30)
        .press("g v")
        .shows("first fixed in 14");
}
