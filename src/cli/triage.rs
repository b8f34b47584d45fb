//! `phiscope triage`.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::stdout;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::{Status, print};
use crate::failure::Outcome;
use crate::input::Kind;
use crate::oracle::Recipe;
use crate::printable::printable;
use crate::triage::matrix::{self, Cell, Matrix};
use crate::triage::{Finding, Row, Triage, involved, report, symbolise};
use crate::variant::Options;
use crate::worker::Cancel;

/// Say what fails, where and why, for one compile or a matrix of them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  phiscope triage kernel.cl --cpu cayman -o report\n  \
    phiscope triage kernels/ --llvm 14,19,22 --cpu 'HD 6970,HD 7970' -O 0,2\n  \
    parallel phiscope triage --json ::: *.cl > all.jsonl; phiscope triage all.jsonl"
)]
pub struct Args {
    /// Kernels, folders of them, or what `triage --json` printed earlier
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write a report there: the input, repro.sh, a lit test and Markdown; for a matrix, a folder for each signature
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    launched: super::wrong::Launched,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: &Args, json: bool) -> Result<Status> {
    let cancel = super::interruptible();
    let files = crate::input::expand(&args.files);
    if files.is_empty() {
        bail!(
            "there is no kernel source, IR or MIR in {}",
            args.files[0].display()
        );
    }
    if args.launched.launch.is_some() {
        return args
            .launched
            .triage(&files, &args.options, args.output.as_deref(), json, &cancel);
    }
    let expected = files.len() * args.options.choices(Kind::Ir)?.len();
    let bar = if expected > 1 {
        ProgressBar::new(expected as u64)
    } else {
        ProgressBar::hidden()
    };
    bar.set_style(ProgressStyle::with_template(
        "{bar:30} {pos}/{len}, {eta} left  {wide_msg}",
    )?);
    let rows: Mutex<BTreeMap<(usize, usize), Row>> = Mutex::default();
    let reported: Mutex<Vec<String>> = Mutex::default();
    let mut story: Mutex<Option<String>> = Mutex::default();

    matrix::sweep(
        &files,
        &args.options,
        &cancel,
        &|Cell {
              order,
              row,
              mut triage,
          }| {
            if let Some(error) = row
                .more
                .error
                .as_ref()
                .filter(|_| expected == 1 && files[0] == Path::new(&row.file))
            {
                bail!("{error}");
            }
            if let Some(done) = triage.as_mut().filter(|_| expected == 1) {
                done.trace
                    .index()
                    .notes
                    .iter()
                    .for_each(|note| print::say(format_args!("note: {note}")));
                *story.lock().expect("no holder panics") = Some(if json {
                    String::new()
                } else {
                    tell(done, &cancel)
                });
            }
            if json {
                bar.suspend(|| print::json(&mut stdout().lock(), &row))?;
            } else if row.failed() && expected > 1 {
                bar.println(printable(&format!(
                    "{} on LLVM {} for {}: {}",
                    row.file,
                    row.llvm,
                    row.cpu,
                    row.signature.as_deref().unwrap_or_default()
                )));
            }
            if let Some((folder, (done, signature))) = args
                .output
                .as_ref()
                .zip(triage.as_ref().zip(row.signature.as_ref()))
            {
                let mut reported = reported.lock().expect("no holder panics");
                if !reported.contains(signature) {
                    reported.push(signature.clone());
                    let own = if expected == 1 {
                        folder.clone()
                    } else {
                        folder.join(folder_name(&row))
                    };
                    drop(reported);
                    let said = report::write(done, &own, &cancel)?.sentence(&own);
                    bar.suspend(|| print::say(said));
                }
            }
            bar.inc(1);
            rows.lock().expect("no holder panics").insert(order, row);
            Ok(())
        },
    )?;
    bar.finish_and_clear();

    let matrix = Matrix::new(rows.into_inner()?.into_values().collect());
    let errors: std::collections::BTreeSet<&String> = matrix
        .rows
        .iter()
        .filter_map(|row| row.more.error.as_ref())
        .collect();
    if !json {
        print::text(&printable(
            &story
                .get_mut()
                .expect("no holder panics")
                .take()
                .unwrap_or_else(|| table(&matrix)),
        ))?;
    }
    errors
        .iter()
        .for_each(|error| print::say(format_args!("error: {error}")));
    // That one LLVM of a list lacks a cpu is part of the answer; a file that none can take is bad input.
    let taken: std::collections::BTreeSet<&String> = matrix
        .rows
        .iter()
        .filter(|row| row.outcome.is_some())
        .map(|row| &row.file)
        .collect();
    let found = matrix.rows.iter().any(Row::failed);
    if !errors.is_empty() && (!found || matrix.rows.iter().any(|row| !taken.contains(&row.file))) {
        bail!(
            "{} of {} variants could not be compiled at all",
            matrix
                .rows
                .iter()
                .filter(|row| row.outcome.is_none())
                .count(),
            matrix.rows.len()
        );
    }
    Ok(Status::finding_if(found))
}

