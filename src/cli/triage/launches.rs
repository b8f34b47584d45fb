//! `triage --launch`: one variant after another, each bisected if its result is wrong.

use std::io::stdout;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{Args, table};
use crate::bisect::Examined;
use crate::cli::{Status, print};
use crate::printable::printable;
use crate::run::Files;
use crate::triage::matrix::Matrix;
use crate::triage::{Row, examine, report};
use crate::worker::Cancel;

pub fn triage(args: &Args, files: &[PathBuf], json: bool, cancel: &Cancel) -> Result<Status> {
    let (launched, options, folder) = (&args.launched, &args.options, args.output.as_deref());
    let (mut rows, mut errors) = (Vec::new(), 0);
    for file in files {
        let opened = Files::read(file, launched.launch.as_deref())?;
        let variants = opened.options(options).variants(&opened.input)?;
        let several = files.len() * variants.len() > 1;
        for subject in variants.into_iter().map(|variant| opened.subject(variant)) {
            let title = format!("{}: {}", subject.variant.input.name(), subject.variant);
            let Examined {
                trace,
                wrong,
                excused,
                ..
            } = match launched.examine(&subject, options, cancel, &|_| {}) {
                Err(error) if several && !cancel.is_cancelled() => {
                    print::say(format_args!("error: {title}: {error:#}"));
                    errors += 1;
                    continue;
                }
                examined => examined?,
            };
            let finding = wrong
                .as_ref()
                .map(|wrong| wrong.finding.clone())
                .or(examine(&trace, cancel)?);
            let mut row = Row::new(&subject.variant, finding.as_ref());
            row.more.remarks.extend(excused);
            let told = match (&wrong, &finding) {
                (Some(wrong), _) => wrong.story(&trace),
                (_, Some(finding)) => format!("{}\n", finding.failure),
                _ => "ok\n".into(),
            };
            if json {
                print::json(&mut stdout(), &row)?;
            } else if !several {
                print::text(&printable(&format!("{title}\n{told}")))?;
            }
            let is_new = !rows.iter().any(|own: &Row| own.signature == row.signature);
            if let Some((folder, finding)) = folder.zip(finding.as_ref()).filter(|_| is_new) {
                let own = if several {
                    folder.join(report::folder_name(&row))
                } else {
                    folder.into()
                };
                match &wrong {
                    Some(wrong) => wrong.write_report(&subject, &trace, &own, cancel)?,
                    None => drop(report::write(&trace, finding, &own, cancel)?),
                }
                print::say(format_args!("wrote a report in {}", own.display()));
            }
            rows.push(row);
        }
    }
    let found = rows.iter().any(Row::failed);
    if !json && rows.len() + errors > 1 && !rows.is_empty() {
        print::text(&printable(&table(&Matrix::new(rows))))?;
    }
    if errors > 0 {
        bail!("{errors} variants could not be judged");
    }
    Ok(Status::finding_if(found))
}
