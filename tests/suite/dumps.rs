//! Drivers' dumps and the other languages. `tests/dumps` holds what Mesa 22.3's Clover and Rusticl wrote for
//! two small kernels on llvmpipe; the rest is made here, by its producer where that runs without a GPU.

use std::process::Command;

use serde_json::Value;

use crate::bench::Bench;
use crate::harness::*;
use crate::inputs::{listed, refused, zlib};

const HIP: &str =
    "#include <hip/hip_runtime.h>\n__global__ void k(float *p) { p[threadIdx.x] = sinf(p[0]); }\n";

fn row(args: &str, status: i32) -> Value {
    phiscope(&format!("triage {args} --json"))
        .expect(status)
        .rows()
        .remove(0)
}

fn clang(scratch: &Scratch, version: u32, args: &str) -> Ran {
    let mut clang = Command::new(tool("clang", version));
    finish(
        clang
            .args(args.split(' '))
            .current_dir(scratch.path(""))
            .env("TMPDIR", scratch.path("")),
    )
}

#[test]
fn clover_s_programs_have_their_options_and_the_cpu_of_their_ir() {
    assert_eq!(listed("tests/dumps/P.cl"), ["#1", "#2"]);
    assert_eq!(
        row("tests/dumps/P.cl#1", 0)["options"],
        "-DN=3 -cl-mad-enable"
    );
    assert!(
        phiscope("show tests/dumps/P.cl#2")
            .expect(0)
            .out
            .contains("2.000000e+00")
    );
    assert_eq!(row("tests/dumps/P.ll#2", 0)["outcome"], "ok");

    // With a GPU, the module names it. Without CLOVER_DEBUG_FILE, all is in one log.
    let (scratch, source) = (
        Scratch::new(),
        "// Options: -DN=3\nkernel void k(global int *p) { *p = N; }",
    );
    scratch.file("input.cl", source);
    let module = clang(
        &scratch,
        newest(),
        "-cc1 -triple r600-- -target-cpu cedar -DN=3 -emit-llvm input.cl -o -",
    )
    .expect(0)
    .out;
    scratch.file("P.ll", &module);
    assert_eq!(row(&scratch.file("P.cl", source), 0)["cpu"], "cedar");
    let log = scratch.file("log", format!("starting\n{source}{module}done\n"));
    assert_eq!(row(&format!("{log}#1"), 0)["cpu"], "cedar");
    assert!(
        phiscope(&format!("steps {log}#2"))
            .expect(0)
            .out
            .contains("internalize")
    );
    assert_eq!(row(&format!("{log}#1 --cpu cayman"), 0)["cpu"], "cayman");
}

#[test]
fn radeonsi_s_log_gives_each_shader_and_the_chip() {
    let scratch = Scratch::new();
    let shader = |number: u32| {
        format!(
            "radeonsi: Compiling shader {number}\nCompute Shader LLVM IR:\n\n; ModuleID = 'mesa-shader'\ntarget triple = \"amdgcn--\"\n\n\
            define amdgpu_cs void @main(ptr addrspace(1) inreg %0) {{\nmain_body:\n  store i32 {number}, ptr addrspace(1) %0\n  ret void\n}}\n\n\
            Compute Shader:\nShader main disassembly:\nmain:\nBB0_0:\n\ts_cbranch_execz BB0_2 ; BF880001\nBB0_1:\n\tv_mov_b32_e32 v0, 0 ; 7E000280\nBB0_2:\n\ts_endpgm ; BF810000\n\n\
            *** SHADER STATS ***\nSGPRS: 16\n"
        )
    };
    let log = scratch.file(
        "log",
        format!(
            "Device info:\n    name = NAVI21\n{}{}",
            shader(41),
            shader(42)
        ),
    );
    assert_eq!(listed(&log).len(), 4);
    let compiled = phiscope(&format!("compile {log}#3")).expect(0);
    assert!(
        compiled.err.contains("radeonsi's Compute Shader 42")
            && compiled.out.contains("gfx1030")
            && compiled.out.contains(", 42")
    );
    assert_eq!(
        phiscope(&format!("cfg {log}#2 --function main --json"))
            .expect(0)
            .rows()
            .len(),
        3
    );
    let alone = phiscope(&format!("compile {}", scratch.file("one", shader(1)))).expect(0);
    assert!(
        alone.err.contains("does not say which chip"),
        "{}",
        alone.err
    );
}

