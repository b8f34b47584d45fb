//! One plain file to the programs that it holds.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use regex::Regex;

use super::kind::ends_in;
use super::paste::{self, Piece};
use super::spot::Spot;
use super::{Dialect, Input, Kind, decode, dumps};

/// If this much of a file shows it to be a pass log, the rest is not read.
const LOG_HEAD: u64 = 1 << 16;
const SOURCE_ENDINGS: [&str; 9] = ["cl", "cli", "clcpp", "cu", "cui", "hip", "hipi", "br", "h"];

/// There is at least one, though it may be mere [`Kind::Text`].
pub(super) fn programs(spot: &Spot) -> Result<Vec<Input>> {
    let path = &spot.shown;
    if let Some(log) =
        log_by_head(spot).with_context(|| format!("cannot read {}", path.display()))?
    {
        return Ok(vec![of_log(path, log)]);
    }
    let bytes = spot.bytes()?;
    if Kind::of_binary(&bytes).is_some() {
        let mut input = Input::from_bytes(path, bytes)?;
        input.on_disk = !spot.is_copy;
        input.record.extracted = spot.is_unpacked();
        dumps::recognise(&mut input, spot);
        return Ok(vec![input]);
    }
    let text = decode(path, &bytes)?;
    if let Some(source) = dumps::source_of_script(&text, spot)? {
        return programs(&source);
    }
    let mut plain = paste::plain(&text);
    // clang reads no-break spaces, and a file that it reads itself can be edited and watched.
    if plain.contains('\u{a0}') && Kind::of(&plain) != Some(Kind::Source) {
        plain = paste::with_plain_spaces(&plain).into_owned().into();
    }
    let is_as_on_disk = !spot.is_copy
        && matches!(plain, Cow::Borrowed(_))
        && encoding_rs::Encoding::for_bom(&bytes).is_none_or(|(bom, _)| bom == encoding_rs::UTF_8);
    let pieces = paste::pieces(&plain, ends_in(path, &SOURCE_ENDINGS));
    let is_whole = pieces
        .first()
        .is_none_or(|first| first.text.len() == plain.len());
    let pieces = if pieces.is_empty() {
        vec![Piece::new(whole_kind(&plain, path), &plain, 0)]
    } else {
        pieces
    };
    let count = pieces.len();
    let program = |(place, piece): (usize, Piece)| {
        let mut name = path.clone().into_os_string();
        if count > 1 {
            name.push(format!("#{}", place + 1));
        }
        let mut input = match piece.kind {
            Kind::PassLog => of_log(name.as_ref(), copied(&mut piece.text.as_bytes())?),
            kind => Input::new(name.as_ref(), kind, &piece.text),
        };
        input.on_disk = is_whole && is_as_on_disk && input.log.is_none();
        input.record = piece.record;
        input.record.extracted = !is_whole || spot.is_unpacked();
        if piece.line > 0 {
            input.record.notes.push(format!(
                "the {} starts at line {} of {}; lines count from there",
                if piece.kind == Kind::PassLog {
                    "log"
                } else {
                    "program"
                },
                piece.line + 1,
                path.display()
            ));
        }
        if input.kind == Kind::Source && input.record.dialect == Dialect::default() {
            input.record.dialect = Dialect::of(&input.text, path);
        }
        dumps::recognise(&mut input, spot);
        Ok(input)
    };
    pieces.into_iter().enumerate().map(program).collect()
}

fn whole_kind(text: &str, path: &Path) -> Kind {
    static C: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\)\s*[{;]|=[^\n]*;").expect("a fixed pattern"));
    match Kind::of(text) {
        _ if paste::is_log(text.as_bytes()) => Kind::PassLog,
        Some(kind) => kind,
        None if ends_in(path, &SOURCE_ENDINGS) || ends_in(path, &["ll"]) => Kind::by_name(path),
        None if paste::is_bare_assembly(text) => Kind::Assembly,
        None if C.is_match(text) => Kind::Source,
        None => Kind::Text,
    }
}

/// Whether a file that is found in a folder, under whatever name, is a program and not a part of one.
pub(super) fn is_certain(input: &Input) -> bool {
    static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?m)^[^"/*#\n]*(?:(?-u:\b)(?:__)?kernel\s+(?:void|__attribute__)|__global__\s)"#,
        )
        .expect("a fixed pattern")
    });
    let is_host = ends_in(
        &input.path,
        &["py", "rs", "js", "java", "sh", "toml", "json", "html"],
    ) || input.record.dialect == Dialect::OpenCl
        && ends_in(&input.path, &["c", "cc", "cpp"]);
    match input.kind {
        Kind::Text => false,
        _ if input.record.origin.is_some() => true,
        _ if is_host => false,
        Kind::Source => ends_in(&input.path, &SOURCE_ENDINGS) || KERNEL.is_match(&input.text),
        _ => true,
    }
}

fn of_log(path: &Path, log: File) -> Input {
    Input {
        log: Some(Arc::new(log)),
        ..Input::new(path, Kind::PassLog, "")
    }
}

/// A pass log, known by its start. A large one that starts as LLVM prints is read in place; any other is
/// copied, less what it may have picked up on its way.
fn log_by_head(spot: &Spot) -> std::io::Result<Option<File>> {
    let (file, mut head) = (File::open(&spot.real)?, Vec::new());
    (&file).take(LOG_HEAD).read_to_end(&mut head)?;
    // The first dump may be a large module, so one banner is enough in a file that is far larger.
    let is_large = file.metadata()?.len() > 256 * LOG_HEAD;
    let is_whole = head.len() < LOG_HEAD as usize;
    if is_whole || paste::banners(&head) < 2 - usize::from(is_large) || paste::has_fence(&head) {
        return Ok(None);
    }
    let is_worn = memchr::memchr3(b'\r', 0x1b, 0xa0, &head).is_some()
        || memchr::memmem::find(&head, b"\n} ").is_some();
    if is_large && !is_worn {
        return Ok(Some(file));
    }
    copied(&mut BufReader::new(File::open(&spot.real)?)).map(Some)
}

/// In a file with no name, with plain spaces and line ends, and no colours.
fn copied(lines: &mut dyn BufRead) -> std::io::Result<File> {
    let (mut copy, mut line) = (BufWriter::new(tempfile::tempfile()?), Vec::new());
    while lines.take(super::SIZE_LIMIT).read_until(b'\n', &mut line)? > 0 {
        let text = String::from_utf8_lossy(&line);
        let text = paste::plain(&text);
        let text = paste::with_plain_spaces(&text);
        // A diff's empty line is one space.
        let kept = text
            .trim_end()
            .len()
            .max(usize::from(text.starts_with(' ')));
        writeln!(copy, "{}", &text[..kept])?;
        line.clear();
    }
    Ok(copy.into_inner()?)
}
