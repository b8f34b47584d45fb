//! `bisect`, held to `-opt-bisect-limit` in the stock tools.

use crate::cases::Case;
use crate::harness::*;

#[test]
fn the_answer_is_where_opt_bisect_limit_turns() {
    for (name, version) in [
        ("r600-is-fpclass", 19),
        ("load-merge-narrow-result", 22),
        ("load-merge-narrow-result", 19),
        ("os-private-memcpy", 14),
    ] {
        if !versions().contains(&version) {
            continue;
        }
        let case = Case::named(name);
        let options = format!("{} {}", case.file(), case.options(version));
        let answer = phiscope(&format!("bisect {options} --json"))
            .expect(0)
            .rows()
            .remove(0);
        let steps = phiscope(&format!("steps {options} --json")).rows();
        let step = &steps[answer["step"].as_u64().unwrap() as usize];
        assert_eq!(
            (&step["pass"], &step["function"]),
            (&answer["pass"], &answer["function"]),
            "{answer}"
        );
        let needed = answer["needed"].as_array().unwrap();
        assert!(
            needed.contains(
                &case.failure_on(version).unwrap()["pass"]
                    .as_str()
                    .unwrap()
                    .into()
            ) && needed.len() < 8,
            "{answer}"
        );

        let Some(limit) = answer["limit"].as_u64() else {
            assert_eq!(answer["optional"], false, "{answer}");
            continue;
        };
        let text = phiscope(&format!("bisect {options}")).expect(0).out;
        let stock = text.lines().last().unwrap().trim();
        let tool = if step["stage"] == "opt" { "opt" } else { "llc" };
        let with_limit = |limit: u64| {
            stock.replacen(
                &format!("{tool}-{version} "),
                &format!("{tool}-{version} -opt-bisect-limit={limit} "),
                1,
            )
        };
        let status = |limit| {
            finish(std::process::Command::new("bash").args([
                "-o",
                "pipefail",
                "-c",
                &with_limit(limit),
            ]))
            .status
        };
        assert!(
            status(limit) != 0 && status(limit - 1) == 0,
            "{}",
            with_limit(limit)
        );
    }
}

#[test]
fn the_needed_passes_fail_and_no_fewer_do() {
    let scratch = Scratch::new();
    let file = scratch.file("k.cl", "kernel void k(global int *p) {\n  int sum = 0;\n  for (int i = 0; i < 4; i++) sum += i * 1000;\n  p[0] = sum;\n}\n");
    for version in modern_versions() {
        let options = format!("{file} --llvm {version} --pipeline clang");
        let answer = phiscope(&format!(
            "bisect {options} --test 'grep -q \"store i32 6000\"' --json"
        ))
        .expect(0)
        .rows()
        .remove(0);
        let shows = |step: &str| {
            phiscope(&format!("show {options} --step {step}"))
                .expect(0)
                .out
                .contains("store i32 6000")
        };
        let step = answer["step"].to_string();
        assert!(
            shows(&step) && !shows(&format!("before:{step}")),
            "LLVM {version}: {answer}"
        );

        let passes = answer["passes"]
            .as_str()
            .unwrap_or_else(|| panic!("LLVM {version}: {answer}"));
        let folds = |more: &str| {
            phiscope(&format!(
                "compile {options} --passes '{passes}' --until opt {more}"
            ))
            .expect(0)
            .out
            .contains("store i32 6000")
        };
        assert!(folds(""), "LLVM {version}: {answer}");
        for pass in answer["needed"].as_array().unwrap() {
            assert!(
                !folds(&format!("--skip {pass}")),
                "LLVM {version}: {pass} is not needed in {passes}"
            );
        }
    }
}

#[test]
fn the_back_end_is_bisected_and_its_passes_can_be_switched_off() {
    let scratch = Scratch::new();
    let file = scratch.file("k.ll", "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {\n  %q = getelementptr i32, ptr addrspace(1) %p, i64 1\n  store i32 %x, ptr addrspace(1) %p, align 8\n  store i32 7, ptr addrspace(1) %q\n  ret void\n}\n");
    for version in modern_versions() {
        let options = format!("{file} --llvm {version} --cpu gfx900");
        let answer = phiscope(&format!(
            "bisect {options} --test 'grep -q global_store_dwordx2' --json"
        ))
        .expect(0)
        .rows()
        .remove(0);
        assert_eq!(
            answer["pass"], "load-store-vectorizer",
            "LLVM {version}: {answer}"
        );
        assert!(
            !answer["needed"].as_array().unwrap().is_empty(),
            "LLVM {version}: {answer}"
        );
        let steps = phiscope(&format!(
            "steps {options} --skip load-store-vectorizer --changed --json"
        ))
        .expect(0)
        .rows();
        assert!(
            steps
                .iter()
                .all(|step| step["pass"] != "load-store-vectorizer")
        );
    }
    assert!(
        phiscope(&format!("compile {file} --skip structurizecfg"))
            .expect(2)
            .err
            .contains("no pass that this compile can do without")
    );
}

#[test]
fn a_failure_that_needs_no_optional_step_is_its_own_answer() {
    let case = Case::named("gisel-shader-call-sgprs");
    let answer = phiscope(&format!(
        "bisect {} {} --json",
        case.file(),
        case.options(newest())
    ))
    .expect(0)
    .rows()
    .remove(0);
    assert_eq!(
        (&answer["outcome"], &answer["pass"], &answer["needed"]),
        (
            &"fatal".into(),
            &"instruction-select".into(),
            &["instruction-select"].into()
        )
    );
}

#[test]
fn an_input_that_does_not_fail_is_ok_and_bad_usage() {
    assert_eq!(
        phiscope(&format!("bisect {LOOP} --json")).expect(2).rows()[0]["outcome"],
        "ok"
    );
}

#[test]
fn in_a_large_r600_kernel_only_the_callee_that_fails_is_searched() {
    let diamond = |n: u32| {
        let next = n + 1;
        format!(
            "b{n}:\n  %c{n} = icmp eq i32 %x, {n}\n  br i1 %c{n}, label %t{n}, label %b{next}\n\
             t{n}:\n  store volatile i32 {n}, ptr addrspace(1) %p\n  br label %b{next}\n"
        )
    };
    let text = format!(
        "target triple = \"r600--\"\n\
         define void @harmless(ptr addrspace(1) %p) {{\n  store i32 1, ptr addrspace(1) %p\n  ret void\n}}\n\
         define void @swap(ptr addrspace(1) %p) {{\n  %old = cmpxchg ptr addrspace(1) %p, i32 0, i32 1 monotonic monotonic\n  %was = extractvalue {{ i32, i1 }} %old, 0\n  store volatile i32 %was, ptr addrspace(1) %p\n  ret void\n}}\n\
         define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {{\n\
           call void @harmless(ptr addrspace(1) %p)\n  call void @swap(ptr addrspace(1) %p)\n  br label %b0\n{}b2100:\n  ret void\n}}\n",
        String::from_iter((0..2100).map(diamond))
    );
    let scratch = Scratch::new();
    let file = scratch.file("k.ll", text.replace("define void", "define internal void"));
    let run = phiscope(&format!(
        "bisect {file} --cpu cayman --llvm {} --json",
        newest()
    ));
    let answer = run.expect(0).rows().remove(0);
    assert_eq!(
        (&answer["callee"], &answer["pass"]),
        (&"swap".into(), &"amdgpu-isel".into()),
        "{answer}"
    );
}
