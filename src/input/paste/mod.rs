//! Programs that stand in other text: in Markdown, in a mail, or in a driver's log.
//!
//! A file that is one program from start to end is left alone, mistakes and all, so that its compiler
//! tells of those. Text is dropped only before a program, between two, or after one that a log ends.

mod extent;
mod margin;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

pub(super) use self::extent::Lines;
pub(super) use self::margin::with_plain_spaces;
use super::kind::first_sign;
use super::{Dialect, Kind, Record, dumps, quoted};
use crate::listing::{Isa, Language, Listing};

#[derive(Debug)]
pub(super) struct Piece {
    pub kind: Kind,
    pub text: String,
    /// How many lines come before it.
    pub line: usize,
    pub record: Record,
}

impl Piece {
    pub fn new(kind: Kind, text: &str, line: usize) -> Self {
        Self {
            kind,
            text: text.into(),
            line,
            record: Record::default(),
        }
    }
}

/// Without a terminal's colour codes.
pub(super) fn plain(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("a fixed pattern"));
    if text.contains('\x1b') {
        COLOUR.replace_all(text, "")
    } else {
        text.into()
    }
}

/// How many lines open a pass's dump, up to two.
pub(super) fn banners(text: &[u8]) -> usize {
    let opens_line = |at: &usize| {
        let before = &text[at.saturating_sub(3)..*at];
        let line = before
            .rsplit(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        matches!(line, b"" | b"; " | b"# ")
    };
    memchr::memmem::find_iter(text, "*** IR Dump ")
        .filter(opens_line)
        .take(2)
        .count()
}

pub(super) fn is_log(text: &[u8]) -> bool {
    banners(text) > 1
}

pub(super) fn has_fence(text: &[u8]) -> bool {
    text.starts_with(b"```") || memchr::memmem::find(text, b"\n```").is_some()
}

/// Instructions with no directive, as a disassembler prints them.
pub(super) fn is_bare_assembly(text: &str) -> bool {
    let is_code = |line: &&str| {
        ["s_", "v_"]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    text.lines().any(|line| is_code(&line))
        && Listing::language_of(text) == Language::Assembly(Isa::Gcn)
}

/// Empty if `text` is one program, or holds none. `is_source`: its name says so, which prose then does not overrule.
pub(super) fn pieces(text: &str, is_source: bool) -> Vec<Piece> {
    let sign = first_sign(text);
    let is_markdown = sign.is_some_and(|(kind, _)| kind == Kind::Text)
        || !is_source
            && has_fence(text.as_bytes())
            && sign.is_some_and(|(kind, _)| kind != Kind::Source);
    let mut found = if is_markdown {
        fenced(text)
    } else {
        Vec::new()
    };
    // Saved rows and launches quote programs too, and have readers of their own.
    if found.is_empty() && !text.starts_with("{\"") && !is_launch(text) {
        found = unfenced(text, is_source);
    }
    if !found.is_empty() {
        quoted::record_quoted(text, &mut found);
    }
    found
}

fn is_launch(text: &str) -> bool {
    let opens_line = |at: usize| {
        text[..at]
            .trim_end_matches([' ', '\t'])
            .chars()
            .next_back()
            .is_none_or(|last| last == '\n')
    };
    ["[config]", "[test]"]
        .iter()
        .any(|section| memchr::memmem::find_iter(text.as_bytes(), section).any(opens_line))
}

fn unfenced(text: &str, is_source: bool) -> Vec<Piece> {
    // A margin hides every sign.
    if !is_source
        && Kind::of(text).is_none()
        && let Some(bare) = margin::without(text)
    {
        return or_whole(bounded(&bare, false), &bare, None);
    }
    bounded(text, is_source)
}

/// The programs of a text with no margin.
fn bounded(text: &str, is_source: bool) -> Vec<Piece> {
    if is_log(text.as_bytes()) {
        return Vec::new();
    }
    let mut found = dumps::sources_in_log(text);
    match first_sign(text) {
        Some((Kind::Source, _)) if found.is_empty() && is_source => {}
        Some((Kind::Source, at)) if found.is_empty() => {
            found.extend(extent::source(text, at));
            if !found.is_empty() {
                found.extend(extent::modules(text, true));
            }
        }
        Some((kind @ (Kind::Mir | Kind::AmdIl), at)) => {
            found.extend(extent::marked(text, kind, at))
        }
        Some((Kind::PrintedMir, _)) => {}
        _ => {
            let others = [dumps::assembly_in_log(text), extent::spirv(text)];
            found.extend(others.into_iter().flatten());
            found.extend(extent::modules(text, !found.is_empty()));
        }
    }
    found.sort_by_key(|piece| piece.line);
    dumps::recognise_log(text, &mut found);
    found
}

/// `found`, or else all of `text` if that is a program.
fn or_whole(found: Vec<Piece>, text: &str, told: Option<Kind>) -> Vec<Piece> {
    if !found.is_empty() {
        return found;
    }
    let kind = match Kind::of(text) {
        _ if is_log(text.as_bytes()) => Some(Kind::PassLog),
        // Instructions outside a function are what an error message quotes.
        Some(Kind::Ir) if !text.contains("define ") => None,
        None if is_bare_assembly(text) => Some(Kind::Assembly),
        kind => kind.or(told),
    };
    Vec::from_iter(kind.map(|kind| Piece::new(kind, text, 0)))
}

fn fenced(text: &str) -> Vec<Piece> {
    let mut found = Vec::new();
    // The open fence's language, its first line and its text.
    let mut open: Option<(String, usize, String)> = None;
    let mut lines = extent::Lines::new(text);
    for (event, span) in Parser::new(text).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                open = Some((
                    info.to_lowercase(),
                    lines.before(span.start) + 1,
                    String::new(),
                ));
            }
            (Event::Text(more), Some((.., code))) => *code += &more,
            (Event::End(TagEnd::CodeBlock), _) => {
                let Some((info, line, code)) = open.take() else {
                    continue;
                };
                let dialect = match &*info {
                    "cl" | "opencl" => Some(Dialect::OpenCl),
                    "hip" => Some(Dialect::Hip),
                    "cu" | "cuda" => Some(Dialect::Cuda),
                    _ => None,
                };
                let code = margin::with_plain_spaces(&code);
                let pieces = or_whole(
                    unfenced(&code, dialect.is_some()),
                    &code,
                    dialect.map(|_| Kind::Source),
                );
                found.extend(pieces.into_iter().map(|mut piece| {
                    piece.line += line;
                    if piece.kind == Kind::Source {
                        piece.record.dialect = dialect.unwrap_or_default();
                    }
                    piece
                }));
            }
            _ => {}
        }
    }
    // Beside a program that can be compiled, a report quotes host code and the wrong assembly.
    let is_main = |piece: &Piece| {
        piece.kind.compiles()
            && (piece.kind != Kind::Source
                || piece.text.contains("kernel ")
                || piece.text.contains("__global__"))
    };
    if found.iter().any(is_main) {
        (found.iter_mut()).for_each(|piece| piece.record.minor |= !is_main(piece));
    }
    found
}
