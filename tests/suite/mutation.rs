//! Seeded damage to real listings and launches: whatever comes out of a parser, nothing after it panics.
//!
//! `PHISCOPE_MUTATIONS=50000` makes a long run of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use phiscope::analysis::divergence::Divergence;
use phiscope::analysis::flow::Flow;
use phiscope::analysis::source_map::SourceMap;
use phiscope::analysis::{damage, live, phis, pressure, resources};
use phiscope::diff::Diff;
use phiscope::input::Input;
use phiscope::launch::{self, Suite};
use phiscope::layout::{Layout, canvas, cfg};
use phiscope::listing::Listing;
use phiscope::run::Files;
use phiscope::worker::Cancel;

use crate::harness::{LOOP, Scratch, newest, phiscope, variant};

const STRAYS: [&str; 24] = [
    "\n", "\"", "%", "@", ",", ":", "=", "(", ")", "{", "}", "[", "]", "<", ">", "é", "φ", " ",
    ";", "!", ".", "$", "-", "#",
];
const NUMBERS: [&str; 9] = [
    "0",
    "-1",
    "255",
    "65535",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
    "99999999999999999999999",
    "1e999",
];

fn mutate(sample: &str, random: &mut fastrand::Rng) -> String {
    let mut lines = Vec::from_iter(sample.lines().map(str::to_owned));
    for _ in 0..random.usize(1..6) {
        let (at, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
        let line = lines[at].clone();
        let cuts = Vec::from_iter((0..=line.len()).filter(|at| line.is_char_boundary(*at)));
        let mut ends = [0, 0].map(|_| cuts[random.usize(..cuts.len())]);
        ends.sort();
        let [from, to] = ends;
        match random.u8(..9) {
            0 => lines.swap(at, other),
            1 => lines[at] = lines[other].clone(),
            2 => lines[at].truncate(from),
            3 => lines[at].replace_range(from..to, ""),
            4 => lines.truncate(at.max(other) + 1),
            5 => lines[at].insert_str(from, STRAYS[random.usize(..STRAYS.len())]),
            6 => lines[at].clear(),
            _ => {
                if let Some(start) = line[from..].find(|c: char| c.is_ascii_digit()) {
                    let rest =
                        line[from + start..].trim_start_matches(|c: char| c.is_ascii_digit());
                    let number = NUMBERS[random.usize(..NUMBERS.len())];
                    lines[at] = format!("{}{number}{rest}", &line[..from + start]);
                }
            }
        }
    }
    lines.join("\n")
}

/// Gives `work` each sample with damage, and fails with the first text of each different panic.
fn survives(samples: &[String], usual: usize, work: impl Fn(&str, &str)) {
    let rounds = std::env::var("PHISCOPE_MUTATIONS").map_or(usual, |text| text.parse().unwrap());
    let mut panics = std::collections::BTreeMap::new();
    for seed in 0..rounds {
        let sample = &samples[seed % samples.len()];
        let text = mutate(sample, &mut fastrand::Rng::with_seed(seed as u64));
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(sample, &text))) {
            let said = panic.downcast_ref::<String>().cloned();
            let said = said.or(panic.downcast_ref::<&str>().map(ToString::to_string));
            let kind = said.unwrap_or_default().replace(char::is_numeric, "");
            let new = text
                .lines()
                .filter(|line| !sample.lines().any(|own| own == *line));
            panics
                .entry(kind)
                .or_insert(format!("seed {seed}: {:?}", Vec::from_iter(new)));
        }
    }
    assert!(panics.is_empty(), "{panics:#?}");
}

/// All that the views work out from a listing.
fn look_at(before: &str, text: &str) {
    let listing = Listing::parse(text);
    (0..listing.line_count()).for_each(|line| drop(listing.tokens(line)));
    resources::of(&listing, Some("gfx900"));
    SourceMap::of(&listing);
    Diff::new(&Listing::parse(before), &listing);
    for function in listing.function_ids() {
        let flow = Flow::of(&listing, function);
        damage::find(&listing, &flow);
        live::of(&listing, function);
        pressure::peak(&listing, function);
        let divergence = Divergence::of_machine_code(&listing, function);
        for cycle in phis::cycles(&listing, &flow, divergence.as_ref()) {
            cycle.sentence(&listing, &flow);
            cycle.remarks(&listing, &flow);
        }
        let (diagram, _) = cfg::diagram(&listing, &flow, &cfg::Options::default());
        canvas::write(&diagram, &Layout::of(&diagram), &mut Vec::new()).unwrap();
    }
}

