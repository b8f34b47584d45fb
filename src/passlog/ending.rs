//! How the compiler died, from what follows its last dump.

use std::sync::LazyLock;

use regex::Regex;

use crate::failure::{Failure, Outcome, stack};
use crate::step::Stage;
use crate::worker::{Exit, Limits};

pub(super) struct Death {
    pub failure: Failure,
    /// The title or name of the pass that LLVM's stack dump says was running, and whether it is a legacy one.
    pub pass: Option<(String, bool)>,
}

pub(super) fn death(stage: Stage, printed: &str) -> Option<Death> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?m)^(?:LLVM ERROR: |(?:\S+: )?fatal error: error in backend: )((?s:.*?))(?:^PLEASE |^Stack dump|\z)",
            r"(?m)^(?:PLEASE submit|Stack dump:|UNREACHABLE executed|Segmentation fault|.*: Assertion .* failed)",
            r#"(?m)Running pass (?<quote>['"])(?<pass>.+?)['"] on (?:function ['"]@?(?<function>.+)['"])?"#,
        ]
        .map(|pattern| Regex::new(pattern).expect("a fixed pattern"))
    });
    let [fatal, crash, running] = &*PATTERNS;
    let mut failure = match fatal.captures(printed) {
        Some(reason) => Failure {
            stack: stack::parse(printed),
            ..Failure::fatal(stage, &reason[1], printed.trim_start())
        },
        None => {
            let mut failure = Failure::death(
                stage,
                Exit::Code(0),
                Limits::QUERY,
                &printed[crash.find(printed)?.start()..],
            );
            if failure.outcome == Outcome::Crash && failure.message.starts_with("exited with") {
                failure.message =
                    "the compiler crashed; the log does not say by which signal".into();
            }
            failure
        }
    };
    let passes: Vec<_> = running.captures_iter(printed).collect();
    let function = passes.iter().rev().find_map(|pass| pass.name("function"));
    failure.function = function
        .map(|name| name.as_str().into())
        .or(failure.function);
    let pass = passes.last().map(|pass| {
        let legacy = &pass["quote"] == "'";
        // The new manager gives a pass's options after its name.
        let name = pass["pass"]
            .split(|c| c == '<' && !legacy)
            .next()
            .unwrap_or_default();
        (name.to_owned(), legacy)
    });
    Some(Death { failure, pass })
}
