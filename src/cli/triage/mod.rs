//! `phiscope triage`.

mod launches;
mod story;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::io::stdout;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::{Status, print};
use crate::input::Kind;
use crate::printable::printable;
use crate::triage::matrix::{self, Cell, Matrix};
use crate::triage::{Row, report};
use crate::variant::Options;
use story::tell;
use table::table;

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
        return launches::triage(args, &files, json, &cancel);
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
            if let (Some(folder), Some(done), Some(signature)) =
                (&args.output, &triage, &row.signature)
                && let Some(finding) = &done.finding
            {
                let mut reported = reported.lock().expect("no holder panics");
                if !reported.contains(signature) {
                    reported.push(signature.clone());
                    let own = if expected == 1 {
                        folder.clone()
                    } else {
                        folder.join(report::folder_name(&row))
                    };
                    drop(reported);
                    let said = report::write(&done.trace, finding, &own, &cancel)?.sentence(&own);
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
    let errors: BTreeSet<&String> = matrix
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
    let taken: BTreeSet<&String> = matrix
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
