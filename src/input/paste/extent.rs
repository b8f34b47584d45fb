//! Where a program starts and ends, when nothing marks it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Piece, margin};
use crate::input::Kind;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// Counts lines up to places that are asked for in order.
pub(in crate::input) struct Lines<'a> {
    text: &'a str,
    at: usize,
    count: usize,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            count: 0,
        }
    }

    pub fn before(&mut self, at: usize) -> usize {
        self.count += memchr::memchr_iter(b'\n', &self.text.as_bytes()[self.at..at]).count();
        self.at = at;
        self.count
    }

    pub fn piece(&mut self, kind: Kind, span: Range<usize>) -> Piece {
        let line = self.before(span.start);
        Piece::new(kind, &margin::with_plain_spaces(&self.text[span]), line)
    }
}

fn lines_at(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |at, line| {
        *at += line.len();
        Some((*at - line.len(), line))
    })
}

/// Whether there is more than blank lines and comments.
fn has_prose(text: &str, comments: &[&str]) -> bool {
    let mut lines = text.lines().map(str::trim);
    lines.any(|line| !line.is_empty() && !comments.iter().any(|start| line.starts_with(start)))
}

/// The modules of IR text; none if it is one module and nothing else, unless it is `known` to be a log.
pub(super) fn modules(text: &str, known: bool) -> Vec<Piece> {
    static OPENS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^(?:; ModuleID = |source_filename *=|target (?:triple|datalayout) *=|(?:define|declare) [^@]*@|[@$][-0-9A-Za-z_$."]+ = |%[^=]+ = type |module asm )"#,
        )
    });
    static GOES_ON: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:attributes #|[!^][-0-9A-Za-z_$.]+ = |uselistorder)"));
    static LOGGED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^(?:LLVM |PLEASE submit|Stack dump|Segmentation fault|Aborted|(?:\S+: )?(?:error|warning): |\$ |\*\*\* )",
        )
    });
    // Everything that comes before a header is a part of the module before.
    const HEADERS: [&str; 4] = [
        "; ModuleID = ",
        "source_filename",
        "target datalayout",
        "target triple",
    ];
    let mut spans: Vec<Range<usize>> = Vec::new();
    let module_id = memchr::memmem::Finder::new("; ModuleID = '");
    let (mut seen, mut in_body) = ([false; 4], false);
    for (at, whole) in lines_at(text) {
        // A module may follow a pass's banner, or Clover's source, on the same line.
        let glued = module_id
            .find(whole.as_bytes())
            .filter(|at| whole[..*at].ends_with(['*', '}', ';']));
        let skipped = glued.unwrap_or(0);
        let (start, line, end) = (at + skipped, whole[skipped..].trim(), at + whole.len());
        let header = HEADERS.iter().position(|header| line.starts_with(header));
        if in_body && header.is_none() {
            in_body = !line.starts_with('}');
        } else if OPENS.is_match(line) {
            if spans.is_empty()
                || header.is_some_and(|header| seen[header])
                || header == Some(0)
                    && has_prose(&text[spans[spans.len() - 1].start..start], &[";"])
            {
                spans.push(start..end);
                seen = [false; 4];
            }
            header.into_iter().for_each(|header| seen[header] = true);
            in_body = line.starts_with("define") && !line.ends_with('}');
        } else if !GOES_ON.is_match(line) {
            continue;
        }
        spans.last_mut().into_iter().for_each(|span| span.end = end);
    }
    if let [only] = &spans[..]
        && !known
        && !is_foreign(&text[..only.start])
        && !LOGGED.is_match(&text[only.end..])
    {
        return Vec::new();
    }
    let mut lines = Lines::new(text);
    let with_code = spans
        .into_iter()
        .filter(|span| text[span.clone()].contains("define "));
    with_code.map(|span| lines.piece(Kind::Ir, span)).collect()
}

/// Whether what stands before a module is other text, and not a part of it that is mistyped.
fn is_foreign(before: &str) -> bool {
    let is_body = |line: &str| line.trim() == "}" || line.trim_end().ends_with(") {");
    has_prose(before, &[";"]) && !before.lines().any(is_body)
}

/// Source after some prose. `sign` is where its first certain line is.
pub(super) fn source(text: &str, sign: usize) -> Option<Piece> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^[ \t]*(?://|/\*|#[ \t]*(?:if|define|include|pragma|undef|line|[0-9]+ \x22)|(?:typedef|struct|enum|union|static|inline|extern|template|namespace|using|const|constant|kernel|void|(?:u?(?:char|short|int|long)|float|double|half)[0-9]*|__[a-z_]+)(?-u:\b)[^\n]*(?:[(;{=]|^$))",
        )
    });
    static LAST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)(?:\};?|^[ \t]*#[ \t]*endif.*)[ \t]*$\n?"));
    let start = CODE.find(text).map_or(sign, |code| code.start().min(sign));
    let before = &text[..start];
    let is_sentence =
        |line: &str| line.split_whitespace().count() > 2 || line.trim_end().ends_with([',', ':']);
    if before.contains([';', '{']) || !before.lines().any(is_sentence) {
        return None;
    }
    let limit = text[start..]
        .find("\n; ModuleID = ")
        .map_or(text.len(), |module| start + module + 1);
    let end = LAST
        .find_iter(&text[start..limit])
        .last()
        .map_or(limit, |last| start + last.end());
    Some(Lines::new(text).piece(Kind::Source, start..end))
}

/// MIR or AMD IL after some prose: from its first line to the last that can close it.
pub(super) fn marked(text: &str, kind: Kind, sign: usize) -> Option<Piece> {
    let (start, comment, closers): (_, _, &[&str]) = match kind {
        Kind::Mir => {
            let first = lines_at(text).find(|(_, line)| line.starts_with("---"));
            (first?.0.min(sign), "#", &["..."])
        }
        _ => (sign, ";", &["end", "mend"]),
    };
    let closes = lines_at(text).filter(|(at, line)| *at > start && closers.contains(&line.trim()));
    let end = closes
        .last()
        .map_or(text.len(), |(at, line)| at + line.len());
    has_prose(&text[..start], &[comment]).then(|| Lines::new(text).piece(kind, start..end))
}

/// What `spirv-dis` prints, as Rusticl logs it; none if the text is just one such module.
pub(super) fn spirv(text: &str) -> Vec<Piece> {
    static MODULE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^; SPIR-V\n(?:; (?:Version|Generator|Bound|Schema):.*\n)*(?:(?: *(?:%\S+ = )?Op[A-Z].*| *; (?:Debug|Annot|Types|Function).*)?(?:\n|\z))*",
        )
    });
    if !text.contains("; SPIR-V\n") {
        return Vec::new();
    }
    let spans: Vec<_> = MODULE.find_iter(text).map(|found| found.range()).collect();
    if spans.len() == 1 && !has_prose(&text[..spans[0].start], &[";"]) {
        return Vec::new();
    }
    let mut lines = Lines::new(text);
    spans
        .into_iter()
        .map(|span| lines.piece(Kind::SpirV, span))
        .collect()
}
