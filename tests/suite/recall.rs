//! The workbench and the world round it: command lines that give a view again, and files that it watches.

use std::fs;

use phiscope::tui::{Opening, Request, Shade, Start};

use crate::bench::Bench;
use crate::harness::{LOOP, Ran, Scratch, modern_versions, newest, options, phiscope, tool};

fn copied(bench: &mut Bench, keys: &str) -> String {
    match bench.press(keys).workbench.take_request() {
        Some(Request::Copy(text)) => text,
        other => panic!("{other:?} in\n{}", bench.screen()),
    }
}

fn obey(command: &str) -> Ran {
    phiscope(command.strip_prefix("phiscope ").unwrap())
}

#[test]
fn copied_code_ends_in_the_command_that_prints_it() {
    let scratch = Scratch::new();
    let source = "kernel void k(global float *a) { for (int i = 0; i < N; i++) a[i] *= S(2); }";
    let file = scratch.file("it's a $k.cl", source);
    let given = "--cpu oland -O1 --options=\"-DN=9 '-DS(x)=(x + 1)'\" --skip licm --llvm-arg=-unroll-count=3";
    let mut bench = Bench::open(&file, &format!("--llvm {} {given}", newest()));
    for (keys, comment) in [("2", "// "), ("4 [", "; "), ("5", "# "), ("6", "// ")] {
        let text = copied(bench.press(keys), "Y");
        let (code, last) = text.trim_end().rsplit_once('\n').unwrap();
        let command = last.strip_prefix(comment).unwrap();
        assert_eq!(command, copied(&mut bench, "g y"));
        assert_eq!(obey(command).expect(0).out.trim_end(), code, "{command}");
    }
    for (keys, command) in [
        ("4 F", "cfg"),
        ("p", "phis"),
        ("%", "steps"),
        ("i", "compile"),
    ] {
        let line = copied(bench.press(keys), "g y");
        assert!(line.starts_with(&format!("phiscope {command} ")), "{line}");
        obey(&line).expect(0);
    }
}

#[test]
fn a_diff_is_saved_as_one_and_opens_again_where_it_was() {
    let given = format!("--llvm {} --cpu oland", newest());
    let start = Start {
        function: Some("saxpy".into()),
        step: "si-fold-operands".parse().ok(),
        view: Some("diff".into()),
    };
    let opening = Opening::of(&["samples/saxpy.cl".into()], &options(&given)).unwrap();
    let mut bench = Bench::on(opening.at(start), Shade::Dark);
    let scratch = Scratch::new();
    bench
        .shows("si-fold-operands")
        .enter("W", &scratch.path("saved"));
    let saved = fs::read_to_string(scratch.path("saved")).unwrap();
    assert!(
        saved.contains("\n-  ") && saved.contains("\n+  "),
        "{saved}"
    );
    let steps = phiscope(&format!(
        "steps samples/saxpy.cl {given} --function saxpy --json"
    ))
    .rows();
    let step = &steps
        .iter()
        .find(|row| row["pass"] == "si-fold-operands")
        .unwrap()["index"];
    let place = format!("# phiscope samples/saxpy.cl --function saxpy --step {step} --view diff");
    assert!(saved.contains(&place), "{saved}");
    assert!(copied(bench.press("6 r"), "Y").contains("VGPR"));
}

#[test]
fn a_failure_and_a_matrix_have_their_commands() {
    let file = "tests/cases/r600-unsupported-call/input.cl";
    let mut bench = Bench::open(file, &format!("--llvm {} --cpu cayman", newest()));
    let text = copied(&mut bench, "Y");
    let last = text.lines().last().unwrap();
    obey(last.strip_prefix("# ").unwrap()).expect(1);
    let given = format!("--llvm {} --cpu tahiti,oland,gfx900", newest());
    let mut bench = Bench::open_all(&[LOOP], &given);
    assert_eq!(
        copied(&mut bench, "g y"),
        format!("phiscope triage {LOOP} {given}")
    );
}

#[test]
fn saving_an_included_file_compiles_again() {
    let scratch = Scratch::new();
    scratch.file("inner.h", "#error not yet\n");
    scratch.file("outer.h", "#include \"inner.h\"\n");
    let source = "#include \"outer.h\"\nkernel void k(global int *a) { *a = VALUE; }\n";
    let mut bench = Bench::open(&scratch.file("k.cl", source), "");
    bench.shows("not yet");
    scratch.file("inner.h", "#define VALUE 1234\n");
    bench.comes_to_show("✓").press("4").shows("1234");
    scratch.file("outer.h", "#define VALUE 567890\n");
    bench.comes_to_show("567890");
}

