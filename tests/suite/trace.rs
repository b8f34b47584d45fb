//! The steps, their marks and their text.

use std::collections::HashMap;

use phiscope::failure::Outcome;
use phiscope::trace::{Point, Stage, Step, StepId, Trace};
use phiscope::worker::Cancel;

use crate::harness::*;

/// Whether the text differs across each step that `wanted` picks.
fn differences(
    trace: &Trace,
    function: Option<&str>,
    wanted: impl Fn(&Step) -> bool,
) -> Vec<(StepId, Step, bool)> {
    let steps: Vec<_> = trace
        .index()
        .numbered_steps()
        .filter(|(_, step)| wanted(step))
        .map(|(id, step)| (id, step.clone()))
        .collect();
    let points: Vec<Point> = steps
        .iter()
        .flat_map(|&(id, _)| [Point::Before(id), Point::After(id)])
        .collect();
    // A function's attribute groups and metadata are numbered by what else the module holds.
    let numbers = regex::Regex::new(if function.is_some() {
        "[#!][0-9]+"
    } else {
        "^$"
    })
    .unwrap();
    let mut texts = HashMap::new();
    let mut keep = |point, text: Option<std::sync::Arc<str>>| {
        drop(texts.insert(
            point,
            text.map(|text| numbers.replace_all(&text, "").into_owned()),
        ))
    };
    trace
        .texts(&points, function, &Cancel::new(), &mut keep)
        .unwrap();
    steps
        .into_iter()
        .map(|(id, step)| {
            (
                id,
                step,
                texts[&Point::Before(id)] != texts[&Point::After(id)],
            )
        })
        .collect()
}

#[test]
fn an_ir_step_marked_unchanged_leaves_the_module_as_it_was() {
    for version in modern_versions() {
        for (file, options) in [
            ("samples/reduction.cl", ""),
            (
                "samples/irreducible.cl",
                "--options=-cl-fast-relaxed-math -O3",
            ),
        ] {
            let trace = traced(file, &format!("--llvm {version} --until asm {options}"));
            let steps = differences(&trace, None, |step| {
                (Stage::Opt..Stage::Asm).contains(&step.stage) && !step.machine
            });
            let missed: Vec<_> = steps
                .iter()
                .filter(|(_, step, differs)| *differs && !step.changed)
                .collect();
            assert!(missed.is_empty(), "LLVM {version}, {file}: {missed:#?}");
            let (marked, real) = (
                steps.iter().filter(|(_, step, _)| step.changed).count(),
                steps.iter().filter(|step| step.2).count(),
            );
            assert!(
                real > 10 && marked < real + real / 4,
                "LLVM {version}, {file}: {marked} marked, {real} real"
            );
        }
    }
}

#[test]
fn settled_marks_of_a_function_equal_its_diffs() {
    for version in [modern_versions()[0], newest()] {
        let trace = traced(
            "samples/pathtracer.cl",
            &format!("--llvm {version} --until asm"),
        );
        let kernel = trace
            .index()
            .functions
            .iter()
            .filter(|function| function.kernel)
            .max_by_key(|function| function.size)
            .unwrap()
            .name
            .clone();
        trace.settle(&kernel, &Cancel::new()).unwrap();
        let steps = differences(&trace, Some(&kernel), |step| {
            step.function.as_ref() == Some(&kernel)
        });
        assert!(
            steps
                .iter()
                .filter(|(_, step, differs)| step.machine && *differs)
                .count()
                > 20
        );
        for (id, step, differs) in steps {
            let marked = step.changed_function(&kernel);
            assert!(
                step.exact && (marked || !differs),
                "LLVM {version}, step {id}: {step:?}"
            );
        }
    }
}

