//! The workbench's views of two variants.

use insta::{allow_duplicates, assert_snapshot};
use phiscope::tui::Shade;
use regex::Regex;

use crate::bench::Bench;
use crate::diff::IR;
use crate::harness::{Scratch, modern_versions, newest, variant};

/// Two files: `small` differs until it is simplified, and `large` has another flag, operand and block.
fn on_two_files(scratch: &Scratch, version: u32) -> Bench {
    let edited = (IR
        .replace("sub i32 %a, %a", "xor i32 %a, %a")
        .replace("udiv", "udiv exact"))
    .replace("%y, 7\n", "%y, 8\n  br label %more\n\nmore:\n")
    .replace("%z, %then", "%z, %more");
    let options = format!("--llvm {version} --cpu tahiti --passes lcssa,instsimplify --until opt");
    let files = [scratch.file("old.ll", IR), scratch.file("new.ll", edited)];
    Bench::of(
        files.map(|file| variant(&file, &options)).into(),
        Shade::Dark,
    )
}

/// Without the numbers of lines, which move with what a version prints above the functions.
fn picture(bench: &mut Bench) -> String {
    let number = Regex::new(r"(?m)(^│[ ▌])[ \d]\d ([ −+] )").unwrap();
    number
        .replace_all(&bench.picture(), "${1}NN $2")
        .into_owned()
}

#[test]
fn snapshots_of_the_summary_and_the_parting() {
    allow_duplicates! {
        for version in modern_versions() {
            let scratch = Scratch::new();
            let mut bench = on_two_files(&scratch, version);
            assert_snapshot!("summary", picture(&mut bench));
            assert_snapshot!("parting", picture(bench.press("j P")));
        }
    }
}

#[test]
fn classes_are_shown_and_hidden() {
    let scratch = Scratch::new();
    let mut bench = on_two_files(&scratch, newest());
    bench.resize(100, 40).shows("+   %y = udiv exact");
    bench
        .enter("x", "flags")
        .press("esc")
        .shows("Hidden: flags 1")
        .lacks("+   %y = udiv exact");
    bench.press("~").shows("+   %y = udiv exact");
}

#[test]
fn the_graph_shows_the_same_diff() {
    let scratch = Scratch::new();
    let mut bench = on_two_files(&scratch, newest());
    bench
        .press("F")
        .shows("from old.ll")
        .shows("4 blocks +1 -0");
    bench.press("~").lacks("+1 -0");
}

#[test]
fn one_source_at_two_levels_gets_resources_and_can_share_its_ir() {
    let at = |level| {
        variant(
            "samples/reduction.cl",
            &format!("--llvm {} -O{level}", newest()),
        )
    };
    let mut bench = Bench::of(vec![at(1), at(3)], Shade::Plain);
    bench
        .resize(120, 40)
        .shows("− -O1  + -O3")
        .shows("after opt")
        .shows("VGPRs");
    bench.press("6").shows("after asm");
    bench
        .press("P")
        .shows("reduce_sum ")
        .press("g g")
        .shows("frontend");
    bench.press("= g g").lacks("frontend").shows("= same");
}

#[test]
fn nothing_panics_on_a_small_screen_or_with_one_variant() {
    let scratch = Scratch::new();
    let mut bench = on_two_files(&scratch, newest());
    for (width, height) in [(1, 1), (9, 5), (30, 8), (200, 3)] {
        bench
            .resize(width, height)
            .press("V V j tab G ) | z tab } 6 P a . ] { tab ( z x esc = c");
    }
    let mut alone = Bench::open(&scratch.file("k.ll", IR), "--cpu tahiti");
    alone
        .lacks("Versus")
        .press("V")
        .shows("There is one variant");
    alone.press("P j . F");
}

#[test]
fn another_llvm_is_chosen_from_the_list_and_the_registers_part() {
    let mut bench = Bench::open("samples/reduction.cl", "--llvm 22 --cpu gfx900");
    bench
        .resize(200, 40)
        .enter("v", "LLVM 19")
        .shows("− LLVM 19  + LLVM 22");
    bench.press("P").shows("VGPRs are live");
}
