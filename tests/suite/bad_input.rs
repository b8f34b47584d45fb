//! Each bad request gets one clear error, and status 2.

use crate::harness::*;

#[track_caller]
fn check(args: &str, expected: &str) {
    let ran = phiscope(args).expect(2);
    assert!(
        ran.err.contains(expected) && ran.err.matches("error:").count() >= 1 && ran.out.is_empty(),
        "{args}\n{}",
        ran.err
    );
}

#[test]
fn unknown_choices_come_with_the_nearest() {
    let prefix = programs_only(newest());
    for llvm in [newest().to_string(), prefix.path().display().to_string()] {
        for (options, expected) in [
            ("--cpu olnad", "the nearest is 'oland'"),
            ("--features +xnak", "the nearest is 'xnack'"),
            ("--triple amdgnc--", "the nearest is 'amdgcn'"),
            ("--passes sroa,instcombin", "the nearest is 'instcombine'"),
            ("--llvm-arg=-global-isle", "the nearest is '-global-isel'"),
            ("--llvm-arg=-unroll-count=many", "'many' value invalid"),
            ("--pipeline clovr", "the nearest is 'clover'"),
            ("--step structurize", "the nearest is 'structurizecfg'"),
            ("--step 99999", "there is no step 99999"),
            ("--step greedy:9", "count from 1 to"),
            ("--function kk", "the nearest is 'k'"),
        ] {
            let step = if options.contains("--step") {
                ""
            } else {
                "--step asm"
            };
            check(
                &format!("show {LOOP} --llvm {llvm} {step} {options}"),
                expected,
            );
        }
    }
    check(
        "compile samples/saxpy.cl --cpu caiman",
        "the nearest is 'cayman'",
    );
    check(
        "compile samples/saxpy.cl --options=-cl-mad-enabel",
        "the nearest is '-cl-mad-enable'",
    );
    check(
        &format!("compile {LOOP} --llvm 999"),
        "found no LLVM 999; the nearest is",
    );
    check("compile samples/saxpi.cl", "the nearest file is 'saxpy.cl'");
}

#[test]
fn unreadable_inputs_name_the_cause() {
    let scratch = Scratch::new();
    check(
        &format!("compile {}", scratch.file("empty.cl", "\n")),
        "empty.cl is empty",
    );
    check(
        &format!("compile {}", scratch.file("k.gz", b"\x1f\x8b\0\0")),
        "k.gz is a gzip file that is cut off",
    );
    check("compile samples", "is a folder");
    let cut = scratch.file("cut.ll", "define void @k() {\n  ret i32\n");
    let broken = scratch.file(
        "broken.ll",
        "define i32 @k() {\n  %a = add i32 %b, 1\n  %b = add i32 %a, 1\n  ret i32 %a\n}\n",
    );
    for version in versions() {
        check(&format!("compile {cut} --llvm {version}"), "cut.ll:3:1");
        check(
            &format!("compile {broken} --llvm {version}"),
            "does not dominate",
        );
    }
}

#[test]
fn newer_bitcode_says_which_llvm_reads_it() {
    let scratch = Scratch::new();
    let bitcode = scratch.path("k.bc");
    run(
        tool("clang", newest()),
        &format!(
            "-target amdgcn-amd-amdhsa -nogpulib -O2 -emit-llvm -c samples/saxpy.cl -o {bitcode}"
        ),
    )
    .expect(0);
    assert!(
        phiscope(&format!("show {bitcode} --function saxpy"))
            .expect(0)
            .out
            .contains("amdgpu_kernel")
    );
    for version in versions().into_iter().filter(|&version| version < newest()) {
        check(
            &format!("compile {bitcode} --llvm {version}"),
            &format!(
                "is bitcode from LLVM {}, which LLVM {version} cannot read",
                newest()
            ),
        );
    }
}

#[test]
fn no_input_is_overwritten_and_no_failure_writes_an_output() {
    let scratch = Scratch::new();
    let text = std::fs::read_to_string(LOOP).unwrap();
    let (file, link) = (scratch.file("k.ll", &text), scratch.path("link.s"));
    std::os::unix::fs::symlink(&file, &link).unwrap();
    check(&format!("compile {file} -o {link}"), "is the input");
    phiscope(&format!(
        "compile tests/cases/flat-load-no-mcpu/input.ll --triple amdgcn-- -o {link}"
    ))
    .expect(1);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
}

#[test]
fn an_inputs_escapes_do_not_reach_the_terminal() {
    let scratch = Scratch::new();
    let file = scratch.file(
        "k.ll",
        "define void @\"\\1B[2J\"(ptr %p) {\n  %v = load volatile i32, ptr %p\n  ret void\n}\n",
    );
    let ran = phiscope(&format!("steps {file} --triple amdgcn--")).expect(1);
    assert!(
        ran.out.contains("[2J")
            && ran.err.contains("[2J")
            && !(ran.out + &ran.err).contains('\x1b')
    );
}