#[test]
fn listings() {
    let shown = |args: &str| {
        let line = format!("show samples/irreducible.cl --llvm {} {args}", newest());
        phiscope(&line).expect(0).out
    };
    let mut samples = Vec::from(
        [
            "--options=-gline-tables-only",
            "--step si-fold-operands",
            "--step codegen",
            "--step asm --options=-gline-tables-only",
            "--step asm --cpu cayman",
            "--step asm --pipeline nvptx",
            "--step asm --pipeline pocl-riscv32",
        ]
        .map(shown),
    );
    samples.push(std::fs::read_to_string(LOOP).unwrap());
    survives(&samples, 400, look_at);
}

#[test]
fn launches() {
    let file = "benches/run/tiles.cl";
    let subject = Files::read(file.as_ref(), None)
        .unwrap()
        .subject(variant(file, "--pipeline clang"));
    let code = subject.original(&Cancel::new()).unwrap().unwrap();
    let kernels = subject.lower(&code, false).unwrap().kernels;
    let files = glob::glob("tests/cases/*/launch.program_test")
        .unwrap()
        .flatten();
    let read = |file: &Path| std::fs::read_to_string(file).unwrap();
    let mut samples = Vec::from_iter(files.take(6).map(|file| read(&file)));
    let small = read("benches/run/tiles.sim".as_ref())
        .replace("262144", "64")
        .replace("65535", "15");
    samples.extend([small.clone(), small]);
    survives(&samples, 2000, |_, text| {
        let suite = Input::from_bytes("launch", text).and_then(|input| Suite::within(&input));
        if let Ok(Some(Ok(launches))) = suite.map(|it| it.map(|it| it.launches(&kernels))) {
            launch::piglit_text("again", &[], &launches);
        }
    });
}

#[test]
fn arrays() {
    let scratch = Scratch::new();
    let header = "{'descr': '<f4',\n'fortran_order': False,\n'shape': (2, 2), }";
    survives(&[header.into()], 300, |_, text| {
        let length = (text.len() as u16).to_le_bytes();
        let bytes = [b"\x93NUMPY\x01\0", &length[..], text.as_bytes(), &[0; 16]].concat();
        let _ = launch::read_data(scratch.file("a.npy", bytes).as_ref(), None);
    });
}

#[test]
fn deep_nesting_is_read_or_refused() {
    let (scratch, depth) = (Scratch::new(), 20_000);
    let nest =
        |open: &str, middle: &str, close: &str| open.repeat(depth) + middle + &close.repeat(depth);
    let ir = |inner| {
        let (kind, value) = (
            nest("[1 x ", inner, "]"),
            nest("add (i32 ", "1", ", i32 1)"),
        );
        format!(
            "define i32 @k() {{\n  %a = getelementptr {kind}, ptr null, i32 1\n  ret i32 {value}\n}}"
        )
    };
    look_at(&ir("i8"), &ir("i16"));
    let source = format!(
        "kernel void k(global int *a) {{ *a = {}; }}",
        nest("(", "1", ")")
    );
    let (file, out) = (scratch.file("k.cl", source), scratch.path("out.cl"));
    crate::bench::Bench::open(&file, "").press("1 $ enter u");
    let err = phiscope(&format!("reduce {file} -o {out}")).expect(2).err;
    assert!(err.contains("too deep"), "{err}");
    let buffers = "arg_out: 0 buffer int[500000000] repeat 1\n".repeat(40);
    let huge = Input::from_bytes("huge", format!("[test]\n{buffers}")).unwrap();
    assert!(
        Suite::within(&huge)
            .unwrap_err()
            .to_string()
            .contains("GiB together")
    );
}
