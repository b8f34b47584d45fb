//! The decoder against `llvm-mc`: what it prints must assemble to what it read.

use std::collections::{BTreeMap, BTreeSet};

use phiscope::gcn::meaning::Meaning;
use phiscope::gcn::{Chip, Code, Format, Generation, Object, decode, disassemble};

use crate::harness::*;

const CPUS: [(&str, u32); 5] = [
    ("tahiti", 64),
    ("gfx900", 64),
    ("gfx90a", 64),
    ("gfx1030", 32),
    ("gfx1030", 64),
];

fn features(cpu: &str, wave_size: u32) -> &'static str {
    if cpu == "gfx1030" && wave_size == 64 {
        "+wavefrontsize64"
    } else {
        ""
    }
}

/// Encodings of an opcode: first ones with plain operands, then ones with random bits in each field.
fn encodings(chip: &Chip, format: Format, op: u64, random: &mut fastrand::Rng) -> Vec<u64> {
    let by = |all: [u64; 3]| all[chip.generation as usize];
    let long = |op: u64| by([0x34, 0x34, 0x35]) << 26 | op << by([17, 16, 16]) | 4;
    let vectors = 0x108 << 32 | 0x10c << 41 | 0x110 << 50;
    let long_forms = |op: u64| {
        let free = 0x1f << 59 | by([0xf00, 0xff00, 0xff00]) | 0xff << 32;
        [
            vectors,
            0x108 << 32 | 0x10c << 41 | 8 << 50,
            0x108 << 32 | 8 << 41 | 8 << 50,
            8 << 32 | 8 << 41,
        ]
        .map(|sources| (long(op) | sources, free))
    };
    let short_forms = |word: u64, op: u64| {
        let extended = [
            (word | 249 | 0x0606_0608 << 32, 0xbfbf_ff00 << 32),
            (word | 250 | 0xff00_e408 << 32, 0xffff_ff00 << 32),
            (word | 250 | 0xff01_0108 << 32, 0x7f << 40),
            (word | 233 | 8 << 32, 0xffff_ff00 << 32),
        ];
        let plain = [
            (word | 0x108 | 0x1234 << 32, 0x1ff),
            (word | 0x80, 0),
            (word | 255 | 0x1234 << 32, 0),
        ];
        plain
            .into_iter()
            .chain(
                extended
                    .into_iter()
                    .filter(|_| chip.generation > Generation::Gfx6),
            )
            .chain(long_forms(op))
            .collect::<Vec<_>>()
    };
    let flat = |segment: u64| {
        let word = 0x37 << 26 | op << 18 | segment << 14 | 0x10_00_0c_08 << 32;
        vec![
            (word | by([0, 0x7f, 0x7d]) << 48, 0x3_1fff),
            (word | 4 << 48, 0x3_1fff),
            (word | 1 << 16 | 4 << 48, 1 << 55),
        ]
    };
    let forms = match format {
        Format::Sop2 => vec![(2 << 30 | op << 23 | 0x04_0c08 | 0x1234 << 32, 0xffff)],
        Format::Sopk => vec![
            (0xb << 28 | op << 23 | 0x04_0001 | 0x1234 << 32, 0xffff),
            (0xb << 28 | op << 23 | 0x7d << 16, 0),
        ],
        Format::Sop1 => vec![(0x17d << 23 | op << 8 | 0x04_0008 | 0x1234 << 32, 0x7f_00ff)],
        Format::Sopc => vec![(0x17e << 23 | op << 16 | 0x0408 | 0x1234 << 32, 0xffff)],
        Format::Sopp => vec![(0x17f << 23 | op << 16, 0xffff)],
        Format::Smem => vec![(
            by([
                0x18 << 27 | op << 22 | 16 << 15 | 0x504,
                0x30 << 26 | op << 18 | 0x2_0402,
                0x3d << 26 | op << 18 | 0x402 | 0x7d << 57,
            ]),
            by([
                0x1ff,
                0x1f_ffff << 32 | 0x3_4000,
                0x1f_ffff << 32 | 0x7f << 57,
            ]),
        )],
        Format::Vop2 => short_forms(op << 25 | 4 << 17 | 12 << 9, op + 256),
        Format::Vop1 => short_forms(0x3f << 25 | 4 << 17 | op << 9, op + by([384, 320, 384])),
        Format::Vopc => short_forms(0x3e << 25 | op << 17 | 12 << 9, op),
        Format::Vop3 => long_forms(op).into(),
        Format::Vop3p => vec![(
            by([0, 0x1a7 << 23, 0x33 << 26]) | op << 16 | 0x4004 | 3 << 59 | vectors,
            0x1f << 59 | 0xff00,
        )],
        Format::Ds => vec![(
            0x36 << 26 | op << by([18, 17, 18]) | 0x14_10_0c_08 << 32,
            0xffff,
        )],
        Format::Mubuf => vec![(
            0x38 << 26 | op << 18 | 0x80_01_0c_08 << 32,
            0x2_ffff | 0xffc0 << 48,
        )],
        Format::Flat => flat(0),
        Format::Scratch => flat(1),
        Format::Global => flat(2),
    };
    let varied: Vec<u64> = forms
        .iter()
        .cycle()
        .take(forms.len() * 2 + 4)
        .map(|&(bits, free)| bits ^ free & random.u64(..) & random.u64(..))
        .collect();
    forms.iter().map(|&(bits, _)| bits).chain(varied).collect()
}

