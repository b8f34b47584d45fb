//! The emulator: instructions that compilers seldom write, its checks, code objects, and wrong machine code.

use serde_json::Value;

use crate::bench::Bench;
use crate::harness::*;

/// A code object whose kernel `k` has a buffer of 64 words in `s[2:3]`, and in `v1` four times the lane's number.
fn assemble(scratch: &Scratch, cpu: &str, body: &str) -> String {
    let more = match cpu {
        "gfx90a" => ".amdhsa_accum_offset 8",
        "gfx1030" => ".amdhsa_wavefront_size32 1",
        _ => "",
    };
    let source = scratch.file("k.s", format!(
        ".text\n.globl k\n.p2align 8\n.type k,@function\nk:\ns_load_dwordx2 s[2:3], s[4:5], 0\nv_lshlrev_b32 v1, 2, v0\ns_waitcnt lgkmcnt(0)\n{}\ns_endpgm\n\
        .rodata\n.p2align 6\n.amdhsa_kernel k\n.amdhsa_user_sgpr_private_segment_buffer 1\n.amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 16\n\
        .amdhsa_group_segment_fixed_size 256\n.amdhsa_private_segment_fixed_size 16\n.amdhsa_float_denorm_mode_32 3\n{more}\n.end_amdhsa_kernel\n",
        body.replace("; ", "\n")
    ));
    let object = scratch.path("k.o");
    run(
        tool("llvm-mc", newest()),
        &format!("-triple=amdgcn-amd-amdhsa -mcpu={cpu} -filetype=obj {source} -o {object}"),
    )
    .expect(0);
    object
}

const STORE: &str = "global_store_dword v1, v2, s[2:3]";

fn emulate(cpu: &str, body: &str, expected: impl Fn(u32) -> u32) -> Value {
    let scratch = Scratch::new();
    let values: String = (0..64).map(|lane| format!(" {}", expected(lane))).collect();
    let launch = scratch.file(
        "l.program_test",
        format!("[test]\nglobal_size: 64\nlocal_size: 64\narg_out: 0 buffer uint[64]{values}"),
    );
    let ran = phiscope(&format!(
        "run {} --launch {launch} --json --timeout 0.2",
        assemble(&scratch, cpu, body)
    ));
    ran.rows()
        .pop()
        .unwrap_or_else(|| panic!("{body}: {}", ran.err))
}

