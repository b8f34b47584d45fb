//! `phiscope diff`, on files and on real compiles.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{BINARY, Scratch, finish, modern_versions, newest, phiscope, run, tool};

/// IR that every version reads.
pub const IR: &str = r#"target triple = "amdgcn--"

define i32 @small(i32 %a, i32 %b) #0 {
entry:
  %zero = sub i32 %a, %a
  %sum = add i32 %b, %zero
  %r = shl nsw i32 %sum, %a
  ret i32 %r
}

define i32 @large(i32 %a, i32 %b, i1 %c) {
entry:
  %x = xor i32 %a, 5
  %y = udiv i32 %x, %b
  br i1 %c, label %then, label %done

then:
  %z = sub i32 %y, 7
  br label %done

done:
  %r = phi i32 [ %z, %then ], [ %y, %entry ]
  ret i32 %r
}

attributes #0 = { nounwind }
"#;

fn counts(rows: &[Value]) -> Value {
    rows.iter()
        .map(|row| json!([row["function"], row["added"], row["removed"]]))
        .collect()
}

fn against_ir(edited: &str, options: &str) -> crate::harness::Ran {
    let scratch = Scratch::new();
    let (a, b) = (scratch.file("a.ll", IR), scratch.file("b.ll", edited));
    phiscope(&format!("diff {a} {b} {options}"))
}

#[test]
fn functions_come_with_their_counts_and_the_largest_change_first() {
    let edited = IR
        .replace("%sum, %a", "%sum, %b")
        .replace("%a, 5", "%a, 6")
        .replace("  %z =", "  %w = or i32 %y, 1\n  %z =");
    let rows = against_ir(&edited, "--json").expect(1).rows();
    assert_eq!(counts(&rows), json!([["large", 2, 1], ["small", 1, 1]]));
    let rows = against_ir(&edited, "--json --function small")
        .expect(1)
        .rows();
    assert_eq!(counts(&rows), json!([["small", 1, 1]]));
    assert!(
        against_ir(&edited, "--function smal")
            .expect(2)
            .err
            .contains("'small'")
    );
}

#[test]
fn the_changed_operand_is_marked_in_every_layout() {
    let edited = IR.replace("%sum, %a", "%sum, %b");
    let unified = "-  %r = shl nsw i32 %sum, %a\n?                         ^^\n+  %r = shl nsw i32 %sum, %b\n";
    assert!(against_ir(&edited, "").expect(1).out.contains(unified));
    assert!(
        against_ir(&edited, "--color always")
            .out
            .contains("\x1b[7m\x1b[32m%b\x1b[0m")
    );
    let columns = against_ir(&edited, "-y --width 80").out;
    assert!(
        columns
            .lines()
            .any(|line| line.contains("%sum, %a") && line.ends_with("%sum, %b"))
    );
    assert!(!against_ir(&edited, "--summary").out.contains("shl"));
}

#[test]
fn attributes_are_counted_but_are_a_finding_only_if_shown() {
    let edited = IR.replace("nounwind", "convergent nounwind");
    assert!(
        against_ir(&edited, "")
            .expect(0)
            .out
            .contains("Hidden: attributes 1")
    );
    assert_eq!(against_ir(&edited, "--json").expect(0).out, "");
    assert!(
        against_ir(&edited, "--show attributes")
            .expect(1)
            .out
            .contains("now convergent")
    );
    let edited = IR.replace("nsw ", "");
    against_ir(&edited, "").expect(1);
    assert!(
        against_ir(&edited, "--hide flags")
            .expect(0)
            .out
            .contains("Hidden: flags 1")
    );
}

#[test]
fn escape_codes_in_an_input_do_not_reach_the_output() {
    let out = against_ir(
        &IR.replace("%a, 5", "%a, 6 ; \x1b[2J")
            .replace("@large", "@\"l\x1b[H\""),
        "-U99",
    )
    .out;
    assert!(out.contains("[2J") && !out.contains('\x1b'));
}

/// Each `opt` reads the oldest one's bitcode, and prints it in its own spelling with new names.
#[test]
fn the_same_module_as_each_version_prints_it_is_no_difference() {
    let (scratch, versions) = (Scratch::new(), modern_versions());
    let [bitcode, old, new] = ["old.bc", "old.ll", "new.ll"].map(|name| scratch.path(name));
    let options = "-cl-std=CL1.2 -target amdgcn-amd-amdhsa -nogpulib -O2 -g -c -emit-llvm";
    run(
        tool("clang", versions[0]),
        &format!("{options} samples/pathtracer.cl -o {bitcode}"),
    )
    .expect(0);
    run(tool("opt", versions[0]), &format!("-S {bitcode} -o {old}")).expect(0);
    for version in versions {
        run(
            tool("opt", version),
            &format!("-S -passes=instnamer {bitcode} -o {new}"),
        )
        .expect(0);
        phiscope(&format!("diff {old} {new}")).expect(0);
        phiscope(&format!("diff {old} {bitcode} --llvm {version}")).expect(0);
    }
}