#[test]
fn each_opcode_with_a_meaning_comes_back_from_llvm_mc() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(8));
    for (cpu, wave_size) in CPUS {
        let chip = Chip::named(cpu).unwrap();
        let read = |words: &[u32]| {
            let (instruction, size) = decode(chip, words);
            let text =
                instruction.text(chip.generation, wave_size, &instruction.offset.to_string());
            (!matches!(instruction.meaning, Meaning::Unknown)).then_some((text, size))
        };
        let (mut lines, mut wanted) = (Vec::new(), BTreeSet::new());
        let opcodes: BTreeMap<_, _> = chip
            .opcodes()
            .all()
            .map(|(format, number, opcode)| ((format, number), opcode))
            .collect();
        for ((format, number), opcode) in opcodes {
            // The three flat formats share a table, though not each has all of it.
            let key = (
                format.min(Format::Flat),
                number,
                &opcode.spelled[opcode.spelled.find('_').unwrap()..],
            );
            wanted.extend((!matches!(Meaning::of(&opcode.name), Meaning::Unknown)).then_some(key));
            for bits in encodings(chip, format, number.into(), &mut random) {
                lines.extend(
                    read(&[bits as u32, (bits >> 32) as u32, 0x1234]).map(|(text, _)| (text, key)),
                );
            }
        }
        let file = scratch.file(
            "all.s",
            lines
                .iter()
                .enumerate()
                .map(|(place, (text, _))| format!("line{place}:\n{text}\n"))
                .collect::<String>(),
        );
        let ran = run(
            tool("llvm-mc", newest()),
            &format!(
                "-triple=amdgcn -mcpu={cpu} -mattr={} -show-encoding {file}",
                features(cpu, wave_size)
            ),
        );
        let (mut accepted, mut wrong) = (0, Vec::new());
        for part in format!("\n{}", ran.out).split("\nline").skip(1) {
            let (text, key) = &lines[part.split_once(':').unwrap().0.parse::<usize>().unwrap()];
            let Some((_, bytes)) = part.split_once("encoding: [") else {
                continue;
            };
            let bytes: Vec<u8> = bytes
                .split(']')
                .next()
                .unwrap()
                .split(',')
                .map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap())
                .collect();
            let words: Vec<u32> = bytes
                .as_chunks()
                .0
                .iter()
                .map(|&word| u32::from_le_bytes(word))
                .collect();
            match read(&words) {
                Some(again) if again == (text.clone(), words.len()) => {
                    accepted += 1;
                    wanted.remove(key);
                }
                again => wrong.push(format!("{text} -> {again:?}")),
            }
        }
        assert!(
            wrong.is_empty() && wanted.is_empty() && accepted > 2000,
            "{cpu}: {accepted} agree, and {} do not:\n{}\nnever accepted: {wanted:?}",
            wrong.len(),
            wrong[..wrong.len().min(30)].join("\n")
        );
    }
}

#[test]
fn a_compiled_kernel_is_assembled_to_the_same_bytes() {
    let scratch = Scratch::new();
    let (object, again) = (scratch.path("k.o"), scratch.path("again.o"));
    for (cpu, wave_size) in CPUS {
        let features = features(cpu, wave_size);
        phiscope(&format!("compile samples/pathtracer.cl --pipeline amdhsa --cpu {cpu} --features={features} --until obj -o {object}")).expect(0);
        let bytes = std::fs::read(&object).unwrap();
        let source = scratch.file("k.s", disassemble(&bytes).unwrap());
        run(
            tool("llvm-mc", newest()),
            &format!(
                "-triple=amdgcn -mcpu={cpu} -mattr={features} -filetype=obj {source} -o {again}"
            ),
        )
        .expect(0);
        let [first, second] =
            [bytes, std::fs::read(&again).unwrap()].map(|bytes| Object::load(&bytes).unwrap());
        let text = |object: &Object| {
            object.image[(object.text[0].start - Object::BASE) as usize
                ..(object.text[0].end - Object::BASE) as usize]
                .to_vec()
        };
        let code = Code::of(&first);
        assert!(
            code.instructions.len() > 1000
                && code
                    .instructions
                    .iter()
                    .all(|instruction| !matches!(instruction.meaning, Meaning::Unknown)),
            "{cpu}"
        );
        let differs = text(&first)
            .iter()
            .zip(text(&second))
            .position(|(&a, b)| a != b);
        let place = differs.map(|at| {
            code.addresses
                .partition_point(|&address| address <= first.text[0].start + at as u64)
                - 1
        });
        assert_eq!(place.map(|place| code.text(&first, place)), None, "{cpu}");
        assert_eq!(text(&first).len(), text(&second).len());
    }
}
