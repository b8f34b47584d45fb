//! `phiscope steps`.

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::{Status, print};
use crate::input::Input;
use crate::printable::printable;
use crate::step::{Scope, Stage, Step, StepId};
use crate::trace::{Trace, Watch};
use crate::variant::Options;
use crate::worker::Cancel;

/// List the steps of a compile: each run of each pass
#[derive(clap::Args)]
#[command(
    after_help = "A step that changed the code is marked *. On MIR the mark is LLVM's own word, which misses some changes; \
    such a step is marked ? until --function or --exact has its text compared.\n\n\
    Examples:\n  phiscope steps kernel.cl --changed --function shade\n  phiscope steps kernel.ll --json | jq 'select(.seconds > 0.1)'"
)]
pub struct Args {
    /// Source, IR, bitcode or MIR, or a name from `phiscope list`; - for standard input
    file: PathBuf,
    /// Only the steps that changed the code
    #[arg(long)]
    changed: bool,
    /// Only the steps that concern this function, with exact marks
    #[arg(long, value_name = "F")]
    function: Option<String>,
    /// Compare the MIR before and after every step, which is many times slower
    #[arg(long)]
    exact: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Row<'a> {
    index: StepId,
    stage: Stage,
    pass: &'a str,
    title: &'a str,
    function: Option<&'a str>,
    changed: bool,
    exact: bool,
    machine: bool,
    analysis: bool,
    seconds: f64,
    /// The loop or region.
    on: Option<&'a str>,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let variant = args
        .options
        .viewing()
        .ending_at(Stage::Asm)?
        .variant(&Arc::new(Input::read(&args.file)?))?;
    let function = args.function.as_deref();
    let (trace, cancel) = (
        Trace::start(
            variant.into(),
            Watch {
                marks: true,
                checkpoints: function.is_some(),
            },
        ),
        Cancel::new(),
    );
    trace.wait(&cancel)?;
    match function {
        Some(name) if !trace.index().functions.is_empty() => {
            trace.index().check_function(name)?;
            trace.settle(name, &cancel)?;
        }
        _ => trace.settle_steps(&|step| args.exact || !step.machine, &cancel)?,
    }

    let index = trace.index();
    let mut out = BufWriter::new(stdout().lock());
    for (id, step) in index
        .numbered_steps()
        .filter(|(_, step)| function.is_none_or(|name| step.concerns(name)))
    {
        let row = row(id, step, function);
        // The step that died changed nothing that can be seen, but it is the one that matters.
        let died = id.index() >= index.ended;
        if args.changed && !row.changed && (json || !died) {
            continue;
        }
        if json {
            print::json(&mut out, &row)?;
            continue;
        }
        let mark = if died {
            '!'
        } else if row.changed {
            '*'
        } else if row.exact {
            ' '
        } else {
            '?'
        };
        let on = row.on.map(|part| format!(" ({part})")).unwrap_or_default();
        // A log does not tell.
        let time = match trace.variant().is_recorded() {
            true => String::new(),
            false => format!("{:>9.2} ms", row.seconds * 1e3),
        };
        let line = format!(
            "{:>6} {mark} {:<7} {:<34} {time}  {}{on}",
            id.0,
            row.stage,
            row.pass,
            row.function.unwrap_or("")
        );
        writeln!(out, "{}", printable(line.trim_end()))?;
    }
    out.flush()?;
    print::report(&index);
    Ok(Status::finding_if(!index.failures.is_empty()))
}

fn row<'a>(index: StepId, step: &'a Step, function: Option<&str>) -> Row<'a> {
    Row {
        index,
        stage: step.stage,
        pass: &step.pass.name,
        title: &step.pass.title,
        function: step.function.as_deref(),
        changed: function
            .filter(|_| step.stage != Stage::Pp)
            .map_or(step.changed, |name| step.may_have_changed(name)),
        exact: step.exact,
        machine: step.machine,
        analysis: step.pass.analysis,
        seconds: step.time.as_secs_f64(),
        on: if let Scope::Loop(part) | Scope::Region(part) = &step.scope {
            Some(&**part).filter(|part| !part.is_empty())
        } else {
            None
        },
    }
}