/// The same for the same signature, in any sweep.
pub(super) fn folder_name(row: &Row) -> String {
    let hash = row
        .signature
        .iter()
        .flat_map(|signature| signature.bytes())
        .fold(0_u32, |hash, byte| {
            hash.wrapping_mul(31).wrapping_add(byte.into())
        });
    let pass: String = row
        .pass
        .iter()
        .flat_map(|pass| pass.chars())
        .filter(|letter| letter.is_ascii_alphanumeric() || *letter == '-')
        .collect();
    format!("{}-{pass}-{hash:08x}", row.outcome.unwrap_or(Outcome::Ok))
}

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

/// All that is known of one compile.
fn tell(triage: &mut Triage, cancel: &Cancel) -> String {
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

    let in_source = failure.stage <= crate::step::Stage::Ir;
    let said = if in_source && failure.outcome == Outcome::Diagnostic {
        trace.index().log.clone()
    } else {
        failure.detail.clone()
    };
    let frames: Vec<String> = symptom.stack.iter().map(ToString::to_string).collect();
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
        .map(|name| format!(" --function {name}"))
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
        ("Stack".to_owned(), frames.join("\n"), 12),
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
                .map(|involved| involved.code.to_string())
                .unwrap_or_default(),
            30,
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

pub(super) fn table(matrix: &Matrix) -> String {
    let cell = |place: &Option<usize>| match place.map(|place| &matrix.rows[place]) {
        None => String::new(),
        Some(row) => row.cell(matrix.group_of(row)),
    };
    let all_well = |cells: &[Option<usize>]| {
        cells
            .iter()
            .flatten()
            .all(|&place| matrix.rows[place].outcome == Some(Outcome::Ok))
    };
    // In a long table, the lines on which nothing happens would bury the rest.
    let shown: Vec<_> = matrix
        .lines
        .iter()
        .filter(|(_, cells)| matrix.lines.len() <= 40 || !all_well(cells))
        .collect();
    let heading = std::iter::once(String::new())
        .chain(matrix.columns.iter().map(|column| format!("LLVM {column}")))
        .collect();
    let body = shown.iter().map(|(label, cells)| {
        std::iter::once(label.clone())
            .chain(cells.iter().map(cell))
            .collect()
    });
    let grid: Vec<Vec<String>> = std::iter::once(heading).chain(body).collect();
    let widths: Vec<usize> = (0..grid[0].len())
        .map(|column| {
            grid.iter()
                .map(|line| line[column].chars().count())
                .max()
                .unwrap_or(0)
        })
        .collect();
    let line = |cells: &Vec<String>| {
        cells
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:<width$}   "))
            .collect::<String>()
            .trim_end()
            .to_owned()
            + "\n"
    };
    let mut text: String = grid.iter().map(line).collect();
    if shown.len() < matrix.lines.len() {
        let _ = writeln!(
            text,
            "and {} lines on which all is ok",
            matrix.lines.len() - shown.len()
        );
    }
    for (number, group) in (1..).zip(&matrix.groups) {
        let first = &matrix.rows[group.members[0]];
        let _ = writeln!(
            text,
            "\n#{number}  {}  ({} of {})",
            first.signature.as_deref().unwrap_or_default(),
            group.members.len(),
            matrix.rows.len()
        );
        let place = first
            .location
            .as_ref()
            .map_or(first.file.clone(), ToString::to_string);
        let function = first
            .function
            .as_ref()
            .map(|name| format!(", in {name}"))
            .unwrap_or_default();
        let _ = writeln!(
            text,
            "    first at {place}{function}: {}",
            first.message.as_deref().unwrap_or_default()
        );
        text.extend(
            group
                .pattern
                .iter()
                .map(|sentence| format!("    {sentence}\n")),
        );
    }
    text
}