#[test]
fn the_kernel_stubs_of_a_new_clang_are_no_difference() {
    let versions = modern_versions();
    let pair = format!(
        "{},{}",
        versions[versions.len().saturating_sub(2)],
        newest()
    );
    let scratch = Scratch::new();
    let file = scratch.file(
        "k.cl",
        "__kernel void k(__global int *out, int a) { *out = a * a; }",
    );
    for stage in ["ir", "opt"] {
        phiscope(&format!(
            "diff {file} --llvm {pair} --pipeline clang --until {stage}"
        ))
        .expect(0);
    }
}

#[test]
fn two_variants_are_compared_at_any_stage_or_step() {
    for version in modern_versions() {
        let variants = format!("samples/reduction.cl --llvm {version} --json");
        let rows = phiscope(&format!(
            "diff {variants} --options=-cl-mad-enable --options=-cl-fast-relaxed-math"
        ))
        .expect(1)
        .rows();
        assert_eq!(rows[0]["function"], "reduce_sum");
        assert!(rows[0]["classes"]["flags"].as_u64() > Some(0));
        assert!(
            rows[0]["vgprs"][1].as_u64() > Some(0) && rows[0]["occupancy"][0].as_u64() > Some(0)
        );

        let cpus = format!("diff {variants} --cpu tahiti,gfx900");
        phiscope(&format!("{cpus} --until pp")).expect(0);
        for place in ["--step finalize-isel", "--until codegen", "--until asm"] {
            let rows = phiscope(&format!("{cpus} {place}")).expect(1).rows();
            assert!(
                rows.iter().any(|row| row["function"] == "reduce_sum"),
                "{place} on {version}"
            );
        }
    }
}

#[test]
fn a_compile_that_fails_is_a_finding_that_names_its_side() {
    let scratch = Scratch::new();
    let file = scratch.file("k.cl", "__kernel void k(__global int *out) { *out = N; }");
    let ran = phiscope(&format!("diff {file} --options=-DN=1 --options=-DM=1")).expect(1);
    assert!(
        ran.err.contains("-DM=1: ") && ran.err.contains("undeclared"),
        "{}",
        ran.err
    );
}

#[test]
fn two_folders_give_one_summary() {
    let scratch = Scratch::new();
    for folder in ["a/deep", "b/deep"] {
        std::fs::create_dir_all(scratch.path(folder)).unwrap();
    }
    scratch.file("a/same.ll", IR);
    scratch.file("b/same.ll", IR.replace("%sum", "%total"));
    scratch.file("a/deep/edited.ll", IR);
    scratch.file("b/deep/edited.ll", IR.replace("udiv", "sdiv"));
    scratch.file(
        "b/new.ll",
        "define void @fresh() {\n  call void @fresh()\n  ret void\n}",
    );
    scratch.file("b/README", "not a kernel");
    let command = format!("diff {} {} --json", scratch.path("a"), scratch.path("b"));
    let rows = phiscope(&command).expect(1).rows();
    assert_eq!(counts(&rows), json!([["fresh", 2, 0], ["large", 1, 1]]));
    assert_eq!(rows[1]["file"], "deep/edited.ll");

    scratch.file("a/new.ll", "\0");
    let ran = phiscope(&command).expect(2);
    assert!(ran.err.contains("new.ll") && ran.out.contains("edited.ll"));
}

#[test]
fn it_serves_as_a_git_difftool() {
    let scratch = Scratch::new();
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        git.envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_SYSTEM", "/dev/null"),
        ]);
        finish(git.current_dir(scratch.path("")).args(args))
            .expect(0)
            .out
    };
    git(&["init"]);
    scratch.file("k.ll", IR);
    git(&["add", "."]);
    scratch.file("k.ll", IR.replace("udiv", "sdiv"));
    scratch.file("new.ll", "define void @fresh() {\n  ret void\n}");
    git(&["add", "-N", "new.ll"]);
    let out = git(&["difftool", "-y", "-x", &format!("'{BINARY}' diff")]);
    assert!(
        out.contains("+  %y = sdiv") && out.contains("fresh (added)"),
        "{out}"
    );
}

#[test]
fn what_cannot_be_compared_gets_a_clear_error() {
    let scratch = Scratch::new();
    let ir = scratch.file("k.ll", IR);
    let assembly = scratch.file("k.s", "\t.text\nk:\n\ts_endpgm\n");
    let prose = scratch.file("prose.ll", "Nothing of the kind.");
    for (args, cause) in [
        (format!("{ir} {assembly}"), "is assembly"),
        (format!("{ir} samples/saxpy.cl"), "is OpenCL C"),
        (format!("{ir} {prose}"), "holds no IR"),
        (format!("{ir} missing.ll"), "missing.ll"),
        (format!("{ir} samples"), "is a folder"),
        (ir.clone(), "two variants"),
        (format!("{ir} -O0,1,2"), "3 variants"),
        (format!("{ir} {ir} --hide flag"), "flags"),
        (format!("{assembly} {assembly} --part"), "not compiled"),
    ] {
        let ran = phiscope(&format!("diff {args}")).expect(2);
        assert!(
            ran.err.contains(cause) && ran.out.is_empty(),
            "{args}: {}",
            ran.err
        );
    }
}

