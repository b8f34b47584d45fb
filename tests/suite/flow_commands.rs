//! `cfg`, `phis` and `blame`, as a user runs them.

use serde_json::{Value, json};

use crate::harness::{LOOP, Scratch, modern_versions, newest, phiscope, run, versions};

/// A variable in memory: `mem2reg` makes its PHI cycle, and `lcssa` the PHI after the loop.
pub const IN_MEMORY: &str = r#"target triple = "amdgcn--"

define i32 @last(i32 %n) {
entry:
  %best = alloca i32, addrspace(5)
  store i32 0, ptr addrspace(5) %best
  br label %head

head:
  %0 = call i32 @next()
  %odd = trunc i32 %0 to i1
  br i1 %odd, label %then, label %latch

then:
  %1 = mul i32 %0, 8
  store i32 %1, ptr addrspace(5) %best
  br label %latch

latch:
  %more = icmp ne i32 %0, %n
  br i1 %more, label %head, label %exit

exit:
  %2 = load i32, ptr addrspace(5) %best
  ret i32 %2
}

declare i32 @next()
"#;

fn keys(row: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|&key| row[key].clone()).collect()
}

#[test]
fn the_cycle_that_decides_a_divergent_exit_is_found_on_every_llvm() {
    for version in versions() {
        for step in ["", "--step before:si-annotate-control-flow"] {
            let ran = phiscope(&format!(
                "phis {LOOP} --llvm {version} --cpu oland --json {step}"
            ))
            .expect(0);
            let rows = ran.rows();
            assert_eq!(rows.len(), 1);
            let found = keys(
                &rows[0],
                &[
                    "function",
                    "phis",
                    "meaning",
                    "equals",
                    "controls_branch",
                    "nested",
                    "variable",
                ],
            );
            assert_eq!(
                found,
                json!([
                    "k",
                    ["stop", "stop.next"],
                    "carried",
                    null,
                    true,
                    [],
                    "stop"
                ])
            );
            assert_eq!(
                keys(&rows[0]["branch"], &["exits_loop", "divergent"]),
                json!(["loop", true]),
                "LLVM {version}: {}",
                ran.err
            );
        }
        if version == 5 {
            // It follows the cycle round, and breaks dominance.
            let ran = phiscope(&format!(
                "cfg {LOOP} --llvm 5 --cpu oland --step si-annotate-control-flow"
            ))
            .expect(0);
            assert!(ran.out.contains("loop  ✗ broken") && ran.err.contains("does not dominate"));
            continue;
        }
        let rows = phiscope(&format!(
            "phis {LOOP} --llvm {version} --cpu oland --json --step amdgpu-isel"
        ))
        .expect(0)
        .rows();
        assert!(
            rows.iter().any(|row| row["branch"]["divergent"] == true),
            "LLVM {version}: {rows:?}"
        );
    }
}

#[test]
fn a_uniform_branch_is_not_called_divergent() {
    let scratch = Scratch::new();
    let file = scratch.file(
        "k.ll",
        std::fs::read_to_string(LOOP)
            .unwrap()
            .replace("ult i32 %i, %id", "ult i32 %i, %n"),
    );
    for version in versions() {
        let rows = phiscope(&format!("cfg {file} --llvm {version} --divergence --json"))
            .expect(0)
            .rows();
        let divergent: Value = rows.iter().map(|row| row["divergent"].clone()).collect();
        assert_eq!(
            divergent,
            json!([false, false, false, true, false]),
            "LLVM {version}"
        );
    }
}

#[test]
fn cfg_lists_draws_and_exports() {
    let rows = phiscope(&format!("cfg {LOOP} --function k --json"))
        .expect(0)
        .rows();
    assert_eq!(
        keys(&rows[3], &["name", "successors", "dominator", "loop_depth"]),
        json!(["latch", ["done", "loop"], "loop", 1])
    );
    assert!(
        phiscope(&format!("cfg {LOOP}"))
            .expect(0)
            .out
            .contains("╔══▶ loop")
    );
    assert!(
        phiscope(&format!("cfg {LOOP} --fold 1"))
            .expect(0)
            .out
            .contains("loop of 3")
    );
    assert!(
        phiscope(&format!("cfg {LOOP} --focus lach"))
            .expect(2)
            .err
            .contains("latch")
    );
    assert_eq!(
        phiscope(&format!("cfg {LOOP} --format svg"))
            .expect(0)
            .out
            .matches("<polyline")
            .count(),
        6
    );
    let scratch = Scratch::new();
    let dot = scratch.file(
        "k.dot",
        phiscope(&format!("cfg {LOOP} --format dot --zoom instructions"))
            .expect(0)
            .out,
    );
    assert_eq!(
        run("dot", &format!("-Tplain {dot}"))
            .expect(0)
            .out
            .matches("\nedge ")
            .count(),
        6
    );
}

