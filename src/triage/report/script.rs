//! `repro.sh`, and the run of it that tells whether it shows the failure.

use anyhow::{Context, Result};

use super::case::Case;
use super::one_line;
use crate::failure::Outcome;
use crate::oracle::shell_words;
use crate::output;
use crate::triage::Finding;
use crate::worker::{Cancel, Exit, Limits, Program};

pub(super) fn script(case: &Case, finding: &Finding, limits: Limits) -> String {
    let command = &case.command;
    let variable = case.tool().to_uppercase();
    let limit = match finding.symptom.outcome {
        Outcome::Hang => format!(
            "# It would never end, so it gets this many seconds of processor time.\nulimit -t {}\n",
            limits.time.as_secs().clamp(2, 10)
        ),
        Outcome::OutOfMemory => limits
            .memory
            .map(|bytes| format!("ulimit -d {}\n", bytes >> 10))
            .unwrap_or_default(),
        _ => String::new(),
    };
    format!(
        "#!/bin/sh\n# {}\n# It fails while the bug is there. Set {variable} to try another build.\ncd \"$(dirname \"$0\")\" || exit 2\n\
         [ -n \"${{{variable}:-}}\" ] || {variable}={}\n{limit}\"${variable}\" {}\n",
        one_line(&finding.failure.to_string()),
        shell_words(&command[..1]),
        shell_words(&command[1..]),
    )
}

/// Runs the script; `None` if it shows the failure, else what it does instead.
pub(super) fn prove(
    case: &Case,
    finding: &Finding,
    limits: Limits,
    cancel: &Cancel,
) -> Result<Option<String>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    output::write(&folder.path().join(case.name), case.content.as_ref())?;
    output::write_script(
        &folder.path().join("repro.sh"),
        &script(case, finding, limits),
    )?;
    let mut program = Program::new(["sh".into(), folder.path().join("repro.sh")]);
    program.environment = vec![
        ("LLVM_DISABLE_SYMBOLIZATION".into(), "1".into()),
        (case.tool().to_uppercase(), String::new()),
    ];
    let (ended, log) = program.run(
        Limits {
            time: limits.time * 2 + Limits::QUERY.time,
            memory: None,
        },
        cancel,
    )?;
    let symptom = &finding.symptom;
    // Addresses and names in the message differ from run to run; its longest plain stretch does not.
    let words = symptom
        .message
        .split(|letter: char| !letter.is_ascii_alphabetic() && letter != ' ')
        .max_by_key(|part| part.len())
        .unwrap_or_default();
    let shows = match (symptom.outcome, ended.exit) {
        (_, Exit::Code(0)) => false,
        (Outcome::Hang, exit) => matches!(exit, Exit::Code(137 | 152) | Exit::Signal(_)),
        (Outcome::Crash, exit) => {
            log.contains("Stack dump") || matches!(exit, Exit::Code(129..) | Exit::Signal(_))
        }
        (Outcome::OutOfMemory, _) => log.contains("out of memory") || log.contains("bad_alloc"),
        _ => log.contains(words.trim()),
    };
    let said = log
        .lines()
        .next()
        .map(|line| format!(": {line}"))
        .unwrap_or_default();
    Ok((!shows).then(|| {
        format!(
            "repro.sh does not show the failure; it ended with {:?}{said}",
            ended.exit
        )
    }))
}
