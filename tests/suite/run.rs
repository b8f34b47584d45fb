//! Launches, the CPU reference and its checks, devices, and wrong results.

use serde_json::Value;

use crate::harness::{Scratch, modern_versions, newest, phiscope};

const DIVISION: &str = "tests/cases/miscompile-source-short-division";

/// A kernel `k` of 128 work-items in groups of 64, with `out` and `in`, and `body` on its line 13.
fn kernel(scratch: &Scratch, expected: &str, body: &str) -> String {
    let launch = format!(
        "[test]\nglobal_size: 128 0 0\nlocal_size: 64 0 0\narg_out: 0 buffer int[128] {expected}\narg_in: 1 buffer int[128] repeat 3 2147483647 0 5"
    );
    let head = "kernel void k(global int *out, global const int *in) {\n  int i = get_global_id(0), l = get_local_id(0);\n  local int shared[64];\n  int unset;";
    scratch.file(
        "k.cl",
        format!("/*!\n{launch}\n!*/\n\n{head}\n  {body}\n}}\n"),
    )
}

fn row(args: &str, status: i32) -> Value {
    phiscope(&format!("run --json {args}"))
        .expect(status)
        .rows()
        .remove(0)
}

#[test]
fn a_kernels_own_bugs_are_named_with_work_item_and_line() {
    let scratch = Scratch::new();
    for (body, kind, item, said) in [
        ("out[i] = in[i + 1];", "out-of-bounds", "127", "offset 512"),
        (
            "int own[2] = {1, 2}; out[i] = own[in[i]];",
            "out-of-bounds",
            "0",
            "reads 4 bytes",
        ),
        (
            "shared[l] = i; out[i] = shared[l ^ 1];",
            "data-race",
            "0",
            "work-item 1 wrote",
        ),
        ("out[l] = i;", "data-race", "64", "work-item 0 wrote"),
        (
            "if (l < 9) barrier(CLK_LOCAL_MEM_FENCE); out[i] = 0;",
            "divergent-barrier",
            "0",
            "without work-item 9",
        ),
        (
            "if (i != 70) unset = 1; out[i] = 0; if (unset) out[i] = 1;",
            "undefined-value",
            "70",
            "uninitialised",
        ),
        ("out[i] = shared[l];", "undefined-value", "0", "stores"),
        ("out[i] = in[i] + 1;", "undefined-value", "1", "overflow"),
        ("out[i] = 7 / in[i];", "undefined-operation", "2", "by zero"),
    ] {
        let file = kernel(&scratch, "NULL", body);
        let row = row(&format!("{file} --on reference"), 1);
        assert_eq!(
            [&row["verdict"], &row["kind"], &row["work_item"]],
            ["undefined", kind, item],
            "{body}: {row}"
        );
        assert!(
            row["location"]["line"] == 13 && row["detail"].as_str().unwrap().contains(said),
            "{body}: {row}"
        );
    }
    let file = kernel(&scratch, "NULL", "out[i] = in[i] + 1;");
    assert_eq!(
        phiscope(&format!("bisect {file} --launch {file} --json"))
            .expect(2)
            .rows()[0]["outcome"],
        "ok"
    );
}

#[test]
fn every_executor_agrees_on_every_version() {
    let scratch = Scratch::new();
    let body = "int sum = 0; for (int n = 0; n < (in[i] & 7); n++) { if (n == 5) break; sum += n; } shared[l] = sum; barrier(CLK_LOCAL_MEM_FENCE); \
        out[i] = shared[l ^ 1] + (int)(mul_hi((ulong)in[i], 1UL << 62) & 1);";
    let file = kernel(&scratch, "repeat 10 4 10 1", body);
    for version in modern_versions() {
        let rows = phiscope(&format!(
            "run {file} --llvm {version} --on reference,compiled,pocl --json"
        ))
        .expect(0)
        .rows();
        assert!(
            rows.len() == 3
                && rows.iter().all(|row| row["verdict"] == "pass")
                && rows[2]["built_by"] == "driver",
            "{rows:?}"
        );
    }
    let file = kernel(&scratch, "repeat 10 4 10 2", body);
    for row in phiscope(&format!("run {file} --on reference,pocl --json"))
        .expect(1)
        .rows()
    {
        assert!(
            row["verdict"] == "fail"
                && row["detail"]
                    .as_str()
                    .unwrap()
                    .starts_with("arg 0, element 3: 1 instead of 2, and 31 more"),
            "{row}"
        );
    }
}

