//! Reads the kind of a failure, and the line that matters, out of what LLVM said.

use std::sync::LazyLock;

use nix::sys::signal::Signal;
use regex::Regex;

use super::stack::{self, OVERFLOW_MARK};
use super::{Failure, Location, OVERFLOW, Outcome};
use crate::step::Stage;
use crate::worker::{Exit, Limits};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// `file:1:2: in function k void (i32): what`, with either part missing. The "line" of inline assembly is none.
static DIAGNOSTIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?<file>[^:]+):(?<line>\d+):(?:(?<column>\d+):)? )?(?:error: )?(?:in function (?<function>\S+) .*?\): )?(?<what>.*?)(?: at line [0-9]+)?$",
    )
});
static NAMED_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)[Ii]n function:? '?([^\s')]+)|^- function: +(\S+)|Generating code for declaration '(.+)'|parsing function body '(.+)'",
    )
});
static BAD_MIR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\*\*\* Bad machine code: (.*) \*\*\*"));
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)Assertion [`'].*' failed|^(?:.+\n)?UNREACHABLE executed.*|^(?:free|malloc|realloc|munmap_chunk)\(\): .*|^(?:double free|corrupted ).*|\*\*\* stack smashing.*",
    )
});

fn first_line(text: &str) -> &str {
    text.lines()
        .map(str::trim)
        .find(|line| !line.is_empty())
        .unwrap_or_default()
}

/// Where clang was reading as it died. While it makes IR, its parser is already past the cause.
fn parser_place(printed: &str) -> Option<Location> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?m)^[0-9]+\.\t([^<:\n][^:\n]*):([0-9]+):([0-9]+)(?: <Spelling=.*>)?: current parser token",
        )
    });
    let place = PLACE
        .captures(printed)
        .filter(|_| !printed.contains("IR generation"))?;
    Some(Location {
        file: place[1].to_owned(),
        line: place[2].parse().ok()?,
        column: place[3].parse().ok()?,
    })
}

impl Failure {
    /// A failure that is not yet placed at a step.
    fn new(outcome: Outcome, stage: Stage, message: &str, detail: &str) -> Self {
        let named = NAMED_FUNCTION.captures_iter(detail).last();
        let function = named
            .and_then(|found| found.iter().skip(1).flatten().next())
            .map(|name| name.as_str().into());
        let (message, detail) = (message.to_owned(), detail.trim_end().to_owned());
        Self {
            outcome,
            stage,
            step: None,
            pass: None,
            function,
            message,
            detail,
            stack: Vec::new(),
            location: None,
        }
    }

    /// From an error that the compiler goes on after.
    pub fn diagnostic(stage: Stage, text: &str) -> Self {
        let parts = DIAGNOSTIC
            .captures(first_line(text))
            .expect("every line matches");
        let number = |name| {
            parts
                .name(name)
                .and_then(|found| found.as_str().parse().ok())
                .unwrap_or(0)
        };
        let mut failure = Self::new(Outcome::Diagnostic, stage, &parts["what"], text);
        let file = parts
            .name("file")
            .map(|file| file.as_str())
            .filter(|file| !file.starts_with('<') && number("line") > 0);
        failure.location = file.map(|file| Location {
            file: file.to_owned(),
            line: number("line"),
            column: number("column"),
        });
        failure
    }

    /// From the IR verifier's report.
    pub fn invalid(stage: Stage, report: &str) -> Self {
        Self::new(Outcome::InvalidIr, stage, first_line(report), report)
    }

    /// From an `LLVM ERROR`, and what the step printed before it.
    pub fn fatal(stage: Stage, reason: &str, printed: &str) -> Self {
        if reason.starts_with("Broken function found") || reason.starts_with("Broken module found")
        {
            Self::invalid(stage, printed)
        } else if let Some(bad) = BAD_MIR
            .captures(printed)
            .filter(|_| reason.contains("machine code error"))
        {
            // The verifier first prints the whole function, under a line that says when it ran.
            let when = printed
                .lines()
                .find(|line| line.starts_with("# After "))
                .unwrap_or_default();
            Self::new(
                Outcome::InvalidIr,
                stage,
                &bad[1],
                format!("{when}\n{}", &printed[bad.get_match().start()..]).trim_start(),
            )
        } else if reason.starts_with("out of memory") {
            Self::new(Outcome::OutOfMemory, stage, "out of memory", reason)
        } else {
            Self::new(Outcome::Fatal, stage, first_line(reason), reason)
        }
    }

    /// From how a process died, and all that it printed at the end.
    pub fn death(stage: Stage, exit: Exit, limits: Limits, printed: &str) -> Self {
        let starved = [
            "LLVM ERROR: out of memory",
            "std::bad_alloc",
            "memory allocation of ",
        ]
        .iter()
        .any(|sign| printed.contains(sign));
        let assertion = ASSERTION.find(printed).map_or("", |found| found.as_str());
        let stack = stack::parse(printed);
        let (outcome, message) = match exit {
            Exit::TimedOut => (
                Outcome::Hang,
                format!(
                    "still running after {} s",
                    (limits.time.as_secs_f64() * 10.0).round() / 10.0
                ),
            ),
            _ if starved => {
                let cap = limits
                    .memory
                    .map(|bytes| format!(" (the limit is {} MiB)", bytes >> 20));
                (
                    Outcome::OutOfMemory,
                    format!("out of memory{}", cap.unwrap_or_default()),
                )
            }
            _ if !assertion.is_empty() => (Outcome::Crash, assertion.replace('\n', ": ")),
            _ if printed.contains(OVERFLOW_MARK) || stack::is_runaway(&stack) => {
                (Outcome::Crash, OVERFLOW.into())
            }
            Exit::Signal(Signal::SIGKILL) => (
                Outcome::Crash,
                "killed from outside, as when the system runs out of memory (SIGKILL)".into(),
            ),
            Exit::Signal(Signal::SIGSEGV) => {
                (Outcome::Crash, "segmentation fault (SIGSEGV)".into())
            }
            Exit::Signal(signal) => (Outcome::Crash, format!("killed by {signal}")),
            Exit::Code(code) => (Outcome::Crash, format!("exited with status {code}")),
        };
        Self {
            stack,
            location: parser_place(printed),
            ..Self::new(outcome, stage, &message, &stack::without_frames(printed))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diagnostic_loses_its_preamble() {
        let failure = Failure::diagnostic(
            Stage::Codegen,
            "<unknown>:0:0: in function k void (ptr addrspace(1), i32): unsupported call to function f",
        );
        assert_eq!(
            (
                &*failure.message,
                failure.function.as_deref(),
                failure.location
            ),
            ("unsupported call to function f", Some("k"), None)
        );
        let failure = Failure::diagnostic(
            Stage::Codegen,
            "a.cl:3:7: local memory (9) exceeds limit (8) in function 'k'",
        );
        assert_eq!(failure.location.unwrap().to_string(), "a.cl:3:7");
        assert_eq!(failure.function.as_deref(), Some("k"));
    }

    #[test]
    fn an_assertion_is_the_message() {
        let printed =
            "llc: /src/SSAUpdater.cpp:71: void llvm::f(): Assertion `V && \"no value\"' failed.\n";
        let failure = Failure::death(
            Stage::Codegen,
            Exit::Signal(Signal::SIGABRT),
            Limits::QUERY,
            printed,
        );
        assert_eq!(
            (failure.outcome, &*failure.message),
            (Outcome::Crash, "Assertion `V && \"no value\"' failed")
        );
    }

    #[test]
    fn a_crash_of_the_parser_has_a_place() {
        let dump = "Stack dump:\n1.\tk.cl:3:15: current parser token '~'\n";
        assert_eq!(parser_place(dump).unwrap().to_string(), "k.cl:3:15");
        let later = format!("{dump}2.\tk.cl:1:13: LLVM IR generation of declaration 'k'\n");
        assert_eq!(parser_place(&later), None);
    }
}