#[test]
fn modifiers_modes_and_moves_between_lanes_do_as_the_manuals_say() {
    const TENTH: &str = "v_mov_b32 v3, 0x3dcccccd; v_mov_b32 v4, 1.0";
    type Expected = fn(u32) -> u32;
    let cases: &[(&str, &str, Expected)] = &[
        (
            "gfx900",
            "v_mov_b32 v2, 99; v_mov_b32_dpp v2, v0 row_shr:3",
            |lane| if lane % 16 < 3 { 99 } else { lane - 3 },
        ),
        (
            "gfx900",
            "v_add_u32_dpp v2, v0, v0 row_shl:1 bound_ctrl:1",
            |lane| if lane % 16 == 15 { lane } else { 2 * lane + 1 },
        ),
        (
            "gfx900",
            "v_mov_b32 v2, 99; v_mov_b32_dpp v2, v0 row_bcast:15 row_mask:0xa",
            |lane| {
                if lane & 16 == 0 {
                    99
                } else {
                    lane / 16 * 16 - 1
                }
            },
        ),
        (
            "gfx900",
            "v_mov_b32_dpp v2, v0 quad_perm:[3,2,1,0]",
            |lane| lane ^ 3,
        ),
        (
            "gfx1030",
            "v_mov_b32_dpp v2, v0 dpp8:[1,0,3,2,5,4,7,6]",
            |lane| lane ^ 1,
        ),
        (
            "gfx1030",
            "s_mov_b32 s8, 0x76543210; v_permlanex16_b32 v2, v0, s8, s8",
            |lane| (lane ^ 16) & !8,
        ),
        (
            "gfx900",
            "ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,4); s_waitcnt lgkmcnt(0)",
            |lane| lane ^ 4,
        ),
        (
            "gfx900",
            "ds_bpermute_b32 v2, v1, v0 offset:8; s_waitcnt lgkmcnt(0)",
            |lane| (lane + 2) % 64,
        ),
        (
            "gfx900",
            "v_mbcnt_lo_u32_b32 v2, -1, 0; v_mbcnt_hi_u32_b32 v2, 5, v2",
            |lane| lane.min(32) + u32::from(lane > 32) + u32::from(lane > 34),
        ),
        (
            "gfx900",
            "v_mov_b32 v2, 0x11223344; v_mov_b32 v3, 0x8000; v_add_u32_sdwa v2, sext(v3), v0 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_1",
            |lane| 0x1100_3344 | (0x80 + lane) << 16,
        ),
        (
            "gfx900",
            "v_mov_b32 v3, 0xfff00005; v_pk_add_u16 v2, v3, v0 op_sel_hi:[1,0] clamp",
            |lane| (0xfff0 + lane).min(0xffff) << 16 | (5 + lane),
        ),
        (
            "gfx900",
            "v_mov_b32 v3, 0x40003c00; v_pk_mul_f16 v2, v3, v3 op_sel:[1,0] neg_hi:[1,0]",
            |_| 0xc400_4000,
        ),
        (
            "gfx900",
            "v_mov_b32 v3, 0x40003c00; v_mad_mix_f32 v2, v3, 4.0, -v3 op_sel:[1,0,0] op_sel_hi:[1,0,1]",
            |_| 7f32.to_bits(),
        ),
        (
            "gfx90a",
            "v_mov_b32 v4, 2.0; v_pk_add_f32 v[2:3], v[4:5], 1.0 op_sel_hi:[0,0]",
            |_| 3f32.to_bits(),
        ),
        (
            "gfx90a",
            "v_cvt_f32_u32 v4, v0; v_mov_b32 v5, 2.0; v_pk_mul_f32 v[2:3], v[4:5], v[4:5] op_sel:[0,1]",
            |lane| (lane as f32 * 2.0).to_bits(),
        ),
        ("gfx900", "v_mov_b32 v2, -1; v_add_u16 v2, 1, v0", |lane| {
            lane + 1
        }),
        (
            "gfx1030",
            "v_mov_b32 v2, -1; v_add_nc_u16 v2, 1, v0",
            |lane| 0xffff_0001 + lane,
        ),
        (
            "gfx900",
            "v_cvt_f32_u32 v3, v0; v_add_f32 v2, -|v3|, 2.0 clamp",
            |lane| if lane < 2 { 1f32.to_bits() } else { 0 },
        ),
        ("gfx900", "v_mul_f32 v2, 1.0, v0", |lane| lane),
        (
            "gfx900",
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0; v_mul_f32 v2, 1.0, v0",
            |_| 0,
        ),
        ("gfx1030", &format!("{TENTH}; v_add_f32 v2, v3, v4"), |_| {
            0x3f8c_cccd
        }),
        (
            "gfx1030",
            &format!("{TENTH}; s_round_mode 3; v_add_f32 v2, v3, v4"),
            |_| 0x3f8c_cccc,
        ),
        (
            "gfx900",
            "v_mov_b32 v4, 7; s_set_gpr_idx_on 1, gpr_idx(SRC0); v_mov_b32 v2, v3; s_set_gpr_idx_off",
            |_| 7,
        ),
        // What is masked away does no harm.
        ("gfx900", "v_and_b32 v2, 0, v7", |_| 0),
        (
            "gfx900",
            "ds_write_b32 v1, v0; ds_read_b32 v2, v1; ds_read_b32 v3, v1; s_waitcnt lgkmcnt(1)",
            |lane| lane,
        ),
    ];
    for &(cpu, body, expected) in cases {
        let row = emulate(cpu, &format!("{body}; {STORE}"), expected);
        assert_eq!(row["verdict"], "pass", "{body}: {row}");
    }
}

#[test]
fn what_hardware_lets_pass_is_named() {
    for (body, kind, said) in [
        (
            "ds_write_b32 v1, v0; ds_read_b32 v3, v1; ds_read_b32 v2, v1; s_waitcnt lgkmcnt(1)",
            "missing-wait",
            "it is loaded with `ds_read_b32 v2, v1`",
        ),
        (
            "s_load_dword s8, s[4:5], 0; s_load_dword s9, s[4:5], 4; s_waitcnt lgkmcnt(1); v_mov_b32 v2, s8",
            "missing-wait",
            "reads s8",
        ),
        (
            "global_load_dword v2, v1, s[2:3]; v_mov_b32 v2, 0",
            "missing-wait",
            "overwrites v2",
        ),
        (
            "v_and_b32 v3, 0, v6; v_and_b32 v2, 2, v7",
            "unwritten-register",
            "reads v7",
        ),
        (
            "v_mov_b32 v2, 0; global_store_dword v1, v2, s[2:3] offset:4",
            "out-of-bounds",
            "work-item 63 writes 4 bytes at offset 256 of argument 0",
        ),
        (
            "ds_read_b32 v2, v1 offset:8",
            "out-of-bounds",
            "work-item 62 reads 4 bytes at offset 256 of local memory",
        ),
        ("v_mov_b32 v8, 0", "undeclared-resource", "uses v8"),
        ("s_mov_b32 s40, 0", "undeclared-resource", "uses s40"),
        (
            "scratch_store_dword v1, v0, off",
            "undeclared-resource",
            "offset 16 of scratch",
        ),
        ("again:; s_branch again", "never-ends", "`s_branch"),
    ] {
        let row = emulate("gfx900", &format!("{body}; {STORE}"), |_| 0);
        assert!(
            row["verdict"] == "fail"
                && row["kind"] == kind
                && row["detail"].as_str().unwrap().contains(said),
            "{body}: {row}"
        );
    }
    let row = emulate("gfx900", "v_cubeid_f32 v2, v0, v0, v0", |_| 0);
    assert!(
        row["verdict"] == "unsupported" && row["detail"].as_str().unwrap().contains("v_cubeid_f32"),
        "{row}"
    );
}