#[test]
fn what_cannot_be_run_is_never_a_pass() {
    let scratch = Scratch::new();
    let file = kernel(&scratch, "NULL", "int outside(int); out[i] = outside(i);");
    let unsupported = row(&format!("{file} --on reference"), 2);
    assert!(
        unsupported["verdict"] == "unsupported"
            && unsupported["detail"].as_str().unwrap().contains("outside")
    );
    assert_eq!(
        row(
            &format!("{} --on reference", kernel(&scratch, "NULL", "out[i] = ;")),
            1
        )["verdict"],
        "not-built"
    );
    let endless = scratch.file("k.ll", "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {\n  br label %again\nagain:\n  br label %again\n}\n");
    assert!(
        phiscope(&format!("run {endless} --on reference --timeout 0.2"))
            .expect(2)
            .err
            .contains("does not end")
    );
    let launch = scratch.file(
        "l.program_test",
        "[test]\narg_out: 0 buffer int[1] 0\narg_in: 1 int 4",
    );
    assert!(
        phiscope(&format!("run {endless} --launch {launch}"))
            .expect(2)
            .err
            .contains("argument 1 of the kernel k is a buffer")
    );
}

#[test]
fn a_driver_that_crashes_is_a_finding() {
    let scratch = Scratch::new();
    let file = kernel(
        &scratch,
        "repeat 0",
        "\n#ifndef __AMDGCN__\nout += 1L << 44;\n#endif\nout[i] = 0;",
    );
    let row = row(&format!("{file} --on pocl"), 1);
    assert!(
        row["verdict"] == "fail"
            && row["detail"]
                .as_str()
                .unwrap()
                .contains("the driver crashed"),
        "{row}"
    );
}

#[test]
fn launches_come_from_sim_files_arrays_and_signatures() {
    let scratch = Scratch::new();
    let file = scratch.file(
        "s.cl",
        "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }",
    );
    let sim = scratch.file("s.sim", "# doubles\r\ns.cl\r\nscale\r\n4 1 1\r\n2 1 1\r\n<size=16 range=1:1:4 dump>\r\n<size=4> 2\r\n");
    assert!(
        phiscope(&format!("run {sim} --on reference"))
            .expect(0)
            .out
            .contains("arg 0[3] = 8.0")
    );
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }\n";
    scratch.file(
        "x.npy",
        [
            b"\x93NUMPY\x01\0",
            &[header.len() as u8, 0][..],
            header.as_bytes(),
            &1.5f32.to_le_bytes(),
            &4f32.to_le_bytes(),
        ]
        .concat(),
    );
    let launch = |last: &str| {
        scratch.file("n.program_test", format!("[test]\nglobal_size: 2\narg_in: 0 buffer float[2] file x.npy\narg_in: 1 float 2\narg_out: 0 buffer float[2] 3 {last}"))
    };
    for (last, status) in [("8", 0), ("8.000001", 1), ("8.000001 tolerance 1 ulp", 0)] {
        row(
            &format!("{file} --on reference --launch {}", launch(last)),
            status,
        );
    }
    let saved = scratch.path("saved.program_test");
    row(&format!("{file} --on reference --save {saved}"), 0);
    row(&format!("{file} --on pocl --launch {saved}"), 0);
    row(
        &format!(
            "{} --on reference --launch {saved}",
            scratch.file("t.cl", "kernel void scale(global float *x, float by) {}")
        ),
        1,
    );
}