#[test]
fn blame_follows_a_value_through_renumbering() {
    let scratch = Scratch::new();
    let file = scratch.file("last.ll", IN_MEMORY);
    for version in modern_versions() {
        let place = format!("{file} --llvm {version} --passes mem2reg,instcombine,lcssa --json");
        let blamed = |what: &str| {
            keys(
                &phiscope(&format!("blame {place} {what}")).expect(0).rows()[0],
                &["pass", "present"],
            )
        };
        let shown = phiscope(&format!(
            "show {} --function last",
            place.replace("--json", "")
        ))
        .expect(0)
        .out;
        let line = |text: &str| {
            format!(
                "--function last --line {}",
                shown.lines().position(|line| line.contains(text)).unwrap() + 1
            )
        };
        assert_eq!(blamed(&line(" = shl ")), json!(["instcombine", true]));
        assert_eq!(blamed(&line(" = call ")), json!([null, true]));
        assert_eq!(blamed("--value best.1.lcssa"), json!(["lcssa", true]));
        assert_eq!(blamed("--block latch"), json!([null, true]));
        assert_eq!(blamed("--pattern alloca"), json!(["mem2reg", false]));
        let cycle = &phiscope(&format!("phis {place} --blame")).expect(0).rows()[0];
        assert_eq!(
            (&cycle["variable"], &cycle["created"]["pass"]),
            (&json!("best"), &json!("mem2reg"))
        );
    }
}

#[test]
fn blame_crosses_from_assembly_to_mir_to_ir() {
    let blamed = |what: &str| {
        let place = format!(
            "{LOOP} --llvm {} --cpu oland --step asm --function k",
            newest()
        );
        let shown = phiscope(&format!("show {place}")).expect(0).out;
        let line = shown.lines().position(|line| line.contains(what)).unwrap() + 1;
        phiscope(&format!("blame {place} --line {line} --json"))
            .expect(0)
            .rows()[0]["pass"]
            .clone()
    };
    assert_eq!(blamed("s_waitcnt"), "si-insert-waitcnts");
    assert_eq!(blamed("buffer_load_dword"), "amdgpu-isel");
    assert_eq!(blamed("; %probe"), Value::Null);
}

#[test]
fn debug_records_name_the_variable() {
    let scratch = Scratch::new();
    let source = "kernel void k(global volatile int *p) {\n int kept = 7;\n while (p[0]) if (p[1]) kept = p[2];\n p[3] = kept;\n}\n";
    let file = scratch.file("k.cl", source);
    for version in modern_versions() {
        let args = format!(
            "phis {file} --llvm {version} --pipeline clang --cpu gfx900 '--options=-g -fdiscard-value-names' --passes mem2reg --json"
        );
        let rows = phiscope(&args).expect(0).rows();
        assert_eq!(rows[0]["variable"], "kept", "LLVM {version}");
        assert_eq!(rows[0]["controls_branch"], false);
    }
}

#[test]
fn r600_assembly_has_the_loops_of_its_source() {
    let scratch = Scratch::new();
    let file = scratch.file(
        "k.cl",
        "kernel void k(global volatile int *a) {\n  while (a[0]) {\n    if (a[1]) a[2] = 1;\n    while (a[3]) a[4] = a[5] ^ a[6];\n  }\n}\n",
    );
    for llvm in modern_versions() {
        let place = format!(
            "{file} --llvm {llvm} --pipeline clang --triple r600-- --cpu cayman --step asm --function k"
        );
        let blocks = phiscope(&format!("cfg {place} --json")).expect(0).rows();
        let sound = |block: &Value| block["reachable"] == true && block["damage"] == json!([]);
        assert!(blocks.iter().all(sound), "{blocks:?}");
        let depths = blocks.iter().map(|block| block["loop_depth"].as_u64());
        assert_eq!(depths.max(), Some(Some(2)), "LLVM {llvm}");
        let text = phiscope(&format!("show {place}")).expect(0).out;
        let line = text.lines().position(|line| line.contains("XOR_INT"));
        let blame = format!("blame {place} --line {} --json", line.unwrap() + 1);
        assert_ne!(
            phiscope(&blame).expect(0).rows()[0]["pass"],
            "amdgpu-asm-printer"
        );
    }
}
