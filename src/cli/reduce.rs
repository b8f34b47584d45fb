//! `phiscope reduce`.

use std::io::stdout;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use serde_json::json;

use super::{Status as Exit, print};
use crate::input::{Input, Kind};
use crate::oracle::Script;
use crate::output;
use crate::printable::printable;
use crate::reduce::{Goal, Reduced, Status, reduce, reduce_result};
use crate::triage::{Recheck, triage};
use crate::variant::Options;
use crate::worker::Cancelled;

/// Minimise a failing kernel; the failure's signature is the test
#[derive(clap::Args)]
#[command(
    after_help = "OUT always holds the best result so far, so Ctrl-C loses nothing, and a new run can start from it.\n\n\
    Examples:\n  phiscope reduce kernel.cl --cpu cayman -o small.ll\n  phiscope reduce kernel.cl --cpu cayman -o small.cl\n  phiscope reduce big.bc --test ./interesting.sh -o small.ll"
)]
pub struct Args {
    /// OpenCL C, LLVM IR, bitcode or MIR
    file: PathBuf,
    /// The result: source if the name ends in .cl or the front end is what fails, else IR
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Your own test, as for llvm-reduce: it gets a file's name, and exits with 0 if the problem shows
    #[arg(long, value_name = "CMD", conflicts_with = "launch")]
    test: Option<String>,
    #[command(flatten)]
    launched: super::wrong::Launched,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: &Args, json: bool) -> Result<Exit> {
    let (cancel, started) = (super::interruptible(), Instant::now());
    let input = Arc::new(Input::read(&args.file)?);
    output::check(&args.output, &args.file)?;
    let subject = args.launched.subject(&args.file, &args.options)?;
    let variant = match &subject {
        Some(subject) => subject.variant.clone(),
        None => Arc::new(args.options.variant(&input)?),
    };
    variant
        .notes
        .iter()
        .for_each(|note| print::say(format_args!("note: {note}")));
    let bar = ProgressBar::new_spinner().with_message("compiling");
    bar.enable_steady_tick(Duration::from_millis(100));
    let last: Mutex<Option<(Instant, String)>> = Mutex::default();
    let tell = |status: &Status| {
        let mut last = last.lock().expect("no holder panics");
        if !status.best.is_empty()
            && last
                .as_ref()
                .is_none_or(|(when, _)| when.elapsed().as_millis() > 50)
        {
            let line = format!("{} {status}", chart(status));
            bar.set_message(format!("{line}; {}", status.doing));
            *last = Some((Instant::now(), line));
        }
    };

    let mut signature = None;
    let result = if let Some(subject) = &subject {
        args.launched
            .launch
            .iter()
            .chain([&variant.input.path])
            .try_for_each(|input| output::check(&args.output, input))?;
        let examined = args
            .launched
            .examine(subject, &args.options, &cancel, &|_| {})?;
        let Some(wrong) = &examined.wrong else {
            bail!(
                "{} gives no wrong result ({variant}), so there is nothing to reduce; if its compile fails, leave --launch out",
                input.name()
            )
        };
        signature = Some(wrong.finding.signature.clone());
        reduce_result(
            subject,
            &examined.trace,
            wrong,
            &args.output,
            &args.launched.plan(&args.options, &cancel),
            &tell,
        )
    } else if let Some(command) = &args.test {
        let ending = match input.kind {
            Kind::Mir => "mir",
            _ if args.output.extension().is_some_and(|ending| ending == "cl") => "cl",
            _ => "ll",
        };
        reduce(
            Goal::Script(
                &variant,
                &Script::new(command, &format!("candidate.{ending}"), variant.timeout),
            ),
            &args.output,
            &cancel,
            &tell,
        )
    } else {
        let done = triage(variant.clone(), Recheck::IfSmall, &cancel)?;
        let Some(finding) = &done.finding else {
            bail!(
                "{} does not fail ({variant}), so there is nothing to reduce",
                input.name()
            )
        };
        bar.suspend(|| print::say(format_args!("reducing for: {}", finding.signature)));
        signature = Some(finding.signature.clone());
        reduce(
            Goal::Failure(&done.trace, finding),
            &args.output,
            &cancel,
            &tell,
        )
    };
    bar.finish_and_clear();
    if let (Err(error), Some((_, line))) = (&result, &*last.lock().expect("no holder panics"))
        && error.is::<Cancelled>()
    {
        print::say(format_args!(
            "stopped at {line}; {} holds the best so far",
            args.output.display()
        ));
    }

    let reduced = result?;
    let checked = reduced.command_title();
    let Reduced {
        status,
        command,
        doubt,
        remarks,
    } = reduced;
    let seconds = started.elapsed().as_secs_f64();
    if json {
        let row = json!({
            "file": input.name(), "output": args.output, "signature": signature, "unit": status.unit, "from": status.first_size(), "to": status.size(),
            "tests": status.tests, "seconds": seconds, "command": command, "confirmed": doubt.is_none(), "remarks": remarks, "sizes": status.sizes.iter().map(|(when, size)| (when.as_secs_f64(), size)).collect::<Vec<_>>(),
        });
        print::json(&mut stdout(), &row)?;
    } else {
        let mut text = format!(
            "{}: {} → {} {}, in {seconds:.1} s and {} tests\n",
            args.output.display(),
            status.first_size(),
            status.size(),
            status.unit,
            status.tests
        );
        text.extend(remarks.iter().map(|remark| format!("note: {remark}\n")));
        text.extend(command.map(|command| format!("{checked}:\n    {command}\n")));
        print::text(&printable(&text))?;
    }
    match doubt {
        Some(doubt) => bail!("{doubt}"),
        None => Ok(Exit::Well),
    }
}

/// Size over time, on a logarithmic scale.
fn chart(status: &Status) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let heights = status.heights(16).into_iter();
    heights
        .map(|height| BARS[(height * 7.0) as usize])
        .collect()
}
