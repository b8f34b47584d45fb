//! `reduce` on IR.

use std::process::{Command, Stdio};

use phiscope::listing::Listing;
use phiscope::llvm::edit::{Edit, Reduction};
use phiscope::toolchain::Editor;
use phiscope::worker::Cancel;
use strum::VariantArray;

use crate::cases::Case;
use crate::harness::*;

fn instructions(file: &str) -> usize {
    Listing::parse(std::fs::read_to_string(file).unwrap())
        .instructions
        .len()
}

/// Reduces, and checks that the result gives the same signature under the original options and
/// fails under the command that is printed.
fn check(file: &str, options: &str, scratch: &Scratch) -> (String, serde_json::Value) {
    let (small, before) = (scratch.path("small.ll"), std::fs::read(file).unwrap());
    let row = phiscope(&format!("reduce {file} {options} -o {small} --json"))
        .expect(0)
        .rows()
        .remove(0);
    assert_eq!(std::fs::read(file).unwrap(), before);
    assert_eq!(
        phiscope(&format!("triage {small} {options} --json"))
            .expect(1)
            .rows()[0]["signature"],
        row["signature"],
        "{file}"
    );
    assert_ne!(
        finish(
            Command::new("timeout")
                .args(["2", "sh", "-c", row["command"].as_str().unwrap()])
                .stderr(Stdio::null())
        )
        .status,
        0,
        "{row}"
    );
    assert_eq!(row["to"], instructions(&small));
    (small, row)
}

/// The path tracer, with one atomic in the middle of it that R600 cannot select.
fn large_failure(scratch: &Scratch, llvm: u32) -> String {
    let text = phiscope(&format!(
        "compile samples/pathtracer.cl --llvm {llvm} --cpu cayman --until opt"
    ))
    .expect(0)
    .out;
    let place = text
        .match_indices(" = fmul ")
        .map(|(place, _)| place)
        .nth(40)
        .unwrap();
    let line = text[..place].rfind('\n').unwrap();
    let pointer = if llvm < 15 {
        "i32 addrspace(1)*"
    } else {
        "ptr addrspace(1)"
    };
    let atomic = format!(
        "\n  %bad = atomicrmw add {pointer} null, i32 1 monotonic\n  store volatile i32 %bad, {pointer} null"
    );
    scratch.file(
        "large.ll",
        format!("{}{atomic}{}", &text[..line], &text[line..]),
    )
}

#[test]
fn a_large_kernel_shrinks_to_its_failure_the_same_way_each_time() {
    let scratch = Scratch::new();
    let file = large_failure(&scratch, newest());
    let (small, row) = check(&file, &format!("--llvm {}", newest()), &scratch);
    assert!(
        row["from"].as_u64().unwrap() > 500 && instructions(&small) <= 4,
        "{row}"
    );
    let again = scratch.path("again.ll");
    phiscope(&format!(
        "reduce {file} --llvm {} -o {again} -j 1",
        newest()
    ))
    .expect(0);
    assert_eq!(
        std::fs::read_to_string(again).unwrap(),
        std::fs::read_to_string(small).unwrap()
    );
}

#[test]
fn every_kind_of_failure_is_reduced() {
    for (name, version) in [
        ("annotate-cf-constant-latch", 14),
        ("fix-irreducible-broken-phi", 19),
        ("alloca-wrong-addrspace", 15),
        ("gisel-legalize-reduce-fmax", 16),
        ("instcombine-hang-freeze-invoke", 22),
        ("phi-cycle-loop-condition", 5),
        ("static-init-lds-address", 22),
        ("trap-unexpanded-pseudo", 22),
        ("verifier-vgpr-to-sgpr-copy", 15),
    ] {
        if versions().contains(&version) {
            let (case, scratch) = (Case::named(name), Scratch::new());
            let (small, _) = check(&case.file(), &case.options(version), &scratch);
            assert!(instructions(&small) <= instructions(&case.file()), "{name}");
        }
    }
}

