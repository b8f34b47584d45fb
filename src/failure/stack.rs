//! Stacks, as a worker prints them (glibc's form) and as LLVM's programs do, with or without the symboliser.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// Lines of a worker's last words.
pub const STACK_MARK: &str = "phiscope: stack";
pub const OVERFLOW_MARK: &str = "phiscope: stack overflow";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// Demangled. Release builds name only the functions that they export.
    pub function: Option<String>,
    /// The library or program, or the source line.
    pub place: String,
    /// In the library.
    pub offset: Option<u64>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let file = self.place.rsplit('/').next().unwrap_or_default();
        match (&self.function, self.offset) {
            (Some(function), None) if self.place.contains(':') => write!(f, "{function} at {file}"),
            (Some(function), _) => f.write_str(function),
            (None, offset) => write!(f, "{file}+{:#x}", offset.unwrap_or(0)),
        }
    }
}

static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"^(?<place>[^(\s][^(]*)\((?:(?<function>[^+)]+)\+0x[0-9a-f]+|\+0x(?<offset>[0-9a-f]+))?\) ?\[0x[0-9a-f]+\]$",
        r"^ *#\d+ 0x[0-9a-f]+ (?:(?<function>.+) )?\((?<place>[^()]+)\+0x(?<offset>[0-9a-f]+)\)$",
        r"^ *#\d+ 0x[0-9a-f]+ (?<function>.+) (?<place>\S+:\d+:\d+)$",
        r"^\d+ +(?<place>\S+) +0x[0-9a-f]{8,}(?: (?<function>.+) \+ \d+)?$",
    ]
    .map(|form| Regex::new(form).expect("a fixed pattern"))
});

/// A C++ name as a person writes it; any other name as it is.
pub fn demangle(name: &str) -> String {
    let symbol = name
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(name).ok())
        .flatten();
    symbol
        .and_then(|symbol| symbol.demangle().ok())
        .unwrap_or_else(|| name.to_owned())
}

/// The frame that a printed line tells of.
pub fn frame(line: &str) -> Option<Frame> {
    let parts = FORMS.iter().find_map(|form| form.captures(line))?;
    Some(Frame {
        function: parts.name("function").map(|name| demangle(name.as_str())),
        place: parts["place"].to_owned(),
        offset: parts
            .name("offset")
            .and_then(|offset| u64::from_str_radix(offset.as_str(), 16).ok()),
    })
}

/// The frames of LLVM's own work: not those that print the stack, nor those that started LLVM.
pub fn parse(printed: &str) -> Vec<Frame> {
    const REPORTING: [&str; 6] = [
        "llvm::sys::",
        "SignalHandler",
        "llvm::report_fatal_error",
        "llvm::llvm_unreachable_internal",
        "CrashRecovery",
        "PrintStackTrace",
    ];
    let outside = |frame: &Frame| {
        let file = frame.place.rsplit('/').next().unwrap_or_default();
        ["phiscope", "libc.so", "libpthread"]
            .iter()
            .any(|start| file.starts_with(start))
            || frame.place.contains("/sysdeps/")
            || frame.place.starts_with("./")
    };
    let reports = |frame: &Frame| {
        frame
            .function
            .as_ref()
            .is_some_and(|name| REPORTING.iter().any(|part| name.contains(part)))
    };
    let frames: Vec<Frame> = printed.lines().filter_map(frame).collect();
    // A stack is printed from at most ten frames above the fault, and a real one is deeper than that.
    let top = frames
        .iter()
        .take(10.min(frames.len().saturating_sub(6)))
        .rposition(|frame| outside(frame) || reports(frame));
    frames
        .into_iter()
        .skip(top.map_or(0, |top| top + 1))
        .filter(|frame| !outside(frame))
        .collect()
}

/// LLVM prints at most 256 frames, and only a runaway recursion fills them with a few functions.
pub fn is_runaway(stack: &[Frame]) -> bool {
    let distinct: std::collections::HashSet<_> = stack.iter().map(Frame::to_string).collect();
    stack.len() > 200 && distinct.len() < 40
}

/// A stack as lines to read. A recursion that fills the rest of it is given once, and then named.
pub fn lines(stack: &[Frame]) -> Vec<String> {
    let mut lines: Vec<String> = stack.iter().map(Frame::to_string).collect();
    let first_turn = |period: usize| {
        let unlike = (period..lines.len()).rfind(|&at| lines[at] != lines[at - period]);
        let end = unlike.map_or(period, |at| at + 1);
        (end + period.max(2) * 2 <= lines.len()).then_some((end, period))
    };
    if let Some((end, period)) = (1..lines.len()).filter_map(first_turn).min() {
        let rest = lines.split_off(end).len();
        lines.push(match period {
            1 => format!("… the last frame again, at least {rest} times"),
            _ => format!(
                "… the last {period} frames again, at least {} times",
                rest / period
            ),
        });
    }
    lines
}

pub fn without_frames(printed: &str) -> String {
    const BOILERPLATE: [&str; 3] = [
        STACK_MARK,
        "PLEASE submit a bug report",
        "Stack dump without symbol names",
    ];
    let kept = printed.lines().filter(|line| {
        frame(line).is_none() && !BOILERPLATE.iter().any(|start| line.starts_with(start))
    });
    kept.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form() {
        for (line, shown) in [
            (
                "/l/libLLVM.so.19.1(_ZN4llvm4errsEv+0x12)[0x7f00]",
                "llvm::errs()",
            ),
            (
                "/l/libLLVM.so.19.1(+0x1a2b)[0x7f00]",
                "libLLVM.so.19.1+0x1a2b",
            ),
            (
                " #4 0x00007f00 llvm::f(int) (/l/libLLVM.so+0x10)",
                "llvm::f(int)",
            ),
            (
                "#14 0x00007f00 llvm::f(int) /src/F.cpp:12:3",
                "llvm::f(int) at F.cpp:12:3",
            ),
            (
                "4  libLLVM.so.19.1 0x00007f0000000000 llvm::f(int) + 54",
                "llvm::f(int)",
            ),
        ] {
            assert_eq!(frame(line).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn a_recursion_is_told_once() {
        let told = |names: &str| {
            let frame = |name: char| Frame {
                function: Some(name.into()),
                place: String::new(),
                offset: None,
            };
            lines(&Vec::from_iter(names.chars().map(frame))).join(" ")
        };
        assert_eq!(
            told("xyababababa"),
            "x y a b … the last 2 frames again, at least 3 times"
        );
        assert_eq!(
            told("xaaaaa"),
            "x a … the last frame again, at least 4 times"
        );
        assert_eq!(told("abababm"), "a b a b a b m");
    }
}