#[test]
fn a_crash_reproducer_is_read_and_never_run() {
    for version in modern_versions() {
        let scratch = Scratch::new();
        scratch.file("k.c", "#if N == 3\n#pragma clang __debug crash\n#endif\n");
        clang(
            &scratch,
            version,
            "-x cl -target amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -O1 -DN=3 -c k.c",
        );
        let script = glob::glob(&scratch.path("*.sh"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        let (text, marker) = (
            std::fs::read_to_string(&script).unwrap(),
            scratch.path("marker"),
        );
        let meddling = format!(
            "\"-cc1\" \"-dependency-file\" \"{marker}\" \"-MT\" \"x\" \"-mllvm\" \"-info-output-file={marker}\""
        );
        std::fs::write(
            &script,
            text.replace("\"-cc1\"", &meddling) + &format!("touch {marker}\n"),
        )
        .unwrap();
        for path in [script.display().to_string(), scratch.path("")] {
            let row = row(&path, 1);
            let found = ["outcome", "cpu", "level"].map(|key| row[key].as_str().unwrap());
            assert_eq!(
                (found, row["llvm"].as_u64()),
                (["crash", "gfx906", "O1"], Some(version.into()))
            );
        }
        assert!(!std::path::Path::new(&marker).exists());
    }
}

#[test]
fn a_set_of_temporaries_compiles_to_the_assembly_that_is_in_it() {
    let scratch = Scratch::new();
    scratch.file(
        "k.c",
        "kernel void k(global int *p) { for (int i = 0; i < p[0]; i++) p[i + 1] = i; }",
    );
    clang(
        &scratch,
        newest(),
        "-x cl -target amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -O2 -c -cl-no-stdinc -save-temps k.c",
    )
    .expect(0);
    let again = phiscope(&format!("compile {}", scratch.path(""))).expect(0);
    assert!(
        again.err.contains("k.bc is a file of -save-temps"),
        "{}",
        again.err
    );
    let own = Scratch::new();
    phiscope(&format!(
        "diff {} {}",
        scratch.path("k.s"),
        own.file("again.s", again.out)
    ))
    .expect(0);
    // Preprocessed source has clang's own header in it already.
    let preprocessed = own.path("k.txt");
    phiscope(&format!(
        "compile samples/saxpy.cl --until pp -o {preprocessed}"
    ))
    .expect(0);
    phiscope(&format!("compile {preprocessed}")).expect(0);
}

#[test]
fn a_code_object_has_the_control_flow_of_its_assembly() {
    let scratch = Scratch::new();
    // The first is decoded here, the second by llvm-objdump.
    for cpu in ["gfx900", "gfx1100"] {
        let [assembly, object] = ["asm", "obj"].map(|stage| {
            let file = scratch.path(stage);
            phiscope(&format!(
                "compile samples/reduction.cl --cpu {cpu} --until {stage} -o {file}"
            ))
            .expect(0);
            file
        });
        // As `hipcc --genco` wraps it: a count, then each part's offset, size and name.
        let (code, name) = (
            std::fs::read(&object).unwrap(),
            format!("hipv4-amdgcn-amd-amdhsa--{cpu}"),
        );
        let numbers = [1, 56 + name.len(), code.len(), name.len()]
            .map(|number| (number as u64).to_le_bytes());
        let bundle = scratch.file(
            "bundle",
            [
                b"__CLANG_OFFLOAD_BUNDLE__",
                numbers.as_flattened(),
                name.as_bytes(),
                &code,
            ]
            .concat(),
        );
        let forks = |file: &str| {
            let blocks = phiscope(&format!("cfg {file} --function reduce_sum --json"))
                .expect(0)
                .rows();
            blocks
                .iter()
                .filter(|block| block["successors"].as_array().unwrap().len() == 2)
                .count()
        };
        assert!(forks(&assembly) > 2);
        assert_eq!(
            [forks(&object), forks(&bundle)],
            [forks(&assembly); 2],
            "{cpu}"
        );
        phiscope(&format!("diff {object} {bundle}")).expect(0);
        Bench::open_all(&[&bundle], "")
            .shows("◆ reduce_sum")
            .shows("s_load");
    }
}

#[test]
fn pocl_s_cache_is_listed_and_compiled() {
    let scratch = Scratch::new();
    let mut pocl = Command::new(BINARY);
    pocl.args(["run", "samples/saxpy.cl", "--on", "portable"])
        .env("POCL_CACHE_DIR", scratch.path(""));
    finish(pocl.env("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1")).expect(0);
    let list = phiscope(&format!("list {}", scratch.path("")))
        .expect(0)
        .out;
    assert!(
        list.contains("PoCL's program") && list.contains("PoCL's saxpy for work-groups of"),
        "{list}"
    );
    assert_eq!(
        row(&format!("{}#parallel.bc", scratch.path("")), 0)["outcome"],
        "ok"
    );
}

#[test]
fn a_dump_of_cycles_is_offered_its_defines() {
    let scratch = Scratch::new();
    let text = "#define __KERNEL_OPENCL__\n#define CCL_NAMESPACE_BEGIN\n#ifdef __KERNEL_OPENCL_AMD__\nkernel void only_amd() {}\n#endif\nkernel void k() {}\n";
    let file = scratch.file("dump.cl", text);
    assert!(
        phiscope(&format!("compile {file}"))
            .expect(0)
            .err
            .contains("--options='-D__KERNEL_OPENCL_AMD__ -cl-fast-relaxed-math")
    );
    let mut bench = Bench::open_all(&[&file], "");
    bench
        .resize(140, 30)
        .shows("-D__KERNEL_OPENCL_NVIDIA__")
        .lacks("◆ only_amd");
    bench.press("down enter").shows("◆ only_amd");
}

#[test]
fn hip_compiles_with_its_headers_and_cuda_that_needs_none_without() {
    let scratch = Scratch::new();
    let file = scratch.file("k.txt", HIP);
    for version in modern_versions()
        .into_iter()
        .filter(|&version| version >= 15)
    {
        let ran = phiscope(&format!("compile {file} --llvm {version} --cpu gfx1030")).expect(0);
        assert!(
            ran.out.contains(".amdhsa_kernel _Z1kPf") && !ran.err.contains("undefined"),
            "{}",
            ran.err
        );
    }
    let preprocessed = scratch.path("k.hipi");
    phiscope(&format!("compile {file} --until pp -o {preprocessed}")).expect(0);
    phiscope(&format!("compile {preprocessed}")).expect(0);
    let bare = scratch.file("k.cu", "__attribute__((global)) void k(int *p) { *p = 1; }");
    assert!(
        phiscope(&format!("compile {bare} --cpu sm_70"))
            .expect(0)
            .out
            .contains(".entry _Z1kPi")
    );
}

#[test]
fn spirv_computes_what_its_source_does() {
    if !versions().contains(&15) {
        return;
    }
    let scratch = Scratch::new();
    let source = "constant float t[2] = {1.5f, 2.25f};\n\
        kernel void k(global float *p) { float w; size_t i = get_global_id(0); p[i] = fract(t[i & 1], &w) + w * i; }";
    let (file, launch) = (scratch.file("k.cl", source), scratch.path("k.program_test"));
    phiscope(&format!("run {file} --on reference --save {launch}")).expect(0);
    clang(
        &scratch,
        15,
        "-target spir64 -O0 -emit-llvm -c -Xclang -no-opaque-pointers k.cl -o k.bc",
    )
    .expect(0);
    let spirv = scratch.path("k.txt");
    run(
        "llvm-spirv-15",
        &format!("{} -o {spirv}", scratch.path("k.bc")),
    )
    .expect(0);
    assert!(
        phiscope(&format!("show {spirv}"))
            .expect(0)
            .out
            .contains("spir_kernel")
    );
    let ran = phiscope(&format!(
        "run {spirv} --launch {launch} --on reference,compiled --json"
    ))
    .expect(0);
    assert!(ran.rows().iter().all(|row| row["verdict"] == "pass"));
    assert!(
        phiscope("compile tests/dumps/rusticl.log#1")
            .expect(0)
            .out
            .contains("s_endpgm")
    );
    let mut bare = Command::new(BINARY);
    assert!(
        finish(bare.args(["show", &spirv]).env("PATH", ""))
            .expect(2)
            .err
            .contains("takes llvm-spirv to read")
    );
}

#[test]
fn ati_stream_is_shown_but_not_compiled() {
    let (scratch, il) = (Scratch::new(), "tests/dumps/loop.il");
    let blocks = phiscope(&format!("cfg {il} --function main --json"))
        .expect(0)
        .rows();
    let edges = Vec::from_iter(
        blocks
            .iter()
            .map(|block| format!("{} {}", block["name"], block["successors"]).replace('"', "")),
    );
    assert_eq!(
        edges.join("; "),
        "entry [loop1]; loop1 [endloop1,next2]; next2 [then3,else3]; then3 [endif3]; else3 [loop1]; endif3 [case4.1,case4.2]; \
        case4.1 [endswitch4]; case4.2 [endswitch4]; endswitch4 [loop1]; endloop1 []"
    );
    assert_eq!(
        phiscope(&format!("cfg {il} --function func2 --json"))
            .expect(0)
            .rows()
            .len(),
        2
    );
    let changed = std::fs::read_to_string(il)
        .unwrap()
        .replace("iadd r2", "imul r2");
    let packed = scratch.file("k.Z", zlib(changed.as_bytes()));
    let rows = phiscope(&format!("diff {il} {packed} --json"))
        .expect(1)
        .rows();
    assert!(rows.len() == 1 && rows[0]["function"] == "main");
    refused(&format!("compile {packed}"), "no compiler can be had");
    Bench::open_all(&[&packed], "")
        .shows("imul r2")
        .press("F")
        .shows("else3");

    let brook = scratch.file(
        "k.txt",
        "kernel void sum(float a<>, out float c<>) {\n c = a * N;\n}\n",
    );
    assert!(
        phiscope(&format!("show {brook} -DN=2"))
            .expect(0)
            .out
            .contains("a * 2")
    );
    assert!(
        phiscope(&format!("diff {brook} --options=-DN=2 --options=-DN=3"))
            .expect(1)
            .out
            .contains("+ c = a * 3")
    );
    refused(&format!("triage {brook}"), "no compiler can be had");
}