#[test]
fn steps_and_their_names_are_llvms_own() {
    for version in modern_versions() {
        let rows = phiscope(&format!(
            "steps {LOOP} --llvm {version} --cpu gfx900 --passes default<O2> --json"
        ))
        .expect(0)
        .rows();
        assert!(
            rows.iter()
                .enumerate()
                .all(|(place, row)| row["index"] == place)
        );
        let log = run(tool("opt", version), &format!("{LOOP} -mcpu=gfx900 -passes=default<O2> -debug-pass-manager -disable-output -disable-verify")).err;
        let titles: Vec<&str> = log
            .lines()
            .filter_map(|line| line.strip_prefix("Running pass: ")?.split(" on ").next())
            .collect();
        let middle: Vec<_> = rows.iter().filter(|row| row["stage"] == "opt").collect();
        assert_eq!(
            middle
                .iter()
                .map(|row| row["title"].as_str().unwrap())
                .collect::<Vec<_>>(),
            titles
        );
        assert!(
            middle.iter().all(|row| row["pass"] != row["title"]),
            "LLVM {version}"
        );

        let rows = phiscope(&format!(
            "steps {LOOP} --llvm {version} --cpu gfx900 --json"
        ))
        .expect(0)
        .rows();
        let dumps = run(
            tool("llc", version),
            &format!("{LOOP} -mcpu=gfx900 -print-after-all -o /dev/null"),
        )
        .err;
        let banners = dumps.lines().filter_map(|line| {
            line.split_once("IR Dump After ")?
                .1
                .split_once(") ***")?
                .0
                .rsplit_once(" (")
        });
        for (title, name) in banners.filter(|(title, _)| *title != "Module Verifier") {
            assert!(
                rows.iter()
                    .any(|row| row["title"] == title && row["pass"] == name),
                "LLVM {version}: {title} ({name})"
            );
        }
        for required in [
            "structurizecfg",
            "si-annotate-control-flow",
            "amdgpu-isel",
            "amdgpu-asm-printer",
        ] {
            assert!(
                rows.iter()
                    .any(|row| row["pass"] == required && row["changed"] == true),
                "LLVM {version}: {required}"
            );
        }
    }
}

#[test]
fn show_gives_what_print_after_gives() {
    for version in versions() {
        for (pass, sign) in [
            ("si-annotate-control-flow", "@llvm.amdgcn.loop"),
            ("si-fold-operands", "SI_LOOP"),
        ] {
            let show = |step: &str| {
                phiscope(&format!(
                    "show {LOOP} --llvm {version} --cpu fiji --function k --step {step}"
                ))
            };
            let stock = run(
                tool("llc", version),
                &format!("{LOOP} -mcpu=fiji -print-after={pass} -o /dev/null"),
            );
            // LLVM 5 breaks this kernel before it has MIR.
            if !stock.err.contains("IR Dump") {
                assert_eq!((version, show(pass).status), (5, 1));
                continue;
            }
            let ours = show(pass).expect(0).out;
            assert!(
                ours.contains(sign) && stock.err.contains(ours.trim()),
                "LLVM {version}, {pass}:\n{ours}\n{}",
                stock.err
            );
            assert_ne!(show(&format!("before:{pass}")).expect(0).out, ours);
        }
    }
}

#[test]
fn programs_give_the_same_answers_as_the_library() {
    for version in [modern_versions()[0], newest()] {
        let prefix = programs_only(version);
        let [library, programs] = [version.to_string(), prefix.path().display().to_string()]
            .map(|llvm| format!("{LOOP} --llvm {llvm} --cpu gfx900 --passes default<O2>"));
        let [ours, theirs] = [&library, &programs].map(|options| {
            phiscope(&format!("steps {options} --exact --json"))
                .expect(0)
                .rows()
        });
        assert_eq!(ours.len(), theirs.len());
        for (ours, theirs) in ours.iter().zip(&theirs) {
            let same = |key: &str| ours[key] == theirs[key];
            assert!(
                same("title") && same("stage") && same("function") && same("machine"),
                "{ours} {theirs}"
            );
            assert!(same("pass") || ours["analysis"] == true, "{ours} {theirs}");
            // Each errs only towards "changed": the library on IR, the programs on regions.
            let erring = if ours["changed"] == true {
                ours["machine"] == false
            } else {
                ours["on"].is_string()
            };
            assert!(
                same("changed") || erring || theirs["exact"] == false,
                "{ours} {theirs}"
            );
        }
        for step in [
            "instcombine:2",
            "loop-rotate",
            "before:structurizecfg",
            "structurizecfg:last",
            "before:amdgpu-isel",
            "amdgpu-isel",
            "greedy:last",
            "asm",
        ] {
            let [ours, theirs] = [&library, &programs].map(|options| {
                phiscope(&format!("show {options} --function k --step {step}"))
                    .expect(0)
                    .out
            });
            assert_eq!(ours.trim(), theirs.trim(), "LLVM {version}, {step}");
        }
    }
}

