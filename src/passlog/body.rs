//! What stands under a banner: a module, functions, some blocks, or a diff.

use std::hash::Hasher;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};
use rustc_hash::FxHasher;

const MACHINE: &[u8] = b"# Machine code for function ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// LLVM numbers a function's metadata otherwise when it prints the whole module.
    InModule,
    Function,
    Machine,
    /// The blocks of a loop or a region.
    Blocks,
    /// From `-print-changed=diff`: every line has a sign, and IR has no header.
    Diff,
}

pub(super) struct Part<'a> {
    /// None for blocks, and for a diff of the function that the banner names.
    pub name: Option<&'a str>,
    pub span: Range<usize>,
    pub form: Form,
    pub is_kernel: bool,
    pub is_whole: bool,
}

fn line_at(bytes: &[u8], at: usize) -> &[u8] {
    &bytes[at..memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |end| at + end)]
}

pub(super) fn is_module(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"; ModuleID")
}

/// `has_diffs`: the log is one of `-print-changed`.
pub(super) fn parts(body: &[u8], has_diffs: bool) -> Vec<Part<'_>> {
    static DEFINE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\ndefine "));
    static CLOSE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\n}\n"));
    static END: LazyLock<Finder> = LazyLock::new(|| Finder::new("\n# End machine code"));
    let start = body.iter().take_while(|byte| **byte == b'\n').count();
    let part = |name, span, form| Part {
        name,
        span,
        form,
        is_kernel: false,
        is_whole: true,
    };
    if let Some(header) = line_at(body, start).strip_prefix(MACHINE) {
        let name = &header[..memmem::rfind(header, b":").unwrap_or(header.len())];
        let end = END
            .find(body)
            .map(|end| (end + 2 + line_at(body, end + 1).len()).min(body.len()));
        let whole = part(
            str::from_utf8(name).ok(),
            start..end.unwrap_or(body.len()),
            Form::Machine,
        );
        return vec![Part {
            is_whole: end.is_some(),
            ..whole
        }];
    }
    if has_diffs
        && matches!(
            body[start..],
            [b'-' | b'+' | b'*', ..] | [b' ', b'\n' | b'!'.., ..]
        )
    {
        return diffs(body, start);
    }
    let form = if is_module(body) {
        Form::InModule
    } else {
        Form::Function
    };
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(header) = match at {
        0 if body.starts_with(b"define ") => Some(0),
        _ => DEFINE.find(&body[at..]).map(|found| at + found + 1),
    } {
        let end = CLOSE.find(&body[header..]).map(|end| header + end + 3);
        let line = line_at(body, header);
        let (before, after) =
            line.split_at(memchr::memchr(b'@', line).map_or(0, |sigil| sigil + 1));
        let name = match after {
            [b'"', quoted @ ..] => quoted.split(|byte| *byte == b'"').next(),
            _ => after.split(|byte| *byte == b'(').next(),
        };
        let is_entry = |word: &[u8]| {
            word.ends_with(b"_kernel") || word.starts_with(b"amdgpu_") && word.len() == 9
        };
        found.push(Part {
            is_kernel: before.split(|byte| *byte == b' ').any(is_entry),
            is_whole: end.is_some(),
            ..part(
                name.and_then(|name| str::from_utf8(name).ok()),
                header..end.unwrap_or(body.len()),
                form,
            )
        });
        let Some(end) = end else { break };
        at = end - 1;
    }
    if found.is_empty() && form == Form::Function {
        let is_code = |line: &&[u8]| {
            line.len() == 1
                || line.starts_with(b"  ")
                || line.starts_with(b"; ")
                || line
                    .split(|byte| *byte == b' ' || *byte == b'\n')
                    .next()
                    .is_some_and(|word| word.ends_with(b":") && word != b"error:")
        };
        let length: usize = body
            .split_inclusive(|byte| *byte == b'\n')
            .take_while(is_code)
            .map(<[u8]>::len)
            .sum();
        if length > start {
            found.push(part(None, start..length, Form::Blocks));
        }
    }
    found
}

/// For a module, each function's diff follows a line of its own.
fn diffs(body: &[u8], mut at: usize) -> Vec<Part<'_>> {
    let mut found = Vec::new();
    let (mut name, mut start) = (None, at);
    loop {
        let line = line_at(body, at.min(body.len()));
        if !matches!(line, [b' ' | b'+' | b'-', ..]) {
            if at > start {
                found.push(Part {
                    name,
                    span: start..at.min(body.len()),
                    form: Form::Diff,
                    is_kernel: false,
                    is_whole: true,
                });
            }
            match line
                .strip_prefix(b"*** IR for function ")
                .and_then(|rest| rest.strip_suffix(b" ***"))
            {
                Some(own) => name = str::from_utf8(own).ok(),
                None if line.is_empty() && at < body.len() => {}
                None => return found,
            }
            start = at + line.len() + 1;
        }
        at += line.len() + 1;
    }
}

/// What a diff leaves.
pub(super) fn after_diff(diff: &str) -> String {
    diff.split_inclusive('\n')
        .filter_map(|line| line.strip_prefix([' ', '+']))
        .collect()
}

pub(super) fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(bytes);
    hasher.finish()
}

/// A hash that does not see what differs between two prints of the same code: the numbers of metadata
/// and attributes, and the slot indexes that MIR has while an analysis keeps them.
pub(super) fn hash_of_code(bytes: &[u8], form: Form) -> u64 {
    let (mut hasher, mut at) = (FxHasher::default(), 0);
    let digits = |from: usize| {
        bytes[from..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count()
    };
    let marks = if form == Form::Machine {
        (b'\n', b'\n')
    } else {
        (b'!', b'#')
    };
    for mark in memchr::memchr2_iter(marks.0, marks.1, bytes) {
        hasher.write(&bytes[at..=mark]);
        at = mark + 1 + digits(mark + 1);
        if form == Form::Machine {
            at += match bytes[at..] {
                [b'B', b'\t', ..] => 2,
                [b'\t', ..] => 1,
                _ => 0,
            };
        }
    }
    hasher.write(&bytes[at..]);
    hasher.finish()
}

pub(super) fn has_slot_indexes(machine_code: &[u8]) -> bool {
    let block = memmem::find(machine_code, b"bb.0").or_else(|| memmem::find(machine_code, b"BB#0"));
    block.is_some_and(|at| machine_code[..at].ends_with(b"B\t"))
}

/// Each block's instructions, hashed. Labels are left out: a loop's dump has comments in place of some.
pub(super) fn blocks(code: &[u8]) -> impl Iterator<Item = u64> {
    let ends = memchr::memchr_iter(b'\n', code).chain([code.len()]);
    let (mut line, mut block) = (0, None);
    ends.filter_map(move |end| {
        let start = std::mem::replace(&mut line, end + 1);
        if code[start.min(end)..end].starts_with(b"  ") {
            block.get_or_insert(start);
            return None;
        }
        Some(hash_of_code(&code[block.take()?..start], Form::Blocks))
    })
}
