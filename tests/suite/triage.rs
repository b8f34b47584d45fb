//! `triage`: what it says beyond a label, its reports and its matrix.

use std::os::unix::fs::PermissionsExt;

use crate::cases::Case;
use crate::harness::*;

fn row(case: &str, version: u32) -> serde_json::Value {
    let case = Case::named(case);
    phiscope(&format!(
        "triage {} {} --json",
        case.file(),
        case.options(version)
    ))
    .expect(1)
    .rows()
    .remove(0)
}

/// Two calls that R600 cannot make, and behind them a node that it cannot select.
const SEVERAL: &str = "float far(float);\n\
    kernel void a(global float *p) {\n  p[0] = far(p[1]);\n  p[2] = far(p[3]);\n}\n\
    kernel void b(global int *p) {\n  p[0] = __sync_fetch_and_add(p + 1, 2);\n}\n";

#[test]
fn the_worst_failure_comes_first_with_its_source_line() {
    let scratch = Scratch::new();
    let file = scratch.file("k.cl", SEVERAL);
    let row = phiscope(&format!(
        "triage {file} --cpu 'HD 6970' --pipeline clang --json"
    ))
    .expect(1)
    .rows()
    .remove(0);
    assert_eq!(
        (&row["outcome"], &row["cpu"], &row["repeats"]),
        (&"fatal".into(), &"cayman".into(), &true.into()),
        "{row}"
    );
    assert_eq!(
        (&row["location"]["file"], &row["location"]["line"]),
        (&file.into(), &7.into()),
        "{row}"
    );
    assert!(
        row["instruction"]
            .as_str()
            .unwrap()
            .contains("AtomicLoadAdd")
    );
    let [also] = &row["also"].as_array().unwrap()[..] else {
        panic!("{row}")
    };
    assert!(
        also["outcome"] == "diagnostic" && also["count"].as_u64().unwrap() >= 2,
        "{also}"
    );
}

#[test]
fn a_signature_ignores_names_and_tells_bugs_apart() {
    let (scratch, case) = (Scratch::new(), Case::named("flat-load-no-mcpu"));
    let renamed = std::fs::read_to_string(case.file())
        .unwrap()
        .replace("@second", "@other")
        .replace('%', "%x.");
    let again = phiscope(&format!(
        "triage {} {} --json",
        scratch.file("k.ll", renamed),
        case.options(newest())
    ))
    .expect(1)
    .rows();
    assert_eq!(
        again[0]["signature"],
        row("flat-load-no-mcpu", newest())["signature"]
    );
    let others = [
        "flat-load-no-mcpu",
        "gisel-shader-call-sgprs",
        "lds-over-limit",
        "r600-unsupported-call",
        "wbinvl1-branch-relaxation",
    ];
    let signatures: std::collections::HashSet<String> = others
        .iter()
        .map(|case| row(case, newest())["signature"].to_string())
        .collect();
    assert_eq!(signatures.len(), others.len());
}

#[test]
fn a_report_shows_its_failure_with_stock_tools() {
    for (name, version) in [
        ("flat-load-no-mcpu", newest()),
        ("load-merge-narrow-result", newest()),
        ("wbinvl1-branch-relaxation", newest()),
        ("frontend-parenthesised-block", newest()),
        ("instcombine-hang-freeze-invoke", newest()),
        ("phi-cycle-loop-condition", 5),
    ] {
        let (case, scratch) = (Case::named(name), Scratch::new());
        if !versions().contains(&version) || case.failure_on(version).is_none() {
            continue;
        }
        let folder = scratch.path("a report");
        let said = phiscope(&format!(
            "triage {} {} -o '{folder}'",
            case.file(),
            case.options(version)
        ))
        .expect(1);
        assert!(
            said.err.contains("repro.sh was run, and shows the failure"),
            "{name}: {}",
            said.err
        );
        let ran = run("sh", &format!("'{folder}/repro.sh'"));
        assert!(
            ran.status != 0
                && ran.err.contains(
                    case.failure_on(version).unwrap()["message"]
                        .as_str()
                        .unwrap()
                ),
            "{name}: {}",
            ran.err
        );
        let read = |file: &str| std::fs::read_to_string(format!("{folder}/{file}")).unwrap();
        assert!(
            !read("repro.sh")
                .replace("/phiscope/llvm/", "")
                .contains("phiscope")
                && read("report.md").contains("## To reproduce")
        );
        assert!(
            read(if name.starts_with("frontend") {
                "test.cl"
            } else {
                "test.ll"
            })
            .lines()
            .next()
            .unwrap()
            .contains(" RUN: ")
        );
        if name == "load-merge-narrow-result" {
            assert!(
                read("repro.sh").contains("-passes=aggressive-instcombine "),
                "{}",
                read("repro.sh")
            );
        }
        if name == "flat-load-no-mcpu" {
            assert_eq!(read("repro.ll").matches("define ").count(), 1);
        }
    }
}