#[test]
fn compiles_that_agree_in_the_end_have_not_parted() {
    let scratch = Scratch::new();
    let source = "__kernel void k(__global int *p, int n) { for (int i = 0; i < 4; i++) p[i] = p[i + n] * 3; }";
    let file = scratch.file("k.cl", source);
    for version in modern_versions() {
        let same = format!("diff {file} --llvm {version} --pipeline clang --part");
        let ran = phiscope(&format!("{same} --options=-DA --options=-DB")).expect(0);
        assert!(
            ran.out.contains("k is the same after every step"),
            "{}",
            ran.out
        );
    }

    let (a, b) = (
        scratch.file("a.ll", IR),
        scratch.file("b.ll", IR.replace("sub i32 %a, %a", "xor i32 %a, %a")),
    );
    let both =
        format!("diff {a} {b} --part --function small --passes lcssa,instsimplify --until opt");
    let rows = phiscope(&format!("{both} --json")).expect(0).rows();
    assert_eq!(
        (&rows[0]["first"]["pass"], &rows[0]["lasting"]),
        (&json!("lcssa"), &Value::Null)
    );
}

#[test]
fn the_same_ir_takes_the_front_ends_out_of_the_picture() {
    let versions = format!("{},{}", modern_versions()[0], newest());
    let command = "diff samples/reduction.cl --pipeline clang --part --same-ir";
    let ran = phiscope(&format!("{command} --llvm {versions} --until opt"));
    assert!(ran.err.contains("both start from the IR of"), "{}", ran.err);
    let first_row = ran.out.lines().nth(1).unwrap();
    assert!(
        first_row.ends_with("same") && !ran.out.contains("frontend"),
        "{}",
        ran.out
    );
    assert!(
        phiscope(&format!("{command} --cpu tahiti,gfx900"))
            .expect(2)
            .err
            .contains("cannot share")
    );
}

#[test]
fn two_levels_part_at_a_pass_that_only_one_runs() {
    let scratch = Scratch::new();
    let file = scratch.file("k.ll", IR);
    let command = format!("diff {file} --part --function small --cpu tahiti -O0,2");
    let parting = &phiscope(&format!("{command} --json")).expect(1).rows()[0]["first"];
    assert_eq!(
        (&parting["presence"], &parting["steps"][0]),
        (&json!("added"), &Value::Null)
    );
    // That step does change the code, and is the first to.
    let steps = phiscope(&format!(
        "steps {file} --function small --cpu tahiti -O2 --changed --json"
    ))
    .rows();
    assert_eq!(steps[0]["index"], parting["steps"][1]);
    let answer = format!("after {} (steps -, ", parting["pass"].as_str().unwrap());
    assert!(phiscope(&command).expect(1).out.contains(&answer));
}

#[test]
fn a_gap_in_registers_is_traced_to_the_pass_that_made_it() {
    let scratch = Scratch::new();
    // Only once the loop is unrolled can its loads be in flight together.
    let file = scratch.file(
        "k.cl",
        "kernel void k(global float4 *restrict out, global const float4 *restrict in) {
            int i = get_global_id(0);
            float4 sum = 0;
            for (int k = 0; k < 24; k++) sum = sum * 3 + in[i * k];
            out[i] = sum;
        }",
    );
    let options = format!("{file} --llvm {} --cpu gfx900", newest());
    let row = phiscope(&format!("diff {options} -Oz,3 --part --json"))
        .expect(1)
        .rows()
        .remove(0);
    let by_llc = |level: &str, step: &str| {
        let code = phiscope(&format!("show {options} -O{level} {step}"))
            .expect(0)
            .out;
        let mut llc = std::process::Command::new(tool("llc", newest()));
        let output = llc
            .args([&scratch.file("k.ll", &code), "-o", "-"])
            .output()
            .unwrap();
        let assembly = String::from_utf8(output.stdout).unwrap();
        let kernel = assembly.split("; Kernel info:").nth(1).unwrap();
        let count = kernel.split("; NumVgprs: ").nth(1).unwrap().lines().next();
        count.unwrap().parse::<u64>().unwrap()
    };
    let (few, many) = (by_llc("z", ""), by_llc("3", ""));
    assert_eq!(
        row["vgprs"]["counts"],
        serde_json::json!([few, many]),
        "{row}"
    );
    let step = row["vgprs"]["opens"]["steps"][1].as_u64().unwrap();
    let [before, after] = [step - 1, step].map(|step| by_llc("3", &format!("--step {step}")));
    assert!(
        before < few.midpoint(many) && few.midpoint(many) <= after,
        "{before} {after} {row}"
    );
}