#[test]
fn a_rebuilt_library_is_loaded_and_compiles_again() {
    let version = modern_versions()[0];
    tool("llc", version);
    let toolchain = phiscope::toolchain::choose(Some(&version.to_string()), false).unwrap();
    let real = toolchain.library.as_ref().unwrap();
    let scratch = Scratch::new();
    let mut code = fs::read(real).unwrap();
    let library = scratch.file(&real.file_name().unwrap().to_string_lossy(), &code);
    let mut bench = Bench::open(LOOP, &format!("--llvm {library} --cpu oland"));
    bench.press("6").enter("/", "NumVgprs").shows("NumVgprs:");

    let places: Vec<_> = memchr::memmem::find_iter(&code, b" NumVgprs: ").collect();
    places
        .iter()
        .for_each(|at| code[at + 1..][..3].copy_from_slice(b"New"));
    fs::remove_file(&library).unwrap();
    bench.settle();
    fs::write(&library, code).unwrap();
    bench.comes_to_show("NewVgprs:");
}

#[test]
fn a_saved_line_keeps_its_passes_and_options() {
    let scratch = Scratch::new();
    let given = "--cpu oland --passes instcombine --llvm-arg=-enable-misched=false";
    let saved = phiscope(&format!("triage {LOOP} {given} --json"))
        .expect(0)
        .out;
    let file = scratch.file("saved.jsonl", &saved);
    let mut bench = Bench::open_all(&[&file], "");
    let command = copied(bench.press("enter"), "g y");
    assert!(
        command.contains("--passes instcombine --llvm-arg=-enable-misched=false"),
        "{command}"
    );

    for (own, hostile) in [
        ("-enable-misched=false", "-load=./x.so"),
        ("instcombine", "dot-cfg"),
    ] {
        let file = scratch.file("saved.jsonl", saved.replace(own, hostile));
        Bench::open_all(&[&file], "")
            .resize(160, 24)
            .press("enter")
            .shows("to allow");
    }
}

#[test]
fn a_wrong_result_is_bisected_and_reduced_in_the_workbench() {
    let case = "tests/cases/miscompile-source-short-division";
    let variant = crate::harness::variant(&format!("{case}/input.cl"), "--llvm 19 --cpu gfx900");
    let mut bench = Bench::of(vec![variant], Shade::Dark);
    bench
        .resize(160, 30)
        .press("I")
        .enter("L", &format!("{case}/launch.program_test"));
    // The launch outlasts a new compile.
    bench.press("R").shows("-32768 instead of 32768");
    bench
        .press("g b")
        .shows("bisected to this step")
        .shows("amdgpu-codegenprepare  #");
    let command = copied(
        bench.press("g b").shows("The result is right before step"),
        "g y",
    );
    assert!(
        obey(&command)
            .expect(0)
            .out
            .contains("amdgpu-codegenprepare")
    );
    let scratch = Scratch::new();
    bench
        .press("g m")
        .enter("ctrl-u", &scratch.path("small.cl"))
        .shows("✓ Reduced");
    assert!(
        fs::read_to_string(scratch.path("small.cl"))
            .unwrap()
            .contains("[test]")
    );
}

#[test]
fn after_a_held_key_the_text_is_that_of_the_step() {
    let mut bench = Bench::open("samples/irreducible.cl", "--cpu oland");
    bench.press("3");
    for _ in 0..12 {
        bench.workbench.handle(&crate::bench::key("]"));
        bench.workbench.update();
    }
    let text = copied(bench.settle(), "Y");
    let (code, last) = text.trim_end().rsplit_once('\n').unwrap();
    assert_eq!(obey(&last[2..]).expect(0).out.trim_end(), code);
}

#[test]
fn a_comparison_names_its_two_variants() {
    let mut bench = Bench::open_all(&["samples/saxpy.cl"], "--cpu oland -O 0,1,2");
    let command = copied(bench.press("G enter V"), "g y");
    assert!(
        command.contains("--until opt") && command.ends_with("-O0,2"),
        "{command}"
    );
    assert!(obey(&command).expect(1).out.contains("saxpy"));
    obey(&copied(bench.press("P"), "g y")).expect(1);
}
