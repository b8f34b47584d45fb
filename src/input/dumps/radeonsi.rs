//! What radeonsi prints under `AMD_DEBUG`, for OpenGL and for Rusticl alike.
//!
//! Each module follows `NAME LLVM IR:`, and each part's code `Shader PART disassembly:`. The cpu is a
//! setting of the target machine and not in the IR; only `AMD_DEBUG=info` or a renderer string gives it.

use std::sync::LazyLock;

use regex::Regex;

use crate::input::Kind;
use crate::input::paste::{Lines, Piece};

/// Mesa's names for chips, and LLVM's. The chips before Vega have the same name in both.
const CHIPS: &str = "vega10=gfx900 raven=gfx902 vega12=gfx904 vega20=gfx906 raven2=gfx909 renoir=gfx909 arcturus=gfx908 \
    mi100=gfx908 aldebaran=gfx90a mi200=gfx90a navi10=gfx1010 navi12=gfx1011 navi14=gfx1012 sienna_cichlid=gfx1030 \
    navi21=gfx1030 navy_flounder=gfx1031 navi22=gfx1031 dimgrey_cavefish=gfx1032 navi23=gfx1032 vangogh=gfx1033 \
    beige_goby=gfx1034 navi24=gfx1034 yellow_carp=gfx1035 rembrandt=gfx1035 raphael_mendocino=gfx1036 navi31=gfx1100 \
    navi32=gfx1101 navi33=gfx1102 phoenix=gfx1103 phoenix2=gfx1103 polaris12=polaris11 vegam=polaris11 tahiti pitcairn \
    verde oland hainan bonaire kabini kaveri hawaii tonga iceland carrizo fiji stoney polaris10 polaris11";

fn cpu_of(chip: &str) -> Option<String> {
    let chip = chip.to_lowercase();
    if chip.starts_with("gfx") {
        return chip.split('_').next().map(str::to_owned);
    }
    let mut rows = CHIPS
        .split(' ')
        .map(|row| row.split_once('=').unwrap_or((row, row)));
    rows.find(|(name, _)| *name == chip)
        .map(|(_, cpu)| cpu.into())
}

pub(in crate::input) fn assembly_in_log(text: &str) -> Vec<Piece> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^Shader ([a-z0-9 ]+) disassembly:\n((?:(?:[ \t].*|\S+:)(?:\n|\z))+)")
            .expect("a fixed pattern")
    });
    if !text.contains(" disassembly:\n") {
        return Vec::new();
    }
    let mut lines = Lines::new(text);
    let piece = |found: regex::Captures| {
        let mut piece = lines.piece(Kind::Assembly, found.get(2).expect("not optional").range());
        piece.record.origin = Some(format!("radeonsi's {} part", &found[1]));
        piece.record.minor = true;
        piece
    };
    CODE.captures_iter(text).map(piece).collect()
}

pub(super) fn recognise_log(text: &str, pieces: &mut [Piece]) {
    static CHIP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^ *(?:lowercase_)?name = ([0-9A-Za-z_]+)$|\((?:radeonsi, )?([0-9A-Za-z_]+), (?:LLVM|DRM|ACO)").expect("a fixed pattern")
    });
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r", LLVM ([0-9]+)\.").expect("a fixed pattern"));
    if pieces.is_empty() || !text.contains(" LLVM IR:\n") {
        return;
    }
    let mut cpus: Vec<String> = CHIP
        .captures_iter(text)
        .filter_map(|found| cpu_of(found.extract::<1>().1[0]))
        .collect();
    cpus.dedup();
    let llvm = VERSION
        .captures(text)
        .and_then(|found| found[1].parse().ok());
    let lines: Vec<&str> = text.lines().collect();
    for piece in pieces.iter_mut().filter(|piece| piece.kind == Kind::Ir) {
        let mut above = lines[..piece.line]
            .iter()
            .rev()
            .take(4)
            .filter(|line| !line.is_empty());
        let Some(name) = above.next().and_then(|line| line.strip_suffix(" LLVM IR:")) else {
            continue;
        };
        let number = above
            .next()
            .and_then(|line| line.strip_prefix("radeonsi: Compiling shader"));
        let record = &mut piece.record;
        record.origin = Some(format!(
            "radeonsi's {}{}",
            name.trim_end_matches(" -"),
            number.unwrap_or_default()
        ));
        record.llvm = llvm;
        match &cpus[..] {
            [cpu] => record.cpu = Some(cpu.clone()),
            _ => record
                .notes
                .push("this log does not say which chip it is for; name it with --cpu".into()),
        }
    }
}