#[test]
fn the_pipeline_shrinks_to_one_pass_with_a_library_or_without() {
    let (case, prefix) = (
        Case::named("load-merge-narrow-result"),
        programs_only(newest()),
    );
    for llvm in [newest().to_string(), prefix.path().display().to_string()] {
        let (_, row) = check(
            &case.file(),
            &format!("{} --llvm-arg=-unroll-count=3", case.options(llvm)),
            &Scratch::new(),
        );
        let command = row["command"].as_str().unwrap();
        assert!(
            command.contains(" -passes=aggressive-instcombine ") && !command.contains("unroll"),
            "{command}"
        );
    }
}

#[test]
fn an_llvm_reduce_script_can_be_the_test() {
    let scratch = Scratch::new();
    let (script, small) = (scratch.path("test.sh"), scratch.path("small.ll"));
    phiscope::output::write_script(script.as_ref(), "#!/bin/sh\ngrep -q 'phi i1' \"$1\"\n")
        .unwrap();
    phiscope(&format!("reduce {LOOP} --test {script} -o {small}")).expect(0);
    assert!(
        std::fs::read_to_string(&small).unwrap().contains("phi i1") && instructions(&small) <= 3
    );
    assert!(
        phiscope(&format!("reduce {LOOP} --test false -o {small}"))
            .expect(2)
            .err
            .contains("does not accept")
    );
}

#[test]
fn an_input_that_does_not_fail_is_refused_and_nothing_is_written() {
    let scratch = Scratch::new();
    assert!(
        phiscope(&format!("reduce {LOOP} -o {}", scratch.path("small.ll")))
            .expect(2)
            .err
            .contains("does not fail")
    );
    assert!(!std::path::Path::new(&scratch.path("small.ll")).exists());
    assert!(
        phiscope(&format!("reduce {LOOP} -o {LOOP}"))
            .expect(2)
            .err
            .contains("is the input")
    );
}

#[test]
fn a_killed_reduction_leaves_a_whole_result_to_start_from() {
    let scratch = Scratch::new();
    let (file, best) = (large_failure(&scratch, newest()), scratch.path("best.ll"));
    let mut child = Command::new(BINARY)
        .args(["reduce", &file, "-o", &best])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !std::path::Path::new(&best).exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(instructions(&check(&best, "", &scratch).0) <= 4);
}

/// A candidate that is not valid IR is dropped, so a reduction that makes many of them is merely useless.
#[test]
fn each_reduction_gives_valid_ir() {
    for version in [modern_versions()[0], newest()] {
        let text = phiscope(&format!(
            "compile samples/pathtracer.cl --llvm {version} --until opt -O1"
        ))
        .expect(0)
        .out;
        let toolchain = variant(LOOP, &format!("--llvm {version}")).toolchain;
        let (editor, code, _) = Editor::open(
            &toolchain,
            &phiscope::llvm::protocol::Code::ir("k.ll", text),
            &Cancel::new(),
        )
        .unwrap();
        // These rewrite text, constants or dominance, for which LLVM has rules, and leave it to the verifier.
        let hopeful = [
            Reduction::Types,
            Reduction::Flags,
            Reduction::Attributes,
            Reduction::Metadata,
            Reduction::Neighbours,
            Reduction::FirstOperands,
            Reduction::LastOperands,
            Reduction::OperandsToZero,
        ];
        for &reduction in Reduction::VARIANTS
            .iter()
            .filter(|reduction| !hopeful.contains(reduction))
        {
            let sites = editor
                .edit(&code, Edit::Reduce(reduction, 0..0))
                .unwrap()
                .sites;
            for (start, length) in [
                (0, sites),
                (sites / 3, sites / 3),
                (sites / 2, 7),
                (sites / 5, 1),
                (sites * 4 / 5, sites / 10),
            ] {
                let edited = editor
                    .edit(&code, Edit::Reduce(reduction, start..start + length.max(1)))
                    .unwrap();
                assert!(
                    edited.result.is_ok(),
                    "LLVM {version}, {reduction} {start}+{length}: {:?}",
                    edited.result.err()
                );
            }
        }
    }
}
