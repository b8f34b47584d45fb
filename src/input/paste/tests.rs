use proptest::prelude::*;

use super::*;

const MODULE: &str = "target triple = \"amdgcn--\"\n\ndefine void @f() #0 {\n  ret void\n}\n\nattributes #0 = { nounwind }\n";
const KERNEL: &str = "#define N 3\nkernel void k(global int *p)\n{\n    *p = N;\n}\n";

#[track_caller]
fn check(text: &str, expected: &[&str]) {
    let found = pieces(text, false);
    assert_eq!(
        Vec::from_iter(found.iter().map(|piece| &*piece.text)),
        expected,
        "{text}"
    );
}

#[test]
fn a_program_is_found_in_whatever_surrounds_it() {
    for program in [MODULE, KERNEL] {
        let with = |margin: &dyn Fn(usize) -> String| -> String {
            let lines = program.lines().enumerate();
            lines
                .map(|(number, line)| format!("{}{line}\n", margin(number)))
                .collect()
        };
        check(
            &format!("It fails:\n\n```\n{program}```\nThanks!\n"),
            &[program],
        );
        check(
            &format!(
                "1. Save this:\n\n   ~~~c\n{}   ~~~\n",
                with(&|_| "   ".into())
            ),
            &[program],
        );
        check(
            &format!("Hi,\n\nthis one breaks it:\n\n{program}\nRegards\n"),
            &[program],
        );
        check(&with(&|_| "> ".into()), &[program]);
        check(
            &with(&|line| format!("2025-03-01T10:00:{:02}.5Z ", line * 7)),
            &[program],
        );
        check(
            &with(&|line| format!("[{:5}.25] app[7]: ", 8 + line)),
            &[program],
        );
    }
    check(
        &format!("{MODULE}LLVM ERROR: Cannot select: t5\n  t4: i32 = undef\n"),
        &[MODULE],
    );
    check(&format!("{MODULE}{MODULE}"), &[MODULE, MODULE]);
}

#[test]
fn a_whole_program_keeps_its_mistakes_and_its_comments() {
    for text in [
        MODULE.to_owned(),
        format!("; RUN: llc\n{MODULE}attribu"),
        format!("defin void @g() {{\n  ret void\n}}\n{MODULE}"),
        format!("/* Use it so:\n```\nkernel void other() {{}}\n```\n*/\n{KERNEL}"),
        format!("// 1: kernel void old()\n// 2: {{\n// 3: }}\n{KERNEL}"),
        format!("flaot f(int x)\n{{ return x; }}\n{KERNEL}"),
        format!("[config]\nname: a test of it\n{KERNEL}"),
    ] {
        check(&text, &[]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_mix_of_lines_panics(picks in prop::collection::vec(0..64usize, 0..24)) {
        let all = format!("{MODULE}{KERNEL}```\n> é\n; ModuleID = 'x'\n// Options: -DA\n--- |\n...\n; SPIR-V\nil_cs_2_0\nShader main disassembly:\n$ llc -O1 é\nit is so:");
        let lines: Vec<&str> = all.split_inclusive('\n').collect();
        let text: String = picks.iter().map(|pick| lines[pick % lines.len()]).collect();
        for piece in pieces(&text, false) {
            prop_assert!(piece.line <= text.lines().count());
        }
    }
}