#[test]
fn a_folder_gives_its_program_tests() {
    let scratch = Scratch::new();
    let source = "kernel void k(global int *out) { *out = N; }\n";
    let test = |name: &str, program: &str, expected: u32| {
        let config = format!("[config]\nbuild_options: -DN=7\n{program}");
        let test = format!("[test]\nname: {name}\narg_out: 0 buffer int[1] {expected}\n");
        scratch.file(&format!("{name}.program_test"), format!("{config}\n{test}"))
    };
    scratch.file("k.inc", source);
    test("held", &format!("[program source]\n{source}"), 7);
    test("named", "program_source_file: k.inc", 8);
    let apart = test("apart", "# program_source_file: k.inc", 7);
    let blank = test("blank", "program_source_file: # fill in", 7);
    let refused = phiscope(&format!("run {blank}")).expect(2);
    assert!(refused.err.contains("names no program"), "{}", refused.err);
    let folder = scratch.path("");
    let verdicts = |args: &str, status| {
        let ran = phiscope(&format!("run --json --on reference {args}")).expect(status);
        let verdict = |row: &Value| format!("{} {}", row["test"], row["verdict"]);
        Vec::from_iter(ran.rows().iter().map(verdict))
    };
    let expected = [r#""held" "pass""#, r#""named" "fail""#];
    assert_eq!(verdicts(&folder, 1), expected);

    let packed = Scratch::new();
    let archive = packed.path("tests.tar");
    crate::harness::run("tar", &format!("-cf {archive} -C {folder} .")).expect(0);
    assert_eq!(verdicts(&archive, 1), expected);

    scratch.file("k.cl", source);
    let launched = verdicts(&format!("{folder} --launch {apart}"), 0);
    assert_eq!(launched, [r#""apart" "pass""#]);
}

#[test]
fn a_struct_of_any_size_is_saved_and_read_back() {
    let scratch = Scratch::new();
    let file = scratch.file(
        "k.cl",
        "#define S(n) struct s##n { char c[n]; };\nS(3) S(8) S(12) S(40)\n\
         kernel void k(global int *out, struct s3 a, struct s8 b, struct s12 c, struct s40 d) {\n\
         out[get_global_id(0)] = 1 + a.c[2] + b.c[7] + c.c[11] + d.c[39]; }\n",
    );
    let (run, saved) = (
        format!("{file} --on reference"),
        scratch.path("k.program_test"),
    );
    row(&format!("{run} --save {saved}"), 0);
    assert_eq!(
        row(&format!("{run} --launch {saved}"), 0)["verdict"],
        "pass"
    );
    let text = std::fs::read_to_string(&saved).unwrap();
    assert!(text.contains(" uchar8 0"), "{text}");
    let edited = scratch.file(
        "edited.program_test",
        text.replace("[40] repeat 0", "[40] repeat 5"),
    );
    assert_eq!(
        row(&format!("{run} --launch {edited}"), 1)["mismatches"][0]["got"],
        "6"
    );
}

#[test]
fn rounding_that_llvm_may_change_is_no_miscompile() {
    let scratch = Scratch::new();
    let file = scratch.file("f.cl", "kernel void k(global float *x, global float *y) { int i = get_global_id(0); x[i] = (x[i] + 1000.0f) - 1000.0f + y[i] / 3.0f; }");
    let row = row(
        &format!("{file} --on compiled --options=-cl-fast-relaxed-math"),
        0,
    );
    assert!(
        row["detail"].as_str().unwrap().contains("rounding"),
        "{row}"
    );
}

#[test]
fn each_miscompile_is_bisected_to_its_pass_or_cleared() {
    let labels: Vec<_> = glob::glob("tests/cases/miscompile-*/case.toml")
        .unwrap()
        .flatten()
        .collect();
    assert!(labels.len() >= 13);
    for path in labels {
        let label: toml::Table = std::fs::read_to_string(&path).unwrap().parse().unwrap();
        let (folder, text) = (path.parent().unwrap().display(), |key: &str| {
            label.get(key).and_then(|value| value.as_str())
        });
        let how = match text("stages").unwrap() {
            "opt" => format!("--passes '{}'", text("passes").unwrap_or("default<O2>")),
            "source" => "--pipeline clang".into(),
            _ => String::new(),
        };
        for version in modern_versions() {
            let args = format!(
                "{folder}/{} --launch {folder}/launch.program_test --llvm {version} --cpu {} -O{} {how} --json",
                text("input").unwrap(),
                text("cpu")
                    .filter(|cpu| !cpu.is_empty())
                    .unwrap_or("gfx900"),
                text("opt_level").unwrap()
            );
            let wanted = label["fails"].get(version.to_string());
            let row = phiscope(&format!("bisect {args}"))
                .expect(if wanted.is_some() { 0 } else { 2 })
                .rows()
                .remove(0);
            assert_eq!(
                row["outcome"],
                wanted.map_or("ok", |_| "wrong-result"),
                "{args}"
            );
            assert_eq!(
                row["pass"].as_str(),
                wanted.and_then(|fails| fails["pass"].as_str()),
                "{args}"
            );
        }
    }
}

#[test]
fn a_wrong_result_is_triaged_and_reduced_to_a_test() {
    let scratch = Scratch::new();
    let options = format!("--pipeline clang --llvm {} --cpu gfx900", newest());
    let args = format!("{DIVISION}/input.cl --launch {DIVISION}/launch.program_test {options}");
    let row = phiscope(&format!("triage {args} --json"))
        .expect(1)
        .rows()
        .remove(0);
    assert_eq!(
        [&row["outcome"], &row["pass"]],
        ["wrong-result", "amdgpu-codegenprepare"]
    );
    for name in ["small.cl", "small.ll", "small.program_test"] {
        let small = scratch.path(name);
        phiscope(&format!("reduce {args} -o {small}")).expect(0);
        assert!(
            std::fs::read_to_string(&small)
                .unwrap()
                .contains("global_size: 1 ")
        );
        let rows = phiscope(&format!(
            "run {small} {options} --on reference,compiled --json"
        ))
        .expect(1)
        .rows();
        assert_eq!([&rows[0]["verdict"], &rows[1]["verdict"]], ["pass", "fail"]);
    }
}
