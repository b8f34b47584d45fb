//! The source stages and the pipelines.

use crate::harness::*;

#[test]
fn each_preprocessor_switch_keeps_its_own_part() {
    let file = Scratch::new();
    let file = file.file("k.cl", "#define TWICE(x) (2 * (x))\n// a remark\nkernel void k(global int *p) { *p = TWICE(N); }\n");
    for (switch, expected) in [
        ("", [false; 3]),
        ("--comments", [true, false, false]),
        ("--line-markers", [false, true, false]),
        ("--defines", [false, false, true]),
    ] {
        let text = phiscope(&format!("compile {file} -D N=7 --until pp {switch}"))
            .expect(0)
            .out;
        assert!(text.contains("*p = (2 * (7));"));
        assert_eq!(
            ["a remark", "\n# 1 \"", "#define TWICE"].map(|sign| text.contains(sign)),
            expected,
            "{switch}"
        );
    }
}

#[test]
fn a_dot_for_an_arrow_comes_with_its_fix() {
    let scratch = Scratch::new();
    let padding = "\n".repeat(47_000);
    let file = scratch.file("k.cl", format!("typedef struct {{ int n; }} S;{padding}kernel void k(global S *s) {{ s.n = get_global_id(0); }}\n"));
    for version in modern_versions() {
        for pipeline in ["amdhsa", "clang"] {
            let trace = traced(&file, &format!("--llvm {version} --pipeline {pipeline}"));
            let index = trace.index();
            let [diagnostic] = &index.diagnostics[..] else {
                panic!(
                    "LLVM {version}, {pipeline}: {:?} {:?}",
                    index.diagnostics, index.notes
                )
            };
            let fix = &diagnostic.fixes[0];
            assert_eq!(
                (
                    &*fix.replacement,
                    fix.start.line,
                    fix.start.column,
                    fix.end.column
                ),
                ("->", 47_001, 31, 32)
            );
            assert_eq!(index.failures[0].location.as_ref().unwrap().line, 47_001);
        }
    }
    assert!(
        phiscope(&format!("compile {file}"))
            .expect(1)
            .err
            .contains("k.cl:47001:31: error")
    );
}

#[test]
fn builtins_that_libclc_lacks_are_named() {
    let scratch = Scratch::new();
    let file = scratch.file("k.cl", "kernel void k(global int *p, read_only image2d_t i) { p[get_global_id(0)] = get_image_width(i); }");
    let said = phiscope(&format!("compile {file} --until opt"))
        .expect(0)
        .err;
    assert!(
        said.contains("undefined after linking libclc: get_image_width")
            && !said.contains("get_global_id"),
        "{said}"
    );
}

#[test]
fn every_pipeline_builds_a_kernel_on_every_version() {
    let scratch = Scratch::new();
    let double = scratch.file("double.cl", "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\nkernel void k(global double *p) { *p = *p * 3.5; }");
    for version in modern_versions() {
        for (file, options, sign) in [
            (
                "samples/saxpy.cl",
                "--pipeline clover --cpu tahiti",
                "s_endpgm",
            ),
            (
                "samples/saxpy.cl",
                "--pipeline amdhsa",
                ".amdhsa_kernel saxpy",
            ),
            (
                "samples/saxpy.cl",
                "--pipeline clover --cpu 'HD 6970'",
                "CF_END",
            ),
            ("samples/saxpy.cl", "--pipeline nvptx", ".entry saxpy"),
            (&double, "--pipeline pocl-riscv32", "__muldf3"),
        ] {
            let ran = phiscope(&format!("compile {file} --llvm {version} {options}"));
            // The RISC-V back end takes a kernel's calling convention only from LLVM 18.
            if version < 18 && options.contains("riscv") {
                assert!(
                    ran.expect(1)
                        .err
                        .contains("fatal in riscv-isel on k: Unsupported calling convention")
                );
                continue;
            }
            let out = ran.expect(0).out;
            assert!(out.contains(sign), "LLVM {version} {options}:\n{out}");
        }
    }
}

#[test]
fn the_pipeline_that_is_picked_fits_the_cpu_and_works() {
    for version in modern_versions() {
        let amdgcn = if version >= 22 { "amdhsa" } else { "clover" };
        for (options, pipeline) in [
            ("", amdgcn),
            ("--cpu oland", amdgcn),
            ("--cpu cayman", "clover"),
            ("--cpu sm_75", "nvptx"),
            ("--cpu generic-rv32", "pocl-riscv32"),
        ] {
            let variant = variant("samples/saxpy.cl", &format!("--llvm {version} {options}"));
            assert_eq!(variant.pipeline.name, pipeline);
            assert!(variant.notes[0].starts_with("picked") && variant.notes[0].contains(pipeline));
        }
    }
}

#[test]
fn a_copied_pipeline_can_be_changed() {
    let scratch = Scratch::new();
    let copy = scratch.file(
        "mine.toml",
        phiscope("pipeline amdhsa")
            .expect(0)
            .out
            .replace("default<{level}>", "sroa"),
    );
    let rows = phiscope(&format!(
        "steps samples/saxpy.cl --pipeline {copy} --until opt --json"
    ))
    .expect(0)
    .rows();
    let mut passes: Vec<_> = rows
        .iter()
        .filter(|row| row["stage"] == "opt")
        .map(|row| row["pass"].as_str().unwrap())
        .collect();
    passes.dedup();
    assert_eq!(passes, ["internalize", "sroa"]);
}

#[test]
fn files_as_people_save_them_give_the_same_code() {
    let scratch = Scratch::new();
    for file in ["samples/saxpy.cl", LOOP] {
        let text = std::fs::read_to_string(file).unwrap();
        let utf16: Vec<u8> = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let clean = phiscope(&format!("compile {file}")).expect(0).out;
        for saved in [
            text.replace('\n', "\r\n").into_bytes(),
            format!("\u{feff}{text}").into_bytes(),
            utf16,
        ] {
            assert_eq!(
                phiscope(&format!(
                    "compile {}",
                    scratch.file("attachment.txt", saved)
                ))
                .expect(0)
                .out,
                clean
            );
        }
    }
}
