//! The case as a test for LLVM's own suite, which passes once the bug is mended.

use super::case::Case;
use super::one_line;
use crate::oracle::shell_words;
use crate::triage::Finding;

/// `END.` stops lit, so that no line of a stranger's input is taken for a command.
pub(super) fn lit_test(case: &Case, text: &str, finding: &Finding) -> String {
    let comment = match case.name {
        "repro.cl" => "//",
        "repro.mir" => "#",
        _ => ";",
    };
    let command = &case.command;
    let program = if case.tool() == "clang" {
        "%clang"
    } else {
        case.tool()
    };
    let word = |word: &String| {
        if word == case.name {
            "%s".into()
        } else {
            one_line(&shell_words(std::slice::from_ref(word))).replace('%', "%%")
        }
    };
    let arguments: Vec<String> = command[1..].iter().map(word).collect();
    let what = one_line(&finding.signature);
    format!(
        "{comment} RUN: {program} {}\n{comment} END.\n{comment} This must compile. It gave: {what}\n\n{text}",
        arguments.join(" ")
    )
}
