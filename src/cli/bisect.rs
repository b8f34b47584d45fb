//! `phiscope bisect`.

use std::fmt::Write as _;
use std::io::stdout;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use serde_json::json;

use super::{Status, print};
use crate::bisect::{Answer, Numbering, Progress, bisect_failure, bisect_output, number};
use crate::failure::Outcome;
use crate::input::{Input, Kind};
use crate::oracle::Script;
use crate::printable::printable;
use crate::step::Stage;
use crate::trace::{Trace, Watch};
use crate::triage::{Recheck, Triage, triage_of};
use crate::variant::Options;

/// Find the first step without which a failure goes away, and the passes that it needs
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope bisect kernel.cl --cpu cayman\n  phiscope bisect kernel.cl --until asm --test 'grep -q scratch_store'"
)]
pub struct Args {
    /// OpenCL C, LLVM IR, bitcode or MIR
    file: PathBuf,
    /// Your own test, as for llvm-reduce: it gets a file's name, and exits with 0 if the problem shows.
    /// The file is the IR after the middle end if there is one, else the assembly; --until changes that
    #[arg(long, value_name = "CMD", conflicts_with = "launch")]
    test: Option<String>,
    #[command(flatten)]
    launched: super::wrong::Launched,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let cancel = super::interruptible();
    let input = Arc::new(Input::read(&args.file)?);
    let tested = if input.kind == Kind::Source || args.options.passes.is_some() {
        Stage::Opt
    } else {
        Stage::Asm
    };
    let options = if args.test.is_some() {
        args.options.ending_at(tested)?
    } else {
        args.options.clone()
    };
    let subject = args.launched.subject(&args.file, &options)?;
    let variant = match &subject {
        Some(subject) => subject.variant.clone(),
        None => Arc::new(options.variant(&input)?),
    };
    variant
        .notes
        .iter()
        .for_each(|note| print::say(format_args!("note: {note}")));
    let bar = ProgressBar::new_spinner().with_message("compiling");
    bar.enable_steady_tick(Duration::from_millis(100));
    // The list of passes takes longer than the step, which is therefore printed first.
    let (heading, told) = (OnceLock::new(), AtomicBool::new(false));
    let tell = |progress| match progress {
        Progress::Doing(what) => bar.set_message(what),
        Progress::Between(low, high) => bar.set_message(format!(
            "between steps {} and {}",
            number(low),
            number(high)
        )),
        Progress::Found(answer) => {
            if let Some(what) = heading.get().filter(|_| !json) {
                let opening = format!("{what}\n{}", paragraphs([answer.verdict()]));
                told.store(
                    bar.suspend(|| print::text(&printable(&opening))).is_ok(),
                    Relaxed,
                );
            }
        }
    };

    let (mut wrong, mut numbering) = (None, None);
    let Triage { trace, finding, .. } = match subject
        .map(|subject| args.launched.examine(&subject, &options, &cancel, &tell))
        .transpose()?
    {
        Some(examined) if examined.trace.index().failures.is_empty() => {
            wrong = examined.wrong;
            Triage {
                trace: examined.trace,
                involved: None,
                finding: wrong.as_ref().map(|wrong| wrong.finding.clone()),
            }
        }
        _ => {
            let trace = Trace::start(variant.clone(), Watch::TEXT);
            numbering = args
                .test
                .is_none()
                .then(|| Numbering::ahead(&trace, &cancel))
                .flatten();
            triage_of(trace, Recheck::IfSmall, &cancel)?
        }
    };
    let found = match (&args.test, &finding, trace.output()) {
        _ if wrong.is_some() => wrong
            .as_ref()
            .map(|wrong| (Outcome::WrongResult, String::new(), wrong.answer.clone())),
        (None, Some(finding), _) => Some((
            finding.failure.outcome,
            heading.get_or_init(|| finding.failure.to_string()).clone(),
            bisect_failure(&trace, finding, numbering, &cancel, &tell)?,
        )),
        (Some(_), Some(finding), _) => bail!(
            "the test has nothing to look at, since the compile fails ({}); leave --test out to bisect that",
            finding.failure
        ),
        (Some(command), None, Some(output)) => {
            let ending = match variant.until {
                Stage::Obj => "o",
                Stage::Asm => "s",
                Stage::Codegen => "mir",
                _ => "ll",
            };
            let script = Script::new(command, &format!("candidate.{ending}"), variant.timeout);
            let answer = script
                .accepts(&output, &cancel)?
                .then(|| bisect_output(&trace, &script, &cancel, &tell))
                .transpose()?;
            answer.map(|answer| {
                (
                    Outcome::WrongResult,
                    "the test finds its problem".into(),
                    answer,
                )
            })
        }
        _ => None,
    };
    bar.finish_and_clear();

    let (outcome, what, answer) = found.unwrap_or((Outcome::Ok, String::new(), Answer::default()));
    if json {
        let step = answer.step.as_ref();
        let row = json!({
            "outcome": outcome,
            "pass": step.map(|(_, step)| &step.pass.name),
            "title": step.map(|(_, step)| &step.pass.title),
            "function": step.and_then(|(_, step)| step.function.as_deref()),
            "step": step.and_then(|(id, _)| *id),
            "needed": answer.needed,
            "optional": answer.optional,
            "passes": answer.passes,
            "limit": answer.limit.map(|(_, limit)| limit),
            "signature": finding.as_ref().map(|finding| &finding.signature),
            "hidden": answer.hidden.as_ref().map(|(first, last, by)| json!({ "first": first, "last": last, "by": by })),
            "callee": answer.callee,
            "remarks": answer.remarks,
        });
        print::json(&mut stdout(), &row)?;
    } else {
        print::text(&printable(&if outcome == Outcome::Ok {
            "ok\n".into()
        } else if let Some(wrong) = &wrong {
            wrong.story(&trace)
        } else {
            let needs = ("Passes that it needs:".into(), answer.needs().join("\n"));
            let rest = paragraphs([needs].into_iter().chain(answer.check(&trace)));
            match told.load(Relaxed) {
                true => rest,
                false => format!("{what}\n{}{rest}", paragraphs([answer.verdict()])),
            }
        }))?;
    }
    if outcome == Outcome::Ok {
        bail!(
            "{} does not fail ({variant}), so there is nothing to bisect",
            input.name()
        );
    }
    Ok(Status::Well)
}

/// Each is a lead, and lines to indent below it.
fn paragraphs(all: impl IntoIterator<Item = (String, String)>) -> String {
    let mut text = String::new();
    for (lead, body) in all {
        let _ = writeln!(text, "\n{lead}");
        text.extend(body.lines().map(|line| format!("    {line}\n")));
    }
    text
}
