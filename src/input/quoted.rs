//! The command that a bug report quotes beside its program.

use std::sync::LazyLock;

use regex::Regex;

use super::command::pattern;
use super::paste::Piece;
use super::{Dialect, Kind, Record};

/// Gives pasted programs the settings of the command that the same text quotes, if it quotes just one
/// that fits: of several, there is no telling which is meant.
pub(super) fn record_quoted(text: &str, pieces: &mut [Piece]) {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)(?:^[ \t>]*|[$`] ?|RUN: (?:not (?:--crash )?)?|Program arguments: )(?:\S*/)?(?<tool>llc|opt|clang|hipcc)(?:\+\+)?(?:-[0-9]+)?(?<words> +(?:\\\n|[^`|\n])*)",
        )
    });
    let (mut for_source, mut for_ir) = (Vec::new(), Vec::new());
    for command in COMMAND.captures_iter(text).take(64) {
        let mut record = Record::default();
        record.read_command(&shlex::split(&command["words"]).unwrap_or_default());
        if &command["tool"] == "opt" && record.passes.is_none() && record.level.is_some() {
            record.passes = Some("default<{level}>".into());
        }
        // Its folders are on another machine.
        record.options.retain(|option| !option.starts_with("-I"));
        let list = match &command["tool"] {
            "llc" | "opt" => &mut for_ir,
            tool => {
                record.pipeline = (tool == "clang" && record.triple.is_some()).then_some("clang");
                &mut for_source
            }
        };
        if !record.settings().is_empty()
            && !list
                .iter()
                .any(|known: &Record| known.settings() == record.settings())
        {
            list.push(record);
        }
    }
    for piece in pieces
        .iter_mut()
        .filter(|piece| piece.kind.compiles() && piece.record.origin.is_none())
    {
        let list = if piece.kind == Kind::Source {
            &for_source
        } else {
            &for_ir
        };
        match &list[..] {
            [] => {}
            [only] => {
                piece.record = Record {
                    origin: Some("pasted with its command".into()),
                    minor: piece.record.minor,
                    dialect: if only.dialect == Dialect::default() {
                        piece.record.dialect
                    } else {
                        only.dialect
                    },
                    ..only.clone()
                }
            }
            several => piece.record.notes.push(format!(
                "the text quotes several commands, so none is followed: {}",
                Vec::from_iter(several.iter().take(4).map(Record::settings)).join("; ")
            )),
        }
    }
}
