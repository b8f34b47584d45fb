//! `report.md`, to be pasted into LLVM's bug tracker.

use super::case::Case;
use super::one_line;
use crate::failure::stack;
use crate::oracle::shell_words;
use crate::printable::printable;
use crate::step::Stage;
use crate::trace::Trace;
use crate::triage::{Finding, involved};
use crate::worker::Cancel;

/// The most lines of code that go into the Markdown.
const QUOTED_LINES: usize = 120;

/// In a fence that the text cannot close.
fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(
        text.split(|letter| letter != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    format!(
        "{fence}{language}\n{}\n{fence}\n",
        printable(text.trim_end())
    )
}

/// Text that Markdown shows as it is.
fn code_span(text: &str) -> String {
    format!("`{}`", one_line(text).replace('`', "'"))
}

pub(super) fn markdown(trace: &Trace, finding: &Finding, case: &Case, cancel: &Cancel) -> String {
    let (variant, failure) = (trace.variant(), &finding.failure);
    let area = match variant.target.architecture() {
        _ if failure.stage <= Stage::Ir => "clang".to_owned(),
        "amdgcn" | "r600" => "AMDGPU".to_owned(),
        other => other.to_uppercase(),
    };
    let mut text = format!("# [{area}] {}\n\n", code_span(&finding.signature));
    let pass = failure
        .pass
        .as_ref()
        .map(|pass| format!("{} ({})", code_span(&pass.name), code_span(&pass.title)));
    let facts = [
        ("Version", Some(variant.toolchain.to_string())),
        (
            "Target",
            Some(code_span(
                format!("{} {}", variant.target.triple, variant.target.cpu).trim_end(),
            )),
        ),
        ("Pass", pass),
        ("Function", failure.function.as_deref().map(code_span)),
        ("Instruction", finding.instruction.as_deref().map(code_span)),
    ];
    text.extend(
        facts
            .iter()
            .filter_map(|(name, fact)| Some(format!("- {name}: {}\n", fact.as_ref()?))),
    );
    text += &format!(
        "\n## To reproduce\n\n{}\n",
        fenced("sh", &shell_words(&case.command))
    );
    match std::str::from_utf8(&case.content)
        .ok()
        .filter(|code| code.lines().count() <= QUOTED_LINES)
    {
        Some(code) => {
            text += &format!(
                "`{}`:\n\n{}",
                case.name,
                fenced(if case.name == "repro.cl" { "c" } else { "llvm" }, code)
            )
        }
        None => text += &format!("`{}` is attached.\n", case.name),
    }
    let said: Vec<&str> = failure.detail.lines().take(40).collect();
    text += &format!(
        "\n## What happens\n\n{}",
        fenced(
            "",
            &if said.is_empty() {
                failure.message.clone()
            } else {
                said.join("\n")
            }
        )
    );
    let shapes = involved(trace, finding, cancel)
        .map(|involved| involved.sentences())
        .unwrap_or_default();
    if !finding.remarks.is_empty() || !shapes.is_empty() {
        text += &format!(
            "\n{}",
            fenced("", &[&finding.remarks[..], &shapes].concat().join("\n"))
        );
    }
    if !finding.symptom.stack.is_empty() {
        let mut frames = stack::lines(&finding.symptom.stack);
        frames.truncate(40);
        text += &format!(
            "\n<details><summary>Stack</summary>\n\n{}\n</details>\n",
            fenced("", &frames.join("\n"))
        );
    }
    text
}