#[test]
fn the_steps_and_the_input_of_the_last_outlive_any_death() {
    let scratch = Scratch::new();
    let greedy = scratch.file("greedy.ll", "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\nentry:\n  br label %l\nl:\n  %i = phi i32 [0, %entry], [%j, %l]\n  \
        store volatile i32 %i, ptr addrspace(1) %p\n  %j = add i32 %i, 1\n  %c = icmp ult i32 %j, 50000000\n  br i1 %c, label %l, label %d, !llvm.loop !0\nd:\n  ret void\n}\n\
        !0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.unroll.count\", i32 5000000}\n");
    for (file, options, outcome, pass) in [
        (
            "tests/cases/wbinvl1-branch-relaxation/input.cl",
            "--pipeline clang --cpu gfx1030",
            Outcome::Crash,
            "branch-relaxation",
        ),
        (
            "tests/cases/instcombine-hang-freeze-invoke/input.ll",
            "--passes default<O2> --timeout 2",
            Outcome::Hang,
            "instcombine",
        ),
        (
            &greedy,
            "--passes loop-unroll --llvm-arg=-pragma-unroll-threshold=2000000000 --memory 200",
            Outcome::OutOfMemory,
            "loop-unroll",
        ),
    ] {
        let trace = traced(file, &format!("--llvm {} {options}", newest()));
        let failure = trace.index().failures[0].clone();
        let steps = trace.index().steps.len();
        assert_eq!(
            (failure.outcome, &*failure.pass.unwrap().name),
            (outcome, pass),
            "{}",
            failure.message
        );
        assert_eq!(failure.step.unwrap().index(), steps - 1);
        let input = trace
            .text(
                Point::Before(failure.step.unwrap()),
                failure.function.as_deref(),
                &Cancel::new(),
            )
            .unwrap();
        assert!(input.contains("define ") || input.contains("# Machine code for function k"));
    }
}

#[test]
fn without_a_step_ir_is_as_it_came_and_source_as_after_opt() {
    assert_eq!(
        phiscope(&format!("show {LOOP}")).expect(0).out,
        std::fs::read_to_string(LOOP).unwrap()
    );
    let shown = phiscope("show samples/saxpy.cl").expect(0).out;
    assert_eq!(
        shown,
        phiscope("compile samples/saxpy.cl --until opt")
            .expect(0)
            .out
    );
    let at = |step| {
        phiscope(&format!("show samples/saxpy.cl --step {step}"))
            .expect(0)
            .out
    };
    let defines_builtin = |text: String| {
        text.lines()
            .any(|line| line.starts_with("define") && line.contains("get_global_id"))
    };
    assert!(!defines_builtin(at("frontend")) && defines_builtin(at("link")));
}

#[test]
fn loops_with_unnamed_blocks_are_named_as_opt_names_them() {
    let scratch = Scratch::new();
    let each = |n: u32| {
        let [before, head, count, next, again, after] = [0, 1, 2, 3, 4, 5].map(|k| 5 * n + k + 1);
        format!(
            "  br label %{head}\n{head}:\n  %{count} = phi i32 [ 0, %{before} ], [ %{next}, %{head} ]\n  call void @g(i32 %{count})\n\
               %{next} = add i32 %{count}, 1\n  %{again} = icmp ult i32 %{next}, %0\n  br i1 %{again}, label %{head}, label %{after}\n{after}:\n"
        )
    };
    let body = String::from_iter((0..3).map(each));
    let file = scratch.file(
        "k.ll",
        format!("declare void @g(i32)\ndefine void @f(i32 %0) {{\n{body}  ret void\n}}\n"),
    );
    for version in modern_versions() {
        let options = format!("{file} --passes loop-deletion --until opt");
        let loops = |llvm: &dyn std::fmt::Display| {
            let steps = phiscope(&format!("steps {options} --llvm {llvm} --json"))
                .expect(0)
                .rows();
            let own = steps
                .into_iter()
                .filter(|step| step["pass"] == "loop-deletion");
            Vec::from_iter(own.map(|step| step["on"].clone()))
        };
        let stock = loops(&programs_only(version).path().display());
        assert_eq!((stock.len(), loops(&version)), (3, stock), "LLVM {version}");
        let code = phiscope(&format!("compile {options} --llvm {version}"))
            .expect(0)
            .out;
        assert!(code.contains("\n12:") && !code.contains("\"%"), "{code}");
    }
}

#[test]
fn a_compile_that_stops_early_waits_for_every_function() {
    use phiscope::llvm::protocol::Probe;
    let scratch = Scratch::new();
    // The pass runs several times on `fine` before `k` gets as far as its error.
    let file = scratch.file(
        "k.ll",
        "define void @fine() {\n  ret void\n}\n\
         define amdgpu_kernel void @k() {\n  %r = call i32 asm sideeffect \"\", \"={nonsense}\"()\n  ret void\n}\n",
    );
    let variant = variant(&file, &format!("--llvm {} --cpu gfx900", newest()));
    let llc = variant.llc(variant.input.code(), false);
    let failures = |title: &str| {
        let until = Probe::Until {
            title: title.into(),
            runs: 1,
        };
        let limits = variant.limits(0);
        let run = variant
            .toolchain
            .try_until(&llc, Some(until), limits, &Cancel::new());
        run.unwrap().failures.len()
    };
    assert_eq!(failures("Remove dead machine instructions"), 1);
    assert_eq!(failures("CodeGen Prepare"), 0);
}
