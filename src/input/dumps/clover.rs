//! Mesa's Clover under `CLOVER_DEBUG=clc,llvm,native`.
//!
//! With `CLOVER_DEBUG_FILE=P` it appends each program to `P.cl` and its module to `P.ll`, and writes
//! the optimised module and its assembly to `P.link-N.ll` and `P.link-N.asm`. Without, all goes to
//! standard error. It adds no line feed, so one program may start on the last line of another.

use std::sync::LazyLock;

use regex::Regex;

use crate::input::paste::{Lines, Piece};
use crate::input::spot::Spot;
use crate::input::{Input, Kind, Record};
use crate::toolchain::header;

const MARK: &str = "// Options: ";
const SOURCE: &str = "Clover's dump";

pub(in crate::input) fn sources_in_log(text: &str) -> Vec<Piece> {
    static OPTIONS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"// Options:(?: +(-.*))? *\n").expect("a fixed pattern"));
    if !text.contains(MARK.trim_end()) {
        return Vec::new();
    }
    let marks: Vec<_> = OPTIONS.captures_iter(text).collect();
    // In the middle of source, it is a comment that someone wrote.
    let opens = |at: usize| {
        Kind::of(&text[..at]).is_none()
            && !["{", "/*", "// "]
                .iter()
                .any(|code| text[..at].contains(code))
    };
    if !marks
        .first()
        .is_some_and(|first| opens(first.get_match().start()))
    {
        return Vec::new();
    }
    let mut lines = Lines::new(text);
    let starts = marks.iter().map(|mark| mark.get_match().start());
    let ends = starts.clone().skip(1).chain([text.len()]);
    let piece = |(mark, (start, end)): (&regex::Captures, (usize, usize))| {
        let end = text[start..end]
            .find("; ModuleID = '")
            .map_or(end, |module| start + module);
        let mut piece = lines.piece(Kind::Source, start..end);
        let options = mark.get(1).map_or("", |options| options.as_str());
        piece
            .record
            .read_command(&shlex::split(options).unwrap_or_default());
        piece.record.origin = Some(SOURCE.into());
        piece
    };
    marks.iter().zip(starts.zip(ends)).map(piece).collect()
}

/// The device is recorded only in the IR.
fn take_target(record: &mut Record, module: &str) {
    let said = header::target(module);
    if let ([cpu], true) = (
        &said.cpus[..],
        said.triple.starts_with("amdgcn") || said.triple.starts_with("r600"),
    ) {
        record.cpu = Some(cpu.clone());
    }
}

/// A module of the front end has still to be internalised and optimised; a linked one has been.
fn describe_module(record: &mut Record, module: &str) {
    if module.starts_with("; ModuleID = 'link'") {
        record.origin = Some("Clover's module after optimisation".into());
    } else if module.starts_with("; ModuleID = 'input.cl'") {
        let functions = header::summary(module).functions;
        let kernels = functions.iter().filter(|function| function.kernel);
        let kernels: Vec<&str> = kernels.map(|function| &*function.name).collect();
        record.origin = Some("Clover's module before the link".into());
        record.passes = Some("default<{level}>".into());
        if !kernels.is_empty() {
            record.passes = Some("internalize,default<{level}>".into());
            record.llvm_args = vec![format!(
                "-internalize-public-api-list={}",
                kernels.join(",")
            )];
        }
    }
}

pub(super) fn recognise_log(_: &str, pieces: &mut [Piece]) {
    let is_source = |piece: &Piece| piece.record.origin.as_deref() == Some(SOURCE);
    if !pieces.iter().any(is_source) {
        return;
    }
    let mut target = Record::default();
    for piece in pieces.iter_mut().rev() {
        if is_source(piece) {
            piece.record.cpu = piece.record.cpu.take().or(target.cpu.clone());
        } else if piece.kind == Kind::Ir {
            take_target(&mut target, &piece.text);
            describe_module(&mut piece.record, &piece.text);
        }
    }
}

pub(super) fn recognise(input: &mut Input, spot: &Spot) {
    let name = spot.file_name();
    let Some((stem, _)) = name.rsplit_once('.') else {
        return;
    };
    if input.record.origin.as_deref() == Some(SOURCE) {
        if let Some(modules) = spot
            .neighbour(&format!("{stem}.ll"))
            .and_then(|modules| modules.text())
        {
            take_target(&mut input.record, &modules);
        }
        return;
    }
    let is_dumped = || {
        let prefix = stem
            .rsplit_once(".link-")
            .map_or(stem, |(prefix, _)| prefix);
        let source = spot.neighbour(&format!("{prefix}.cl"));
        source
            .and_then(|source| source.head().ok())
            .is_some_and(|head| head.starts_with(MARK.as_bytes()))
    };
    match input.kind {
        Kind::Ir if is_dumped() => describe_module(&mut input.record, &input.text),
        Kind::Assembly if is_dumped() => {
            (input.record.origin, input.record.minor) = (Some("Clover's assembly".into()), true);
        }
        _ => {}
    }
}
