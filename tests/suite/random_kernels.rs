//! Seeded random integer kernels, on the emulator against the reference; and MIR at every step.

use std::fmt::Write as _;

use fastrand::Rng;
use phiscope::run::{Files, MachineSteps, Plan, Verdict, last_ir};
use phiscope::trace::{Trace, Watch};
use phiscope::worker::Cancel;

use crate::emulator::BUSY;
use crate::harness::*;

const TYPES: [&str; 4] = ["uchar", "ushort", "uint", "ulong"];

/// It is defined for all values. `u` is the same in all lanes, and so goes to the scalar unit.
fn expression(random: &mut Rng, depth: u32, uniform: bool) -> String {
    let of = TYPES[random.usize(..4)];
    if depth == 0 {
        return match random.u32(..5) {
            0 => format!("{}UL", random.u64(..) >> random.u32(..64)),
            kind => format!(
                "{}[{}]",
                if kind == 1 || uniform { "u" } else { "v" },
                random.u32(..4)
            ),
        };
    }
    let uniform = uniform || random.u32(..6) == 0;
    let [a, b] = [(); 2]
        .map(|()| depth - 1 - random.u32(..2).min(depth - 1))
        .map(|depth| format!("({of})({})", expression(random, depth, uniform)));
    let (signed, wide) = (&of[1..], if of == "ulong" { of } else { "uint" });
    match random.u32(..18) {
        kind @ 0..6 => format!(
            "({wide}){a} {} {b}",
            ["+", "-", "*", "&", "|", "^"][kind as usize]
        ),
        6 => format!("({wide}){a} {} ({b} & 31)", ["<<", ">>"][random.usize(..2)]),
        7 => format!("({signed}){a} >> ({b} & 7)"),
        8 => format!(
            "(ulong){a} {} ({b} | 0x100000000UL)",
            ["/", "%"][random.usize(..2)]
        ),
        9 => format!(
            "({signed}){a} {} ({signed}){b}",
            ["<", ">=", "=="][random.usize(..3)]
        ),
        10 => format!("{a} < {b} ? {} : 7", expression(random, 0, uniform)),
        11 => format!("{}({a})", ["clz", "popcount"][random.usize(..2)]),
        12 | 13 => format!(
            "{}({a}, {b})",
            [
                "min", "max", "rotate", "mul_hi", "add_sat", "sub_sat", "hadd", "abs_diff"
            ][random.usize(..8)]
        ),
        14 => format!(
            "{}(({signed}){a}, ({signed}){b})",
            ["min", "max", "add_sat", "sub_sat"][random.usize(..4)]
        ),
        15 => format!(
            "as_uint(as_ushort2((uint){a}) {} as_ushort2((uint){b}))",
            ["+", "-", "*", ">>"][random.usize(..4)]
        ),
        16 => format!("(uint){a} / ((uint){b} | 0x1000000u)"),
        _ => format!("as_uint(as_uchar4((uint){a}).wxzy)"),
    }
}

fn statements(random: &mut Rng, depth: u32) -> String {
    let mut text = String::new();
    for _ in 0..2 + depth {
        let uniform = random.u32(..4) == 0;
        let (value, at) = (expression(random, 3, uniform), random.u32(..4));
        let _ = match random.u32(..if depth == 0 { 3 } else { 6 }) {
            0 | 1 => writeln!(text, "v[{at}] += {value};"),
            2 => writeln!(
                text,
                "own[v[{at}] & 7] ^= {value}; v[{at}] ^= own[u[{at}] & 7];"
            ),
            3 => writeln!(
                text,
                "if (({value}) & 1) {{\n{}}} else {{\n{}}}",
                statements(random, depth - 1),
                statements(random, 0)
            ),
            _ => writeln!(
                text,
                "for (uint n = ({value}) & 3; n > 0; n--) {{\n{}if ((v[{at}] & 7) == 0) break;\n}}",
                statements(random, depth - 1)
            ),
        };
    }
    text
}