/// Calls, a constant table, private, local and generic memory, barriers, atomics, division and divergent loops.
pub const BUSY: &str = r#"/*!
[test]
global_size: 192 0 0
local_size: 96 0 0
global_offset: 5 0 0
arg_out: 0 buffer long[192] NULL
arg_in: 1 buffer short[192] repeat 3 -7 0 5 32767 -32768 11
arg_in: 2 buffer int[96] NULL
arg_in: 3 char 3
arg_in: 4 buffer int[1] 0
!*/
constant int table[5] = {1, 5, 7, 9, 11};
__attribute__((noinline)) int pick(int at, private int *from) { return at * from[at & 7]; }
kernel void k(global long *out, global const short *in, local int *given, char by, global int *count) {
    local int own[96];
    int kept[8], l = get_local_id(0), i = get_global_id(0) - get_global_offset(0);
    for (int j = 0; j < 8; j++) kept[j] = in[(i + j) % 192];
    own[l] = kept[by];
    given[l] = l;
    barrier(CLK_LOCAL_MEM_FENCE);
    long sum = given[95 - l];
    if (in[i] > 2)
        for (int j = 0; j < (in[i] & 7); j++) sum += own[j] ^ table[j % 5];
    else
        sum = pick(l, kept) / (long)(by + l);
    atomic_add(count, l);
    out[i] = sum + (int)((float)l / (float)by * 0.0f) + get_num_groups(0);
}
"#;

#[test]
fn both_abis_run_on_each_generation_from_the_pipeline_or_a_file() {
    let scratch = Scratch::new();
    let (file, object, launch) = (
        scratch.file("k.cl", BUSY),
        scratch.path("k.o"),
        scratch.path("k.program_test"),
    );
    phiscope(&format!("run {file} --on reference --save {launch}")).expect(0);
    let clover = modern_versions()
        .into_iter()
        .filter(|&version| version < 22)
        .max()
        .map(|version| format!("--pipeline clover --llvm {version}"));
    for how in clover
        .iter()
        .map(String::as_str)
        .chain(["--pipeline amdhsa", "--pipeline amdhsa -O0"])
    {
        for cpu in ["tahiti", "gfx900", "gfx90a", "gfx1030"] {
            let rows = phiscope(&format!("run {file} {how} --cpu {cpu} --json"))
                .expect(0)
                .rows();
            assert_eq!(
                [&rows[1]["on"], &rows[1]["verdict"]],
                ["emulator", "pass"],
                "{how} {cpu}"
            );
        }
        phiscope(&format!("compile {file} {how} --until obj -o {object}")).expect(0);
        phiscope(&format!("run {object} --launch {launch}")).expect(0);
        phiscope(&format!("run {file} --object {object} --on emulator")).expect(0);
    }
    let other = scratch.file("other.cl", BUSY.replace("95 - l", "l"));
    phiscope(&format!("run {other} --object {object}")).expect(1);
    // With no library, the work-item functions are the emulator's own.
    let plain = scratch.file("plain.cl", BUSY.replace("atomic_add(count, l);", ""));
    phiscope(&format!("run {plain} --pipeline clang --on emulator")).expect(0);
    let rows = phiscope(&format!("run {file} --cpu gfx803 --json"))
        .expect(0)
        .rows();
    assert_eq!(rows[1]["on"], "compiled");
    let large = scratch.file(
        "large.cl",
        "/*!\n[test]\nglobal_size: 512\nlocal_size: 512\n!*/\nkernel void k() {}",
    );
    assert!(
        phiscope(&format!("run {large} --pipeline amdhsa --on emulator"))
            .expect(2)
            .out
            .contains("more than 256")
    );
}