#[test]
fn a_name_in_the_input_stays_text_in_the_script() {
    let scratch = Scratch::new();
    let file = scratch.file("k.ll", "define void @\"x\\0Atouch oops #$(touch oops)\"(ptr %p) {\n  %v = load volatile i32, ptr %p\n  ret void\n}\n");
    let folder = scratch.path("report");
    phiscope(&format!("triage {file} --triple amdgcn-- -o {folder}")).expect(1);
    assert_ne!(run("sh", &format!("{folder}/repro.sh")).status, 0);
    assert!(!std::path::Path::new(&format!("{folder}/oops")).exists());
}

#[test]
fn a_matrix_says_where_a_bug_is_and_where_not() {
    let versions = modern_versions();
    let list = versions
        .iter()
        .map(u32::to_string)
        .collect::<Vec<_>>()
        .join(",");
    let sweep = format!(
        "triage tests/cases/annotate-cf-constant-latch/input.ll {LOOP} --llvm {list} --triple amdgcn-amd-amdhsa --cpu gfx900 -O 0,2"
    );
    let rows = phiscope(&format!("{sweep} --json")).rows();
    assert_eq!(rows.len(), versions.len() * 4);
    if versions.starts_with(&[14, 15, 16]) {
        let table = phiscope(&sweep).expect(1).out;
        assert!(
            table.contains("failed to annotate CFG") && table.contains("first fixed in 16"),
            "{table}"
        );
    }
    let scratch = Scratch::new();
    let file = scratch.file(
        "k.cl",
        "float far(float);\nkernel void a(global float *p) { p[0] = F(p[1]); }\n",
    );
    let table = phiscope(&format!(
        "triage {file} --pipeline clang --cpu 6970,7970 --options=-DF=far --options=-DF="
    ))
    .expect(1)
    .out;
    assert!(
        table.contains("fails on cayman, works on tahiti")
            && table.contains("fails with -DF=far, works with -DF="),
        "{table}"
    );
}