fn kernel(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let data: String = (0..80)
        .map(|_| {
            format!(
                " {}",
                [
                    random.u64(..),
                    random.u64(..) >> random.u32(..64),
                    !random.u64(..3)
                ][random.usize(..3)]
            )
        })
        .collect();
    format!(
        "/*!\n[test]\nglobal_size: 70\nlocal_size: 70\narg_out: 0 buffer ulong[280] NULL\narg_in: 1 buffer ulong[80]{data}\n!*/\n\
        kernel void k(global ulong *restrict out, global const ulong *restrict in) {{\nsize_t i = get_local_id(0);\nulong u[4], v[4];\nuint own[8] = {{0}};\n\
        for (int n = 0; n < 4; n++) {{ u[n] = in[76 + n]; v[n] = in[i + n]; }}\n{}for (int n = 0; n < 4; n++) out[i * 4 + n] = v[n];\n}}\n",
        statements(&mut random, 2)
    )
}

/// `PHISCOPE_TEST_SEEDS=0..500` tries more.
fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let given = std::env::var("PHISCOPE_TEST_SEEDS").ok();
    given
        .and_then(|text| {
            text.split_once("..")
                .map(|(first, end)| first.parse().unwrap()..end.parse().unwrap())
        })
        .unwrap_or(usual)
}

const TARGETS: [&str; 6] = [
    "--cpu tahiti",
    "--cpu gfx900",
    "--cpu gfx1030",
    "--cpu gfx90a",
    "--cpu gfx1030 --features=+wavefrontsize64",
    "--cpu gfx900 -O0",
];

#[test]
fn random_kernels_agree_with_the_reference() {
    let scratch = Scratch::new();
    let wrong: Vec<String> = seeds(0..12)
        .filter_map(|seed| {
            let (file, target) = (
                scratch.file("k.cl", kernel(seed)),
                TARGETS[seed as usize % TARGETS.len()],
            );
            let ran = phiscope(&format!(
                "run {file} --pipeline amdhsa {target} --on emulator"
            ));
            (ran.status != 0).then(|| format!("seed {seed}, {target}: {}{}", ran.out, ran.err))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The steps after which the MIR does not give the right result.
fn wrong_steps(text: &str, given: &str) -> Vec<String> {
    let (scratch, cancel) = (Scratch::new(), Cancel::new());
    let files = Files::read(scratch.file("k.cl", text).as_ref(), None).unwrap();
    let subject = files.subject(
        files
            .options(&options(given))
            .variant(&files.input)
            .unwrap(),
    );
    let trace = Trace::start(
        subject.variant.up_to(phiscope::step::Stage::Asm).into(),
        Watch::ALL,
    );
    let program = subject
        .lower(&subject.original(&cancel).unwrap().unwrap(), false)
        .unwrap();
    let baseline = subject
        .baselines(program, &Plan::default())
        .unwrap()
        .remove(0);
    let executable = subject.executable(&cancel).unwrap().unwrap();
    trace.wait(&cancel).unwrap();
    let end = last_ir(&trace.index());
    let constants = subject
        .lower(&trace.code(end, &cancel).unwrap(), false)
        .unwrap()
        .variables;
    let machine = MachineSteps::new(&trace, &executable, "k", &constants, &cancel).unwrap();
    let steps = machine
        .functions
        .values()
        .flat_map(|steps| steps.iter().enumerate());
    let telling = steps.filter(|&(place, &step)| place == 0 || trace.index().step(step).changed);
    let judged: Vec<_> = telling
        .map(|(_, &step)| {
            (
                step,
                baseline.emulate(&machine.after(Some(step), &cancel).unwrap(), true),
            )
        })
        .collect();
    assert!(judged.len() > 10);
    let wrong = judged
        .into_iter()
        .filter(|(_, judgement)| judgement.verdict != Verdict::Pass);
    wrong
        .map(|(step, judgement)| {
            format!(
                "{given}, after {}: {}",
                trace.index().step(step).pass.name,
                judgement.detail
            )
        })
        .take(2)
        .collect()
}

#[test]
fn mir_is_right_after_every_step() {
    let (versions, busy) = (modern_versions(), BUSY.replace("192 0 0", "96 0 0"));
    let wrong: Vec<String> = seeds(0..6)
        .flat_map(|seed| {
            let (version, target) = (
                versions[versions.len() - 1 - seed as usize % versions.len()],
                TARGETS[seed as usize % TARGETS.len()],
            );
            let text = if seed / 6 % 2 == seed % 2 {
                kernel(seed)
            } else {
                busy.clone()
            };
            wrong_steps(
                &text,
                &format!("--pipeline amdhsa --llvm {version} {target}"),
            )
            .into_iter()
            .map(move |line| format!("seed {seed}, {line}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
