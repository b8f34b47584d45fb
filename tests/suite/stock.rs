//! What `compile` writes equals what the stock tools write.

use crate::harness::*;

const KERNEL: &str = "samples/pathtracer.cl";

#[test]
fn source_to_object_equals_clang_opt_and_llc() {
    for version in modern_versions() {
        let scratch = Scratch::new();
        let options = format!("--llvm {version} --pipeline amdhsa --cpu gfx900");
        let library = variant(KERNEL, &options).libclc.unwrap();
        let (linked, optimised) = (scratch.path("linked.bc"), scratch.path("optimised.bc"));
        let front = format!(
            "-cc1 -triple amdgcn-amd-amdhsa -target-cpu gfx900 -O2 -cl-std=CL1.2 -finclude-default-header -fdeclare-opencl-builtins \
             -w -emit-llvm-bc -emit-llvm-uselists -disable-llvm-passes -mlink-builtin-bitcode {} {KERNEL} -o {linked}",
            library.display()
        );
        run(tool("clang", version), &front).expect(0);
        let kernels: Vec<String> = run(tool("opt", version), &format!("-S {linked}"))
            .out
            .lines()
            .filter(|line| line.starts_with("define") && line.contains("amdgpu_kernel"))
            .map(|line| line.split(['@', '(']).nth(1).unwrap().to_owned())
            .collect();
        let middle = format!(
            "-mcpu=gfx900 -passes=internalize,default<O2> -internalize-public-api-list={} {linked}",
            kernels.join(",")
        );
        run(tool("opt", version), &format!("{middle} -o {optimised}")).expect(0);

        let ours =
            |stage| phiscope(&format!("compile {KERNEL} {options} --until {stage}")).expect(0);
        let past_name = |ran: Ran| ran.out.split_once('\n').unwrap().1.to_owned();
        assert_eq!(
            past_name(ours("opt")),
            past_name(run(tool("opt", version), &format!("{middle} -S"))),
            "LLVM {version}"
        );
        let llc = |kind| {
            run(
                tool("llc", version),
                &format!("-mcpu=gfx900 -O2 -filetype={kind} {optimised} -o -"),
            )
            .expect(0)
        };
        assert_eq!(ours("asm").out, llc("asm").out, "LLVM {version}");
        assert!(ours("obj").bytes == llc("obj").bytes, "LLVM {version}");
    }
}

#[test]
fn ir_equals_llc_and_opt_on_every_target() {
    let scratch = Scratch::new();
    let portable = scratch.file(
        "portable.ll",
        "declare float @sqrtf(float) readnone\n\
         define void @k(i64* %p, i32 %n) {\nentry:\n  br label %loop\nloop:\n  %i = phi i32 [ 0, %entry ], [ %j, %loop ]\n  \
         %q = getelementptr i64, i64* %p, i32 %i\n  %v = load i64, i64* %q\n  %w = mul i64 %v, %v\n  store i64 %w, i64* %q\n  \
         %j = add i32 %i, 1\n  %c = icmp slt i32 %j, %n\n  br i1 %c, label %loop, label %done\ndone:\n  ret void\n}\n",
    );
    // Whether such a call becomes an instruction depends on the C library that the target has.
    let calling = scratch.file(
        "calling.ll",
        "declare float @fabsf(float) readnone nounwind\n\
         define float @k(float %x) {\n  %y = call float @fabsf(float %x)\n  ret float %y\n}\n",
    );
    for version in versions() {
        let mut targets = vec![
            (calling.as_str(), "nvptx64--", "sm_60", "", "2"),
            (LOOP, "amdgcn--", "oland", "", "2"),
            (LOOP, "amdgcn-amd-amdhsa", "gfx900", "+xnack", "0"),
            (&portable, "nvptx64--", "sm_60", "", "3"),
        ];
        if version >= 14 {
            targets.push((&portable, "riscv32-unknown-elf", "generic-rv32", "+m", "1"));
            targets.push((&calling, "riscv32-unknown-elf", "generic-rv32", "", "2"));
        }
        for (file, triple, cpu, features, level) in targets {
            let ours = format!(
                "compile {file} --llvm {version} --triple {triple} --cpu {cpu} --features '{features}' -O{level}"
            );
            let theirs = format!("{file} -mtriple={triple} -mcpu={cpu} -mattr='{features}' -o -");
            let (compiled, stock) = (
                phiscope(&ours),
                run(tool("llc", version), &format!("{theirs} -O{level}")),
            );
            assert_eq!(
                compiled.status == 0,
                stock.status == 0,
                "{ours}\n{}",
                compiled.err
            );
            assert!(
                stock.status != 0 || compiled.out == stock.out,
                "{ours}\n{}\n{}",
                compiled.out,
                stock.out
            );
            let passes = if version < 13 {
                "-O2"
            } else {
                "-passes=default<O2>"
            };
            let stock = run(tool("opt", version), &format!("{theirs} {passes} -S")).expect(0);
            assert_eq!(
                phiscope(&format!("{ours} --passes default<O2> --until opt"))
                    .expect(0)
                    .out,
                stock.out,
                "{ours}"
            );
        }
    }
}

#[test]
fn the_clang_pipeline_gives_the_instructions_of_plain_clang() {
    let instructions = |ran: Ran| -> Vec<String> {
        let code = ran
            .out
            .lines()
            .map(|line| line.split(';').next().unwrap().trim_end());
        code.filter(|line| line.starts_with('\t') && !line.trim_start().starts_with('.'))
            .map(str::to_owned)
            .collect()
    };
    for version in modern_versions() {
        let stock = run(
            tool("clang", version),
            "-target amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2 -S samples/irreducible.cl -o -",
        );
        let ours = instructions(
            phiscope(&format!(
                "compile samples/irreducible.cl --llvm {version} --pipeline clang"
            ))
            .expect(0),
        );
        assert!(ours.len() > 20);
        assert_eq!(ours, instructions(stock.expect(0)), "LLVM {version}");
    }
}

#[test]
fn options_reach_llvm_whether_or_not_the_library_has_them() {
    let version = newest();
    for option in [
        "-global-isel",
        "-amdgpu-early-ifcvt -disable-machine-sink",
        "-asm-verbose=false",
        "-stop-after=finalize-isel",
    ] {
        let stock = run(
            tool("llc", version),
            &format!("{LOOP} -mcpu=gfx900 {option} -o -"),
        )
        .expect(0);
        let ours = phiscope(&format!(
            "compile {LOOP} --llvm {version} --cpu gfx900 --llvm-arg='{option}'"
        ))
        .expect(0);
        assert_eq!(ours.out, stock.out, "{option}");
    }
}

#[test]
fn the_codegen_stage_ends_in_mir_that_llc_reads() {
    let (version, scratch) = (newest(), Scratch::new());
    let mir = scratch.path("k.mir");
    phiscope(&format!(
        "compile {LOOP} --llvm {version} --cpu gfx900 --until codegen -o {mir}"
    ))
    .expect(0);
    assert!(std::fs::read_to_string(&mir).unwrap().contains("S_ENDPGM"));
    let steps = phiscope(&format!(
        "steps {mir} --llvm {version} --llvm-arg=-run-pass=si-insert-waitcnts --json"
    ))
    .expect(0)
    .rows();
    assert!(
        steps
            .iter()
            .any(|step| step["pass"] == "si-insert-waitcnts" && step["function"] == "k"),
        "{steps:?}"
    );
}
