//! `phiscope diff --part`: where two compiles part.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::builder::styling::Style;
use serde_json::json;

use super::pairs::{Pair, say_notes};
use super::table::{self, Cell};
use super::{Args, FAINT, Look, NOTICE, SIDES, STRONG, lines};
use crate::analysis::pressure;
use crate::cli::place::CompileFailed;
use crate::cli::{Status, print};
use crate::diff::parting::registers::{self, Counts, Gap};
use crate::diff::parting::{Ladder, Parting, Rung, Verdict};
use crate::diff::{Class, Classes, Diff, sides};
use crate::failure::worst;
use crate::step::Stage;
use crate::trace::{Trace, Watch};
use crate::worker::Cancel;

struct Climb {
    ladder: Ladder,
    verdicts: Vec<Verdict>,
    parting: Parting,
    gap: Option<Gap>,
    /// After each rung, where the back ends make the gap.
    peaks: Vec<Option<Counts>>,
}

pub fn run(
    out: &mut impl Write,
    pair: &Pair,
    args: &Args,
    look: &Look,
    json: bool,
) -> Result<Status> {
    let cancel = Cancel::new();
    let variants = pair.variants(args, Stage::Asm)?;
    let labels = sides::labels(variants.each_ref());
    let traces = variants.map(|variant| Trace::start(variant.into(), Watch::ALL));
    say_notes(traces.iter());
    let mut failed = false;
    for (trace, label) in traces.iter().zip(&labels) {
        trace.wait(&cancel)?;
        if let Some(failure) = worst(&trace.index().failures) {
            if failure.stage <= Stage::Ir {
                return Err(CompileFailed(format!("{label}: {failure}")).into());
            }
            print::say(format_args!("{label}: {failure}"));
            failed = true;
        }
    }

    let traces = traces.each_ref();
    let mut climbs = Vec::new();
    let functions = functions(traces, args)?;
    for function in &functions {
        let climb = climb(traces, function, look.shown, functions.len() == 1, &cancel);
        climbs.push(climb.with_context(|| format!("while following {function}"))?);
    }
    match &climbs[..] {
        _ if json => {
            for climb in climbs.iter().filter(|it| it.parting.first.is_some()) {
                print::json(out, &object(climb))?;
            }
        }
        [climb] => in_full(out, climb, traces, &labels, args, look)?,
        _ => {
            let titles = [
                "function",
                "first differs after",
                "differs for good after",
                "in the class code, after",
            ];
            let mut rows = vec![Vec::from_iter(
                titles.map(|title| (title.to_owned(), STRONG)),
            )];
            for Climb {
                ladder, parting, ..
            } in &climbs
            {
                let place = |at: Option<usize>| {
                    at.map_or(("never".into(), FAINT), |at| {
                        (ladder.rungs[at].place(), Style::new())
                    })
                };
                rows.push(vec![
                    (ladder.function.to_string(), Style::new()),
                    place(parting.first),
                    place(parting.lasting),
                    place(parting.in_code),
                ]);
            }
            table::aligned(out, &rows, look)?;
            writeln!(
                out,
                "\nSteps are numbered in {}, then in {}. --function shows one function's passes side by side.",
                labels[0], labels[1]
            )?;
        }
    }
    Ok(Status::finding_if(
        failed || climbs.iter().any(|it| it.parting.lasting.is_some()),
    ))
}

/// The one asked for; else those in which a compile failed; else the kernels; else all.
fn functions(traces: [&Trace; 2], args: &Args) -> Result<Vec<Arc<str>>> {
    let [a, b] = traces.map(Trace::index);
    if let Some(name) = &args.function {
        a.check_function(name).or_else(|_| b.check_function(name))?;
        return Ok(vec![name.as_str().into()]);
    }
    let failed = [&a, &b]
        .into_iter()
        .filter_map(|index| worst(&index.failures)?.function.clone());
    let shared = || {
        b.functions
            .iter()
            .filter(|it| a.function(&it.name).is_some())
    };
    let choices: [Vec<Arc<str>>; 3] = [
        failed
            .filter(|name| shared().any(|it| it.name == *name))
            .collect(),
        shared()
            .filter(|it| it.kernel)
            .map(|it| it.name.clone())
            .collect(),
        shared().map(|it| it.name.clone()).collect(),
    ];
    let mut names = choices
        .into_iter()
        .find(|names| !names.is_empty())
        .context("the two sides have no function in common")?;
    names.dedup();
    Ok(names)
}