#[test]
fn a_sweep_spread_by_gnu_parallel_reads_back_as_one_matrix() {
    let scratch = Scratch::new();
    let files = format!(
        "tests/cases/flat-load-no-mcpu/input.ll {LOOP} tests/cases/instcombine-hang-freeze-invoke/input.ll"
    );
    let options = "--triple amdgcn-- --passes instcombine --timeout 2";
    let saved = run(
        "parallel",
        &format!(
            "--will-cite -k {BINARY} triage --json {options} {{1}} -O{{2}} ::: {files} ::: 0 2"
        ),
    )
    .out;
    assert_eq!(saved.lines().count(), 6);
    let saved = scratch.file("sweep.jsonl", saved);
    // A message may hold addresses.
    let table = |args: String| {
        phiscope(&args)
            .expect(1)
            .out
            .lines()
            .filter(|line| !line.contains("first at"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    assert_eq!(
        table(format!("triage {saved}")),
        table(format!("triage {files} {options} -O 0,2"))
    );
}

#[test]
fn a_file_that_cannot_be_read_stops_no_other() {
    let ran = phiscope(&format!("triage missing.ll {LOOP} --json")).expect(2);
    assert!(
        ran.err.contains("cannot open missing.ll")
            && ran.rows().iter().any(|row| row["outcome"] == "ok")
    );
}

#[test]
fn mir_is_triaged_from_where_it_starts() {
    let (case, scratch) = (Case::named("gisel-legalize-reduce-fmax"), Scratch::new());
    for version in modern_versions()
        .into_iter()
        .filter(|&version| case.failure_on(version).is_some())
    {
        let mir = scratch.path("k.mir");
        let opaque = if version == 14 {
            "-opaque-pointers"
        } else {
            ""
        };
        let cut = format!(
            "{} {opaque} -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel -stop-before=legalizer -o {mir}",
            case.file()
        );
        run(tool("llc", version), &cut).expect(0);
        for option in ["-run-pass=legalizer", "-start-before=legalizer"] {
            let ran = phiscope(&format!(
                "triage {mir} --llvm {version} --llvm-arg=-global-isel --llvm-arg={option} --json"
            ));
            let row = ran.expect(1).rows().remove(0);
            assert!(
                row["pass"] == "legalizer" && row["function"] == "k",
                "{row}"
            );
        }
    }
}

/// A toolchain whose `llc` runs `script` when it compiles the kernel `k`, and is otherwise the real one.
fn mock_llc(script: &str) -> tempfile::TempDir {
    let prefix = programs_only(newest());
    let llc = prefix.path().join("bin/llc");
    std::fs::remove_file(&llc).unwrap();
    let real = tool("llc", newest());
    let text = format!(
        "#!/bin/sh\ncase \"$*\" in *Executions*) ;; *) exec {0} \"$@\";; esac\n\
         {0} \"$@\" 2>&1 >/dev/null | sed \"/Executing Pass 'SI Fold Operands'/q\" >&2\n{script}\n",
        real.display()
    );
    std::fs::write(&llc, text).unwrap();
    std::fs::set_permissions(&llc, std::fs::Permissions::from_mode(0o755)).unwrap();
    prefix
}

#[test]
fn a_failed_assertion_is_the_message() {
    let prefix = mock_llc(
        "echo \"llc: SIFoldOperands.cpp:7: void fold(): Assertion \\`Op.isReg() && \\\"not a register\\\"' failed.\" >&2; kill -ABRT $$",
    );
    let row = phiscope(&format!(
        "triage {LOOP} --cpu gfx900 --llvm {} --json",
        prefix.path().display()
    ))
    .expect(1)
    .rows()
    .remove(0);
    assert_eq!(
        (&row["outcome"], &row["pass"]),
        (&"crash".into(), &"si-fold-operands".into()),
        "{row}"
    );
    assert_eq!(
        row["message"],
        "Assertion `Op.isReg() && \"not a register\"' failed"
    );
}

#[test]
fn a_failure_that_does_not_repeat_is_said_not_to() {
    let scratch = Scratch::new();
    let prefix = mock_llc(&format!(
        "mkdir {} 2>/dev/null && kill -SEGV $$; exit 0",
        scratch.path("once")
    ));
    let options = format!("{LOOP} --cpu gfx900 --llvm {}", prefix.path().display());
    // On one core, the second run comes after the first.
    let row = phiscope(&format!("triage {options} -j 1 --json"))
        .rows()
        .remove(0);
    assert!(
        row["outcome"] == "crash" && row["repeats"] == false,
        "{row}"
    );
}

#[test]
fn a_crash_in_either_of_two_runs_side_by_side_is_reported() {
    // Of the two, the one that gets there first crashes, and then the one that gets there second.
    for crashes in ["&&", "||"] {
        let scratch = Scratch::new();
        let (first, once) = (scratch.path("first"), scratch.path("once"));
        let prefix = mock_llc(&format!(
            "mkdir {first} 2>/dev/null {crashes} {{ mkdir {once} 2>/dev/null && kill -SEGV $$; }}; exit 0"
        ));
        let llvm = prefix.path().display();
        let run = phiscope(&format!(
            "triage {LOOP} --cpu gfx900 --llvm {llvm} -j 2 --json"
        ));
        let row = run.rows().remove(0);
        assert!(
            row["outcome"] == "crash" && row["repeats"] == false,
            "{row}"
        );
    }
}

#[test]
fn inline_assembly_that_is_refused_is_quoted_where_it_stands() {
    let scratch = Scratch::new();
    let source = format!(
        "kernel void k$(global volatile int *p) {{ {} __asm__ volatile(\"v_add3_u32 v0, v1, v2, v3\"); }}",
        "p[0] = p[1];".repeat(20)
    );
    let story = phiscope(&format!(
        "triage {} --cpu tahiti",
        scratch.file("k.cl", source)
    ))
    .expect(1)
    .out;
    assert!(story.contains("--function 'k$'"), "{story}");
    let (facts, code) = story.split_once("What went in").unwrap();
    assert!(
        facts.contains("instruction  v_add3_u32 v0") && code.contains("v_add3_u32"),
        "{story}"
    );
}

#[test]
fn mir_with_no_pass_to_start_at_gets_a_note() {
    let scratch = Scratch::new();
    let ir = scratch.file("k.ll", "define void @f() {\n  ret void\n}\n");
    let mir = scratch.path("k.mir");
    let args = format!(
        "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel -stop-before=legalizer {ir} -o {mir}"
    );
    run(tool("llc", newest()), &args).expect(0);
    let notes = |more: &str| phiscope(&format!("compile {mir} {more}")).err;
    assert!(notes("").contains("-start-before=PASS"));
    assert!(!notes("--llvm-arg=-run-pass=legalizer").contains("-start-before=PASS"));
}

#[test]
fn inline_assembly_that_is_refused_has_its_source_line() {
    let scratch = Scratch::new();
    let file = scratch.file(
        "k.cl",
        r#"kernel void k(global uint *p) {
            __asm__("v_mov_b32 %0, %1" : "=v"(p[0]) : "v"(p[1]));
            __asm__("v_add3_u32 %0, %1, %1, %1" : "=v"(p[2]) : "v"(p[3]));
        }"#,
    );
    let run = phiscope(&format!(
        "triage {file} --llvm {} --cpu tahiti --json",
        newest()
    ));
    let row = run.expect(1).rows().remove(0);
    assert_eq!(row["location"]["line"], 3, "{row}");
}
