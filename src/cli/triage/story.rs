//! One compile's failure, told at length.

use std::fmt::Write as _;

use crate::failure::stack;
use crate::oracle::Recipe;
use crate::step::Stage;
use crate::triage::{Finding, Triage, involved, symbolise};
use crate::variant::shell_line;
use crate::worker::Cancel;

const MOST_CODE: usize = 30;

/// The first lines of `text`, indented.
fn excerpt(text: &str, most: usize) -> String {
    let count = text.trim().lines().count();
    let more = (count > most).then(|| format!("… and {} more lines", count - most));
    text.trim()
        .lines()
        .take(most)
        .chain(more.as_deref())
        .map(|line| format!("    {}\n", line.chars().take(200).collect::<String>()))
        .collect()
}

/// `code` from a little before the line that has `instruction`, if an excerpt would not reach that.
fn leading_to(instruction: Option<&str>, code: &str) -> String {
    let found = instruction.and_then(|quoted| code.lines().position(|line| line.contains(quoted)));
    match found.filter(|&line| line >= MOST_CODE) {
        Some(line) => {
            let skipped = line - MOST_CODE / 2;
            let rest = Vec::from_iter(code.lines().skip(skipped)).join("\n");
            format!("… {skipped} lines, and then\n{rest}")
        }
        None => code.into(),
    }
}

/// All that is known of one compile.
pub fn tell(triage: &mut Triage, cancel: &Cancel) -> String {
    let (trace, variant) = (&triage.trace, triage.trace.variant());
    let mut text = format!("{}: {variant}\n", variant.input.name());
    let Some(finding) = &mut triage.finding else {
        return text + &format!("ok, to the end of the stage {}\n", variant.until);
    };
    symbolise(&variant.toolchain, &mut finding.symptom.stack, cancel);
    let Finding {
        failure, symptom, ..
    } = &*finding;
    let _ = writeln!(text, "\n{}: {}\n", failure.outcome, failure.message);
    for (name, fact) in finding.facts() {
        let _ = writeln!(text, "  {name:<12} {fact}");
    }

    let in_source = failure.stage <= Stage::Ir;
    let said = if failure.is_source_error() {
        trace.index().log.clone()
    } else {
        failure.detail.clone()
    };
    let frames = stack::lines(&symptom.stack);
    // A recursion is what there is to see, however deep it lies.
    let most_frames = if frames.len() < symptom.stack.len() {
        40
    } else {
        12
    };
    let others: Vec<String> = finding
        .also
        .iter()
        .map(|(other, count)| format!("{count} × {other}"))
        .collect();
    let involved = triage
        .involved
        .take()
        .or_else(|| involved(trace, finding, cancel).ok())
        .filter(|_| !in_source && failure.step.is_some());
    let step = failure.step.map_or(0, |step| step.0);
    let only = failure
        .function
        .as_ref()
        .map(|name| format!(" {}", shell_line(["--function", name])))
        .unwrap_or_default();
    let sections = [
        ("Also".to_owned(), others.join("\n"), 12),
        (
            "It said".to_owned(),
            if said.trim().lines().count() > 1 {
                said
            } else {
                String::new()
            },
            16,
        ),
        ("Stack".to_owned(), frames.join("\n"), most_frames),
        (
            "In the code that went in".to_owned(),
            involved
                .as_ref()
                .map(|involved| involved.sentences().join("\n"))
                .unwrap_or_default(),
            8,
        ),
        (
            format!("What went in (show --step before:{step}{only})"),
            involved
                .map(|involved| leading_to(finding.instruction.as_deref(), &involved.code))
                .unwrap_or_default(),
            MOST_CODE,
        ),
    ];
    text.extend(
        sections
            .iter()
            .filter(|(_, body, _)| !body.trim().is_empty())
            .map(|(title, body, most)| format!("\n{title}:\n{}", excerpt(body, *most))),
    );
    text + &format!(
        "\nWith stock tools (-o DIR writes a report):\n    {}\n",
        Recipe::stock_command(trace)
    )
}