/// Code that still differs when the middle end is done has parted. The back end is then followed
/// only if it makes a gap in registers, and that is looked into only if `closely`.
fn climb(
    traces: [&Trace; 2],
    function: &str,
    shown: Classes,
    closely: bool,
    cancel: &Cancel,
) -> Result<Climb> {
    let ladder = Ladder::new(traces, function);
    let gap = closely
        .then(|| ladder.gap(traces, cancel))
        .transpose()?
        .flatten();
    let for_peaks = gap.as_ref().is_some_and(|gap| gap.rung().is_none());
    let back_end = ladder.back_end();
    let (mut verdicts, mut peaks, mut parted) = (Vec::new(), Vec::new(), false);
    ladder.climb(traces, cancel, |verdict, code| {
        if for_peaks {
            peaks.push(code.map_or(peaks.last().copied().flatten(), registers::peaks));
        }
        if !parted {
            verdicts.push(verdict);
            parted = verdicts.len() == back_end
                && verdict.differs(shown.within(Class::Code.into())) == Some(true);
        }
        !parted || for_peaks
    })?;
    Ok(Climb {
        parting: Parting::of(&verdicts, shown),
        ladder,
        verdicts,
        gap,
        peaks,
    })
}

fn object(climb: &Climb) -> serde_json::Value {
    let point = |at: usize| {
        let rung = &climb.ladder.rungs[at];
        json!({
            "stage": rung.run().stage,
            "pass": rung.run().pass.name,
            "steps": rung.runs.each_ref().map(|run| Some(run.as_ref()?.step)),
            "presence": rung.presence.to_string(),
        })
    };
    let vgprs = climb.gap.as_ref().map(|gap| {
        let made = gap.rung().or_else(|| pressure::opening(&climb.peaks));
        json!({ "counts": gap.in_the_end, "opens": made.map(point) })
    });
    json!({
        "function": climb.ladder.function,
        "vgprs": vgprs,
        "first": climb.parting.first.map(point),
        "lasting": climb.parting.lasting.map(point),
        "code": climb.parting.in_code.map(point),
    })
}

fn in_full(
    out: &mut impl Write,
    climb: &Climb,
    traces: [&Trace; 2],
    labels: &[String; 2],
    args: &Args,
    look: &Look,
) -> Result<()> {
    let Climb {
        ladder,
        verdicts,
        parting,
        gap,
        peaks,
    } = climb;
    let mut rows = vec![Vec::from_iter(
        ["", &labels[0], "", "", &labels[1], "the code afterwards"]
            .map(|it| (it.to_owned(), STRONG)),
    )];
    let mut quiet = 0;
    for (at, rung) in ladder.rungs.iter().enumerate() {
        let verdict = verdicts.get(at).copied();
        let is_news =
            verdict.is_some() && verdict != at.checked_sub(1).map(|before| verdicts[before]);
        let died = rung.runs.iter().flatten().any(|run| run.died);
        if !(died || is_news || verdict.is_some() && rung.matters()) {
            quiet += 1;
            continue;
        }
        let mut row = cells(rung, 0);
        row.push((rung.presence.sign().into(), NOTICE));
        row.extend(cells(rung, 1));
        row.push(match verdict.filter(|_| is_news) {
            Some(Verdict::Compared(tally)) if tally.classes().intersects(look.shown) => {
                (tally.by_class(look.shown), NOTICE)
            }
            Some(Verdict::Compared(_)) => ("same".into(), SIDES[1]),
            Some(Verdict::Incomparable) => ("not comparable".into(), FAINT),
            None => Cell::default(),
        });
        rows.push(row);
    }
    if !args.summary {
        table::aligned(out, &rows, look)?;
        let legend = format!(
            "* changed the code, ! died, + added, - removed, ~ moved; {quiet} more steps are left out\n"
        );
        writeln!(out, "{}", look.paint(FAINT, &legend))?;
    }

    let (name, mut answer) = (&ladder.function, ladder.answer(*parting));
    if parting
        .first
        .is_some_and(|first| ladder.rungs[first].run().stage == Stage::Ir)
        && !args.same_ir
    {
        answer += "\nThe front ends or libraries already differ; --same-ir takes them out of the picture.";
    }
    let gap = gap.as_ref().map(|gap| ladder.about_gap(gap));
    answer.extend(
        gap.into_iter()
            .chain(ladder.about_peaks(peaks))
            .map(|sentence| format!("\n{sentence}")),
    );
    writeln!(out, "{}", look.paint(STRONG, &answer))?;

    if let Some(rung) = parting.answer().filter(|_| !args.summary) {
        let [a, b] = ladder.listings(traces, rung, &Cancel::new())?;
        let title = format!("{name} after {}", ladder.rungs[rung].run().pass.name);
        for section in Diff::new(&a, &b)
            .sections
            .iter()
            .filter(|it| it.differs(look.shown))
        {
            write!(
                out,
                "{}",
                lines::of_rows(&section.rows, [&a, &b], &title, true, look)
            )?;
        }
    }
    Ok(())
}

fn cells(rung: &Rung, side: usize) -> Vec<Cell> {
    let Some(run) = &rung.runs[side] else {
        return vec![Cell::default(); 2];
    };
    let (mark, style) = match (run.died, run.changed) {
        (true, _) => (" !", SIDES[0].bold()),
        (_, true) => (" *", Style::new()),
        _ => ("", FAINT),
    };
    vec![
        (run.step.to_string(), FAINT),
        (format!("{}{mark}", run.pass.name), style),
    ]
}
