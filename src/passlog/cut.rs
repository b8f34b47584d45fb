//! Reads a log from start to end, and holds only the dump at hand.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Result, ensure};
use memchr::memmem::Finder;

use super::banner::{self, Banner};
use crate::input::SIZE_LIMIT;

/// Small enough to stay in the processor's cache between reading and hashing.
const CHUNK: usize = 128 << 10;

pub(super) struct Dump<'a> {
    pub banner: Banner<'a>,
    /// All that was printed up to the next banner.
    pub body: &'a [u8],
    /// Where the body is in the file.
    pub offset: u64,
    pub is_last: bool,
}

pub(super) fn dumps(file: &File, each: &mut dyn FnMut(Dump) -> Result<()>) -> Result<()> {
    let stars = Finder::new("*** ");
    let mut buffer = vec![0; 2 * CHUNK];
    // The buffer starts at `base` in the file. The open dump has its banner's line and its body's start.
    let (mut base, mut filled, mut searched) = (0, 0, 0);
    let mut open: Option<(String, usize)> = None;
    let mut give = |open: &Option<(String, usize)>, bytes: &[u8], base: u64, is_last| {
        let Some((line, start)) = open else {
            return Ok(());
        };
        each(Dump {
            banner: banner::parse(line).expect("it was read before").0,
            body: bytes.get(*start..).unwrap_or_default(),
            offset: base + *start as u64,
            is_last,
        })
    };
    loop {
        if buffer.len() < filled + CHUNK {
            let kept = open
                .as_ref()
                .map_or(searched, |(_, start)| searched.min(*start));
            buffer.copy_within(kept..filled, 0);
            (base, filled, searched) = (base + kept as u64, filled - kept, searched - kept);
            open.iter_mut().for_each(|(_, start)| *start -= kept);
            ensure!(
                filled as u64 <= SIZE_LIMIT,
                "one of its dumps is larger than {} MiB",
                SIZE_LIMIT >> 20
            );
            buffer.resize(buffer.len().max(filled + filled / 2 + CHUNK), 0);
        }
        let read = file.read_at(&mut buffer[filled..filled + CHUNK], base + filled as u64)?;
        let last_line =
            memchr::memrchr(b'\n', &buffer[filled..filled + read]).map(|at| filled + at + 1);
        filled += read;
        let whole_lines = if read == 0 {
            filled
        } else {
            last_line.unwrap_or(searched)
        };
        while let Some(at) = stars
            .find(&buffer[searched..whole_lines])
            .map(|at| searched + at)
        {
            let end =
                memchr::memchr(b'\n', &buffer[at..whole_lines]).map_or(whole_lines, |end| at + end);
            searched = (end + 1).min(whole_lines);
            let start = at
                - if matches!(buffer[..at], [.., b';' | b'#', b' ']) {
                    2
                } else {
                    0
                };
            if start > 0 && buffer[start - 1] != b'\n' {
                continue;
            }
            if let Ok(line) = str::from_utf8(&buffer[at..end])
                && let Some((_, length)) = banner::parse(line)
            {
                give(&open, &buffer[..start], base, false)?;
                open = Some((line.into(), at + length));
            }
        }
        searched = whole_lines;
        if read == 0 {
            return give(&open, &buffer[..filled], base, true);
        }
    }
}