#[test]
fn a_cut_off_or_foreign_code_object_gets_a_clear_error() {
    let scratch = Scratch::new();
    let bytes = std::fs::read(assemble(&scratch, "gfx900", "")).unwrap();
    let mut later = bytes.clone();
    later[48] = 0x41;
    // The last section is the symbol table; this is a high byte of its size.
    let mut endless = bytes.clone();
    endless[bytes.len() - 26] = 0xbc;
    let host = &std::fs::read(BINARY).unwrap()[..4096];
    for (bytes, said) in [
        (&bytes[..bytes.len() / 2], "cut off"),
        (&bytes[..30], "cut off"),
        (&endless, "damaged"),
        (&later, "another cpu"),
        (host, "another machine"),
    ] {
        let ran = phiscope(&format!("run {}", scratch.file("bad.o", bytes))).expect(2);
        assert!(ran.err.contains(said), "{}", ran.err);
    }
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let mut damaged = bytes.clone();
        (0..3).for_each(|_| damaged[random.usize(..bytes.len())] = random.u8(..));
        assert!(phiscope::gcn::disassemble(&damaged).map_or_else(
            |error| !error.to_string().is_empty(),
            |text| text.starts_with("\t.text")
        ));
    }
}

#[test]
fn wrong_machine_code_is_triaged_and_reduced() {
    let (scratch, case) = (Scratch::new(), "tests/cases/miscompile-sdwa-shift-sign");
    let args = format!(
        "{case}/input.ll --launch {case}/launch.program_test --llvm {}",
        newest()
    );
    let table = phiscope(&format!("triage {args} --cpu tahiti,gfx900"))
        .expect(1)
        .out;
    assert!(
        table.contains("wrong-result #1")
            && table.contains("si-peephole-sdwa")
            && table.contains("ok"),
        "{table}"
    );
    for (step, status) in [("before:si-peephole-sdwa", 0), ("si-peephole-sdwa", 1)] {
        phiscope(&format!("run {args} --cpu gfx900 --step {step}")).expect(status);
    }
    let (report, small) = (scratch.path("report"), scratch.path("small.ll"));
    phiscope(&format!("triage {args} --cpu gfx900 -o {report}")).expect(1);
    let path = format!(
        "{}:{}",
        BINARY.rsplit_once('/').unwrap().0,
        std::env::var("PATH").unwrap()
    );
    finish(std::process::Command::new(format!("{report}/repro.sh")).env("PATH", path)).expect(0);
    phiscope(&format!("reduce {args} --cpu gfx900 -o {small}")).expect(0);
    let rows = phiscope(&format!(
        "run {small} --cpu gfx900 --llvm {} --json",
        newest()
    ))
    .expect(1)
    .rows();
    assert_eq!([&rows[0]["verdict"], &rows[1]["verdict"]], ["pass", "fail"]);
}

#[test]
fn a_wave_is_stepped_in_the_workbench() {
    let scratch = Scratch::new();
    let file = scratch.file("k.cl", "/*!\n[test]\nglobal_size: 128\nlocal_size: 128\narg_out: 0 buffer int[128] NULL\narg_in: 1 buffer int[128] repeat 3 77\n!*/\n\
        kernel void k(global int *out, global int *in) { int i = get_local_id(0); if (i & 1) out[i] = in[i] * 1000; }");
    let mut bench = Bench::open(&file, "--pipeline amdhsa --cpu gfx900");
    bench
        .resize(160, 40)
        .press("I")
        .comes_to_show("emulator")
        .press("x")
        .comes_to_show("wave 0 of group 0, after 0 instructions");
    bench
        .shows("exec ffffffffffffffff")
        .press("] ] [")
        .comes_to_show("after 1 instruction;");
    bench
        .enter("/", "global_store")
        .press("O <")
        .comes_to_show("after 0 instructions")
        .press("> ~")
        .comes_to_show("●▶");
    bench
        .shows("exec aaaaaaaaaaaaaaaa")
        .shows("77000")
        .at_every_size()
        .resize(160, 40);
    bench
        .enter("@", "65")
        .comes_to_show("wave 1 of group 0, after 0 instructions; lane 1 is work-item 65");
    bench
        .press(">")
        .comes_to_show("●▶")
        .press(">")
        .comes_to_show("ended after")
        .press("x")
        .lacks("exec ");
}

#[test]
fn where_mir_cannot_be_run_a_range_is_given() {
    let case = "tests/cases/miscompile-floor-f64-gfx6";
    let story = phiscope(&format!("bisect {case}/input.ll --launch {case}/launch.program_test --cpu tahiti --llvm {} --llvm-arg=-global-isel", newest())).expect(0).out;
    assert!(
        story.contains("(irtranslator) to") && story.contains("(instruction-select), between"),
        "{story}"
    );
}
